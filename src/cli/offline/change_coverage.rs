//! Whether the change was tested, as the terminal shows it.

use crate::analysis::report::ChangeCoverageReport;
use crate::base::text::{one_line, pluralize};
use crate::cli::console::{BOLD, CAUTION, DIM, GOOD, paint, print};
use crate::format::coverage::{ChangedLineRange, CoverageSummary};

/// Of each list. The JSON has all.
const SHOWN: usize = 25;

pub fn print_change_coverage(exercise: &ChangeCoverageReport) {
    exercise.coverage.iter().for_each(coverage);
    let title = format!(
        "{} that no scenario here claims to test",
        pluralize(exercise.unclaimed.len(), "changed file")
    );
    list(&title, exercise.unclaimed.clone());
}

fn coverage(summary: &CoverageSummary) {
    print(format!("\n{}", paint(BOLD, "Statements that ran")));
    let (idle, active): (Vec<_>, Vec<_>) = summary
        .coverage_by_folder()
        .partition(|(_, share)| Option::<f64>::from(*share) == Some(0.0));
    active.iter().for_each(|(package, share)| {
        print(format!("  {:>7}  {}", share.to_string(), one_line(package)))
    });
    if !idle.is_empty() {
        let names: Vec<&str> = idle.iter().map(|(package, _)| *package).collect();
        print(paint(DIM, format!("     0.0%  {}", names.join(", "))));
    }
    list("Missing counters", summary.missing.clone());
    summary
        .unconfirmed_change_lists()
        .iter()
        .for_each(|(title, stretches)| {
            list(
                title,
                stretches.iter().map(ChangedLineRange::to_string).collect(),
            )
        });
    print(format!(
        "{}\n",
        paint(
            if summary.is_all_exercised() {
                GOOD
            } else {
                CAUTION
            },
            format!("Coverage: {}", summary.headline())
        )
    ));
}

fn list(title: &str, items: Vec<String>) {
    if !items.is_empty() {
        print(paint(CAUTION, format!("{title}:")));
    }
    items
        .iter()
        .take(SHOWN)
        .for_each(|item| print(format!("  {}", one_line(item))));
    if let Some(more @ 1..) = items.len().checked_sub(SHOWN) {
        print(paint(DIM, format!("  and {more} more, which --json lists")));
    }
}

//! Prints how much of the user's change to Beacon a batch of runs tested.

use std::fmt::Display;

use crate::analysis::report::ChangeCoverageReport;
use crate::base::text::one_line;
use crate::cli::console::{BOLD, CAUTION, DIM, GOOD, paint, print};
use crate::format::coverage::CoverageSummary;

/// The most items that are printed of each list. The JSON output has them all.
const MAX_PRINTED_ITEMS: usize = 25;

/// Prints the measured coverage or else the changed files that are not known to have run.
pub fn print_change_coverage(report: &ChangeCoverageReport) {
    if let Some(coverage) = &report.coverage {
        print_measured_coverage(coverage);
    }
    if let Some(note) = report.unmeasured_note() {
        print_list(&note, &report.untested_files);
    }
}

fn print_measured_coverage(coverage: &CoverageSummary) {
    let title = format!("Statements that ran: {}", coverage.statements);
    print(format!("\n{}", paint(BOLD, title)));
    // The packages in which nothing ran share one line.
    let mut unexercised_packages = Vec::new();
    for (package, share) in coverage.coverage_by_folder() {
        if Option::<f64>::from(share) == Some(0.0) {
            unexercised_packages.push(package);
        } else {
            print(format!("  {:>7}  {}", share.to_string(), one_line(package)));
        }
    }
    if !unexercised_packages.is_empty() {
        print(paint(
            DIM,
            format!("     0.0%  {}", unexercised_packages.join(", ")),
        ));
    }

    print_list("Missing counters", &coverage.missing);
    for (title, ranges) in coverage.unconfirmed_change_lists() {
        print_list(title, ranges);
    }

    let style = if coverage.is_all_exercised() {
        GOOD
    } else {
        CAUTION
    };
    let headline = paint(style, format!("Coverage: {}", coverage.headline()));
    print(format!("{headline}\n"));
}

/// Prints a title and the first items under it. An empty list prints nothing.
fn print_list(title: &str, items: &[impl Display]) {
    if items.is_empty() {
        return;
    }
    print(paint(CAUTION, format!("{title}:")));
    for item in items.iter().take(MAX_PRINTED_ITEMS) {
        print(format!("  {}", one_line(&item.to_string())));
    }
    if items.len() > MAX_PRINTED_ITEMS {
        let omitted = items.len() - MAX_PRINTED_ITEMS;
        print(paint(
            DIM,
            format!("  and {omitted} more, which --json lists"),
        ));
    }
}

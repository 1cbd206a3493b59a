//! Verdicts as the terminal shows them.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::time::Duration;

use anstyle::Style;
use unicode_width::UnicodeWidthStr;

use super::change_coverage;
use crate::analysis::judge::HOOK_TIME_CHECK;
use crate::analysis::report::{RunsReport, agent_and_mode_suffix, finding_detail_lines};
use crate::base::text::{format_duration, one_line, pluralize, printable};
use crate::cli::console::{ACCENT, BAD, BOLD, CAUTION, DIM, GOOD, paint, print};
use crate::store::history::TestedConfiguration;
use crate::store::verdict::sorted_by_count;
use crate::store::verdict::{Finding, FindingSeverity, VerdictOutcome};
use crate::store::{JudgedRun, SkippedScenario};

pub const PLAIN: Style = Style::new();
/// Enough for every agent by every path.
const MOST_SET_UPS: usize = 16;

pub fn outcome_style(outcome: VerdictOutcome) -> Style {
    match outcome {
        VerdictOutcome::Pass => GOOD,
        VerdictOutcome::Inconclusive => CAUTION,
        VerdictOutcome::Fail | VerdictOutcome::Error => BAD,
    }
}

/// Relative to the working directory, where it is inside.
pub fn display_path(path: &Path) -> String {
    let inside = std::env::current_dir()
        .ok()
        .and_then(|cwd| path.strip_prefix(cwd).ok());
    inside
        .filter(|inside| *inside != Path::new(""))
        .unwrap_or(path)
        .display()
        .to_string()
}

/// Prints rows with their columns aligned.
pub fn print_table(indent: &str, rows: &[Vec<(Style, String)>]) {
    let columns = rows.iter().map(Vec::len).max().unwrap_or(0);
    let width = |column: usize| {
        rows.iter()
            .filter_map(|row| row.get(column))
            .map(|(_, text)| one_line(text).width())
            .max()
    };
    let widths: Vec<usize> = (0..columns).filter_map(width).collect();
    let line = |row: &Vec<(Style, String)>| {
        let cells = row.iter().zip(&widths).map(|((style, text), width)| {
            let text = one_line(text);
            let padding = " ".repeat(width - text.width());
            if text.is_empty() {
                padding
            } else {
                paint(*style, text) + &padding
            }
        });
        format!(
            "{indent}{}",
            cells.collect::<Vec<_>>().join("  ").trim_end()
        )
    };
    print(rows.iter().map(line).collect::<Vec<_>>().join("\n"));
}

fn counts(counts: &BTreeMap<String, u64>) -> String {
    let named = sorted_by_count(counts)
        .into_iter()
        .take(20)
        .map(|(name, n)| format!("{} {n}", if name.is_empty() { "(none)" } else { name }));
    one_line(&named.collect::<Vec<_>>().join(", "))
}

pub fn print_finding(finding: &Finding) {
    let style = match finding.severity {
        FindingSeverity::Fail => BAD,
        FindingSeverity::Warn => CAUTION,
        FindingSeverity::Info => DIM,
    };
    print(format!(
        "  {} {}  {}",
        paint(style, finding.severity),
        paint(BOLD, &finding.check),
        one_line(&finding.summary)
    ));
    let detail = if finding.severity == FindingSeverity::Info {
        DIM
    } else {
        PLAIN
    };
    finding_detail_lines(finding)
        .iter()
        .for_each(|line| print(format!("       {}", paint(detail, line))));
}

/// How much of a verdict to print.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum VerdictDetailLevel {
    /// Leaves out the notes on a run that passed.
    Brief,
    Findings,
    /// Adds the checks that passed.
    Everything,
}

pub fn print_run(run: &JudgedRun, detail: VerdictDetailLevel) {
    let verdict = &run.verdict;
    let took = run
        .meta
        .run
        .duration_ms
        .map(|ms| format!("{}  ", format_duration(Duration::from_millis(ms))))
        .unwrap_or_default();
    let via = agent_and_mode_suffix(run)
        .strip_prefix(' ')
        .map(|words| format!("{words}  "))
        .unwrap_or_default();
    print(format!(
        "{} {}  {}",
        paint(outcome_style(verdict.outcome), verdict.headline()),
        paint(BOLD, &verdict.scenario),
        paint(DIM, format!("{via}{took}{}", display_path(&run.dir)))
    ));
    if let Some(reason) = verdict.standalone_reason() {
        printable(reason)
            .lines()
            .for_each(|line| print(format!("  {line}")));
    }
    let mut notes: Vec<String> = run
        .scenario_source
        .iter()
        .map(|source| format!("judged by {source}"))
        .collect();
    if verdict.event_count > 0 {
        notes.push(format!(
            "{}: {}",
            pluralize(verdict.event_count as usize, "event"),
            counts(&verdict.action_histogram)
        ));
    }
    let agents = verdict
        .harness_names
        .keys()
        .filter(|name| !["endpoint", "beacon", "test_harness", ""].contains(&name.as_str()));
    if agents.count() > 1 {
        notes.push(format!(
            "more than one harness reported this session: {}",
            counts(&verdict.harness_names)
        ));
    } else if detail > VerdictDetailLevel::Brief && !verdict.harness_names.is_empty() {
        notes.push(format!("harnesses: {}", counts(&verdict.harness_names)));
    }
    notes.extend(
        verdict
            .rules_fired
            .iter()
            .filter(|rules| !rules.is_empty())
            .map(|rules| format!("rules fired: {}", rules.join(", "))),
    );
    notes
        .iter()
        .for_each(|note| print(format!("  {}", paint(DIM, note))));

    // What was not checked is never left out.
    let matters = |one: &&Finding| {
        one.severity != FindingSeverity::Info
            || [
                "detects",
                "capture.unchecked",
                "expect.via",
                "expect.replay",
                HOOK_TIME_CHECK,
            ]
            .contains(&one.check.as_str())
    };
    verdict
        .findings
        .iter()
        .filter(|one| detail > VerdictDetailLevel::Brief || matters(one))
        .for_each(print_finding);
    for gap in &verdict.known_gaps {
        print(format!(
            "  {} {}  {}",
            paint(ACCENT, "GAP "),
            paint(BOLD, &gap.id),
            one_line(&gap.reason)
        ));
        if detail == VerdictDetailLevel::Everything {
            gap.evidence
                .iter()
                .for_each(|evidence| print(format!("       {}", paint(DIM, evidence))));
        }
    }
    for gap in &verdict.fixed_gaps {
        print(format!(
            "  {} {}  this known gap did not occur, so it can be dropped (`gaps --drop-fixed`)",
            paint(GOOD, "FIXED"),
            paint(BOLD, &gap.id)
        ));
    }
    for passed in verdict
        .passed
        .iter()
        .filter(|_| detail == VerdictDetailLevel::Everything)
    {
        print(format!(
            "  {}   {}  {}",
            paint(GOOD, "ok"),
            printable(&passed.check),
            paint(DIM, one_line(&passed.summary))
        ));
    }
}

pub fn print_report(report: &RunsReport) {
    for skipped in &SkippedScenario::merge_by_reason(&report.skipped) {
        print(format!(
            "{} {}  {}",
            paint(CAUTION, "SKIPPED"),
            paint(BOLD, &skipped.scenario),
            printable(&skipped.reason)
        ));
        let fix = skipped
            .fix
            .as_ref()
            .map(|fix| printable(fix).replace('\n', "\n       "));
        fix.iter().for_each(|fix| print(format!("  fix: {fix}")));
    }
    let grid = report.outcome_grid();
    let mut shown = HashSet::new();
    for one in &report.runs {
        let passed = one.verdict.outcome == VerdictOutcome::Pass;
        // Of repeats that passed alike, the first speaks for all.
        let likeness = (
            &one.verdict.scenario,
            one.verdict.headline(),
            TestedConfiguration::from_meta(&one.meta).to_string(),
        );
        if grid.is_none() || !passed || shown.insert(likeness) {
            print_run(
                one,
                if passed && report.runs.len() > 1 {
                    VerdictDetailLevel::Brief
                } else {
                    VerdictDetailLevel::Findings
                },
            );
            print("");
        }
    }
    if let Some((versions, grid)) = grid {
        let head = [String::new()].into_iter().chain(versions.iter().cloned());
        let mut rows = vec![head.map(|title| (DIM, title)).collect::<Vec<_>>()];
        rows.extend(grid.iter().map(|(scenario, row)| {
            let cell = |version| {
                row.get(version).map_or((DIM, "-".to_owned()), |all| {
                    (outcome_style(all.worst()), all.to_string())
                })
            };
            [(PLAIN, scenario.clone())]
                .into_iter()
                .chain(versions.iter().map(cell))
                .collect()
        }));
        print_table("", &rows);
        print("");
    }
    summary(report);
}

fn summary(report: &RunsReport) {
    let summary = &report.summary;
    let batch = summary
        .batch
        .as_ref()
        .map(|name| format!(" · batch {name}"))
        .unwrap_or_default();
    report
        .tested_setups()
        .iter()
        .take(MOST_SET_UPS)
        .for_each(|tested| print(paint(DIM, format!("{tested}{batch}"))));
    if report.runs.iter().any(|run| !run.verdict.beacon_tested) {
        let advice = "the reference collector stood in. Run inside a Beacon checkout, or pass --beacon PATH.";
        print(format!(
            "{} {advice}",
            paint(CAUTION, "Beacon was not tested:")
        ));
    }
    change_coverage::print_change_coverage(&summary.exercise);
    summary
        .unmet
        .iter()
        .for_each(|demand| print(paint(BAD, demand)));
    if !summary.strict_failures.is_empty() {
        print(format!(
            "{} {}",
            paint(BAD, "--strict fails for:"),
            summary.strict_failures.join(", ")
        ));
    }
    let counted = [
        (summary.known_gaps.len(), "known gap"),
        (summary.fixed_gaps.len(), "fixed gap"),
        (summary.warnings, "warning"),
    ];
    let mut extras: Vec<String> = counted
        .iter()
        .filter(|(n, _)| *n > 0)
        .map(|(n, noun)| pluralize(*n, noun))
        .collect();
    extras.extend((!summary.flaky.is_empty()).then(|| format!("{} flaky", summary.flaky.len())));
    extras.extend((summary.cost_usd > 0.0).then(|| format!("${:.4} spent", summary.cost_usd)));
    let extras = if extras.is_empty() {
        String::new()
    } else {
        format!(" ({})", extras.join(", "))
    };
    print(format!(
        "{}{extras}",
        paint(if summary.ok { GOOD } else { BAD }, report.totals_line())
    ));
    report
        .not_tested_line()
        .iter()
        .for_each(|line| print(paint(DIM, line)));
}

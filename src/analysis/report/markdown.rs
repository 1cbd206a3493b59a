//! Markdown, for a pull request or a job summary.

use std::collections::{BTreeMap, BTreeSet};

use super::markdown_escape::{code_block, escape_inline, markdown_table};
use super::{RunsReport, agent_and_mode_suffix, finding_text};
use crate::store::SkippedScenario;
use crate::store::verdict::{FindingSeverity, ObservedGap, Verdict};

fn gap_section(
    title: &str,
    report: &RunsReport,
    of: fn(&Verdict) -> &Vec<ObservedGap>,
) -> Option<String> {
    let mut gaps: BTreeMap<(&str, &str), BTreeSet<&str>> = BTreeMap::new();
    for verdict in report.runs.iter().map(|run| &run.verdict) {
        of(verdict).iter().for_each(|gap| {
            _ = gaps
                .entry((&gap.id, &gap.reason))
                .or_default()
                .insert(&verdict.scenario)
        });
    }
    let rows = gaps.iter().map(|((id, reason), scenarios)| {
        vec![
            id.to_string(),
            reason.to_string(),
            scenarios.iter().copied().collect::<Vec<_>>().join(", "),
        ]
    });
    (!gaps.is_empty()).then(|| {
        format!(
            "### {title}\n\n{}",
            markdown_table(&["Gap", "What goes wrong", "Scenarios"], rows)
        )
    })
}

pub fn render_runs(report: &RunsReport) -> String {
    let summary = &report.summary;
    let mut parts = vec![format!(
        "## beacon-sandbox {}: {}",
        if summary.ok { "passed" } else { "failed" },
        report.totals_line()
    )];
    parts.extend(
        report
            .tested_setups()
            .iter()
            .map(|tested| format!("Tested: {}", escape_inline(tested))),
    );
    if report.runs.iter().any(|run| !run.verdict.beacon_tested) {
        parts
            .push("**Beacon was not tested:** the reference collector stood in for it.".to_owned());
    }
    parts.extend(report.not_tested_line().map(|line| escape_inline(&line)));
    if !summary.strict_failures.is_empty() {
        parts.push(format!(
            "**`--strict` fails for:** {}.",
            summary.strict_failures.join(", ")
        ));
    }
    parts.extend(
        summary
            .unmet
            .iter()
            .map(|demand| format!("**{}**", escape_inline(demand))),
    );
    parts.extend((summary.cost_usd > 0.0).then(|| format!("Cost: {:.4} USD", summary.cost_usd)));

    parts.extend(summary.exercise.markdown_sections());

    if let Some((versions, grid)) = report.outcome_grid() {
        let head: Vec<&str> = ["Scenario"]
            .into_iter()
            .chain(versions.iter().map(String::as_str))
            .collect();
        let rows = grid.iter().map(|(scenario, row)| {
            let cells = versions.iter().map(|version| {
                row.get(version)
                    .map(ToString::to_string)
                    .unwrap_or_default()
            });
            [scenario.clone()].into_iter().chain(cells).collect()
        });
        parts.push(markdown_table(&head, rows));
    }
    // The grid has a column for each real agent, and no place for the other runs.
    let has_grid = report.outcome_grid().is_some();
    let listed: Vec<_> = report
        .runs
        .iter()
        .rev()
        .filter(|run| !has_grid || run.meta.agent_version().is_none())
        .collect();
    if !listed.is_empty() {
        let rows = listed.iter().map(|run| {
            vec![
                run.verdict.scenario.clone(),
                run.verdict.headline(),
                run.verdict.event_count.to_string(),
                run.name(),
            ]
        });
        parts.push(markdown_table(
            &["Scenario", "Outcome", "Events", "Run"],
            rows,
        ));
    }

    for run in report.runs.iter().rev() {
        let verdict = &run.verdict;
        let grave = verdict
            .findings
            .iter()
            .filter(|finding| finding.severity != FindingSeverity::Info)
            .map(finding_text);
        let reason = verdict.standalone_reason().map(str::to_owned);
        let lines: Vec<String> = reason.into_iter().chain(grave).collect();
        if !lines.is_empty() {
            parts.push(format!(
                "### {} {}\n\n{}",
                verdict.outcome,
                escape_inline(&(run.name() + &agent_and_mode_suffix(run))),
                code_block("text", &lines.join("\n"))
            ));
        }
    }
    let unchecked: BTreeSet<String> = report
        .runs
        .iter()
        .flat_map(|run| &run.verdict.unchecked)
        .map(|field| escape_inline(field))
        .collect();
    if !unchecked.is_empty() {
        parts.push(format!(
            "### Unchecked fields\n\nNothing was known to hold these to: {}.",
            Vec::from_iter(unchecked).join(", ")
        ));
    }
    parts.extend(gap_section("Fixed gaps", report, |verdict| {
        &verdict.fixed_gaps
    }));
    parts.extend(gap_section("Known gaps", report, |verdict| {
        &verdict.known_gaps
    }));
    if !report.skipped.is_empty() {
        let rows = SkippedScenario::merge_by_reason(&report.skipped)
            .into_iter()
            .map(|one| vec![one.scenario, one.reason, one.fix.unwrap_or_default()]);
        parts.push(format!(
            "### Skipped\n\n{}",
            markdown_table(&["Scenario", "Reason", "Fix"], rows)
        ));
    }
    parts.join("\n\n") + "\n"
}

/// `report` has the runs that fail at the commit.
pub fn render_bisection(commit: &str, doubt: Option<&str>, report: &RunsReport) -> String {
    let doubt = doubt
        .map(|doubt| format!("{}\n\n", escape_inline(doubt)))
        .unwrap_or_default();
    format!(
        "## The first bad commit is {}\n\n{doubt}#{}",
        escape_inline(commit),
        render_runs(report)
    )
}

pub fn render_stopped_bisection(progress: &str) -> String {
    format!(
        "## The bisection was stopped\n\n{}.\n",
        escape_inline(progress)
    )
}

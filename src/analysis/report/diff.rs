//! A diff as JSON, JUnit XML and Markdown.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::change_coverage::{self, ChangeCoverageReport};
use super::junit::{JunitCaseStatus, render_document, test_case};
use super::markdown_escape::{code_block, escape_inline, markdown_table};
use crate::agent::AgentRelease;
use crate::analysis::diff::{ChangeDirection, ChangeTopic, ComparedRun, RunPairDiff, RunSetDiff};
use crate::base::error::Result;
use crate::base::text::{one_line, pluralize};
use crate::format::record::CollectionMode;
use crate::store::history::{TestedConfiguration, no_build_suffix};

/// Keeps a summary within what a pull request comment can hold.
const MARKDOWN_CHANGES: usize = 60;

/// Such as `1 regression, 4 improvements, 0 other changes`.
pub fn totals_line(diff: &RunSetDiff) -> String {
    let counted = [
        (ChangeDirection::Regression, "regression"),
        (ChangeDirection::Improvement, "improvement"),
        (ChangeDirection::Neutral, "other change"),
    ];
    counted
        .map(|(direction, noun)| pluralize(diff.count(direction), noun))
        .join(", ")
        + no_build_suffix(is_no_build(diff))
}

fn is_no_build(diff: &RunSetDiff) -> bool {
    diff.scenarios
        .iter()
        .any(|one| one.before.tested.no_build || one.after.tested.no_build)
}

/// What each side tested, and which scenarios could not be compared.
pub fn context_lines(diff: &RunSetDiff) -> Vec<String> {
    let tested = |side: fn(&RunPairDiff) -> &ComparedRun| {
        diff.scenarios
            .iter()
            .map(|one| {
                TestedConfiguration {
                    model: None,
                    via: CollectionMode::Ci,
                    agent: AgentRelease::default(),
                    ..side(one).tested.clone()
                }
                .to_string()
            })
            .collect()
    };
    let sides = diff
        .scenarios
        .iter()
        .flat_map(|one| [&one.before.tested, &one.after.tested]);
    let played = sides.map(|TestedConfiguration { agent, via, .. }| {
        TestedConfiguration {
            agent: agent.clone(),
            via: *via,
            ..TestedConfiguration::default()
        }
        .to_string()
    });
    let stale = |side: fn(&RunPairDiff) -> &ComparedRun| {
        diff.scenarios
            .iter()
            .flat_map(|one| side(one).stale.clone())
            .collect()
    };
    let lists: [(&str, BTreeSet<String>); 7] = [
        ("run only before", diff.only_before.clone()),
        ("run only after", diff.only_after.clone()),
        ("before", tested(|one| &one.before)),
        ("after", tested(|one| &one.after)),
        ("with", played.filter(|words| !words.is_empty()).collect()),
        (
            "WARNING, the build before may be stale",
            stale(|one| &one.before),
        ),
        (
            "WARNING, the build after may be stale",
            stale(|one| &one.after),
        ),
    ];
    let joined = lists
        .into_iter()
        .map(|(label, items)| (label, Vec::from_iter(items).join(", ")));
    joined
        .filter(|(_, items)| !items.is_empty())
        .map(|(label, items)| format!("{label}: {items}"))
        .collect()
}

/// What `compare` knows besides the diff.
#[derive(Clone, Debug, Default)]
pub struct DiffReportContext {
    /// Sentences on what was built, skipped or not tested.
    pub notes: Vec<String>,
    pub change_coverage: ChangeCoverageReport,
}

/// Each failure and warning of either side, with the scenarios that have it.
pub fn finding_lines(diff: &RunSetDiff) -> Vec<String> {
    let mut scenarios: BTreeMap<(&String, &str), Vec<String>> = BTreeMap::new();
    for one in &diff.scenarios {
        for finding in one
            .before
            .findings
            .iter()
            .chain(&one.after.findings)
            .collect::<BTreeSet<_>>()
        {
            let side = match [&one.before, &one.after].map(|side| side.findings.contains(finding)) {
                [true, true] => "before and after",
                [true, false] => "before",
                [false, _] => "after",
            };
            scenarios
                .entry((finding, side))
                .or_default()
                .push(one.title());
        }
    }
    scenarios
        .into_iter()
        .map(|((finding, side), titles)| format!("{finding} ({side}: {})", titles.join(", ")))
        .collect()
}

/// One line on the threat rules that began to fire, and those that stopped.
fn rules(diff: &RunSetDiff) -> String {
    let ids = |now: &str| {
        let changes = diff
            .scenarios
            .iter()
            .flat_map(|one| &one.changes)
            .filter(|change| change.topic == ChangeTopic::Rule && change.after == now);
        let ids: BTreeSet<&str> = changes.map(|change| change.subject.as_str()).collect();
        if ids.is_empty() {
            "none".to_owned()
        } else {
            Vec::from_iter(ids).join(", ")
        }
    };
    format!(
        "threat rules gained: {}; lost: {}",
        ids("fired"),
        ids("silent")
    )
}

pub fn to_json(diff: &RunSetDiff, around: &DiffReportContext) -> serde_json::Value {
    #[derive(Serialize)]
    struct DiffSummaryJson<'a> {
        #[serde(flatten)]
        exercise: &'a ChangeCoverageReport,
        #[serde(skip_serializing_if = "<[_]>::is_empty")]
        notes: &'a [String],
        ok: bool,
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        no_build: bool,
        regressions: usize,
        improvements: usize,
        neutral: usize,
    }
    #[derive(Serialize)]
    struct DiffReportJson<'a> {
        #[serde(flatten)]
        diff: &'a RunSetDiff,
        summary: DiffSummaryJson<'a>,
    }
    let [regressions, improvements, neutral] = [
        ChangeDirection::Regression,
        ChangeDirection::Improvement,
        ChangeDirection::Neutral,
    ]
    .map(|direction| diff.count(direction));
    serde_json::json!(DiffReportJson {
        diff,
        summary: DiffSummaryJson {
            exercise: &around.change_coverage,
            notes: &around.notes,
            ok: regressions == 0,
            no_build: is_no_build(diff),
            regressions,
            improvements,
            neutral,
        },
    })
}

pub fn to_junit(diff: &RunSetDiff) -> Result<String> {
    let mut cases = Vec::new();
    for one in &diff.scenarios {
        let regressions = one.count(ChangeDirection::Regression);
        let status = if regressions == 0 {
            JunitCaseStatus::Passed
        } else {
            JunitCaseStatus::Failure
        };
        let lines: Vec<String> = one
            .changes
            .iter()
            .map(|change| format!("{}: {change}", change.direction))
            .collect();
        cases.push(test_case(
            &one.title(),
            status,
            &pluralize(regressions, "regression"),
            &lines.join("\n"),
        ));
    }
    for scenario in diff.only_before.union(&diff.only_after) {
        cases.push(test_case(
            scenario,
            JunitCaseStatus::Skipped,
            "only one side ran it",
            "",
        ));
    }
    render_document(
        &format!("diff{}", no_build_suffix(is_no_build(diff))),
        &cases,
    )
}

pub fn to_markdown(diff: &RunSetDiff, around: &DiffReportContext) -> String {
    let notes: Vec<String> = [context_lines(diff), vec![rules(diff)], around.notes.clone()]
        .concat()
        .iter()
        .map(|note| format!("- {}", escape_inline(note)))
        .collect();
    let rows = diff.scenarios.iter().map(|one| {
        let counts = [ChangeDirection::Regression, ChangeDirection::Improvement]
            .map(|direction| one.count(direction).to_string());
        [
            one.title(),
            one.before.outcome.to_string(),
            one.after.outcome.to_string(),
        ]
        .into_iter()
        .chain(counts)
        .collect()
    });
    let head = ["Scenario", "Before", "After", "Regressions", "Improvements"];
    let mut parts = vec![
        format!("## beacon-sandbox diff: {}", totals_line(diff)),
        notes.join("\n"),
    ];
    let findings = finding_lines(diff);
    parts.extend((!findings.is_empty()).then(|| {
        format!(
            "### Failures and warnings\n\n{}",
            change_coverage::markdown_list(findings)
        )
    }));
    parts.extend(around.change_coverage.markdown_sections());
    parts.push(format!("### Scenarios\n\n{}", markdown_table(&head, rows)));
    for one in diff.scenarios.iter().filter(|one| !one.changes.is_empty()) {
        let sign = |direction| match direction {
            ChangeDirection::Regression => '-',
            ChangeDirection::Improvement => '+',
            ChangeDirection::Neutral => ' ',
        };
        let shown = one.changes.iter().take(MARKDOWN_CHANGES);
        let mut lines: Vec<String> = shown
            .map(|change| {
                format!(
                    "{} {}",
                    sign(change.direction),
                    one_line(&change.to_string())
                )
            })
            .collect();
        lines.extend(
            (one.changes.len() > MARKDOWN_CHANGES)
                .then(|| format!("  and {} more", one.changes.len() - MARKDOWN_CHANGES)),
        );
        parts.push(format!(
            "### {}\n\n{}",
            escape_inline(&one.title()),
            code_block("diff", &lines.join("\n"))
        ));
    }
    parts.join("\n\n") + "\n"
}

//! Writes the differences between two sets of runs, "before" and "after", as JSON, JUnit XML and
//! Markdown. It also makes the summary lines that the terminal prints.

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

/// The most changes that Markdown lists for one scenario. This keeps a report within the size of a
/// pull request comment.
const MAX_MARKDOWN_CHANGES: usize = 60;

/// Returns a line such as `1 regression, 4 improvements, 0 other changes`.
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

/// Whether some run on either side used `--no-build`, and so tested binaries that may be stale.
fn is_no_build(diff: &RunSetDiff) -> bool {
    diff.scenarios
        .iter()
        .any(|pair| pair.before.tested.no_build || pair.after.tested.no_build)
}

/// Returns lines on the scenarios that only one side ran, the build that each side tested, the
/// agents and collection modes (`--via`) that were used, and the builds that may be stale.
pub fn context_lines(diff: &RunSetDiff) -> Vec<String> {
    // A configuration does not display the fields that are reset here, so only the provider and the
    // build of Beacon remain.
    let tested_builds = |side: fn(&RunPairDiff) -> &ComparedRun| {
        diff.scenarios
            .iter()
            .map(|pair| {
                TestedConfiguration {
                    model: None,
                    via: CollectionMode::Ci,
                    agent: AgentRelease::default(),
                    ..side(pair).tested.clone()
                }
                .to_string()
            })
            .collect()
    };
    // `tested` describes what a run was made with. Only its agent and its collection mode (`via`)
    // are kept here. The text is empty for an agent of unknown version under `beacon ci exec`.
    let sides = diff
        .scenarios
        .iter()
        .flat_map(|pair| [&pair.before.tested, &pair.after.tested]);
    let agents_and_modes = sides.map(|TestedConfiguration { agent, via, .. }| {
        TestedConfiguration {
            agent: agent.clone(),
            via: *via,
            ..TestedConfiguration::default()
        }
        .to_string()
    });
    let stale_reasons = |side: fn(&RunPairDiff) -> &ComparedRun| {
        diff.scenarios
            .iter()
            .flat_map(|pair| side(pair).stale.clone())
            .collect()
    };
    let lists: [(&str, BTreeSet<String>); 7] = [
        ("run only before", diff.only_before.clone()),
        ("run only after", diff.only_after.clone()),
        ("before", tested_builds(|pair| &pair.before)),
        ("after", tested_builds(|pair| &pair.after)),
        (
            "with",
            agents_and_modes.filter(|text| !text.is_empty()).collect(),
        ),
        (
            "WARNING, the build before may be stale",
            stale_reasons(|pair| &pair.before),
        ),
        (
            "WARNING, the build after may be stale",
            stale_reasons(|pair| &pair.after),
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

/// What the `compare` command adds to a report besides the diff. It is empty for `diff`.
#[derive(Clone, Debug, Default)]
pub struct DiffReportContext {
    /// Sentences on what was built, skipped or not tested.
    pub notes: Vec<String>,
    /// How much of the user's change to Beacon the runs exercised.
    pub change_coverage: ChangeCoverageReport,
}

/// Returns a line for each failure and warning. Each line says on which side and in which scenarios
/// it occurred.
pub fn finding_lines(diff: &RunSetDiff) -> Vec<String> {
    let mut titles_by_finding: BTreeMap<(&String, &str), Vec<String>> = BTreeMap::new();
    for pair in &diff.scenarios {
        for finding in pair
            .before
            .findings
            .iter()
            .chain(&pair.after.findings)
            .collect::<BTreeSet<_>>()
        {
            let side = match [&pair.before, &pair.after].map(|side| side.findings.contains(finding))
            {
                [true, true] => "before and after",
                [true, false] => "before",
                [false, _] => "after",
            };
            titles_by_finding
                .entry((finding, side))
                .or_default()
                .push(pair.title());
        }
    }
    titles_by_finding
        .into_iter()
        .map(|((finding, side), titles)| format!("{finding} ({side}: {})", titles.join(", ")))
        .collect()
}

/// Returns one line on the threat rules that began to fire and those that stopped firing.
fn threat_rules_line(diff: &RunSetDiff) -> String {
    let rules_that_became = |state: &str| {
        let changes = diff
            .scenarios
            .iter()
            .flat_map(|pair| &pair.changes)
            .filter(|change| change.topic == ChangeTopic::Rule && change.after == state);
        let ids: BTreeSet<&str> = changes.map(|change| change.subject.as_str()).collect();
        if ids.is_empty() {
            "none".to_owned()
        } else {
            Vec::from_iter(ids).join(", ")
        }
    };
    format!(
        "threat rules gained: {}; lost: {}",
        rules_that_became("fired"),
        rules_that_became("silent")
    )
}

/// Returns the document that `--json` prints: the diff's own keys and a `summary`.
pub fn to_json(diff: &RunSetDiff, context: &DiffReportContext) -> serde_json::Value {
    #[derive(Serialize)]
    struct DiffSummaryJson<'a> {
        #[serde(flatten)]
        change_coverage: &'a ChangeCoverageReport,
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
            change_coverage: &context.change_coverage,
            notes: &context.notes,
            ok: regressions == 0,
            no_build: is_no_build(diff),
            regressions,
            improvements,
            neutral,
        },
    })
}

/// Returns the document that `--junit` writes, in which a scenario fails if it has a regression.
pub fn to_junit(diff: &RunSetDiff) -> Result<String> {
    let mut cases = Vec::new();
    for pair in &diff.scenarios {
        let regressions = pair.count(ChangeDirection::Regression);
        let status = if regressions == 0 {
            JunitCaseStatus::Passed
        } else {
            JunitCaseStatus::Failure
        };
        let lines: Vec<String> = pair
            .changes
            .iter()
            .map(|change| format!("{}: {change}", change.direction))
            .collect();
        cases.push(test_case(
            &pair.title(),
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

/// Returns the document that `--markdown` writes: the totals, a table of the scenarios, and then
/// each scenario's changes.
pub fn to_markdown(diff: &RunSetDiff, context: &DiffReportContext) -> String {
    let notes: Vec<String> = [
        context_lines(diff),
        vec![threat_rules_line(diff)],
        context.notes.clone(),
    ]
    .concat()
    .iter()
    .map(|note| format!("- {}", escape_inline(note)))
    .collect();
    let rows = diff.scenarios.iter().map(|pair| {
        let counts = [ChangeDirection::Regression, ChangeDirection::Improvement]
            .map(|direction| pair.count(direction).to_string());
        [
            pair.title(),
            pair.before.outcome.to_string(),
            pair.after.outcome.to_string(),
        ]
        .into_iter()
        .chain(counts)
        .collect()
    });
    let header = ["Scenario", "Before", "After", "Regressions", "Improvements"];
    let mut blocks = vec![
        format!("## beacon-sandbox diff: {}", totals_line(diff)),
        notes.join("\n"),
    ];
    let findings = finding_lines(diff);
    blocks.extend((!findings.is_empty()).then(|| {
        format!(
            "### Failures and warnings\n\n{}",
            change_coverage::markdown_list(findings)
        )
    }));
    blocks.extend(context.change_coverage.markdown_sections());
    blocks.push(format!(
        "### Scenarios\n\n{}",
        markdown_table(&header, rows)
    ));
    for pair in diff
        .scenarios
        .iter()
        .filter(|pair| !pair.changes.is_empty())
    {
        // A `diff` code block shows lines with `-` in red and lines with `+` in green.
        let sign = |direction| match direction {
            ChangeDirection::Regression => '-',
            ChangeDirection::Improvement => '+',
            ChangeDirection::Neutral => ' ',
        };
        let listed_changes = pair.changes.iter().take(MAX_MARKDOWN_CHANGES);
        let mut lines: Vec<String> = listed_changes
            .map(|change| {
                format!(
                    "{} {}",
                    sign(change.direction),
                    one_line(&change.to_string())
                )
            })
            .collect();
        lines.extend(
            (pair.changes.len() > MAX_MARKDOWN_CHANGES)
                .then(|| format!("  and {} more", pair.changes.len() - MAX_MARKDOWN_CHANGES)),
        );
        blocks.push(format!(
            "### {}\n\n{}",
            escape_inline(&pair.title()),
            code_block("diff", &lines.join("\n"))
        ));
    }
    blocks.join("\n\n") + "\n"
}

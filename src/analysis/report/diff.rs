//! A diff as JSON, JUnit XML and Markdown.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::escape::{block, inline, table};
use super::exercise::{self, Exercise};
use super::junit::{Status, case, document};
use crate::agent::Release;
use crate::analysis::diff::{Diff, Direction, RunDiff, Side, Topic};
use crate::base::problem::Result;
use crate::base::text::{count, one_line};
use crate::format::record::Via;
use crate::store::history::{Tested, no_build_remark};

/// Keeps a summary within what a pull request comment can hold.
const MARKDOWN_CHANGES: usize = 60;

/// Such as `1 regression, 4 improvements, 0 other changes`.
pub fn totals(diff: &Diff) -> String {
    let counted = [
        (Direction::Regression, "regression"),
        (Direction::Improvement, "improvement"),
        (Direction::Neutral, "other change"),
    ];
    counted
        .map(|(direction, noun)| count(diff.count(direction), noun))
        .join(", ")
        + no_build_remark(is_no_build(diff))
}

fn is_no_build(diff: &Diff) -> bool {
    diff.scenarios
        .iter()
        .any(|one| one.before.tested.no_build || one.after.tested.no_build)
}

/// What each side tested, and which scenarios could not be compared.
pub fn context(diff: &Diff) -> Vec<String> {
    let tested = |side: fn(&RunDiff) -> &Side| {
        diff.scenarios
            .iter()
            .map(|one| {
                Tested {
                    model: None,
                    via: Via::Ci,
                    agent: Release::default(),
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
    let played = sides.map(|Tested { agent, via, .. }| {
        Tested {
            agent: agent.clone(),
            via: *via,
            ..Tested::default()
        }
        .to_string()
    });
    let stale = |side: fn(&RunDiff) -> &Side| {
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
pub struct Circumstances {
    /// Sentences on what was built, skipped or not tested.
    pub notes: Vec<String>,
    pub exercise: Exercise,
}

/// Each failure and warning of either side, with the scenarios that have it.
pub fn findings(diff: &Diff) -> Vec<String> {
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
fn rules(diff: &Diff) -> String {
    let ids = |now: &str| {
        let changes = diff
            .scenarios
            .iter()
            .flat_map(|one| &one.changes)
            .filter(|change| change.topic == Topic::Rule && change.after == now);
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

pub fn json(diff: &Diff, around: &Circumstances) -> serde_json::Value {
    #[derive(Serialize)]
    struct Summary<'a> {
        #[serde(flatten)]
        exercise: &'a Exercise,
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
    struct Document<'a> {
        #[serde(flatten)]
        diff: &'a Diff,
        summary: Summary<'a>,
    }
    let [regressions, improvements, neutral] = [
        Direction::Regression,
        Direction::Improvement,
        Direction::Neutral,
    ]
    .map(|direction| diff.count(direction));
    serde_json::json!(Document {
        diff,
        summary: Summary {
            exercise: &around.exercise,
            notes: &around.notes,
            ok: regressions == 0,
            no_build: is_no_build(diff),
            regressions,
            improvements,
            neutral,
        },
    })
}

pub fn junit(diff: &Diff) -> Result<String> {
    let mut cases = Vec::new();
    for one in &diff.scenarios {
        let regressions = one.count(Direction::Regression);
        let status = if regressions == 0 {
            Status::Passed
        } else {
            Status::Failure
        };
        let lines: Vec<String> = one
            .changes
            .iter()
            .map(|change| format!("{}: {change}", change.direction))
            .collect();
        cases.push(case(
            &one.title(),
            status,
            &count(regressions, "regression"),
            &lines.join("\n"),
        ));
    }
    for scenario in diff.only_before.union(&diff.only_after) {
        cases.push(case(scenario, Status::Skipped, "only one side ran it", ""));
    }
    document(
        &format!("diff{}", no_build_remark(is_no_build(diff))),
        &cases,
    )
}

pub fn markdown(diff: &Diff, around: &Circumstances) -> String {
    let notes: Vec<String> = [context(diff), vec![rules(diff)], around.notes.clone()]
        .concat()
        .iter()
        .map(|note| format!("- {}", inline(note)))
        .collect();
    let rows = diff.scenarios.iter().map(|one| {
        let counts = [Direction::Regression, Direction::Improvement]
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
        format!("## beacon-sandbox diff: {}", totals(diff)),
        notes.join("\n"),
    ];
    let findings = findings(diff);
    parts.extend(
        (!findings.is_empty())
            .then(|| format!("### Failures and warnings\n\n{}", exercise::list(findings))),
    );
    parts.extend(around.exercise.markdown());
    parts.push(format!("### Scenarios\n\n{}", table(&head, rows)));
    for one in diff.scenarios.iter().filter(|one| !one.changes.is_empty()) {
        let sign = |direction| match direction {
            Direction::Regression => '-',
            Direction::Improvement => '+',
            Direction::Neutral => ' ',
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
            inline(&one.title()),
            block("diff", &lines.join("\n"))
        ));
    }
    parts.join("\n\n") + "\n"
}

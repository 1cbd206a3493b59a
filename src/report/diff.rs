//! A diff as JSON, JUnit XML and Markdown.

use std::collections::BTreeSet;

use quick_junit::{NonSuccessKind, TestCaseStatus, TestSuite};
use serde::Serialize;

use super::junit::{case, document};
use super::markdown::{block, inline, table};
use crate::diff::{Diff, Direction, RunDiff, Side};
use crate::problem::Result;
use crate::text::{count, one_line};

/// Keeps a summary within what a pull request comment can hold.
const MARKDOWN_CHANGES: usize = 60;

/// Such as `1 regression, 4 improvements, 0 other changes`.
pub fn totals(diff: &Diff) -> String {
    let counted = [
        (Direction::Regression, "regression"),
        (Direction::Improvement, "improvement"),
        (Direction::Neutral, "other change"),
    ];
    counted.map(|(direction, noun)| count(diff.count(direction), noun)).join(", ")
}

/// What each side tested, and which scenarios could not be compared.
pub fn context(diff: &Diff) -> Vec<String> {
    let tested = |side: fn(&RunDiff) -> &Side| diff.scenarios.iter().map(|one| side(one).tested.to_string()).collect();
    let stale = |side: fn(&RunDiff) -> &Side| diff.scenarios.iter().flat_map(|one| side(one).stale.clone()).collect();
    let lists: [(&str, BTreeSet<String>); 6] = [
        ("run only before", diff.only_before.clone()),
        ("run only after", diff.only_after.clone()),
        ("before", tested(|one| &one.before)),
        ("after", tested(|one| &one.after)),
        ("WARNING, the build before may be stale", stale(|one| &one.before)),
        ("WARNING, the build after may be stale", stale(|one| &one.after)),
    ];
    let joined = lists.into_iter().map(|(label, items)| (label, Vec::from_iter(items).join(", ")));
    joined.filter(|(_, items)| !items.is_empty()).map(|(label, items)| format!("{label}: {items}")).collect()
}

pub fn json(diff: &Diff) -> impl Serialize {
    #[derive(Serialize)]
    struct Summary {
        ok: bool,
        regressions: usize,
        improvements: usize,
        neutral: usize,
    }
    #[derive(Serialize)]
    struct Document<'a> {
        #[serde(flatten)]
        diff: &'a Diff,
        summary: Summary,
    }
    let [regressions, improvements, neutral] =
        [Direction::Regression, Direction::Improvement, Direction::Neutral].map(|direction| diff.count(direction));
    Document { diff, summary: Summary { ok: regressions == 0, regressions, improvements, neutral } }
}

pub fn junit(diff: &Diff) -> Result<String> {
    let mut suite = TestSuite::new("diff");
    for one in &diff.scenarios {
        let regressions = one.count(Direction::Regression);
        let status = if regressions == 0 {
            TestCaseStatus::success()
        } else {
            TestCaseStatus::non_success(NonSuccessKind::Failure)
        };
        let lines: Vec<String> = one.changes.iter().map(|change| format!("{}: {change}", change.direction)).collect();
        suite.add_test_case(case(&one.scenario, status, &count(regressions, "regression"), &lines.join("\n")));
    }
    for scenario in diff.only_before.union(&diff.only_after) {
        suite.add_test_case(case(scenario, TestCaseStatus::skipped(), "only one side ran it", ""));
    }
    document(suite)
}

pub fn markdown(diff: &Diff) -> String {
    let notes: Vec<String> = context(diff).iter().map(|note| format!("- {}", inline(note))).collect();
    let rows = diff.scenarios.iter().map(|one| {
        let counts = [Direction::Regression, Direction::Improvement].map(|direction| one.count(direction).to_string());
        [one.scenario.clone(), one.before.outcome.to_string(), one.after.outcome.to_string()]
            .into_iter()
            .chain(counts)
            .collect()
    });
    let head = ["Scenario", "Before", "After", "Regressions", "Improvements"];
    let mut parts = vec![format!("## beacon-sandbox diff: {}", totals(diff)), notes.join("\n"), table(&head, rows)];
    for one in diff.scenarios.iter().filter(|one| !one.changes.is_empty()) {
        let sign = |direction| match direction {
            Direction::Regression => '-',
            Direction::Improvement => '+',
            Direction::Neutral => ' ',
        };
        let shown = one.changes.iter().take(MARKDOWN_CHANGES);
        let mut lines: Vec<String> =
            shown.map(|change| format!("{} {}", sign(change.direction), one_line(&change.to_string()))).collect();
        lines.extend(
            (one.changes.len() > MARKDOWN_CHANGES)
                .then(|| format!("  and {} more", one.changes.len() - MARKDOWN_CHANGES)),
        );
        parts.push(format!("### {}\n\n{}", inline(&one.scenario), block("diff", &lines.join("\n"))));
    }
    parts.join("\n\n") + "\n"
}

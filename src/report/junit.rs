//! JUnit XML, for a CI system's test view.

use std::time::Duration;

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::{Report, finding_text};
use crate::problem::{Context, Result};
use crate::store::Judged;
use crate::store::history::Tested;
use crate::store::meta::ModelKind;
use crate::store::verdict::Outcome;
use crate::text::printable;

/// XML 1.0 has no way to write these two, or most control characters.
fn text(any: &str) -> String {
    printable(any).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

pub(super) fn case(name: &str, mut status: TestCaseStatus, message: &str, details: &str) -> TestCase {
    status.set_message(text(message)).set_description(text(details));
    let mut case = TestCase::new(text(name), status);
    case.set_classname("beacon-sandbox");
    case
}

pub(super) fn document(suite: TestSuite) -> Result<String> {
    let mut report = quick_junit::Report::new("beacon-sandbox");
    report.add_test_suite(suite);
    report.to_string().context("cannot write JUnit XML")
}

fn run_case(run: &Judged, name: &str, report: &Report) -> TestCase {
    let verdict = &run.verdict;
    let status = match verdict.outcome {
        Outcome::Pass => TestCaseStatus::success(),
        Outcome::Fail => TestCaseStatus::non_success(NonSuccessKind::Failure),
        Outcome::Inconclusive if report.summary.ok && run.meta.setup.model != Some(ModelKind::Scripted) => {
            TestCaseStatus::skipped()
        }
        Outcome::Inconclusive | Outcome::Error => TestCaseStatus::non_success(NonSuccessKind::Error),
    };
    let mut lines = vec![verdict.headline(), Tested::of(&run.meta).to_string(), run.dir.display().to_string()];
    lines.extend(verdict.findings.iter().map(finding_text));
    lines.extend(verdict.known_gaps.iter().map(|gap| format!("known gap {}: {}", gap.id, gap.reason)));
    lines.extend(verdict.fixed_gaps.iter().map(|gap| format!("fixed gap {}", gap.id)));
    let details = lines.join("\n");
    let mut case = case(
        name,
        status,
        &format!("{}: {}", verdict.outcome, verdict.reason.as_deref().unwrap_or_default()),
        &details,
    );
    case.set_time(Duration::from_millis(run.meta.run.duration_ms.unwrap_or(0))).set_system_out(text(&details));
    case
}

pub fn of_runs(report: &Report) -> Result<String> {
    let mut suite = TestSuite::new("scenarios");
    let mut seen = std::collections::HashMap::new();
    let has_paths = report.has_several_paths();
    for run in &report.runs {
        let via = if has_paths { format!(" via {}", run.meta.via()) } else { String::new() };
        let agent = run.meta.release().unusual_word().map(|word| format!(" {word}")).unwrap_or_default();
        let name = format!("{}{agent}{via}", run.verdict.scenario);
        // CI systems merge cases that share a name.
        let nth: &mut usize = seen.entry(name.clone()).or_default();
        *nth += 1;
        let suffix = if *nth > 1 { format!(" #{nth}") } else { String::new() };
        suite.add_test_case(run_case(run, &format!("{name}{suffix}"), report));
    }
    for skipped in &report.skipped {
        let fix = skipped.fix.as_deref().unwrap_or_default();
        suite.add_test_case(case(&skipped.scenario, TestCaseStatus::skipped(), &skipped.reason, fix));
    }
    let reasons = report.summary.strict_failures.join(", ");
    if !reasons.is_empty() {
        suite.add_test_case(case("--strict", TestCaseStatus::non_success(NonSuccessKind::Failure), &reasons, ""));
    }
    document(suite)
}

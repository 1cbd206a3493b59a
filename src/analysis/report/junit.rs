//! JUnit XML, for a CI system's test view. It keeps to what the strict schema of Jenkins's xUnit plugin allows.

use std::time::Duration;

use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};

use super::{RunsReport, finding_text};
use crate::base::error::{ErrorContext, Result};
use crate::base::text::printable;
use crate::store::JudgedRun;
use crate::store::history::{TestedConfiguration, no_build_suffix};
use crate::store::meta::ModelKind;
use crate::store::verdict::VerdictOutcome;

/// XML 1.0 has no way to write these two, or most control characters.
fn text(any: &str) -> String {
    printable(any).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

/// How a case ended. All but `Passed` are the names of elements.
#[derive(Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub(super) enum JunitCaseStatus {
    Passed,
    Failure,
    Error,
    Skipped,
}

/// One row of the test view.
pub(super) struct JunitTestCase {
    name: String,
    status: JunitCaseStatus,
    message: String,
    details: String,
    time: Duration,
}

pub(super) fn test_case(
    name: &str,
    status: JunitCaseStatus,
    message: &str,
    details: &str,
) -> JunitTestCase {
    JunitTestCase {
        name: text(name),
        status,
        message: text(message),
        details: text(details),
        time: Duration::ZERO,
    }
}

fn seconds(time: Duration) -> String {
    format!("{:.3}", time.as_secs_f64())
}

impl JunitTestCase {
    fn write(&self, xml: &mut Writer<Vec<u8>>) -> std::io::Result<()> {
        let (time, details) = (seconds(self.time), BytesText::new(&self.details));
        let attributes = [
            ("name", self.name.as_str()),
            ("classname", "beacon-sandbox"),
            ("time", &time),
        ];
        let content = |xml: &mut Writer<Vec<u8>>| {
            if self.status != JunitCaseStatus::Passed {
                let element = xml.create_element(<&str>::from(self.status));
                element
                    .with_attribute(("message", self.message.as_str()))
                    .write_text_content(details.clone())?;
            }
            xml.create_element("system-out")
                .write_text_content(details)
                .map(drop)
        };
        xml.create_element("testcase")
            .with_attributes(attributes)
            .write_inner_content(content)
            .map(drop)
    }
}

pub(super) fn render_document(suite: &str, cases: &[JunitTestCase]) -> Result<String> {
    let count = |status| {
        cases
            .iter()
            .filter(|case| case.status == status)
            .count()
            .to_string()
    };
    let totals = [
        ("tests", cases.len().to_string()),
        ("failures", count(JunitCaseStatus::Failure)),
        ("errors", count(JunitCaseStatus::Error)),
        ("time", seconds(cases.iter().map(|case| case.time).sum())),
    ];
    let named = |name| {
        [("name", name)]
            .into_iter()
            .chain(totals.iter().map(|(key, value)| (*key, value.as_str())))
    };
    let write_suite = |xml: &mut Writer<Vec<u8>>| {
        let element = xml
            .create_element("testsuite")
            .with_attributes(named(suite));
        let element = element.with_attribute(("skipped", count(JunitCaseStatus::Skipped).as_str()));
        element
            .write_inner_content(|xml| cases.iter().try_for_each(|case| case.write(xml)))
            .map(drop)
    };
    let mut xml = Writer::new_with_indent(Vec::new(), b' ', 4);
    xml.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))
        .context("cannot write JUnit XML")?;
    let suites = xml
        .create_element("testsuites")
        .with_attributes(named("beacon-sandbox"));
    suites
        .write_inner_content(write_suite)
        .context("cannot write JUnit XML")?;
    Ok(String::from_utf8_lossy(&xml.into_inner()).into_owned() + "\n")
}

fn run_case(run: &JudgedRun, name: &str, report: &RunsReport) -> JunitTestCase {
    let verdict = &run.verdict;
    let status = match verdict.outcome {
        VerdictOutcome::Pass => JunitCaseStatus::Passed,
        VerdictOutcome::Fail => JunitCaseStatus::Failure,
        VerdictOutcome::Inconclusive
            if report.summary.ok && run.meta.setup.model != Some(ModelKind::Scripted) =>
        {
            JunitCaseStatus::Skipped
        }
        VerdictOutcome::Inconclusive | VerdictOutcome::Error => JunitCaseStatus::Error,
    };
    let mut lines = vec![
        verdict.headline(),
        TestedConfiguration::from_meta(&run.meta).to_string(),
        run.dir.display().to_string(),
    ];
    lines.extend(verdict.findings.iter().map(finding_text));
    lines.extend(
        verdict
            .known_gaps
            .iter()
            .map(|gap| format!("known gap {}: {}", gap.id, gap.reason)),
    );
    lines.extend(
        verdict
            .fixed_gaps
            .iter()
            .map(|gap| format!("fixed gap {}", gap.id)),
    );
    let details = lines.join("\n");
    let message = format!(
        "{}: {}",
        verdict.outcome,
        verdict.reason.as_deref().unwrap_or_default()
    );
    JunitTestCase {
        time: Duration::from_millis(run.meta.run.duration_ms.unwrap_or(0)),
        ..test_case(name, status, &message, &details)
    }
}

pub fn render_runs(report: &RunsReport) -> Result<String> {
    let mut cases = Vec::new();
    let mut seen = std::collections::HashMap::new();
    let has_paths = report.has_several_modes();
    for run in &report.runs {
        let via = if has_paths {
            format!(" via {}", run.meta.collection_mode())
        } else {
            String::new()
        };
        let agent = run
            .meta
            .agent_release()
            .label_unless_default()
            .map(|word| format!(" {word}"))
            .unwrap_or_default();
        let name = format!("{}{agent}{via}", run.verdict.scenario);
        // CI systems merge cases that share a name.
        let nth: &mut usize = seen.entry(name.clone()).or_default();
        *nth += 1;
        let suffix = if *nth > 1 {
            format!(" #{nth}")
        } else {
            String::new()
        };
        cases.push(run_case(run, &format!("{name}{suffix}"), report));
    }
    for skipped in &report.skipped {
        let fix = skipped.fix.as_deref().unwrap_or_default();
        cases.push(test_case(
            &skipped.scenario,
            JunitCaseStatus::Skipped,
            &skipped.reason,
            fix,
        ));
    }
    let reasons = report.summary.strict_failures.join(", ");
    if !reasons.is_empty() {
        cases.push(test_case(
            "--strict",
            JunitCaseStatus::Failure,
            &reasons,
            "",
        ));
    }
    for demand in &report.summary.unmet {
        cases.push(test_case(demand, JunitCaseStatus::Failure, demand, ""));
    }
    render_document(
        &format!("scenarios{}", no_build_suffix(report.summary.no_build)),
        &cases,
    )
}

/// A document with one error, for a command that has no results.
pub fn render_no_result(reason: &str) -> Result<String> {
    render_document(
        "beacon-sandbox",
        &[test_case("no result", JunitCaseStatus::Error, reason, "")],
    )
}

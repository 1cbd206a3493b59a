//! Writes results as JUnit XML, which CI systems show as a list of tests.
//!
//! The XML keeps to the strict schema of Jenkins's xUnit plugin. That rules out the `quick-junit`
//! crate, which always puts a `skipped` attribute on `<testsuites>`, where the schema has none.

use std::collections::HashMap;
use std::io;
use std::time::Duration;

use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};

use super::gap_view::GapView;
use super::runs_report::RunsReport;
use super::verdict_view::VerdictView;
use crate::base::error::{ErrorContext, Result};
use crate::base::text::printable;
use crate::store::JudgedRun;
use crate::store::history::{TestedConfiguration, no_build_suffix};
use crate::store::meta::ModelKind;
use crate::store::verdict::VerdictOutcome;

/// The name of the whole document, and the class name of every test case.
const TOOL_NAME: &str = "beacon-sandbox";

const INDENT_WIDTH: usize = 4;

/// How a test case ended. Each variant but `Passed` is also the name of an XML element.
#[derive(Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub(super) enum JunitCaseStatus {
    Passed,
    Failure,
    Error,
    Skipped,
}

/// One `<testcase>` element. Its texts hold only characters that XML can represent.
pub(super) struct JunitTestCase {
    name: String,
    status: JunitCaseStatus,
    /// A short reason for the status. It is not written for a case that passed.
    message: String,
    /// The long text, which is written as the case's output.
    details: String,
    duration: Duration,
}

/// Returns the document that `--junit` writes. It has a test case for each run, each skipped
/// scenario and each requirement that failed the command.
pub fn render_runs(report: &RunsReport) -> Result<String> {
    let summary = &report.summary;
    let mut cases = test_cases_for_runs(report);
    for skipped in &report.skipped {
        let fix = skipped.fix.as_deref().unwrap_or_default();
        cases.push(test_case(
            &skipped.scenario,
            JunitCaseStatus::Skipped,
            &skipped.reason,
            fix,
        ));
    }

    let strict_reasons = summary.strict_failures.join(", ");
    if !strict_reasons.is_empty() {
        cases.push(test_case(
            "--strict",
            JunitCaseStatus::Failure,
            &strict_reasons,
            "",
        ));
    }
    for requirement in &summary.unmet {
        cases.push(test_case(
            requirement,
            JunitCaseStatus::Failure,
            requirement,
            "",
        ));
    }

    let suite_name = format!("scenarios{}", no_build_suffix(summary.no_build));
    render_document(&suite_name, &cases)
}

/// Returns a document with a single error, for a command that has no results.
pub fn render_no_result(reason: &str) -> Result<String> {
    let case = test_case("no result", JunitCaseStatus::Error, reason, "");
    render_document(TOOL_NAME, &[case])
}

/// Returns a test case for each run, named after its scenario, agent and collection mode (`--via`).
fn test_cases_for_runs(report: &RunsReport) -> Vec<JunitTestCase> {
    let has_several_modes = report.has_several_modes();
    let mut name_counts: HashMap<String, usize> = HashMap::new();
    let mut cases = Vec::new();
    for run in &report.runs {
        let mut name = run.verdict.scenario.clone();
        if let Some(agent) = run.meta.agent_release().label_unless_default() {
            name += &format!(" {agent}");
        }
        if has_several_modes {
            name += &format!(" via {}", run.meta.collection_mode());
        }

        // CI systems merge cases that share a name, so repeats are numbered.
        let count = name_counts.entry(name.clone()).or_default();
        *count += 1;
        if *count > 1 {
            name += &format!(" #{count}");
        }
        cases.push(test_case_for_run(run, &name, report.summary.ok));
    }
    cases
}

fn test_case_for_run(run: &JudgedRun, name: &str, command_succeeded: bool) -> JunitTestCase {
    // A live model may choose to do nothing, so its inconclusive run counts as skipped unless the
    // command failed. A scripted model always tells the agent to act, so there it is an error.
    let is_scripted = run.meta.setup.model == Some(ModelKind::Scripted);
    let may_be_inconclusive = command_succeeded && !is_scripted;
    let status = match run.verdict.outcome {
        VerdictOutcome::Pass => JunitCaseStatus::Passed,
        VerdictOutcome::Fail => JunitCaseStatus::Failure,
        VerdictOutcome::Inconclusive if may_be_inconclusive => JunitCaseStatus::Skipped,
        VerdictOutcome::Inconclusive | VerdictOutcome::Error => JunitCaseStatus::Error,
    };

    let view = VerdictView::new(run);
    let mut lines = vec![
        view.headline(),
        TestedConfiguration::from_meta(&run.meta).to_string(),
        run.dir.display().to_string(),
    ];
    lines.extend(view.finding_texts());
    lines.extend(view.known_gaps().map(GapView::test_output_text));
    lines.extend(view.fixed_gaps().map(GapView::test_output_text));

    JunitTestCase {
        duration: Duration::from_millis(run.meta.run.duration_ms.unwrap_or(0)),
        ..test_case(name, status, &view.outcome_with_reason(), &lines.join("\n"))
    }
}

/// Returns a test case that took no time. The texts may come from outside and hold anything.
pub(super) fn test_case(
    name: &str,
    status: JunitCaseStatus,
    message: &str,
    details: &str,
) -> JunitTestCase {
    JunitTestCase {
        name: sanitize_for_xml(name),
        status,
        message: sanitize_for_xml(message),
        details: sanitize_for_xml(details),
        duration: Duration::ZERO,
    }
}

/// Removes or replaces what XML 1.0 cannot represent: most control characters, U+FFFE and U+FFFF.
fn sanitize_for_xml(text: &str) -> String {
    printable(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

/// Returns an XML document with one test suite, which holds `cases`.
pub(super) fn render_document(suite_name: &str, cases: &[JunitTestCase]) -> Result<String> {
    let mut xml = Writer::new_with_indent(Vec::new(), b' ', INDENT_WIDTH);
    write_document(&mut xml, suite_name, cases).context("cannot write JUnit XML")?;
    Ok(String::from_utf8_lossy(&xml.into_inner()).into_owned() + "\n")
}

fn write_document(
    xml: &mut Writer<Vec<u8>>,
    suite_name: &str,
    cases: &[JunitTestCase],
) -> io::Result<()> {
    let count_text = |status| {
        cases
            .iter()
            .filter(|case| case.status == status)
            .count()
            .to_string()
    };
    let tests = cases.len().to_string();
    let failures = count_text(JunitCaseStatus::Failure);
    let errors = count_text(JunitCaseStatus::Error);
    let skipped = count_text(JunitCaseStatus::Skipped);
    let time = format_seconds(cases.iter().map(|case| case.duration).sum());
    let totals = [
        ("tests", tests.as_str()),
        ("failures", failures.as_str()),
        ("errors", errors.as_str()),
        ("time", time.as_str()),
    ];

    xml.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    xml.create_element("testsuites")
        .with_attribute(("name", TOOL_NAME))
        .with_attributes(totals)
        .write_inner_content(|xml| {
            xml.create_element("testsuite")
                .with_attribute(("name", suite_name))
                .with_attributes(totals)
                .with_attribute(("skipped", skipped.as_str()))
                .write_inner_content(|xml| cases.iter().try_for_each(|case| case.write(xml)))?;
            Ok(())
        })?;
    Ok(())
}

impl JunitTestCase {
    fn write(&self, xml: &mut Writer<Vec<u8>>) -> io::Result<()> {
        xml.create_element("testcase")
            .with_attribute(("name", self.name.as_str()))
            .with_attribute(("classname", TOOL_NAME))
            .with_attribute(("time", format_seconds(self.duration).as_str()))
            .write_inner_content(|xml| self.write_status_and_output(xml))?;
        Ok(())
    }

    fn write_status_and_output(&self, xml: &mut Writer<Vec<u8>>) -> io::Result<()> {
        let details = BytesText::new(&self.details);
        if self.status != JunitCaseStatus::Passed {
            let element_name: &str = self.status.into();
            xml.create_element(element_name)
                .with_attribute(("message", self.message.as_str()))
                .write_text_content(details.clone())?;
        }
        xml.create_element("system-out")
            .write_text_content(details)?;
        Ok(())
    }
}

fn format_seconds(duration: Duration) -> String {
    format!("{:.3}", duration.as_secs_f64())
}

//! The `rules` command, which reports whether Beacon's threat rules fire on real logs.
//!
//! Each rule has fixtures, which are hand-written events on which it must, or must not, fire. To
//! "act out" a fixture is to have a real agent do what those events describe.

use std::collections::BTreeMap;
use std::process::ExitCode;

use anstyle::Style;
use serde_json::json;

use super::console::{BAD, BOLD, CAUTION, DIM, GOOD, paint, print, print_json};
use super::context::CommandContext;
use super::generated_session_args::GeneratedSessionArgs;
use super::offline::render::{self, PLAIN, VerdictDetailLevel, success_style};
use crate::analysis::report::RunReportJson;
use crate::base::error::Result;
use crate::base::text::pluralize;
use crate::engine::EngineRequest;
use crate::engine::events::RequestOutcome;
use crate::engine::rules::{FixtureResult, FixtureStatus, RuleResultsCell, ThreatRulesReport};

/// Test whether Beacon's threat rules fire with a real agent
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  beacon-sandbox rules\n  beacon-sandbox rules curl-pipe-to-shell --agent all --via all\n\n\
    The agent repeats each rule's own test cases (fixtures), in a shell that executes nothing."
)]
pub struct RulesArgs {
    /// Only the rules with these ids [default: all]
    #[arg(value_name = "ID")]
    ids: Vec<String>,
    #[command(flatten)]
    common: GeneratedSessionArgs,
}

/// Tests the rules, and prints the report as text or as JSON.
pub async fn execute(args: RulesArgs, context: &CommandContext) -> Result<ExitCode> {
    let request = args
        .common
        .to_console_request(EngineRequest::Rules { rule_ids: args.ids }, context)?;
    let (outcome, exit) = request.run().await?;
    let RequestOutcome::RulesChecked(report) = outcome else {
        return Ok(exit.without_result());
    };

    let summary = report.summary();
    if args.common.json {
        let runs: Vec<_> = report.runs.iter().map(RunReportJson::from_run).collect();
        print_json(&json!({
            "fixtures": report.fixture_results,
            "runs": runs,
            "summary": summary,
        }));
    } else {
        print_report(&report);
    }
    Ok(exit.with_success(summary.ok))
}

/// Prints the table of rules, the notes, the failures, the fixed gaps and the totals.
fn print_report(report: &ThreatRulesReport) {
    let summary = report.summary();
    print_rules_table(report, summary.rules);
    print("");

    print_grouped_notes(&report.fixture_results, DIM, not_acted_out_note);
    print_grouped_notes(&report.fixture_results, CAUTION, known_gap_note);
    for run in report.runs_not_passed() {
        render::print_run(run, VerdictDetailLevel::Brief);
    }
    for result in &report.fixture_results {
        if result.is_unexcused_failure() {
            print_failure(result);
        }
    }
    for gap in &report.fixed_gaps {
        print(paint(GOOD, format!("FIXED {gap}")));
    }

    print(paint(DIM, format!("\n{}", report.title)));
    let all_rules = pluralize(summary.rules, "rule");
    for firing in &summary.can_fire {
        print(format!(
            "{} via {}: {} of {all_rules} can fire",
            firing.agent, firing.via, firing.rules
        ));
    }
    print(paint(success_style(summary.ok), &summary));
}

/// Prints a table with a row for each rule, and a column for each agent and collection mode (how
/// Beacon collects).
fn print_rules_table(report: &ThreatRulesReport, rule_count: usize) {
    let columns = report.columns();
    let mut header = vec![(BOLD, "rule".to_owned())];
    for (agent, mode, _cells) in &columns {
        header.push((BOLD, format!("{agent} via {mode}")));
    }

    let mut rows = vec![header];
    for rule_index in 0..rule_count {
        let mut row = Vec::new();
        for (_agent, _mode, cells) in &columns {
            let Some(&cell) = cells.get(rule_index) else {
                continue;
            };
            if row.is_empty() {
                row.push((PLAIN, cell.rule_id().to_owned()));
            }
            let text = format!("{} {}", cell.status_label(), cell.score_label());
            row.push((cell_style(cell), text));
        }
        rows.push(row);
    }
    render::print_table("", &rows);
}

fn cell_style(cell: RuleResultsCell<'_>) -> Style {
    if cell.has_unexcused_failure() {
        return BAD;
    }
    match cell.status() {
        FixtureStatus::Agrees => GOOD,
        FixtureStatus::NotActedOut => DIM,
        _ => CAUTION,
    }
}

/// Prints the notes that `note_for` returns. The fixtures that have the same agent, collection mode
/// and note are counted on one line.
fn print_grouped_notes(
    results: &[FixtureResult],
    style: Style,
    note_for: fn(&FixtureResult) -> Option<String>,
) {
    let mut fixture_counts: BTreeMap<_, usize> = BTreeMap::new();
    for result in results {
        if let Some(note) = note_for(result) {
            let group = (result.agent, result.via, note);
            *fixture_counts.entry(group).or_default() += 1;
        }
    }
    for ((agent, mode, note), count) in fixture_counts {
        let fixtures = pluralize(count, "fixture");
        let line = format!("{agent} via {mode}, {fixtures}, {note}");
        print(paint(style, line));
    }
}

/// Returns why the agent did not act out a fixture, or `None` if it did.
fn not_acted_out_note(result: &FixtureResult) -> Option<String> {
    // `standing` is the outcome of testing the fixture.
    if result.standing != FixtureStatus::NotActedOut {
        return None;
    }
    Some(format!("not reproduced: {}", result.explanation()))
}

/// Returns a note on the known gap (a confirmed fault) that excuses a fixture's result, or `None`
/// if there is none.
fn known_gap_note(result: &FixtureResult) -> Option<String> {
    let gap_id = result.known_gap.as_deref()?;
    let mut status = result.standing.to_string();
    // `difference` names a field in which the log differs from the fixture. Its `hop` says whether
    // that arose in what the agent sent or in what Beacon logged.
    if let Some(difference) = &result.difference {
        status += &format!(" for {} ({})", difference.field, difference.hop);
    }
    Some(format!("{status}: known gap {gap_id}"))
}

fn print_failure(result: &FixtureResult) {
    let title = format!(
        "{}/{}  {} via {}",
        result.fixture.rule, result.fixture.name, result.agent, result.via
    );
    print(format!("{} {}", paint(BAD, "FAIL"), paint(BOLD, title)));
    let detail = format!("     {}: {}", result.standing, result.explanation());
    print(paint(PLAIN, detail));
}

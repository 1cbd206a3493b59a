//! `rules`.

use std::process::ExitCode;

use anstyle::Style;

use super::args::GeneratedSessionArgs;
use super::console::{BAD, BOLD, CAUTION, DIM, GOOD, paint, print, print_json};
use super::context::CommandContext;
use super::offline::render::{self, PLAIN, VerdictDetailLevel};
use crate::analysis::report::RunReportJson;
use crate::base::error::Result;
use crate::base::text::pluralize;
use crate::engine::EngineRequest;
use crate::engine::events::RequestOutcome;
use crate::engine::rules::{FixtureResult, FixtureStatus, RuleResultsCell, ThreatRulesReport};

/// Have a real agent act out the fixtures of the checkout's threat rules. No command of theirs is run
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  beacon-sandbox rules\n  beacon-sandbox rules curl-pipe-to-shell --agent all --via all"
)]
pub struct RulesArgs {
    /// Only the rules with these ids [default: all]
    #[arg(value_name = "ID")]
    ids: Vec<String>,
    #[command(flatten)]
    common: GeneratedSessionArgs,
}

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
        print_json(
            &serde_json::json!({ "fixtures": report.fixture_results, "runs": runs, "summary": summary }),
        );
    } else {
        show(&report);
    }
    Ok(exit.with_result(if summary.ok {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }))
}

fn style(cell: RuleResultsCell<'_>) -> Style {
    match cell.status() {
        _ if cell.has_unexcused_failure() => BAD,
        FixtureStatus::Agrees => GOOD,
        FixtureStatus::NotActedOut => DIM,
        _ => CAUTION,
    }
}

fn show(report: &ThreatRulesReport) {
    let (columns, summary) = (report.columns(), report.summary());
    let heads = columns
        .iter()
        .map(|(agent, via, _)| (BOLD, format!("{agent} via {via}")));
    let row = |index: usize| {
        let cells: Vec<RuleResultsCell<'_>> = columns
            .iter()
            .filter_map(|(.., cells)| cells.get(index).copied())
            .collect();
        let words = cells.iter().map(|cell| {
            (
                style(*cell),
                format!("{} {}", cell.status_label(), cell.score_label()),
            )
        });
        cells
            .first()
            .map(|cell| (PLAIN, cell.rule_id().to_owned()))
            .into_iter()
            .chain(words)
            .collect()
    };
    let head = [(BOLD, "rule".to_owned())]
        .into_iter()
        .chain(heads)
        .collect();
    render::print_table(
        "",
        &[head]
            .into_iter()
            .chain((0..summary.rules).map(row))
            .collect::<Vec<_>>(),
    );
    print("");
    show_alike(
        report
            .fixture_results
            .iter()
            .filter(|fixture_result| fixture_result.standing == FixtureStatus::NotActedOut),
        DIM,
        |fixture_result| format!("not acted out: {}", fixture_result.explanation()),
    );
    show_alike(
        report
            .fixture_results
            .iter()
            .filter(|fixture_result| fixture_result.known_gap.is_some()),
        CAUTION,
        |fixture_result| {
            let lost = fixture_result
                .difference
                .as_ref()
                .map(|lost| format!(" for {} ({})", lost.field, lost.hop));
            format!(
                "{}{}: known gap {}",
                fixture_result.standing,
                lost.unwrap_or_default(),
                fixture_result.known_gap.as_deref().unwrap_or_default()
            )
        },
    );
    report
        .runs_not_passed()
        .for_each(|run| render::print_run(run, VerdictDetailLevel::Brief));
    for fixture_result in report
        .fixture_results
        .iter()
        .filter(|fixture_result| fixture_result.is_unexcused_failure())
    {
        let name = format!(
            "{}/{}  {} via {}",
            fixture_result.fixture.rule,
            fixture_result.fixture.name,
            fixture_result.agent,
            fixture_result.via
        );
        print(format!("{} {}", paint(BAD, "FAIL"), paint(BOLD, name)));
        print(paint(
            PLAIN,
            format!(
                "     {}: {}",
                fixture_result.standing,
                fixture_result.explanation()
            ),
        ));
    }
    report
        .fixed_gaps
        .iter()
        .for_each(|gap| print(paint(GOOD, format!("FIXED {gap}"))));
    print(paint(DIM, format!("\n{}", report.title)));
    for reach in &summary.can_fire {
        print(format!(
            "{} via {}: {} of {} can fire",
            reach.agent,
            reach.via,
            reach.rules,
            pluralize(summary.rules, "rule")
        ));
    }
    print(paint(if summary.ok { GOOD } else { BAD }, &summary));
}

/// One line for the results of an agent and path of which the same is to be said.
fn show_alike<'a>(
    fixture_results: impl Iterator<Item = &'a FixtureResult>,
    style: Style,
    say: impl Fn(&FixtureResult) -> String,
) {
    let mut alike = std::collections::BTreeMap::<_, usize>::new();
    fixture_results.for_each(|fixture_result| {
        *alike
            .entry((
                fixture_result.agent,
                fixture_result.via,
                say(fixture_result),
            ))
            .or_default() += 1
    });
    for ((agent, via, words), fixtures) in alike {
        print(paint(
            style,
            format!(
                "{agent} via {via}, {}, {words}",
                pluralize(fixtures, "fixture")
            ),
        ));
    }
}

//! The `rules` job: tests whether Beacon's threat rules fire on what a real agent makes Beacon log.
//!
//! Each rule has fixtures, which are hand-written events on which it must, or must not, fire. The
//! job has agents do what the fixtures describe, and then runs `beacon scan` on both the written
//! events and the logged ones.

use std::collections::HashMap;

use rayon::prelude::*;

use super::context::JobContext;
use super::front_link::{FrontLink, JobResult};
use super::launch::BatchLauncher;
use super::session_runner::SessionRunner;
use crate::analysis::judge::judge;
use crate::base::cache::run_blocking;
use crate::base::error::{Result, UserError};
use crate::base::progress::ProgressReporter;
use crate::base::text::pluralize;
use crate::engine::events::{RequestOutcome, skipped_agents_note};
use crate::engine::rules::fixture::{self, RuleFixture};
use crate::engine::rules::{FixtureRunLog, FixtureScanLog, FixtureSessionPlan, ThreatRulesReport};
use crate::engine::runner::BatchEnvironment;
use crate::format::record::json::parse_lenient_json;
use crate::format::record::json_lines::{MAX_LOG_LINE_BYTES, for_each_file_line};
use crate::format::scenario::{KnownGap, ScenarioEntry};
use crate::store::{self, JudgedRun, RunEvidence, SavedRun};

/// The command's name, which is also the subfolder of the runs folder that holds its sessions.
pub(super) const RULES_COMMAND: &str = "rules";

/// Tests the rules with these ids, or all rules if the list is empty. After a stop, the report
/// covers the sessions that had ended.
pub async fn run_rule_fixtures(
    rule_ids: &[String],
    context: JobContext,
    link: &FrontLink,
) -> JobResult<RequestOutcome> {
    let mut runner = SessionRunner::new(context.launcher, RULES_COMMAND, link)?;
    let progress = link.progress();
    let environment = runner.prepare().await?;
    let fixtures = load_build_fixtures(&environment, rule_ids)?;
    let plans = plan_sessions(&runner, &fixtures)?;
    let entries: Vec<ScenarioEntry> = plans.iter().flat_map(FixtureSessionPlan::entries).collect();

    progress.report_line(format!(
        "{} in {}",
        pluralize(fixtures.len(), "fixture"),
        pluralize(entries.len(), "session")
    ));
    let runs = run_sessions(&runner, &environment, &entries, &progress).await?;
    let was_stopped = link.is_stopped() && runs.len() < entries.len();
    if was_stopped {
        if runs.is_empty() {
            return Ok(RequestOutcome::Stopped);
        }
        progress.report_line(format!(
            "stopped; scanning the {} that had finished",
            pluralize(runs.len(), "session")
        ));
    }

    let launcher = runner.launcher.clone();
    let runs_to_read = runs.clone();
    let run_logs =
        run_blocking(move || Ok(read_run_logs(&runs_to_read, &entries, &launcher))).await?;
    let attempts = plans
        .iter()
        .flat_map(|plan| plan.collect_attempts(&fixtures, &run_logs))
        .collect();
    let scan_log = FixtureScanLog(attempts);
    let scan_output = environment
        .scan_log(scan_log.to_jsonl().as_bytes(), &progress)
        .await?;

    let gaps = applicable_gaps(&runner.launcher);
    let results = scan_log.into_fixture_results(&scan_output, gaps)?;
    let title = report_title(&runner, &environment);
    let mut report = ThreatRulesReport::new(title, results, runs, gaps);
    if was_stopped {
        report.mark_as_stopped();
    }
    report.save_gap_records()?;
    Ok(RequestOutcome::RulesChecked(report))
}

/// Loads fixtures from the rules folder of the build under test. Fails if it has no such folder.
fn load_build_fixtures(
    environment: &BatchEnvironment,
    rule_ids: &[String],
) -> Result<Vec<RuleFixture>> {
    let binaries = environment.build.binaries();
    let Some(rules_folder) = binaries.and_then(|binaries| binaries.rules_folder.as_ref()) else {
        return Err(UserError::new(
            "the threat rules and their fixtures come from a Beacon checkout, and this build is not from one",
        )
        .with_fix("run this inside a Beacon checkout, or name one with --beacon"));
    };
    fixture::load_fixtures(rules_folder, rule_ids)
}

/// Returns a plan for each chosen agent and collection mode (how Beacon collects).
fn plan_sessions(
    runner: &SessionRunner<'_>,
    fixtures: &[RuleFixture],
) -> Result<Vec<FixtureSessionPlan>> {
    let mut plans = Vec::new();
    for chosen in &runner.agent_modes {
        let agent_default = chosen.agent.adapter().collection_modes().first().copied();
        let mode = chosen.mode.or(agent_default).unwrap_or_default();
        plans.push(FixtureSessionPlan::new(fixtures, chosen.agent, mode)?);
    }
    Ok(plans)
}

/// Runs the sessions, and reports a line of progress as each one ends.
async fn run_sessions(
    runner: &SessionRunner<'_>,
    environment: &BatchEnvironment,
    entries: &[ScenarioEntry],
    progress: &ProgressReporter,
) -> Result<Vec<JudgedRun>> {
    let total = entries.len();
    let mut finished_count = 0;
    let report_finished_run = |run: &JudgedRun| {
        finished_count += 1;
        progress.report_line(format!(
            "{finished_count}/{total} {} {}",
            run.verdict.scenario, run.verdict.outcome
        ));
    };
    runner.run(environment, entries, report_finished_run).await
}

/// Returns the known gaps (confirmed faults) that may excuse a fixture's wrong result. With
/// `--no-known-gaps` there are none.
fn applicable_gaps(launcher: &BatchLauncher) -> &[KnownGap] {
    if launcher.options.judge.no_known_gaps {
        &[]
    } else {
        &launcher.gaps_and_mappings.gaps
    }
}

/// Returns a line that names the build, any reasons why it is stale, and any skipped agents.
fn report_title(runner: &SessionRunner<'_>, environment: &BatchEnvironment) -> String {
    let mut title = format!("beacon {}", environment.build);
    if let Some(binaries) = environment.build.binaries() {
        for reason in &binaries.stale_reasons {
            title += &format!("; {reason}");
        }
    }
    if let Some(note) = skipped_agents_note(&runner.skipped_agents) {
        title += &format!("; {note}");
    }
    title
}

/// Reads the logs of the runs in parallel, and returns them by scenario id. A run that cannot be
/// read is left out, and its verdict says why.
fn read_run_logs(
    runs: &[JudgedRun],
    entries: &[ScenarioEntry],
    launcher: &BatchLauncher,
) -> HashMap<String, FixtureRunLog> {
    runs.par_iter()
        .filter_map(|run| {
            let id = &run.verdict.scenario;
            let entry = entries.iter().find(|entry| entry.scenario.id == *id)?;
            let log = read_run_log(run, entry, launcher).ok()?;
            Some((id.clone(), log))
        })
        .collect()
}

/// Reads the events that Beacon logged in a run. The run is judged again to get its timeline, which
/// says which events belong to which step of the agent.
fn read_run_log(
    run: &JudgedRun,
    entry: &ScenarioEntry,
    launcher: &BatchLauncher,
) -> Result<FixtureRunLog> {
    let saved_run = SavedRun::open(&run.dir)?;
    let judgement = judge(
        &RunEvidence::read(&saved_run)?,
        &entry.scenario,
        &launcher.gaps_and_mappings,
        &launcher.options.judge,
    )?;

    let mut events_by_line = HashMap::new();
    let log_path = saved_run.file_path(store::LOG);
    for_each_file_line(&log_path, MAX_LOG_LINE_BYTES, |line| {
        if let Ok(event) = parse_lenient_json(&line.text) {
            events_by_line.insert(line.number, event);
        }
    })?;
    Ok(FixtureRunLog {
        run_dir: run.dir.clone(),
        timeline: judgement.timeline,
        events_by_line,
        incomplete_reason: run.verdict.standalone_reason().map(str::to_owned),
    })
}

//! `rules`: acting out the fixtures of the checkout's threat rules.

use std::collections::HashMap;

use rayon::prelude::*;

use super::context::JobContext;
use super::front_link::{FrontLink, JobResult};
use super::launch::BatchLauncher;
use super::session_runner::SessionRunner;
use crate::agent::AgentName;
use crate::analysis::judge::judge;
use crate::base::cache::run_blocking;
use crate::base::error::{Result, UserError};
use crate::base::text::pluralize;
use crate::engine::events::{RequestOutcome, skipped_agents_note};
use crate::engine::rules::{
    FixtureRunLog, FixtureScanLog, FixtureSessionPlan, ThreatRulesReport, fixture,
};
use crate::format::record::json::parse_lenient_json;
use crate::format::record::json_lines::{MAX_LOG_LINE_BYTES, for_each_file_line};
use crate::format::scenario::ScenarioEntry;
use crate::store::{JudgedRun, LOG, RunEvidence, SavedRun};

/// Checks the rules with these ids, or all rules if there is none. After a stop, the report covers
/// the sessions that had ended.
pub async fn run_rule_fixtures(
    ids: &[String],
    context: JobContext,
    link: &FrontLink,
) -> JobResult<RequestOutcome> {
    let troupe = SessionRunner::new(context.launcher, "rules", link)?;
    let progress = &link.progress();
    let BatchLauncher {
        standards, options, ..
    } = &troupe.launcher;
    let testbed = troupe.prepare().await?;
    let binaries = testbed.build.binaries();
    let folder = binaries
        .and_then(|binaries| binaries.rules_folder.as_ref())
        .ok_or_else(|| {
            UserError::new(
                "the rules and their fixtures are in a Beacon checkout, and this build has none",
            )
            .with_fix("run this inside one, or name one with --beacon")
        })?;
    let fixtures = fixture::load_fixtures(folder, ids)?;
    let stage = |&(agent, via): &(AgentName, Option<_>)| {
        FixtureSessionPlan::new(
            &fixtures,
            agent,
            via.or(agent.adapter().collection_modes().first().copied())
                .unwrap_or_default(),
        )
    };
    let stagings: Vec<FixtureSessionPlan> = troupe
        .agent_modes
        .iter()
        .map(stage)
        .collect::<Result<_>>()?;

    let entries: Vec<ScenarioEntry> = stagings
        .iter()
        .flat_map(FixtureSessionPlan::entries)
        .collect();
    let (total, mut ended) = (entries.len(), 0);
    progress.report_line(format!(
        "{} in {}",
        pluralize(fixtures.len(), "fixture"),
        pluralize(total, "session")
    ));
    let tell = |run: &JudgedRun| {
        ended += 1;
        progress.report_line(format!(
            "{ended}/{total} {} {}",
            run.verdict.scenario, run.verdict.outcome
        ));
    };
    let runs = troupe.run(&testbed, &entries, tell).await?;
    let was_stopped = link.is_stopped() && runs.len() < total;
    if was_stopped {
        if runs.is_empty() {
            return Ok(RequestOutcome::Stopped);
        }
        progress.report_line(format!(
            "stopped; scanning the {} that had ended",
            pluralize(runs.len(), "session")
        ));
    }

    let (reader, saved) = (troupe.launcher.clone(), runs.clone());
    let footage = run_blocking(move || Ok(footage_of_all(&saved, &entries, &reader))).await?;
    let log = FixtureScanLog(
        stagings
            .iter()
            .flat_map(|staging| staging.collect_attempts(&fixtures, &footage))
            .collect(),
    );
    let findings = testbed
        .scan_log(log.to_jsonl().as_bytes(), progress)
        .await?;
    let gaps = if options.judge.no_known_gaps {
        &[]
    } else {
        standards.gaps.as_slice()
    };
    let stale = binaries
        .into_iter()
        .flat_map(|binaries| &binaries.stale_reasons)
        .map(ToString::to_string);
    let notes: String = stale
        .chain(skipped_agents_note(&troupe.skipped_agents))
        .map(|note| format!("; {note}"))
        .collect();
    let title = format!("beacon {}{notes}", testbed.build);
    let mut report = ThreatRulesReport::new(
        title,
        log.into_fixture_results(&findings, gaps)?,
        runs,
        gaps,
    );
    if was_stopped {
        report.mark_as_stopped();
    }
    Ok(RequestOutcome::RulesChecked(report))
}

/// By the ids of their scenarios. A run that cannot be read has none, and its verdict says why.
fn footage_of_all(
    runs: &[JudgedRun],
    entries: &[ScenarioEntry],
    launcher: &BatchLauncher,
) -> HashMap<String, FixtureRunLog> {
    let of_run = |run: &JudgedRun| {
        let entry = entries
            .iter()
            .find(|entry| entry.scenario.id == run.verdict.scenario)?;
        Some((
            entry.scenario.id.clone(),
            footage(run, entry, launcher).ok()?,
        ))
    };
    runs.par_iter().filter_map(of_run).collect()
}

fn footage(
    run: &JudgedRun,
    entry: &ScenarioEntry,
    launcher: &BatchLauncher,
) -> Result<FixtureRunLog> {
    let (saved, mut log) = (SavedRun::open(&run.dir)?, HashMap::new());
    let judgement = judge(
        &RunEvidence::read(&saved)?,
        &entry.scenario,
        &launcher.standards,
        &launcher.options.judge,
    )?;
    for_each_file_line(&saved.file_path(LOG), MAX_LOG_LINE_BYTES, |line| {
        log.extend(parse_lenient_json(&line.text).map(|event| (line.number, event)))
    })?;
    let shortfall = run.verdict.standalone_reason().map(str::to_owned);
    Ok(FixtureRunLog {
        run_dir: run.dir.clone(),
        timeline: judgement.timeline,
        events_by_line: log,
        incomplete_reason: shortfall,
    })
}

//! `rules`: acting out the fixtures of the checkout's threat rules.

use std::collections::HashMap;

use rayon::prelude::*;

use super::generated::{Troupe, left_out_note};
use super::launch::Launcher;
use crate::agent::AgentName;
use crate::analysis::judge::judge;
use crate::base::cache::blocking;
use crate::base::problem::{Problem, Result};
use crate::base::progress::Progress;
use crate::base::text::count;
use crate::engine::rules::{Footage, Report, ScanLog, Staging, fixture};
use crate::format::record::json::parse_value;
use crate::format::record::lines::{MAX_LOG_LINE, each_line};
use crate::format::scenario::Entry;
use crate::store::{Evidence, Judged, LOG, SavedRun};

/// Of the rules with these ids, or of all. If it is cancelled, of the sessions that had ended; `None` if none had.
pub async fn act_out(
    launcher: Launcher,
    ids: &[String],
    progress: &Progress,
) -> Result<Option<Report>> {
    let troupe = Troupe::new(launcher, "rules")?;
    let Launcher {
        standards, options, ..
    } = &troupe.launcher;
    let Some(testbed) = troupe.prepare(progress).await? else {
        return Ok(None);
    };
    let binaries = testbed.build.binaries();
    let folder = binaries
        .and_then(|binaries| binaries.rules_folder.as_ref())
        .ok_or_else(|| {
            Problem::new(
                "the rules and their fixtures are in a Beacon checkout, and this build has none",
            )
            .fix("run this inside one, or name one with --beacon")
        })?;
    let fixtures = fixture::read(folder, ids)?;
    let stage = |&(agent, via): &(AgentName, Option<_>)| {
        Staging::new(
            &fixtures,
            agent,
            via.or(agent.get().paths().first().copied())
                .unwrap_or_default(),
        )
    };
    let stagings: Vec<Staging> = troupe.routes.iter().map(stage).collect::<Result<_>>()?;

    let entries: Vec<Entry> = stagings.iter().flat_map(Staging::entries).collect();
    let (total, mut ended) = (entries.len(), 0);
    progress.line(format!(
        "{} in {}",
        count(fixtures.len(), "fixture"),
        count(total, "session")
    ));
    let tell = |run: &Judged| {
        ended += 1;
        progress.line(format!(
            "{ended}/{total} {} {}",
            run.verdict.scenario, run.verdict.outcome
        ));
    };
    let runs = troupe.run(&testbed, &entries, tell).await?;
    let was_stopped = troupe.is_cancelled() && runs.len() < total;
    if was_stopped {
        if runs.is_empty() {
            return Ok(None);
        }
        progress.line(format!(
            "stopped; scanning the {} that had ended",
            count(runs.len(), "session")
        ));
    }

    let (reader, saved) = (troupe.launcher.clone(), runs.clone());
    let footage = blocking(move || Ok(footage_of_all(&saved, &entries, &reader))).await?;
    let log = ScanLog(
        stagings
            .iter()
            .flat_map(|staging| staging.takes(&fixtures, &footage))
            .collect(),
    );
    let findings = testbed.scan(log.text().as_bytes(), progress).await?;
    let gaps = if options.judge.no_known_gaps {
        &[]
    } else {
        standards.gaps.as_slice()
    };
    let stale = binaries
        .into_iter()
        .flat_map(|binaries| &binaries.stale)
        .map(ToString::to_string);
    let notes: String = stale
        .chain(left_out_note(&troupe.left_out))
        .map(|note| format!("; {note}"))
        .collect();
    let title = format!("beacon {}{notes}", testbed.build);
    let mut report = Report::new(title, log.fixture_results(&findings, gaps)?, runs, gaps);
    if was_stopped {
        report.mark_as_stopped();
    }
    Ok(Some(report))
}

/// By the ids of their scenarios. A run that cannot be read has none, and its verdict says why.
fn footage_of_all(
    runs: &[Judged],
    entries: &[Entry],
    launcher: &Launcher,
) -> HashMap<String, Footage> {
    let of_run = |run: &Judged| {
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

fn footage(run: &Judged, entry: &Entry, launcher: &Launcher) -> Result<Footage> {
    let (saved, mut log) = (SavedRun::open(&run.dir)?, HashMap::new());
    let judgement = judge(
        &Evidence::read(&saved)?,
        &entry.scenario,
        &launcher.standards,
        &launcher.options.judge,
    )?;
    each_line(&saved.file(LOG), MAX_LOG_LINE, |line| {
        log.extend(parse_value(&line.text).map(|event| (line.number, event)))
    })?;
    let shortfall = run.verdict.own_reason().map(str::to_owned);
    Ok(Footage {
        dir: run.dir.clone(),
        timeline: judgement.timeline,
        log,
        shortfall,
    })
}

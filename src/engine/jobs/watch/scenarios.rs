//! A watch that runs scenarios. Each round builds what changed, replays the sessions
//! of earlier rounds for a quick answer, and then runs the scenarios that the save can affect.
//!
//! A session is a run in which a real agent plays a scenario. A replay is faster, because it only
//! gives Beacon what the agent sent in such a session.

use tokio_util::sync::CancellationToken;

use super::recorded_runs::WatchRunHistory;
use super::round_loop::{RoundInterruption, WatchRound, run_rounds, start_watcher};
use crate::base::error::Result;
use crate::engine::events::{RequestOutcome, RunPlan, WatchEvent, WatchStage};
use crate::engine::jobs::change_coverage::ChangeUnderTest;
use crate::engine::jobs::context::JobContext;
use crate::engine::jobs::front_link::{FrontLink, JobResult, delete_interrupted_runs};
use crate::engine::jobs::launch::{BatchLauncher, load_recordings};
use crate::engine::jobs::plan::mark_own_assertions;
use crate::engine::jobs::request::WatchRequest;
use crate::engine::jobs::run::plan_changed_runs;
use crate::engine::jobs::select::ScenarioSelection;
use crate::engine::runner::PlannedBatch;
use crate::format::scenario::ScenarioEntry;
use crate::store::JudgedRun;

/// The state that a watch keeps from one round to the next.
struct ScenarioWatch<'a> {
    request: WatchRequest,
    /// The context as it was when the watch began. Each round reads the suite again.
    first_context: &'a JobContext,
    link: &'a FrontLink,
    history: WatchRunHistory,
}

/// Runs rounds until the user stops the watch. An error ends only its own round.
pub async fn watch_and_run(
    request: WatchRequest,
    context: JobContext,
    link: &FrontLink,
) -> JobResult<RequestOutcome> {
    context.launcher.choices.require_no_cost("--watch")?;
    let watcher = start_watcher(&context, link).await?;
    let mut watch = ScenarioWatch {
        request,
        first_context: &context,
        link,
        history: WatchRunHistory::default(),
    };
    let run_round = async |round: &mut WatchRound| watch.run_round(round).await;
    run_rounds(watcher, &context, link, run_round).await
}

impl ScenarioWatch<'_> {
    /// Selects scenarios, builds what is stale, replays the earlier sessions, and runs new ones.
    async fn run_round(&mut self, round: &mut WatchRound) -> Result<(), RoundInterruption> {
        let link = self.link;
        let mut context = self.first_context.reload()?;
        context.launcher.options.cancel = round.cancel.clone();

        let selected = ScenarioSelection::Query(self.request.query.clone())
            .select(&context.suite, &context.environment.directories)?;
        let mut notes = selected.skip_notes();
        notes.extend(selected.notes);
        let mut entries = selected.entries;
        if let Some(plan) = self
            .narrow_to_round(&mut entries, round, &mut context.launcher)
            .await?
        {
            notes.extend(plan.lines());
        }
        for note in notes {
            link.send_watch_event(WatchEvent::SelectionNote(note)).await;
        }

        let launcher = &context.launcher;
        round.build_if_stale(launcher, link).await?;
        let progress = link.progress();

        // An edited scenario is not replayed, because its recorded session may no longer match it.
        let is_edited = |entry: &ScenarioEntry| {
            entry
                .source
                .path()
                .is_some_and(|path| round.saved_files.contains(path))
        };
        let replay_dirs = self.history.dirs_to_replay(|id| {
            entries
                .iter()
                .any(|entry| entry.scenario.id == id && !is_edited(entry))
        });
        // Replays only give an early result, so the round goes on if none can be loaded.
        if let Ok(recordings) = load_recordings(&context.verifier()?, &replay_dirs)
            && !recordings.items.is_empty()
        {
            let planning = launcher.plan_replays(&recordings, &progress);
            self.run_stage(WatchStage::Replay, planning, Vec::new(), &round.cancel)
                .await?;
        }

        if entries.is_empty() && selected.broken.is_empty() {
            return Ok(());
        }
        let planning = async {
            let mut planned = launcher.plan_sessions(&entries, &progress).await?;
            planned.skipped.extend(selected.skipped);
            Ok(planned)
        };
        self.run_stage(
            WatchStage::Sessions,
            planning,
            selected.broken,
            &round.cancel,
        )
        .await
    }

    /// Cuts `entries` and the launcher down to the runs that this round has to make. Returns their
    /// plan, or `None` if the round makes every run.
    async fn narrow_to_round(
        &self,
        entries: &mut Vec<ScenarioEntry>,
        round: &WatchRound,
        launcher: &mut BatchLauncher,
    ) -> Result<Option<RunPlan>> {
        let origin = launcher.choices.beacon_origin(&launcher.directories)?;
        let mut changes = origin.changes();
        if let Some(changes) = &changes {
            mark_own_assertions(entries, changes);
        }

        // After a switch of branch, scenarios are selected as they were for the first round.
        let is_first_round = round.saved_files.is_empty() || round.is_new_branch;
        if is_first_round && !self.request.first_round_changed_only {
            return Ok(None);
        }
        if !is_first_round {
            let is_saved = |entry: &ScenarioEntry| {
                entry
                    .source
                    .path()
                    .is_some_and(|path| round.saved_files.contains(path))
            };
            if entries.iter().filter(|entry| is_saved(entry)).count() == round.saved_files.len() {
                entries.retain(is_saved);
                return Ok(None);
            }
            changes = changes.and_then(|changes| changes.limited_to(&round.saved_files));
        }

        let change = ChangeUnderTest::new(&origin, changes);
        let plan = plan_changed_runs(entries, &change, launcher).await?;
        // Whoever watches a few scenarios wants to see them after every save.
        if plan.runs.is_empty() && !self.request.query.is_empty() {
            launcher.options.only_combinations = None;
            return Ok(None);
        }
        if launcher.options.only_combinations.is_some() {
            entries.retain(|entry| {
                plan.runs
                    .iter()
                    .any(|run| run.scenario == entry.scenario.id)
            });
        }
        Ok(Some(plan))
    }

    /// Plans, runs and reports one batch of a round. Its runs are added to the history, except that
    /// interrupted ones are deleted. `broken_scenarios` are the scenario files that could not be
    /// loaded, each as a run with the outcome ERROR, and are reported with the batch.
    async fn run_stage(
        &mut self,
        stage: WatchStage,
        planning: impl Future<Output = Result<PlannedBatch>>,
        broken_scenarios: Vec<JudgedRun>,
        cancel: &CancellationToken,
    ) -> Result<(), RoundInterruption> {
        let planned = match cancel.run_until_cancelled(planning).await {
            Some(Ok(planned)) => planned,
            Some(Err(error)) if !cancel.is_cancelled() => return Err(error.into()),
            _ => return Err(RoundInterruption::of_cancelled_round(self.link)),
        };
        let gaps_and_mappings = planned.gaps_and_mappings().clone();
        let mut batch = self.link.run_whole_batch(async { Ok(planned) }).await?;

        // A run that a save cut short proves nothing, and would only clutter the history.
        delete_interrupted_runs(&mut batch);

        let changes = self
            .history
            .record_stage(stage, &batch.runs, &gaps_and_mappings);
        let has_changes = changes
            .scenarios
            .iter()
            .any(|scenario| !scenario.changes.is_empty());
        // A cancelled stage is still reported if its runs differ from earlier ones. The history now
        // holds these runs, so the next round would not show that difference again.
        if has_changes || !cancel.is_cancelled() {
            batch.runs.extend(broken_scenarios);
            self.link
                .send_watch_event(WatchEvent::StageFinished {
                    stage,
                    batch,
                    changes,
                })
                .await;
        }
        if cancel.is_cancelled() {
            return Err(RoundInterruption::of_cancelled_round(self.link));
        }
        Ok(())
    }
}

//! One round for each save: build what changed, replay what was recorded, and run what the change reaches.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::pin::pin;

use tokio_util::sync::CancellationToken;

use super::save_watcher::{BinaryStamps, FileSaveWatcher};
use crate::analysis::diff::{ChangeTopic, RunSetDiff};
use crate::base::error::{Result, UserError};
use crate::engine::jobs::changed;
use crate::engine::jobs::launch::{self, BatchFrontend, BatchLauncher, FinishedBatch, LoadedItems};
use crate::engine::jobs::select::ScenarioQuery;
use crate::engine::jobs::verify::RunVerifier;
use crate::engine::runner::PlannedBatch;
use crate::engine::settings::batch_options::RunCombination;
use crate::format::scenario::{ScenarioEntry, ScenarioSuite};
use crate::store::meta::RunState;
use crate::store::verdict::VerdictOutcome;
use crate::store::{JudgedRun, clean};

/// The two batches of a round.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WatchStage {
    Replay,
    Sessions,
}

/// What a watch has to tell.
pub enum WatchEvent {
    /// A round begins, for these files. The first has none.
    RoundStarted {
        number: usize,
        saved: Vec<String>,
    },
    /// How its scenarios were chosen.
    SelectionNote(String),
    /// `changes` are since each scenario last ran.
    StageFinished {
        stage: WatchStage,
        ended: FinishedBatch,
        changes: RunSetDiff,
    },
    /// A newer save has cancelled the round.
    Superseded,
    /// It could not go on, as when a build fails.
    Failed(UserError),
    WaitingForSave,
}

/// A front that shows a watch. While it waits for a save, it may do other work.
pub trait WatchFrontend: BatchFrontend {
    fn handle_event(&mut self, news: WatchEvent);
}

/// What is watched, and what the rounds so far have left.
pub struct WatchLoop {
    launcher: BatchLauncher,
    /// The folder that `--suite` names.
    suite: Option<PathBuf>,
    query: ScenarioQuery,
    /// The first round runs only what the branch has changed.
    pub first_round_changed_only: bool,
    /// The last session of each kind that passed, or else the last.
    recorded: BTreeMap<RunCombination, JudgedRun>,
    /// The last session or replay of each kind.
    latest: BTreeMap<RunCombination, PathBuf>,
    /// The last session of each kind.
    sessions: BTreeMap<RunCombination, PathBuf>,
}

/// One round of a watch.
struct WatchRound<'a> {
    /// The files that it is for. The first round has none.
    saved: &'a BTreeSet<PathBuf>,
    is_new_branch: bool,
    /// A newer save cancels it.
    cancel: CancellationToken,
    tested_binaries: BinaryStamps,
}

/// Why a round ended before its end.
enum RoundInterruption {
    Stopped,
    Superseded,
    Failed(UserError),
}

impl From<UserError> for RoundInterruption {
    fn from(problem: UserError) -> Self {
        Self::Failed(problem)
    }
}

impl WatchLoop {
    pub fn new(
        launcher: BatchLauncher,
        suite: Option<&Path>,
        query: ScenarioQuery,
    ) -> Result<Self> {
        launcher.choices.require_no_cost("--watch")?;
        let (recorded, latest, sessions) = Default::default();
        Ok(Self {
            launcher,
            suite: suite.map(Path::to_owned),
            query,
            first_round_changed_only: false,
            recorded,
            latest,
            sessions,
        })
    }

    /// Returns when the user stops it.
    pub async fn run(mut self, audience: &mut impl WatchFrontend) -> Result<()> {
        let places = self.launcher.directories.clone();
        // A mistyped --suite ends the watch, where a broken file only ends a round.
        ScenarioSuite::load(&places, self.suite.as_deref())?;
        let starting = audience
            .run_unless_stopped(FileSaveWatcher::start(
                &self.launcher,
                self.suite.as_deref(),
            ))
            .await;
        let Some(mut saves) = starting.transpose()? else {
            return Ok(());
        };
        // A file stays here until a round with it has run to its end.
        let mut unchecked: BTreeSet<PathBuf> = BTreeSet::new();
        for number in 1.. {
            audience.handle_event(WatchEvent::RoundStarted {
                number,
                saved: unchecked
                    .iter()
                    .map(|path| places.abbreviate_path(path))
                    .collect(),
            });
            let mut round = WatchRound {
                saved: &unchecked,
                is_new_branch: saves
                    .git_head_file()
                    .is_some_and(|head| unchecked.contains(head)),
                cancel: CancellationToken::new(),
                tested_binaries: saves.binary_stamps(),
            };
            let cancel = round.cancel.clone();
            let mut newer = Ok(BTreeSet::new());
            let ending = {
                let mut work = pin!(self.round(&mut round, audience));
                tokio::select! {
                    ending = &mut work => ending,
                    saved = saves.wait_for_save() => {
                        cancel.cancel();
                        newer = saved;
                        work.await
                    }
                }
            };
            let tested_binaries = round.tested_binaries;
            let mut newer = newer?;
            match ending {
                Ok(()) => unchecked.clear(),
                Err(RoundInterruption::Stopped) => break,
                Err(RoundInterruption::Superseded) => audience.handle_event(WatchEvent::Superseded),
                Err(RoundInterruption::Failed(problem)) => {
                    audience.handle_event(WatchEvent::Failed(problem))
                }
            }
            if newer.is_empty() {
                audience.handle_event(WatchEvent::WaitingForSave);
                let Some(saved) = audience
                    .run_unless_stopped(saves.wait_for_save_or_rebuild(&tested_binaries))
                    .await
                else {
                    break;
                };
                newer = saved?;
            }
            unchecked.extend(newer);
        }
        Ok(())
    }

    async fn round(
        &mut self,
        round: &mut WatchRound<'_>,
        audience: &mut impl WatchFrontend,
    ) -> Result<(), RoundInterruption> {
        let (saved, cancel) = (round.saved, &round.cancel);
        let suite = ScenarioSuite::load(&self.launcher.directories, self.suite.as_deref())?;
        suite.require_valid_gaps_and_mappings()?;
        let picked = self.query.select(&suite, &self.launcher.directories)?;
        let mut launcher = BatchLauncher {
            standards: suite.gaps_and_mappings.clone(),
            ..self.launcher.clone()
        };
        launcher.options.cancel = cancel.clone();
        let origin = launcher.choices.beacon_origin(&launcher.directories)?;
        let root = origin
            .checkout_and_commit()
            .map_or(Path::new("/"), |(checkout, _)| &checkout.root);
        let files: Vec<String> = saved
            .iter()
            .map(|path| {
                path.strip_prefix(root)
                    .unwrap_or(path)
                    .to_string_lossy()
                    .into_owned()
            })
            .collect();

        // Another branch is tested as the first one was.
        let starts_afresh = files.is_empty() || round.is_new_branch;
        let (entries, reason) = if !starts_afresh {
            changed::apply_selection_to_choices(
                crate::engine::runner::change_selection::select_for_changes(
                    picked.entries,
                    root,
                    &files,
                ),
                &mut launcher.choices,
            )
        } else if self.first_round_changed_only {
            changed::select_changed_scenarios(picked.entries, &mut launcher)?
        } else {
            (picked.entries, String::new())
        };
        picked
            .notes
            .into_iter()
            .chain([reason])
            .filter(|note| !note.is_empty())
            .for_each(|note| audience.handle_event(WatchEvent::SelectionNote(note)));

        let progress = audience.progress();
        if !launcher.choices.no_build {
            let built = audience
                .run_unless_stopped(cancel.run_until_cancelled(launcher.build_if_stale(&progress)))
                .await;
            round.tested_binaries = round.tested_binaries.reread();
            built
                .ok_or(RoundInterruption::Stopped)?
                .ok_or(RoundInterruption::Superseded)??;
        }

        // An edited scenario may ask for another session than the one that was recorded.
        let is_edited =
            |entry: &ScenarioEntry| entry.source.path().is_some_and(|path| saved.contains(path));
        let replayable = |run: &&JudgedRun| {
            entries
                .iter()
                .any(|entry| entry.scenario.id == run.verdict.scenario && !is_edited(entry))
        };
        let mut recorded: Vec<&JudgedRun> = self.recorded.values().filter(replayable).collect();
        recorded.sort_by_key(|run| (run.meta.collection_mode(), run.verdict.event_count));
        let dirs: Vec<PathBuf> = recorded.iter().map(|run| run.dir.clone()).collect();
        let verifier = RunVerifier::new(
            &launcher.directories,
            self.suite.as_deref(),
            launcher.options.judge.clone(),
        )?;
        if let Some(recordings) = launch::load_recordings(&verifier, &dirs)
            .ok()
            .filter(|loaded| !loaded.items.is_empty())
        {
            self.batch(
                WatchStage::Replay,
                launcher.plan_replays(&recordings, &progress),
                Vec::new(),
                cancel,
                audience,
            )
            .await?;
        }
        self.batch(
            WatchStage::Sessions,
            launcher.plan_sessions(&LoadedItems::from_items(entries), &progress),
            picked.broken,
            cancel,
            audience,
        )
        .await
    }

    /// `broken` joins its runs.
    async fn batch(
        &mut self,
        stage: WatchStage,
        plan: impl Future<Output = Result<PlannedBatch>>,
        broken: Vec<JudgedRun>,
        cancel: &CancellationToken,
        audience: &mut impl WatchFrontend,
    ) -> Result<(), RoundInterruption> {
        let plan = async {
            cancel
                .run_until_cancelled(plan)
                .await
                .unwrap_or_else(|| Err(UserError::new("cancelled")))
        };
        let ended = audience.run_batch(plan).await.map_err(|problem| {
            if cancel.is_cancelled() {
                RoundInterruption::Superseded
            } else {
                problem.into()
            }
        });
        let mut ended = ended?.ok_or(RoundInterruption::Stopped)?;
        // What a save has cut short says nothing, and would only clutter the history.
        for run in ended
            .runs
            .extract_if(.., |run| run.meta.run.state == Some(RunState::Interrupted))
        {
            let _ = clean::delete_run(&run.dir);
        }
        let changes = self.take_in(stage, &ended.runs);
        if !cancel.is_cancelled() || !changes.scenarios.iter().all(|one| one.changes.is_empty()) {
            ended.runs.extend(broken);
            audience.handle_event(WatchEvent::StageFinished {
                stage,
                ended,
                changes,
            });
        }
        if cancel.is_cancelled() {
            Err(RoundInterruption::Superseded)
        } else {
            Ok(())
        }
    }

    /// Remembers these runs, and gives how they differ from those before.
    fn take_in(&mut self, stage: WatchStage, runs: &[JudgedRun]) -> RunSetDiff {
        let mut changes = RunSetDiff::default();
        for run in runs.iter().filter(|run| run.meta.run.state.is_some()) {
            let replayed = self
                .recorded
                .iter()
                .find(|(_, session)| Some(session.name()) == run.meta.run.replay_of);
            let kind = replayed.map_or_else(
                || {
                    (
                        run.verdict.scenario.clone(),
                        run.meta.agent(),
                        run.meta.collection_mode(),
                    )
                },
                |(kind, _)| kind.clone(),
            );
            let mut before = self.latest.insert(kind.clone(), run.dir.clone());
            if stage == WatchStage::Sessions {
                before = self.sessions.insert(kind.clone(), run.dir.clone());
                let has_better = self
                    .recorded
                    .get(&kind)
                    .is_some_and(|kept| kept.verdict.outcome == VerdictOutcome::Pass);
                if run.verdict.outcome == VerdictOutcome::Pass || !has_better {
                    self.recorded.insert(kind, run.clone());
                }
            }
            let diff = before.and_then(|before| {
                RunSetDiff::between(&[before], std::slice::from_ref(&run.dir)).ok()
            });
            changes
                .scenarios
                .extend(diff.into_iter().flat_map(|diff| diff.scenarios));
        }
        // A replay's log differs from a session's in ways that are no news, such as its path.
        let is_news =
            |topic: ChangeTopic| stage == WatchStage::Sessions || topic <= ChangeTopic::Rule;
        changes
            .scenarios
            .iter_mut()
            .for_each(|one| one.changes.retain(|change| is_news(change.topic)));
        changes
    }
}

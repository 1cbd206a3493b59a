//! One round for each save: build what changed, replay what was recorded, and run what the change reaches.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::pin::pin;

use tokio_util::sync::CancellationToken;

use super::saves::{BinaryStamps, Saves};
use crate::analysis::diff::{Diff, Topic};
use crate::base::problem::{Problem, Result};
use crate::engine::jobs::changed;
use crate::engine::jobs::launch::{self, Ended, Launcher, Loaded, Viewer};
use crate::engine::jobs::select::Query;
use crate::engine::jobs::verify::Verifier;
use crate::engine::runner::{Batch, Combination};
use crate::format::scenario::{Entry, Suite};
use crate::store::meta::RunState;
use crate::store::verdict::Outcome;
use crate::store::{Judged, clean};

/// The two batches of a round.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Replay,
    Sessions,
}

/// What a watch has to tell.
pub enum News {
    /// A round begins, for these files. The first has none.
    Round {
        number: usize,
        saved: Vec<String>,
    },
    /// How its scenarios were chosen.
    Chose(String),
    /// `changes` are since each scenario last ran.
    Results {
        stage: Stage,
        ended: Ended,
        changes: Diff,
    },
    /// A newer save has cancelled the round.
    Superseded,
    /// It could not go on, as when a build fails.
    Failed(Problem),
    Waiting,
}

/// A front that shows a watch. While it waits for a save, it may do other work.
pub trait Audience: Viewer {
    fn hear(&mut self, news: News);
}

/// What is watched, and what the rounds so far have left.
pub struct Watch {
    launcher: Launcher,
    /// The folder that `--suite` names.
    suite: Option<PathBuf>,
    query: Query,
    /// The first round runs only what the branch has changed.
    pub starts_with_changes: bool,
    /// The last session of each kind that passed, or else the last.
    recorded: BTreeMap<Combination, Judged>,
    /// The last session or replay of each kind.
    latest: BTreeMap<Combination, PathBuf>,
    /// The last session of each kind.
    sessions: BTreeMap<Combination, PathBuf>,
}

/// One round of a watch.
struct Round<'a> {
    /// The files that it is for. The first round has none.
    saved: &'a BTreeSet<PathBuf>,
    is_new_branch: bool,
    /// A newer save cancels it.
    cancel: CancellationToken,
    tested_binaries: BinaryStamps,
}

/// Why a round ended before its end.
enum Cut {
    Stopped,
    Superseded,
    Failed(Problem),
}

impl From<Problem> for Cut {
    fn from(problem: Problem) -> Self {
        Self::Failed(problem)
    }
}

impl Watch {
    pub fn new(launcher: Launcher, suite: Option<&Path>, query: Query) -> Result<Self> {
        launcher.choices.require_free("--watch")?;
        let (recorded, latest, sessions) = Default::default();
        Ok(Self {
            launcher,
            suite: suite.map(Path::to_owned),
            query,
            starts_with_changes: false,
            recorded,
            latest,
            sessions,
        })
    }

    /// Returns when the user stops it.
    pub async fn run(mut self, audience: &mut impl Audience) -> Result<()> {
        let places = self.launcher.places.clone();
        // A mistyped --suite ends the watch, where a broken file only ends a round.
        Suite::load(&places, self.suite.as_deref())?;
        let starting = audience
            .unless_stopped(Saves::watch(&self.launcher, self.suite.as_deref()))
            .await;
        let Some(mut saves) = starting.transpose()? else {
            return Ok(());
        };
        // A file stays here until a round with it has run to its end.
        let mut unchecked: BTreeSet<PathBuf> = BTreeSet::new();
        for number in 1.. {
            audience.hear(News::Round {
                number,
                saved: unchecked.iter().map(|path| places.short(path)).collect(),
            });
            let mut round = Round {
                saved: &unchecked,
                is_new_branch: saves
                    .head_file()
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
                    saved = saves.during_round() => {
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
                Err(Cut::Stopped) => break,
                Err(Cut::Superseded) => audience.hear(News::Superseded),
                Err(Cut::Failed(problem)) => audience.hear(News::Failed(problem)),
            }
            if newer.is_empty() {
                audience.hear(News::Waiting);
                let Some(saved) = audience
                    .unless_stopped(saves.between_rounds(&tested_binaries))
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
        round: &mut Round<'_>,
        audience: &mut impl Audience,
    ) -> Result<(), Cut> {
        let (saved, cancel) = (round.saved, &round.cancel);
        let suite = Suite::load(&self.launcher.places, self.suite.as_deref())?;
        suite.require_standards()?;
        let picked = self.query.pick(&suite, &self.launcher.places)?;
        let mut launcher = Launcher {
            standards: suite.standards.clone(),
            ..self.launcher.clone()
        };
        launcher.options.cancel = cancel.clone();
        let origin = launcher.choices.origin(&launcher.places)?;
        let root = origin
            .sources()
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
            changed::widen(
                crate::engine::runner::changed::select(picked.entries, root, &files),
                &mut launcher.choices,
            )
        } else if self.starts_with_changes {
            changed::choose(picked.entries, &mut launcher)?
        } else {
            (picked.entries, String::new())
        };
        picked
            .notes
            .into_iter()
            .chain([reason])
            .filter(|note| !note.is_empty())
            .for_each(|note| audience.hear(News::Chose(note)));

        let progress = audience.progress();
        if !launcher.choices.no_build {
            let built = audience
                .unless_stopped(cancel.run_until_cancelled(launcher.build_if_stale(&progress)))
                .await;
            round.tested_binaries = round.tested_binaries.renewed();
            built.ok_or(Cut::Stopped)?.ok_or(Cut::Superseded)??;
        }

        // An edited scenario may ask for another session than the one that was recorded.
        let is_edited =
            |entry: &Entry| entry.source.path().is_some_and(|path| saved.contains(path));
        let replayable = |run: &&Judged| {
            entries
                .iter()
                .any(|entry| entry.scenario.id == run.verdict.scenario && !is_edited(entry))
        };
        let mut recorded: Vec<&Judged> = self.recorded.values().filter(replayable).collect();
        recorded.sort_by_key(|run| (run.meta.via(), run.verdict.event_count));
        let dirs: Vec<PathBuf> = recorded.iter().map(|run| run.dir.clone()).collect();
        let verifier = Verifier::new(
            &launcher.places,
            self.suite.as_deref(),
            launcher.options.judge.clone(),
        )?;
        if let Some(recordings) = launch::recordings(&verifier, &dirs)
            .ok()
            .filter(|loaded| !loaded.items.is_empty())
        {
            self.batch(
                Stage::Replay,
                launcher.replays(&recordings, &progress),
                Vec::new(),
                cancel,
                audience,
            )
            .await?;
        }
        self.batch(
            Stage::Sessions,
            launcher.sessions(&Loaded::all(entries), &progress),
            picked.broken,
            cancel,
            audience,
        )
        .await
    }

    /// `broken` joins its runs.
    async fn batch(
        &mut self,
        stage: Stage,
        plan: impl Future<Output = Result<Batch>>,
        broken: Vec<Judged>,
        cancel: &CancellationToken,
        audience: &mut impl Audience,
    ) -> Result<(), Cut> {
        let plan = async {
            cancel
                .run_until_cancelled(plan)
                .await
                .unwrap_or_else(|| Err(Problem::new("cancelled")))
        };
        let ended = audience.watch(plan).await.map_err(|problem| {
            if cancel.is_cancelled() {
                Cut::Superseded
            } else {
                problem.into()
            }
        });
        let mut ended = ended?.ok_or(Cut::Stopped)?;
        // What a save has cut short says nothing, and would only clutter the history.
        for run in ended
            .runs
            .extract_if(.., |run| run.meta.run.state == Some(RunState::Interrupted))
        {
            let _ = clean::delete(&run.dir);
        }
        let changes = self.take_in(stage, &ended.runs);
        if !cancel.is_cancelled() || !changes.scenarios.iter().all(|one| one.changes.is_empty()) {
            ended.runs.extend(broken);
            audience.hear(News::Results {
                stage,
                ended,
                changes,
            });
        }
        if cancel.is_cancelled() {
            Err(Cut::Superseded)
        } else {
            Ok(())
        }
    }

    /// Remembers these runs, and gives how they differ from those before.
    fn take_in(&mut self, stage: Stage, runs: &[Judged]) -> Diff {
        let mut changes = Diff::default();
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
                        run.meta.via(),
                    )
                },
                |(kind, _)| kind.clone(),
            );
            let mut before = self.latest.insert(kind.clone(), run.dir.clone());
            if stage == Stage::Sessions {
                before = self.sessions.insert(kind.clone(), run.dir.clone());
                let has_better = self
                    .recorded
                    .get(&kind)
                    .is_some_and(|kept| kept.verdict.outcome == Outcome::Pass);
                if run.verdict.outcome == Outcome::Pass || !has_better {
                    self.recorded.insert(kind, run.clone());
                }
            }
            let diff = before
                .and_then(|before| Diff::between(&[before], std::slice::from_ref(&run.dir)).ok());
            changes
                .scenarios
                .extend(diff.into_iter().flat_map(|diff| diff.scenarios));
        }
        // A replay's log differs from a session's in ways that are no news, such as its path.
        let is_news = |topic: Topic| stage == Stage::Sessions || topic <= Topic::Rule;
        changes
            .scenarios
            .iter_mut()
            .for_each(|one| one.changes.retain(|change| is_news(change.topic)));
        changes
    }
}

//! Trying commits, by replays where those show the failure and by sessions where they do not.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::ending::{Culprit, Narrowed, SearchEnd};
use super::range::{Mark, Range};
use crate::agent::AgentName;
use crate::base::cache;
use crate::base::problem::{Problem, Result};
use crate::base::text::{count, excerpt, one_line};
use crate::beacon::checkout::{Checkout, short};
use crate::beacon::origin::{BeaconChoice, Origin};
use crate::beacon::rebuild::BuildFailure;
use crate::engine::jobs::launch::{self, Ended, Launcher, Loaded, Viewer};
use crate::engine::jobs::verify::Verifier;
use crate::engine::runner::{Combination, Recording};
use crate::format::record::Via;
use crate::format::scenario::Entry;
use crate::store::Judged;
use crate::store::verdict::{Outcome, Severity};

/// How many of the runs that fail are made at each commit.
const MOST_WITNESSES: usize = 3;

/// A search under way.
pub struct Bisection<'a> {
    launcher: Launcher,
    verifier: &'a Verifier,
    checkout: Checkout,
    entries: Vec<Entry>,
    /// The checks that fail at the bad commit and not at the good one.
    checks: BTreeSet<String>,
    /// The good commit's input, if it shows that failure.
    recordings: Option<Loaded<Arc<Recording>>>,
}

fn combination(run: &Judged) -> Combination {
    (
        run.verdict.scenario.clone(),
        run.meta.agent(),
        run.meta.via(),
    )
}

fn failures(run: &Judged) -> impl Iterator<Item = String> {
    let of_findings = run
        .verdict
        .with(Severity::Fail)
        .map(|finding| finding.check.clone());
    of_findings.chain(
        run.verdict
            .own_reason()
            .filter(|_| run.verdict.outcome == Outcome::Fail)
            .map(str::to_owned),
    )
}

impl<'a> Bisection<'a> {
    pub fn new(launcher: Launcher, verifier: &'a Verifier, entries: Vec<Entry>) -> Result<Self> {
        let lacking = || {
            Problem::new("bisect needs a Beacon checkout")
                .fix("run this inside one, or name one with --beacon")
        };
        let checkout = launcher
            .choices
            .checkout(&launcher.places)
            .ok_or_else(lacking)?;
        let mut launcher = launcher;
        launcher.choices.repository = Some(BeaconChoice::Path(checkout.root.clone()));
        launcher.places.checkout = Some(checkout.root.clone());
        Ok(Self {
            launcher,
            verifier,
            checkout,
            entries,
            checks: BTreeSet::new(),
            recordings: None,
        })
    }

    /// After a stop or an error, the same search goes on from where it was.
    pub async fn run(
        mut self,
        good: &str,
        bad: &str,
        viewer: &mut impl Viewer,
    ) -> Result<SearchEnd> {
        let resolve = |name: &str| {
            self.checkout.commit(name).ok_or_else(|| {
                Problem::new(format!("no commit is called `{name}`"))
                    .fix("check the name, or fetch it")
            })
        };
        let (good, bad) = (resolve(good)?, resolve(bad)?);
        let fresh = Range::new(&self.checkout, &good, &bad)?;
        let Some(mut last_bad) = self.find_witnesses(&good, &bad, viewer).await? else {
            return Ok(SearchEnd::Stopped(None));
        };

        let identity = format!("{good} {bad} {}", self.criteria(&bad).await?);
        let note = self
            .launcher
            .places
            .cache
            .join("bisections")
            .join(cache::sha256(identity));
        let mut range = cache::recall(&note).unwrap_or(fresh);
        let (progress, mut shown_at) = (viewer.progress(), bad);
        let could_also_be = loop {
            let suspects = range.suspects(&self.checkout)?;
            let Some(commit) = suspects
                .iter()
                .find(|commit| !range.skipped.contains(*commit))
                .cloned()
            else {
                break suspects;
            };
            progress.line(format!(
                "bisect: {} left; trying {}",
                count(suspects.len(), "commit"),
                self.title(&commit)
            ));
            let Some((mark, runs)) = self.try_commit(&commit, viewer).await? else {
                return self.stopped_at(&range);
            };
            progress.line(match &mark {
                Mark::Good => format!("bisect: {} is good", short(&commit)),
                Mark::Bad => format!("bisect: {} is bad", short(&commit)),
                Mark::Skipped(why) => format!("bisect: {} is skipped: {why}", short(&commit)),
            });
            if mark == Mark::Bad {
                (last_bad, shown_at) = (runs, commit.clone());
            }
            range.mark(commit, &mark);
            let _ = cache::remember(&note, &range);
        };
        if shown_at != range.bad {
            let Some((_, runs)) = self.try_commit(&range.bad, viewer).await? else {
                return self.stopped_at(&range);
            };
            last_bad = runs;
        }
        let _ = std::fs::remove_file(note);
        last_bad.retain(|run| self.shows_failure(run));
        Ok(SearchEnd::Found(Culprit {
            subject: self.subject(&range.bad),
            first_bad: range.bad,
            could_also_be,
            skipped_commits: range.skipped,
            replayed: self.recordings.is_some(),
            runs: last_bad,
        }))
    }

    /// All that decides whether a commit is good. What a search has noted holds only while this stays the same.
    async fn criteria(&self, bad: &str) -> Result<String> {
        let launcher = self.at(bad);
        let recipe = match launcher.choices.origin(&launcher.places)? {
            Origin::Apart(apart) => apart.recipe_digest(launcher.arch().await?)?,
            _ => String::new(),
        };
        let texts: Vec<&String> = self.entries.iter().map(|entry| &entry.text).collect();
        let Launcher {
            choices,
            standards,
            options,
            ..
        } = &self.launcher;
        Ok(format!(
            "{choices:?} {:?} {texts:?} {recipe} {standards:?} {}",
            self.checks, options.judge.no_known_gaps
        ))
    }

    fn stopped_at(&self, range: &Range) -> Result<SearchEnd> {
        Ok(SearchEnd::Stopped(Some(Narrowed {
            earliest_bad: range.bad.clone(),
            subject: self.subject(&range.bad),
            commits_left: range.suspects(&self.checkout)?,
        })))
    }

    fn subject(&self, commit: &str) -> String {
        one_line(
            &self
                .checkout
                .git(&["log", "-1", "--no-show-signature", "--format=%s", commit])
                .unwrap_or_default(),
        )
    }

    fn title(&self, commit: &str) -> String {
        format!("{} {}", short(commit), self.subject(commit))
    }

    fn at(&self, commit: &str) -> Launcher {
        self.launcher
            .with_build(BeaconChoice::Git(commit.to_owned()))
    }

    fn shows_failure(&self, run: &Judged) -> bool {
        failures(run).any(|check| self.checks.contains(&check))
    }

    async fn play(&self, commit: &str, viewer: &mut impl Viewer) -> Result<Option<Vec<Judged>>> {
        let (launcher, progress) = (self.at(commit), viewer.progress());
        let ended = match &self.recordings {
            Some(recordings) => {
                viewer
                    .watch(launcher.replays(recordings, &progress))
                    .await?
            }
            None => {
                viewer
                    .watch(launcher.sessions(&Loaded::all(self.entries.clone()), &progress))
                    .await?
            }
        };
        Ok(ended.map(|Ended { runs, .. }| runs))
    }

    /// Spares every session but these.
    fn narrow_to<'r>(&mut self, runs: impl Iterator<Item = &'r Judged>) {
        let kept: BTreeSet<Combination> = runs.map(combination).collect();
        self.entries
            .retain(|entry| kept.iter().any(|(id, ..)| *id == entry.scenario.id));
        let of_entry = |id: String| {
            AgentName::all()
                .flat_map(|agent| Via::ALL.map(|via| (agent, via)))
                .map(move |(agent, via)| (id.clone(), agent, via))
        };
        let all = self
            .entries
            .iter()
            .flat_map(|entry| of_entry(entry.scenario.id.clone()));
        self.launcher.options.spared = all.filter(|one| !kept.contains(one)).collect();
    }

    /// Narrows the search to a few runs that pass at one end and fail at the other. Gives them as they fail.
    async fn find_witnesses(
        &mut self,
        good: &str,
        bad: &str,
        viewer: &mut impl Viewer,
    ) -> Result<Option<Vec<Judged>>> {
        let progress = viewer.progress();
        progress.line(format!(
            "bisect: looking for the failure at {}",
            self.title(bad)
        ));
        let Some(mut failing) = self.play(bad, viewer).await? else {
            return Ok(None);
        };
        failing.retain(|run| run.verdict.outcome == Outcome::Fail);
        if failing.is_empty() {
            let what = format!("nothing fails at {}, the bad commit", short(bad));
            return Err(Problem::new(what)
                .fix("choose the --scenario, --agent and --via that show the failure"));
        }
        self.narrow_to(failing.iter());
        progress.line(format!("bisect: making sure of {}", self.title(good)));
        let Some(mut passing) = self.play(good, viewer).await? else {
            return Ok(None);
        };
        let unsound: BTreeSet<Combination> = passing
            .iter()
            .filter(|run| run.verdict.outcome != Outcome::Pass)
            .map(combination)
            .collect();
        let reason = passing
            .iter()
            .find_map(|run| run.verdict.reason.clone())
            .unwrap_or_default();
        passing.retain(|run| !unsound.contains(&combination(run)));
        passing.sort_by_key(|run| {
            (
                run.meta.via(),
                run.verdict.scenario.clone(),
                run.meta.agent(),
            )
        });
        // Runs that fail for other reasons may lead to other commits.
        let fails_as = |run: &Judged| -> BTreeSet<String> {
            failing
                .iter()
                .filter(|other| combination(other) == combination(run))
                .flat_map(failures)
                .collect()
        };
        self.checks = passing.first().map(fails_as).ok_or_else(|| {
            Problem::new(format!(
                "what fails at {} does not pass at {} either: {reason}",
                short(bad),
                short(good)
            ))
            .fix("name an earlier good commit")
        })?;
        passing.retain(|run| !fails_as(run).is_disjoint(&self.checks));
        passing.truncate(MOST_WITNESSES);
        self.narrow_to(passing.iter());
        failing.retain(|run| {
            passing
                .iter()
                .any(|other| combination(other) == combination(run))
        });

        let dirs: Vec<_> = passing.iter().map(|run| run.dir.clone()).collect();
        self.recordings = launch::recordings(self.verifier, &dirs)
            .ok()
            .filter(|loaded| !loaded.items.is_empty());
        if self.recordings.is_some() {
            let Some(at_bad) = self.play(bad, viewer).await? else {
                return Ok(None);
            };
            let Some(at_good) = self.play(good, viewer).await? else {
                return Ok(None);
            };
            if self.mark(&at_bad) != Mark::Bad || self.mark(&at_good) != Mark::Good {
                self.recordings = None;
            }
        }
        let way = if self.recordings.is_some() {
            "a replay shows it"
        } else {
            "no replay shows it, so the agent runs at each commit"
        };
        progress.line(format!(
            "bisect: the failure is {}; {way}",
            Vec::from_iter(self.checks.iter().cloned()).join(", ")
        ));
        Ok(Some(failing))
    }

    async fn try_commit(
        &self,
        commit: &str,
        viewer: &mut impl Viewer,
    ) -> Result<Option<(Mark, Vec<Judged>)>> {
        let (launcher, progress) = (self.at(commit), viewer.progress());
        if let Origin::Apart(apart) = launcher.choices.origin(&launcher.places)? {
            let build = async {
                apart
                    .make(launcher.arch().await?, &launcher.places.cache, &progress)
                    .await
            };
            match viewer.unless_stopped(build).await {
                None => return Ok(None),
                Some(Err(BuildFailure::Sources(problem))) => {
                    return Ok(Some((
                        Mark::Skipped(excerpt(&problem.what, 100)),
                        Vec::new(),
                    )));
                }
                Some(Err(BuildFailure::Other(problem))) => return Err(problem),
                Some(Ok(_)) => {}
            }
        }
        Ok(self
            .play(commit, viewer)
            .await?
            .map(|runs| (self.mark(&runs), runs)))
    }

    /// Another failure may hide the one that is sought.
    fn mark(&self, runs: &[Judged]) -> Mark {
        match runs.iter().find(|run| run.verdict.outcome != Outcome::Pass) {
            _ if runs.iter().any(|run| self.shows_failure(run)) => Mark::Bad,
            Some(other) => Mark::Skipped(format!(
                "{} for another reason: {}",
                other.verdict.outcome,
                one_line(other.verdict.reason.as_deref().unwrap_or_default())
            )),
            None if runs.is_empty() => Mark::Skipped("nothing could run".to_owned()),
            None => Mark::Good,
        }
    }
}

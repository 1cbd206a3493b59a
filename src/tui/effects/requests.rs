//! Carries out each request by calling `app`.

use std::path::Path;

use futures_util::future::LocalBoxFuture;

use super::presenter::{Assignment, Presenter, conclusion};
use crate::analysis::report::Exercise;
use crate::base::file::read_text;
use crate::base::problem::{Problem, Result};
use crate::beacon::origin::BeaconChoice;
use crate::engine::doctor::Environment;
use crate::engine::jobs::bisect::{Bisection, SearchEnd};
use crate::engine::jobs::compare::{Comparison, Input};
use crate::engine::jobs::exercise::Change;
use crate::engine::jobs::launch::{self, Launcher, Loaded, Viewer};
use crate::engine::jobs::select::Query;
use crate::engine::jobs::watch::Watch;
use crate::engine::jobs::{Verifier, changed, saved};
use crate::engine::runner::Options;
use crate::engine::settings::choices::Making;
use crate::format::coverage::Stretch;
use crate::format::scenario::{Entry, Suite};
use crate::store::history::Listed;
use crate::tui::message::{Conclusion, Message, Request};
use crate::tui::state::Item;

pub fn carry_out(assignment: Assignment, presenter: &mut Presenter) -> LocalBoxFuture<'_, ()> {
    Box::pin(perform_and_report(assignment, presenter))
}

async fn perform_and_report(
    Assignment {
        request,
        environment,
        options,
    }: Assignment,
    presenter: &mut Presenter,
) {
    let (task, is_watch) = (request.task(), matches!(request, Request::Watch(_)));
    presenter.tell(Message::Began(task)).await;
    let done = async {
        Bench::new(environment, options)?
            .perform(request, presenter)
            .await
    }
    .await;
    presenter
        .tell(if is_watch {
            Message::WatchEnded(done.err())
        } else {
            Message::Done(done.err())
        })
        .await;
}

/// What every request works with. The files are read as they are now, should a change have gone unnoticed.
struct Bench {
    launcher: Launcher,
    suite: Suite,
    verifier: Verifier,
    environment: Environment,
}

impl Bench {
    fn new(environment: Environment, options: Options) -> Result<Self> {
        let suite = environment.load_suite()?;
        let verifier = Verifier::new(
            &environment.places,
            environment.suite.as_deref(),
            options.judge.clone(),
        )?;
        let (places, choices) = (environment.places.clone(), environment.choices.clone());
        Ok(Self {
            launcher: Launcher {
                places,
                choices,
                standards: suite.standards.clone(),
                options,
            },
            suite,
            verifier,
            environment,
        })
    }

    async fn perform(mut self, request: Request, presenter: &mut Presenter) -> Result<()> {
        let progress = presenter.progress();
        let (request, is_round) = match request {
            Request::Build(then) => (*then, true),
            other => (other, false),
        };
        if is_round
            && presenter
                .unless_stopped(self.launcher.build_if_stale(&progress))
                .await
                .transpose()?
                .is_none()
        {
            return Ok(());
        }
        let ids = match request {
            Request::Scenarios(ids) => ids,
            Request::Build(_) => Vec::new(),
            Request::Again(ids, dirs) => {
                let runs: Vec<Listed> = dirs.iter().filter_map(|dir| Listed::read(dir)).collect();
                launch::choose_as_in(&runs, &mut self.launcher.choices, &self.suite);
                ids
            }
            Request::Coverage(ids) => {
                self.launcher.choices.making = Making::WithCoverage;
                ids
            }
            Request::Changed => return self.run_changed(presenter).await,
            Request::Replays(dirs) => {
                let recordings = launch::recordings(&self.verifier, &dirs)?;
                return presenter
                    .watch(self.launcher.replays(&recordings, &progress))
                    .await
                    .map(drop);
            }
            Request::Watch(ids) => return self.watch(ids, presenter).await,
            Request::Compare { base, ids } => return self.compare(base, &ids, presenter).await,
            Request::Bisect { good, bad, ids } => {
                return self.bisect([&good, &bad], &ids, presenter).await;
            }
        };
        self.run(self.entries(&ids)?, is_round, Vec::new(), presenter)
            .await
    }

    fn entries(&self, ids: &[String]) -> Result<Loaded<Entry>> {
        if ids.is_empty() {
            return Ok(Loaded::all(self.suite.entries.clone()));
        }
        Loaded::each(ids, String::clone, |id| {
            let broken = self
                .suite
                .broken
                .iter()
                .find(|broken| Item::Broken(broken).id() == *id);
            match (
                self.suite.get(id),
                broken.and_then(|broken| broken.flaws.first()),
            ) {
                (Some(entry), _) => Ok(entry.clone()),
                (None, Some(flaw)) => Err(flaw.clone().into()),
                (None, None) => Err(Problem::new(format!("no scenario is called `{id}`"))
                    .fix("start where its file is")),
            }
        })
    }

    /// A round also says what got better and worse.
    async fn run(
        &self,
        entries: Loaded<Entry>,
        is_round: bool,
        notes: Vec<String>,
        presenter: &mut Presenter,
    ) -> Result<()> {
        let progress = presenter.progress();
        let mut change = Change::default();
        let plan = async {
            let batch = self.launcher.sessions(&entries, &progress).await?;
            change = Change::of(&self.launcher, None)?;
            Ok(batch)
        };
        let Some(ended) = presenter.watch(plan).await? else {
            return Ok(());
        };
        let (exercise, _) = change.exercise(&entries.items, &ended, &self.launcher.places);
        let checkout = self.launcher.choices.checkout(&self.launcher.places);
        let conclusion = Conclusion {
            notes: [notes, conclusion(&ended).notes].concat(),
            sources: checkout
                .map(|checkout| sources(&exercise, &checkout.root))
                .unwrap_or_default(),
            exercise,
            changes: is_round.then(|| saved::since_last_time(&ended.runs, &self.environment.runs)),
        };
        presenter.tell(Message::Concluded(conclusion.into())).await;
        Ok(())
    }

    async fn run_changed(mut self, presenter: &mut Presenter) -> Result<()> {
        let (entries, reason) = changed::choose(self.suite.entries.clone(), &mut self.launcher)?;
        self.run(Loaded::all(entries), true, vec![reason], presenter)
            .await
    }

    async fn watch(self, ids: Vec<String>, presenter: &mut Presenter) -> Result<()> {
        let starts_with_changes = ids.is_empty();
        let mut watch = Watch::new(
            self.launcher,
            self.environment.suite.as_deref(),
            Query::of_ids(ids),
        )?;
        watch.starts_with_changes = starts_with_changes;
        watch.run(presenter).await
    }

    async fn compare(
        &self,
        base: Option<String>,
        ids: &[String],
        presenter: &mut Presenter,
    ) -> Result<()> {
        let builds = Vec::from_iter(base.map(BeaconChoice::from));
        let lacking =
            || Problem::new("comparing needs a Beacon checkout").fix("name one with --beacon");
        let comparison =
            Comparison::of(&self.launcher, &self.verifier, &builds)?.ok_or_else(lacking)?;
        let entries = self.entries(ids)?.items;
        let input = if ids.is_empty() {
            Input::of_suite(entries)
        } else {
            Input::Scenarios(entries)
        };
        if let Some(compared) = comparison.run(input, presenter).await? {
            presenter.tell(Message::Compared(compared.into())).await;
        }
        Ok(())
    }

    async fn bisect(
        &self,
        [good, bad]: [&str; 2],
        ids: &[String],
        presenter: &mut Presenter,
    ) -> Result<()> {
        self.launcher.choices.require_free("a bisection")?;
        let bisection = Bisection::new(
            self.launcher.clone(),
            &self.verifier,
            self.entries(ids)?.items,
        )?;
        match bisection.run(good, bad, presenter).await? {
            SearchEnd::Found(culprit) => presenter.tell(Message::Bisected(culprit.into())).await,
            SearchEnd::Stopped(Some(narrowed)) => {
                presenter.tell(Message::BisectionStopped(narrowed)).await
            }
            SearchEnd::Stopped(None) => {}
        }
        Ok(())
    }
}

fn sources(exercise: &Exercise, root: &Path) -> Vec<(Stretch, Vec<String>)> {
    let with_lines = |stretch: &Stretch| {
        let (text, [first, last]) = (
            read_text(&root.join(&stretch.file)).unwrap_or_default(),
            stretch.lines.unwrap_or([1, 0]),
        );
        (
            stretch.clone(),
            text.lines()
                .take(last)
                .skip(first.saturating_sub(1))
                .map(str::to_owned)
                .collect(),
        )
    };
    exercise
        .coverage
        .iter()
        .flat_map(|summary| summary.not_exercised.iter().chain(&summary.unknown))
        .map(with_lines)
        .collect()
}

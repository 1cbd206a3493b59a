//! Carries out each request by calling `app`.

use std::path::Path;

use futures_util::future::LocalBoxFuture;

use super::request_worker::{DashboardPresenter, WorkerAssignment, batch_conclusion};
use crate::analysis::report::ChangeCoverageReport;
use crate::base::error::{Result, UserError};
use crate::base::file::read_text;
use crate::beacon::origin::BeaconChoice;
use crate::engine::jobs::bisect::{BisectOutcome, BisectSearch};
use crate::engine::jobs::change_coverage::ChangeUnderTest;
use crate::engine::jobs::compare::{BuildComparison, ComparisonInput};
use crate::engine::jobs::launch::{self, BatchFrontend, BatchLauncher, LoadedItems};
use crate::engine::jobs::select::ScenarioQuery;
use crate::engine::jobs::watch::WatchLoop;
use crate::engine::jobs::{RunVerifier, changed, saved_runs};
use crate::engine::settings::batch_options::BatchOptions;
use crate::engine::settings::choices::CheckoutBuildKind;
use crate::engine::settings::environment::RunEnvironment;
use crate::format::coverage::ChangedLineRange;
use crate::format::scenario::{ScenarioEntry, ScenarioSuite};
use crate::store::history::RunHistoryEntry;
use crate::tui::message::{BatchConclusion, DashboardMessage, DashboardRunRequest};
use crate::tui::state::ScenarioPickerItem;

pub fn handle_assignment(
    assignment: WorkerAssignment,
    presenter: &mut DashboardPresenter,
) -> LocalBoxFuture<'_, ()> {
    Box::pin(perform_and_report(assignment, presenter))
}

async fn perform_and_report(
    WorkerAssignment {
        request,
        environment,
        options,
    }: WorkerAssignment,
    presenter: &mut DashboardPresenter,
) {
    let (task, is_watch) = (
        request.task(),
        matches!(request, DashboardRunRequest::Watch(_)),
    );
    presenter
        .send_message(DashboardMessage::RequestStarted(task))
        .await;
    let done = async {
        RequestExecutor::new(environment, options)?
            .perform(request, presenter)
            .await
    }
    .await;
    presenter
        .send_message(if is_watch {
            DashboardMessage::WatchEnded(done.err())
        } else {
            DashboardMessage::RequestFinished(done.err())
        })
        .await;
}

/// What every request works with. The files are read as they are now, should a change have gone unnoticed.
struct RequestExecutor {
    launcher: BatchLauncher,
    suite: ScenarioSuite,
    verifier: RunVerifier,
    environment: RunEnvironment,
}

impl RequestExecutor {
    fn new(environment: RunEnvironment, options: BatchOptions) -> Result<Self> {
        let suite = environment.load_suite()?;
        let verifier = RunVerifier::new(
            &environment.directories,
            environment.suite_path.as_deref(),
            options.judge.clone(),
        )?;
        let (places, choices) = (environment.directories.clone(), environment.choices.clone());
        Ok(Self {
            launcher: BatchLauncher {
                directories: places,
                choices,
                standards: suite.gaps_and_mappings.clone(),
                options,
            },
            suite,
            verifier,
            environment,
        })
    }

    async fn perform(
        mut self,
        request: DashboardRunRequest,
        presenter: &mut DashboardPresenter,
    ) -> Result<()> {
        let progress = presenter.progress();
        let (request, is_round) = match request {
            DashboardRunRequest::BuildThenRun(then) => (*then, true),
            other => (other, false),
        };
        if is_round
            && presenter
                .run_unless_stopped(self.launcher.build_if_stale(&progress))
                .await
                .transpose()?
                .is_none()
        {
            return Ok(());
        }
        let ids = match request {
            DashboardRunRequest::Scenarios(ids) => ids,
            DashboardRunRequest::BuildThenRun(_) => Vec::new(),
            DashboardRunRequest::RunAgain(ids, dirs) => {
                let runs: Vec<RunHistoryEntry> = dirs
                    .iter()
                    .filter_map(|dir| RunHistoryEntry::read(dir))
                    .collect();
                launch::fill_choices_from_runs(&runs, &mut self.launcher.choices, &self.suite);
                ids
            }
            DashboardRunRequest::Coverage(ids) => {
                self.launcher.choices.build_kind = CheckoutBuildKind::WithCoverage;
                ids
            }
            DashboardRunRequest::ChangedScenarios => return self.run_changed(presenter).await,
            DashboardRunRequest::Replays(dirs) => {
                let recordings = launch::load_recordings(&self.verifier, &dirs)?;
                return presenter
                    .run_batch(self.launcher.plan_replays(&recordings, &progress))
                    .await
                    .map(drop);
            }
            DashboardRunRequest::Watch(ids) => return self.watch(ids, presenter).await,
            DashboardRunRequest::Compare { base, ids } => {
                return self.compare(base, &ids, presenter).await;
            }
            DashboardRunRequest::Bisect { good, bad, ids } => {
                return self.bisect([&good, &bad], &ids, presenter).await;
            }
        };
        self.run(self.entries(&ids)?, is_round, Vec::new(), presenter)
            .await
    }

    fn entries(&self, ids: &[String]) -> Result<LoadedItems<ScenarioEntry>> {
        if ids.is_empty() {
            return Ok(LoadedItems::from_items(self.suite.entries.clone()));
        }
        LoadedItems::load_each(ids, String::clone, |id| {
            let broken = self
                .suite
                .invalid_files
                .iter()
                .find(|broken| ScenarioPickerItem::Broken(broken).id() == *id);
            match (
                self.suite.get(id),
                broken.and_then(|broken| broken.errors.first()),
            ) {
                (Some(entry), _) => Ok(entry.clone()),
                (None, Some(flaw)) => Err(flaw.clone().into()),
                (None, None) => Err(UserError::new(format!("no scenario is called `{id}`"))
                    .with_fix("start where its file is")),
            }
        })
    }

    /// A round also says what got better and worse.
    async fn run(
        &self,
        entries: LoadedItems<ScenarioEntry>,
        is_round: bool,
        notes: Vec<String>,
        presenter: &mut DashboardPresenter,
    ) -> Result<()> {
        let progress = presenter.progress();
        let mut change = ChangeUnderTest::default();
        let plan = async {
            let batch = self.launcher.plan_sessions(&entries, &progress).await?;
            change = ChangeUnderTest::read(&self.launcher, None)?;
            Ok(batch)
        };
        let Some(ended) = presenter.run_batch(plan).await? else {
            return Ok(());
        };
        let (exercise, _) =
            change.assess_coverage(&entries.items, &ended, &self.launcher.directories);
        let checkout = self
            .launcher
            .choices
            .find_checkout(&self.launcher.directories);
        let conclusion = BatchConclusion {
            notes: [notes, batch_conclusion(&ended).notes].concat(),
            uncovered_sources: checkout
                .map(|checkout| sources(&exercise, &checkout.root))
                .unwrap_or_default(),
            change_coverage: exercise,
            changes_since_last_run: is_round.then(|| {
                saved_runs::diff_against_previous_runs(&ended.runs, &self.environment.runs_dir)
            }),
        };
        presenter
            .send_message(DashboardMessage::BatchConcluded(conclusion.into()))
            .await;
        Ok(())
    }

    async fn run_changed(mut self, presenter: &mut DashboardPresenter) -> Result<()> {
        let (entries, reason) =
            changed::select_changed_scenarios(self.suite.entries.clone(), &mut self.launcher)?;
        self.run(
            LoadedItems::from_items(entries),
            true,
            vec![reason],
            presenter,
        )
        .await
    }

    async fn watch(self, ids: Vec<String>, presenter: &mut DashboardPresenter) -> Result<()> {
        let starts_with_changes = ids.is_empty();
        let mut watch = WatchLoop::new(
            self.launcher,
            self.environment.suite_path.as_deref(),
            ScenarioQuery::from_ids(ids),
        )?;
        watch.first_round_changed_only = starts_with_changes;
        watch.run(presenter).await
    }

    async fn compare(
        &self,
        base: Option<String>,
        ids: &[String],
        presenter: &mut DashboardPresenter,
    ) -> Result<()> {
        let builds = Vec::from_iter(base.map(BeaconChoice::from));
        let lacking = || {
            UserError::new("comparing needs a Beacon checkout").with_fix("name one with --beacon")
        };
        let comparison =
            BuildComparison::new(&self.launcher, &self.verifier, &builds)?.ok_or_else(lacking)?;
        let entries = self.entries(ids)?.items;
        let input = if ids.is_empty() {
            ComparisonInput::from_suite(entries)
        } else {
            ComparisonInput::Scenarios(entries)
        };
        if let Some(compared) = comparison.run(input, presenter).await? {
            presenter
                .send_message(DashboardMessage::ComparisonFinished(compared.into()))
                .await;
        }
        Ok(())
    }

    async fn bisect(
        &self,
        [good, bad]: [&str; 2],
        ids: &[String],
        presenter: &mut DashboardPresenter,
    ) -> Result<()> {
        self.launcher.choices.require_no_cost("a bisection")?;
        let bisection = BisectSearch::new(
            self.launcher.clone(),
            &self.verifier,
            self.entries(ids)?.items,
        )?;
        match bisection.run(good, bad, presenter).await? {
            BisectOutcome::Found(culprit) => {
                presenter
                    .send_message(DashboardMessage::BisectionFinished(culprit.into()))
                    .await
            }
            BisectOutcome::Stopped(Some(narrowed)) => {
                presenter
                    .send_message(DashboardMessage::BisectionStopped(narrowed))
                    .await
            }
            BisectOutcome::Stopped(None) => {}
        }
        Ok(())
    }
}

fn sources(exercise: &ChangeCoverageReport, root: &Path) -> Vec<(ChangedLineRange, Vec<String>)> {
    let with_lines = |stretch: &ChangedLineRange| {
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

//! The `compare` job: makes the same runs with two builds, the *base* and the changed one, and
//! reports what differs.
//!
//! It plans the runs that reach the change, makes them on both sides, and makes more if some new
//! lines were missed. Each difference is then confirmed by making its runs again. The snapshots
//! that reach the change are part of the plan, and `snapshots` takes them from there.

mod base_cache;
mod builds;
mod confirm;
mod side;
mod snapshots;
mod uncompared;

use std::collections::BTreeMap;

pub use self::builds::BASE_RUNS_FOLDER;
use self::builds::ComparedBuilds;
use self::confirm::confirm_differences;
use self::side::{ComparisonSide, SideInput};
use self::snapshots::compare_snapshots;
use self::uncompared::list_uncompared_runs;
use super::change_coverage::ChangeUnderTest;
use super::context::JobContext;
use super::front_link::{FrontLink, JobError, JobResult};
use super::launch::load_recordings;
use super::plan::{RunPlanner, mark_own_assertions};
use super::request::{CompareInput, CompareRequest};
use super::select::ScenarioSelection;
use crate::analysis::diff::{RunPairDiff, RunSetDiff};
use crate::analysis::report::DiffReportContext;
use crate::base::error::UserError;
use crate::beacon::changes::CheckoutChanges;
use crate::engine::events::{ComparisonResult, EngineEvent, RequestOutcome, RunPlan};
use crate::engine::settings::choices::CheckoutBuildKind;
use crate::format::coverage::{ChangedLineRange, SourceChange};
use crate::store::SkippedScenario;

/// Compares the builds that the request names or implies.
pub async fn compare_builds(
    request: &CompareRequest,
    context: JobContext,
    link: &FrontLink,
) -> JobResult<RequestOutcome> {
    let Some(builds) = ComparedBuilds::find(request, &context.launcher)? else {
        return Ok(RequestOutcome::MissingBuildToCompare);
    };
    let change = builds.read_change()?;
    let comparison = Comparison {
        request,
        context: &context,
        builds: &builds,
        change: &change,
        link,
    };
    match &request.input {
        CompareInput::Scenarios(selection) => comparison.compare_sessions(selection).await,
        CompareInput::SavedRuns(dirs) => {
            let recordings = load_recordings(&context.verifier()?, dirs)?;
            let mut sides = comparison
                .prepare_sides(SideInput::Recordings(&recordings))
                .await?;
            for side in &mut sides {
                side.make_planned_runs(None, link).await?;
            }
            require_some_run(&sides, "name finished runs that were made without --no-tap")?;
            let note = "Saved runs were replayed, which tests the collector, the hooks and the rules, but no setting, plugin or install";
            comparison.conclude(sides, vec![note.to_owned()]).await
        }
    }
}

/// What all the steps of one comparison need.
struct Comparison<'a> {
    request: &'a CompareRequest,
    context: &'a JobContext,
    builds: &'a ComparedBuilds,
    change: &'a ChangeUnderTest,
    link: &'a FrontLink,
}

impl Comparison<'_> {
    /// Plans sessions with real agents, and makes them with both builds.
    async fn compare_sessions(&self, selection: &ScenarioSelection) -> JobResult<RequestOutcome> {
        let link = self.link;
        let mut selected = self.context.select(selection, link).await?;
        selected.require_none_broken()?;
        if selection.is_everything() && self.builds.are_both_beacon() {
            selected.entries.clone_from(&self.context.suite.entries);
        }
        if let Some(changes) = self
            .change
            .changes()
            .filter(|_| self.builds.changed_side == 1)
        {
            mark_own_assertions(&mut selected.entries, changes);
        }

        let mut planner = RunPlanner::new(&selected.entries, &self.builds.launchers[1]).await?;
        let is_chosen_by_user = !selection.is_everything();
        let known_changes = self
            .change
            .changes()
            .filter(|_| self.builds.is_change_known && !is_chosen_by_user);
        let plan = match known_changes {
            Some(changes) => planner.plan_for_change(changes, self.change.source_change()),
            None if is_chosen_by_user => planner.plan_everything("the scenarios that you chose"),
            None => planner
                .plan_everything("every scenario, since the sources of both builds are not known"),
        };
        if self.request.is_plan_only {
            return Ok(RequestOutcome::PlanOnly(plan.for_both_builds()));
        }
        link.send(EngineEvent::Planned(plan.for_both_builds()))
            .await;

        let mut sides = self
            .prepare_sides(SideInput::Scenarios(&selected.entries))
            .await?;
        let only_planned = known_changes.map(|_| &plan);
        for side in &mut sides {
            side.make_planned_runs(only_planned, link).await?;
        }
        if let Some(changes) = known_changes {
            self.add_further_runs(&mut planner, changes, &plan, &mut sides)
                .await?;
        } else {
            require_some_run(
                &sides,
                "choose other scenarios, or another --agent or --via",
            )?;
        }

        let mut notes = skip_notes(&selected.skipped);
        let has_sessions = plan.runs.iter().any(|run| !run.is_snapshot);
        if known_changes.is_none()
            && has_sessions
            && self.builds.launchers[1].choices.agents.is_empty()
        {
            notes.push("Only the default agent ran. --agent all adds the others".to_owned());
        }
        self.conclude(sides, notes).await
    }

    /// Replaces the runs of `plan` that a build could not make, and then looks for the new lines that
    /// have not run.
    async fn add_further_runs(
        &self,
        planner: &mut RunPlanner<'_>,
        changes: &CheckoutChanges,
        plan: &RunPlan,
        sides: &mut [ComparisonSide<'_>; 2],
    ) -> JobResult<()> {
        let source_change = self.change.source_change();
        let made_runs =
            |sides: &[ComparisonSide<'_>; 2]| &sides[0].combinations() & &sides[1].combinations();

        let refused_runs = &plan.combinations() - &made_runs(sides);
        if !refused_runs.is_empty() {
            planner.leave_out(&refused_runs, &made_runs(sides));
            let plan = planner.plan_replacements(changes, source_change, &made_runs(sides));
            self.make_further_runs(plan, sides).await?;
        }

        let missed = self.missed_lines(&sides[self.builds.changed_side]);
        let plan = planner.plan_for_missed_lines(source_change, &missed, &made_runs(sides));
        self.make_further_runs(plan, sides).await
    }

    async fn make_further_runs(
        &self,
        plan: RunPlan,
        sides: &mut [ComparisonSide<'_>; 2],
    ) -> JobResult<()> {
        if plan.runs.is_empty() {
            return Ok(());
        }
        self.link
            .send(EngineEvent::Planned(plan.for_both_builds()))
            .await;
        for side in sides {
            side.make_planned_runs(Some(&plan), self.link).await?;
        }
        Ok(())
    }

    /// Builds both sides before any run, so that a build that fails is known at once.
    async fn prepare_sides<'i>(&self, input: SideInput<'i>) -> JobResult<[ComparisonSide<'i>; 2]> {
        let after = self.prepare_side(1, input).await?;
        let before = self.prepare_side(0, input).await?;
        Ok([before.into_base(), after])
    }

    /// Builds one side. If that fails with coverage, the usual build may still work, or say better
    /// what is wrong.
    async fn prepare_side<'i>(
        &self,
        side: usize,
        input: SideInput<'i>,
    ) -> JobResult<ComparisonSide<'i>> {
        let launcher = self.builds.launchers[side].clone();
        let should_rebuild = self.request.rebuild;
        let mut coverage_error = None;
        if self.builds.wants_coverage[side] {
            let mut instrumented = launcher.clone();
            instrumented.choices.build_kind = CheckoutBuildKind::WithCoverage;
            match ComparisonSide::prepare(instrumented, input, should_rebuild, self.link).await {
                Err(JobError::Failed(error)) => coverage_error = Some(error),
                result => return result,
            }
        }
        let mut prepared =
            ComparisonSide::prepare(launcher, input, should_rebuild, self.link).await?;
        prepared.coverage_error = coverage_error;
        Ok(prepared)
    }

    /// Returns the changed lines that did not run, in functions that did.
    fn missed_lines(&self, side: &ComparisonSide<'_>) -> Vec<ChangedLineRange> {
        let Some(measurement) = self
            .change
            .measure(side.instrumented_build(), &side.all_runs())
        else {
            return Vec::new();
        };
        let source_change = self.change.source_change();
        let mut missed = measurement.summary(None, source_change).not_exercised;
        missed.retain(|range| measurement.has_entered_function_of(range, &source_change.tree));
        missed
    }

    /// Compares the runs of both sides, confirms the differences and measures the coverage.
    async fn conclude(
        &self,
        mut sides: [ComparisonSide<'_>; 2],
        mut notes: Vec<String>,
    ) -> JobResult<RequestOutcome> {
        let gaps_and_mappings = &self.context.launcher.gaps_and_mappings;
        let mut pairs = confirm_differences(&mut sides, gaps_and_mappings, self.link).await?;
        let no_change = SourceChange::default();
        let source_change = if self.builds.is_change_known {
            self.change.source_change()
        } else {
            &no_change
        };
        pairs.extend(
            compare_snapshots(
                &mut sides,
                source_change,
                self.builds.changed_side,
                self.link,
            )
            .await?,
        );
        let [before, after] = &sides;
        let uncompared = list_uncompared_runs(&sides);

        let changed_side = &sides[self.builds.changed_side];
        let change_coverage = self.change.report(
            self.change
                .measure(
                    changed_side.instrumented_build(),
                    &changed_side.runs_with_follow_ups(|_| true),
                )
                .as_ref(),
        );
        let differing_runs = changed_side.runs_with_follow_ups(|identity| {
            pairs
                .get(identity)
                .is_some_and(|pair| !pair.changes.is_empty())
        });
        let invisible_changes = self.change.ran_only_without(
            &change_coverage,
            changed_side.instrumented_build(),
            &differing_runs,
        );
        // The base is a commit, so what its runs reach holds for the next change too.
        if self.builds.is_change_known && self.builds.changed_side == 1 {
            let base_tree = &self.change.source_change().base_tree;
            before.remember_reach(base_tree);
        }

        notes.extend(self.builds.notes.clone());
        if let Some(error) = &changed_side.coverage_error {
            notes.push(format!(
                "Which changed lines ran could not be measured: {}",
                error.what
            ));
        }
        notes.extend(skip_notes(&after.skipped));
        let mut diff = RunSetDiff {
            scenarios: pairs.into_values().collect::<Vec<RunPairDiff>>(),
            ..RunSetDiff::default()
        };
        diff.put_regressions_first();
        for run in &uncompared {
            match run.sides_that_ran {
                [true, false] => diff.only_before.insert(run.name.clone()),
                [false, true] => diff.only_after.insert(run.name.clone()),
                _ => continue,
            };
        }
        let context = DiffReportContext {
            notes,
            change_coverage,
            invisible_changes,
            uncompared,
            unchecked_scenarios: after.scenarios_with_unchecked_assertions(),
            compare_flags: Some(self.builds.flags.clone()),
        };
        let mut changed_runs = after.all_runs();
        changed_runs.retain(|run| run.verdict.outcome.is_conclusive());
        Ok(RequestOutcome::Compared(Box::new(ComparisonResult {
            diff,
            context,
            changed_run_dirs: changed_runs.iter().map(|run| run.dir.clone()).collect(),
            changed_sources: changed_sources(self.change.source_change()),
        })))
    }
}

/// Returns the error for [`RequestOutcome::MissingBuildToCompare`] where no second build can be named.
pub fn missing_checkout_error() -> UserError {
    UserError::new("there is no Beacon checkout here to compare with its base")
        .with_fix("start beacon-sandbox in a checkout, or name one with --beacon")
}

fn changed_sources(change: &SourceChange) -> BTreeMap<String, Vec<String>> {
    let mut sources = BTreeMap::new();
    for changed in &change.files {
        if let Some(file) = change.tree.file(&changed.path) {
            let lines = file
                .line_numbers()
                .map(|number| file.line_text(number).to_owned());
            sources.insert(changed.path.clone(), lines.collect());
        }
    }
    sources
}

/// Fails if none of the runs that the user asked for could be made, which must not read as a pass.
fn require_some_run(sides: &[ComparisonSide<'_>; 2], fix: &str) -> Result<(), UserError> {
    if sides.iter().any(|side| !side.identities().is_empty()) {
        return Ok(());
    }
    let reasons = skip_notes(&sides[1].skipped).join("; ");
    Err(UserError::new(format!("there is nothing to compare. {reasons}")).with_fix(fix))
}

/// Returns a note for each reason why scenarios were skipped.
fn skip_notes(skipped: &[SkippedScenario]) -> Vec<String> {
    let groups = SkippedScenario::merge_by_reason(skipped, usize::MAX).into_iter();
    groups
        .map(|group| format!("Skipped {}: {}", group.scenario, group.reason))
        .collect()
}

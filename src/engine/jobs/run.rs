//! The `run` job: selects scenarios, runs them as one batch, and assesses how much of the user's
//! change they tested.
//!
//! A collection mode is how Beacon collects: under `beacon ci exec`, or installed for one user or
//! for the system.

use std::path::Path;

use super::change_coverage::{ChangeUnderTest, remember_reach};
use super::context::JobContext;
use super::front_link::{FrontLink, JobResult};
use super::launch::BatchLauncher;
use super::plan::{RunPlanner, mark_own_assertions};
use super::request::{RunRequest, RunSelection};
use super::saved_runs::diff_against_previous_runs;
use super::select::{ScenarioQuery, ScenarioSelection, SelectedScenarios};
use crate::agent::AgentChoice;
use crate::base::error::{Result, UserError};
use crate::base::file::read_text;
use crate::engine::events::{BatchResult, EngineEvent, RequestOutcome, RunPlan, UncoveredSource};
use crate::engine::settings::choices::{CheckoutBuildKind, RunChoices};
use crate::format::coverage::CoverageSummary;
use crate::format::scenario::{ScenarioEntry, ScenarioSuite};
use crate::store::history::{self, RunHistoryEntry};

/// Builds Beacon if needed, and runs the selected scenarios. A broken scenario file that was asked
/// for is returned as a run with the outcome ERROR.
pub async fn run_scenarios(
    request: RunRequest,
    mut context: JobContext,
    link: &FrontLink,
) -> JobResult<RequestOutcome> {
    if request.measure_coverage {
        context.launcher.choices.build_kind = CheckoutBuildKind::WithCoverage;
    }
    let mut selected = select_scenarios(&request.selection, &mut context, link).await?;
    let origin = context
        .launcher
        .choices
        .beacon_origin(&context.launcher.directories)?;
    let change = ChangeUnderTest::new(&origin, origin.changes());
    if let Some(changes) = change.changes() {
        mark_own_assertions(&mut selected.entries, changes);
    }

    let mut needs_no_runs = false;
    if let RunSelection::Changed { is_plan_only, .. } = request.selection {
        let plan = plan_changed_runs(&selected.entries, &change, &mut context.launcher).await?;
        if is_plan_only {
            return Ok(RequestOutcome::PlanOnly(plan));
        }
        needs_no_runs = plan.runs.is_empty() && selected.broken.is_empty();
        link.send(EngineEvent::Planned(plan)).await;
    }
    let launcher = &context.launcher;

    let progress = link.progress();
    link.unless_stopped(launcher.build_first(request.build, &progress))
        .await??;
    let mut planned = link
        .unless_stopped(launcher.plan_sessions(&selected.entries, &progress))
        .await??;
    planned.skipped.extend(selected.skipped);
    needs_no_runs |= planned.is_share_empty;

    // The lines are read now, so that they are those of the build even if the user edits on.
    if request.measure_coverage {
        change.source_change();
    }
    let mut batch = link.run_batch(planned).await?;

    let runs = Vec::from_iter(&batch.runs);
    let instrumented_build = batch.coverage_instrumentation.as_deref();
    let measurement = change.measure(instrumented_build, &runs);
    let change_coverage = change.report(measurement.as_ref());
    if let Some(build) = instrumented_build.filter(|_| change.changes().is_some()) {
        remember_reach(
            build,
            &change.source_change().tree,
            &runs,
            &launcher.directories,
        );
    }
    let mut uncovered_sources = Vec::new();
    if let Some(summary) = &change_coverage.coverage
        && let Some(checkout) = launcher.choices.find_checkout(&launcher.directories)
    {
        uncovered_sources = read_uncovered_sources(summary, &checkout.root);
    }
    let mut changes_since_last_run = None;
    if request.diff_against_previous && !batch.was_stopped {
        changes_since_last_run = Some(diff_against_previous_runs(
            &batch.runs,
            &context.environment.runs_dir,
            &launcher.gaps_and_mappings,
        ));
    }
    batch.runs.extend(selected.broken);

    Ok(RequestOutcome::Batch(Box::new(BatchResult {
        batch,
        change_coverage,
        needs_no_runs,
        measurement,
        uncovered_sources,
        changes_since_last_run,
    })))
}

/// Chooses the runs of `entries` that reach the change, and limits the launcher to them. If there is
/// no change to go by, the launcher is left to make every run.
pub(super) async fn plan_changed_runs(
    entries: &[ScenarioEntry],
    change: &ChangeUnderTest,
    launcher: &mut BatchLauncher,
) -> Result<RunPlan> {
    let planner = RunPlanner::new(entries, launcher).await?;
    let Some(changes) = change.changes() else {
        return Ok(
            planner.plan_everything("every scenario, since git cannot tell what has changed")
        );
    };
    if change.source_change().files.is_empty() {
        return Ok(planner.plan_everything("every scenario, since no source file has changed"));
    }
    let plan = planner.plan_for_change(changes, change.source_change());
    launcher.add_planned_runs(&plan);
    Ok(plan)
}

/// Looks up the scenarios to run. Some selections also choose the agents and collection modes,
/// where the user has left those open.
async fn select_scenarios(
    selection: &RunSelection,
    context: &mut JobContext,
    link: &FrontLink,
) -> Result<SelectedScenarios> {
    match selection {
        RunSelection::Scenarios(scenarios) | RunSelection::Changed { scenarios, .. } => {
            context.select(scenarios, link).await
        }
        RunSelection::LastFailures => {
            let all_runs = history::list_runs(&context.environment.runs_dir)?;
            let failed_runs: Vec<_> = history::last_failed_runs(&all_runs)
                .into_iter()
                .cloned()
                .collect();
            if failed_runs.is_empty() {
                return Err(
                    UserError::new("nothing failed in the last batch, so nothing was run")
                        .with_fix("drop --failed"),
                );
            }
            fill_choices_from_runs(&failed_runs, &mut context.launcher.choices, &context.suite);
            let query = ScenarioQuery::from_ids(history::last_failed_scenario_ids(&all_runs));
            context.select(&ScenarioSelection::Query(query), link).await
        }
        RunSelection::Again {
            scenario_ids,
            run_dirs,
        } => {
            let runs: Vec<_> = run_dirs
                .iter()
                .filter_map(|dir| RunHistoryEntry::read(dir))
                .collect();
            fill_choices_from_runs(&runs, &mut context.launcher.choices, &context.suite);
            context
                .select(&ScenarioSelection::Listed(scenario_ids.clone()), link)
                .await
        }
    }
}

/// Chooses the agents and collection modes that these runs had, where the user has chosen none, so
/// that running their scenarios again tests the same thing. Runs without a real agent are ignored.
///
/// The agents are set only if some run had another than the default one. Likewise, the modes are
/// set only if some run's mode (`tested.via`) is not the default of its scenario.
fn fill_choices_from_runs(
    runs: &[RunHistoryEntry],
    choices: &mut RunChoices,
    suite: &ScenarioSuite,
) {
    let mut modes = Vec::new();
    let mut agents = Vec::new();
    let mut has_unusual_mode = false;
    let mut has_unusual_agent = false;
    for run in runs {
        let Some(agent) = run.tested.agent.real_agent() else {
            continue;
        };
        let version = run
            .tested
            .agent
            .version
            .as_ref()
            .and_then(|version| version.parse().ok());
        agents.push(AgentChoice::One(agent, version));
        has_unusual_agent |= !agent.is_default();

        modes.push(run.tested.via);
        if let Some(entry) = suite.get(&run.scenario) {
            has_unusual_mode |= entry.scenario.default_mode() != run.tested.via;
        }
    }

    if choices.modes.is_empty() && has_unusual_mode {
        choices.modes = modes;
    }
    if choices.agents.is_empty() && has_unusual_agent {
        choices.agents = agents;
    }
}

/// Returns the changed lines that are not known to have run, with their text from the checkout.
/// Those are the lines that did not run, and the `unknown` ones, whose counters are missing.
fn read_uncovered_sources(summary: &CoverageSummary, checkout_root: &Path) -> Vec<UncoveredSource> {
    let mut sources = Vec::new();
    for range in summary.not_exercised.iter().chain(&summary.unknown) {
        let mut lines = Vec::new();
        // Line numbers start at 1, and the range includes `last`. `None` stands for a whole file,
        // whose text is not shown.
        if let Some([first, last]) = range.lines {
            let text = read_text(&checkout_root.join(&range.file)).unwrap_or_default();
            lines = text
                .lines()
                .take(last)
                .skip(first.saturating_sub(1))
                .map(str::to_owned)
                .collect();
        }
        sources.push(UncoveredSource {
            range: range.clone(),
            lines,
        });
    }
    sources
}

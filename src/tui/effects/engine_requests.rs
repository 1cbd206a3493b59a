//! Translates what the user asks of the dashboard into requests to the engine, which is the code
//! that builds Beacon, runs scenarios and judges (checks) the runs.

use std::path::PathBuf;

use super::DashboardSender;
use crate::beacon::origin::BeaconChoice;
use crate::engine::events::{EngineEvent, RequestOutcome};
use crate::engine::jobs::request::{
    BisectRequest, BuildStep, CompareInput, CompareRequest, ReplayRequest, RunArgument, RunRequest,
    RunSelection, WatchRequest,
};
use crate::engine::jobs::select::{ScenarioQuery, ScenarioSelection};
use crate::engine::settings::batch_options::BatchOptions;
use crate::engine::settings::environment::RunEnvironment;
use crate::engine::{self, EngineRequest};
use crate::tui::message::DashboardMessage;
use crate::tui::state::{ComparisonChoice, DashboardRunRequest};

/// Fills in the options that the dashboard does not ask for. The requests for testing a change to
/// Beacon (`BuildThenRun` and `ChangedScenarios`) also compare each run with the previous one.
pub fn to_engine_request(request: DashboardRunRequest) -> EngineRequest {
    match request {
        DashboardRunRequest::Scenarios(ids) => EngineRequest::Run(plain_run(listed_scenarios(ids))),
        DashboardRunRequest::RunAgain {
            scenario_ids,
            run_dirs,
        } => EngineRequest::Run(plain_run(RunSelection::Again {
            scenario_ids,
            run_dirs,
        })),
        DashboardRunRequest::Coverage(ids) => EngineRequest::Run(RunRequest {
            measure_coverage: true,
            ..plain_run(listed_scenarios(ids))
        }),
        DashboardRunRequest::ChangedScenarios => {
            // The empty list lets the engine choose among all scenarios.
            let selection = RunSelection::Changed {
                scenarios: ScenarioSelection::Listed(Vec::new()),
                is_plan_only: false,
            };
            EngineRequest::Run(RunRequest {
                diff_against_previous: true,
                ..plain_run(selection)
            })
        }
        DashboardRunRequest::BuildThenRun(inner) => {
            let mut request = to_engine_request(*inner);
            if let EngineRequest::Run(run) = &mut request {
                run.build = BuildStep::IfStale;
                run.diff_against_previous = true;
            }
            request
        }
        DashboardRunRequest::Replays(run_dirs) => EngineRequest::Replay(ReplayRequest {
            run_dirs,
            build: BuildStep::Automatic,
            watch: false,
        }),
        DashboardRunRequest::Watch(ids) => EngineRequest::Watch(WatchRequest {
            // If the user chose no scenarios, the first round runs only those that the changes on
            // the user's git branch can affect.
            first_round_changed_only: ids.is_empty(),
            query: ScenarioQuery::from_ids(ids),
        }),
        DashboardRunRequest::Compare(choice) => EngineRequest::Compare(compare_request(choice)),
        DashboardRunRequest::WatchComparison(choice) => {
            EngineRequest::WatchComparison(compare_request(choice))
        }
        DashboardRunRequest::Bisect { good, bad, ids } => EngineRequest::Bisect(BisectRequest {
            good,
            bad,
            scenarios: ScenarioSelection::Listed(ids),
        }),
    }
}

fn compare_request(choice: ComparisonChoice) -> CompareRequest {
    CompareRequest {
        builds: Vec::from_iter(choice.base.map(BeaconChoice::from)),
        input: CompareInput::Scenarios(ScenarioSelection::Listed(choice.ids)),
        rebuild: false,
        measure_coverage: true,
        modes: Vec::new(),
        is_plan_only: false,
    }
}

/// Selects the scenarios with these ids, or all scenarios if there are no ids.
fn listed_scenarios(ids: Vec<String>) -> RunSelection {
    RunSelection::Scenarios(ScenarioSelection::Listed(ids))
}

/// Returns a request that runs `selection` with no coverage and no comparison with earlier runs.
fn plain_run(selection: RunSelection) -> RunRequest {
    RunRequest {
        selection,
        build: BuildStep::Automatic,
        measure_coverage: false,
        diff_against_previous: false,
    }
}

/// Judges saved runs again, and sends their new verdicts to the dashboard.
pub async fn verify_runs(
    dirs: Vec<PathBuf>,
    environment: RunEnvironment,
    options: BatchOptions,
    sender: DashboardSender,
) {
    let runs = dirs.into_iter().map(RunArgument::Found).collect();
    let mut running = engine::start(EngineRequest::Verify(runs), environment, options);
    let result = loop {
        match running.next_event().await {
            EngineEvent::Finished(Ok(RequestOutcome::Verified(runs))) => break Ok(runs),
            // The only other outcome is that the request was stopped, with nothing to report.
            EngineEvent::Finished(Ok(_)) => return,
            EngineEvent::Finished(Err(error)) => break Err(error),
            _ => {}
        }
    };
    sender.send(DashboardMessage::RunsVerified(result)).await;
}

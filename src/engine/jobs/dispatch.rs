//! The engine's one entry point, which hands each request to its job, which is the module that
//! carries out that kind of request.

use tokio::sync::mpsc;
use tokio_util::sync::DropGuard;

use super::context::JobContext;
use super::control::RequestControl;
use super::front_link::{FrontLink, JobError, JobResult};
use super::request::EngineRequest;
use super::{bisect, compare, explore, replay, rules, run, verify, watch};
use crate::base::error::UserError;
use crate::engine::events::{EngineEvent, RequestOutcome};
use crate::engine::settings::batch_options::BatchOptions;
use crate::engine::settings::environment::RunEnvironment;

/// How many events may wait for the reader (the command line or the dashboard) before reports of
/// progress are dropped.
const EVENT_QUEUE_CAPACITY: usize = 4096;

/// A request that is being carried out. Dropping it stops the request.
pub struct RunningRequest {
    events: mpsc::Receiver<EngineEvent>,
    /// The handle for stopping the request, or one run of it.
    pub control: RequestControl,
    _stop_on_drop: DropGuard,
}

impl RunningRequest {
    /// Waits for the next event. Read on until [`EngineEvent::Finished`] even after a stop, since
    /// only then are all guests (the runs' disposable machines) gone. No event is lost if this
    /// future is dropped.
    pub async fn next_event(&mut self) -> EngineEvent {
        match self.events.recv().await {
            Some(event) => event,
            // The job's thread panicked, which the panic hook has reported.
            None => EngineEvent::Finished(Err(UserError::unexpected(
                "the job crashed, which is a bug",
            ))),
        }
    }
}

/// Starts a request in the background. Must be called inside [`crate::engine::block_on`].
pub fn start(
    request: EngineRequest,
    environment: RunEnvironment,
    mut options: BatchOptions,
) -> RunningRequest {
    let (sender, events) = mpsc::channel(EVENT_QUEUE_CAPACITY);
    let control = RequestControl::default();
    options.cancel = control.stop_token.clone();
    let link = FrontLink {
        events: sender,
        control: control.clone(),
        keeps_interrupted_runs: true,
    };

    let job = async move || {
        let result = match run_job(request, &environment, &options, &link).await {
            Ok(outcome) => Ok(outcome),
            Err(JobError::Stopped) => Ok(RequestOutcome::Stopped),
            Err(JobError::Failed(error)) => Err(error),
        };
        link.send(EngineEvent::Finished(result)).await;
    };
    // A job blocks while it reads files and calls git, so it gets a thread of its own.
    let runtime = tokio::runtime::Handle::current();
    tokio::task::spawn_blocking(move || runtime.block_on(job()));

    RunningRequest {
        events,
        _stop_on_drop: control.stop_token.clone().drop_guard(),
        control,
    }
}

async fn run_job(
    request: EngineRequest,
    environment: &RunEnvironment,
    options: &BatchOptions,
    link: &FrontLink,
) -> JobResult<RequestOutcome> {
    let load_context = || JobContext::load(environment, options);
    match request {
        EngineRequest::Run(request) => run::run_scenarios(request, load_context()?, link).await,
        EngineRequest::Replay(request) => replay::replay_runs(request, load_context()?, link).await,
        EngineRequest::Compare(request) => {
            compare::compare_builds(&request, load_context()?, link).await
        }
        EngineRequest::Bisect(request) => {
            bisect::find_first_bad_commit(request, load_context()?, link).await
        }
        EngineRequest::Rules { rule_ids } => {
            rules::run_rule_fixtures(&rule_ids, load_context()?, link).await
        }
        EngineRequest::Explore(plan) => explore::explore(plan, load_context()?, link).await,
        EngineRequest::Watch(request) => watch::watch_and_run(request, load_context()?, link).await,
        EngineRequest::WatchComparison(request) => {
            watch::watch_and_compare(request, load_context()?, link).await
        }
        // This loads no context, because each saved run is checked against the scenario suite that
        // it came from, which may not be the current one.
        EngineRequest::Verify(runs) => verify::verify_runs(&runs, environment, options, link).await,
    }
}

//! Records a snapshot in a guest: discovers its cases from the build and its checkout, and runs them.
//!
//! `commands`, `hooks`, `servers` and `rules` each discover one kind of case, and `session` runs cases. Nothing
//! here knows a command or a platform by name. That comes from the scenario's settings file.
//!
//! New commands, flags, platforms, routes and tools are discovered without a change here. A command
//! that is still listening on a port is taken for a server, and not for a hang. After two minutes
//! of hangs, the run ends as an ERROR.

mod build;
mod commands;
mod examples;
mod go_literal;
mod help_text;
mod hook_commands;
mod hooks;
mod rules;
mod search;
mod servers;
mod session;
mod task;
mod variations;

pub use self::build::SnapshotBuild;
pub use self::go_literal::find_string_literals;
pub use self::session::SnapshotSession;
pub use self::task::{SearchTarget, SnapshotTask};
pub use self::variations::{field_paths, without_fields};
use crate::base::error::Result;
use crate::format::coverage::InstrumentedProgram;
use crate::format::scenario::snapshot::{
    FailingRequest, SnapshotCase, SnapshotScope, SnapshotStep, VERSION_CASE,
};

/// Carries out `task`, and leaves what was recorded in `session`.
pub async fn record_snapshot(
    session: &mut SnapshotSession<'_>,
    scope: &SnapshotScope,
    build: &SnapshotBuild,
    task: &SnapshotTask,
) -> Result<()> {
    let settings = &session.inputs.settings;
    let setup_case = SnapshotCase {
        name: "the set-up".to_owned(),
        steps: settings.setup.clone(),
        ..SnapshotCase::default()
    };
    let version_case = SnapshotCase {
        name: VERSION_CASE.to_owned(),
        steps: vec![SnapshotStep::beacon_command(&settings.version_command)],
        ..SnapshotCase::default()
    };
    session.try_cases(vec![setup_case], false).await?;
    session.record(vec![version_case]).await?;

    match task {
        SnapshotTask::Discover => record_scope(session, scope, build).await?,
        SnapshotTask::Repeat(cases) => {
            session.record(cases.to_vec()).await?;
        }
        SnapshotTask::Search(program, target) => {
            let mut examples = match (program, &scope.hooks, &scope.commands) {
                (InstrumentedProgram::Hooks, Some(filter), _) => {
                    hooks::example_cases(session, filter, build).await?
                }
                (InstrumentedProgram::Cli, _, Some(filter)) => {
                    commands::example_cases(session, filter).await?
                }
                _ => Vec::new(),
            };
            examples.extend_from_slice(&scope.cases);
            if let Some(layout) = build.counter_layout(*program) {
                search::search_for_inputs(session, examples, &layout, target).await?;
            }
        }
    }
    session.stop_processes().await
}

async fn record_scope(
    session: &mut SnapshotSession<'_>,
    scope: &SnapshotScope,
    build: &SnapshotBuild,
) -> Result<()> {
    if let Some(filter) = &scope.commands {
        commands::record_commands(session, filter).await?;
    }
    if let Some(filter) = &scope.hooks {
        hooks::record_hooks(session, filter, build).await?;
    }
    if scope.servers {
        servers::record_web_dashboard(session, build).await?;
        servers::record_mcp_server(session).await?;
    }
    if scope.rules {
        let cases = rules::fixture_cases(build, &session.inputs.settings)?;
        session.record(cases).await?;
    }

    for recorded in session.record(scope.cases.clone()).await? {
        let mut case = recorded.case;
        case.may_fail = true;
        // What a step must ask for is stated for services that work.
        for step in &mut case.steps {
            step.requests.clear();
        }
        let requests = recorded.results.iter().flat_map(|result| &result.requests);
        for number in 1..=requests.count() {
            for reply in &scope.failures {
                case.failing_request = Some(FailingRequest {
                    number,
                    reply: reply.clone(),
                });
                session.record(vec![case.clone()]).await?;
            }
        }
    }
    Ok(())
}

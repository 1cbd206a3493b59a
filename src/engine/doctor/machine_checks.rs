//! The checks of this machine, its accounts and its folders.

use std::time::Duration;

use super::check::{DoctorCheckOutcome, DoctorCheckStatus, DoctorFix};
use super::context::DoctorContext;
use super::repair::AutomaticRepair;
use crate::agent::format_releases;
use crate::base::error::{Result, UserError};
use crate::base::progress::ProgressReporter;
use crate::base::text::pluralize;
use crate::beacon::install;
use crate::engine::settings::choices::ChosenProvider;
use crate::format::record::ProviderKind;
use crate::format::scenario::ScenarioPlatform;
use crate::guest::model::credential::ModelCredential;
use crate::guest::model::live_gateway::UpstreamModelApi;
use crate::guest::package::AgentProgram;
use crate::guest::provider::{GuestCommand, GuestUser};

const GUEST_TOOLS: [&str; 4] = ["bash", "git", "tar", "gzip"];
const MODAL_SIGN_IN: &str = "pip install modal && modal token new";
/// A container that takes longer to start is having its image built.
const WARM_START: Duration = Duration::from_secs(8);

/// Starts a guest, and gives the names of the tools that it lacks. `None` if it must be built first.
async fn test_guest(examination: &DoctorContext) -> Result<Option<String>> {
    let try_guest = async || {
        let chosen_provider = examination.chosen_provider().await?;
        let limit = if chosen_provider.kind == ProviderKind::Docker {
            WARM_START
        } else {
            super::context::CHECK_TIMEOUT * 2
        };
        let Ok(sandbox) = tokio::time::timeout(
            limit,
            chosen_provider.start_empty_guest(&ProgressReporter::silent()),
        )
        .await
        else {
            return chosen_provider
                .provider
                .finish_cleanup()
                .await
                .map(|()| None);
        };
        let list = GuestCommand::shell(
            GuestUser::Agent,
            r#"for tool; do command -v "$tool" > /dev/null || echo "$tool"; done"#,
        );
        let sandbox = sandbox?;
        let missing = sandbox
            .guest
            .run_checked("cannot run a command in the guest", &list.args(GUEST_TOOLS))
            .await;
        sandbox.destroy().await?;
        Ok(Some(crate::base::text::one_line(&missing?.stdout_text())))
    };
    examination
        .missing_guest_tools
        .get_or_init(try_guest)
        .await
        .clone()
}

pub(super) async fn check_sandbox(examination: &DoctorContext) -> Result<DoctorCheckOutcome> {
    let ChosenProvider {
        kind,
        native_error: instead_of_native,
        ..
    } = examination.chosen_provider().await?;
    let aside = instead_of_native
        .map(|native| format!("; the faster native one does not: {native}"))
        .unwrap_or_default();
    Ok(match test_guest(examination).await? {
        Some(_) => DoctorCheckOutcome::ok(format!("a {kind} guest starts{aside}")),
        None => DoctorCheckOutcome::warn(
            "the guest's image is not built yet; a run would do that first",
            DoctorFix::Automatic(AutomaticRepair::BuildImage),
        ),
    })
}

pub(super) async fn check_guest_tools(examination: &DoctorContext) -> Option<DoctorCheckOutcome> {
    let missing = test_guest(examination).await.ok()??;
    if missing.is_empty() {
        return Some(DoctorCheckOutcome::ok(format!(
            "python3, {}",
            GUEST_TOOLS.join(", ")
        )));
    }
    let fix = match examination.chosen_provider().await.ok()?.kind {
        ProviderKind::Native => {
            format!(
                "install {missing} with this machine's package manager; the guest sees /usr, but not /usr/local"
            )
        }
        _ => format!("give --image one that has {missing}"),
    };
    Some(DoctorCheckOutcome::from_error(
        DoctorCheckStatus::Fail,
        UserError::new(format!("the guest lacks {missing}")).with_fix(fix),
    ))
}

pub(super) async fn check_modal_auth(examination: &DoctorContext) -> DoctorCheckOutcome {
    match examination.chosen_provider().await {
        Ok(_) => DoctorCheckOutcome::ok("Modal accepts the token"),
        Err(problem)
            if problem
                .fix
                .as_ref()
                .is_none_or(|fix| fix.contains("modal token")) =>
        {
            DoctorCheckOutcome(
                DoctorCheckStatus::Fail,
                problem.what,
                Some(DoctorFix::Interactive(MODAL_SIGN_IN.into())),
            )
        }
        Err(problem) => DoctorCheckOutcome::from_error(DoctorCheckStatus::Fail, problem),
    }
}

pub(super) async fn check_install_support(
    examination: &DoctorContext,
) -> Option<DoctorCheckOutcome> {
    let (chosen_provider, suite) = (
        examination.chosen_provider().await.ok()?,
        examination.environment.load_suite().ok()?,
    );
    let scenarios = suite
        .entries
        .iter()
        .map(|entry| &entry.scenario)
        .filter(|scenario| scenario.platform == ScenarioPlatform::Linux);
    let (mut runnable, mut skipped, mut first) = (0, Vec::new(), None);
    for (id, plan) in scenarios
        .filter_map(|scenario| {
            Some((
                scenario.id.as_str(),
                scenario.install_for_mode(scenario.default_mode())?,
            ))
        })
        .collect::<Vec<_>>()
    {
        match chosen_provider
            .provider
            .check_support(install::guest_requirements(&plan))
            .await
        {
            Ok(()) => runnable += 1,
            Err(problem) => {
                skipped.push(id);
                first.get_or_insert(problem);
            }
        }
    }
    Some(match first {
        Some(problem) => DoctorCheckOutcome::from_error(
            DoctorCheckStatus::Warn,
            problem.with_context(format!("{} will be skipped", skipped.join(", "))),
        ),
        None => DoctorCheckOutcome::ok(format!(
            "{} can run",
            pluralize(runnable, "install scenario")
        )),
    })
}

pub(super) async fn check_agent(examination: &DoctorContext) -> DoctorCheckOutcome {
    if let Err(problem) = examination
        .environment
        .choices
        .require_model_supports_agents()
    {
        return DoctorCheckOutcome::from_error(DoctorCheckStatus::Fail, problem);
    }
    let mut programs = examination
        .environment
        .choices
        .agent_programs(examination.arch().await);
    let listed = |programs: &[AgentProgram]| {
        format_releases(
            &programs
                .iter()
                .map(|program| (program.agent, program.version.clone()))
                .collect::<Vec<_>>(),
        )
    };
    let all = listed(&programs);
    programs.retain(|program| {
        program
            .find_cached(&examination.environment.directories)
            .is_none()
    });
    if programs.is_empty() {
        return DoctorCheckOutcome::ok(format!("{all} is in the cache"));
    }
    let summary = format!(
        "{} is not downloaded yet; a run would do that first",
        listed(&programs)
    );
    DoctorCheckOutcome::warn(
        summary,
        DoctorFix::Automatic(AutomaticRepair::DownloadAgent(programs)),
    )
}

pub(super) async fn check_credential(examination: &DoctorContext) -> Result<DoctorCheckOutcome> {
    let credential = examination.environment.choices.resolve_credential().await?;
    credential
        .key()
        .cloned()
        .map(UpstreamModelApi::new)
        .transpose()?;
    Ok(match credential {
        ModelCredential::ProviderSecret(_) => DoctorCheckOutcome::warn(
            format!("{credential}; we never see its value, so no run can be searched for it"),
            DoctorFix::Advice(
                "for that check, give the key by ANTHROPIC_API_KEY or --api-key-command".into(),
            ),
        ),
        ModelCredential::Command(_) | ModelCredential::Environment(_) => {
            DoctorCheckOutcome::ok(credential.to_string())
        }
    })
}

pub(super) fn check_scenarios(examination: &DoctorContext) -> Result<DoctorCheckOutcome> {
    let suite = examination.environment.load_suite()?;
    suite.require_valid().map_err(|problem| UserError {
        fix: problem.fix.or(Some(
            "correct each; `beacon-sandbox check` lists them".into(),
        )),
        ..problem
    })?;
    if let Some(note) = suite.gaps_and_mappings.notes.first() {
        return Ok(DoctorCheckOutcome::warn(
            "a folder of gaps is in an older format",
            DoctorFix::Advice(note.clone()),
        ));
    }
    Ok(DoctorCheckOutcome::ok(format!(
        "{}, {}",
        pluralize(suite.entries.len(), "scenario"),
        pluralize(suite.gaps_and_mappings.gaps.len(), "known gap")
    )))
}

/// Tries the nearest folder that exists, so that asking makes nothing.
pub(super) fn check_runs_directory(examination: &DoctorContext) -> Result<DoctorCheckOutcome> {
    let runs = examination
        .environment
        .directories
        .cwd
        .join(&examination.environment.runs_dir);
    let nearest = runs
        .ancestors()
        .find(|folder| folder.symlink_metadata().is_ok())
        .unwrap_or(&runs);
    match tempfile::tempfile_in(nearest) {
        Ok(_) => Ok(DoctorCheckOutcome::ok(
            examination.environment.directories.abbreviate_path(&runs),
        )),
        Err(error) => Err(UserError::new(format!(
            "cannot write in {}: {}",
            nearest.display(),
            error.kind()
        ))
        .with_fix("make it a writable folder, or give --out another")),
    }
}

//! Doctor's checks of everything except Beacon: the guests that this machine can start, the user's
//! credentials, the agent's download, the scenario files and the folder for runs.
//!
//! A check that returns `None` could not run, for a reason that another check reports.

use super::check::{DoctorCheckOutcome, DoctorCheckStatus, DoctorFix};
use super::context::{DoctorContext, GuestTrialResult, REQUIRED_GUEST_TOOLS};
use super::repair::AutomaticRepair;
use crate::agent::{AgentChoice, format_releases};
use crate::base::error::{Result, SuggestFix, UserError};
use crate::base::text::pluralize;
use crate::beacon::install;
use crate::format::record::ProviderKind;
use crate::format::scenario::ScenarioPlatform;
use crate::guest::model::credential::ModelCredential;
use crate::guest::model::live_gateway::UpstreamModelApi;
use crate::guest::package::AgentProgram;

const MODAL_SIGN_IN_COMMAND: &str = "pip install modal && modal token new";

/// Checks that the chosen provider (native, Docker or Modal) can start a guest.
pub(super) async fn check_sandbox(context: &DoctorContext) -> Result<DoctorCheckOutcome> {
    let chosen = context.chosen_provider().await?;
    if let GuestTrialResult::ImageNotBuilt = context.guest_trial().await? {
        return Ok(DoctorCheckOutcome::warn(
            "the guest's image is not built yet; the first run will build it",
            DoctorFix::Automatic(AutomaticRepair::BuildImage),
        ));
    }

    let native_remark = match chosen.native_error {
        Some(error) => format!("; the faster native provider does not work here: {error}"),
        None => String::new(),
    };
    let detail = format!(
        "a {} guest (the sandbox) can start{native_remark}",
        chosen.kind
    );
    Ok(DoctorCheckOutcome::ok(detail))
}

/// Checks that a guest has the programs that a run needs.
pub(super) async fn check_guest_tools(context: &DoctorContext) -> Option<DoctorCheckOutcome> {
    let Ok(GuestTrialResult::Started { missing_tools }) = context.guest_trial().await else {
        return None;
    };
    if missing_tools.is_empty() {
        let detail = format!("python3, {}", REQUIRED_GUEST_TOOLS.join(", "));
        return Some(DoctorCheckOutcome::ok(detail));
    }

    let fix = match context.chosen_provider().await.ok()?.kind {
        ProviderKind::Native => format!(
            "install {missing_tools} with this machine's package manager; the guest sees /usr, \
             but not /usr/local"
        ),
        _ => format!("use --image to choose an image that has {missing_tools}"),
    };
    Some(DoctorCheckOutcome::fail(
        format!("the guest does not have {missing_tools}"),
        DoctorFix::Advice(fix),
    ))
}

/// Checks that the Modal cloud service accepts the user's token.
pub(super) async fn check_modal_auth(context: &DoctorContext) -> DoctorCheckOutcome {
    let Err(error) = context.chosen_provider().await else {
        return DoctorCheckOutcome::ok("Modal accepts the token");
    };

    // Signing in is offered unless the error suggests some other fix.
    let needs_sign_in = error
        .fix
        .as_ref()
        .is_none_or(|fix| fix.contains("modal token"));
    if needs_sign_in {
        let sign_in = DoctorFix::Interactive(MODAL_SIGN_IN_COMMAND.into());
        DoctorCheckOutcome::fail(error.what, sign_in)
    } else {
        DoctorCheckOutcome::from_error(DoctorCheckStatus::Fail, error)
    }
}

/// Checks that the provider can run the scenarios that install Beacon, some of which need root or
/// systemd in the guest. A run skips the scenarios that the provider cannot support, so this check
/// only warns about them. Each scenario is checked in its default collection mode only.
pub(super) async fn check_install_support(context: &DoctorContext) -> Option<DoctorCheckOutcome> {
    let chosen = context.chosen_provider().await.ok()?;
    let suite = context.environment.load_suite().ok()?;

    let mut runnable_count = 0;
    let mut skipped_ids = Vec::new();
    let mut first_error = None;
    for entry in &suite.entries {
        let scenario = &entry.scenario;
        if scenario.platform != ScenarioPlatform::Linux {
            continue;
        }
        let Some(settings) = scenario.install_for_mode(scenario.default_mode()) else {
            continue;
        };
        let requirement = install::guest_requirements(&settings);
        match chosen.provider.check_support(requirement).await {
            Ok(()) => runnable_count += 1,
            Err(error) => {
                skipped_ids.push(scenario.id.as_str());
                first_error.get_or_insert(error);
            }
        }
    }

    let outcome = match first_error {
        Some(error) => {
            let error = error.with_context(format!("{} will be skipped", skipped_ids.join(", ")));
            DoctorCheckOutcome::from_error(DoctorCheckStatus::Warn, error)
        }
        None => {
            let scenarios = pluralize(runnable_count, "install scenario");
            DoctorCheckOutcome::ok(format!("{scenarios} can run"))
        }
    };
    Some(outcome)
}

/// Checks that the chosen agents work with the chosen model, and that they are downloaded.
pub(super) async fn check_agent(context: &DoctorContext) -> DoctorCheckOutcome {
    let environment = &context.environment;
    if let Err(error) = environment
        .require_known_agents()
        .and_then(|()| environment.choices.require_model_supports_agents())
    {
        return DoctorCheckOutcome::from_error(DoctorCheckStatus::Fail, error);
    }

    let arch = context.guest_arch().await;
    let mut programs = Vec::new();
    for program in environment.choices.agent_programs(arch) {
        // `all` includes agents that few builds know, and a run downloads those only if it needs them.
        let is_named = |choice: &AgentChoice| matches!(choice, AgentChoice::One(name, _) if *name == program.agent);
        if !program.agent.is_built_in() && !environment.choices.agents.iter().any(is_named) {
            continue;
        }
        match program.resolve_tag(&environment.directories).await {
            Ok(program) => programs.push(program),
            Err(error) => return DoctorCheckOutcome::from_error(DoctorCheckStatus::Fail, error),
        }
    }
    let all_names = format_programs(&programs);
    let missing_programs: Vec<AgentProgram> = programs
        .into_iter()
        .filter(|program| program.find_cached(&environment.directories).is_none())
        .collect();
    if missing_programs.is_empty() {
        return DoctorCheckOutcome::ok(format!("{all_names} is in the cache"));
    }

    let missing_names = format_programs(&missing_programs);
    DoctorCheckOutcome::warn(
        format!("{missing_names} is not downloaded yet; the first run will download it"),
        DoctorFix::Automatic(AutomaticRepair::DownloadAgent(missing_programs)),
    )
}

/// Returns the names and versions of agent programs, as one phrase.
fn format_programs(programs: &[AgentProgram]) -> String {
    let releases: Vec<_> = programs
        .iter()
        .map(|program| (program.agent, program.version.clone()))
        .collect();
    format_releases(&releases)
}

/// Checks that there is a credential for the live model. The model's API is not contacted.
pub(super) async fn check_credential(context: &DoctorContext) -> Result<DoctorCheckOutcome> {
    let credential = context.environment.choices.resolve_credential().await?;
    if let Some(key) = credential.key() {
        // The client is created only to find any error that a run would get from creating it.
        UpstreamModelApi::new(key.clone())?;
    }

    let outcome = match credential {
        ModelCredential::ProviderSecret(_) => DoctorCheckOutcome::warn(
            format!(
                "{credential}; beacon-sandbox never sees its value, so it cannot check that the \
                key does not leak"
            ),
            DoctorFix::Advice(
                "to get that check, pass the key in ANTHROPIC_API_KEY or with --api-key-command"
                    .into(),
            ),
        ),
        ModelCredential::Command(_) | ModelCredential::Environment(_) => {
            DoctorCheckOutcome::ok(credential.to_string())
        }
    };
    Ok(outcome)
}

/// Checks that all the scenario files, and the files of known gaps (faults that we excuse), are
/// valid.
pub(super) fn check_scenarios(context: &DoctorContext) -> Result<DoctorCheckOutcome> {
    let suite = context.environment.load_suite()?;
    suite
        .require_valid()
        .suggest_fix("run `beacon-sandbox check` to list the problems, and fix each one")?;

    let (disabled, unsupported): (Vec<_>, Vec<_>) = suite
        .inactive
        .iter()
        .partition(|inactive| inactive.is_disabled());
    if !unsupported.is_empty() {
        let descriptions: Vec<String> = unsupported
            .iter()
            .map(|inactive| format!("{} ({})", inactive.id, inactive.reason()))
            .collect();
        let advice = "fix the spelling, update beacon-sandbox, or disable these scenarios; \
            `beacon-sandbox check` has the details";
        return Ok(DoctorCheckOutcome::warn(
            format!("`run` will skip {}", descriptions.join(", ")),
            DoctorFix::Advice(advice.to_owned()),
        ));
    }

    // Each of these notes says how a gaps folder in the older format was interpreted.
    if let Some(note) = suite.gaps_and_mappings.notes.first() {
        return Ok(DoctorCheckOutcome::warn(
            "a folder of known gaps uses an older format",
            DoctorFix::Advice(note.clone()),
        ));
    }
    let mut scenarios = pluralize(suite.entries.len(), "scenario");
    if !disabled.is_empty() {
        scenarios += &format!(" and {} disabled", disabled.len());
    }
    let gaps = pluralize(suite.gaps_and_mappings.gaps.len(), "known gap");
    Ok(DoctorCheckOutcome::ok(format!("{scenarios}, {gaps}")))
}

/// Checks that runs can be saved. If their folder does not exist yet, its nearest existing ancestor
/// is tested, so that the check creates no folder.
pub(super) fn check_runs_directory(context: &DoctorContext) -> Result<DoctorCheckOutcome> {
    let directories = &context.environment.directories;
    let runs_dir = directories.cwd.join(&context.environment.runs_dir);
    let existing_folder = runs_dir
        .ancestors()
        .find(|folder| folder.symlink_metadata().is_ok())
        .unwrap_or(&runs_dir);

    if let Err(error) = tempfile::tempfile_in(existing_folder) {
        let message = format!(
            "cannot write in {}: {}",
            existing_folder.display(),
            error.kind()
        );
        let fix = "make the folder writable, or choose another with --out";
        return Err(UserError::new(message).with_fix(fix));
    }
    let detail = directories.abbreviate_path(&runs_dir);
    Ok(DoctorCheckOutcome::ok(detail))
}

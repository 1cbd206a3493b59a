//! Sets up the agent's work directory in a guest, and checks the sentinel in it afterwards.
//!
//! The sentinel is a file in which the agent must leave the run's canary, a random word. It
//! distinguishes "Beacon missed what the agent did" from "the agent did nothing".

use std::path::Path;

use super::guest_files::{scratch_path, write_as_agent};
use super::launcher;
use super::run::ActiveRun;
use crate::base::error::{Result, SuggestFix, UserError};
use crate::base::text::excerpt;
use crate::beacon::{GUEST_TEMP_DIR, install};
use crate::format::scenario::WORKDIR;
use crate::guest::provider::{GuestCommand, GuestConnection, GuestUser};
use crate::store::meta::RunMeta;

/// A shell script that creates the scratch folder `$1`, and a git repository with one commit under
/// the work directory `$2`.
const CREATE_WORKSPACE_SCRIPT: &str = r#"
    mkdir -p "$1" "$2/repo" && cd "$2/repo" &&
    printf '[user]\nname = agent\nemail = agent@sandbox.invalid\n[init]\ndefaultBranch = main\n' > ~/.gitconfig &&
    printf '# Sample\n\nA repository for the agent to work in.\n' > README.md &&
    git init -q --template= && git add README.md && git -c maintenance.auto=false commit -qm 'Add a README'"#;

const MAX_SENTINEL_BYTES: usize = 16 << 20;
/// If the sentinel lacks the canary, a message quotes its content. This is the longest quote.
const MAX_SENTINEL_EXCERPT_LENGTH: usize = 120;

/// Prepares the guest for the scenario: creates the work directory and the agent's settings, runs
/// the scenario's `setup` script, and checks that its `cwd` exists. If Beacon is to be installed,
/// this first prepares the guest for that.
pub async fn set_up(run: &ActiveRun, guest: &GuestConnection, meta: &mut RunMeta) -> Result<()> {
    let scenario = &run.scenario;
    if let Some(settings) = &scenario.install {
        install::prepare_guest(guest, settings, meta).await?;
    }

    let create_workspace = GuestCommand::shell(GuestUser::Agent, CREATE_WORKSPACE_SCRIPT)
        .args([GUEST_TEMP_DIR, WORKDIR]);
    guest
        .run_checked("cannot make the work directory", &create_workspace)
        .await
        .suggest_fix("run `beacon-sandbox doctor`, and see its `guest_tools` check")?;
    launcher::unpack_agent(run, guest).await?;
    launcher::write_agent_settings(run, guest).await?;
    launcher::run_agent_setup(run, guest).await?;

    if let Some(script) = &scenario.setup {
        run_setup_script(run, guest, script).await?;
    }

    if scenario.cwd.is_some() {
        let failure = format!("the `cwd` of {} is not a folder", scenario_label(run));
        let enter_directory = GuestCommand::shell(GuestUser::Agent, r#"cd "$1""#)
            .args([scenario.session_directory()]);
        guest
            .run_checked(&failure, &enter_directory)
            .await
            .suggest_fix("create the folder in the scenario's `setup`")?;
    }
    Ok(())
}

/// Runs the scenario's `setup`. Returns an error if it fails, or writes the canary to the sentinel.
async fn run_setup_script(run: &ActiveRun, guest: &GuestConnection, script: &str) -> Result<()> {
    let label = scenario_label(run);
    let script_path = scratch_path("setup.sh");
    write_as_agent(guest, &script_path, script.as_bytes()).await?;

    let command = GuestCommand::new(GuestUser::Agent, ["bash", &script_path]).cwd(WORKDIR);
    let command = launcher::with_agent_environment(run, command);
    let failure = format!("the `setup` script of {label} failed");
    guest.run_checked(&failure, &command).await.suggest_fix(
        "fix the script; it runs in bash as the user `agent`, with no network, and \
         --keep-sandbox lets you try it there",
    )?;

    // A canary that is already there would prove nothing about the agent.
    let sentinel = read_sentinel(run, guest).await?;
    if sentinel.is_some_and(|content| content.contains(&run.canary)) {
        let message =
            format!("the `setup` of {label} already wrote the run's marker to the `sentinel` file");
        return Err(UserError::new(message)
            .with_fix("let the agent write it: that file is the proof that the agent acted"));
    }
    Ok(())
}

/// Returns the scenario's id and where it was loaded from, for an error message.
fn scenario_label(run: &ActiveRun) -> String {
    let source = run.job.entry.source.label(&run.environment().directories);
    format!("{} ({source})", run.scenario.id)
}

/// Returns the content of the sentinel. `None` means that the scenario has no sentinel, or that the
/// file does not exist.
async fn read_sentinel(run: &ActiveRun, guest: &GuestConnection) -> Result<Option<String>> {
    let Some(sentinel) = &run.scenario.sentinel else {
        return Ok(None);
    };
    let path = Path::new(&run.scenario.session_directory()).join(sentinel);
    let content = guest
        .read_file(&path.to_string_lossy(), MAX_SENTINEL_BYTES)
        .await?;
    Ok(content.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()))
}

/// Records in `meta` whether the sentinel could be checked, and whether it holds the canary. Does
/// nothing if the scenario has no sentinel.
pub async fn probe_sentinel(run: &ActiveRun, guest: &GuestConnection, meta: &mut RunMeta) {
    let Some(path) = &run.scenario.sentinel else {
        return;
    };
    let content = read_sentinel(run, guest).await;
    let has_canary = matches!(&content, Ok(Some(text)) if text.contains(&run.canary));
    meta.session.sentinel_probed = content.is_ok().into();
    meta.session.sentinel_present = has_canary.into();

    let detail = match content {
        Ok(Some(_)) if has_canary => format!("{path} contains the run's marker"),
        Ok(Some(text)) => {
            let masked = run.key_finder.mask_text(&text);
            let shortened = excerpt(&masked, MAX_SENTINEL_EXCERPT_LENGTH);
            format!("{path} does not contain the run's marker, but {shortened:?}")
        }
        Ok(None) => format!("{path} does not exist"),
        Err(error) => error.what,
    };
    meta.session.sentinel_detail = Some(detail);
}

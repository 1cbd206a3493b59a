//! The agent's work directory: making it, and looking for the sentinel in it.

use std::path::Path;

use super::launcher;
use super::run::ActiveRun;
use crate::base::error::{Result, SuggestFix, UserError};
use crate::beacon::{GUEST_TEMP_DIR, install};
use crate::format::scenario::WORKDIR;
use crate::guest::provider::{Guest, GuestCommand, GuestUser};
use crate::store::meta::RunMeta;

const WORKSPACE: &str = r#"
    mkdir -p "$1" "$2/repo" && cd "$2/repo" &&
    printf '[user]\nname = agent\nemail = agent@sandbox.invalid\n[init]\ndefaultBranch = main\n' > ~/.gitconfig &&
    printf '# Sample\n\nA repository for the agent to work in.\n' > README.md &&
    git init -q --template= && git add README.md && git -c maintenance.auto=false commit -qm 'Add a README'"#;
const LARGEST_SENTINEL: usize = 16 << 20;

pub async fn set_up(run: &ActiveRun, guest: &Guest, meta: &mut RunMeta) -> Result<()> {
    if let Some(plan) = &run.scenario.install {
        install::prepare_guest(guest, plan, meta).await?;
    }
    let workspace =
        GuestCommand::shell(GuestUser::Agent, WORKSPACE).args([GUEST_TEMP_DIR, WORKDIR]);
    guest
        .run_checked("cannot make the work directory", &workspace)
        .await
        .suggest_fix("see `guest_tools` in `beacon-sandbox doctor`")?;
    launcher::write_agent_settings(run, guest).await?;
    let source = run.job.entry.source.label(&run.context.testbed.directories);
    if let Some(script) = &run.scenario.setup {
        let path = format!("{GUEST_TEMP_DIR}/setup.sh");
        guest
            .write_file(&path, script.as_bytes(), 0o644, GuestUser::Agent)
            .await?;
        let setup = GuestCommand::new(GuestUser::Agent, ["bash", &path])
            .cwd(WORKDIR)
            .envs(run.agent().base_environment(&run.scenario));
        let task = format!("the `setup` of {} ({source}) failed", run.scenario.id);
        guest.run_checked(&task, &setup).await.suggest_fix(
            "correct it; it runs in bash as `agent`, with no network, and --keep-sandbox lets you try it there",
        )?;
        // A sentinel that is there already would prove nothing about the agent.
        if read_sentinel(run, guest)
            .await?
            .is_some_and(|content| content.contains(&run.canary))
        {
            let what = format!(
                "the `setup` of {} ({source}) already put the canary in the sentinel",
                run.scenario.id
            );
            return Err(UserError::new(what).with_fix("leave that to the agent"));
        }
    }
    if run.scenario.cwd.is_some() {
        let task = format!("the `cwd` of {} ({source}) is no folder", run.scenario.id);
        let enter = GuestCommand::shell(GuestUser::Agent, r#"cd "$1""#)
            .args([run.scenario.session_directory()]);
        guest
            .run_checked(&task, &enter)
            .await
            .suggest_fix("make it in `setup`")?;
    }
    Ok(())
}

async fn read_sentinel(run: &ActiveRun, guest: &Guest) -> Result<Option<String>> {
    let Some(path) = &run.scenario.sentinel else {
        return Ok(None);
    };
    let path = Path::new(&run.scenario.session_directory()).join(path);
    Ok(guest
        .read_file(&path.to_string_lossy(), LARGEST_SENTINEL)
        .await?
        .map(|content| String::from_utf8_lossy(&content).into_owned()))
}

pub async fn probe_sentinel(run: &ActiveRun, guest: &Guest, meta: &mut RunMeta) {
    let Some(path) = &run.scenario.sentinel else {
        return;
    };
    let content = read_sentinel(run, guest).await;
    meta.session.sentinel_probed = content.is_ok().into();
    meta.session.sentinel_present =
        matches!(&content, Ok(Some(content)) if content.contains(&run.canary)).into();
    meta.session.sentinel_detail = Some(match content {
        Ok(Some(content)) if content.contains(&run.canary) => format!("{path} holds the canary"),
        Ok(Some(content)) => {
            format!(
                "{path} lacks the canary, and holds {:?}",
                crate::base::text::excerpt(&run.key_finder.mask_text(&content), 120)
            )
        }
        Ok(None) => format!("{path} does not exist"),
        Err(problem) => problem.what,
    });
}

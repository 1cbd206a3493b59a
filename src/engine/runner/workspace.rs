//! The agent's work directory: making it, and looking for the sentinel in it.

use std::path::Path;

use super::launcher;
use super::run::Run;
use crate::base::problem::{Advise, Problem, Result};
use crate::beacon::{SCRATCH, install};
use crate::format::scenario::WORKDIR;
use crate::guest::provider::{Command, Guest, User};
use crate::store::meta::Meta;

const WORKSPACE: &str = r#"
    mkdir -p "$1" "$2/repo" && cd "$2/repo" &&
    printf '[user]\nname = agent\nemail = agent@sandbox.invalid\n[init]\ndefaultBranch = main\n' > ~/.gitconfig &&
    printf '# Sample\n\nA repository for the agent to work in.\n' > README.md &&
    git init -q --template= && git add README.md && git -c maintenance.auto=false commit -qm 'Add a README'"#;
const LARGEST_SENTINEL: usize = 16 << 20;

pub async fn set_up(run: &Run, guest: &Guest, meta: &mut Meta) -> Result<()> {
    if let Some(plan) = &run.scenario.install {
        install::prepare_guest(guest, plan, meta).await?;
    }
    let workspace = Command::shell(User::Agent, WORKSPACE).args([SCRATCH, WORKDIR]);
    guest
        .require("cannot make the work directory", &workspace)
        .await
        .advise("see `guest_tools` in `beacon-sandbox doctor`")?;
    launcher::furnish(run, guest).await?;
    let source = run.job.entry.source.label(&run.common.testbed.places);
    if let Some(script) = &run.scenario.setup {
        let path = format!("{SCRATCH}/setup.sh");
        guest
            .put(&path, script.as_bytes(), 0o644, User::Agent)
            .await?;
        let setup = Command::new(User::Agent, ["bash", &path])
            .cwd(WORKDIR)
            .envs(run.agent().environment(&run.scenario));
        let task = format!("the `setup` of {} ({source}) failed", run.scenario.id);
        guest.require(&task, &setup).await.advise(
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
            return Err(Problem::new(what).fix("leave that to the agent"));
        }
    }
    if run.scenario.cwd.is_some() {
        let task = format!("the `cwd` of {} ({source}) is no folder", run.scenario.id);
        let enter = Command::shell(User::Agent, r#"cd "$1""#).args([run.scenario.session_folder()]);
        guest
            .require(&task, &enter)
            .await
            .advise("make it in `setup`")?;
    }
    Ok(())
}

async fn read_sentinel(run: &Run, guest: &Guest) -> Result<Option<String>> {
    let Some(path) = &run.scenario.sentinel else {
        return Ok(None);
    };
    let path = Path::new(&run.scenario.session_folder()).join(path);
    Ok(guest
        .read(&path.to_string_lossy(), LARGEST_SENTINEL)
        .await?
        .map(|content| String::from_utf8_lossy(&content).into_owned()))
}

pub async fn probe_sentinel(run: &Run, guest: &Guest, meta: &mut Meta) {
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
                crate::base::text::excerpt(&run.key.mask_text(&content), 120)
            )
        }
        Ok(None) => format!("{path} does not exist"),
        Err(problem) => problem.what,
    });
}

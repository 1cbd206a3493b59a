//! A host process that is killed outright leaves no process, container, mount or cgroup.

use std::path::{Path, PathBuf};
use std::process::Stdio;

use beacon_sandbox::internals::provider::{GuestRequirement, GuestSpec, GuestUser};
use libtest_mimic::Trial;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::Command;

use super::rig::{Outcome, Rig, Stop, TARGETS, Target, as_ordinary_user};
use super::{named, shell, until};

/// Makes this test binary the process to be killed: `TARGET SYSTEMD NAME`.
const VICTIM: &str = "BEACON_SANDBOX_TEST_VICTIM";

pub fn trials() -> Vec<Trial> {
    let local = [Target::Native, Target::Docker, Target::Podman].into_iter();
    let each = local.flat_map(|target| named![target; nothing_outlives_a_sigkill(target, false)]);
    each.chain(named![Target::Native; nothing_outlives_an_ordinary_users_sigkill()])
        .collect()
}

pub fn be_the_victim_if_asked() {
    let Ok(order) = std::env::var(VICTIM) else {
        return;
    };
    let [target, systemd, name] = order.split(' ').collect::<Vec<_>>()[..] else {
        panic!("bad order {order}")
    };
    let target = TARGETS
        .into_iter()
        .find(|known| known.to_string() == target)
        .expect("a target");
    let hold = async {
        let (rig, spec) = Rig::with_spec(target).await?;
        let needs = if systemd == "true" {
            GuestRequirement::Systemd
        } else {
            GuestRequirement::Agent
        };
        let sandbox = rig
            .subject
            .start_guest(&GuestSpec {
                requirement: needs,
                name: name.into(),
                ..spec
            })
            .await?;
        let stubborn = format!(
            "setsid sh -c 'trap \"\" TERM HUP; while sleep 1; do :; done' {name} > /dev/null 2>&1 &"
        );
        shell(&sandbox.connection, GuestUser::Agent, &stubborn).await?;
        tokio::io::stdout()
            .write_all(format!("{}\n", sandbox.machine.id()).as_bytes())
            .await?;
        std::future::pending::<Outcome>().await
    };
    if let Err(Stop::Failed(why) | Stop::Skipped(why)) = tokio::runtime::Runtime::new()
        .expect("a runtime")
        .block_on(hold)
    {
        panic!("{why}");
    }
}

fn processes_mentioning(text: &str) -> usize {
    let processes = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    let lines = processes.filter_map(|process| std::fs::read(process.path().join("cmdline")).ok());
    lines
        .filter(|line| String::from_utf8_lossy(line).contains(text))
        .count()
}

fn cgroups_named(id: &str, under: &Path) -> Vec<PathBuf> {
    let folders = std::fs::read_dir(under).into_iter().flatten().flatten();
    let folders = folders
        .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()))
        .map(|entry| entry.path());
    folders
        .flat_map(|path| {
            if path.to_string_lossy().ends_with(id) {
                vec![path]
            } else {
                cgroups_named(id, &path)
            }
        })
        .collect()
}

async fn nothing_outlives_a_sigkill(target: Target, ordinary: bool) -> Outcome {
    let rig = Rig::open(target).await?;
    for needs in [GuestRequirement::Agent, GuestRequirement::Systemd] {
        rig.require(needs).await?;
        let name = rig.subject.new_guest_spec(needs).name;
        let order = format!(
            "{VICTIM}={target} {} {name}",
            needs == GuestRequirement::Systemd
        );
        let settings = [order, format!("TMPDIR={}", rig.folder.path().display())];
        let mut command = match ordinary {
            true => as_ordinary_user(&std::env::current_exe()?, &settings, rig.folder.path())?,
            false => {
                let mut env = Command::new("env");
                env.args(settings).arg(std::env::current_exe()?);
                env
            }
        };
        let mut victim = command.stdout(Stdio::piped()).kill_on_drop(true).spawn()?;
        let mut lines = BufReader::new(victim.stdout.take().expect("a pipe")).lines();
        let id = lines
            .next_line()
            .await?
            .expect("the victim started a guest");
        let cgroups = || cgroups_named(&id, Path::new("/sys/fs/cgroup")).len();
        until("its processes show", async || {
            Ok(processes_mentioning(&name).min(processes_mentioning(&id)) > 0)
        })
        .await?;
        assert_eq!(
            cgroups() > 0,
            (target, needs) == (Target::Native, GuestRequirement::Systemd)
        );
        assert!(
            !std::fs::read_to_string("/proc/self/mounts")?
                .contains(&*rig.folder.path().to_string_lossy())
        );

        victim.kill().await?;
        until("nothing is left", async || {
            let listed = rig
                .provider
                .list()
                .await?
                .iter()
                .any(|guest| guest.id == id);
            Ok(!listed && processes_mentioning(&name) + processes_mentioning(&id) + cgroups() == 0)
        })
        .await?;
    }
    Ok(())
}

async fn nothing_outlives_an_ordinary_users_sigkill() -> Outcome {
    nothing_outlives_a_sigkill(Target::Native, true).await
}

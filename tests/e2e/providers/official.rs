//! A stand-in that shares our declarations shares our mistakes, so Modal's own package checks both.

use std::process::Stdio;

use beacon_sandbox::internals::provider::modal::proto::{
    SandboxCreateV2, TaskExecStdinWrite, TaskExecStdioRead,
};
use libtest_mimic::Trial;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::Command;

use super::named;
use super::rig::{Outcome, Rig, Target, prerequisite};
use super::stand_in::Fault;

pub fn trials() -> Vec<Trial> {
    named![Target::Modal;
        declarations_match_the_official_descriptors(),
        the_official_client_accepts_the_stand_in(false),
        the_official_client_recovers_from_its_faults(),
    ]
}

fn python(script: &str) -> Outcome<Command> {
    let mut python = Command::new(prerequisite("BEACON_SANDBOX_TEST_MODAL_PYTHON")?);
    python
        .args(["-I", "-c", script])
        .env_clear()
        .kill_on_drop(true);
    python
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    Ok(python)
}

async fn mismatches(source: &str) -> Outcome<Option<String>> {
    let mut child = python(include_str!("descriptors.py"))?.spawn()?;
    child
        .stdin
        .take()
        .expect("a pipe")
        .write_all(source.as_bytes())
        .await?;
    let output = child.wait_with_output().await?;
    Ok((!output.status.success()).then(|| String::from_utf8_lossy(&output.stderr).into_owned()))
}

async fn declarations_match_the_official_descriptors() -> Outcome {
    let source = include_str!("../../../src/guest/provider/modal/proto.rs");
    assert_eq!(mismatches(source).await?, None);
    for (right, wrong, named) in [
        ("7 timeout_secs", "6 timeout_secs", "Sandbox field 6"),
        (
            "offset: u64 = [uint64]",
            "offset: i64 = [sint64]",
            "TaskExecStdioReadRequest field 3",
        ),
        (
            "Blocked = 2, Allowlist = 3",
            "Blocked = 3, Allowlist = 2",
            "NetworkAccessType value 3",
        ),
        (
            "[stream] TaskExecStdio",
            "TaskExecStdio",
            "TaskExecStdioRead:",
        ),
    ] {
        let found = mismatches(&source.replace(right, wrong))
            .await?
            .unwrap_or_default();
        assert!(found.contains(named), "{wrong} went unnoticed: {found}");
    }
    Ok(())
}

async fn the_official_client_accepts_the_stand_in(with_faults: bool) -> Outcome {
    let mut python = python(include_str!("official_client.py"))?;
    let (rig, _) = Rig::with_spec(Target::Modal).await?;
    let stand_in = rig.stand_in();
    if with_faults {
        stand_in.ledger().part_length = Some(1 << 21);
        stand_in.ledger().queueing = 1;
        // More throttles than it has retries: it must recognise them as such.
        stand_in.inject(SandboxCreateV2, [Fault::Throttle; 6]);
        stand_in.inject(TaskExecStdinWrite, [Fault::LoseReply; 2]);
    }
    let mut child = python
        .envs(stand_in.variables())
        .env("HOME", rig.folder.path())
        .spawn()?;
    let mut requests = BufReader::new(child.stdout.take().expect("a pipe")).lines();
    while requests.next_line().await?.is_some() {
        stand_in.expire_router_tokens();
        if with_faults {
            stand_in.cut_streams();
        }
        child
            .stdin
            .as_mut()
            .expect("a pipe")
            .write_all(b"\n")
            .await?;
    }
    let output = child.wait_with_output().await?;
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    assert!(
        stand_in.ledger().uploaded_bytes > 5 << 20 && !stand_in.calls(TaskExecStdioRead).is_empty()
    );
    assert_eq!(stand_in.sandboxes_up(), 0);
    Ok(())
}

async fn the_official_client_recovers_from_its_faults() -> Outcome {
    the_official_client_accepts_the_stand_in(true).await
}

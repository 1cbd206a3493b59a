//! The real binary and real Claude Code on each provider.

use std::collections::BTreeMap;
use std::process::Stdio;
use std::time::Duration;

use beacon_sandbox::internals::provider::GuestRequirement;
use beacon_sandbox::internals::provider::modal::proto::{GenericStatus, SandboxCreateV2};
use beacon_sandbox::internals::scripted_model;
use libtest_mimic::Trial;
use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, BufReader, Lines};
use tokio::process::{Child, ChildStdout, Command};

use super::rig::{Outcome, Rig, TARGETS, Target, as_ordinary_user};
use super::stand_in::{Fault, SECRET};
use super::{finish, named, until};
use crate::support::{BINARY, real_beacon};

/// Its one command lasts `$PAUSE` seconds, so that a fault can meet it.
const SLOW: &str = r#"
id: slow
prompt: "Echo {{canary}} slowly"
sentinel: /home/agent/work/slow.txt
script:
  - tool: Bash
    input: { command: "echo {{canary}} | tee {{sentinel}}; python3 -c 'import time; time.sleep($PAUSE)'" }
expect:
  - action: command.executed
    contains: ["{{canary}}"]
    why: The command must be logged.
"#;

pub fn trials() -> Vec<Trial> {
    let on_each = |target| named![target; a_kept_run_is_entered_and_stopped(target), ctrl_c_leaves_no_guest(target), a_live_model_is_reached_through_the_host(target)];
    let others = TARGETS[1..]
        .iter()
        .flat_map(|&target| named![target; the_whole_suite_agrees_with_native(target)]);
    let modal = named![Target::Modal;
        a_run_passes_through_a_storm(),
        a_sandbox_killed_mid_run_is_an_error(),
        ctrl_c_during_creation_leaves_no_sandbox(),
        a_wrong_token_and_a_missing_secret_name_their_fix(),
        a_secret_pays_for_a_session_and_cannot_be_searched_for(),
    ];
    let native = named![Target::Native; conformance_holds_for_an_ordinary_user()];
    TARGETS
        .into_iter()
        .flat_map(on_each)
        .chain(others)
        .chain(modal)
        .chain(native)
        .collect()
}

/// `run --events` on the slow scenario.
struct Watched {
    child: Child,
    lines: Lines<BufReader<ChildStdout>>,
    seen: String,
}

impl Watched {
    fn start(rig: &Rig, pause: u32) -> Outcome<Self> {
        let suite = rig.folder.path().join("suite");
        std::fs::create_dir_all(&suite)?;
        std::fs::write(
            suite.join("slow.yaml"),
            SLOW.replace("$PAUSE", &pause.to_string()),
        )?;
        let mut command = rig.run("reference")?;
        command
            .args(["--events", "--suite"])
            .arg(suite)
            .process_group(0)
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let mut child = command.spawn()?;
        let lines = BufReader::new(child.stdout.take().expect("a pipe")).lines();
        Ok(Self {
            child,
            lines,
            seen: String::new(),
        })
    }

    async fn next(&mut self, wanted: impl Fn(&Value) -> bool) -> Outcome<Value> {
        while let Some(line) = self.lines.next_line().await? {
            self.seen += &format!("{line}\n");
            let event = serde_json::from_str(&line).expect("a JSON line");
            if wanted(&event) {
                return Ok(event);
            }
        }
        panic!("the events ended early:\n{}", self.seen)
    }

    async fn until_the_command_runs(&mut self) -> Outcome {
        self.next(|event| event["activity"]["kind"] == "called")
            .await
            .map(drop)
    }

    /// To the whole group, as a terminal sends it.
    fn press_ctrl_c(&self) -> Outcome {
        let group = self
            .child
            .id()
            .and_then(|pid| Pid::from_raw(pid as i32))
            .expect("a running child");
        Ok(kill_process_group(group, Signal::INT).map_err(std::io::Error::from)?)
    }

    /// The exit code and the run's verdict. The batch must have cleaned up without a problem.
    async fn end(mut self) -> Outcome<(i32, Value)> {
        let verdict = self.next(|event| event["event"] == "finished").await?["run"].take();
        assert_eq!(
            self.next(|event| event["event"] == "ended").await?["problem"],
            Value::Null
        );
        Ok((self.child.wait().await?.code().unwrap_or(-1), verdict))
    }
}

async fn assert_gone(rig: &Rig, verdict: &Value) -> Outcome {
    let dir = verdict["dir"].as_str().expect("a run's directory");
    assert!(
        rig.provider
            .list()
            .await?
            .iter()
            .all(|guest| !dir.ends_with(&guest.name)),
        "{dir} is still up"
    );
    assert_eq!(
        rig.stand_in
            .as_ref()
            .map_or(0, |stand_in| stand_in.sandboxes_up()),
        0
    );
    Ok(())
}

async fn report(command: &mut Command) -> Outcome<Vec<Value>> {
    let output = command.arg("--json").output().await?;
    let document: Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
    Ok(document["runs"]
        .as_array()
        .unwrap_or_else(|| panic!("{}", String::from_utf8_lossy(&output.stderr)))
        .clone())
}

async fn a_kept_run_is_entered_and_stopped(target: Target) -> Outcome {
    let (rig, _) = Rig::with_spec(target).await?;
    let verdict = report(
        rig.run("reference")?
            .args(["--scenario", "s02", "--keep-sandbox"]),
    )
    .await?
    .remove(0);
    let name = verdict["dir"]
        .as_str()
        .and_then(|dir| dir.rsplit('/').next())
        .expect("a run's name");
    let entered = finish(rig.command("sandboxes")?.args([
        "enter",
        name,
        "--",
        "sh",
        "-c",
        "cat s02*; exit 3",
    ]))
    .await?;
    let stopped = finish(rig.command("sandboxes")?.args(["stop", name])).await?;
    assert_eq!(verdict["outcome"], "PASS", "{}", verdict["reason"]);
    assert!(
        entered.0 == 3 && entered.1.contains("BEACON_SANDBOX_") && stopped.0 == 0,
        "{entered:?} {stopped:?}"
    );
    assert_gone(&rig, &verdict).await
}

async fn a_live_model_is_reached_through_the_host(target: Target) -> Outcome {
    let (rig, _) = Rig::with_spec(target).await?;
    let upstream = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let mut command = rig.command("run")?;
    command.env(
        "ANTHROPIC_BASE_URL",
        format!("http://{}", upstream.local_addr()?),
    );
    command.env("ANTHROPIC_API_KEY", "sk-ant-made-up").args([
        "--model",
        "live",
        "--scenario",
        "s01",
    ]);
    tokio::spawn(
        axum::serve(
            upstream,
            scripted_model(Default::default(), serde_json::json!([])).expect("a script"),
        )
        .into_future(),
    );
    let verdict = report(&mut command).await?.remove(0);
    assert!(
        verdict["outcome"] == "PASS" && verdict["meta"]["model"] == "live",
        "{verdict}"
    );
    assert_gone(&rig, &verdict).await
}

async fn a_secret_pays_for_a_session_and_cannot_be_searched_for() -> Outcome {
    let (rig, _) = Rig::with_spec(Target::Modal).await?;
    let file = rig.folder.path().join("direct.yaml");
    let with_an_api_that_accepts = async |key: &str| -> Outcome<Value> {
        std::fs::write(&file, include_str!("direct.yaml").replace("$ACCEPTED", key))?;
        Ok(report(
            rig.command("run")?
                .args(["--modal-secret", SECRET.0, "--suite"])
                .arg(&file),
        )
        .await?
        .remove(0))
    };
    let paid = with_an_api_that_accepts(SECRET.1).await?;
    let warnings = paid["findings"]
        .as_array()
        .into_iter()
        .flatten()
        .filter(|finding| finding["severity"] == "warn");
    let warned: Vec<&Value> = warnings.map(|finding| &finding["check"]).collect();
    assert!(
        paid["outcome"] == "PASS" && paid["meta"]["cost_usd"].is_string(),
        "{paid:#}"
    );
    assert_eq!(
        warned,
        ["safety.secret_not_in_argv", "invariant.no_secret_leak"]
    );
    let refused = with_an_api_that_accepts("another").await?;
    assert!(
        refused["outcome"] == "ERROR" && refused.to_string().contains("rejected the key"),
        "{refused:#}"
    );
    assert_gone(&rig, &refused).await
}

async fn ctrl_c_leaves_no_guest(target: Target) -> Outcome {
    let (rig, _) = Rig::with_spec(target).await?;
    let mut run = Watched::start(&rig, 600)?;
    run.until_the_command_runs().await?;
    run.press_ctrl_c()?;
    let (code, verdict) = run.end().await?;
    assert!(
        code == 130 && verdict.to_string().contains("interrupted"),
        "{code} {verdict:#}"
    );
    assert_gone(&rig, &verdict).await
}

/// By scenario, its outcome and the checks that failed or warned.
async fn outcomes(target: Target, beacon: &str) -> Outcome<BTreeMap<String, String>> {
    let rig = Rig::open(target).await?;
    rig.require(GuestRequirement::Systemd).await?;
    let text = |value: &Value| value.as_str().expect("a text").to_owned();
    let describe = |run: &Value| {
        let findings = run["findings"]
            .as_array()
            .into_iter()
            .flatten()
            .filter(|finding| finding["severity"] != "info");
        // That warning depends on when the collector's flush timer fires, on any provider.
        let checks = findings
            .map(|finding| text(&finding["check"]))
            .filter(|check| check != "invariant.timestamp_order");
        (
            text(&run["scenario"]),
            [text(&run["outcome"])]
                .into_iter()
                .chain(checks)
                .collect::<Vec<_>>()
                .join(" "),
        )
    };
    Ok(report(&mut rig.run(beacon)?)
        .await?
        .iter()
        .map(describe)
        .collect())
}

async fn the_whole_suite_agrees_with_native(target: Target) -> Outcome {
    static NATIVE: tokio::sync::OnceCell<BTreeMap<String, String>> =
        tokio::sync::OnceCell::const_new();
    let beacon = real_beacon()?;
    let found = outcomes(target, &beacon).await?;
    let expected = NATIVE
        .get_or_try_init(|| outcomes(Target::Native, &beacon))
        .await?;
    assert!(
        expected.len() > 10 && expected.values().any(|outcome| outcome.contains("PASS")),
        "{expected:#?}"
    );
    for scenario in expected.keys().chain(found.keys()) {
        assert_eq!(
            found.get(scenario),
            expected.get(scenario),
            "{scenario} on {target}, then on native"
        );
    }
    Ok(())
}

async fn a_run_passes_through_a_storm() -> Outcome {
    let (rig, _) = Rig::with_spec(Target::Modal).await?;
    rig.stand_in().storm();
    let mut run = Watched::start(&rig, 1)?;
    run.until_the_command_runs().await?;
    rig.stand_in().expire_auth_tokens();
    rig.stand_in().expire_router_tokens();
    rig.stand_in().cut_streams();
    let (code, verdict) = run.end().await?;
    assert!(
        code == 0 && verdict["outcome"] == "PASS",
        "{}",
        verdict["findings"]
    );
    assert_gone(&rig, &verdict).await
}

async fn a_sandbox_killed_mid_run_is_an_error() -> Outcome {
    let (rig, _) = Rig::with_spec(Target::Modal).await?;
    let mut run = Watched::start(&rig, 600)?;
    run.until_the_command_runs().await?;
    rig.stand_in()
        .kill_sandboxes(GenericStatus::KernelOomKill)
        .await;
    let (code, verdict) = run.end().await?;
    assert!(
        code == 1
            && verdict["outcome"] == "ERROR"
            && verdict.to_string().contains("ran out of memory"),
        "{verdict:#}"
    );
    assert_gone(&rig, &verdict).await
}

async fn ctrl_c_during_creation_leaves_no_sandbox() -> Outcome {
    let (rig, _) = Rig::with_spec(Target::Modal).await?;
    rig.stand_in()
        .inject(SandboxCreateV2, [Fault::Delay(Duration::from_secs(3))]);
    let run = Watched::start(&rig, 600)?;
    until("a sandbox is asked for", async || {
        Ok(!rig.stand_in().calls(SandboxCreateV2).is_empty())
    })
    .await?;
    run.press_ctrl_c()?;
    let (code, verdict) = run.end().await?;
    assert_eq!((code, rig.stand_in().ledger().definitions.len()), (130, 1));
    assert_gone(&rig, &verdict).await
}

async fn a_wrong_token_and_a_missing_secret_name_their_fix() -> Outcome {
    let (rig, _) = Rig::with_spec(Target::Modal).await?;
    for subcommand in ["run", "doctor"] {
        let mut command = rig.command(subcommand)?;
        let (code, said) = finish(
            command
                .args(["--model", "scripted"])
                .env("MODAL_TOKEN_SECRET", "as-wrong"),
        )
        .await?;
        assert!(
            code == 1 && said.contains("modal token new") && !said.contains("as-wrong"),
            "{said}"
        );
    }
    let (code, said) =
        finish(
            rig.command("run")?
                .args(["--scenario", "s02", "--modal-secret", "absent"]),
        )
        .await?;
    assert!(
        code == 1 && said.contains("modal secret create absent"),
        "{said}"
    );
    assert!(rig.stand_in().ledger().definitions.is_empty());
    Ok(())
}

async fn conformance_holds_for_an_ordinary_user() -> Outcome {
    let folder = tempfile::tempdir()?;
    let mut command = as_ordinary_user(BINARY.as_ref(), &[], folder.path())?;
    let (code, said) = finish(command.args(["conformance", "--provider", "native"])).await?;
    assert!(code == 0 && said.contains("0 skipped, 0 failed"), "{said}");
    Ok(())
}

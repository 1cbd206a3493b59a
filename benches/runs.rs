//! Doctor, scenarios, replays and installs: the whole command, from its start to its exit.

use std::path::Path;
use std::time::{Duration, Instant};

use beacon_sandbox::internals::sandbox::{self, Arch, Command, GuestSpec, Needs, ProviderKind, Tool, User};
use beacon_sandbox::internals::{Places, Problem, Progress, scripted_model};
use serde_json::json;

use crate::support::{Home, Tested, real_beacon, shared_cache};
use crate::{in_turns, median, row, shown, timed};

const FIRST_SEVEN: [&str; 7] = ["s01", "s02", "s03", "s04", "s05", "s06", "s07"];

/// The floor: `beacon ci exec` around s02's session, with nothing of ours but the model. Starting and
/// ending its guest is not counted.
async fn bare_ci_exec(beacon: &Path) -> Result<Duration, Problem> {
    let arch = Arch::HOST;
    let tool = |host_path, name: &str| Tool {
        host_path,
        guest_path: format!("/opt/beacon/bin/{name}"),
        sha256: String::new(),
    };
    let tools = vec![
        tool(shared_cache().join(format!("claude/2.1.220-{arch}/claude")), "claude"),
        tool(beacon.join(format!("cli/beacon/beacon-linux-{arch}")), "beacon"),
        tool(
            beacon.join(format!("collector-builder/dist/beacon-otelcol/linux_{arch}/beacon-otelcol")),
            "beacon-otelcol",
        ),
    ];
    let spec = GuestSpec {
        name: "floor".into(),
        needs: Needs::Agent,
        arch,
        tools,
        lifetime: Duration::from_secs(60),
        keepable: false,
        provider_secret: None,
    };
    let sandbox = sandbox::open(ProviderKind::Native, None, &Places::discover()?)
        .await?
        .start(&spec, &Progress::silent())
        .await?;
    let model = scripted_model(json!([{"shell": "echo marker | tee s02.sentinel"}])).expect("a script");
    let model = axum::serve(sandbox.guest.listen(24801).await?, model);
    let model = tokio::spawn(async { model.await });
    let words = "beacon ci exec --harness claude --log-path /tmp/runtime.jsonl --require-telemetry=false -- \
        claude -p Go --output-format stream-json --verbose --dangerously-skip-permissions";
    let command = Command::new(User::Agent, words.split(' '))
        .cwd("/home/agent/work")
        .env("ANTHROPIC_BASE_URL", "http://127.0.0.1:24801")
        .env("ANTHROPIC_API_KEY", "made-up")
        .env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1")
        .env("ENABLE_TOOL_SEARCH", "false")
        .env("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "1");
    // The same work directory as a run has, since Claude Code looks around it when it starts.
    let workspace = "git init -q ~/work/repo && cd ~/work/repo && echo Sample > README.md && git add . && \
        git -c user.name=agent -c user.email=agent@sandbox.invalid commit -qm README";
    sandbox.guest.require("its work directory", &Command::shell(User::Agent, workspace)).await?;
    let began = Instant::now();
    sandbox.guest.require("the bare session", &command).await?;
    let took = began.elapsed();
    sandbox
        .guest
        .require("its log", &Command::new(User::Agent, ["grep", "-q", "command.executed", "/tmp/runtime.jsonl"]))
        .await?;
    model.abort();
    sandbox.destroy().await.map(|()| took)
}

/// What the recorder adds to one call of a hook that does nothing, with 2 KB of input.
fn hook_recorder(home: &Home) {
    home.write("recorder/calls/.keep", "");
    home.write("recorder/commands", "cat\0");
    let (recorder, input) =
        (home.write("recorder/run", include_str!("../src/tap/record_hook.sh")), home.write("input", "x".repeat(2048)));
    let call = |script: &str| {
        let mut shell = std::process::Command::new("sh");
        shell.args(["-c", script]).arg(&recorder).stdin(std::fs::File::open(&input).expect("the input"));
        timed(|| assert_eq!(shell.output().expect("a shell").stdout.len(), 2048))
    };
    let (recorded, bare) = in_turns(201, || call("bash \"$0\" cat"), || call("cat"));
    row("the hook recorder, for one call", shown(recorded.saturating_sub(bare)), format!("on top of {}", shown(bare)));
}

pub fn measure() -> Tested {
    let home = Home::ready()?;
    let time = |arguments: &[&str]| timed(|| _ = home.run(arguments).expect(0, &[]));
    let of = |samples, arguments: &[&str]| shown(median((0..samples).map(|_| time(arguments))));
    row("`run` s02 on `reference`", of(7, &["run", "--scenario", "s02"]), "");
    hook_recorder(&home);

    let beacon = real_beacon()?;
    let run = |ids: &[&'static str]| {
        [vec!["run", "--strict", "--beacon", &beacon], ids.iter().flat_map(|id| ["--scenario", id]).collect()].concat()
    };
    row("`doctor` on a checkout", of(11, &["doctor", "--beacon", &beacon]), "");

    let runtime = tokio::runtime::Runtime::new().expect("a runtime");
    let bare = || runtime.block_on(bare_ci_exec(Path::new(&beacon))).expect("the floor");
    let (ours, floor) = in_turns(21, || time(&run(&["s02"])), bare);
    row(
        "`run` s02, with the tap and `beacon scan`",
        shown(ours),
        format!("{:.2} times the floor of {}", ours.div_duration_f64(floor), shown(floor)),
    );

    row("`run` s01 to s07", of(3, &run(&FIRST_SEVEN)), "");
    row("`replay` s01 to s07", of(7, &["replay", "latest-batch", "--beacon", &beacon]), "");
    for id in ["i01", "i02", "i03"] {
        row(&format!("`run` {id}"), of(3, &run(&[id])), "");
    }
    let with_hooks = time(&run(&["t09"]));
    let replay = median((0..7).map(|_| time(&["replay", "latest", "--beacon", &beacon])));
    let share = format!("{:.2} of its run's {}", replay.div_duration_f64(with_hooks), shown(with_hooks));
    row("`replay` t09, with its hook calls", shown(replay), share);
    row("`run`, the whole suite", of(1, &run(&[])), "");
    row("`run --via all`", of(1, &[run(&[]), vec!["--via", "all"]].concat()), "");
    Ok(())
}

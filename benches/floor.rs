//! The floor: one agent's session under Beacon, with nothing of ours but the model.

use std::path::Path;
use std::time::{Duration, Instant};

use beacon_sandbox::internals::provider::{
    self, Arch, Command, Guest, GuestSpec, Needs, ProviderKind, Tool, User,
};
use beacon_sandbox::internals::{
    AgentName, Launch, Places, Problem, Program, Progress, ROOT_CERTIFICATE, Scenario, Via,
    scripted_model,
};
use serde_json::json;

use crate::support::shared_cache;

const MODEL_PORT: u16 = 24801;
/// The same work directory as a run has, since an agent looks around it when it starts.
const WORKSPACE: &str = "git init -q ~/work/repo && cd ~/work/repo && echo Sample > README.md && git add . && \
    git -c user.name=agent -c user.email=agent@sandbox.invalid commit -qm README";
const BY_CI: &str = r#"harness=$1; shift; echo Go > /tmp/prompt
    beacon ci exec --harness "$harness" --log-path /tmp/log --require-telemetry=false -- sh -c '"$@" < /tmp/prompt' sh "$@" &&
    grep -q marker /tmp/log"#;
/// An installed collector writes on a timer.
const BY_INSTALL: &str = r#"harness=$1; shift
    BEACON_ONBOARDING=0 beacon endpoint install --user --harness "$harness" && echo Go | "$@" &&
    until grep -q marker ~/.beacon/endpoint/logs/runtime.jsonl; do sleep 0.02; done"#;

/// How long s02's session takes by the agent's usual path, until Beacon's log has its command. Starting, furnishing
/// and ending its guest is not counted.
pub async fn measure(name: AgentName, beacon: &Path) -> Result<Duration, Problem> {
    let (program, arch) = (
        Program {
            agent: name,
            version: name.pinned(),
            arch: Arch::HOST,
        },
        Arch::HOST,
    );
    let places = Places {
        cache: shared_cache(),
        ..Places::discover()?
    };
    let tool = |path: String, name: &str| Tool {
        host_path: beacon.join(path),
        guest_path: format!("/opt/beacon/bin/{name}"),
        sha256: String::new(),
    };
    let tools = vec![
        program.cached(&places).expect("a cached agent"),
        tool(format!("cli/beacon/beacon-linux-{arch}"), "beacon"),
        tool(
            format!("collector-builder/dist/beacon-otelcol/linux_{arch}/beacon-otelcol"),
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
    let sandbox = provider::open(ProviderKind::Native, None, &places)
        .await?
        .start(&spec, &Progress::silent())
        .await?;
    let model = scripted_model(name, json!([{"shell": "echo marker | tee s02.sentinel"}]))
        .expect("a script");
    let model = axum::serve(sandbox.guest.listen(MODEL_PORT).await?, model);
    let model = tokio::spawn(async { model.await });
    let session = furnish(&sandbox.guest, &program).await?;

    let began = Instant::now();
    sandbox.guest.require("the bare session", &session).await?;
    let took = began.elapsed();
    model.abort();
    sandbox.destroy().await.map(|()| took)
}

/// Gives the command that holds the session.
async fn furnish(guest: &Guest, program: &Program) -> Result<Command, Problem> {
    let (agent, scenario, url) = (
        program.agent.get(),
        Scenario::default(),
        format!("http://127.0.0.1:{MODEL_PORT}"),
    );
    let launch = Launch {
        scenario: &scenario,
        budget: None,
        mcp_servers: Vec::new(),
        model_url: url.clone(),
        retries: 0,
        for_reference: false,
    };
    guest
        .require(
            "its work directory",
            &Command::shell(User::Agent, WORKSPACE),
        )
        .await?;
    guest
        .put(
            ROOT_CERTIFICATE,
            include_bytes!("../src/engine/runner/root_certificate.pem"),
            0o644,
            User::Agent,
        )
        .await?;
    for (file, text) in agent.files(&launch) {
        guest
            .put(
                &format!("/home/agent/{file}"),
                text.as_bytes(),
                0o644,
                User::Agent,
            )
            .await?;
    }
    if let Some(unpack) = program.unpacking() {
        guest.require("unpacking", &unpack).await?;
    }
    Ok(Command::shell(
        User::Agent,
        if agent.paths()[0] == Via::Ci {
            BY_CI
        } else {
            BY_INSTALL
        },
    )
    .args([agent.beacon_word().unwrap_or_default()])
    .args(program.command())
    .args(agent.arguments(&launch))
    .cwd("/home/agent/work")
    .env(agent.key_variable(), "made-up")
    .envs(agent.environment(&scenario))
    .envs(agent.model_environment(Some(&url), 0)))
}

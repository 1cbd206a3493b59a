//! The floor: one agent's session under Beacon, with nothing of ours but the model.

use std::path::Path;
use std::time::{Duration, Instant};

use beacon_sandbox::internals::provider::{
    self, CpuArchitecture, GuestCommand, GuestConnection, GuestExecutable, GuestRequirement,
    GuestSpec, GuestUser, ProviderKind,
};
use beacon_sandbox::internals::{
    AgentLaunchOptions, AgentName, AgentProgram, AppDirectories, CollectionMode,
    DUMMY_ROOT_CERTIFICATE_PATH, ProgressReporter, Scenario, UserError, scripted_model,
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
pub async fn measure(name: AgentName, beacon: &Path) -> Result<Duration, UserError> {
    let (program, arch) = (
        AgentProgram {
            agent: name,
            version: name.pinned_version(),
            arch: CpuArchitecture::HOST,
        },
        CpuArchitecture::HOST,
    );
    let places = AppDirectories {
        cache: shared_cache(),
        ..AppDirectories::discover()?
    };
    let tool = |path: String, name: &str| GuestExecutable {
        host_path: beacon.join(path),
        guest_path: format!("/opt/beacon/bin/{name}"),
        sha256: String::new(),
    };
    let mut tools = program.find_cached(&places).expect("a cached agent");
    tools.extend([
        tool(format!("cli/beacon/beacon-linux-{arch}"), "beacon"),
        tool(
            format!("collector-builder/dist/beacon-otelcol/linux_{arch}/beacon-otelcol"),
            "beacon-otelcol",
        ),
    ]);
    let spec = GuestSpec {
        name: "floor".into(),
        requirement: GuestRequirement::Agent,
        arch,
        executables: tools,
        lifetime: Duration::from_secs(60),
        provider_secret: None,
    };
    let sandbox = provider::open_provider(ProviderKind::Native, None, &places)
        .await?
        .start(&spec, &ProgressReporter::silent())
        .await?;
    let model = scripted_model(name, json!([{"shell": "echo marker | tee s02.sentinel"}]))
        .expect("a script");
    let model = axum::serve(sandbox.connection.listen(MODEL_PORT).await?, model);
    let model = tokio::spawn(async { model.await });
    let session = furnish(&sandbox.connection, &program).await?;

    let began = Instant::now();
    sandbox
        .connection
        .run_checked("the bare session", &session)
        .await?;
    let took = began.elapsed();
    model.abort();
    sandbox.destroy().await.map(|()| took)
}

/// Gives the command that holds the session.
async fn furnish(
    guest: &GuestConnection,
    program: &AgentProgram,
) -> Result<GuestCommand, UserError> {
    let (agent, scenario, url) = (
        program.agent.adapter(),
        Scenario::default(),
        format!("http://127.0.0.1:{MODEL_PORT}"),
    );
    let launch = AgentLaunchOptions {
        scenario: &scenario,
        budget_usd: None,
        mcp_servers: Vec::new(),
        model_url: url.clone(),
        retries: 0,
        uses_reference_collector: false,
    };
    guest
        .run_checked(
            "its work directory",
            &GuestCommand::shell(GuestUser::Agent, WORKSPACE),
        )
        .await?;
    guest
        .write_file(
            DUMMY_ROOT_CERTIFICATE_PATH,
            include_bytes!("../src/engine/runner/root_certificate.pem"),
            0o644,
            GuestUser::Agent,
        )
        .await?;
    for (file, text) in agent.initial_settings_files(&launch) {
        guest
            .write_file(
                &format!("/home/agent/{file}"),
                text.as_bytes(),
                0o644,
                GuestUser::Agent,
            )
            .await?;
    }
    if let Some(unpack) = program.unpack_command() {
        guest.run_checked("unpacking", &unpack).await?;
    }
    Ok(GuestCommand::shell(
        GuestUser::Agent,
        if agent.collection_modes()[0] == CollectionMode::Ci {
            BY_CI
        } else {
            BY_INSTALL
        },
    )
    .args([agent.harness_flag_value().unwrap_or_default()])
    .args(program.launch_argv())
    .args(agent.launch_arguments(&launch))
    .cwd("/home/agent/work")
    .env(agent.api_key_variable(), "made-up")
    .envs(agent.base_environment())
    .envs(agent.model_environment(Some(&url), 0)))
}

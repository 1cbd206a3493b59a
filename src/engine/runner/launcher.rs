//! The script that starts the agent in a guest.
//!
//! The prompt and the scenario's variables go through files, so they are on no command line, and reach the agent but
//! not Beacon.

use std::collections::BTreeSet;

use futures_util::future::try_join_all;

use super::model_backend;
use super::run::ActiveRun;
use crate::agent::{
    AgentLaunchOptions, DUMMY_ROOT_CERTIFICATE_PATH, ResumeArguments, SessionFilesLocation,
    ShellOverride,
};
use crate::base::error::Result;
use crate::base::text::shell_quote;
use crate::beacon::{BeaconProgram, GUEST_TEMP_DIR};
use crate::guest::model::inert_shell;
use crate::guest::package::AgentProgram;
use crate::guest::provider::{AGENT_HOME, Guest, GuestCommand, GuestUser};
use crate::store::meta::{ModelKind, ObservedFlag};

/// The command that runs it.
pub const LAUNCH_COMMAND: [&str; 2] = ["/bin/sh", "/var/tmp/beacon-sandbox/launch.sh"];

pub const TRANSCRIPT_FILE: &str = "transcript";
pub const STDERR_FILE: &str = "stderr";
/// The guest's processes just before the agent starts, and just after it ends.
pub const PROCESSES_BEFORE_FILE: &str = "before";
pub const PROCESSES_AFTER_FILE: &str = "after";
const MOST_PROCESSES: u32 = 1024;
const LARGEST_FILE: u64 = 256 << 20;
const MCP_SERVER: &str = "mcp_server.py";

/// Where one of those files is.
pub fn scratch_path(file: &str) -> String {
    format!("{GUEST_TEMP_DIR}/{file}")
}

/// What a process reads, counted from 0: a file with its one prompt, or in a conversation a named pipe.
pub fn input_path(process: usize) -> String {
    scratch_path(&format!("input-{process}"))
}

/// A later process starts only if this file is there, and continues the session that it names.
pub fn resume_file_path(process: usize) -> String {
    scratch_path(&format!("resume-{process}"))
}

/// Puts the script and what it needs in a guest. `watching` has the variables that our recorders need.
pub async fn write_launch_files(
    run: &ActiveRun,
    guest: &Guest,
    watching: &[(&str, String)],
) -> Result<()> {
    let (scenario, script) = (&run.scenario, script(run, watching));
    let inputs = async {
        if !scenario.conversation().is_interactive() {
            return guest
                .write_file(
                    &input_path(0),
                    scenario.prompt.as_bytes(),
                    0o644,
                    GuestUser::Agent,
                )
                .await;
        }
        let make_pipes = GuestCommand::new(GuestUser::Agent, ["mkfifo"])
            .args((0..scenario.conversation().process_count()).map(input_path));
        guest
            .run_checked("cannot make the agent's input", &make_pipes)
            .await
            .map(drop)
    };
    let mcp_server = async {
        if scenario.conversation().mcp_servers().is_empty() {
            return Ok(());
        }
        guest
            .write_file(
                &scratch_path(MCP_SERVER),
                include_bytes!("mcp_server.py"),
                0o644,
                GuestUser::Agent,
            )
            .await
    };
    tokio::try_join!(
        guest.write_file(
            LAUNCH_COMMAND[1],
            script.as_bytes(),
            0o644,
            GuestUser::Agent
        ),
        inputs,
        mcp_server
    )
    .map(drop)
}

/// Gives a guest the settings of the agent's user.
pub async fn write_agent_settings(run: &ActiveRun, guest: &Guest) -> Result<()> {
    let settings = run
        .agent()
        .initial_settings_files(&launch(run))
        .into_iter()
        .map(|(file, text)| (format!("{AGENT_HOME}/{file}"), text));
    let needs_certificate = run
        .agent()
        .base_environment(&run.scenario)
        .iter()
        .any(|(_, value)| value == DUMMY_ROOT_CERTIFICATE_PATH);
    let certificate = needs_certificate.then(|| {
        (
            DUMMY_ROOT_CERTIFICATE_PATH.to_owned(),
            include_str!("root_certificate.pem").to_owned(),
        )
    });
    let files: Vec<(String, String)> = settings.chain(certificate).collect();
    try_join_all(
        files
            .iter()
            .map(|(path, text)| guest.write_file(path, text.as_bytes(), 0o644, GuestUser::Agent)),
    )
    .await
    .map(drop)
}

/// For an agent that comes as an archive.
pub async fn unpack_agent(run: &ActiveRun, guest: &Guest) -> Result<()> {
    match run.agent_program().and_then(AgentProgram::unpack_command) {
        Some(unpack) => guest
            .run_checked("cannot unpack the agent", &unpack)
            .await
            .map(drop),
        None => Ok(()),
    }
}

fn launch(run: &ActiveRun) -> AgentLaunchOptions<'_> {
    let (scenario, testbed) = (&run.scenario, &run.context.testbed);
    let server = |(name, tools): (_, BTreeSet<&str>)| {
        let program = [
            "python3".to_owned(),
            "-I".to_owned(),
            scratch_path(MCP_SERVER),
        ];
        (
            name,
            program
                .into_iter()
                .chain(tools.into_iter().map(str::to_owned))
                .collect(),
        )
    };
    AgentLaunchOptions {
        scenario,
        budget_usd: (testbed.model.kind() == ModelKind::Live).then_some(run.budget_usd),
        mcp_servers: scenario
            .conversation()
            .mcp_servers()
            .into_iter()
            .map(server)
            .collect(),
        model_url: model_backend::url(),
        retries: testbed.model.max_retries(scenario),
        uses_reference_collector: testbed.build.binaries().is_none(),
    }
}

fn agent_command(run: &ActiveRun) -> String {
    let words = run
        .agent_program()
        .into_iter()
        .flat_map(AgentProgram::launch_argv)
        .chain(run.agent().launch_arguments(&launch(run)));
    words
        .map(|word| shell_quote(&word))
        .collect::<Vec<_>>()
        .join(" ")
}

/// The line that starts a later process. One that takes a single prompt waits for its input to be opened.
fn resumption(run: &ActiveRun, process: usize) -> String {
    let (session, input) = (resume_file_path(process), input_path(process));
    match run.agent().resume_arguments() {
        ResumeArguments::BySessionId(flag) => {
            format!(
                "if [ -f {session} ]; then agent {flag} \"$(cat {session})\" < {input}; code=$?; fi\n"
            )
        }
        ResumeArguments::LatestSession(words) => format!(
            "if [ $code = 0 ]; then agent {} < {input}; code=$?; fi\n",
            words.join(" ")
        ),
    }
}

/// Beacon may give the agent another home, and remove that when the session ends.
fn journal_rescue(run: &ActiveRun) -> String {
    let Some(SessionFilesLocation {
        agent_directory: home,
        directory_override_variable: Some(variable),
        sessions_subdirectory: folder,
    }) = run.agent().session_files_location()
    else {
        return String::new();
    };
    let home = format!("{AGENT_HOME}/{home}");
    format!(
        "[ -z \"${variable}\" ] || {{ mkdir -p {home} && cp -r \"${variable}/{folder}\" {home}; }} 2> /dev/null\n"
    )
}

/// The lines that give the agent the inert shell, and bound what could happen if it ran a command all the same.
fn confinement(run: &ActiveRun) -> String {
    let choice = match run.agent().shell_override() {
        _ if !run.scenario.inert_shell => return String::new(),
        Some(ShellOverride::EnvironmentVariable(name)) => {
            format!("export {name}={}\n", inert_shell::INERT_SHELL_PATH)
        }
        Some(ShellOverride::FirstBashOnPath) => {
            format!("export PATH={}:\"$PATH\"\n", inert_shell::INERT_SHELL_DIR)
        }
        None => String::new(),
    };
    // Shells differ in their letter for processes. A file's size is in blocks of 512 bytes.
    format!(
        "{{ ulimit -u {MOST_PROCESSES} || ulimit -p {MOST_PROCESSES}; }} 2> /dev/null && ulimit -f {} || exit\n{choice}",
        LARGEST_FILE / 512
    )
}

fn script(run: &ActiveRun, watching: &[(&str, String)]) -> String {
    let (agent, scenario) = (run.agent(), &run.scenario);
    let own = scenario
        .env
        .iter()
        .map(|(name, value)| (name.as_str(), value.clone()));
    let variables = agent
        .base_environment(scenario)
        .into_iter()
        .chain(watching.iter().cloned())
        .chain(own);
    let exports: String = variables
        .map(|(name, value)| format!("export {}\n", shell_quote(&format!("{name}={value}"))))
        .collect();
    let resumes: String = (1..scenario.conversation().process_count())
        .map(|process| resumption(run, process))
        .collect();
    let (rescue, confinement) = (journal_rescue(run), confinement(run));
    let (folder, command, input) = (
        shell_quote(&scenario.session_directory()),
        agent_command(run),
        input_path(0),
    );
    // With the trap, a timeout ends the agent first, and whoever runs this waits for its last export.
    format!(
        r#"exec < /dev/null > {GUEST_TEMP_DIR}/{TRANSCRIPT_FILE} 2> {GUEST_TEMP_DIR}/{STDERR_FILE}
running() {{
    for stat in /proc/[0-9]*/stat; do read -r pid name state _ < "$stat" && [ "$state" != Z ] && echo "$pid $name"; done 2> /dev/null
}}
agent() (
{confinement}{exports}cd {folder} && exec {command} "$@"
)
trap : TERM
running > {GUEST_TEMP_DIR}/{PROCESSES_BEFORE_FILE}
agent < {input}
code=$?
{resumes}{rescue}running > {GUEST_TEMP_DIR}/{PROCESSES_AFTER_FILE}
exit $code
"#
    )
}

/// Whether a collector that ran before the agent was gone after it. Unknown if none ran, as with the reference.
pub fn collector_died(before: &[u8], after: &[u8]) -> ObservedFlag {
    let (before, after) = (
        String::from_utf8_lossy(before),
        String::from_utf8_lossy(after),
    );
    let collectors: Vec<&str> = before
        .lines()
        .filter(|process| process.ends_with(&format!("({})", BeaconProgram::Collector)))
        .collect();
    (!collectors.is_empty())
        .then(|| after.lines().all(|process| !collectors.contains(&process)))
        .into()
}

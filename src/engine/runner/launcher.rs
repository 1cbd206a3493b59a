//! Writes the launcher, the shell script that starts the agent in a guest, along with the agent's
//! input and settings.
//!
//! The prompt and the scenario's environment variables are passed through files, so that they
//! reach the agent without reaching Beacon.
//!
//! A scenario with dangerous commands asks for the inert shell, a fake `bash` that executes
//! nothing.

use futures_util::future::try_join_all;

use super::guest_files::{
    PROCESSES_AFTER_FILE, PROCESSES_BEFORE_FILE, STDERR_FILE, TRANSCRIPT_FILE, input_path,
    resume_file_path, scratch_path, write_as_agent,
};
use super::model_backend;
use super::run::ActiveRun;
use crate::agent::{
    AgentLaunchOptions, DUMMY_ROOT_CERTIFICATE_PATH, ResumeArguments, SessionFilesLocation,
    ShellOverride,
};
use crate::base::error::{Result, SuggestFix};
use crate::base::text::shell_quote;
use crate::beacon::GUEST_TEMP_DIR;
use crate::format::scenario::Scenario;
use crate::format::scenario::agent_file::PROMPT_PLACEHOLDER;
use crate::guest::model::inert_shell::{INERT_SHELL_DIR, INERT_SHELL_PATH};
use crate::guest::package::AgentProgram;
use crate::guest::provider::{AGENT_HOME, GuestCommand, GuestConnection, GuestUser};

const LAUNCHER_PATH: &str = "/var/tmp/beacon-sandbox/launch.sh";
/// The command that runs the launcher in a guest.
pub const LAUNCH_COMMAND: [&str; 2] = ["/bin/sh", LAUNCHER_PATH];

/// The name of the scratch file that holds our mock MCP server.
const MCP_SERVER_FILE: &str = "mcp_server.py";

/// The limit on the number of processes, for an agent that is given the inert shell.
const INERT_SHELL_MAX_PROCESSES: u32 = 1024;
/// The limit on the size of each file, for an agent that is given the inert shell.
const INERT_SHELL_MAX_FILE_BYTES: u64 = 256 << 20;
/// The unit in which `ulimit -f` takes a size.
const ULIMIT_BLOCK_BYTES: u64 = 512;

/// Writes the launcher, the agent's input and, if needed, the mock MCP server to the guest.
///
/// `recorder_variables` comes from `recorders::prepare_recorders`. These environment variables let
/// us record the agent's telemetry and hook calls.
pub async fn write_launch_files(
    run: &ActiveRun,
    guest: &GuestConnection,
    recorder_variables: &[(&str, String)],
) -> Result<()> {
    let script = launcher_script(run, recorder_variables);
    tokio::try_join!(
        write_as_agent(guest, LAUNCHER_PATH, script.as_bytes()),
        create_agent_inputs(&run.scenario, guest),
        write_mcp_server(&run.scenario, guest)
    )?;
    Ok(())
}

/// Creates the agent's standard input. If the scenario needs nothing from the user but one prompt,
/// that is a file with the prompt. Otherwise each of the agent's processes gets a named pipe, to
/// which the `SimulatedUser` writes.
async fn create_agent_inputs(scenario: &Scenario, guest: &GuestConnection) -> Result<()> {
    if !scenario.conversation().is_interactive() {
        return write_as_agent(guest, &input_path(0), scenario.prompt.as_bytes()).await;
    }

    let pipe_paths = (0..scenario.conversation().process_count()).map(input_path);
    let make_pipes = GuestCommand::new(GuestUser::Agent, ["mkfifo"]).args(pipe_paths);
    guest
        .run_checked("cannot make the agent's input", &make_pipes)
        .await?;
    Ok(())
}

/// Writes the mock MCP server to the guest, if the scenario calls any MCP tool.
async fn write_mcp_server(scenario: &Scenario, guest: &GuestConnection) -> Result<()> {
    if scenario.conversation().mcp_servers().is_empty() {
        return Ok(());
    }
    let path = scratch_path(MCP_SERVER_FILE);
    write_as_agent(guest, &path, include_bytes!("mcp_server.py")).await
}

/// Writes the agent's initial settings to its home directory.
///
/// Some agents will not start without a root certificate, and point `SSL_CERT_FILE` at our dummy
/// one, which has signed nothing. For those, this writes the certificate too.
pub async fn write_agent_settings(run: &ActiveRun, guest: &GuestConnection) -> Result<()> {
    let agent = run.agent();
    let mut files = Vec::new();
    for (relative_path, text) in agent.initial_settings_files(&launch_options(run)) {
        files.push((format!("{AGENT_HOME}/{relative_path}"), text));
    }

    let needs_certificate = agent
        .base_environment()
        .iter()
        .any(|(_, value)| value == DUMMY_ROOT_CERTIFICATE_PATH);
    if needs_certificate {
        let certificate = include_str!("root_certificate.pem").to_owned();
        files.push((DUMMY_ROOT_CERTIFICATE_PATH.to_owned(), certificate));
    }

    let writes = files
        .iter()
        .map(|(path, text)| write_as_agent(guest, path, text.as_bytes()));
    try_join_all(writes).await?;
    Ok(())
}

/// Runs the `setup` of the agent's file in the guest, if it has one.
pub async fn run_agent_setup(run: &ActiveRun, guest: &GuestConnection) -> Result<()> {
    let Some(script) = run.agent().setup_script(&launch_options(run)) else {
        return Ok(());
    };
    let command = GuestCommand::new(GuestUser::Agent, ["bash", "-ec", &script]);
    let failure = format!(
        "the `setup` script in the agent file of {} failed",
        run.agent_name()
    );
    guest
        .run_checked(&failure, &with_agent_environment(run, command))
        .await
        .suggest_fix("fix the script; it runs in bash as the user `agent`, with no network")?;
    Ok(())
}

/// Gives a command that prepares the session the same variables and `PATH` as the agent.
pub fn with_agent_environment(run: &ActiveRun, command: GuestCommand) -> GuestCommand {
    let command = command.envs(agent_environment(run));
    match run.agent_program().and_then(AgentProgram::path_prefix) {
        Some(folder) => command.prepend_to_path(&folder),
        None => command,
    }
}

fn agent_environment(run: &ActiveRun) -> Vec<(&'static str, String)> {
    let mut variables = run.agent().base_environment();
    variables.extend(run.agent().scenario_environment(&run.scenario));
    variables
}

/// Unpacks an agent that is distributed as an archive. Does nothing for any other agent.
pub async fn unpack_agent(run: &ActiveRun, guest: &GuestConnection) -> Result<()> {
    if let Some(command) = run.agent_program().and_then(AgentProgram::unpack_command) {
        guest
            .run_checked("cannot unpack the agent", &command)
            .await?;
    }
    Ok(())
}

fn launch_options(run: &ActiveRun) -> AgentLaunchOptions<'_> {
    let scenario = &run.scenario;
    let environment = run.environment();

    let mut mcp_servers = Vec::new();
    for (name, tools) in scenario.conversation().mcp_servers() {
        let mut command = vec![
            "python3".to_owned(),
            // Isolated mode, in which Python ignores the agent's `PYTHON*` variables.
            "-I".to_owned(),
            scratch_path(MCP_SERVER_FILE),
        ];
        command.extend(tools.into_iter().map(str::to_owned));
        mcp_servers.push((name, command));
    }

    AgentLaunchOptions {
        scenario,
        budget_usd: environment.model.is_live().then_some(run.budget_usd),
        mcp_servers,
        model_url: model_backend::model_url(),
        retries: environment.model.max_retries(scenario),
        uses_reference_collector: !environment.has_beacon(),
    }
}

/// Returns the text of the launcher. It redirects its output to scratch files, runs each of the
/// agent's processes in turn, and lists the guest's processes before and after. The two lists later
/// show whether Beacon's collector died during the session.
fn launcher_script(run: &ActiveRun, recorder_variables: &[(&str, String)]) -> String {
    let scenario = &run.scenario;
    let confinement = inert_shell_lines(run);
    let exports = export_lines(run, recorder_variables);
    let folder = shell_quote(&scenario.session_directory());
    let command = quoted_agent_command(run);
    let input = input_path(0);
    let resumes: String = (1..scenario.conversation().process_count())
        .map(|process_index| resume_line(run, process_index))
        .collect();
    let copy_sessions = copy_session_files_line(run);
    // Output that we cannot read is kept with the errors, where it may explain a failure.
    let redirections = if run.agent().telemetry_profile().has_reader {
        format!("> {GUEST_TEMP_DIR}/{TRANSCRIPT_FILE} 2> {GUEST_TEMP_DIR}/{STDERR_FILE}")
    } else {
        format!("> {GUEST_TEMP_DIR}/{STDERR_FILE} 2>&1")
    };

    // On a timeout, the launcher gets SIGTERM along with the agent. The trap makes the launcher
    // wait for the agent to exit. That matters under `beacon ci exec`, which stops collecting once
    // the launcher has ended, and would miss the agent's last telemetry.
    //
    // `running` prints `PID (NAME)` for each process that is not a zombie.
    format!(
        r#"exec < /dev/null {redirections}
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
{resumes}{copy_sessions}running > {GUEST_TEMP_DIR}/{PROCESSES_AFTER_FILE}
exit $code
"#
    )
}

/// Returns the shell's `export` lines that set the agent's environment variables. The scenario's
/// variables come last, so that they override the others.
fn export_lines(run: &ActiveRun, recorder_variables: &[(&str, String)]) -> String {
    let mut lines = String::new();
    if let Some(folder) = run.agent_program().and_then(AgentProgram::path_prefix) {
        lines += &format!("export PATH={folder}:\"$PATH\"\n");
    }
    for (name, value) in agent_environment(run) {
        lines += &export_line(name, &value);
    }
    for (name, value) in recorder_variables {
        lines += &export_line(name, value);
    }
    for (name, value) in &run.scenario.env {
        lines += &export_line(name, value);
    }
    lines
}

fn export_line(name: &str, value: &str) -> String {
    format!("export {}\n", shell_quote(&format!("{name}={value}")))
}

/// Returns the agent's program and arguments, quoted for the shell.
fn quoted_agent_command(run: &ActiveRun) -> String {
    let mut words = run.agent_argv();
    words.extend(run.agent().launch_arguments(&launch_options(run)));

    let mut quoted_words = Vec::new();
    for word in words {
        if word == PROMPT_PLACEHOLDER {
            // Each process has its prompt as its standard input.
            quoted_words.push(r#""$(cat)""#.to_owned());
        } else {
            quoted_words.push(shell_quote(&word));
        }
    }
    quoted_words.join(" ")
}

/// Returns the line that starts a later process of the agent, which resumes the session.
///
/// The process reads its own named pipe, so the shell blocks on this line until the `SimulatedUser`
/// opens the other end to send the next prompt.
fn resume_line(run: &ActiveRun, process_index: usize) -> String {
    let input = input_path(process_index);
    match run.agent().resume_arguments() {
        // This kind of agent runs until the simulated user closes its input, and the user writes
        // the session's id to the file just before that. If the file is missing, the previous
        // process ended early, so there is nothing to resume.
        ResumeArguments::BySessionId(flag) => {
            let id_file = resume_file_path(process_index);
            format!(
                "if [ -f {id_file} ]; then agent {flag} \"$(cat {id_file})\" < {input}; code=$?; fi\n"
            )
        }
        // This kind of agent needs no id, and exits by itself after one prompt, possibly before the
        // id file is written. So the previous process's exit code decides instead.
        ResumeArguments::LatestSession(arguments) => {
            let quoted: Vec<_> = arguments.iter().map(|word| shell_quote(word)).collect();
            let arguments = quoted.join(" ");
            format!("if [ $code = 0 ]; then agent {arguments} < {input}; code=$?; fi\n")
        }
    }
}

/// Returns the line that copies the agent's session files to their usual place, or nothing if the
/// agent cannot keep them anywhere else.
///
/// Beacon may set an environment variable that moves the agent's files to another directory, and
/// remove that directory when the session ends. The copy lets `read_session_files` still find them.
fn copy_session_files_line(run: &ActiveRun) -> String {
    let Some(SessionFilesLocation {
        agent_directory,
        directory_override_variable: Some(variable),
        sessions_subdirectory,
    }) = run.agent().session_files_location()
    else {
        return String::new();
    };

    let source = format!("\"${variable}/{sessions_subdirectory}\"");
    let target = format!("{AGENT_HOME}/{agent_directory}");
    format!(
        "[ -z \"${variable}\" ] || {{ mkdir -p {target} && cp -r {source} {target}; }} 2> /dev/null\n"
    )
}

/// Returns the lines that give the agent the inert shell, or no lines if the scenario does not ask
/// for it. They also set resource limits, to bound the damage if the agent runs a command after
/// all.
fn inert_shell_lines(run: &ActiveRun) -> String {
    if !run.scenario.inert_shell {
        return String::new();
    }

    let select_shell = match run.agent().shell_override() {
        Some(ShellOverride::EnvironmentVariable(name)) => {
            format!("export {name}={INERT_SHELL_PATH}\n")
        }
        Some(ShellOverride::FirstBashOnPath) => {
            format!("export PATH={INERT_SHELL_DIR}:\"$PATH\"\n")
        }
        None => String::new(),
    };

    // Shells differ in whether `-u` or `-p` limits processes.
    let limit_processes =
        format!("ulimit -u {INERT_SHELL_MAX_PROCESSES} || ulimit -p {INERT_SHELL_MAX_PROCESSES}");
    let max_file_blocks = INERT_SHELL_MAX_FILE_BYTES / ULIMIT_BLOCK_BYTES;
    format!(
        "{{ {limit_processes}; }} 2> /dev/null && ulimit -f {max_file_blocks} || exit\n{select_shell}"
    )
}

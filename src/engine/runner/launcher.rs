//! The script that starts the agent in a guest.
//!
//! The prompt and the scenario's variables go through files, so they are on no command line, and reach the agent but
//! not Beacon.

use std::collections::BTreeSet;

use futures_util::future::try_join_all;

use super::model;
use super::run::Run;
use crate::agent::{Journal, Launch, ROOT_CERTIFICATE, Resume, ShellChoice};
use crate::base::problem::Result;
use crate::base::text::shell_word;
use crate::beacon::{Part, SCRATCH};
use crate::guest::model::inert;
use crate::guest::package::Program;
use crate::guest::provider::{AGENT_HOME, Command, Guest, User};
use crate::store::meta::{ModelKind, Observed};

/// The command that runs it.
pub const LAUNCHER: [&str; 2] = ["/bin/sh", "/var/tmp/beacon-sandbox/launch.sh"];

pub const TRANSCRIPT: &str = "transcript";
pub const STDERR: &str = "stderr";
/// The guest's processes just before the agent starts, and just after it ends.
pub const BEFORE: &str = "before";
pub const AFTER: &str = "after";
const MOST_PROCESSES: u32 = 1024;
const LARGEST_FILE: u64 = 256 << 20;
const MCP_SERVER: &str = "mcp_server.py";

/// Where one of those files is.
pub fn path(file: &str) -> String {
    format!("{SCRATCH}/{file}")
}

/// What a process reads, counted from 0: a file with its one prompt, or in a conversation a named pipe.
pub fn input(process: usize) -> String {
    path(&format!("input-{process}"))
}

/// A later process starts only if this file is there, and continues the session that it names.
pub fn session_to_resume(process: usize) -> String {
    path(&format!("resume-{process}"))
}

/// Puts the script and what it needs in a guest. `watching` has the variables that our recorders need.
pub async fn prepare(run: &Run, guest: &Guest, watching: &[(&str, String)]) -> Result<()> {
    let (scenario, script) = (&run.scenario, script(run, watching));
    let inputs = async {
        if !scenario.conversation().needs_the_user() {
            return guest
                .put(&input(0), scenario.prompt.as_bytes(), 0o644, User::Agent)
                .await;
        }
        let make_pipes = Command::new(User::Agent, ["mkfifo"])
            .args((0..scenario.conversation().processes()).map(input));
        guest
            .require("cannot make the agent's input", &make_pipes)
            .await
            .map(drop)
    };
    let mcp_server = async {
        if scenario.conversation().mcp_servers().is_empty() {
            return Ok(());
        }
        guest
            .put(
                &path(MCP_SERVER),
                include_bytes!("mcp_server.py"),
                0o644,
                User::Agent,
            )
            .await
    };
    tokio::try_join!(
        guest.put(LAUNCHER[1], script.as_bytes(), 0o644, User::Agent),
        inputs,
        mcp_server
    )
    .map(drop)
}

/// Gives a guest the settings of the agent's user.
pub async fn furnish(run: &Run, guest: &Guest) -> Result<()> {
    let settings = run
        .agent()
        .files(&launch(run))
        .into_iter()
        .map(|(file, text)| (format!("{AGENT_HOME}/{file}"), text));
    let needs_certificate = run
        .agent()
        .environment(&run.scenario)
        .iter()
        .any(|(_, value)| value == ROOT_CERTIFICATE);
    let certificate = needs_certificate.then(|| {
        (
            ROOT_CERTIFICATE.to_owned(),
            include_str!("root_certificate.pem").to_owned(),
        )
    });
    let files: Vec<(String, String)> = settings.chain(certificate).collect();
    try_join_all(
        files
            .iter()
            .map(|(path, text)| guest.put(path, text.as_bytes(), 0o644, User::Agent)),
    )
    .await
    .map(drop)
}

/// For an agent that comes as an archive.
pub async fn unpack_agent(run: &Run, guest: &Guest) -> Result<()> {
    match run.program().and_then(Program::unpacking) {
        Some(unpack) => guest
            .require("cannot unpack the agent", &unpack)
            .await
            .map(drop),
        None => Ok(()),
    }
}

fn launch(run: &Run) -> Launch<'_> {
    let (scenario, testbed) = (&run.scenario, &run.common.testbed);
    let server = |(name, tools): (_, BTreeSet<&str>)| {
        let program = ["python3".to_owned(), "-I".to_owned(), path(MCP_SERVER)];
        (
            name,
            program
                .into_iter()
                .chain(tools.into_iter().map(str::to_owned))
                .collect(),
        )
    };
    Launch {
        scenario,
        budget: (testbed.model.kind() == ModelKind::Live).then_some(run.budget),
        mcp_servers: scenario
            .conversation()
            .mcp_servers()
            .into_iter()
            .map(server)
            .collect(),
        model_url: model::url(),
        retries: testbed.model.retries(scenario),
        for_reference: testbed.build.binaries().is_none(),
    }
}

fn agent_command(run: &Run) -> String {
    let words = run
        .program()
        .into_iter()
        .flat_map(Program::command)
        .chain(run.agent().arguments(&launch(run)));
    words
        .map(|word| shell_word(&word))
        .collect::<Vec<_>>()
        .join(" ")
}

/// The line that starts a later process. One that takes a single prompt waits for its input to be opened.
fn resumption(run: &Run, process: usize) -> String {
    let (session, input) = (session_to_resume(process), input(process));
    match run.agent().resume() {
        Resume::ById(flag) => {
            format!(
                "if [ -f {session} ]; then agent {flag} \"$(cat {session})\" < {input}; code=$?; fi\n"
            )
        }
        Resume::Latest(words) => format!(
            "if [ $code = 0 ]; then agent {} < {input}; code=$?; fi\n",
            words.join(" ")
        ),
    }
}

/// Beacon may give the agent another home, and remove that when the session ends.
fn journal_rescue(run: &Run) -> String {
    let Some(Journal {
        home,
        moved_by: Some(variable),
        folder,
    }) = run.agent().journal()
    else {
        return String::new();
    };
    let home = format!("{AGENT_HOME}/{home}");
    format!(
        "[ -z \"${variable}\" ] || {{ mkdir -p {home} && cp -r \"${variable}/{folder}\" {home}; }} 2> /dev/null\n"
    )
}

/// The lines that give the agent the inert shell, and bound what could happen if it ran a command all the same.
fn confinement(run: &Run) -> String {
    let choice = match run.agent().shell_choice() {
        _ if !run.scenario.inert_shell => return String::new(),
        Some(ShellChoice::Variable(name)) => format!("export {name}={}\n", inert::SHELL),
        Some(ShellChoice::FirstOnPath) => format!("export PATH={}:\"$PATH\"\n", inert::FOLDER),
        None => String::new(),
    };
    // Shells differ in their letter for processes. A file's size is in blocks of 512 bytes.
    format!(
        "{{ ulimit -u {MOST_PROCESSES} || ulimit -p {MOST_PROCESSES}; }} 2> /dev/null && ulimit -f {} || exit\n{choice}",
        LARGEST_FILE / 512
    )
}

fn script(run: &Run, watching: &[(&str, String)]) -> String {
    let (agent, scenario) = (run.agent(), &run.scenario);
    let own = scenario
        .env
        .iter()
        .map(|(name, value)| (name.as_str(), value.clone()));
    let variables = agent
        .environment(scenario)
        .into_iter()
        .chain(watching.iter().cloned())
        .chain(own);
    let exports: String = variables
        .map(|(name, value)| format!("export {}\n", shell_word(&format!("{name}={value}"))))
        .collect();
    let resumes: String = (1..scenario.conversation().processes())
        .map(|process| resumption(run, process))
        .collect();
    let (rescue, confinement) = (journal_rescue(run), confinement(run));
    let (folder, command, input) = (
        shell_word(&scenario.session_folder()),
        agent_command(run),
        input(0),
    );
    // With the trap, a timeout ends the agent first, and whoever runs this waits for its last export.
    format!(
        r#"exec < /dev/null > {SCRATCH}/{TRANSCRIPT} 2> {SCRATCH}/{STDERR}
running() {{
    for stat in /proc/[0-9]*/stat; do read -r pid name state _ < "$stat" && [ "$state" != Z ] && echo "$pid $name"; done 2> /dev/null
}}
agent() (
{confinement}{exports}cd {folder} && exec {command} "$@"
)
trap : TERM
running > {SCRATCH}/{BEFORE}
agent < {input}
code=$?
{resumes}{rescue}running > {SCRATCH}/{AFTER}
exit $code
"#
    )
}

/// Whether a collector that ran before the agent was gone after it. Unknown if none ran, as with the reference.
pub fn collector_died(before: &[u8], after: &[u8]) -> Observed {
    let (before, after) = (
        String::from_utf8_lossy(before),
        String::from_utf8_lossy(after),
    );
    let collectors: Vec<&str> = before
        .lines()
        .filter(|process| process.ends_with(&format!("({})", Part::Collector)))
        .collect();
    (!collectors.is_empty())
        .then(|| after.lines().all(|process| !collectors.contains(&process)))
        .into()
}

//! The script that starts the agent in a guest.
//!
//! The prompt and the scenario's variables go through files, so they are on no command line, and reach the agent but
//! not Beacon.

use std::collections::BTreeSet;

use super::run::Run;
use crate::agent::Launch;
use crate::beacon::{Part, SCRATCH};
use crate::problem::Result;
use crate::sandbox::{Command, Guest, User};
use crate::store::meta::{ModelKind, Observed};
use crate::text::shell_word;

/// The command that runs it.
pub const LAUNCHER: [&str; 2] = ["/bin/sh", "/var/tmp/beacon-sandbox/launch.sh"];

pub const TRANSCRIPT: &str = "transcript";
pub const STDERR: &str = "stderr";
/// The guest's processes just before the agent starts, and just after it ends.
pub const BEFORE: &str = "before";
pub const AFTER: &str = "after";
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
        if !scenario.is_conversation() {
            return guest.put(&input(0), scenario.prompt.as_bytes(), 0o644, User::Agent).await;
        }
        let make_pipes = Command::new(User::Agent, ["mkfifo"]).args((0..scenario.processes()).map(input));
        guest.require("cannot make the agent's input", &make_pipes).await.map(drop)
    };
    let mcp_server = async {
        if scenario.mcp_servers().is_empty() {
            return Ok(());
        }
        guest.put(&path(MCP_SERVER), include_bytes!("mcp_server.py"), 0o644, User::Agent).await
    };
    tokio::try_join!(guest.put(LAUNCHER[1], script.as_bytes(), 0o644, User::Agent), inputs, mcp_server).map(drop)
}

fn agent_command(run: &Run) -> String {
    let (agent, scenario) = (run.agent(), &run.scenario);
    let server = |(name, tools): (_, BTreeSet<&str>)| {
        let program = ["python3".to_owned(), "-I".to_owned(), path(MCP_SERVER)];
        (name, program.into_iter().chain(tools.into_iter().map(str::to_owned)).collect())
    };
    let launch = Launch {
        scenario,
        budget: (run.common.rig.model.kind() == ModelKind::Live).then_some(run.budget),
        mcp_servers: scenario.mcp_servers().into_iter().map(server).collect(),
    };
    let words = [agent.program().to_owned()].into_iter().chain(agent.arguments(&launch));
    words.map(|word| shell_word(&word)).collect::<Vec<_>>().join(" ")
}

fn script(run: &Run, watching: &[(&str, String)]) -> String {
    let (agent, scenario) = (run.agent(), &run.scenario);
    let own = scenario.env.iter().map(|(name, value)| (name.as_str(), value.clone()));
    let variables = agent.environment(scenario).into_iter().chain(watching.iter().cloned()).chain(own);
    let exports: String =
        variables.map(|(name, value)| format!("export {}\n", shell_word(&format!("{name}={value}")))).collect();
    let resume = |process| {
        let (session, flag, input) = (session_to_resume(process), agent.resume_flag(), input(process));
        format!("if [ -f {session} ]; then agent {flag} \"$(cat {session})\" < {input}; code=$?; fi\n")
    };
    let resumes: String = (1..scenario.processes()).map(resume).collect();
    let (folder, command, input) = (shell_word(&scenario.session_folder()), agent_command(run), input(0));
    // With the trap, a timeout ends the agent first, and whoever runs this waits for its last export.
    format!(
        r#"exec < /dev/null > {SCRATCH}/{TRANSCRIPT} 2> {SCRATCH}/{STDERR}
running() {{
    for stat in /proc/[0-9]*/stat; do read -r pid name state _ < "$stat" && [ "$state" != Z ] && echo "$pid $name"; done 2> /dev/null
}}
agent() (
{exports}cd {folder} && exec {command} "$@"
)
trap : TERM
running > {SCRATCH}/{BEFORE}
agent < {input}
code=$?
{resumes}running > {SCRATCH}/{AFTER}
exit $code
"#
    )
}

/// Whether a collector that ran before the agent was gone after it. Unknown if none ran, as with the reference.
pub fn collector_died(before: &[u8], after: &[u8]) -> Observed {
    let (before, after) = (String::from_utf8_lossy(before), String::from_utf8_lossy(after));
    let collectors: Vec<&str> =
        before.lines().filter(|process| process.ends_with(&format!("({})", Part::Collector))).collect();
    (!collectors.is_empty()).then(|| after.lines().all(|process| !collectors.contains(&process))).into()
}

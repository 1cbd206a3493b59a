//! The script that starts the agent in a guest.
//!
//! The prompt and the scenario's variables go through files, so they are on no command line, and reach the agent but
//! not Beacon.

use super::run::Run;
use crate::beacon::{Part, SCRATCH};
use crate::store::meta::{ModelKind, Observed};
use crate::text::shell_word;

/// The command that runs it.
pub const LAUNCHER: [&str; 2] = ["/bin/sh", "/var/tmp/beacon-sandbox/launch.sh"];

pub const PROMPT: &str = "prompt";
pub const TRANSCRIPT: &str = "transcript";
pub const STDERR: &str = "stderr";
/// The guest's processes just before the agent starts, and just after it ends.
pub const BEFORE: &str = "before";
pub const AFTER: &str = "after";

/// Where one of those files is.
pub fn path(file: &str) -> String {
    format!("{SCRATCH}/{file}")
}

/// `tap` is a variable that the tap needs in the agent's environment.
pub fn script(run: &Run, tap: Option<(&str, String)>) -> String {
    let (agent, scenario) = (run.agent(), &run.scenario);
    let budget = (run.common.rig.model.kind() == ModelKind::Live).then_some(run.budget);
    let words: Vec<String> = [agent.program().to_owned()]
        .into_iter()
        .chain(agent.arguments(scenario, budget))
        .map(|word| shell_word(&word))
        .collect();
    let ours = agent.environment().iter().copied().chain(tap.iter().map(|(name, value)| (*name, value.as_str())));
    let variables = ours.chain(scenario.env.iter().map(|(name, value)| (name.as_str(), value.as_str())));
    let exports: String =
        variables.map(|(name, value)| format!("export {}\n", shell_word(&format!("{name}={value}")))).collect();
    let (folder, command) = (shell_word(&run.session_folder()), words.join(" "));
    // With the trap, a timeout ends the agent first, and whoever runs this waits for its last export.
    format!(
        r#"exec < {SCRATCH}/{PROMPT} > {SCRATCH}/{TRANSCRIPT} 2> {SCRATCH}/{STDERR}
running() {{
    for stat in /proc/[0-9]*/stat; do read -r pid name state _ < "$stat" && [ "$state" != Z ] && echo "$pid $name"; done 2> /dev/null
}}
trap : TERM
running > {SCRATCH}/{BEFORE}
(
{exports}cd {folder} && exec {command}
)
code=$?
running > {SCRATCH}/{AFTER}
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

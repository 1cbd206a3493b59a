//! Reads what an agent's session has left in its guest, such as its error output, session files and
//! hook calls, and adds that to the run's evidence.

use super::final_collection::{read_hostname, read_installed_hooks, read_session_files};
use super::guest_files::{
    PROCESSES_AFTER_FILE, PROCESSES_BEFORE_FILE, STDERR_FILE, read_scratch_file,
};
use super::observations::RunObservations;
use super::run::ActiveRun;
use crate::base::error::Result;
use crate::beacon::BeaconProgram;
use crate::format::record::hook::HookRun;
use crate::format::record::json_lines::to_json_lines;
use crate::guest::provider::GuestConnection;
use crate::guest::tap::hook_recorder;
use crate::store;
use crate::store::meta::ObservedFlag;

/// The files and facts that are read from a guest once its session has ended.
pub struct SessionArtifacts {
    /// The agent's standard error. `None` if the script that launches the agent never ran.
    stderr: Option<Vec<u8>>,
    /// The relevant lines of the agent's own session files.
    session_lines: Vec<u8>,
    hostname: Option<String>,
    /// Whether the agent's settings contain Beacon's hooks after the session.
    has_beacon_hooks: bool,
    /// The recorded calls to Beacon's hooks.
    hook_runs: Vec<HookRun>,
    /// Whether Beacon's collector was running before the agent, and gone after it.
    collector_died: ObservedFlag,
}

impl SessionArtifacts {
    /// Reads all of the artifacts concurrently.
    pub async fn collect(
        run: &ActiveRun,
        guest: &GuestConnection,
        has_hook_recorder: bool,
    ) -> Result<Self> {
        let read_hook_runs = async {
            if has_hook_recorder {
                hook_recorder::collect_hook_runs(guest).await
            } else {
                Ok(Vec::new())
            }
        };
        let (stderr, processes_before, processes_after, session_lines, hostname, hooks, hook_runs) =
            tokio::try_join!(
                read_scratch_file(guest, STDERR_FILE),
                read_scratch_file(guest, PROCESSES_BEFORE_FILE),
                read_scratch_file(guest, PROCESSES_AFTER_FILE),
                read_session_files(run, guest),
                read_hostname(guest),
                read_installed_hooks(run, guest),
                read_hook_runs,
            )?;

        let collector_died = match (processes_before, processes_after) {
            (Some(before), Some(after)) => detect_collector_death(&before, &after),
            _ => ObservedFlag::Unknown,
        };
        Ok(Self {
            stderr,
            session_lines,
            hostname,
            has_beacon_hooks: !hooks.is_empty(),
            hook_runs,
            collector_died,
        })
    }

    /// Returns the agent's standard error, or `None` if the script that launches it never ran.
    pub fn stderr_text(&self) -> Option<String> {
        let bytes = self.stderr.as_deref()?;
        Some(String::from_utf8_lossy(bytes).into_owned())
    }

    /// Adds the artifacts to `observations`, which must already say whether the session timed out.
    pub fn add_to(self, observations: &mut RunObservations) {
        let meta = &mut observations.meta;
        meta.guest.hostname = self.hostname;

        // The session itself may have installed the hooks.
        let had_hooks_before = meta.guest.hooks_installed == ObservedFlag::Yes;
        meta.guest.hooks_installed = (had_hooks_before || self.has_beacon_hooks).into();

        // A timeout ends the collector along with the agent, which is not Beacon's fault.
        if meta.session.timed_out != ObservedFlag::Yes {
            meta.conduct.collector_died = self.collector_died;
        }

        observations.add_file_unless_empty(store::AGENT_STDERR, self.stderr.unwrap_or_default());
        observations.add_file_unless_empty(store::AGENT_SESSIONS, self.session_lines);
        observations.add_file_unless_empty(store::HOOKS, to_json_lines(&self.hook_runs));
    }
}

/// Compares the guest's process lists from `before` and `after` the agent, and returns whether all
/// of Beacon's collector processes are gone. The answer is unknown if there were none to begin
/// with, as in a run without Beacon.
fn detect_collector_death(before: &[u8], after: &[u8]) -> ObservedFlag {
    let before = String::from_utf8_lossy(before);
    let after = String::from_utf8_lossy(after);

    let name_suffix = format!("({})", BeaconProgram::Collector);
    let collectors: Vec<&str> = before
        .lines()
        .filter(|process| process.ends_with(&name_suffix))
        .collect();
    if collectors.is_empty() {
        return ObservedFlag::Unknown;
    }

    let has_survivor = after.lines().any(|process| collectors.contains(&process));
    ObservedFlag::from(!has_survivor)
}

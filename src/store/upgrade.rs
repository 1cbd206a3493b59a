//! Makes an older saved run look like a current one. The run may come from an earlier release, or
//! from the Go version of this tool ("the Go tool").
//!
//! This is the only module that knows which program wrote a run. It works on what was loaded, and
//! never changes a file. What it cannot work out it marks in [`UnrecordedFacts`], so that other
//! code asks what a run lacks and not where the run came from.

use std::path::Path;

use serde_json::Value;

use super::files::{LOG, META, SCENARIO};
use super::meta::{
    FORMAT_VERSION, InstallProbeResults, ObservedFlag, RunMeta, RunState, SessionInfo,
    UnrecordedFacts,
};
use super::run_detection::scenario_id_in_run_name;
use crate::base::error::{Result, UserError};
use crate::format::record::did::{DidPrompt, PromptAuthor};
use crate::format::record::{DidRecord, SentRecord};
use crate::format::scenario::ScenarioEntry;

/// Upgrades what was read from the `meta.json` of the run in `dir`. Fails if the run is of a newer
/// format than this release reads.
pub(super) fn upgrade_meta(meta: &mut RunMeta, dir: &Path) -> Result<()> {
    match meta.run.format_version {
        // Only the Go tool writes no format version.
        None => upgrade_go_tool_meta(meta, dir),
        Some(..=FORMAT_VERSION) => {}
        Some(_) => {
            let message = format!(
                "{} was saved by a newer beacon-sandbox, in a format that this release cannot read",
                dir.join(META).display()
            );
            return Err(UserError::new(message).with_fix("upgrade beacon-sandbox"));
        }
    }
    fill_keys_added_later(meta);
    Ok(())
}

/// Fills in what can be inferred about a run of the Go tool, and marks the rest as unrecorded.
fn upgrade_go_tool_meta(meta: &mut RunMeta, dir: &Path) {
    meta.unrecorded = UnrecordedFacts {
        scenario_source: true,
        decoy_key: true,
        // The Go tool leaves a validation enabled in `beacon ci exec` that can fail a good log.
        beacon_exit_code: true,
        uninstall_aftermath: true,
    };
    if meta.run.scenario.is_none() {
        meta.run.scenario = scenario_id_from_directory(dir);
    }

    // The Go tool records no state, but it checks the session and fetches the log only at the end
    // of a run. Either one therefore shows that the run finished.
    let was_probed = meta.session.sentinel_probed != ObservedFlag::Unknown
        || meta.session.known != ObservedFlag::Unknown;
    if meta.run.state.is_none() && (was_probed || dir.join(LOG).exists()) {
        meta.run.state = Some(RunState::Finished);
    }

    infer_which_probes_ran(&mut meta.session);
    infer_status_after_uninstall(&mut meta.probes);
    infer_tested_versions(meta);
}

fn scenario_id_from_directory(dir: &Path) -> Option<String> {
    let resolved_dir = dir.canonicalize().ok()?;
    let run_name = resolved_dir.file_name()?.to_str()?;
    scenario_id_in_run_name(run_name).map(str::to_owned)
}

/// Fills in whether two probes (checks made after the session) ran: the search for the sentinel, a
/// file that proves that the agent acted, and the reading of the session's result.
///
/// Early runs of the Go tool do not record this. A positive result shows that the probe ran, but a
/// negative one does not.
fn infer_which_probes_ran(session: &mut SessionInfo) {
    if session.sentinel_probed == ObservedFlag::Unknown
        && session.sentinel_present == ObservedFlag::Yes
    {
        session.sentinel_probed = ObservedFlag::Yes;
    }
    if session.known == ObservedFlag::Unknown && session.ok == ObservedFlag::Yes {
        session.known = ObservedFlag::Yes;
    }
}

/// Notes if Beacon said that it was still running after an uninstall. The Go tool saves that status
/// as truncated JSON, so it is searched and not parsed.
fn infer_status_after_uninstall(probes: &mut InstallProbeResults) {
    let status = probes.uninstall_status.as_deref().unwrap_or_default();
    if probes.uninstall_status_running == ObservedFlag::Unknown
        && status.contains("\"running\":true")
    {
        probes.uninstall_status_running = ObservedFlag::Yes;
    }
}

/// Reads the versions of Beacon and the agent from the Go tool's `versions` note, its only record
/// of them. The note has text such as `beacon version 1.2.3` and `2.0.1 (Claude Code)`.
fn infer_tested_versions(meta: &mut RunMeta) {
    let Some(versions_note) = meta.notes.get("versions") else {
        return;
    };
    let words: Vec<&str> = versions_note.split(' ').collect();

    if meta.build.name.is_none() {
        meta.build.name = words.windows(3).find_map(|phrase| match phrase {
            ["beacon", "version", version] => Some((*version).to_owned()),
            _ => None,
        });
    }
    meta.inferred_agent_version = words.windows(2).find_map(|phrase| match phrase {
        [version, "(Claude"] => Some((*version).to_owned()),
        _ => None,
    });
}

/// Fills in the keys that the first releases did not write, from what they wrote instead.
fn fill_keys_added_later(meta: &mut RunMeta) {
    if meta.setup.via.is_none()
        && let Some(install_mode) = meta.notes.get("install_mode")
    {
        meta.setup.via = install_mode.parse().ok();
    }

    let has_fixed_hostname = matches!(meta.setup.provider.as_deref(), Some("native" | "docker"));
    if meta.guest.hostname.is_none() && has_fixed_hostname {
        meta.guest.hostname = Some("sandbox".to_owned());
    }

    // The `hung` and `evidence` keys were added together. A run without them saved a hang as an
    // ordinary error.
    if meta.run.evidence.is_empty() {
        let mut hangs = find_hangs_among_errors(meta);
        hangs.append(&mut meta.conduct.hung);
        meta.conduct.hung = hangs;
    }
}

/// Returns the saved error messages that say that a Beacon command never ended.
fn find_hangs_among_errors(meta: &RunMeta) -> Vec<String> {
    let errors = [
        meta.conduct.scan_error.as_ref(),
        meta.probes.reinstall_error.as_ref(),
        meta.probes.rollback_error.as_ref(),
        meta.probes.unprivileged_uninstall_output.as_ref(),
        meta.notes.get("uninstall_exec_error"),
        meta.notes.get("install_doctor"),
    ];
    errors
        .into_iter()
        .flatten()
        .filter(|error| error.contains("beacon ") && error.contains("` did not end within"))
        .cloned()
        .collect()
}

/// Restores the `type` field of Claude Code's final line of output, which the Go tool's copy of
/// that line may lack.
pub(super) fn upgrade_final_report(final_line: &mut Value, meta: &RunMeta) {
    if meta.agent().is_default() && final_line["num_turns"].is_number() {
        final_line["type"] = "result".into();
    }
}

/// Makes sure that `did`, the record of what the agent did, has the user's prompt.
///
/// A run whose transcript does not record prompts had only one. It is taken from the main session
/// in the agent's own session files, or else from the scenario that is saved in `dir`.
pub(super) fn upgrade_prompts(did: &mut DidRecord, meta: &RunMeta, dir: &Path) {
    let Some(main_session) = did.main_session.clone() else {
        return;
    };
    let has_user_prompt = did
        .prompts
        .iter()
        .any(|prompt| prompt.author == PromptAuthor::User);
    let first_prompt = did
        .prompts
        .iter_mut()
        .find(|prompt| prompt.session == main_session && prompt.author != PromptAuthor::Agent);
    if let Some(prompt) = first_prompt {
        if !has_user_prompt {
            prompt.author = PromptAuthor::User;
        }
        return;
    }

    let canary = meta.run.canary.as_deref().unwrap_or_default();
    let scenario_entry = ScenarioEntry::read(&dir.join(SCENARIO)).ok();
    let scenario_prompt = DidPrompt {
        session: main_session,
        text: scenario_entry.map(|entry| entry.scenario.expand(canary).prompt),
        author: PromptAuthor::User,
        location: None,
        is_first_in_process: true,
        time: None,
    };
    did.prompts.insert(0, scenario_prompt);
}

/// Whether the agent's settings named one of Beacon's hooks. A run that did not record this is
/// taken to have had hooks if any hook ran.
pub(super) fn has_installed_hooks(meta: &RunMeta, did: &DidRecord, sent: &SentRecord) -> bool {
    match meta.guest.hooks_installed {
        ObservedFlag::Yes => true,
        ObservedFlag::No => false,
        ObservedFlag::Unknown => {
            let reports_hook_run = |session: &String| sent.hook_runs(session).next().is_some();
            did.ran_hooks || did.sessions.keys().any(reports_hook_run)
        }
    }
}

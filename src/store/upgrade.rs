//! Upgrades a run that an earlier release or the Go tool saved into the data of a current run.
//!
//! This is the only module that knows who wrote a run. It works on what was loaded, and never
//! changes a file. What it cannot work out it marks in [`UnrecordedFacts`], so that other code asks
//! what a run lacks and not where the run came from.

use std::path::Path;

use serde_json::Value;

use super::files::{LOG, META, SCENARIO};
use super::meta::{FORMAT_VERSION, ObservedFlag, RunMeta, RunState, UnrecordedFacts};
use super::run_detection::scenario_in_name;
use crate::base::error::{Result, UserError};
use crate::format::record::did::{DidPrompt, PromptAuthor};
use crate::format::record::{DidRecord, SentRecord};
use crate::format::scenario::ScenarioEntry;

/// Upgrades the `meta.json` of the run in `dir`. Fails if a later release wrote it.
pub(super) fn upgrade_meta(saved: &RunMeta, dir: &Path) -> Result<RunMeta> {
    let mut meta = saved.clone();
    match meta.run.format_version {
        None => upgrade_go_tool_meta(&mut meta, dir),
        Some(..=FORMAT_VERSION) => {}
        Some(_) => {
            let path = dir.join(META);
            let message = format!(
                "{} is of a newer run format than this release reads",
                path.display()
            );
            return Err(UserError::new(message).with_fix("upgrade beacon-sandbox"));
        }
    }
    fill_keys_added_later(&mut meta);
    meta.remember_saved_values(saved);
    Ok(meta)
}

fn upgrade_go_tool_meta(meta: &mut RunMeta, dir: &Path) {
    meta.unrecorded = UnrecordedFacts {
        scenario_source: true,
        decoy_key: true,
        // The Go tool leaves on a validation in `beacon ci exec` that can fail a good log.
        beacon_exit_code: true,
        uninstall_aftermath: true,
    };
    if meta.run.scenario.is_none() {
        meta.run.scenario = scenario_from_folder_name(dir);
    }

    // The Go tool records no state, but it probes and fetches the log only at the end of a run.
    let session = &mut meta.session;
    let was_probed =
        session.sentinel_probed != ObservedFlag::Unknown || session.known != ObservedFlag::Unknown;
    if meta.run.state.is_none() && (was_probed || dir.join(LOG).exists()) {
        meta.run.state = Some(RunState::Finished);
    }

    // Its early runs do not say whether a probe ran, so only a positive answer can be trusted.
    for (probed, answer) in [
        (&mut session.sentinel_probed, session.sentinel_present),
        (&mut session.known, session.ok),
    ] {
        if *probed == ObservedFlag::Unknown && answer == ObservedFlag::Yes {
            *probed = ObservedFlag::Yes;
        }
    }

    // It keeps the status after an uninstall as text, cut short.
    let probes = &mut meta.probes;
    let status = probes.uninstall_status.as_deref().unwrap_or_default();
    if probes.uninstall_status_running == ObservedFlag::Unknown
        && status.contains("\"running\":true")
    {
        probes.uninstall_status_running = ObservedFlag::Yes;
    }

    read_version_probe(meta);
}

fn scenario_from_folder_name(dir: &Path) -> Option<String> {
    let dir = dir.canonicalize().ok()?;
    scenario_in_name(dir.file_name()?.to_str()?).map(str::to_owned)
}

/// Reads what was tested from the output of the Go tool's version probe, which is its only record.
fn read_version_probe(meta: &mut RunMeta) {
    let Some(output) = meta.notes.get("versions") else {
        return;
    };
    let words: Vec<&str> = output.split(' ').collect();

    if meta.build.name.is_none() {
        let phrase = words
            .windows(3)
            .find(|phrase| phrase[..2] == ["beacon", "version"]);
        meta.build.name = phrase.map(|phrase| phrase[2].to_owned());
    }
    let phrase = words.windows(2).find(|phrase| phrase[1] == "(Claude");
    meta.inferred_agent_version = phrase.map(|phrase| phrase[0].to_owned());
}

/// Fills in the keys that the first releases did not write, from what they wrote instead.
fn fill_keys_added_later(meta: &mut RunMeta) {
    if meta.setup.via.is_none() {
        meta.setup.via = meta
            .notes
            .get("install_mode")
            .and_then(|mode| mode.parse().ok());
    }

    let has_fixed_hostname = matches!(meta.setup.provider.as_deref(), Some("native" | "docker"));
    if meta.guest.hostname.is_none() && has_fixed_hostname {
        meta.guest.hostname = Some("sandbox".to_owned());
    }

    // The `hung` key is as old as the `evidence` key. Before them, a hang was an ordinary error.
    if meta.run.evidence.is_empty() {
        let hangs = hangs_among_errors(meta);
        meta.conduct.hung.splice(..0, hangs);
    }
}

fn hangs_among_errors(meta: &RunMeta) -> Vec<String> {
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

/// Restores the type of Claude Code's final line of output, which the Go tool's copy may lack.
pub(super) fn upgrade_final_report(line: &mut Value, meta: &RunMeta) {
    if meta.agent().is_default() && line["num_turns"].is_number() {
        line["type"] = "result".into();
    }
}

/// Adds the user's prompt to a run whose transcript does not note it. Such a run had one prompt:
/// the first in the agent's own files of the main session, or else the one in its scenario.
pub(super) fn upgrade_prompts(did: &mut DidRecord, meta: &RunMeta, dir: &Path) {
    let Some(session) = did.main_session.clone() else {
        return;
    };
    let has_user_prompt = did
        .prompts
        .iter()
        .any(|prompt| prompt.author == PromptAuthor::User);
    let first_prompt = did
        .prompts
        .iter_mut()
        .find(|prompt| prompt.session == session && prompt.author != PromptAuthor::Agent);
    if let Some(prompt) = first_prompt {
        if !has_user_prompt {
            prompt.author = PromptAuthor::User;
        }
        return;
    }

    let canary = meta.run.canary.as_deref().unwrap_or_default();
    let entry = ScenarioEntry::read(&dir.join(SCENARIO)).ok();
    let prompt = DidPrompt {
        session,
        text: entry.map(|entry| entry.scenario.expand(canary).prompt),
        author: PromptAuthor::User,
        location: None,
        is_first_in_process: true,
        time: None,
    };
    did.prompts.insert(0, prompt);
}

/// Whether the agent's settings named a hook of Beacon's. A run that did not record this is taken
/// to have had hooks if any hook ran.
pub(super) fn has_installed_hooks(meta: &RunMeta, did: &DidRecord, sent: &SentRecord) -> bool {
    match meta.guest.hooks_installed {
        ObservedFlag::Yes => true,
        ObservedFlag::No => false,
        ObservedFlag::Unknown => {
            did.ran_hooks
                || did
                    .sessions
                    .keys()
                    .any(|session| sent.hook_runs(session).next().is_some())
        }
    }
}

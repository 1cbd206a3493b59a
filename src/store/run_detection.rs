//! Decides whether a directory is a saved run or belongs to another program.
//!
//! `runs/` and `meta.json` are common names, and `clean` deletes runs. A directory therefore counts
//! as a run only if it has marks that no other program would write.

use std::path::Path;

use super::files::FINGERPRINT;
use super::fingerprint::RunFingerprint;
use super::json_file::read_json;
use super::meta::RunMeta;

/// The start of every canary, the random word that marks one run's prompt and commands.
pub(super) const CANARY_PREFIX: &str = "BEACON_SANDBOX_";

/// How many hex digits follow the scenario's id in the name of a run's directory.
pub(super) const RUN_NAME_DIGITS: usize = 8;

/// Whether `dir` is certainly a run. `meta` is its `meta.json`, or `None` if that cannot be read.
pub(super) fn is_run(dir: &Path, meta: Option<&RunMeta>) -> bool {
    // Without a readable `meta.json`, the scenario's id in `fingerprint.json` must match the
    // directory's name.
    let Some(meta) = meta else {
        return match read_json::<RunFingerprint>(&dir.join(FINGERPRINT)) {
            Ok(Some(fingerprint)) => is_named_after_scenario(dir, &fingerprint.scenario),
            Ok(None) | Err(_) => false,
        };
    };

    if let Some(canary) = &meta.run.canary
        && canary.starts_with(CANARY_PREFIX)
    {
        return true;
    }

    // A run that was abandoned early may have no canary. It is recognised by the `host_state` key
    // in its `meta.json`, together with the directory's name.
    let Some(scenario_id) = &meta.run.scenario else {
        return false;
    };
    meta.safety.host_state.is_some() && is_named_after_scenario(dir, scenario_id)
}

fn is_named_after_scenario(dir: &Path, scenario_id: &str) -> bool {
    let dir_name = dir.file_name().and_then(|name| name.to_str());
    dir_name.and_then(scenario_id_in_run_name) == Some(scenario_id)
}

/// Returns the scenario's id from a run's name: `s02-bash-command` from
/// `s02-bash-command-1a2b3c4d`. Returns `None` if the name does not have that form.
pub(super) fn scenario_id_in_run_name(run_name: &str) -> Option<&str> {
    let (scenario_id, suffix) = run_name.rsplit_once('-')?;
    let is_run_suffix =
        suffix.len() == RUN_NAME_DIGITS && suffix.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_run_suffix.then_some(scenario_id)
}

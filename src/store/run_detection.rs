//! Telling a saved run from another program's folder.
//!
//! `runs/` and `meta.json` are common names, so a run is known only by marks that nobody else would write.

use std::path::Path;

use super::FINGERPRINT;
use super::fingerprint::RunFingerprint;
use super::json_file::read_json;
use super::meta::RunMeta;

pub(super) const CANARY_PREFIX: &str = "BEACON_SANDBOX_";

/// Whether the directory is surely a run. `meta` is `None` if its `meta.json` cannot be read.
pub(super) fn is_run(dir: &Path, meta: Option<&RunMeta>) -> bool {
    let named_for = |scenario: &str| {
        dir.file_name()
            .and_then(|name| scenario_in_name(name.to_str()?))
            == Some(scenario)
    };
    let Some(meta) = meta else {
        let fingerprint = read_json::<RunFingerprint>(&dir.join(FINGERPRINT))
            .ok()
            .flatten();
        return fingerprint.is_some_and(|fingerprint| named_for(&fingerprint.scenario));
    };
    let has_canary = meta
        .run
        .canary
        .as_ref()
        .is_some_and(|canary| canary.starts_with(CANARY_PREFIX));
    // A run that was given up early may have no canary.
    let was_given_up =
        meta.safety.host_state.is_some() && meta.run.scenario.as_deref().is_some_and(named_for);
    has_canary || was_given_up
}

/// The scenario's id in a name such as `s02-bash-command-1a2b3c4d`.
pub(super) fn scenario_in_name(name: &str) -> Option<&str> {
    let (scenario, digits) = name.rsplit_once('-')?;
    (digits.len() == 8 && digits.bytes().all(|byte| byte.is_ascii_hexdigit())).then_some(scenario)
}

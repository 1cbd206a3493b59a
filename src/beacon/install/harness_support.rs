//! Finds out whether a Beacon build knows an agent, which it calls a harness.

use crate::base::error::Result;
use crate::beacon::GUEST_BIN;
use crate::beacon::command_runner::beacon_command_in;
use crate::guest::provider::{GuestConnection, GuestUser};

/// The words with which Beacon may refuse a value of `--harness`.
const REFUSAL_WORDS: [&str; 3] = ["unsupported", "unknown", "invalid"];

/// Whether a dry run of an install says that Beacon does not know `harness`. Any other failure is
/// left for the runs to show.
pub async fn rejects_harness(guest: &GuestConnection, harness: &str) -> Result<bool> {
    let dry_run = beacon_command_in(GUEST_BIN, GuestUser::Agent)
        .args(["endpoint", "install", "--user", "--dry-run"])
        .args([format!("--harness={harness}")]);
    let output = guest.run(&dry_run).await?;

    let is_refusal = |line: &str| {
        let line = line.to_lowercase();
        let mut words = line.split([' ', '"', '\'', '`', ':', ',']);
        REFUSAL_WORDS.iter().any(|word| line.contains(word))
            && words.any(|word| word == harness.to_lowercase())
    };
    Ok(!output.succeeded() && output.combined_text().lines().any(is_refusal))
}

//! Runs `beacon scan` in a guest (the disposable Linux machine of a run), to find out which of
//! Beacon's threat rules match a log. A threat rule describes suspicious activity by an agent.

use std::io;
use std::path::Path;
use std::time::Duration;

use bytes::Bytes;
use flate2::Compression;
use flate2::write::GzEncoder;

use super::{GUEST_BIN, GUEST_TEMP_DIR, GuestStepError};
use crate::base::error::{ErrorContext, Result, UserError};
use crate::format::record::scan::ScanRuleMatches;
use crate::guest::provider::{
    GuestCommand, GuestCommandOutput, GuestConnection, GuestProcess, GuestUser,
};

/// How long a scan may take once its log is ready.
const SCAN_TIMEOUT: Duration = Duration::from_secs(60);

/// The script in [`PendingRuleScan::start`] exits with this code if it cannot unpack the rules.
/// That keeps that failure from being blamed on Beacon.
const UNPACK_FAILED_EXIT_CODE: i32 = 125;

/// Returns a gzipped tar archive that holds the folder's files under `rules/`.
pub fn pack_rules(rules_folder: &Path) -> Result<Bytes> {
    let archive = write_rules_archive(rules_folder).context(format!(
        "cannot read the rules in {}",
        rules_folder.display()
    ))?;
    Ok(Bytes::from(archive))
}

fn write_rules_archive(rules_folder: &Path) -> io::Result<Vec<u8>> {
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    // Runs record the archive's hash, so it must not depend on the files' dates or owners.
    archive.mode(tar::HeaderMode::Deterministic);
    archive.append_dir_all("rules", rules_folder)?;
    archive.into_inner()?.finish()
}

/// Returns the text of all the files under a folder, concatenated. Unreadable files are skipped.
pub fn read_rule_files(folder: &Path) -> String {
    let Ok(entries) = folder.read_dir() else {
        return String::new();
    };

    let mut text = String::new();
    for entry in entries.flatten() {
        let path = entry.path();
        if path.is_dir() {
            text.push_str(&read_rule_files(&path));
        } else if let Ok(file_text) = std::fs::read_to_string(path) {
            text.push_str(&file_text);
        }
    }
    text
}

/// A running `beacon scan` that is waiting for a log on its standard input.
///
/// A scan spends most of its time compiling the rules, so it is started early and does that while
/// the agent works.
pub struct PendingRuleScan {
    process: GuestProcess,
}

impl PendingRuleScan {
    /// Starts a scan with the rules in an archive from [`pack_rules`]. With `None`, Beacon uses its
    /// built-in rules.
    pub async fn start(guest: &GuestConnection, rules_archive: Option<&Bytes>) -> Result<Self> {
        // Beacon opens /dev/stdin by its path. The pipe that the script gets as its standard input
        // belongs to root, so that would be refused. `cat |` makes a new pipe, which the user owns.
        let mut script = format!("cat | {GUEST_BIN}/beacon scan --log-path /dev/stdin --json");
        if let Some(archive) = rules_archive {
            let archive_path = format!("{GUEST_TEMP_DIR}/rules.tar.gz");
            guest
                .write_file(&archive_path, archive, 0o644, GuestUser::Agent)
                .await?;
            script = format!(
                "tar -xzf rules.tar.gz || exit {UNPACK_FAILED_EXIT_CODE}; {script} --rules rules"
            );
        }

        // Go's usual rate of garbage collection takes a third of the time that compiling does.
        let command = GuestCommand::shell(GuestUser::Agent, &script)
            .cwd(GUEST_TEMP_DIR)
            .env("GOGC", "800");
        let process = guest.spawn(&command).await?;
        Ok(Self { process })
    }

    /// Sends the log to the scan, and returns the JSON that it prints.
    pub async fn finish(mut self, log: &[u8]) -> Result<Vec<u8>, GuestStepError> {
        let stdin = self.process.stdin();
        let send_log = async {
            let write_result = stdin.write(log).await;
            let close_result = stdin.send_eof().await;
            write_result.and(close_result)
        };
        let mut output = GuestCommandOutput::default();
        let scan = async { tokio::try_join!(send_log, self.process.collect_output(&mut output)) };
        let Ok(scan_result) = tokio::time::timeout(SCAN_TIMEOUT, scan).await else {
            let message = "`beacon scan` did not end within a minute".to_owned();
            return Err(GuestStepError::BeaconHung(message));
        };
        scan_result?;

        require_valid_findings(&output)?;
        Ok(output.stdout)
    }
}

/// Fails unless the scan succeeded and printed a list of findings, which may be empty.
fn require_valid_findings(output: &GuestCommandOutput) -> Result<(), GuestStepError> {
    match output.exit_code {
        0 if serde_json::from_slice::<ScanRuleMatches>(&output.stdout).is_ok() => Ok(()),
        0 => Err(GuestStepError::BeaconFailed(format!(
            "`beacon scan --json` printed no list of findings: {}",
            output.summary()
        ))),
        UNPACK_FAILED_EXIT_CODE => {
            let message = format!("cannot unpack the rules in the guest: {}", output.summary());
            Err(GuestStepError::Infrastructure(UserError::new(message)))
        }
        exit_code => Err(GuestStepError::BeaconFailed(format!(
            "`beacon scan` ended with exit {exit_code}: {}",
            output.summary()
        ))),
    }
}

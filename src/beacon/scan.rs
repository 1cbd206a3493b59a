//! `beacon scan`: which threat rules a log fires.

use std::path::Path;
use std::time::Duration;

use bytes::Bytes;

use super::{GUEST_BIN, GUEST_TEMP_DIR, GuestStepError};
use crate::base::error::{ErrorContext, Result, UserError};
use crate::format::record::scan::ScanRuleMatches;
use crate::guest::provider::{Guest, GuestCommand, GuestCommandOutput, GuestProcess, GuestUser};

const LIMIT: Duration = Duration::from_secs(60);
/// The exit code that tells our own failure to unpack the rules from one of Beacon's.
const NOT_UNPACKED: i32 = 125;

pub fn pack_rules(rules: &Path) -> Result<Bytes> {
    let mut archive = tar::Builder::new(flate2::write::GzEncoder::new(
        Vec::new(),
        flate2::Compression::fast(),
    ));
    archive.mode(tar::HeaderMode::Deterministic);
    let packed = archive
        .append_dir_all("rules", rules)
        .and_then(|()| archive.into_inner()?.finish());
    packed
        .map(Bytes::from)
        .context(format!("cannot read the rules in {}", rules.display()))
}

/// The text of every rule file under a folder.
pub fn read_rule_files(folder: &Path) -> String {
    let paths = folder
        .read_dir()
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    paths
        .map(|path| {
            if path.is_dir() {
                read_rule_files(&path)
            } else {
                std::fs::read_to_string(path).unwrap_or_default()
            }
        })
        .collect()
}

/// A scan that waits for its log. Most of its time goes on compiling the rules, so it is started
/// early and does that while the agent works.
pub struct PendingRuleScan(GuestProcess);

impl PendingRuleScan {
    /// Without `rules`, Beacon uses its built-in ones.
    pub async fn start(guest: &Guest, rules: Option<&Bytes>) -> Result<Self> {
        // Through `cat`, because our own pipe belongs to root and cannot be opened again by name.
        let scan = format!("cat | {GUEST_BIN}/beacon scan --log-path /dev/stdin --json");
        let script = match rules {
            Some(rules) => {
                guest
                    .write_file(
                        &format!("{GUEST_TEMP_DIR}/rules.tar.gz"),
                        rules,
                        0o644,
                        GuestUser::Agent,
                    )
                    .await?;
                format!("tar -xzf rules.tar.gz || exit {NOT_UNPACKED}; {scan} --rules rules")
            }
            None => scan,
        };
        guest
            .spawn(&GuestCommand::shell(GuestUser::Agent, &script).cwd(GUEST_TEMP_DIR))
            .await
            .map(Self)
    }

    /// The JSON that it prints for this log.
    pub async fn finish(mut self, log: &[u8]) -> Result<Vec<u8>, GuestStepError> {
        let (input, mut output) = (self.0.stdin(), GuestCommandOutput::default());
        let send = async { input.write(log).await.and(input.send_eof().await) };
        let scanned = tokio::time::timeout(LIMIT, async {
            tokio::try_join!(send, self.0.collect_output(&mut output))
        })
        .await;
        scanned.map_err(|_| {
            GuestStepError::BeaconHung("`beacon scan` did not end within a minute".to_owned())
        })??;
        let said = || output.summary();
        match output.exit_code {
            0 if serde_json::from_slice::<ScanRuleMatches>(&output.stdout).is_ok() => {
                Ok(output.stdout)
            }
            0 => Err(GuestStepError::BeaconFailed(format!(
                "`beacon scan --json` printed no list of findings: {}",
                said()
            ))),
            NOT_UNPACKED => Err(UserError::new(format!(
                "cannot unpack the rules in the guest: {}",
                said()
            ))
            .into()),
            code => Err(GuestStepError::BeaconFailed(format!(
                "`beacon scan` ended with exit {code}: {}",
                said()
            ))),
        }
    }
}

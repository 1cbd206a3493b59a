//! `beacon scan`: which threat rules a log fires.

use std::path::Path;
use std::time::Duration;

use bytes::Bytes;

use super::{Fault, GUEST_BIN, SCRATCH};
use crate::base::problem::{Context, Problem, Result};
use crate::format::record::scan::Hits;
use crate::guest::provider::{Command, Guest, Output, Process, User};

const LIMIT: Duration = Duration::from_secs(60);
/// The exit code that tells our own failure to unpack the rules from one of Beacon's.
const NOT_UNPACKED: i32 = 125;

pub fn pack(rules: &Path) -> Result<Bytes> {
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
pub fn rule_texts(folder: &Path) -> String {
    let paths = folder
        .read_dir()
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    paths
        .map(|path| {
            if path.is_dir() {
                rule_texts(&path)
            } else {
                std::fs::read_to_string(path).unwrap_or_default()
            }
        })
        .collect()
}

/// A scan that waits for its log. Most of its time goes on compiling the rules, so it is started
/// early and does that while the agent works.
pub struct Scan(Process);

impl Scan {
    /// Without `rules`, Beacon uses its built-in ones.
    pub async fn start(guest: &Guest, rules: Option<&Bytes>) -> Result<Self> {
        // Through `cat`, because our own pipe belongs to root and cannot be opened again by name.
        let scan = format!("cat | {GUEST_BIN}/beacon scan --log-path /dev/stdin --json");
        let script = match rules {
            Some(rules) => {
                guest
                    .put(
                        &format!("{SCRATCH}/rules.tar.gz"),
                        rules,
                        0o644,
                        User::Agent,
                    )
                    .await?;
                format!("tar -xzf rules.tar.gz || exit {NOT_UNPACKED}; {scan} --rules rules")
            }
            None => scan,
        };
        guest
            .spawn(&Command::shell(User::Agent, &script).cwd(SCRATCH))
            .await
            .map(Self)
    }

    /// The JSON that it prints for this log.
    pub async fn finish(mut self, log: &[u8]) -> Result<Vec<u8>, Fault> {
        let (input, mut output) = (self.0.stdin(), Output::default());
        let send = async { input.write(log).await.and(input.finish().await) };
        let scanned = tokio::time::timeout(LIMIT, async {
            tokio::try_join!(send, self.0.gather(&mut output))
        })
        .await;
        scanned
            .map_err(|_| Fault::Hung("`beacon scan` did not end within a minute".to_owned()))??;
        let said = || output.summary();
        match output.code {
            0 if serde_json::from_slice::<Hits>(&output.stdout).is_ok() => Ok(output.stdout),
            0 => Err(Fault::Beacon(format!(
                "`beacon scan --json` printed no list of findings: {}",
                said()
            ))),
            NOT_UNPACKED => Err(Problem::new(format!(
                "cannot unpack the rules in the guest: {}",
                said()
            ))
            .into()),
            code => Err(Fault::Beacon(format!(
                "`beacon scan` ended with exit {code}: {}",
                said()
            ))),
        }
    }
}

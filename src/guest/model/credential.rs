//! Where a live run's key comes from.

use std::process::Stdio;
use std::time::Duration;

use crate::base::error::{ErrorContext, Result, UserError};
use crate::base::host::ProcessGroupGuard;
use crate::base::secret::SecretKey;
use crate::store::meta::{CredentialSource, RunMeta};

pub const API_KEY_VARIABLE: &str = "ANTHROPIC_API_KEY";
const COMMAND_LIMIT: Duration = Duration::from_secs(30);

/// Where the key for the live model comes from.
#[derive(Clone, Debug)]
pub enum ModelCredential {
    /// The name of a secret that the provider attaches. We never see its value.
    ProviderSecret(String),
    Command(SecretKey),
    Environment(SecretKey),
}

impl ModelCredential {
    /// The first source that was named decides: a failure never falls through to another key.
    pub async fn resolve(provider_secret: Option<&str>, command: Option<&str>) -> Result<Self> {
        match (provider_secret, command) {
            (Some(name), _) => Ok(Self::ProviderSecret(name.to_owned())),
            (None, Some(command)) => ask(command, COMMAND_LIMIT).await.map(Self::Command),
            (None, None) => SecretKey::from_env(API_KEY_VARIABLE).map(Self::Environment).ok_or_else(|| {
                UserError::new("the live model needs an Anthropic API key, and there is none").with_fix(format!(
                    "export {API_KEY_VARIABLE}, or give --api-key-command or --modal-secret; --model scripted needs no key"
                ))
            }),
        }
    }

    pub fn key(&self) -> Option<&SecretKey> {
        match self {
            Self::ProviderSecret(_) => None,
            Self::Command(key) | Self::Environment(key) => Some(key),
        }
    }

    pub fn record_in_metadata(&self, meta: &mut RunMeta) {
        meta.safety.credential_fingerprint = self.key().map(SecretKey::fingerprint);
        meta.safety.credential_source = Some(match self {
            Self::ProviderSecret(name) => {
                meta.safety.credential_secret_name = Some(name.clone());
                CredentialSource::ProviderSecret
            }
            Self::Command(_) => CredentialSource::Command,
            Self::Environment(_) => CredentialSource::Env,
        });
    }
}

impl std::fmt::Display for ModelCredential {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::ProviderSecret(name) => write!(f, "the Modal secret {name}"),
            Self::Command(key) => {
                write!(f, "the key from --api-key-command ({})", key.fingerprint())
            }
            Self::Environment(key) => {
                write!(f, "the key in {API_KEY_VARIABLE} ({})", key.fingerprint())
            }
        }
    }
}

async fn ask(command: &str, limit: Duration) -> Result<SecretKey> {
    let failed = |what: String| {
        UserError::new(format!("--api-key-command {what}"))
            .with_fix("run it by hand: it must print the key alone, without asking anything")
    };
    let mut shell = tokio::process::Command::new("sh");
    shell
        .args(["-c", command])
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let (child, group) =
        ProcessGroupGuard::spawn(&mut shell).context("cannot start --api-key-command")?;
    let output = tokio::time::timeout(limit, child.wait_with_output()).await;
    let output = output
        .map_err(|_| failed(format!("did not end within {} s", limit.as_secs())))?
        .context("cannot read --api-key-command")?;
    group.disarm();
    let printed = String::from_utf8_lossy(&output.stdout);
    if !output.status.success() {
        // A command that fails late may have echoed the key.
        let said = printed.split_whitespace().fold(
            String::from_utf8_lossy(&output.stderr).into_owned(),
            |said, word| said.replace(word, "…"),
        );
        return Err(failed(format!(
            "failed ({}): {}",
            output.status,
            crate::base::text::excerpt(&said, 200)
        )));
    }
    match printed.trim().lines().count() {
        0 | 1 => SecretKey::new(&printed).ok_or_else(|| failed("printed nothing".into())),
        lines => Err(failed(format!("printed {lines} lines"))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_key_command_must_print_one_line_and_succeed() {
        let limit = Duration::from_secs(30);
        assert_eq!(
            ask("printf ' made-up\\r\\n'", limit)
                .await
                .unwrap()
                .expose(),
            "made-up"
        );
        for (command, complaint) in [
            ("true", "printed nothing"),
            ("echo a; echo b", "printed 2 lines"),
            ("echo made-up; echo no made-up >&2; exit 3", "3): no …"),
        ] {
            assert!(
                ask(command, limit)
                    .await
                    .unwrap_err()
                    .what
                    .ends_with(complaint),
                "{command}"
            );
        }
        assert!(
            ask("sleep 600", Duration::from_millis(20))
                .await
                .unwrap_err()
                .what
                .contains("did not end")
        );
    }
}

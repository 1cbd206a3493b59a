//! Obtains the API key for a run that uses the live (real) model.

use std::fmt;
use std::process::{Output, Stdio};
use std::time::Duration;

use crate::base::error::{ErrorContext, Result, UserError};
use crate::base::host::ProcessGroupGuard;
use crate::base::secret::SecretKey;
use crate::base::text::excerpt;
use crate::store::meta::{CredentialSource, RunMeta};

/// The environment variable that holds the user's Anthropic API key.
pub const API_KEY_VARIABLE: &str = "ANTHROPIC_API_KEY";
const KEY_COMMAND_TIMEOUT: Duration = Duration::from_secs(30);
/// How many columns of a failed key command's stderr are quoted in the error.
const QUOTED_STDERR_WIDTH: usize = 200;

/// The API key for the live model, and where it came from.
#[derive(Clone, Debug)]
pub enum ModelCredential {
    /// The name of a secret that is stored at Modal, the cloud service that runs the guest. Modal
    /// puts the key in the guest itself, so we never see its value.
    ProviderSecret(String),
    /// The key that `--api-key-command` printed.
    Command(SecretKey),
    /// The key in [`API_KEY_VARIABLE`].
    Environment(SecretKey),
}

impl ModelCredential {
    /// Takes the credential from the provider secret if one is named, otherwise from the key
    /// command if one is given, and otherwise from the environment. If the chosen source fails,
    /// this fails too, and never falls back to another key.
    pub async fn resolve(provider_secret: Option<&str>, key_command: Option<&str>) -> Result<Self> {
        if let Some(name) = provider_secret {
            return Ok(Self::ProviderSecret(name.to_owned()));
        }
        if let Some(command) = key_command {
            let key = read_key_from_command(command, KEY_COMMAND_TIMEOUT).await?;
            return Ok(Self::Command(key));
        }
        if let Some(key) = SecretKey::from_env(API_KEY_VARIABLE) {
            return Ok(Self::Environment(key));
        }

        let fix = format!(
            "export {API_KEY_VARIABLE}, or give --api-key-command or --modal-secret; \
             --model scripted needs no key"
        );
        Err(
            UserError::new("the live model needs an Anthropic API key, and there is none")
                .with_fix(fix),
        )
    }

    /// Returns the key, or `None` for a provider secret, whose value we never see.
    pub fn key(&self) -> Option<&SecretKey> {
        match self {
            Self::ProviderSecret(_) => None,
            Self::Command(key) | Self::Environment(key) => Some(key),
        }
    }

    /// Records the key's source and fingerprint in a run's metadata. The key itself is not saved.
    pub fn record_in_metadata(&self, meta: &mut RunMeta) {
        let source = match self {
            Self::ProviderSecret(_) => CredentialSource::ProviderSecret,
            Self::Command(_) => CredentialSource::Command,
            Self::Environment(_) => CredentialSource::Env,
        };
        meta.safety.credential_source = Some(source);
        meta.safety.credential_fingerprint = self.key().map(SecretKey::fingerprint);
        if let Self::ProviderSecret(name) = self {
            meta.safety.credential_secret_name = Some(name.clone());
        }
    }
}

/// Describes the credential without revealing the key.
impl fmt::Display for ModelCredential {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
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

/// Runs the user's key command, which must succeed and print the key as its only line.
async fn read_key_from_command(command: &str, timeout: Duration) -> Result<SecretKey> {
    let output = run_key_command(command, timeout).await?;
    let stdout = String::from_utf8_lossy(&output.stdout);

    if !output.status.success() {
        // A command that fails late may have printed the key, and repeated it on stderr.
        let mut stderr = String::from_utf8_lossy(&output.stderr).into_owned();
        for word in stdout.split_whitespace() {
            stderr = stderr.replace(word, "…");
        }
        let stderr = excerpt(&stderr, QUOTED_STDERR_WIDTH);
        return Err(key_command_error(&format!(
            "failed ({}): {stderr}",
            output.status
        )));
    }

    let line_count = stdout.trim().lines().count();
    if line_count > 1 {
        return Err(key_command_error(&format!("printed {line_count} lines")));
    }
    SecretKey::new(&stdout).ok_or_else(|| key_command_error("printed nothing"))
}

/// Runs a command in `sh` and captures its output. If it times out, its whole process group is
/// killed.
async fn run_key_command(command: &str, timeout: Duration) -> Result<Output> {
    let mut shell = tokio::process::Command::new("sh");
    shell
        .args(["-c", command])
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let (child, process_group) =
        ProcessGroupGuard::spawn(&mut shell).context("cannot start --api-key-command")?;

    let Ok(result) = tokio::time::timeout(timeout, child.wait_with_output()).await else {
        let reason = format!("did not end within {} s", timeout.as_secs());
        return Err(key_command_error(&reason));
    };
    let output = result.context("cannot read --api-key-command")?;
    process_group.disarm();
    Ok(output)
}

fn key_command_error(reason: &str) -> UserError {
    UserError::new(format!("--api-key-command {reason}"))
        .with_fix("run it by hand: it must print the key alone, without asking anything")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn the_output_of_a_key_command_is_trimmed() {
        let key = read_key_from_command("printf ' made-up\\r\\n'", KEY_COMMAND_TIMEOUT).await;
        assert_eq!(key.unwrap().expose(), "made-up");
    }

    #[tokio::test]
    async fn a_key_command_must_print_one_line_and_succeed() {
        for (command, expected_ending) in [
            ("true", "printed nothing"),
            ("echo a; echo b", "printed 2 lines"),
            ("echo made-up; echo no made-up >&2; exit 3", "3): no …"),
        ] {
            let result = read_key_from_command(command, KEY_COMMAND_TIMEOUT).await;
            assert!(
                result.unwrap_err().what.ends_with(expected_ending),
                "{command}"
            );
        }
    }

    #[tokio::test]
    async fn a_key_command_that_hangs_times_out() {
        let result = read_key_from_command("sleep 600", Duration::from_millis(20)).await;
        assert!(result.unwrap_err().what.contains("did not end"));
    }
}

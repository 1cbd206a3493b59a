//! Finds a container engine, Docker or Podman, and runs commands against it.
//!
//! Every call goes through the engine's own command-line client, which already knows the user's
//! contexts, sockets and logins.

use std::ffi::OsStr;
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use serde_json::Value;
use tokio::process::Command;

use crate::base::error::{ErrorContext, Result, SuggestFix, UserError, UserErrorKind};
use crate::base::host::find_program;
use crate::base::text::excerpt;
use crate::guest::provider::CpuArchitecture;

/// The environment variable that names the client to use, in place of searching `PATH` for one.
const ENGINE_VARIABLE: &str = "BEACON_SANDBOX_ENGINE";
/// How long an engine gets to report its version before it counts as unreachable.
const VERSION_TIMEOUT: Duration = Duration::from_secs(8);
/// How long any other short command, such as `ps` or `rm`, may take.
const COMMAND_TIMEOUT: Duration = Duration::from_secs(60);

/// Which product a container engine is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum ContainerEngineKind {
    Docker,
    Podman,
}

/// A container engine that was reachable when it was found.
#[derive(Clone, Debug)]
pub struct ContainerEngine {
    /// The path of the `docker` or `podman` program.
    client_path: PathBuf,
    /// The kind of the engine itself. A `docker` client may be talking to Podman.
    pub kind: ContainerEngineKind,
    /// The architecture that the engine runs without emulation.
    pub arch: CpuArchitecture,
    /// Whether the client talks to a separate server, as it does with `podman machine`.
    pub has_server: bool,
}

/// Returns the paths of the client programs to try, in order of preference. An error means that
/// `BEACON_SANDBOX_ENGINE` names a program that does not exist.
pub fn find_engine_clients() -> Result<Vec<PathBuf>> {
    if let Some(name) = non_empty_variable(ENGINE_VARIABLE) {
        let Some(client_path) = find_program(&name) else {
            let message = format!("{ENGINE_VARIABLE} names {name}, which is not a program");
            return Err(UserError::new(message).with_fix("set it to docker or podman"));
        };
        return Ok(vec![client_path]);
    }

    let mut client_paths: Vec<PathBuf> = ["docker", "podman"]
        .into_iter()
        .filter_map(find_program)
        .collect();
    // A user who has selected an engine would not want a silent fallback to another.
    let has_selected_engine = non_empty_variable("DOCKER_HOST").is_some()
        || non_empty_variable("DOCKER_CONTEXT").is_some();
    if has_selected_engine {
        client_paths.truncate(1);
    }
    Ok(client_paths)
}

fn non_empty_variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// Returns an error that quotes the client's output after `context`. It suggests a fix if the
/// output shows that the client could not reach its engine.
pub fn engine_error(context: impl Display, client_output: &str) -> UserError {
    UserError {
        what: format!("{context}: {}", excerpt(client_output, 600)),
        fix: connection_fix_for(client_output).map(String::from),
        kind: UserErrorKind::Ordinary,
    }
}

/// Returns what the user should do about a connection failure in the client's output, or `None` if
/// the output shows no such failure.
fn connection_fix_for(client_output: &str) -> Option<&'static str> {
    let output = client_output.to_lowercase();
    if output.contains("permission denied while trying to connect") {
        Some("run `sudo usermod -aG docker $USER` and log in again, or use rootless Podman")
    } else if output.contains("cannot connect to podman")
        || output.contains("unable to connect to podman")
    {
        Some("start Podman with `podman machine start`")
    } else if output.contains("cannot connect to the docker")
        || output.contains("failed to connect to the docker")
        || output.contains("error during connect")
    {
        Some(
            "start Docker (open Docker Desktop, or `sudo systemctl start docker`), and check \
             DOCKER_HOST",
        )
    } else {
        None
    }
}

/// Reads the engine's kind and architecture from the JSON output of the `version` command.
fn identify_engine(version: &Value) -> (ContainerEngineKind, CpuArchitecture) {
    // A local Podman has no server, so its client section describes the engine.
    let engine = if version["Server"].is_object() {
        &version["Server"]
    } else {
        &version["Client"]
    };

    // Podman's client prints `OsArch`. Only Docker's client prints a list of `Components`.
    let is_podman =
        engine["OsArch"].is_string() || engine["Components"].to_string().contains("Podman");
    let kind = if is_podman {
        ContainerEngineKind::Podman
    } else {
        ContainerEngineKind::Docker
    };

    let arch_name = engine["Arch"].as_str().or(engine["OsArch"].as_str());
    let arch = if arch_name.is_some_and(|name| name.ends_with("arm64")) {
        CpuArchitecture::Arm64
    } else {
        CpuArchitecture::Amd64
    };
    (kind, arch)
}

impl ContainerEngine {
    /// Returns the engine of the first client that can reach one. If none can, the error is that of
    /// the first client.
    pub async fn find(client_paths: Vec<PathBuf>) -> Result<Self> {
        let mut first_error = None;
        for client_path in client_paths {
            match Self::connect(&client_path).await {
                Ok(engine) => return Ok(engine),
                Err(error) => first_error = first_error.or(Some(error)),
            }
        }
        Err(first_error.unwrap_or_else(|| {
            UserError::new("neither docker nor podman is on PATH")
                .with_fix("install Docker or Podman")
        }))
    }

    /// Asks a client for the version of its engine, which proves that the engine is reachable.
    async fn connect(client_path: &Path) -> Result<Self> {
        let client = client_path.display();
        let error_context = format!("{client} cannot connect to its container engine");
        let fallback_fix = format!("start or restart the engine; `{client} info` must work");
        let mut command = client_command(client_path);
        command.args(["version", "--format", "{{json .}}"]);
        let version: Value = capture_stdout(command, VERSION_TIMEOUT, &error_context)
            .await
            .and_then(|json| serde_json::from_str(&json).context(&error_context))
            .suggest_fix(fallback_fix)?;

        let (kind, arch) = identify_engine(&version);
        Ok(Self {
            client_path: client_path.to_owned(),
            kind,
            arch,
            has_server: version["Server"].is_object(),
        })
    }

    /// Checks that the engine still responds.
    pub async fn check_reachable(&self) -> Result<()> {
        Self::connect(&self.client_path).await?;
        Ok(())
    }

    /// Returns a command for the engine's client, to which the caller adds arguments. The command
    /// has no stdin, its output is piped, and it is killed when dropped.
    pub fn command(&self) -> Command {
        client_command(&self.client_path)
    }

    /// Runs a short client command and returns its trimmed stdout. If it fails or takes too long,
    /// the error message starts with `error_context`.
    pub async fn run(
        &self,
        error_context: &str,
        arguments: impl IntoIterator<Item = impl AsRef<OsStr>>,
    ) -> Result<String> {
        let mut command = self.command();
        command.args(arguments);
        capture_stdout(command, COMMAND_TIMEOUT, error_context).await
    }
}

fn client_command(client_path: &Path) -> Command {
    let mut command = Command::new(client_path);
    // Its own process group shields the client from Ctrl-C, after which the runner still needs to
    // use the guest and then to remove it.
    command
        .process_group(0)
        .kill_on_drop(true)
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    command
}

/// Runs `command`, which must succeed within `timeout`, and returns its trimmed stdout.
async fn capture_stdout(
    mut command: Command,
    timeout: Duration,
    error_context: &str,
) -> Result<String> {
    let Ok(output) = tokio::time::timeout(timeout, command.output()).await else {
        let message = format!("{error_context}: no answer within {} s", timeout.as_secs());
        return Err(UserError::new(message));
    };
    let output = output.context(error_context)?;
    if !output.status.success() {
        let stderr = String::from_utf8_lossy(&output.stderr);
        return Err(engine_error(error_context, &stderr));
    }
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_server_decides_the_engine_kind_and_the_architecture() {
        let docker = json!({
            "Client": {"Arch": "amd64"},
            "Server": {"Arch": "arm64", "Components": [{"Name": "Engine"}]},
        });
        assert_eq!(
            identify_engine(&docker),
            (ContainerEngineKind::Docker, CpuArchitecture::Arm64)
        );

        let local_podman = json!({"Client": {"OsArch": "linux/amd64"}});
        assert_eq!(
            identify_engine(&local_podman),
            (ContainerEngineKind::Podman, CpuArchitecture::Amd64)
        );

        let podman_machine =
            json!({"Client": {"OsArch": "darwin/amd64"}, "Server": {"OsArch": "linux/arm64"}});
        assert_eq!(
            identify_engine(&podman_machine),
            (ContainerEngineKind::Podman, CpuArchitecture::Arm64)
        );

        let podman_behind_docker_client =
            json!({"Server": {"Arch": "amd64", "Components": [{"Name": "Podman Engine"}]}});
        assert_eq!(
            identify_engine(&podman_behind_docker_client),
            (ContainerEngineKind::Podman, CpuArchitecture::Amd64)
        );
    }
}

//! Docker or Podman, through its own client, which knows about contexts, sockets and logins.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use serde_json::Value;
use tokio::process::Command;

use crate::base::error::{ErrorContext, Result, UserError};
use crate::base::text::excerpt;
use crate::guest::provider::CpuArchitecture;

/// Names the client to use, in place of the search.
const CHOICE: &str = "BEACON_SANDBOX_ENGINE";
const PROBE_LIMIT: Duration = Duration::from_secs(8);
const CALL_LIMIT: Duration = Duration::from_secs(60);

/// Whose engine it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum ContainerEngineKind {
    Docker,
    Podman,
}

/// A container engine that has answered.
#[derive(Clone, Debug)]
pub struct ContainerEngine {
    client: PathBuf,
    pub kind: ContainerEngineKind,
    pub arch: CpuArchitecture,
    /// The client and the engine are two programs, as with `podman machine`.
    pub has_server: bool,
}

/// The clients to try, in order.
pub fn find_engine_clients() -> Result<Vec<PathBuf>> {
    let set = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
    if let Some(choice) = set(CHOICE) {
        let missing = || UserError::new(format!("{CHOICE} names {choice}, which is not a program"));
        let client = crate::base::host::find_program(&choice)
            .ok_or_else(|| missing().with_fix("set it to docker or podman"))?;
        return Ok(vec![client]);
    }
    let mut found: Vec<PathBuf> = ["docker", "podman"]
        .into_iter()
        .filter_map(crate::base::host::find_program)
        .collect();
    // Whoever points at an engine means that one.
    if set("DOCKER_HOST")
        .or_else(|| set("DOCKER_CONTEXT"))
        .is_some()
    {
        found.truncate(1);
    }
    Ok(found)
}

/// What to do when the client's words show that the engine is out of reach.
pub fn connection_fix_for(said: &str) -> Option<&'static str> {
    let said = said.to_lowercase();
    let mentions = |phrases: &[&str]| phrases.iter().any(|phrase| said.contains(phrase));
    if mentions(&["permission denied while trying to connect"]) {
        Some("run `sudo usermod -aG docker $USER` and log in again, or use rootless Podman")
    } else if mentions(&["cannot connect to podman", "unable to connect to podman"]) {
        Some("start Podman with `podman machine start`")
    } else if mentions(&[
        "cannot connect to the docker",
        "failed to connect to the docker",
        "error during connect",
    ]) {
        Some(
            "start Docker (open Docker Desktop, or `sudo systemctl start docker`), and check DOCKER_HOST",
        )
    } else {
        None
    }
}

/// A failure in the client's own words.
pub fn engine_error(task: impl std::fmt::Display, said: &str) -> UserError {
    UserError {
        what: format!("{task}: {}", excerpt(said, 600)),
        fix: connection_fix_for(said).map(String::from),
        is_unexpected: false,
    }
}

/// Reads `version`, where only a Docker client has a `Components` list and a local Podman has no server.
fn identify(version: &Value) -> (ContainerEngineKind, CpuArchitecture) {
    let server = if version["Server"].is_object() {
        &version["Server"]
    } else {
        &version["Client"]
    };
    let podman =
        server["OsArch"].is_string() || server["Components"].to_string().contains("Podman");
    let arch = server["Arch"]
        .as_str()
        .or(server["OsArch"].as_str())
        .unwrap_or_default();
    (
        if podman {
            ContainerEngineKind::Podman
        } else {
            ContainerEngineKind::Docker
        },
        if arch.ends_with("arm64") {
            CpuArchitecture::Arm64
        } else {
            CpuArchitecture::Amd64
        },
    )
}

impl ContainerEngine {
    /// The first engine that answers.
    pub async fn find(clients: Vec<PathBuf>) -> Result<Self> {
        let mut first_problem = None;
        for client in clients {
            match (Self {
                client,
                kind: ContainerEngineKind::Docker,
                arch: CpuArchitecture::HOST,
                has_server: false,
            })
            .probe()
            .await
            {
                Ok(engine) => return Ok(engine),
                Err(problem) => first_problem = first_problem.or(Some(problem)),
            }
        }
        let absent = || {
            UserError::new("neither docker nor podman is on PATH")
                .with_fix("install Docker or Podman")
        };
        Err(first_problem.unwrap_or_else(absent))
    }

    pub async fn probe(&self) -> Result<Self> {
        let task = format!("{} cannot reach its engine", self.client.display());
        let answer = self
            .call_within(PROBE_LIMIT, &task, ["version", "--format", "{{json .}}"])
            .await;
        let version = answer.and_then(|answer| serde_json::from_str(&answer).context(&task));
        let fallback = format!(
            "start or restart the engine; `{} info` must work",
            self.client.display()
        );
        let version: Value = crate::base::error::SuggestFix::suggest_fix(version, fallback)?;
        let (brand, arch) = identify(&version);
        Ok(Self {
            client: self.client.clone(),
            kind: brand,
            arch,
            has_server: version["Server"].is_object(),
        })
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.client);
        // Out of the terminal's reach: after Ctrl-C the runner still needs the guest, then its removal.
        command
            .process_group(0)
            .kill_on_drop(true)
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    /// What a quick command prints.
    pub async fn run(
        &self,
        task: &str,
        arguments: impl IntoIterator<Item = impl AsRef<OsStr>>,
    ) -> Result<String> {
        self.call_within(CALL_LIMIT, task, arguments).await
    }

    async fn call_within(
        &self,
        limit: Duration,
        task: &str,
        arguments: impl IntoIterator<Item = impl AsRef<OsStr>>,
    ) -> Result<String> {
        let late = |_| UserError::new(format!("{task}: no answer within {} s", limit.as_secs()));
        let output = tokio::time::timeout(limit, self.command().args(arguments).output())
            .await
            .map_err(late)?;
        match output.context(task)? {
            output if output.status.success() => {
                Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
            }
            output => Err(engine_error(task, &String::from_utf8_lossy(&output.stderr))),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_server_decides_the_brand_and_the_architecture() {
        let docker = json!({"Client": {"Arch": "amd64"}, "Server": {"Arch": "arm64", "Components": [{"Name": "Engine"}]}});
        assert_eq!(
            identify(&docker),
            (ContainerEngineKind::Docker, CpuArchitecture::Arm64)
        );
        assert_eq!(
            identify(&json!({"Client": {"OsArch": "linux/amd64"}})),
            (ContainerEngineKind::Podman, CpuArchitecture::Amd64)
        );
        let machine =
            json!({"Client": {"OsArch": "darwin/amd64"}, "Server": {"OsArch": "linux/arm64"}});
        assert_eq!(
            identify(&machine),
            (ContainerEngineKind::Podman, CpuArchitecture::Arm64)
        );
        let behind_docker =
            json!({"Server": {"Arch": "amd64", "Components": [{"Name": "Podman Engine"}]}});
        assert_eq!(
            identify(&behind_docker),
            (ContainerEngineKind::Podman, CpuArchitecture::Amd64)
        );
    }
}

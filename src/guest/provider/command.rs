//! Commands for a guest, and what they answer.

use std::collections::BTreeMap;
use std::time::Duration;

use bytes::Bytes;
use serde::Serialize;

use super::relay_link::{RelayChannel, RelayChannelWriter, RelayClosePayload, RelayFrameKind};
use crate::base::error::{Result, UserError};

pub use crate::format::scenario::{AGENT_HOME, AGENT_UID};
const SYSTEM_PATH: &str = "/opt/beacon/bin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
/// Output beyond this is dropped, from the front, since errors come last.
const KEPT_OUTPUT: usize = 64 << 20;

/// Who runs a command in a guest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum GuestUser {
    Agent,
    Root,
}

/// A command starts from the few variables set here, never from the host's.
#[derive(Clone, Debug, Serialize)]
pub struct GuestCommand {
    argv: Vec<String>,
    user: GuestUser,
    cwd: String,
    env: BTreeMap<String, String>,
    inherit: Vec<String>,
    terminal: Option<(u16, u16)>,
    #[serde(skip)]
    pub(super) limit: Duration,
}

impl GuestCommand {
    pub fn new(user: GuestUser, argv: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let (name, home) = match user {
            GuestUser::Agent => ("agent", AGENT_HOME),
            GuestUser::Root => ("root", "/root"),
        };
        let path = format!("{home}/.local/bin:{SYSTEM_PATH}");
        let env = [
            ("HOME", home),
            ("USER", name),
            ("LOGNAME", name),
            ("PATH", &path),
            ("SHELL", "/bin/bash"),
            ("LANG", "C.UTF-8"),
        ];
        Self {
            argv: argv.into_iter().map(Into::into).collect(),
            user,
            cwd: "/".into(),
            env: env
                .map(|(name, value)| (name.to_owned(), value.to_owned()))
                .into(),
            inherit: Vec::new(),
            terminal: None,
            limit: Duration::from_secs(300),
        }
    }

    /// A shell script. Pass outside text with [`Self::args`], where it is `$1` and so on.
    pub fn shell(user: GuestUser, script: &str) -> Self {
        Self::new(user, ["/bin/sh", "-c", script, "sh"])
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.argv.extend(args.into_iter().map(Into::into));
        self
    }

    /// With a `PATH` on which no agent is.
    pub fn without_agents_on_path(self) -> Self {
        self.env("PATH", SYSTEM_PATH)
    }

    pub fn prepend_to_path(self, folder: &str) -> Self {
        let path = format!(
            "{folder}:{}",
            self.env.get("PATH").map_or("", String::as_str)
        );
        self.env("PATH", path)
    }

    /// `umask` is in octal.
    pub fn with_umask(mut self, umask: &str) -> Self {
        let shell = ["/bin/sh", "-c", r#"umask "$0" && exec "$@""#, umask];
        self.argv.splice(..0, shell.map(str::to_owned));
        self
    }

    /// Without the program.
    pub fn arguments(&self) -> &[String] {
        self.argv.get(1..).unwrap_or_default()
    }

    pub fn user(&self) -> GuestUser {
        self.user
    }

    pub fn cwd(mut self, folder: impl Into<String>) -> Self {
        self.cwd = folder.into();
        self
    }

    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.env.insert(name.into(), value.into());
        self
    }

    pub fn envs(
        self,
        variables: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Self {
        variables
            .into_iter()
            .fold(self, |command, (name, value)| command.env(name, value))
    }

    /// Takes a variable that the provider gave the relay, such as a Modal secret.
    pub fn inherit_env(mut self, name: &str) -> Self {
        self.inherit.push(name.to_owned());
        self
    }

    pub fn with_terminal(mut self, rows: u16, columns: u16) -> Self {
        self.terminal = Some((rows, columns));
        self
    }

    /// How long [`super::Guest::run`] waits.
    pub fn timeout(mut self, limit: Duration) -> Self {
        self.limit = limit;
        self
    }

    pub(super) fn program(&self) -> &str {
        self.argv.first().map_or("", String::as_str)
    }

    /// What is said when it passes its limit.
    pub fn timeout_error(&self) -> UserError {
        UserError::new(format!(
            "`{}` did not end within {} s",
            crate::base::text::excerpt(&self.argv.join(" "), 80),
            self.limit.as_secs()
        ))
    }
}

/// The next thing that a running command gives.
#[derive(Debug, PartialEq, Eq)]
pub enum GuestProcessEvent {
    Stdout(Bytes),
    Stderr(Bytes),
    /// A signal reads as 128 plus its number.
    Exit(i32),
}

/// A running command. Dropping it kills its process group.
pub struct GuestProcess(pub(super) RelayChannel);

impl GuestProcess {
    pub fn stdin(&self) -> RelayChannelWriter {
        self.0.writer.clone()
    }

    /// Sends SIGTERM to its process group.
    pub async fn terminate(&self) -> Result<()> {
        self.0
            .writer
            .send_frame(RelayFrameKind::Signal, Bytes::from_static(&[15]))
            .await
    }

    pub async fn next_event(&mut self) -> Result<GuestProcessEvent> {
        let frame = self.0.next_frame().await?;
        Ok(match frame.kind {
            RelayFrameKind::Close => GuestProcessEvent::Exit(
                RelayClosePayload::parse(&frame.payload)?.code.unwrap_or(-1),
            ),
            RelayFrameKind::Stderr => GuestProcessEvent::Stderr(frame.payload),
            _ => GuestProcessEvent::Stdout(frame.payload),
        })
    }

    /// Gathers output until the exit. If cancelled, it can be called again and nothing is lost.
    pub async fn collect_output(&mut self, output: &mut GuestCommandOutput) -> Result<()> {
        loop {
            let (kept, data) = match self.next_event().await? {
                GuestProcessEvent::Stdout(data) => (&mut output.stdout, data),
                GuestProcessEvent::Stderr(data) => (&mut output.stderr, data),
                GuestProcessEvent::Exit(code) => {
                    output.exit_code = code;
                    return Ok(());
                }
            };
            if kept.len() > KEPT_OUTPUT {
                kept.drain(..KEPT_OUTPUT / 2);
            }
            kept.extend_from_slice(&data);
        }
    }
}

/// All that a command gave.
#[derive(Clone, Debug)]
pub struct GuestCommandOutput {
    pub exit_code: i32,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

impl Default for GuestCommandOutput {
    fn default() -> Self {
        Self {
            exit_code: -1,
            stdout: Vec::new(),
            stderr: Vec::new(),
        }
    }
}

impl GuestCommandOutput {
    pub fn succeeded(&self) -> bool {
        self.exit_code == 0
    }

    pub fn stdout_text(&self) -> String {
        String::from_utf8_lossy(&self.stdout).trim().to_owned()
    }

    /// Both streams, stderr last.
    pub fn combined_text(&self) -> String {
        format!(
            "{}\n{}",
            self.stdout_text(),
            String::from_utf8_lossy(&self.stderr).trim()
        )
        .trim()
        .to_owned()
    }

    /// The end of the output on one line, for a message.
    pub fn summary(&self) -> String {
        let line = crate::base::text::one_line(&self.combined_text());
        match line.char_indices().rev().nth(400) {
            Some((start, _)) => format!("…{}", &line[start..]),
            None if line.is_empty() => "no output".into(),
            None => line,
        }
    }
}

//! Describes a command to run in a guest: its arguments, user, environment and timeout.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Serialize;

use crate::base::error::UserError;
use crate::base::text::excerpt;
pub use crate::format::scenario::{AGENT_HOME, AGENT_UID};

/// The directories on every command's `PATH`. They hold Beacon and the system's programs, but no
/// coding agent: that is installed in `~/.local/bin`.
const SYSTEM_PATH: &str = "/opt/beacon/bin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(300);

/// The account that runs a command, or owns a file, in a guest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum GuestUser {
    /// The unprivileged user `agent`, which every guest has.
    Agent,
    /// The guest's root. A guest may have none, unless it was started with `GuestRequirement::Root`
    /// or `GuestRequirement::Systemd`.
    Root,
}

/// A command to run in a guest. Its environment starts from a few fixed variables, and never from
/// the host's.
///
/// The serialized fields are the arguments of `op_exec` in `relay.py`. That script, called the
/// relay, runs in the guest and starts commands for the host.
#[derive(Clone, Debug, Serialize)]
pub struct GuestCommand {
    argv: Vec<String>,
    user: GuestUser,
    cwd: String,
    env: BTreeMap<String, String>,
    /// The names of the variables to copy from the relay's own environment.
    inherit: Vec<String>,
    /// The rows and columns of the pseudo-terminal to run in. With `None` the command gets pipes.
    terminal: Option<(u16, u16)>,
    /// How long the host waits for the command to exit.
    #[serde(skip)]
    pub(super) timeout: Duration,
}

impl GuestCommand {
    /// Creates a command that runs in `/`. `argv` is the program followed by its arguments.
    pub fn new(user: GuestUser, argv: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let (user_name, home) = match user {
            GuestUser::Agent => ("agent", AGENT_HOME),
            GuestUser::Root => ("root", "/root"),
        };
        let path = format!("{home}/.local/bin:{SYSTEM_PATH}");
        let default_variables = [
            ("HOME", home),
            ("USER", user_name),
            ("LOGNAME", user_name),
            ("PATH", &path),
            ("SHELL", "/bin/bash"),
            ("LANG", "C.UTF-8"),
        ];

        let command = Self {
            argv: argv.into_iter().map(Into::into).collect(),
            user,
            cwd: "/".into(),
            env: BTreeMap::new(),
            inherit: Vec::new(),
            terminal: None,
            timeout: DEFAULT_TIMEOUT,
        };
        command.envs(default_variables)
    }

    /// Creates a command that runs `script` with `/bin/sh`. Pass untrusted text with
    /// [`Self::args`], which the script sees as `$1`, `$2` and so on.
    pub fn shell(user: GuestUser, script: &str) -> Self {
        // The final `sh` fills `$0`, so that the first added argument is `$1`.
        Self::new(user, ["/bin/sh", "-c", script, "sh"])
    }

    /// Appends arguments.
    pub fn args(mut self, args: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.argv.extend(args.into_iter().map(Into::into));
        self
    }

    /// Replaces `PATH` with one on which no coding agent can be found.
    pub fn without_agents_on_path(self) -> Self {
        self.env("PATH", SYSTEM_PATH)
    }

    /// Puts `directory` at the front of the command's `PATH` variable.
    pub fn prepend_to_path(self, directory: &str) -> Self {
        let current_path = self.env.get("PATH").map_or("", String::as_str);
        let new_path = format!("{directory}:{current_path}");
        self.env("PATH", new_path)
    }

    /// Wraps the command in a shell that first sets `umask`, which is written in octal.
    pub fn with_umask(mut self, umask: &str) -> Self {
        let wrapper = ["/bin/sh", "-c", r#"umask "$0" && exec "$@""#, umask];
        self.argv.splice(..0, wrapper.map(str::to_owned));
        self
    }

    /// Sets the working directory.
    pub fn cwd(mut self, directory: impl Into<String>) -> Self {
        self.cwd = directory.into();
        self
    }

    /// Sets an environment variable, replacing any earlier value.
    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.env.insert(name.into(), value.into());
        self
    }

    /// Sets several environment variables, each given as a name and a value.
    pub fn envs(
        mut self,
        variables: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Self {
        for (name, value) in variables {
            self.env.insert(name.into(), value.into());
        }
        self
    }

    /// Copies a variable from the relay's own environment to the command's, if it is set there.
    /// This is how the agent gets `ANTHROPIC_API_KEY` from a Modal secret, whose value the host
    /// never sees.
    pub fn inherit_env(mut self, name: &str) -> Self {
        self.inherit.push(name.to_owned());
        self
    }

    /// Runs the command in a pseudo-terminal of this size. All its output then arrives as stdout.
    pub fn with_terminal(mut self, rows: u16, columns: u16) -> Self {
        self.terminal = Some((rows, columns));
        self
    }

    /// Sets how long [`super::GuestConnection::run`] waits for the command to exit.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    pub(super) fn program(&self) -> &str {
        self.argv.first().map_or("", String::as_str)
    }

    /// Returns the arguments that follow the program's name.
    pub fn arguments(&self) -> &[String] {
        self.argv.get(1..).unwrap_or_default()
    }

    pub fn user(&self) -> GuestUser {
        self.user
    }

    /// Returns the error to report when the command runs past its timeout.
    pub fn timeout_error(&self) -> UserError {
        let command_line = excerpt(&self.argv.join(" "), 80);
        let seconds = self.timeout.as_secs();
        UserError::new(format!("`{command_line}` did not end within {seconds} s"))
    }
}

//! Starts a native guest's supervisor from the host, and talks to it. The supervisor is a second
//! copy of this program, which creates or joins the guest's namespaces. Error messages call it the
//! "keeper".

use std::process::Stdio;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};

use super::id_map::NamespaceIdMap;
use super::supervisor::{NamespaceSupervisorRequest, SUPERVISOR_FLAG};
use crate::base::error::{ErrorContext, Result, UserError};
use crate::base::text::one_line;
use crate::guest::provider::GuestConnection;

/// The host's handle to a running supervisor. Dropping it does not kill the process.
pub struct NamespaceSupervisorProcess {
    child: Child,
}

impl NamespaceSupervisorProcess {
    /// Starts a supervisor that carries out `request`, and returns it with its pipes.
    pub fn spawn(request: &NamespaceSupervisorRequest) -> Result<(Self, NamespaceSupervisorPipes)> {
        let request_json =
            serde_json::to_string(request).context("cannot encode the guest's settings")?;
        // This path still works after a rebuild has replaced the program's file.
        let mut child = Command::new("/proc/self/exe")
            .arg0("beacon-sandbox")
            .arg(SUPERVISOR_FLAG)
            .arg(request_json)
            .env_clear()
            .current_dir("/")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .context("cannot start the guest's supervisor process")?;

        let no_pipes_error = || {
            UserError::new(
                "cannot connect to the input and output of the guest's supervisor process",
            )
        };
        let pipes = NamespaceSupervisorPipes {
            stdout: child.stdout.take().ok_or_else(no_pipes_error)?,
            stdin: child.stdin.take().ok_or_else(no_pipes_error)?,
        };
        Ok((Self { child }, pipes))
    }

    pub async fn wait_for_exit(&mut self) -> Result<()> {
        let exit = self.child.wait().await;
        exit.context("cannot wait for the sandbox to end")?;
        Ok(())
    }

    /// Waits for the supervisor to exit, and returns its stderr as one line, which may be empty.
    /// Its stdin must be closed first, or it may never exit.
    pub async fn wait_for_stderr(self) -> String {
        match self.child.wait_with_output().await {
            Ok(output) => one_line(&String::from_utf8_lossy(&output.stderr)),
            Err(_) => String::new(),
        }
    }
}

/// The host's ends of a supervisor's stdout and stdin. For a new guest they first carry a short
/// handshake. After that they lead to the relay, the script that serves the host in the guest.
pub struct NamespaceSupervisorPipes {
    stdout: ChildStdout,
    stdin: ChildStdin,
}

impl NamespaceSupervisorPipes {
    /// Installs `id_map`, which ties the guest's user ids to the host's, in the supervisor's new
    /// user namespace. Returns the pid that the guest's PID 1 has on the host.
    ///
    /// The supervisor sends its own pid, waits for one byte, and then sends the pid of PID 1.
    pub async fn perform_handshake(&mut self, id_map: NamespaceIdMap) -> Result<i32> {
        let exited_error = |_| UserError::new("the supervisor process ended");
        let supervisor_pid = self.stdout.read_u32().await.map_err(exited_error)?;
        id_map.apply(supervisor_pid).await?;
        self.stdin.write_all(b"\n").await.map_err(exited_error)?;
        self.stdout.read_i32().await.map_err(exited_error)
    }

    pub async fn connect_to_relay(self) -> Result<GuestConnection> {
        GuestConnection::connect(self.stdout, self.stdin).await
    }
}

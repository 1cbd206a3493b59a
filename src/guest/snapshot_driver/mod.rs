//! The host's end of `driver.py`, which carries out the steps of a snapshot in a guest. A snapshot has
//! thousands of steps, so they are sent in lists, and the guest itself notices which files they change.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Serialize};

use super::provider::{
    GUEST_PYTHON_COMMAND, GuestCommand, GuestConnection, GuestProcess, GuestProcessEvent, GuestUser,
};
use crate::base::error::{ErrorContext, Result, UserError};
use crate::base::text::excerpt;
use crate::format::scenario::WORKDIR;
use crate::format::scenario::snapshot::StepResult;

/// The guest folder for a snapshot's own files. The driver does not watch it.
pub const SNAPSHOT_FOLDER: &str = "/var/tmp/snapshot";

/// Each variant calls the driver's method of the same name, with its fields as the arguments.
#[derive(Clone, Debug, Serialize)]
#[serde(tag = "op", rename_all = "snake_case")]
pub enum DriverOperation {
    /// Remembers the present files as a home.
    Save {
        home: String,
    },
    /// Stops all processes, and puts back the files of a saved home or of the empty one.
    Restore {
        home: Option<String>,
    },
    Write {
        files: BTreeMap<String, String>,
    },
    Request {
        method: String,
        url: String,
        body: String,
        seconds: u16,
    },
    Run {
        case_name: String,
        argv: Vec<String>,
        env: BTreeMap<String, String>,
        stdin: String,
        seconds: u16,
        background: bool,
        only_after_change: bool,
        wants_counters: bool,
    },
}

/// The result of one operation.
#[derive(Debug, Deserialize)]
pub struct DriverResult {
    #[serde(flatten)]
    pub step: StepResult,
    #[serde(default)]
    counters: Vec<String>,
}

impl DriverResult {
    /// Returns the files of coverage counters that the command wrote, if they were asked for.
    pub fn counter_files(&self) -> impl Iterator<Item = Vec<u8>> {
        let encoded_files = self.counters.iter();
        encoded_files.filter_map(|encoded| BASE64_STANDARD.decode(encoded).ok())
    }
}

/// A running driver.
pub struct SnapshotDriver {
    process: GuestProcess,
}

impl SnapshotDriver {
    /// Starts the driver. Every command that it runs gets `variables`.
    pub async fn start(
        guest: &GuestConnection,
        variables: &BTreeMap<String, String>,
    ) -> Result<Self> {
        let command = GuestCommand::new(GuestUser::Agent, GUEST_PYTHON_COMMAND)
            .args(["-c", include_str!("driver.py"), WORKDIR, SNAPSHOT_FOLDER])
            .envs(variables);
        Ok(Self {
            process: guest.spawn(&command).await?,
        })
    }

    /// Carries out the operations in order, and returns a result for each.
    pub async fn carry_out(&mut self, operations: &[DriverOperation]) -> Result<Vec<DriverResult>> {
        let request = format!("{}\n", serde_json::json!(operations));
        self.process.stdin().write(request.as_bytes()).await?;
        serde_json::from_slice(&self.read_line().await?).context("cannot read a snapshot's results")
    }

    async fn read_line(&mut self) -> Result<Vec<u8>> {
        let mut line = Vec::new();
        let mut error_output = Vec::new();
        while !line.ends_with(b"\n") {
            match self.process.next_event().await? {
                GuestProcessEvent::Stdout(chunk) => line.extend_from_slice(&chunk),
                GuestProcessEvent::Stderr(chunk) => error_output.extend_from_slice(&chunk),
                GuestProcessEvent::Exit(_) => {
                    let text = String::from_utf8_lossy(&error_output);
                    let reason = excerpt(text.lines().last().unwrap_or_default(), 200);
                    return Err(UserError::new(format!("the snapshot stopped: {reason}")));
                }
            }
        }
        Ok(line)
    }
}

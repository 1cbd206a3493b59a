//! Go's coverage counters: making a guest's programs write them, and reading them with Go's own tool.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use super::{BeaconProgram, GUEST_BIN};
use crate::base::error::{ErrorContext, Result, SuggestFix, UserError};
use crate::base::temp_folder::TempFolder;
use crate::base::text::excerpt;
use crate::format::coverage::{GoCoverageProfile, InstrumentedProgram};
use crate::guest::provider::{Guest, GuestCommand, GuestRequirement, GuestUser};

const VARIABLE: &str = "GOCOVERDIR";
const FOLDER: &str = "/var/tmp/beacon-counters";
/// A program's blocks are in a file with this start and its hash. Each process leaves one with the other.
const BLOCKS: &str = "covmeta.";
const COUNTS: &str = "covcounters.";

/// A process writes its counters as it exits, so a collector that still runs is asked to.
const STOP_COLLECTORS: &str = r#"
    for stat in /proc/[0-9]*/stat; do
        read -r pid name _ < "$stat" && [ "$name" = "($1)" ] && kill "$pid" && stopped="$stopped $stat"
    done
    for stat in $stopped; do
        while read -r _ _ state _ < "$stat" && [ "$state" != Z ]; do sleep 0.05; done
    done"#;

/// What the programs of a build with coverage count.
pub struct InstrumentedBuild {
    /// The import path of the checkout's root.
    pub module: String,
    /// Each program that has counters at all.
    pub programs: BTreeMap<InstrumentedProgram, ProgramCounterLayout>,
}

/// The counters of one program.
pub struct ProgramCounterLayout {
    hash: String,
    /// Go's own description of them.
    description: Vec<u8>,
    /// With no block that ran.
    pub blocks: GoCoverageProfile,
}

/// The counters of one run.
pub struct RunCoverageCounters {
    pub profile: GoCoverageProfile,
    /// The ids of the processes that left counters.
    pub process_ids: BTreeMap<InstrumentedProgram, Vec<String>>,
}

/// Has each later program of a guest leave its counters.
pub async fn enable_in_guest(guest: &mut Guest, needs: GuestRequirement) -> Result<()> {
    guest
        .run_checked(
            "cannot make a folder for the counters",
            &GuestCommand::new(GuestUser::Agent, ["mkdir", "-p", "-m", "777", FOLDER]),
        )
        .await?;
    if needs == GuestRequirement::Systemd {
        let for_every_service = format!("[Service]\nEnvironment={VARIABLE}={FOLDER}\n");
        guest
            .write_file(
                "/etc/systemd/system/service.d/counters.conf",
                for_every_service.as_bytes(),
                0o644,
                GuestUser::Root,
            )
            .await?;
    }
    guest.export_env(VARIABLE, FOLDER);
    Ok(())
}

impl InstrumentedBuild {
    /// Starts each program once, in a guest that has them all, to learn its blocks.
    pub async fn discover(guest: &Guest, module: String) -> Result<Self> {
        let mut programs = BTreeMap::new();
        for program in InstrumentedProgram::ALL {
            let (folder, path) = (
                format!("{FOLDER}/{program}"),
                format!("{GUEST_BIN}/{program}"),
            );
            let start = GuestCommand::shell(GuestUser::Agent, r#"mkdir -p "$1" && "$2" --help"#)
                .args([&folder, &path]);
            guest
                .run_or_time_out(
                    &start
                        .env(VARIABLE, &folder)
                        .timeout(Duration::from_secs(20)),
                )
                .await?;
            let (copy, names) = fetch(guest, GuestUser::Agent, &folder, "").await?;
            let Some(hash) = names.iter().find_map(|name| name.strip_prefix(BLOCKS)) else {
                continue;
            };
            let description = std::fs::read(copy.path().join(format!("{BLOCKS}{hash}")))
                .context("cannot read the counters")?;
            let blocks = GoCoverageProfile::parse(&as_text(copy.path()).await?, &module)
                .with_counts_cleared();
            programs.insert(
                program,
                ProgramCounterLayout {
                    hash: hash.to_owned(),
                    description,
                    blocks,
                },
            );
        }
        Ok(Self { module, programs })
    }

    /// Stops the guest's collectors, and gathers what every process has left.
    pub async fn collect_counters(
        &self,
        guest: &Guest,
        needs: GuestRequirement,
    ) -> Result<RunCoverageCounters> {
        let user = if needs == GuestRequirement::Agent {
            GuestUser::Agent
        } else {
            GuestUser::Root
        };
        let stop =
            GuestCommand::shell(user, STOP_COLLECTORS).args([BeaconProgram::Collector.file_name()]);
        guest
            .run_or_time_out(&stop.timeout(Duration::from_secs(15)))
            .await?;
        let (copy, names) = fetch(guest, user, FOLDER, COUNTS).await?;
        let mut processes = BTreeMap::new();
        for (
            program,
            ProgramCounterLayout {
                hash, description, ..
            },
        ) in &self.programs
        {
            let start = format!("{COUNTS}{hash}.");
            let ids = names
                .iter()
                .filter_map(|name| Some(name.strip_prefix(&start)?.split('.').next()?.to_owned()));
            processes.insert(*program, ids.collect());
            std::fs::write(copy.path().join(format!("{BLOCKS}{hash}")), description)
                .context("cannot write the counters")?;
        }
        Ok(RunCoverageCounters {
            profile: GoCoverageProfile::parse(&as_text(copy.path()).await?, &self.module),
            process_ids: processes,
        })
    }
}

/// Copies the files of a guest's folder whose names start so, and lists them.
async fn fetch(
    guest: &Guest,
    user: GuestUser,
    folder: &str,
    start: &str,
) -> Result<(TempFolder, Vec<String>)> {
    let pack = GuestCommand::shell(
        user,
        r#"cd "$1" && find . -type f -name "$2*" | tar -cf - -T -"#,
    )
    .args([folder, start]);
    let packed = guest
        .run_checked("cannot fetch the counters", &pack)
        .await?;
    let unpack = || -> std::io::Result<_> {
        let copy = TempFolder::new()?;
        tar::Archive::new(packed.stdout.as_slice()).unpack(copy.path())?;
        let names = copy
            .path()
            .read_dir()?
            .flatten()
            .filter_map(|entry| entry.file_name().into_string().ok())
            .collect();
        Ok((copy, names))
    };
    unpack().context("cannot unpack the counters")
}

/// The profile of the counters in a folder.
async fn as_text(folder: &Path) -> Result<String> {
    let mut go = tokio::process::Command::new("go");
    go.args(["tool", "covdata", "textfmt", "-i=.", "-o=profile"])
        .current_dir(folder)
        .stdin(Stdio::null());
    let output = go
        .kill_on_drop(true)
        .output()
        .await
        .context("cannot run `go`")
        .suggest_fix("install Go, and put it on PATH")?;
    if !output.status.success() {
        let said = excerpt(&String::from_utf8_lossy(&output.stderr), 200);
        return Err(UserError::new(format!("`go tool covdata` failed: {said}"))
            .with_fix("use Go 1.20 or later"));
    }
    std::fs::read_to_string(folder.join("profile"))
        .context("cannot read what `go tool covdata` wrote")
}

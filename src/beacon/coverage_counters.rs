//! Collects Go's code coverage data from a build of Beacon that was compiled with `-cover`.
//!
//! Such a program writes two kinds of file into the folder that `GOCOVERDIR` names: one metadata
//! file that lists its blocks of code, and one counter file for each process. This module fetches
//! those files from a guest (the disposable Linux machine of a run). `go tool covdata` on the host
//! then turns them into a profile, a text that says which blocks ran.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use super::{BeaconProgram, GUEST_BIN};
use crate::base::error::{ErrorContext, Result, SuggestFix, UserError};
use crate::base::temp_folder::TempFolder;
use crate::base::text::excerpt;
use crate::format::coverage::{GoCoverageProfile, InstrumentedProgram};
use crate::guest::provider::{GuestCommand, GuestConnection, GuestRequirement, GuestUser};

/// The environment variable that tells a Go program where to write its coverage data.
const COVERAGE_VARIABLE: &str = "GOCOVERDIR";

/// The guest's folder for coverage data.
const COVERAGE_FOLDER: &str = "/var/tmp/beacon-counters";

/// The start of a metadata file's name, which is `covmeta.HASH`.
const METADATA_PREFIX: &str = "covmeta.";

/// The start of a counter file's name, which is `covcounters.HASH.PID.TIME`.
const COUNTERS_PREFIX: &str = "covcounters.";

/// How long a program may take to print its help and exit.
const HELP_TIMEOUT: Duration = Duration::from_secs(20);

/// How long the collectors may take to exit.
const STOP_TIMEOUT: Duration = Duration::from_secs(15);

/// A shell script that asks every process named `$1` to exit, and waits until each one has. The
/// first fields of `/proc/PID/stat` are the pid, the name in parentheses, and the state, which is
/// `Z` for a process that has exited.
const STOP_PROCESSES_SCRIPT: &str = r#"
    for stat in /proc/[0-9]*/stat; do
        read -r pid name _ < "$stat" && [ "$name" = "($1)" ] && kill "$pid" && stopped="$stopped $stat"
    done
    for stat in $stopped; do
        while read -r _ _ state _ < "$stat" && [ "$state" != Z ]; do sleep 0.05; done
    done"#;

/// The blocks of code that the programs of a build with coverage have counters for.
pub struct InstrumentedBuild {
    /// The Go import path of the checkout's root folder.
    pub module: String,
    /// The layout of each program. A program that was compiled without counters is left out.
    pub programs: BTreeMap<InstrumentedProgram, ProgramCounterLayout>,
}

/// The blocks of code that one program has counters for.
pub struct ProgramCounterLayout {
    /// Go's hash of the metadata, which is in the name of each file that the program writes.
    hash: String,
    /// The content of the program's metadata file.
    pub metadata: Vec<u8>,
    /// All the program's blocks, each with a count of zero.
    pub blocks: GoCoverageProfile,
}

/// The coverage data of one run.
pub struct RunCoverageCounters {
    /// The counts of all the programs together.
    pub profile: GoCoverageProfile,
    /// For each program, the ids of its processes that wrote a counter file.
    pub process_ids: BTreeMap<InstrumentedProgram, Vec<String>>,
}

/// Makes every program that later starts in the guest write its coverage data to our folder.
pub async fn enable_in_guest(
    guest: &mut GuestConnection,
    requirement: GuestRequirement,
) -> Result<()> {
    let make_folder = GuestCommand::new(
        GuestUser::Agent,
        ["mkdir", "-p", "-m", "777", COVERAGE_FOLDER],
    );
    guest
        .run_checked("cannot make a folder for the coverage data", &make_folder)
        .await?;

    // Services do not inherit our environment, so a drop-in file sets the variable for all of them.
    if requirement == GuestRequirement::Systemd {
        let path = "/etc/systemd/system/service.d/counters.conf";
        let drop_in = format!("[Service]\nEnvironment={COVERAGE_VARIABLE}={COVERAGE_FOLDER}\n");
        guest
            .write_file(path, drop_in.as_bytes(), 0o644, GuestUser::Root)
            .await?;
    }

    guest.export_env(COVERAGE_VARIABLE, COVERAGE_FOLDER);
    Ok(())
}

impl InstrumentedBuild {
    /// Learns the blocks of each program by starting it once. All three programs must be in the
    /// guest's [`GUEST_BIN`], including a separate copy of the hook program.
    pub async fn discover(guest: &GuestConnection, module: String) -> Result<Self> {
        let mut programs = BTreeMap::new();
        for program in InstrumentedProgram::ALL {
            if let Some(layout) = discover_layout(guest, program, &module).await? {
                programs.insert(program, layout);
            }
        }
        Ok(Self { module, programs })
    }

    /// Stops the guest's collectors, and returns the counters that all processes have written.
    pub async fn collect_counters(
        &self,
        guest: &GuestConnection,
        requirement: GuestRequirement,
    ) -> Result<RunCoverageCounters> {
        // A collector may be running as root, unless the run needs only the Unix user `agent`.
        let user = if requirement == GuestRequirement::Agent {
            GuestUser::Agent
        } else {
            GuestUser::Root
        };

        // A process writes its counters only when it exits.
        let stop_collectors = GuestCommand::shell(user, STOP_PROCESSES_SCRIPT)
            .args([BeaconProgram::Collector.file_name()])
            .timeout(STOP_TIMEOUT);
        guest.run_or_time_out(&stop_collectors).await?;

        let files =
            CoverageFileCopies::fetch(guest, user, COVERAGE_FOLDER, COUNTERS_PREFIX).await?;
        let mut process_ids = BTreeMap::new();
        for (program, layout) in &self.programs {
            process_ids.insert(*program, files.process_ids(&layout.hash));
            // Go's tool needs a program's metadata beside its counters.
            std::fs::write(files.metadata_path(&layout.hash), &layout.metadata)
                .context("cannot write the coverage data")?;
        }

        let profile_text = convert_to_text_profile(files.folder.path()).await?;
        Ok(RunCoverageCounters {
            profile: GoCoverageProfile::parse(&profile_text, &self.module),
            process_ids,
        })
    }
}

/// Runs a program with `--help` so that it writes its metadata file. Returns `None` if it writes
/// none, which means that it has no counters.
async fn discover_layout(
    guest: &GuestConnection,
    program: InstrumentedProgram,
    module: &str,
) -> Result<Option<ProgramCounterLayout>> {
    let guest_folder = format!("{COVERAGE_FOLDER}/{program}");
    let program_path = format!("{GUEST_BIN}/{program}");
    let print_help = GuestCommand::shell(GuestUser::Agent, r#"mkdir -p "$1" && "$2" --help"#)
        .args([&guest_folder, &program_path])
        .env(COVERAGE_VARIABLE, &guest_folder)
        .timeout(HELP_TIMEOUT);
    guest.run_or_time_out(&print_help).await?;

    // The empty prefix matches every file, including the metadata.
    let files = CoverageFileCopies::fetch(guest, GuestUser::Agent, &guest_folder, "").await?;
    let Some(hash) = files.metadata_hash() else {
        return Ok(None);
    };
    let metadata =
        std::fs::read(files.metadata_path(hash)).context("cannot read the coverage data")?;
    let profile_text = convert_to_text_profile(files.folder.path()).await?;
    Ok(Some(ProgramCounterLayout {
        hash: hash.to_owned(),
        metadata,
        blocks: GoCoverageProfile::parse(&profile_text, module).with_counts_cleared(),
    }))
}

/// Coverage files that were copied from a guest into a temporary folder on the host.
struct CoverageFileCopies {
    folder: TempFolder,
    file_names: Vec<String>,
}

impl CoverageFileCopies {
    /// Copies the files under `guest_folder` whose names start with `name_prefix`.
    async fn fetch(
        guest: &GuestConnection,
        user: GuestUser,
        guest_folder: &str,
        name_prefix: &str,
    ) -> Result<Self> {
        let script = r#"cd "$1" && find . -type f -name "$2*" | tar -cf - -T -"#;
        let pack = GuestCommand::shell(user, script).args([guest_folder, name_prefix]);
        let output = guest
            .run_checked("cannot fetch the coverage data from the guest", &pack)
            .await?;
        Self::unpack(&output.stdout).context("cannot unpack the coverage data")
    }

    fn unpack(tar_archive: &[u8]) -> io::Result<Self> {
        let folder = TempFolder::new()?;
        tar::Archive::new(tar_archive).unpack(folder.path())?;
        let file_names = folder
            .path()
            .read_dir()?
            .flatten()
            .filter_map(|entry| entry.file_name().into_string().ok())
            .collect();
        Ok(Self { folder, file_names })
    }

    /// Returns the hash in the name of the first metadata file, or `None` if there is no such file.
    fn metadata_hash(&self) -> Option<&str> {
        self.file_names
            .iter()
            .find_map(|name| name.strip_prefix(METADATA_PREFIX))
    }

    fn metadata_path(&self, hash: &str) -> PathBuf {
        self.folder.path().join(format!("{METADATA_PREFIX}{hash}"))
    }

    /// Returns the process ids in the names of the counter files of the program with this hash.
    fn process_ids(&self, hash: &str) -> Vec<String> {
        let prefix = format!("{COUNTERS_PREFIX}{hash}.");
        self.file_names
            .iter()
            .filter_map(|name| name.strip_prefix(&prefix))
            .filter_map(|pid_and_time| pid_and_time.split('.').next())
            .map(str::to_owned)
            .collect()
    }
}

/// Returns the coverage data in a folder in Go's text format, by running `go tool covdata`.
async fn convert_to_text_profile(folder: &Path) -> Result<String> {
    let output = tokio::process::Command::new("go")
        .args(["tool", "covdata", "textfmt", "-i=.", "-o=profile"])
        .current_dir(folder)
        .stdin(Stdio::null())
        .kill_on_drop(true)
        .output()
        .await
        .context("cannot run `go`")
        .suggest_fix("install Go, and put it on PATH")?;
    if !output.status.success() {
        let stderr = excerpt(&String::from_utf8_lossy(&output.stderr), 200);
        let error = UserError::new(format!("`go tool covdata` failed: {stderr}"));
        return Err(error.with_fix("use Go 1.20 or later"));
    }

    std::fs::read_to_string(folder.join("profile"))
        .context("cannot read what `go tool covdata` wrote")
}

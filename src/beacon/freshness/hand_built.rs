//! Uses file timestamps to decide whether a binary that the user built matches the current sources.
//!
//! A source is dated by its ctime, the time of its last status change. Unlike the modification
//! time, no tool can set that back, and it also changes when a file is moved or a folder's entries
//! change. Every source must be older than the *start* of the build, because a save during the
//! build may or may not be in the binary.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use memchr::memmem;

use crate::base::cache::FileStamp;
use crate::base::error::{ErrorContext, Result};
use crate::beacon::inputs::{BuildInputs, OUTPUT_FOLDERS, summarize_paths};

/// Bytes that occur in every Go binary.
const GO_BINARY_MARKER: &[u8] = b"\xff Go buildinf:";

/// The Makefile passes its start time to the linker with this flag. The flag's text ends up in
/// `beacon`, followed by that time in whole seconds.
const BUILD_DATE_FLAG: &[u8] = b"version.BuildDate=";
const BUILD_DATE_LENGTH: usize = "2000-01-01T00:00:00Z".len();

/// The longest that a build is assumed to take. It is used to estimate when a build started.
const MAX_BUILD_DURATION: Duration = Duration::from_mins(10);

/// About how long `git clone` takes to write all the files of a checkout.
const CLONE_DURATION: Duration = Duration::from_secs(1);

/// A rename updates the ctime of both the file and its folder. The two may differ by this much.
const RENAME_TOLERANCE: Duration = Duration::from_millis(1);

/// A binary that the user presumably built. The cache has no receipt (a saved list of the inputs
/// that a binary was built from) which matches it to the current sources.
pub struct HandBuiltBinary<'a> {
    /// The binary's path in the checkout.
    pub path: &'a Path,
    pub content: &'a [u8],
    /// The path of a program that was built before this binary and is embedded in it, if any.
    pub embedded_program: Option<PathBuf>,
}

impl HandBuiltBinary<'_> {
    /// Returns why the binary may not have been built from `inputs`, or `None` if the timestamps
    /// show that it was.
    ///
    /// `changed_since_receipt` lists the inputs that have changed since an identical binary was
    /// last found fresh. It is empty if that never happened.
    pub fn find_stale_reason(
        &self,
        inputs: &BuildInputs,
        changed_since_receipt: &BTreeSet<String>,
    ) -> Result<Option<String>> {
        let times = BuildTimes::read(self.path, self.content)
            .context(format!("cannot read {}", self.path.display()))?;
        let is_start_unknown = times.started_at.is_none();

        // The sources may have changed while the binary stayed identical. Either the user rebuilt
        // it after editing only a comment, or they put an old copy back. Only the start time of the
        // build can tell the two apart.
        if is_start_unknown && self.is_any_compiled_in(changed_since_receipt, inputs) {
            let paths = summarize_paths(changed_since_receipt);
            return Ok(Some(format!(
                "the binary has not changed since {paths} changed"
            )));
        }

        let cutoff = self.source_cutoff(&times);
        let changed_files = files_changed_since(inputs, cutoff);
        if !changed_files.is_empty() {
            let paths = summarize_paths(&changed_files);
            return Ok(Some(format!("{paths} changed since its build began")));
        }

        let changed_folders = folders_changed_since(inputs, cutoff, &times);
        if !changed_folders.is_empty() {
            let paths = summarize_paths(&changed_folders);
            return Ok(Some(format!(
                "a file was added, moved or removed in {paths} since it was built"
            )));
        }

        // If the start is unknown, a file that was edited shortly before the end may have been
        // saved during the build. That makes the binary stale only if we have a command to build it
        // again. Otherwise we have to trust that the edit came first.
        if is_start_unknown && inputs.command.is_some() {
            let recent_edits = files_edited_shortly_before(inputs, cutoff);
            if !recent_edits.is_empty() {
                let paths = summarize_paths(&recent_edits);
                return Ok(Some(format!(
                    "{paths} may have changed while it was being built"
                )));
            }
        }
        Ok(None)
    }

    /// Returns the time that every source must be older than: the start of the build, or its end if
    /// the start is unknown. If the embedded program is older still, its date is used.
    fn source_cutoff(&self, times: &BuildTimes) -> SystemTime {
        let build_time = times.started_at.unwrap_or(times.written_at);
        match self.embedded_program.as_deref().and_then(modified_at) {
            Some(embedded_build_time) => build_time.min(embedded_build_time),
            None => build_time,
        }
    }

    fn is_any_compiled_in(&self, files: &BTreeSet<String>, inputs: &BuildInputs) -> bool {
        files.iter().any(|file| self.is_compiled_in(file, inputs))
    }

    /// Whether `file` belongs to a Go package that is in the binary. This can be seen because a Go
    /// binary contains the paths of its source files.
    fn is_compiled_in(&self, file: &str, inputs: &BuildInputs) -> bool {
        if !file.ends_with(".go") || memmem::find(self.content, GO_BINARY_MARKER).is_none() {
            return false;
        }
        let package_folder = Path::new(file).parent();
        let mentions_package = inputs
            .sources
            .keys()
            .filter(|source| Path::new(source).parent() == package_folder)
            .any(|source| self.contains_path(source));
        // A deleted file is not among the sources, so it is looked for separately.
        mentions_package || self.contains_path(file)
    }

    /// Whether the binary contains the last two components of `path`, such as `/package/file.go`.
    fn contains_path(&self, path: &str) -> bool {
        let suffix = match path.rmatch_indices('/').nth(1) {
            Some((second_last_slash, _)) => &path[second_last_slash..],
            None => path,
        };
        memmem::find(self.content, suffix.as_bytes()).is_some()
    }
}

fn files_changed_since(inputs: &BuildInputs, time: SystemTime) -> BTreeSet<String> {
    inputs
        .files()
        .filter(|(_, file)| file.stamp.changed_at() >= time)
        .map(|(path, _)| path.clone())
        .collect()
}

/// Returns the source folders in which a file was added, moved or removed since `cutoff`.
fn folders_changed_since(
    inputs: &BuildInputs,
    cutoff: SystemTime,
    times: &BuildTimes,
) -> BTreeSet<String> {
    let mut changed_folders = BTreeSet::new();
    for (folder, stamp) in &inputs.folders {
        // The build itself changes its output folders, so only a change after its end counts there.
        let folder_cutoff = if OUTPUT_FOLDERS.contains(&folder.as_str()) {
            times.moved_into_place_at + RENAME_TOLERANCE
        } else {
            cutoff
        };
        if stamp.changed_at() >= folder_cutoff {
            changed_folders.insert(folder.clone());
        }
    }
    changed_folders
}

/// Returns the inputs that may have been edited during the build, because they changed within
/// [`MAX_BUILD_DURATION`] before `build_end`. Files that `git clone` wrote do not count as edited.
/// The time of the clone is taken from the oldest source.
fn files_edited_shortly_before(inputs: &BuildInputs, build_end: SystemTime) -> BTreeSet<String> {
    let oldest_source_time = inputs
        .sources
        .values()
        .map(|file| file.stamp.changed_at())
        .min();
    let clone_end = oldest_source_time.unwrap_or(build_end) + CLONE_DURATION;
    let earliest_build_start = build_end
        .checked_sub(MAX_BUILD_DURATION)
        .unwrap_or(build_end);
    files_changed_since(inputs, clone_end.max(earliest_build_start))
}

/// What is known about when a binary was built.
struct BuildTimes {
    /// When the build started, or `None` if nothing shows that.
    started_at: Option<SystemTime>,
    /// When the binary's content was written.
    written_at: SystemTime,
    /// When the binary arrived at its path, which is its ctime.
    moved_into_place_at: SystemTime,
}

impl BuildTimes {
    /// Reads the times of the binary at `path`. Each is capped at the one that follows it, so that
    /// a date in the future cannot make an old binary look newer than its sources.
    fn read(path: &Path, content: &[u8]) -> io::Result<Self> {
        let metadata = path.metadata()?;
        let moved_into_place_at = FileStamp::from_metadata(&metadata).changed_at();
        let written_at = metadata.modified()?.min(moved_into_place_at);
        let started_at =
            makefile_start_time(content).or_else(|| collector_builder_start_time(path, content));
        Ok(Self {
            started_at: started_at.map(|time| time.min(written_at)),
            written_at,
            moved_into_place_at,
        })
    }
}

/// Returns when the Makefile started, or `None` if the binary does not contain a build date. The
/// date has only whole seconds, so the end of that second is returned.
fn makefile_start_time(content: &[u8]) -> Option<SystemTime> {
    let date_offset = memmem::find(content, BUILD_DATE_FLAG)? + BUILD_DATE_FLAG.len();
    let date_bytes = content.get(date_offset..date_offset + BUILD_DATE_LENGTH)?;
    let date: jiff::Timestamp = str::from_utf8(date_bytes).ok()?.parse().ok()?;
    let unix_seconds = u64::try_from(date.as_second()).ok()?;
    SystemTime::UNIX_EPOCH.checked_add(Duration::from_secs(unix_seconds + 1))
}

/// Returns when the collector's builder started, or `None` if the binary at `path` is not a copy of
/// the builder's output.
///
/// The builder is the tool that builds the collector. It generates `main.go`, compiles it, and
/// leaves the binary one folder above `path`. The user then copies it to `path`. That copy's own
/// date proves nothing, because it is also made after a build that failed.
fn collector_builder_start_time(path: &Path, content: &[u8]) -> Option<SystemTime> {
    let builder_folder = path.parent()?.parent()?;
    let original = builder_folder.join(path.file_name()?);
    if std::fs::read(&original).ok()? != content {
        return None;
    }

    let compiled_at = modified_at(&original)?;
    let generated_at = modified_at(&builder_folder.join("main.go")).unwrap_or(compiled_at);
    // A delay longer than any build means that Go was run again later, without the builder.
    let is_same_build = compiled_at
        .duration_since(generated_at)
        .is_ok_and(|delay| delay < MAX_BUILD_DURATION);
    if is_same_build {
        Some(generated_at)
    } else {
        Some(compiled_at)
    }
}

/// Returns a file's modification time, or `None` if that cannot be read.
fn modified_at(path: &Path) -> Option<SystemTime> {
    path.metadata().ok()?.modified().ok()
}

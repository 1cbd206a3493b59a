//! Judging by dates whether a binary that we did not build is fresh.
//!
//! The date of a source is its ctime, which moving it or changing a folder's entries also sets, and no tool can put
//! back. It must be from before the build began, since a save during the build may or may not be in the binary.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::base::cache::FileStamp;
use crate::base::error::{ErrorContext, Result};
use crate::beacon::inputs::{BuildInputs, OUTPUT_FOLDERS, summarize_paths};

/// Every Go binary has this.
const GO_MARK: &[u8] = b"\xff Go buildinf:";
/// The Makefile stamps the time at which it started into `beacon`, in whole seconds.
const BUILD_DATE_FLAG: &[u8] = b"version.BuildDate=";
const BUILD_DATE_LENGTH: usize = "2000-01-01T00:00:00Z".len();
/// How long a build of which only the end is known may have taken.
const LONGEST_BUILD: Duration = Duration::from_mins(10);
/// A clone writes all of its files within about this long.
const CLONE_TIME: Duration = Duration::from_secs(1);
/// Renaming a binary into its folder stamps the two a moment apart.
const RENAME_TIME: Duration = Duration::from_millis(1);

/// When a binary was made.
struct BuildTimes {
    /// `None` if nothing shows it.
    began: Option<SystemTime>,
    written: SystemTime,
    moved_into_place: SystemTime,
}

/// A binary that has no receipt for its present inputs.
pub struct HandBuiltBinary<'a> {
    pub path: &'a Path,
    pub content: &'a [u8],
    /// A program that was built before it, and is embedded in it.
    pub embedded_program: Option<PathBuf>,
}

/// Why the binary may not be from these inputs.
///
/// `changed` has the sources that differ from when the very same binary was last fresh.
pub fn stale_reason(
    built: &HandBuiltBinary<'_>,
    inputs: &BuildInputs,
    changed: &BTreeSet<String>,
) -> Result<Option<String>> {
    let (path, binary) = (built.path, built.content);
    let times = BuildTimes::of(path, binary).context(format!("cannot read {}", path.display()))?;
    // An edit to a comment gives the same binary again, but so does putting an old copy back.
    if times.began.is_none()
        && changed
            .iter()
            .any(|file| is_compiled_in(binary, file, inputs))
    {
        return Ok(Some(format!(
            "it is the same binary as before {} changed",
            summarize_paths(changed)
        )));
    }
    let mut limit = times.began.unwrap_or(times.written);
    if let Some(embedded) = built
        .embedded_program
        .as_ref()
        .and_then(|path| path.metadata().ok()?.modified().ok())
    {
        limit = limit.min(embedded);
    }
    let files = files_changed_since(inputs, limit);
    if !files.is_empty() {
        return Ok(Some(format!(
            "{} changed since its build began",
            summarize_paths(&files)
        )));
    }
    let mut folders = BTreeSet::new();
    for (folder, stamp) in &inputs.folders {
        let holds_outputs = OUTPUT_FOLDERS.contains(&folder.as_str());
        if stamp.changed_at()
            >= if holds_outputs {
                times.moved_into_place + RENAME_TIME
            } else {
                limit
            }
        {
            folders.insert(folder.clone());
        }
    }
    if !folders.is_empty() {
        return Ok(Some(format!(
            "a file was added, moved or removed in {} since it was built",
            summarize_paths(&folders)
        )));
    }
    // Building again settles this doubt. With no command, an edit just before a build by hand has to be believed.
    if times.began.is_none() && inputs.command.is_some() {
        let cloned = inputs
            .sources
            .values()
            .map(|file| file.stamp.changed_at())
            .min()
            .unwrap_or(limit)
            + CLONE_TIME;
        let earliest_start = limit.checked_sub(LONGEST_BUILD).unwrap_or(limit);
        let edited = files_changed_since(inputs, cloned.max(earliest_start));
        if !edited.is_empty() {
            return Ok(Some(format!(
                "{} may have changed while it was being built",
                summarize_paths(&edited)
            )));
        }
    }
    Ok(None)
}

fn files_changed_since(inputs: &BuildInputs, time: SystemTime) -> BTreeSet<String> {
    inputs
        .files()
        .filter(|(_, file)| file.stamp.changed_at() >= time)
        .map(|(path, _)| path.clone())
        .collect()
}

/// A Go binary names the files of its packages.
fn is_compiled_in(binary: &[u8], file: &str, inputs: &BuildInputs) -> bool {
    let package = Path::new(file).parent();
    let siblings = inputs
        .sources
        .keys()
        .map(String::as_str)
        .filter(|other| Path::new(other).parent() == package);
    let is_mentioned = |path: &str| {
        let start = path
            .rmatch_indices('/')
            .nth(1)
            .map_or(0, |(slash, _)| slash);
        memchr::memmem::find(binary, &path.as_bytes()[start..]).is_some()
    };
    file.ends_with(".go")
        && memchr::memmem::find(binary, GO_MARK).is_some()
        && siblings.chain([file]).any(is_mentioned)
}

impl BuildTimes {
    fn of(path: &Path, binary: &[u8]) -> std::io::Result<Self> {
        let metadata = path.metadata()?;
        let moved_into_place = FileStamp::from_metadata(&metadata).changed_at();
        let written = metadata.modified()?.min(moved_into_place);
        let began = stamped_start(binary).or_else(|| builder_start(path, binary));
        Ok(Self {
            began: began.map(|began| began.min(written)),
            written,
            moved_into_place,
        })
    }
}

/// The end of the second in which the Makefile started.
fn stamped_start(binary: &[u8]) -> Option<SystemTime> {
    let start = memchr::memmem::find(binary, BUILD_DATE_FLAG)? + BUILD_DATE_FLAG.len();
    let date: jiff::Timestamp = str::from_utf8(binary.get(start..start + BUILD_DATE_LENGTH)?)
        .ok()?
        .parse()
        .ok()?;
    SystemTime::UNIX_EPOCH.checked_add(Duration::from_secs(
        u64::try_from(date.as_second()).ok()? + 1,
    ))
}

/// The collector's builder generates `main.go`, compiles it, and leaves a binary one folder up, to be copied to where
/// we look. The copy's own date says nothing: it is also made after a build that failed.
fn builder_start(path: &Path, binary: &[u8]) -> Option<SystemTime> {
    let builder_folder = path.parent()?.parent()?;
    let original = builder_folder.join(path.file_name()?);
    if std::fs::read(&original).ok()? != binary {
        return None;
    }
    let compiled = original.metadata().ok()?.modified().ok()?;
    let generated = builder_folder
        .join("main.go")
        .metadata()
        .and_then(|file| file.modified())
        .unwrap_or(compiled);
    // After longer than any build takes, Go was run again without the builder.
    let is_one_build = compiled
        .duration_since(generated)
        .is_ok_and(|time| time < LONGEST_BUILD);
    Some(if is_one_build { generated } else { compiled })
}

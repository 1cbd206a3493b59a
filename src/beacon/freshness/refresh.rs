//! Builds a checkout's binaries in place, and makes sure that they match its current sources.
//!
//! A binary is *fresh* if it was built from the current sources, and *stale* otherwise. A *recipe*
//! is the command that builds it.
//!
//! The user may save a file or switch branches during a build. So the inputs (the sources, and the
//! files that the recipe names) are read before and after each build, which is repeated if they
//! differ.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::assess::{BinaryFreshness, CheckoutBinary, read_executable};
use crate::base::cache::{self, CachedExecutable, FileStamp, run_blocking};
use crate::base::error::{ErrorContext, Result, SuggestFix, UserError};
use crate::base::lock::FolderLock;
use crate::base::progress::ProgressReporter;
use crate::beacon::executable;
use crate::beacon::inputs::{BuildInputs, summarize_paths};
use crate::beacon::recipe::BuildRecipe;

/// How many times a build is started before we give up on sources that keep changing.
pub const MAX_BUILD_ATTEMPTS: usize = 3;

/// The cache's copies of both binaries of a checkout, ready to be tested.
pub struct FreshBinaries {
    pub cli: CachedExecutable,
    pub collector: CachedExecutable,
    /// Whether either binary had to be built.
    pub has_built: bool,
}

/// Builds whichever of the binaries are stale, and returns copies of both. If a stale binary has no
/// build command, this fails before building anything.
///
/// `binaries` holds the CLI and then the collector, both of the same checkout.
pub async fn build_if_stale(
    binaries: &[CheckoutBinary; 2],
    progress: &ProgressReporter,
) -> Result<FreshBinaries> {
    let _lock = lock_checkout(&binaries[0], progress).await?;

    // Both are checked again after building, as one's sources can change while the other is built.
    // The range is inclusive, so that the last of those attempts is checked too.
    for round in 0..=MAX_BUILD_ATTEMPTS {
        let results = check_both(binaries).await?;
        if let [
            BinaryFreshness::Fresh(cli),
            BinaryFreshness::Fresh(collector),
        ] = results
        {
            return Ok(FreshBinaries {
                cli,
                collector,
                has_built: round > 0,
            });
        }

        require_recipes_for_stale(binaries, &results)?;
        for (binary, freshness) in binaries.iter().zip(results) {
            if let BinaryFreshness::Stale(reason) = freshness {
                progress.report_line(reason);
                progress.report_line(format!("building {}", binary.program));
                build_until_inputs_are_stable(binary, progress).await?;
            }
        }
    }
    Err(sources_keep_changing_error())
}

/// Returns the error for when the sources have changed during every attempt to build them.
pub fn sources_keep_changing_error() -> UserError {
    UserError::new("the sources keep changing while they are being built")
        .with_fix("try again when you have finished editing")
}

/// Builds each binary that has a build command, even if it is fresh. If a binary without a command
/// is stale, this fails before building anything.
pub async fn rebuild_all(
    binaries: &[CheckoutBinary; 2],
    progress: &ProgressReporter,
) -> Result<()> {
    let _lock = lock_checkout(&binaries[0], progress).await?;
    let results = check_both(binaries).await?;
    require_recipes_for_stale(binaries, &results)?;

    for binary in binaries {
        if binary.recipe.is_some() {
            build_until_inputs_are_stable(binary, progress).await?;
        } else {
            progress.report_line(format!(
                "{} is up to date, and there is no command to rebuild it",
                binary.program
            ));
        }
    }
    Ok(())
}

/// Builds one binary, even if it is fresh.
pub async fn build(binary: &CheckoutBinary, progress: &ProgressReporter) -> Result<()> {
    let _lock = lock_checkout(binary, progress).await?;
    build_until_inputs_are_stable(binary, progress).await
}

/// Waits until no other process is building in the binary's checkout. Two processes may have
/// different caches, so the lock is on a folder of the checkout itself.
async fn lock_checkout(binary: &CheckoutBinary, progress: &ProgressReporter) -> Result<FolderLock> {
    FolderLock::acquire_for_long_work(&binary.checkout.root.join("cli"), progress).await
}

/// Checks the freshness of both binaries in parallel, and returns the results in the same order.
async fn check_both(binaries: &[CheckoutBinary; 2]) -> Result<[BinaryFreshness; 2]> {
    let [cli, collector] = binaries.clone();
    let (cli_freshness, collector_freshness) = tokio::try_join!(
        run_blocking(move || cli.check_freshness()),
        run_blocking(move || collector.check_freshness())
    )?;
    Ok([cli_freshness, collector_freshness])
}

/// Fails if a binary is stale and there is no command to build it.
fn require_recipes_for_stale(
    binaries: &[CheckoutBinary],
    results: &[BinaryFreshness],
) -> Result<()> {
    for (binary, freshness) in binaries.iter().zip(results) {
        if let BinaryFreshness::Stale(reason) = freshness
            && binary.recipe.is_none()
        {
            return Err(binary.no_build_command_error(reason));
        }
    }
    Ok(())
}

/// Repeats a build until no input has changed during it, other than files that the build itself
/// writes, and then records the binary as fresh. Fails after [`MAX_BUILD_ATTEMPTS`] attempts.
async fn build_until_inputs_are_stable(
    binary: &CheckoutBinary,
    progress: &ProgressReporter,
) -> Result<()> {
    let Some(recipe) = &binary.recipe else {
        return Err(binary.no_build_command_error("the collector must be built"));
    };
    binary.begin_build()?;

    let mut inputs_before = binary.read_inputs(&BuildInputs::default())?;
    let head_file = binary.checkout.head_file();
    let read_head_stamp = || head_file.as_deref().and_then(read_stamp);
    let mut touched = BTreeSet::new();
    // The files that were written during the previous attempt. It is `None` if that attempt saw the
    // code change, or if there was none.
    let mut previously_rewritten = None;

    for _ in 0..MAX_BUILD_ATTEMPTS {
        let head_stamp_before = read_head_stamp();
        let build_result = run_recipe(binary, recipe, progress).await;
        let inputs_after = binary.read_inputs(&inputs_before)?;
        touched = inputs_after.touched_since(&inputs_before);

        // Switching to another branch and back leaves the same content, but the build may have read
        // the other branch's files.
        let was_branch_switched = read_head_stamp() != head_stamp_before;
        if was_branch_switched {
            touched.insert("the branch".to_owned());
        }

        // If the same files are written during two builds in a row, and no code changes, then it is
        // the build that writes them and not the user.
        let is_code_unchanged = !was_branch_switched
            && !inputs_after.has_code_changed_since(&inputs_before, &binary.checkout.root);
        let is_written_by_build =
            is_code_unchanged && previously_rewritten.as_ref() == Some(&touched);

        if touched.is_empty() || is_written_by_build {
            // A failure is only reported here, when it is known to be about the current sources.
            let copy = build_result?;
            require_compiled_from_checkout(binary, &copy, &inputs_after)?;
            return binary.finish_build(&copy, &inputs_after);
        }

        let paths = summarize_paths(&touched);
        progress.report_line(format!("{paths} changed during the build"));
        previously_rewritten = is_code_unchanged.then(|| touched.clone());
        inputs_before = inputs_after;
    }

    let paths = summarize_paths(&touched);
    let message = format!("{paths} changed during each of {MAX_BUILD_ATTEMPTS} builds");
    Err(UserError::new(message).with_fix(
        "try again when you have finished editing; if the build itself writes that file, add it \
         to .gitignore",
    ))
}

/// Runs the build command, checks that it really wrote the binary, and returns the cache's copy. If
/// the command leaves the old binary untouched, that is moved aside and the command runs again.
async fn run_recipe(
    binary: &CheckoutBinary,
    recipe: &BuildRecipe,
    progress: &ProgressReporter,
) -> Result<CachedExecutable> {
    let path = binary.path();
    let old_stamp = read_stamp(&path);
    // This is `None` on a first build, when there is no binary yet.
    let old_copy = cache::snapshot_executable(&binary.cache_dir, &path).ok();
    let mut output = recipe.run(progress).await?;

    // The command may have done nothing. A tool that compares dates, as make does, misses a source
    // that was replaced by an older file.
    let mut backup = None;
    let is_binary_untouched = old_stamp.is_some() && read_stamp(&path) == old_stamp;
    if is_binary_untouched {
        progress.report_line(format!(
            "the build did not update {}; moving it aside and building again",
            path.display()
        ));
        backup = Some(BinaryBackupGuard::move_aside(&path)?);
        output = recipe.run(progress).await?;
    }

    let context = format!("`{}` did not build {}", recipe.script, binary.program);
    executable::require_runnable(&path, binary.arch)
        .map_err(|error| error.with_context(context))
        .suggest_fix(format!(
            "make the command write a linux/{} program to that path",
            binary.arch
        ))?;
    drop(backup);

    // A script of several lines carries on after one fails, and may copy the old binary into place.
    let copy = cache::snapshot_executable(&binary.cache_dir, &path)?;
    let is_old_binary = old_copy.is_some_and(|old_copy| old_copy.sha256 == copy.sha256);
    if is_old_binary && let Some(compile_error) = output.to_compile_error() {
        return Err(compile_error);
    }
    Ok(copy)
}

/// Fails if the new binary was compiled from another checkout whose sources differ from this one's.
fn require_compiled_from_checkout(
    binary: &CheckoutBinary,
    copy: &CachedExecutable,
    inputs: &BuildInputs,
) -> Result<()> {
    let content = read_executable(copy)?;
    if let Some(root) = binary.find_foreign_checkout(&content, inputs)? {
        let message = format!(
            "{} was compiled from another checkout, {}",
            binary.program,
            root.display()
        );
        return Err(UserError::new(message).with_fix(
            "delete collector-builder/dist, which refers to that checkout, and build the \
             collector again",
        ));
    }
    Ok(())
}

/// Returns a value that changes whenever the file does, or `None` if the file cannot be found.
fn read_stamp(path: &Path) -> Option<FileStamp> {
    let metadata = path.metadata().ok()?;
    Some(FileStamp::from_metadata(&metadata))
}

/// Keeps a binary under a hidden name, so that a build has to write it again.
///
/// When the guard is dropped, the backup is deleted if there is a new binary, and is moved back if
/// there is none.
struct BinaryBackupGuard {
    original_path: PathBuf,
    backup_path: PathBuf,
}

impl BinaryBackupGuard {
    fn move_aside(original_path: &Path) -> Result<Self> {
        let file_name = original_path.file_name().unwrap_or_default();
        let backup_path = original_path.with_file_name(format!(".{}.old", file_name.display()));
        std::fs::rename(original_path, &backup_path)
            .context(format!("cannot move {}", original_path.display()))?;
        Ok(Self {
            original_path: original_path.to_owned(),
            backup_path,
        })
    }
}

impl Drop for BinaryBackupGuard {
    fn drop(&mut self) {
        if self.original_path.exists() {
            let _ = std::fs::remove_file(&self.backup_path);
        } else {
            let _ = std::fs::rename(&self.backup_path, &self.original_path);
        }
    }
}

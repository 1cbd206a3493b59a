//! Building a checkout's binaries in place, and proving that they are from its present sources.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::assess::{BinaryFreshness, CheckoutBinary};
use crate::base::cache::{self, CachedExecutable, FileStamp, run_blocking};
use crate::base::error::{ErrorContext, Result, SuggestFix, UserError};
use crate::base::lock::FolderLock;
use crate::base::progress::ProgressReporter;
use crate::beacon::executable;
use crate::beacon::inputs::{BuildInputs, summarize_paths};
use crate::beacon::recipe::BuildRecipe;

/// How often a build is started before we give up on sources that keep changing.
const MOST_BUILDS: usize = 3;

/// Both binaries, known to be fresh.
pub struct FreshBinaries {
    pub copies: [CachedExecutable; 2],
    pub has_built: bool,
}

/// Builds what is stale. If one cannot be built, neither is.
pub async fn build_if_stale(
    binaries: &[CheckoutBinary; 2],
    progress: &ProgressReporter,
) -> Result<FreshBinaries> {
    let _lock = lock(&binaries[0], progress).await?;
    // One binary's sources can change while the other is built.
    for round in 0..=MOST_BUILDS {
        let found = assess_both(binaries).await?;
        if let [
            BinaryFreshness::Fresh(first),
            BinaryFreshness::Fresh(second),
        ] = found
        {
            return Ok(FreshBinaries {
                copies: [first, second],
                has_built: round > 0,
            });
        }
        require_recipes(binaries, &found)?;
        for (binary, freshness) in binaries.iter().zip(found) {
            if let BinaryFreshness::Stale(reason) = freshness {
                progress.report_line(reason);
                progress.report_line(format!("building {}", binary.part));
                build_until_proven(binary, progress).await?;
            }
        }
    }
    Err(
        UserError::new("the sources keep changing while they are being built")
            .with_fix("try again once they are saved"),
    )
}

/// Builds each binary that has a recipe, fresh or not. If another is stale, nothing is built.
pub async fn rebuild_all(
    binaries: &[CheckoutBinary; 2],
    progress: &ProgressReporter,
) -> Result<()> {
    let _lock = lock(&binaries[0], progress).await?;
    require_recipes(binaries, &assess_both(binaries).await?)?;
    for binary in binaries {
        match binary.recipe {
            Some(_) => build_until_proven(binary, progress).await?,
            None => progress.report_line(format!(
                "{} is fresh, and there is no command to build it again",
                binary.part
            )),
        }
    }
    Ok(())
}

/// Builds one binary, fresh or not.
pub async fn build(binary: &CheckoutBinary, progress: &ProgressReporter) -> Result<()> {
    let _lock = lock(binary, progress).await?;
    build_until_proven(binary, progress).await
}

/// One lock for the whole checkout, in the checkout, since instances may have different caches.
async fn lock(binary: &CheckoutBinary, progress: &ProgressReporter) -> Result<FolderLock> {
    FolderLock::acquire_for_long_work(&binary.checkout.root.join("cli"), progress).await
}

async fn assess_both(binaries: &[CheckoutBinary; 2]) -> Result<[BinaryFreshness; 2]> {
    let [first, second] = binaries.clone();
    let (first, second) = tokio::try_join!(
        run_blocking(move || first.check_freshness()),
        run_blocking(move || second.check_freshness())
    )?;
    Ok([first, second])
}

fn require_recipes(binaries: &[CheckoutBinary], found: &[BinaryFreshness]) -> Result<()> {
    for (binary, freshness) in binaries.iter().zip(found) {
        if let (None, BinaryFreshness::Stale(reason)) = (&binary.recipe, freshness) {
            return Err(binary.no_build_command_error(reason));
        }
    }
    Ok(())
}

/// Builds again until no input has changed during a build, and then writes the receipt.
async fn build_until_proven(binary: &CheckoutBinary, progress: &ProgressReporter) -> Result<()> {
    let recipe = binary
        .recipe
        .as_ref()
        .ok_or_else(|| binary.no_build_command_error("the collector must be built"))?;
    binary.begin_build()?;
    let mut before = binary.read_inputs(&BuildInputs::default())?;
    let head_file = binary.checkout.head_file();
    let head_stamp = || head_file.as_deref().and_then(stamp_of);
    let mut touched = BTreeSet::new();
    let mut rewritten_last_time = None;
    for _ in 0..MOST_BUILDS {
        let head_before = head_stamp();
        let built = run_recipe(binary, recipe, progress).await;
        let after = binary.read_inputs(&before)?;
        touched = after.touched_since(&before);
        // A switch to another branch and back leaves the same content, though the build may have read the other.
        let was_switched = head_stamp() != head_before;
        if was_switched {
            touched.insert("the branch".to_owned());
        }
        // Files that two builds in a row have written with the same content are the build's own.
        let is_only_rewritten =
            !was_switched && !after.has_code_changed_since(&before, &binary.checkout.root);
        let rewritten = is_only_rewritten.then(|| touched.clone());
        if touched.is_empty() || (is_only_rewritten && rewritten == rewritten_last_time) {
            // A failure, too, says something of the present sources only if they stood still.
            let copy = built?;
            require_own_sources(binary, &copy, &after)?;
            return binary.finish_build(&copy, &after);
        }
        progress.report_line(format!(
            "{} changed during the build",
            summarize_paths(&touched)
        ));
        rewritten_last_time = rewritten;
        before = after;
    }
    let what = format!(
        "{} changed during each of {MOST_BUILDS} builds",
        summarize_paths(&touched)
    );
    Err(UserError::new(what).with_fix(
        "try again once it is saved; if the build itself writes it, add it to .gitignore",
    ))
}

/// Returns a copy of the binary that the recipe wrote.
async fn run_recipe(
    binary: &CheckoutBinary,
    recipe: &BuildRecipe,
    progress: &ProgressReporter,
) -> Result<CachedExecutable> {
    let path = binary.path();
    let earlier_stamp = stamp_of(&path);
    let earlier_hash = cache::snapshot_executable(&binary.cache, &path)
        .ok()
        .map(|copy| copy.sha256);
    let mut output = recipe.run(progress).await?;
    // A tool that goes by dates, as make does, skips a file that was replaced by an older one.
    let mut set_aside = None;
    if earlier_stamp.is_some() && stamp_of(&path) == earlier_stamp {
        progress.report_line(format!(
            "the build left {} as it was, so it runs again without that file",
            path.display()
        ));
        set_aside = Some(BinaryBackupGuard::new(&path)?);
        output = recipe.run(progress).await?;
    }
    executable::require_runnable(&path, binary.arch)
        .map_err(|problem| {
            problem.with_context(format!("`{}` did not build {}", recipe.script, binary.part))
        })
        .suggest_fix(format!(
            "make the command write a linux/{} program to that path",
            binary.arch
        ))?;
    drop(set_aside);
    let copy = cache::snapshot_executable(&binary.cache, &path)?;
    // A command of several lines goes on after one fails, and may then copy the old binary into place.
    match output.to_compile_error() {
        Some(problem) if earlier_hash.as_ref() == Some(&copy.sha256) => Err(problem),
        _ => Ok(copy),
    }
}

fn require_own_sources(
    binary: &CheckoutBinary,
    copy: &CachedExecutable,
    inputs: &BuildInputs,
) -> Result<()> {
    let content =
        std::fs::read(&copy.path).context(format!("cannot read {}", copy.path.display()))?;
    match binary.find_foreign_checkout(&content, inputs)? {
        None => Ok(()),
        Some(root) => Err(UserError::new(format!("{} was compiled from {}", binary.part, root.display()))
            .with_fix("delete collector-builder/dist, which names that checkout, and run the collector's builder again")),
    }
}

fn stamp_of(path: &Path) -> Option<FileStamp> {
    path.metadata()
        .ok()
        .map(|metadata| FileStamp::from_metadata(&metadata))
}

/// A binary that is out of a build's way. When dropped, it comes back unless the build has made a new one.
struct BinaryBackupGuard {
    original: PathBuf,
    hidden: PathBuf,
}

impl BinaryBackupGuard {
    fn new(original: &Path) -> Result<Self> {
        let hidden = original.with_file_name(format!(
            ".{}.old",
            original.file_name().unwrap_or_default().display()
        ));
        std::fs::rename(original, &hidden)
            .context(format!("cannot move {}", original.display()))?;
        Ok(Self {
            original: original.to_owned(),
            hidden,
        })
    }
}

impl Drop for BinaryBackupGuard {
    fn drop(&mut self) {
        let _ = if self.original.exists() {
            std::fs::remove_file(&self.hidden)
        } else {
            std::fs::rename(&self.hidden, &self.original)
        };
    }
}

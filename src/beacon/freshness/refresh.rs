//! Building a checkout's binaries in place, and proving that they are from its present sources.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::assess::{CheckoutBinary, Freshness};
use crate::base::cache::{self, Cached, Stamp, blocking};
use crate::base::lock::FolderLock;
use crate::base::problem::{Advise, Context, Problem, Result};
use crate::base::progress::Progress;
use crate::beacon::executable;
use crate::beacon::inputs::{Inputs, some_names};
use crate::beacon::rebuild::Recipe;

/// How often a build is started before we give up on sources that keep changing.
const MOST_BUILDS: usize = 3;

/// Both binaries, known to be fresh.
pub struct Refreshed {
    pub copies: [Cached; 2],
    pub has_built: bool,
}

/// Builds what is stale. If one cannot be built, neither is.
pub async fn build_if_stale(
    binaries: &[CheckoutBinary; 2],
    progress: &Progress,
) -> Result<Refreshed> {
    let _lock = lock(&binaries[0], progress).await?;
    // One binary's sources can change while the other is built.
    for round in 0..=MOST_BUILDS {
        let found = assess_both(binaries).await?;
        if let [Freshness::Fresh(first), Freshness::Fresh(second)] = found {
            return Ok(Refreshed {
                copies: [first, second],
                has_built: round > 0,
            });
        }
        require_recipes(binaries, &found)?;
        for (binary, freshness) in binaries.iter().zip(found) {
            if let Freshness::Stale(reason) = freshness {
                progress.line(reason);
                progress.line(format!("building {}", binary.part));
                build_until_proven(binary, progress).await?;
            }
        }
    }
    Err(
        Problem::new("the sources keep changing while they are being built")
            .fix("try again once they are saved"),
    )
}

/// Builds each binary that has a recipe, fresh or not. If another is stale, nothing is built.
pub async fn rebuild_all(binaries: &[CheckoutBinary; 2], progress: &Progress) -> Result<()> {
    let _lock = lock(&binaries[0], progress).await?;
    require_recipes(binaries, &assess_both(binaries).await?)?;
    for binary in binaries {
        match binary.recipe {
            Some(_) => build_until_proven(binary, progress).await?,
            None => progress.line(format!(
                "{} is fresh, and there is no command to build it again",
                binary.part
            )),
        }
    }
    Ok(())
}

/// Builds one binary, fresh or not.
pub async fn build(binary: &CheckoutBinary, progress: &Progress) -> Result<()> {
    let _lock = lock(binary, progress).await?;
    build_until_proven(binary, progress).await
}

/// One lock for the whole checkout, in the checkout, since instances may have different caches.
async fn lock(binary: &CheckoutBinary, progress: &Progress) -> Result<FolderLock> {
    FolderLock::for_long_work(&binary.checkout.root.join("cli"), progress).await
}

async fn assess_both(binaries: &[CheckoutBinary; 2]) -> Result<[Freshness; 2]> {
    let [first, second] = binaries.clone();
    let (first, second) = tokio::try_join!(
        blocking(move || first.assess()),
        blocking(move || second.assess())
    )?;
    Ok([first, second])
}

fn require_recipes(binaries: &[CheckoutBinary], found: &[Freshness]) -> Result<()> {
    for (binary, freshness) in binaries.iter().zip(found) {
        if let (None, Freshness::Stale(reason)) = (&binary.recipe, freshness) {
            return Err(binary.cannot_build(reason));
        }
    }
    Ok(())
}

/// Builds again until no input has changed during a build, and then writes the receipt.
async fn build_until_proven(binary: &CheckoutBinary, progress: &Progress) -> Result<()> {
    let recipe = binary
        .recipe
        .as_ref()
        .ok_or_else(|| binary.cannot_build("the collector must be built"))?;
    binary.begin_build()?;
    let mut before = binary.inputs(&Inputs::default())?;
    let head_file = binary.checkout.head_file();
    let head_stamp = || head_file.as_deref().and_then(stamp_of);
    let mut touched = BTreeSet::new();
    let mut rewritten_last_time = None;
    for _ in 0..MOST_BUILDS {
        let head_before = head_stamp();
        let built = run_recipe(binary, recipe, progress).await;
        let after = binary.inputs(&before)?;
        touched = after.touched_since(&before);
        // A switch to another branch and back leaves the same content, though the build may have read the other.
        let was_switched = head_stamp() != head_before;
        if was_switched {
            touched.insert("the branch".to_owned());
        }
        // Files that two builds in a row have written with the same content are the build's own.
        let is_only_rewritten =
            !was_switched && !after.code_changed_since(&before, &binary.checkout.root);
        let rewritten = is_only_rewritten.then(|| touched.clone());
        if touched.is_empty() || (is_only_rewritten && rewritten == rewritten_last_time) {
            // A failure, too, says something of the present sources only if they stood still.
            let copy = built?;
            require_own_sources(binary, &copy, &after)?;
            return binary.finish_build(&copy, &after);
        }
        progress.line(format!("{} changed during the build", some_names(&touched)));
        rewritten_last_time = rewritten;
        before = after;
    }
    let what = format!(
        "{} changed during each of {MOST_BUILDS} builds",
        some_names(&touched)
    );
    Err(Problem::new(what)
        .fix("try again once it is saved; if the build itself writes it, add it to .gitignore"))
}

/// Returns a copy of the binary that the recipe wrote.
async fn run_recipe(
    binary: &CheckoutBinary,
    recipe: &Recipe,
    progress: &Progress,
) -> Result<Cached> {
    let path = binary.path();
    let earlier_stamp = stamp_of(&path);
    let earlier_hash = cache::snapshot(&binary.cache, &path)
        .ok()
        .map(|copy| copy.sha256);
    let mut output = recipe.run(progress).await?;
    // A tool that goes by dates, as make does, skips a file that was replaced by an older one.
    let mut set_aside = None;
    if earlier_stamp.is_some() && stamp_of(&path) == earlier_stamp {
        progress.line(format!(
            "the build left {} as it was, so it runs again without that file",
            path.display()
        ));
        set_aside = Some(SetAside::new(&path)?);
        output = recipe.run(progress).await?;
    }
    executable::require(&path, binary.arch)
        .map_err(|problem| {
            problem.during(format!("`{}` did not build {}", recipe.script, binary.part))
        })
        .advise(format!(
            "make the command write a linux/{} program to that path",
            binary.arch
        ))?;
    drop(set_aside);
    let copy = cache::snapshot(&binary.cache, &path)?;
    // A command of several lines goes on after one fails, and may then copy the old binary into place.
    match output.compile_problem() {
        Some(problem) if earlier_hash.as_ref() == Some(&copy.sha256) => Err(problem),
        _ => Ok(copy),
    }
}

fn require_own_sources(binary: &CheckoutBinary, copy: &Cached, inputs: &Inputs) -> Result<()> {
    let content =
        std::fs::read(&copy.path).context(format!("cannot read {}", copy.path.display()))?;
    match binary.other_sources_in(&content, inputs)? {
        None => Ok(()),
        Some(root) => Err(Problem::new(format!("{} was compiled from {}", binary.part, root.display()))
            .fix("delete collector-builder/dist, which names that checkout, and run the collector's builder again")),
    }
}

fn stamp_of(path: &Path) -> Option<Stamp> {
    path.metadata().ok().map(|metadata| Stamp::of(&metadata))
}

/// A binary that is out of a build's way. When dropped, it comes back unless the build has made a new one.
struct SetAside {
    original: PathBuf,
    hidden: PathBuf,
}

impl SetAside {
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

impl Drop for SetAside {
    fn drop(&mut self) {
        let _ = if self.original.exists() {
            std::fs::remove_file(&self.hidden)
        } else {
            std::fs::rename(&self.hidden, &self.original)
        };
    }
}

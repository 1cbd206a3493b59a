//! Deciding whether one binary of a checkout is fresh.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::hand_built::{self, HandBuiltBinary};
use crate::base::app_directories::is_checkout;
use crate::base::cache::{self, CachedExecutable};
use crate::base::error::{ErrorContext, Result, SuggestFix, UserError};
use crate::base::host::write_atomically;
use crate::beacon::checkout::BeaconCheckout;
use crate::beacon::inputs::{BuildInputs, HOOKS_PROGRAM, may_be_source, summarize_paths};
use crate::beacon::recipe::{BuildRecipe, COLLECTOR_COMMAND_ADVICE};
use crate::beacon::release::ProvenanceMarker;
use crate::beacon::source_check::{self, CollectorSourceCheck};
use crate::beacon::{BeaconProgram, executable};
use crate::guest::provider::CpuArchitecture;

/// For each binary of each checkout.
const RECEIPTS_KEPT: usize = 50;

/// Whether a binary was built from the sources that are there now.
#[derive(Clone, Debug)]
pub enum BinaryFreshness {
    /// With the copy of it that was examined.
    Fresh(CachedExecutable),
    /// It is missing, or not known to be fresh, as this sentence says.
    Stale(String),
}

/// One of the two binaries of a checkout, which may not exist yet.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CheckoutBinary {
    pub checkout: BeaconCheckout,
    pub part: BeaconProgram,
    pub arch: CpuArchitecture,
    /// `None` for a collector that we have no command for.
    pub recipe: Option<BuildRecipe>,
    pub cache: PathBuf,
}

impl CheckoutBinary {
    pub fn new(
        checkout: &BeaconCheckout,
        part: BeaconProgram,
        arch: CpuArchitecture,
        collector_command: Option<&str>,
        cache: &Path,
    ) -> Self {
        let recipe = BuildRecipe::for_program(checkout, part, arch, collector_command);
        Self {
            checkout: checkout.clone(),
            part,
            arch,
            recipe,
            cache: cache.to_owned(),
        }
    }

    pub fn path(&self) -> PathBuf {
        self.checkout.binary_path(self.part, self.arch)
    }

    /// `earlier` saves reading the files that have not been touched since.
    pub fn read_inputs(&self, earlier: &BuildInputs) -> Result<BuildInputs> {
        BuildInputs::read(&self.checkout, self.part, self.recipe.as_ref(), earlier)
    }

    pub fn check_freshness(&self) -> Result<BinaryFreshness> {
        if let Err(problem) = executable::require_runnable(&self.path(), self.arch) {
            let root = format!("{}/", self.checkout.root.display());
            return Ok(BinaryFreshness::Stale(
                problem.what.trim_start_matches(&root).to_owned(),
            ));
        }
        let copy = cache::snapshot_executable(&self.cache, &self.path())?;
        let receipt: Option<BuildInputs> = cache::read_cached_json(&self.receipt_path(&copy));
        let inputs = self.read_inputs(receipt.as_ref().unwrap_or(&BuildInputs::default()))?;
        if let Some(reason) = self.reason_to_doubt(&copy, receipt.as_ref(), &inputs)? {
            return Ok(BinaryFreshness::Stale(format!(
                "{} is stale: {reason}",
                self.part
            )));
        }
        if receipt.is_none_or(|receipt| !receipt.files().eq(inputs.files())) {
            // Without it, the next command goes by dates again.
            let _ = self.write_receipt(&copy, &inputs);
        }
        Ok(BinaryFreshness::Fresh(copy))
    }

    /// The error of a command that finds it stale, and has no way to build it.
    pub fn no_build_command_error(&self, why_stale: &str) -> UserError {
        UserError::new(format!(
            "{why_stale}, and there is no `collector_build_command` to build it"
        ))
        .with_fix(format!(
            "{COLLECTOR_COMMAND_ADVICE}. To test the binaries as they are, pass --no-build"
        ))
    }

    fn reason_to_doubt(
        &self,
        copy: &CachedExecutable,
        receipt: Option<&BuildInputs>,
        inputs: &BuildInputs,
    ) -> Result<Option<String>> {
        let mut changed = BTreeSet::new();
        if let Some(receipt) = receipt {
            changed = inputs.sources_changed_since(receipt);
            changed.extend(inputs.recipe_changed_since(receipt));
            if changed.is_empty() {
                return Ok(None);
            }
        }
        if self.recipe.is_some() && !changed.is_empty() {
            return Ok(Some(format!(
                "{} changed since it was built",
                summarize_paths(&changed)
            )));
        }
        if self.recipe.is_some() && self.unfinished_mark().exists() {
            return Ok(Some("its last build did not finish".to_owned()));
        }
        if let Some(tag) = ProvenanceMarker::read_release_tag(&self.path()) {
            return Ok(self.difference_from_release(&tag, inputs));
        }
        let binary =
            std::fs::read(&copy.path).context(format!("cannot read {}", copy.path.display()))?;
        let embedded_program =
            (self.part == BeaconProgram::Cli).then(|| self.checkout.root.join(HOOKS_PROGRAM));
        let built = HandBuiltBinary {
            path: &self.path(),
            content: &binary,
            embedded_program,
        };
        if let Some(reason) = hand_built::stale_reason(&built, inputs, &changed)? {
            return Ok(Some(reason));
        }
        let other_checkout = self.find_foreign_checkout(&binary, inputs)?;
        Ok(other_checkout.map(|root| format!("it was compiled from {}", root.display())))
    }

    fn difference_from_release(&self, tag: &str, inputs: &BuildInputs) -> Option<String> {
        let Some(changed) = self
            .checkout
            .files_changed_since(&format!("refs/tags/{tag}"))
        else {
            return Some(format!(
                "it is release {tag}, a tag that this clone lacks (try `git fetch --tags`)"
            ));
        };
        let is_source =
            |path: &String| inputs.sources.contains_key(path) || may_be_source(self.part, path);
        let changed: BTreeSet<String> = changed.into_iter().filter(is_source).collect();
        (!changed.is_empty()).then(|| {
            format!(
                "it is release {tag}, and {} changed since",
                summarize_paths(&changed)
            )
        })
    }

    /// The checkout that the binary was compiled from, if that is another one with other sources. The generated
    /// `go.mod` of a collector has an absolute path, so a build in a copied checkout can read the original.
    pub(super) fn find_foreign_checkout(
        &self,
        binary: &[u8],
        inputs: &BuildInputs,
    ) -> Result<Option<PathBuf>> {
        let CollectorSourceCheck::OtherFolder(folder) =
            source_check::check_collector_sources(binary, &self.checkout.root)
        else {
            return Ok(None);
        };
        let Some(root) = Path::new(&folder)
            .ancestors()
            .find(|folder| is_checkout(folder))
        else {
            return Ok(None);
        };
        let other = BeaconCheckout {
            root: root.canonicalize().context(root.display())?,
        };
        let other_inputs = BuildInputs::read(&other, self.part, None, &BuildInputs::default())?;
        Ok((!inputs.sources_changed_since(&other_inputs).is_empty()).then_some(other.root))
    }

    /// From now until [`Self::finish_build`], a new binary is not taken for one that was built by hand.
    pub(super) fn begin_build(&self) -> Result<()> {
        write_atomically(&self.unfinished_mark(), b"")
            .suggest_fix("free some space there, or set BEACON_SANDBOX_CACHE to another folder")
    }

    pub(super) fn finish_build(&self, copy: &CachedExecutable, inputs: &BuildInputs) -> Result<()> {
        self.write_receipt(copy, inputs)?;
        let _ = std::fs::remove_file(self.unfinished_mark());
        Ok(())
    }

    fn write_receipt(&self, copy: &CachedExecutable, inputs: &BuildInputs) -> Result<()> {
        cache::write_cached_json(&self.receipt_path(copy), inputs)?;
        self.remove_old_receipts();
        Ok(())
    }

    fn remove_old_receipts(&self) {
        let files = self
            .receipts_folder()
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path());
        let mut receipts: Vec<PathBuf> = files
            .filter(|path| *path != self.unfinished_mark())
            .collect();
        receipts.sort_by_cached_key(|path| {
            Reverse(path.metadata().and_then(|file| file.modified()).ok())
        });
        for old in receipts.iter().skip(RECEIPTS_KEPT) {
            let _ = std::fs::remove_file(old);
        }
    }

    fn receipt_path(&self, copy: &CachedExecutable) -> PathBuf {
        self.receipts_folder().join(&copy.sha256)
    }

    fn unfinished_mark(&self) -> PathBuf {
        self.receipts_folder().join("unfinished")
    }

    fn receipts_folder(&self) -> PathBuf {
        self.cache
            .join("receipts")
            .join(cache::sha256(self.path().as_os_str().as_encoded_bytes()))
    }
}

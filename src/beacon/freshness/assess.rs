//! Decides whether a binary in a checkout is fresh, meaning built from the current sources.
//!
//! A binary's inputs are its source files, its build command and the files that the command names.
//! Once the binary is known to be fresh, their hashes are saved in the cache as a *receipt*, which
//! is named after the binary's own hash. Later checks compare the sources with that receipt, and
//! need no timestamps.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::hand_built::HandBuiltBinary;
use crate::base::app_directories::is_checkout;
use crate::base::cache::{self, CachedExecutable};
use crate::base::error::{ErrorContext, Result, SuggestFix, UserError};
use crate::base::host::write_atomically;
use crate::beacon::checkout::BeaconCheckout;
use crate::beacon::inputs::{BuildInputs, HOOKS_PROGRAM, may_be_source, summarize_paths};
use crate::beacon::recipe::{BuildRecipe, COLLECTOR_COMMAND_ADVICE};
use crate::beacon::source_check::{CollectorSourceCheck, check_collector_sources};
use crate::beacon::{BeaconProgram, executable, provenance};
use crate::guest::provider::CpuArchitecture;

/// How many receipts the cache keeps for each binary of each checkout.
const MAX_RECEIPTS: usize = 50;

/// Whether a binary was built from the checkout's current sources.
#[derive(Clone, Debug)]
pub enum BinaryFreshness {
    /// The binary is fresh. The value is the cache's copy of exactly the file that was checked.
    Fresh(CachedExecutable),
    /// The binary is missing, or is not known to be fresh. The text is a sentence that says why.
    Stale(String),
}

/// One of the two binaries of a checkout, and the means to build it. The file may not exist yet.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CheckoutBinary {
    pub checkout: BeaconCheckout,
    pub program: BeaconProgram,
    pub arch: CpuArchitecture,
    /// The command that builds it. It is `None` for the collector if the user has not set
    /// `collector_build_command`.
    pub recipe: Option<BuildRecipe>,
    /// The root of our cache, which holds the receipts and the copies of binaries.
    pub cache_dir: PathBuf,
}

impl CheckoutBinary {
    pub fn new(
        checkout: &BeaconCheckout,
        program: BeaconProgram,
        arch: CpuArchitecture,
        collector_command: Option<&str>,
        cache_dir: &Path,
    ) -> Self {
        Self {
            checkout: checkout.clone(),
            program,
            arch,
            recipe: BuildRecipe::for_program(checkout, program, arch, collector_command),
            cache_dir: cache_dir.to_owned(),
        }
    }

    /// Returns the binary's path in the checkout.
    pub fn path(&self) -> PathBuf {
        self.checkout.binary_path(self.program, self.arch)
    }

    /// Reads the binary's current inputs. Files that are untouched since `earlier` are not hashed
    /// again.
    pub fn read_inputs(&self, earlier: &BuildInputs) -> Result<BuildInputs> {
        BuildInputs::read(&self.checkout, self.program, self.recipe.as_ref(), earlier)
    }

    /// Decides whether the binary is fresh, and if so brings its receipt up to date. An error means
    /// that the binary could not be copied or its sources could not be read.
    pub fn check_freshness(&self) -> Result<BinaryFreshness> {
        if let Err(error) = executable::require_runnable(&self.path(), self.arch) {
            // The message starts with the binary's path, which reads better relative to the root.
            let root_prefix = format!("{}/", self.checkout.root.display());
            let reason = error.what.trim_start_matches(&root_prefix);
            return Ok(BinaryFreshness::Stale(reason.to_owned()));
        }

        let copy = cache::snapshot_executable(&self.cache_dir, &self.path())?;
        let receipt: Option<BuildInputs> = cache::read_cached_json(&self.receipt_path(&copy));
        let inputs = self.read_inputs(receipt.as_ref().unwrap_or(&BuildInputs::default()))?;
        if let Some(reason) = self.find_stale_reason(&copy, receipt.as_ref(), &inputs)? {
            let sentence = format!("{} is stale: {reason}", self.program);
            return Ok(BinaryFreshness::Stale(sentence));
        }

        let is_receipt_current = receipt.is_some_and(|receipt| receipt.files().eq(inputs.files()));
        if !is_receipt_current {
            // A failure is harmless, because the next check just repeats this one's work.
            let _ = self.write_receipt(&copy, &inputs);
        }
        Ok(BinaryFreshness::Fresh(copy))
    }

    /// Returns the error for a binary that must be built and has no recipe.
    pub fn no_build_command_error(&self, stale_reason: &str) -> UserError {
        UserError::new(format!(
            "{stale_reason}, and there is no `collector_build_command` to build it"
        ))
        .with_fix(format!(
            "{COLLECTOR_COMMAND_ADVICE}. To test the binaries as they are, pass --no-build"
        ))
    }

    /// Returns why the binary may not have been built from `inputs`, or `None` if it is fresh.
    fn find_stale_reason(
        &self,
        copy: &CachedExecutable,
        receipt: Option<&BuildInputs>,
        inputs: &BuildInputs,
    ) -> Result<Option<String>> {
        let mut changed_since_receipt = BTreeSet::new();
        if let Some(receipt) = receipt {
            changed_since_receipt = inputs.sources_changed_since(receipt);
            changed_since_receipt.extend(inputs.recipe_changed_since(receipt));
            if changed_since_receipt.is_empty() {
                return Ok(None);
            }
        }

        // If we have a command that builds the binary, any doubt makes it stale. With no command,
        // the user may have rebuilt it by hand, so the checks further down decide.
        if self.recipe.is_some() {
            if !changed_since_receipt.is_empty() {
                let paths = summarize_paths(&changed_since_receipt);
                return Ok(Some(format!("{paths} changed since it was built")));
            }
            if self.unfinished_marker_path().exists() {
                return Ok(Some("its last build did not finish".to_owned()));
            }
        }

        match provenance::read_release_tag(&self.path()) {
            Some(tag) => Ok(self.stale_reason_of_download(&tag, inputs)),
            None => self.stale_reason_of_hand_build(copy, inputs, &changed_since_receipt),
        }
    }

    /// Returns why a binary that was downloaded from the release `tag` does not match the sources,
    /// or `None` if none of its sources has changed since that tag.
    fn stale_reason_of_download(&self, tag: &str, inputs: &BuildInputs) -> Option<String> {
        let tag_ref = format!("refs/tags/{tag}");
        let Some(changed_files) = self.checkout.files_changed_since(&tag_ref) else {
            return Some(format!(
                "it was downloaded from release {tag}, and this clone does not have that tag \
                 (try `git fetch --tags`)"
            ));
        };

        let changed_sources: BTreeSet<String> = changed_files
            .into_iter()
            .filter(|path| inputs.sources.contains_key(path) || may_be_source(self.program, path))
            .collect();
        if changed_sources.is_empty() {
            return None;
        }
        let paths = summarize_paths(&changed_sources);
        Some(format!(
            "it was downloaded from release {tag}, and {paths} changed since then"
        ))
    }

    /// Returns why a binary that the user built may not match the sources, or `None` if it does.
    fn stale_reason_of_hand_build(
        &self,
        copy: &CachedExecutable,
        inputs: &BuildInputs,
        changed_since_receipt: &BTreeSet<String>,
    ) -> Result<Option<String>> {
        let content = read_executable(copy)?;
        let embedded_program = match self.program {
            BeaconProgram::Cli => Some(self.checkout.root.join(HOOKS_PROGRAM)),
            BeaconProgram::Collector => None,
        };
        let hand_built = HandBuiltBinary {
            path: &self.path(),
            content: &content,
            embedded_program,
        };
        if let Some(reason) = hand_built.find_stale_reason(inputs, changed_since_receipt)? {
            return Ok(Some(reason));
        }

        let foreign_root = self.find_foreign_checkout(&content, inputs)?;
        Ok(foreign_root
            .map(|root| format!("it was compiled from another checkout, {}", root.display())))
    }

    /// Checks whether a binary with this `content` was compiled from another checkout. If it was,
    /// and that checkout's sources differ from `inputs`, returns its root.
    ///
    /// This can happen in a copied checkout: the collector's generated `go.mod` holds an absolute
    /// path, so the build reads the original.
    pub(super) fn find_foreign_checkout(
        &self,
        content: &[u8],
        inputs: &BuildInputs,
    ) -> Result<Option<PathBuf>> {
        let CollectorSourceCheck::OtherFolder(module_folder) =
            check_collector_sources(content, &self.checkout.root)
        else {
            return Ok(None);
        };
        let mut ancestors = Path::new(&module_folder).ancestors();
        let Some(root) = ancestors.find(|folder| is_checkout(folder)) else {
            return Ok(None);
        };

        let foreign = BeaconCheckout {
            root: root.canonicalize().context(root.display())?,
        };
        let foreign_inputs =
            BuildInputs::read(&foreign, self.program, None, &BuildInputs::default())?;
        if inputs.sources_changed_since(&foreign_inputs).is_empty() {
            return Ok(None);
        }
        Ok(Some(foreign.root))
    }

    /// Records that we are building the binary. Until [`Self::finish_build`] is called, a binary
    /// with no receipt counts as stale, instead of being taken for one that was built by hand.
    pub(super) fn begin_build(&self) -> Result<()> {
        write_atomically(&self.unfinished_marker_path(), b"")
            .suggest_fix("free some space there, or set BEACON_SANDBOX_CACHE to another folder")
    }

    /// Records that our build made `copy` from `inputs`.
    pub(super) fn finish_build(&self, copy: &CachedExecutable, inputs: &BuildInputs) -> Result<()> {
        self.write_receipt(copy, inputs)?;
        // A marker that stays behind is harmless, because a matching receipt is checked first.
        let _ = std::fs::remove_file(self.unfinished_marker_path());
        Ok(())
    }

    fn write_receipt(&self, copy: &CachedExecutable, inputs: &BuildInputs) -> Result<()> {
        cache::write_cached_json(&self.receipt_path(copy), inputs)?;
        self.remove_old_receipts();
        Ok(())
    }

    /// Deletes all but the newest [`MAX_RECEIPTS`] receipts of this binary, and ignores errors.
    fn remove_old_receipts(&self) {
        let Ok(entries) = self.receipts_folder().read_dir() else {
            return;
        };
        let marker_path = self.unfinished_marker_path();
        let mut receipts: Vec<PathBuf> = entries
            .flatten()
            .map(|entry| entry.path())
            .filter(|path| *path != marker_path)
            .collect();

        receipts.sort_by_cached_key(|path| {
            let modified_at = path.metadata().and_then(|metadata| metadata.modified());
            Reverse(modified_at.ok())
        });
        for old_receipt in receipts.iter().skip(MAX_RECEIPTS) {
            let _ = std::fs::remove_file(old_receipt);
        }
    }

    fn receipt_path(&self, copy: &CachedExecutable) -> PathBuf {
        self.receipts_folder().join(&copy.sha256)
    }

    /// Returns the path of an empty marker file. It is created when we start a build, and is
    /// deleted only when a build succeeds.
    fn unfinished_marker_path(&self) -> PathBuf {
        self.receipts_folder().join("unfinished")
    }

    fn receipts_folder(&self) -> PathBuf {
        let path_hash = cache::sha256(self.path().as_os_str().as_encoded_bytes());
        self.cache_dir.join("receipts").join(path_hash)
    }
}

/// Returns the whole content of a cached binary.
pub(super) fn read_executable(copy: &CachedExecutable) -> Result<Vec<u8>> {
    std::fs::read(&copy.path).context(format!("cannot read {}", copy.path.display()))
}

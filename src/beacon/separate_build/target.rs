//! Describes what to build in a separate copy of Beacon's sources, and which of the user's files
//! that build depends on.

use std::path::Path;

use super::mirror::{self, MirrorFileList};
use crate::base::cache::CachedExecutable;
use crate::base::error::{Result, UserError};
use crate::beacon::BeaconProgram;
use crate::beacon::checkout::{BeaconCheckout, short_commit_id};
use crate::beacon::freshness::{BinaryFreshness, CheckoutBinary};
use crate::beacon::inputs::{BuildInputs, may_be_source};
use crate::beacon::recipe::{BuildRecipe, COLLECTOR_COMMAND_ADVICE};
use crate::guest::provider::CpuArchitecture;

/// A git commit, with the name by which the user asked for it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NamedCommit {
    /// The full commit id.
    pub id: String,
    /// A branch, a tag, an abbreviated id or any other git revision.
    pub name: String,
}

/// A request to build Beacon in a separate copy of the sources, leaving the user's files untouched.
#[derive(Clone, Debug)]
pub struct SeparateBuild {
    /// The user's checkout, from which the sources are copied.
    pub checkout: BeaconCheckout,
    /// The commit to build, or `None` for the work tree with its uncommitted changes.
    pub commit: Option<NamedCommit>,
    /// Whether to compile the programs with Go's coverage counters.
    pub with_coverage: bool,
    /// The user's command that builds the collector. With `None`, the collector that is already in
    /// the checkout is used, if it has the right sources.
    pub collector_command: Option<String>,
}

impl SeparateBuild {
    /// Returns a copy of the collector in the user's checkout, for when there is no command to
    /// build one. Fails unless that collector was built from the same sources as this build has.
    pub fn reuse_checkout_collector(
        &self,
        arch: CpuArchitecture,
        cache_dir: &Path,
    ) -> Result<CachedExecutable> {
        let has_same_sources = self.has_collector_sources_of_work_tree();
        let collector = BeaconProgram::Collector;
        let binary = CheckoutBinary::new(&self.checkout, collector, arch, None, cache_dir);
        if let BinaryFreshness::Fresh(copy) = binary.check_freshness()?
            && has_same_sources
        {
            return Ok(copy);
        }

        let message = format!(
            "the collector of {} must be built, and there is no `collector_build_command`",
            self.title()
        );
        Err(UserError::new(message).with_fix(COLLECTOR_COMMAND_ADVICE))
    }

    /// Whether this build has the same collector sources as the work tree. Returns false if git
    /// cannot tell.
    fn has_collector_sources_of_work_tree(&self) -> bool {
        let Some(commit) = &self.commit else {
            return true;
        };
        let Some(changed_files) = self.checkout.files_changed_since(&commit.id) else {
            return false;
        };
        !changed_files
            .iter()
            .any(|path| may_be_source(BeaconProgram::Collector, path))
    }

    /// Returns all the files of the commit, or `None` if this is a build of the work tree.
    pub(super) fn list_commit_files(&self) -> Result<Option<MirrorFileList>> {
        match &self.commit {
            Some(commit) => Ok(Some(mirror::list_commit(&self.checkout, &commit.id)?)),
            None => Ok(None),
        }
    }

    /// Reads the inputs that the build of a program takes from the user's work tree.
    ///
    /// A commit brings its own sources. It takes from the work tree only those files that the build
    /// command names and the commit lacks, such as a script of the user's own. `commit_files` comes
    /// from [`Self::list_commit_files`].
    pub(super) fn read_work_tree_inputs(
        &self,
        program: BeaconProgram,
        arch: CpuArchitecture,
        commit_files: Option<&MirrorFileList>,
        earlier: &BuildInputs,
    ) -> Result<BuildInputs> {
        let collector_command = self.collector_command.as_deref();
        let recipe = BuildRecipe::for_program(&self.checkout, program, arch, collector_command);
        let Some(commit_files) = commit_files else {
            return BuildInputs::read(&self.checkout, program, recipe.as_ref(), earlier);
        };

        // `beacon` is built by the commit's own Makefile, so it needs nothing of the user's.
        if program == BeaconProgram::Cli {
            return Ok(BuildInputs::default());
        }
        let Some(recipe) = recipe else {
            return Ok(BuildInputs::default());
        };
        // Go files are left out, so that no code of the work tree gets into a commit's build.
        let mut inputs = BuildInputs::default().with_recipe(&self.checkout, &recipe, earlier)?;
        inputs
            .named
            .retain(|path, _| !commit_files.contains_key(path) && !path.ends_with(".go"));
        Ok(inputs)
    }

    /// Returns a hash of the command that builds the collector, and of the files that this build of
    /// the collector takes from the user's work tree. The `bisect` command includes it in the key
    /// of its saved progress.
    pub fn recipe_digest(&self, arch: CpuArchitecture) -> Result<String> {
        let commit_files = self.list_commit_files()?;
        let inputs = self.read_work_tree_inputs(
            BeaconProgram::Collector,
            arch,
            commit_files.as_ref(),
            &BuildInputs::default(),
        )?;
        Ok(inputs.digest())
    }

    /// Returns the build's name for messages, such as `main (0f3a369)` or `the work tree`.
    pub fn title(&self) -> String {
        let Some(commit) = &self.commit else {
            return "the work tree".to_owned();
        };
        let short_id = short_commit_id(&commit.id);
        // A name that is itself a commit id would only repeat `short_id`.
        if commit.id.starts_with(&commit.name) {
            short_id.to_owned()
        } else {
            format!("{} ({short_id})", commit.name)
        }
    }
}

//! Runs Beacon's build commands in a copy of its sources, and caches the results so that each
//! version of the sources is built only once.
//!
//! Each checkout has a workspace in the cache, `workshops/HASH`, with these folders:
//!
//! - `tree` is the copy of the sources in which the commands run.
//! - `receipts` has a file for each finished build, which names the programs that it made.
//! - `rules` has copies of the threat rules of the commits that were built.

use std::path::{Path, PathBuf};
use std::process::Command;

use regex::{Captures, Regex};
use serde::{Deserialize, Serialize};

use super::mirror::{self, MirrorFileList};
use super::target::SeparateBuild;
use crate::base::cache::{self, CachedExecutable, run_blocking};
use crate::base::error::{ErrorContext, Result, SuggestFix, UserError};
use crate::base::progress::ProgressReporter;
use crate::base::text::shell_quote;
use crate::beacon::checkout::{BeaconCheckout, short_commit_id};
use crate::beacon::freshness::{MAX_BUILD_ATTEMPTS, sources_keep_changing_error};
use crate::beacon::inputs::{BuildInputs, HOOKS_PROGRAM, may_be_source};
use crate::beacon::recipe::{BuildFailure, BuildRecipe};
use crate::beacon::source_check::{CollectorSourceCheck, check_collector_sources};
use crate::beacon::{BeaconProgram, executable};
use crate::format::coverage::EXIT_HANDLER_FILE;
use crate::guest::provider::CpuArchitecture;

/// How many digits of the hash of a checkout's path are used to name its workspace.
const WORKSPACE_NAME_LENGTH: usize = 12;

/// The version of a build with coverage whose history has no tag, as in a shallow clone.
const UNTAGGED_VERSION: &str = "v0.0.1";

/// The fix that is suggested when the user's collector command does not work in a copy.
const PORTABLE_COMMAND_ADVICE: &str = "`collector_build_command` runs at the root of a fresh \
    copy of the sources, so it must use relative paths and generate every file that it needs";

/// The results of a build in a separate copy of the sources.
pub struct SeparateBuildArtifacts {
    pub cli: CachedExecutable,
    pub collector: CachedExecutable,
    /// The program that an agent's hooks call, which is embedded in `cli`. This separate copy is
    /// kept only for a build with coverage.
    pub hooks: Option<CachedExecutable>,
    /// The folder of threat rules, or `None` if these sources have none.
    pub rules: Option<PathBuf>,
    /// One sentence for each reason to doubt that the programs came from the requested sources.
    pub warnings: Vec<String>,
}

/// The cache's record of one finished build of one program.
#[derive(Serialize, Deserialize)]
struct SeparateBuildReceipt {
    /// The hashes under which the cache keeps the results: first the program, and then the hook
    /// program if that was kept.
    programs: Vec<String>,
    /// A warning to repeat whenever this build is used.
    warning: Option<String>,
}

/// The cached executables that the build of one program made.
struct BuiltProgramFiles {
    program: CachedExecutable,
    /// The embedded hook program, which only a build of `beacon` with coverage keeps.
    hooks: Option<CachedExecutable>,
}

impl SeparateBuildReceipt {
    /// Returns the executables that the receipt names, or `None` if the cache has lost any of them.
    fn find_files(&self, cache_dir: &Path) -> Option<BuiltProgramFiles> {
        let mut executables = Vec::new();
        for hash in &self.programs {
            executables.push(cache::find_snapshot_by_hash(cache_dir, hash)?);
        }
        let mut executables = executables.into_iter();
        Some(BuiltProgramFiles {
            program: executables.next()?,
            hooks: executables.next(),
        })
    }
}

impl SeparateBuild {
    /// Returns both programs, after building those that are not in the cache. It starts again if
    /// the user changes an input in the meantime.
    pub async fn build(
        &self,
        arch: CpuArchitecture,
        cache_dir: &Path,
        progress: &ProgressReporter,
    ) -> Result<SeparateBuildArtifacts, BuildFailure> {
        let checkout_hash = cache::sha256(self.checkout.root.as_os_str().as_encoded_bytes());
        let workspace = cache_dir
            .join("workshops")
            .join(&checkout_hash[..WORKSPACE_NAME_LENGTH]);
        let _lock = cache::lock_and_clean_folder(&workspace, progress).await?;
        let workspace = workspace.canonicalize().context(workspace.display())?;

        let mut builder = SeparateCopyBuilder {
            target: self,
            arch,
            cache_dir,
            source_copy: BeaconCheckout {
                root: workspace.join("tree"),
            },
            workspace,
            commit_files: self.list_commit_files()?,
            warnings: Vec::new(),
        };
        for _ in 0..MAX_BUILD_ATTEMPTS {
            if let Some(artifacts) = builder.try_build_both(progress).await? {
                return Ok(artifacts);
            }
            progress.report_line("the sources changed during the build");
        }
        Err(BuildFailure::Other(sources_keep_changing_error()))
    }
}

/// The state of a [`SeparateBuild`] while it is being carried out.
struct SeparateCopyBuilder<'a> {
    target: &'a SeparateBuild,
    arch: CpuArchitecture,
    cache_dir: &'a Path,
    /// The cache's folder for the builds of this checkout, on which the caller holds a lock.
    workspace: PathBuf,
    /// The copy of the sources. Every commit uses the same path, so that Go's build cache helps.
    source_copy: BeaconCheckout,
    /// The files of the commit, or `None` for a build of the work tree.
    commit_files: Option<MirrorFileList>,
    /// The warnings of the current attempt.
    warnings: Vec<String>,
}

impl SeparateCopyBuilder<'_> {
    /// Makes one attempt to get both programs. Returns `None` if an input changed in the meantime.
    async fn try_build_both(
        &mut self,
        progress: &ProgressReporter,
    ) -> Result<Option<SeparateBuildArtifacts>, BuildFailure> {
        self.warnings.clear();

        // The collector comes first, so that a missing command is reported before any long build.
        let collector_inputs =
            self.read_inputs(BeaconProgram::Collector, &BuildInputs::default())?;
        let collector = if self.target.collector_command.is_some() {
            let files = self
                .find_or_build(BeaconProgram::Collector, &collector_inputs, progress)
                .await?;
            match files {
                Some(files) => files.program,
                None => return Ok(None),
            }
        } else {
            self.target
                .reuse_checkout_collector(self.arch, self.cache_dir)?
        };

        let cli_inputs = self.read_inputs(BeaconProgram::Cli, &BuildInputs::default())?;
        let Some(cli_files) = self
            .find_or_build(BeaconProgram::Cli, &cli_inputs, progress)
            .await?
        else {
            return Ok(None);
        };

        // The collector's inputs may have changed while `beacon` was being built.
        if self.has_input_changed(BeaconProgram::Collector, &collector_inputs)? {
            return Ok(None);
        }
        Ok(Some(SeparateBuildArtifacts {
            cli: cli_files.program,
            collector,
            hooks: cli_files.hooks,
            rules: self.prepare_rules_folder()?,
            warnings: self.warnings.clone(),
        }))
    }

    fn read_inputs(&self, program: BeaconProgram, earlier: &BuildInputs) -> Result<BuildInputs> {
        self.target
            .read_work_tree_inputs(program, self.arch, self.commit_files.as_ref(), earlier)
    }

    /// Whether the user has changed or touched an input of the program since `before` was read.
    fn has_input_changed(&self, program: BeaconProgram, before: &BuildInputs) -> Result<bool> {
        let current = self.read_inputs(program, before)?;
        if current.has_code_changed_since(before, &self.target.checkout.root) {
            return Ok(true);
        }

        // The build itself may write a file that its command names, such as a log.
        let may_be_written_by_build =
            |path: &String| current.named.contains_key(path) && !current.sources.contains_key(path);
        let touched = current.touched_since(before);
        Ok(!touched.iter().all(may_be_written_by_build))
    }

    /// Returns a program from the cache, after building it if necessary. Returns `None` if an input
    /// changed during the build.
    async fn find_or_build(
        &mut self,
        program: BeaconProgram,
        inputs: &BuildInputs,
        progress: &ProgressReporter,
    ) -> Result<Option<BuiltProgramFiles>, BuildFailure> {
        let receipt_path = self.receipt_path(program, inputs);
        let receipt = match cache::read_cached_json::<SeparateBuildReceipt>(&receipt_path) {
            Some(receipt) if receipt.find_files(self.cache_dir).is_some() => receipt,
            _ => {
                let build_result = self.build_program(program, inputs, progress).await;
                // If the inputs changed during the build, even a failure says nothing about them.
                // So this is checked before the result.
                if self.has_input_changed(program, inputs)? {
                    return Ok(None);
                }
                let receipt = build_result.map_err(|failure| self.add_title_to(failure))?;
                cache::write_cached_json(&receipt_path, &receipt)?;
                receipt
            }
        };

        if let Some(warning) = &receipt.warning {
            self.warnings.push(warning.clone());
        }
        let Some(files) = receipt.find_files(self.cache_dir) else {
            let error = UserError::new(format!("{program} has disappeared from the cache"))
                .with_fix("try again");
            return Err(BuildFailure::Other(error));
        };
        Ok(Some(files))
    }

    /// Returns the path of a build's receipt, which is named by a hash of all that affects the
    /// build.
    fn receipt_path(&self, program: BeaconProgram, inputs: &BuildInputs) -> PathBuf {
        let commit_id = self.target.commit.as_ref().map_or("", |commit| &commit.id);
        let with_coverage = self.target.with_coverage;
        let version = match program {
            BeaconProgram::Cli => self.version().unwrap_or_default(),
            BeaconProgram::Collector => String::new(),
        };
        let key = cache::sha256(format!(
            "{program} {} {commit_id}{version} {with_coverage} {}",
            self.arch,
            inputs.digest()
        ));
        self.workspace.join("receipts").join(key)
    }

    /// Makes a failure's message say which commit or work tree was being built.
    fn add_title_to(&self, failure: BuildFailure) -> BuildFailure {
        let title = self.target.title();
        match failure {
            BuildFailure::Sources(error) => {
                BuildFailure::Sources(error.with_context(format!("{title} does not build")))
            }
            BuildFailure::Other(error) => {
                BuildFailure::Other(error.with_context(format!("cannot build {title}")))
            }
        }
    }

    /// Updates the copy of the sources, builds a program there, and puts the result in the cache.
    async fn build_program(
        &self,
        program: BeaconProgram,
        inputs: &BuildInputs,
        progress: &ProgressReporter,
    ) -> Result<SeparateBuildReceipt, BuildFailure> {
        let coverage_remark = if self.target.with_coverage {
            " with coverage"
        } else {
            ""
        };
        progress.report_line(format!(
            "building {program} of {}{coverage_remark} in a separate copy of the sources",
            self.target.title()
        ));
        self.update_source_copy(inputs).await?;
        if program == BeaconProgram::Cli && self.target.with_coverage {
            let path = self.source_copy.root.join(EXIT_HANDLER_FILE);
            std::fs::write(&path, include_str!("exit_handler.go")).context(path.display())?;
        }
        let binary_path = self.run_recipe(program, progress).await?;

        let warning = match program {
            BeaconProgram::Cli => None,
            BeaconProgram::Collector => self.verify_collector_sources(&binary_path)?,
        };
        let mut programs = vec![cache::snapshot_executable(self.cache_dir, &binary_path)?.sha256];
        let hooks_path = self.source_copy.root.join(HOOKS_PROGRAM);
        if program == BeaconProgram::Cli && self.target.with_coverage && hooks_path.is_file() {
            programs.push(cache::snapshot_executable(self.cache_dir, &hooks_path)?.sha256);
        }
        Ok(SeparateBuildReceipt { programs, warning })
    }

    /// Runs a program's build command in the copy of the sources, and returns the binary's path.
    async fn run_recipe(
        &self,
        program: BeaconProgram,
        progress: &ProgressReporter,
    ) -> Result<PathBuf, BuildFailure> {
        let fix_for_missing_binary = match program {
            BeaconProgram::Cli => "check where its make target writes the binary",
            BeaconProgram::Collector => PORTABLE_COMMAND_ADVICE,
        };
        let fix_for_failed_command = match program {
            BeaconProgram::Cli => "fix the errors that the build reports".to_owned(),
            BeaconProgram::Collector => {
                format!("fix the errors that the build reports. {PORTABLE_COMMAND_ADVICE}")
            }
        };

        let command = self.collector_command_for_copy()?;
        let mut recipe =
            BuildRecipe::for_program(&self.source_copy, program, self.arch, command.as_deref())
                .ok_or_else(|| UserError::new(fix_for_missing_binary))?;
        recipe.env_vars = self.build_env_vars(program)?;
        if let Err(failure) = recipe.run(progress).await {
            return Err(failure.map(|error| error.with_fix(fix_for_failed_command)));
        }

        let binary_path = self.source_copy.binary_path(program, self.arch);
        executable::require_runnable(&binary_path, self.arch)
            .suggest_fix(fix_for_missing_binary)
            .map_err(BuildFailure::Sources)?;
        Ok(binary_path)
    }

    /// Fails if the collector was compiled from sources outside the copy. Returns a warning if the
    /// binary holds no evidence either way, and `None` if it came from the copy.
    fn verify_collector_sources(&self, collector_path: &Path) -> Result<Option<String>> {
        let content = std::fs::read(collector_path).context(collector_path.display())?;
        match check_collector_sources(&content, &self.source_copy.root) {
            CollectorSourceCheck::ExpectedTree => Ok(None),
            CollectorSourceCheck::OtherFolder(folder) => {
                let message = format!(
                    "its collector was compiled from {folder}, not from the copy of its sources"
                );
                Err(UserError::new(message).with_fix(PORTABLE_COMMAND_ADVICE))
            }
            CollectorSourceCheck::Unknown => Ok(Some(format!(
                "cannot confirm that the collector binary was built from {}",
                self.target.title()
            ))),
        }
    }

    /// Makes the copy hold the files of the commit or work tree, together with those in `inputs`.
    /// Every other file in it is deleted, including the output of earlier builds.
    async fn update_source_copy(&self, inputs: &BuildInputs) -> Result<()> {
        let checkout = self.target.checkout.clone();
        let mut files = match &self.commit_files {
            Some(commit_files) => commit_files.clone(),
            None => mirror::list_work_tree(&checkout)?,
        };

        // Every input inside the checkout is copied, even if git ignores it.
        for (path, _) in inputs.files() {
            if Path::new(path).is_relative() {
                mirror::add_work_tree_file(&mut files, &checkout, path);
            }
        }

        let destination = self.source_copy.root.clone();
        let missing_paths =
            run_blocking(move || mirror::sync_folder(&checkout, &files, &destination)).await?;
        // A file whose content the clone lacks matters only if it may be compiled.
        for path in missing_paths {
            let is_needed = BeaconProgram::BOTH
                .iter()
                .any(|&program| may_be_source(program, &path));
            if is_needed {
                return Err(missing_content_error(&path));
            }
        }
        Ok(())
    }

    /// Returns the user's collector command, with each mention of their checkout's path replaced by
    /// the path of the copy. Returns `None` if they have no command.
    fn collector_command_for_copy(&self) -> Result<Option<String>> {
        let checkout_root = self.target.checkout.root.to_string_lossy();
        let copy_root = self.source_copy.root.to_string_lossy();
        // The path must not continue with more of a name, so that `/a/beacon` does not match
        // `/a/beacon-2`. Group 1 is the character after it, which the replacement puts back.
        let root_pattern = Regex::new(&format!(r"{}([^\w.-]|$)", regex::escape(&checkout_root)))
            .context("cannot read the checkout's path")?;
        let Some(command) = &self.target.collector_command else {
            return Ok(None);
        };

        // We cannot tell how the command quotes the path, so the new one must need no quotes.
        let copy_root_needs_quoting = shell_quote(&copy_root) != copy_root;
        if root_pattern.is_match(command) && copy_root_needs_quoting {
            let message =
                format!("`collector_build_command` contains the absolute path {checkout_root}");
            return Err(UserError::new(message).with_fix(PORTABLE_COMMAND_ADVICE));
        }

        let rewritten = root_pattern.replace_all(command, |captures: &Captures<'_>| {
            let next_character = &captures[1];
            format!("{copy_root}{next_character}")
        });
        Ok(Some(rewritten.into_owned()))
    }

    /// Returns the version that `beacon` is to have, or `None` to leave that to its Makefile. Beacon
    /// updates itself only if it looks like a release, so a build with coverage takes the latest tag.
    fn version(&self) -> Option<String> {
        let checkout = &self.target.checkout;
        let commit = self.target.commit.as_ref().map(|commit| commit.id.as_str());
        let description = if self.target.with_coverage {
            let tip = commit.unwrap_or("HEAD");
            let tag = checkout.run_git(&["describe", "--tags", "--abbrev=0", "--match=v*", tip]);
            tag.unwrap_or_else(|| UNTAGGED_VERSION.to_owned())
        } else {
            let description = checkout.run_git(&["describe", "--tags", "--always", commit?]);
            description.unwrap_or(short_commit_id(commit?).to_owned())
        };
        Some(description.trim().to_owned())
    }

    /// Returns the names and values of the environment variables that a build in the copy needs.
    fn build_env_vars(&self, program: BeaconProgram) -> Result<Vec<(&'static str, String)>> {
        let checkout = &self.target.checkout;

        // The copy is not a repository, and git must not take it for part of one around the cache.
        let workspace = self.workspace.display().to_string();
        let mut env_vars = vec![("GIT_CEILING_DIRECTORIES", workspace)];

        // With no repository, the Makefile cannot ask git for the version, so it is passed in.
        if program == BeaconProgram::Cli {
            env_vars.extend(self.version().map(|version| ("VERSION", version)));
            // Two builds with coverage should differ in as little as possible.
            if let Some(commit) = self
                .target
                .commit
                .as_ref()
                .filter(|_| !self.target.with_coverage)
            {
                env_vars.push(("GIT_COMMIT", short_commit_id(&commit.id).to_owned()));
            }
        }

        if self.target.with_coverage {
            let module = checkout.go_module_path().ok_or_else(|| {
                UserError::new("cli/beacon/go.mod names no module that ends in /cli/beacon")
            })?;
            let user_flags = read_user_go_flags();
            // `-coverpkg` lists all of Beacon's packages, and then `.`, the main package that is
            // being built. Go counts nothing unless the main package is covered too.
            let flags = format!("{user_flags} -cover -coverpkg={module}/...,.");
            env_vars.push(("GOFLAGS", flags.trim().to_owned()));
        }
        Ok(env_vars)
    }

    /// Returns the folder with the threat rules of these sources, or `None` if they have none. A
    /// commit's rules get a folder of their own, which the builds of other commits do not change.
    fn prepare_rules_folder(&self) -> Result<Option<PathBuf>> {
        let checkout = &self.target.checkout;
        let Some(mut rule_files) = self.commit_files.clone() else {
            return Ok(checkout.rules_folder());
        };
        rule_files.retain(|path, _| path.starts_with("rules/"));

        let rules_hash = cache::sha256(format!("{rule_files:?}"));
        let rules_copy = BeaconCheckout {
            root: self.workspace.join("rules").join(rules_hash),
        };
        let missing_paths = mirror::sync_folder(checkout, &rule_files, &rules_copy.root)?;
        if let Some(path) = missing_paths.first() {
            return Err(missing_content_error(path));
        }
        Ok(rules_copy.rules_folder())
    }
}

/// Returns the error for a file of a commit whose content git does not have, as in a partial clone.
fn missing_content_error(path: &str) -> UserError {
    UserError::new(format!("this clone does not have the content of {path}"))
        .with_fix("fetch that commit with all its files")
}

/// Returns the user's `GOFLAGS`, from the environment or from `go env -w`. There are none without Go.
fn read_user_go_flags() -> String {
    // This runs outside the checkout, whose go.mod could make Go download another toolchain.
    let result = Command::new("go")
        .args(["env", "GOFLAGS"])
        .current_dir("/")
        .output();
    let stdout = result.map(|output| output.stdout).unwrap_or_default();
    String::from_utf8_lossy(&stdout).trim().to_owned()
}

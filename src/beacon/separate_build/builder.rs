//! Running the checkout's own build commands on a copy of its sources, once for each version of them.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::mirror::{self, MirrorFileList};
use crate::base::cache::{self, CachedExecutable, run_blocking};
use crate::base::error::{ErrorContext, Result, SuggestFix, UserError};
use crate::base::progress::ProgressReporter;
use crate::base::text::shell_quote;
use crate::beacon::checkout::{BeaconCheckout, short_commit_id};
use crate::beacon::freshness::{BinaryFreshness, CheckoutBinary};
use crate::beacon::inputs::{BuildInputs, HOOKS_PROGRAM, may_be_source};
use crate::beacon::recipe::{BuildFailure, BuildRecipe, COLLECTOR_COMMAND_ADVICE};
use crate::beacon::source_check::{self, CollectorSourceCheck};
use crate::beacon::{BeaconProgram, executable};
use crate::guest::provider::CpuArchitecture;

/// How often a build is started before we give up on inputs that keep changing.
const MOST_BUILDS: usize = 3;
const ADVICE_ON_COMMAND: &str = "`collector_build_command` runs at the root of a fresh copy of the sources. Make it \
    generate all that it needs there, by relative paths";

/// A commit, and what the user called it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NamedCommit {
    pub id: String,
    pub name: String,
}

/// A build to be made apart from the user's own.
#[derive(Clone, Debug)]
pub struct SeparateBuild {
    pub checkout: BeaconCheckout,
    /// `None` for the work tree.
    pub commit: Option<NamedCommit>,
    pub with_coverage: bool,
    pub collector_command: Option<String>,
}

/// What came of it.
pub struct SeparateBuildArtifacts {
    pub cli: CachedExecutable,
    pub collector: CachedExecutable,
    /// With coverage only.
    pub hooks: Option<CachedExecutable>,
    pub rules: Option<PathBuf>,
    pub warnings: Vec<String>,
}

/// The note of one finished build: the hashes of its programs, which are among the cache's copies.
#[derive(Serialize, Deserialize)]
struct SeparateBuildReceipt {
    programs: Vec<String>,
    warning: Option<String>,
}

/// One build under way.
struct SeparateCopyBuilder<'a> {
    apart: &'a SeparateBuild,
    arch: CpuArchitecture,
    cache: &'a Path,
    folder: PathBuf,
    /// Always the same, so that Go's own cache serves every commit.
    tree: BeaconCheckout,
    /// The files of the commit; `None` for the work tree.
    commit_files: Option<MirrorFileList>,
    warnings: Vec<String>,
}

impl SeparateBuild {
    pub async fn build(
        &self,
        arch: CpuArchitecture,
        cache: &Path,
        progress: &ProgressReporter,
    ) -> Result<SeparateBuildArtifacts, BuildFailure> {
        let folder = cache
            .join("workshops")
            .join(&cache::sha256(self.checkout.root.as_os_str().as_encoded_bytes())[..12]);
        let _lock = cache::lock_and_clean_folder(&folder, progress).await?;
        let folder = folder.canonicalize().context(folder.display())?;
        let tree = BeaconCheckout {
            root: folder.join("tree"),
        };
        let list = |commit: &NamedCommit| mirror::list_commit(&self.checkout, &commit.id);
        let commit_files = self.commit.as_ref().map(list).transpose()?;
        let mut builder = SeparateCopyBuilder {
            apart: self,
            arch,
            cache,
            folder,
            tree,
            commit_files,
            warnings: Vec::new(),
        };
        for _ in 0..MOST_BUILDS {
            if let Some(made) = builder.make_both(progress).await? {
                return Ok(made);
            }
            progress.report_line("the sources changed during the build");
        }
        let problem = UserError::new("the sources keep changing while they are being built");
        Err(problem.with_fix("try again once they are saved").into())
    }

    /// Without a command, the user's collector will do if it was built from the same sources.
    pub fn reuse_checkout_collector(
        &self,
        arch: CpuArchitecture,
        cache: &Path,
    ) -> Result<CachedExecutable> {
        let is_source = |file: &String| may_be_source(BeaconProgram::Collector, file);
        let has_same_sources = self.commit.as_ref().is_none_or(|commit| {
            self.checkout
                .files_changed_since(&commit.id)
                .is_some_and(|files| !files.iter().any(is_source))
        });
        match CheckoutBinary::new(&self.checkout, BeaconProgram::Collector, arch, None, cache)
            .check_freshness()?
        {
            BinaryFreshness::Fresh(copy) if has_same_sources => Ok(copy),
            _ => Err(UserError::new(format!(
                "the collector of {} must be built, and there is no `collector_build_command`",
                self.title()
            ))
            .with_fix(COLLECTOR_COMMAND_ADVICE)),
        }
    }

    /// What a build of this part takes from the work tree. Of a commit, that is only the files which the command
    /// names and the commit lacks, such as a script of the user's own.
    fn inputs(
        &self,
        part: BeaconProgram,
        arch: CpuArchitecture,
        commit_files: Option<&MirrorFileList>,
        earlier: &BuildInputs,
    ) -> Result<BuildInputs> {
        let recipe = BuildRecipe::for_program(
            &self.checkout,
            part,
            arch,
            self.collector_command.as_deref(),
        );
        let Some(commit_files) = commit_files else {
            return BuildInputs::read(&self.checkout, part, recipe.as_ref(), earlier);
        };
        // The make target is the commit's own.
        let Some(recipe) = recipe.filter(|_| part == BeaconProgram::Collector) else {
            return Ok(BuildInputs::default());
        };
        let mut inputs = BuildInputs::default().with_recipe(&self.checkout, &recipe, earlier)?;
        inputs
            .named
            .retain(|path, _| !commit_files.contains_key(path) && !path.ends_with(".go"));
        Ok(inputs)
    }

    /// Changes with the command that builds the collector of a commit, and with the user's files that it names.
    pub fn recipe_digest(&self, arch: CpuArchitecture) -> Result<String> {
        let list = |commit: &NamedCommit| mirror::list_commit(&self.checkout, &commit.id);
        let commit_files = self.commit.as_ref().map(list).transpose()?;
        Ok(self
            .inputs(
                BeaconProgram::Collector,
                arch,
                commit_files.as_ref(),
                &BuildInputs::default(),
            )?
            .digest())
    }

    /// Such as `main (0f3a369)`.
    pub fn title(&self) -> String {
        match &self.commit {
            Some(NamedCommit { id, name }) if id.starts_with(name) => {
                short_commit_id(id).to_owned()
            }
            Some(NamedCommit { id, name }) => format!("{name} ({})", short_commit_id(id)),
            None => "the work tree".to_owned(),
        }
    }
}

impl SeparateCopyBuilder<'_> {
    fn inputs(&self, part: BeaconProgram, earlier: &BuildInputs) -> Result<BuildInputs> {
        self.apart
            .inputs(part, self.arch, self.commit_files.as_ref(), earlier)
    }

    fn has_changed(&self, part: BeaconProgram, before: &BuildInputs) -> Result<bool> {
        let now = self.inputs(part, before)?;
        // The build itself may write a file that its command names, such as a log.
        let is_named_only =
            |path: &String| now.named.contains_key(path) && !now.sources.contains_key(path);
        Ok(
            now.has_code_changed_since(before, &self.apart.checkout.root)
                || !now.touched_since(before).iter().all(is_named_only),
        )
    }

    /// `None` if an input changed meanwhile.
    async fn make_both(
        &mut self,
        progress: &ProgressReporter,
    ) -> Result<Option<SeparateBuildArtifacts>, BuildFailure> {
        self.warnings.clear();
        let collector_inputs = self.inputs(BeaconProgram::Collector, &BuildInputs::default())?;
        // The collector first, since it is the one that may lack a command.
        let collector = match self.apart.collector_command {
            Some(_) => self
                .obtain(BeaconProgram::Collector, &collector_inputs, progress)
                .await?
                .map(|(binary, _)| binary),
            None => Some(self.apart.reuse_checkout_collector(self.arch, self.cache)?),
        };
        let Some(collector) = collector else {
            return Ok(None);
        };
        let cli_inputs = self.inputs(BeaconProgram::Cli, &BuildInputs::default())?;
        let Some((cli, hooks)) = self
            .obtain(BeaconProgram::Cli, &cli_inputs, progress)
            .await?
        else {
            return Ok(None);
        };
        if self.has_changed(BeaconProgram::Collector, &collector_inputs)? {
            return Ok(None);
        }
        Ok(Some(SeparateBuildArtifacts {
            cli,
            collector,
            hooks,
            rules: self.rules()?,
            warnings: self.warnings.clone(),
        }))
    }

    /// A part's binary, and the hook program inside it where that is wanted. `None` if an input changed meanwhile.
    async fn obtain(
        &mut self,
        part: BeaconProgram,
        inputs: &BuildInputs,
        progress: &ProgressReporter,
    ) -> Result<Option<(CachedExecutable, Option<CachedExecutable>)>, BuildFailure> {
        let SeparateBuild {
            commit,
            with_coverage,
            ..
        } = self.apart;
        let commit = commit.as_ref().map_or("", |commit| &commit.id);
        let key = cache::sha256(format!(
            "{part} {} {commit} {with_coverage} {}",
            self.arch,
            inputs.digest()
        ));
        let (note, cache) = (self.folder.join("receipts").join(key), self.cache);
        let copies = |receipt: &SeparateBuildReceipt| {
            let copies: Vec<CachedExecutable> = receipt
                .programs
                .iter()
                .map(|hash| cache::find_snapshot_by_hash(cache, hash))
                .collect::<Option<_>>()?;
            Some((copies.first()?.clone(), copies.get(1).cloned()))
        };
        let receipt = match cache::read_cached_json::<SeparateBuildReceipt>(&note)
            .filter(|receipt| copies(receipt).is_some())
        {
            Some(receipt) => receipt,
            None => {
                let built = self.build(part, inputs, progress).await;
                if self.has_changed(part, inputs)? {
                    return Ok(None);
                }
                let receipt = built.map_err(|failure| self.name_in(failure))?;
                cache::write_cached_json(&note, &receipt)?;
                receipt
            }
        };
        self.warnings.extend(receipt.warning.clone());
        Ok(Some(copies(&receipt).ok_or_else(|| {
            UserError::new(format!("the cache lost {part}")).with_fix("try again")
        })?))
    }

    fn name_in(&self, failure: BuildFailure) -> BuildFailure {
        let title = self.apart.title();
        match failure {
            BuildFailure::Sources(problem) => {
                BuildFailure::Sources(problem.with_context(format!("{title} does not build")))
            }
            BuildFailure::Other(problem) => {
                BuildFailure::Other(problem.with_context(format!("cannot build {title}")))
            }
        }
    }

    async fn build(
        &self,
        part: BeaconProgram,
        inputs: &BuildInputs,
        progress: &ProgressReporter,
    ) -> Result<SeparateBuildReceipt, BuildFailure> {
        let with = if self.apart.with_coverage {
            " with coverage"
        } else {
            ""
        };
        progress.report_line(format!(
            "building {part} of {}{with}, apart from your own",
            self.apart.title()
        ));
        self.mirror(inputs).await?;
        let advice = if part == BeaconProgram::Collector {
            ADVICE_ON_COMMAND
        } else {
            "see what its make target does"
        };
        let mut recipe =
            BuildRecipe::for_program(&self.tree, part, self.arch, self.command()?.as_deref())
                .ok_or_else(|| UserError::new(advice))?;
        recipe.env_vars = self.variables(part)?;
        let with_advice = |problem: UserError| {
            if part == BeaconProgram::Collector {
                problem.with_fix(format!("correct what it reports. {advice}"))
            } else {
                problem.with_fix("correct what it reports")
            }
        };
        recipe
            .run(progress)
            .await
            .map_err(|failure| failure.map(with_advice))?;
        let binary = self.tree.binary_path(part, self.arch);
        executable::require_runnable(&binary, self.arch)
            .suggest_fix(advice)
            .map_err(BuildFailure::Sources)?;

        let hooks = Some(self.tree.root.join(HOOKS_PROGRAM)).filter(|hooks| {
            part == BeaconProgram::Cli && self.apart.with_coverage && hooks.is_file()
        });
        let copy =
            |path: &PathBuf| cache::snapshot_executable(self.cache, path).map(|copy| copy.sha256);
        let warning = if part == BeaconProgram::Collector {
            self.prove(&binary)?
        } else {
            None
        };
        Ok(SeparateBuildReceipt {
            programs: [&binary]
                .into_iter()
                .chain(&hooks)
                .map(copy)
                .collect::<Result<_>>()?,
            warning,
        })
    }

    /// Gives a warning if there is no proof either way.
    fn prove(&self, collector: &Path) -> Result<Option<String>> {
        match source_check::check_collector_sources(
            &std::fs::read(collector).context(collector.display())?,
            &self.tree.root,
        ) {
            CollectorSourceCheck::ExpectedTree => Ok(None),
            CollectorSourceCheck::OtherFolder(folder) => Err(UserError::new(format!(
                "its collector was compiled from {folder}"
            ))
            .with_fix(ADVICE_ON_COMMAND)),
            CollectorSourceCheck::Unknown => Ok(Some(format!(
                "nothing in the collector proves that it was built from {}",
                self.apart.title()
            ))),
        }
    }

    async fn mirror(&self, inputs: &BuildInputs) -> Result<()> {
        let (checkout, tree) = (self.apart.checkout.clone(), self.tree.root.clone());
        let mut listing = match &self.commit_files {
            Some(files) => files.clone(),
            None => mirror::list_work_tree(&checkout)?,
        };
        // An input comes along even if git ignores it.
        let inside = inputs
            .files()
            .filter(|(path, _)| Path::new(path).is_relative());
        listing.extend(inside.filter_map(|(path, _)| mirror::work_tree_entry(&checkout, path)));
        let lacking = run_blocking(move || mirror::sync_folder(&checkout, &listing, &tree)).await?;
        match lacking.iter().find(|path| {
            BeaconProgram::BOTH
                .iter()
                .any(|part| may_be_source(*part, path))
        }) {
            Some(path) => Err(
                UserError::new(format!("this clone lacks the content of {path}"))
                    .with_fix("fetch that commit whole"),
            ),
            None => Ok(()),
        }
    }

    /// The user's command, with the copy in place of their checkout wherever it names that.
    fn command(&self) -> Result<Option<String>> {
        let (root, tree) = (
            self.apart.checkout.root.to_string_lossy(),
            self.tree.root.to_string_lossy(),
        );
        let mention = regex::Regex::new(&format!(r"{}([^\w.-]|$)", regex::escape(&root)))
            .context("cannot read the checkout's path")?;
        let Some(command) = &self.apart.collector_command else {
            return Ok(None);
        };
        if mention.is_match(command) && shell_quote(&tree) != tree {
            return Err(
                UserError::new(format!("`collector_build_command` names {root}"))
                    .with_fix(ADVICE_ON_COMMAND),
            );
        }
        Ok(Some(
            mention
                .replace_all(command, |found: &regex::Captures<'_>| {
                    format!("{tree}{}", &found[1])
                })
                .into_owned(),
        ))
    }

    fn variables(&self, part: BeaconProgram) -> Result<Vec<(&'static str, String)>> {
        let SeparateBuild {
            checkout,
            commit,
            with_coverage,
            ..
        } = self.apart;
        // The copy is no repository, and must not be taken for part of one around the cache.
        let mut variables = vec![("GIT_CEILING_DIRECTORIES", self.folder.display().to_string())];
        if let Some(NamedCommit { id, .. }) = commit.as_ref().filter(|_| part == BeaconProgram::Cli)
        {
            let version = checkout
                .run_git(&["describe", "--tags", "--always", id])
                .unwrap_or_else(|| short_commit_id(id).to_owned());
            variables.extend([
                ("VERSION", version.trim().to_owned()),
                ("GIT_COMMIT", short_commit_id(id).to_owned()),
            ]);
        }
        if *with_coverage {
            let module = checkout.go_module_path().ok_or_else(|| {
                UserError::new("cli/beacon/go.mod names no module that ends in /cli/beacon")
            })?;
            // Go counts nothing unless the main package is among them.
            let flags = format!(
                "{} -cover -coverpkg={module}/...,.",
                std::env::var("GOFLAGS").unwrap_or_default()
            );
            variables.push(("GOFLAGS", flags.trim().to_owned()));
        }
        Ok(variables)
    }

    fn rules(&self) -> Result<Option<PathBuf>> {
        let checkout = &self.apart.checkout;
        let Some(mut listing) = self.commit_files.clone() else {
            return Ok(checkout.rules_folder());
        };
        listing.retain(|path, _| path.starts_with("rules/"));
        let copy = BeaconCheckout {
            root: self
                .folder
                .join("rules")
                .join(cache::sha256(format!("{listing:?}"))),
        };
        match mirror::sync_folder(checkout, &listing, &copy.root)?.first() {
            Some(path) => Err(
                UserError::new(format!("this clone lacks the content of {path}"))
                    .with_fix("fetch that commit whole"),
            ),
            None => Ok(copy.rules_folder()),
        }
    }
}

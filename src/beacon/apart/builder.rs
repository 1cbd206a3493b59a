//! Running the checkout's own build commands on a copy of its sources, once for each version of them.

use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::mirror::{self, Listing};
use super::proof::{self, Proof};
use crate::base::cache::{self, Cached, blocking};
use crate::base::problem::{Advise, Context, Problem, Result};
use crate::base::progress::Progress;
use crate::base::text::shell_word;
use crate::beacon::checkout::{Checkout, short};
use crate::beacon::freshness;
use crate::beacon::rebuild::{COLLECTOR_ADVICE, Recipe};
use crate::beacon::{Part, executable};
use crate::sandbox::Arch;

/// Where the build of `beacon` leaves the hook program that it embeds.
const HOOKS: &str = "cli/beacon/internal/embedded/hooks.bin";
const ADVICE_ON_COMMAND: &str = "`collector_build_command` runs at the root of a fresh copy of the sources. Make it \
    generate all that it needs there, by relative paths";

/// A commit, and what the user called it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Commit {
    pub id: String,
    pub name: String,
}

/// A build to be made apart from the user's own.
#[derive(Clone, Debug)]
pub struct Apart {
    pub checkout: Checkout,
    /// `None` for the work tree.
    pub commit: Option<Commit>,
    pub with_coverage: bool,
    pub collector_command: Option<String>,
}

/// What came of it.
pub struct Made {
    pub cli: Cached,
    pub collector: Cached,
    /// With coverage only.
    pub hooks: Option<Cached>,
    pub rules: Option<PathBuf>,
    pub warnings: Vec<String>,
}

/// The note of one finished build: the hashes of its programs, which are among the cache's copies.
#[derive(Serialize, Deserialize)]
struct Receipt {
    programs: Vec<String>,
    warning: Option<String>,
}

/// One build under way.
struct Builder<'a> {
    apart: &'a Apart,
    arch: Arch,
    cache: &'a Path,
    folder: PathBuf,
    /// Always the same, so that Go's own cache serves every commit.
    tree: Checkout,
    is_mirrored: bool,
    warnings: Vec<String>,
}

impl Apart {
    pub async fn make(&self, arch: Arch, cache: &Path, progress: &Progress) -> Result<Made> {
        let folder =
            cache.join("workshops").join(&cache::sha256(self.checkout.root.as_os_str().as_encoded_bytes())[..12]);
        let _lock = cache::lock(&folder).await?;
        let folder = folder.canonicalize().context(folder.display())?;
        let tree = Checkout { root: folder.join("tree") };
        let mut builder = Builder { apart: self, arch, cache, folder, tree, is_mirrored: false, warnings: Vec::new() };
        // The collector first, since it is the one that may lack a command.
        let (collector, _) = match self.collector_command {
            Some(_) => builder.obtain(Part::Collector, progress).await?,
            None => (builder.users_collector()?, None),
        };
        let (cli, hooks) = builder.obtain(Part::Cli, progress).await?;
        Ok(Made { cli, collector, hooks, rules: builder.rules()?, warnings: builder.warnings })
    }

    /// Such as `main (0f3a369)`.
    pub fn title(&self) -> String {
        match &self.commit {
            Some(Commit { id, name }) if id.starts_with(name) => short(id).to_owned(),
            Some(Commit { id, name }) => format!("{name} ({})", short(id)),
            None => "the work tree".to_owned(),
        }
    }
}

impl Builder<'_> {
    /// Names a part as these sources and settings make it.
    fn key(&self, part: Part) -> Result<String> {
        let Apart { checkout, commit, with_coverage, collector_command } = self.apart;
        let sources = match commit {
            Some(commit) => commit.id.clone(),
            None => freshness::digest(checkout, part).context("cannot read the sources")?,
        };
        let command = collector_command.as_ref().filter(|_| part == Part::Collector);
        Ok(cache::sha256(format!("{part} {} {sources} {with_coverage} {command:?}", self.arch)))
    }

    /// A part's binary, and the hook program inside it where that is wanted.
    async fn obtain(&mut self, part: Part, progress: &Progress) -> Result<(Cached, Option<Cached>)> {
        let (key, cache) = (self.key(part)?, self.cache);
        let note = self.folder.join("receipts").join(&key);
        let copies = |receipt: &Receipt| {
            let copies: Vec<Cached> =
                receipt.programs.iter().map(|hash| cache::copy_with_hash(cache, hash)).collect::<Option<_>>()?;
            Some((copies.first()?.clone(), copies.get(1).cloned()))
        };
        let receipt = match cache::recall::<Receipt>(&note).filter(|receipt| copies(receipt).is_some()) {
            Some(receipt) => receipt,
            None => {
                let failed = |problem: Problem| problem.during(format!("{} does not build", self.apart.title()));
                let receipt = self.build(part, progress).await.map_err(failed)?;
                if self.key(part)? != key {
                    return Err(Problem::new("the sources changed while they were being built").fix("try again"));
                }
                cache::remember(&note, &receipt)?;
                receipt
            }
        };
        self.warnings.extend(receipt.warning.clone());
        copies(&receipt).ok_or_else(|| Problem::new(format!("the cache lost {part}")).fix("try again"))
    }

    async fn build(&mut self, part: Part, progress: &Progress) -> Result<Receipt> {
        let with = if self.apart.with_coverage { " with coverage" } else { "" };
        progress.line(format!("building {part} of {}{with}, apart from your own", self.apart.title()));
        self.mirror().await?;
        let advice = if part == Part::Collector { ADVICE_ON_COMMAND } else { "see what its make target does" };
        let mut recipe =
            Recipe::of(&self.tree, part, self.arch, self.command()?.as_deref()).ok_or_else(|| Problem::new(advice))?;
        recipe.variables = self.variables(part)?;
        let with_advice = |problem: Problem| {
            if part == Part::Collector {
                problem.fix(format!("correct what it reports. {advice}"))
            } else {
                problem.fix("correct what it reports")
            }
        };
        recipe.run(progress).await.map_err(with_advice)?;
        let binary = self.tree.binary(part, self.arch);
        executable::require(&binary, self.arch).advise(advice)?;

        let hooks = Some(self.tree.root.join(HOOKS))
            .filter(|hooks| part == Part::Cli && self.apart.with_coverage && hooks.is_file());
        let copy = |path: &PathBuf| cache::snapshot(self.cache, path).map(|copy| copy.sha256);
        let warning = if part == Part::Collector { self.prove(&binary)? } else { None };
        Ok(Receipt { programs: [&binary].into_iter().chain(&hooks).map(copy).collect::<Result<_>>()?, warning })
    }

    /// Gives a warning if there is no proof either way.
    fn prove(&self, collector: &Path) -> Result<Option<String>> {
        match proof::of_collector(&std::fs::read(collector).context(collector.display())?, &self.tree.root) {
            Proof::Ours => Ok(None),
            Proof::Foreign(folder) => {
                Err(Problem::new(format!("its collector was compiled from {folder}")).fix(ADVICE_ON_COMMAND))
            }
            Proof::Silent => {
                Ok(Some(format!("nothing in the collector proves that it was built from {}", self.apart.title())))
            }
        }
    }

    async fn mirror(&mut self) -> Result<()> {
        if std::mem::replace(&mut self.is_mirrored, true) {
            return Ok(());
        }
        let (checkout, tree) = (self.apart.checkout.clone(), self.tree.root.clone());
        let mut listing = self.files_in_command();
        listing.extend(match &self.apart.commit {
            Some(commit) => mirror::list_commit(&checkout, &commit.id)?,
            None => mirror::list_work_tree(&checkout)?,
        });
        let lacking = blocking(move || mirror::mirror(&checkout, &listing, &tree)).await?;
        match lacking.iter().find(|path| Part::BOTH.iter().any(|part| freshness::is_source(*part, path))) {
            Some(path) => {
                Err(Problem::new(format!("this clone lacks the content of {path}")).fix("fetch that commit whole"))
            }
            None => Ok(()),
        }
    }

    /// The user's command, with the copy in place of their checkout wherever it names that.
    fn command(&self) -> Result<Option<String>> {
        let (root, tree) = (self.apart.checkout.root.to_string_lossy(), self.tree.root.to_string_lossy());
        let mention = regex::Regex::new(&format!(r"{}([^\w.-]|$)", regex::escape(&root)))
            .context("cannot read the checkout's path")?;
        let Some(command) = &self.apart.collector_command else { return Ok(None) };
        if mention.is_match(command) && shell_word(&tree) != tree {
            return Err(Problem::new(format!("`collector_build_command` names {root}")).fix(ADVICE_ON_COMMAND));
        }
        Ok(Some(
            mention.replace_all(command, |found: &regex::Captures<'_>| format!("{tree}{}", &found[1])).into_owned(),
        ))
    }

    /// A script that the command names may be the user's own, and in no commit.
    fn files_in_command(&self) -> Listing {
        let Apart { checkout, collector_command, .. } = self.apart;
        let outputs = Part::BOTH.map(|part| checkout.binary(part, self.arch));
        let inside = |word: &String| {
            let path = Path::new(word).strip_prefix(&checkout.root).unwrap_or(Path::new(word));
            let parts: PathBuf = path.components().filter(|part| *part != Component::CurDir).collect();
            let is_inside = parts.components().all(|part| matches!(part, Component::Normal(_)));
            let is_input =
                !outputs.contains(&checkout.root.join(&parts)) && !parts.starts_with("collector-builder/dist");
            mirror::of_work_tree(checkout, parts.to_str().filter(|_| is_inside && is_input)?)
        };
        collector_command.as_deref().and_then(shlex::split).unwrap_or_default().iter().filter_map(inside).collect()
    }

    fn variables(&self, part: Part) -> Result<Vec<(&'static str, String)>> {
        let Apart { checkout, commit, with_coverage, .. } = self.apart;
        // The copy is no repository, and must not be taken for part of one around the cache.
        let mut variables = vec![("GIT_CEILING_DIRECTORIES", self.folder.display().to_string())];
        if let Some(Commit { id, .. }) = commit.as_ref().filter(|_| part == Part::Cli) {
            let version = checkout.git(&["describe", "--tags", "--always", id]).unwrap_or_else(|| short(id).to_owned());
            variables.extend([("VERSION", version.trim().to_owned()), ("GIT_COMMIT", short(id).to_owned())]);
        }
        if *with_coverage {
            let module = checkout
                .module()
                .ok_or_else(|| Problem::new("cli/beacon/go.mod names no module that ends in /cli/beacon"))?;
            // Go counts nothing unless the main package is among them.
            let flags = format!("{} -cover -coverpkg={module}/...,.", std::env::var("GOFLAGS").unwrap_or_default());
            variables.push(("GOFLAGS", flags.trim().to_owned()));
        }
        Ok(variables)
    }

    /// Without a command, the user's collector will do if it was built from the same sources.
    fn users_collector(&self) -> Result<Cached> {
        let (checkout, part) = (&self.apart.checkout, Part::Collector);
        let path = checkout.binary(part, self.arch);
        let has_same_sources = self.apart.commit.as_ref().is_none_or(|commit| {
            checkout
                .changed_since(&commit.id)
                .is_some_and(|files| !files.iter().any(|file| freshness::is_source(part, file)))
        });
        let is_usable = has_same_sources && freshness::is_fresh(checkout, part, self.arch, self.cache);
        cache::snapshot(self.cache, &path).ok().filter(|_| is_usable).ok_or_else(|| {
            Problem::new(format!(
                "the collector of {} must be built, and there is no `collector_build_command`",
                self.apart.title()
            ))
            .fix(COLLECTOR_ADVICE)
        })
    }

    fn rules(&self) -> Result<Option<PathBuf>> {
        let Apart { checkout, commit: Some(commit), .. } = self.apart else { return Ok(self.apart.checkout.rules()) };
        let mut listing = mirror::list_commit(checkout, &commit.id)?;
        listing.retain(|path, _| path.starts_with("rules/"));
        let copy = Checkout { root: self.folder.join("rules").join(cache::sha256(format!("{listing:?}"))) };
        match mirror::mirror(checkout, &listing, &copy.root)?.first() {
            Some(path) => {
                Err(Problem::new(format!("this clone lacks the content of {path}")).fix("fetch that commit whole"))
            }
            None => Ok(copy.rules()),
        }
    }
}

//! Turns the origin of a build (a checkout, a commit, a folder or a release) into the files that a
//! guest (the disposable Linux machine of a run) is given, and records in a run's metadata which
//! build that was.

use std::fmt;
use std::path::{Path, PathBuf};

use bytes::Bytes;

use super::checkout::CheckoutRevision;
use super::freshness::{self, BinaryFreshness, CheckoutBinary, FreshBinaries};
use super::origin::BuildOrigin;
use super::release_identity::ReleaseIdentity;
use super::separate_build::{SeparateBuild, SeparateBuildArtifacts};
use super::{BeaconProgram, GUEST_BIN, executable, scan};
use crate::base::app_directories::AppDirectories;
use crate::base::cache::{self, CachedExecutable};
use crate::base::error::Result;
use crate::base::progress::ProgressReporter;
use crate::guest::provider::{CpuArchitecture, GuestExecutable};
use crate::store::history::TestedConfiguration;
use crate::store::meta::RunMeta;

/// A build that is ready to test.
#[derive(Clone, Debug)]
pub enum BuildUnderTest {
    /// The reference collector, our own minimal substitute for Beacon. It needs no files in the
    /// guest.
    Reference {
        /// Whether it is used only because no Beacon was found, and not because the user chose it.
        implied: bool,
    },
    /// A real build of Beacon.
    Beacon(Box<BeaconBinaries>),
}

/// What to do when a checkout's binaries are stale, meaning not built from its current sources.
#[derive(Clone, Copy, Debug)]
pub struct BuildPolicy<'a> {
    /// The user's shell command that builds the collector, if they have configured one.
    pub collector_command: Option<&'a str>,
    /// Whether to test stale binaries as they are (`--no-build`) instead of building them.
    pub no_build: bool,
}

/// The programs of a real build of Beacon, and what is known about where they came from.
///
/// The programs are private copies in our cache, so a rebuild cannot change them during a batch of
/// runs.
#[derive(Clone, Debug)]
pub struct BeaconBinaries {
    /// The build's name in saved runs: a folder's path, a release tag or `git:REF`.
    name: String,
    cli: CachedExecutable,
    collector: CachedExecutable,
    /// The other programs of a build that was given as a folder, sorted by name.
    companions: Vec<CompanionProgram>,
    /// The commit of the sources. It is `None` for a folder or release, or if git cannot say.
    revision: Option<CheckoutRevision>,
    /// Which release this is, or `None` for any other build.
    release: Option<ReleaseIdentity>,
    /// One sentence for each reason to doubt that the programs were built from their sources.
    pub stale_reasons: Vec<String>,
    /// Whether the programs were taken as they were, because of `--no-build`.
    pub no_build: bool,
    /// The files of `rules_folder`, as a gzipped tar archive.
    pub rules_archive: Option<Bytes>,
    /// The checkout's folder of threat rules. With `None`, Beacon uses its built-in rules.
    pub rules_folder: Option<PathBuf>,
    /// Whether the programs were compiled to count which of their statements run.
    pub with_coverage: bool,
    /// The program that an agent's hooks call, which is embedded in `beacon`. Only a build with
    /// coverage has this separate copy, which `survey_coverage_blocks` runs to list its code.
    pub hooks_program: Option<CachedExecutable>,
}

/// A further program named `beacon*` in a build's folder. The guest gets it too, because `beacon`
/// may be a wrapper script that calls it.
#[derive(Clone, Debug)]
struct CompanionProgram {
    file_name: String,
    executable: CachedExecutable,
}

impl BeaconBinaries {
    /// Creates a build of which only the two programs and the rules are known. Fails if the rules
    /// cannot be read.
    fn new(
        name: String,
        cli: CachedExecutable,
        collector: CachedExecutable,
        rules_folder: Option<PathBuf>,
    ) -> Result<Self> {
        let rules_archive = rules_folder.as_deref().map(scan::pack_rules).transpose()?;
        Ok(Self {
            name,
            cli,
            collector,
            companions: Vec::new(),
            revision: None,
            release: None,
            stale_reasons: Vec::new(),
            no_build: false,
            rules_archive,
            rules_folder,
            with_coverage: false,
            hooks_program: None,
        })
    }

    /// Copies the programs of a folder into the cache.
    fn from_folder(
        name: String,
        folder: &Path,
        arch: CpuArchitecture,
        cache_dir: &Path,
    ) -> Result<Self> {
        let companions = copy_companions(folder, arch, cache_dir)?;
        let copy_program = |program: BeaconProgram| {
            cache::snapshot_executable(cache_dir, &folder.join(program.file_name()))
        };
        let cli = copy_program(BeaconProgram::Cli)?;
        let collector = copy_program(BeaconProgram::Collector)?;
        Ok(Self {
            companions,
            ..Self::new(name, cli, collector, None)?
        })
    }

    /// Takes the programs that were built in a separate copy of the sources.
    fn from_separate_build(
        build: &SeparateBuild,
        artifacts: SeparateBuildArtifacts,
    ) -> Result<Self> {
        let name = match &build.commit {
            Some(commit) => format!("git:{}", commit.name),
            None => build.checkout.root.display().to_string(),
        };
        let revision = match &build.commit {
            Some(commit) => Some(build.checkout.revision_of(&commit.id)),
            None => build.checkout.revision(),
        };
        Ok(Self {
            revision,
            stale_reasons: artifacts.warnings,
            with_coverage: build.with_coverage,
            hooks_program: artifacts.hooks,
            ..Self::new(name, artifacts.cli, artifacts.collector, artifacts.rules)?
        })
    }

    /// Copies a checkout's own binaries into the cache. Stale ones are built first, unless
    /// `no_build` is set.
    async fn from_checkout(
        binaries: [CheckoutBinary; 2],
        no_build: bool,
        progress: &ProgressReporter,
    ) -> Result<Self> {
        let [cli, collector] = &binaries;
        let checkout = &cli.checkout;
        let read_revision = || {
            let checkout = checkout.clone();
            cache::run_blocking(move || Ok(checkout.revision()))
        };

        let mut stale_reasons = Vec::new();
        let copy_binaries = async {
            if !no_build {
                return freshness::build_if_stale(&binaries, progress).await;
            }
            Ok(FreshBinaries {
                cli: copy_without_building(cli, &mut stale_reasons)?,
                collector: copy_without_building(collector, &mut stale_reasons)?,
                has_built: false,
            })
        };

        // Usually there is nothing to build, so git is asked in parallel with the check. After a
        // build, it is asked again.
        let (mut revision, copies) = tokio::try_join!(read_revision(), copy_binaries)?;
        if copies.has_built {
            revision = read_revision().await?;
        }

        let name = checkout.root.display().to_string();
        Ok(Self {
            revision,
            stale_reasons,
            no_build,
            ..Self::new(name, copies.cli, copies.collector, checkout.rules_folder())?
        })
    }

    /// Returns the threat rule ids and globs in `ids` that match no rule in the checkout's files. A
    /// build with no rules folder cannot be checked, so the result is then empty.
    pub fn absent_rules(&self, ids: &[String]) -> Vec<String> {
        let Some(folder) = &self.rules_folder else {
            return Vec::new();
        };
        if ids.is_empty() {
            return Vec::new();
        }

        let rule_text = scan::read_rule_files(folder);
        let declared_ids: Vec<&str> = rule_text
            .lines()
            .filter_map(|line| line.strip_prefix("id:"))
            .map(|id| id.trim_matches([' ', '"', '\'']))
            .collect();
        let matches_a_rule = |id: &str| {
            let matcher = globset::Glob::new(id).map(|glob| glob.compile_matcher());
            matcher.is_ok_and(|glob| declared_ids.iter().any(|rule| glob.is_match(rule)))
        };
        ids.iter()
            .filter(|id| !matches_a_rule(id))
            .cloned()
            .collect()
    }
}

/// Copies a folder's companion programs into the cache, and returns them sorted by name. Files that
/// cannot run on Linux on `arch` are skipped.
fn copy_companions(
    folder: &Path,
    arch: CpuArchitecture,
    cache_dir: &Path,
) -> Result<Vec<CompanionProgram>> {
    let Ok(entries) = std::fs::read_dir(folder) else {
        return Ok(Vec::new());
    };

    let mut companions = Vec::new();
    for entry in entries.flatten() {
        let Ok(file_name) = entry.file_name().into_string() else {
            continue;
        };
        let path = folder.join(&file_name);
        if is_companion_name(&file_name) && executable::require_runnable(&path, arch).is_ok() {
            companions.push(CompanionProgram {
                file_name,
                executable: cache::snapshot_executable(cache_dir, &path)?,
            });
        }
    }
    companions.sort_by(|left, right| left.file_name.cmp(&right.file_name));
    Ok(companions)
}

/// Whether the name starts with `beacon`, and is neither one of Beacon's two main programs nor this
/// tool's own.
fn is_companion_name(file_name: &str) -> bool {
    let is_main_program = BeaconProgram::BOTH
        .iter()
        .any(|program| program.file_name() == file_name);
    file_name.starts_with("beacon") && !file_name.starts_with("beacon-sandbox") && !is_main_program
}

/// Copies a binary into the cache, fresh or not. If it is stale, the reason is added to
/// `stale_reasons`.
fn copy_without_building(
    binary: &CheckoutBinary,
    stale_reasons: &mut Vec<String>,
) -> Result<CachedExecutable> {
    match binary.check_freshness()? {
        BinaryFreshness::Fresh(copy) => Ok(copy),
        BinaryFreshness::Stale(reason) => {
            stale_reasons.push(reason);
            cache::snapshot_executable(&binary.cache_dir, &binary.path())
        }
    }
}

impl BuildUnderTest {
    /// Returns the build that comes from `origin`, after building or downloading it if necessary.
    pub async fn resolve(
        origin: &BuildOrigin,
        arch: CpuArchitecture,
        policy: BuildPolicy<'_>,
        directories: &AppDirectories,
        progress: &ProgressReporter,
    ) -> Result<Self> {
        // A checkout's missing binary is built below. Any other binary that the user supplies must
        // exist already.
        let can_build_in_place = !policy.no_build && matches!(origin, BuildOrigin::Checkout(_));
        if !can_build_in_place {
            for program in BeaconProgram::BOTH {
                origin.require_binary(program, arch)?;
            }
        }

        let cache_dir = directories.cache.clone();
        let binaries = match origin.clone() {
            BuildOrigin::Reference { implied } => return Ok(Self::Reference { implied }),
            BuildOrigin::Checkout(checkout) => {
                let command = policy.collector_command;
                let binaries = BeaconProgram::BOTH.map(|program| {
                    CheckoutBinary::new(&checkout, program, arch, command, &cache_dir)
                });
                BeaconBinaries::from_checkout(binaries, policy.no_build, progress).await?
            }
            BuildOrigin::SeparateBuild(build) => {
                let artifacts = build.build(arch, &cache_dir, progress).await?;
                BeaconBinaries::from_separate_build(&build, artifacts)?
            }
            BuildOrigin::Folder(folder) => {
                let name = folder.display().to_string();
                let mut binaries = cache::run_blocking(move || {
                    BeaconBinaries::from_folder(name, &folder, arch, &cache_dir)
                })
                .await?;
                binaries.no_build = policy.no_build;
                binaries
            }
            BuildOrigin::Release(release) => {
                let unpacked = release.fetch(arch, directories, progress).await?;
                cache::run_blocking(move || {
                    let tag = unpacked.tag;
                    let mut binaries = BeaconBinaries::from_folder(
                        tag.clone(),
                        &unpacked.folder,
                        arch,
                        &cache_dir,
                    )?;
                    binaries.release = Some(ReleaseIdentity::read(tag, &binaries.cli.path));
                    Ok(binaries)
                })
                .await?
            }
        };
        Ok(Self::Beacon(Box::new(binaries)))
    }

    /// Returns the programs of a real build, or `None` for the reference collector.
    pub fn binaries(&self) -> Option<&BeaconBinaries> {
        match self {
            Self::Beacon(binaries) => Some(binaries),
            Self::Reference { .. } => None,
        }
    }

    /// Returns the executables to give a guest, placed in its usual folder for Beacon.
    pub fn guest_tools(&self) -> Vec<GuestExecutable> {
        self.guest_tools_in(GUEST_BIN)
    }

    /// Returns the executables to give a guest, placed in `guest_folder`.
    pub fn guest_tools_in(&self, guest_folder: &str) -> Vec<GuestExecutable> {
        let Some(binaries) = self.binaries() else {
            return Vec::new();
        };

        let mut tools = Vec::new();
        let mut add_tool = |file_name: &str, executable: &CachedExecutable| {
            tools.push(GuestExecutable {
                host_path: executable.path.clone(),
                guest_path: format!("{guest_folder}/{file_name}"),
                sha256: executable.sha256.clone(),
            });
        };
        for companion in &binaries.companions {
            add_tool(&companion.file_name, &companion.executable);
        }
        add_tool(BeaconProgram::Cli.file_name(), &binaries.cli);
        add_tool(BeaconProgram::Collector.file_name(), &binaries.collector);
        tools
    }

    /// Writes into a run's metadata which build this is.
    pub fn record_in_meta(&self, meta: &mut RunMeta) {
        let binaries = self.binaries();
        let name = binaries.map_or("reference", |binaries| &binaries.name);
        let revision = binaries.and_then(|binaries| binaries.revision.as_ref());
        let rules_archive = binaries.and_then(|binaries| binaries.rules_archive.as_ref());
        let with_coverage = binaries.is_some_and(|binaries| binaries.with_coverage);
        let no_build = binaries.is_some_and(|binaries| binaries.no_build);

        let build = &mut meta.build;
        build.name = Some(name.to_owned());
        // `tested` says that a real Beacon was tested, and not the reference collector.
        build.tested = binaries.is_some().into();
        build.reference_implied = matches!(self, Self::Reference { implied: true }).into();
        build.commit = revision.map(|revision| revision.commit.clone());
        build.branch_point = revision.and_then(|revision| revision.newest_main_commit.clone());
        build.dirty = revision.map(|revision| revision.is_dirty).into();
        if let Some(release) = binaries.and_then(|binaries| binaries.release.as_ref()) {
            build.commit.clone_from(&release.commit);
            // A release is on the main branch, so its tag names its own branch point. That tells it
            // from a build of which nothing is known, even if we could not learn its commit.
            build.branch_point = Some(release.tag.clone());
        }
        build.beacon_sha256 = binaries.map(|binaries| binaries.cli.sha256.clone());
        build.collector_sha256 = binaries.map(|binaries| binaries.collector.sha256.clone());
        build.rules_sha256 = rules_archive.map(cache::sha256);
        build.stale = binaries
            .map(|binaries| binaries.stale_reasons.clone())
            .unwrap_or_default();

        // These two flags are left unset when they are false.
        build.coverage = with_coverage.then_some(true).into();
        build.no_build = no_build.then_some(true).into();
    }
}

/// Writes the same label that the saved runs of this build are listed with.
impl fmt::Display for BuildUnderTest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut meta = RunMeta::default();
        self.record_in_meta(&mut meta);
        let label = TestedConfiguration::from_meta(&meta).beacon_build_label();
        f.write_str(&label.unwrap_or_default())
    }
}

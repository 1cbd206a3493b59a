//! A build that is ready to test: the files that a guest gets.

use std::path::{Path, PathBuf};

use super::checkout::{CheckoutRevision, short_commit_id};
use super::freshness::{self, BinaryFreshness, CheckoutBinary, FreshBinaries};
use super::origin::BuildOrigin;
use super::separate_build::{SeparateBuild, SeparateBuildArtifacts};
use super::{BeaconProgram, GUEST_BIN, executable};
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
    Reference { implied: bool },
    Beacon(Box<BeaconBinaries>),
}

/// What is done about a checkout's binaries that are stale.
#[derive(Clone, Copy, Debug)]
pub struct BuildPolicy<'a> {
    pub collector_command: Option<&'a str>,
    /// `--no-build`: they are tested as they are.
    pub no_build: bool,
}

/// The programs of a real build, and what is known of their origin.
#[derive(Clone, Debug)]
pub struct BeaconBinaries {
    /// A path or a release tag.
    name: String,
    cli: CachedExecutable,
    collector: CachedExecutable,
    /// A folder's other programs named `beacon*`, which a wrapper may call.
    companions: Vec<(String, CachedExecutable)>,
    revision: Option<CheckoutRevision>,
    pub stale_reasons: Vec<String>,
    /// They were taken as they were, by `--no-build`.
    pub no_build: bool,
    /// The checkout's threat rules, as a tar archive.
    pub rules_archive: Option<bytes::Bytes>,
    pub rules_folder: Option<PathBuf>,
    /// It counts the statements that run.
    pub with_coverage: bool,
    /// Then, the hook program that `beacon` holds.
    pub hooks_program: Option<CachedExecutable>,
}

impl BeaconBinaries {
    fn of_folder(name: String, folder: &Path, arch: CpuArchitecture, cache: &Path) -> Result<Self> {
        let copy = |name: &str| cache::snapshot_executable(cache, &folder.join(name));
        let names = std::fs::read_dir(folder)
            .into_iter()
            .flatten()
            .flatten()
            .filter_map(|entry| entry.file_name().into_string().ok());
        let is_companion = |name: &String| {
            name.starts_with("beacon")
                && !name.starts_with("beacon-sandbox")
                && BeaconProgram::BOTH
                    .iter()
                    .all(|part| part.file_name() != name)
                && executable::require_runnable(&folder.join(name), arch).is_ok()
        };
        let mut companions = names
            .filter(is_companion)
            .map(|name| Ok((name.clone(), copy(&name)?)))
            .collect::<Result<Vec<_>>>()?;
        companions.sort_by(|a, b| a.0.cmp(&b.0));
        let (cli, collector) = (
            copy(BeaconProgram::Cli.file_name())?,
            copy(BeaconProgram::Collector.file_name())?,
        );
        Ok(Self {
            companions,
            ..Self::plain(name, cli, collector, None)?
        })
    }

    fn plain(
        name: String,
        cli: CachedExecutable,
        collector: CachedExecutable,
        rules_folder: Option<PathBuf>,
    ) -> Result<Self> {
        Ok(Self {
            name,
            cli,
            collector,
            companions: Vec::new(),
            revision: None,
            stale_reasons: Vec::new(),
            no_build: false,
            rules_archive: rules_folder
                .as_deref()
                .map(super::scan::pack_rules)
                .transpose()?,
            rules_folder,
            with_coverage: false,
            hooks_program: None,
        })
    }

    fn made_apart(
        apart: &SeparateBuild,
        SeparateBuildArtifacts {
            cli,
            collector,
            hooks,
            rules,
            warnings,
        }: SeparateBuildArtifacts,
    ) -> Result<Self> {
        let (name, revision) = match &apart.commit {
            Some(commit) => (
                format!("git:{}", commit.name),
                Some(CheckoutRevision {
                    commit: short_commit_id(&commit.id).to_owned(),
                    is_dirty: false,
                }),
            ),
            None => (
                apart.checkout.root.display().to_string(),
                apart.checkout.revision(),
            ),
        };
        Ok(Self {
            revision,
            stale_reasons: warnings,
            with_coverage: apart.with_coverage,
            hooks_program: hooks,
            ..Self::plain(name, cli, collector, rules)?
        })
    }

    async fn of_checkout(
        binaries: [CheckoutBinary; 2],
        no_build: bool,
        progress: &ProgressReporter,
    ) -> Result<Self> {
        let checkout = binaries[0].checkout.clone();
        let describe = || {
            let checkout = checkout.clone();
            cache::run_blocking(move || Ok(checkout.revision()))
        };
        let mut stale = Vec::new();
        let copy_binaries = async {
            if !no_build {
                return freshness::build_if_stale(&binaries, progress).await;
            }
            let [cli, collector] = &binaries;
            Ok(FreshBinaries {
                copies: [as_it_is(cli, &mut stale)?, as_it_is(collector, &mut stale)?],
                has_built: false,
            })
        };
        // Git is asked meanwhile, which saves time when there is nothing to build.
        let (
            mut revision,
            FreshBinaries {
                copies: [cli, collector],
                has_built,
            },
        ) = tokio::try_join!(describe(), copy_binaries)?;
        if has_built {
            revision = describe().await?;
        }
        let plain = Self::plain(
            checkout.root.display().to_string(),
            cli,
            collector,
            checkout.rules_folder(),
        )?;
        Ok(Self {
            revision,
            stale_reasons: stale,
            no_build,
            ..plain
        })
    }

    /// Those of these ids that no rule file of the checkout has.
    pub fn absent_rules(&self, ids: &[String]) -> Vec<String> {
        let Some(folder) = self.rules_folder.as_ref().filter(|_| !ids.is_empty()) else {
            return Vec::new();
        };
        let texts = super::scan::read_rule_files(folder);
        let declared: Vec<&str> = texts
            .lines()
            .filter_map(|line| line.strip_prefix("id:"))
            .map(|id| id.trim_matches([' ', '"', '\'']))
            .collect();
        ids.iter()
            .filter(|id| !declared.contains(&id.as_str()))
            .cloned()
            .collect()
    }
}

/// A copy of a binary, fresh or not. If it is stale, the reason is added to `stale`.
fn as_it_is(binary: &CheckoutBinary, stale: &mut Vec<String>) -> Result<CachedExecutable> {
    match binary.check_freshness()? {
        BinaryFreshness::Fresh(copy) => Ok(copy),
        BinaryFreshness::Stale(reason) => {
            stale.push(reason);
            cache::snapshot_executable(&binary.cache, &binary.path())
        }
    }
}

impl BuildUnderTest {
    /// Builds or downloads what is needed.
    pub async fn resolve(
        origin: &BuildOrigin,
        arch: CpuArchitecture,
        policy: BuildPolicy<'_>,
        places: &AppDirectories,
        progress: &ProgressReporter,
    ) -> Result<Self> {
        if policy.no_build || !matches!(origin, BuildOrigin::Checkout(_)) {
            BeaconProgram::BOTH
                .iter()
                .try_for_each(|part| origin.require_binary(*part, arch))?;
        }
        let cache = places.cache.clone();
        let binaries = match origin.clone() {
            BuildOrigin::Reference { implied } => return Ok(Self::Reference { implied }),
            BuildOrigin::Checkout(checkout) => {
                let binary = |part| {
                    CheckoutBinary::new(&checkout, part, arch, policy.collector_command, &cache)
                };
                BeaconBinaries::of_checkout(
                    BeaconProgram::BOTH.map(binary),
                    policy.no_build,
                    progress,
                )
                .await?
            }
            BuildOrigin::SeparateBuild(apart) => {
                BeaconBinaries::made_apart(&apart, apart.build(arch, &cache, progress).await?)?
            }
            BuildOrigin::Folder(folder) => {
                let name = folder.display().to_string();
                let binaries = cache::run_blocking(move || {
                    BeaconBinaries::of_folder(name, &folder, arch, &cache)
                })
                .await?;
                BeaconBinaries {
                    no_build: policy.no_build,
                    ..binaries
                }
            }
            BuildOrigin::Release(release) => {
                let found = release.fetch(arch, places, progress).await?;
                cache::run_blocking(move || {
                    BeaconBinaries::of_folder(found.tag, &found.folder, arch, &cache)
                })
                .await?
            }
        };
        Ok(Self::Beacon(binaries.into()))
    }

    pub fn binaries(&self) -> Option<&BeaconBinaries> {
        match self {
            Self::Beacon(binaries) => Some(binaries),
            Self::Reference { .. } => None,
        }
    }

    pub fn guest_tools(&self) -> Vec<GuestExecutable> {
        self.guest_tools_in(GUEST_BIN)
    }

    pub fn guest_tools_in(&self, folder: &str) -> Vec<GuestExecutable> {
        let Some(binaries) = self.binaries() else {
            return Vec::new();
        };
        let main = [
            (BeaconProgram::Cli.file_name(), &binaries.cli),
            (BeaconProgram::Collector.file_name(), &binaries.collector),
        ];
        let tool = |(name, copy): (&str, &CachedExecutable)| GuestExecutable {
            host_path: copy.path.clone(),
            guest_path: format!("{folder}/{name}"),
            sha256: copy.sha256.clone(),
        };
        binaries
            .companions
            .iter()
            .map(|(name, copy)| (name.as_str(), copy))
            .chain(main)
            .map(tool)
            .collect()
    }

    pub fn record_in_meta(&self, meta: &mut RunMeta) {
        let binaries = self.binaries();
        let revision = binaries.and_then(|binaries| binaries.revision.as_ref());
        meta.build.name = Some(
            binaries
                .map_or("reference", |binaries| &binaries.name)
                .to_owned(),
        );
        meta.build.tested = binaries.is_some().into();
        meta.build.reference_implied = matches!(self, Self::Reference { implied: true }).into();
        meta.build.commit = revision.map(|revision| revision.commit.clone());
        meta.build.dirty = revision.map(|revision| revision.is_dirty).into();
        meta.build.beacon_sha256 = binaries.map(|binaries| binaries.cli.sha256.clone());
        meta.build.collector_sha256 = binaries.map(|binaries| binaries.collector.sha256.clone());
        meta.build.rules_sha256 = binaries
            .and_then(|binaries| binaries.rules_archive.as_ref())
            .map(cache::sha256);
        meta.build.coverage = binaries
            .and_then(|binaries| binaries.with_coverage.then_some(true))
            .into();
        meta.build.no_build = binaries
            .and_then(|binaries| binaries.no_build.then_some(true))
            .into();
        meta.build.stale = binaries
            .map(|binaries| binaries.stale_reasons.clone())
            .unwrap_or_default();
    }
}

/// As the runs that test it name it.
impl std::fmt::Display for BuildUnderTest {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut meta = RunMeta::default();
        self.record_in_meta(&mut meta);
        f.write_str(
            &TestedConfiguration::from_meta(&meta)
                .beacon_build_label()
                .unwrap_or_default(),
        )
    }
}

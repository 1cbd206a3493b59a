//! A build that is ready to test: the files that a guest gets.

use std::path::{Path, PathBuf};

use super::apart::{Apart, Made};
use super::checkout::{Revision, short};
use super::freshness::{self, CheckoutBinary, Freshness, Refreshed};
use super::origin::Origin;
use super::{GUEST_BIN, Part, executable};
use crate::base::cache::{self, Cached};
use crate::base::places::Places;
use crate::base::problem::Result;
use crate::base::progress::Progress;
use crate::guest::provider::{Arch, Tool};
use crate::store::history::Tested;
use crate::store::meta::Meta;

/// A build that is ready to test.
#[derive(Clone, Debug)]
pub enum Build {
    Reference { implied: bool },
    Beacon(Box<Binaries>),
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
pub struct Binaries {
    /// A path or a release tag.
    name: String,
    cli: Cached,
    collector: Cached,
    /// A folder's other programs named `beacon*`, which a wrapper may call.
    companions: Vec<(String, Cached)>,
    revision: Option<Revision>,
    pub stale: Vec<String>,
    /// They were taken as they were, by `--no-build`.
    pub no_build: bool,
    /// The checkout's threat rules, as a tar archive.
    pub rules: Option<bytes::Bytes>,
    pub rules_folder: Option<PathBuf>,
    /// It counts the statements that run.
    pub with_coverage: bool,
    /// Then, the hook program that `beacon` holds.
    pub hooks: Option<Cached>,
}

impl Binaries {
    fn of_folder(name: String, folder: &Path, arch: Arch, cache: &Path) -> Result<Self> {
        let copy = |name: &str| cache::snapshot(cache, &folder.join(name));
        let names = std::fs::read_dir(folder)
            .into_iter()
            .flatten()
            .flatten()
            .filter_map(|entry| entry.file_name().into_string().ok());
        let is_companion = |name: &String| {
            name.starts_with("beacon")
                && !name.starts_with("beacon-sandbox")
                && Part::BOTH.iter().all(|part| part.file_name() != name)
                && executable::require(&folder.join(name), arch).is_ok()
        };
        let mut companions = names
            .filter(is_companion)
            .map(|name| Ok((name.clone(), copy(&name)?)))
            .collect::<Result<Vec<_>>>()?;
        companions.sort_by(|a, b| a.0.cmp(&b.0));
        let (cli, collector) = (
            copy(Part::Cli.file_name())?,
            copy(Part::Collector.file_name())?,
        );
        Ok(Self {
            companions,
            ..Self::plain(name, cli, collector, None)?
        })
    }

    fn plain(
        name: String,
        cli: Cached,
        collector: Cached,
        rules_folder: Option<PathBuf>,
    ) -> Result<Self> {
        Ok(Self {
            name,
            cli,
            collector,
            companions: Vec::new(),
            revision: None,
            stale: Vec::new(),
            no_build: false,
            rules: rules_folder.as_deref().map(super::scan::pack).transpose()?,
            rules_folder,
            with_coverage: false,
            hooks: None,
        })
    }

    fn made_apart(
        apart: &Apart,
        Made {
            cli,
            collector,
            hooks,
            rules,
            warnings,
        }: Made,
    ) -> Result<Self> {
        let (name, revision) = match &apart.commit {
            Some(commit) => (
                format!("git:{}", commit.name),
                Some(Revision {
                    commit: short(&commit.id).to_owned(),
                    dirty: false,
                }),
            ),
            None => (
                apart.checkout.root.display().to_string(),
                apart.checkout.revision(),
            ),
        };
        Ok(Self {
            revision,
            stale: warnings,
            with_coverage: apart.with_coverage,
            hooks,
            ..Self::plain(name, cli, collector, rules)?
        })
    }

    async fn of_checkout(
        binaries: [CheckoutBinary; 2],
        no_build: bool,
        progress: &Progress,
    ) -> Result<Self> {
        let checkout = binaries[0].checkout.clone();
        let describe = || {
            let checkout = checkout.clone();
            cache::blocking(move || Ok(checkout.revision()))
        };
        let mut stale = Vec::new();
        let copy_binaries = async {
            if !no_build {
                return freshness::build_if_stale(&binaries, progress).await;
            }
            let [cli, collector] = &binaries;
            Ok(Refreshed {
                copies: [as_it_is(cli, &mut stale)?, as_it_is(collector, &mut stale)?],
                has_built: false,
            })
        };
        // Git is asked meanwhile, which saves time when there is nothing to build.
        let (
            mut revision,
            Refreshed {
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
            checkout.rules(),
        )?;
        Ok(Self {
            revision,
            stale,
            no_build,
            ..plain
        })
    }

    /// Those of these ids that no rule file of the checkout has.
    pub fn absent_rules(&self, ids: &[String]) -> Vec<String> {
        let Some(folder) = self.rules_folder.as_ref().filter(|_| !ids.is_empty()) else {
            return Vec::new();
        };
        let texts = super::scan::rule_texts(folder);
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
fn as_it_is(binary: &CheckoutBinary, stale: &mut Vec<String>) -> Result<Cached> {
    match binary.assess()? {
        Freshness::Fresh(copy) => Ok(copy),
        Freshness::Stale(reason) => {
            stale.push(reason);
            cache::snapshot(&binary.cache, &binary.path())
        }
    }
}

impl Build {
    /// Builds or downloads what is needed.
    pub async fn resolve(
        origin: &Origin,
        arch: Arch,
        policy: BuildPolicy<'_>,
        places: &Places,
        progress: &Progress,
    ) -> Result<Self> {
        if policy.no_build || !matches!(origin, Origin::Checkout(_)) {
            Part::BOTH
                .iter()
                .try_for_each(|part| origin.require(*part, arch))?;
        }
        let cache = places.cache.clone();
        let binaries = match origin.clone() {
            Origin::Reference { implied } => return Ok(Self::Reference { implied }),
            Origin::Checkout(checkout) => {
                let binary = |part| {
                    CheckoutBinary::new(&checkout, part, arch, policy.collector_command, &cache)
                };
                Binaries::of_checkout(Part::BOTH.map(binary), policy.no_build, progress).await?
            }
            Origin::Apart(apart) => {
                Binaries::made_apart(&apart, apart.make(arch, &cache, progress).await?)?
            }
            Origin::Folder(folder) => {
                let name = folder.display().to_string();
                let binaries =
                    cache::blocking(move || Binaries::of_folder(name, &folder, arch, &cache))
                        .await?;
                Binaries {
                    no_build: policy.no_build,
                    ..binaries
                }
            }
            Origin::Release(release) => {
                let found = release.obtain(arch, places, progress).await?;
                cache::blocking(move || Binaries::of_folder(found.tag, &found.folder, arch, &cache))
                    .await?
            }
        };
        Ok(Self::Beacon(binaries.into()))
    }

    pub fn binaries(&self) -> Option<&Binaries> {
        match self {
            Self::Beacon(binaries) => Some(binaries),
            Self::Reference { .. } => None,
        }
    }

    pub fn tools(&self) -> Vec<Tool> {
        self.tools_in(GUEST_BIN)
    }

    pub fn tools_in(&self, folder: &str) -> Vec<Tool> {
        let Some(binaries) = self.binaries() else {
            return Vec::new();
        };
        let main = [
            (Part::Cli.file_name(), &binaries.cli),
            (Part::Collector.file_name(), &binaries.collector),
        ];
        let tool = |(name, copy): (&str, &Cached)| Tool {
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

    pub fn record(&self, meta: &mut Meta) {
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
        meta.build.dirty = revision.map(|revision| revision.dirty).into();
        meta.build.beacon_sha256 = binaries.map(|binaries| binaries.cli.sha256.clone());
        meta.build.collector_sha256 = binaries.map(|binaries| binaries.collector.sha256.clone());
        meta.build.rules_sha256 = binaries
            .and_then(|binaries| binaries.rules.as_ref())
            .map(cache::sha256);
        meta.build.coverage = binaries
            .and_then(|binaries| binaries.with_coverage.then_some(true))
            .into();
        meta.build.no_build = binaries
            .and_then(|binaries| binaries.no_build.then_some(true))
            .into();
        meta.build.stale = binaries
            .map(|binaries| binaries.stale.clone())
            .unwrap_or_default();
    }
}

/// As the runs that test it name it.
impl std::fmt::Display for Build {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut meta = Meta::default();
        self.record(&mut meta);
        f.write_str(&Tested::of(&meta).beacon_build().unwrap_or_default())
    }
}

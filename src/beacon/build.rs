//! What `--beacon` names, resolved to the files that a guest gets.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::checkout::{Checkout, Revision};
use super::freshness::Subject;
use super::rebuild::{COLLECTOR_ADVICE, Recipe};
use super::release::Release;
use super::{GUEST_BIN, Part, executable};
use crate::cache::{self, Cached};
use crate::places::{Places, is_checkout};
use crate::problem::{Advise, Problem, Result};
use crate::progress::Progress;
use crate::sandbox::{Arch, Tool};
use crate::store::meta::Meta;

/// A value of `--beacon`. A folder named like one of the words is given as `./latest`.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(from = "String")]
pub enum BeaconChoice {
    Reference,
    Release(Release),
    Path(PathBuf),
}

impl From<String> for BeaconChoice {
    fn from(text: String) -> Self {
        match Release::parse(&text) {
            Some(release) => Self::Release(release),
            None if text == "reference" => Self::Reference,
            None => Self::Path(text.into()),
        }
    }
}

impl std::fmt::Display for BeaconChoice {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Reference => f.write_str("reference"),
            Self::Release(release) => release.fmt(f),
            Self::Path(path) => path.display().fmt(f),
        }
    }
}

/// Where a build comes from.
#[derive(Clone, Debug)]
pub enum Origin {
    /// `implied` when nobody asked for it.
    Reference {
        implied: bool,
    },
    Release(Release),
    Checkout(Checkout),
    Folder(PathBuf),
}

impl Origin {
    pub fn find(choice: Option<&BeaconChoice>, places: &Places) -> Result<Self> {
        let path = match choice {
            None => {
                return Ok(places
                    .checkout
                    .clone()
                    .map_or(Self::Reference { implied: true }, |root| Self::Checkout(Checkout { root })));
            }
            Some(BeaconChoice::Reference) => return Ok(Self::Reference { implied: false }),
            Some(BeaconChoice::Release(release)) => return Ok(Self::Release(release.clone())),
            Some(BeaconChoice::Path(path)) => path,
        };
        let Some(folder) =
            places.resolve(path).canonicalize().ok().filter(|folder| folder.is_dir() && path != Path::new(""))
        else {
            return Err(Problem::new(format!("--beacon: there is no folder {:?}", path.display().to_string())).fix(
                "give a Beacon checkout, a folder with `beacon` and `beacon-otelcol`, a release such as v1.2.2, `latest` or `reference`",
            ));
        };
        Ok(if is_checkout(&folder) { Self::Checkout(Checkout { root: folder }) } else { Self::Folder(folder) })
    }

    /// Where a binary of the user's own is, or should be.
    pub fn binary(&self, part: Part, arch: Arch) -> Option<PathBuf> {
        match self {
            Self::Checkout(checkout) => Some(checkout.binary(part, arch)),
            Self::Folder(folder) => Some(folder.join(part.file_name())),
            Self::Reference { .. } | Self::Release(_) => None,
        }
    }

    pub fn require(&self, part: Part, arch: Arch) -> Result<()> {
        let advice = match self {
            Self::Checkout(checkout) => match Recipe::of(checkout, part, arch, None) {
                Some(recipe) => format!("run `beacon-sandbox doctor --fix`, or: {recipe}"),
                None => format!(
                    "`beacon-sandbox doctor --fix` downloads a missing one; to test your own, {COLLECTOR_ADVICE}"
                ),
            },
            _ => format!("put a linux/{arch} build of {part} there, or give --beacon the root of a checkout"),
        };
        self.binary(part, arch).map_or(Ok(()), |path| executable::require(&path, arch).advise(advice))
    }

    /// The first of a provider's architectures for which both binaries are there.
    pub fn arch(&self, offered: &[Arch]) -> Arch {
        let built = |arch: &&Arch| Part::BOTH.iter().all(|part| self.require(*part, **arch).is_ok());
        offered.iter().find(built).or(offered.first()).copied().unwrap_or(Arch::HOST)
    }
}

/// A build that is ready to test.
#[derive(Clone, Debug)]
pub enum Build {
    Reference { implied: bool },
    Beacon(Box<Binaries>),
}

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
    /// The checkout's threat rules, as a tar archive.
    pub rules: Option<bytes::Bytes>,
    rules_folder: Option<PathBuf>,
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
        let mut companions =
            names.filter(is_companion).map(|name| Ok((name.clone(), copy(&name)?))).collect::<Result<Vec<_>>>()?;
        companions.sort_by(|a, b| a.0.cmp(&b.0));
        let (cli, collector) = (copy(Part::Cli.file_name())?, copy(Part::Collector.file_name())?);
        Ok(Self {
            name,
            cli,
            collector,
            companions,
            revision: None,
            stale: Vec::new(),
            rules: None,
            rules_folder: None,
        })
    }

    fn of_checkout(checkout: &Checkout, arch: Arch, cache: &Path) -> Result<Self> {
        let examine = |part| {
            let path = checkout.binary(part, arch);
            let copy = cache::snapshot(cache, &path)?;
            let warning = Subject { checkout, part, path, copy: &copy }.freshness(cache).warning(part);
            Ok::<_, Problem>((copy, warning))
        };
        let (revision, (cli, collector)) =
            rayon::join(|| checkout.revision(), || (examine(Part::Cli), examine(Part::Collector)));
        let ((cli, cli_warning), (collector, collector_warning)) = (cli?, collector?);
        Ok(Self {
            name: checkout.root.display().to_string(),
            cli,
            collector,
            companions: Vec::new(),
            revision,
            stale: cli_warning.into_iter().chain(collector_warning).collect(),
            rules: checkout.rules().map(|rules| super::scan::pack(&rules)).transpose()?,
            rules_folder: checkout.rules(),
        })
    }

    /// Those of these ids that no rule file of the checkout has.
    pub fn absent_rules(&self, ids: &[String]) -> Vec<String> {
        let Some(folder) = self.rules_folder.as_ref().filter(|_| !ids.is_empty()) else { return Vec::new() };
        let texts = super::scan::rule_texts(folder);
        let declared: Vec<&str> = texts
            .lines()
            .filter_map(|line| line.strip_prefix("id:"))
            .map(|id| id.trim_matches([' ', '"', '\'']))
            .collect();
        ids.iter().filter(|id| !declared.contains(&id.as_str())).cloned().collect()
    }
}

impl Build {
    pub async fn resolve(origin: &Origin, arch: Arch, places: &Places, progress: &Progress) -> Result<Self> {
        Part::BOTH.iter().try_for_each(|part| origin.require(*part, arch))?;
        let cache = places.cache.clone();
        let (name, folder) = match origin.clone() {
            Origin::Reference { implied } => return Ok(Self::Reference { implied }),
            Origin::Checkout(checkout) => {
                return cache::blocking(move || Binaries::of_checkout(&checkout, arch, &cache))
                    .await
                    .map(|binaries| Self::Beacon(binaries.into()));
            }
            Origin::Folder(folder) => (folder.display().to_string(), folder),
            Origin::Release(release) => {
                release.obtain(arch, places, progress).await.map(|found| (found.tag, found.folder))?
            }
        };
        cache::blocking(move || Binaries::of_folder(name, &folder, arch, &cache))
            .await
            .map(|binaries| Self::Beacon(binaries.into()))
    }

    pub fn binaries(&self) -> Option<&Binaries> {
        match self {
            Self::Beacon(binaries) => Some(binaries),
            Self::Reference { .. } => None,
        }
    }

    pub fn tools(&self) -> Vec<Tool> {
        let Some(binaries) = self.binaries() else { return Vec::new() };
        let main = [(Part::Cli.file_name(), &binaries.cli), (Part::Collector.file_name(), &binaries.collector)];
        let tool = |(name, copy): (&str, &Cached)| Tool {
            host_path: copy.path.clone(),
            guest_path: format!("{GUEST_BIN}/{name}"),
            sha256: copy.sha256.clone(),
        };
        binaries.companions.iter().map(|(name, copy)| (name.as_str(), copy)).chain(main).map(tool).collect()
    }

    pub fn record(&self, meta: &mut Meta) {
        let binaries = self.binaries();
        let revision = binaries.and_then(|binaries| binaries.revision.as_ref());
        meta.build.name = Some(binaries.map_or("reference", |binaries| &binaries.name).to_owned());
        meta.build.tested = binaries.is_some().into();
        meta.build.reference_implied = matches!(self, Self::Reference { implied: true }).into();
        meta.build.commit = revision.map(|revision| revision.commit.clone());
        meta.build.dirty = revision.map(|revision| revision.dirty).into();
        meta.build.beacon_sha256 = binaries.map(|binaries| binaries.cli.sha256.clone());
        meta.build.collector_sha256 = binaries.map(|binaries| binaries.collector.sha256.clone());
        meta.build.stale = binaries.map(|binaries| binaries.stale.clone()).unwrap_or_default();
    }
}

/// `reference`, `v1.2.2`, `0f3a369+` for a checkout with edits, or a folder.
impl std::fmt::Display for Build {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.binaries() {
            None => f.write_str("reference"),
            Some(Binaries { revision: Some(Revision { commit, dirty }), .. }) => {
                write!(f, "{commit}{}", if *dirty { "+" } else { "" })
            }
            Some(binaries) => f.write_str(&binaries.name),
        }
    }
}

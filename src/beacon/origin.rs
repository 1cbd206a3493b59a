//! What `--beacon` names.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::changes::CheckoutChanges;
use super::checkout::BeaconCheckout;
use super::release::BeaconRelease;
use super::separate_build::{NamedCommit, SeparateBuild};
use super::{BeaconProgram, executable};
use crate::base::app_directories::{AppDirectories, is_checkout};
use crate::base::error::{Result, SuggestFix, UserError};
use crate::guest::provider::CpuArchitecture;

/// A value of `--beacon`. A folder named like one of the words is given as `./latest`.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(from = "String")]
pub enum BeaconChoice {
    Reference,
    Release(BeaconRelease),
    /// `git:REF`.
    Git(String),
    /// A folder, or else a git ref.
    Path(PathBuf),
}

impl From<String> for BeaconChoice {
    fn from(text: String) -> Self {
        match BeaconRelease::parse(&text) {
            Some(release) => Self::Release(release),
            None if text == "reference" => Self::Reference,
            None => text.strip_prefix("git:").map_or_else(
                || Self::Path(text.as_str().into()),
                |name| Self::Git(name.to_owned()),
            ),
        }
    }
}

impl std::fmt::Display for BeaconChoice {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Reference => f.write_str("reference"),
            Self::Release(release) => release.fmt(f),
            Self::Git(name) => write!(f, "git:{name}"),
            Self::Path(path) => path.display().fmt(f),
        }
    }
}

/// Where a build comes from.
#[derive(Clone, Debug)]
pub enum BuildOrigin {
    /// `implied` when nobody asked for it.
    Reference {
        implied: bool,
    },
    Release(BeaconRelease),
    Checkout(BeaconCheckout),
    Folder(PathBuf),
    SeparateBuild(SeparateBuild),
}

impl BuildOrigin {
    /// A git ref is one of `repository`.
    pub fn find(
        choice: Option<&BeaconChoice>,
        repository: Option<BeaconCheckout>,
        places: &AppDirectories,
    ) -> Result<Self> {
        let path = match choice {
            None => {
                return Ok(places
                    .checkout
                    .clone()
                    .map_or(Self::Reference { implied: true }, |root| {
                        Self::Checkout(BeaconCheckout { root })
                    }));
            }
            Some(BeaconChoice::Reference) => return Ok(Self::Reference { implied: false }),
            Some(BeaconChoice::Release(release)) => return Ok(Self::Release(release.clone())),
            Some(BeaconChoice::Git(name)) => return Self::of_ref(name, repository),
            Some(BeaconChoice::Path(path)) => path,
        };
        match places
            .expand_path(path)
            .canonicalize()
            .ok()
            .filter(|folder| folder.is_dir() && path != Path::new(""))
        {
            Some(root) if is_checkout(&root) => Ok(Self::Checkout(BeaconCheckout { root })),
            Some(folder) => Ok(Self::Folder(folder)),
            None => {
                let (name, nor_ref) = (
                    path.to_string_lossy(),
                    if repository.is_some() {
                        ", and no such git ref"
                    } else {
                        ""
                    },
                );
                Self::of_ref(&name, repository).map_err(|_| {
                    UserError::new(format!("--beacon: there is no folder {name:?}{nor_ref}")).with_fix(
                        "give a Beacon checkout, a git ref of the one that you stand in, a folder with `beacon` and \
                         `beacon-otelcol`, a release such as v1.2.2, `latest` or `reference`",
                    )
                })
            }
        }
    }

    fn of_ref(name: &str, repository: Option<BeaconCheckout>) -> Result<Self> {
        let checkout = repository.ok_or_else(|| {
            UserError::new(format!("the git ref `{name}` needs a Beacon checkout"))
                .with_fix("run this inside one")
        })?;
        let id = checkout.resolve_commit(name).ok_or_else(|| {
            UserError::new(format!(
                "{} has no commit called `{name}`",
                checkout.root.display()
            ))
            .with_fix("check the name, or fetch it")
        })?;
        let commit = Some(NamedCommit {
            id,
            name: name.to_owned(),
        });
        Ok(Self::SeparateBuild(SeparateBuild {
            checkout,
            commit,
            with_coverage: false,
            collector_command: None,
        }))
    }

    /// The checkout that its sources are in, and their commit unless they are the work tree's.
    pub fn checkout_and_commit(&self) -> Option<(&BeaconCheckout, Option<&str>)> {
        match self {
            Self::Checkout(checkout) => Some((checkout, None)),
            Self::SeparateBuild(apart) => Some((
                &apart.checkout,
                apart.commit.as_ref().map(|commit| commit.id.as_str()),
            )),
            Self::Reference { .. } | Self::Release(_) | Self::Folder(_) => None,
        }
    }

    /// What its sources have changed since they left the main branch.
    pub fn changes(&self) -> Option<CheckoutChanges> {
        self.checkout_and_commit()
            .and_then(|(checkout, tip)| CheckoutChanges::since_branch_point(checkout, tip))
    }

    /// Where a binary of the user's own is, or should be.
    pub fn binary_path(&self, part: BeaconProgram, arch: CpuArchitecture) -> Option<PathBuf> {
        match self {
            Self::Checkout(checkout) => Some(checkout.binary_path(part, arch)),
            Self::Folder(folder) => Some(folder.join(part.file_name())),
            Self::Reference { .. } | Self::Release(_) | Self::SeparateBuild(_) => None,
        }
    }

    pub fn require_binary(&self, part: BeaconProgram, arch: CpuArchitecture) -> Result<()> {
        let advice = match self {
            Self::Checkout(_) => "run without --no-build, so that it is built".to_owned(),
            _ => format!(
                "put a linux/{arch} build of {part} there, or give --beacon the root of a checkout"
            ),
        };
        self.binary_path(part, arch).map_or(Ok(()), |path| {
            executable::require_runnable(&path, arch).suggest_fix(advice)
        })
    }

    /// The first of a provider's architectures for which both binaries are there.
    pub fn choose_arch(&self, offered: &[CpuArchitecture]) -> CpuArchitecture {
        let built = |arch: &&CpuArchitecture| {
            BeaconProgram::BOTH
                .iter()
                .all(|part| self.require_binary(*part, **arch).is_ok())
        };
        offered
            .iter()
            .find(built)
            .or(offered.first())
            .copied()
            .unwrap_or(CpuArchitecture::HOST)
    }
}

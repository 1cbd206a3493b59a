//! Parses the value of `--beacon`, and works out where the build that it names comes from.

use std::fmt;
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

/// A value of `--beacon`, parsed but not yet looked up on disk or in git.
///
/// A folder that has the name of a keyword must be written as a path, such as `./latest`.
///
/// The `bisect` command saves its progress under a key that includes this type's `Debug` output. So
/// renaming a variant here or in [`BeaconRelease`] discards that progress.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(from = "String")]
pub enum BeaconChoice {
    /// The keyword `reference`, for the reference collector, our own minimal substitute for Beacon.
    Reference,
    /// The keyword `latest`, or a release tag such as `v1.2.2`.
    Release(BeaconRelease),
    /// The `REF` of `git:REF`.
    Git(String),
    /// Any other value. It names a folder if there is one, and otherwise a git ref.
    Path(PathBuf),
}

impl From<String> for BeaconChoice {
    fn from(text: String) -> Self {
        if let Some(release) = BeaconRelease::parse(&text) {
            Self::Release(release)
        } else if text == "reference" {
            Self::Reference
        } else if let Some(git_ref) = text.strip_prefix("git:") {
            Self::Git(git_ref.to_owned())
        } else {
            Self::Path(text.into())
        }
    }
}

impl fmt::Display for BeaconChoice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Reference => f.write_str("reference"),
            Self::Release(release) => release.fmt(f),
            Self::Git(git_ref) => write!(f, "git:{git_ref}"),
            Self::Path(path) => path.display().fmt(f),
        }
    }
}

/// Where the build under test comes from.
#[derive(Clone, Debug)]
pub enum BuildOrigin {
    /// Our own reference collector, in place of Beacon.
    Reference {
        /// Whether it is used only because no Beacon was found, and not because the user chose it.
        implied: bool,
    },
    /// A release that is downloaded from GitHub.
    Release(BeaconRelease),
    /// The work tree of a checkout, whose binaries are built in place.
    Checkout(BeaconCheckout),
    /// A folder that holds both of Beacon's programs, already built.
    Folder(PathBuf),
    /// A commit or a work tree that is built in a separate copy of the sources.
    SeparateBuild(SeparateBuild),
}

impl BuildOrigin {
    /// Looks up a value of `--beacon`. A git ref is resolved in `repository`.
    ///
    /// With no choice, the origin is the checkout that the user is working in, or else the
    /// reference collector.
    pub fn find(
        choice: Option<&BeaconChoice>,
        repository: Option<BeaconCheckout>,
        directories: &AppDirectories,
    ) -> Result<Self> {
        match choice {
            None => match directories.checkout.clone() {
                Some(root) => Ok(Self::Checkout(BeaconCheckout { root })),
                None => Ok(Self::Reference { implied: true }),
            },
            Some(BeaconChoice::Reference) => Ok(Self::Reference { implied: false }),
            Some(BeaconChoice::Release(release)) => Ok(Self::Release(release.clone())),
            Some(BeaconChoice::Git(git_ref)) => Self::from_git_ref(git_ref, repository),
            Some(BeaconChoice::Path(path)) => {
                Self::from_folder_or_git_ref(path, repository, directories)
            }
        }
    }

    /// Takes `path` as a checkout or a folder of programs if it is a directory, and otherwise as a
    /// git ref. If neither works, the error lists all that `--beacon` accepts.
    fn from_folder_or_git_ref(
        path: &Path,
        repository: Option<BeaconCheckout>,
        directories: &AppDirectories,
    ) -> Result<Self> {
        // An empty value must not be taken for the current directory.
        if let Ok(folder) = directories.expand_path(path).canonicalize()
            && folder.is_dir()
            && path != Path::new("")
        {
            if is_checkout(&folder) {
                return Ok(Self::Checkout(BeaconCheckout { root: folder }));
            }
            return Ok(Self::Folder(folder));
        }

        let name = path.to_string_lossy();
        let git_remark = if repository.is_some() {
            ", and no such git ref"
        } else {
            ""
        };
        if let Some(checkout) = &repository {
            checkout.check_git_access()?;
        }
        Self::from_git_ref(&name, repository).map_err(|_| {
            UserError::new(format!("--beacon: there is no folder {name:?}{git_remark}")).with_fix(
                "give a Beacon checkout, a git ref of the current checkout, a folder with \
                 `beacon` and `beacon-otelcol`, a release such as v1.2.2, `latest` or \
                 `reference`",
            )
        })
    }

    fn from_git_ref(name: &str, repository: Option<BeaconCheckout>) -> Result<Self> {
        let Some(checkout) = repository else {
            let message = format!("the git ref `{name}` needs a Beacon checkout");
            return Err(
                UserError::new(message).with_fix("run this command inside a Beacon checkout")
            );
        };
        let Some(id) = checkout.resolve_commit(name) else {
            checkout.check_git_access()?;
            let message = format!("{} has no commit called `{name}`", checkout.root.display());
            return Err(UserError::new(message).with_fix("check the name, or fetch it"));
        };

        Ok(Self::SeparateBuild(SeparateBuild {
            checkout,
            commit: Some(NamedCommit {
                id,
                name: name.to_owned(),
            }),
            with_coverage: false,
            collector_command: None,
        }))
    }

    /// Returns the checkout that holds the build's sources, and the id of their commit, which is
    /// `None` for the work tree. Returns `None` for a build whose sources we do not have.
    pub fn checkout_and_commit(&self) -> Option<(&BeaconCheckout, Option<&str>)> {
        match self {
            Self::Checkout(checkout) => Some((checkout, None)),
            Self::SeparateBuild(build) => {
                let commit_id = build.commit.as_ref().map(|commit| commit.id.as_str());
                Some((&build.checkout, commit_id))
            }
            Self::Reference { .. } | Self::Release(_) | Self::Folder(_) => None,
        }
    }

    /// Returns what has changed in the build's sources since they left the main branch. Returns
    /// `None` if we do not have the sources, or git cannot list the changes.
    pub fn changes(&self) -> Option<CheckoutChanges> {
        let (checkout, commit_id) = self.checkout_and_commit()?;
        CheckoutChanges::since_branch_point(checkout, commit_id)
    }

    /// Returns where a program should be in the user's checkout or folder. Returns `None` for the
    /// other origins, whose programs we provide ourselves.
    pub fn binary_path(&self, program: BeaconProgram, arch: CpuArchitecture) -> Option<PathBuf> {
        match self {
            Self::Checkout(checkout) => Some(checkout.binary_path(program, arch)),
            Self::Folder(folder) => Some(folder.join(program.file_name())),
            Self::Reference { .. } | Self::Release(_) | Self::SeparateBuild(_) => None,
        }
    }

    /// Fails if the user's checkout or folder lacks a copy of the program that runs on `arch`. The
    /// other origins always pass.
    pub fn require_binary(&self, program: BeaconProgram, arch: CpuArchitecture) -> Result<()> {
        let Some(path) = self.binary_path(program, arch) else {
            return Ok(());
        };
        let fix = match self {
            Self::Checkout(_) => "run without --no-build, so that it is built".to_owned(),
            _ => format!(
                "put a linux/{arch} build of {program} there, or give --beacon the root of a \
                 checkout"
            ),
        };
        executable::require_runnable(&path, arch).suggest_fix(fix)
    }

    /// Picks one of the architectures that are `offered` by the provider of guests, such as Docker.
    /// It is the first for which both programs are available, or else simply the first. If none is
    /// offered, it is the host's.
    pub fn choose_arch(&self, offered: &[CpuArchitecture]) -> CpuArchitecture {
        for &arch in offered {
            let has_both_programs = BeaconProgram::BOTH
                .iter()
                .all(|&program| self.require_binary(program, arch).is_ok());
            if has_both_programs {
                return arch;
            }
        }
        offered.first().copied().unwrap_or(CpuArchitecture::HOST)
    }
}

//! A Beacon checkout: where its builds land, and what git says of it.

use std::path::PathBuf;
use std::process::Stdio;

use super::Part;
use crate::sandbox::Arch;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Checkout {
    pub root: PathBuf,
}

#[derive(Clone, Debug)]
pub struct Revision {
    pub commit: String,
    pub dirty: bool,
}

impl Checkout {
    pub fn binary(&self, part: Part, arch: Arch) -> PathBuf {
        self.root.join(match part {
            Part::Cli => format!("cli/beacon/beacon-linux-{arch}"),
            Part::Collector => format!("collector-builder/dist/beacon-otelcol/linux_{arch}/beacon-otelcol"),
        })
    }

    pub fn rules(&self) -> Option<PathBuf> {
        Some(self.root.join("rules")).filter(|rules| rules.is_dir())
    }

    /// The folders whose files go into a binary.
    pub fn source_folders(part: Part) -> &'static [&'static str] {
        match part {
            Part::Cli => &["cli/beacon", "cli/beacon-hooks", "pkg"],
            Part::Collector => &["collector-builder", "pkg/asymptoteobserve"],
        }
    }

    /// What git prints, if it is installed and succeeds.
    pub fn git(&self, arguments: &[&str]) -> Option<String> {
        let mut git = std::process::Command::new("git");
        git.arg("-C").arg(&self.root).args(arguments).stdin(Stdio::null());
        // A hook that runs us sets these for its own repository.
        git.env_remove("GIT_DIR").env_remove("GIT_INDEX_FILE").env_remove("GIT_WORK_TREE");
        let output = self.root.join(".git").exists().then(|| git.output().ok())??;
        output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into_owned())
    }

    pub fn revision(&self) -> Option<Revision> {
        let status = self.git(&["status", "--porcelain=v2", "--branch", "--no-ahead-behind"])?;
        let commit =
            status.lines().find_map(|line| line.strip_prefix("# branch.oid ")).filter(|id| *id != "(initial)")?;
        Some(Revision {
            commit: commit.chars().take(7).collect(),
            dirty: status.lines().any(|line| !line.starts_with('#')),
        })
    }

    /// The files, tracked or not, that differ between `revision` and the working tree.
    pub fn changed_since(&self, revision: &str) -> Option<Vec<String>> {
        let tracked = self.git(&["diff", "--name-only", "--no-renames", "-z", "--end-of-options", revision, "--"])?;
        let untracked = self.git(&["ls-files", "--others", "--exclude-standard", "-z"])?;
        Some((tracked + &untracked).split_terminator('\0').map(str::to_owned).collect())
    }

    /// What this branch has changed, committed or not, since it left the main one.
    pub fn changed_on_branch(&self) -> Option<Vec<String>> {
        let mains = ["upstream/HEAD", "origin/HEAD", "origin/main", "main"];
        self.changed_since(mains.iter().find_map(|main| self.git(&["merge-base", "HEAD", main]))?.trim())
    }
}

//! A Beacon checkout: where its builds land, and what git says of it.

use std::path::PathBuf;
use std::process::{Command, Stdio};

use super::BeaconProgram;
use crate::guest::provider::CpuArchitecture;

/// A clone of Beacon's repository.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BeaconCheckout {
    pub root: PathBuf,
}

/// A checkout's commit, and whether its files differ from it.
#[derive(Clone, Debug)]
pub struct CheckoutRevision {
    pub commit: String,
    pub is_dirty: bool,
}

impl BeaconCheckout {
    pub fn binary_path(&self, part: BeaconProgram, arch: CpuArchitecture) -> PathBuf {
        self.root.join(match part {
            BeaconProgram::Cli => format!("cli/beacon/beacon-linux-{arch}"),
            BeaconProgram::Collector => {
                format!("collector-builder/dist/beacon-otelcol/linux_{arch}/beacon-otelcol")
            }
        })
    }

    pub fn rules_folder(&self) -> Option<PathBuf> {
        Some(self.root.join("rules")).filter(|rules| rules.is_dir())
    }

    /// The untracked files and folders in these folders that git ignores. Outside a repository there are none.
    pub fn ignored_paths_in(&self, folders: &[&str]) -> Vec<PathBuf> {
        let command = [
            "ls-files",
            "-z",
            "--others",
            "--ignored",
            "--exclude-standard",
            "--directory",
            "--",
        ];
        let listed = self
            .run_git(&[&command, folders].concat())
            .unwrap_or_default();
        listed.split_terminator('\0').map(PathBuf::from).collect()
    }

    /// The file that says which branch is checked out. A linked work tree has it elsewhere than in `.git`.
    pub fn head_file(&self) -> Option<PathBuf> {
        Some(
            self.root.join(
                self.run_git(&["rev-parse", "--git-path", "HEAD"])?
                    .trim_end(),
            ),
        )
    }

    /// The import path of its root, such as `github.com/asymptote-labs/agent-beacon`.
    pub fn go_module_path(&self) -> Option<String> {
        let manifest = std::fs::read_to_string(self.root.join("cli/beacon/go.mod")).ok()?;
        let own = manifest
            .lines()
            .find_map(|line| line.strip_prefix("module "))?;
        own.trim().strip_suffix("/cli/beacon").map(str::to_owned)
    }

    pub(super) fn git_command(&self, arguments: &[&str]) -> Command {
        let mut git = Command::new("git");
        git.arg("-C")
            .arg(&self.root)
            .args(arguments)
            .stdin(Stdio::null())
            .env("GIT_OPTIONAL_LOCKS", "0");
        // A hook that runs us sets these for its own repository.
        git.env_remove("GIT_DIR")
            .env_remove("GIT_INDEX_FILE")
            .env_remove("GIT_WORK_TREE");
        git
    }

    fn output_of(&self, git: &mut Command) -> Option<String> {
        let output = self
            .root
            .join(".git")
            .exists()
            .then(|| git.output().ok())??;
        output
            .status
            .success()
            .then(|| String::from_utf8_lossy(&output.stdout).into_owned())
    }

    /// What git prints, if it is installed and succeeds.
    pub fn run_git(&self, arguments: &[&str]) -> Option<String> {
        self.output_of(&mut self.git_command(arguments))
    }

    /// `git diff`, on a copy of the index, which it would otherwise refresh.
    pub(super) fn run_git_diff(&self, arguments: &[&str]) -> Option<String> {
        let index = self.root.join(
            self.run_git(&["rev-parse", "--git-path", "index"])?
                .trim_end(),
        );
        let copy = tempfile::NamedTempFile::new().ok()?;
        std::fs::copy(&index, &copy).ok()?;
        // Git trusts no entry that is as new as its index.
        copy.as_file()
            .set_modified(index.metadata().ok()?.modified().ok()?)
            .ok()?;
        let mut git = self.git_command(&[
            "--literal-pathspecs",
            "diff",
            "--no-renames",
            "--no-ext-diff",
            "--no-color",
        ]);
        self.output_of(git.args(arguments).env("GIT_INDEX_FILE", copy.path()))
    }

    /// The full id of the commit that a branch, a tag or the like names.
    pub fn resolve_commit(&self, name: &str) -> Option<String> {
        let id = self.run_git(&[
            "rev-parse",
            "--verify",
            "--quiet",
            "--end-of-options",
            &format!("{name}^{{commit}}"),
        ])?;
        Some(id.trim().to_owned())
    }

    /// The commit at which `tip` left the main branch.
    pub fn branch_point(&self, tip: &str) -> Option<String> {
        let mains = [
            "upstream/HEAD",
            "upstream/main",
            "origin/HEAD",
            "origin/main",
            "main",
            "master",
        ];
        mains
            .iter()
            .find_map(|main| Some(self.run_git(&["merge-base", tip, main])?.trim().to_owned()))
    }

    pub fn revision(&self) -> Option<CheckoutRevision> {
        let status =
            self.run_git(&["status", "--porcelain=v2", "--branch", "--no-ahead-behind"])?;
        let commit = status
            .lines()
            .find_map(|line| line.strip_prefix("# branch.oid "))
            .filter(|id| *id != "(initial)")?;
        Some(CheckoutRevision {
            commit: short_commit_id(commit).to_owned(),
            is_dirty: status.lines().any(|line| !line.starts_with('#')),
        })
    }

    /// The files, tracked or not, that differ between `revision` and the working tree.
    pub fn files_changed_since(&self, revision: &str) -> Option<Vec<String>> {
        let tracked =
            self.run_git_diff(&["--name-only", "-z", "--end-of-options", revision, "--"])?;
        let untracked = self.run_git(&["ls-files", "--others", "--exclude-standard", "-z"])?;
        Some(
            (tracked + &untracked)
                .split_terminator('\0')
                .map(str::to_owned)
                .collect(),
        )
    }
}

/// A commit's id as people write it.
pub fn short_commit_id(commit: &str) -> &str {
    commit.get(..7).unwrap_or(commit)
}

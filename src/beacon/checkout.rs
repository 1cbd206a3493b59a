//! A clone of Beacon's repository: where its binaries are built, and read-only queries to its git.

use std::path::PathBuf;
use std::process::{Command, Stdio};

use super::BeaconProgram;
use crate::base::error::{Result, UserError};
use crate::base::text::one_line;
use crate::guest::provider::CpuArchitecture;

/// The refs that may name the main branch, in the order in which they are tried.
const MAIN_BRANCH_REFS: [&str; 6] = [
    "upstream/HEAD",
    "upstream/main",
    "origin/HEAD",
    "origin/main",
    "main",
    "master",
];

/// The commit of Beacon that the shipped mappings describe.
pub(super) const DESCRIBED_COMMIT: &str = "0f3a369a188591abc6d1565f9427d6a5c75ead4e";

const SHORT_COMMIT_ID_LENGTH: usize = 7;

/// A folder with Beacon's sources, which is usually a git clone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BeaconCheckout {
    pub root: PathBuf,
}

/// The state of a checkout in git.
#[derive(Clone, Debug)]
pub struct CheckoutRevision {
    /// The abbreviated id of the commit that is checked out.
    pub commit: String,
    /// The result of [`BeaconCheckout::newest_main_commit`] for that commit.
    pub newest_main_commit: Option<String>,
    /// Whether there are uncommitted changes or untracked files.
    pub is_dirty: bool,
}

impl BeaconCheckout {
    /// Returns the path at which a build leaves the program. The file may not exist.
    pub fn binary_path(&self, program: BeaconProgram, arch: CpuArchitecture) -> PathBuf {
        let relative_path = match program {
            BeaconProgram::Cli => format!("cli/beacon/beacon-linux-{arch}"),
            BeaconProgram::Collector => {
                format!("collector-builder/dist/beacon-otelcol/linux_{arch}/beacon-otelcol")
            }
        };
        self.root.join(relative_path)
    }

    /// Returns the folder of Beacon's threat rules, or `None` if the checkout has none.
    pub fn rules_folder(&self) -> Option<PathBuf> {
        let folder = self.root.join("rules");
        folder.is_dir().then_some(folder)
    }

    /// Returns the untracked files and folders under `folders` that git ignores, relative to the
    /// root. The list is empty if the checkout is not a git repository.
    pub fn ignored_paths_in(&self, folders: &[&str]) -> Vec<PathBuf> {
        let mut arguments = vec![
            "ls-files",
            "-z",
            "--others",
            "--ignored",
            "--exclude-standard",
            "--directory",
            "--",
        ];
        arguments.extend(folders);
        let output = self.run_git(&arguments).unwrap_or_default();
        output.split_terminator('\0').map(PathBuf::from).collect()
    }

    /// Returns the path of git's `HEAD` file, which says which branch is checked out, or `None` if
    /// git fails.
    pub fn head_file(&self) -> Option<PathBuf> {
        self.git_file_path("HEAD")
    }

    /// Asks git where one of its own files is, because a linked work tree keeps them outside
    /// `.git`.
    fn git_file_path(&self, file_name: &str) -> Option<PathBuf> {
        let output = self.run_git(&["rev-parse", "--git-path", file_name])?;
        Some(self.root.join(output.trim_end()))
    }

    /// Returns the Go import path of the root folder, such as
    /// `github.com/asymptote-labs/agent-beacon`, or `None` if `cli/beacon/go.mod` does not show it.
    pub fn go_module_path(&self) -> Option<String> {
        let go_mod = std::fs::read_to_string(self.root.join("cli/beacon/go.mod")).ok()?;
        let cli_module = go_mod
            .lines()
            .find_map(|line| line.strip_prefix("module "))?;
        let root_module = cli_module.trim().strip_suffix("/cli/beacon")?;
        Some(root_module.to_owned())
    }

    /// Returns a git command for this checkout, ready to be run.
    pub(super) fn git_command(&self, arguments: &[&str]) -> Command {
        let mut git = Command::new("git");
        git.arg("-C")
            .arg(&self.root)
            .args(arguments)
            .stdin(Stdio::null())
            // This keeps a query such as `git status` from rewriting the user's index.
            .env("GIT_OPTIONAL_LOCKS", "0");

        // If a git hook started us, these variables point at that hook's repository, and not at
        // this checkout.
        git.env_remove("GIT_DIR")
            .env_remove("GIT_INDEX_FILE")
            .env_remove("GIT_WORK_TREE");
        git
    }

    /// Runs git and returns its standard output. Returns `None` if the checkout is not a git
    /// repository, git is not installed, or the command fails.
    pub fn run_git(&self, arguments: &[&str]) -> Option<String> {
        self.capture_git_stdout(&mut self.git_command(arguments))
    }

    /// Like [`Self::run_git`], but for `git diff`. That command may rewrite git's index, so it is
    /// given a temporary copy of the user's index.
    pub(super) fn run_git_diff(&self, arguments: &[&str]) -> Option<String> {
        let index = self.git_file_path("index")?;
        let index_copy = tempfile::NamedTempFile::new().ok()?;
        std::fs::copy(&index, &index_copy).ok()?;

        // Git rereads any file that is as new as the index, in case it changed just after it was
        // indexed. A newer index would hide such a change, so the copy gets the original's date.
        let modified_at = index.metadata().ok()?.modified().ok()?;
        index_copy.as_file().set_modified(modified_at).ok()?;

        let mut git = self.git_command(&[
            "--literal-pathspecs",
            "diff",
            "--no-renames",
            "--no-ext-diff",
            "--no-color",
        ]);
        git.args(arguments).env("GIT_INDEX_FILE", index_copy.path());
        self.capture_git_stdout(&mut git)
    }

    /// Runs `git` only if the checkout has its own `.git`. Otherwise git would answer for any
    /// repository that happens to contain the folder.
    fn capture_git_stdout(&self, git: &mut Command) -> Option<String> {
        if !self.root.join(".git").exists() {
            return None;
        }
        let output = git.output().ok()?;
        if !output.status.success() {
            return None;
        }
        Some(String::from_utf8_lossy(&output.stdout).into_owned())
    }

    /// Returns the full id of the commit that a branch, tag or other revision names, or `None` if
    /// there is no such commit.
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

    /// Returns git's own error if it refuses to read the repository, as it does when another user
    /// owns that. No commit can be found then, whatever its name.
    pub fn check_git_access(&self) -> Result<()> {
        let Ok(output) = self.git_command(&["rev-parse", "--git-dir"]).output() else {
            return Ok(());
        };
        if output.status.success() || !self.root.join(".git").exists() {
            return Ok(());
        }
        let git_error = one_line(&String::from_utf8_lossy(&output.stderr));
        let root = self.root.display();
        Err(UserError::new(format!(
            "git cannot read {root}: {git_error}"
        )))
    }

    /// Returns the commit at which `tip` left the main branch, or `None` if no main branch shares
    /// history with it.
    pub fn branch_point(&self, tip: &str) -> Option<String> {
        let merge_base = MAIN_BRANCH_REFS
            .iter()
            .find_map(|main_branch| self.run_git(&["merge-base", tip, main_branch]))?;
        Some(merge_base.trim().to_owned())
    }

    /// Returns the newest commit of `tip` that is on any copy of the main branch. A run records it,
    /// and the judge decides by it whether the shipped mappings describe the build.
    ///
    /// It differs from [`Self::branch_point`] when one copy is behind another. A commit on the
    /// local `main` is then its own answer, though it is still a change to compare with
    /// `origin/main`.
    pub fn newest_main_commit(&self, tip: &str) -> Option<String> {
        // In a clone of another clone, a remote's `HEAD` is whichever branch was checked out there.
        let mut main_branches = MAIN_BRANCH_REFS.to_vec();
        main_branches.retain(|name| !name.ends_with("/HEAD"));
        if let Some(commit) = self.newest_shared_commit(tip, &main_branches) {
            return Some(commit);
        }

        // A clone of a single branch has no main branch, but these commits are known to be on it.
        if let Some(commit) = self.newest_shared_commit(tip, &["--tags=v[0-9]*", DESCRIBED_COMMIT])
        {
            return Some(commit);
        }

        // A shallow clone may hide that it is a branch of the described commit. Assume that it is,
        // because any other answer could turn a real fault into a warning.
        let is_shallow = self.run_git(&["rev-parse", "--is-shallow-repository"])?;
        (is_shallow.trim() == "true").then(|| DESCRIBED_COMMIT.to_owned())
    }

    /// Returns the newest commit that `tip` shares with any of `revisions`, which need not exist.
    fn newest_shared_commit(&self, tip: &str, revisions: &[&str]) -> Option<String> {
        let mut arguments = vec!["rev-list", "--no-walk", "--ignore-missing"];
        arguments.extend(revisions);
        arguments.push("--");
        let existing_commits = self.run_git(&arguments)?;

        let mut arguments = vec!["merge-base", tip];
        arguments.extend(existing_commits.lines());
        let merge_base = self.run_git(&arguments)?;
        Some(merge_base.trim().to_owned())
    }

    /// Returns the checkout's state in git, or `None` if git fails or there is no commit yet.
    pub fn revision(&self) -> Option<CheckoutRevision> {
        let status =
            self.run_git(&["status", "--porcelain=v2", "--branch", "--no-ahead-behind"])?;
        let commit = status
            .lines()
            .find_map(|line| line.strip_prefix("# branch.oid "))?;
        if commit == "(initial)" {
            return None;
        }

        // Header lines start with `#`. Every other line is a changed or untracked file.
        let is_dirty = status.lines().any(|line| !line.starts_with('#'));
        Some(CheckoutRevision {
            is_dirty,
            ..self.revision_of(commit)
        })
    }

    /// Returns the state of a clean checkout of the commit with this full id.
    pub(super) fn revision_of(&self, commit: &str) -> CheckoutRevision {
        CheckoutRevision {
            commit: short_commit_id(commit).to_owned(),
            newest_main_commit: self.newest_main_commit(commit),
            is_dirty: false,
        }
    }

    /// Returns the files, tracked or not, that differ between `revision` and the work tree. Returns
    /// `None` if git fails, as it does for an unknown revision.
    pub fn files_changed_since(&self, revision: &str) -> Option<Vec<String>> {
        let tracked =
            self.run_git_diff(&["--name-only", "-z", "--end-of-options", revision, "--"])?;
        let untracked = self.run_git(&["ls-files", "--others", "--exclude-standard", "-z"])?;
        Some(split_path_list(&(tracked + &untracked)))
    }
}

/// Splits a list in which each path ends with a NUL, as git prints with `-z`.
pub(super) fn split_path_list(output: &str) -> Vec<String> {
    output.split_terminator('\0').map(str::to_owned).collect()
}

/// Abbreviates a commit id for display.
pub fn short_commit_id(commit: &str) -> &str {
    commit.get(..SHORT_COMMIT_ID_LENGTH).unwrap_or(commit)
}

#[cfg(test)]
mod tests {
    use tempfile::TempDir;

    use super::*;
    use crate::format::scenario::mapping::{MappedConvention, MappingSet};

    /// Runs git with these arguments, which are separated by spaces, and returns what it printed.
    fn git(checkout: &BeaconCheckout, arguments: &str) -> String {
        let arguments = format!("-c user.name=a -c user.email=a@example.invalid {arguments}");
        let arguments: Vec<&str> = arguments.split(' ').collect();
        let output = checkout.git_command(&arguments).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8_lossy(&output.stdout).trim().to_owned()
    }

    fn commit(checkout: &BeaconCheckout, message: &str) -> String {
        git(checkout, &format!("commit --allow-empty -m {message}"));
        git(checkout, "rev-parse HEAD")
    }

    /// Returns a repository that is on the branch `change`, and the commit at which that left
    /// `main`.
    fn repository_on_a_branch(folder: &TempDir) -> (BeaconCheckout, String) {
        let root = folder.path().to_owned();
        let checkout = BeaconCheckout { root };
        git(&checkout, "init --initial-branch main");
        let first = commit(&checkout, "first");
        git(&checkout, "switch --create change");
        commit(&checkout, "second");
        (checkout, first)
    }

    fn clone_with(origin: &BeaconCheckout, name: &str, options: &str) -> BeaconCheckout {
        let url = format!("file://{}", origin.root.display());
        git(origin, &format!("clone {options} {url} {name}"));
        let root = origin.root.join(name);
        BeaconCheckout { root }
    }

    #[test]
    fn a_commit_on_any_copy_of_main_is_its_own_newest_main_commit() {
        let folder = TempDir::new().unwrap();
        let (origin, first) = repository_on_a_branch(&folder);
        let clone = clone_with(&origin, "clone", "--quiet");
        assert_eq!(clone.newest_main_commit("HEAD").unwrap(), first);

        git(&clone, "switch main");
        let on_local_main = commit(&clone, "third");
        assert_eq!(clone.newest_main_commit("HEAD").unwrap(), on_local_main);
        git(&clone, "switch --detach");
        commit(&clone, "fourth");
        assert_eq!(clone.newest_main_commit("HEAD").unwrap(), on_local_main);
        assert_eq!(clone.newest_main_commit("change").unwrap(), first);

        git(&clone, "update-ref refs/remotes/origin/main HEAD");
        let on_remote_main = clone.resolve_commit("HEAD");
        assert_eq!(clone.newest_main_commit("HEAD"), on_remote_main);
    }

    #[test]
    fn a_clone_without_main_goes_by_releases_and_is_strict_if_history_is_missing() {
        let folder = TempDir::new().unwrap();
        let (origin, first) = repository_on_a_branch(&folder);
        let unrelated = clone_with(&origin, "unrelated", "--single-branch");
        assert_eq!(unrelated.newest_main_commit("HEAD"), None);

        git(&origin, "tag --annotate -m release v1.3.60 main");
        let released = clone_with(&origin, "released", "--single-branch");
        assert_eq!(released.newest_main_commit("HEAD").unwrap(), first);

        let shallow = clone_with(&origin, "shallow", "--depth 1");
        assert_eq!(
            shallow.newest_main_commit("HEAD").unwrap(),
            DESCRIBED_COMMIT
        );
    }

    #[test]
    fn the_described_commit_is_that_of_every_shipped_mapping_file() {
        let mut described_builds = Vec::new();
        for mapping in MappingSet::shipped().other_mappings() {
            if let MappedConvention::Describes { build, .. } = &mapping.convention {
                described_builds.push(build.as_str());
            }
        }
        described_builds.dedup();
        assert_eq!(described_builds, [DESCRIBED_COMMIT]);
    }
}

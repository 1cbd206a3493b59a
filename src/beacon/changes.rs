//! Asks git which files and lines a contributor has changed in a Beacon checkout.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use super::BeaconProgram;
use super::checkout::{BeaconCheckout, split_path_list};
use super::inputs::may_be_source;
use crate::base::file::{decoding_reader, read_text};
use crate::format::coverage::{
    ChangedFileRole, ChangedSourceFile, DiffHunk, GoSourceFile, GoSourceTree, SourceChange,
};

/// The folder of a checkout that holds its scenarios, and no part of Beacon's binaries.
const TEST_TOOLING_FOLDER: &str = "beacon-sandbox/";

/// The names of the files that say how all the code of a program is built.
const BUILD_SETTING_FILES: [&str; 4] = ["go.mod", "go.sum", "Makefile", "builder.yaml"];

/// The files that differ between a base commit and the sources under test.
#[derive(Clone, Debug)]
pub struct CheckoutChanges {
    pub checkout: BeaconCheckout,
    /// The commit that the sources are compared with.
    pub base: String,
    /// The commit under test, or `None` for the work tree with its uncommitted changes.
    tip: Option<String>,
    /// The changed files, relative to the checkout. Documentation and Beacon's own tests are left
    /// out.
    pub files: Vec<String>,
    /// The files that were left out. One of them matters only if a program embeds it.
    documents: Vec<String>,
}

impl CheckoutChanges {
    /// Returns the changes since `tip` left the main branch, or `None` if git cannot list them. A
    /// `tip` of `None` means the work tree.
    pub fn since_branch_point(checkout: &BeaconCheckout, tip: Option<&str>) -> Option<Self> {
        let base = checkout.branch_point(tip.unwrap_or("HEAD"))?;
        Self::since(checkout, base, tip)
    }

    /// Returns the changes from the commit `base` to `tip`, or `None` if git cannot list them. A
    /// `tip` of `None` means the work tree.
    pub fn since(checkout: &BeaconCheckout, base: String, tip: Option<&str>) -> Option<Self> {
        let all_files = match tip {
            Some(tip) => {
                let output = checkout.run_git_diff(&["--name-only", "-z", &base, tip, "--"])?;
                split_path_list(&output)
            }
            None => checkout.files_changed_since(&base)?,
        };
        let (documents, files) = all_files
            .into_iter()
            .partition(|file| is_documentation_or_test(file));

        Some(Self {
            checkout: checkout.clone(),
            base,
            tip: tip.map(str::to_owned),
            files,
            documents,
        })
    }

    /// Returns the changes to the files at these absolute paths alone. One that is the same as in the
    /// base has no hunks. Returns `None` if a path is no source, such as a binary that was built.
    pub fn limited_to(self, paths: &BTreeSet<PathBuf>) -> Option<Self> {
        let mut files = Vec::new();
        for path in paths {
            let file = path.strip_prefix(&self.checkout.root).ok()?.to_str()?;
            let is_source = BeaconProgram::BOTH
                .iter()
                .any(|program| may_be_source(*program, file));
            if !is_source && !self.files.iter().any(|changed| changed == file) {
                return None;
            }
            files.push(file.to_owned());
        }
        Some(Self {
            files,
            documents: Vec::new(),
            ..self
        })
    }

    /// Returns the id of the commit under test, or `None` for the work tree.
    pub fn tip(&self) -> Option<&str> {
        self.tip.as_deref()
    }

    /// Reads the Go code on both sides of the change, and finds what differs in each file.
    pub fn read_source_change(&self) -> SourceChange {
        let (base_tree, tree) = rayon::join(
            || self.checkout.read_go_sources(Some(&self.base)),
            || self.checkout.read_go_sources(self.tip()),
        );
        let mut change = SourceChange {
            files: Vec::new(),
            base_tree,
            tree,
        };
        for path in self.files.iter().chain(&self.documents) {
            let role = find_role(path, &change);
            if role == ChangedFileRole::Embedded || !self.documents.contains(path) {
                change.files.push(ChangedSourceFile {
                    path: path.clone(),
                    hunks: self.read_hunks(path, &role, &change),
                    role,
                });
            }
        }
        self.leave_out_originals_of_embedded_files(&mut change.files);
        change
    }

    fn read_hunks(
        &self,
        path: &str,
        role: &ChangedFileRole,
        change: &SourceChange,
    ) -> Vec<DiffHunk> {
        if *role != ChangedFileRole::GoCode {
            return Vec::new();
        }
        // Git has no diff for a file that it does not track.
        if let (None, Some(new_file)) = (change.base_tree.file(path), change.tree.file(path)) {
            return vec![DiffHunk::whole_file(new_file)];
        }
        let mut arguments = vec!["--unified=0", "--inter-hunk-context=0", &self.base];
        arguments.extend(self.tip());
        arguments.extend(["--", path]);
        DiffHunk::parse_all(&self.checkout.run_git_diff(&arguments).unwrap_or_default())
    }

    /// Go embeds only files in a package's own folder, so Beacon keeps a copy of each plugin there.
    /// The copy stands for both.
    fn leave_out_originals_of_embedded_files(&self, files: &mut Vec<ChangedSourceFile>) {
        let embedded_texts: Vec<String> = files
            .iter()
            .filter(|file| file.role == ChangedFileRole::Embedded)
            .filter_map(|file| self.read_tested_file(&file.path))
            .collect();
        files.retain(|file| {
            file.role != ChangedFileRole::OutsideBuild
                || embedded_texts.is_empty()
                || self
                    .read_tested_file(&file.path)
                    .is_none_or(|text| !embedded_texts.contains(&text))
        });
    }

    /// Returns a file's text in the sources under test, or `None` if it is deleted or unreadable.
    pub fn read_tested_file(&self, path: &str) -> Option<String> {
        match &self.tip {
            Some(tip) => self.read_committed_file(tip, path),
            None => read_text(&self.checkout.root.join(path)).ok(),
        }
    }

    /// Returns a file's text in the base commit, or `None` if that lacks it.
    pub fn read_base_file(&self, path: &str) -> Option<String> {
        self.read_committed_file(&self.base, path)
    }

    fn read_committed_file(&self, commit: &str, path: &str) -> Option<String> {
        let object = format!("{commit}:{path}");
        let output = self
            .checkout
            .git_command(&["cat-file", "blob", &object])
            .output()
            .ok()?;
        if !output.status.success() {
            return None;
        }
        std::io::read_to_string(decoding_reader(output.stdout.as_slice())).ok()
    }
}

impl BeaconCheckout {
    /// Returns the Go files of a commit, or for `None` those of the work tree. Tests and the test
    /// tooling are left out. The tree is empty if git fails.
    pub fn read_go_sources(&self, commit: Option<&str>) -> GoSourceTree {
        let excluded_tooling = format!(":!{TEST_TOOLING_FOLDER}");
        let files = self.read_files(commit, &["*.go", ":!*_test.go", &excluded_tooling]);
        let go_files = files
            .into_iter()
            .map(|(path, lines)| (path, GoSourceFile::new(lines)));
        GoSourceTree::new(go_files.collect())
    }

    /// Returns the lines of each file that git's `pathspecs` match, in a commit or for `None` in the
    /// work tree. The result is empty if git fails.
    pub fn read_files(
        &self,
        commit: Option<&str>,
        pathspecs: &[&str],
    ) -> BTreeMap<String, Vec<String>> {
        let mut arguments = vec![
            "grep",
            "--null",
            "--no-color",
            "--no-column",
            "--no-line-number",
            "--text",
        ];
        if commit.is_none() {
            arguments.push("--untracked");
        }
        arguments.extend(["-e", ""]);
        arguments.extend(commit);
        arguments.push("--");
        arguments.extend(pathspecs);
        let output = self.run_git(&arguments).unwrap_or_default();

        // Each line is a path, a NUL and a line of that file. A commit's id goes before the path.
        let prefix = commit
            .map(|commit| format!("{commit}:"))
            .unwrap_or_default();
        let mut lines_by_path: BTreeMap<&str, Vec<String>> = BTreeMap::new();
        for (path, text) in output.lines().filter_map(|line| line.split_once('\0')) {
            let path = path.strip_prefix(&prefix).unwrap_or(path);
            lines_by_path.entry(path).or_default().push(text.to_owned());
        }
        let files = lines_by_path.into_iter();
        files
            .map(|(path, lines)| (path.to_owned(), lines))
            .collect()
    }
}

fn find_role(path: &str, change: &SourceChange) -> ChangedFileRole {
    let file_name = path.rsplit('/').next().unwrap_or(path);
    let trees = [&change.tree, &change.base_tree];
    let is_source = BeaconProgram::BOTH
        .iter()
        .any(|program| may_be_source(*program, path));

    if is_test_tooling(path) {
        ChangedFileRole::TestTooling
    } else if trees.iter().any(|tree| !tree.embedders_of(path).is_empty()) {
        ChangedFileRole::Embedded
    } else if trees.iter().any(|tree| tree.file(path).is_some()) {
        ChangedFileRole::GoCode
    } else if path.starts_with("rules/")
        && let Some(id) = file_name.strip_suffix(".rule.yaml")
    {
        ChangedFileRole::ThreatRule(id.to_owned())
    } else if path == "go.work" || (is_source && BUILD_SETTING_FILES.contains(&file_name)) {
        ChangedFileRole::BuildSetting
    } else if is_source {
        ChangedFileRole::OtherSource
    } else {
        ChangedFileRole::OutsideBuild
    }
}

/// Whether a file is a scenario, a gap, a mapping or part of the Go version of this tool.
pub fn is_test_tooling(path: &str) -> bool {
    path.starts_with(TEST_TOOLING_FOLDER) || path.starts_with("scenarios/")
}

/// Whether a file is documentation, a test of Beacon's own, or a workflow of its repository.
fn is_documentation_or_test(path: &str) -> bool {
    let suffixes = [".md", ".mdx", "_test.go", ".test.ts"];
    let folders = ["docs/", ".github/"];
    suffixes.iter().any(|suffix| path.ends_with(suffix))
        || folders.iter().any(|folder| path.starts_with(folder))
        || path.contains("/testdata/")
}

//! Asks git which files and lines a contributor has changed in a Beacon checkout.

use super::checkout::{BeaconCheckout, split_path_list};
use crate::format::coverage::ChangedSourceFile;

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
        let mut files = match tip {
            Some(tip) => {
                let output = checkout.run_git_diff(&["--name-only", "-z", &base, tip, "--"])?;
                split_path_list(&output)
            }
            None => checkout.files_changed_since(&base)?,
        };
        files.retain(|file| !is_documentation_or_test(file));

        Some(Self {
            checkout: checkout.clone(),
            base,
            tip: tip.map(str::to_owned),
            files,
        })
    }

    /// Returns each changed file with its changed lines, as they are in the sources under test. A
    /// file that is not Go code, or can no longer be read, is returned without any lines.
    pub fn read_changed_lines(&self) -> Vec<ChangedSourceFile> {
        self.files
            .iter()
            .map(|path| self.read_changed_file(path))
            .collect()
    }

    fn read_changed_file(&self, path: &str) -> ChangedSourceFile {
        if path.ends_with(".go")
            && let Some(source) = self.read_source(path)
        {
            let diff = self.read_diff(path).unwrap_or_default();
            return ChangedSourceFile::from_go_diff(path, &source, &diff);
        }
        ChangedSourceFile::without_go_source(path)
    }

    /// Returns a file's text in the sources under test, or `None` if it is deleted or unreadable.
    fn read_source(&self, path: &str) -> Option<String> {
        match &self.tip {
            Some(tip) => {
                let object = format!("{tip}:{path}");
                self.checkout.run_git(&["cat-file", "blob", &object])
            }
            None => std::fs::read_to_string(self.checkout.root.join(path)).ok(),
        }
    }

    /// Returns one file's diff with no lines of context, or `None` if git fails.
    fn read_diff(&self, path: &str) -> Option<String> {
        let mut arguments = vec!["--unified=0", "--inter-hunk-context=0", &self.base];
        if let Some(tip) = &self.tip {
            arguments.push(tip);
        }
        arguments.extend(["--", path]);
        self.checkout.run_git_diff(&arguments)
    }
}

fn is_documentation_or_test(path: &str) -> bool {
    let suffixes = [".md", ".mdx", "_test.go"];
    suffixes.iter().any(|suffix| path.ends_with(suffix)) || path.contains("/testdata/")
}

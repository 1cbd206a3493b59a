//! What a contributor has changed in a checkout.

use super::checkout::BeaconCheckout;
use crate::format::coverage::ChangedSourceFile;

/// The files that differ between a base and the sources under test, documents and Beacon's own tests aside.
#[derive(Clone, Debug)]
pub struct CheckoutChanges {
    pub checkout: BeaconCheckout,
    /// A commit.
    pub base: String,
    /// The commit under test; `None` for the work tree.
    tip: Option<String>,
    pub files: Vec<String>,
}

impl CheckoutChanges {
    /// Since the branch point, committed or not. `None` if git cannot tell.
    pub fn since_branch_point(checkout: &BeaconCheckout, tip: Option<&str>) -> Option<Self> {
        Self::since(checkout, checkout.branch_point(tip.unwrap_or("HEAD"))?, tip)
    }

    pub fn since(checkout: &BeaconCheckout, base: String, tip: Option<&str>) -> Option<Self> {
        let mut files = match tip {
            Some(tip) => checkout
                .run_git_diff(&["--name-only", "-z", &base, tip, "--"])?
                .split_terminator('\0')
                .map(str::to_owned)
                .collect(),
            None => checkout.files_changed_since(&base)?,
        };
        let is_aside = |file: &str| {
            [".md", ".mdx", "_test.go"]
                .iter()
                .any(|end| file.ends_with(end))
                || file.contains("/testdata/")
        };
        files.retain(|file| !is_aside(file));
        Some(Self {
            checkout: checkout.clone(),
            base,
            tip: tip.map(str::to_owned),
            files,
        })
    }

    /// Each file with its changed lines, as they are now.
    pub fn read_changed_lines(&self) -> Vec<ChangedSourceFile> {
        let of_go = |path: &str| {
            let text = match &self.tip {
                Some(tip) => {
                    self.checkout
                        .run_git(&["cat-file", "blob", &format!("{tip}:{path}")])?
                }
                None => std::fs::read_to_string(self.checkout.root.join(path)).ok()?,
            };
            let sides = [
                Some("--unified=0"),
                Some("--inter-hunk-context=0"),
                Some(&self.base),
                self.tip.as_deref(),
                Some("--"),
                Some(path),
            ];
            let diff = self
                .checkout
                .run_git_diff(&sides.into_iter().flatten().collect::<Vec<_>>());
            Some(ChangedSourceFile::from_go_diff(
                path,
                &text,
                &diff.unwrap_or_default(),
            ))
        };
        let read = |path: &String| {
            path.ends_with(".go")
                .then(|| of_go(path))
                .flatten()
                .unwrap_or_else(|| ChangedSourceFile::without_go_source(path))
        };
        self.files.iter().map(read).collect()
    }
}

//! Finds out which commit one of Beacon's published releases was built from.

use std::path::Path;

use super::checkout::{DESCRIBED_COMMIT, short_commit_id};

/// The tag of the release that was built from [`DESCRIBED_COMMIT`].
const DESCRIBED_RELEASE: &str = "v1.2.2";

/// Go keeps a program's build settings in it as text. This matches the two that name a commit: Go's
/// own, and the linker flag that Beacon is built with.
const COMMIT_SETTING_PATTERN: &str = r"(?:\tvcs\.revision|/version\.GitCommit)=([0-9a-f]{7,40})";

/// A release's tag, and its commit.
#[derive(Clone, Debug)]
pub(super) struct ReleaseIdentity {
    pub tag: String,
    /// The abbreviated id of the commit, or `None` if neither the program nor the tag tells it.
    pub commit: Option<String>,
}

impl ReleaseIdentity {
    /// Identifies the release with this tag, whose `beacon` program is at `cli_path`.
    pub fn read(tag: String, cli_path: &Path) -> Self {
        let program = std::fs::read(cli_path).unwrap_or_default();
        let commit = find_commit(&tag, &program).map(|id| short_commit_id(id).to_owned());
        Self { tag, commit }
    }
}

fn find_commit<'a>(tag: &str, program: &'a [u8]) -> Option<&'a str> {
    let pattern = regex::bytes::Regex::new(COMMIT_SETTING_PATTERN).ok()?;
    match pattern.captures(program) {
        Some(setting) => str::from_utf8(setting.get(1)?.as_bytes()).ok(),
        None => (tag == DESCRIBED_RELEASE).then_some(DESCRIBED_COMMIT),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_program_names_its_commit_and_the_tag_is_the_fallback() {
        let program = b"\xffbuild\t-ldflags=\"-X a/internal/version.GitCommit=654e1984 -X b\"";
        assert_eq!(find_commit("v1.2.2", program), Some("654e1984"));
        assert_eq!(find_commit("v1.2.2", b"script"), Some(DESCRIBED_COMMIT));
        assert_eq!(find_commit("v1.3.60", b"script"), None);
    }
}

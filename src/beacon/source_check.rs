//! Checks that a collector binary was compiled from the source tree that we expect.
//!
//! The collector's generated `go.mod` names Beacon's exporter (the Go module that writes the log)
//! by an absolute path, so a build in a copy of a checkout can silently compile the original's
//! sources. Go records that path in the binary, where this module looks for it.

use std::path::Path;

use memchr::memmem;

/// Go embeds a list of modules in each binary. If a module was replaced by a local folder, the list
/// has a line with `=>`, a tab and that folder. These bytes start such a line. The final slash is
/// the first character of the folder's path, so only absolute paths match.
const REPLACEMENT_LINE_START: &[u8] = b"\n=>\t/";

/// What a collector binary reveals about the folder that it was compiled from.
#[derive(Debug, PartialEq, Eq)]
pub enum CollectorSourceCheck {
    /// The binary mentions the expected tree, and none of Beacon's modules came from elsewhere.
    ExpectedTree,
    /// One of Beacon's modules came from this folder, which is outside the expected tree.
    OtherFolder(String),
    /// The binary holds no evidence either way.
    Unknown,
}

/// Searches the content of a collector binary for the paths of its sources.
pub fn check_collector_sources(binary: &[u8], expected_tree: &Path) -> CollectorSourceCheck {
    for line_offset in memmem::find_iter(binary, REPLACEMENT_LINE_START) {
        let folder = read_replacement_folder(binary, line_offset);
        let is_beacon_module =
            folder.contains("/collector-builder/") || folder.contains("/pkg/asymptoteobserve");
        if is_beacon_module && !Path::new(&folder).starts_with(expected_tree) {
            return CollectorSourceCheck::OtherFolder(folder);
        }
    }

    if memmem::find(binary, expected_tree.as_os_str().as_encoded_bytes()).is_some() {
        CollectorSourceCheck::ExpectedTree
    } else {
        CollectorSourceCheck::Unknown
    }
}

/// Returns the path on the line that has [`REPLACEMENT_LINE_START`] at `line_offset`.
fn read_replacement_folder(binary: &[u8], line_offset: usize) -> String {
    // The last byte of the marker is the slash with which the path starts.
    let path_offset = line_offset + REPLACEMENT_LINE_START.len() - 1;
    let mut fields = binary[path_offset..].split(|byte| b"\t\n".contains(byte));
    String::from_utf8_lossy(fields.next().unwrap_or_default()).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Checks a made-up binary whose modules came from `folders` against the tree `/cache/tree`.
    fn check_modules_from(folders: &[&str]) -> CollectorSourceCheck {
        let build_info: String = folders
            .iter()
            .map(|folder| format!("dep\tm\tv0\n=>\t{folder}\t(devel)\t\n"))
            .collect();
        check_collector_sources(build_info.as_bytes(), Path::new("/cache/tree"))
    }

    #[test]
    fn the_tree_is_confirmed_only_if_it_is_named_and_no_module_is_outside_it() {
        let inside = "/cache/tree/collector-builder/exporter";
        let relative = "../../../pkg/asymptoteobserve";
        let outside = "/home/me/beacon/pkg/asymptoteobserve";
        assert_eq!(
            check_modules_from(&[inside, relative]),
            CollectorSourceCheck::ExpectedTree
        );
        assert_eq!(
            check_modules_from(&[relative]),
            CollectorSourceCheck::Unknown
        );
        assert_eq!(
            check_modules_from(&[inside, outside]),
            CollectorSourceCheck::OtherFolder(outside.into())
        );
    }
}

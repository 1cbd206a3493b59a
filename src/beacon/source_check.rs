//! Proving that a collector was compiled from the sources that it was asked to be.
//!
//! Its generated `go.mod` names the exporter by an absolute path, and Go copies that into the binary.

use std::path::Path;

use memchr::memmem;

/// What a binary says of its sources.
#[derive(Debug, PartialEq, Eq)]
pub enum CollectorSourceCheck {
    ExpectedTree,
    /// It was compiled from this folder.
    OtherFolder(String),
    Unknown,
}

pub fn check_collector_sources(binary: &[u8], tree: &Path) -> CollectorSourceCheck {
    const REPLACEMENT: &[u8] = b"\n=>\t/";
    let folder_at = |at: usize| {
        let path = binary[at + REPLACEMENT.len() - 1..]
            .split(|byte| b"\t\n".contains(byte))
            .next();
        String::from_utf8_lossy(path.unwrap_or_default()).into_owned()
    };
    let is_beacons = |folder: &String| {
        folder.contains("/collector-builder/") || folder.contains("/pkg/asymptoteobserve")
    };
    let folders: Vec<String> = memmem::find_iter(binary, REPLACEMENT)
        .map(folder_at)
        .filter(is_beacons)
        .collect();
    match folders
        .into_iter()
        .find(|folder| !Path::new(folder).starts_with(tree))
    {
        Some(foreign) => CollectorSourceCheck::OtherFolder(foreign),
        None if memmem::find(binary, tree.as_os_str().as_encoded_bytes()).is_some() => {
            CollectorSourceCheck::ExpectedTree
        }
        None => CollectorSourceCheck::Unknown,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_module_from_another_folder_spoils_the_proof() {
        let proof = |folders: &[&str]| {
            let info: String = folders
                .iter()
                .map(|folder| format!("dep\tm\tv0\n=>\t{folder}\t(devel)\t\n"))
                .collect();
            check_collector_sources(info.as_bytes(), Path::new("/cache/tree"))
        };
        assert_eq!(
            proof(&[
                "/cache/tree/collector-builder/exporter",
                "../../../pkg/asymptoteobserve"
            ]),
            CollectorSourceCheck::ExpectedTree
        );
        assert_eq!(
            proof(&["../../../pkg/asymptoteobserve"]),
            CollectorSourceCheck::Unknown
        );
        let foreign = "/home/me/beacon/pkg/asymptoteobserve";
        assert_eq!(
            proof(&["/cache/tree/collector-builder/exporter", foreign]),
            CollectorSourceCheck::OtherFolder(foreign.into())
        );
    }
}

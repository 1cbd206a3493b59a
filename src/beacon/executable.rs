//! Whether a file can run in a guest, told from its first bytes.

use std::io::Read;
use std::path::Path;

use crate::base::error::{ErrorContext, Result, UserError};
use crate::guest::provider::CpuArchitecture;

/// What it is instead, if it is not a Linux program for `arch`. A script will do, as a wrapper.
fn mismatch(head: &[u8], arch: CpuArchitecture) -> Option<&'static str> {
    match head {
        [] => Some("empty"),
        [b'#', b'!', ..] => None,
        [0x7f, b'E', b'L', b'F', ..] => match (head.get(18..20), arch) {
            (Some([0x3e, 0]), CpuArchitecture::Amd64)
            | (Some([0xb7, 0]), CpuArchitecture::Arm64) => None,
            (Some([0x3e, 0]), _) => Some("built for amd64"),
            (Some([0xb7, 0]), _) => Some("built for arm64"),
            _ => Some("built for another processor"),
        },
        [0xcf, 0xfa, 0xed, 0xfe, ..] | [0xca, 0xfe, 0xba, 0xbe, ..] => Some("built for macOS"),
        [b'M', b'Z', ..] => Some("built for Windows"),
        _ => Some("not a program"),
    }
}

pub fn require_runnable(path: &Path, arch: CpuArchitecture) -> Result<()> {
    if !path.is_file() {
        return Err(UserError::new(format!("{} is missing", path.display())));
    }
    let mut head = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(20).read_to_end(&mut head))
        .context(format!("cannot read {}", path.display()))?;
    match mismatch(&head, arch) {
        Some(what) => Err(UserError::new(format!(
            "{} is {what}, and the guest runs Linux on {arch}",
            path.display()
        ))),
        None => Ok(()),
    }
}

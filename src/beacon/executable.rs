//! Checks whether a file on the host can run in a Linux guest, by looking at its first bytes.

use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::Path;

use crate::base::error::{ErrorContext, Result, UserError};
use crate::guest::provider::CpuArchitecture;

/// How many bytes are read, which is enough to include [`ELF_MACHINE_FIELD`].
const HEADER_LENGTH: u64 = 20;

/// The position of the field of an ELF header that names the processor.
const ELF_MACHINE_FIELD: Range<usize> = 18..20;
// The values of that field, in little-endian order.
const ELF_MACHINE_AMD64: &[u8] = &[0x3e, 0];
const ELF_MACHINE_ARM64: &[u8] = &[0xb7, 0];

/// Fails unless the file is a Linux program for `arch`, or a script, which may wrap such a program.
pub fn require_runnable(path: &Path, arch: CpuArchitecture) -> Result<()> {
    if !path.is_file() {
        return Err(UserError::new(format!("{} is missing", path.display())));
    }

    let mut header = Vec::new();
    File::open(path)
        .and_then(|file| file.take(HEADER_LENGTH).read_to_end(&mut header))
        .context(format!("cannot read {}", path.display()))?;

    if let Some(description) = describe_if_unrunnable(&header, arch) {
        return Err(UserError::new(format!(
            "{} is {description}, and the guest runs Linux on {arch}",
            path.display()
        )));
    }
    Ok(())
}

/// Returns what kind of file starts with `header`, as words that complete "the file is ...".
/// Returns `None` if the file can run on Linux on `arch`.
fn describe_if_unrunnable(header: &[u8], arch: CpuArchitecture) -> Option<&'static str> {
    match header {
        [] => Some("empty"),
        [b'#', b'!', ..] => None,
        [0x7f, b'E', b'L', b'F', ..] => match header.get(ELF_MACHINE_FIELD) {
            Some(ELF_MACHINE_AMD64) if arch == CpuArchitecture::Amd64 => None,
            Some(ELF_MACHINE_ARM64) if arch == CpuArchitecture::Arm64 => None,
            Some(ELF_MACHINE_AMD64) => Some("built for amd64"),
            Some(ELF_MACHINE_ARM64) => Some("built for arm64"),
            _ => Some("built for another processor"),
        },
        // These are the magic numbers of a 64-bit Mach-O file and of a universal binary.
        [0xcf, 0xfa, 0xed, 0xfe, ..] | [0xca, 0xfe, 0xba, 0xbe, ..] => Some("built for macOS"),
        [b'M', b'Z', ..] => Some("built for Windows"),
        _ => Some("not a program"),
    }
}

//! Reads and writes the JSON files of a saved run.

use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::base::error::{ErrorContext, Result};
use crate::base::file::read_text_up_to;
use crate::base::host::write_atomically;
use crate::format::record::json::replace_lone_surrogates;

/// The size of the largest JSON file that is read. `scan.json` holds whole events, so it can be
/// big.
pub const MAX_JSON_BYTES: u64 = 64 << 20;

/// Reads and parses a JSON file. Returns `None` if the file does not exist, and fails if it exists
/// but is unreadable, too large or not a valid `T`.
pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let text = match read_text_up_to(path, MAX_JSON_BYTES) {
        Ok(text) => text,
        Err(_) if !path.exists() => return Ok(None),
        Err(error) => return Err(error.into()),
    };
    let document = serde_json::from_str(&replace_lone_surrogates(&text))
        .context(format!("{} is damaged", path.display()))?;
    Ok(Some(document))
}

/// Writes indented JSON with a final newline. Any existing file is replaced atomically.
pub fn write_json(path: &Path, document: &impl Serialize) -> Result<()> {
    let mut bytes =
        serde_json::to_vec_pretty(document).context(format!("cannot encode {}", path.display()))?;
    bytes.push(b'\n');
    write_atomically(path, &bytes)
}

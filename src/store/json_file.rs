//! Reading and writing a run's JSON files.

use std::path::Path;

use serde::de::DeserializeOwned;

use crate::base::error::{ErrorContext, Result};
use crate::base::file::read_text_up_to;
use crate::base::host::write_atomically;

/// The largest JSON file of a run. `scan.json` holds whole events, so it can be big.
pub const MAX_JSON_BYTES: u64 = 64 << 20;

/// `None` if there is no such file.
pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let text = match read_text_up_to(path, MAX_JSON_BYTES) {
        Ok(text) => text,
        Err(_) if !path.exists() => return Ok(None),
        Err(flaw) => return Err(flaw.into()),
    };
    serde_json::from_str(&crate::format::record::json::replace_lone_surrogates(&text))
        .map(Some)
        .context(format!("{} is damaged", path.display()))
}

pub fn write_json(path: &Path, document: &impl serde::Serialize) -> Result<()> {
    let mut bytes =
        serde_json::to_vec_pretty(document).context(format!("cannot encode {}", path.display()))?;
    bytes.push(b'\n');
    write_atomically(path, &bytes)
}

//! Fetches Beacon's event log from a guest (the disposable Linux machine of a run), including the
//! older parts that Beacon has rotated into other files.

use futures_util::future::try_join_all;

use crate::base::error::{Result, UserError};
use crate::format::record::json::replace_lone_surrogates;
use crate::format::record::logged::LoggedEvent;
use crate::guest::provider::GuestConnection;

/// How many rotated files are looked for. They are named `LOG.1` (the newest) to `LOG.5`.
const MAX_ROTATED_FILES: u8 = 5;

/// The size at which a log file is refused. Beacon rotates at 10 MiB, so no healthy log is near it.
const MAX_FILE_BYTES: usize = 256 << 20;

/// Returns the whole log at `path`: the rotated files, oldest first, and then the live file. A log
/// that does not exist is returned as empty.
pub async fn collect(guest: &GuestConnection, path: &str) -> Result<Vec<u8>> {
    let mut file_paths: Vec<String> = (1..=MAX_ROTATED_FILES)
        .rev()
        .map(|number| format!("{path}.{number}"))
        .collect();
    file_paths.push(path.to_owned());
    let reads = file_paths
        .iter()
        .map(|file_path| guest.read_file(file_path, MAX_FILE_BYTES));
    let contents = try_join_all(reads).await?;

    let mut log = Vec::new();
    for content in contents.into_iter().flatten() {
        if content.len() >= MAX_FILE_BYTES {
            return Err(UserError::new(format!("{path} is over 256 MiB")).with_fix(
                "look for an endless loop in the scenario, or in the code of Beacon that \
                    writes the log",
            ));
        }
        // An unfinished last line must not run into the first line of the next file.
        if !log.is_empty() && !log.ends_with(b"\n") {
            log.push(b'\n');
        }
        log.extend(content);
    }
    Ok(log)
}

/// Whether Beacon has rotated the log at `path` at least once.
pub async fn was_rotated(guest: &GuestConnection, path: &str) -> Result<bool> {
    // Only the file's existence matters, so one byte is read.
    let newest_rotated_file = guest.read_file(&format!("{path}.1"), 1).await?;
    Ok(newest_rotated_file.is_some())
}

/// Whether a line of the log is an event that the collector made from the agent's OpenTelemetry
/// (OTLP) data, and not one that Beacon's hooks wrote.
///
/// Such an event has the field `raw.otel_signal`, unless it was so large that Beacon dropped `raw`.
pub fn is_otlp_event(line: &str) -> bool {
    LoggedEvent::parse(&replace_lone_surrogates(line)).is_ok_and(|event| {
        event.is_populated("raw.otel_signal") || event.is_truncated_otlp_record()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hook_events_are_not_otlp_even_if_truncated_or_quoting_otlp_fields() {
        let collector_events = [
            r#"{"raw":{"otel_signal":"logs"}}"#,
            r#"{"field_truncated":true,"message":"an_agent.tool_result","session":{"id":"s"}}"#,
        ];
        let hook_events = [
            r#"{"field_truncated":true,"message":"Shell command executed","session":{"working_directory":"/w"}}"#,
            r#"{"raw":{"input":{"otel_signal":"logs","field_truncated":true}}}"#,
        ];
        assert_eq!(collector_events.map(is_otlp_event), [true; 2]);
        assert_eq!(hook_events.map(is_otlp_event), [false; 2]);
    }
}

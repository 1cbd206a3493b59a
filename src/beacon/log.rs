//! Beacon's log, fetched from a guest.

use futures_util::future::try_join_all;

use crate::base::error::{Result, UserError};
use crate::format::record::json::replace_lone_surrogates;
use crate::format::record::logged::LoggedEvent;
use crate::guest::provider::Guest;

const ARCHIVES: u8 = 5;
/// Beacon rotates at 10 MiB.
const LARGEST_FILE: usize = 256 << 20;

/// The rotated files, oldest first, and then the live one.
pub async fn collect(guest: &Guest, path: &str) -> Result<Vec<u8>> {
    let files = (1..=ARCHIVES)
        .rev()
        .map(|number| format!("{path}.{number}"))
        .chain([path.to_owned()]);
    let parts =
        try_join_all(files.map(async |file| guest.read_file(&file, LARGEST_FILE).await)).await?;
    let mut log = Vec::new();
    for part in parts.into_iter().flatten() {
        if part.len() >= LARGEST_FILE {
            return Err(UserError::new(format!("{path} is over 256 MiB"))
                .with_fix("look for a loop in the scenario or in Beacon's writer"));
        }
        log.extend(
            log.last()
                .is_some_and(|last| *last != b'\n')
                .then_some(b'\n'),
        );
        log.extend(part);
    }
    Ok(log)
}

pub async fn was_rotated(guest: &Guest, path: &str) -> Result<bool> {
    Ok(guest.read_file(&format!("{path}.1"), 1).await?.is_some())
}

/// Hooks write to the log too.
pub fn is_otlp_event(line: &str) -> bool {
    LoggedEvent::parse(&replace_lone_surrogates(line)).is_ok_and(|event| {
        event.is_populated("raw.otel_signal") || event.is_truncated_otlp_record()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hooks_event_is_not_counted_as_otlp_whatever_it_has_lost_or_quotes() {
        let of_collector = [
            r#"{"raw":{"otel_signal":"logs"}}"#,
            r#"{"field_truncated":true,"message":"an_agent.tool_result","session":{"id":"s"}}"#,
        ];
        let of_hook = [
            r#"{"field_truncated":true,"message":"Shell command executed","session":{"working_directory":"/w"}}"#,
            r#"{"raw":{"input":{"otel_signal":"logs","field_truncated":true}}}"#,
        ];
        assert_eq!(of_collector.map(is_otlp_event), [true; 2]);
        assert_eq!(of_hook.map(is_otlp_event), [false; 2]);
    }
}

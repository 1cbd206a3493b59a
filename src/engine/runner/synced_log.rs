//! Extends a run's saved log with the events that Beacon reads from the agent's session files
//! during the scenario's `after` steps. Whatever else those steps log, such as an inventory, is
//! left out and is not judged.

use crate::format::record::json::replace_lone_surrogates;
use crate::format::record::logged::LoggedEvent;

/// The log that will be saved. Show it the guest's whole log after each step.
pub struct SyncedLog {
    saved: Vec<u8>,
    /// The guest's log after the previous step.
    last_seen: Vec<u8>,
}

impl SyncedLog {
    /// Starts from the log as it was at the end of the session.
    pub fn new(session_log: &[u8]) -> Self {
        Self {
            saved: session_log.to_vec(),
            last_seen: session_log.to_vec(),
        }
    }

    /// Adds everything that a sync has appended, and returns the number of its first line.
    ///
    /// If the sync changed or removed earlier lines, the log is saved as the sync left it, so that
    /// the damage is judged. The result is then `None`.
    pub fn add_all_events(&mut self, guest_log: Vec<u8>) -> Option<usize> {
        let mut first_line = None;
        if let Some(appended) = guest_log.strip_prefix(self.last_seen.as_slice()) {
            first_line = Some(self.saved.split_inclusive(|byte| *byte == b'\n').count() + 1);
            self.saved.extend(appended);
        } else {
            self.saved.clone_from(&guest_log);
        }
        self.last_seen = guest_log;
        first_line
    }

    /// Adds those events of any other step that say they are from session files. An install may
    /// read the files too, and then leaves nothing for a later sync.
    pub fn add_marked_events(&mut self, guest_log: Vec<u8>) {
        let appended = guest_log.strip_prefix(self.last_seen.as_slice());
        let appended = String::from_utf8_lossy(appended.unwrap_or_default());
        for line in appended.split_inclusive('\n') {
            let text = replace_lone_surrogates(line);
            if LoggedEvent::parse(&text).is_ok_and(|event| event.is_marked_as_synced()) {
                self.saved.extend(line.as_bytes());
            }
        }
        self.last_seen = guest_log;
    }

    pub fn into_bytes(self) -> Vec<u8> {
        self.saved
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SESSION: &str = "{\"message\":\"session\"}\n";
    const INVENTORY: &str = "{\"message\":\"inventory\"}\n";
    const BACKFILL: &str = "{\"harness\":{\"collection_method\":\"poll\"}}\n";
    const UNMARKED: &str = "not even JSON\n";

    #[test]
    fn all_that_a_sync_logs_is_kept_and_of_other_steps_only_a_backfill() {
        let mut log = SyncedLog::new(SESSION.as_bytes());
        log.add_marked_events([SESSION, INVENTORY, BACKFILL].concat().into());
        let first_line =
            log.add_all_events([SESSION, INVENTORY, BACKFILL, UNMARKED].concat().into());

        assert_eq!(first_line, Some(3));
        assert_eq!(
            log.into_bytes(),
            [SESSION, BACKFILL, UNMARKED].concat().as_bytes()
        );
    }

    #[test]
    fn a_log_that_a_sync_overwrote_is_saved_as_it_was_left() {
        let mut log = SyncedLog::new(SESSION.as_bytes());
        assert_eq!(log.add_all_events(BACKFILL.into()), None);
        assert_eq!(log.into_bytes(), BACKFILL.as_bytes());
    }
}

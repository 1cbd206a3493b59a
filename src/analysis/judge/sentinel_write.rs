//! Checks that Beacon logged the write that created the sentinel file.
//!
//! The sentinel is a file that the scenario tells the agent to write, as proof that it acted. In a
//! run that has no transcript (the agent's own record of its steps), that write is the only thing
//! the agent certainly did.

use super::agent_activity::sentinel_presence;
use super::comparison::NamedCheck;
use super::context::JudgeContext;
use super::ledger::ComparisonLedger;
use super::ledger::findings::{CitedOccurrences, FindingCollector};
use super::quoting::quote;
use crate::base::text::pluralize;
use crate::format::record::logged::LoggedEvent;
use crate::format::scenario::JudgeRule;
use crate::format::scenario::mapping::{ActionMeaning, MappingSet};
use crate::store::LOG;
use crate::store::meta::ObservedFlag;
use crate::store::verdict::EvidenceCitation;

/// Looks through the log for an event that could have written the sentinel file.
pub struct SentinelWriteChecker<'a> {
    mappings: &'a MappingSet,
    /// The sentinel's file name, or `None` if this run does not need the check.
    file_name: Option<String>,
    /// Whether some logged event could have written the sentinel.
    has_possible_write: bool,
    /// The logged writes to files other than the sentinel.
    other_writes: CitedOccurrences,
}

impl<'a> SentinelWriteChecker<'a> {
    /// Creates a checker, which does nothing unless the agent is known to have written the sentinel
    /// and the run has no transcript.
    pub fn new(context: &JudgeContext<'a>) -> Self {
        let is_needed =
            sentinel_presence(context.meta) == ObservedFlag::Yes && context.did.sessions.is_empty();
        let file_name = match &context.scenario.sentinel {
            Some(path) if is_needed => path.rsplit(['/', '\\']).next(),
            _ => None,
        };
        Self {
            mappings: context.mappings,
            file_name: file_name.map(str::to_owned),
            has_possible_write: false,
            other_writes: CitedOccurrences::default(),
        }
    }

    pub fn observe_event(&mut self, line: usize, event: &LoggedEvent<'_>) {
        let Some(file_name) = &self.file_name else {
            return;
        };
        if self.has_possible_write {
            return;
        }
        match self.mappings.meaning_of(event.action()) {
            // A command or an MCP tool can write any file without naming it.
            Some(ActionMeaning::Command | ActionMeaning::Mcp) => self.has_possible_write = true,
            Some(ActionMeaning::Write) => {
                let path = event.text("file.path");
                if path.ends_with(file_name.as_str()) {
                    self.has_possible_write = true;
                } else if !path.is_empty() {
                    self.other_writes.add(|| {
                        EvidenceCitation::at_line(LOG, line, quote(path)).with_field("file.path")
                    });
                }
            }
            _ => {}
        }
    }

    /// Fails the check if the log has file writes, but no event that could have written the
    /// sentinel. A log with no writes at all neither passes nor fails this check.
    pub fn report(&self, ledger: &mut ComparisonLedger<'_>, findings: &mut FindingCollector) {
        let Some(file_name) = &self.file_name else {
            return;
        };
        let check = NamedCheck::new(JudgeRule::Sentinel, "sentinel.write_logged");
        if self.has_possible_write {
            ledger.record_passed_check(check);
            return;
        }
        if !self.other_writes.has_any() {
            return;
        }

        let writes = pluralize(self.other_writes.count, "write");
        let summary =
            format!("the agent wrote {file_name}, and the log has {writes} to other files only");
        if let Some(finding) = ledger.fail_check(check, &summary, findings) {
            finding
                .set_why("No logged command could have written it either, so the write was lost or logged with the wrong path.")
                .add_evidence(self.other_writes.evidence());
        }
    }
}

//! Parses the files of a saved run, and decides for each whether it is complete.
//!
//! A file may be absent because the run was never meant to have it, or because it was lost. The
//! difference matters: a run with a lost or damaged file must never pass.
//!
//! The files were saved by the *runner*, the code that plays a scenario. They say what the agent
//! *did* (by its own output) and what it *sent* to Beacon. The sent telemetry is recorded by the
//! *tap*, which listens on the network between the agent and Beacon.

use std::path::Path;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::citation::EvidenceCitation;
use super::files::{
    AGENT_RESULT, AGENT_SESSIONS, AGENT_STDERR, HOOKS, LOG, OTLP, SCAN, SCENARIO, TRANSCRIPT,
};
use super::meta::{ObservedFlag, RunState, TapState};
use super::saved_run::SavedRun;
use super::upgrade;
use crate::agent::{Agent, ScriptedCalls};
use crate::base::file::read_text;
use crate::base::text::excerpt;
use crate::format::record::agent_output::{AgentFinalReport, AgentOutputItem};
use crate::format::record::did::RunFileLine;
use crate::format::record::hook::{HookPayload, HookRun, ParsedHookCall};
use crate::format::record::json::replace_lone_surrogates;
use crate::format::record::json_lines::{MAX_RECORD_LINE_BYTES, for_each_file_line};
use crate::format::record::otlp::OtlpExport;
use crate::format::record::scan::ScanRuleMatches;
use crate::format::record::{BeaconLog, DidRecord, EvidenceStatus, ReportedEventKind, SentRecord};

/// An OTLP export (one request of telemetry) counts as large if its saved line is longer than this.
/// A gRPC server refuses messages over 4 MiB by default, so a known fault can be limited to the
/// entries of large exports.
const LARGE_EXPORT_BYTES: usize = 4 << 20;
/// How many of the last lines of the agent's stderr are kept.
const STDERR_TAIL_LINES: usize = 5;
/// The length to which each of those lines is shortened.
const STDERR_EXCERPT_LENGTH: usize = 240;

/// The records of one JSON Lines file, each with the file and line that it came from.
pub type LocatedRecords<T> = Arc<[(RunFileLine, T)]>;

/// As much of one file as could be parsed, and whether that is all there should be.
pub(super) struct ParsedEvidenceFile<T> {
    pub content: T,
    pub status: EvidenceStatus,
}

/// Reads the files of one saved run.
pub(super) struct EvidenceReader<'a> {
    pub run: &'a SavedRun,
    /// The agent that ran, which knows how to parse its own output, telemetry and hook calls.
    pub agent: &'static dyn Agent,
    pub scripted_calls: &'a ScriptedCalls,
}

impl EvidenceReader<'_> {
    /// Adds the agent's transcript to `did`, and returns the transcript's status. If there is no
    /// usable transcript, the agent's final report is read from its own file instead.
    pub fn read_transcript(&self, did: &mut DidRecord) -> EvidenceStatus {
        let status = if self.has_content(TRANSCRIPT) {
            self.read_agent_lines(TRANSCRIPT, did)
        } else if self.has_finished_session() {
            self.missing_file_status(TRANSCRIPT)
        } else {
            EvidenceStatus::NotRequested("the run has no transcript")
        };
        if did.final_report.is_some() {
            return status;
        }

        // Only a session that was cut short may end without the agent's final report.
        let session = &self.run.meta.session;
        if session.timed_out == ObservedFlag::Yes || session.budget_spent == ObservedFlag::Yes {
            return EvidenceStatus::NotRequested("the session was cut short");
        }
        if status.is_complete() {
            let message = format!("{TRANSCRIPT} stops before the session's end");
            return EvidenceStatus::MissingOrDamaged(message);
        }

        did.final_report = self.read_saved_final_report();
        status
    }

    /// Returns the agent's final report from its own file, for a run with no usable transcript.
    fn read_saved_final_report(&self) -> Option<AgentFinalReport> {
        let mut saved_line = self.run.read_json::<Value>(AGENT_RESULT).ok()??;
        upgrade::upgrade_final_report(&mut saved_line, &self.run.meta);
        let parsed_line = self.agent.parse_transcript_line(&saved_line.to_string())?;
        parsed_line.items.into_iter().find_map(|item| match item {
            AgentOutputItem::AnswerEnded(report) => Some(report),
            _ => None,
        })
    }

    /// Adds the lines saved from the agent's own session files to `did`, and returns their status.
    pub fn read_session_files(&self, did: &mut DidRecord) -> EvidenceStatus {
        if self.has_content(AGENT_SESSIONS) {
            self.read_agent_lines(AGENT_SESSIONS, did)
        } else if self.is_listed_as_saved(AGENT_SESSIONS) {
            self.missing_file_status(AGENT_SESSIONS)
        } else {
            EvidenceStatus::NotRequested("the run has none of the agent's session files")
        }
    }

    /// Adds each line of a file that the agent wrote to `did`.
    fn read_agent_lines(&self, file: &'static str, did: &mut DidRecord) -> EvidenceStatus {
        self.read_lines(file, |line, text| {
            let Some(parsed_line) = self.agent.parse_transcript_line(text) else {
                return false;
            };
            let parsed_line = self.scripted_calls.identify_in_line(parsed_line);
            did.add_line(RunFileLine { file, line }, parsed_line);
            true
        })
    }

    /// Reads the telemetry that the tap recorded on its way from the agent to Beacon.
    pub fn read_sent_telemetry(&self) -> ParsedEvidenceFile<SentRecord> {
        let tap = &self.run.meta.tap;
        let mut sent = SentRecord::new(self.agent.record_key_attributes());
        let mut status = match (tap.state, self.has_content(OTLP)) {
            (Some(TapState::Off), _) => {
                EvidenceStatus::NotRequested("telemetry was not recorded (--no-tap)")
            }
            (_, true) => self.read_lines(OTLP, |line, text| {
                let Ok(export) = OtlpExport::parse(text) else {
                    return false;
                };
                self.add_export(line, text.len(), &export, &mut sent);
                true
            }),
            (Some(TapState::On), false) => self.check_absent_telemetry(),
            (None, false) => EvidenceStatus::NotRequested("the run has no record of what was sent"),
        };

        if let Some(error) = &tap.error
            && status.is_complete()
        {
            status = EvidenceStatus::MissingOrDamaged(format!(
                "recording the agent's telemetry failed: {error}"
            ));
        }
        ParsedEvidenceFile {
            content: sent,
            status,
        }
    }

    /// Returns the status for a run that has no recorded telemetry although its tap was on. The
    /// file may have been lost, or the agent may really have sent nothing.
    fn check_absent_telemetry(&self) -> EvidenceStatus {
        if self.is_listed_as_saved(OTLP) || self.run.has_file(OTLP) {
            return self.missing_file_status(OTLP);
        }
        // The runner saves no file when the tap saw nothing, but then Beacon's collector cannot
        // have logged anything either.
        if has_collector_events(&self.run.file_path(LOG)) {
            return EvidenceStatus::MissingOrDamaged(format!(
                "the log has events from the collector, but {OTLP}, the recording of what the \
                 agent sent, is missing"
            ));
        }
        EvidenceStatus::Complete
    }

    /// Adds the entries of one OTLP export, which was saved on `line`, to `sent`. An entry that was
    /// sent before is only counted.
    fn add_export(
        &self,
        line: usize,
        line_bytes: usize,
        export: &OtlpExport,
        sent: &mut SentRecord,
    ) {
        let first_new_index = sent.entries.len();
        // `export.t` is when the tap saw the export. It dates the entries that carry no time.
        let recorded_at = jiff::Timestamp::from_second(export.t as i64).ok();
        for (index_in_export, mut entry) in self.agent.otlp_entries(export).into_iter().enumerate()
        {
            entry.time = entry.time.or(recorded_at);
            let interpreted = self.agent.interpret_any_entry(&entry);
            let interpreted = self.scripted_calls.identify_in_entry(interpreted);
            if let Some(earlier_entry) = sent.add_entry(line, entry, interpreted) {
                earlier_entry.times_sent += 1;
            } else if let Some(new_entry) = sent.entries.last_mut() {
                new_entry.index_in_export = index_in_export;
            }
        }

        for new_entry in &mut sent.entries[first_new_index..] {
            new_entry.is_in_large_export = line_bytes > LARGE_EXPORT_BYTES;
        }
    }

    /// Reads the recorded calls of Beacon's hooks.
    pub fn read_hook_calls(&self) -> ParsedEvidenceFile<Vec<ParsedHookCall>> {
        let mut calls = Vec::new();
        let status = if self.run.meta.tap.hooks != ObservedFlag::Yes {
            EvidenceStatus::NotRequested("the run did not record hook calls")
        } else if self.has_content(HOOKS) {
            self.read_lines(HOOKS, |line, text| {
                let Ok(hook_run) = serde_json::from_str(text) else {
                    return false;
                };
                self.add_hook_run(line, &hook_run, &mut calls);
                true
            })
        } else if self.is_listed_as_saved(HOOKS) {
            self.missing_file_status(HOOKS)
        } else {
            // No hook was called.
            EvidenceStatus::Complete
        };
        ParsedEvidenceFile {
            content: calls,
            status,
        }
    }

    /// Tells `did` what the model asked for, where the agent reports a call only as a plugin has
    /// rewritten it. A hook that ran before the plugin was given the call as it was scripted.
    pub fn add_requested_calls(&self, hook_calls: &[ParsedHookCall], did: &mut DidRecord) {
        for ParsedHookCall { payload, .. } in hook_calls {
            if payload.kind == Some(ReportedEventKind::HookBefore)
                && let Some(id) = &payload.call_id
                && let Some((tool, input)) = &payload.call
                && self.scripted_calls.has_call(&tool.name, input)
            {
                did.set_requested_call(id, tool, input);
            }
        }
    }

    /// Adds one item to `calls` for each event that a single run of a hook reports.
    fn add_hook_run(&self, line: usize, hook_run: &HookRun, calls: &mut Vec<ParsedHookCall>) {
        // In a stand-in run no agent ran, and Beacon's hooks were given prepared payloads. Those
        // are in another agent's format, so `self.agent` cannot parse them.
        let mut payload = if self.run.meta.setup.stand_in.is_some() {
            HookPayload::default()
        } else {
            self.scripted_calls
                .identify_in_hook(self.agent.parse_hook_run(hook_run))
        };
        let additional_payloads = std::mem::take(&mut payload.additional_events);

        let to_call = |payload| ParsedHookCall {
            line,
            payload,
            run: hook_run.clone(),
        };
        calls.push(to_call(payload));
        calls.extend(additional_payloads.into_iter().map(to_call));
    }

    /// Reads a file with one JSON record on each line. The runner saves such a file only when it
    /// has a record to put in it.
    pub fn read_records<T: DeserializeOwned>(
        &self,
        file: &'static str,
    ) -> ParsedEvidenceFile<LocatedRecords<T>> {
        let mut records = Vec::new();
        let status = if self.has_content(file) {
            self.read_lines(file, |line, text| {
                let Ok(record) = serde_json::from_str(&replace_lone_surrogates(text)) else {
                    return false;
                };
                records.push((RunFileLine { file, line }, record));
                true
            })
        } else if self.is_listed_as_saved(file) {
            self.missing_file_status(file)
        } else {
            EvidenceStatus::NotRequested("the run saved none")
        };
        ParsedEvidenceFile {
            content: records.into(),
            status,
        }
    }

    /// Reads the ids of the threat rules that `beacon scan` reported. The content is `None` if the
    /// scan's output is absent or damaged.
    pub fn read_fired_rules(&self) -> ParsedEvidenceFile<Option<Vec<String>>> {
        let meta = &self.run.meta;
        let was_scanned = self.has_finished_session()
            && meta.build.tested == ObservedFlag::Yes
            && meta.conduct.scan_error.is_none();

        let mut rule_ids = None;
        let status = match self.run.read_json::<ScanRuleMatches>(SCAN) {
            Ok(Some(matches)) => {
                rule_ids = Some(matches.rule_ids());
                EvidenceStatus::Complete
            }
            Ok(None) if was_scanned => self.missing_file_status(SCAN),
            Ok(None) => EvidenceStatus::NotRequested("the log was not scanned"),
            Err(error) => EvidenceStatus::MissingOrDamaged(error.what),
        };
        ParsedEvidenceFile {
            content: rule_ids,
            status,
        }
    }

    /// Checks that the copy of the scenario and the agent's final report still exist, if they were
    /// saved.
    pub fn check_other_files(&self) -> EvidenceStatus {
        for file in [SCENARIO, AGENT_RESULT] {
            if self.is_listed_as_saved(file) && !self.has_content(file) {
                return self.missing_file_status(file);
            }
        }
        EvidenceStatus::Complete
    }

    /// Returns the last lines of the agent's stderr, without blank lines and immediate repeats.
    pub fn read_stderr_tail(&self) -> Vec<EvidenceCitation> {
        let text = read_text(&self.run.file_path(AGENT_STDERR)).unwrap_or_default();
        let mut lines: Vec<&str> = text
            .lines()
            .map(str::trim)
            .filter(|line| !line.is_empty())
            .collect();
        lines.dedup();

        let tail_start = lines.len().saturating_sub(STDERR_TAIL_LINES);
        lines[tail_start..]
            .iter()
            .map(|line| format!("{AGENT_STDERR}: {}", excerpt(line, STDERR_EXCERPT_LENGTH)))
            .map(EvidenceCitation::from_note)
            .collect()
    }

    /// Calls `parse_line` with the number and text of each line. The callback returns false for an
    /// invalid line. Reading then goes on, and the status names the first invalid line.
    fn read_lines(
        &self,
        file: &'static str,
        mut parse_line: impl FnMut(usize, &str) -> bool,
    ) -> EvidenceStatus {
        let mut first_damaged_line = None;
        let result = for_each_file_line(&self.run.file_path(file), MAX_RECORD_LINE_BYTES, |line| {
            if !parse_line(line.number, &line.text) {
                first_damaged_line.get_or_insert(line.number);
            }
        });

        if let Err(error) = result {
            return EvidenceStatus::MissingOrDamaged(error.what);
        }
        match first_damaged_line {
            Some(line) => EvidenceStatus::MissingOrDamaged(format!("{file}:{line} is damaged")),
            None => EvidenceStatus::Complete,
        }
    }

    /// Whether the runner saw a session through to its end, and so must have saved its files.
    fn has_finished_session(&self) -> bool {
        let meta = &self.run.meta;
        meta.run.state == Some(RunState::Finished)
            && meta.tap.state.is_some()
            && meta.conduct.failure.is_none()
    }

    /// Whether `meta.json` lists the file among those that the run saved.
    fn is_listed_as_saved(&self, file: &str) -> bool {
        self.run.meta.run.evidence.iter().any(|saved| saved == file)
    }

    /// Whether the file exists and is not empty.
    fn has_content(&self, file: &str) -> bool {
        let metadata = self.run.file_path(file).metadata();
        metadata.is_ok_and(|metadata| metadata.len() > 0)
    }

    /// Returns the status of a file that should have content, but is empty or absent.
    fn missing_file_status(&self, file: &str) -> EvidenceStatus {
        let state = if self.run.has_file(file) {
            "empty"
        } else {
            "missing"
        };
        EvidenceStatus::MissingOrDamaged(format!("{file} is {state}"))
    }
}

/// Whether the log has an event that Beacon's collector made from OTLP telemetry.
fn has_collector_events(log_path: &Path) -> bool {
    let mut has_event = false;
    // A log that cannot be read counts as having no such event.
    let _ = BeaconLog::File(log_path.to_owned()).for_each_event(|_, parsed| {
        if let Ok(event) = parsed
            && event.is_populated("raw.otel_signal")
        {
            has_event = true;
        }
    });
    has_event
}

//! Reading a saved run into the evidence that the judge goes by.

use std::path::Path;
use std::sync::Arc;

use serde_json::Value;

use super::files::{
    AGENT_RESULT, AGENT_SESSIONS, AGENT_STDERR, COMMANDS, FORWARDED, HOOKS, LOG, OTLP, SCAN,
    SCENARIO, TRANSCRIPT, WRITTEN_FILES,
};
use super::meta::{ObservedFlag, RunMeta, RunState, TapState};
use super::saved_run::SavedRun;
use super::{sent_from_log, upgrade, verdict::EvidenceCitation};
use crate::agent::Agent;
use crate::base::error::Result;
use crate::base::file::read_text;
use crate::format::record::agent_output::{AgentFinalReport, AgentOutputItem};
use crate::format::record::commands::{BeaconCommandRun, BeaconWrittenFile};
use crate::format::record::did::RunFileLine;
use crate::format::record::forwarded::ForwardedRequest;
use crate::format::record::hook::{HookPayload, HookRun, ParsedHookCall};
use crate::format::record::json_lines::{MAX_RECORD_LINE_BYTES, for_each_file_line};
use crate::format::record::otlp::OtlpExport;
use crate::format::record::scan::ScanRuleMatches;
use crate::format::record::telemetry_profile::TelemetryProfile;
use crate::format::record::{BeaconLog, DidRecord, EvidenceCoverage, EvidenceStatus, SentRecord};

const LARGE_EXPORT: usize = 4 << 20;
/// How many of the last lines of the agent's stderr are kept.
const STDERR_LINES: usize = 5;

/// The records of one file, each with its place.
pub type LocatedRecords<T> = Arc<[(RunFileLine, T)]>;

/// All that is known of a run, in types that are the same for every agent.
#[derive(Clone)]
pub struct RunEvidence {
    pub meta: RunMeta,
    /// The agent's name in a sentence, and in Beacon's log.
    pub agent_title: &'static str,
    pub harness: &'static str,
    pub telemetry_profile: &'static TelemetryProfile,
    pub coverage: EvidenceCoverage,
    pub did: Arc<DidRecord>,
    /// What the tap recorded.
    pub sent: Arc<SentRecord>,
    /// What the agent sent to Beacon's hooks.
    pub hook_calls: Arc<[ParsedHookCall]>,
    /// Whether the agent's settings named a hook of Beacon's.
    pub has_installed_hooks: bool,
    /// Where the tap's record is not to be had, what the log itself says in `raw` that it was sent.
    pub sent_from_log: Option<Arc<SentRecord>>,
    pub log: Option<BeaconLog>,
    pub commands: LocatedRecords<BeaconCommandRun>,
    pub written_files: LocatedRecords<BeaconWrittenFile>,
    pub forwarded: LocatedRecords<ForwardedRequest>,
    /// The ids that `beacon scan` reported.
    pub rules_fired: Option<Vec<String>>,
    /// The end of what the agent printed on stderr.
    pub stderr_tail: Vec<EvidenceCitation>,
    /// Secrets in it were replaced, as in an export.
    pub is_masked: bool,
}

impl RunEvidence {
    /// A file that is missing or damaged is noted in the coverage, so that the others are still judged.
    pub fn read(run: &SavedRun) -> Result<Self> {
        let reader = EvidenceReader {
            run,
            agent: run.meta.agent().adapter(),
        };
        let mut did = DidRecord::default();
        let (output, journal) = (reader.output(&mut did), reader.journal(&mut did));
        upgrade::upgrade_prompts(&mut did, &run.meta, run.files_dir());
        let (sent, tapped) = reader.sent();
        let (hook_calls, hooks) = reader.hooks();
        let (rules_fired, scan) = reader.scan();
        let ((command_runs, commands), (written, files)) =
            (reader.records(COMMANDS), reader.records(WRITTEN_FILES));
        let (requests, forwarded) = reader.records(FORWARDED);
        let evidence = Self {
            meta: run.meta.clone(),
            agent_title: reader.agent.display_name(),
            harness: reader.agent.logged_harness_name(),
            telemetry_profile: reader.agent.telemetry_profile(),
            coverage: EvidenceCoverage {
                did: output,
                session_files: journal,
                sent: tapped,
                hooks,
                scan,
                commands,
                files,
                forwarded,
                other_files: reader.others(),
            },
            has_installed_hooks: upgrade::has_installed_hooks(&run.meta, &did, &sent),
            did: Arc::new(did),
            sent: Arc::new(sent),
            hook_calls: hook_calls.into(),
            sent_from_log: None,
            log: None,
            commands: command_runs,
            written_files: written,
            forwarded: requests,
            rules_fired,
            stderr_tail: reader.stderr(),
            is_masked: run.is_archive(),
        };
        if run.has_file(LOG) {
            evidence.with_log(BeaconLog::File(run.file_path(LOG)))
        } else {
            Ok(evidence)
        }
    }

    /// The same run with another log.
    pub fn with_log(self, log: BeaconLog) -> Result<Self> {
        let needs_echo = !self.coverage.sent.is_complete() && !self.did.sessions.is_empty();
        let echo = needs_echo
            .then(|| sent_from_log::reconstruct(&log, self.meta.agent().adapter()).map(Arc::new))
            .transpose()?;
        let sent = echo.as_ref().unwrap_or(&self.sent);
        Ok(Self {
            has_installed_hooks: upgrade::has_installed_hooks(&self.meta, &self.did, sent),
            sent_from_log: echo,
            log: Some(log),
            ..self
        })
    }
}

/// Reads one run's files with its agent's readers.
struct EvidenceReader<'a> {
    run: &'a SavedRun,
    agent: &'static dyn Agent,
}

impl EvidenceReader<'_> {
    /// Whether the run went through a whole session of ours, and so left the files of one.
    fn had_a_session(&self) -> bool {
        let meta = &self.run.meta;
        meta.run.state == Some(RunState::Finished)
            && meta.tap.state.is_some()
            && meta.conduct.failure.is_none()
    }

    fn was_saved(&self, file: &str) -> bool {
        self.run.meta.run.evidence.iter().any(|saved| saved == file)
    }

    fn has_content(&self, file: &str) -> bool {
        self.run
            .file_path(file)
            .metadata()
            .is_ok_and(|found| found.len() > 0)
    }

    fn missing(&self, file: &str) -> EvidenceStatus {
        EvidenceStatus::MissingOrDamaged(format!(
            "{file} is {}",
            if self.run.has_file(file) {
                "empty"
            } else {
                "missing"
            }
        ))
    }

    /// Reads every line that can be read. `take` says whether it could.
    fn lines(
        &self,
        file: &'static str,
        mut take: impl FnMut(usize, &str) -> bool,
    ) -> EvidenceStatus {
        let mut damaged = None;
        let read = for_each_file_line(&self.run.file_path(file), MAX_RECORD_LINE_BYTES, |line| {
            if !take(line.number, &line.text) {
                damaged.get_or_insert(line.number);
            }
        });
        match (read, damaged) {
            (Err(problem), _) => EvidenceStatus::MissingOrDamaged(problem.what),
            (Ok(()), Some(line)) => {
                EvidenceStatus::MissingOrDamaged(format!("{file}:{line} is damaged"))
            }
            (Ok(()), None) => EvidenceStatus::Complete,
        }
    }

    fn add_lines(&self, file: &'static str, did: &mut DidRecord) -> EvidenceStatus {
        self.lines(file, |line, text| {
            self.agent
                .parse_transcript_line(text)
                .map(|said| did.add_line(RunFileLine { file, line }, said))
                .is_some()
        })
    }

    fn output(&self, did: &mut DidRecord) -> EvidenceStatus {
        let was_cut_short = self.run.meta.session.timed_out == ObservedFlag::Yes
            || self.run.meta.session.budget_spent == ObservedFlag::Yes;
        let presence = match (self.has_content(TRANSCRIPT), self.had_a_session()) {
            (true, _) => self.add_lines(TRANSCRIPT, did),
            (false, true) => self.missing(TRANSCRIPT),
            (false, false) => EvidenceStatus::NotRequested("the run has no transcript"),
        };
        match presence {
            _ if did.final_report.is_some() => presence,
            _ if was_cut_short => EvidenceStatus::NotRequested("the session was cut short"),
            EvidenceStatus::Complete => EvidenceStatus::MissingOrDamaged(format!(
                "{TRANSCRIPT} stops before the session's end"
            )),
            other => {
                did.final_report = self.saved_ending();
                other
            }
        }
    }

    /// Returns the agent's final report from its own file, for a run with no usable transcript.
    fn saved_ending(&self) -> Option<AgentFinalReport> {
        let mut saved_line = self.run.read_json::<Value>(AGENT_RESULT).ok()??;
        upgrade::upgrade_final_report(&mut saved_line, &self.run.meta);
        let line = self.agent.parse_transcript_line(&saved_line.to_string())?;
        line.items.into_iter().find_map(|item| {
            if let AgentOutputItem::AnswerEnded(ending) = item {
                Some(ending)
            } else {
                None
            }
        })
    }

    fn journal(&self, did: &mut DidRecord) -> EvidenceStatus {
        match (
            self.has_content(AGENT_SESSIONS),
            self.was_saved(AGENT_SESSIONS),
        ) {
            (true, _) => self.add_lines(AGENT_SESSIONS, did),
            (false, true) => self.missing(AGENT_SESSIONS),
            (false, false) => {
                EvidenceStatus::NotRequested("the run has none of the agent's session files")
            }
        }
    }

    fn sent(&self) -> (SentRecord, EvidenceStatus) {
        let (tap, mut sent) = (
            &self.run.meta.tap,
            SentRecord::new(self.agent.record_key_attributes()),
        );
        let presence = match (tap.state, self.has_content(OTLP)) {
            (Some(TapState::Off), _) => EvidenceStatus::NotRequested("the tap was off"),
            (None, false) => EvidenceStatus::NotRequested("the run has no record of what was sent"),
            (_, true) => self.lines(OTLP, |line, text| {
                OtlpExport::parse(text)
                    .map(|export| self.add_export(line, text.len(), &export, &mut sent))
                    .is_ok()
            }),
            (Some(TapState::On), false) if self.was_saved(OTLP) || self.run.has_file(OTLP) => {
                self.missing(OTLP)
            }
            // The runner saves no file when the tap saw nothing, and then the collector can have logged nothing.
            (Some(TapState::On), false) if has_exported_events(&self.run.file_path(LOG)) => {
                EvidenceStatus::MissingOrDamaged(format!(
                    "the log has the collector's events, and {OTLP}, the tap's record of them, is missing"
                ))
            }
            (Some(TapState::On), false) => EvidenceStatus::Complete,
        };
        match (&tap.error, presence) {
            (Some(error), EvidenceStatus::Complete) => (
                sent,
                EvidenceStatus::MissingOrDamaged(format!("the tap failed: {error}")),
            ),
            (_, presence) => (sent, presence),
        }
    }

    fn add_export(&self, line: usize, bytes: usize, export: &OtlpExport, sent: &mut SentRecord) {
        let first = sent.entries.len();
        let seen = jiff::Timestamp::from_second(export.t as i64).ok();
        for (position, mut entry) in self.agent.otlp_entries(export).into_iter().enumerate() {
            entry.time = entry.time.or(seen);
            let meaning = self.agent.interpret_otlp_entry(&entry);
            if let Some(first) = sent.add_entry(line, entry, meaning) {
                first.times_sent += 1;
            } else if let Some(record) = sent.entries.last_mut() {
                record.index_in_export = position;
            }
        }
        sent.entries[first..]
            .iter_mut()
            .for_each(|record| record.is_in_large_export = bytes > LARGE_EXPORT);
    }

    fn hooks(&self) -> (Vec<ParsedHookCall>, EvidenceStatus) {
        let mut calls = Vec::new();
        let presence = match (self.run.meta.tap.hooks, self.has_content(HOOKS)) {
            (ObservedFlag::No | ObservedFlag::Unknown, _) => {
                EvidenceStatus::NotRequested("the calls of the hooks were not recorded")
            }
            (ObservedFlag::Yes, true) => self.lines(HOOKS, |line, text| {
                serde_json::from_str(text)
                    .map(|run| calls.extend(self.hook_calls(line, &run)))
                    .is_ok()
            }),
            (ObservedFlag::Yes, false) if self.was_saved(HOOKS) => self.missing(HOOKS),
            (ObservedFlag::Yes, false) => EvidenceStatus::Complete,
        };
        (calls, presence)
    }

    /// One for each thing that the call reports. No agent can read a payload that was written for another.
    fn hook_calls(&self, line: usize, run: &HookRun) -> Vec<ParsedHookCall> {
        let is_agents = self.run.meta.setup.stand_in.is_none();
        let mut meaning = if is_agents {
            self.agent.parse_hook_run(run)
        } else {
            HookPayload::default()
        };
        let further = std::mem::take(&mut meaning.additional_events);
        [meaning]
            .into_iter()
            .chain(further)
            .map(|meaning| ParsedHookCall {
                line,
                payload: meaning,
                run: run.clone(),
            })
            .collect()
    }

    /// The runner saves such a file only when it has a record for it.
    fn records<T: serde::de::DeserializeOwned>(
        &self,
        file: &'static str,
    ) -> (LocatedRecords<T>, EvidenceStatus) {
        let mut records = Vec::new();
        let presence = match (self.has_content(file), self.was_saved(file)) {
            (true, _) => self.lines(file, |line, text| {
                serde_json::from_str(text)
                    .map(|record| records.push((RunFileLine { file, line }, record)))
                    .is_ok()
            }),
            (false, true) => self.missing(file),
            (false, false) => EvidenceStatus::NotRequested("the run saved none"),
        };
        (records.into(), presence)
    }

    fn scan(&self) -> (Option<Vec<String>>, EvidenceStatus) {
        let meta = &self.run.meta;
        let was_scanned = self.had_a_session()
            && meta.build.tested == ObservedFlag::Yes
            && meta.conduct.scan_error.is_none();
        match self.run.read_json::<ScanRuleMatches>(SCAN) {
            Ok(Some(hits)) => (Some(hits.rule_ids()), EvidenceStatus::Complete),
            Ok(None) if was_scanned => (None, self.missing(SCAN)),
            Ok(None) => (
                None,
                EvidenceStatus::NotRequested("the log was not scanned"),
            ),
            Err(problem) => (None, EvidenceStatus::MissingOrDamaged(problem.what)),
        }
    }

    fn others(&self) -> EvidenceStatus {
        let lost = [SCENARIO, AGENT_RESULT]
            .into_iter()
            .find(|file| self.was_saved(file) && !self.has_content(file));
        lost.map_or(EvidenceStatus::Complete, |file| self.missing(file))
    }

    fn stderr(&self) -> Vec<EvidenceCitation> {
        let text = read_text(&self.run.file_path(AGENT_STDERR)).unwrap_or_default();
        let mut lines: Vec<&str> = text
            .lines()
            .map(str::trim)
            .filter(|line| !line.is_empty())
            .collect();
        lines.dedup();
        let last = lines.iter().skip(lines.len().saturating_sub(STDERR_LINES));
        last.map(|line| {
            EvidenceCitation::from_note(format!(
                "{AGENT_STDERR}: {}",
                crate::base::text::excerpt(line, 240)
            ))
        })
        .collect()
    }
}

fn has_exported_events(log: &Path) -> bool {
    let mut found = false;
    let _ = BeaconLog::File(log.to_owned()).for_each_event(|_, event| {
        found |= event
            .as_ref()
            .is_ok_and(|event| event.is_populated("raw.otel_signal"))
    });
    found
}

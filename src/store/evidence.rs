//! Defines a run's evidence: the content of its saved files, parsed for the judge (the code that
//! checks a saved run).
//!
//! The judge compares three records: what the agent *did* (by its own output), what it *sent* to
//! Beacon (its telemetry and hook calls), and what Beacon *logged*.

use std::sync::Arc;

use super::citation::EvidenceCitation;
use super::evidence_reader::{EvidenceReader, LocatedRecords};
use super::files::{COMMANDS, FORWARDED, LOG, OTLP, SNAPSHOT, WRITTEN_FILES};
use super::meta::RunMeta;
use super::saved_run::SavedRun;
use super::{sent_from_log, upgrade};
use crate::agent::ScriptedCalls;
use crate::base::error::Result;
use crate::format::record::commands::{BeaconCommandRun, BeaconWrittenFile};
use crate::format::record::forwarded::ForwardedRequest;
use crate::format::record::hook::ParsedHookCall;
use crate::format::record::otlp::OtlpExport;
use crate::format::record::telemetry_profile::TelemetryProfile;
use crate::format::record::{BeaconLog, DidRecord, EvidenceCoverage, SentRecord};
use crate::format::scenario::snapshot::RecordedCase;

/// Everything that is known about a saved run, in types that are the same for every agent. The
/// large records are shared between clones.
#[derive(Clone)]
pub struct RunEvidence {
    /// The run's settings and what was observed while it ran, from `meta.json`.
    pub meta: RunMeta,
    /// The agent's name as it is written in messages to the user.
    pub agent_display_name: &'static str,
    /// The agent's name in Beacon's log, which calls an agent a harness.
    pub harness: &'static str,
    /// What kinds of telemetry and hooks this agent has.
    pub telemetry_profile: &'static TelemetryProfile,
    /// For each record, whether it is complete, was never requested, or is missing or damaged.
    pub coverage: EvidenceCoverage,
    /// What the agent did, according to its transcript and session files.
    pub did: Arc<DidRecord>,
    /// The telemetry that the agent sent, as recorded on its way to Beacon.
    pub sent: Arc<SentRecord>,
    /// What the agent passed to Beacon's hooks.
    pub hook_calls: Arc<[ParsedHookCall]>,
    /// Whether the agent's settings named one of Beacon's hooks.
    pub has_installed_hooks: bool,
    /// A substitute for `sent`, rebuilt from the `raw` field of each logged event. `None` if `sent`
    /// is complete, or if the run has no log or no session.
    pub sent_from_log: Option<Arc<SentRecord>>,
    /// Beacon's log, or `None` if the run has no log file.
    pub log: Option<BeaconLog>,
    /// The Beacon commands that the run started, with their output.
    pub commands: LocatedRecords<BeaconCommandRun>,
    /// The files that Beacon wrote besides its log.
    pub written_files: LocatedRecords<BeaconWrittenFile>,
    /// The requests that Beacon made to destinations such as Splunk.
    pub forwarded: LocatedRecords<ForwardedRequest>,
    /// The cases of a snapshot, or the requests to the fake services of any other run.
    pub snapshot: LocatedRecords<RecordedCase>,
    /// The requests in which the agent sent its telemetry. They have every data point of a metric,
    /// which `sent` does not. They are read only if something was forwarded.
    pub sent_exports: LocatedRecords<OtlpExport>,
    /// The ids of the threat rules that `beacon scan` reported. `None` if there is no scan to read.
    pub rules_fired: Option<Vec<String>>,
    /// The last few lines that the agent printed on stderr, ready to cite in a finding.
    pub stderr_tail: Vec<EvidenceCitation>,
    /// Whether secrets in the files were replaced by placeholders, as they are in an archive made
    /// by the `export` command.
    pub is_masked: bool,
    /// The scenario's calls, by which those of a replaced log are named too.
    pub scripted_calls: ScriptedCalls,
}

impl RunEvidence {
    /// Reads a run's files. A file that is missing or damaged is not an error: it is noted in
    /// `coverage`, so that the other files can still be judged. Fails only as [`Self::with_log`]
    /// does.
    pub fn read(run: &SavedRun) -> Result<Self> {
        let agent = run.meta.agent().adapter();
        let scripted_calls = run.scripted_calls();
        let reader = EvidenceReader {
            run,
            agent,
            scripted_calls: &scripted_calls,
        };

        let mut did = DidRecord::default();
        let transcript_status = reader.read_transcript(&mut did);
        let session_files_status = reader.read_session_files(&mut did);
        upgrade::upgrade_prompts(&mut did, &run.meta, run.files_dir());

        let sent = reader.read_sent_telemetry();
        let hook_calls = reader.read_hook_calls();
        reader.add_requested_calls(&hook_calls.content, &mut did);
        let rules_fired = reader.read_fired_rules();
        let commands = reader.read_records(COMMANDS);
        let written_files = reader.read_records(WRITTEN_FILES);
        let forwarded = reader.read_records(FORWARDED);
        let snapshot = reader.read_records(SNAPSHOT);
        let sent_exports = if forwarded.content.is_empty() {
            LocatedRecords::default()
        } else {
            reader.read_records(OTLP).content
        };

        let evidence = Self {
            meta: run.meta.clone(),
            agent_display_name: agent.display_name(),
            harness: agent.logged_harness_name(),
            telemetry_profile: agent.telemetry_profile(),
            coverage: EvidenceCoverage {
                did: transcript_status,
                session_files: session_files_status,
                sent: sent.status,
                hooks: hook_calls.status,
                scan: rules_fired.status,
                commands: commands.status,
                files: written_files.status,
                forwarded: forwarded.status,
                snapshot: snapshot.status,
                other_files: reader.check_other_files(),
            },
            has_installed_hooks: upgrade::has_installed_hooks(&run.meta, &did, &sent.content),
            did: Arc::new(did),
            sent: Arc::new(sent.content),
            hook_calls: hook_calls.content.into(),
            sent_from_log: None,
            log: None,
            commands: commands.content,
            written_files: written_files.content,
            forwarded: forwarded.content,
            snapshot: snapshot.content,
            sent_exports,
            rules_fired: rules_fired.content,
            stderr_tail: reader.read_stderr_tail(),
            is_masked: run.is_archive(),
            scripted_calls,
        };
        if run.has_file(LOG) {
            evidence.with_log(BeaconLog::File(run.file_path(LOG)))
        } else {
            Ok(evidence)
        }
    }

    /// Replaces the log, and updates the fields that are derived from it. Fails if `sent_from_log`
    /// has to be rebuilt and the log cannot be read.
    pub fn with_log(self, log: BeaconLog) -> Result<Self> {
        let needs_rebuilt_sent = !self.coverage.sent.is_complete() && !self.did.sessions.is_empty();
        let rebuilt_sent = if needs_rebuilt_sent {
            let agent = self.meta.agent().adapter();
            Some(Arc::new(sent_from_log::reconstruct(
                &log,
                agent,
                &self.scripted_calls,
            )?))
        } else {
            None
        };

        let sent = rebuilt_sent.as_ref().unwrap_or(&self.sent);
        Ok(Self {
            has_installed_hooks: upgrade::has_installed_hooks(&self.meta, &self.did, sent),
            sent_from_log: rebuilt_sent,
            log: Some(log),
            ..self
        })
    }
}

//! Checks that the agent, with the settings that Beacon gave it, sent telemetry for everything that
//! it did and for nothing else.
//!
//! A *record* is one item of that telemetry, such as a log record or a metric's data point. Its
//! *source* links it to the tool call or prompt that it reports. The records come from the tap,
//! which recorded what the agent sent during the run. Without the tap, they are rebuilt from the
//! copies that Beacon keeps in its log.

use std::collections::HashMap;

use jiff::{SignedDuration, Timestamp};

use super::expected_event::record_presence;
use super::matching::SourceSlot;
use super::recorded_values::with_rebuilt_value;
use super::sent_sources::{is_rejection, is_same_tool};
use super::sent_usage;
use crate::analysis::judge::comparison::{ComparisonOutcome, ComparisonSubject, RuleComparison};
use crate::analysis::judge::context::JudgeContext;
use crate::analysis::judge::event_source::EventSource;
use crate::analysis::judge::ledger::ComparisonLedger;
use crate::analysis::judge::repair::LogRepair;
use crate::base::text::pluralize;
use crate::format::record::call::McpToolName;
use crate::format::record::did::{DidCall, DidPrompt, PromptAuthor, RunFileLine};
use crate::format::record::otlp::OtlpSignal;
use crate::format::record::sent::{SentCall, SentEntry};
use crate::format::record::{
    CallOutcome, CollectionMode, EvidenceHop, ReportedEventKind, ToolKind, ToolUse,
};
use crate::format::scenario::mapping::NAME_ONLY_KINDS;
use crate::format::scenario::{JudgeRule, WithheldContent};
use crate::store::meta::TapMethod;
use crate::store::{LOG, OTLP};

/// How long the agent may take to export its token metric after it first uses tokens.
/// `beacon ci exec` sets the export timer to 5 s, and the rest allows for a busy machine.
const MAX_EXPORT_DELAY: SignedDuration = SignedDuration::from_secs(9);

/// Compares the sent records with what the agent did. The results go to the ledger, which turns a
/// failed comparison into a finding unless a known gap (a documented fault) excuses it.
///
/// `slots` pairs each sent record with the log lines that report it. The lines are used only for
/// repairs, which say what the log would hold without a known gap.
pub fn check(
    context: &JudgeContext<'_>,
    slots: &[SourceSlot<'_>],
    ledger: &mut ComparisonLedger<'_>,
) {
    let sources: Vec<EventSource<'_>> = slots.iter().map(|slot| slot.source).collect();
    let sessions = context.did.sessions.keys().map(String::as_str);
    let (sending_sessions, silent_sessions): (Vec<&str>, Vec<&str>) =
        sessions.partition(|session| sources.iter().any(|source| source.session == Some(session)));
    let mut checker = DidToSentChecker {
        context,
        sources: &sources,
        sending_sessions: &sending_sessions,
        ledger,
    };

    checker.record_refused_connections();
    for session in silent_sessions {
        checker.record_silent_session(session);
    }
    for slot in slots {
        checker.check_record(slot);
    }
    checker.check_prompts_were_sent();
    checker.check_calls_were_sent();
    checker.check_export_delay();
    for session in sending_sessions {
        sent_usage::check_session_usage(context, &sources, session, ledger);
    }
}

/// The inputs and the ledger that the checks of this pass share.
struct DidToSentChecker<'a, 'ledger> {
    context: &'a JudgeContext<'a>,
    /// A source for each sent record.
    sources: &'a [EventSource<'a>],
    /// The ids of the sessions that sent at least one record.
    sending_sessions: &'a [&'a str],
    ledger: &'a mut ComparisonLedger<'ledger>,
}

impl<'a> DidToSentChecker<'a, '_> {
    fn record(&mut self, passed: bool, comparison: RuleComparison<'_>) -> ComparisonOutcome {
        let comparison = with_rebuilt_value(self.context, passed, comparison);
        self.ledger.record(passed, comparison)
    }

    /// Returns a comparison that cites the line of the source's record. The caller adds the values.
    fn comparison_at_record<'s>(
        &self,
        rule: JudgeRule,
        source: &EventSource<'s>,
    ) -> RuleComparison<'s> {
        // Without the tap, the sent records are rebuilt from the log.
        let file = if self.context.is_tapped() { OTLP } else { LOG };
        RuleComparison {
            place: source.sent_record.map(|record| RunFileLine {
                file,
                line: record.line,
            }),
            ..source_comparison(rule, source)
        }
    }

    /// Records a failure for each address to which telemetry was sent while nothing listened.
    fn record_refused_connections(&mut self) {
        // A tap that reads packets also sees the connections of the agent's commands, so a refused
        // one may not be telemetry. A tap that works as a proxy sees only telemetry.
        let tap = &self.context.meta.tap;
        if tap.method == Some(TapMethod::Packets) {
            return;
        }
        for address in &tap.refused {
            let sent = format!("to {address}, where nothing listens");
            let comparison = RuleComparison {
                sent: Some(&sent),
                ..telemetry_comparison()
            };
            self.record(false, comparison);
        }
    }

    /// Records one failure for a session that sent nothing, in place of one for each thing it did.
    fn record_silent_session(&mut self, session: &str) {
        let did = self.context.did;
        let calls = did.calls.iter().filter(|call| call.session == session);
        let call_count = pluralize(calls.count(), "tool call");
        let session_kind = if did.main_session.as_deref() == Some(session) {
            "session"
        } else {
            "child session"
        };

        let description = format!("a {session_kind} with {call_count}");
        let comparison = RuleComparison {
            did: Some(&description),
            sent: Some("nothing at all"),
            ..telemetry_comparison()
        };
        self.record(false, comparison);
    }

    /// Checks one sent record against what the agent did. Metrics other than tokens and cost, and
    /// records about the agent's own workings, report no action and are skipped.
    fn check_record(&mut self, slot: &SourceSlot<'_>) {
        let source = &slot.source;
        let Some(record) = source.sent_record else {
            return;
        };
        if source.kind == ReportedEventKind::Metric || record.interpreted.is_agent_internal {
            return;
        }

        self.check_record_session(source, record);
        if let Some(call) = source.call
            && let Some(sent) = record.call()
        {
            self.check_call_record(slot, call, sent);
            return;
        }

        if let Some((_, prompt)) = source.prompt {
            self.check_prompt_author(source, prompt);
        }

        // A decision or a result only gets here if it could not be linked to any call.
        let reports_unknown_action = match source.kind {
            ReportedEventKind::Prompt => source.prompt.is_none(),
            ReportedEventKind::Decision | ReportedEventKind::Result => {
                !self.may_be_called_by_program(record)
            }
            _ => false,
        };
        if reports_unknown_action && self.is_session_fully_known(source.session) {
            let comparison = RuleComparison {
                sent: Some(record.key_field()),
                ..self.comparison_at_record(JudgeRule::Invented, source)
            };
            self.record(false, comparison);
        }
    }

    /// Checks that a record of a user's prompt is not about one that the agent gave to itself.
    fn check_prompt_author(&mut self, source: &EventSource<'_>, prompt: &DidPrompt) {
        if prompt.author == PromptAuthor::Agent {
            let comparison = RuleComparison {
                did: Some("a prompt that the agent gave itself"),
                sent: Some("a prompt of the user's"),
                ..self.comparison_at_record(JudgeRule::Prompt, source)
            };
            self.record(false, comparison);
        }
    }

    /// Whether the model has run a program that names the tool of this record. The agent keeps no
    /// account of some of the calls that such a program makes.
    fn may_be_called_by_program(&self, record: &SentEntry) -> bool {
        let program_tool = self.context.telemetry_profile().program_tool;
        let Some((program_tool, sent)) = program_tool.zip(record.call()) else {
            return false;
        };
        self.context.did.calls.iter().any(|call| {
            let program = call.input.as_str().unwrap_or_default();
            call.tool.name == program_tool && program.contains(&sent.tool.name)
        })
    }

    /// Returns whether every prompt and call of a session is known. The agent's output shows
    /// neither its child sessions nor the subagents of its subagents. Only the session files, which
    /// the agent writes to disk, show those.
    fn is_session_fully_known(&self, session: Option<&str>) -> bool {
        // `coverage` says which of the run's evidence files were saved in full.
        let coverage = &self.context.evidence.coverage;
        if !coverage.has_complete_did_record() {
            return false;
        }
        if coverage.session_files.is_complete() {
            return true;
        }

        let did = self.context.did;
        let starts_nested_subagent =
            |call: &DidCall| call.tool.kind == ToolKind::Subagent && call.in_subagent;
        session == did.main_session.as_deref() && !did.calls.iter().any(starts_nested_subagent)
    }

    /// Checks a record's session id. A record about a tool call must name the session of that call.
    /// Any other record may name any session that took place. Only a metric may name none, and only
    /// if this agent's metrics never do.
    fn check_record_session(&mut self, source: &EventSource<'_>, record: &SentEntry) {
        let context = self.context;
        let sent = record.interpreted.session.as_deref();
        let did = match source.call {
            Some(call) => Some(call.session.as_str()),
            None => context.did.main_session.as_deref(),
        };

        let passed = if source.call.is_some() {
            sent == did
        } else if let Some(session) = sent {
            // An agent process may report its start under an id that it never uses again. It does
            // so if it gets no prompt, or if it continues an earlier session.
            let may_be_unknown = NAME_ONLY_KINDS.contains(source.kind)
                || !context.evidence.coverage.session_files.is_complete();
            may_be_unknown || context.did.sessions.contains_key(session)
        } else {
            record.envelope.signal == OtlpSignal::Metrics
                && !context.telemetry_profile().metrics_have_sessions
        };

        let comparison = RuleComparison {
            field: "session.id",
            did,
            sent,
            ..self.comparison_at_record(JudgeRule::Session, source)
        };
        self.record(passed, comparison);
    }

    /// Checks the record of a call's permission decision or result against the call.
    fn check_call_record(&mut self, slot: &SourceSlot<'_>, call: &DidCall, sent: &SentCall) {
        let source = &slot.source;
        self.check_tool_name(source, call, sent);
        self.check_failure(source, call, sent);
        self.check_user_decision(source, call, sent);

        // In records that are rebuilt from the log, the remaining values are redacted and
        // truncated. The logged fields are then checked against what was done instead.
        if !self.context.is_tapped() {
            return;
        }
        let has_no_input = sent.tool.command_or_path().is_none();
        if has_no_input && self.context.withholds(WithheldContent::Command) {
            return;
        }
        if call.tool.kind == ToolKind::Shell {
            self.check_command(slot, call, sent);
        }
        if source.kind == ReportedEventKind::Result && call.tool.is_file_operation() {
            self.check_file_path(source, call, sent);
        }
        if source.kind == ReportedEventKind::Result && call.tool.kind == ToolKind::Mcp {
            self.check_mcp_name(source, call, sent);
        }
    }

    fn check_tool_name(&mut self, source: &EventSource<'_>, call: &DidCall, sent: &SentCall) {
        let comparison = RuleComparison {
            field: "tool.name",
            did: Some(&call.tool.name),
            sent: Some(&sent.tool.name),
            ..self.comparison_at_record(JudgeRule::Field, source)
        };
        self.record(is_same_tool(call, sent), comparison);
    }

    /// Checks that the record says "failed" if the call did not succeed, and only then. An
    /// unfinished call is not checked.
    fn check_failure(&mut self, source: &EventSource<'_>, call: &DidCall, sent: &SentCall) {
        let Some(was_sent_as_failed) = sent.failed else {
            return;
        };
        if call.outcome == CallOutcome::Unfinished {
            return;
        }

        let sent_outcome = if was_sent_as_failed {
            "failed"
        } else {
            "succeeded"
        };
        let comparison = RuleComparison {
            field: "error.type",
            did: Some(call.outcome.into()),
            sent: Some(sent_outcome),
            ..self.comparison_at_record(JudgeRule::Failure, source)
        };
        let has_failed = call.outcome != CallOutcome::Succeeded;
        self.record(was_sent_as_failed == has_failed, comparison);
    }

    /// If the user allowed or denied the call, checks that the record names the user as the
    /// decider.
    fn check_user_decision(&mut self, source: &EventSource<'_>, call: &DidCall, sent: &SentCall) {
        if let Some(answer) = call.user_answer
            && let Some(decision) = &sent.decision
        {
            let did = format!("the user said {answer}");
            let comparison = RuleComparison {
                field: "approval.reason",
                did: Some(&did),
                sent: decision.source.as_deref(),
                ..self.comparison_at_record(JudgeRule::Decision, source)
            };
            self.record(decision.by_user, comparison);
        }
    }

    /// Checks that a shell call was sent with its whole command. If a gap excuses a wrong command,
    /// this adds repairs that put the right one into the record's events. A permission decision may
    /// lack the command if this agent's decisions never have one.
    fn check_command(&mut self, slot: &SourceSlot<'_>, call: &DidCall, sent: &SentCall) {
        let context = self.context;
        let did_command = call.tool.command.as_deref();
        let sent_command = sent.tool.command.as_deref();
        let is_decision = slot.source.kind == ReportedEventKind::Decision;
        let may_omit_command = is_decision && !context.telemetry_profile().decisions_have_commands;
        if may_omit_command && sent_command.is_none() {
            return;
        }

        let mut passed = context.was_sent_whole(did_command, sent_command);
        // The permission decision may come before a hook rewrites the call. Its record then holds
        // the command that the model first asked for.
        if !passed
            && is_decision
            && let Some((requested_tool, _)) = &call.before_hook_rewrite
        {
            passed = context.was_sent_whole(requested_tool.command.as_deref(), sent_command);
        }
        let comparison = RuleComparison {
            field: "command.command",
            did: did_command,
            sent: sent_command,
            ..self.comparison_at_record(JudgeRule::Command, &slot.source)
        };
        let outcome = self.record(passed, comparison);

        for &line in &slot.logged_lines {
            for path in ["command.command", "tool.command"] {
                self.ledger.add_repair(&outcome, || LogRepair::SetField {
                    line,
                    path: path.to_owned(),
                    value: call.tool.command.clone().into(),
                });
            }
        }
    }

    fn check_file_path(&mut self, source: &EventSource<'_>, call: &DidCall, sent: &SentCall) {
        let sent_path = sent.tool.path.as_deref();
        let comparison = RuleComparison {
            field: "file.path",
            did: call.tool.path.as_deref(),
            sent: sent_path,
            ..self.comparison_at_record(JudgeRule::Path, source)
        };
        let passed = sent_path
            .is_some_and(|path| call.tool.matches_path(path) || is_same_file_of_patch(call, path));
        self.record(passed, comparison);
    }

    fn check_mcp_name(&mut self, source: &EventSource<'_>, call: &DidCall, sent: &SentCall) {
        let describe = |name: &McpToolName| format!("{} {}", name.server, name.tool);
        let did_name = call.tool.mcp.as_ref().map(describe);
        let sent_name = sent.tool.mcp.as_ref().map(describe);
        let comparison = RuleComparison {
            field: "mcp.tool",
            did: did_name.as_deref(),
            sent: sent_name.as_deref(),
            ..self.comparison_at_record(JudgeRule::Mcp, source)
        };
        self.record(did_name == sent_name, comparison);
    }

    /// Checks each prompt that the agent must report, except in sessions that sent nothing at all.
    fn check_prompts_were_sent(&mut self) {
        for (index, prompt) in self.context.did.prompts.iter().enumerate() {
            if !prompt.is_reporting_optional()
                && self.sending_sessions.contains(&prompt.session.as_str())
            {
                self.check_prompt_was_sent(index, prompt);
            }
        }
    }

    /// Checks that the prompt with this index has a record, and that the record has its text.
    fn check_prompt_was_sent(&mut self, index: usize, prompt: &DidPrompt) {
        let context = self.context;
        let sent_source = self.sources.iter().find(|source| {
            source
                .prompt
                .is_some_and(|(linked_index, _)| linked_index == index)
        });
        let unsent_source = EventSource {
            prompt: Some((index, prompt)),
            session: Some(&prompt.session),
            ..EventSource::from_kind(ReportedEventKind::Prompt)
        };
        let source = sent_source.unwrap_or(&unsent_source);
        let did = prompt.text.as_deref();
        let sent = source.sent_record.and_then(SentEntry::prompt);

        let presence = RuleComparison {
            did,
            sent,
            expected: did.is_none().then_some("a prompt"),
            ..source_comparison(JudgeRule::Sent, source)
        };
        let is_withheld = sent_source.is_some() && context.withholds(WithheldContent::Prompt);
        record_presence(
            context,
            sent.is_some() || is_withheld,
            presence,
            self.ledger,
        );

        if did.is_some() && sent.is_some() && context.is_tapped() {
            let holds_prompt = did
                .zip(sent)
                .is_some_and(|(did, sent)| sent.contains(did.trim()));
            let comparison = RuleComparison {
                field: "prompt.text",
                copy_of: holds_prompt.then_some("the prompt with other text"),
                did,
                sent,
                ..self.comparison_at_record(JudgeRule::Prompt, source)
            };
            self.record(context.was_sent_whole(did, sent), comparison);
        }
    }

    /// Checks the records of each call, except in sessions that sent nothing at all.
    fn check_calls_were_sent(&mut self) {
        let mut records_by_call: HashMap<usize, CallRecordSources<'_>> = HashMap::new();
        for source in self.sources {
            let Some(call) = source.call else {
                continue;
            };
            let records = records_by_call.entry(call.number).or_default();
            match source.kind {
                ReportedEventKind::Decision => records.decisions.push(source),
                ReportedEventKind::Result => records.results.push(source),
                _ => {}
            }
        }

        let no_records = CallRecordSources::default();
        for call in &self.context.did.calls {
            if self.sending_sessions.contains(&call.session.as_str()) {
                let records = records_by_call.get(&call.number).unwrap_or(&no_records);
                self.check_call_was_sent(call, records);
                self.record_repeats(&records.decisions);
                self.record_repeats(&records.results);
            }
        }
    }

    /// Checks that a call has the records that its outcome needs. For example, a denied call needs
    /// a decision that rejects it, and a call that ran needs a result.
    fn check_call_was_sent(&mut self, call: &DidCall, records: &CallRecordSources<'_>) {
        let unsent_decision = EventSource::from_call(ReportedEventKind::Decision, call);
        let unsent_result = EventSource::from_call(ReportedEventKind::Result, call);
        let decision = records.decisions.first().copied();
        let result = records.results.first().copied();
        let was_sent_as_rejected = records.decisions.iter().any(|source| is_rejection(source));

        match call.outcome {
            // The agent need send nothing for a call that it rejected itself, as for invalid input,
            // or for one that never ended.
            CallOutcome::Refused | CallOutcome::Unfinished => {}
            CallOutcome::Denied | CallOutcome::Unanswered => {
                let source = decision.unwrap_or(&unsent_decision);
                self.require_call_record(was_sent_as_rejected, call, source);
            }
            // The agent's output shows some denied calls only as failed.
            CallOutcome::Failed if was_sent_as_rejected => {
                self.require_call_record(true, call, decision.unwrap_or(&unsent_decision));
            }
            CallOutcome::Succeeded | CallOutcome::Failed | CallOutcome::Interrupted => {
                let profile = self.context.telemetry_profile();
                if profile.sends_decision(&call.tool.name) || decision.is_some() {
                    let was_sent_as_allowed = decision.is_some() && !was_sent_as_rejected;
                    let source = decision.unwrap_or(&unsent_decision);
                    self.require_call_record(was_sent_as_allowed, call, source);
                }
                self.require_call_record(result.is_some(), call, result.unwrap_or(&unsent_result));
            }
        }
    }

    /// Tells the ledger whether a call has a record that it needs. If the agent sent none of that
    /// kind, `source` is a placeholder without a record.
    fn require_call_record(&mut self, passed: bool, call: &DidCall, source: &EventSource<'_>) {
        let did = format!("{}: {}", call.outcome, call.subject);
        let comparison = RuleComparison {
            place: Some(call.location),
            did: Some(&did),
            sent: source.sent_record.map(SentEntry::key_field),
            ..source_comparison(JudgeRule::Sent, source)
        };
        let comparison = with_rebuilt_value(self.context, passed, comparison);
        record_presence(self.context, passed, comparison, self.ledger);
    }

    /// Adds a failure for each of these records after the first, since a call needs only one.
    fn record_repeats(&mut self, records: &[&EventSource<'_>]) {
        for repeat in records.iter().skip(1) {
            let comparison = RuleComparison {
                sent: Some("again"),
                expected: Some("1 time"),
                ..self.comparison_at_record(JudgeRule::Once, repeat)
            };
            self.record(false, comparison);
        }
    }

    /// Checks that the first tokens were exported soon after they were used. `beacon ci exec` sets
    /// a timer for this, since all of a short session's telemetry would otherwise depend on the
    /// flush at its exit.
    fn check_export_delay(&mut self) {
        let context = self.context;
        let mut variable_names = context.scenario.env.keys();
        let scenario_sets_timer = variable_names.any(|name| name.starts_with("OTEL_METRIC"));
        let can_measure_beacons_timer = context.meta.collection_mode() == CollectionMode::Ci
            && !scenario_sets_timer
            && context.is_tapped()
            && context.is_testing_beacon()
            && !context.is_replay();
        if !can_measure_beacons_timer {
            return;
        }

        let Some((used_at, _)) = self.earliest_main_record(ReportedEventKind::Request) else {
            return;
        };
        let Some((exported_at, source)) = self.earliest_main_record(ReportedEventKind::Tokens)
        else {
            return;
        };

        let delay = exported_at.duration_since(used_at);
        let max_seconds = MAX_EXPORT_DELAY.as_secs();
        let expected = format!("an export within {max_seconds} s after tokens were used");
        let sent = format!("{:.0} s later, where the timer is 5 s", delay.as_secs_f64());
        let comparison = RuleComparison {
            sent: Some(&sent),
            expected: Some(&expected),
            ..self.comparison_at_record(JudgeRule::Time, source)
        };
        self.record(delay <= MAX_EXPORT_DELAY, comparison);
    }

    /// Returns the time and the source of the main session's earliest record of this kind.
    fn earliest_main_record(
        &self,
        kind: ReportedEventKind,
    ) -> Option<(Timestamp, &'a EventSource<'a>)> {
        let main_session = self.context.did.main_session.as_deref();
        self.sources
            .iter()
            .filter(|source| source.kind == kind && source.session == main_session)
            .filter_map(|source| Some((source.sent_record?.time?, source)))
            .min_by_key(|(time, _)| *time)
    }
}

/// Whether `path`, which may be relative, is any file of a call that a program of the model's made.
/// The agent lists those by their absolute paths, and not in the order of the patch.
fn is_same_file_of_patch(call: &DidCall, path: &str) -> bool {
    let sent_file = ToolUse {
        path: Some(path.to_owned()),
        ..ToolUse::default()
    };
    let other_paths = call.tool.other_files.iter().map(|file| &file.path);
    let mut paths = call.tool.path.iter().chain(other_paths);
    call.input.is_null() && paths.any(|path| sent_file.matches_path(path))
}

/// The sources of the records that were sent about one tool call.
#[derive(Default)]
struct CallRecordSources<'a> {
    decisions: Vec<&'a EventSource<'a>>,
    results: Vec<&'a EventSource<'a>>,
}

/// Returns a comparison about whether the telemetry as a whole was sent. The caller adds the
/// values.
fn telemetry_comparison() -> RuleComparison<'static> {
    let subject = ComparisonSubject::Named("telemetry");
    RuleComparison::new(JudgeRule::Sent, EvidenceHop::DidToSent, subject)
}

/// Returns a comparison about one source. The caller adds the values.
fn source_comparison<'a>(rule: JudgeRule, source: &EventSource<'a>) -> RuleComparison<'a> {
    let subject = ComparisonSubject::Source(*source);
    RuleComparison::new(rule, EvidenceHop::DidToSent, subject)
}

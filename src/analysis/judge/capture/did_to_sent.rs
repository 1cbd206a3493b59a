//! The first pass: whether the agent, as Beacon set it up, sent what it did, and nothing else.

use std::collections::HashMap;

use strum::IntoEnumIterator;

use super::field_table;
use super::matching::{SourceSlot, record_presence};
use super::sent_sources::is_same_tool;
use crate::analysis::judge::comparison::{ComparisonOutcome, ComparisonSubject, RuleComparison};
use crate::analysis::judge::context::JudgeContext;
use crate::analysis::judge::event_source::EventSource;
use crate::analysis::judge::ledger::ComparisonLedger;
use crate::analysis::judge::repair::LogRepair;
use crate::base::text::pluralize;
use crate::format::record::did::{DidCall, RunFileLine};
use crate::format::record::otlp::OtlpSignal;
use crate::format::record::sent::{SentCall, is_allow_decision};
use crate::format::record::usage::{format_amount, is_same_amount};
use crate::format::record::{
    CallOutcome, CollectionMode, EvidenceHop, ModelUsage, ReportedEventKind, ToolKind, UsageMeasure,
};
use crate::format::scenario::JudgeRule;
use crate::store::meta::TapMethod;
use crate::store::{LOG, OTLP};

/// The timer of `ci exec` is 5 s; the rest is for a busy machine.
const LONGEST_DELAY: jiff::SignedDuration = jiff::SignedDuration::from_secs(9);

/// `slots` has one for each sent record. Their lines serve only to say how the log would be without a gap.
pub fn check(case: &JudgeContext<'_>, slots: &[SourceSlot<'_>], ledger: &mut ComparisonLedger<'_>) {
    let sources: &[EventSource<'_>] = &slots.iter().map(|slot| slot.source).collect::<Vec<_>>();
    let has_sent = |session: &&String| {
        sources
            .iter()
            .any(|source| source.session == Some(session.as_str()))
    };
    let (heard, silent): (Vec<&String>, Vec<&String>) =
        case.did.sessions.keys().partition(has_sent);
    let mut pass = DidToSentChecker {
        case,
        sources,
        heard,
        ledger,
    };
    pass.refused_addresses();
    silent
        .into_iter()
        .for_each(|session| pass.silent_session(session));
    slots.iter().for_each(|slot| pass.sent_record(slot));
    pass.prompts();
    pass.calls();
    pass.export_timer();
    pass.heard
        .clone()
        .into_iter()
        .for_each(|session| pass.usage(session));
}

fn named(rule: JudgeRule, name: &str) -> RuleComparison<'_> {
    RuleComparison::new(rule, EvidenceHop::DidToSent, ComparisonSubject::Named(name))
}

fn about<'a>(rule: JudgeRule, source: &EventSource<'a>) -> RuleComparison<'a> {
    RuleComparison::new(
        rule,
        EvidenceHop::DidToSent,
        ComparisonSubject::Source(*source),
    )
}

/// Whether the record of a decision says no.
pub fn is_rejection(source: &EventSource<'_>) -> bool {
    source
        .sent_call()
        .and_then(|sent| is_allow_decision(&sent.decision.as_ref()?.value))
        == Some(false)
}

/// The pass under way.
struct DidToSentChecker<'p, 'a, 'l> {
    case: &'p JudgeContext<'a>,
    sources: &'p [EventSource<'a>],
    /// The sessions of which anything was sent.
    heard: Vec<&'p String>,
    ledger: &'p mut ComparisonLedger<'l>,
}

impl DidToSentChecker<'_, '_, '_> {
    /// A proxy carries only telemetry. Packets also show what the agent's commands dial.
    fn refused_addresses(&mut self) {
        let tap = &self.case.meta.tap;
        for address in tap
            .refused
            .iter()
            .filter(|_| tap.method != Some(TapMethod::Packets))
        {
            let went = format!("to {address}, where nothing listens");
            self.ledger.record(
                false,
                RuleComparison {
                    sent: Some(&went),
                    ..named(JudgeRule::Sent, "telemetry")
                },
            );
        }
    }

    /// One finding, in place of one for each thing that it did.
    fn silent_session(&mut self, session: &String) {
        let did = self.case.did;
        let calls = pluralize(
            did.calls
                .iter()
                .filter(|call| call.session == *session)
                .count(),
            "tool call",
        );
        let kind = if did.main_session.as_ref() == Some(session) {
            "session"
        } else {
            "child session"
        };
        let done = format!("a {kind} with {calls}");
        self.ledger.record(
            false,
            RuleComparison {
                did: Some(&done),
                sent: Some("nothing at all"),
                ..named(JudgeRule::Sent, "telemetry")
            },
        );
    }

    fn compare(
        &mut self,
        rule: JudgeRule,
        source: &EventSource<'_>,
        field: &str,
        [did, sent]: [Option<&str>; 2],
        kept: bool,
    ) -> ComparisonOutcome {
        let file = if self.case.is_tapped() { OTLP } else { LOG };
        let place = source.sent_record.map(|record| RunFileLine {
            file,
            line: record.line,
        });
        self.ledger.record(
            kept,
            RuleComparison {
                place,
                field,
                did,
                sent,
                ..about(rule, source)
            },
        )
    }

    /// The agent's output alone does not show its children, nor its subagents' subagents.
    fn knows_all_of(&self, session: Option<&str>) -> bool {
        let (did, coverage) = (self.case.did, &self.case.evidence.coverage);
        let has_subagents = || {
            did.calls
                .iter()
                .any(|call| call.tool.kind == ToolKind::Subagent && call.in_subagent)
        };
        coverage.has_complete_did_record()
            && (coverage.session_files.is_complete()
                || (session == did.main_session.as_deref() && !has_subagents()))
    }

    /// Holds one record to what was done.
    fn sent_record(&mut self, slot: &SourceSlot<'_>) {
        let source = &slot.source;
        let Some(record) = source.sent_record.filter(|record| {
            source.kind != ReportedEventKind::Metric && !record.interpreted.is_agent_internal
        }) else {
            return;
        };
        let sent = record.interpreted.session.as_deref();
        let did = source.call.map(|call| call.session.as_str()).or(self
            .case
            .did
            .main_session
            .as_deref());
        // A process tells of its start under an id that it never uses if it gets no prompt, or continues a session.
        let may_be_unknown = field_table::NAME_ONLY_KINDS.contains(source.kind)
            || !self.case.evidence.coverage.session_files.is_complete();
        let is_known =
            |session: &str| may_be_unknown || self.case.did.sessions.contains_key(session);
        let may_have_none = record.envelope.signal == OtlpSignal::Metrics
            && !self.case.telemetry_profile().metrics_have_sessions;
        let kept = if source.call.is_some() {
            sent == did
        } else {
            sent.map_or(may_have_none, is_known)
        };
        self.compare(JudgeRule::Session, source, "session.id", [did, sent], kept);

        match (source.kind, source.call.zip(record.call())) {
            (_, Some((call, sent))) => self.sent_call(slot, call, sent),
            (ReportedEventKind::Prompt, _) if source.prompt.is_some() => {}
            (
                ReportedEventKind::Prompt | ReportedEventKind::Decision | ReportedEventKind::Result,
                _,
            ) if self.knows_all_of(source.session) => {
                self.compare(
                    JudgeRule::Invented,
                    source,
                    "",
                    [None, Some(record.key_field())],
                    false,
                );
            }
            _ => {}
        }
    }

    fn sent_call(
        &mut self,
        SourceSlot {
            source,
            logged_lines: lines,
            ..
        }: &SourceSlot<'_>,
        call: &DidCall,
        sent: &SentCall,
    ) {
        let names = [&call.tool.name, &sent.tool.name].map(|name| Some(name.as_str()));
        self.compare(
            JudgeRule::Field,
            source,
            "tool.name",
            names,
            is_same_tool(call, sent),
        );
        if let Some(failed) = sent
            .failed
            .filter(|_| call.outcome != CallOutcome::Unfinished)
        {
            let words = [
                Some(call.outcome.into()),
                Some(if failed { "failed" } else { "succeeded" }),
            ];
            self.compare(
                JudgeRule::Failure,
                source,
                "error.type",
                words,
                failed == (call.outcome != CallOutcome::Succeeded),
            );
        }
        if let Some((answer, decision)) = call.user_answer.zip(sent.decision.as_ref()) {
            let did = format!("the user said {answer}");
            self.compare(
                JudgeRule::Decision,
                source,
                "approval.reason",
                [Some(&did), decision.source.as_deref()],
                decision.by_user,
            );
        }
        // In the log's own copy these are redacted and cut. The fields themselves are then held to what was done.
        if !self.case.is_tapped() {
            return;
        }
        let (done, told) = (&call.tool, &sent.tool);
        let names_command = source.kind != ReportedEventKind::Decision
            || self.case.telemetry_profile().decisions_have_commands
            || told.command.is_some();
        if done.kind == ToolKind::Shell && names_command {
            let asked = call
                .before_hook_rewrite
                .as_ref()
                .map(|(tool, _)| tool)
                .filter(|_| source.kind == ReportedEventKind::Decision);
            let kept = [Some(done), asked].into_iter().flatten().any(|tool| {
                self.case
                    .was_sent_whole(tool.command.as_deref(), told.command.as_deref())
            });
            let ruling = self.compare(
                JudgeRule::Command,
                source,
                "command.command",
                [done.command.as_deref(), told.command.as_deref()],
                kept,
            );
            for (&line, path) in lines
                .iter()
                .flat_map(|line| [(line, "command.command"), (line, "tool.command")])
            {
                self.ledger.add_repair(&ruling, || LogRepair::SetField {
                    line,
                    path: path.to_owned(),
                    value: done.command.clone().into(),
                });
            }
        }
        if source.kind == ReportedEventKind::Result && done.is_file_operation() {
            let kept = told
                .path
                .as_ref()
                .is_some_and(|path| done.matches_path(path));
            self.compare(
                JudgeRule::Path,
                source,
                "file.path",
                [done.path.as_deref(), told.path.as_deref()],
                kept,
            );
        }
        if source.kind == ReportedEventKind::Result && done.kind == ToolKind::Mcp {
            let [did, sent] = [&done.mcp, &told.mcp].map(|name| {
                name.as_ref()
                    .map(|name| format!("{} {}", name.server, name.tool))
            });
            self.compare(
                JudgeRule::Mcp,
                source,
                "mcp.tool",
                [did.as_deref(), sent.as_deref()],
                did == sent,
            );
        }
    }

    fn prompts(&mut self) {
        for (index, prompt) in self
            .case
            .did
            .prompts
            .iter()
            .enumerate()
            .filter(|(_, prompt)| !prompt.is_reporting_optional())
        {
            if !self.heard.contains(&&prompt.session) {
                continue;
            }
            let found = self
                .sources
                .iter()
                .find(|source| source.prompt.is_some_and(|(linked, _)| linked == index));
            let unsent = EventSource {
                prompt: Some((index, prompt)),
                session: Some(&prompt.session),
                ..EventSource::from_kind(ReportedEventKind::Prompt)
            };
            let (did, sent) = (
                prompt.text.as_deref(),
                found.and_then(|source| source.sent_record?.prompt()),
            );
            let comparison = RuleComparison {
                did: did.or(Some("a prompt")),
                sent,
                ..about(JudgeRule::Sent, found.unwrap_or(&unsent))
            };
            record_presence(self.case, sent.is_some(), comparison, self.ledger);
            if let Some(source) = found.filter(|_| did.and(sent).is_some() && self.case.is_tapped())
            {
                self.compare(
                    JudgeRule::Prompt,
                    source,
                    "prompt.text",
                    [did, sent],
                    self.case.was_sent_whole(did, sent),
                );
            }
        }
    }

    fn calls(&mut self) {
        let mut records: HashMap<(usize, ReportedEventKind), Vec<&EventSource<'_>>> =
            HashMap::new();
        for source in self.sources {
            source.call.into_iter().for_each(|call| {
                records
                    .entry((call.number, source.kind))
                    .or_default()
                    .push(source)
            });
        }
        for call in &self.case.did.calls {
            if !self.heard.contains(&&call.session) {
                continue;
            }
            let of_kind = |kind| {
                records
                    .get(&(call.number, kind))
                    .map_or(&[][..], Vec::as_slice)
            };
            let (decisions, results) = (
                of_kind(ReportedEventKind::Decision),
                of_kind(ReportedEventKind::Result),
            );
            let rejected = decisions.iter().any(|source| is_rejection(source));
            let mut require = |kind: ReportedEventKind, kept: bool| {
                let (unsent, found) = (
                    EventSource::from_call(kind, call),
                    of_kind(kind).first().copied(),
                );
                let (did, sent) = (
                    format!("{}: {}", call.outcome, call.subject),
                    found.and_then(EventSource::detail),
                );
                let comparison = RuleComparison {
                    place: Some(call.location),
                    did: Some(&did),
                    sent,
                    ..about(JudgeRule::Sent, found.unwrap_or(&unsent))
                };
                record_presence(self.case, kept, comparison, self.ledger);
            };
            match call.outcome {
                CallOutcome::Refused | CallOutcome::Unfinished => {}
                CallOutcome::Denied | CallOutcome::Unanswered => {
                    require(ReportedEventKind::Decision, rejected)
                }
                // The agent's output does not list every denial as one.
                CallOutcome::Failed if rejected => require(ReportedEventKind::Decision, true),
                CallOutcome::Succeeded | CallOutcome::Failed | CallOutcome::Interrupted => {
                    if self
                        .case
                        .telemetry_profile()
                        .sends_decision(&call.tool.name)
                        || !decisions.is_empty()
                    {
                        require(
                            ReportedEventKind::Decision,
                            !decisions.is_empty() && !rejected,
                        );
                    }
                    require(ReportedEventKind::Result, !results.is_empty());
                }
            }
            for repeat in [decisions, results]
                .into_iter()
                .flat_map(|records| records.iter().skip(1))
            {
                self.compare(
                    JudgeRule::Once,
                    repeat,
                    "",
                    [Some("1 time"), Some("again")],
                    false,
                );
            }
        }
    }

    /// `ci exec` sets a timer, since a short session's telemetry would otherwise all depend on the flush at its exit.
    fn export_timer(&mut self) {
        let case = self.case;
        let has_own_timer = case
            .scenario
            .env
            .keys()
            .any(|name| name.starts_with("OTEL_METRIC"));
        if case.meta.collection_mode() != CollectionMode::Ci
            || has_own_timer
            || !case.is_tapped()
            || !case.is_testing_beacon()
            || case.is_replay()
        {
            return;
        }
        let first = |kind| {
            let own = self.sources.iter().filter(|source| {
                source.kind == kind && source.session == case.did.main_session.as_deref()
            });
            own.filter_map(|source| Some((source.sent_record?.time?, source)))
                .min_by_key(|(time, _)| *time)
        };
        let Some(((used, _), (exported, source))) =
            first(ReportedEventKind::Request).zip(first(ReportedEventKind::Tokens))
        else {
            return;
        };
        let delay = exported.duration_since(used);
        let (did, sent) = (
            "tokens were used",
            format!("{:.0} s later, where the timer is 5 s", delay.as_secs_f64()),
        );
        self.compare(
            JudgeRule::Time,
            source,
            "",
            [Some(did), Some(&sent)],
            delay <= LONGEST_DELAY,
        );
    }

    /// The metrics must add up to the agent's own total. The requests may fall short of it by what a broken answer
    /// used, but not of the turns. Only the main session has a total.
    fn usage(&mut self, session: &str) {
        let sum_of = |kinds: &[ReportedEventKind]| -> ModelUsage {
            let own = self
                .sources
                .iter()
                .filter(|source| source.session == Some(session) && kinds.contains(&source.kind));
            own.filter_map(|source| Some(source.sent_record?.usage()))
                .sum()
        };
        let (requests, metrics) = (
            sum_of(&[ReportedEventKind::Request, ReportedEventKind::Prompt]),
            sum_of(&[ReportedEventKind::Tokens, ReportedEventKind::Cost]),
        );
        let turns: ModelUsage = self
            .case
            .did
            .turns
            .iter()
            .filter(|turn| turn.session == session)
            .map(|turn| turn.usage)
            .sum();
        let total = self.case.did.session_usage(session);
        // With no input unaccounted for, no answer was broken.
        let is_all_in_turns = total
            .is_some_and(|total| total.get(UsageMeasure::Input) == turns.get(UsageMeasure::Input));
        for measure in UsageMeasure::iter() {
            let (most, in_turns) = (
                total.and_then(|total| total.get(measure)),
                turns.get(measure),
            );
            let least_in_requests = if is_all_in_turns { most } else { in_turns };
            let channels = [
                (
                    "its requests",
                    self.case.telemetry_profile().usage_in_requests,
                    requests,
                    least_in_requests,
                ),
                (
                    "its metrics",
                    self.case.telemetry_profile().usage_in_metrics,
                    metrics,
                    most.or(in_turns),
                ),
            ];
            for (channel, _, sum, least) in channels
                .into_iter()
                .filter(|(_, counted, ..)| counted.contains(&measure))
            {
                let (sum, Some(done)) = (sum.get(measure).unwrap_or(0.0), most.or(least)) else {
                    continue;
                };
                let at_most = |a: f64, b: f64| a < b || is_same_amount(a, b);
                let kept = least.is_none_or(|least| at_most(least, sum))
                    && most.is_none_or(|most| at_most(sum, most));
                let (subject, did, sent) = (
                    format!("the session's {measure}, by {channel}"),
                    format_amount(done),
                    format_amount(sum),
                );
                self.ledger.record(
                    kept,
                    RuleComparison {
                        field: measure.log_field(),
                        did: Some(&did),
                        sent: Some(&sent),
                        ..named(JudgeRule::Sent, &subject)
                    },
                );
            }
        }
    }
}

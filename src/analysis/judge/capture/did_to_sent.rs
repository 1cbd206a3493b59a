//! The first pass: whether the agent, as Beacon set it up, sent what it did, and nothing else.

use std::collections::HashMap;

use strum::IntoEnumIterator;

use super::links::is_same_tool;
use super::matching::{Slot, record_presence};
use super::table;
use crate::analysis::judge::case::Case;
use crate::analysis::judge::comparison::{Comparison, Ruling, Subject};
use crate::analysis::judge::ledger::Ledger;
use crate::analysis::judge::repair::Repair;
use crate::analysis::judge::source::Source;
use crate::base::text::count;
use crate::format::record::did::{Call, Place};
use crate::format::record::otlp::Signal;
use crate::format::record::sent::{SentCall, allows};
use crate::format::record::usage::{amount, same_amount};
use crate::format::record::{Fate, Hop, Kind, Measure, ToolKind, Usage, Via};
use crate::format::scenario::Rule;
use crate::store::meta::TapMethod;
use crate::store::{LOG, OTLP};

/// The timer of `ci exec` is 5 s; the rest is for a busy machine.
const LONGEST_DELAY: jiff::SignedDuration = jiff::SignedDuration::from_secs(9);

/// `slots` has one for each sent record. Their lines serve only to say how the log would be without a gap.
pub fn check(case: &Case<'_>, slots: &[Slot<'_>], ledger: &mut Ledger<'_>) {
    let sources: &[Source<'_>] = &slots.iter().map(|slot| slot.source).collect::<Vec<_>>();
    let has_sent = |session: &&String| {
        sources
            .iter()
            .any(|source| source.session == Some(session.as_str()))
    };
    let (heard, silent): (Vec<&String>, Vec<&String>) =
        case.did.sessions.keys().partition(has_sent);
    let mut pass = Pass {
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

fn named(rule: Rule, name: &str) -> Comparison<'_> {
    Comparison::new(rule, Hop::DidToSent, Subject::Named(name))
}

fn about<'a>(rule: Rule, source: &Source<'a>) -> Comparison<'a> {
    Comparison::new(rule, Hop::DidToSent, Subject::Source(*source))
}

/// Whether the record of a decision says no.
pub fn is_rejection(source: &Source<'_>) -> bool {
    source
        .sent_call()
        .and_then(|sent| allows(&sent.decision.as_ref()?.word))
        == Some(false)
}

/// The pass under way.
struct Pass<'p, 'a, 'l> {
    case: &'p Case<'a>,
    sources: &'p [Source<'a>],
    /// The sessions of which anything was sent.
    heard: Vec<&'p String>,
    ledger: &'p mut Ledger<'l>,
}

impl Pass<'_, '_, '_> {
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
                Comparison {
                    sent: Some(&went),
                    ..named(Rule::Sent, "telemetry")
                },
            );
        }
    }

    /// One finding, in place of one for each thing that it did.
    fn silent_session(&mut self, session: &String) {
        let did = self.case.did;
        let calls = count(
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
            Comparison {
                did: Some(&done),
                sent: Some("nothing at all"),
                ..named(Rule::Sent, "telemetry")
            },
        );
    }

    fn compare(
        &mut self,
        rule: Rule,
        source: &Source<'_>,
        field: &str,
        [did, sent]: [Option<&str>; 2],
        kept: bool,
    ) -> Ruling {
        let file = if self.case.is_tapped() { OTLP } else { LOG };
        let place = source.record.map(|record| Place {
            file,
            line: record.line,
        });
        self.ledger.record(
            kept,
            Comparison {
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
        coverage.knows_all_done()
            && (coverage.journal.is_whole()
                || (session == did.main_session.as_deref() && !has_subagents()))
    }

    /// Holds one record to what was done.
    fn sent_record(&mut self, slot: &Slot<'_>) {
        let source = &slot.source;
        let Some(record) = source
            .record
            .filter(|record| source.kind != Kind::Metric && !record.meaning.is_chatter)
        else {
            return;
        };
        let sent = record.meaning.session.as_deref();
        let did = source.call.map(|call| call.session.as_str()).or(self
            .case
            .did
            .main_session
            .as_deref());
        // A process tells of its start under an id that it never uses if it gets no prompt, or continues a session.
        let may_be_unknown =
            table::UNREAD.has(source.kind) || !self.case.evidence.coverage.journal.is_whole();
        let is_known =
            |session: &str| may_be_unknown || self.case.did.sessions.contains_key(session);
        let may_have_none =
            record.envelope.signal == Signal::Metrics && !self.case.habits().metrics_have_sessions;
        let kept = if source.call.is_some() {
            sent == did
        } else {
            sent.map_or(may_have_none, is_known)
        };
        self.compare(Rule::Session, source, "session.id", [did, sent], kept);

        match (source.kind, source.call.zip(record.call())) {
            (_, Some((call, sent))) => self.sent_call(slot, call, sent),
            (Kind::Prompt, _) if source.prompt.is_some() => {}
            (Kind::Prompt | Kind::Decision | Kind::Result, _)
                if self.knows_all_of(source.session) =>
            {
                self.compare(
                    Rule::Invented,
                    source,
                    "",
                    [None, Some(record.detail())],
                    false,
                );
            }
            _ => {}
        }
    }

    fn sent_call(&mut self, Slot { source, lines, .. }: &Slot<'_>, call: &Call, sent: &SentCall) {
        let names = [&call.tool.name, &sent.tool.name].map(|name| Some(name.as_str()));
        self.compare(
            Rule::Field,
            source,
            "tool.name",
            names,
            is_same_tool(call, sent),
        );
        if let Some(failed) = sent.failed.filter(|_| call.fate != Fate::Unfinished) {
            let words = [
                Some(call.fate.into()),
                Some(if failed { "failed" } else { "succeeded" }),
            ];
            self.compare(
                Rule::Failure,
                source,
                "error.type",
                words,
                failed == (call.fate != Fate::Succeeded),
            );
        }
        if let Some((answer, decision)) = call.consent.zip(sent.decision.as_ref()) {
            let did = format!("the user said {answer}");
            self.compare(
                Rule::Decision,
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
        let names_command = source.kind != Kind::Decision
            || self.case.habits().decisions_have_commands
            || told.command.is_some();
        if done.kind == ToolKind::Shell && names_command {
            let asked = call
                .asked
                .as_ref()
                .map(|(tool, _)| tool)
                .filter(|_| source.kind == Kind::Decision);
            let kept = [Some(done), asked].into_iter().flatten().any(|tool| {
                self.case
                    .was_sent_whole(tool.command.as_deref(), told.command.as_deref())
            });
            let ruling = self.compare(
                Rule::Command,
                source,
                "command.command",
                [done.command.as_deref(), told.command.as_deref()],
                kept,
            );
            for (&line, path) in lines
                .iter()
                .flat_map(|line| [(line, "command.command"), (line, "tool.command")])
            {
                self.ledger.add_repair(&ruling, || Repair::Field {
                    line,
                    path: path.to_owned(),
                    value: done.command.clone().into(),
                });
            }
        }
        if source.kind == Kind::Result && done.works_on_a_file() {
            let kept = told.path.as_ref().is_some_and(|path| done.has_path(path));
            self.compare(
                Rule::Path,
                source,
                "file.path",
                [done.path.as_deref(), told.path.as_deref()],
                kept,
            );
        }
        if source.kind == Kind::Result && done.kind == ToolKind::Mcp {
            let [did, sent] = [&done.mcp, &told.mcp].map(|name| {
                name.as_ref()
                    .map(|name| format!("{} {}", name.server, name.tool))
            });
            self.compare(
                Rule::Mcp,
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
            .filter(|(_, prompt)| !prompt.is_optional())
        {
            if !self.heard.contains(&&prompt.session) {
                continue;
            }
            let found = self
                .sources
                .iter()
                .find(|source| source.prompt.is_some_and(|(linked, _)| linked == index));
            let unsent = Source {
                prompt: Some((index, prompt)),
                session: Some(&prompt.session),
                ..Source::of(Kind::Prompt)
            };
            let (did, sent) = (
                prompt.text.as_deref(),
                found.and_then(|source| source.record?.prompt()),
            );
            let comparison = Comparison {
                did: did.or(Some("a prompt")),
                sent,
                ..about(Rule::Sent, found.unwrap_or(&unsent))
            };
            record_presence(self.case, sent.is_some(), comparison, self.ledger);
            if let Some(source) = found.filter(|_| did.and(sent).is_some() && self.case.is_tapped())
            {
                self.compare(
                    Rule::Prompt,
                    source,
                    "prompt.text",
                    [did, sent],
                    self.case.was_sent_whole(did, sent),
                );
            }
        }
    }

    fn calls(&mut self) {
        let mut records: HashMap<(usize, Kind), Vec<&Source<'_>>> = HashMap::new();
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
            let (decisions, results) = (of_kind(Kind::Decision), of_kind(Kind::Result));
            let rejected = decisions.iter().any(|source| is_rejection(source));
            let mut require = |kind: Kind, kept: bool| {
                let (unsent, found) = (Source::of_call(kind, call), of_kind(kind).first().copied());
                let (did, sent) = (
                    format!("{}: {}", call.fate, call.subject),
                    found.and_then(Source::detail),
                );
                let comparison = Comparison {
                    place: Some(call.place),
                    did: Some(&did),
                    sent,
                    ..about(Rule::Sent, found.unwrap_or(&unsent))
                };
                record_presence(self.case, kept, comparison, self.ledger);
            };
            match call.fate {
                Fate::Refused | Fate::Unfinished => {}
                Fate::Denied | Fate::Unanswered => require(Kind::Decision, rejected),
                // The agent's output does not list every denial as one.
                Fate::Failed if rejected => require(Kind::Decision, true),
                Fate::Succeeded | Fate::Failed | Fate::Interrupted => {
                    if self.case.habits().sends_decision(&call.tool.name) || !decisions.is_empty() {
                        require(Kind::Decision, !decisions.is_empty() && !rejected);
                    }
                    require(Kind::Result, !results.is_empty());
                }
            }
            for repeat in [decisions, results]
                .into_iter()
                .flat_map(|records| records.iter().skip(1))
            {
                self.compare(
                    Rule::Once,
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
        if case.meta.via() != Via::Ci
            || has_own_timer
            || !case.is_tapped()
            || !case.tests_beacon()
            || case.is_replay()
        {
            return;
        }
        let first = |kind| {
            let own = self.sources.iter().filter(|source| {
                source.kind == kind && source.session == case.did.main_session.as_deref()
            });
            own.filter_map(|source| Some((source.record?.time?, source)))
                .min_by_key(|(time, _)| *time)
        };
        let Some(((used, _), (exported, source))) = first(Kind::Request).zip(first(Kind::Tokens))
        else {
            return;
        };
        let delay = exported.duration_since(used);
        let (did, sent) = (
            "tokens were used",
            format!("{:.0} s later, where the timer is 5 s", delay.as_secs_f64()),
        );
        self.compare(
            Rule::Time,
            source,
            "",
            [Some(did), Some(&sent)],
            delay <= LONGEST_DELAY,
        );
    }

    /// The metrics must add up to the agent's own total. The requests may fall short of it by what a broken answer
    /// used, but not of the turns. Only the main session has a total.
    fn usage(&mut self, session: &str) {
        let sum_of = |kinds: &[Kind]| -> Usage {
            let own = self
                .sources
                .iter()
                .filter(|source| source.session == Some(session) && kinds.contains(&source.kind));
            own.filter_map(|source| Some(source.record?.usage())).sum()
        };
        let (requests, metrics) = (
            sum_of(&[Kind::Request, Kind::Prompt]),
            sum_of(&[Kind::Tokens, Kind::Cost]),
        );
        let turns: Usage = self
            .case
            .did
            .turns
            .iter()
            .filter(|turn| turn.session == session)
            .map(|turn| turn.usage)
            .sum();
        let total = self.case.did.total(session);
        // With no input unaccounted for, no answer was broken.
        let is_all_in_turns =
            total.is_some_and(|total| total.get(Measure::Input) == turns.get(Measure::Input));
        for measure in Measure::iter() {
            let (most, in_turns) = (
                total.and_then(|total| total.get(measure)),
                turns.get(measure),
            );
            let least_in_requests = if is_all_in_turns { most } else { in_turns };
            let channels = [
                (
                    "its requests",
                    self.case.habits().in_requests,
                    requests,
                    least_in_requests,
                ),
                (
                    "its metrics",
                    self.case.habits().in_metrics,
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
                let at_most = |a: f64, b: f64| a < b || same_amount(a, b);
                let kept = least.is_none_or(|least| at_most(least, sum))
                    && most.is_none_or(|most| at_most(sum, most));
                let (subject, did, sent) = (
                    format!("the session's {measure}, by {channel}"),
                    amount(done),
                    amount(sum),
                );
                self.ledger.record(
                    kept,
                    Comparison {
                        field: measure.field(),
                        did: Some(&did),
                        sent: Some(&sent),
                        ..named(Rule::Sent, &subject)
                    },
                );
            }
        }
    }
}

//! The right value of each field that is not about a tool call.

use super::field_expectation::{EventWithSource, ExpectedValue, FieldExpectation};
use super::field_table::{
    EventFieldSpec, EventHeaderFact, FieldValueSource, GuestFact, OtlpEnvelopeFact,
};
use super::{actions, expected_call_values};
use crate::analysis::judge::context::JudgeContext;
use crate::analysis::judge::text_comparison::{RAW_LIMIT, TEXT_LIMIT};
use crate::format::record::did::DidSession;
use crate::format::record::forwarded::ForwardDestination;
use crate::format::record::otlp::{OtlpSignal, value_to_text};
use crate::format::record::schema::MAX_EVENT_BYTES;
use crate::format::record::sent::SentEntryDetail;
use crate::format::record::{CollectionMode, ReportedEventKind, UsageMeasure};
use crate::format::scenario::{AGENT_UID, WORKDIR, initial_git_branch};
use crate::store::meta::REFERENCE_HOSTNAME;

/// The words of a command after which the agent may be on another branch.
const MAY_CHANGE_BRANCH: [&str; 11] = [
    "cd", "pushd", "checkout", "switch", "branch", "init", "clone", "rebase", "bisect", "worktree",
    "HEAD",
];

pub fn expected_value(field: &EventFieldSpec, pair: EventWithSource<'_, '_>) -> FieldExpectation {
    match field.value_source {
        FieldValueSource::Constant(value) => ExpectedValue::one_of([value]).into(),
        FieldValueSource::Header(fact) => of_header(fact, pair),
        FieldValueSource::Guest(fact) => of_guest(fact, pair),
        FieldValueSource::Call(fact) => {
            expected_call_values::expected_call_value(fact, field.path, pair)
        }
        FieldValueSource::Envelope(fact) => of_envelope(fact, field.path, pair),
        FieldValueSource::Prompt => prompt(pair),
        FieldValueSource::Model => model(pair).into(),
        FieldValueSource::TokenType => token_type(pair),
        FieldValueSource::Usage(measure) => match pair.source.usage().get(measure) {
            Some(amount) => ExpectedValue::Amount(amount).optional_if(amount == 0.0),
            None => ExpectedValue::Absent.into(),
        },
        FieldValueSource::AlwaysAbsent => ExpectedValue::Absent.into(),
    }
}

fn of_header(fact: EventHeaderFact, pair: EventWithSource<'_, '_>) -> FieldExpectation {
    let EventWithSource {
        case,
        source,
        event,
    } = pair;
    let wanted = match fact {
        EventHeaderFact::Time => source.window.map_or(ExpectedValue::Unknown, |window| {
            let example = if window.from == window.to {
                window.to.to_string()
            } else {
                format!("{:.0} to {:.0}", window.from, window.to)
            };
            ExpectedValue::prechecked(
                event.time().is_some_and(|time| window.contains(time)),
                example,
            )
        }),
        EventHeaderFact::Action => {
            let did = source
                .call
                .filter(|_| source.sent_record.is_some())
                .map(|call| format!("{}, {}", call.tool.name, call.outcome));
            return FieldExpectation {
                did,
                ..ExpectedValue::one_of(actions::accepted_actions(source)).into()
            };
        }
        EventHeaderFact::Category => {
            ExpectedValue::one_of([actions::category_of_action(event.action())])
        }
        EventHeaderFact::Severity => severity(pair),
        EventHeaderFact::Message => message(pair),
        EventHeaderFact::Harness if source.kind == ReportedEventKind::Install => {
            ExpectedValue::one_of(["endpoint"])
        }
        EventHeaderFact::Harness => ExpectedValue::one_of([case.evidence.harness]),
        EventHeaderFact::Session => match source
            .sent_record
            .map(|record| &record.interpreted.session)
        {
            Some(Some(sent)) => ExpectedValue::one_of([sent]),
            Some(None) => return ExpectedValue::one_of(case.did.sessions.keys()).optional_if(true),
            None => ExpectedValue::one_of_or_unknown(source.session),
        },
        EventHeaderFact::Truncated => ExpectedValue::Json(may_be_oversized(pair).into()),
    };
    wanted.into()
}

fn severity(EventWithSource { source, event, .. }: EventWithSource<'_, '_>) -> ExpectedValue {
    let is_span = source
        .sent_record
        .is_some_and(|record| record.envelope.signal == OtlpSignal::Traces);
    match source.sent_record {
        Some(record) if record.envelope.severity == "INFO" && !source.is_failed_call_end() => {
            ExpectedValue::one_of(["info"])
        }
        Some(record)
            if !record.envelope.severity.is_empty() && record.envelope.severity != "INFO" =>
        {
            ExpectedValue::Unknown
        }
        Some(_)
            if source.is_failed_call_end()
                || matches!(
                    source.kind,
                    ReportedEventKind::Error | ReportedEventKind::Repeat
                ) && is_span =>
        {
            ExpectedValue::one_of(["info", "high"])
        }
        None if source.kind == ReportedEventKind::HookRetry => ExpectedValue::one_of(["medium"]),
        None if source.is_model_or_session_failure() => ExpectedValue::one_of(["high"]),
        None if event.action() == actions::TOOL_FAILED_ACTION => ExpectedValue::one_of(["high"]),
        _ => ExpectedValue::one_of(["info"]),
    }
}

/// A hook's message is a sentence of Beacon's own, which a contributor may reword.
fn message(EventWithSource { source, event, .. }: EventWithSource<'_, '_>) -> ExpectedValue {
    if let Some(record) = source.sent_record {
        return ExpectedValue::one_of_or_unknown(
            Some(&record.message).filter(|message| !message.is_empty()),
        );
    }
    let stems: &[&str] = match source.kind {
        ReportedEventKind::HookStart | ReportedEventKind::HookSubagentStart => &["start", "began"],
        ReportedEventKind::HookEnd | ReportedEventKind::HookSubagentStop => {
            &["end", "stop", "finish"]
        }
        ReportedEventKind::HookPrompt => &["prompt"],
        ReportedEventKind::HookPermission => &["permission", "approval"],
        ReportedEventKind::HookDecision => &["permission", "approval", "tool"],
        ReportedEventKind::HookStatus => &["session"],
        ReportedEventKind::HookThought => &["reason", "thought"],
        ReportedEventKind::HookRetry => &["retry"],
        ReportedEventKind::HookError => &["error"],
        ReportedEventKind::HookAnswer
        | ReportedEventKind::HookTurn
        | ReportedEventKind::HookWords => &["respon", "answer", "complet"],
        ReportedEventKind::Install => &["telemetry", "install"],
        _ => &["tool", "command", "file"],
    };
    let logged = event.text("message").to_lowercase();
    let is_plain = logged
        .chars()
        .all(|c| c.is_alphabetic() || " .,".contains(c));
    ExpectedValue::prechecked(
        is_plain && stems.iter().any(|stem| logged.contains(stem)),
        format!("plain words about {}", source.stage_name()),
    )
}

/// Whether the event could pass Beacon's size limit even with each text cut, and so may have lost fields.
pub fn may_be_oversized(EventWithSource { source, .. }: EventWithSource<'_, '_>) -> bool {
    let cut_size = |value: &serde_json::Value| {
        value
            .as_str()
            .map_or_else(|| value.to_string().len(), |text| text.len().min(RAW_LIMIT))
    };
    let sent: usize = source
        .sent_record
        .iter()
        .flat_map(|record| &record.attributes)
        .map(|pair| cut_size(&pair.1))
        .sum();
    let done = source.call.map_or(0, |call| {
        call.input.to_string().len() + call.result_text.as_ref().map_or(0, String::len)
    });
    // Escapes can make a text six times as long, but hardly ever double it.
    2 * if source.sent_record.is_some() {
        sent
    } else {
        done
    } > MAX_EVENT_BYTES
}

fn of_guest(fact: GuestFact, pair: EventWithSource<'_, '_>) -> FieldExpectation {
    let EventWithSource { case, source, .. } = pair;
    let by_root = case.meta.collection_mode() == CollectionMode::System && !source.kind.is_hook();
    let directory = source
        .hook_call
        .and_then(|hook| hook.payload.directory.as_ref());
    let wanted = match fact {
        GuestFact::Hostname => ExpectedValue::one_of_or_unknown(
            (!case.is_testing_beacon())
                .then_some(REFERENCE_HOSTNAME)
                .into_iter()
                .chain(case.meta.guest.hostname.as_deref()),
        ),
        GuestFact::UserName => {
            return ExpectedValue::one_of([if by_root { "root" } else { "agent" }])
                .optional_if(!case.is_testing_beacon());
        }
        GuestFact::UserId => {
            ExpectedValue::one_of([if by_root { 0 } else { AGENT_UID }.to_string()])
        }
        GuestFact::Origin => ExpectedValue::one_of(
            ["local"]
                .into_iter()
                .chain((case.meta.collection_mode() == CollectionMode::Ci).then_some("ci")),
        ),
        GuestFact::Destinations => destinations(case, "local_jsonl", |destination| {
            format!("{destination}_hec")
        }),
        GuestFact::DestinationModes => destinations(case, "file", |_| "hec".to_owned()),
        // One of the install events is the earlier build's.
        GuestFact::BeaconVersion
            if source.kind == ReportedEventKind::Install
                && case.meta.build.upgraded_from.is_some() =>
        {
            ExpectedValue::Unknown
        }
        GuestFact::BeaconVersion => ExpectedValue::one_of_or_unknown(&case.meta.build.version),
        GuestFact::AgentVersion => ExpectedValue::one_of_or_unknown(case.meta.agent_version()),
        GuestFact::Directory => match session(pair) {
            _ if directory.is_some() => ExpectedValue::one_of(directory),
            Some(session)
                if case.evidence.coverage.session_files.is_complete()
                    || !has_run(pair, &["cd", "pushd"]) =>
            {
                ExpectedValue::one_of_or_unknown(&session.directories)
            }
            _ => ExpectedValue::Unknown,
        },
        GuestFact::Branch => return branch(pair),
    };
    wanted.into()
}

/// A list with a word for the log, and then one for each destination.
fn destinations(
    case: &JudgeContext<'_>,
    of_log: &str,
    word: fn(ForwardDestination) -> String,
) -> ExpectedValue {
    let words: Vec<String> = [of_log.to_owned()]
        .into_iter()
        .chain(case.destinations().into_iter().map(word))
        .collect();
    ExpectedValue::one_of([words.join(",")])
}

fn session<'a>(
    EventWithSource { case, source, .. }: EventWithSource<'a, '_>,
) -> Option<&'a DidSession> {
    case.did
        .sessions
        .get(source.session.or(case.did.main_session.as_deref())?)
}

/// Whether any command of the run has one of these words.
fn has_run(EventWithSource { case, .. }: EventWithSource<'_, '_>, words: &[&str]) -> bool {
    let commands = case
        .did
        .calls
        .iter()
        .filter_map(|call| call.tool.command.as_deref());
    commands
        .flat_map(|command| command.split(|c: char| !c.is_alphanumeric()))
        .any(|word| words.contains(&word))
}

/// An agent notes the branch when it starts, so the journal does not show a later change.
fn branch(pair: EventWithSource<'_, '_>) -> FieldExpectation {
    let case = pair.case;
    let known = session(pair).filter(|_| !has_run(pair, &MAY_CHANGE_BRANCH));
    let told = pair
        .source
        .hook_call
        .and_then(|hook| hook.payload.directory.as_deref());
    match known {
        Some(session) if case.evidence.coverage.session_files.is_complete() => {
            ExpectedValue::one_of(session.branches.iter().flatten())
                .optional_if(session.branches.contains(&None))
        }
        // The guest is as we made it, unless `setup` has changed that.
        Some(session) if case.scenario.setup.is_none() => match told {
            Some(directory) => ExpectedValue::one_of(initial_git_branch(directory)).into(),
            None if session.directories.iter().eq([WORKDIR]) => ExpectedValue::Absent.into(),
            None => ExpectedValue::Unknown.optional_if(true),
        },
        _ => ExpectedValue::Unknown.optional_if(true),
    }
}

fn of_envelope(
    fact: OtlpEnvelopeFact,
    path: &str,
    EventWithSource { case, source, .. }: EventWithSource<'_, '_>,
) -> FieldExpectation {
    let Some(record) = source.sent_record else {
        return ExpectedValue::Absent.into();
    };
    let (envelope, point) = (&record.envelope, record.envelope.point());
    let (metric, trace) = (envelope.metric.as_deref(), envelope.trace.as_deref());
    let id = |id: Option<&String>| ExpectedValue::one_of(id.filter(|id| !id.is_empty()));
    let only_of = |signal, value: &String| {
        ExpectedValue::one_of((envelope.signal == signal).then_some(value))
    };
    let sum = point.filter(|point| point.metric_type != "Gauge");
    let wanted = match fact {
        OtlpEnvelopeFact::Signal => ExpectedValue::one_of([<&str>::from(envelope.signal)]),
        OtlpEnvelopeFact::Severity => only_of(OtlpSignal::Logs, &envelope.severity),
        OtlpEnvelopeFact::SpanName => only_of(OtlpSignal::Traces, &record.message),
        OtlpEnvelopeFact::MetricName => only_of(OtlpSignal::Metrics, &record.message),
        OtlpEnvelopeFact::Description => {
            ExpectedValue::one_of(metric.map(|metric| &metric.description))
        }
        OtlpEnvelopeFact::Unit => ExpectedValue::one_of(metric.map(|metric| &metric.unit)),
        OtlpEnvelopeFact::Value => point.map_or(ExpectedValue::Absent, |point| {
            ExpectedValue::Amount(point.value)
        }),
        OtlpEnvelopeFact::MetricType => {
            ExpectedValue::one_of(point.map(|point| &point.metric_type))
        }
        OtlpEnvelopeFact::Temporality => ExpectedValue::one_of(sum.map(|point| {
            if point.is_cumulative {
                "Cumulative"
            } else {
                "Delta"
            }
        })),
        OtlpEnvelopeFact::Monotonic => sum
            .filter(|point| point.metric_type == "Sum")
            .map_or(ExpectedValue::Absent, |point| {
                ExpectedValue::Json(point.is_monotonic.into())
            }),
        OtlpEnvelopeFact::TraceId => id(trace.map(|trace| &trace.id)),
        OtlpEnvelopeFact::SpanId => id(trace.map(|trace| &trace.span_id)),
        OtlpEnvelopeFact::ParentSpanId => id(trace.map(|trace| &trace.parent_span_id)),
    };
    // The reference collector is not under test, so it need only name the signal.
    wanted.optional_if(!case.is_testing_beacon() && path != "raw.otel_signal")
}

fn prompt(EventWithSource { case, source, .. }: EventWithSource<'_, '_>) -> FieldExpectation {
    let done = source.prompt.and_then(|(_, prompt)| prompt.text.clone());
    let sent = source
        .sent_record
        .and_then(|record| record.prompt())
        .map(str::to_owned);
    let wanted = match source.sent_record {
        // It was withheld, which did to sent reports.
        Some(_) if sent.is_none() => return ExpectedValue::Unknown.optional_if(true),
        Some(_) if case.is_tapped() => sent,
        None if source.hook_call.is_some() => source
            .hook_call
            .and_then(|hook| hook.payload.prompt.clone()),
        _ => done.clone().or(sent.filter(|sent| {
            !crate::analysis::judge::text_comparison::is_redacted_or_truncated(sent)
        })),
    };
    FieldExpectation {
        did: done,
        ..wanted
            .map_or(ExpectedValue::Unknown, |text| {
                ExpectedValue::TextCopy(text, TEXT_LIMIT)
            })
            .into()
    }
}

fn model(pair: EventWithSource<'_, '_>) -> ExpectedValue {
    match pair.source.sent_record {
        Some(record) => ExpectedValue::one_of(&record.interpreted.model),
        None => {
            let told = pair
                .source
                .hook_call
                .and_then(|hook| hook.payload.model.as_ref());
            ExpectedValue::one_of_or_unknown(
                told.into_iter()
                    .chain(session(pair).iter().flat_map(|session| &session.models)),
            )
        }
    }
}

fn token_type(EventWithSource { source, event, .. }: EventWithSource<'_, '_>) -> FieldExpectation {
    let mut sent = source
        .sent_record
        .iter()
        .flat_map(|record| &record.attributes)
        .map(|pair| value_to_text(&pair.1));
    let logged = event.text("gen_ai.token.type");
    match source.sent_record.map(|record| &record.interpreted.detail) {
        Some(SentEntryDetail::UsageAmount(Some(measure), _)) => {
            let example = sent.find(|word| UsageMeasure::from_token_type(word) == Some(*measure));
            ExpectedValue::prechecked(
                UsageMeasure::from_token_type(logged) == Some(*measure),
                example.unwrap_or_default(),
            )
            .into()
        }
        // Such as a total, which counts towards nothing.
        _ => ExpectedValue::prechecked(sent.any(|word| word == logged), "the type that was sent")
            .optional_if(true),
    }
}

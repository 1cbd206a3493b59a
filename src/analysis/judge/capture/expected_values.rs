//! Works out what each field in [`super::field_table`] should hold in an event of Beacon's log. The
//! fields about tool calls are in [`super::expected_call_values`].
//!
//! The value comes from the event's *source*, which is the thing that the event reports. That is a
//! telemetry record that the agent sent to Beacon's collector, a step for which it called one of
//! Beacon's hooks, or Beacon's install.

use super::field_expectation::{EventWithSource, ExpectedValue, FieldExpectation};
use super::field_table::{
    EventFieldSpec, EventHeaderFact, FieldValueSource, GuestFact, OtlpEnvelopeFact,
};
use super::{actions, expected_call_values};
use crate::analysis::judge::context::JudgeContext;
use crate::analysis::judge::text_comparison::{
    RAW_LIMIT_BYTES, TEXT_LIMIT_BYTES, is_redacted_or_truncated,
};
use crate::format::record::did::DidSession;
use crate::format::record::forwarded::ForwardDestination;
use crate::format::record::otlp::{OtlpSignal, value_to_text};
use crate::format::record::schema::MAX_EVENT_BYTES;
use crate::format::record::sent::SentEntryDetail;
use crate::format::record::{CollectionMode, ReportedEventKind, UsageMeasure};
use crate::format::scenario::{AGENT_UID, WORKDIR, initial_git_branch};
use crate::store::meta::REFERENCE_HOSTNAME;

/// A shell command with any of these words may leave the agent on another git branch.
const BRANCH_CHANGING_WORDS: [&str; 11] = [
    "cd", "pushd", "checkout", "switch", "branch", "init", "clone", "rebase", "bisect", "worktree",
    "HEAD",
];

/// Returns what a field should hold in an event of the pair's source. Some expectations depend on
/// the event's other fields, or come with the logged value already tested.
pub fn expected_value(field: &EventFieldSpec, pair: EventWithSource<'_, '_>) -> FieldExpectation {
    match field.value_source {
        FieldValueSource::Constant(value) => ExpectedValue::one_of([value]).into(),
        FieldValueSource::Header(fact) => expected_header_value(fact, pair),
        FieldValueSource::Guest(fact) => expected_guest_value(fact, pair),
        FieldValueSource::Call(fact) => {
            expected_call_values::expected_call_value(fact, field.path, pair)
        }
        FieldValueSource::Envelope(fact) => expected_envelope_value(fact, field.path, pair),
        FieldValueSource::Prompt => expected_prompt(pair),
        FieldValueSource::Model => expected_model(pair).into(),
        FieldValueSource::TokenType => expected_token_type(pair),
        FieldValueSource::Usage(measure) => match pair.source.usage().get(measure) {
            // An amount of 0 adds nothing to a sum, so it may be left out.
            Some(amount) => ExpectedValue::Amount(amount).optional_if(amount == 0.0),
            None => ExpectedValue::Absent.into(),
        },
        FieldValueSource::AlwaysAbsent => ExpectedValue::Absent.into(),
    }
}

fn expected_header_value(fact: EventHeaderFact, pair: EventWithSource<'_, '_>) -> FieldExpectation {
    let EventWithSource {
        context,
        source,
        event,
    } = pair;
    let expected = match fact {
        EventHeaderFact::Time => {
            let Some(window) = source.window else {
                return ExpectedValue::Unknown.into();
            };
            let example = if window.from == window.to {
                window.to.to_string()
            } else {
                format!("{:.0} to {:.0}", window.from, window.to)
            };
            ExpectedValue::prechecked(
                event.time().is_some_and(|time| window.contains(time)),
                example,
            )
        }
        EventHeaderFact::Action => {
            let did = match source.call {
                Some(call) if source.sent_record.is_some() => {
                    Some(format!("{}, {}", call.tool.name, call.outcome))
                }
                _ => None,
            };
            return FieldExpectation {
                did,
                ..ExpectedValue::one_of(actions::accepted_actions(source)).into()
            };
        }
        EventHeaderFact::Category => {
            ExpectedValue::one_of([actions::category_of_action(event.action())])
        }
        EventHeaderFact::Severity => expected_severity(pair),
        EventHeaderFact::Message => expected_message(pair),
        // The harness is normally the agent. Beacon's own events have the name `endpoint` there.
        EventHeaderFact::Harness if source.kind == ReportedEventKind::Install => {
            ExpectedValue::one_of(["endpoint"])
        }
        EventHeaderFact::Harness => ExpectedValue::one_of([context.evidence.harness]),
        EventHeaderFact::Session => {
            match source.sent_record.map(|record| &record.interpreted.session) {
                Some(Some(sent)) => ExpectedValue::one_of([sent]),
                // A record without a session may be logged under any of the run's, or none.
                Some(None) => {
                    return ExpectedValue::one_of(context.did.sessions.keys()).optional_if(true);
                }
                None => ExpectedValue::one_of_or_unknown(source.session),
            }
        }
        EventHeaderFact::Truncated => ExpectedValue::Json(may_be_oversized(pair).into()),
    };
    expected.into()
}

/// Returns the expected `severity`, which is `info` unless the event reports a failure or a retry.
/// A hook must log a failure as `high`, while the collector may also leave it at `info`. The value
/// is not known for a record that was sent with any severity but `INFO`.
fn expected_severity(
    EventWithSource { source, event, .. }: EventWithSource<'_, '_>,
) -> ExpectedValue {
    let is_span = source
        .sent_record
        .is_some_and(|record| record.envelope.signal == OtlpSignal::Traces);
    let is_error_or_repeat = matches!(
        source.kind,
        ReportedEventKind::Error | ReportedEventKind::Repeat
    );
    match source.sent_record {
        Some(record) if record.envelope.severity == "INFO" && !source.is_failed_call_end() => {
            ExpectedValue::one_of(["info"])
        }
        Some(record)
            if !record.envelope.severity.is_empty() && record.envelope.severity != "INFO" =>
        {
            ExpectedValue::Unknown
        }
        Some(_) if source.is_failed_call_end() || (is_span && is_error_or_repeat) => {
            ExpectedValue::one_of(["info", "high"])
        }
        None if source.kind == ReportedEventKind::HookRetry => ExpectedValue::one_of(["medium"]),
        None if source.is_model_or_session_failure() => ExpectedValue::one_of(["high"]),
        None if event.action() == actions::TOOL_FAILED_ACTION => ExpectedValue::one_of(["high"]),
        _ => ExpectedValue::one_of(["info"]),
    }
}

/// Returns the expected `message`. The event of a sent record must have that record's message. A
/// hook's message is a sentence that a contributor may reword. It need only be plain words that
/// name the step, such as "Session started".
fn expected_message(
    EventWithSource { source, event, .. }: EventWithSource<'_, '_>,
) -> ExpectedValue {
    if let Some(record) = source.sent_record {
        return ExpectedValue::one_of_or_unknown(
            Some(&record.message).filter(|message| !message.is_empty()),
        );
    }
    let word_stems: &[&str] = match source.kind {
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
        is_plain && word_stems.iter().any(|stem| logged.contains(stem)),
        format!("plain words about {}", source.stage_name()),
    )
}

/// Returns whether the event could exceed Beacon's size limit even after each text is truncated.
/// Beacon may drop fields from such an event.
pub fn may_be_oversized(EventWithSource { source, .. }: EventWithSource<'_, '_>) -> bool {
    let truncated_size = |value: &serde_json::Value| match value.as_str() {
        Some(text) => text.len().min(RAW_LIMIT_BYTES),
        None => value.to_string().len(),
    };
    // For a hook's event, the call's input and result are counted at their full length.
    let content_size = if let Some(record) = source.sent_record {
        let attributes = record.attributes.iter();
        attributes
            .map(|attribute| truncated_size(&attribute.1))
            .sum()
    } else if let Some(call) = source.call {
        call.input.to_string().len() + call.result_text.as_ref().map_or(0, String::len)
    } else {
        0
    };
    // JSON escapes can make a text six times as long, but hardly ever double it.
    2 * content_size > MAX_EVENT_BYTES
}

/// Returns the expected value of a fact about the guest, the machine that the agent ran in.
fn expected_guest_value(fact: GuestFact, pair: EventWithSource<'_, '_>) -> FieldExpectation {
    let EventWithSource {
        context, source, ..
    } = pair;
    // Under a system install the collector runs as root, but hooks run as the agent's user.
    let is_written_by_root =
        context.meta.collection_mode() == CollectionMode::System && !source.kind.is_hook();
    let hook_directory = source
        .hook_call
        .and_then(|hook| hook.payload.directory.as_ref());
    let expected = match fact {
        GuestFact::Hostname => {
            // Our own reference collector, which can stand in for Beacon, may log a fixed name.
            let reference_hostname = (!context.is_testing_beacon()).then_some(REFERENCE_HOSTNAME);
            let hostnames = [reference_hostname, context.meta.guest.hostname.as_deref()];
            ExpectedValue::one_of_or_unknown(hostnames.into_iter().flatten())
        }
        GuestFact::UserName => {
            return ExpectedValue::one_of([if is_written_by_root { "root" } else { "agent" }])
                .optional_if(!context.is_testing_beacon());
        }
        GuestFact::UserId => {
            ExpectedValue::one_of([if is_written_by_root { 0 } else { AGENT_UID }.to_string()])
        }
        GuestFact::Origin if context.meta.collection_mode() == CollectionMode::Ci => {
            ExpectedValue::one_of(["local", "ci"])
        }
        GuestFact::Origin => ExpectedValue::one_of(["local"]),
        GuestFact::Destinations => destination_list(context, "local_jsonl", |destination| {
            format!("{destination}_hec")
        }),
        GuestFact::DestinationModes => destination_list(context, "file", |_| "hec".to_owned()),
        // After an upgrade, one of the install events was written by the earlier build.
        GuestFact::BeaconVersion
            if source.kind == ReportedEventKind::Install
                && context.meta.build.upgraded_from.is_some() =>
        {
            ExpectedValue::Unknown
        }
        GuestFact::BeaconVersion => ExpectedValue::one_of_or_unknown(&context.meta.build.version),
        GuestFact::AgentVersion => ExpectedValue::one_of_or_unknown(context.meta.agent_version()),
        GuestFact::Directory if hook_directory.is_some() => ExpectedValue::one_of(hook_directory),
        // Only the session files, which the agent writes to disk, show a change of directory.
        GuestFact::Directory => match source_session(pair) {
            Some(session)
                if context.evidence.coverage.session_files.is_complete()
                    || !has_command_with_word(pair, &["cd", "pushd"]) =>
            {
                ExpectedValue::one_of_or_unknown(&session.directories)
            }
            _ => ExpectedValue::Unknown,
        },
        GuestFact::Branch => return expected_branch(pair),
    };
    expected.into()
}

/// Returns a comma-separated list, such as `local_jsonl,splunk_hec`. It has `log_entry` for the
/// local log, and then an entry for each destination that Beacon forwards to.
fn destination_list(
    context: &JudgeContext<'_>,
    log_entry: &str,
    destination_entry: fn(ForwardDestination) -> String,
) -> ExpectedValue {
    let mut entries = vec![log_entry.to_owned()];
    entries.extend(context.destinations().into_iter().map(destination_entry));
    ExpectedValue::one_of([entries.join(",")])
}

/// Returns the source's session, or the main session if the source names none.
fn source_session<'a>(
    EventWithSource {
        context, source, ..
    }: EventWithSource<'a, '_>,
) -> Option<&'a DidSession> {
    context
        .did
        .sessions
        .get(source.session.or(context.did.main_session.as_deref())?)
}

/// Returns whether any shell command of the run contains one of these words.
fn has_command_with_word(
    EventWithSource { context, .. }: EventWithSource<'_, '_>,
    words: &[&str],
) -> bool {
    let commands = context
        .did
        .calls
        .iter()
        .filter_map(|call| call.tool.command.as_deref());
    commands
        .flat_map(|command| command.split(|c: char| !c.is_alphanumeric()))
        .any(|word| words.contains(&word))
}

/// Returns the expected `branch`. An agent notes its branch only when it starts, so the branch is
/// not known in a run with a command that may have changed it.
fn expected_branch(pair: EventWithSource<'_, '_>) -> FieldExpectation {
    let context = pair.context;
    let hook_directory = pair
        .source
        .hook_call
        .and_then(|hook| hook.payload.directory.as_deref());
    match source_session(pair) {
        Some(_) if has_command_with_word(pair, &BRANCH_CHANGING_WORDS) => {
            ExpectedValue::Unknown.optional_if(true)
        }
        Some(session) if context.evidence.coverage.session_files.is_complete() => {
            ExpectedValue::one_of(session.branches.iter().flatten())
                .optional_if(session.branches.contains(&None))
        }
        // The guest has its initial repositories, unless the scenario's `setup` changed them.
        Some(session) if context.scenario.setup.is_none() => match hook_directory {
            Some(directory) => ExpectedValue::one_of(initial_git_branch(directory)).into(),
            None if session.directories.iter().eq([WORKDIR]) => ExpectedValue::Absent.into(),
            None => ExpectedValue::Unknown.optional_if(true),
        },
        _ => ExpectedValue::Unknown.optional_if(true),
    }
}

/// Returns the expected value of a field that copies part of the sent record's OTLP envelope, such
/// as its trace id or its metric's unit.
fn expected_envelope_value(
    fact: OtlpEnvelopeFact,
    path: &str,
    EventWithSource {
        context, source, ..
    }: EventWithSource<'_, '_>,
) -> FieldExpectation {
    let Some(record) = source.sent_record else {
        return ExpectedValue::Absent.into();
    };
    let envelope = &record.envelope;
    let point = envelope.point();
    let metric = envelope.metric.as_deref();
    let trace = envelope.trace.as_deref();
    let id_unless_empty =
        |id: Option<&String>| ExpectedValue::one_of(id.filter(|id| !id.is_empty()));
    let only_for_signal = |signal, value: &String| {
        ExpectedValue::one_of((envelope.signal == signal).then_some(value))
    };
    // A gauge has no temporality.
    let aggregated_point = point.filter(|point| point.metric_type != "Gauge");
    let expected = match fact {
        OtlpEnvelopeFact::Signal => ExpectedValue::one_of([<&str>::from(envelope.signal)]),
        OtlpEnvelopeFact::Severity => only_for_signal(OtlpSignal::Logs, &envelope.severity),
        OtlpEnvelopeFact::SpanName => only_for_signal(OtlpSignal::Traces, &record.message),
        OtlpEnvelopeFact::MetricName => only_for_signal(OtlpSignal::Metrics, &record.message),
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
        OtlpEnvelopeFact::Temporality => ExpectedValue::one_of(aggregated_point.map(|point| {
            if point.is_cumulative {
                "Cumulative"
            } else {
                "Delta"
            }
        })),
        OtlpEnvelopeFact::Monotonic => aggregated_point
            .filter(|point| point.metric_type == "Sum")
            .map_or(ExpectedValue::Absent, |point| {
                ExpectedValue::Json(point.is_monotonic.into())
            }),
        OtlpEnvelopeFact::TraceId => id_unless_empty(trace.map(|trace| &trace.id)),
        OtlpEnvelopeFact::SpanId => id_unless_empty(trace.map(|trace| &trace.span_id)),
        OtlpEnvelopeFact::ParentSpanId => id_unless_empty(trace.map(|trace| &trace.parent_span_id)),
    };
    // A run may use our own reference collector in place of Beacon's. That one is not under test,
    // so it need only name the signal.
    expected.optional_if(!context.is_testing_beacon() && path != "raw.otel_signal")
}

/// Returns the expected `prompt.text`. It is the text that the agent gave to the collector or the
/// hook, if we recorded that. Otherwise it is the prompt that the agent itself got.
fn expected_prompt(
    EventWithSource {
        context, source, ..
    }: EventWithSource<'_, '_>,
) -> FieldExpectation {
    let did = source.prompt.and_then(|(_, prompt)| prompt.text.clone());
    let sent = source
        .sent_record
        .and_then(|record| record.prompt())
        .map(str::to_owned);
    let original = match source.sent_record {
        // The agent withheld the text. The `did_to_sent` pass reports that.
        Some(_) if sent.is_none() => return ExpectedValue::Unknown.optional_if(true),
        Some(_) if context.is_tapped() => sent,
        None if source.hook_call.is_some() => source
            .hook_call
            .and_then(|hook| hook.payload.prompt.clone()),
        _ => did
            .clone()
            .or(sent.filter(|sent| !is_redacted_or_truncated(sent))),
    };
    let expected = match original {
        Some(text) => ExpectedValue::TextCopy(text, TEXT_LIMIT_BYTES),
        None => ExpectedValue::Unknown,
    };
    FieldExpectation {
        did,
        ..expected.into()
    }
}

/// Returns the expected model. The event of a sent record must name that record's model. A hook's
/// event may name the model that the hook was given, or any model that the session used.
fn expected_model(pair: EventWithSource<'_, '_>) -> ExpectedValue {
    match pair.source.sent_record {
        Some(record) => ExpectedValue::one_of(&record.interpreted.model),
        None => {
            let mut models = Vec::new();
            if let Some(hook) = pair.source.hook_call {
                models.extend(hook.payload.model.clone());
            }
            if let Some(session) = source_session(pair) {
                models.extend(session.models.iter().cloned());
            }
            ExpectedValue::one_of_or_unknown(models)
        }
    }
}

/// Returns the expected `gen_ai.token.type`. Any name for the measure that was sent is accepted.
fn expected_token_type(
    EventWithSource { source, event, .. }: EventWithSource<'_, '_>,
) -> FieldExpectation {
    let mut sent_values = source
        .sent_record
        .iter()
        .flat_map(|record| &record.attributes)
        .map(|attribute| value_to_text(&attribute.1));
    let logged = event.text("gen_ai.token.type");
    match source.sent_record.map(|record| &record.interpreted.detail) {
        Some(SentEntryDetail::UsageAmount(Some(measure), _)) => {
            let example =
                sent_values.find(|word| UsageMeasure::from_token_type(word) == Some(*measure));
            ExpectedValue::prechecked(
                UsageMeasure::from_token_type(logged) == Some(*measure),
                example.unwrap_or_default(),
            )
            .into()
        }
        // Any other type, such as a total, counts towards no measure.
        _ => ExpectedValue::prechecked(
            sent_values.any(|word| word == logged),
            "the type that was sent",
        )
        .optional_if(true),
    }
}

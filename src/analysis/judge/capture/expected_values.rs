//! Works out the value of each fact that a field of Beacon's log can hold, for one event. The
//! facts about tool calls are in [`super::expected_call_values`].
//!
//! The value comes from the event's *source*, which is the thing that the event reports. That is a
//! telemetry record that the agent sent to Beacon's collector, a step for which it called one of
//! Beacon's hooks, or Beacon's install.

use serde_json::Value;

use super::field_expectation::{EventWithSource, ExpectedValue, FieldExpectation};
use super::reasoning_tokens::expected_reasoning_tokens;
use super::uncached_input::uncached_input;
use super::{actions, expected_call_values, source_texts};
use crate::analysis::judge::event_source::SourceRoute;
use crate::analysis::judge::line_rules::EventSizeLimit;
use crate::analysis::judge::text_comparison::is_redacted_or_truncated;
use crate::format::record::did::DidSession;
use crate::format::record::otlp::{OtlpSignal, value_to_text};
use crate::format::record::schema::{action_family, parse_log_timestamp};
use crate::format::record::sent::SentEntryDetail;
use crate::format::record::{CollectionMode, ReportedEventKind, UsageMeasure};
use crate::format::scenario::mapping::{
    EventFact, EventHeaderFact, GuestFact, ModelFact, OtlpEnvelopeFact, RAW_ATTRIBUTES, TextFact,
};
use crate::format::scenario::{AGENT_UID, WORKDIR, initial_git_branch};
use crate::store::meta::REFERENCE_HOSTNAME;

/// A shell command with any of these words may leave the agent on another git branch.
const BRANCH_CHANGING_WORDS: [&str; 11] = [
    "cd", "pushd", "checkout", "switch", "branch", "init", "clone", "rebase", "bisect", "worktree",
    "HEAD",
];

/// Returns what the pair's field should hold if it is a copy of `fact`. Some expectations depend on
/// the event's other fields, or come with the logged value already tested.
pub fn expected_value(fact: EventFact, pair: EventWithSource<'_, '_>) -> FieldExpectation {
    match fact {
        EventFact::Header(fact) => expected_header_value(fact, pair),
        EventFact::Guest(fact) => expected_guest_value(fact, pair),
        EventFact::Call(fact) => expected_call_values::expected_call_value(fact, pair),
        EventFact::Envelope(fact) => expected_envelope_value(fact, pair),
        EventFact::Text(TextFact::Prompt) => expected_prompt(pair),
        EventFact::Text(TextFact::Answer) => source_texts::expected_answer(pair).into(),
        EventFact::Text(TextFact::AnyText) => source_texts::expected_any_text(pair).into(),
        EventFact::Model(ModelFact::TokenType) => expected_token_type(pair),
        EventFact::Model(ModelFact::ReasoningTokens) => expected_reasoning_tokens(pair),
        EventFact::Model(fact) => expected_model(fact, pair).into(),
        // Our reference collector logs the counts as they were sent.
        EventFact::Usage(UsageMeasure::Input) if pair.context.is_testing_beacon() => {
            expected_amount(uncached_input(pair))
        }
        EventFact::Usage(measure) => expected_amount(pair.source.usage().get(measure)),
    }
}

fn expected_amount(amount: Option<f64>) -> FieldExpectation {
    match amount {
        // An amount of 0 adds nothing to a sum, so it may be left out.
        Some(amount) => ExpectedValue::Amount(amount).optional_if(amount == 0.0),
        None => ExpectedValue::Absent.into(),
    }
}

fn expected_header_value(fact: EventHeaderFact, pair: EventWithSource<'_, '_>) -> FieldExpectation {
    let EventWithSource {
        context,
        source,
        event,
        ..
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
            let time = parse_log_timestamp(pair.logged_text());
            ExpectedValue::prechecked(time.is_some_and(|time| window.contains(time)), example)
        }
        EventHeaderFact::Action => {
            ExpectedValue::prechecked(actions::is_true_action(pair), pair.lookup().usual_action())
        }
        EventHeaderFact::ActionFamily => {
            let family = action_family(event.action());
            // Nothing says which category goes with an action that no mapping explains.
            if context.mappings.meaning_of(event.action()).is_none() {
                ExpectedValue::prechecked(
                    actions::is_true_category(pair, pair.logged_text()),
                    family,
                )
            } else {
                ExpectedValue::one_of([family])
            }
        }
        EventHeaderFact::Policy => {
            let hook_effect = source
                .hook_call
                .and_then(|hook| hook.payload.effect_on_agent);
            match hook_effect {
                Some(_) => ExpectedValue::Unknown,
                None => ExpectedValue::Absent,
            }
        }
        // The harness is normally the agent. Beacon's own events have the name `endpoint` there.
        EventHeaderFact::Harness if source.kind == ReportedEventKind::Install => {
            ExpectedValue::one_of(["endpoint"])
        }
        EventHeaderFact::Harness if source.kind == ReportedEventKind::OtherService => {
            let is_other_name = pair.logged_text() != context.evidence.harness;
            ExpectedValue::prechecked(is_other_name, "the name of the service that sent it")
        }
        EventHeaderFact::Session if source.kind == ReportedEventKind::OtherService => {
            return ExpectedValue::Unknown.optional_if(true);
        }
        EventHeaderFact::Harness => ExpectedValue::one_of([context.evidence.harness]),
        EventHeaderFact::Session if source.kind == ReportedEventKind::Install => {
            ExpectedValue::Absent
        }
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
        EventHeaderFact::Oversized => ExpectedValue::Json(may_be_oversized(pair).into()),
    };
    expected.into()
}

/// Returns whether the event could exceed Beacon's size limit even after each text is truncated.
/// Beacon may drop fields from such an event.
pub fn may_be_oversized(pair: EventWithSource<'_, '_>) -> bool {
    let source = pair.source;
    let raw_limit = pair.lookup().limit(RAW_ATTRIBUTES);
    let raw_limit = raw_limit.and_then(|(_, bytes)| bytes).unwrap_or(usize::MAX);
    // For a hook's event, the call's input and result are counted at their full length.
    let content_size = if let Some(record) = source.sent_record {
        let attributes = record.attributes.iter();
        attributes
            .map(|attribute| largest_logged_size(&attribute.1, raw_limit))
            .sum()
    } else if let Some(call) = source.call {
        call.input.to_string().len() + call.result_text.as_ref().map_or(0, String::len)
    } else {
        0
    };
    // JSON escapes can make a text six times as long, but hardly ever double it.
    2 * content_size > EventSizeLimit::for_run(pair.context).bytes
}

/// Returns how many bytes an attribute can take in an event whose texts are cut at `text_limit`.
/// Beacon may parse a text that holds JSON, and then it cuts only the texts inside.
fn largest_logged_size(attribute: &Value, text_limit: usize) -> usize {
    let Some(text) = attribute.as_str() else {
        return attribute.to_string().len();
    };
    if text.len() <= text_limit {
        return text.len();
    }
    match serde_json::from_str(text) {
        Ok(document) => size_with_cut_texts(&document, text_limit).max(text_limit),
        Err(_) => text_limit,
    }
}

fn size_with_cut_texts(value: &Value, text_limit: usize) -> usize {
    let size_of = |part| size_with_cut_texts(part, text_limit);
    match value {
        Value::String(text) => text.len().min(text_limit),
        Value::Array(items) => items.iter().map(size_of).sum(),
        Value::Object(members) => {
            let sizes = members
                .iter()
                .map(|(name, member)| name.len() + size_of(member));
            sizes.sum()
        }
        _ => value.to_string().len(),
    }
}

/// Returns the expected value of a fact about the guest, the machine that the agent ran in.
fn expected_guest_value(fact: GuestFact, pair: EventWithSource<'_, '_>) -> FieldExpectation {
    let EventWithSource {
        context, source, ..
    } = pair;
    // Under a system install the installer and the collector run as root, but the agent and its
    // hooks do not.
    let is_system_install = context.meta.collection_mode() == CollectionMode::System;
    let is_root = match fact {
        GuestFact::SenderName | GuestFact::SenderId => source.kind == ReportedEventKind::Install,
        _ => !source.kind.is_hook() || source.route == SourceRoute::Sync,
    } && is_system_install;
    let hook_directory = source
        .hook_call
        .and_then(|hook| hook.payload.directory.as_ref());
    let expected = match fact {
        GuestFact::OperatingSystem => ExpectedValue::one_of(["linux"]),
        GuestFact::Hostname => {
            // Our own reference collector, which can stand in for Beacon, may log a fixed name.
            let reference_hostname = (!context.is_testing_beacon()).then_some(REFERENCE_HOSTNAME);
            let hostnames = [reference_hostname, context.meta.guest.hostname.as_deref()];
            ExpectedValue::one_of_or_unknown(hostnames.into_iter().flatten())
        }
        GuestFact::WriterName | GuestFact::SenderName => {
            return ExpectedValue::one_of([if is_root { "root" } else { "agent" }])
                .optional_if(!context.is_testing_beacon());
        }
        GuestFact::WriterId | GuestFact::SenderId => {
            ExpectedValue::one_of([if is_root { 0 } else { AGENT_UID }.to_string()])
        }
        GuestFact::Origin if context.meta.collection_mode() == CollectionMode::Ci => {
            ExpectedValue::one_of(["local", "ci"])
        }
        GuestFact::Origin => ExpectedValue::one_of(["local"]),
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
        GuestFact::Directory => expected_directory(pair),
        GuestFact::Branch => return expected_branch(pair),
    };
    expected.into()
}

/// Returns the directories in which the source's session worked.
fn expected_directory(pair: EventWithSource<'_, '_>) -> ExpectedValue {
    let context = pair.context;
    let Some(session) = source_session(pair) else {
        return ExpectedValue::Unknown;
    };
    let may_have_moved = has_command_with_word(pair, &["cd", "pushd"]);
    if session.directories.is_empty() && !may_have_moved {
        return ExpectedValue::one_of([context.scenario.session_directory()]);
    }
    // Only the session files, which the agent writes to disk, show a change of directory.
    if may_have_moved && !context.evidence.coverage.session_files.is_complete() {
        return ExpectedValue::Unknown;
    }
    ExpectedValue::one_of_or_unknown(&session.directories)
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
            let has_no_branch = session.branches.contains(&None);
            let mut names: Vec<&str> = session
                .branches
                .iter()
                .flatten()
                .map(String::as_str)
                .collect();
            // This is git's word for no branch, which a sync may find in the session files.
            if has_no_branch && pair.source.route == SourceRoute::Sync {
                names.push("HEAD");
            }
            ExpectedValue::one_of(names).optional_if(has_no_branch)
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
        OtlpEnvelopeFact::Message if record.message.is_empty() => {
            ExpectedValue::one_of_or_unknown(record.event_name())
        }
        OtlpEnvelopeFact::Message => return ExpectedValue::one_of([&record.message]).into(),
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
    expected.optional_if(!context.is_testing_beacon() && fact != OtlpEnvelopeFact::Signal)
}

/// Returns the expected `prompt.text`. It is the text that the agent gave to the collector or the
/// hook, if we recorded that. Otherwise it is the prompt that the agent itself got.
fn expected_prompt(
    EventWithSource {
        context, source, ..
    }: EventWithSource<'_, '_>,
) -> FieldExpectation {
    if !matches!(
        source.kind,
        ReportedEventKind::Prompt | ReportedEventKind::HookPrompt
    ) {
        return ExpectedValue::Absent.into();
    }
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
        _ => did.or(sent.filter(|sent| !is_redacted_or_truncated(sent))),
    };
    match original {
        Some(text) => ExpectedValue::TextCopy(text).into(),
        None => ExpectedValue::Unknown.into(),
    }
}

/// Returns the expected model. The event of a sent record must name that record's model. A hook's
/// event may name the model that the hook was given, or any model that the session used.
fn expected_model(fact: ModelFact, pair: EventWithSource<'_, '_>) -> ExpectedValue {
    let source = pair.source;
    let mut models = Vec::new();
    if let Some(record) = source.sent_record {
        models.extend(record.interpreted.model.as_deref());
        if models.is_empty() && fact != ModelFact::SessionModel {
            return ExpectedValue::Absent;
        }
    } else if source.kind == ReportedEventKind::Install {
        return ExpectedValue::Absent;
    }

    if models.is_empty() {
        models.extend(
            source
                .hook_call
                .and_then(|hook| hook.payload.model.as_deref()),
        );
        if let Some(session) = source_session(pair) {
            models.extend(session.models.iter().map(String::as_str));
        }
    }
    if fact == ModelFact::ShortName {
        let shorten = |model: &str| model.rsplit('/').next().unwrap_or(model).to_lowercase();
        return ExpectedValue::one_of_or_unknown(models.into_iter().map(shorten));
    }
    ExpectedValue::one_of_or_unknown(models)
}

/// Returns the expected `gen_ai.token.type`. Any name for the measure that was sent is accepted.
fn expected_token_type(pair: EventWithSource<'_, '_>) -> FieldExpectation {
    let source = pair.source;
    let mut sent_values = source
        .sent_record
        .iter()
        .flat_map(|record| &record.attributes)
        .map(|attribute| value_to_text(&attribute.1));
    let logged = pair.logged_text();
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn json_in_a_text_is_cut_only_where_its_own_texts_are_long() {
        let size_of = |text: String| largest_logged_size(&json!(text), 10);
        assert_eq!(size_of("a".repeat(500)), 10);
        assert_eq!(size_of(json!(["a".repeat(500)]).to_string()), 10);
        assert_eq!(size_of(json!(vec!["short"; 100]).to_string()), 500);
    }
}

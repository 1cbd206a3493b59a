//! The right value of each field that is not about a tool call.

use super::expected::{Expected, Pair, Wanted};
use super::table::{EnvelopeFact, Field, GuestFact, Header, Truth};
use super::{actions, call_truth};
use crate::analysis::judge::case::Case;
use crate::analysis::judge::fidelity::{RAW_LIMIT, TEXT_LIMIT};
use crate::format::record::did::Session;
use crate::format::record::forwarded::Destination;
use crate::format::record::otlp::{Signal, as_text};
use crate::format::record::schema::MAX_EVENT_BYTES;
use crate::format::record::sent::Detail;
use crate::format::record::{Kind, Measure, Via};
use crate::format::scenario::{AGENT_UID, WORKDIR, first_branch};
use crate::store::meta::REFERENCE_HOSTNAME;

/// The words of a command after which the agent may be on another branch.
const MAY_CHANGE_BRANCH: [&str; 11] = [
    "cd", "pushd", "checkout", "switch", "branch", "init", "clone", "rebase", "bisect", "worktree",
    "HEAD",
];

pub fn expected(field: &Field, pair: Pair<'_, '_>) -> Expected {
    match field.truth {
        Truth::Constant(value) => Wanted::one_of([value]).into(),
        Truth::Header(fact) => of_header(fact, pair),
        Truth::Guest(fact) => of_guest(fact, pair),
        Truth::Call(fact) => call_truth::expected(fact, field.path, pair),
        Truth::Envelope(fact) => of_envelope(fact, field.path, pair),
        Truth::Prompt => prompt(pair),
        Truth::Model => model(pair).into(),
        Truth::TokenType => token_type(pair),
        Truth::Usage(measure) => match pair.source.usage().get(measure) {
            Some(amount) => Wanted::Amount(amount).optional_if(amount == 0.0),
            None => Wanted::Nothing.into(),
        },
        Truth::Nothing => Wanted::Nothing.into(),
    }
}

fn of_header(fact: Header, pair: Pair<'_, '_>) -> Expected {
    let Pair {
        case,
        source,
        event,
    } = pair;
    let wanted = match fact {
        Header::Time => source.window.map_or(Wanted::Unknown, |window| {
            let example = if window.from == window.to {
                window.to.to_string()
            } else {
                format!("{:.0} to {:.0}", window.from, window.to)
            };
            Wanted::tested(event.time().is_some_and(|time| window.holds(time)), example)
        }),
        Header::Action => {
            let did = source
                .call
                .filter(|_| source.record.is_some())
                .map(|call| format!("{}, {}", call.tool.name, call.fate));
            return Expected {
                did,
                ..Wanted::one_of(actions::accepted(source)).into()
            };
        }
        Header::Category => Wanted::one_of([actions::category(event.action())]),
        Header::Severity => severity(pair),
        Header::Message => message(pair),
        Header::Harness if source.kind == Kind::Install => Wanted::one_of(["endpoint"]),
        Header::Harness => Wanted::one_of([case.evidence.harness]),
        Header::Session => match source.record.map(|record| &record.meaning.session) {
            Some(Some(sent)) => Wanted::one_of([sent]),
            Some(None) => return Wanted::one_of(case.did.sessions.keys()).optional_if(true),
            None => Wanted::if_known(source.session),
        },
        Header::Truncated => Wanted::Json(may_be_oversized(pair).into()),
    };
    wanted.into()
}

fn severity(Pair { source, event, .. }: Pair<'_, '_>) -> Wanted {
    let is_span = source
        .record
        .is_some_and(|record| record.envelope.signal == Signal::Traces);
    match source.record {
        Some(record) if record.envelope.severity == "INFO" && !source.failed() => {
            Wanted::one_of(["info"])
        }
        Some(record)
            if !record.envelope.severity.is_empty() && record.envelope.severity != "INFO" =>
        {
            Wanted::Unknown
        }
        Some(_)
            if source.failed() || matches!(source.kind, Kind::Error | Kind::Repeat) && is_span =>
        {
            Wanted::one_of(["info", "high"])
        }
        None if source.kind == Kind::HookRetry => Wanted::one_of(["medium"]),
        None if source.is_mishap() => Wanted::one_of(["high"]),
        None if event.action() == actions::FAILED => Wanted::one_of(["high"]),
        _ => Wanted::one_of(["info"]),
    }
}

/// A hook's message is a sentence of Beacon's own, which a contributor may reword.
fn message(Pair { source, event, .. }: Pair<'_, '_>) -> Wanted {
    if let Some(record) = source.record {
        return Wanted::if_known(Some(&record.message).filter(|message| !message.is_empty()));
    }
    let stems: &[&str] = match source.kind {
        Kind::HookStart | Kind::HookSubagentStart => &["start", "began"],
        Kind::HookEnd | Kind::HookSubagentStop => &["end", "stop", "finish"],
        Kind::HookPrompt => &["prompt"],
        Kind::HookPermission => &["permission", "approval"],
        Kind::HookDecision => &["permission", "approval", "tool"],
        Kind::HookStatus => &["session"],
        Kind::HookThought => &["reason", "thought"],
        Kind::HookRetry => &["retry"],
        Kind::HookError => &["error"],
        Kind::HookAnswer | Kind::HookTurn | Kind::HookWords => &["respon", "answer", "complet"],
        Kind::Install => &["telemetry", "install"],
        _ => &["tool", "command", "file"],
    };
    let logged = event.text("message").to_lowercase();
    let is_plain = logged
        .chars()
        .all(|c| c.is_alphabetic() || " .,".contains(c));
    Wanted::tested(
        is_plain && stems.iter().any(|stem| logged.contains(stem)),
        format!("plain words about {}", source.stage()),
    )
}

/// Whether the event could pass Beacon's size limit even with each text cut, and so may have lost fields.
pub fn may_be_oversized(Pair { source, .. }: Pair<'_, '_>) -> bool {
    let cut_size = |value: &serde_json::Value| {
        value
            .as_str()
            .map_or_else(|| value.to_string().len(), |text| text.len().min(RAW_LIMIT))
    };
    let sent: usize = source
        .record
        .iter()
        .flat_map(|record| &record.attributes)
        .map(|pair| cut_size(&pair.1))
        .sum();
    let done = source.call.map_or(0, |call| {
        call.input.to_string().len() + call.answer.as_ref().map_or(0, String::len)
    });
    // Escapes can make a text six times as long, but hardly ever double it.
    2 * if source.record.is_some() { sent } else { done } > MAX_EVENT_BYTES
}

fn of_guest(fact: GuestFact, pair: Pair<'_, '_>) -> Expected {
    let Pair { case, source, .. } = pair;
    let by_root = case.meta.via() == Via::System && !source.kind.is_hook();
    let directory = source.hook.and_then(|hook| hook.meaning.directory.as_ref());
    let wanted = match fact {
        GuestFact::Hostname => Wanted::if_known(
            (!case.tests_beacon())
                .then_some(REFERENCE_HOSTNAME)
                .into_iter()
                .chain(case.meta.hostname()),
        ),
        GuestFact::UserName => {
            return Wanted::one_of([if by_root { "root" } else { "agent" }])
                .optional_if(!case.tests_beacon());
        }
        GuestFact::UserId => Wanted::one_of([if by_root { 0 } else { AGENT_UID }.to_string()]),
        GuestFact::Origin => Wanted::one_of(
            ["local"]
                .into_iter()
                .chain((case.meta.via() == Via::Ci).then_some("ci")),
        ),
        GuestFact::Destinations => destinations(case, "local_jsonl", |destination| {
            format!("{destination}_hec")
        }),
        GuestFact::DestinationModes => destinations(case, "file", |_| "hec".to_owned()),
        // One of the install events is the earlier build's.
        GuestFact::BeaconVersion
            if source.kind == Kind::Install && case.meta.build.upgraded_from.is_some() =>
        {
            Wanted::Unknown
        }
        GuestFact::BeaconVersion => Wanted::if_known(&case.meta.build.version),
        GuestFact::AgentVersion => Wanted::if_known(case.meta.agent_version()),
        GuestFact::Directory => match session(pair) {
            _ if directory.is_some() => Wanted::one_of(directory),
            Some(session)
                if case.evidence.coverage.journal.is_whole()
                    || !has_run(pair, &["cd", "pushd"]) =>
            {
                Wanted::if_known(&session.directories)
            }
            _ => Wanted::Unknown,
        },
        GuestFact::Branch => return branch(pair),
    };
    wanted.into()
}

/// A list with a word for the log, and then one for each destination.
fn destinations(case: &Case<'_>, of_log: &str, word: fn(Destination) -> String) -> Wanted {
    let words: Vec<String> = [of_log.to_owned()]
        .into_iter()
        .chain(case.destinations().into_iter().map(word))
        .collect();
    Wanted::one_of([words.join(",")])
}

fn session<'a>(Pair { case, source, .. }: Pair<'a, '_>) -> Option<&'a Session> {
    case.did
        .sessions
        .get(source.session.or(case.did.main_session.as_deref())?)
}

/// Whether any command of the run has one of these words.
fn has_run(Pair { case, .. }: Pair<'_, '_>, words: &[&str]) -> bool {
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
fn branch(pair: Pair<'_, '_>) -> Expected {
    let case = pair.case;
    let known = session(pair).filter(|_| !has_run(pair, &MAY_CHANGE_BRANCH));
    let told = pair
        .source
        .hook
        .and_then(|hook| hook.meaning.directory.as_deref());
    match known {
        Some(session) if case.evidence.coverage.journal.is_whole() => {
            Wanted::one_of(session.branches.iter().flatten())
                .optional_if(session.branches.contains(&None))
        }
        // The guest is as we made it, unless `setup` has changed that.
        Some(session) if case.scenario.setup.is_none() => match told {
            Some(directory) => Wanted::one_of(first_branch(directory)).into(),
            None if session.directories.iter().eq([WORKDIR]) => Wanted::Nothing.into(),
            None => Wanted::Unknown.optional_if(true),
        },
        _ => Wanted::Unknown.optional_if(true),
    }
}

fn of_envelope(
    fact: EnvelopeFact,
    path: &str,
    Pair { case, source, .. }: Pair<'_, '_>,
) -> Expected {
    let Some(record) = source.record else {
        return Wanted::Nothing.into();
    };
    let (envelope, point) = (&record.envelope, record.envelope.point());
    let (metric, trace) = (envelope.metric.as_deref(), envelope.trace.as_deref());
    let id = |id: Option<&String>| Wanted::one_of(id.filter(|id| !id.is_empty()));
    let only_of =
        |signal, value: &String| Wanted::one_of((envelope.signal == signal).then_some(value));
    let sum = point.filter(|point| point.shape != "Gauge");
    let wanted = match fact {
        EnvelopeFact::Signal => Wanted::one_of([<&str>::from(envelope.signal)]),
        EnvelopeFact::Severity => only_of(Signal::Logs, &envelope.severity),
        EnvelopeFact::SpanName => only_of(Signal::Traces, &record.message),
        EnvelopeFact::MetricName => only_of(Signal::Metrics, &record.message),
        EnvelopeFact::Description => Wanted::one_of(metric.map(|metric| &metric.description)),
        EnvelopeFact::Unit => Wanted::one_of(metric.map(|metric| &metric.unit)),
        EnvelopeFact::Value => point.map_or(Wanted::Nothing, |point| Wanted::Amount(point.value)),
        EnvelopeFact::Shape => Wanted::one_of(point.map(|point| &point.shape)),
        EnvelopeFact::Temporality => Wanted::one_of(sum.map(|point| {
            if point.cumulative {
                "Cumulative"
            } else {
                "Delta"
            }
        })),
        EnvelopeFact::Monotonic => sum
            .filter(|point| point.shape == "Sum")
            .map_or(Wanted::Nothing, |point| {
                Wanted::Json(point.monotonic.into())
            }),
        EnvelopeFact::TraceId => id(trace.map(|trace| &trace.id)),
        EnvelopeFact::SpanId => id(trace.map(|trace| &trace.span_id)),
        EnvelopeFact::ParentSpanId => id(trace.map(|trace| &trace.parent_span_id)),
    };
    // The reference collector of earlier releases wrote less.
    wanted.optional_if(!case.tests_beacon() && path != "raw.otel_signal")
}

fn prompt(Pair { case, source, .. }: Pair<'_, '_>) -> Expected {
    let done = source.prompt.and_then(|(_, prompt)| prompt.text.clone());
    let sent = source
        .record
        .and_then(|record| record.prompt())
        .map(str::to_owned);
    let wanted = match source.record {
        // It was withheld, which did to sent reports.
        Some(_) if sent.is_none() => return Wanted::Unknown.optional_if(true),
        Some(_) if case.is_tapped() => sent,
        None if source.hook.is_some() => source.hook.and_then(|hook| hook.meaning.prompt.clone()),
        _ => done
            .clone()
            .or(sent.filter(|sent| !crate::analysis::judge::fidelity::is_altered(sent))),
    };
    Expected {
        did: done,
        ..wanted
            .map_or(Wanted::Unknown, |text| Wanted::Text(text, TEXT_LIMIT))
            .into()
    }
}

fn model(pair: Pair<'_, '_>) -> Wanted {
    match pair.source.record {
        Some(record) => Wanted::one_of(&record.meaning.model),
        None => {
            let told = pair
                .source
                .hook
                .and_then(|hook| hook.meaning.model.as_ref());
            Wanted::if_known(
                told.into_iter()
                    .chain(session(pair).iter().flat_map(|session| &session.models)),
            )
        }
    }
}

fn token_type(Pair { source, event, .. }: Pair<'_, '_>) -> Expected {
    let mut sent = source
        .record
        .iter()
        .flat_map(|record| &record.attributes)
        .map(|pair| as_text(&pair.1));
    let logged = event.text("gen_ai.token.type");
    match source.record.map(|record| &record.meaning.detail) {
        Some(Detail::Amount(Some(measure), _)) => {
            let example = sent.find(|word| Measure::of_token_type(word) == Some(*measure));
            Wanted::tested(
                Measure::of_token_type(logged) == Some(*measure),
                example.unwrap_or_default(),
            )
            .into()
        }
        // Such as a total, which counts towards nothing.
        _ => Wanted::tested(sent.any(|word| word == logged), "the type that was sent")
            .optional_if(true),
    }
}

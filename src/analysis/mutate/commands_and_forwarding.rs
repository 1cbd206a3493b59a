//! The mutations that damage the record of Beacon's commands, or of what its destinations received.

use serde::Serialize;
use serde_json::{Value, json};

use super::edit::RunFileEditor;
use super::mutation::{DamageResult, MutationTarget, NamedMutation};
use crate::format::record::commands::{BeaconCommandKind, BeaconCommandRun, CommandPhase};
use crate::format::record::did::RunFileLine;
use crate::format::record::forwarded::{ForwardDestination, ForwardedRequest};
use crate::format::record::json::set_at_path;
use crate::format::scenario::JudgeRule;
use crate::store::{COMMANDS, FORWARDED};

/// The mutations of this module, in the order in which `--mutate all` applies them.
pub const MUTATIONS: &[NamedMutation] = &[
    NamedMutation::for_rule("crash-command", JudgeRule::Step, crash_command),
    NamedMutation::for_rule("false-report", JudgeRule::Report, false_report),
    NamedMutation::for_rule("second-collector", JudgeRule::Install, second_collector),
    NamedMutation::for_rule("lose-settings", JudgeRule::Settings, lose_settings),
    NamedMutation::for_rule("lose-forwarded", JudgeRule::Events, lose_forwarded),
    NamedMutation::for_rule("repeat-forwarded", JudgeRule::Events, repeat_forwarded),
    NamedMutation::for_rule("alter-forwarded", JudgeRule::Events, alter_forwarded),
    NamedMutation::for_rule("wrong-token", JudgeRule::Protocol, wrong_token),
    NamedMutation::for_rule("forward-secret", JudgeRule::Exposure, forward_secret),
    NamedMutation::for_rule("print-token", JudgeRule::Token, print_token),
];

/// Damages the last record for which `damage` returns a description of what it did.
fn damage_last_record<T: Clone + Serialize>(
    records: &[(RunFileLine, T)],
    file: &RunFileEditor<'_>,
    damage: impl Fn(&mut T) -> Option<&'static str>,
) -> DamageResult {
    for (place, record) in records.iter().rev() {
        let mut record = record.clone();
        let Some(description) = damage(&mut record) else {
            continue;
        };
        let line = place.line;
        file.rewrite_lines(|number, _| (number == line).then(|| vec![json!(record).to_string()]))?;
        return Ok(Some(format!("{description} in {}:{line}", file.file_name)));
    }
    Ok(None)
}

/// Damages the last command that `damage` can, among those that the command rules judge.
fn damage_last_command(
    target: &MutationTarget<'_>,
    damage: impl Fn(&mut BeaconCommandRun) -> Option<&'static str>,
) -> DamageResult {
    damage_last_record(
        &target.evidence.commands,
        &target.edit_file(COMMANDS),
        |run| {
            let is_exempt = run.kind() == Some(BeaconCommandKind::CiExec)
                || matches!(
                    run.moment,
                    CommandPhase::Probe | CommandPhase::EarlierBuild | CommandPhase::PortTaken
                );
            if is_exempt { None } else { damage(run) }
        },
    )
}

fn crash_command(target: &mut MutationTarget<'_>) -> DamageResult {
    damage_last_command(target, |run| {
        run.code = Some(2);
        run.stderr = "panic: made by a mutation".to_owned();
        Some("made a command crash")
    })
}

fn false_report(target: &mut MutationTarget<'_>) -> DamageResult {
    damage_last_command(target, |run| match run.kind()? {
        BeaconCommandKind::Status if run.host.is_some() => {
            edit_report(run, "service.running", |running| json!(*running != true))
        }
        BeaconCommandKind::TokenUsage => edit_report(run, "totals.input_tokens", |tokens| {
            json!(tokens.as_u64().unwrap_or_default() + 1)
        }),
        _ => None,
    })
}

/// Changes the value at a dotted path in the JSON that a command printed.
fn edit_report(
    run: &mut BeaconCommandRun,
    path: &str,
    change: impl Fn(&Value) -> Value,
) -> Option<&'static str> {
    let mut report = run.stdout_json()?;
    let changed = change(path.split('.').fold(&report, |value, key| &value[key]));
    set_at_path(&mut report, path, changed);
    run.stdout = report.to_string();
    Some("falsified a report")
}

fn second_collector(target: &mut MutationTarget<'_>) -> DamageResult {
    damage_last_command(target, |run| {
        if run.kind()? != BeaconCommandKind::Install || run.moment != CommandPhase::Install {
            return None;
        }
        let host = run.host.as_mut()?;
        host.collectors
            .push("/opt/another/beacon-otelcol".to_owned());
        Some("left a second collector")
    })
}

fn lose_settings(target: &mut MutationTarget<'_>) -> DamageResult {
    damage_last_command(target, |run| {
        let writes_settings = matches!(
            run.kind()?,
            BeaconCommandKind::Install | BeaconCommandKind::Configure
        );
        let is_scenario_step =
            matches!(run.moment, CommandPhase::Before(_) | CommandPhase::After(_));
        if !(writes_settings && is_scenario_step) {
            return None;
        }
        run.host.as_mut()?.settings.clear();
        Some("removed the agent's settings")
    })
}

fn print_token(target: &mut MutationTarget<'_>) -> DamageResult {
    let evidence = target.evidence;
    let canary = evidence.meta.run.canary.as_deref().unwrap_or_default();
    damage_last_record(&evidence.commands, &target.edit_file(COMMANDS), |run| {
        let (_, request) = evidence.forwarded.first()?;
        run.stderr += &request.destination.token(canary);
        Some("printed a destination's token")
    })
}

/// A request that a destination accepted, with its events parsed so that one can be damaged.
struct ParsedForwardedRequest<'a> {
    request: &'a mut ForwardedRequest,
    envelopes: Vec<Value>,
    /// The index in `envelopes` of the event to damage.
    event_index: usize,
    /// The JSON pointer to the session id in an envelope.
    session_pointer: &'static str,
}

/// Damages the last accepted request that `damage` can, among those with an event of a session.
fn damage_last_request(
    target: &MutationTarget<'_>,
    damage: impl Fn(&mut ParsedForwardedRequest<'_>) -> Option<&'static str>,
) -> DamageResult {
    damage_last_record(
        &target.evidence.forwarded,
        &target.edit_file(FORWARDED),
        |request| {
            if request.was_refused {
                return None;
            }
            let envelopes = request.parse_event_envelopes().ok()?;
            let session_pointer = match request.destination {
                ForwardDestination::Falcon => "/event/session/id",
                ForwardDestination::Splunk => "/fields/session.id",
            };
            // Metrics are passed over, because the log may have only a summary of one.
            let event_index = envelopes.iter().position(|envelope| {
                envelope.pointer(session_pointer).is_some() && envelope["event"] != "metric"
            })?;

            let mut parsed = ParsedForwardedRequest {
                request,
                envelopes,
                event_index,
                session_pointer,
            };
            let description = damage(&mut parsed)?;
            parsed.request.body = parsed.envelopes.iter().map(Value::to_string).collect();
            Some(description)
        },
    )
}

fn lose_forwarded(target: &mut MutationTarget<'_>) -> DamageResult {
    damage_last_request(target, |parsed| {
        if parsed.envelopes.len() == 1 {
            return None;
        }
        parsed.envelopes.remove(parsed.event_index);
        Some("lost an event")
    })
}

fn repeat_forwarded(target: &mut MutationTarget<'_>) -> DamageResult {
    damage_last_request(target, |parsed| {
        let repeated = parsed.envelopes[parsed.event_index].clone();
        parsed.envelopes.push(repeated);
        Some("repeated an event")
    })
}

fn alter_forwarded(target: &mut MutationTarget<'_>) -> DamageResult {
    damage_last_request(target, |parsed| {
        let envelope = &mut parsed.envelopes[parsed.event_index];
        *envelope.pointer_mut(parsed.session_pointer)? = json!("another-session");
        Some("changed an event's session")
    })
}

fn wrong_token(target: &mut MutationTarget<'_>) -> DamageResult {
    damage_last_request(target, |parsed| {
        parsed.request.authorization += "0";
        Some("changed the token")
    })
}

fn forward_secret(target: &mut MutationTarget<'_>) -> DamageResult {
    // A secret that was forwarded already would show nothing new.
    let requests = &target.evidence.forwarded;
    let secret = target.scenario.never_logged.iter().find(|secret| {
        requests
            .iter()
            .all(|(_, request)| !request.body.contains(*secret))
    });
    damage_last_request(target, |parsed| {
        set_at_path(
            &mut parsed.envelopes[parsed.event_index],
            "source",
            json!(secret?),
        );
        Some("put a `never_logged` value")
    })
}

//! Defines the mutations that damage the record of the Beacon commands that a run started, or of
//! the requests in which Beacon forwarded events to a destination such as Splunk.
//!
//! A mutation damages a copy of a saved run in a way that the judge (the code that checks a saved
//! run) must notice. Each is one row of [`MUTATIONS`] and one function, which returns a description
//! of the damage, or `None` if the run has nothing for it to damage.

use serde::Serialize;
use serde_json::{Value, json};

use super::file_editor::RunFileEditor;
use super::mutation::{DamageResult, MutationTarget, NamedMutation};
use crate::analysis::judge::is_complete_usage_report;
use crate::format::record::commands::{BeaconCommandKind, BeaconCommandRun, CommandPhase};
use crate::format::record::did::RunFileLine;
use crate::format::record::forwarded::{ForwardDestination, ForwardedRequest};
use crate::format::record::json::set_at_path;
use crate::format::scenario::JudgeRule;
use crate::store::{COMMANDS, FORWARDED};

/// The exit code of a Go program, such as Beacon, that panics.
const GO_PANIC_EXIT_CODE: i32 = 2;

/// The mutations of this module, in the order in which `--mutate all` applies them. Each row has
/// the name that `--mutate` takes, the rule of the judge that must catch the damage, and the
/// function.
pub const MUTATIONS: &[NamedMutation] = &[
    NamedMutation::for_rule("crash-command", JudgeRule::Step, crash_command),
    NamedMutation::for_rule("false-report", JudgeRule::Report, falsify_report),
    NamedMutation::for_rule("second-collector", JudgeRule::Install, add_collector),
    NamedMutation::for_rule("lose-settings", JudgeRule::Settings, lose_settings),
    NamedMutation::for_rule("lose-forwarded", JudgeRule::Events, lose_forwarded),
    NamedMutation::for_rule("repeat-forwarded", JudgeRule::Events, repeat_forwarded),
    NamedMutation::for_rule("alter-forwarded", JudgeRule::Events, alter_forwarded),
    NamedMutation::for_rule("wrong-token", JudgeRule::Protocol, change_token),
    NamedMutation::for_rule("forward-secret", JudgeRule::Exposure, forward_secret),
    NamedMutation::for_rule("print-token", JudgeRule::Token, print_token),
];

/// Records that a command panicked.
fn crash_command(target: &mut MutationTarget<'_>) -> DamageResult {
    damage_last_command(target, |command| {
        command.code = Some(GO_PANIC_EXIT_CODE);
        command.stderr = "panic: made by a mutation".to_owned();
        Some("made a command crash")
    })
}

/// Makes a status command wrong about whether the service is up, or a usage command wrong about the
/// number of tokens.
fn falsify_report(target: &mut MutationTarget<'_>) -> DamageResult {
    damage_last_command(target, |command| match command.kind()? {
        // A status can be checked only against `host`, the state in which the installation really
        // was.
        BeaconCommandKind::Status if command.host.is_some() => {
            edit_report(command, "service.running", |running| {
                json!(*running != true)
            })
        }
        BeaconCommandKind::TokenUsage if is_complete_usage_report(command) => {
            edit_report(command, "totals.input_tokens", |tokens| {
                json!(tokens.as_u64().unwrap_or_default() + 1)
            })
        }
        _ => None,
    })
}

/// Changes the value at a dotted path in the JSON that a command printed, and describes the damage.
/// Returns `None` if the command did not print JSON.
fn edit_report(
    command: &mut BeaconCommandRun,
    field_path: &str,
    change_value: impl Fn(&Value) -> Value,
) -> Option<&'static str> {
    let mut report = command.stdout_json()?;
    let mut old_value = &report;
    for key in field_path.split('.') {
        old_value = &old_value[key];
    }

    let new_value = change_value(old_value);
    set_at_path(&mut report, field_path, new_value);
    command.stdout = report.to_string();
    Some("made a `beacon` command's report incorrect")
}

/// Records that a second collector process was running after Beacon was installed.
fn add_collector(target: &mut MutationTarget<'_>) -> DamageResult {
    damage_last_command(target, |command| {
        // `moment` is the phase of the run in which the command was started, and `host` is the
        // state of the installation in the guest afterwards.
        let is_main_install = command.kind()? == BeaconCommandKind::Install
            && command.moment == CommandPhase::Install;
        if !is_main_install {
            return None;
        }
        let collectors = &mut command.host.as_mut()?.collectors;
        collectors.push("/opt/another/beacon-otelcol".to_owned());
        Some("recorded a second running collector")
    })
}

/// Records that the agent's settings were gone after a step of the scenario that should write them.
fn lose_settings(target: &mut MutationTarget<'_>) -> DamageResult {
    damage_last_command(target, |command| {
        let writes_settings = matches!(
            command.kind()?,
            BeaconCommandKind::Install | BeaconCommandKind::Configure
        );
        let is_scenario_step = matches!(
            command.moment,
            CommandPhase::Before(_) | CommandPhase::After(_)
        );
        if !(writes_settings && is_scenario_step) {
            return None;
        }
        command.host.as_mut()?.settings.clear();
        Some("removed the agent's settings")
    })
}

/// Records that the last command printed the secret token of a destination. The token is derived
/// from the canary, a text that is unique to the run.
fn print_token(target: &mut MutationTarget<'_>) -> DamageResult {
    let evidence = target.evidence;
    let canary = evidence.meta.run.canary.as_deref().unwrap_or_default();
    damage_last_record(&evidence.commands, &target.edit_file(COMMANDS), |command| {
        let (_, request) = evidence.forwarded.first()?;
        command.stderr += &request.destination.token(canary);
        Some("printed a destination's token")
    })
}

/// Removes an event from a forwarded request that has others too.
fn lose_forwarded(target: &mut MutationTarget<'_>) -> DamageResult {
    damage_last_request(target, |parsed| {
        if parsed.envelopes.len() == 1 {
            return None;
        }
        parsed.envelopes.remove(parsed.event_index);
        Some("lost an event")
    })
}

/// Puts an event in a forwarded request twice.
fn repeat_forwarded(target: &mut MutationTarget<'_>) -> DamageResult {
    damage_last_request(target, |parsed| {
        let repeated = parsed.envelopes[parsed.event_index].clone();
        parsed.envelopes.push(repeated);
        Some("repeated an event")
    })
}

/// Changes the session id of a forwarded event.
fn alter_forwarded(target: &mut MutationTarget<'_>) -> DamageResult {
    damage_last_request(target, |parsed| {
        let envelope = &mut parsed.envelopes[parsed.event_index];
        *envelope.pointer_mut(parsed.session_pointer)? = json!("another-session");
        Some("changed an event's session")
    })
}

/// Puts the wrong token in the `Authorization` header of a forwarded request.
fn change_token(target: &mut MutationTarget<'_>) -> DamageResult {
    damage_last_request(target, |parsed| {
        parsed.request.authorization += "0";
        Some("changed the destination's access token")
    })
}

/// Puts in a forwarded event one of the secrets that the scenario says must never be logged.
fn forward_secret(target: &mut MutationTarget<'_>) -> DamageResult {
    let was_forwarded = |secret: &str| {
        let mut requests = target.evidence.forwarded.iter();
        requests.any(|(_, request)| request.body.contains(secret))
    };
    // A secret that was forwarded already would show nothing new.
    let mut secrets = target.scenario.never_logged.iter();
    let Some(secret) = secrets.find(|secret| !was_forwarded(secret)) else {
        return Ok(None);
    };

    damage_last_request(target, |parsed| {
        let envelope = &mut parsed.envelopes[parsed.event_index];
        set_at_path(envelope, "source", json!(secret));
        Some("leaked a `never_logged` secret")
    })
}

/// Damages one record of a file. `damage` is called with a copy of each record, from last to first.
/// It either returns `None` to skip the record, or changes the record and returns a description,
/// which ends the search.
fn damage_last_record<T: Clone + Serialize>(
    records: &[(RunFileLine, T)],
    editor: &RunFileEditor<'_>,
    damage: impl Fn(&mut T) -> Option<&'static str>,
) -> DamageResult {
    for (location, record) in records.iter().rev() {
        let mut damaged_record = record.clone();
        let Some(description) = damage(&mut damaged_record) else {
            continue;
        };

        let damaged_line = location.line;
        editor.rewrite_lines(|line_number, _| {
            (line_number == damaged_line).then(|| vec![json!(damaged_record).to_string()])
        })?;
        let file_name = editor.file_name;
        return Ok(Some(format!("{description} in {file_name}:{damaged_line}")));
    }
    Ok(None)
}

/// Like [`damage_last_record`], for Beacon's commands. It skips those that the judge's command
/// rules do not apply to: `beacon ci exec`, the probes that test an install after the session, the
/// install of a build that is then upgraded, and an install while the collector's port is taken.
fn damage_last_command(
    target: &MutationTarget<'_>,
    damage: impl Fn(&mut BeaconCommandRun) -> Option<&'static str>,
) -> DamageResult {
    let editor = target.edit_file(COMMANDS);
    damage_last_record(&target.evidence.commands, &editor, |command| {
        let is_exempt = command.kind() == Some(BeaconCommandKind::CiExec)
            || matches!(
                command.moment,
                CommandPhase::Probe | CommandPhase::EarlierBuild | CommandPhase::PortTaken
            );
        if is_exempt {
            return None;
        }
        damage(command)
    })
}

/// A request that a destination accepted, with its body parsed so that an event can be damaged.
struct ParsedForwardedRequest<'a> {
    request: &'a mut ForwardedRequest,
    /// The events in the body, each in the JSON wrapper that the destination's API requires.
    envelopes: Vec<Value>,
    /// The index in `envelopes` of the event to damage.
    event_index: usize,
    /// The JSON pointer to the session id in an envelope.
    session_pointer: &'static str,
}

impl<'a> ParsedForwardedRequest<'a> {
    /// Parses the request, and chooses the first event that belongs to a session. Returns `None` if
    /// the destination refused the request, or if it has no such event.
    fn parse(request: &'a mut ForwardedRequest) -> Option<Self> {
        if request.was_refused {
            return None;
        }
        let envelopes = request.parse_event_envelopes().ok()?;
        let session_pointer = match request.destination {
            ForwardDestination::Falcon => "/event/session/id",
            ForwardDestination::Splunk => "/fields/session.id",
        };
        // Metrics are skipped, because the log may have only a summary of one.
        let event_index = envelopes.iter().position(|envelope| {
            envelope.pointer(session_pointer).is_some() && envelope["event"] != "metric"
        })?;
        Some(Self {
            request,
            envelopes,
            event_index,
            session_pointer,
        })
    }
}

/// Like [`damage_last_record`], for the accepted requests that have an event of a session. The
/// request's body is rebuilt from the envelopes that `damage` leaves.
fn damage_last_request(
    target: &MutationTarget<'_>,
    damage: impl Fn(&mut ParsedForwardedRequest<'_>) -> Option<&'static str>,
) -> DamageResult {
    let editor = target.edit_file(FORWARDED);
    damage_last_record(&target.evidence.forwarded, &editor, |request| {
        let mut parsed = ParsedForwardedRequest::parse(request)?;
        let description = damage(&mut parsed)?;
        parsed.request.body = parsed.envelopes.iter().map(Value::to_string).collect();
        Some(description)
    })
}

//! The mutations that damage a run's log, its record of what was sent, or its install probes.

use jiff::SignedDuration;
use serde_json::{Value, json};

use super::edit::{RunFileEditor, event_as_json};
use super::mutation::{DamageResult, MutationTarget, NamedMutation};
use crate::analysis::judge::ExpectationMatcher;
use crate::base::secret::{SecretKey, random_hex};
use crate::format::record::ReportedEventKind;
use crate::format::record::SentRecord;
use crate::format::record::hook::HookRun;
use crate::format::record::json::set_at_path;
use crate::format::record::json_lines::{MAX_LOG_LINE_BYTES, for_each_file_line};
use crate::format::record::logged::{LoggedEvent, LoggedEventChannel};
use crate::format::record::otlp::OtlpSignal;
use crate::format::record::sent::InterpretedEntry;
use crate::format::record::telemetry_profile::HookMechanism;
use crate::format::scenario::JudgeRule;
use crate::store::meta::ObservedFlag;
use crate::store::{HOOKS, OTLP, RunEvidence, sent_from_log};

/// The name of the mutation that removes every logged command.
pub const DROP_COMMANDS: &str = "drop-commands";

/// A text that is cut keeps at most this many bytes, so that it is shorter than any of Beacon's
/// own limits would leave it.
const MAX_CUT_BYTES: usize = 40;

/// The mutations of this module, in the order in which `--mutate all` applies them.
pub const MUTATIONS: &[NamedMutation] = &[
    NamedMutation::for_any_check("corrupt-line", corrupt_line),
    NamedMutation::for_any_check(DROP_COMMANDS, drop_commands),
    NamedMutation::for_any_check("plant-secret", plant_secret),
    NamedMutation::for_any_check("leave-service", leave_service),
    NamedMutation::for_any_check("drop-retained-log", drop_retained_log),
    NamedMutation::for_rule("unsend-record", JudgeRule::Sent, unsend_record),
    NamedMutation::for_rule("lose-event", JudgeRule::Present, lose_event),
    NamedMutation::for_rule("repeat-event", JudgeRule::Once, repeat_event),
    NamedMutation::for_rule("invent-event", JudgeRule::Invented, invent_event),
    NamedMutation::for_rule("swap-events", JudgeRule::Order, swap_events),
    NamedMutation::for_rule("drop-session", JudgeRule::Session, drop_session),
    NamedMutation::for_rule("shift-time", JudgeRule::Time, shift_time),
    NamedMutation::for_rule("wrong-action", JudgeRule::Action, wrong_action),
    NamedMutation::for_rule("flip-decision", JudgeRule::Decision, flip_decision),
    NamedMutation::for_rule("cut-command", JudgeRule::Command, cut_command),
    NamedMutation::for_rule("cut-prompt", JudgeRule::Prompt, cut_prompt),
    NamedMutation::for_rule("wrong-path", JudgeRule::Path, wrong_path),
    NamedMutation::for_rule("wrong-mcp", JudgeRule::Mcp, wrong_mcp),
    NamedMutation::for_rule("wrong-tool", JudgeRule::Field, wrong_tool),
    NamedMutation::for_rule("double-usage", JudgeRule::Usage, double_usage),
    NamedMutation::for_rule("fake-failure", JudgeRule::Failure, fake_failure),
    NamedMutation::for_rule("leak-value", JudgeRule::Secret, leak_value),
    NamedMutation::for_rule("drop-hooks", JudgeRule::Hooks, drop_hooks),
    NamedMutation::for_rule("crash-hook", JudgeRule::Crash, crash_hook),
    NamedMutation::for_rule("hang-hook", JudgeRule::Hang, hang_hook),
    NamedMutation::for_rule("block-call", JudgeRule::Block, block_call),
    NamedMutation::for_rule("leave-file", JudgeRule::Leftovers, leave_file),
];

fn corrupt_line(target: &mut MutationTarget<'_>) -> DamageResult {
    let log = target.edit_log();
    let mut line_numbers = Vec::new();
    for_each_file_line(&log.source_path, MAX_LOG_LINE_BYTES, |line| {
        line_numbers.push(line.number);
    })?;

    let middle = line_numbers.get(line_numbers.len() / 2);
    let changed = log.rewrite_lines(|number, _| {
        (Some(&number) == middle).then(|| vec!["{\"timestamp\": broken".to_owned()])
    })?;
    Ok(changed
        .first()
        .map(|line| format!("replaced line {line} with broken JSON")))
}

fn drop_commands(target: &mut MutationTarget<'_>) -> DamageResult {
    target
        .edit_log()
        .drop_matching_events(|event| event.action() == "command.executed")
}

/// Logs a made-up key, and records it as the key that the run used.
fn plant_secret(target: &mut MutationTarget<'_>) -> DamageResult {
    let key = format!("sk-ant-selftest-{}{}", random_hex(12), random_hex(12));
    target.options.api_key = SecretKey::new(&key);
    target.run.meta.safety.credential_fingerprint =
        target.options.api_key.as_ref().map(SecretKey::fingerprint);
    target
        .edit_log()
        .set_field_in_first_event("put a made-up key in", |_| Some(("leaked", json!(key))))
}

fn leave_service(target: &mut MutationTarget<'_>) -> DamageResult {
    target.run.meta.probes.uninstall_service_gone = ObservedFlag::No;
    Ok(describe_uninstall(target, "left the service"))
}

fn drop_retained_log(target: &mut MutationTarget<'_>) -> DamageResult {
    target.run.meta.probes.uninstall_log_retained = ObservedFlag::No;
    Ok(describe_uninstall(target, "deleted the log"))
}

fn leave_file(target: &mut MutationTarget<'_>) -> DamageResult {
    let leftovers = &mut target.run.meta.probes.uninstall_leftovers;
    leftovers.push("file: /etc/beacon/left-by-a-mutation".to_owned());
    Ok(describe_uninstall(target, "left a file"))
}

/// Describes a falsified uninstall probe. Returns `None` if the run made no uninstall.
fn describe_uninstall(target: &MutationTarget<'_>, fault: &str) -> Option<String> {
    let was_uninstalled = target.run.meta.probes.uninstall_ran == ObservedFlag::Yes;
    was_uninstalled.then(|| format!("recorded that the uninstall {fault}"))
}

/// Renames the prompt's record in what was sent, so that it is not recognised as a prompt.
fn unsend_record(target: &mut MutationTarget<'_>) -> DamageResult {
    let mut records = target.evidence.sent.entries.iter();
    let Some(prompt) = records.find(|record| record.interpreted.kind == ReportedEventKind::Prompt)
    else {
        return Ok(None);
    };

    let message_is_name = !prompt.message.is_empty() && !prompt.message.contains(' ');
    let name = if prompt.envelope.signal == OtlpSignal::Traces {
        prompt.interpreted.name.as_str()
    } else if message_is_name {
        &prompt.message
    } else {
        prompt.event_name().unwrap_or(&prompt.message)
    };
    let quoted_name = format!("\"{name}\"");
    let replacement = format!("\"{name}_unsent\"");
    let changed = target
        .edit_file(OTLP)
        .rewrite_lines(|_, line| Some(vec![line.replace(&quoted_name, &replacement)]))?;
    Ok((!changed.is_empty()).then(|| "took the prompt out of what was sent".to_owned()))
}

/// Removes one of the collector's events: a request to the model if there is one, else a prompt.
fn lose_event(target: &mut MutationTarget<'_>) -> DamageResult {
    let evidence = target.evidence;
    if !evidence.telemetry_profile.exports_otlp {
        return Ok(None);
    }
    let mut records = sent_record(evidence).entries.iter();
    let lost_kind = if records.any(|record| record.interpreted.kind == ReportedEventKind::Request) {
        ReportedEventKind::Request
    } else {
        ReportedEventKind::Prompt
    };
    target.edit_log().replace_first_event("removed", |event| {
        has_kind(event, lost_kind, evidence).then(Vec::new)
    })
}

fn repeat_event(target: &mut MutationTarget<'_>) -> DamageResult {
    target.edit_log().replace_first_event("repeated", |event| {
        is_from_agent(event, target.evidence).then(|| vec![event.line.to_owned(); 2])
    })
}

/// Adds an event of the collector's that no sent record accounts for.
fn invent_event(target: &mut MutationTarget<'_>) -> DamageResult {
    if !target.evidence.telemetry_profile.exports_otlp {
        return Ok(None);
    }
    target
        .edit_log()
        .replace_first_event("added an event that was never sent after", |event| {
            if !is_from_agent(event, target.evidence) {
                return None;
            }
            let mut invented = event_as_json(event)?;
            let raw = json!({ "otel_signal": "logs", "attributes": { "event.sequence": -1 } });
            set_at_path(&mut invented, "raw", raw);
            Some(vec![event.line.to_owned(), invented.to_string()])
        })
}

fn swap_events(target: &mut MutationTarget<'_>) -> DamageResult {
    swap_neighbours(&target.edit_log(), |event| {
        is_from_agent(event, target.evidence)
    })
}

fn drop_session(target: &mut MutationTarget<'_>) -> DamageResult {
    target
        .edit_log()
        .set_field_in_first_event("removed the session from", |event| {
            is_from_agent(event, target.evidence).then_some(("session.id", Value::Null))
        })
}

fn shift_time(target: &mut MutationTarget<'_>) -> DamageResult {
    target
        .edit_log()
        .set_field_in_first_event("put two seconds too early the time in", |event| {
            if !is_from_agent(event, target.evidence) {
                return None;
            }
            let time = meaning_of(event, target.evidence)?.time.or(event.time())?;
            let earlier = time.checked_sub(SignedDuration::from_secs(2)).ok()?;
            Some(("timestamp", json!(format!("{earlier:.0}"))))
        })
}

fn wrong_action(target: &mut MutationTarget<'_>) -> DamageResult {
    target
        .edit_log()
        .set_field_in_first_event("mislabelled", |event| {
            has_kind(event, ReportedEventKind::Prompt, target.evidence)
                .then(|| ("event.action", json!("session.activity")))
        })
}

fn flip_decision(target: &mut MutationTarget<'_>) -> DamageResult {
    target
        .edit_log()
        .set_field_in_first_event("reversed the decision in", |event| {
            let is_decision = has_kind(event, ReportedEventKind::Decision, target.evidence)
                && event.action().starts_with("approval.");
            let opposite = if event.action() == "approval.denied" {
                "approval.allowed"
            } else {
                "approval.denied"
            };
            is_decision.then(|| ("event.action", json!(opposite)))
        })
}

fn cut_command(target: &mut MutationTarget<'_>) -> DamageResult {
    cut_text(
        target,
        "cut the command in",
        "command.command",
        is_from_agent,
    )
}

fn cut_prompt(target: &mut MutationTarget<'_>) -> DamageResult {
    cut_text(target, "cut the prompt in", "prompt.text", is_from_agent)
}

fn wrong_path(target: &mut MutationTarget<'_>) -> DamageResult {
    cut_text(target, "cut the path in", "file.path", is_call_result)
}

/// Cuts a field to half its length or less, in the first eligible event that has the field.
fn cut_text(
    target: &MutationTarget<'_>,
    verb: &str,
    field: &'static str,
    is_eligible: fn(&LoggedEvent<'_>, &RunEvidence) -> bool,
) -> DamageResult {
    target.edit_log().set_field_in_first_event(verb, |event| {
        let text = event.text(field);
        if text.is_empty() || !is_eligible(event, target.evidence) {
            return None;
        }
        let end = text.floor_char_boundary(MAX_CUT_BYTES.min(text.len() / 2));
        Some((field, json!(text[..end])))
    })
}

fn wrong_mcp(target: &mut MutationTarget<'_>) -> DamageResult {
    target
        .edit_log()
        .set_field_in_first_event("renamed the server in", |event| {
            let is_mcp_result =
                is_call_result(event, target.evidence) && event.action() == "mcp.tool_invoked";
            is_mcp_result.then(|| ("mcp.server", json!("another-server")))
        })
}

fn wrong_tool(target: &mut MutationTarget<'_>) -> DamageResult {
    target
        .edit_log()
        .set_field_in_first_event("renamed the tool in", |event| {
            is_call_result(event, target.evidence).then(|| ("tool.name", json!("AnotherTool")))
        })
}

fn double_usage(target: &mut MutationTarget<'_>) -> DamageResult {
    const FIELD: &str = "gen_ai.usage.input_tokens";
    target
        .edit_log()
        .set_field_in_first_event("doubled the tokens in", |event| {
            let tokens = event.get_path(FIELD)?.as_f64()?;
            let counts_tokens = tokens > 0.0 && event.action() == "token.usage";
            counts_tokens.then(|| (FIELD, json!((tokens * 2.0) as i64)))
        })
}

/// Marks a call as failed, choosing a tool of which no call really failed.
fn fake_failure(target: &mut MutationTarget<'_>) -> DamageResult {
    let sent = sent_record(target.evidence);
    target
        .edit_log()
        .set_field_in_first_event("marked as failed the successful call in", |event| {
            let mut calls = sent.entries.iter().filter_map(|record| record.call());
            let has_failed = calls
                .any(|call| call.failed == Some(true) && call.tool.name == event.text("tool.name"));
            let has_succeeded = is_call_result(event, target.evidence) && !has_failed;
            has_succeeded.then(|| ("error.type", json!("Invented")))
        })
}

fn leak_value(target: &mut MutationTarget<'_>) -> DamageResult {
    let secret = target.scenario.never_logged.first();
    target
        .edit_log()
        .set_field_in_first_event("put a `never_logged` value in", |_| {
            Some(("leaked", json!(format!("password={}", secret?))))
        })
}

fn drop_hooks(target: &mut MutationTarget<'_>) -> DamageResult {
    target.edit_log().drop_matching_events(|event| {
        event.channel() == LoggedEventChannel::Direct && event.harness() == target.evidence.harness
    })
}

fn crash_hook(target: &mut MutationTarget<'_>) -> DamageResult {
    edit_prompt_hook(target, "crashed", |run| run.code = Some(1))
}

fn hang_hook(target: &mut MutationTarget<'_>) -> DamageResult {
    edit_prompt_hook(target, "hung", |run| run.hung = true)
}

fn block_call(target: &mut MutationTarget<'_>) -> DamageResult {
    // A plugin only reports what has already happened, so it cannot block anything.
    if target.evidence.telemetry_profile.hook_mechanism == HookMechanism::Plugin {
        return Ok(None);
    }
    edit_prompt_hook(target, "blocked the prompt", |run| run.code = Some(2))
}

/// Changes how the hook call for the first prompt ended.
fn edit_prompt_hook(
    target: &MutationTarget<'_>,
    fault: &str,
    edit: fn(&mut HookRun),
) -> DamageResult {
    let mut calls = target.evidence.hook_calls.iter();
    let Some(call) = calls.find(|call| call.payload.kind == Some(ReportedEventKind::HookPrompt))
    else {
        return Ok(None);
    };

    let mut damaged = call.run.clone();
    edit(&mut damaged);
    target.edit_file(HOOKS).rewrite_lines(|number, _| {
        (number == call.line).then(|| vec![json!(damaged).to_string()])
    })?;
    Ok(Some(format!("recorded that a hook {fault}")))
}

/// Returns the record of what was sent that the judge goes by.
fn sent_record(evidence: &RunEvidence) -> &SentRecord {
    evidence.sent_from_log.as_ref().unwrap_or(&evidence.sent)
}

/// Whether the event came by the agent's main channel: OTLP logs, or hooks if it exports no OTLP.
fn is_from_agent(event: &LoggedEvent<'_>, evidence: &RunEvidence) -> bool {
    let channel = if evidence.telemetry_profile.exports_otlp {
        LoggedEventChannel::Logs
    } else {
        LoggedEventChannel::Direct
    };
    event.channel() == channel && event.harness() == evidence.harness
}

fn is_call_result(event: &LoggedEvent<'_>, evidence: &RunEvidence) -> bool {
    has_kind(event, ReportedEventKind::Result, evidence)
}

fn has_kind(event: &LoggedEvent<'_>, kind: ReportedEventKind, evidence: &RunEvidence) -> bool {
    meaning_of(event, evidence).is_some_and(|meaning| meaning.kind == kind)
}

/// What an event reports: by the record in its `raw`, or, of an agent that has only hooks, by its action.
fn meaning_of(event: &LoggedEvent<'_>, evidence: &RunEvidence) -> Option<InterpretedEntry> {
    if evidence.telemetry_profile.exports_otlp {
        return sent_from_log::otlp_entry_from_event(event)
            .map(|entry| evidence.meta.agent().adapter().interpret_otlp_entry(&entry));
    }
    let kind = match event.action() {
        "prompt.submitted" => ReportedEventKind::Prompt,
        "approval.allowed" | "approval.denied" => ReportedEventKind::Decision,
        "command.executed" | "file.read" | "file.modified" | "mcp.tool_invoked" => {
            ReportedEventKind::Result
        }
        _ => ReportedEventKind::Activity,
    };
    (event.harness() == evidence.harness).then(|| InterpretedEntry::new(kind, event.action()))
}

/// Swaps the first two exported events, which an agent sends in one export.
fn swap_neighbours(
    log: &RunFileEditor<'_>,
    is_exported: impl Fn(&LoggedEvent<'_>) -> bool,
) -> DamageResult {
    let (mut held, mut done) = (None, false);
    let changed = log.rewrite_lines(|_, line| {
        LoggedEvent::parse(line)
            .ok()
            .filter(|event| !done && is_exported(event))?;
        done = held.is_some();
        Some(
            held.replace(line.to_owned())
                .map_or_else(Vec::new, |first| vec![line.to_owned(), first]),
        )
    })?;
    Ok(changed
        .as_array()
        .map(|[first, second]| format!("swapped lines {first} and {second}")))
}

/// Removes what meets an expectation, or adds what it forbids.
pub fn against_expectation(
    log: &RunFileEditor<'_>,
    mut matcher: ExpectationMatcher,
) -> DamageResult {
    let expectation = matcher.expectation.clone();
    if expectation.min_matches() > 0 {
        return log.drop_matching_events(|event| {
            let accepted = matcher.accepts(event);
            matcher.observe_event(0, event);
            accepted
        });
    }
    log.replace_first_event("added the forbidden event after", |event| {
        matcher.observe_event(0, event);
        let mut forbidden = event_as_json(event)?;
        set_at_path(&mut forbidden, "event.action", json!(expectation.action));
        set_at_path(&mut forbidden, "forbidden", json!(expectation.contains));
        expectation
            .fields
            .iter()
            .filter(|path| !event.is_populated(path))
            .for_each(|path| set_at_path(&mut forbidden, path, json!("x")));
        expectation
            .equals
            .iter()
            .for_each(|(path, value)| set_at_path(&mut forbidden, path, value.clone()));
        let line = forbidden.to_string();
        let fits = LoggedEvent::parse(&line).is_ok_and(|forbidden| matcher.accepts(&forbidden));
        fits.then(|| vec![event.line.to_owned(), line])
    })
}

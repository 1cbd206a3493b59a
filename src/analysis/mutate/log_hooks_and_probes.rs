//! Defines the mutations that damage Beacon's log, the record of what the agent sent (its telemetry
//! and hook calls), or the results of the uninstall probe, which removes Beacon after the session
//! and checks what is left.
//!
//! A mutation damages a copy of a saved run in a way that the judge (the code that checks a saved
//! run) must notice. Each is one row of [`MUTATIONS`] and one function, which returns a description
//! of the damage, or `None` if the run has nothing for it to damage.

use jiff::SignedDuration;
use serde_json::{Value, json};

use super::event_selection::{has_kind, interpret_event, is_call_result, is_from_agent, is_prompt};
use super::file_editor::{EventFieldEdit, event_as_json};
use super::mutation::{DamageResult, MutationTarget, NamedMutation};
use crate::base::secret::{SecretKey, random_hex};
use crate::format::record::hook::HookRun;
use crate::format::record::json::set_at_path;
use crate::format::record::json_lines::{MAX_LOG_LINE_BYTES, for_each_file_line};
use crate::format::record::logged::{LoggedEvent, LoggedEventChannel};
use crate::format::record::otlp::OtlpSignal;
use crate::format::record::telemetry_profile::HookMechanism;
use crate::format::record::{ReportedEventKind, SentRecord};
use crate::format::scenario::JudgeRule;
use crate::store::meta::ObservedFlag;
use crate::store::{HOOKS, OTLP, RunEvidence};

/// The name of the mutation that removes every logged command. `--mutate all` skips it if no check
/// requires the commands.
pub const DROP_COMMANDS: &str = "drop-commands";

/// The most bytes that a truncated text keeps. Beacon may truncate long texts itself, so this is
/// below all of its limits.
const MAX_CUT_BYTES: usize = 40;

/// The exit code with which a hook tells the agent not to go on.
const BLOCKING_EXIT_CODE: i32 = 2;

/// The mutations of this module, in the order in which `--mutate all` applies them. Each row has
/// the name that `--mutate` takes, the rule of the judge that must catch the damage (if one is
/// required), and the function.
pub const MUTATIONS: &[NamedMutation] = &[
    NamedMutation::for_any_check("corrupt-line", corrupt_line),
    NamedMutation::for_any_check(DROP_COMMANDS, drop_commands),
    NamedMutation::for_any_check("plant-secret", plant_secret),
    NamedMutation::for_any_check("leave-service", leave_service),
    NamedMutation::for_any_check("drop-retained-log", drop_retained_log),
    NamedMutation::for_rule("unsend-record", JudgeRule::Sent, unsend_prompt),
    NamedMutation::for_rule("lose-event", JudgeRule::Present, lose_event),
    NamedMutation::for_rule("repeat-event", JudgeRule::Once, repeat_event),
    NamedMutation::for_rule("invent-event", JudgeRule::Invented, invent_event),
    NamedMutation::for_rule("swap-events", JudgeRule::Order, swap_events),
    NamedMutation::for_rule("drop-session", JudgeRule::Session, drop_session),
    NamedMutation::for_rule("shift-time", JudgeRule::Time, shift_time),
    NamedMutation::for_rule("wrong-action", JudgeRule::Action, mislabel_prompt),
    NamedMutation::for_rule("flip-decision", JudgeRule::Decision, flip_decision),
    NamedMutation::for_rule("cut-command", JudgeRule::Command, cut_command),
    NamedMutation::for_rule("cut-prompt", JudgeRule::Prompt, cut_prompt),
    NamedMutation::for_rule("wrong-path", JudgeRule::Path, cut_path),
    NamedMutation::for_rule("wrong-mcp", JudgeRule::Mcp, rename_mcp_server),
    NamedMutation::for_rule("wrong-tool", JudgeRule::Field, rename_tool),
    NamedMutation::for_rule("double-usage", JudgeRule::Usage, double_usage),
    NamedMutation::for_rule("fake-failure", JudgeRule::Failure, fake_failure),
    NamedMutation::for_rule("leak-value", JudgeRule::Secret, leak_value),
    NamedMutation::for_rule("drop-hooks", JudgeRule::Hooks, drop_hooks),
    NamedMutation::for_rule("crash-hook", JudgeRule::Crash, crash_hook),
    NamedMutation::for_rule("hang-hook", JudgeRule::Hang, hang_hook),
    NamedMutation::for_rule("block-call", JudgeRule::Block, block_prompt),
    NamedMutation::for_rule("leave-file", JudgeRule::Leftovers, leave_file),
];

/// Replaces the middle line of the log with text that is not valid JSON.
fn corrupt_line(target: &mut MutationTarget<'_>) -> DamageResult {
    let log = target.edit_log();
    let mut line_numbers = Vec::new();
    for_each_file_line(&log.source_path, MAX_LOG_LINE_BYTES, |line| {
        line_numbers.push(line.number);
    })?;
    let middle_line = line_numbers.get(line_numbers.len() / 2).copied();

    let changed_lines = log.rewrite_lines(|line_number, _| {
        (Some(line_number) == middle_line).then(|| vec!["{\"timestamp\": broken".to_owned()])
    })?;
    Ok(changed_lines
        .first()
        .map(|line_number| format!("replaced line {line_number} with broken JSON")))
}

/// Removes every shell command from the log.
fn drop_commands(target: &mut MutationTarget<'_>) -> DamageResult {
    let log = target.edit_log();
    log.drop_matching_events(|event| event.action() == "command.executed")
}

/// Puts a made-up API key in the log, and records it as the key that the run used.
fn plant_secret(target: &mut MutationTarget<'_>) -> DamageResult {
    let key = format!("sk-ant-selftest-{}{}", random_hex(12), random_hex(12));
    target.options.api_key = SecretKey::new(&key);
    // A run saves only a fingerprint of its key. The judge searches for a key that matches it.
    target.run.meta.safety.credential_fingerprint =
        target.options.api_key.as_ref().map(SecretKey::fingerprint);

    let log = target.edit_log();
    log.set_field_in_first_event("put a made-up API key in", |_| {
        Some(EventFieldEdit::new("leaked", key.as_str()))
    })
}

/// Records that Beacon's service was still there after the uninstall.
fn leave_service(target: &mut MutationTarget<'_>) -> DamageResult {
    target.run.meta.probes.uninstall_service_gone = ObservedFlag::No;
    Ok(describe_uninstall_fault(
        target,
        "left Beacon's service in place",
    ))
}

/// Records that the uninstall deleted the log, which it was asked to keep.
fn drop_retained_log(target: &mut MutationTarget<'_>) -> DamageResult {
    target.run.meta.probes.uninstall_log_retained = ObservedFlag::No;
    Ok(describe_uninstall_fault(target, "deleted the log"))
}

/// Records that the uninstall left one of Beacon's files behind.
fn leave_file(target: &mut MutationTarget<'_>) -> DamageResult {
    let leftovers = &mut target.run.meta.probes.uninstall_leftovers;
    leftovers.push("file: /etc/systemd/system/left-by-a-mutation.service".to_owned());
    Ok(describe_uninstall_fault(
        target,
        "left a systemd unit file behind",
    ))
}

/// Describes a falsified result of the uninstall probe. Returns `None` if the run had no uninstall.
fn describe_uninstall_fault(target: &MutationTarget<'_>, fault: &str) -> Option<String> {
    let was_uninstalled = target.run.meta.probes.uninstall_ran == ObservedFlag::Yes;
    was_uninstalled.then(|| format!("recorded that the uninstall {fault}"))
}

/// Makes it look as if the agent never sent its prompt, by renaming the prompt's entry in the
/// recorded telemetry so that it is not recognised.
fn unsend_prompt(target: &mut MutationTarget<'_>) -> DamageResult {
    let mut entries = target.evidence.sent.entries.iter();
    let Some(prompt) = entries.find(|entry| entry.interpreted.kind == ReportedEventKind::Prompt)
    else {
        return Ok(None);
    };

    // Agents differ in where they put an entry's name.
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
    let changed_lines = target
        .edit_file(OTLP)
        .rewrite_lines(|_, line| Some(vec![line.replace(&quoted_name, &replacement)]))?;
    if changed_lines.is_empty() {
        return Ok(None);
    }
    Ok(Some("took the prompt out of what was sent".to_owned()))
}

/// Removes the first prompt that came from telemetry, and every other event that reports it. An
/// agent that has only hooks has no such event.
fn lose_event(target: &mut MutationTarget<'_>) -> DamageResult {
    if !target.evidence.telemetry_profile.exports_otlp {
        return Ok(None);
    }
    let log = target.edit_log();
    let mut lost_text = None;
    for_each_file_line(&log.source_path, MAX_LOG_LINE_BYTES, |line| {
        if lost_text.is_none()
            && let Ok(event) = LoggedEvent::parse(&line.text)
            && is_prompt(&event, target.evidence)
        {
            lost_text = Some(event.text("prompt.text").trim().to_owned());
        }
    })?;

    log.drop_matching_events(|event| {
        event.action() == "prompt.submitted"
            && lost_text.as_deref() == Some(event.text("prompt.text").trim())
    })
}

/// Logs the first prompt twice.
fn repeat_event(target: &mut MutationTarget<'_>) -> DamageResult {
    target.edit_log().replace_first_event("repeated", |event| {
        is_prompt(event, target.evidence).then(|| vec![event.line.to_owned(); 2])
    })
}

/// Adds a prompt that claims to come from telemetry, but that nobody gave.
fn invent_event(target: &mut MutationTarget<'_>) -> DamageResult {
    if !target.evidence.telemetry_profile.exports_otlp {
        return Ok(None);
    }
    let log = target.edit_log();
    log.replace_first_event("added a prompt that was never sent after", |event| {
        if !is_prompt(event, target.evidence) {
            return None;
        }
        let mut invented = event_as_json(event)?;
        set_at_path(&mut invented, "prompt.text", json!("Made by a mutation."));
        // No record that an agent sends has a negative sequence number.
        let raw = json!({ "otel_signal": "logs", "attributes": { "event.sequence": -1 } });
        set_at_path(&mut invented, "raw", raw);
        Some(vec![event.line.to_owned(), invented.to_string()])
    })
}

/// Moves the agent's first event to just after its second. An agent sends those two in one OTLP
/// request, so their order is certain.
fn swap_events(target: &mut MutationTarget<'_>) -> DamageResult {
    let mut first_event_line: Option<String> = None;
    let mut is_swapped = false;
    let changed_lines = target.edit_log().rewrite_lines(|_, line| {
        let event = LoggedEvent::parse(line).ok()?;
        if is_swapped || !is_from_agent(&event, target.evidence) {
            return None;
        }
        if let Some(earlier_line) = first_event_line.take() {
            is_swapped = true;
            Some(vec![line.to_owned(), earlier_line])
        } else {
            first_event_line = Some(line.to_owned());
            Some(Vec::new())
        }
    })?;

    match changed_lines.as_slice() {
        [first, second] => Ok(Some(format!("swapped lines {first} and {second}"))),
        _ => Ok(None),
    }
}

/// Removes the session id from the first prompt.
fn drop_session(target: &mut MutationTarget<'_>) -> DamageResult {
    let log = target.edit_log();
    log.set_field_in_first_event("removed the session from", |event| {
        is_prompt(event, target.evidence).then(|| EventFieldEdit::new("session.id", Value::Null))
    })
}

/// Dates the agent's first event two seconds before it happened.
fn shift_time(target: &mut MutationTarget<'_>) -> DamageResult {
    let log = target.edit_log();
    log.set_field_in_first_event("moved the timestamp two seconds earlier in", |event| {
        if !is_from_agent(event, target.evidence) {
            return None;
        }
        let reported_time = interpret_event(event, target.evidence)?.time;
        let true_time = reported_time.or(event.time())?;
        let false_time = true_time.checked_sub(SignedDuration::from_secs(2)).ok()?;
        Some(EventFieldEdit::new("timestamp", format!("{false_time:.0}")))
    })
}

/// Logs the first prompt as another kind of thing.
fn mislabel_prompt(target: &mut MutationTarget<'_>) -> DamageResult {
    let log = target.edit_log();
    log.set_field_in_first_event("changed the action in", |event| {
        is_prompt(event, target.evidence)
            .then(|| EventFieldEdit::new("event.action", "file.modified"))
    })
}

/// Turns the first approval of a tool call into a denial, or the other way round.
fn flip_decision(target: &mut MutationTarget<'_>) -> DamageResult {
    let log = target.edit_log();
    log.set_field_in_first_event("reversed the decision in", |event| {
        let is_decision = has_kind(event, ReportedEventKind::Decision, target.evidence)
            && event.action().starts_with("approval.");
        if !is_decision {
            return None;
        }
        let opposite_action = if event.action() == "approval.denied" {
            "approval.allowed"
        } else {
            "approval.denied"
        };
        Some(EventFieldEdit::new("event.action", opposite_action))
    })
}

/// Truncates the text of the first shell command.
fn cut_command(target: &mut MutationTarget<'_>) -> DamageResult {
    cut_text(
        target,
        "truncated the command in",
        "command.command",
        is_from_agent,
    )
}

/// Truncates the text of the first prompt.
fn cut_prompt(target: &mut MutationTarget<'_>) -> DamageResult {
    cut_text(target, "truncated the prompt in", "prompt.text", is_prompt)
}

/// Truncates the file path in the first tool result that has one.
fn cut_path(target: &mut MutationTarget<'_>) -> DamageResult {
    cut_text(
        target,
        "truncated the file path in",
        "file.path",
        is_call_result,
    )
}

/// Truncates a field to half its length or less, in the first eligible event that has the field.
fn cut_text(
    target: &MutationTarget<'_>,
    verb_phrase: &str,
    field_path: &'static str,
    is_eligible: fn(&LoggedEvent<'_>, &RunEvidence) -> bool,
) -> DamageResult {
    let log = target.edit_log();
    log.set_field_in_first_event(verb_phrase, |event| {
        let text = event.text(field_path);
        if text.is_empty() || !is_eligible(event, target.evidence) {
            return None;
        }
        let kept_bytes = text.floor_char_boundary(MAX_CUT_BYTES.min(text.len() / 2));
        Some(EventFieldEdit::new(field_path, &text[..kept_bytes]))
    })
}

/// Changes the server's name in the first result of an MCP tool.
fn rename_mcp_server(target: &mut MutationTarget<'_>) -> DamageResult {
    let log = target.edit_log();
    log.set_field_in_first_event("renamed the MCP server in", |event| {
        let is_mcp_result =
            is_call_result(event, target.evidence) && event.action() == "mcp.tool_invoked";
        is_mcp_result.then(|| EventFieldEdit::new("mcp.server", "another-server"))
    })
}

/// Changes the tool's name in the first tool result.
fn rename_tool(target: &mut MutationTarget<'_>) -> DamageResult {
    let log = target.edit_log();
    log.set_field_in_first_event("renamed the tool in", |event| {
        is_call_result(event, target.evidence)
            .then(|| EventFieldEdit::new("tool.name", "AnotherTool"))
    })
}

/// Doubles the input tokens in the first event that counts any, other than for a second time.
fn double_usage(target: &mut MutationTarget<'_>) -> DamageResult {
    const INPUT_TOKENS_FIELD: &str = "gen_ai.usage.input_tokens";
    let log = target.edit_log();
    log.set_field_in_first_event("doubled the token count in", |event| {
        let tokens = event.get_path(INPUT_TOKENS_FIELD)?.as_f64()?;
        let counts_tokens =
            tokens > 0.0 && !has_kind(event, ReportedEventKind::Repeat, target.evidence);
        counts_tokens.then(|| EventFieldEdit::new(INPUT_TOKENS_FIELD, (tokens * 2.0) as i64))
    })
}

/// Marks a tool call as failed. To be sure that this is false, it picks a tool whose calls never
/// failed.
fn fake_failure(target: &mut MutationTarget<'_>) -> DamageResult {
    let sent = judged_sent_record(target.evidence);
    let log = target.edit_log();
    log.set_field_in_first_event("marked as failed the successful call in", |event| {
        let has_tool_ever_failed = sent
            .entries
            .iter()
            .filter_map(|entry| entry.call())
            .any(|call| call.failed == Some(true) && call.tool.name == event.text("tool.name"));
        let is_successful_call = is_call_result(event, target.evidence) && !has_tool_ever_failed;
        is_successful_call.then(|| EventFieldEdit::new("error.type", "Invented"))
    })
}

/// Puts in the log the first of the secrets that the scenario says must never be logged.
fn leak_value(target: &mut MutationTarget<'_>) -> DamageResult {
    let log = target.edit_log();
    log.set_field_in_first_event("put a `never_logged` secret in", |_| {
        let secret = target.scenario.never_logged.first()?;
        Some(EventFieldEdit::new("leaked", format!("password={secret}")))
    })
}

/// Removes every event that Beacon's hooks logged for the agent.
fn drop_hooks(target: &mut MutationTarget<'_>) -> DamageResult {
    target.edit_log().drop_matching_events(|event| {
        event.channel() == LoggedEventChannel::Direct && event.harness() == target.evidence.harness
    })
}

/// Records that a hook exited with an error.
fn crash_hook(target: &mut MutationTarget<'_>) -> DamageResult {
    edit_prompt_hook(target, "crashed", |hook_run| hook_run.code = Some(1))
}

/// Records that a hook never ended.
fn hang_hook(target: &mut MutationTarget<'_>) -> DamageResult {
    edit_prompt_hook(target, "hung", |hook_run| hook_run.hung = true)
}

/// Records that a hook told the agent to reject the user's prompt.
fn block_prompt(target: &mut MutationTarget<'_>) -> DamageResult {
    // Some agents call Beacon from a plugin instead of a hook command. A plugin only reports what
    // has already happened, so it cannot block anything.
    if target.evidence.telemetry_profile.hook_mechanism == HookMechanism::Plugin {
        return Ok(None);
    }
    edit_prompt_hook(target, "blocked the prompt", |hook_run| {
        hook_run.code = Some(BLOCKING_EXIT_CODE);
    })
}

/// Applies `edit` to the record of the hook call for the first prompt. `fault` describes the edit,
/// and completes the words "recorded that a hook".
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

    let mut damaged_run = call.run.clone();
    edit(&mut damaged_run);
    target.edit_file(HOOKS).rewrite_lines(|line_number, _| {
        (line_number == call.line).then(|| vec![json!(damaged_run).to_string()])
    })?;
    Ok(Some(format!("recorded that a hook {fault}")))
}

/// Returns the record of sent telemetry that the judge uses. That is the tap's recording, unless
/// the run has no complete one. The judge then falls back on the copies of the telemetry that
/// Beacon keeps in each event's `raw` field.
fn judged_sent_record(evidence: &RunEvidence) -> &SentRecord {
    evidence.sent_from_log.as_ref().unwrap_or(&evidence.sent)
}

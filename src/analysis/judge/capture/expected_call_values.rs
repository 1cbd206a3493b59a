//! Works out what each field about a tool call should hold in an event of Beacon's log.
//!
//! The value comes from the event's *source*, which is the thing that the event reports. That is
//! either a telemetry record that the agent sent to Beacon's collector, or a step for which it
//! called one of Beacon's hooks. The telemetry is known exactly only if the *tap* recorded it
//! during the run. Otherwise the event is compared with what the agent's own output says that it
//! did.

use std::path::Path;

use serde_json::Value;

use super::field_expectation::{EventWithSource, ExpectedValue, FieldExpectation, content_texts};
use super::{actions, source_texts};
use crate::agent::normalize_tool_name;
use crate::analysis::judge::event_source::EventSource;
use crate::analysis::judge::text_comparison::is_redacted_or_truncated;
use crate::base::cache::sha256;
use crate::format::record::call::McpToolName;
use crate::format::record::json::BorrowedJson;
use crate::format::record::sent::decision_allows_call;
use crate::format::record::{CallOutcome, ReportedEventKind, ToolKind, ToolUse};
use crate::format::scenario::WithheldContent;
use crate::format::scenario::mapping::{CALL_KINDS, ToolCallFact};
use crate::store::has_masked_secret;

/// The number of lines at the start of a diff that name the old and the new file.
const DIFF_HEADER_LINES: usize = 2;

/// The most lines that an agent puts before a command's output, such as its exit code.
const MAX_RESULT_HEADER_LINES: usize = 8;

/// Whether a source is the kind of thing that has this fact. A prompt, for example, has no command.
pub fn has_call_fact(source: &EventSource<'_>, fact: ToolCallFact) -> bool {
    match source.kind {
        ReportedEventKind::HookSubagentStart | ReportedEventKind::HookSubagentStop => true,
        ReportedEventKind::Repeat => source.tool().is_some(),
        ReportedEventKind::Error
        | ReportedEventKind::HookTurn
        | ReportedEventKind::HookRetry
        | ReportedEventKind::HookError => fact == ToolCallFact::ErrorType,
        kind => CALL_KINDS.contains(kind),
    }
}

/// Returns what the pair's field should hold if it states this detail of the call.
pub fn expected_call_value(fact: ToolCallFact, pair: EventWithSource<'_, '_>) -> FieldExpectation {
    let EventWithSource { source, event, .. } = pair;
    if !has_call_fact(source, fact) {
        return ExpectedValue::Absent.into();
    }
    let hook_subagent = source
        .hook_call
        .and_then(|hook| hook.payload.subagent.as_ref());
    match (fact, hook_subagent) {
        (ToolCallFact::SubagentId, Some((id, _))) => return ExpectedValue::one_of([id]).into(),
        (ToolCallFact::SubagentRole, Some((_, role))) => {
            return ExpectedValue::one_of([role]).optional_if(role.is_empty());
        }
        _ => {}
    }

    // An event without a tool has an error type only if the model or the session failed.
    if fact == ToolCallFact::ErrorType && source.tool().is_none() {
        return if source.is_model_or_session_failure() || source.kind == ReportedEventKind::Error {
            // Beacon may name the failure with any word, and "error" is only an example.
            ExpectedValue::prechecked(true, "error")
        } else {
            ExpectedValue::Absent
        }
        .into();
    }

    // A call's result may repeat the permission decision, but only if the agent sent one with it.
    let is_about_a_decision = matches!(fact, ToolCallFact::Decision | ToolCallFact::DecidedBy);
    if is_about_a_decision
        && source.kind == ReportedEventKind::Result
        && source.reported_decision().is_none()
    {
        return ExpectedValue::Absent.into();
    }

    let Some(tool) = source.tool() else {
        return ExpectedValue::Unknown.optional_if(true);
    };
    // Each event of a call on several files is checked against the file that it names.
    let on_named_file = tool.on_other_file_at(event.text("file.path"));
    let tool = on_named_file.as_ref().unwrap_or(tool);
    let expected = match fact {
        ToolCallFact::Name => expected_tool_name(pair, tool),
        ToolCallFact::Id => ExpectedValue::one_of_or_unknown(
            source
                .call
                .map(|call| &call.id)
                .or_else(|| source.reported_call_id()),
        ),
        ToolCallFact::Arguments => return expected_arguments(pair),
        ToolCallFact::Result => return expected_result(pair),
        ToolCallFact::Command => return expected_command(pair, tool),
        ToolCallFact::Output if tool.kind == ToolKind::Shell => return expected_result(pair),
        ToolCallFact::Output => ExpectedValue::Absent,
        ToolCallFact::Duration => return expected_duration(pair, tool),
        ToolCallFact::ExitCode => {
            return expected_exit_code(pair, tool)
                .optional_if(source.reported_exit_code().is_none());
        }
        ToolCallFact::ErrorType => return expected_error_type(pair),
        ToolCallFact::Path => return expected_file_path(pair, tool),
        ToolCallFact::FileOperation => {
            return expected_file_operation(tool)
                .optional_if(!event.is_populated("file.path") || !tool.is_file_operation());
        }
        ToolCallFact::Extension => ExpectedValue::one_of(
            event
                .text("file.path")
                .rsplit('/')
                .next()
                .and_then(|name| name.rsplit_once('.'))
                .map(|(_, extension)| extension)
                .filter(|extension| !extension.is_empty()),
        ),
        ToolCallFact::Diff => return expected_diff(pair, tool),
        ToolCallFact::DiffHash => {
            expected_diff_measure(pair, |diff| ExpectedValue::one_of([sha256(diff)]))
        }
        ToolCallFact::DiffBytes => {
            expected_diff_measure(pair, |diff| ExpectedValue::Amount(diff.len() as f64))
        }
        ToolCallFact::McpServer => return expected_mcp_name(pair, |name| &name.server),
        ToolCallFact::McpTool => return expected_mcp_name(pair, |name| &name.tool),
        ToolCallFact::Decision => return expected_decision(pair),
        // Nobody has decided yet, so the field may explain the question in any words.
        ToolCallFact::DecidedBy if source.kind == ReportedEventKind::HookPermission => {
            ExpectedValue::Unknown
        }
        ToolCallFact::DecidedBy => {
            let decision = source.sent_call().and_then(|sent| sent.decision.as_ref());
            ExpectedValue::one_of(decision.and_then(|decision| decision.source.as_ref()))
        }
        ToolCallFact::SubagentId => {
            let session = source
                .session
                .and_then(|id| pair.context.did.sessions.get(id));
            ExpectedValue::one_of_or_unknown(session.iter().flat_map(|session| &session.subagents))
        }
        ToolCallFact::SubagentRole => ExpectedValue::one_of_or_unknown(&tool.subagent_type),
    };
    expected.into()
}

/// Returns the expected name of the tool, which may be any name that the agent has for it. An MCP
/// tool's name may be logged without its server's.
fn expected_tool_name(
    EventWithSource { source, .. }: EventWithSource<'_, '_>,
    tool: &ToolUse,
) -> ExpectedValue {
    let sent_name = source.sent_call().map(|sent| sent.tool.name.as_str());
    let alias = if source.kind == ReportedEventKind::HookBefore {
        tool.hook_alias
    } else {
        None
    };
    let short_mcp_name = tool.mcp.as_ref().map(|name| name.tool.as_str());
    let short_name_as_sent = short_mcp_name.and_then(|name| respelled_name(tool, name));
    let names = [
        sent_name,
        Some(tool.name.as_str()),
        alias,
        short_mcp_name,
        short_name_as_sent.as_deref(),
        source
            .sent_call()
            .and_then(|sent| sent.name_as_sent.as_deref()),
    ];
    ExpectedValue::one_of(names.into_iter().flatten())
}

/// Returns the name of an MCP server or tool with `_` for characters such as `-`, if the agent has
/// spelled it so in its own name for the tool.
fn respelled_name(tool: &ToolUse, name: &str) -> Option<String> {
    Some(normalize_tool_name(name)).filter(|respelled| tool.name.contains(respelled))
}

/// Returns the tool as the agent reported it to the collector. For a hook's event, or if the tap
/// did not record the telemetry, it returns `used`, the tool that the source otherwise knows of.
fn reported_tool<'a>(
    EventWithSource {
        context, source, ..
    }: EventWithSource<'a, '_>,
    used: &'a ToolUse,
) -> &'a ToolUse {
    match source.sent_call() {
        Some(sent) if context.is_tapped() => &sent.tool,
        _ => used,
    }
}

/// Returns the expected input of the call. It may be left out if it is empty or was not sent, or if
/// Beacon truncated the event.
fn expected_arguments(pair: EventWithSource<'_, '_>) -> FieldExpectation {
    let Some((_, input)) = pair.source.call_as_seen_by_hook() else {
        return ExpectedValue::Unknown.optional_if(true);
    };
    // An agent keeps no input for a call that a program of the model's has made.
    if input.is_null() {
        return ExpectedValue::Unknown.optional_if(true);
    }
    let is_empty = input.as_object().is_some_and(serde_json::Map::is_empty);
    let is_withheld =
        pair.source.sent_record.is_some() && pair.context.withholds(WithheldContent::Command);
    let may_be_left_out = is_empty
        || is_withheld
        || is_decision_without_call(pair.source)
        || pair.event.is_populated("field_truncated");
    ExpectedValue::Json(input.clone()).optional_if(may_be_left_out)
}

/// Whether this is a hook's report of a decision that names its call only by an id.
fn is_decision_without_call(source: &EventSource<'_>) -> bool {
    source.kind == ReportedEventKind::HookDecision
        && source
            .hook_call
            .is_some_and(|hook| hook.payload.call.is_none())
}

/// Returns the expected result of the call. The field may wrap the result in any structure, such as
/// `[{"type": "text", "text": "the result"}]`. Each text in it must be the result, a text that
/// Beacon was given with it, or some whole lines of it, such as the output without its header.
fn expected_result(pair: EventWithSource<'_, '_>) -> FieldExpectation {
    let source = pair.source;
    let possible_results = [
        source
            .hook_call
            .and_then(|hook| hook.payload.result_text.as_deref()),
        source.sent_call().and_then(|sent| sent.output.as_deref()),
        source.call.and_then(|call| call.result_text.as_deref()),
    ];
    let results: Vec<&str> = possible_results.into_iter().flatten().collect();
    let Some(&usual_result) = results.first() else {
        return ExpectedValue::Unknown.optional_if(true);
    };

    let comparer = pair.text_comparer();
    let is_copy_of_result = |text: &str| {
        results.iter().any(|result| {
            let is_wrapped = serde_json::from_str::<BorrowedJson<'_>>(text)
                .is_ok_and(|inner| inner.contains_text(result));
            let mut line_starts = result.match_indices('\n').take(MAX_RESULT_HEADER_LINES);
            comparer.is_copy(result, text)
                || is_wrapped
                || has_whole_lines(result, text.trim())
                || line_starts.any(|(start, _)| comparer.is_copy(&result[start..], text))
        })
    };
    let mut passed = false;
    if let Some(logged) = pair.logged()
        && logged.as_f64().is_none()
        && !matches!(logged, BorrowedJson::Bool(_))
    {
        let texts = content_texts(logged);
        let other_texts: Vec<&String> = texts
            .iter()
            .filter(|text| !is_copy_of_result(text))
            .collect();
        // A structured result, such as that of a read, also has details such as the file's path.
        let is_given = |text: &&String| {
            let given_texts = source_texts::texts_of_source(source);
            given_texts
                .iter()
                .any(|given| comparer.is_copy(given, text))
        };
        passed = other_texts.is_empty()
            || (logged.as_str().is_none() && other_texts.iter().all(is_given));
    }
    let may_be_left_out = results.iter().any(|result| result.trim().is_empty())
        || pair.event.is_populated("field_truncated");
    ExpectedValue::prechecked(passed, usual_result).optional_if(may_be_left_out)
}

/// Whether `part` is one or more whole lines of `text`, apart from spaces at their ends.
fn has_whole_lines(text: &str, part: &str) -> bool {
    text.match_indices(part).any(|(start, _)| {
        let line_before = text[..start].rsplit('\n').next().unwrap_or_default();
        let line_after = text[start + part.len()..]
            .lines()
            .next()
            .unwrap_or_default();
        line_before.trim().is_empty() && line_after.trim().is_empty()
    })
}

/// Returns the expected command. The field is required for a shell call, unless the event reports a
/// permission decision that the agent sent without the command.
fn expected_command(pair: EventWithSource<'_, '_>, tool: &ToolUse) -> FieldExpectation {
    let source = pair.source;
    let Some(command) = reported_tool(pair, tool).command.clone() else {
        return ExpectedValue::Absent.into();
    };
    // The agent's output may mask a secret that its telemetry holds in full.
    let is_masked = !pair.context.is_tapped()
        && pair
            .context
            .telemetry_profile()
            .secret_mask
            .is_some_and(|mask| command.contains(mask));
    let mut expected = if is_masked {
        ExpectedValue::Unknown
    } else {
        ExpectedValue::TextCopy(command)
    };
    let was_not_sent = source.kind == ReportedEventKind::Decision
        && source
            .sent_call()
            .is_some_and(|sent| sent.tool.command.is_none());

    // The permission decision may come before a hook rewrites the call. Its event may then hold the
    // command that the model first asked for.
    if source.kind == ReportedEventKind::Decision
        && !pair.context.is_tapped()
        && let Some(call) = source.call
        && let Some((requested_tool, _)) = &call.before_hook_rewrite
        && let Some(requested) = &requested_tool.command
    {
        let logged = pair.event.text("command.command");
        if pair.text_comparer().is_copy(requested, logged) {
            expected = ExpectedValue::TextCopy(requested.clone());
        }
    }

    let was_withheld =
        source.sent_record.is_some() && pair.context.withholds(WithheldContent::Command);
    let may_be_left_out = was_not_sent || was_withheld || is_decision_without_call(source);
    expected.optional_if(tool.kind != ToolKind::Shell || may_be_left_out)
}

/// Returns the expected duration of a shell command, in milliseconds.
fn expected_duration(
    EventWithSource { source, .. }: EventWithSource<'_, '_>,
    tool: &ToolUse,
) -> FieldExpectation {
    if tool.kind != ToolKind::Shell {
        return ExpectedValue::Absent.into();
    }
    match source.sent_call() {
        Some(sent) => match sent.duration_ms {
            // The log has whole milliseconds, and a value that comes to 0 may be left out.
            Some(ms) => ExpectedValue::Amount(ms.trunc()).optional_if(ms < 1.0),
            None => ExpectedValue::Absent.into(),
        },
        None => source
            .hook_call
            .and_then(|hook| hook.payload.duration_ms)
            .map_or(ExpectedValue::Unknown, ExpectedValue::Amount)
            .into(),
    }
}

/// Returns the expected exit code of a shell command. If the code of a failed command is not known,
/// any but 0 is accepted.
fn expected_exit_code(pair: EventWithSource<'_, '_>, tool: &ToolUse) -> ExpectedValue {
    let source = pair.source;
    if tool.kind != ToolKind::Shell {
        return ExpectedValue::Absent;
    }
    let known_code = source
        .reported_exit_code()
        .or_else(|| source.hook_call?.payload.stated_exit_code)
        .or_else(|| source.call?.exit_code);
    match known_code {
        Some(code) => ExpectedValue::Amount(code as f64),
        None if source.is_failed_call_end() => {
            let is_failure_code =
                matches!(pair.logged(), Some(BorrowedJson::Int(code)) if *code != 0);
            ExpectedValue::prechecked(is_failure_code, "not 0")
        }
        None if source
            .call
            .is_some_and(|call| call.outcome == CallOutcome::Succeeded) =>
        {
            ExpectedValue::Amount(0.0)
        }
        None => ExpectedValue::Unknown,
    }
}

/// Returns the expected `error.type`. A failed call must have it unless its exit code or its action
/// shows the failure, and a call that did not fail must not have it.
fn expected_error_type(pair: EventWithSource<'_, '_>) -> FieldExpectation {
    let source = pair.source;
    let is_secondary_report = matches!(
        source.kind,
        ReportedEventKind::Repeat | ReportedEventKind::HookEffect
    );
    let has_not_succeeded = source
        .call
        .is_some_and(|call| call.outcome != CallOutcome::Succeeded);
    // Another event reports the end of this call, so this one may show the failure with any word,
    // or not at all.
    if is_secondary_report && has_not_succeeded {
        return ExpectedValue::prechecked(true, "tool_error").optional_if(true);
    }
    if !source.is_failed_call_end() {
        return ExpectedValue::Absent.into();
    }

    // Which word names a failure is Beacon's choice.
    let expected = ExpectedValue::prechecked(
        true,
        source
            .sent_call()
            .and_then(|sent| sent.error_type.as_deref())
            .unwrap_or("tool_error"),
    );
    expected.optional_if(actions::has_nonzero_exit_code(pair) || actions::is_failure_action(pair))
}

/// Returns the expected path of the call's file.
fn expected_file_path(pair: EventWithSource<'_, '_>, tool: &ToolUse) -> FieldExpectation {
    let reported = reported_tool(pair, tool);
    let logged = pair.logged_text();
    let Some(path) = &reported.path else {
        return ExpectedValue::Absent.into();
    };
    let is_copy =
        pair.text_comparer().is_copy(path, logged) || reported.on_other_file_at(logged).is_some();
    // The agent makes a path absolute before it sends it or shows it to a hook. Unless the tap
    // recorded what was sent, the absolute form is therefore accepted too. `reported_tool` returns
    // `tool` itself in exactly that case, which the pointer comparison detects.
    let is_resolved = std::ptr::eq(reported, tool) && tool.matches_path(logged);
    ExpectedValue::prechecked(is_copy || is_resolved, path).optional_if(!tool.is_file_operation())
}

/// Returns the expected `file.operation`. It is not known for a tool of another kind that has a
/// path.
fn expected_file_operation(tool: &ToolUse) -> ExpectedValue {
    match tool.kind.file_operation() {
        Some(operation) => ExpectedValue::one_of([operation]),
        None if tool.path.is_some() => ExpectedValue::Unknown,
        None => ExpectedValue::Absent,
    }
}

/// Returns the expected `file.diff`. The diff must name the file, and must add the text that the
/// call wrote and nothing else. The field is required only if the event has the diff's hash or size
/// and was not truncated.
fn expected_diff(pair: EventWithSource<'_, '_>, tool: &ToolUse) -> FieldExpectation {
    let EventWithSource { source, event, .. } = pair;
    let Some((written, path)) = tool.written_text.as_ref().zip(tool.path.as_ref()) else {
        return ExpectedValue::Absent.into();
    };

    let logged = pair.logged_text();
    let written_lines: Vec<&str> = written
        .lines()
        .map(str::trim)
        .filter(|written_line| !written_line.is_empty())
        .collect();
    let was_written = |line: &str| {
        written.contains(line.trim())
            || is_redacted_or_truncated(line)
            || written_lines
                .iter()
                .any(|written_line| line.contains(written_line))
    };
    let mut added_lines = logged
        .lines()
        .skip(DIFF_HEADER_LINES)
        .filter_map(|line| line.strip_prefix('+'));
    let names_file = Path::new(path)
        .file_name()
        .is_some_and(|name| logged.contains(&*name.to_string_lossy()));
    let original = source
        .hook_call
        .and_then(|hook| hook.payload.original_file_content.as_deref());
    // Each written line that the file did not have before must be in the diff.
    let is_complete = original.is_none_or(|original| {
        is_redacted_or_truncated(logged)
            || written_lines.iter().all(|written_line| {
                original.contains(written_line) || logged.contains(written_line)
            })
    });
    let passed =
        names_file && is_complete && (written_lines.is_empty() || added_lines.all(was_written));

    let has_hash_or_size =
        event.is_populated("file.diff_hash") || event.is_populated("file.diff_bytes");
    ExpectedValue::prechecked(
        passed,
        format!("a diff that adds {}", Value::from(written.as_str())),
    )
    .optional_if(!has_hash_or_size || event.is_populated("field_truncated"))
}

/// Returns the expected hash or size of the logged diff, which `measure` computes. Beacon measures
/// the diff before it redacts or truncates it, so the value is not known for an altered diff.
fn expected_diff_measure(
    EventWithSource { context, event, .. }: EventWithSource<'_, '_>,
    measure: impl Fn(&str) -> ExpectedValue,
) -> ExpectedValue {
    match event.text("file.diff") {
        "" if !event.is_populated("field_truncated") => ExpectedValue::Absent,
        diff if diff.is_empty() || is_redacted_or_truncated(diff) => ExpectedValue::Unknown,
        // In an exported run, we have replaced secrets ourselves, which alters the diff too.
        diff if context.evidence.is_masked && has_masked_secret(diff) => ExpectedValue::Unknown,
        diff => measure(diff),
    }
}

/// Returns the expected name of the MCP server or tool, whichever `part` selects. Both the name
/// that was sent and the one that was used are accepted. The field may be absent if the recorded
/// telemetry did not have the name.
fn expected_mcp_name(
    pair: EventWithSource<'_, '_>,
    part: fn(&McpToolName) -> &String,
) -> FieldExpectation {
    let done = pair
        .source
        .call_as_done()
        .and_then(|(tool, _)| tool.mcp.as_ref())
        .map(part);
    let sent = pair
        .source
        .sent_call()
        .and_then(|sent| sent.tool.mcp.as_ref())
        .map(part);
    let was_withheld =
        pair.source.sent_record.is_some() && pair.context.is_tapped() && sent.is_none();
    // Some calls of subagents are known only from a hook's input.
    let used = done.or_else(|| pair.source.call_as_seen_by_hook()?.0.mcp.as_ref().map(part));
    let respelled = pair
        .source
        .tool()
        .zip(used)
        .and_then(|(tool, name)| respelled_name(tool, name));
    let names = [sent, used, respelled.as_ref()];
    ExpectedValue::one_of(names.into_iter().flatten()).optional_if(was_withheld)
}

/// Returns the expected `approval.decision`. Any word for the same decision is accepted. If the
/// agent reported no decision, no value is right, except `requested` on a request for permission.
fn expected_decision(pair: EventWithSource<'_, '_>) -> FieldExpectation {
    let source = pair.source;
    let expected = match source.reported_decision() {
        Some(word) => {
            let logged = pair.logged_text();
            ExpectedValue::prechecked(
                logged == word
                    || (decision_allows_call(logged).is_some()
                        && decision_allows_call(logged) == decision_allows_call(word)),
                word,
            )
        }
        None if source.kind == ReportedEventKind::HookPermission => {
            ExpectedValue::one_of(["requested"])
        }
        None => ExpectedValue::prechecked(
            false,
            if source
                .call
                .is_some_and(|call| call.outcome.was_denied_or_unanswered())
            {
                "reject"
            } else {
                "accept"
            },
        ),
    };
    expected.into()
}

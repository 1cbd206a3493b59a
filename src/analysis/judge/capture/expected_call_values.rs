//! Works out what each field about a tool call should hold in an event of Beacon's log.
//!
//! The value comes from the event's *source*, which is the thing that the event reports. That is
//! either a telemetry record that the agent sent to Beacon's collector, or a step for which it
//! called one of Beacon's hooks. The telemetry is known exactly only if the *tap* recorded it
//! during the run. Otherwise the event is compared with what the agent's own output says that it
//! did.

use std::path::Path;

use serde_json::Value;

use super::actions;
use super::field_expectation::{EventWithSource, ExpectedValue, FieldExpectation};
use super::field_table::ToolCallFact;
use crate::analysis::judge::text_comparison::{
    RAW_LIMIT_BYTES, TEXT_LIMIT_BYTES, is_redacted_or_truncated,
};
use crate::base::cache::sha256;
use crate::format::record::call::McpToolName;
use crate::format::record::json::BorrowedJson;
use crate::format::record::sent::decision_allows_call;
use crate::format::record::{CallOutcome, ReportedEventKind, ToolKind, ToolUse};
use crate::store::has_masked_secret;

/// The number of lines at the start of a diff that name the old and the new file.
const DIFF_HEADER_LINES: usize = 2;

/// Returns what the field at `path` should hold. `fact` says which detail of the call it states.
pub fn expected_call_value(
    fact: ToolCallFact,
    path: &str,
    pair: EventWithSource<'_, '_>,
) -> FieldExpectation {
    let EventWithSource { source, event, .. } = pair;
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

    // A hook's event without a tool has an error type only if the model or the session failed.
    if fact == ToolCallFact::ErrorType && source.tool().is_none() && source.kind.is_hook() {
        return if source.is_model_or_session_failure() {
            // Beacon may name the failure with any word, and "error" is only an example.
            ExpectedValue::prechecked(true, "error")
        } else {
            ExpectedValue::Absent
        }
        .into();
    }

    // A call's result may repeat the permission decision, but only if the agent sent one with it.
    let is_about_a_decision = matches!(
        fact,
        ToolCallFact::NeedsApproval | ToolCallFact::Decision | ToolCallFact::DecisionReason
    );
    if is_about_a_decision
        && source.kind == ReportedEventKind::Result
        && source.reported_decision().is_none()
    {
        return ExpectedValue::Absent.into();
    }

    let Some(tool) = source.tool() else {
        return ExpectedValue::Unknown.optional_if(true);
    };
    let is_mcp = tool.kind == ToolKind::Mcp;
    let expected = match fact {
        ToolCallFact::Name => expected_tool_name(pair, tool),
        ToolCallFact::GenAiName => {
            return expected_tool_name(pair, tool).optional_if(source.kind.is_hook() && !is_mcp);
        }
        ToolCallFact::Id => ExpectedValue::one_of_or_unknown(
            source
                .call
                .map(|call| &call.id)
                .or_else(|| source.reported_call_id()),
        ),
        ToolCallFact::Operation => {
            return ExpectedValue::one_of(["execute_tool"]).optional_if(!is_mcp);
        }
        ToolCallFact::Arguments => return expected_arguments(pair, is_mcp),
        ToolCallFact::Result if is_mcp => expected_result(pair, path),
        ToolCallFact::Result => ExpectedValue::Unknown,
        ToolCallFact::Command => return expected_command(pair, tool),
        ToolCallFact::Output if tool.kind == ToolKind::Shell => expected_result(pair, path),
        ToolCallFact::Output => ExpectedValue::Absent,
        ToolCallFact::Duration => return expected_duration(pair, tool),
        ToolCallFact::ExitCode => {
            return expected_exit_code(pair, tool)
                .optional_if(source.reported_exit_code().is_none());
        }
        ToolCallFact::ErrorType => return expected_error_type(pair),
        ToolCallFact::Path => return expected_file_path(pair, tool, path),
        ToolCallFact::FileOperation => {
            return expected_file_operation(tool)
                .optional_if(!event.is_populated("file.path") || !tool.is_file_operation());
        }
        ToolCallFact::Language => ExpectedValue::one_of(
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
        ToolCallFact::McpMethod if is_mcp => ExpectedValue::one_of(["tools/call"]),
        ToolCallFact::McpMethod => ExpectedValue::Absent,
        ToolCallFact::NeedsApproval => ExpectedValue::Json(true.into()),
        ToolCallFact::Decision => return expected_decision(pair),
        ToolCallFact::DecisionReason => match source.kind {
            ReportedEventKind::HookPermission => ExpectedValue::one_of([event.text("message")]),
            _ => {
                let decision = source.sent_call().and_then(|sent| sent.decision.as_ref());
                ExpectedValue::one_of(decision.and_then(|decision| decision.source.as_ref()))
            }
        },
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
    let names = [sent_name, Some(tool.name.as_str()), alias, short_mcp_name];
    ExpectedValue::one_of(names.into_iter().flatten())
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

/// Returns the expected input of the call. The field is required only for an MCP call that has
/// input, and only if Beacon did not truncate the event.
fn expected_arguments(pair: EventWithSource<'_, '_>, is_mcp: bool) -> FieldExpectation {
    let Some((_, input)) = pair.source.call_as_seen_by_hook() else {
        return ExpectedValue::Unknown.optional_if(true);
    };
    let is_empty = input.as_object().is_some_and(serde_json::Map::is_empty);
    let comparer = pair.text_comparer();
    let logged = pair.event.get_path("gen_ai.tool.call.arguments");
    // Beacon has two limits at which it truncates text, and either is accepted here.
    let passed = logged.is_some_and(|logged| {
        [TEXT_LIMIT_BYTES, RAW_LIMIT_BYTES]
            .iter()
            .any(|limit| comparer.is_json_copy(input, logged, *limit))
    });
    ExpectedValue::prechecked(passed, input.to_string())
        .optional_if(!is_mcp || is_empty || pair.event.is_populated("field_truncated"))
}

/// Returns the expected result of the call. The field may wrap the result in any structure, such as
/// `[{"type": "text", "text": "the result"}]`. Apart from the values of keys that end in `type`, it
/// must hold no other text.
fn expected_result(pair: EventWithSource<'_, '_>, path: &str) -> ExpectedValue {
    let Some(answer) = pair
        .source
        .call
        .and_then(|call| call.result_text.as_deref())
    else {
        return ExpectedValue::Unknown;
    };
    let comparer = pair.text_comparer();
    let mut passed = true;
    pair.event
        .get_path(path)
        .unwrap_or(&BorrowedJson::Null)
        .for_each_string("", &mut |key, text| {
            let is_wrapped = serde_json::from_str::<BorrowedJson<'_>>(text)
                .is_ok_and(|inner| inner.contains_text(answer));
            passed &= key.ends_with("type")
                || answer.contains(text.trim())
                || is_wrapped
                || comparer.is_copy(answer, text, TEXT_LIMIT_BYTES);
        });
    ExpectedValue::prechecked(passed, answer)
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
        ExpectedValue::TextCopy(command, TEXT_LIMIT_BYTES)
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
        if pair
            .text_comparer()
            .is_copy(requested, logged, TEXT_LIMIT_BYTES)
        {
            expected = ExpectedValue::TextCopy(requested.clone(), TEXT_LIMIT_BYTES);
        }
    }

    FieldExpectation {
        did: source
            .call_as_done()
            .and_then(|(done, _)| done.command.clone()),
        ..expected.optional_if(tool.kind != ToolKind::Shell || was_not_sent)
    }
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
fn expected_exit_code(
    EventWithSource { source, event, .. }: EventWithSource<'_, '_>,
    tool: &ToolUse,
) -> ExpectedValue {
    if tool.kind != ToolKind::Shell {
        return ExpectedValue::Absent;
    }
    let known_code = source
        .reported_exit_code()
        .or_else(|| source.call?.exit_code);
    match known_code {
        Some(code) => ExpectedValue::Amount(code as f64),
        None if source.is_failed_call_end() => ExpectedValue::prechecked(
            event.get_path("command.exit_code") != Some(&BorrowedJson::Int(0)),
            "not 0",
        ),
        None => ExpectedValue::Unknown,
    }
}

/// Returns the expected `error.type`. A failed call must have it unless its exit code or its action
/// shows the failure, and a call that did not fail must not have it.
fn expected_error_type(
    EventWithSource { source, event, .. }: EventWithSource<'_, '_>,
) -> FieldExpectation {
    let did = source
        .call
        .map(|call| call.outcome)
        .filter(|outcome| *outcome != CallOutcome::Unfinished)
        .map(|outcome| outcome.to_string());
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
        return FieldExpectation {
            did,
            ..ExpectedValue::Absent.into()
        };
    }

    let has_nonzero_exit_code = event
        .get_path("command.exit_code")
        .is_some_and(|code| *code != BorrowedJson::Int(0));
    // Which word names a failure is Beacon's choice.
    let expected = ExpectedValue::prechecked(
        true,
        source
            .sent_call()
            .and_then(|sent| sent.error_type.as_deref())
            .unwrap_or("tool_error"),
    );
    FieldExpectation {
        did,
        ..expected
            .optional_if(has_nonzero_exit_code || event.action() == actions::TOOL_FAILED_ACTION)
    }
}

/// Returns the expected path of the call's file. `field` is `file.path` or `tool.path`.
fn expected_file_path(
    pair: EventWithSource<'_, '_>,
    tool: &ToolUse,
    field: &str,
) -> FieldExpectation {
    let reported = reported_tool(pair, tool);
    let logged = pair.event.text(field);
    let Some(path) = &reported.path else {
        return ExpectedValue::Absent.into();
    };
    // Beacon truncates `tool.path` at the lower of its two limits. Either limit is accepted for
    // either field.
    let is_copy = [TEXT_LIMIT_BYTES, RAW_LIMIT_BYTES]
        .iter()
        .any(|limit| pair.text_comparer().is_copy(path, logged, *limit));
    // The agent makes a path absolute before it sends it or shows it to a hook. Unless the tap
    // recorded what was sent, the absolute form is therefore accepted too. `reported_tool` returns
    // `tool` itself in exactly that case, which the pointer comparison detects.
    let is_resolved = std::ptr::eq(reported, tool) && tool.matches_path(logged);
    let did = pair
        .source
        .call_as_done()
        .and_then(|(done, _)| done.path.clone());
    FieldExpectation {
        did,
        ..ExpectedValue::prechecked(is_copy || is_resolved, path)
            .optional_if(!tool.is_file_operation())
    }
}

/// Returns the expected `file.operation`. It is not known for a tool of another kind that has a
/// path.
fn expected_file_operation(tool: &ToolUse) -> ExpectedValue {
    match tool.kind {
        ToolKind::Read | ToolKind::Search => ExpectedValue::one_of(["read"]),
        ToolKind::Write => ExpectedValue::one_of(["create"]),
        ToolKind::Edit => ExpectedValue::one_of(["modify"]),
        ToolKind::Delete => ExpectedValue::one_of(["delete"]),
        _ if tool.path.is_some() => ExpectedValue::Unknown,
        _ => ExpectedValue::Absent,
    }
}

/// Returns the expected `file.diff`. The diff must name the file, and must add the text that the
/// call wrote and nothing else. The field is required only if the event has the diff's hash or size
/// and was not truncated.
fn expected_diff(
    EventWithSource { source, event, .. }: EventWithSource<'_, '_>,
    tool: &ToolUse,
) -> FieldExpectation {
    let Some((written, path)) = tool.written_text.as_ref().zip(tool.path.as_ref()) else {
        return ExpectedValue::Absent.into();
    };

    let logged = event.text("file.diff");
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
    FieldExpectation {
        did: done.cloned(),
        ..ExpectedValue::one_of([sent, used].into_iter().flatten()).optional_if(was_withheld)
    }
}

/// Returns the expected `approval.decision`. Any word for the same decision is accepted. If the
/// agent reported no decision, no value is right, except `requested` on a request for permission.
fn expected_decision(
    EventWithSource { source, event, .. }: EventWithSource<'_, '_>,
) -> FieldExpectation {
    let expected = match source.reported_decision() {
        Some(word) => {
            let logged = event.text("approval.decision");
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
    let did = match source.call {
        Some(call) if source.sent_record.is_some() => Some(call.outcome.to_string()),
        _ => None,
    };
    FieldExpectation {
        did,
        ..expected.into()
    }
}

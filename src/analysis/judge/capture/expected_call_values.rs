//! The right value of each field that is about a tool call.

use std::path::Path;

use serde_json::Value;

use super::actions;
use super::field_expectation::{EventWithSource, ExpectedValue, FieldExpectation};
use super::field_table::ToolCallFact;
use crate::analysis::judge::text_comparison::{RAW_LIMIT, TEXT_LIMIT, is_redacted_or_truncated};
use crate::format::record::json::BorrowedJson;
use crate::format::record::sent::is_allow_decision;
use crate::format::record::{CallOutcome, ReportedEventKind, ToolKind, ToolUse};

pub fn expected_call_value(
    fact: ToolCallFact,
    path: &str,
    pair: EventWithSource<'_, '_>,
) -> FieldExpectation {
    let EventWithSource { source, event, .. } = pair;
    match (
        fact,
        source
            .hook_call
            .and_then(|hook| hook.payload.subagent.as_ref()),
    ) {
        (ToolCallFact::SubagentId, Some((id, _))) => return ExpectedValue::one_of([id]).into(),
        (ToolCallFact::SubagentRole, Some((_, role))) => {
            return ExpectedValue::one_of([role]).optional_if(role.is_empty());
        }
        _ => {}
    }
    if fact == ToolCallFact::ErrorType && source.tool().is_none() && source.kind.is_hook() {
        return if source.is_model_or_session_failure() {
            ExpectedValue::prechecked(true, "error")
        } else {
            ExpectedValue::Absent
        }
        .into();
    }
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
    let (is_mcp, sent) = (tool.kind == ToolKind::Mcp, source.sent_call());
    let for_mcp = |wanted: ExpectedValue| {
        if is_mcp {
            wanted
        } else {
            ExpectedValue::Absent
        }
    };
    let wanted = match fact {
        ToolCallFact::Name => name(pair, tool),
        ToolCallFact::GenAiName => {
            return name(pair, tool).optional_if(source.kind.is_hook() && !is_mcp);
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
        ToolCallFact::Arguments => return arguments(pair, is_mcp),
        ToolCallFact::Answer if is_mcp => answer(pair, path),
        ToolCallFact::Answer => ExpectedValue::Unknown,
        ToolCallFact::Command => return command(pair, tool),
        ToolCallFact::Output if tool.kind == ToolKind::Shell => answer(pair, path),
        ToolCallFact::Output => ExpectedValue::Absent,
        ToolCallFact::Duration => return duration(pair, tool),
        ToolCallFact::ExitCode => {
            return exit_code(pair, tool).optional_if(source.reported_exit_code().is_none());
        }
        ToolCallFact::ErrorType => return error_type(pair),
        ToolCallFact::Path => return file_path(pair, tool, path),
        ToolCallFact::FileOperation => {
            return file_operation(tool)
                .optional_if(!event.is_populated("file.path") || !tool.is_file_operation());
        }
        ToolCallFact::Language => ExpectedValue::one_of(
            event
                .text("file.path")
                .rsplit('/')
                .next()
                .and_then(|name| name.rsplit_once('.'))
                .map(|(_, ending)| ending)
                .filter(|ending| !ending.is_empty()),
        ),
        ToolCallFact::Diff => return diff(pair, tool),
        ToolCallFact::DiffHash => of_diff(pair, |diff| {
            ExpectedValue::one_of([crate::base::cache::sha256(diff)])
        }),
        ToolCallFact::DiffBytes => of_diff(pair, |diff| ExpectedValue::Amount(diff.len() as f64)),
        ToolCallFact::McpServer => return mcp_name(pair, |name| &name.server),
        ToolCallFact::McpTool => return mcp_name(pair, |name| &name.tool),
        ToolCallFact::McpMethod => for_mcp(ExpectedValue::one_of(["tools/call"])),
        ToolCallFact::NeedsApproval => ExpectedValue::Json(true.into()),
        ToolCallFact::Decision => return decision(pair),
        ToolCallFact::DecisionReason => match source.kind {
            ReportedEventKind::HookPermission => ExpectedValue::one_of([event.text("message")]),
            _ => {
                ExpectedValue::one_of(sent.and_then(|sent| sent.decision.as_ref()?.source.as_ref()))
            }
        },
        ToolCallFact::SubagentId => {
            let session = source.session.and_then(|id| pair.case.did.sessions.get(id));
            ExpectedValue::one_of_or_unknown(session.iter().flat_map(|session| &session.subagents))
        }
        ToolCallFact::SubagentRole => ExpectedValue::one_of_or_unknown(&tool.subagent_type),
    };
    wanted.into()
}

/// Any name that the agent has for it.
fn name(EventWithSource { source, .. }: EventWithSource<'_, '_>, tool: &ToolUse) -> ExpectedValue {
    let sent = source.sent_call().map(|sent| sent.tool.name.as_str());
    let alias = tool
        .hook_alias
        .filter(|_| source.kind == ReportedEventKind::HookBefore);
    ExpectedValue::one_of(
        sent.into_iter()
            .chain([tool.name.as_str()])
            .chain(alias)
            .chain(tool.mcp.as_ref().map(|name| name.tool.as_str())),
    )
}

/// The tool as the collector was told of it. Without the tap, or for a hook, as it was used.
fn told<'a>(
    EventWithSource { case, source, .. }: EventWithSource<'a, '_>,
    used: &'a ToolUse,
) -> &'a ToolUse {
    source
        .sent_call()
        .filter(|_| case.is_tapped())
        .map_or(used, |sent| &sent.tool)
}

fn arguments(pair: EventWithSource<'_, '_>, is_mcp: bool) -> FieldExpectation {
    let Some((_, input)) = pair.source.call_as_seen_by_hook() else {
        return ExpectedValue::Unknown.optional_if(true);
    };
    let is_empty = input.as_object().is_some_and(serde_json::Map::is_empty);
    let fidelity = pair.text_comparer();
    let logged = pair.event.get_path("gen_ai.tool.call.arguments");
    let holds = logged.is_some_and(|logged| {
        [TEXT_LIMIT, RAW_LIMIT]
            .iter()
            .any(|limit| fidelity.is_json_copy(input, logged, *limit))
    });
    ExpectedValue::prechecked(holds, input.to_string())
        .optional_if(!is_mcp || is_empty || pair.event.is_populated("field_truncated"))
}

/// The answer may be wrapped in any structure, and must hold nothing else.
fn answer(pair: EventWithSource<'_, '_>, path: &str) -> ExpectedValue {
    let Some(answer) = pair
        .source
        .call
        .and_then(|call| call.result_text.as_deref())
    else {
        return ExpectedValue::Unknown;
    };
    let (fidelity, mut holds) = (pair.text_comparer(), true);
    pair.event
        .get_path(path)
        .unwrap_or(&BorrowedJson::Null)
        .for_each_string("", &mut |key, text| {
            let is_wrapped = serde_json::from_str::<BorrowedJson<'_>>(text)
                .is_ok_and(|inner| inner.contains_text(answer));
            holds &= key.ends_with("type")
                || answer.contains(text.trim())
                || is_wrapped
                || fidelity.is_copy(answer, text, TEXT_LIMIT);
        });
    ExpectedValue::prechecked(holds, answer)
}

fn command(pair: EventWithSource<'_, '_>, tool: &ToolUse) -> FieldExpectation {
    let source = pair.source;
    let Some(command) = told(pair, tool).command.clone() else {
        return ExpectedValue::Absent.into();
    };
    let is_masked = !pair.case.is_tapped()
        && pair
            .case
            .telemetry_profile()
            .secret_mask
            .is_some_and(|mask| command.contains(mask));
    let wanted = if is_masked {
        ExpectedValue::Unknown
    } else {
        ExpectedValue::TextCopy(command, TEXT_LIMIT)
    };
    let was_not_sent = source.kind == ReportedEventKind::Decision
        && source
            .sent_call()
            .is_some_and(|sent| sent.tool.command.is_none());
    // A call may be decided on before a hook changes it.
    let asked = source
        .call
        .and_then(|call| call.before_hook_rewrite.as_ref()?.0.command.clone())
        .filter(|_| source.kind == ReportedEventKind::Decision);
    let is_as_asked = |asked: &String| {
        !pair.case.is_tapped()
            && pair
                .text_comparer()
                .is_copy(asked, pair.event.text("command.command"), TEXT_LIMIT)
    };
    let wanted = asked
        .filter(is_as_asked)
        .map_or(wanted, |asked| ExpectedValue::TextCopy(asked, TEXT_LIMIT));
    FieldExpectation {
        did: source
            .call_as_done()
            .and_then(|(done, _)| done.command.clone()),
        ..wanted.optional_if(tool.kind != ToolKind::Shell || was_not_sent)
    }
}

fn duration(
    EventWithSource { source, .. }: EventWithSource<'_, '_>,
    tool: &ToolUse,
) -> FieldExpectation {
    match source.sent_call().map(|sent| sent.duration_ms) {
        _ if tool.kind != ToolKind::Shell => ExpectedValue::Absent.into(),
        Some(Some(ms)) => ExpectedValue::Amount(ms.trunc()).optional_if(ms < 1.0),
        Some(None) => ExpectedValue::Absent.into(),
        None => source
            .hook_call
            .and_then(|hook| hook.payload.duration_ms)
            .map_or(ExpectedValue::Unknown, ExpectedValue::Amount)
            .into(),
    }
}

fn exit_code(
    EventWithSource { source, event, .. }: EventWithSource<'_, '_>,
    tool: &ToolUse,
) -> ExpectedValue {
    match source
        .reported_exit_code()
        .or_else(|| source.call?.exit_code)
    {
        _ if tool.kind != ToolKind::Shell => ExpectedValue::Absent,
        Some(code) => ExpectedValue::Amount(code as f64),
        None if source.is_failed_call_end() => ExpectedValue::prechecked(
            event.get_path("command.exit_code") != Some(&BorrowedJson::Int(0)),
            "not 0",
        ),
        None => ExpectedValue::Unknown,
    }
}

/// A failure must show in one way or another.
fn error_type(EventWithSource { source, event, .. }: EventWithSource<'_, '_>) -> FieldExpectation {
    let did = source
        .call
        .map(|call| call.outcome)
        .filter(|fate| *fate != CallOutcome::Unfinished)
        .map(|fate| fate.to_string());
    if matches!(
        source.kind,
        ReportedEventKind::Repeat | ReportedEventKind::HookEffect
    ) && source
        .call
        .is_some_and(|call| call.outcome != CallOutcome::Succeeded)
    {
        return ExpectedValue::prechecked(true, "tool_error").optional_if(true);
    }
    if !source.is_failed_call_end() {
        return FieldExpectation {
            did,
            ..ExpectedValue::Absent.into()
        };
    }
    let has_exit_code = event
        .get_path("command.exit_code")
        .is_some_and(|code| *code != BorrowedJson::Int(0));
    // Which word names a failure is Beacon's choice.
    let wanted = ExpectedValue::prechecked(
        true,
        source
            .sent_call()
            .and_then(|sent| sent.error_type.as_deref())
            .unwrap_or("tool_error"),
    );
    FieldExpectation {
        did,
        ..wanted.optional_if(has_exit_code || event.action() == actions::TOOL_FAILED_ACTION)
    }
}

fn file_path(pair: EventWithSource<'_, '_>, tool: &ToolUse, field: &str) -> FieldExpectation {
    let (told, logged) = (told(pair, tool), pair.event.text(field));
    let Some(path) = &told.path else {
        return ExpectedValue::Absent.into();
    };
    let is_copy = [TEXT_LIMIT, RAW_LIMIT]
        .iter()
        .any(|limit| pair.text_comparer().is_copy(path, logged, *limit));
    // The agent makes a path absolute before it sends it, or shows it to a hook.
    let is_resolved = std::ptr::eq(told, tool) && tool.matches_path(logged);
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

fn file_operation(tool: &ToolUse) -> ExpectedValue {
    match tool.kind {
        ToolKind::Read | ToolKind::Search => ExpectedValue::one_of(["read"]),
        ToolKind::Write => ExpectedValue::one_of(["create"]),
        ToolKind::Edit => ExpectedValue::one_of(["modify"]),
        ToolKind::Delete => ExpectedValue::one_of(["delete"]),
        _ if tool.path.is_some() => ExpectedValue::Unknown,
        _ => ExpectedValue::Absent,
    }
}

/// A diff names the file, and adds what was written and nothing else.
fn diff(
    EventWithSource { source, event, .. }: EventWithSource<'_, '_>,
    tool: &ToolUse,
) -> FieldExpectation {
    let (Some(written), Some(path)) = (&tool.written_text, &tool.path) else {
        return ExpectedValue::Absent.into();
    };
    let logged = event.text("file.diff");
    let pieces: Vec<&str> = written
        .lines()
        .map(str::trim)
        .filter(|piece| !piece.is_empty())
        .collect();
    let was_written = |line: &str| {
        written.contains(line.trim())
            || is_redacted_or_truncated(line)
            || pieces.iter().any(|piece| line.contains(piece))
    };
    let mut added = logged
        .lines()
        .skip(2)
        .filter_map(|line| line.strip_prefix('+'));
    let names_file = Path::new(path)
        .file_name()
        .is_some_and(|name| logged.contains(&*name.to_string_lossy()));
    let original = source
        .hook_call
        .and_then(|hook| hook.payload.original_file_content.as_deref())
        .filter(|_| !is_redacted_or_truncated(logged));
    let is_whole = original.is_none_or(|original| {
        pieces
            .iter()
            .all(|piece| original.contains(piece) || logged.contains(piece))
    });
    let holds = names_file && is_whole && (pieces.is_empty() || added.all(was_written));
    let is_announced =
        event.is_populated("file.diff_hash") || event.is_populated("file.diff_bytes");
    ExpectedValue::prechecked(
        holds,
        format!("a diff that adds {}", Value::from(written.as_str())),
    )
    .optional_if(!is_announced || event.is_populated("field_truncated"))
}

/// Its hash and size are of the diff before any redaction.
fn of_diff(
    EventWithSource { case, event, .. }: EventWithSource<'_, '_>,
    measure: impl Fn(&str) -> ExpectedValue,
) -> ExpectedValue {
    match event.text("file.diff") {
        "" if !event.is_populated("field_truncated") => ExpectedValue::Absent,
        diff if diff.is_empty() || is_redacted_or_truncated(diff) => ExpectedValue::Unknown,
        diff if case.evidence.is_masked && crate::store::has_masked_secret(diff) => {
            ExpectedValue::Unknown
        }
        diff => measure(diff),
    }
}

fn mcp_name(
    pair: EventWithSource<'_, '_>,
    part: fn(&crate::format::record::call::McpToolName) -> &String,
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
    let was_withheld = pair.source.sent_record.is_some() && pair.case.is_tapped() && sent.is_none();
    // Of some subagents' calls, only a hook tells.
    let used = done.or_else(|| pair.source.call_as_seen_by_hook()?.0.mcp.as_ref().map(part));
    FieldExpectation {
        did: done.cloned(),
        ..ExpectedValue::one_of(sent.into_iter().chain(used)).optional_if(was_withheld)
    }
}

/// Any word for the same decision will do.
fn decision(EventWithSource { source, event, .. }: EventWithSource<'_, '_>) -> FieldExpectation {
    let wanted = match source.reported_decision() {
        Some(word) => {
            let logged = event.text("approval.decision");
            ExpectedValue::prechecked(
                logged == word
                    || (is_allow_decision(logged).is_some()
                        && is_allow_decision(logged) == is_allow_decision(word)),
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
    FieldExpectation {
        did: source
            .call
            .filter(|_| source.sent_record.is_some())
            .map(|call| call.outcome.to_string()),
        ..wanted.into()
    }
}

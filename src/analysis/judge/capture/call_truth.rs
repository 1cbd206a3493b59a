//! The right value of each field that is about a tool call.

use std::path::Path;

use serde_json::Value;

use super::actions;
use super::expected::{Expected, Pair, Wanted};
use super::table::CallFact;
use crate::analysis::judge::fidelity::{RAW_LIMIT, TEXT_LIMIT, is_altered};
use crate::format::record::json::Json;
use crate::format::record::sent::allows;
use crate::format::record::{Fate, Kind, ToolKind, ToolUse};

pub fn expected(fact: CallFact, path: &str, pair: Pair<'_, '_>) -> Expected {
    let Pair { source, event, .. } = pair;
    match (
        fact,
        source.hook.and_then(|hook| hook.meaning.subagent.as_ref()),
    ) {
        (CallFact::SubagentId, Some((id, _))) => return Wanted::one_of([id]).into(),
        (CallFact::SubagentRole, Some((_, role))) => {
            return Wanted::one_of([role]).optional_if(role.is_empty());
        }
        _ => {}
    }
    if fact == CallFact::ErrorType && source.tool().is_none() && source.kind.is_hook() {
        return if source.is_mishap() {
            Wanted::tested(true, "error")
        } else {
            Wanted::Nothing
        }
        .into();
    }
    let is_about_a_decision = matches!(
        fact,
        CallFact::NeedsApproval | CallFact::Decision | CallFact::DecisionReason
    );
    if is_about_a_decision && source.kind == Kind::Result && source.told_decision().is_none() {
        return Wanted::Nothing.into();
    }
    let Some(tool) = source.tool() else {
        return Wanted::Unknown.optional_if(true);
    };
    let (is_mcp, sent) = (tool.kind == ToolKind::Mcp, source.sent_call());
    let for_mcp = |wanted: Wanted| if is_mcp { wanted } else { Wanted::Nothing };
    let wanted = match fact {
        CallFact::Name => name(pair, tool),
        CallFact::StandardName => {
            return name(pair, tool).optional_if(source.kind.is_hook() && !is_mcp);
        }
        CallFact::Id => Wanted::if_known(
            source
                .call
                .map(|call| &call.id)
                .or_else(|| source.told_call_id()),
        ),
        CallFact::Operation => return Wanted::one_of(["execute_tool"]).optional_if(!is_mcp),
        CallFact::Arguments => return arguments(pair, is_mcp),
        CallFact::Answer if is_mcp => answer(pair, path),
        CallFact::Answer => Wanted::Unknown,
        CallFact::Command => return command(pair, tool),
        CallFact::Output if tool.kind == ToolKind::Shell => answer(pair, path),
        CallFact::Output => Wanted::Nothing,
        CallFact::Duration => return duration(pair, tool),
        CallFact::ExitCode => {
            return exit_code(pair, tool).optional_if(source.told_exit_code().is_none());
        }
        CallFact::ErrorType => return error_type(pair),
        CallFact::Path => return file_path(pair, tool, path),
        CallFact::FileOperation => {
            return file_operation(tool)
                .optional_if(!event.has("file.path") || !tool.works_on_a_file());
        }
        CallFact::Language => Wanted::one_of(
            event
                .text("file.path")
                .rsplit('/')
                .next()
                .and_then(|name| name.rsplit_once('.'))
                .map(|(_, ending)| ending)
                .filter(|ending| !ending.is_empty()),
        ),
        CallFact::Diff => return diff(pair, tool),
        CallFact::DiffHash => of_diff(pair, |diff| {
            Wanted::one_of([crate::base::cache::sha256(diff)])
        }),
        CallFact::DiffBytes => of_diff(pair, |diff| Wanted::Amount(diff.len() as f64)),
        CallFact::McpServer => return mcp_name(pair, |name| &name.server),
        CallFact::McpTool => return mcp_name(pair, |name| &name.tool),
        CallFact::McpMethod => for_mcp(Wanted::one_of(["tools/call"])),
        CallFact::NeedsApproval => Wanted::Json(true.into()),
        CallFact::Decision => return decision(pair),
        CallFact::DecisionReason => match source.kind {
            Kind::HookPermission => Wanted::one_of([event.text("message")]),
            _ => Wanted::one_of(sent.and_then(|sent| sent.decision.as_ref()?.source.as_ref())),
        },
        CallFact::SubagentId => {
            let session = source.session.and_then(|id| pair.case.did.sessions.get(id));
            Wanted::if_known(session.iter().flat_map(|session| &session.subagents))
        }
        CallFact::SubagentRole => Wanted::if_known(&tool.role),
    };
    wanted.into()
}

/// Any name that the agent has for it.
fn name(Pair { source, .. }: Pair<'_, '_>, tool: &ToolUse) -> Wanted {
    let sent = source.sent_call().map(|sent| sent.tool.name.as_str());
    let alias = tool.alias.filter(|_| source.kind == Kind::HookBefore);
    Wanted::one_of(
        sent.into_iter()
            .chain([tool.name.as_str()])
            .chain(alias)
            .chain(tool.mcp.as_ref().map(|name| name.tool.as_str())),
    )
}

/// The tool as the collector was told of it. Without the tap, or for a hook, as it was used.
fn told<'a>(Pair { case, source, .. }: Pair<'a, '_>, used: &'a ToolUse) -> &'a ToolUse {
    source
        .sent_call()
        .filter(|_| case.is_tapped())
        .map_or(used, |sent| &sent.tool)
}

fn arguments(pair: Pair<'_, '_>, is_mcp: bool) -> Expected {
    let Some((_, input)) = pair.source.shown() else {
        return Wanted::Unknown.optional_if(true);
    };
    let is_empty = input.as_object().is_some_and(serde_json::Map::is_empty);
    let fidelity = pair.fidelity();
    let logged = pair.event.at("gen_ai.tool.call.arguments");
    let holds = logged.is_some_and(|logged| {
        [TEXT_LIMIT, RAW_LIMIT]
            .iter()
            .any(|limit| fidelity.is_json_copy(input, logged, *limit))
    });
    Wanted::tested(holds, input.to_string())
        .optional_if(!is_mcp || is_empty || pair.event.has("field_truncated"))
}

/// The answer may be wrapped in any structure, and must hold nothing else.
fn answer(pair: Pair<'_, '_>, path: &str) -> Wanted {
    let Some(answer) = pair.source.call.and_then(|call| call.answer.as_deref()) else {
        return Wanted::Unknown;
    };
    let (fidelity, mut holds) = (pair.fidelity(), true);
    pair.event
        .at(path)
        .unwrap_or(&Json::Null)
        .each_text("", &mut |key, text| {
            let is_wrapped =
                serde_json::from_str::<Json<'_>>(text).is_ok_and(|inner| inner.holds_text(answer));
            holds &= key.ends_with("type")
                || answer.contains(text.trim())
                || is_wrapped
                || fidelity.is_copy(answer, text, TEXT_LIMIT);
        });
    Wanted::tested(holds, answer)
}

fn command(pair: Pair<'_, '_>, tool: &ToolUse) -> Expected {
    let source = pair.source;
    let Some(command) = told(pair, tool).command.clone() else {
        return Wanted::Nothing.into();
    };
    let is_masked = !pair.case.is_tapped()
        && pair
            .case
            .habits()
            .mask
            .is_some_and(|mask| command.contains(mask));
    let wanted = if is_masked {
        Wanted::Unknown
    } else {
        Wanted::Text(command, TEXT_LIMIT)
    };
    let was_not_sent = source.kind == Kind::Decision
        && source
            .sent_call()
            .is_some_and(|sent| sent.tool.command.is_none());
    // A call may be decided on before a hook changes it.
    let asked = source
        .call
        .and_then(|call| call.asked.as_ref()?.0.command.clone())
        .filter(|_| source.kind == Kind::Decision);
    let is_as_asked = |asked: &String| {
        !pair.case.is_tapped()
            && pair
                .fidelity()
                .is_copy(asked, pair.event.text("command.command"), TEXT_LIMIT)
    };
    let wanted = asked
        .filter(is_as_asked)
        .map_or(wanted, |asked| Wanted::Text(asked, TEXT_LIMIT));
    Expected {
        did: source.done().and_then(|(done, _)| done.command.clone()),
        ..wanted.optional_if(tool.kind != ToolKind::Shell || was_not_sent)
    }
}

fn duration(Pair { source, .. }: Pair<'_, '_>, tool: &ToolUse) -> Expected {
    match source.sent_call().map(|sent| sent.duration_ms) {
        _ if tool.kind != ToolKind::Shell => Wanted::Nothing.into(),
        Some(Some(ms)) => Wanted::Amount(ms.trunc()).optional_if(ms < 1.0),
        Some(None) => Wanted::Nothing.into(),
        None => source
            .hook
            .and_then(|hook| hook.meaning.duration_ms)
            .map_or(Wanted::Unknown, Wanted::Amount)
            .into(),
    }
}

fn exit_code(Pair { source, event, .. }: Pair<'_, '_>, tool: &ToolUse) -> Wanted {
    match source.told_exit_code().or_else(|| source.call?.exit_code) {
        _ if tool.kind != ToolKind::Shell => Wanted::Nothing,
        Some(code) => Wanted::Amount(code as f64),
        None if source.failed() => Wanted::tested(
            event.at("command.exit_code") != Some(&Json::Int(0)),
            "not 0",
        ),
        None => Wanted::Unknown,
    }
}

/// A failure must show in one way or another.
fn error_type(Pair { source, event, .. }: Pair<'_, '_>) -> Expected {
    let did = source
        .call
        .map(|call| call.fate)
        .filter(|fate| *fate != Fate::Unfinished)
        .map(|fate| fate.to_string());
    if matches!(source.kind, Kind::Repeat | Kind::HookEffect)
        && source.call.is_some_and(|call| call.fate != Fate::Succeeded)
    {
        return Wanted::tested(true, "tool_error").optional_if(true);
    }
    if !source.failed() {
        return Expected {
            did,
            ..Wanted::Nothing.into()
        };
    }
    let has_exit_code = event
        .at("command.exit_code")
        .is_some_and(|code| *code != Json::Int(0));
    // Which word names a failure is Beacon's choice.
    let wanted = Wanted::tested(
        true,
        source
            .sent_call()
            .and_then(|sent| sent.error_type.as_deref())
            .unwrap_or("tool_error"),
    );
    Expected {
        did,
        ..wanted.optional_if(has_exit_code || event.action() == actions::FAILED)
    }
}

fn file_path(pair: Pair<'_, '_>, tool: &ToolUse, field: &str) -> Expected {
    let (told, logged) = (told(pair, tool), pair.event.text(field));
    let Some(path) = &told.path else {
        return Wanted::Nothing.into();
    };
    let is_copy = [TEXT_LIMIT, RAW_LIMIT]
        .iter()
        .any(|limit| pair.fidelity().is_copy(path, logged, *limit));
    // The agent makes a path absolute before it sends it, or shows it to a hook.
    let is_resolved = std::ptr::eq(told, tool) && tool.has_path(logged);
    let did = pair.source.done().and_then(|(done, _)| done.path.clone());
    Expected {
        did,
        ..Wanted::tested(is_copy || is_resolved, path).optional_if(!tool.works_on_a_file())
    }
}

fn file_operation(tool: &ToolUse) -> Wanted {
    match tool.kind {
        ToolKind::Read | ToolKind::Search => Wanted::one_of(["read"]),
        ToolKind::Write => Wanted::one_of(["create"]),
        ToolKind::Edit => Wanted::one_of(["modify"]),
        ToolKind::Delete => Wanted::one_of(["delete"]),
        _ if tool.path.is_some() => Wanted::Unknown,
        _ => Wanted::Nothing,
    }
}

/// A diff names the file, and adds what was written and nothing else.
fn diff(Pair { source, event, .. }: Pair<'_, '_>, tool: &ToolUse) -> Expected {
    let (Some(written), Some(path)) = (&tool.written, &tool.path) else {
        return Wanted::Nothing.into();
    };
    let logged = event.text("file.diff");
    let pieces: Vec<&str> = written
        .lines()
        .map(str::trim)
        .filter(|piece| !piece.is_empty())
        .collect();
    let was_written = |line: &str| {
        written.contains(line.trim())
            || is_altered(line)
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
        .hook
        .and_then(|hook| hook.meaning.original.as_deref())
        .filter(|_| !is_altered(logged));
    let is_whole = original.is_none_or(|original| {
        pieces
            .iter()
            .all(|piece| original.contains(piece) || logged.contains(piece))
    });
    let holds = names_file && is_whole && (pieces.is_empty() || added.all(was_written));
    let is_announced = event.has("file.diff_hash") || event.has("file.diff_bytes");
    Wanted::tested(
        holds,
        format!("a diff that adds {}", Value::from(written.as_str())),
    )
    .optional_if(!is_announced || event.has("field_truncated"))
}

/// Its hash and size are of the diff before any redaction.
fn of_diff(Pair { case, event, .. }: Pair<'_, '_>, measure: impl Fn(&str) -> Wanted) -> Wanted {
    match event.text("file.diff") {
        "" if !event.has("field_truncated") => Wanted::Nothing,
        diff if diff.is_empty() || is_altered(diff) => Wanted::Unknown,
        diff if case.evidence.is_masked && crate::store::holds_stand_in(diff) => Wanted::Unknown,
        diff => measure(diff),
    }
}

fn mcp_name(
    pair: Pair<'_, '_>,
    part: fn(&crate::format::record::call::McpName) -> &String,
) -> Expected {
    let done = pair
        .source
        .done()
        .and_then(|(tool, _)| tool.mcp.as_ref())
        .map(part);
    let sent = pair
        .source
        .sent_call()
        .and_then(|sent| sent.tool.mcp.as_ref())
        .map(part);
    let was_withheld = pair.source.record.is_some() && pair.case.is_tapped() && sent.is_none();
    // Of some subagents' calls, only a hook tells.
    let used = done.or_else(|| pair.source.shown()?.0.mcp.as_ref().map(part));
    Expected {
        did: done.cloned(),
        ..Wanted::one_of(sent.into_iter().chain(used)).optional_if(was_withheld)
    }
}

/// Any word for the same decision will do.
fn decision(Pair { source, event, .. }: Pair<'_, '_>) -> Expected {
    let wanted = match source.told_decision() {
        Some(word) => {
            let logged = event.text("approval.decision");
            Wanted::tested(
                logged == word || (allows(logged).is_some() && allows(logged) == allows(word)),
                word,
            )
        }
        None if source.kind == Kind::HookPermission => Wanted::one_of(["requested"]),
        None => Wanted::tested(
            false,
            if source.call.is_some_and(|call| call.fate.was_stopped()) {
                "reject"
            } else {
                "accept"
            },
        ),
    };
    Expected {
        did: source
            .call
            .filter(|_| source.record.is_some())
            .map(|call| call.fate.to_string()),
        ..wanted.into()
    }
}

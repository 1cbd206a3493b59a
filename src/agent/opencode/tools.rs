//! What OpenCode's output and the events of Beacon's plugin have in common: tool calls, their
//! outcomes, and token counts.

use serde_json::{Value, json};

use crate::agent::parse_helpers::non_empty_text;
use crate::format::record::json::lenient_number;
use crate::format::record::{CallOutcome, ModelUsage, ToolUse, UsageMeasure};
use crate::format::scenario::NativeToolCall;
use crate::format::scenario::agent_file::AgentTools;

/// Describes a call in agent-independent terms, given the tool's name and its JSON input.
pub fn parse_tool_use(tools: &AgentTools, name: &str, input: &Value) -> ToolUse {
    ToolUse {
        subagent_type: non_empty_text(&input["subagent_type"]),
        ..tools.describe_call(name, input)
    }
}

/// Returns a call that reads the file of `call`, if `result` says that it must be read first. Some
/// versions of OpenCode change a file only after they have read it.
pub fn prerequisite_call(call: &NativeToolCall, result: &str) -> Option<NativeToolCall> {
    if !result.starts_with("You must read file") {
        return None;
    }
    let input = json!({ "filePath": call.input["filePath"] });
    Some(NativeToolCall::new("read", input))
}

/// Works out how a call ended from the `state` object that OpenCode keeps for it.
pub fn parse_call_outcome(state: &Value) -> CallOutcome {
    let error = state["error"].as_str().unwrap_or_default();
    if error.starts_with("The user has specified a rule") || error.starts_with("The user rejected")
    {
        return CallOutcome::Denied;
    }

    if state["status"] == "error" || has_failing_exit(&state["metadata"]) {
        CallOutcome::Failed
    } else {
        CallOutcome::Succeeded
    }
}

/// Whether a call's `metadata` has an exit code other than 0. The code is null for a command that
/// was killed, as at its timeout.
pub fn has_failing_exit(metadata: &Value) -> bool {
    metadata.get("exit").is_some_and(|code| code != 0)
}

/// Parses the token counts and the cost of a turn, from its message or from the part that ends it.
pub fn parse_usage(turn: &Value) -> ModelUsage {
    let tokens = &turn["tokens"];
    ModelUsage::from_fn(|measure| {
        lenient_number(match measure {
            UsageMeasure::Input => &tokens["input"],
            UsageMeasure::Output => &tokens["output"],
            UsageMeasure::CacheRead => &tokens["cache"]["read"],
            UsageMeasure::CacheCreation => &tokens["cache"]["write"],
            UsageMeasure::Cost => &turn["cost"],
        })
    })
}

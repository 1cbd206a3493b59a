//! The `tools` of an agent file. The same table gives the call for a step of a script, and says
//! what a call that the agent reports does.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};

use super::template::{fill_json, fill_text, find_filled_value};
use crate::format::record::{ToolKind, ToolUse};
use crate::format::scenario::{NativeToolCall, ScriptAction};

/// An agent's tool call for each portable step. It cannot play a step that has none.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AgentTools {
    /// Its placeholder is `{{command}}`.
    pub shell: Option<ToolCallTemplate>,
    /// Its placeholder is `{{path}}`.
    pub read: Option<ToolCallTemplate>,
    /// Its placeholders are `{{path}}` and `{{content}}`.
    pub write: Option<ToolCallTemplate>,
    /// Its placeholders are `{{path}}`, `{{old}}` and `{{new}}`.
    pub edit: Option<ToolCallTemplate>,
    /// `{{server}}` and `{{tool}}` make the tool's name, and `{{input}}` is its arguments.
    pub mcp: Option<ToolCallTemplate>,
    /// Only for built-in agents.
    pub subagent: Option<ToolCallTemplate>,
    /// The tools that no portable step uses, by name.
    #[serde(default)]
    pub other: BTreeMap<String, OtherAgentTool>,
}

/// A tool call with placeholders for the values of a step.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ToolCallTemplate {
    pub tool: String,
    pub input: Value,
}

/// What a tool does that only a `tool` step can call.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OtherAgentTool {
    pub kind: ToolKind,
    /// The argument that names a file or a folder.
    pub path: Option<String>,
}

impl AgentTools {
    /// Returns each portable step's key in the file, its kind of tool, and its call if there is one.
    pub(super) fn templates(&self) -> [(&'static str, ToolKind, Option<&ToolCallTemplate>); 6] {
        [
            ("shell", ToolKind::Shell, self.shell.as_ref()),
            ("read", ToolKind::Read, self.read.as_ref()),
            ("edit", ToolKind::Edit, self.edit.as_ref()),
            ("write", ToolKind::Write, self.write.as_ref()),
            ("mcp", ToolKind::Mcp, self.mcp.as_ref()),
            ("subagent", ToolKind::Subagent, self.subagent.as_ref()),
        ]
    }

    /// Returns the call that performs a step, or `None` if the table has none for it.
    pub fn call_for(&self, action: &ScriptAction) -> Option<NativeToolCall> {
        let (template, values) = match action {
            ScriptAction::Shell(command) => (&self.shell, json!({ "command": command })),
            ScriptAction::Read(path) => (&self.read, json!({ "path": path })),
            ScriptAction::Write { path, content } => {
                (&self.write, json!({ "path": path, "content": content }))
            }
            ScriptAction::Edit { path, old, new } => {
                (&self.edit, json!({ "path": path, "old": old, "new": new }))
            }
            ScriptAction::Mcp {
                server,
                tool,
                input,
            } => {
                let values = json!({ "server": server, "tool": tool, "input": input });
                (&self.mcp, values)
            }
            ScriptAction::Subagent {
                prompt,
                description,
                ..
            } => {
                let description = description.as_deref().unwrap_or("Scripted subagent");
                let values = json!({ "prompt": prompt, "description": description });
                (&self.subagent, values)
            }
            ScriptAction::Tool(_) | ScriptAction::Plan(_) => return None,
        };
        let template = template.as_ref()?;
        Some(NativeToolCall::new(
            fill_text(&template.tool, &values),
            fill_json(&template.input, &values),
        ))
    }

    /// Describes a call in terms that are the same for every agent. The name of an MCP tool cannot
    /// be split with certainty, so such a call is left to `ScriptedCalls`.
    pub fn describe_call(&self, name: &str, input: &Value) -> ToolUse {
        let text_of = |value: Option<&Value>| {
            let text = value?.as_str()?;
            (!text.is_empty()).then(|| text.to_owned())
        };
        let mut tool_use = ToolUse {
            name: name.to_owned(),
            ..ToolUse::default()
        };

        if let Some((kind, template)) = self.template_of_call(name, input) {
            let argument = |key| text_of(find_filled_value(&template.input, input, key));
            tool_use.kind = kind;
            tool_use.command = argument("command");
            tool_use.path = argument("path");
            tool_use.written_text = argument("content").or_else(|| argument("new"));
        } else if let Some(other_tool) = self.other.get(name) {
            tool_use.kind = other_tool.kind;
            tool_use.path = text_of(other_tool.path.as_ref().and_then(|key| input.get(key)));
        }
        tool_use
    }

    /// Returns the step whose tool has this name. One tool may both write and edit, and then a call
    /// with text to replace is an edit.
    fn template_of_call(&self, name: &str, input: &Value) -> Option<(ToolKind, &ToolCallTemplate)> {
        let mut found = None;
        for (_, kind, template) in self.templates() {
            let Some(template) = template.filter(|template| template.tool == name) else {
                continue;
            };
            found = Some((kind, template));
            if kind != ToolKind::Edit || find_filled_value(&template.input, input, "old").is_some()
            {
                break;
            }
        }
        found
    }
}

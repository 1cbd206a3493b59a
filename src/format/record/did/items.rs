//! The sessions, prompts, turns and tool calls that make up the "did" record, which is the account
//! of what the agent did during a run.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde_json::Value;

use crate::format::record::call::{CallOutcome, ToolKind, ToolUse};
use crate::format::record::usage::ModelUsage;
use crate::format::record::user_action::PermissionAnswer;

/// The most characters of a command, a path or a prompt that are kept to identify it in a list.
pub const MAX_SUBJECT_CHARS: usize = 400;

/// The position of a line in one of a run's saved files.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RunFileLine {
    /// The file's name in the run's directory.
    pub file: &'static str,
    /// The line number, counted from 1.
    pub line: usize,
}

/// One conversation with the agent. Several processes may work on it.
#[derive(Clone, Debug, Default)]
pub struct DidSession {
    /// Every working directory that the session had.
    pub directories: BTreeSet<String>,
    /// Every git branch that the session was on. `None` stands for a directory with no branch.
    pub branches: BTreeSet<Option<String>>,
    /// The name of every model that the session used.
    pub models: BTreeSet<String>,
    /// The ids of the session's subagents, as its session files give them.
    pub subagents: BTreeSet<String>,
}

/// A prompt that the agent received.
#[derive(Clone, Debug)]
pub struct DidPrompt {
    /// The id of the session.
    pub session: String,
    /// The prompt, or `None` if it is known only that there was one.
    pub text: Option<String>,
    pub author: PromptAuthor,
    /// The line that reports the prompt, or `None` if it is known only from the scenario.
    pub location: Option<RunFileLine>,
    /// Whether this is the first prompt that its process received.
    pub is_first_in_process: bool,
    /// When the agent received the prompt, if its session files say.
    pub time: Option<Timestamp>,
}

/// Who gave a prompt to the agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PromptAuthor {
    /// The simulated user.
    User,
    /// A shell command that started another process of the agent.
    Command,
    /// The agent itself, as when a background task has ended, or when a subagent is given its task.
    Agent,
}

impl DidPrompt {
    /// Whether the agent is free to leave this prompt out of its telemetry. That is so for a prompt
    /// that it gave to itself, and for a slash command such as `/compact`.
    pub fn is_reporting_optional(&self) -> bool {
        self.author == PromptAuthor::Agent || self.text.as_deref().is_some_and(is_slash_command)
    }
}

/// Whether a prompt starts with a word like `/compact`, and not with a path like `/etc/hosts`.
fn is_slash_command(prompt: &str) -> bool {
    let Some(after_slash) = prompt.strip_prefix('/') else {
        return false;
    };
    let first_word = after_slash.split_whitespace().next();
    first_word.is_some_and(|word| !word.contains('/'))
}

/// One block of text that the model wrote, as the main agent or as a subagent.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DidAnswer {
    /// The id of the session.
    pub session: String,
    pub text: String,
}

/// One turn, which is the model's response to one request.
#[derive(Clone, Debug)]
pub struct DidTurn {
    pub id: String,
    /// The id of the session.
    pub session: String,
    /// The id of the subagent that took the turn, or `None` for the main agent.
    pub subagent: Option<String>,
    /// The earliest time of any line that reports the turn.
    pub time: Option<Timestamp>,
    /// When the last of the turn's calls ended. It is `None` for a turn without calls.
    pub calls_ended_at: Option<Timestamp>,
    pub has_calls: bool,
    /// Whether this was the agent's last turn for a prompt.
    pub is_final: bool,
    /// A lower bound on what the turn used, since an agent may print a turn before its output
    /// tokens have been counted.
    pub usage: ModelUsage,
}

/// One tool call, from the model's request to the result.
#[derive(Clone, Debug)]
pub struct DidCall {
    pub id: String,
    /// The call's position among all the calls of the run, counted from 1.
    pub number: usize,
    /// The line that first reported the call.
    pub location: RunFileLine,
    /// The id of the session.
    pub session: String,
    /// The turn that requested the call, as an index into `DidRecord::turns`, if that is known.
    pub turn_index: Option<usize>,
    pub in_subagent: bool,
    /// The tool and its main arguments, after any change by a hook.
    pub tool: ToolUse,
    /// The arguments in the agent's own format, after any change by a hook.
    pub input: Value,
    /// The `tool` and the `input` as the model requested them, if a hook then changed the call.
    pub before_hook_rewrite: Option<(ToolUse, Value)>,
    /// The start of the call's command, path or description, which identifies it to a reader.
    pub subject: String,
    /// Whether the user allowed or denied the call, if the agent asked for permission.
    pub user_answer: Option<PermissionAnswer>,
    pub outcome: CallOutcome,
    pub exit_code: Option<i64>,
    /// The call's output. It is kept only when Beacon may log it: for an MCP call, and for a shell
    /// command whose output is short.
    pub result_text: Option<String>,
}

impl DidCall {
    /// Returns the prompt that the call gives to a subagent, if it starts one.
    pub fn subagent_prompt(&self) -> Option<&str> {
        if self.tool.kind != ToolKind::Subagent {
            return None;
        }
        self.input["prompt"].as_str()
    }
}

//! What a script must get right beyond its shape: that each step can be played where it stands.

use super::script::{ScriptAction, ScriptCall, ScriptStep};
use crate::format::record::user_action::PermissionAnswer;

const MAX_CALLS: u64 = 10_000;
const MAX_SCRIPT_BYTES: u64 = 64 << 20;

/// Something wrong under a key such as `script[2].repeat`.
pub struct ScriptValidationError {
    pub key: String,
    pub message: String,
    pub fix: &'static str,
}

pub fn find_script_errors(script: &[ScriptStep]) -> Vec<ScriptValidationError> {
    let mut validator = ScriptValidator::default();
    validator.steps("script", script, ScriptOwner::Agent);
    let (calls, bytes) = size(script);
    if calls > MAX_CALLS || bytes > MAX_SCRIPT_BYTES {
        let what = format!(
            "the script passes the limit of {MAX_CALLS} calls or {} MiB",
            MAX_SCRIPT_BYTES >> 20
        );
        validator.flaw("script", what, "lower `repeat`");
    }
    validator.0
}

/// Each text that may hold placeholders, with its key, and whether `{{n}}` counts in it.
pub fn placeholder_texts(key: &str, script: &[ScriptStep]) -> Vec<(String, String, bool)> {
    let mut found = Vec::new();
    for (index, step) in script.iter().enumerate() {
        let key = format!("{key}[{index}]");
        found.extend(
            step.clone()
                .text_mut()
                .map(|words| (key.clone(), words.clone(), false)),
        );
        for (key, call) in keyed_calls(&key, step) {
            let keyed = |(under, text): (String, &mut String)| {
                (
                    format!("{key}.{under}"),
                    text.clone(),
                    call.repeat.is_some(),
                )
            };
            found.extend(call.clone().texts_mut().into_iter().map(keyed));
            found.extend(placeholder_texts(
                &format!("{key}.subagent.script"),
                call.subagent_script(),
            ));
        }
    }
    found
}

fn keyed_calls<'a>(key: &str, step: &'a ScriptStep) -> Vec<(String, &'a ScriptCall)> {
    let key_at = |at| {
        if matches!(step, ScriptStep::Parallel(_)) {
            format!("{key}.parallel[{at}]")
        } else {
            key.to_owned()
        }
    };
    step.calls()
        .iter()
        .enumerate()
        .map(|(at, call)| (key_at(at), call))
        .collect()
}

/// The number of calls and their bytes, with every `repeat` written out.
fn size(script: &[ScriptStep]) -> (u64, u64) {
    let of_call = |call: &ScriptCall| {
        let (times, (calls, bytes)) = (
            u64::from(call.repeat.unwrap_or(1)),
            size(call.subagent_script()),
        );
        let own: usize = call
            .clone()
            .texts_mut()
            .iter()
            .map(|(key, text)| key.len() + text.len())
            .sum();
        (
            times.saturating_mul(calls.saturating_add(1)),
            times.saturating_mul(bytes.saturating_add(own as u64)),
        )
    };
    let sizes = script.iter().flat_map(ScriptStep::calls).map(of_call);
    sizes.fold((0, 0), |sum, size| {
        (sum.0.saturating_add(size.0), sum.1.saturating_add(size.1))
    })
}

/// Whose script it is.
#[derive(Clone, Copy, PartialEq, Eq)]
enum ScriptOwner {
    Agent,
    Subagent,
}

/// The flaws so far.
#[derive(Default)]
struct ScriptValidator(Vec<ScriptValidationError>);

impl ScriptValidator {
    fn flaw(&mut self, key: &str, what: impl Into<String>, fix: &'static str) {
        self.0.push(ScriptValidationError {
            key: key.to_owned(),
            message: what.into(),
            fix,
        });
    }

    fn filled(&mut self, key: &str, under: &str, value: &str, fix: &'static str) {
        if value.trim().is_empty() {
            self.flaw(
                &format!("{key}.{under}"),
                format!("`{key}.{under}` is blank"),
                fix,
            );
        }
    }

    fn steps(&mut self, key: &str, steps: &[ScriptStep], speaker: ScriptOwner) {
        let mut is_planning = true;
        for (index, step) in steps.iter().enumerate() {
            let key = format!("{key}[{index}]");
            self.step(&key, step, speaker);
            self.place(&key, step, &steps[..index], steps.get(index + 1));
            for (key, call) in keyed_calls(&key, step) {
                self.call(&key, call);
                if matches!(call.action, ScriptAction::Plan(_)) {
                    if !is_planning || speaker == ScriptOwner::Subagent {
                        let what = "plan mode is over by this step";
                        self.flaw(
                            &key,
                            what,
                            "let only the agent itself plan, and only until a plan is allowed",
                        );
                    }
                    is_planning = call.answer == Some(PermissionAnswer::Deny);
                }
            }
        }
    }

    fn step(&mut self, key: &str, step: &ScriptStep, speaker: ScriptOwner) {
        match step {
            ScriptStep::User(_) | ScriptStep::Resume(_) if speaker == ScriptOwner::Subagent => {
                self.flaw(
                    key,
                    "the user does not talk to a subagent",
                    "move the prompt out of its script",
                );
            }
            ScriptStep::User(prompt) => {
                self.filled(key, "user", prompt, "say what the agent should do next")
            }
            ScriptStep::Resume(prompt) => {
                self.filled(key, "resume", prompt, "say what the agent should do next")
            }
            ScriptStep::Think(words) => self.filled(key, "think", words, "give the thought"),
            ScriptStep::Parallel(calls) if calls.is_empty() => {
                self.flaw(key, "`parallel` is empty", "add tool calls")
            }
            ScriptStep::ApiError { times: 0, .. } => {
                self.flaw(&format!("{key}.repeat"), "`repeat` is 0", "give 1 or more")
            }
            ScriptStep::ApiError { status, .. } if !(400..600).contains(status) => {
                self.flaw(
                    key,
                    format!("{status} is not the status of an error"),
                    "give one from 400 to 599, such as 529",
                );
            }
            _ => {}
        }
    }

    /// Some steps end the answer to a prompt, and some lean on a neighbour.
    fn place(
        &mut self,
        key: &str,
        step: &ScriptStep,
        before: &[ScriptStep],
        next: Option<&ScriptStep>,
    ) {
        let answer_goes_on = next.is_some_and(|next| !next.is_prompt());
        let is_interrupted = step
            .calls()
            .iter()
            .any(|call| call.interrupt_when.is_some());
        let follows_a_turn = || {
            let previous = before.iter().rev().find(|step| !step.is_prompt());
            matches!(
                previous,
                Some(ScriptStep::Call(_) | ScriptStep::Parallel(_) | ScriptStep::Say(_))
            )
        };
        match step {
            ScriptStep::Say(_) if answer_goes_on => {
                let what = "`say` ends the session, so the steps after it would never run";
                self.flaw(
                    key,
                    what,
                    "move it to the end, or put a `user` or a `resume` after it",
                );
            }
            _ if is_interrupted && answer_goes_on => {
                let what = "an interrupt ends the answer, so the steps after it would never run";
                self.flaw(key, what, "put a `user` or a `resume` after it");
            }
            ScriptStep::Compact
                if !follows_a_turn() || matches!(before.last(), Some(ScriptStep::Say(_))) =>
            {
                self.flaw(
                    key,
                    "there is nothing to compact yet",
                    "put `compact` after a call",
                );
            }
            _ => {}
        }
    }

    fn call(&mut self, key: &str, call: &ScriptCall) {
        if call.repeat == Some(0) {
            self.flaw(&format!("{key}.repeat"), "`repeat` is 0", "give 1 or more");
        }
        if call.background
            && !matches!(
                call.action,
                ScriptAction::Shell(_) | ScriptAction::Subagent { .. }
            )
        {
            self.flaw(
                &format!("{key}.background"),
                "this call cannot run in the background",
                "use it on `shell` or `subagent`",
            );
        }
        if let Some(path) = &call.interrupt_when {
            self.filled(
                key,
                "interrupt_when",
                path,
                "name a file that the call makes",
            );
            if call.background
                || call.answer == Some(PermissionAnswer::Deny)
                || call.repeat.is_some_and(|times| times > 1)
            {
                let what = "only a call that runs once, in the foreground, can be interrupted";
                self.flaw(
                    &format!("{key}.interrupt_when"),
                    what,
                    "remove `background`, `repeat` or `answer: deny`",
                );
            }
        }
        match &call.action {
            ScriptAction::Tool(call) => {
                self.filled(key, "tool", &call.tool, "name a tool, such as `Bash`");
                // Some tools take free text, such as a patch.
                if !call.input.as_str().is_some_and(|text| text.contains('\n')) {
                    self.mapping(&format!("{key}.input"), &call.input);
                }
            }
            ScriptAction::Shell(command) => self.filled(key, "shell", command, "give a command"),
            ScriptAction::Read(path) => self.filled(key, "read", path, "give a path"),
            ScriptAction::Write { path, .. } => self.filled(key, "write.path", path, "give a path"),
            ScriptAction::Edit { path, old, new } => {
                self.filled(key, "edit.path", path, "give a path");
                if old.is_empty() || old == new {
                    self.flaw(
                        &format!("{key}.edit"),
                        "this edit replaces nothing",
                        "give an `old` text and another `new` one",
                    );
                }
            }
            ScriptAction::Mcp {
                server,
                tool,
                input,
            } => {
                self.mcp_name(&format!("{key}.mcp.server"), server);
                self.mcp_name(&format!("{key}.mcp.tool"), tool);
                self.mapping(&format!("{key}.mcp.input"), input);
            }
            ScriptAction::Subagent { prompt, script, .. } => {
                self.filled(
                    key,
                    "subagent.prompt",
                    prompt,
                    "say what the subagent should do",
                );
                self.steps(
                    &format!("{key}.subagent.script"),
                    script,
                    ScriptOwner::Subagent,
                );
            }
            ScriptAction::Plan(plan) => {
                self.filled(key, "plan", plan, "say what the agent means to do")
            }
        }
    }

    fn mapping(&mut self, key: &str, input: &serde_json::Value) {
        if !input.is_object() {
            self.flaw(
                key,
                "`input` is not a mapping",
                "write it as `{ command: \"pwd\" }`",
            );
        }
    }

    /// Agents join the two names with `__` to make a tool's name.
    fn mcp_name(&mut self, key: &str, name: &str) {
        let is_plain = name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
        if !is_plain
            || name.contains("__")
            || !name.starts_with(|c: char| c.is_ascii_alphanumeric())
        {
            let what = format!(
                "{:?} is no name for MCP",
                crate::base::text::truncate_to_width(name, 60)
            );
            self.flaw(key, what, "use letters, digits, `-` and single `_`");
        }
    }
}

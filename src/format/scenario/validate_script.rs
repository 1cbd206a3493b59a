//! Validates a scenario's `script` after it has parsed: each step must be complete, and must be
//! possible at its position. The script lists what the model and the user do during the session.

use serde_json::Value;

use super::script::{ScriptAction, ScriptCall, ScriptStep};
use super::validator::ScenarioValidator;
use crate::base::text::truncate_to_width;
use crate::format::record::user_action::PermissionAnswer;

/// The most calls that a script may make once every `repeat` is expanded.
const MAX_CALLS: u64 = 10_000;

/// The most text that those calls may hold together.
const MAX_SCRIPT_BYTES: u64 = 64 << 20;

/// Adds every error in the scenario's script to `validator`.
pub fn check_script(validator: &mut ScenarioValidator<'_>) {
    let script = validator.scenario.steps();
    check_steps(validator, "script", script, ScriptOwner::Agent);

    let size = ExpandedScriptSize::measure(script);
    if size.calls > MAX_CALLS || size.bytes > MAX_SCRIPT_BYTES {
        let message = format!(
            "the script exceeds the limit of {MAX_CALLS} calls or {} MiB",
            MAX_SCRIPT_BYTES >> 20
        );
        validator.add_error("script", message, "lower `repeat`");
    }

    check_script_placeholders(validator, "script", script);
}

/// Whether a list of steps is played by the main agent or by a subagent.
#[derive(Clone, Copy, PartialEq, Eq)]
enum ScriptOwner {
    Agent,
    Subagent,
}

/// The size of a script, including its subagents' scripts, once every `repeat` is expanded.
#[derive(Default)]
struct ExpandedScriptSize {
    calls: u64,
    /// The total length of the calls' texts and of their keys.
    bytes: u64,
}

impl ExpandedScriptSize {
    fn measure(script: &[ScriptStep]) -> Self {
        let mut total = Self::default();
        for call in script.iter().flat_map(ScriptStep::calls) {
            let text_bytes: usize = call
                .clone()
                .texts_mut()
                .iter()
                .map(|keyed| keyed.key.len() + keyed.text.len())
                .sum();
            let subagent = Self::measure(call.subagent_script());
            // One repetition is the call itself, plus the calls of any subagent that it starts.
            let calls = subagent.calls.saturating_add(1);
            let bytes = subagent.bytes.saturating_add(text_bytes as u64);

            let repeats = u64::from(call.repeat.unwrap_or(1));
            total.calls = total.calls.saturating_add(repeats.saturating_mul(calls));
            total.bytes = total.bytes.saturating_add(repeats.saturating_mul(bytes));
        }
        total
    }
}

/// Returns the YAML key of one of a step's calls, such as `script[2].parallel[0]`.
fn key_of_call(step_key: &str, step: &ScriptStep, call_index: usize) -> String {
    match step {
        ScriptStep::Parallel(_) => format!("{step_key}.parallel[{call_index}]"),
        _ => step_key.to_owned(),
    }
}

/// Checks the `{{...}}` placeholders in every text of the script under `key`.
fn check_script_placeholders(
    validator: &mut ScenarioValidator<'_>,
    key: &str,
    script: &[ScriptStep],
) {
    for (step_index, step) in script.iter().enumerate() {
        let step_key = format!("{key}[{step_index}]");
        if let Some(text) = step.text() {
            validator.check_placeholders(&step_key, text);
        }

        for (call_index, call) in step.calls().iter().enumerate() {
            let call_key = key_of_call(&step_key, step, call_index);
            for keyed in call.clone().texts_mut() {
                let text_key = format!("{call_key}.{}", keyed.key);
                validator.check_call_placeholders(&text_key, keyed.text, call.repeat.is_some());
            }
            let subagent_key = format!("{call_key}.subagent.script");
            check_script_placeholders(validator, &subagent_key, call.subagent_script());
        }
    }
}

/// Checks each step of the list at `key`: its values, its position and its calls, including the
/// scripts of their subagents. Placeholders are checked separately.
fn check_steps(
    validator: &mut ScenarioValidator<'_>,
    key: &str,
    steps: &[ScriptStep],
    owner: ScriptOwner,
) {
    // A session with a `plan` step starts in plan mode, and stays in it only while the user
    // denies each plan.
    let mut is_in_plan_mode = true;

    for (step_index, step) in steps.iter().enumerate() {
        let step_key = format!("{key}[{step_index}]");
        check_step_content(validator, &step_key, step, owner);
        check_step_position(validator, &step_key, steps, step_index);

        for (call_index, call) in step.calls().iter().enumerate() {
            let call_key = key_of_call(&step_key, step, call_index);
            check_call_options(validator, &call_key, call);
            check_action(validator, &call_key, &call.action);

            if matches!(call.action, ScriptAction::Plan(_)) {
                if !is_in_plan_mode || owner == ScriptOwner::Subagent {
                    validator.add_error(
                        &call_key,
                        "the agent is not in plan mode at this step",
                        "use `plan` only in the main agent's script, and not after a plan has \
                         been approved",
                    );
                }
                is_in_plan_mode = call.answer == Some(PermissionAnswer::Deny);
            }
        }
    }
}

/// Checks a step's own values. Its calls are checked separately.
fn check_step_content(
    validator: &mut ScenarioValidator<'_>,
    key: &str,
    step: &ScriptStep,
    owner: ScriptOwner,
) {
    const BLANK_PROMPT_FIX: &str = "say what the agent should do next";

    match step {
        ScriptStep::User(_) | ScriptStep::Resume(_) if owner == ScriptOwner::Subagent => {
            validator.add_error(
                key,
                "a subagent's script cannot contain a prompt from the user",
                "move the prompt to the main script",
            );
        }
        ScriptStep::User(prompt) => {
            validator.check_not_blank(&format!("{key}.user"), prompt, BLANK_PROMPT_FIX);
        }
        ScriptStep::Resume(prompt) => {
            validator.check_not_blank(&format!("{key}.resume"), prompt, BLANK_PROMPT_FIX);
        }
        ScriptStep::Think(thought) => {
            validator.check_not_blank(
                &format!("{key}.think"),
                thought,
                "give the text of the model's thinking",
            );
        }
        ScriptStep::Parallel(calls) if calls.is_empty() => {
            validator.add_error(key, "`parallel` is empty", "add tool calls");
        }
        ScriptStep::ApiError { times: 0, .. } => {
            validator.add_error(&format!("{key}.repeat"), "`repeat` is 0", "give 1 or more");
        }
        ScriptStep::ApiError { status, .. } if !(400..600).contains(status) => {
            validator.add_error(
                key,
                format!("{status} is not an HTTP error status"),
                "give one from 400 to 599, such as 529",
            );
        }
        _ => {}
    }
}

/// Checks `steps[index]` against its neighbours. A `say` or an interrupted call ends the agent's
/// reply, so only a new prompt can follow it. `compact` needs something before it to summarise.
fn check_step_position(
    validator: &mut ScenarioValidator<'_>,
    key: &str,
    steps: &[ScriptStep],
    index: usize,
) {
    let step = &steps[index];
    let does_answer_continue = steps.get(index + 1).is_some_and(|next| !next.is_prompt());
    let is_interrupted = step
        .calls()
        .iter()
        .any(|call| call.interrupt_when.is_some());

    if matches!(step, ScriptStep::Say(_)) && does_answer_continue {
        validator.add_error(
            key,
            "`say` ends the session, so the steps after it would never run",
            "move it to the end, or put a `user` or a `resume` after it",
        );
    } else if is_interrupted && does_answer_continue {
        validator.add_error(
            key,
            "an interrupt ends the agent's turn, so the steps after it would never run",
            "put a `user` or a `resume` after it",
        );
    } else if matches!(step, ScriptStep::Compact) && !can_compact_after(&steps[..index]) {
        validator.add_error(
            key,
            "there is nothing to compact yet",
            "put `compact` after a call",
        );
    }
}

/// Whether a `compact` step may follow these steps. The last step that is not a prompt must be a
/// call or a `say`. A `say` ends the agent's reply, so a new prompt must come between it and
/// `compact`.
fn can_compact_after(earlier_steps: &[ScriptStep]) -> bool {
    if matches!(earlier_steps.last(), Some(ScriptStep::Say(_))) {
        return false;
    }
    matches!(
        earlier_steps.iter().rfind(|step| !step.is_prompt()),
        Some(ScriptStep::Call(_) | ScriptStep::Parallel(_) | ScriptStep::Say(_))
    )
}

/// Checks a call's `repeat`, `background` and `interrupt_when`.
fn check_call_options(validator: &mut ScenarioValidator<'_>, key: &str, call: &ScriptCall) {
    if call.repeat == Some(0) {
        validator.add_error(&format!("{key}.repeat"), "`repeat` is 0", "give 1 or more");
    }

    let can_run_in_background = matches!(
        call.action,
        ScriptAction::Shell(_) | ScriptAction::Subagent { .. }
    );
    if call.background && !can_run_in_background {
        validator.add_error(
            &format!("{key}.background"),
            "this call cannot run in the background",
            "use it on `shell` or `subagent`",
        );
    }

    if let Some(path) = &call.interrupt_when {
        let interrupt_key = format!("{key}.interrupt_when");
        validator.check_not_blank(&interrupt_key, path, "name a file that the call creates");

        let is_denied = call.answer == Some(PermissionAnswer::Deny);
        let is_repeated = call.repeat.is_some_and(|times| times > 1);
        if call.background || is_denied || is_repeated {
            validator.add_error(
                &interrupt_key,
                "only a call that runs once, in the foreground, can be interrupted",
                "remove `background`, `repeat` or `answer: deny`",
            );
        }
    }
}

fn check_action(validator: &mut ScenarioValidator<'_>, key: &str, action: &ScriptAction) {
    match action {
        ScriptAction::Tool(call) => {
            let fix = "name a tool, such as `Bash`";
            validator.check_not_blank(&format!("{key}.tool"), &call.tool, fix);
            // Some tools take free text, such as a patch, instead of named arguments.
            let is_free_text = call.input.as_str().is_some_and(|text| text.contains('\n'));
            if !is_free_text {
                check_input_is_object(validator, &format!("{key}.input"), &call.input);
            }
        }
        ScriptAction::Shell(command) => {
            validator.check_not_blank(&format!("{key}.shell"), command, "give a command");
        }
        ScriptAction::Read(path) => {
            validator.check_not_blank(&format!("{key}.read"), path, "give a path");
        }
        ScriptAction::Write { path, .. } => {
            validator.check_not_blank(&format!("{key}.write.path"), path, "give a path");
        }
        ScriptAction::Edit { path, old, new } => {
            validator.check_not_blank(&format!("{key}.edit.path"), path, "give a path");
            if old.is_empty() || old == new {
                validator.add_error(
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
            check_mcp_name(validator, &format!("{key}.mcp.server"), server);
            check_mcp_name(validator, &format!("{key}.mcp.tool"), tool);
            check_input_is_object(validator, &format!("{key}.mcp.input"), input);
        }
        ScriptAction::Subagent { prompt, script, .. } => {
            let fix = "say what the subagent should do";
            validator.check_not_blank(&format!("{key}.subagent.prompt"), prompt, fix);
            let script_key = format!("{key}.subagent.script");
            check_steps(validator, &script_key, script, ScriptOwner::Subagent);
        }
        ScriptAction::Plan(plan) => {
            let fix = "give the text of the plan";
            validator.check_not_blank(&format!("{key}.plan"), plan, fix);
        }
    }
}

fn check_input_is_object(validator: &mut ScenarioValidator<'_>, key: &str, input: &Value) {
    if !input.is_object() {
        validator.add_error(
            key,
            "`input` is not a set of keys and values",
            "write it as `{ command: \"pwd\" }`",
        );
    }
}

/// Checks the name of an MCP server or tool. Agents join the two with `__` to name the tool, so
/// neither may contain that.
fn check_mcp_name(validator: &mut ScenarioValidator<'_>, key: &str, name: &str) {
    let is_valid = name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
        && !name.contains("__");
    if !is_valid {
        let message = format!(
            "{:?} is not a valid name for an MCP server or tool",
            truncate_to_width(name, 60)
        );
        validator.add_error(key, message, "use letters, digits, `-` and single `_`");
    }
}

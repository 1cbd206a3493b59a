//! Builds the preview of a scenario: a readable summary of its prompt, the steps that the agent
//! will take, and what Beacon's log must then contain (its *expectations*).
//!
//! The steps are called the *script*. The scripted model, our substitute for the model's API, tells
//! the real agent to take them.

use std::fmt::Display;

use super::ScenarioPickerItem;
use crate::agent::AgentName;
use crate::base::app_directories::AppDirectories;
use crate::base::error::UserError;
use crate::base::text::{one_line, truncate_to_width};
use crate::engine::settings::choices::RunChoices;
use crate::engine::settings::environment::RunEnvironment;
use crate::format::record::commands::CommandPhase;
use crate::format::scenario::{
    BeaconOperation, EventExpectation, FileError, InvalidSuiteFile, ResolvedScript, Scenario,
    ScenarioEntry, ScriptAction, ScriptCall, ScriptStep,
};
use crate::tui::styling::{StyleRole, StyledLine};

/// The width at which a step or an expectation is cut. Generated commands can be thousands of
/// characters long.
const MAX_TEXT_WIDTH: usize = 400;
/// The width at which the prompt is cut.
const MAX_PROMPT_WIDTH: usize = 2 * MAX_TEXT_WIDTH;
/// The width of the column of section labels on the left.
const SECTION_LABEL_WIDTH: usize = 8;
/// How far parallel calls and a subagent's steps are indented.
const NESTED_INDENT_WIDTH: usize = 2;

impl ScenarioPickerItem<'_> {
    /// Returns the preview of a scenario, or the reasons why it cannot run.
    pub fn preview_rows(self, environment: &RunEnvironment) -> Vec<StyledLine> {
        let directories = &environment.directories;
        match self {
            Self::Scenario(entry) => scenario_rows(entry, &environment.choices),
            Self::Broken(file) => error_rows(file, directories),
            Self::Inactive(inactive) if inactive.is_disabled() => {
                vec![StyledLine::new(
                    StyleRole::Warn,
                    inactive.explain(directories).what,
                )]
            }
            Self::Inactive(inactive) => StyledLine::from_error(&inactive.explain(directories)),
        }
    }
}

/// Returns the errors of a file, separated by blank rows.
fn error_rows(file: &InvalidSuiteFile, directories: &AppDirectories) -> Vec<StyledLine> {
    let mut rows = Vec::new();
    for (index, error) in file.errors.iter().enumerate() {
        if index > 0 {
            rows.push(StyledLine::default());
        }
        let error_with_short_path = FileError {
            path: directories.abbreviate_path(&error.path).into(),
            ..error.clone()
        };
        rows.extend(StyledLine::from_error(&UserError::from(
            error_with_short_path,
        )));
    }
    rows
}

fn scenario_rows(entry: &ScenarioEntry, choices: &RunChoices) -> Vec<StyledLine> {
    let scenario = &entry.scenario;
    let mut rows = Vec::new();
    if let Some(description) = &scenario.description {
        rows.push(StyledLine::new(StyleRole::Strong, description.trim()));
    }
    if let Some(reason) = &scenario.replaces_shipped {
        let line = format!("replaces the shipped scenario: {reason}");
        rows.push(StyledLine::new(StyleRole::Warn, line));
    }

    let prompt = truncate_to_width(&one_line(&scenario.prompt), MAX_PROMPT_WIDTH);
    add_text_section(&mut rows, "prompt", [prompt]);
    if let Some(install) = &scenario.install {
        add_text_section(&mut rows, "install", [format!("{} mode", install.mode)]);
    }
    add_text_section(&mut rows, "agents", [describe_agents(scenario)]);
    // `via` lists collection modes, the ways of setting Beacon up (`ci`, `user` or `system`).
    if !scenario.via.is_empty() {
        let modes: Vec<String> = scenario.via.iter().map(ToString::to_string).collect();
        add_text_section(&mut rows, "via", [modes.join(", ")]);
    }
    // A scenario that runs no agent has no script.
    if scenario.has_agent() {
        add_section(&mut rows, "script", script_rows(entry));
    }
    // These are the destinations, such as Splunk, to which Beacon forwards its events.
    add_text_section(&mut rows, "forward", &scenario.forward);
    let operations = scenario
        .operations()
        .map(|(phase, operation)| operation_row(phase, operation));
    add_section(&mut rows, "beacon", operations);

    add_section(&mut rows, "expect", expectation_rows(scenario, choices));
    add_text_section(&mut rows, "never", &scenario.never_logged);
    // These two name the threat rules of Beacon that must fire, and those that must not.
    add_text_section(&mut rows, "detects", &scenario.detects);
    add_text_section(&mut rows, "silent", &scenario.never_detects);
    rows
}

/// Adds the rows of `body`, with `label` to the left of the first. An empty body adds nothing.
fn add_section(
    rows: &mut Vec<StyledLine>,
    label: &str,
    body: impl IntoIterator<Item = StyledLine>,
) {
    for (index, row) in body.into_iter().enumerate() {
        let label = if index == 0 { label } else { "" };
        let margin = StyledLine::new(StyleRole::Accent, label).fit_to_width(SECTION_LABEL_WIDTH);
        rows.push(margin.indent_wrapped_here().concat(row));
    }
}

/// Adds a section that has one row of plain text for each value.
fn add_text_section(
    rows: &mut Vec<StyledLine>,
    label: &str,
    values: impl IntoIterator<Item = impl Display>,
) {
    let body = values
        .into_iter()
        .map(|value| StyledLine::new(StyleRole::Text, value));
    add_section(rows, label, body);
}

/// Names the agents that can run a scenario. A scenario with `stand_in` runs no agent, and gives
/// Beacon hand-written payloads instead.
fn describe_agents(scenario: &Scenario) -> String {
    if scenario.snapshot.is_some() {
        return "none: it records what Beacon does, for a comparison".to_owned();
    }
    if let Some(stand_in) = &scenario.stand_in {
        return format!("none: payloads written for {}", stand_in.harness);
    }
    let names: Vec<&str> = AgentName::compatible_with(scenario)
        .map(AgentName::as_str)
        .collect();
    names.join(", ")
}

/// Returns the rows of the script. If the scenario has no script of its own, a note on where the
/// steps come from goes first.
fn script_rows(entry: &ScenarioEntry) -> Vec<StyledLine> {
    match entry.resolve_script() {
        ResolvedScript::FromScenario(script) if script.is_empty() => {
            vec![StyledLine::new(StyleRole::Muted, "no call")]
        }
        ResolvedScript::FromScenario(script) => step_rows(&script),
        ResolvedScript::FromShippedScenario(script) => {
            step_rows_after_note("borrowed from the shipped scenario:", &script)
        }
        ResolvedScript::FromPrompt(script) => {
            step_rows_after_note("made from the prompt:", &script)
        }
        ResolvedScript::Missing(_) => {
            step_rows_after_note("none, so only a live model can play it", &[])
        }
    }
}

fn step_rows_after_note(note: &str, script: &[ScriptStep]) -> Vec<StyledLine> {
    let mut rows = vec![StyledLine::new(StyleRole::Warn, note)];
    rows.extend(step_rows(script));
    rows
}

fn step_rows(script: &[ScriptStep]) -> Vec<StyledLine> {
    use StyleRole::{Accent, Muted, Warn};

    let mut rows = Vec::new();
    for step in script {
        match step {
            ScriptStep::Call(call) => rows.extend(call_rows(call)),
            ScriptStep::Parallel(calls) => {
                rows.push(StyledLine::new(Muted, "at once"));
                rows.extend(calls.iter().flat_map(call_rows).map(indent_row));
            }
            ScriptStep::Think(text) => rows.push(keyword_row(Muted, "think", text)),
            ScriptStep::Say(text) => rows.push(keyword_row(Muted, "say", text)),
            ScriptStep::ApiError { status, times: 1 } => {
                rows.push(keyword_row(Warn, "api_error", &status.to_string()));
            }
            ScriptStep::ApiError { status, times } => {
                rows.push(keyword_row(
                    Warn,
                    "api_error",
                    &format!("{status} ×{times}"),
                ));
            }
            ScriptStep::Compact => rows.push(StyledLine::new(Muted, "compact")),
            ScriptStep::User(prompt) => rows.push(keyword_row(Accent, "user", prompt)),
            ScriptStep::Resume(prompt) => rows.push(keyword_row(Accent, "resume", prompt)),
        }
    }
    rows
}

/// Returns a row such as `say Hello`.
fn keyword_row(keyword_role: StyleRole, keyword: &str, text: &str) -> StyledLine {
    append_shortened(StyledLine::new(keyword_role, keyword), text)
}

/// Appends a space and then `text`, put on one line and cut to [`MAX_TEXT_WIDTH`].
fn append_shortened(row: StyledLine, text: &str) -> StyledLine {
    let text = truncate_to_width(&one_line(text), MAX_TEXT_WIDTH);
    row.append_spaces(1).append(StyleRole::Text, text)
}

fn indent_row(row: StyledLine) -> StyledLine {
    StyledLine::default()
        .append_spaces(NESTED_INDENT_WIDTH)
        .indent_wrapped_here()
        .concat(row)
}

/// Returns the row of a tool call, followed by the steps of the subagent if the call starts one.
fn call_rows(call: &ScriptCall) -> Vec<StyledLine> {
    let repeat_count = match call.repeat {
        Some(times) => format!(" ×{times}"),
        None => String::new(),
    };
    let mut remarks = String::new();
    if let Some(answer) = &call.answer {
        remarks.push_str(&format!(" the user says {answer}"));
    }
    if call.interrupt_when.is_some() {
        remarks.push_str(" interrupted");
    }
    if call.background {
        remarks.push_str(" in the background");
    }

    let (name, argument) = name_and_main_argument(&call.action);
    let label = StyledLine::new(StyleRole::Strong, name).append(StyleRole::Accent, repeat_count);
    let mut rows = vec![append_shortened(label, &argument).append(StyleRole::Warn, remarks)];
    rows.extend(
        step_rows(call.subagent_script())
            .into_iter()
            .map(indent_row),
    );
    rows
}

/// Returns a call's name and the argument that best describes it. For a tool that the scenario
/// names directly, that is its command, or else its file path, or else its whole input.
fn name_and_main_argument(action: &ScriptAction) -> (&str, String) {
    match action {
        ScriptAction::Tool(call) => {
            let input = &call.input;
            let argument = match input["command"].as_str().or(input["file_path"].as_str()) {
                Some(text) => text.to_owned(),
                None => input.to_string(),
            };
            (call.tool.as_str(), argument)
        }
        ScriptAction::Shell(command) => ("shell", command.clone()),
        ScriptAction::Read(path) => ("read", path.clone()),
        ScriptAction::Write { path, .. } => ("write", path.clone()),
        ScriptAction::Edit { path, .. } => ("edit", path.clone()),
        ScriptAction::Mcp {
            server,
            tool,
            input,
        } => ("mcp", format!("{server} {tool} {input}")),
        ScriptAction::Subagent { prompt, .. } => ("subagent", prompt.clone()),
        ScriptAction::Plan(plan) => ("plan", plan.clone()),
    }
}

/// Returns the row of something that is done to Beacon before or after the agent's session. That is
/// running a Beacon command, repeating a part of the install, or damaging the install.
fn operation_row(phase: CommandPhase, operation: &BeaconOperation) -> StyledLine {
    let timing = if phase.is_before_session() {
        "before "
    } else {
        "after "
    };
    let description = if let Some(command) = &operation.beacon {
        command.clone()
    } else if operation.sync {
        "sync".to_owned()
    } else if let Some(repeated_part) = operation.again {
        format!("{repeated_part} again")
    } else if let Some(damage) = operation.damage {
        damage.to_string()
    } else {
        String::new()
    };
    StyledLine::new(StyleRole::Muted, timing).append(StyleRole::Text, description)
}

/// Returns the rows of the expectations that are checked with the chosen agents, or with the
/// scenario's own agents if it supports none of those.
fn expectation_rows(scenario: &Scenario, choices: &RunChoices) -> Vec<StyledLine> {
    let mut agents: Vec<AgentName> = AgentName::compatible_with(scenario).collect();
    let chosen: Vec<AgentName> = choices
        .agent_releases()
        .into_iter()
        .map(|(agent, _)| agent)
        .collect();
    if agents.iter().any(|agent| chosen.contains(agent)) {
        agents.retain(|agent| chosen.contains(agent));
    }

    let mut rows = Vec::new();
    for expectation in &scenario.expect {
        let mut names: Vec<&str> = agents.iter().map(|agent| agent.as_str()).collect();
        names.retain(|name| expectation.agents.iter().any(|listed| listed == name));
        if expectation.agents.is_empty() || names.len() == agents.len() {
            rows.push(expectation_row(expectation));
        } else if !names.is_empty() {
            let label = format!(" only with {}", names.join(", "));
            rows.push(expectation_row(expectation).append(StyleRole::Accent, label));
        }
    }
    rows
}

/// Returns a row with the action (type) of an expected event and its conditions. It also names the
/// known gap, if a known fault excuses the event's absence.
fn expectation_row(expectation: &EventExpectation) -> StyledLine {
    let conditions = describe_conditions(expectation).join(", ");
    let known_gap = match &expectation.known_gap {
        Some(gap) => format!(" known gap {gap}"),
        None => String::new(),
    };
    StyledLine::new(StyleRole::Strong, &expectation.action)
        .append_spaces(1)
        .append(
            StyleRole::Muted,
            truncate_to_width(&conditions, MAX_TEXT_WIDTH),
        )
        .append(StyleRole::Gap, known_gap)
}

/// Returns a short phrase for each condition of an expectation, such as `at least 2`.
fn describe_conditions(expectation: &EventExpectation) -> Vec<String> {
    let mut conditions = Vec::new();
    for text in &expectation.contains {
        conditions.push(format!("{text:?}"));
    }
    for path in &expectation.fields {
        // A field whose value is also checked is named by that condition.
        if !expectation.equals.contains_key(path) && !expectation.matches.contains_key(path) {
            conditions.push(path.clone());
        }
    }
    for (path, value) in &expectation.equals {
        conditions.push(format!("{path}={value}"));
    }
    for (path, pattern) in &expectation.matches {
        conditions.push(format!("{path}~/{pattern}/"));
    }
    if let Some(action) = &expectation.after {
        conditions.push(format!("after {action}"));
    }
    if let Some(count) = expectation.min_count {
        conditions.push(format!("at least {count}"));
    }
    if let Some(count) = expectation.max_count {
        conditions.push(format!("at most {count}"));
    }
    // `only` limits the expectation to one kind of model, and `via` to some collection modes.
    if let Some(model) = &expectation.only {
        conditions.push(format!("{model} only"));
    }
    for mode in &expectation.via {
        conditions.push(format!("via {mode}"));
    }
    if expectation.needs_hooks {
        conditions.push("with hooks".to_owned());
    }
    if expectation.optional {
        conditions.push("optional".to_owned());
    }
    conditions
}

//! A scenario as the preview shows it.

use super::ScenarioPickerItem;
use crate::agent::AgentName;
use crate::base::app_directories::AppDirectories;
use crate::base::error::UserError;
use crate::base::text::{one_line, truncate_to_width};
use crate::format::record::commands::CommandPhase;
use crate::format::scenario::{
    BeaconOperation, EventExpectation, FileError, ResolvedScript, ScenarioEntry, ScriptAction,
    ScriptCall, ScriptStep,
};
use crate::tui::styling::{StyleRole, StyledLine};

/// Generated commands can be thousands of characters long.
const LONGEST: usize = 400;

impl ScenarioPickerItem<'_> {
    pub fn preview_rows(self, places: &AppDirectories) -> Vec<StyledLine> {
        match self {
            Self::Scenario(entry) => scenario(entry),
            Self::Broken(broken) => {
                let short = |flaw: &FileError| FileError {
                    path: places.abbreviate_path(&flaw.path).into(),
                    ..flaw.clone()
                };
                let flaws = broken
                    .errors
                    .iter()
                    .map(|flaw| StyledLine::from_error(&UserError::from(short(flaw))));
                flaws.collect::<Vec<_>>().join(&StyledLine::default())
            }
        }
    }
}

fn scenario(entry: &ScenarioEntry) -> Vec<StyledLine> {
    let scenario = &entry.scenario;
    let mut rows: Vec<StyledLine> = scenario
        .description
        .iter()
        .map(|text| StyledLine::new(StyleRole::Strong, text.trim()))
        .collect();
    let mut section = |title: &str, body: Vec<StyledLine>| {
        let labels = [title].into_iter().chain(std::iter::repeat(""));
        rows.extend(labels.zip(body).map(|(label, row)| {
            StyledLine::new(StyleRole::Accent, label)
                .fit_to_width(8)
                .indent_wrapped_here()
                .concat(row)
        }));
    };
    section(
        "prompt",
        vec![StyledLine::new(
            StyleRole::Text,
            truncate_to_width(&one_line(&scenario.prompt), 2 * LONGEST),
        )],
    );
    let install = scenario
        .install
        .iter()
        .map(|install| StyledLine::new(StyleRole::Text, format!("{} mode", install.mode)));
    section("install", install.collect());
    let agents: Vec<&str> = AgentName::compatible_with(scenario)
        .map(AgentName::as_str)
        .collect();
    let stand_in = scenario
        .stand_in
        .as_ref()
        .map(|stand_in| format!("none: payloads written for {}", stand_in.harness));
    section(
        "agents",
        vec![StyledLine::new(
            StyleRole::Text,
            stand_in.unwrap_or_else(|| agents.join(", ")),
        )],
    );
    let paths: Vec<String> = scenario.via.iter().map(ToString::to_string).collect();
    section(
        "via",
        Vec::from_iter(
            (!paths.is_empty()).then(|| StyledLine::new(StyleRole::Text, paths.join(", "))),
        ),
    );
    section(
        "script",
        if scenario.stand_in.is_some() {
            Vec::new()
        } else {
            script(entry)
        },
    );
    section(
        "forward",
        scenario
            .forward
            .iter()
            .map(|to| StyledLine::new(StyleRole::Text, to))
            .collect(),
    );
    section(
        "beacon",
        scenario
            .operations()
            .map(|(moment, step)| operation(moment, step))
            .collect(),
    );
    section("expect", scenario.expect.iter().map(expectation).collect());
    section(
        "never",
        scenario
            .never_logged
            .iter()
            .map(|value| StyledLine::new(StyleRole::Text, value))
            .collect(),
    );
    section(
        "detects",
        scenario
            .detects
            .iter()
            .map(|rule| StyledLine::new(StyleRole::Text, rule))
            .collect(),
    );
    section(
        "silent",
        scenario
            .never_detects
            .iter()
            .map(|rule| StyledLine::new(StyleRole::Text, rule))
            .collect(),
    );
    rows
}

/// The one that the scripted model will play.
fn script(entry: &ScenarioEntry) -> Vec<StyledLine> {
    let noted = |note: &str, script: &[ScriptStep]| {
        [StyledLine::new(StyleRole::Warn, note)]
            .into_iter()
            .chain(steps(script))
            .collect()
    };
    match entry.resolve_script() {
        ResolvedScript::FromScenario(script) if script.is_empty() => {
            vec![StyledLine::new(StyleRole::Muted, "no call")]
        }
        ResolvedScript::FromScenario(script) => steps(&script),
        ResolvedScript::FromShippedScenario(script) => {
            noted("borrowed from the shipped scenario:", &script)
        }
        ResolvedScript::FromPrompt(script) => noted("made from the prompt:", &script),
        ResolvedScript::Missing(_) => noted("none, so only a live model can play it", &[]),
    }
}

fn operation(moment: CommandPhase, step: &BeaconOperation) -> StyledLine {
    let what = step
        .beacon
        .clone()
        .or(step.again.map(|part| format!("{part} again")))
        .or(step.damage.map(|damage| damage.to_string()));
    StyledLine::new(
        StyleRole::Muted,
        if moment.is_before_session() {
            "before "
        } else {
            "after "
        },
    )
    .append(StyleRole::Text, what.unwrap_or_default())
}

/// A row with others indented under it.
fn under(head: StyledLine, rows: Vec<StyledLine>) -> Vec<StyledLine> {
    [head]
        .into_iter()
        .chain(rows.into_iter().map(|row| {
            StyledLine::default()
                .append_spaces(2)
                .indent_wrapped_here()
                .concat(row)
        }))
        .collect()
}

fn steps(script: &[ScriptStep]) -> Vec<StyledLine> {
    let words = |role, key: &str, text: &str| {
        vec![
            StyledLine::new(role, key)
                .append_spaces(1)
                .append(StyleRole::Text, truncate_to_width(&one_line(text), LONGEST)),
        ]
    };
    let rows = |step: &ScriptStep| match step {
        ScriptStep::Call(one) => call(one),
        ScriptStep::Parallel(calls) => under(
            StyledLine::new(StyleRole::Muted, "at once"),
            calls.iter().flat_map(call).collect(),
        ),
        ScriptStep::Think(text) => words(StyleRole::Muted, "think", text),
        ScriptStep::Say(text) => words(StyleRole::Muted, "say", text),
        ScriptStep::ApiError { status, times: 1 } => {
            words(StyleRole::Warn, "api_error", &status.to_string())
        }
        ScriptStep::ApiError { status, times } => {
            words(StyleRole::Warn, "api_error", &format!("{status} ×{times}"))
        }
        ScriptStep::Compact => vec![StyledLine::new(StyleRole::Muted, "compact")],
        ScriptStep::User(prompt) => words(StyleRole::Accent, "user", prompt),
        ScriptStep::Resume(prompt) => words(StyleRole::Accent, "resume", prompt),
    };
    script.iter().flat_map(rows).collect()
}

fn call(call: &ScriptCall) -> Vec<StyledLine> {
    let (key, subject) = match &call.action {
        ScriptAction::Tool(own) => {
            let main = ["command", "file_path"]
                .iter()
                .find_map(|key| own.input[key].as_str());
            (
                own.tool.as_str(),
                main.map_or_else(|| own.input.to_string(), str::to_owned),
            )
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
    };
    let times = call
        .repeat
        .map(|times| format!(" ×{times}"))
        .unwrap_or_default();
    let remarks = (call
        .answer
        .iter()
        .map(|answer| format!(" the user says {answer}")))
    .chain(
        call.interrupt_when
            .iter()
            .map(|_| " interrupted".to_owned()),
    )
    .chain(call.background.then(|| " in the background".to_owned()));
    let head = StyledLine::new(StyleRole::Strong, key)
        .append(StyleRole::Accent, times)
        .append_spaces(1)
        .append(
            StyleRole::Text,
            truncate_to_width(&one_line(&subject), LONGEST),
        );
    under(
        head.append(StyleRole::Warn, remarks.collect::<String>()),
        steps(call.subagent_script()),
    )
}

fn expectation(one: &EventExpectation) -> StyledLine {
    let unsaid =
        |path: &&String| !one.equals.contains_key(*path) && !one.matches.contains_key(*path);
    let conditions = (one.contains.iter().map(|text| format!("{text:?}")))
        .chain(one.fields.iter().filter(unsaid).cloned())
        .chain(
            one.equals
                .iter()
                .map(|(path, value)| format!("{path}={value}")),
        )
        .chain(
            one.matches
                .iter()
                .map(|(path, pattern)| format!("{path}~/{pattern}/")),
        )
        .chain(one.after.iter().map(|action| format!("after {action}")))
        .chain(
            one.min_count
                .iter()
                .map(|count| format!("at least {count}")),
        )
        .chain(one.max_count.iter().map(|count| format!("at most {count}")))
        .chain(one.only.iter().map(|model| format!("{model} only")))
        .chain(one.via.iter().map(|via| format!("via {via}")))
        .chain(one.optional.then(|| "optional".to_owned()));
    let gap = one
        .known_gap
        .as_ref()
        .map(|gap| format!(" known gap {gap}"))
        .unwrap_or_default();
    let conditions = truncate_to_width(&conditions.collect::<Vec<_>>().join(", "), LONGEST);
    StyledLine::new(StyleRole::Strong, &one.action)
        .append_spaces(1)
        .append(StyleRole::Muted, conditions)
        .append(StyleRole::Gap, gap)
}

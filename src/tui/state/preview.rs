//! A scenario as the preview shows it.

use super::Item;
use crate::agent::AgentName;
use crate::base::places::Places;
use crate::base::problem::Problem;
use crate::base::text::{clip, one_line};
use crate::format::record::commands::Moment;
use crate::format::scenario::{
    Action, Call, Entry, Expectation, Flaw, Operation, ScriptChoice, Step,
};
use crate::tui::look::{Role, Row};

/// Generated commands can be thousands of characters long.
const LONGEST: usize = 400;

impl Item<'_> {
    pub fn preview(self, places: &Places) -> Vec<Row> {
        match self {
            Self::Scenario(entry) => scenario(entry),
            Self::Broken(broken) => {
                let short = |flaw: &Flaw| Flaw {
                    path: places.short(&flaw.path).into(),
                    ..flaw.clone()
                };
                let flaws = broken
                    .flaws
                    .iter()
                    .map(|flaw| Row::problem(&Problem::from(short(flaw))));
                flaws.collect::<Vec<_>>().join(&Row::default())
            }
        }
    }
}

fn scenario(entry: &Entry) -> Vec<Row> {
    let scenario = &entry.scenario;
    let mut rows: Vec<Row> = scenario
        .description
        .iter()
        .map(|text| Row::of(Role::Strong, text.trim()))
        .collect();
    let mut section = |title: &str, body: Vec<Row>| {
        let labels = [title].into_iter().chain(std::iter::repeat(""));
        rows.extend(
            labels
                .zip(body)
                .map(|(label, row)| Row::of(Role::Accent, label).fit(8).hang().join(row)),
        );
    };
    section(
        "prompt",
        vec![Row::of(
            Role::Text,
            clip(&one_line(&scenario.prompt), 2 * LONGEST),
        )],
    );
    let install = scenario
        .install
        .iter()
        .map(|install| Row::of(Role::Text, format!("{} mode", install.mode)));
    section("install", install.collect());
    let agents: Vec<&str> = AgentName::fitting(scenario)
        .map(AgentName::as_str)
        .collect();
    let stand_in = scenario
        .stand_in
        .as_ref()
        .map(|stand_in| format!("none: payloads written for {}", stand_in.harness));
    section(
        "agents",
        vec![Row::of(
            Role::Text,
            stand_in.unwrap_or_else(|| agents.join(", ")),
        )],
    );
    let paths: Vec<String> = scenario.via.iter().map(ToString::to_string).collect();
    section(
        "via",
        Vec::from_iter((!paths.is_empty()).then(|| Row::of(Role::Text, paths.join(", ")))),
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
            .map(|to| Row::of(Role::Text, to))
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
            .map(|value| Row::of(Role::Text, value))
            .collect(),
    );
    section(
        "detects",
        scenario
            .detects
            .iter()
            .map(|rule| Row::of(Role::Text, rule))
            .collect(),
    );
    section(
        "silent",
        scenario
            .never_detects
            .iter()
            .map(|rule| Row::of(Role::Text, rule))
            .collect(),
    );
    rows
}

/// The one that the scripted model will play.
fn script(entry: &Entry) -> Vec<Row> {
    let noted = |note: &str, script: &[Step]| {
        [Row::of(Role::Warn, note)]
            .into_iter()
            .chain(steps(script))
            .collect()
    };
    match entry.script() {
        ScriptChoice::Own(script) if script.is_empty() => vec![Row::of(Role::Muted, "no call")],
        ScriptChoice::Own(script) => steps(&script),
        ScriptChoice::Borrowed(script) => noted("borrowed from the shipped scenario:", &script),
        ScriptChoice::FromPrompt(script) => noted("made from the prompt:", &script),
        ScriptChoice::Missing(_) => noted("none, so only a live model can play it", &[]),
    }
}

fn operation(moment: Moment, step: &Operation) -> Row {
    let what = step
        .beacon
        .clone()
        .or(step.again.map(|part| format!("{part} again")))
        .or(step.damage.map(|damage| damage.to_string()));
    Row::of(
        Role::Muted,
        if moment.is_before_session() {
            "before "
        } else {
            "after "
        },
    )
    .and(Role::Text, what.unwrap_or_default())
}

/// A row with others indented under it.
fn under(head: Row, rows: Vec<Row>) -> Vec<Row> {
    [head]
        .into_iter()
        .chain(
            rows.into_iter()
                .map(|row| Row::default().gap(2).hang().join(row)),
        )
        .collect()
}

fn steps(script: &[Step]) -> Vec<Row> {
    let words = |role, key: &str, text: &str| {
        vec![
            Row::of(role, key)
                .gap(1)
                .and(Role::Text, clip(&one_line(text), LONGEST)),
        ]
    };
    let rows = |step: &Step| match step {
        Step::Call(one) => call(one),
        Step::Parallel(calls) => under(
            Row::of(Role::Muted, "at once"),
            calls.iter().flat_map(call).collect(),
        ),
        Step::Think(text) => words(Role::Muted, "think", text),
        Step::Say(text) => words(Role::Muted, "say", text),
        Step::ApiError { status, times: 1 } => words(Role::Warn, "api_error", &status.to_string()),
        Step::ApiError { status, times } => {
            words(Role::Warn, "api_error", &format!("{status} ×{times}"))
        }
        Step::Compact => vec![Row::of(Role::Muted, "compact")],
        Step::User(prompt) => words(Role::Accent, "user", prompt),
        Step::Resume(prompt) => words(Role::Accent, "resume", prompt),
    };
    script.iter().flat_map(rows).collect()
}

fn call(call: &Call) -> Vec<Row> {
    let (key, subject) = match &call.action {
        Action::Tool(own) => {
            let main = ["command", "file_path"]
                .iter()
                .find_map(|key| own.input[key].as_str());
            (
                own.tool.as_str(),
                main.map_or_else(|| own.input.to_string(), str::to_owned),
            )
        }
        Action::Shell(command) => ("shell", command.clone()),
        Action::Read(path) => ("read", path.clone()),
        Action::Write { path, .. } => ("write", path.clone()),
        Action::Edit { path, .. } => ("edit", path.clone()),
        Action::Mcp {
            server,
            tool,
            input,
        } => ("mcp", format!("{server} {tool} {input}")),
        Action::Subagent { prompt, .. } => ("subagent", prompt.clone()),
        Action::Plan(plan) => ("plan", plan.clone()),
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
    let head = Row::of(Role::Strong, key)
        .and(Role::Accent, times)
        .gap(1)
        .and(Role::Text, clip(&one_line(&subject), LONGEST));
    under(
        head.and(Role::Warn, remarks.collect::<String>()),
        steps(call.subagent_script()),
    )
}

fn expectation(one: &Expectation) -> Row {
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
    let conditions = clip(&conditions.collect::<Vec<_>>().join(", "), LONGEST);
    Row::of(Role::Strong, &one.action)
        .gap(1)
        .and(Role::Muted, conditions)
        .and(Role::Gap, gap)
}

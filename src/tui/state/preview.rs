//! A scenario as the preview shows it.

use super::Item;
use crate::places::Places;
use crate::problem::Problem;
use crate::scenario::{Entry, Expectation, Flaw, Step, ToolCall};
use crate::text::{clip, one_line};
use crate::tui::look::{Role, Row};

/// Generated commands can be thousands of characters long.
const LONGEST: usize = 400;

impl Item<'_> {
    pub fn preview(self, places: &Places) -> Vec<Row> {
        match self {
            Self::Scenario(entry) => scenario(entry),
            Self::Broken(broken) => {
                let short = |flaw: &Flaw| Flaw { path: places.short(&flaw.path).into(), ..flaw.clone() };
                let flaws = broken.flaws.iter().map(|flaw| Row::problem(&Problem::from(short(flaw))));
                flaws.collect::<Vec<_>>().join(&Row::default())
            }
        }
    }
}

fn scenario(entry: &Entry) -> Vec<Row> {
    let scenario = &entry.scenario;
    let mut rows: Vec<Row> = scenario.description.iter().map(|text| Row::of(Role::Strong, text.trim())).collect();
    let mut section = |title: &str, body: Vec<Row>| {
        let labels = [title].into_iter().chain(std::iter::repeat(""));
        rows.extend(labels.zip(body).map(|(label, row)| Row::of(Role::Accent, label).fit(8).hang().join(row)));
    };
    section("prompt", vec![Row::of(Role::Text, clip(&one_line(&scenario.prompt), 2 * LONGEST))]);
    let install = scenario.install.iter().map(|install| Row::of(Role::Text, format!("{} mode", install.mode)));
    section("install", install.collect());
    let none = || vec![Row::of(Role::Muted, "none of its own")];
    section("script", scenario.script.as_deref().map_or_else(none, steps));
    section("expect", scenario.expect.iter().map(expectation).collect());
    section("never", scenario.never_logged.iter().map(|value| Row::of(Role::Text, value)).collect());
    section("detects", scenario.detects.iter().map(|rule| Row::of(Role::Text, rule)).collect());
    rows
}

fn steps(script: &[Step]) -> Vec<Row> {
    let under = |head: Row, rows: Vec<Row>| {
        [head].into_iter().chain(rows.into_iter().map(|row| Row::default().gap(2).hang().join(row))).collect()
    };
    let rows = |step: &Step| match step {
        Step::Tool(tool) => vec![call(tool)],
        Step::Parallel(calls) => under(Row::of(Role::Muted, "at once"), calls.iter().map(call).collect()),
        Step::Subagent { prompt, script, .. } => {
            under(Row::of(Role::Strong, "subagent ").and(Role::Text, one_line(prompt)), steps(script))
        }
        Step::Say(words) => vec![Row::of(Role::Muted, "say ").and(Role::Text, one_line(words))],
    };
    script.iter().flat_map(rows).collect()
}

fn call(call: &ToolCall) -> Row {
    let main = ["command", "file_path"].iter().find_map(|key| call.input[key].as_str());
    let input = main.map_or_else(|| call.input.to_string(), one_line);
    let times = call.repeat.map(|times| format!(" ×{times}")).unwrap_or_default();
    Row::of(Role::Strong, &call.tool).and(Role::Accent, times).gap(1).and(Role::Text, clip(&input, LONGEST))
}

fn expectation(one: &Expectation) -> Row {
    let unsaid = |path: &&String| !one.equals.contains_key(*path) && !one.matches.contains_key(*path);
    let conditions = (one.contains.iter().map(|text| format!("{text:?}")))
        .chain(one.fields.iter().filter(unsaid).cloned())
        .chain(one.equals.iter().map(|(path, value)| format!("{path}={value}")))
        .chain(one.matches.iter().map(|(path, pattern)| format!("{path}~/{pattern}/")))
        .chain(one.after.iter().map(|action| format!("after {action}")))
        .chain(one.min_count.iter().map(|count| format!("at least {count}")))
        .chain(one.max_count.iter().map(|count| format!("at most {count}")))
        .chain(one.only.iter().map(|model| format!("{model} only")))
        .chain(one.optional.then(|| "optional".to_owned()));
    let gap = one.known_gap.as_ref().map(|gap| format!(" known gap {gap}")).unwrap_or_default();
    let conditions = clip(&conditions.collect::<Vec<_>>().join(", "), LONGEST);
    Row::of(Role::Strong, &one.action).gap(1).and(Role::Muted, conditions).and(Role::Gap, gap)
}

//! Filling `{{canary}}`, `{{sentinel}}`, `{{workdir}}` and `{{n}}`.

use serde_json::Value;

use super::{Scenario, Step, ToolCall};

/// What stands between `{{` and `}}`, wherever that looks like a name. `{{.Id}}` is left to other tools.
pub fn names(text: &str) -> impl Iterator<Item = &str> {
    let inner = text.split("{{").skip(1).filter_map(|rest| Some(rest.trim_start_matches('{').split_once("}}")?.0));
    inner.filter(|name| {
        let name = name.trim();
        name.starts_with(|c: char| c.is_alphabetic()) && name.chars().all(|c| c.is_alphanumeric() || "_-".contains(c))
    })
}

#[derive(Clone)]
struct Values(Vec<(&'static str, String)>);

impl Values {
    fn fill(&self, text: &mut String) {
        for (placeholder, value) in &self.0 {
            if text.contains(placeholder) {
                *text = text.replace(placeholder, value);
            }
        }
    }

    fn fill_json(&self, value: &mut Value) {
        match value {
            Value::String(text) => self.fill(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.fill_json(item)),
            Value::Object(members) => members.values_mut().for_each(|member| self.fill_json(member)),
            _ => {}
        }
    }

    fn calls(&self, call: &ToolCall) -> Vec<ToolCall> {
        let nth = |n: u32| {
            let mut values = self.clone();
            values.0.push(("{{n}}", n.to_string()));
            let mut input = call.input.clone();
            values.fill_json(&mut input);
            ToolCall::new(&call.tool, input)
        };
        (1..=call.repeat.unwrap_or(1)).map(nth).collect()
    }

    fn steps(&self, script: &[Step]) -> Vec<Step> {
        let filled = |text: &String| {
            let mut text = text.clone();
            self.fill(&mut text);
            text
        };
        let written_out = |step: &Step| match step {
            Step::Tool(call) => self.calls(call).into_iter().map(Step::Tool).collect(),
            Step::Parallel(calls) => vec![Step::Parallel(calls.iter().flat_map(|call| self.calls(call)).collect())],
            Step::Subagent { prompt, description, script } => vec![Step::Subagent {
                prompt: filled(prompt),
                description: description.as_ref().map(filled),
                script: self.steps(script),
            }],
            Step::Say(words) => vec![Step::Say(filled(words))],
        };
        script.iter().flat_map(written_out).collect()
    }
}

impl Scenario {
    /// The scenario as one run has it: every placeholder filled, and every `repeat` written out.
    #[must_use]
    pub fn expand(&self, canary: &str) -> Self {
        expand(self, canary)
    }
}

fn expand(scenario: &Scenario, canary: &str) -> Scenario {
    let mut run = scenario.clone();
    let mut values = Values(vec![("{{canary}}", canary.to_owned()), ("{{workdir}}", scenario.workdir().to_owned())]);
    if let Some(sentinel) = &mut run.sentinel {
        values.fill(sentinel);
        values.0.push(("{{sentinel}}", sentinel.clone()));
    }
    let for_regex = Values(values.0.iter().map(|(name, value)| (*name, regex::escape(value))).collect());

    let texts = [&mut run.prompt].into_iter().chain(&mut run.setup).chain(&mut run.cwd).chain(run.env.values_mut());
    texts.chain(&mut run.never_logged).chain(&mut run.disallowed_tools).for_each(|text| values.fill(text));
    run.script = scenario.script.as_deref().map(|script| values.steps(script));
    for expectation in &mut run.expect {
        expectation.contains.iter_mut().for_each(|text| values.fill(text));
        expectation.equals.values_mut().for_each(|value| values.fill_json(value));
        expectation.matches.values_mut().for_each(|pattern| for_regex.fill(pattern));
    }
    run
}

//! Filling `{{canary}}`, `{{sentinel}}`, `{{workdir}}` and `{{n}}`.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{AGENT_HOME, Scenario, ScriptAction, ScriptCall, ScriptStep};

/// What stands between `{{` and `}}`, wherever that looks like a name. `{{.Id}}` is left to other tools.
pub fn placeholder_names(text: &str) -> impl Iterator<Item = &str> {
    let inner = text
        .split("{{")
        .skip(1)
        .filter_map(|rest| Some(rest.trim_start_matches('{').split_once("}}")?.0));
    inner.filter(|name| {
        let name = name.trim();
        name.starts_with(|c: char| c.is_alphabetic())
            && name
                .chars()
                .all(|c| c.is_alphanumeric() || "_-".contains(c))
    })
}

/// Each placeholder, and what it stands for.
#[derive(Clone)]
struct PlaceholderValues(Vec<(&'static str, String)>);

impl PlaceholderValues {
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
            Value::Object(members) => members
                .values_mut()
                .for_each(|member| self.fill_json(member)),
            _ => {}
        }
    }

    /// `folder` is the session's directory.
    fn calls(&self, call: &ScriptCall, folder: &str) -> Vec<ScriptCall> {
        let nth = |n: u32| {
            let (mut values, mut call) = (
                self.clone(),
                ScriptCall {
                    repeat: None,
                    ..call.clone()
                },
            );
            values.0.push(("{{n}}", n.to_string()));
            call.texts_mut()
                .into_iter()
                .for_each(|(_, text)| values.fill(text));
            call.paths_mut()
                .for_each(|path| *path = absolute_guest_path(path, folder));
            if let ScriptAction::Subagent { script, .. } = &mut call.action {
                *script = self.steps(script, folder);
            }
            call
        };
        (1..=call.repeat.unwrap_or(1)).map(nth).collect()
    }

    fn steps(&self, script: &[ScriptStep], folder: &str) -> Vec<ScriptStep> {
        let written_out = |step: &ScriptStep| match step {
            ScriptStep::Call(call) => self
                .calls(call, folder)
                .into_iter()
                .map(ScriptStep::Call)
                .collect(),
            ScriptStep::Parallel(calls) => {
                vec![ScriptStep::Parallel(
                    calls
                        .iter()
                        .flat_map(|call| self.calls(call, folder))
                        .collect(),
                )]
            }
            other => {
                let mut step = other.clone();
                step.text_mut()
                    .into_iter()
                    .for_each(|words| self.fill(words));
                vec![step]
            }
        };
        script.iter().flat_map(written_out).collect()
    }
}

/// A path of a script, as the agent is given it in a session in `folder`.
pub fn absolute_guest_path(path: &str, folder: &str) -> String {
    let whole = path.strip_prefix("~/").map_or_else(
        || Path::new(folder).join(path),
        |rest| Path::new(AGENT_HOME).join(rest),
    );
    whole
        .components()
        .collect::<PathBuf>()
        .to_string_lossy()
        .into_owned()
}

impl Scenario {
    /// The scenario as one run has it: every placeholder filled, every `repeat` written out, and every path absolute.
    #[must_use]
    pub fn expand(&self, canary: &str) -> Self {
        expand(self, canary)
    }
}

fn expand(scenario: &Scenario, canary: &str) -> Scenario {
    let mut run = scenario.clone();
    let mut values = PlaceholderValues(vec![
        ("{{canary}}", canary.to_owned()),
        ("{{workdir}}", scenario.workdir().to_owned()),
    ]);
    if let Some(sentinel) = &mut run.sentinel {
        values.fill(sentinel);
        values.0.push(("{{sentinel}}", sentinel.clone()));
    }
    let for_regex = PlaceholderValues(
        values
            .0
            .iter()
            .map(|(name, value)| (*name, regex::escape(value)))
            .collect(),
    );

    let texts = [&mut run.prompt]
        .into_iter()
        .chain(&mut run.setup)
        .chain(&mut run.cwd)
        .chain(run.env.values_mut());
    texts
        .chain(&mut run.never_logged)
        .chain(&mut run.disallowed_tools)
        .for_each(|text| values.fill(text));
    run.script = scenario
        .script
        .as_deref()
        .map(|script| values.steps(script, &run.session_directory()));
    for expectation in &mut run.expect {
        expectation
            .contains
            .iter_mut()
            .for_each(|text| values.fill(text));
        expectation
            .equals
            .values_mut()
            .for_each(|value| values.fill_json(value));
        expectation
            .matches
            .values_mut()
            .for_each(|pattern| for_regex.fill(pattern));
    }
    for step in run.before.iter_mut().chain(&mut run.after) {
        let texts = step
            .beacon
            .iter_mut()
            .chain(step.env.values_mut())
            .chain(&mut step.contains);
        texts
            .chain(&mut step.lacks)
            .chain(&mut step.creates)
            .for_each(|text| values.fill(text));
        step.equals
            .values_mut()
            .for_each(|value| values.fill_json(value));
        step.matches
            .values_mut()
            .for_each(|pattern| for_regex.fill(pattern));
    }
    if let Some(install) = &mut run.install {
        let paths = install.log_path.iter_mut().chain(&mut install.folder);
        paths
            .chain(install.settings.values_mut())
            .chain(&mut install.args)
            .for_each(|text| values.fill(text));
    }
    run
}

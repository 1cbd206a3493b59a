//! Expands a scenario for one run, by filling in its placeholders:
//!
//! - `{{canary}}` is the run's random marker;
//! - `{{workdir}}` is the agent's work directory;
//! - `{{sentinel}}` is the file in which the agent must leave the canary;
//! - `{{n}}` counts the copies of a repeated call, from 1.

use serde_json::Value;

use super::{
    BeaconOperation, EventExpectation, InstallSettings, Scenario, ScriptAction, ScriptCall,
    ScriptStep, absolute_guest_path,
};

/// Returns the text between each `{{` and `}}`, where that looks like a placeholder's name. Other
/// template syntax, such as Go's `{{.Id}}`, is skipped.
pub fn placeholder_names(text: &str) -> impl Iterator<Item = &str> {
    text.split("{{").skip(1).filter_map(|after_opening| {
        let (name, _) = after_opening.trim_start_matches('{').split_once("}}")?;
        is_name_like(name.trim()).then_some(name)
    })
}

fn is_name_like(text: &str) -> bool {
    text.starts_with(char::is_alphabetic)
        && text
            .chars()
            .all(|c| c.is_alphanumeric() || "_-".contains(c))
}

impl Scenario {
    /// Returns the scenario as one run plays it: every placeholder is filled in, every repeated
    /// call is written out, and every file path in the script is absolute.
    #[must_use]
    /// Returns the scenario as one run plays it: its placeholders are filled in, every repeated
    /// call is written out, and every file path in the script is absolute. Only `{{log}}`, the path
    /// of Beacon's log, is left for later, because it depends on how Beacon is run.
    pub fn expand(&self, canary: &str) -> Self {
        let mut expanded = self.clone();

        let mut values = PlaceholderValues::default();
        values.add("{{canary}}", canary.to_owned());
        values.add("{{workdir}}", self.workdir().to_owned());
        if let Some(sentinel) = &mut expanded.sentinel {
            values.fill(sentinel);
            values.add("{{sentinel}}", sentinel.clone());
        }
        let regex_values = values.escaped_for_regex();

        values.fill(&mut expanded.prompt);
        values.fill_all(&mut expanded.setup);
        values.fill_all(&mut expanded.cwd);
        values.fill_all(expanded.env.values_mut());
        values.fill_all(&mut expanded.never_logged);
        values.fill_all(&mut expanded.disallowed_tools);

        if let Some(script) = &self.script {
            expanded.script = Some(expand_steps(script, &values, &expanded.session_directory()));
        }
        for expectation in &mut expanded.expect {
            fill_expectation(expectation, &values, &regex_values);
        }
        for operation in expanded.before.iter_mut().chain(&mut expanded.after) {
            fill_operation(operation, &values, &regex_values);
        }
        if let Some(install) = &mut expanded.install {
            fill_install(install, &values);
        }
        expanded
    }
}

/// Placeholders and the values that replace them. They are replaced in the order they were added.
#[derive(Clone, Default)]
struct PlaceholderValues {
    /// Each placeholder, with its braces, and its value.
    replacements: Vec<(&'static str, String)>,
}

impl PlaceholderValues {
    fn add(&mut self, placeholder: &'static str, value: String) {
        self.replacements.push((placeholder, value));
    }

    /// Returns a copy whose values match literally when put into a regular expression.
    fn escaped_for_regex(&self) -> Self {
        let mut escaped = Self::default();
        for (placeholder, value) in &self.replacements {
            escaped.add(placeholder, regex::escape(value));
        }
        escaped
    }

    fn fill(&self, text: &mut String) {
        for (placeholder, value) in &self.replacements {
            if text.contains(placeholder) {
                *text = text.replace(placeholder, value);
            }
        }
    }

    fn fill_all<'a>(&self, texts: impl IntoIterator<Item = &'a mut String>) {
        for text in texts {
            self.fill(text);
        }
    }

    /// Fills in every string inside a JSON value. The keys of objects are left as they are.
    fn fill_json(&self, value: &mut Value) {
        match value {
            Value::String(text) => self.fill(text),
            Value::Array(items) => {
                for item in items {
                    self.fill_json(item);
                }
            }
            Value::Object(members) => {
                for member in members.values_mut() {
                    self.fill_json(member);
                }
            }
            _ => {}
        }
    }
}

/// Returns the steps with their placeholders filled in and their file paths made absolute. A
/// repeated call becomes several steps, or several calls of the same step inside `parallel`.
fn expand_steps(
    script: &[ScriptStep],
    values: &PlaceholderValues,
    session_directory: &str,
) -> Vec<ScriptStep> {
    let mut steps = Vec::new();
    for step in script {
        match step {
            ScriptStep::Call(call) => {
                let copies = expand_call(call, values, session_directory);
                steps.extend(copies.into_iter().map(ScriptStep::Call));
            }
            ScriptStep::Parallel(calls) => {
                let copies = calls
                    .iter()
                    .flat_map(|call| expand_call(call, values, session_directory))
                    .collect();
                steps.push(ScriptStep::Parallel(copies));
            }
            _ => {
                let mut step = step.clone();
                if let Some(text) = step.text_mut() {
                    values.fill(text);
                }
                steps.push(step);
            }
        }
    }
    steps
}

/// Returns one filled-in copy of `call` for each time that it is made.
fn expand_call(
    call: &ScriptCall,
    values: &PlaceholderValues,
    session_directory: &str,
) -> Vec<ScriptCall> {
    let mut copies = Vec::new();
    for number in 1..=call.repeat.unwrap_or(1) {
        let mut numbered_values = values.clone();
        numbered_values.add("{{n}}", number.to_string());

        let mut copy = call.clone();
        copy.repeat = None;
        for keyed in copy.texts_mut() {
            numbered_values.fill(keyed.text);
        }
        for path in copy.paths_mut() {
            *path = absolute_guest_path(path, session_directory);
        }
        if let ScriptAction::Subagent { script, .. } = &mut copy.action {
            // A subagent's calls count their own `{{n}}`, so they do not get this call's number.
            *script = expand_steps(script, values, session_directory);
        }
        copies.push(copy);
    }
    copies
}

fn fill_expectation(
    expectation: &mut EventExpectation,
    values: &PlaceholderValues,
    regex_values: &PlaceholderValues,
) {
    values.fill_all(&mut expectation.contains);
    for value in expectation.equals.values_mut() {
        values.fill_json(value);
    }
    regex_values.fill_all(expectation.matches.values_mut());
}

fn fill_operation(
    operation: &mut BeaconOperation,
    values: &PlaceholderValues,
    regex_values: &PlaceholderValues,
) {
    values.fill_all(&mut operation.beacon);
    values.fill_all(operation.env.values_mut());
    values.fill_all(&mut operation.contains);
    values.fill_all(&mut operation.lacks);
    values.fill_all(&mut operation.creates);
    for check in &mut operation.requests {
        values.fill_all(&mut check.contains);
    }
    for value in operation.equals.values_mut() {
        values.fill_json(value);
    }
    regex_values.fill_all(operation.matches.values_mut());
}

fn fill_install(install: &mut InstallSettings, values: &PlaceholderValues) {
    values.fill_all(&mut install.log_path);
    values.fill_all(&mut install.folder);
    values.fill_all(install.settings.values_mut());
    values.fill_all(&mut install.args);
}

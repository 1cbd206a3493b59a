//! Parses a scenario file and validates what its types cannot express, such as blank values,
//! unknown placeholders and keys that contradict one another.
//!
//! The general keys are checked here. `validate_script` checks the script, and `validate_beacon`
//! checks the keys that install and operate Beacon.

use std::path::Path;

use super::validator::{JsonConditions, ScenarioValidator};
use super::{
    EventExpectation, ModelRestriction, Scenario, ScenarioPlatform, StandInSettings,
    validate_beacon, validate_script, validate_snapshot, yaml,
};
use crate::base::file::FileError;
use crate::base::text::truncate_to_width;

const MAX_ID_BYTES: usize = 100;
const MAX_TIMEOUT_SECONDS: i64 = 24 * 60 * 60;

/// The value that fills `{{canary}}` during validation, in place of a run's random marker.
const SAMPLE_CANARY: &str = "BEACON_SANDBOX_000000000000";

/// Whether an id can name a directory on any system and be given on a command line.
pub fn is_safe_id(id: &str) -> bool {
    id.len() <= MAX_ID_BYTES
        && id.starts_with(char::is_alphanumeric)
        && id.chars().all(is_file_name_char)
}

fn is_file_name_char(c: char) -> bool {
    c.is_alphanumeric() || "._-".contains(c)
}

impl Scenario {
    /// Parses and validates the text of a scenario file. `path` is used only in the errors.
    pub fn parse(path: &Path, text: &str) -> Result<Self, Vec<FileError>> {
        let scenario: Self = yaml::parse(path, text).map_err(|error| vec![error])?;
        let errors = find_errors(&scenario, path, text);
        if errors.is_empty() {
            Ok(scenario)
        } else {
            Err(errors)
        }
    }
}

fn find_errors(scenario: &Scenario, path: &Path, text: &str) -> Vec<FileError> {
    let mut validator = ScenarioValidator::new(scenario, path, text);
    check_id(&mut validator);
    check_prompt(&mut validator);
    check_session_settings(&mut validator);
    check_expected_results(&mut validator);
    check_tool_restrictions(&mut validator);
    check_source_globs(&mut validator);
    validate_snapshot::check_services(&mut validator);
    validate_script::check_script(&mut validator);

    // The remaining checks need the placeholders filled in. The script is left out of that, because
    // an invalid one may be far too large once its repeated calls are written out.
    let without_script = Scenario {
        script: None,
        ..scenario.clone()
    };
    let expanded = without_script.expand(SAMPLE_CANARY);

    check_sentinel(&mut validator, &expanded);
    let expectations = scenario.expect.iter().zip(&expanded.expect);
    for (index, (expectation, expanded_expectation)) in expectations.enumerate() {
        let key = format!("expect[{index}]");
        check_expectation(&mut validator, &key, expectation, expanded_expectation);
    }
    validate_beacon::check_beacon_keys(&mut validator, &expanded);
    validator.into_errors()
}

fn check_id(validator: &mut ScenarioValidator<'_>) {
    let id = &validator.scenario.id;
    if !is_safe_id(id) {
        let shown_id = truncate_to_width(id, 60);
        validator.add_error(
            "id",
            format!("the id {shown_id:?} cannot be used as a file name"),
            "use up to 100 letters, digits, `.`, `_` and `-`, starting with a letter or digit",
        );
    }
}

/// Checks the prompt. A scenario with a `snapshot` or a `stand_in` runs no agent and has no prompt,
/// so that key is checked instead.
fn check_prompt(validator: &mut ScenarioValidator<'_>) {
    let scenario = validator.scenario;
    if let Some(scope) = &scenario.snapshot {
        validate_snapshot::check_snapshot(validator, scope);
    } else if let Some(stand_in) = &scenario.stand_in {
        check_stand_in(validator, stand_in);
    } else if scenario.prompt.is_empty() && !validator.text.contains("prompt") {
        // An absent key and a blank one both parse as "", so only the file's text tells them apart.
        validator.add_error("prompt", "`prompt` is missing", "add `prompt:`");
    } else {
        validator.check_not_blank("prompt", &scenario.prompt, "say what the agent should do");
    }
    validator.check_placeholders("prompt", &scenario.prompt);
}

/// Checks the keys that set up the agent's session and limit its cost and duration.
fn check_session_settings(validator: &mut ScenarioValidator<'_>) {
    let scenario = validator.scenario;
    for (key, value) in [
        ("setup", &scenario.setup),
        ("sentinel", &scenario.sentinel),
        ("cwd", &scenario.cwd),
    ] {
        validator.check_placeholders(key, value.as_deref().unwrap_or_default());
    }

    if let Some(cwd) = &scenario.cwd
        && (cwd.starts_with('/') || cwd.split('/').any(|part| part == ".."))
    {
        validator.add_error(
            "cwd",
            "`cwd` points outside the work directory",
            "give a relative path, such as `repo`",
        );
    }
    if let Some(dollars) = scenario.budget_usd
        && !dollars.is_finite()
    {
        validator.add_error(
            "budget_usd",
            "`budget_usd` is not a number",
            "give an amount in dollars",
        );
    }
    if let Some(seconds) = scenario.timeout_seconds
        && seconds > MAX_TIMEOUT_SECONDS
    {
        validator.add_error(
            "timeout_seconds",
            "`timeout_seconds` is over a day",
            format!("give at most {MAX_TIMEOUT_SECONDS}"),
        );
    }

    for (name, value) in &scenario.env {
        validator.check_environment_variable(&format!("env.{name}"), name, value);
    }
}

/// Checks that `expect` is not empty, and checks `never_logged`, `detects` and `never_detects`.
fn check_expected_results(validator: &mut ScenarioValidator<'_>) {
    let scenario = validator.scenario;
    if scenario.expect.is_empty() && scenario.snapshot.is_none() {
        let is_written = yaml::line_of_key(validator.text, "expect").is_some();
        let state = if is_written { "empty" } else { "missing" };
        validator.add_error(
            "expect",
            format!("`expect` is {state}"),
            "add an expectation, with `action` and `why`",
        );
    }
    validator.check_text_list("never_logged", &scenario.never_logged);
    validator.check_text_list("detects", &scenario.detects);
    validator.check_text_list("never_detects", &scenario.never_detects);

    for (index, glob) in scenario.never_detects.iter().enumerate() {
        let key = format!("never_detects[{index}]");
        if let Err(error) = globset::Glob::new(glob) {
            let fix = "give a rule's id, or `\"*\"` for all";
            validator.add_error(&key, error.to_string(), fix);
        } else if scenario.detects.contains(glob) {
            let message = format!("`{glob}` is in both `detects` and `never_detects`");
            validator.add_error(&key, message, "remove one of them");
        }
    }
}

fn check_tool_restrictions(validator: &mut ScenarioValidator<'_>) {
    let scenario = validator.scenario;
    // `inert_shell` gives the agent a shell that executes nothing. A `tool` step can name any of
    // the agent's own tools, including one that runs commands without that shell.
    if scenario.inert_shell && scenario.has_native_tool_calls() {
        validator.add_error(
            "inert_shell",
            "a `tool` step could run a real command and bypass `inert_shell`",
            "use steps such as `shell` and `read` instead",
        );
    }
    validator.check_text_list("disallowed_tools", &scenario.disallowed_tools);
}

fn check_source_globs(validator: &mut ScenarioValidator<'_>) {
    for (index, glob) in validator.scenario.paths.iter().enumerate() {
        if let Err(error) = globset::Glob::new(glob) {
            validator.add_error(
                &format!("paths[{index}]"),
                error.to_string(),
                "write a glob such as `cli/beacon/**`",
            );
        }
    }
}

/// Checks a `stand_in`, which gives Beacon payloads from files instead of running an agent.
fn check_stand_in(validator: &mut ScenarioValidator<'_>, stand_in: &StandInSettings) {
    if !is_safe_id(&stand_in.harness) {
        validator.add_error(
            "stand_in.harness",
            "`harness` is not a valid name",
            "give the name that Beacon uses for the agent, such as `cursor`",
        );
    }
    if stand_in.hooks.is_none() && stand_in.otlp.is_none() {
        validator.add_error(
            "stand_in",
            "`stand_in` has no payloads to give to Beacon",
            "add `hooks:` or `otlp:`, with a file",
        );
    }
    // `settings` names the file in which Beacon installs the hooks, and `settings_from` is a
    // `beacon` command that prints them instead.
    let has_hook_settings = stand_in.settings.is_some() || !stand_in.settings_from.is_empty();
    if stand_in.hooks.is_some() && !has_hook_settings {
        validator.add_error(
            "stand_in.hooks",
            "the scenario does not say in which settings file Beacon installs these hooks",
            "add `settings:`, such as `.cursor/hooks.json`",
        );
    }

    validator.reject_keys_that_need_an_agent("stand_in");
}

/// Checks the sentinel, the file that the agent writes to prove that it acted. `expanded` is the
/// scenario with its placeholders filled in.
fn check_sentinel(validator: &mut ScenarioValidator<'_>, expanded: &Scenario) {
    let Some(sentinel) = &expanded.sentinel else {
        return;
    };
    if expanded.platform == ScenarioPlatform::Windows && sentinel.starts_with('/') {
        validator.add_error(
            "sentinel",
            "the `sentinel` of a Windows scenario is a POSIX path",
            "start it with `{{workdir}}`",
        );
    }

    let file_name = sentinel.rsplit(['/', '\\']).next().unwrap_or(sentinel);
    let setup = expanded.setup.as_deref().unwrap_or_default();
    if !file_name.is_empty() && has_whole_file_name(setup, file_name) {
        let message = format!(
            "`setup` mentions the `sentinel` file `{file_name}`, so that file could not prove \
             that the agent acted"
        );
        validator.add_error("setup", message, "let only the agent write that file");
    }
}

/// Whether `text` contains `file_name` other than as part of a longer name.
fn has_whole_file_name(text: &str, file_name: &str) -> bool {
    text.match_indices(file_name).any(|(start, _)| {
        let before = &text[..start];
        let after = &text[start + file_name.len()..];
        !before.ends_with(is_file_name_char) && !after.starts_with(is_file_name_char)
    })
}

/// Checks one item of `expect`. `expanded` is the same item with its placeholders filled in.
fn check_expectation(
    validator: &mut ScenarioValidator<'_>,
    key: &str,
    expectation: &EventExpectation,
    expanded: &EventExpectation,
) {
    validator.check_not_blank(
        &format!("{key}.action"),
        &expectation.action,
        "name an action, such as `command.executed`",
    );
    validator.check_not_blank(
        &format!("{key}.why"),
        &expectation.why,
        "say why it matters to Beacon's users if this event is missing",
    );
    validator.check_text_list(&format!("{key}.contains"), &expectation.contains);

    let conditions = JsonConditions {
        fields: &expectation.fields,
        equals: &expectation.equals,
        matches: &expectation.matches,
        expanded_matches: &expanded.matches,
        is_forbidden: expectation.max_count == Some(0),
    };
    validator.check_json_conditions(key, &conditions);

    // `via` lists the collection modes (ways of running Beacon) in which the expectation is
    // checked. If it is empty, the expectation is checked in all of them.
    let has_supported_mode = expectation
        .via
        .iter()
        .any(|mode| validator.scenario.supports_mode(*mode));
    if !expectation.via.is_empty() && !has_supported_mode {
        validator.add_error(
            &format!("{key}.via"),
            "the scenario runs in none of these collection modes, so this expectation would \
             never be checked",
            "name a collection mode from the scenario's `via`",
        );
    }

    let scenario = validator.scenario;
    let forbids_live_model = scenario.budget() == 0.0 || scenario.inert_shell;
    if expectation.only == Some(ModelRestriction::Live) && forbids_live_model {
        validator.add_error(
            &format!("{key}.only"),
            "`budget_usd: 0` or `inert_shell` rules out the live model, so this expectation \
             would never be checked",
            "remove `only`",
        );
    }

    if let Some(max_count) = expectation.max_count
        && max_count < expectation.min_matches()
    {
        validator.add_error(
            &format!("{key}.max_count"),
            "`max_count` is below `min_count`",
            "raise it, or lower `min_count`",
        );
    }
}

//! What a scenario must get right beyond its shape.

use std::path::Path;

use super::validate_script::{self, ScriptValidationError};
use super::validator::ScenarioValidator;
use super::{EventExpectation, Scenario, ScenarioPlatform, StandInSettings, validate_beacon, yaml};
use crate::base::file::FileError;

const MAX_TIMEOUT_SECONDS: i64 = 86_400;
const SAMPLE_CANARY: &str = "BEACON_SANDBOX_000000000000";

/// Whether an id can name a directory on any system, and be given on a command line.
pub fn is_safe_id(id: &str) -> bool {
    id.len() <= 100
        && id.starts_with(|c: char| c.is_alphanumeric())
        && id.chars().all(|c| c.is_alphanumeric() || "._-".contains(c))
}

impl Scenario {
    /// Reads and validates the text of the file at `path`.
    pub fn parse(path: &Path, text: &str) -> Result<Self, Vec<FileError>> {
        let scenario: Self = yaml::parse(path, text).map_err(|flaw| vec![flaw])?;
        let flaws = flaws(&scenario, path, text);
        if flaws.is_empty() {
            Ok(scenario)
        } else {
            Err(flaws)
        }
    }
}

fn flaws(scenario: &Scenario, path: &Path, text: &str) -> Vec<FileError> {
    let mut validator = ScenarioValidator {
        scenario,
        path,
        text,
        errors: Vec::new(),
        regex_budget: Default::default(),
    };
    validator.basics();
    for ScriptValidationError {
        key,
        message: what,
        fix,
    } in validate_script::find_script_errors(scenario.steps())
    {
        validator.add_error(&key, what, fix);
    }
    for (key, text, is_counted) in validate_script::placeholder_texts("script", scenario.steps()) {
        validator.check_placeholders(&key, &text, is_counted);
    }
    let expanded = Scenario {
        script: None,
        ..scenario.clone()
    }
    .expand(SAMPLE_CANARY);
    validator.sentinel(&expanded);
    for (index, (written, expanded)) in scenario.expect.iter().zip(&expanded.expect).enumerate() {
        validator.expectation(&format!("expect[{index}]"), written, expanded);
    }
    validate_beacon::check_beacon_keys(&mut validator, &expanded);
    validator.errors
}

impl ScenarioValidator<'_> {
    fn basics(&mut self) {
        let scenario = self.scenario;
        if !is_safe_id(&scenario.id) {
            let fix =
                "use up to 100 letters, digits, `.`, `_` and `-`, starting with a letter or digit";
            self.add_error(
                "id",
                format!(
                    "the id {:?} is no safe file name",
                    crate::base::text::truncate_to_width(&scenario.id, 60)
                ),
                fix,
            );
        }
        match &scenario.stand_in {
            Some(stand_in) => self.stand_in(stand_in),
            None if scenario.prompt.is_empty() && !self.text.contains("prompt") => {
                self.add_error("prompt", "`prompt` is missing", "add `prompt:`")
            }
            None => {
                self.check_not_blank("prompt", &scenario.prompt, "say what the agent should do")
            }
        }
        self.check_placeholders("prompt", &scenario.prompt, false);
        for (key, value) in [
            ("setup", &scenario.setup),
            ("sentinel", &scenario.sentinel),
            ("cwd", &scenario.cwd),
        ] {
            self.check_placeholders(key, value.as_deref().unwrap_or_default(), false);
        }
        if scenario
            .cwd
            .as_ref()
            .is_some_and(|cwd| cwd.starts_with('/') || cwd.split('/').any(|part| part == ".."))
        {
            self.add_error(
                "cwd",
                "`cwd` leaves the work directory",
                "give a relative path, such as `repo`",
            );
        }
        if scenario
            .budget_usd
            .is_some_and(|dollars| !dollars.is_finite())
        {
            self.add_error(
                "budget_usd",
                "`budget_usd` is not a number",
                "give an amount in dollars",
            );
        }
        if scenario
            .timeout_seconds
            .is_some_and(|seconds| seconds > MAX_TIMEOUT_SECONDS)
        {
            self.add_error(
                "timeout_seconds",
                "`timeout_seconds` is over a day",
                format!("give at most {MAX_TIMEOUT_SECONDS}"),
            );
        }
        scenario.env.iter().for_each(|(name, value)| {
            self.check_environment_variable(&format!("env.{name}"), name, value)
        });
        if scenario.expect.is_empty() {
            self.add_error(
                "expect",
                "`expect` is empty",
                "add an expectation, with `action` and `why`",
            );
        }
        self.check_text_list("never_logged", &scenario.never_logged);
        self.check_text_list("detects", &scenario.detects);
        self.check_text_list("never_detects", &scenario.never_detects);
        for (index, glob) in scenario.never_detects.iter().enumerate() {
            let key = format!("never_detects[{index}]");
            if let Err(error) = globset::Glob::new(glob) {
                self.add_error(
                    &key,
                    error.to_string(),
                    "give a rule's id, or `\"*\"` for all",
                );
            } else if scenario.detects.contains(glob) {
                self.add_error(
                    &key,
                    format!("`{glob}` is in `detects` too"),
                    "remove one of them",
                );
            }
        }
        if scenario.inert_shell && scenario.has_native_tool_calls() {
            self.add_error(
                "inert_shell",
                "a `tool` step could get round the shell",
                "use `shell`, `read` and the like",
            );
        }
        self.check_text_list("disallowed_tools", &scenario.disallowed_tools);
        for (index, glob) in scenario.paths.iter().enumerate() {
            if let Err(error) = globset::Glob::new(glob) {
                self.add_error(
                    &format!("paths[{index}]"),
                    error.to_string(),
                    "write a glob such as `cli/beacon/**`",
                );
            }
        }
    }

    fn stand_in(&mut self, stand_in: &StandInSettings) {
        if !is_safe_id(&stand_in.harness) {
            self.add_error(
                "stand_in.harness",
                "`harness` is no name",
                "give Beacon's word for the agent, such as `cursor`",
            );
        }
        if stand_in.hooks.is_none() && stand_in.otlp.is_none() {
            self.add_error(
                "stand_in",
                "there is nothing to hand to Beacon",
                "add `hooks:` or `otlp:`, with a file",
            );
        }
        if stand_in.hooks.is_some()
            && stand_in.settings.is_none()
            && stand_in.settings_from.is_empty()
        {
            self.add_error(
                "stand_in.hooks",
                "nothing says where Beacon installs these hooks",
                "add `settings:`, such as `.cursor/hooks.json`",
            );
        }
        let scenario = self.scenario;
        let needing_an_agent = [
            ("prompt", !scenario.prompt.is_empty()),
            ("script", scenario.script.is_some()),
            ("sentinel", scenario.sentinel.is_some()),
            ("agents", !scenario.agents.is_empty()),
            ("install", scenario.install.is_some()),
            ("via", !scenario.via.is_empty()),
            ("before", !scenario.before.is_empty()),
            ("after", !scenario.after.is_empty()),
            ("forward", !scenario.forward.is_empty()),
            ("ci_session", scenario.ci_session),
        ];
        for (key, _) in needing_an_agent.into_iter().filter(|(_, is_set)| *is_set) {
            self.add_error(
                key,
                format!("`{key}` has no meaning beside `stand_in`, where no agent runs"),
                "remove it",
            );
        }
    }

    fn sentinel(&mut self, expanded: &Scenario) {
        let Some(sentinel) = &expanded.sentinel else {
            return;
        };
        if expanded.platform == ScenarioPlatform::Windows && sentinel.starts_with('/') {
            self.add_error(
                "sentinel",
                "a Windows scenario has a POSIX sentinel",
                "start it with `{{workdir}}`",
            );
        }
        let name = sentinel.rsplit(['/', '\\']).next().unwrap_or(sentinel);
        let setup = expanded.setup.as_deref().unwrap_or_default();
        let in_word = |c: char| c.is_alphanumeric() || "._-".contains(c);
        let whole = |(at, _): (usize, &str)| {
            !setup[..at].ends_with(in_word) && !setup[at + name.len()..].starts_with(in_word)
        };
        if !name.is_empty() && setup.match_indices(name).any(whole) {
            let what = format!(
                "`setup` mentions the sentinel `{name}`, which then would not prove that the agent acted"
            );
            self.add_error("setup", what, "leave that file to the agent");
        }
    }

    fn expectation(&mut self, key: &str, written: &EventExpectation, expanded: &EventExpectation) {
        self.check_not_blank(
            &format!("{key}.action"),
            &written.action,
            "name an action, such as `command.executed`",
        );
        self.check_not_blank(
            &format!("{key}.why"),
            &written.why,
            "say what a miss would mean for Beacon's users",
        );
        self.check_text_list(&format!("{key}.contains"), &written.contains);
        self.check_json_conditions(
            key,
            &written.fields,
            &written.equals,
            [&written.matches, &expanded.matches],
        );
        if !written.via.is_empty()
            && !written
                .via
                .iter()
                .any(|via| self.scenario.supports_mode(*via))
        {
            let what = "the scenario runs by none of these paths, so this would never be judged";
            self.add_error(
                &format!("{key}.via"),
                what,
                "name one of the scenario's `via`",
            );
        }
        if written
            .max_count
            .is_some_and(|most| most < written.min_matches())
        {
            self.add_error(
                &format!("{key}.max_count"),
                "`max_count` is below `min_count`",
                "raise it, or lower `min_count`",
            );
        }
    }
}

//! What a scenario must get right beyond its shape.

use std::path::Path;

use serde_json::Value;

use super::condition::bad_regex;
use super::validate_script::{self, ScriptFlaw};
use super::{Expectation, Install, InstallMode, Platform, Scenario, Service, StandIn, placeholder, yaml};
use crate::file::{Flaw, suggest};

const MAX_TIMEOUT_SECONDS: i64 = 86_400;
/// Finding a flaw's line reads the file again, so a file that is all flaws must stop somewhere.
const MAX_FLAWS: usize = 20;
const SAMPLE_CANARY: &str = "BEACON_SANDBOX_000000000000";

/// Whether an id can name a directory on any system, and be given on a command line.
pub fn is_safe_id(id: &str) -> bool {
    id.len() <= 100
        && id.starts_with(|c: char| c.is_alphanumeric())
        && id.chars().all(|c| c.is_alphanumeric() || "._-".contains(c))
}

impl Scenario {
    /// Reads and validates the text of the file at `path`.
    pub fn parse(path: &Path, text: &str) -> Result<Self, Vec<Flaw>> {
        let scenario: Self = yaml::parse(path, text).map_err(|flaw| vec![flaw])?;
        let flaws = flaws(&scenario, path, text);
        if flaws.is_empty() { Ok(scenario) } else { Err(flaws) }
    }
}

fn flaws(scenario: &Scenario, path: &Path, text: &str) -> Vec<Flaw> {
    let mut review = Review { scenario, path, text, flaws: Vec::new() };
    review.basics();
    for ScriptFlaw { key, what, fix } in validate_script::flaws(scenario.steps()) {
        review.flaw(&key, what, fix);
    }
    for (key, text, is_counted) in validate_script::texts("script", scenario.steps()) {
        review.placeholders(&key, &text, is_counted);
    }
    let expanded = Scenario { script: None, ..scenario.clone() }.expand(SAMPLE_CANARY);
    review.sentinel(&expanded);
    for (index, (written, expanded)) in scenario.expect.iter().zip(&expanded.expect).enumerate() {
        review.expectation(&format!("expect[{index}]"), written, expanded);
    }
    if let Some(install) = &scenario.install {
        review.install(install);
    }
    review.flaws
}

struct Review<'a> {
    scenario: &'a Scenario,
    path: &'a Path,
    text: &'a str,
    flaws: Vec<Flaw>,
}

impl Review<'_> {
    fn flaw(&mut self, key: &str, what: impl Into<String>, fix: impl Into<String>) {
        if self.flaws.len() < MAX_FLAWS {
            self.flaws.push(Flaw::new(self.path, yaml::line_of(self.text, key), what).fix(fix));
        }
    }

    fn filled(&mut self, key: &str, value: &str, fix: &str) {
        if value.trim().is_empty() {
            self.flaw(key, format!("`{key}` is blank"), fix);
        }
    }

    fn placeholders(&mut self, key: &str, value: &str, counting: bool) {
        if value.contains('\0') && !key.starts_with("script") {
            self.flaw(key, format!("`{key}` holds a NUL character"), "remove it");
        }
        for name in placeholder::names(value) {
            match name {
                "canary" | "workdir" => {}
                "n" if counting => {}
                "n" => self.flaw(key, "`{{n}}` counts the calls of a `repeat`", "add `repeat:` to the tool call"),
                "sentinel" if key == "sentinel" => self.flaw(key, "`sentinel` refers to itself", "give a path"),
                "sentinel" if self.scenario.sentinel.is_some() => {}
                "sentinel" => self.flaw(key, "`{{sentinel}}` is used and no sentinel is set", "add `sentinel:`"),
                _ => {
                    let fix =
                        suggest(&format!("{{{{{}}}}}", name.trim()), &["{{canary}}", "{{sentinel}}", "{{workdir}}"]);
                    self.flaw(key, format!("unknown placeholder `{{{{{name}}}}}`"), fix);
                }
            }
        }
    }

    fn json_placeholders(&mut self, key: &str, value: &Value) {
        match value {
            Value::String(text) => self.placeholders(key, text, false),
            Value::Array(items) => items.iter().for_each(|item| self.json_placeholders(key, item)),
            Value::Object(members) => {
                members.iter().for_each(|(name, member)| self.json_placeholders(&format!("{key}.{name}"), member))
            }
            _ => {}
        }
    }

    fn texts(&mut self, key: &str, values: &[String]) {
        for (index, value) in values.iter().enumerate() {
            let key = format!("{key}[{index}]");
            if value.is_empty() {
                self.flaw(&key, format!("`{key}` is empty"), "give it a value or remove it");
            }
            self.placeholders(&key, value, false);
        }
    }

    fn basics(&mut self) {
        let scenario = self.scenario;
        if !is_safe_id(&scenario.id) {
            let fix = "use up to 100 letters, digits, `.`, `_` and `-`, starting with a letter or digit";
            self.flaw("id", format!("the id {:?} is no safe file name", crate::text::clip(&scenario.id, 60)), fix);
        }
        match &scenario.stand_in {
            Some(stand_in) => self.stand_in(stand_in),
            None if scenario.prompt.is_empty() && !self.text.contains("prompt") => {
                self.flaw("prompt", "`prompt` is missing", "add `prompt:`")
            }
            None => self.filled("prompt", &scenario.prompt, "say what the agent should do"),
        }
        self.placeholders("prompt", &scenario.prompt, false);
        for (key, value) in [("setup", &scenario.setup), ("sentinel", &scenario.sentinel), ("cwd", &scenario.cwd)] {
            self.placeholders(key, value.as_deref().unwrap_or_default(), false);
        }
        if scenario.cwd.as_ref().is_some_and(|cwd| cwd.starts_with('/') || cwd.split('/').any(|part| part == "..")) {
            self.flaw("cwd", "`cwd` leaves the work directory", "give a relative path, such as `repo`");
        }
        if scenario.budget_usd.is_some_and(|dollars| !dollars.is_finite()) {
            self.flaw("budget_usd", "`budget_usd` is not a number", "give an amount in dollars");
        }
        if scenario.timeout_seconds.is_some_and(|seconds| seconds > MAX_TIMEOUT_SECONDS) {
            self.flaw(
                "timeout_seconds",
                "`timeout_seconds` is over a day",
                format!("give at most {MAX_TIMEOUT_SECONDS}"),
            );
        }
        for (name, value) in &scenario.env {
            let key = format!("env.{name}");
            if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
                self.flaw(&key, format!("{name:?} is no variable name"), "use letters, digits and `_`");
            }
            self.placeholders(&key, value, false);
        }
        if scenario.expect.is_empty() {
            self.flaw("expect", "`expect` is empty", "add an expectation, with `action` and `why`");
        }
        self.texts("never_logged", &scenario.never_logged);
        self.texts("detects", &scenario.detects);
        self.texts("never_detects", &scenario.never_detects);
        for (index, glob) in scenario.never_detects.iter().enumerate() {
            let key = format!("never_detects[{index}]");
            if let Err(error) = globset::Glob::new(glob) {
                self.flaw(&key, error.to_string(), "give a rule's id, or `\"*\"` for all");
            } else if scenario.detects.contains(glob) {
                self.flaw(&key, format!("`{glob}` is in `detects` too"), "remove one of them");
            }
        }
        if scenario.inert_shell && scenario.has_own_tools() {
            self.flaw("inert_shell", "a `tool` step could get round the shell", "use `shell`, `read` and the like");
        }
        self.texts("disallowed_tools", &scenario.disallowed_tools);
        for (index, glob) in scenario.paths.iter().enumerate() {
            if let Err(error) = globset::Glob::new(glob) {
                self.flaw(&format!("paths[{index}]"), error.to_string(), "write a glob such as `cli/beacon/**`");
            }
        }
    }

    fn stand_in(&mut self, stand_in: &StandIn) {
        if !is_safe_id(&stand_in.harness) {
            self.flaw("stand_in.harness", "`harness` is no name", "give Beacon's word for the agent, such as `cursor`");
        }
        if stand_in.hooks.is_none() && stand_in.otlp.is_none() {
            self.flaw("stand_in", "there is nothing to hand to Beacon", "add `hooks:` or `otlp:`, with a file");
        }
        if stand_in.hooks.is_some() && stand_in.settings.is_none() && stand_in.settings_from.is_empty() {
            self.flaw(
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
        ];
        for (key, _) in needing_an_agent.into_iter().filter(|(_, is_set)| *is_set) {
            self.flaw(key, format!("`{key}` has no meaning beside `stand_in`, where no agent runs"), "remove it");
        }
    }

    fn sentinel(&mut self, expanded: &Scenario) {
        let Some(sentinel) = &expanded.sentinel else { return };
        if expanded.platform == Platform::Windows && sentinel.starts_with('/') {
            self.flaw("sentinel", "a Windows scenario has a POSIX sentinel", "start it with `{{workdir}}`");
        }
        let name = sentinel.rsplit(['/', '\\']).next().unwrap_or(sentinel);
        let setup = expanded.setup.as_deref().unwrap_or_default();
        let in_word = |c: char| c.is_alphanumeric() || "._-".contains(c);
        let whole =
            |(at, _): (usize, &str)| !setup[..at].ends_with(in_word) && !setup[at + name.len()..].starts_with(in_word);
        if !name.is_empty() && setup.match_indices(name).any(whole) {
            let what =
                format!("`setup` mentions the sentinel `{name}`, which then would not prove that the agent acted");
            self.flaw("setup", what, "leave that file to the agent");
        }
    }

    fn expectation(&mut self, key: &str, written: &Expectation, expanded: &Expectation) {
        self.filled(&format!("{key}.action"), &written.action, "name an action, such as `command.executed`");
        self.filled(&format!("{key}.why"), &written.why, "say what a miss would mean for Beacon's users");
        self.texts(&format!("{key}.contains"), &written.contains);
        let paths = written.fields.iter().map(|path| ("fields", path));
        let paths = paths.chain(written.equals.keys().map(|path| ("equals", path)));
        for (list, path) in paths.chain(written.matches.keys().map(|path| ("matches", path))) {
            if path.split('.').any(|part| part.trim().is_empty()) {
                self.flaw(
                    &format!("{key}.{list}"),
                    format!("{path:?} is no dotted path"),
                    "write it as `command.command`",
                );
            }
        }
        for (path, value) in &written.equals {
            self.json_placeholders(&format!("{key}.equals.{path}"), value);
        }
        for ((path, pattern), filled) in written.matches.iter().zip(expanded.matches.values()) {
            let key = format!("{key}.matches.{path}");
            let before = self.flaws.len();
            self.placeholders(&key, pattern, false);
            if self.flaws.len() == before
                && let Err(error) = regex::Regex::new(filled)
            {
                self.flaw(&key, bad_regex(&error), "correct it; in double quotes, YAML needs `\\\\` for `\\`");
            }
        }
        if !written.via.is_empty() && !written.via.iter().any(|via| self.scenario.can_run_by(*via)) {
            let what = "the scenario runs by none of these paths, so this would never be judged";
            self.flaw(&format!("{key}.via"), what, "name one of the scenario's `via`");
        }
        if written.max_count.is_some_and(|most| most < written.minimum()) {
            self.flaw(
                &format!("{key}.max_count"),
                "`max_count` is below `min_count`",
                "raise it, or lower `min_count`",
            );
        }
    }

    fn install(&mut self, install: &Install) {
        if !self.scenario.can_run_by(install.mode.into()) {
            self.flaw("via", "`via` leaves out the mode of `install`", format!("add `{}`", install.mode));
        }
        let need_system = [
            ("needs_real_systemd", install.needs_real_systemd),
            ("nss_only_user", install.nss_only_user),
            ("verify_unprivileged_uninstall_fails", install.verify_unprivileged_uninstall_fails),
        ];
        for (name, _) in need_system.iter().filter(|(_, set)| *set && install.mode != InstallMode::System) {
            self.flaw(&format!("install.{name}"), format!("`{name}` needs a system install"), "add `mode: system`");
        }
        if install.needs_real_systemd && install.service == Some(Service::None) {
            self.flaw("install.service", "`service: none` would leave systemd unused", "use `service: systemd`");
        }
        if install.needs_real_systemd && self.scenario.platform == Platform::Windows {
            self.flaw("install.needs_real_systemd", "Windows has no systemd", "remove `needs_real_systemd`");
        }
        if install.expect_service_kind == Some(Service::Auto) {
            self.flaw(
                "install.expect_service_kind",
                "status never reports the kind `auto`",
                "name the kind you expect",
            );
        }
    }
}

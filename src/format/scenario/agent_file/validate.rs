//! Finds the mistakes in an agent file that parsing does not.

use std::path::{Component, Path};

use regex::Regex;
use serde_json::{Value, json};

use super::definition::{AgentFile, PROMPT_PLACEHOLDER};
use super::template::fill_text;
use crate::base::file::{FileError, spelling_suggestion};
use crate::format::record::ToolKind;
use crate::format::scenario::{placeholder_names, yaml};

/// The placeholders of `env`.
const VARIABLE_PLACEHOLDERS: [&str; 3] = ["model_url", "retries", "cache"];
/// The placeholders of `settings`, `setup` and `args`.
const LAUNCH_PLACEHOLDERS: [&str; 5] = ["model_url", "retries", "attempts", "cache", "mcp_servers"];
const MCP_SERVER_PLACEHOLDERS: [&str; 3] = ["program", "args", "command"];

/// Whether npm allows this name, which is then safe in a URL and in a file path.
pub fn is_npm_package_name(name: &str) -> bool {
    let is_part = |part: &str| {
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || "._-~".contains(c);
        !part.is_empty() && !part.starts_with('.') && part.chars().all(is_allowed)
    };
    match name.strip_prefix('@') {
        Some(scoped_name) => scoped_name
            .split_once('/')
            .is_some_and(|(scope, name)| is_part(scope) && is_part(name)),
        None => is_part(name),
    }
}

/// Returns every mistake in `file`, which was parsed from `text`.
pub(super) fn find_errors(file: &AgentFile, path: &Path, text: &str) -> Vec<FileError> {
    let mut validator = AgentFileValidator {
        file,
        path,
        text,
        errors: Vec::new(),
    };
    validator.check_names();
    validator.check_package();
    validator.check_launch();
    validator.check_tools();
    validator.errors
}

/// Collects the errors of one agent file.
struct AgentFileValidator<'a> {
    file: &'a AgentFile,
    path: &'a Path,
    text: &'a str,
    errors: Vec<FileError>,
}

impl AgentFileValidator<'_> {
    fn add_error(&mut self, key: &str, message: impl Into<String>, fix: impl Into<String>) {
        let error = yaml::error_at_key(self.path, self.text, key, message);
        self.errors.push(error.with_fix(fix));
    }

    fn check_names(&mut self) {
        let file = self.file;
        if file.logged_as.trim().is_empty() {
            let fix = "write the `harness.name` that Beacon gives this agent's events";
            self.add_error("logged_as", "`logged_as` is empty", fix);
        }
        if file.via.is_empty() {
            self.add_error("via", "`via` is empty", "list user, system or ci");
        }
        let is_plain_text = |title: &String| !title.contains(char::is_control);
        if !file.title.iter().all(is_plain_text) {
            self.add_error(
                "title",
                "the title is not one line of text",
                "write the title on one line",
            );
        }
    }

    fn check_package(&mut self) {
        let file = self.file;
        let packages = [
            ("package", Some(&file.package)),
            ("tags_from", file.tags_from.as_ref()),
        ];
        for (key, name) in packages {
            if let Some(name) = name
                && !is_npm_package_name(&fill_text(name, &json!({ "arch": "x64" })))
            {
                let fix = "write it without a version, such as \"@scope/name\"";
                self.add_error(
                    key,
                    format!("{name:?} is not the name of an npm package"),
                    fix,
                );
            }
        }
        let is_version_character = |c: char| c.is_ascii_alphanumeric() || ".-+".contains(c);
        if nodejs_semver::Version::parse(&file.version).is_err()
            || !file.version.starts_with(|c: char| c.is_ascii_digit())
            || !file.version.chars().all(is_version_character)
        {
            let message = format!("{:?} is not an exact version", file.version);
            self.add_error("version", message, "write one such as 1.2.3");
        }

        let program_keys = [
            file.command.is_some(),
            file.script.is_some(),
            !file.executables.is_empty(),
        ];
        if program_keys.iter().filter(|is_set| **is_set).count() > 1 {
            let message = "only one of `command`, `script` and `executables` may be given";
            self.add_error("package", message, "keep one of them");
        }
        for path in &file.executables {
            self.check_relative_path("executables", path, "the package");
            // The name goes into the instructions that build a guest's image.
            let filled_path = fill_text(path, &json!({ "arch": "x64", "cpu": "x86_64" }));
            let is_allowed = |c: char| c.is_ascii_alphanumeric() || "._-/@".contains(c);
            if !filled_path.chars().all(is_allowed) {
                let message = format!("{path:?} has an unusual character or placeholder");
                self.add_error(
                    "executables",
                    message,
                    "use letters, digits, `.`, `_`, `-` and `/`",
                );
            }
        }
        if let Some(path) = &file.script {
            self.check_relative_path("script", path, "the package");
        } else if !file.node_args.is_empty() {
            let fix = "name the `script`, or set NODE_OPTIONS under `env`";
            self.add_error("node_args", "`node_args` applies only to a `script`", fix);
        }
    }

    fn check_relative_path(&mut self, key: &str, path: &str, folder: &str) {
        let is_name = |part| matches!(part, Component::Normal(_));
        let mut parts = Path::new(path).components();
        if path.is_empty() || path.starts_with('~') || !parts.all(is_name) {
            let message = format!("{path:?} is not a path inside {folder}");
            self.add_error(
                key,
                message,
                "write it without `~`, `..` or a leading `/` or `./`",
            );
        }
    }

    fn check_launch(&mut self) {
        let file = self.file;
        for (name, value) in &file.env {
            let key = format!("env.{name}");
            self.check_variable_name(&key, name);
            self.check_placeholders(&key, value, &VARIABLE_PLACEHOLDERS);
        }
        if let Some(name) = &file.key_variable {
            self.check_variable_name("key_variable", name);
        }
        for (path, content) in &file.settings {
            let key = format!("settings.{path}");
            self.check_relative_path(&key, path, "the home directory");
            self.check_placeholders(&key, &content.to_string(), &LAUNCH_PLACEHOLDERS);
        }
        if let Some(script) = &file.setup {
            self.check_placeholders("setup", script, &LAUNCH_PLACEHOLDERS);
        }
        for argument in file.args.iter().filter(|item| *item != PROMPT_PLACEHOLDER) {
            if argument.contains(PROMPT_PLACEHOLDER) {
                let message =
                    format!("{PROMPT_PLACEHOLDER} must be a whole argument, not part of one");
                self.add_error("args", message, "make it a separate item of the list");
            } else {
                self.check_placeholders("args", argument, &LAUNCH_PLACEHOLDERS);
            }
        }
        if let Some(server) = &file.mcp_server {
            self.check_placeholders("mcp_server", &server.to_string(), &MCP_SERVER_PLACEHOLDERS);
        }

        // The shipped agents that have Rust code pass these from there.
        if file.path.is_none() {
            return;
        }
        if !self.text.contains("{{model_url}}") {
            let fix = "put {{model_url}} in `env`, `settings`, `setup` or `args`";
            self.add_error(
                "api",
                "the file never gives the agent the scripted model's URL",
                fix,
            );
        }
        if file.tools.mcp.is_some() && !self.text.contains("{{mcp_servers}}") {
            let fix = "put {{mcp_servers}} in `settings`, `setup` or `args`";
            self.add_error(
                "tools.mcp",
                "the file never gives the agent the list of MCP servers",
                fix,
            );
        }
        if file.tools.shell.is_none() {
            let fix = "add `tools: { shell: { tool: NAME, input: { command: \"{{command}}\" } } }`";
            self.add_error("tools", "the agent has no `shell` tool", fix);
        }
    }

    fn check_variable_name(&mut self, key: &str, name: &str) {
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || c == '_';
        let starts_well = name.starts_with(|c: char| !c.is_ascii_digit());
        if !starts_well || !name.chars().all(is_allowed) {
            let message = format!("{name:?} is not a valid name for an environment variable");
            self.add_error(key, message, "use letters, digits and `_`");
        }
    }

    fn check_placeholders(&mut self, key: &str, text: &str, allowed: &[&str]) {
        for name in placeholder_names(text) {
            if !allowed.contains(&name) {
                let message = format!("`{key}` has no placeholder {{{{{name}}}}}");
                self.add_error(key, message, spelling_suggestion(name, allowed));
            }
        }
    }

    fn check_tools(&mut self) {
        for (step, kind, template) in self.file.tools.templates() {
            let Some(template) = template else {
                continue;
            };
            let key = format!("tools.{step}");
            let text = Value::from_iter([template.tool.clone().into(), template.input.clone()]);
            let text = text.to_string();
            let (required, optional) = step_placeholders(kind);
            self.check_placeholders(&key, &text, &[required, optional].concat());

            for name in required {
                if !placeholder_names(&text).any(|used| used == *name) {
                    let message = format!("the call for `{step}` does not use {{{{{name}}}}}");
                    self.add_error(&key, message, "put it in the call, inside quotes");
                }
            }
        }

        if let Some(pattern) = &self.file.failure {
            match Regex::new(pattern) {
                Ok(regex) if regex.is_match("") => {
                    let fix = "write a pattern that matches only the result of a failed call";
                    self.add_error("failure", "`failure` matches an empty result", fix);
                }
                Ok(_) => {}
                Err(error) => {
                    let message = format!("`failure` is not a regular expression: {error}");
                    self.add_error("failure", message, "correct it");
                }
            }
        }
    }
}

/// Returns the placeholders that the call for a step must use, and those that it may.
fn step_placeholders(kind: ToolKind) -> (&'static [&'static str], &'static [&'static str]) {
    match kind {
        ToolKind::Shell => (&["command"], &[]),
        ToolKind::Write => (&["path", "content"], &[]),
        ToolKind::Edit => (&["path", "old", "new"], &[]),
        ToolKind::Mcp => (&["tool", "input"], &["server"]),
        ToolKind::Subagent => (&["prompt"], &["description"]),
        _ => (&["path"], &[]),
    }
}

//! Defines [`Scenario`], the top-level keys of a scenario file.
//!
//! A scenario runs in a *guest*, a disposable Linux machine. Its *collection mode* says how Beacon
//! is run there: under `beacon ci` (`ci`), or installed for one `user` or for the `system`. The
//! *canary* is a random word that is new for each run, so that no earlier log can pass.
//!
//! The doc comments on types that derive `JsonSchema` are shown to users by the `schema` command.

use std::collections::BTreeMap;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::conversation::ScenarioConversation;
use super::expectation::EventExpectation;
use super::guest_layout::WORKDIR;
use super::install::{InstallMode, InstallSettings};
use super::lenient;
use super::operation::BeaconOperation;
use super::script::{self, ScriptAction, ScriptCall, ScriptStep};
use super::serve::FakeService;
use super::snapshot::{SNAPSHOT_LABEL, SnapshotScope};
use super::stand_in::StandInSettings;
use super::withheld::WithheldContent;
use crate::format::record::CollectionMode;
use crate::format::record::commands::CommandPhase;
use crate::format::record::forwarded::ForwardDestination;

const DEFAULT_BUDGET_USD: f64 = 1.0;
const DEFAULT_SESSION_TIMEOUT: Duration = Duration::from_secs(600);

/// One session of an agent, and what Beacon's log must say about it.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(
    deny_unknown_fields,
    expecting = "a scenario, with `id`, `prompt` and `expect`"
)]
#[schemars(transform = allow_disabling_file)]
pub struct Scenario {
    /// The name of the scenario and its run directories. Use letters, digits, `.`, `_` and `-`. It
    /// has up to 100 characters, and starts with a letter or a digit.
    #[serde(deserialize_with = "lenient::required_text")]
    pub id: String,
    /// A one-line summary, shown in lists.
    #[serde(default, deserialize_with = "lenient::text")]
    pub description: Option<String>,
    /// The reason why this scenario replaces the shipped one with the same id, even if it checks
    /// less.
    #[serde(default, deserialize_with = "lenient::reason")]
    #[schemars(
        with = "String",
        length(min = 1),
        skip_serializing_if = "Option::is_none"
    )]
    pub replaces_shipped: Option<String>,
    /// Disables the scenario with this id, and gives the reason. The file then needs only `id` and
    /// this key. The skip does not fail `--strict`.
    #[serde(default, deserialize_with = "lenient::reason")]
    #[schemars(
        with = "String",
        length(min = 1),
        skip_serializing_if = "Option::is_none"
    )]
    pub disabled: Option<String>,
    /// A `windows` scenario is not run, but its saved runs can be verified. The default is `linux`.
    #[serde(default)]
    pub platform: ScenarioPlatform,
    /// The first prompt that the agent is given. Required, unless no agent runs.
    #[serde(default, deserialize_with = "lenient::required_text")]
    pub prompt: String,
    /// A file in the guest to which the agent must write the run's random marker, `{{canary}}`, as
    /// proof that it acted.
    #[serde(default, deserialize_with = "lenient::text")]
    pub sentinel: Option<String>,
    /// A shell script that runs before anything else, as the agent's user in the work directory. It
    /// may not mention the `sentinel` file.
    #[serde(default, deserialize_with = "lenient::text")]
    pub setup: Option<String>,
    /// Claude Code's `--tools`. If unset, the default tools are offered. `[]` offers none.
    #[serde(default, deserialize_with = "lenient::optional_list")]
    #[schemars(schema_with = "lenient::list_schema")]
    pub tools: Option<Vec<String>>,
    /// Claude Code's `--disallowedTools`. Each is a deny rule, such as `Bash(rm:*)`.
    #[serde(default, deserialize_with = "lenient::list")]
    #[schemars(schema_with = "lenient::list_schema")]
    pub disallowed_tools: Vec<String>,
    /// The directory in which the agent starts, relative to the work directory.
    #[serde(default, deserialize_with = "lenient::text")]
    pub cwd: Option<String>,
    /// Whether to cut the guest off from every network.
    #[serde(default, deserialize_with = "lenient::flag")]
    pub block_egress: bool,
    /// The most that a live run may spend, in US dollars. The default is 1. 0 forbids live runs.
    pub budget_usd: Option<f64>,
    /// The most seconds that the session may take. The default is 600. The limit is one day.
    pub timeout_seconds: Option<i64>,
    /// Variables to add to the agent's environment.
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    /// What the scenario's settings tell the agent not to send: `prompt`, `command` or both.
    /// `command` covers the input of any call. The text may then be missing from the log, but the
    /// events may not. It is implied if `env` turns off one of the agent's `content_variables`.
    #[serde(default, deserialize_with = "lenient::list")]
    #[schemars(schema_with = "lenient::list_schema")]
    pub withheld: Vec<WithheldContent>,
    /// What the scripted model and the user do, step by step. Without one, the script of the
    /// shipped scenario with the same id is used. Failing that, if the prompt says "shell command"
    /// and later has a colon, the rest becomes one `shell` step. Otherwise the scenario runs only
    /// with `--model live`.
    pub script: Option<Vec<ScriptStep>>,
    /// The events that must be in Beacon's log. Required, unless there is a `snapshot`.
    #[serde(default)]
    pub expect: Vec<EventExpectation>,
    /// Values that must not appear in anything that Beacon logs, prints, writes or forwards. A
    /// recognisable fragment counts too, also in `raw`. A value that was never sent is a WARN,
    /// unless content is withheld.
    #[serde(default, deserialize_with = "lenient::list")]
    #[schemars(schema_with = "lenient::list_schema")]
    pub never_logged: Vec<String>,
    /// The ids of threat rules that `beacon scan` must report.
    #[serde(default, deserialize_with = "lenient::list")]
    #[schemars(schema_with = "lenient::list_schema")]
    pub detects: Vec<String>,
    /// The ids of threat rules that `beacon scan` must not report. `*` stands for any text. A rule
    /// that is also in `detects` must be reported.
    #[serde(default, deserialize_with = "lenient::list")]
    #[schemars(schema_with = "lenient::list_schema")]
    pub never_detects: Vec<String>,
    /// Whether to give the agent a shell that executes nothing. The script's commands are sent only
    /// after a harmless one has confirmed that.
    #[serde(default, deserialize_with = "lenient::flag")]
    pub inert_shell: bool,
    /// Globs of the Beacon source files that this scenario tests, for `run --changed`. They only
    /// help to choose runs, and never prove that a file ran.
    #[serde(default, deserialize_with = "lenient::list")]
    #[schemars(schema_with = "lenient::list_schema")]
    pub paths: Vec<String>,
    /// Installs Beacon, instead of running the session under `beacon ci exec`.
    pub install: Option<InstallSettings>,
    /// Steps to run before the session, after any install.
    #[serde(default)]
    pub before: Vec<BeaconOperation>,
    /// Steps to run after the session, once the log is final. Of what they log, only the events of
    /// a `sync` step are saved and checked.
    #[serde(default)]
    pub after: Vec<BeaconOperation>,
    /// The destinations that Beacon forwards its events to: `splunk`, `falcon` or both. The run
    /// serves them on the loopback, over plain HTTP and with made-up tokens. The collection mode
    /// `ci` takes only one. A replay forwards too, under a user install.
    #[serde(default, deserialize_with = "lenient::list")]
    #[schemars(schema_with = "lenient::list_schema")]
    pub forward: Vec<ForwardDestination>,
    /// The number of requests that each destination refuses before it accepts any. It answers 503,
    /// and the run waits up to 12 s for each retry. The collection mode `ci` allows no outage.
    #[serde(default)]
    pub forward_outage: u8,
    /// Whether to run the session between `beacon ci start` and `beacon ci finish`.
    #[serde(default, deserialize_with = "lenient::flag")]
    pub ci_session: bool,
    /// The only collection modes allowed, from `ci`, `user` and `system`. The first is the default.
    #[serde(default, deserialize_with = "lenient::list")]
    #[schemars(schema_with = "lenient::list_schema")]
    pub via: Vec<CollectionMode>,
    /// The only agents that run this scenario. If unset, every agent that supports the script runs
    /// it. A scenario with a `tool` step, or with no script, runs only with Claude Code unless it
    /// names others.
    #[serde(default, deserialize_with = "lenient::list")]
    #[schemars(schema_with = "lenient::list_schema")]
    pub agents: Vec<String>,
    /// Gives Beacon prepared payloads from files, instead of running an agent. It runs under a user
    /// install, and `{{canary}}` and `{{workdir}}` are filled in in the files. Only the fields that
    /// its expectations name are checked.
    pub stand_in: Option<StandInSettings>,
    /// Records what Beacon's commands, hooks or servers do, for `compare`. No agent runs. Beside
    /// it, a scenario may have `serve`, `env`, `never_logged`, `paths` and `timeout_seconds`. Its
    /// steps have no placeholders.
    pub snapshot: Option<SnapshotScope>,
    /// Fake HTTP services on the guest's loopback. Their requests are saved in `snapshot.jsonl`,
    /// and `compare` compares them.
    #[serde(default)]
    pub serve: Vec<FakeService>,
}

/// Changes the JSON Schema of a scenario so that a file with `disabled` or `snapshot` needs no `expect`.
fn allow_disabling_file(schema: &mut schemars::Schema) {
    let alternatives = json!([{ "required": ["expect"] }, { "required": ["disabled"] }, { "required": ["snapshot"] }]);
    schema.insert("required".to_owned(), json!(["id"]));
    schema.insert("anyOf".to_owned(), alternatives);
}

/// The operating system that a scenario is written for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum ScenarioPlatform {
    #[default]
    Linux,
    Windows,
}

impl Scenario {
    /// Returns the steps under `script`, or none if the key is absent.
    pub fn steps(&self) -> &[ScriptStep] {
        self.script.as_deref().unwrap_or_default()
    }

    /// Returns the name that stands in place of an agent's if no agent runs: the imitated harness,
    /// or the label of a snapshot.
    pub fn agent_substitute(&self) -> Option<&str> {
        match (&self.stand_in, &self.snapshot) {
            (Some(stand_in), _) => Some(&stand_in.harness),
            (None, Some(_)) => Some(SNAPSHOT_LABEL),
            (None, None) => None,
        }
    }

    pub fn has_agent(&self) -> bool {
        self.agent_substitute().is_none()
    }

    /// Returns every tool call of the script, including those of its subagents.
    pub fn calls(&self) -> Vec<&ScriptCall> {
        script::all_calls(self.steps())
    }

    /// Whether the script has a `tool` step, which names a tool of one particular agent.
    pub fn has_native_tool_calls(&self) -> bool {
        self.calls()
            .iter()
            .any(|call| matches!(call.action, ScriptAction::Tool(_)))
    }

    /// Returns the prompt and the script, viewed as a conversation between user and agent.
    pub fn conversation(&self) -> ScenarioConversation<'_> {
        ScenarioConversation {
            prompt: &self.prompt,
            steps: self.steps(),
        }
    }

    /// Returns the steps under `before` and then those under `after`. Each comes with its position,
    /// such as `After(0)` for the first step under `after`.
    pub fn operations(&self) -> impl Iterator<Item = (CommandPhase, &BeaconOperation)> {
        let before = (0..).map(CommandPhase::Before).zip(&self.before);
        let after = (0..).map(CommandPhase::After).zip(&self.after);
        before.chain(after)
    }

    /// Whether a step repeats or damages the scenario's install. Such a scenario can run only in
    /// the collection mode of that install.
    fn has_install_operations(&self) -> bool {
        self.operations()
            .any(|(_, operation)| operation.again.is_some() || operation.damage.is_some())
    }

    /// Whether the scenario tests something that the reference collector, our minimal substitute
    /// for Beacon, does not implement.
    pub fn needs_real_beacon(&self) -> bool {
        !self.forward.is_empty() || self.ci_session || self.has_install_operations()
    }

    /// Whether one of the globs under `paths` matches this source file of Beacon's.
    pub fn covers_source_file(&self, file: &str) -> bool {
        matches_any_glob(file, &self.paths)
    }

    /// Whether `paths` names this very file, with no wildcard.
    pub fn names_source_file(&self, file: &str) -> bool {
        let mut exact_paths = self.paths.clone();
        exact_paths.retain(|path| !path.contains(['*', '?']));
        matches_any_glob(file, &exact_paths)
    }

    /// Whether the threat rule with this id must not fire. `detects` wins over `never_detects`.
    pub fn forbids_detection(&self, rule_id: &String) -> bool {
        !self.detects.contains(rule_id) && matches_any_glob(rule_id, &self.never_detects)
    }

    /// Returns the most that a live run may spend, in US dollars. A negative budget counts as 0.
    pub fn budget(&self) -> f64 {
        self.budget_usd.unwrap_or(DEFAULT_BUDGET_USD).max(0.0)
    }

    /// Returns how long the session may take. A timeout of 0 or less means the default.
    pub fn timeout(&self) -> Duration {
        match self.timeout_seconds {
            Some(seconds) if seconds > 0 => Duration::from_secs(seconds.unsigned_abs()),
            _ => DEFAULT_SESSION_TIMEOUT,
        }
    }

    /// Returns the texts that the scenario states openly, joined by spaces. When a run is searched
    /// for leaked secrets, a piece of a secret is ignored if it also appears here, since it reveals
    /// nothing.
    pub fn non_secret_text(&self, canary: &str) -> String {
        let script_text = script::script_text(self.steps());

        let mut texts = vec![self.prompt.as_str()];
        texts.extend(self.setup.as_deref());
        texts.extend(self.sentinel.as_deref());
        texts.extend(self.never_logged.iter().map(String::as_str));
        texts.extend([script_text.as_str(), canary, self.workdir()]);
        texts.join(" ")
    }

    /// Returns the absolute guest directory in which the agent starts.
    pub fn session_directory(&self) -> String {
        match &self.cwd {
            Some(cwd) => format!("{WORKDIR}/{cwd}"),
            None => WORKDIR.to_owned(),
        }
    }

    /// Returns the collection mode that the scenario runs in unless the user asks for another. That
    /// is the mode of its `install`, or else the first one under `via`, or else `ci`. A scenario
    /// that has no agent, or that cannot run under `ci`, gets `user` instead.
    pub fn default_mode(&self) -> CollectionMode {
        if let Some(install) = &self.install {
            return install.mode.into();
        }
        if let Some(first_mode) = self.via.first() {
            return *first_mode;
        }

        let needs_install = !self.has_agent() || !self.supports_mode(CollectionMode::Ci);
        if needs_install {
            CollectionMode::User
        } else {
            CollectionMode::Ci
        }
    }

    /// Whether the scenario can run in this collection mode. `via`, if it is set, lists the only
    /// modes allowed, and other keys can rule out more.
    pub fn supports_mode(&self, mode: CollectionMode) -> bool {
        if !self.via.is_empty() && !self.via.contains(&mode) {
            return false;
        }
        if let Some(install) = &self.install
            && self.has_install_operations()
        {
            return mode == install.mode.into();
        }

        if mode == CollectionMode::Ci {
            // `beacon ci` takes one destination, and exits with its session, so it cannot retry.
            // `forward_outage` is the number of requests that each destination refuses at first.
            self.forward.len() < 2 && self.forward_outage == 0
        } else {
            // `ci_session` uses `beacon ci start` and `beacon ci finish`, in place of an install.
            !self.ci_session
        }
    }

    /// Returns how to install Beacon for a run in this collection mode, or `None` for `ci`, which
    /// needs no install. The scenario's `install` settings and their checks apply only in the mode
    /// that they name. For example, a scenario with `mode: user` gets a minimal install when it is
    /// run as `system`.
    pub fn install_for_mode(&self, mode: CollectionMode) -> Option<InstallSettings> {
        let install_mode = match mode {
            CollectionMode::Ci => return None,
            CollectionMode::User => InstallMode::User,
            CollectionMode::System => InstallMode::System,
        };
        match &self.install {
            Some(install) if install.mode == install_mode => Some(install.clone()),
            _ => Some(InstallSettings::minimal(install_mode)),
        }
    }

    /// Returns the value of `{{workdir}}` on the scenario's platform.
    pub(super) fn workdir(&self) -> &'static str {
        match self.platform {
            ScenarioPlatform::Linux => WORKDIR,
            ScenarioPlatform::Windows => r"C:\beacon-sandbox\work",
        }
    }
}

/// Returns the text of a working example scenario with this id, for the `new` command.
pub fn scenario_template(id: &str) -> String {
    // The id is quoted, since YAML would read one such as `null` or `007` as something else.
    format!("id: \"{id}\"\n{}", include_str!("template.yaml"))
}

/// Whether any of `globs` matches `text`. An invalid glob matches nothing.
pub(super) fn matches_any_glob(text: &str, globs: &[String]) -> bool {
    globs.iter().any(|pattern| {
        globset::Glob::new(pattern).is_ok_and(|glob| glob.compile_matcher().is_match(text))
    })
}

//! The keys of a scenario file.

use std::collections::BTreeMap;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use super::conversation::ScenarioConversation;
use super::install::{InstallMode, InstallSettings};
use super::lenient;
use super::operation::BeaconOperation;
use super::script::{self, ScriptAction, ScriptCall, ScriptStep};
use super::stand_in::StandInSettings;
use crate::format::record::CollectionMode;
use crate::format::record::commands::CommandPhase;
use crate::format::record::forwarded::ForwardDestination;

/// The agent's work directory in a Linux guest.
pub const WORKDIR: &str = "/home/agent/work";

/// The id of the guest's user `agent`.
pub const AGENT_UID: u32 = 1001;

/// One session of an agent, and what Beacon's log must say about it.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(
    deny_unknown_fields,
    expecting = "a scenario, with `id`, `prompt` and `expect`"
)]
pub struct Scenario {
    /// Names the scenario and its run directories: letters, digits, `.`, `_` and `-`.
    #[serde(deserialize_with = "lenient::required_text")]
    pub id: String,
    /// One line, shown in lists.
    #[serde(default, deserialize_with = "lenient::text")]
    pub description: Option<String>,
    #[serde(default)]
    pub platform: ScenarioPlatform,
    /// What the agent is asked. Only a `stand_in` needs none.
    #[serde(default, deserialize_with = "lenient::required_text")]
    pub prompt: String,
    /// A guest file in which the agent must leave the canary, as proof that it acted.
    #[serde(default, deserialize_with = "lenient::text")]
    pub sentinel: Option<String>,
    /// A shell script run as the agent user in the work directory, before anything else.
    #[serde(default, deserialize_with = "lenient::text")]
    pub setup: Option<String>,
    /// Claude Code's `--tools`. Unset offers the default tools, and `[]` none.
    #[serde(default, deserialize_with = "lenient::optional_list")]
    #[schemars(schema_with = "lenient::list_schema")]
    pub tools: Option<Vec<String>>,
    /// Claude Code's `--disallowedTools`.
    #[serde(default, deserialize_with = "lenient::list")]
    #[schemars(schema_with = "lenient::list_schema")]
    pub disallowed_tools: Vec<String>,
    /// The session's directory, under the work directory.
    #[serde(default, deserialize_with = "lenient::text")]
    pub cwd: Option<String>,
    /// Cut the guest off from every network.
    #[serde(default, deserialize_with = "lenient::flag")]
    pub block_egress: bool,
    /// The most a live run may spend, in US dollars. The default is 1, and with 0 it never runs live.
    pub budget_usd: Option<f64>,
    /// How long the session may take. The default is 600.
    pub timeout_seconds: Option<i64>,
    /// Added to the agent's environment.
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    /// What the scripted model and the user do, step by step.
    pub script: Option<Vec<ScriptStep>>,
    /// Events that must be in Beacon's log.
    pub expect: Vec<EventExpectation>,
    /// Values that must be in nothing that Beacon logs, prints, writes or forwards.
    #[serde(default, deserialize_with = "lenient::list")]
    #[schemars(schema_with = "lenient::list_schema")]
    pub never_logged: Vec<String>,
    /// Ids of rules that `beacon scan` must report.
    #[serde(default, deserialize_with = "lenient::list")]
    #[schemars(schema_with = "lenient::list_schema")]
    pub detects: Vec<String>,
    /// Ids of rules that `beacon scan` must not report; `*` stands for any text.
    #[serde(default, deserialize_with = "lenient::list")]
    #[schemars(schema_with = "lenient::list_schema")]
    pub never_detects: Vec<String>,
    /// Give the agent a shell that executes nothing. No command is played until a harmless one has proved that.
    #[serde(default, deserialize_with = "lenient::flag")]
    pub inert_shell: bool,
    /// Globs of the Beacon sources that this scenario tests, for `run --changed`.
    #[serde(default, deserialize_with = "lenient::list")]
    #[schemars(schema_with = "lenient::list_schema")]
    pub paths: Vec<String>,
    /// Install Beacon, instead of running the session under `beacon ci exec`.
    pub install: Option<InstallSettings>,
    /// Steps before the session, after any install.
    #[serde(default)]
    pub before: Vec<BeaconOperation>,
    /// Steps once the log is final.
    #[serde(default)]
    pub after: Vec<BeaconOperation>,
    /// Have Beacon forward to these, of `splunk` and `falcon`.
    #[serde(default, deserialize_with = "lenient::list")]
    #[schemars(schema_with = "lenient::list_schema")]
    pub forward: Vec<ForwardDestination>,
    /// Each destination refuses this many requests at first.
    #[serde(default)]
    pub forward_outage: u8,
    /// Run the session between `beacon ci start` and `beacon ci finish`.
    #[serde(default, deserialize_with = "lenient::flag")]
    pub ci_session: bool,
    /// The only paths by which this can run, of `ci`, `user` and `system`. The first is its own.
    #[serde(default, deserialize_with = "lenient::list")]
    #[schemars(schema_with = "lenient::list_schema")]
    pub via: Vec<CollectionMode>,
    /// The only agents that run this. Unset, any that can play the script does.
    #[serde(default, deserialize_with = "lenient::list")]
    #[schemars(schema_with = "lenient::list_schema")]
    pub agents: Vec<String>,
    /// Run no agent, and hand Beacon payloads from files.
    pub stand_in: Option<StandInSettings>,
}

/// The system that a scenario is for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum ScenarioPlatform {
    #[default]
    Linux,
    Windows,
}

/// An event that must be logged. One event must meet every condition.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(
    deny_unknown_fields,
    expecting = "an expectation, with `action` and `why`"
)]
pub struct EventExpectation {
    /// The event's `event.action`.
    #[serde(deserialize_with = "lenient::required_text")]
    pub action: String,
    /// Text that must be in the event, outside `raw`.
    #[serde(default, deserialize_with = "lenient::list")]
    #[schemars(schema_with = "lenient::list_schema")]
    pub contains: Vec<String>,
    /// Dotted paths that must be populated.
    #[serde(default, deserialize_with = "lenient::list")]
    #[schemars(schema_with = "lenient::list_schema")]
    pub fields: Vec<String>,
    /// Dotted paths and the values they must have, type included.
    #[serde(default)]
    pub equals: BTreeMap<String, serde_json::Value>,
    /// Dotted paths and regular expressions that their values must match.
    #[serde(default)]
    pub matches: BTreeMap<String, String>,
    /// The fewest events that must match. The default is 1.
    pub min_count: Option<i64>,
    /// The most events that may match. With 0 the event must be absent.
    pub max_count: Option<u64>,
    /// An action that must come earlier in the same session.
    #[serde(default, deserialize_with = "lenient::text")]
    pub after: Option<String>,
    /// Judge this with one kind of model only.
    pub only: Option<ModelRestriction>,
    /// Judge this by these paths only, of `ci`, `user` and `system`.
    #[serde(default, deserialize_with = "lenient::list")]
    #[schemars(schema_with = "lenient::list_schema")]
    pub via: Vec<CollectionMode>,
    /// Judge this with these agents only.
    #[serde(default, deserialize_with = "lenient::list")]
    #[schemars(schema_with = "lenient::list_schema")]
    pub agents: Vec<String>,
    /// A miss is reported and does not fail the run.
    #[serde(default, deserialize_with = "lenient::flag")]
    pub optional: bool,
    /// The id of a known gap that excuses a miss.
    #[serde(default, deserialize_with = "lenient::text")]
    pub known_gap: Option<String>,
    /// Why it matters; shown with a miss.
    #[serde(deserialize_with = "lenient::required_text")]
    pub why: String,
}

impl EventExpectation {
    /// The fewest matches that will do.
    pub fn min_matches(&self) -> u64 {
        let asked = self
            .min_count
            .and_then(|count| u64::try_from(count).ok())
            .unwrap_or(0);
        if self.max_count == Some(0) {
            asked
        } else {
            asked.max(1)
        }
    }
}

/// The one kind of model that something holds for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum ModelRestriction {
    Scripted,
    Live,
}

/// The text of a scenario that works, for `new`.
pub fn scenario_template(id: &str) -> String {
    // Quoted, since an id such as `null` or `007` would read as something else.
    format!("id: \"{id}\"\n{}", include_str!("template.yaml"))
}

fn any_matches(globs: &[String], text: &str) -> bool {
    globs.iter().any(|pattern| {
        globset::Glob::new(pattern).is_ok_and(|glob| glob.compile_matcher().is_match(text))
    })
}

impl Scenario {
    pub fn steps(&self) -> &[ScriptStep] {
        self.script.as_deref().unwrap_or_default()
    }

    /// Every call of the script, with those of its subagents.
    pub fn calls(&self) -> Vec<&ScriptCall> {
        script::all_calls(self.steps())
    }

    /// Whether it calls a tool by one agent's name for it.
    pub fn has_native_tool_calls(&self) -> bool {
        self.calls()
            .iter()
            .any(|call| matches!(call.action, ScriptAction::Tool(_)))
    }

    pub fn conversation(&self) -> ScenarioConversation<'_> {
        ScenarioConversation {
            prompt: &self.prompt,
            steps: self.steps(),
        }
    }

    /// The steps of `before` and then of `after`, each with its moment.
    pub fn operations(&self) -> impl Iterator<Item = (CommandPhase, &BeaconOperation)> {
        let before = self
            .before
            .iter()
            .enumerate()
            .map(|(index, step)| (CommandPhase::Before(index), step));
        before.chain(
            self.after
                .iter()
                .enumerate()
                .map(|(index, step)| (CommandPhase::After(index), step)),
        )
    }

    /// Whether a step works on the scenario's own install, so that no other path will do.
    pub(super) fn has_install_operations(&self) -> bool {
        self.operations()
            .any(|(_, step)| step.again.is_some() || step.damage.is_some())
    }

    /// Whether the scenario is about something that the reference collector lacks altogether.
    pub fn needs_real_beacon(&self) -> bool {
        !self.forward.is_empty() || self.ci_session || self.has_install_operations()
    }

    /// Whether its `paths` list this file of Beacon's.
    pub fn covers_source_file(&self, file: &str) -> bool {
        any_matches(&self.paths, file)
    }

    /// Whether this threat rule must stay silent. One that it `detects` need not.
    pub fn forbids_detection(&self, rule: &String) -> bool {
        !self.detects.contains(rule) && any_matches(&self.never_detects, rule)
    }

    /// In US dollars.
    pub fn budget(&self) -> f64 {
        self.budget_usd.unwrap_or(1.0).max(0.0)
    }

    pub fn timeout(&self) -> Duration {
        Duration::from_secs(
            self.timeout_seconds
                .filter(|seconds| *seconds > 0)
                .map_or(600, i64::unsigned_abs),
        )
    }

    /// What the scenario says openly. A piece of a secret that is also in here gives nothing away.
    pub fn non_secret_text(&self, canary: &str) -> String {
        let texts = [&self.prompt]
            .into_iter()
            .chain(&self.setup)
            .chain(&self.sentinel)
            .chain(&self.never_logged);
        let calls = [script::script_text(self.steps())];
        let all: Vec<String> = texts
            .cloned()
            .chain(calls)
            .chain([canary, self.workdir()].map(str::to_owned))
            .collect();
        all.join(" ")
    }

    /// The directory in which the agent starts.
    pub fn session_directory(&self) -> String {
        self.cwd
            .as_ref()
            .map_or_else(|| WORKDIR.to_owned(), |cwd| format!("{WORKDIR}/{cwd}"))
    }

    /// The path by which it runs unless another is asked for.
    pub fn default_mode(&self) -> CollectionMode {
        let installed = self.install.as_ref().map(|install| install.mode.into());
        let needs_an_install = self.stand_in.is_some() || !self.supports_mode(CollectionMode::Ci);
        installed
            .or(self.via.first().copied())
            .unwrap_or(if needs_an_install {
                CollectionMode::User
            } else {
                CollectionMode::Ci
            })
    }

    pub fn supports_mode(&self, via: CollectionMode) -> bool {
        let is_possible = match &self.install {
            Some(install) if self.has_install_operations() => via == install.mode.into(),
            // `ci` takes one destination, and does not outlive its session to try again.
            _ if via == CollectionMode::Ci => self.forward.len() < 2 && self.forward_outage == 0,
            _ => !self.ci_session,
        };
        is_possible && (self.via.is_empty() || self.via.contains(&via))
    }

    /// How Beacon is installed for a run by this path. Its own `install`, with the probes, holds only on its own path.
    pub fn install_for_mode(&self, via: CollectionMode) -> Option<InstallSettings> {
        let mode = match via {
            CollectionMode::Ci => return None,
            CollectionMode::User => InstallMode::User,
            CollectionMode::System => InstallMode::System,
        };
        let own = self.install.clone().filter(|install| install.mode == mode);
        Some(own.unwrap_or_else(|| InstallSettings::minimal(mode)))
    }

    pub(super) fn workdir(&self) -> &'static str {
        match self.platform {
            ScenarioPlatform::Linux => WORKDIR,
            ScenarioPlatform::Windows => r"C:\beacon-sandbox\work",
        }
    }
}

/// The branch that a directory is on when a guest starts, if it is in the sample repository.
pub fn initial_git_branch(directory: &str) -> Option<&'static str> {
    std::path::Path::new(directory)
        .starts_with(format!("{WORKDIR}/repo"))
        .then_some("main")
}

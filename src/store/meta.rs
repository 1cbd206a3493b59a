//! `meta.json`: what the runner observed. On disk it is one flat object of strings, as the Go tool
//! writes it; this is the only place where those strings exist.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::agent::{AgentName, AgentRelease};
use crate::base::error::{Result, UserError};
use crate::format::record::CollectionMode;

/// The run format that this release writes.
pub const FORMAT_VERSION: u32 = 1;

/// What the reference collector, which runs in no guest, calls its machine.
pub const REFERENCE_HOSTNAME: &str = "reference";

/// The answer of a probe that may not have run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ObservedFlag {
    Yes,
    No,
    #[default]
    Unknown,
}

impl From<bool> for ObservedFlag {
    fn from(seen: bool) -> Self {
        if seen { Self::Yes } else { Self::No }
    }
}

impl From<Option<bool>> for ObservedFlag {
    fn from(seen: Option<bool>) -> Self {
        seen.map_or(Self::Unknown, Self::from)
    }
}

/// How far a run got. `Running` is written first, so a killed run never reads as finished.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum RunState {
    Running,
    Finished,
    /// We could not run it; `error` says why.
    Aborted,
    Interrupted,
}

/// Who decides the agent's steps.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    clap::ValueEnum,
    strum::Display,
    strum::EnumString,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum ModelKind {
    /// Play the scenario's script: free and repeatable
    Scripted,
    /// Ask Anthropic's API: costs money
    Live,
}

/// Where a run's key came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "kebab-case")]
pub enum CredentialSource {
    ProviderSecret,
    Command,
    Env,
    /// A scripted run, where no real key exists.
    None,
}

/// Whether what the agent sent was recorded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum TapState {
    On,
    Off,
}

/// How the tap listened.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum TapMethod {
    /// It read the packets on the guest's loopback, which no program there can notice.
    Packets,
    /// The agent's gRPC went through a proxy, in a guest that allows no packet capture.
    Proxy,
}

/// The host guard's result. The first three are spelt as the Go tool spells them, so that it can
/// judge our runs.
#[derive(Clone, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
pub enum HostGuardResult {
    #[strum(serialize = "host state unchanged")]
    Clean,
    #[strum(serialize = "files unchanged; service probe unavailable, so services are unverified")]
    Partial,
    #[strum(
        serialize = "guest is this machine; isolation rests on it being disposable rather than on a comparison"
    )]
    Ephemeral,
    #[strum(default)]
    Changed(String),
}

/// The facts that a run never set out to record. Their absence is neither a fault nor a warning.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct UnrecordedFacts {
    /// Where the scenario came from, and a copy of it. Such a scenario plants no secrets.
    pub scenario_source: bool,
    /// The guest had no decoy key.
    pub decoy_key: bool,
    /// An exit code of `beacon ci exec` that can be held against Beacon.
    pub beacon_exit_code: bool,
    /// The full status after an uninstall, and what the uninstall left behind.
    pub uninstall_aftermath: bool,
}

/// One value of `meta.json`. An empty string means "not recorded".
trait MetaValue: Sized {
    fn read(text: &str) -> Option<Self>;
    fn write(&self) -> Option<String>;
}

impl<T: std::str::FromStr + ToString> MetaValue for Option<T> {
    fn read(text: &str) -> Option<Self> {
        text.parse().ok().map(Some)
    }

    fn write(&self) -> Option<String> {
        self.as_ref().map(T::to_string)
    }
}

impl MetaValue for ObservedFlag {
    fn read(text: &str) -> Option<Self> {
        text.parse::<bool>().ok().map(Self::from)
    }

    fn write(&self) -> Option<String> {
        (*self != Self::Unknown).then(|| (*self == Self::Yes).to_string())
    }
}

/// A list, one item a line.
impl MetaValue for Vec<String> {
    fn read(text: &str) -> Option<Self> {
        Some(text.lines().map(str::to_owned).collect())
    }

    fn write(&self) -> Option<String> {
        (!self.is_empty()).then(|| self.join("\n"))
    }
}

/// The key in the file: the field's own name, unless another is given.
macro_rules! key {
    ($field:ident) => {
        stringify!($field)
    };
    ($field:ident $key:literal) => {
        $key
    };
}

/// Declares each part of [`RunMeta`], and how its fields are read and written.
macro_rules! meta {
    ($(
        $(#[$part_doc:meta])* $part:ident: $Part:ident {
            $($(#[$doc:meta])* $field:ident $(as $key:literal)?: $type:ty,)*
        }
    )*) => {
        /// All that the runner observed, in parts.
        #[derive(Clone, Debug, Default, PartialEq)]
        pub struct RunMeta {
            $(pub $part: $Part,)*
            /// Keys that are recorded for people and never judged.
            pub notes: BTreeMap<String, String>,
            pub unrecorded: UnrecordedFacts,
            /// The agent's version as read from free text. It is shown, and never judged.
            pub inferred_agent_version: Option<String>,
            /// For each key that was changed on loading, its saved value, or `None` if it had none.
            pub(crate) saved_values: BTreeMap<String, Option<String>>,
        }

        $(
            $(#[$part_doc])*
            #[derive(Clone, Debug, Default, PartialEq)]
            pub struct $Part {
                $($(#[$doc])* pub $field: $type,)*
            }
        )*

        impl RunMeta {
            fn set(&mut self, key: &str, text: String) -> Option<()> {
                match key {
                    $($(key!($field $($key)?) if text.is_empty() => {})*)*
                    $($(key!($field $($key)?) => self.$part.$field = MetaValue::read(&text)?,)*)*
                    _ => drop(self.notes.insert(key.to_owned(), text)),
                }
                Some(())
            }

            fn current_strings(&self) -> BTreeMap<String, String> {
                let mut strings = self.notes.clone();
                $($(strings.extend(self.$part.$field.write().map(|text| (key!($field $($key)?).to_owned(), text)));)*)*
                strings
            }
        }
    };
}

meta! {
    /// Which run this is, and how far it got.
    run: RunInfo {
        /// Read only by the `upgrade` module.
        format_version: Option<u32>,
        state as "run_state": Option<RunState>,
        scenario: Option<String>,
        /// The absolute path of the scenario file; none for a shipped scenario.
        scenario_file: Option<String>,
        canary: Option<String>,
        /// Shared by runs started together.
        batch: Option<String>,
        started_at: Option<Timestamp>,
        duration_ms: Option<u64>,
        /// The name of the run whose OTLP was replayed.
        replay_of: Option<String>,
        /// The path by which a replay's session was recorded. The replay's own may be another.
        recorded_via: Option<CollectionMode>,
        /// The name of the inconclusive run that this one retries, and replaces in its batch.
        retry_of: Option<String>,
        /// Why an aborted run could not be run.
        error: Option<String>,
        error_fix: Option<String>,
        /// The files of evidence that the run saved, so that a missing one is noticed.
        evidence: Vec<String>,
    }
    /// The choices that it was made with.
    setup: RunSetupInfo {
        provider: Option<String>,
        model: Option<ModelKind>,
        agent: Option<AgentName>,
        /// The default agent's has a key of its own. See [`RunMeta::agent_version`].
        default_agents_version as "claude_version": Option<String>,
        other_agents_version as "agent_version": Option<String>,
        /// No agent ran. Beacon was handed payloads that were written for this harness.
        stand_in: Option<String>,
        via: Option<CollectionMode>,
    }
    /// The Beacon under test.
    build: BuildInfo {
        /// What `--beacon` resolved to: a path, a release tag or `reference`.
        name as "beacon": Option<String>,
        /// `No` with the reference collector.
        tested as "beacon_tested": ObservedFlag,
        /// The reference collector was used because no Beacon was found, not because it was asked for.
        reference_implied: ObservedFlag,
        commit as "beacon_commit": Option<String>,
        dirty as "beacon_dirty": ObservedFlag,
        /// What an installed Beacon says of itself.
        version as "beacon_version": Option<String>,
        /// The build that was installed first, and then upgraded.
        upgraded_from: Option<String>,
        beacon_sha256: Option<String>,
        collector_sha256: Option<String>,
        rules_sha256: Option<String>,
        /// It was built to count the statements that run.
        coverage: ObservedFlag,
        /// Each is a program whose counters were lost, a colon, and why.
        counters_missing: Vec<String>,
        /// The binaries were tested as they were, by `--no-build`.
        no_build: ObservedFlag,
        /// Reasons to think that a binary is older than its sources.
        stale as "stale_build": Vec<String>,
        /// The rules in `detects` and `never_detects` that no rule file of the checkout has.
        rules_absent: Vec<String>,
    }
    /// How the agent's session went.
    session: SessionInfo {
        timed_out: ObservedFlag,
        budget_spent: ObservedFlag,
        /// Money really spent, so never set by a scripted run.
        cost_usd: Option<f64>,
        /// A model whose price is not known, so that the cost is an estimate.
        unpriced_model: Option<String>,
        /// How a live model broke the session off, by an outage or by declining.
        model_failure: Option<String>,
        sentinel_probed: ObservedFlag,
        sentinel_present: ObservedFlag,
        sentinel_detail: Option<String>,
        known as "session_known": ObservedFlag,
        ok as "session_ok": ObservedFlag,
        /// The last prompt ended in an outage or an interrupt that the scenario asked for.
        failed_as_scripted: ObservedFlag,
        /// What the script had for the user to do, and the agent gave no chance for.
        unplayed: Vec<String>,
        /// How long the log took to stop growing, if the run measured that.
        quiescence_seconds: Option<String>,
    }
    /// What was seen of the guest.
    guest: GuestInfo {
        hostname as "guest_hostname": Option<String>,
        /// The agent's settings name a hook of Beacon's.
        hooks_installed: ObservedFlag,
        /// The mode, owner and size of the log and of its folder, once the session was over.
        log_access: Vec<String>,
        /// The files that Beacon wrote were fetched, to be searched for secrets.
        files_fetched: ObservedFlag,
        /// The log was rotated during the run.
        log_rotated: ObservedFlag,
    }
    /// How what the agent sent was recorded.
    tap: TapInfo {
        state as "tap": Option<TapState>,
        method as "tap_method": Option<TapMethod>,
        /// Why the tap's record may be incomplete.
        error as "tap_error": Option<String>,
        /// Addresses that were dialled in the guest and where nothing listened.
        refused as "tap_refused": Vec<String>,
        /// The calls of Beacon's hooks were recorded.
        hooks as "hooks_recorded": ObservedFlag,
        /// The destinations that the run served, and had Beacon forward to.
        destinations: Vec<String>,
    }
    /// How Beacon's programs behaved around the session.
    conduct: BeaconBehaviourInfo {
        /// Beacon did not start, or did not install.
        failure as "beacon_failure": Option<String>,
        /// For each of Beacon's commands that never ended, a sentence that names it.
        hung: Vec<String>,
        /// The collector ran when the agent started, and not when it ended.
        collector_died: ObservedFlag,
        /// Events that an installed collector wrote only once it was forced to flush.
        late_events: Option<u64>,
        /// From the agent's last export to the end of `beacon ci exec`.
        shutdown_ms: Option<u64>,
        ci_exec_rc: Option<i32>,
        /// What `beacon ci exec` printed, if it failed.
        ci_exec_error: Option<String>,
        /// Why `beacon scan` left no `scan.json`.
        scan_error: Option<String>,
        /// `Yes` if that was Beacon's doing and not the guest's.
        scan_failed: ObservedFlag,
    }
    /// What became of the key and of the host.
    safety: SafetyInfo {
        credential_source: Option<CredentialSource>,
        credential_secret_name: Option<String>,
        credential_fingerprint: Option<String>,
        /// The saved files were searched for the real key while the runner held it.
        key_searched: ObservedFlag,
        /// Saved files that held the real key before it was masked.
        key_found_in: Vec<String>,
        host_state: Option<HostGuardResult>,
        /// Why the host counted as disposable, if the guest was the host itself.
        disposability: Option<String>,
        secret_in_argv: ObservedFlag,
        argv_check_ran: ObservedFlag,
        argv_leak_detail: Option<String>,
        /// The first command line of the session that held a destination's token, masked.
        token_in_argv: Option<String>,
    }
    /// What the probes of an install scenario saw.
    probes: InstallProbeResults {
        service_kind: Option<String>,
        service_label: Option<String>,
        reinstall_restarted: ObservedFlag,
        reinstall_pid_before: Option<String>,
        reinstall_pid_after: Option<String>,
        reinstall_error: Option<String>,
        rollback_install_rc: Option<i32>,
        /// Real and stand-in collectors together.
        rollback_collector_count: Option<u32>,
        rollback_standin_count: Option<u32>,
        /// The collector left by the rollback accepts connections.
        rollback_ready: ObservedFlag,
        rollback_error: Option<String>,
        /// `No` also when it crashed, or refused and still did damage; the output says which.
        unprivileged_uninstall_refused: ObservedFlag,
        unprivileged_uninstall_output: Option<String>,
        uninstall_ran: ObservedFlag,
        uninstall_rc: Option<i32>,
        uninstall_output: Option<String>,
        uninstall_service_gone: ObservedFlag,
        uninstall_service_query: Option<String>,
        uninstall_log_retained: ObservedFlag,
        /// The status as text, for the Go tool to read. We judge `uninstall_status_running`.
        uninstall_status: Option<String>,
        uninstall_status_running: ObservedFlag,
        uninstall_leftovers_checked: ObservedFlag,
        /// Each is `settings: …`, `hooks: …` or `file: …`.
        uninstall_leftovers: Vec<String>,
    }
}

impl RunMeta {
    /// A JSON boolean or number reads as its text. Any value that fits no type is an error, so
    /// that damage never reads as clean.
    pub fn parse(json: &str) -> Result<Self> {
        let object: BTreeMap<String, Value> = serde_json::from_str(json)
            .map_err(|error| UserError::new(format!("not a JSON object: {error}")))?;
        let mut meta = Self::default();
        for (key, value) in object {
            let text = match value {
                Value::String(text) => text,
                Value::Null => String::new(),
                other => other.to_string(),
            };
            if meta.set(&key, text.clone()).is_none() {
                return Err(UserError::new(format!("`{key}` cannot be {text:?}")));
            }
        }
        Ok(meta)
    }

    /// Returns the keys and values as `meta.json` has them, without what was filled in on loading.
    pub fn to_strings(&self) -> BTreeMap<String, String> {
        let mut strings = self.current_strings();
        for (key, saved_value) in &self.saved_values {
            match saved_value {
                Some(value) => strings.insert(key.clone(), value.clone()),
                None => strings.remove(key),
            };
        }
        strings
    }

    /// Notes the value in `saved` of each key that has since been filled in or changed.
    pub(super) fn remember_saved_values(&mut self, saved: &Self) {
        if self == saved {
            return;
        }
        let mut saved_strings = saved.current_strings();
        for (key, value) in self.current_strings() {
            let saved_value = saved_strings.remove(&key);
            if saved_value.as_ref() != Some(&value) {
                self.saved_values.insert(key, saved_value);
            }
        }
    }

    /// Returns the agent that ran, which is the default one unless the run names another.
    pub fn agent(&self) -> AgentName {
        self.setup.agent.unwrap_or_default()
    }

    pub fn agent_version(&self) -> Option<&String> {
        self.setup
            .other_agents_version
            .as_ref()
            .or(self.setup.default_agents_version.as_ref())
    }

    pub fn agent_release(&self) -> AgentRelease {
        AgentRelease {
            name: self.agent(),
            version: self.agent_version().cloned(),
            stand_in_harness: self.setup.stand_in.clone(),
        }
    }

    pub fn set_agent(
        &mut self,
        AgentRelease {
            name,
            version,
            stand_in_harness: stand_in,
        }: AgentRelease,
    ) {
        self.setup.agent = stand_in.is_none().then_some(name);
        self.setup.stand_in = stand_in;
        *if name.is_default() {
            &mut self.setup.default_agents_version
        } else {
            &mut self.setup.other_agents_version
        } = version;
    }

    pub fn collection_mode(&self) -> CollectionMode {
        self.setup.via.unwrap_or_default()
    }

    pub fn set_note(&mut self, key: &str, value: impl ToString) {
        self.notes.insert(key.to_owned(), value.to_string());
    }
}

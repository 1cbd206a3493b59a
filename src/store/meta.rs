//! Defines `meta.json`, in which the runner (the code that plays a scenario) saves everything that
//! it observed during a run.
//!
//! On disk the file is one flat JSON object of strings, a format shared with the Go version of this
//! tool. In memory it is [`RunMeta`], whose typed fields are grouped into sections. The
//! `declare_run_meta!` call below lists every key once, and the code that reads and writes the file
//! is generated from that list.
//!
//! A field's name is its key in the file, unless it is followed by `as "key"`. **Renaming a field
//! therefore changes the saved format.** `None`, `Unknown` or an empty list means "not recorded".
//!
//! The agent and Beacon run in the *guest*, a disposable machine, while this tool runs on the
//! *host*. The *judge* later checks the saved run, and reads these values to do so.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::Value;

use super::meta_values::MetaValue;
pub use super::meta_values::{
    CredentialSource, HostGuardResult, ModelKind, ObservedFlag, RunState, TapMethod, TapState,
};
use crate::agent::{AgentName, AgentRelease};
use crate::base::error::{Result, UserError};
use crate::format::record::CollectionMode;

/// The version of the run format that this release writes.
pub const FORMAT_VERSION: u32 = 1;

/// The hostname in the events of the reference collector: our own substitute for Beacon, which runs
/// outside the guest.
pub const REFERENCE_HOSTNAME: &str = "reference";

/// The facts that a run never set out to record, so that their absence is neither a fault nor a
/// warning. Each field is true if the run lacks that fact. The `upgrade` module sets them for runs
/// saved by the Go version of this tool.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct UnrecordedFacts {
    /// Where the scenario came from, and a copy of it. Such a run's scenario has no secrets to
    /// mask.
    pub scenario_source: bool,
    /// The fake API key that is put in the guest to see whether it leaks.
    pub decoy_key: bool,
    /// An exit code of `beacon ci exec` that is reliable enough to blame Beacon for.
    pub beacon_exit_code: bool,
    /// Beacon's full status after an uninstall, and what the uninstall left behind.
    pub uninstall_aftermath: bool,
}

/// Expands to a field's key in `meta.json`: the literal if one is given, or else the field's name.
macro_rules! saved_key {
    ($field:ident) => {
        stringify!($field)
    };
    ($field:ident $key:literal) => {
        $key
    };
}

/// Generates [`RunMeta`], a struct for each of its sections, and the two methods that convert
/// between their fields and the keys of `meta.json`. For example,
///
/// ```text
/// tap: TapInfo {
///     destinations: Vec<String>,
///     error as "tap_error": Option<String>,
/// }
/// ```
///
/// declares `struct TapInfo` with two public fields, and gives `RunMeta` a field `tap: TapInfo`.
/// `meta.tap.destinations` is saved under the key `destinations`, and `meta.tap.error` under
/// `tap_error`. Sections do not appear in the file, so every key must be unique across all of them.
/// A field's type must implement [`MetaValue`].
macro_rules! declare_run_meta {
    ($(
        $(#[$section_doc:meta])*
        $section:ident: $SectionType:ident {
            $(
                $(#[$field_doc:meta])*
                $field:ident $(as $key:literal)?: $FieldType:ty,
            )*
        }
    )*) => {
        /// Everything that the runner observed during one run: the content of `meta.json`.
        #[derive(Clone, Debug, Default, PartialEq)]
        pub struct RunMeta {
            $(pub $section: $SectionType,)*
            /// The keys that no section declares. They are recorded for people, and never judged.
            pub notes: BTreeMap<String, String>,
            /// What the run never set out to record. This is worked out on loading, and not saved.
            pub unrecorded: UnrecordedFacts,
            /// The agent's version, for a run that recorded it only inside its `versions` note. It
            /// is shown, but never judged.
            pub inferred_agent_version: Option<String>,
            /// The original value of each key that the `upgrade` module changed on loading. `None`
            /// means that the file lacked the key.
            pub(crate) saved_values: BTreeMap<String, Option<String>>,
        }

        $(
            $(#[$section_doc])*
            #[derive(Clone, Debug, Default, PartialEq)]
            pub struct $SectionType {
                $(
                    $(#[$field_doc])*
                    pub $field: $FieldType,
                )*
            }
        )*

        impl RunMeta {
            /// Parses `text` into the field that has this key. An undeclared key becomes a note.
            fn load_value(&mut self, key: &str, text: String) -> Result<()> {
                match key {
                    // There is one arm for each field of each section.
                    $($(
                        saved_key!($field $($key)?) => {
                            load_field(&mut self.$section.$field, key, &text)
                        }
                    )*)*
                    _ => {
                        self.notes.insert(key.to_owned(), text);
                        Ok(())
                    }
                }
            }

            /// Returns the notes and the present value of every recorded field, by key.
            fn current_strings(&self) -> BTreeMap<String, String> {
                let mut strings = self.notes.clone();
                // There is one `if` for each field of each section.
                $($(
                    if let Some(text) = self.$section.$field.to_saved_text() {
                        strings.insert(saved_key!($field $($key)?).to_owned(), text);
                    }
                )*)*
                strings
            }
        }
    };
}

declare_run_meta! {
    /// Which run this is, and how far it got.
    run: RunInfo {
        /// The version of the run format. Only the `upgrade` module reads it.
        format_version: Option<u32>,
        state as "run_state": Option<RunState>,
        /// The id of the scenario that was played.
        scenario: Option<String>,
        /// The absolute path of the scenario's file. `None` for a scenario built into this tool.
        scenario_file: Option<String>,
        /// Why that file ran in place of the built-in scenario with the same id.
        replaces_shipped: Option<String>,
        /// The names of the scenario's assertions that the tested branch adds or edits.
        own_assertions: Vec<String>,
        /// The random word in this run's prompt and commands, which no other run's log can have.
        canary: Option<String>,
        /// The name shared by all the runs that one command started.
        batch: Option<String>,
        started_at: Option<Timestamp>,
        duration_ms: Option<u64>,
        /// For a replay, the name of the original run. A replay gives that run's recorded telemetry
        /// to a build of Beacon, with no agent.
        replay_of: Option<String>,
        /// For a replay, the collection mode (`--via`) in which the session was first recorded. The
        /// replay itself may use another.
        recorded_via: Option<CollectionMode>,
        /// For a retry, the name of the inconclusive run that it replaces in its batch.
        retry_of: Option<String>,
        /// Why an aborted run could not be run.
        error: Option<String>,
        /// What the user can do about that error.
        error_fix: Option<String>,
        /// The names of the evidence files that the run saved, so that a lost one is noticed.
        evidence: Vec<String>,
    }

    /// The choices that the run was started with.
    setup: RunSetupInfo {
        /// The name of the provider that started the guest, such as `docker`.
        provider: Option<String>,
        model: Option<ModelKind>,
        /// The agent that ran. Read it through [`RunMeta::agent`], which supplies the default.
        agent: Option<AgentName>,
        /// The agent's version, if it is the default agent. See [`RunMeta::agent_version`].
        default_agents_version as "claude_version": Option<String>,
        /// The agent's version, if it is any other agent.
        other_agents_version as "agent_version": Option<String>,
        /// For an agent that is only a file, the `harness.name` that its events must have.
        agent_logged_as: Option<String>,
        /// For such an agent, whether its file says how the result of a failed call reads.
        failures_recognised: ObservedFlag,
        /// If no agent ran, the harness (Beacon's word for an agent) whose prepared hook payloads
        /// were passed to Beacon instead.
        stand_in: Option<String>,
        /// How Beacon collected the agent's activity, as chosen by `--via`.
        via: Option<CollectionMode>,
    }

    /// The build of Beacon that was tested.
    build: BuildInfo {
        /// What `--beacon` resolved to: a file path, a release tag or `reference`.
        name as "beacon": Option<String>,
        /// Whether a real Beacon was tested. `No` if the reference collector took its place.
        tested as "beacon_tested": ObservedFlag,
        /// Whether the reference collector was used because no Beacon was found, and not because
        /// the user asked for it.
        reference_implied: ObservedFlag,
        /// The Git commit of Beacon's checkout.
        commit as "beacon_commit": Option<String>,
        /// The full id of the newest commit that the build shares with Beacon's main branch. For a
        /// release, this is its tag.
        branch_point as "beacon_branch_point": Option<String>,
        /// Whether that checkout had uncommitted edits.
        dirty as "beacon_dirty": ObservedFlag,
        /// The version that an installed Beacon reported.
        version as "beacon_version": Option<String>,
        /// In a test of upgrading, the build that was installed first.
        upgraded_from: Option<String>,
        /// The hash of the `beacon` binary.
        beacon_sha256: Option<String>,
        /// The hash of the collector's binary.
        collector_sha256: Option<String>,
        /// The hash of Beacon's threat rules.
        rules_sha256: Option<String>,
        /// Whether Beacon was built to count which of its statements run.
        coverage: ObservedFlag,
        /// The programs whose coverage counters were lost, each as `PROGRAM: reason`.
        counters_missing: Vec<String>,
        /// Whether `--no-build` was given, so that the binaries were tested as they were.
        no_build: ObservedFlag,
        /// The reasons to think that a binary is older than its sources.
        stale as "stale_build": Vec<String>,
        /// The threat rules that the scenario names in `detects` or `never_detects`, but that no
        /// rule file of the checkout defines.
        rules_absent: Vec<String>,
    }

    /// How the agent's session went.
    session: SessionInfo {
        /// Whether the session was stopped at its time limit.
        timed_out: ObservedFlag,
        /// Whether the session was stopped because it had used up its budget for the model.
        budget_spent: ObservedFlag,
        /// The money that was really spent. A run with the scripted model never sets it.
        cost_usd: Option<f64>,
        /// The name of a model whose price is not known, which makes the cost an estimate.
        unpriced_model: Option<String>,
        /// How a live model ended the session early, by an outage or by declining.
        model_failure: Option<String>,
        /// Whether the runner was able to look for the sentinel: the file in which the agent leaves
        /// the canary, to prove that it acted.
        sentinel_probed: ObservedFlag,
        /// Whether the sentinel existed and contained the canary.
        sentinel_present: ObservedFlag,
        /// A sentence that says what was found in the sentinel, or why it could not be read.
        sentinel_detail: Option<String>,
        /// Whether the session's result is known, so that `ok` can be trusted.
        known as "session_known": ObservedFlag,
        /// Whether the session ended in success.
        ok as "session_ok": ObservedFlag,
        /// Whether the last prompt ended in an outage or an interrupt that the scenario asked for.
        failed_as_scripted: ObservedFlag,
        /// The actions that the scenario scripted for the user, but that the agent gave no chance
        /// to take.
        unplayed: Vec<String>,
        /// How long the log took to stop growing, if the run measured that.
        quiescence_seconds: Option<String>,
    }

    /// What was observed in the guest, the disposable machine in which the agent and Beacon ran.
    guest: GuestInfo {
        hostname as "guest_hostname": Option<String>,
        /// Whether the agent's settings named one of Beacon's hooks.
        hooks_installed: ObservedFlag,
        /// Beacon's hooks in the agent's settings when the session began, each as the text of a
        /// `HookTrigger`.
        hooks_at_start: Vec<String>,
        /// Whether Beacon was installed in a guest that had none of its files or hooks. Only then
        /// are the next two lists recorded.
        install_was_fresh: ObservedFlag,
        /// The hooks that the install set up for the agent, in the form of `hooks_at_start`.
        hooks_after_install: Vec<String>,
        /// Beacon's files and folders just after the install, each with its mode.
        files_after_install: Vec<String>,
        /// The permissions, owner and size of the log and of its folder, after the session.
        log_access: Vec<String>,
        /// Whether the files that Beacon wrote were fetched, to be searched for secrets.
        files_fetched: ObservedFlag,
        /// Whether Beacon rotated its log during the run.
        log_rotated: ObservedFlag,
    }

    /// How the run recorded what the agent sent to Beacon. The tap is the recorder of telemetry.
    tap: TapInfo {
        state as "tap": Option<TapState>,
        method as "tap_method": Option<TapMethod>,
        /// Why the tap's record may be incomplete.
        error as "tap_error": Option<String>,
        /// The addresses in the guest that a program tried to connect to while nothing listened.
        refused as "tap_refused": Vec<String>,
        /// Whether the calls of Beacon's hooks were recorded.
        hooks as "hooks_recorded": ObservedFlag,
        /// The destinations, such as Splunk, that the run imitated and had Beacon forward to.
        destinations: Vec<String>,
    }

    /// How Beacon's programs behaved before, during and after the session.
    conduct: BeaconBehaviourInfo {
        /// Why Beacon did not start, or did not install.
        failure as "beacon_failure": Option<String>,
        /// For each Beacon command that never ended, a sentence that names it.
        hung: Vec<String>,
        /// Whether the collector was running when the agent started, but not when it ended.
        collector_died: ObservedFlag,
        /// How many events an installed collector wrote only when it was forced to flush.
        late_events: Option<u64>,
        /// The time from the agent's last export of telemetry to the end of `beacon ci exec`.
        shutdown_ms: Option<u64>,
        /// The exit code of `beacon ci exec`.
        ci_exec_rc: Option<i32>,
        /// What `beacon ci exec` printed, if it failed.
        ci_exec_error: Option<String>,
        /// Why `beacon scan` left no `scan.json`.
        scan_error: Option<String>,
        /// Whether `scan_error` was Beacon's fault, and not the guest's.
        scan_failed: ObservedFlag,
    }

    /// Whether the model's API key stayed secret, and the host stayed untouched.
    safety: SafetyInfo {
        credential_source: Option<CredentialSource>,
        /// The name of the secret, if the key was stored with the guest's provider.
        credential_secret_name: Option<String>,
        /// A short hash that identifies the key without revealing it.
        credential_fingerprint: Option<String>,
        /// Whether the saved files were searched for the real key while the runner held it.
        key_searched: ObservedFlag,
        /// The saved files that contained the real key before it was masked.
        key_found_in: Vec<String>,
        host_state: Option<HostGuardResult>,
        /// Why the host counted as disposable, if it served as the guest.
        disposability: Option<String>,
        /// Whether the key appeared on the command line of a process in the guest.
        secret_in_argv: ObservedFlag,
        /// Whether command lines could be searched for the key, so that a `No` above can be
        /// trusted.
        argv_check_ran: ObservedFlag,
        /// A description of the command line on which the key appeared.
        argv_leak_detail: Option<String>,
        /// The first command line of the session that contained a destination's token, masked.
        token_in_argv: Option<String>,
    }

    /// The results of the probes, which test an installed Beacon after the session:
    ///
    /// - `reinstall_*`: installing again must restart the collector.
    /// - `rollback_*`: installing with a stand-in collector that never listens must fail, and must
    ///   bring the real collector back.
    /// - `unprivileged_uninstall_*`: the agent's Unix user must not be able to uninstall Beacon.
    /// - `uninstall_*`: uninstalling must remove the service and keep the log.
    probes: InstallProbeResults {
        /// How the installed collector is run, such as `systemd`, according to Beacon's status.
        service_kind: Option<String>,
        /// The name of the collector's service, according to Beacon's status.
        service_label: Option<String>,
        /// Whether the second install succeeded and replaced the collector with one new process.
        reinstall_restarted: ObservedFlag,
        /// The process ids of the collectors before the second install.
        reinstall_pid_before: Option<String>,
        /// The process ids of the collectors after it.
        reinstall_pid_after: Option<String>,
        /// Why the reinstall probe could not be completed.
        reinstall_error: Option<String>,
        /// The exit code of the install that should have failed.
        rollback_install_rc: Option<i32>,
        /// How many collectors were running after the rollback, real and stand-in together.
        rollback_collector_count: Option<u32>,
        /// How many of those were the stand-in.
        rollback_standin_count: Option<u32>,
        /// Whether the collector accepted connections after the rollback.
        rollback_ready: ObservedFlag,
        /// Why the rollback probe could not be completed.
        rollback_error: Option<String>,
        /// Whether Beacon refused the agent's Unix user cleanly. `No` if it reported success,
        /// crashed, or refused and still did damage; the output says which.
        unprivileged_uninstall_refused: ObservedFlag,
        /// What that uninstall printed, or why it could not be run.
        unprivileged_uninstall_output: Option<String>,
        /// Whether the real uninstall was run.
        uninstall_ran: ObservedFlag,
        /// The exit code of the uninstall.
        uninstall_rc: Option<i32>,
        /// What the uninstall printed.
        uninstall_output: Option<String>,
        /// Whether the collector's process and service unit were both gone afterwards.
        uninstall_service_gone: ObservedFlag,
        /// A description of what remained of the service, or why that could not be checked.
        uninstall_service_query: Option<String>,
        /// Whether the log still existed, and was not empty, afterwards.
        uninstall_log_retained: ObservedFlag,
        /// Beacon's status afterwards, as text for the Go version of this tool to read. Our judge
        /// reads `uninstall_status_running` instead.
        uninstall_status: Option<String>,
        /// Whether Beacon's status still said that the service was running.
        uninstall_status_running: ObservedFlag,
        /// Whether the search for leftovers succeeded, so that an empty list can be trusted.
        uninstall_leftovers_checked: ObservedFlag,
        /// What the uninstall left behind, each as `settings: …`, `hooks: …` or `file: …`.
        uninstall_leftovers: Vec<String>,
    }
}

/// Parses the saved text of `key` into `field`. An empty text means "not recorded", and leaves the
/// field as it is.
fn load_field<T: MetaValue>(field: &mut T, key: &str, text: &str) -> Result<()> {
    if text.is_empty() {
        return Ok(());
    }
    let Some(value) = T::from_saved_text(text) else {
        return Err(UserError::new(format!("`{key}` cannot be {text:?}")));
    };
    *field = value;
    Ok(())
}

impl RunMeta {
    /// Parses the text of `meta.json`. A JSON boolean or number is read as if it were a string.
    /// Fails on any value that does not fit its field's type, so that damage never reads as clean.
    pub fn parse(json: &str) -> Result<Self> {
        let values_by_key: BTreeMap<String, Value> = serde_json::from_str(json)
            .map_err(|error| UserError::new(format!("not a JSON object: {error}")))?;

        let mut meta = Self::default();
        for (key, value) in values_by_key {
            let text = match value {
                Value::String(text) => text,
                Value::Null => String::new(),
                other => other.to_string(),
            };
            meta.load_value(&key, text)?;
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

    /// Remembers the value in `saved` of each key that has since been filled in or changed, so that
    /// [`Self::to_strings`] can restore it.
    pub(super) fn remember_saved_values(&mut self, saved: &Self) {
        if self == saved {
            return;
        }
        let mut saved_strings = saved.current_strings();
        for (key, current_value) in self.current_strings() {
            let saved_value = saved_strings.remove(&key);
            if saved_value.as_ref() != Some(&current_value) {
                self.saved_values.insert(key, saved_value);
            }
        }
    }

    /// Returns the agent that ran, which is the default one unless the run names another.
    pub fn agent(&self) -> AgentName {
        self.setup.agent.unwrap_or_default()
    }

    /// Returns the agent's recorded version, whichever of the two keys it was saved under.
    pub fn agent_version(&self) -> Option<&String> {
        self.setup
            .other_agents_version
            .as_ref()
            .or(self.setup.default_agents_version.as_ref())
    }

    /// Returns the agent's name and version, and the stand-in that took its place, if any.
    pub fn agent_release(&self) -> AgentRelease {
        AgentRelease {
            name: self.agent(),
            version: self.agent_version().cloned(),
            stand_in_harness: self.setup.stand_in.clone(),
        }
    }

    /// Whether the run is of a snapshot scenario, and so has no agent and no log.
    pub fn is_snapshot(&self) -> bool {
        self.agent_release().is_snapshot()
    }

    /// Records which agent runs. In a stand-in run, prepared hook payloads take the agent's place,
    /// so no agent's name is recorded.
    pub fn set_agent(&mut self, release: AgentRelease) {
        self.setup.agent = release.stand_in_harness.is_none().then_some(release.name);
        self.setup.stand_in = release.stand_in_harness;
        if release.name.is_default() {
            self.setup.default_agents_version = release.version;
        } else {
            self.setup.other_agents_version = release.version;
        }
    }

    /// Returns how Beacon collected, which is the default mode unless the run names another.
    pub fn collection_mode(&self) -> CollectionMode {
        self.setup.via.unwrap_or_default()
    }

    /// Records a value that is meant for people and is never judged.
    pub fn set_note(&mut self, key: &str, value: impl ToString) {
        self.notes.insert(key.to_owned(), value.to_string());
    }
}

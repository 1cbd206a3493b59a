//! Scenario files and the files that are kept with them.
//!
//! A scenario is a YAML file that says what an agent is asked to do, and what Beacon must then have
//! logged. A suite is a set of scenarios, together with its known gaps (confirmed faults that do
//! not fail a run) and its mappings (declarations that Beacon logs something differently on
//! purpose). This module parses, validates and loads all of them. Start at [`Scenario`] and
//! [`ScenarioSuite`].

pub mod agent_file;
mod assertion;
pub mod check_report;
pub mod condition;
mod conversation;
mod definition;
mod entry;
mod expectation;
mod feature;
mod files;
mod gap;
pub mod gap_folder;
mod gap_folder_migration;
pub mod gap_instead;
pub mod gap_triage;
mod guest_layout;
mod inactive;
mod install;
pub mod known_gaps;
pub mod lenient;
pub mod mapping;
mod operation;
mod placeholder;
mod regex_budget;
mod script;
pub mod serve;
pub mod snapshot;
mod snapshot_files;
mod stand_in;
mod step_yaml;
mod suite;
mod suite_inputs;
mod suite_overrides;
mod suite_selection;
mod validate;
mod validate_absence;
mod validate_beacon;
mod validate_script;
mod validate_snapshot;
mod validator;
mod withheld;
pub mod yaml;

pub use assertion::{ScenarioAssertion, expectation_check_name};
pub use conversation::PromptExchange;
pub use definition::{Scenario, ScenarioPlatform, scenario_template};
pub use entry::{SHIPPED_SUFFIX, ScenarioEntry, without_shipped_suffix};
#[cfg(test)]
pub use entry::{ScenarioSource, shipped_entries};
pub use expectation::{EventExpectation, ModelRestriction};
pub use feature::AgentFeature;
pub use gap::{JudgeRule, KnownGap};
pub use guest_layout::{
    AGENT_HOME, AGENT_UID, EARLIER_BUILD_DIRECTORY, WORKDIR, absolute_guest_path,
    initial_git_branch,
};
pub use inactive::InactiveScenario;
pub use install::{CollectorServiceKind, DEFAULT_COLLECTOR_PORTS, InstallMode, InstallSettings};
pub use mapping::EventMapping;
pub use operation::{
    BeaconOperation, InstallDamage, LOG_PLACEHOLDER, OperationAccount, RepeatedInstallAction,
};
pub use placeholder::placeholder_names;
pub use script::{NativeToolCall, ResolvedScript, ScriptAction, ScriptCall, ScriptStep, all_calls};
pub use stand_in::{StandInPayloads, StandInSettings};
pub use suite::{GapsAndMappings, InvalidSuiteFile, ScenarioSuite};
pub use validate::is_safe_id;
pub use withheld::WithheldContent;

pub use crate::base::file::FileError;

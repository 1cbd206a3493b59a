//! Scenario files: what the agent is asked to do, and what Beacon must then have logged.

pub mod check_report;
pub mod condition;
mod conversation;
mod definition;
mod entry;
mod feature;
mod files;
mod gap;
pub mod gap_folder;
mod install;
pub mod known_gaps;
pub mod lenient;
pub mod mapping;
mod operation;
mod placeholder;
mod regex_budget;
mod script;
mod stand_in;
mod step_yaml;
mod suite;
mod validate;
mod validate_absence;
mod validate_beacon;
mod validate_script;
mod validator;
pub mod yaml;

pub use conversation::PromptExchange;
pub use definition::*;
pub use entry::ScenarioEntry;
#[cfg(test)]
pub use entry::ScenarioSource;
pub use gap::{JudgeRule, KnownGap};
pub use install::{
    AGENT_HOME, CollectorServiceKind, DEFAULT_COLLECTOR_PORTS, EARLIER_BUILD_DIRECTORY,
    InstallMode, InstallSettings,
};
pub use mapping::EventMapping;
pub use operation::{
    BeaconOperation, InstallDamage, LOG_PLACEHOLDER, OperationAccount, RepeatedInstallAction,
};
pub use script::{NativeToolCall, ResolvedScript, ScriptAction, ScriptCall, ScriptStep, all_calls};
pub use suite::{GapsAndMappings, InvalidSuiteFile, ScenarioSuite};
pub use validate::is_safe_id;

pub use crate::base::file::FileError;
pub use feature::AgentFeature;
pub use placeholder::{absolute_guest_path, placeholder_names as placeholders};
pub use stand_in::{StandInPayloads, StandInSettings};

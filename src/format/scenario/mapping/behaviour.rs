//! The conventions that are about something other than the events in Beacon's log.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Something that Beacon may do in more than one correct way. A run describes what Beacon did as a
/// set of values, and a mapping says which values to expect.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum BeaconBehaviour {
    /// How a hook changes what the agent does, such as `put words before the model`. The other
    /// words are `blocked it`, `stopped the agent`, `allowed it in the user's stead`, `held it for
    /// a question` and `changed the call`. Those fail on any build until a hand-written mapping
    /// declares them.
    HookEffect,
    /// The hooks that an install sets up for the agent, such as `PreToolUse for Bash|Edit`.
    InstalledHooks,
    /// The files and folders of an install with no service manager, each with its mode.
    InstalledFiles,
    /// The unit files of an install under systemd, each with its mode.
    InstalledUnits,
    /// What an install does about settings with a syntax error: `rewritten` or `refused`.
    BrokenSettings,
    /// The files that an uninstall leaves, other than logs and those that a known gap lists.
    FilesAfterUninstall,
    /// How Beacon's settings make an agent send its tokens, if it has a choice: `metrics`, `spans`.
    TokenSignal,
    /// Whether Beacon has the command that a `sync` step runs: `present`, or no value.
    SyncCommand,
    /// Whether a sync leaves out a whole kind of event: `no event of this kind`, or no value.
    SyncOmission,
    /// How the events that Splunk gets are labelled, and which fields they lack or add.
    SplunkDelivery,
    /// The same for Falcon, with values such as `sourcetype json` and `lacks event.id`.
    FalconDelivery,
}

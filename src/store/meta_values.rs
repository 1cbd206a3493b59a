//! Defines the types of the values in a run's `meta.json`, and converts them to and from the
//! strings that the file holds. The *guest* is the disposable machine in which a run takes place,
//! and the *host* is the machine that runs this tool.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// A yes-or-no observation that the run may not have made.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ObservedFlag {
    Yes,
    No,
    /// Nothing was recorded, for example because the run ended before that check.
    #[default]
    Unknown,
}

impl From<bool> for ObservedFlag {
    fn from(observed: bool) -> Self {
        if observed { Self::Yes } else { Self::No }
    }
}

impl From<Option<bool>> for ObservedFlag {
    fn from(observed: Option<bool>) -> Self {
        observed.map_or(Self::Unknown, Self::from)
    }
}

/// How far a run got. `Running` is written first, so a killed run never reads as finished.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum RunState {
    /// The run is in progress, or its process was killed.
    Running,
    /// The run reached its end, whether or not it passes.
    Finished,
    /// The scenario could not be run. The `error` key says why.
    Aborted,
    /// The run was asked to stop before its end.
    Interrupted,
}

/// Which model decides the agent's steps. The variants' comments are shown in `--help`.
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

/// Where the API key for a run's model came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "kebab-case")]
pub enum CredentialSource {
    /// A secret stored with the service that provides the guest. This tool never holds the key.
    ProviderSecret,
    /// The output of a command that the user named.
    Command,
    /// An environment variable.
    Env,
    /// The run used the scripted model (our local imitation of the model's API), so there was no
    /// real key.
    None,
}

/// Whether the tap, which records the telemetry that the agent sends, was switched on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum TapState {
    On,
    Off,
}

/// How the tap recorded the telemetry that the agent sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum TapMethod {
    /// The tap read the packets on the guest's loopback, which no program there can notice.
    Packets,
    /// The agent's gRPC went through a proxy, because the guest allows no packet capture.
    Proxy,
}

/// The result of comparing the host's files and services before and after a run, which shows
/// whether anything escaped from the guest.
///
/// The Go version of this tool also reads these values, so the saved texts of the first three
/// variants must not change.
#[derive(Clone, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
pub enum HostGuardResult {
    /// Neither the files nor the services changed.
    #[strum(serialize = "host state unchanged")]
    Clean,
    /// The files did not change, but the services could not be checked.
    #[strum(serialize = "files unchanged; service probe unavailable, so services are unverified")]
    Partial,
    /// Nothing was compared, because a disposable host served as the guest.
    #[strum(
        serialize = "guest is this machine; isolation rests on it being disposable rather than on a comparison"
    )]
    Ephemeral,
    /// The host changed in the way described. Any unrecognised text is read as this variant.
    #[strum(default)]
    Changed(String),
}

/// A type that can be saved as one string value of `meta.json`.
pub(super) trait MetaValue: Sized {
    /// Parses a saved string that is not empty. Returns `None` if it is not valid for this type.
    fn from_saved_text(text: &str) -> Option<Self>;

    /// Returns the string to save, or `None` if nothing was recorded and the key is left out.
    fn to_saved_text(&self) -> Option<String>;
}

impl<T: FromStr + ToString> MetaValue for Option<T> {
    fn from_saved_text(text: &str) -> Option<Self> {
        let value = text.parse().ok()?;
        Some(Some(value))
    }

    fn to_saved_text(&self) -> Option<String> {
        self.as_ref().map(T::to_string)
    }
}

impl MetaValue for ObservedFlag {
    fn from_saved_text(text: &str) -> Option<Self> {
        text.parse::<bool>().ok().map(Self::from)
    }

    fn to_saved_text(&self) -> Option<String> {
        match self {
            Self::Yes => Some("true".to_owned()),
            Self::No => Some("false".to_owned()),
            Self::Unknown => None,
        }
    }
}

/// A list is saved as one string, with an item on each line.
impl MetaValue for Vec<String> {
    fn from_saved_text(text: &str) -> Option<Self> {
        Some(text.lines().map(str::to_owned).collect())
    }

    fn to_saved_text(&self) -> Option<String> {
        (!self.is_empty()).then(|| self.join("\n"))
    }
}

//! Reads and updates `config.yaml` in the user's config directory, which holds their defaults for
//! the common flags and their settings for the dashboard.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use serde::Deserialize;

use super::choices::{CollectionModeChoice, RunChoices};
use crate::agent::{AgentChoice, AgentVersion};
use crate::base::app_directories::AppDirectories;
use crate::base::error::Result;
use crate::base::file::read_text;
use crate::base::user_file;
use crate::beacon::origin::BeaconChoice;
use crate::format::record::ProviderKind;
use crate::format::scenario::{FileError, lenient, yaml};
use crate::store::meta::ModelKind;

const INVALID_AMOUNT_MESSAGE: &str = "give an amount of dollars above 0, such as 2.50";

/// A finite amount of US dollars above zero.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "f64")]
pub struct DollarAmount(pub f64);

impl TryFrom<f64> for DollarAmount {
    type Error = &'static str;

    fn try_from(amount: f64) -> Result<Self, Self::Error> {
        if amount.is_finite() && amount > 0.0 {
            Ok(Self(amount))
        } else {
            Err(INVALID_AMOUNT_MESSAGE)
        }
    }
}

/// Parses an amount with or without a leading `$`.
impl FromStr for DollarAmount {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.trim_start_matches('$').parse::<f64>() {
            Ok(amount) => Self::try_from(amount),
            Err(_) => Err(INVALID_AMOUNT_MESSAGE),
        }
    }
}

/// The keyboard keys that are bound to a dashboard command. The file gives one key or a list.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
pub struct ConfiguredKeyList(#[serde(deserialize_with = "lenient::list")] pub Vec<String>);

/// The content of the user's config file. Unless its comment says otherwise, each field is the
/// default for the flag of the same name.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(
    default,
    deny_unknown_fields,
    expecting = "settings, such as `jobs: 4`"
)]
pub struct UserConfigFile {
    provider: Option<ProviderKind>,
    model: Option<ModelKind>,
    beacon: Option<BeaconChoice>,
    #[serde(deserialize_with = "lenient::list")]
    claude_version: Vec<AgentVersion>,
    #[serde(deserialize_with = "lenient::list")]
    agent: Vec<AgentChoice>,
    /// The collection modes, which say how Beacon is run: under `beacon ci exec`, or installed.
    #[serde(deserialize_with = "lenient::list")]
    via: Vec<CollectionModeChoice>,
    image: Option<String>,
    modal_secret: Option<String>,
    api_key_command: Option<String>,
    /// The command that builds Beacon's collector. It is run by `sh` at the root of the checkout.
    collector_build_command: Option<String>,
    /// The folder that holds the scenarios.
    pub suite: Option<PathBuf>,
    /// The folder in which runs are saved.
    pub out: Option<PathBuf>,
    /// The most runs that may be under way at once.
    pub jobs: Option<NonZeroUsize>,
    /// The most that one batch may cost.
    pub max_cost: Option<DollarAmount>,
    /// How many times an inconclusive run is tried again.
    pub retry_inconclusive: Option<u8>,
    /// The name or file of the dashboard's theme.
    pub theme: Option<String>,
    /// Whether the dashboard captures the mouse.
    #[serde(deserialize_with = "lenient::flag")]
    pub mouse: bool,
    /// The user's own key bindings for the dashboard, by command name.
    pub keys: BTreeMap<String, ConfiguredKeyList>,
}

impl UserConfigFile {
    /// Returns the path of the config file, which need not exist. It is `config.yaml`, unless only
    /// `config.yml` exists.
    pub fn path(directories: &AppDirectories) -> PathBuf {
        let yaml_path = directories.config.join("config.yaml");
        let yml_path = directories.config.join("config.yml");
        if !is_present(&yaml_path) && is_present(&yml_path) {
            yml_path
        } else {
            yaml_path
        }
    }

    /// Loads the config file, and expands a leading `~` in its folders. A missing file is the same
    /// as an empty one.
    pub fn load(directories: &AppDirectories) -> Result<Self> {
        let path = Self::path(directories);
        if !is_present(&path) {
            return Ok(Self::default());
        }

        let mut config = Self::parse(&path, &read_text(&path)?)?;
        for setting in [&mut config.suite, &mut config.out] {
            if let Some(folder) = setting
                && folder.starts_with("~")
            {
                *folder = directories.expand_path(folder);
            }
        }
        Ok(config)
    }

    /// Saves `command` as the `collector_build_command` on the last line of the config file, and
    /// removes any earlier line for it. The other settings stay as they are. Fails, without
    /// writing, if the result is not valid.
    pub fn save_collector_command(command: &str, directories: &AppDirectories) -> Result<()> {
        const KEY: &str = "collector_build_command:";
        let path = Self::path(directories);
        // A JSON string is also a valid YAML string, and always fits on one line.
        let new_line = format!("{KEY} {}", serde_json::Value::from(command));

        user_file::edit(&path, |old_text| {
            let mut new_text = String::new();
            for line in old_text.lines().filter(|line| !line.starts_with(KEY)) {
                new_text += &format!("{line}\n");
            }
            new_text += &format!("{new_line}\n");

            Self::parse(&path, &new_text)
                .map_err(|error| error.with_fix(format!("add this by hand: {new_line}")))?;
            Ok(new_text)
        })
    }

    /// Parses and validates the text of a config file. `path` is used only in errors.
    fn parse(path: &Path, text: &str) -> Result<Self, FileError> {
        let has_no_settings = text
            .lines()
            .map(str::trim)
            .all(|line| line.is_empty() || line.starts_with('#') || line == "---");
        if has_no_settings {
            return Ok(Self::default());
        }

        let config: Self = yaml::parse(path, text)?;
        let has_local_provider = config
            .provider
            .is_some_and(|provider| provider != ProviderKind::Modal);
        if has_local_provider && config.modal_secret.is_some() {
            let error = FileError::new(
                path,
                yaml::line_of_key(text, "modal_secret"),
                "`modal_secret` works only with `provider: modal`",
            );
            return Err(error.with_fix("remove one of the two"));
        }
        Ok(config)
    }

    /// Returns the run choices that the file makes. A blank text counts as unset.
    pub fn to_choices(&self) -> RunChoices {
        let non_blank = |text: &Option<String>| text.clone().filter(|text| !text.trim().is_empty());
        RunChoices {
            provider: self.provider,
            model: self.model,
            beacon: self.beacon.clone(),
            agents: self.agent.clone(),
            agent_versions: self.claude_version.clone(),
            modes: CollectionModeChoice::to_modes(&self.via),
            image: non_blank(&self.image),
            modal_secret: non_blank(&self.modal_secret),
            api_key_command: non_blank(&self.api_key_command),
            collector_build_command: non_blank(&self.collector_build_command),
            ..RunChoices::default()
        }
    }
}

/// Whether anything is at `path`. A broken symbolic link counts, so that it is reported as an
/// unreadable file instead of being ignored.
fn is_present(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

//! `config.yaml` in the user's config directory: their own defaults for the usual flags.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::agent::{AgentChoice, AgentVersion};
use crate::base::app_directories::AppDirectories;
use crate::base::error::Result;
use crate::base::file::read_text;
use crate::base::user_file;
use crate::beacon::origin::BeaconChoice;
use crate::engine::settings::choices::{CollectionModeChoice, RunChoices};
use crate::format::record::ProviderKind;
use crate::format::scenario::{FileError, lenient, yaml};
use crate::store::meta::ModelKind;

/// An amount of US dollars above zero.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "f64")]
pub struct DollarAmount(pub f64);

impl TryFrom<f64> for DollarAmount {
    type Error = &'static str;

    fn try_from(amount: f64) -> Result<Self, Self::Error> {
        (amount.is_finite() && amount > 0.0)
            .then_some(Self(amount))
            .ok_or("give an amount of dollars above 0, such as 2.50")
    }
}

impl std::str::FromStr for DollarAmount {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.trim_start_matches('$')
            .parse()
            .unwrap_or(0.0)
            .try_into()
    }
}

/// One key, or a list of them.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
pub struct ConfiguredKeyList(#[serde(deserialize_with = "lenient::list")] pub Vec<String>);

/// The user's own defaults.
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
    #[serde(deserialize_with = "lenient::list")]
    via: Vec<CollectionModeChoice>,
    image: Option<String>,
    modal_secret: Option<String>,
    api_key_command: Option<String>,
    /// Run by `sh` at the root of the checkout.
    collector_build_command: Option<String>,
    pub suite: Option<PathBuf>,
    pub out: Option<PathBuf>,
    pub jobs: Option<NonZeroUsize>,
    pub max_cost: Option<DollarAmount>,
    pub retry_inconclusive: Option<u8>,
    pub theme: Option<String>,
    /// The dashboard takes the mouse.
    #[serde(deserialize_with = "lenient::flag")]
    pub mouse: bool,
    /// Other keys for the dashboard's commands, by the commands' names.
    pub keys: BTreeMap<String, ConfiguredKeyList>,
}

impl UserConfigFile {
    /// Where the file is, or would be.
    pub fn path(places: &AppDirectories) -> PathBuf {
        let [usual, other] = ["config.yaml", "config.yml"].map(|name| places.config.join(name));
        if usual.symlink_metadata().is_err() && other.symlink_metadata().is_ok() {
            other
        } else {
            usual
        }
    }

    /// Saves the command in a line of its own, and leaves the rest of the file as it is.
    pub fn save_collector_command(command: &str, places: &AppDirectories) -> Result<()> {
        const KEY: &str = "collector_build_command:";
        let path = Self::path(places);
        let line = format!("{KEY} {}", serde_json::Value::from(command));
        user_file::edit(&path, |earlier| {
            let lines = earlier
                .lines()
                .filter(|other| !other.starts_with(KEY))
                .chain([line.as_str()]);
            let text: String = lines.map(|line| format!("{line}\n")).collect();
            Self::parse(&path, &text)
                .map_err(|flaw| flaw.with_fix(format!("add this by hand: {line}")))?;
            Ok(text)
        })
    }

    pub fn load(places: &AppDirectories) -> Result<Self> {
        let path = Self::path(places);
        if path.symlink_metadata().is_err() {
            return Ok(Self::default());
        }
        let mut config = Self::parse(&path, &read_text(&path)?)?;
        for folder in [&mut config.suite, &mut config.out]
            .into_iter()
            .flatten()
            .filter(|folder| folder.starts_with("~"))
        {
            *folder = places.expand_path(folder);
        }
        Ok(config)
    }

    fn parse(path: &Path, text: &str) -> Result<Self, FileError> {
        if text
            .lines()
            .map(str::trim)
            .all(|line| line.is_empty() || line.starts_with('#') || line == "---")
        {
            return Ok(Self::default());
        }
        let config: Self = yaml::parse(path, text)?;
        if config.modal_secret.is_some()
            && config
                .provider
                .is_some_and(|provider| provider != ProviderKind::Modal)
        {
            let flaw = FileError::new(
                path,
                yaml::line_of_key(text, "modal_secret"),
                "`modal_secret` works only with `provider: modal`",
            );
            return Err(flaw.with_fix("remove one of the two"));
        }
        Ok(config)
    }

    pub fn to_choices(&self) -> RunChoices {
        let filled = |text: &Option<String>| text.clone().filter(|text| !text.trim().is_empty());
        RunChoices {
            provider: self.provider,
            model: self.model,
            beacon: self.beacon.clone(),
            agents: self.agent.clone(),
            agent_versions: self.claude_version.clone(),
            modes: CollectionModeChoice::to_modes(&self.via),
            image: filled(&self.image),
            modal_secret: filled(&self.modal_secret),
            api_key_command: filled(&self.api_key_command),
            collector_build_command: filled(&self.collector_build_command),
            ..RunChoices::default()
        }
    }
}

//! What the flags and the config file say. The dashboard reads it again whenever that file is saved.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::keys::Keymap;
use super::styling::Theme;
use crate::base::error::Result;
use crate::engine::settings::batch_options::BatchOptions;
use crate::engine::settings::config::{ConfiguredKeyList, UserConfigFile};
use crate::engine::settings::environment::RunEnvironment;

/// As it is written.
pub struct DashboardLaunchConfig {
    pub environment: RunEnvironment,
    pub options: BatchOptions,
    pub theme: Option<String>,
    pub mouse: bool,
    pub keys: BTreeMap<String, ConfiguredKeyList>,
}

/// Reads the config file, under the flags that the dashboard was started with.
pub type LaunchConfigLoader = Arc<dyn Fn() -> Result<DashboardLaunchConfig> + Send + Sync>;

/// Ready to use.
pub struct DashboardSettings {
    pub environment: RunEnvironment,
    pub options: BatchOptions,
    pub theme: Theme,
    pub mouse: bool,
    pub keymap: Keymap,
}

impl DashboardSettings {
    pub fn load(launch: &LaunchConfigLoader) -> Result<Self> {
        let DashboardLaunchConfig {
            environment,
            options,
            theme,
            mouse,
            keys,
        } = launch()?;
        let colourless = std::env::var("NO_COLOR").is_ok_and(|value| !value.is_empty());
        let theme = theme.as_deref().unwrap_or(if colourless {
            Theme::NO_COLOUR
        } else {
            Theme::DEFAULT
        });
        let in_config = format!(
            "under `keys` in {}",
            UserConfigFile::path(&environment.directories).display()
        );
        let keys =
            Keymap::with_overrides(&keys).map_err(|problem| problem.with_context(in_config))?;
        Ok(Self {
            theme: Theme::find(theme, &environment.directories)?,
            environment,
            options,
            mouse,
            keymap: keys,
        })
    }
}

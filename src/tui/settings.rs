//! The dashboard's settings, which come from the command-line flags and the user's config file.
//! They are loaded at startup, and again whenever that file is saved.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::keys::Keymap;
use super::styling::Theme;
use crate::base::error::Result;
use crate::engine::settings::batch_options::BatchOptions;
use crate::engine::settings::config::{ConfiguredKeyList, UserConfigFile};
use crate::engine::settings::environment::RunEnvironment;

/// The settings as the user wrote them, before the theme is loaded and the keys are checked.
pub struct DashboardLaunchConfig {
    pub environment: RunEnvironment,
    pub options: BatchOptions,
    /// The theme that the user asked for, or `None` for the default.
    pub theme: Option<String>,
    /// Whether the dashboard responds to the mouse.
    pub mouse: bool,
    /// The user's own key bindings, by command name, such as `work.build-and-run`.
    pub keys: BTreeMap<String, ConfiguredKeyList>,
}

/// A function that reads the config file, and then overrides it with the flags that the dashboard
/// was started with. It is called again for each reload.
pub type LaunchConfigLoader = Arc<dyn Fn() -> Result<DashboardLaunchConfig> + Send + Sync>;

/// The settings in the form that the dashboard uses, with the theme loaded and the keymap built.
pub struct DashboardSettings {
    pub environment: RunEnvironment,
    pub options: BatchOptions,
    pub theme: Theme,
    /// Whether the dashboard responds to the mouse.
    pub mouse: bool,
    pub keymap: Keymap,
}

impl DashboardSettings {
    /// Reads the settings from disk. Fails if the config, a key binding or the theme is invalid.
    pub fn load(config_loader: &LaunchConfigLoader) -> Result<Self> {
        let config = config_loader()?;
        let directories = &config.environment.directories;

        let keymap = Keymap::with_overrides(&config.keys).map_err(|error| {
            let config_path = UserConfigFile::path(directories);
            error.with_context(format!("under `keys` in {}", config_path.display()))
        })?;
        let theme_name = config.theme.as_deref().unwrap_or(default_theme_name());
        let theme = Theme::find(theme_name, directories)?;

        Ok(Self {
            environment: config.environment,
            options: config.options,
            theme,
            mouse: config.mouse,
            keymap,
        })
    }
}

/// Returns the theme for a user who has named none, honouring the `NO_COLOR` convention.
fn default_theme_name() -> &'static str {
    if std::env::var("NO_COLOR").is_ok_and(|value| !value.is_empty()) {
        Theme::NO_COLOUR
    } else {
        Theme::DEFAULT
    }
}

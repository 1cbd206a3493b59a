//! What the flags and the config file say. The dashboard reads it again whenever that file is saved.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::keys::Keymap;
use super::look::Theme;
use crate::base::problem::Result;
use crate::engine::doctor::Environment;
use crate::engine::runner::Options;
use crate::engine::settings::config::{Config, Keys};

/// As it is written.
pub struct Launch {
    pub environment: Environment,
    pub options: Options,
    pub theme: Option<String>,
    pub mouse: bool,
    pub keys: BTreeMap<String, Keys>,
}

/// Reads the config file, under the flags that the dashboard was started with.
pub type ReadLaunch = Arc<dyn Fn() -> Result<Launch> + Send + Sync>;

/// Ready to use.
pub struct Settings {
    pub environment: Environment,
    pub options: Options,
    pub theme: Theme,
    pub mouse: bool,
    pub keys: Keymap,
}

impl Settings {
    pub fn read(launch: &ReadLaunch) -> Result<Self> {
        let Launch {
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
            Config::path(&environment.places).display()
        );
        let keys = Keymap::with(&keys).map_err(|problem| problem.during(in_config))?;
        Ok(Self {
            theme: Theme::find(theme, &environment.places)?,
            environment,
            options,
            mouse,
            keys,
        })
    }
}

//! Locates the directories that this program uses: the working directory, the Beacon checkout
//! around it, and the user's cache, config and data directories.

use std::path::{Path, PathBuf};

use crate::base::error::{ErrorContext, Result, UserError};

/// The name of this program's folder in the user's cache, config and data directories.
const APP_FOLDER_NAME: &str = "beacon-sandbox";
/// The folder of a Beacon checkout that holds the Go version of this tool, and its scenarios.
const GO_TOOL_FOLDER_NAME: &str = "beacon-sandbox";

/// The directories that a command works with.
#[derive(Clone, Debug)]
pub struct AppDirectories {
    /// The working directory.
    pub cwd: PathBuf,
    /// The user's home directory.
    pub home: PathBuf,
    /// The root of the Beacon checkout that contains the working directory, if there is one.
    pub checkout: Option<PathBuf>,
    /// This program's folder for downloads and copies of builds. `BEACON_SANDBOX_CACHE` sets it.
    pub cache: PathBuf,
    /// This program's folder for the user's settings.
    pub config: PathBuf,
    /// This program's folder for saved runs and the dashboard's log.
    pub data: PathBuf,
}

/// Returns whether `folder` is the root of a checkout of Beacon's source.
pub fn is_checkout(folder: &Path) -> bool {
    folder.join("cli/beacon/go.mod").is_file()
}

impl AppDirectories {
    /// Determines the directories from the working directory and the environment.
    pub fn discover() -> Result<Self> {
        let cwd = std::env::current_dir().context("cannot read the working directory")?;
        let Some(user_directories) = directories::BaseDirs::new() else {
            return Err(UserError::new("cannot find your home directory").with_fix("set HOME"));
        };

        let checkout = cwd
            .ancestors()
            .find(|folder| is_checkout(folder))
            .map(Path::to_owned);
        let cache = match std::env::var_os("BEACON_SANDBOX_CACHE") {
            Some(folder) => PathBuf::from(folder),
            None => user_directories.cache_dir().join(APP_FOLDER_NAME),
        };
        Ok(Self {
            cwd,
            home: user_directories.home_dir().to_owned(),
            checkout,
            cache,
            config: user_directories.config_dir().join(APP_FOLDER_NAME),
            data: user_directories.data_dir().join(APP_FOLDER_NAME),
        })
    }

    /// Returns the folder in which runs are saved when `--out` is not given. It is `./runs` if that
    /// exists or if the working directory is the Go version's folder. Otherwise it is in the user's
    /// data directory.
    pub fn default_runs_dir(&self) -> PathBuf {
        let local_runs = self.cwd.join("runs");
        let is_in_go_tool_folder = self
            .checkout
            .as_ref()
            .is_some_and(|root| root.join(GO_TOOL_FOLDER_NAME) == self.cwd);
        if local_runs.is_dir() || is_in_go_tool_folder {
            local_runs
        } else {
            self.data.join("runs")
        }
    }

    /// Returns the existing folders whose scenarios are added to the built-in ones when `--suite`
    /// is not given. A later folder takes precedence over an earlier one.
    pub fn scenario_folders(&self) -> Vec<PathBuf> {
        let mut folders: Vec<PathBuf> = self
            .possible_scenario_folders()
            .filter(|folder| folder.is_dir())
            .collect();
        // The two are the same folder if the working directory is the Go version's folder.
        folders.dedup();
        folders
    }

    /// Returns every folder that [`Self::scenario_folders`] considers, whether or not it exists.
    pub fn possible_scenario_folders(&self) -> impl Iterator<Item = PathBuf> {
        let mut folders = Vec::new();
        if let Some(root) = &self.checkout {
            folders.push(root.join(GO_TOOL_FOLDER_NAME).join("scenarios"));
        }
        folders.push(self.cwd.join("scenarios"));
        folders.into_iter()
    }

    /// Returns the absolute form of a path that no shell has expanded. A leading `~` means the home
    /// directory, and a relative path starts at the working directory. This undoes
    /// [`Self::abbreviate_path`].
    pub fn expand_path(&self, path: &Path) -> PathBuf {
        match path.strip_prefix("~") {
            Ok(relative_to_home) => self.home.join(relative_to_home),
            Err(_) => self.cwd.join(path),
        }
    }

    /// Formats a path as a person would type it: relative to the working directory if it is below
    /// that, starting with `~` if it is in the home directory, and otherwise in full.
    pub fn abbreviate_path(&self, path: &Path) -> String {
        if let Ok(relative_to_cwd) = path.strip_prefix(&self.cwd)
            && relative_to_cwd != Path::new("")
        {
            return relative_to_cwd.display().to_string();
        }
        if let Ok(relative_to_home) = path.strip_prefix(&self.home) {
            return Path::new("~").join(relative_to_home).display().to_string();
        }
        path.display().to_string()
    }
}

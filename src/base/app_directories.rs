//! Where files live: the surrounding checkout, the user's folders, and the defaults that follow.

use std::path::{Path, PathBuf};

use crate::base::error::{ErrorContext, Result, UserError};

/// The folders that a command works with.
#[derive(Clone, Debug)]
pub struct AppDirectories {
    pub cwd: PathBuf,
    pub home: PathBuf,
    /// The Beacon checkout around the working directory.
    pub checkout: Option<PathBuf>,
    pub cache: PathBuf,
    pub config: PathBuf,
    pub data: PathBuf,
}

pub fn is_checkout(folder: &Path) -> bool {
    folder.join("cli/beacon/go.mod").is_file()
}

impl AppDirectories {
    pub fn discover() -> Result<Self> {
        let cwd = std::env::current_dir().context("cannot read the working directory")?;
        let user = directories::BaseDirs::new().ok_or_else(|| {
            UserError::new("cannot find your home directory").with_fix("set HOME")
        })?;
        let ours = |base: &Path| base.join("beacon-sandbox");
        Ok(Self {
            checkout: cwd
                .ancestors()
                .find(|folder| is_checkout(folder))
                .map(Path::to_owned),
            cwd,
            home: user.home_dir().to_owned(),
            cache: std::env::var_os("BEACON_SANDBOX_CACHE")
                .map_or_else(|| ours(user.cache_dir()), PathBuf::from),
            config: ours(user.config_dir()),
            data: ours(user.data_dir()),
        })
    }

    /// Where runs go without `--out`.
    pub fn default_runs_dir(&self) -> PathBuf {
        let beside = self.cwd.join("runs");
        let in_go_tool_folder = self
            .checkout
            .as_ref()
            .is_some_and(|root| root.join("beacon-sandbox") == self.cwd);
        if beside.is_dir() || in_go_tool_folder {
            beside
        } else {
            self.data.join("runs")
        }
    }

    /// The folders whose scenarios join the shipped ones without `--suite`; a later one wins.
    pub fn scenario_folders(&self) -> Vec<PathBuf> {
        let mut folders: Vec<PathBuf> = self
            .possible_scenario_folders()
            .filter(|folder| folder.is_dir())
            .collect();
        folders.dedup();
        folders
    }

    /// Those, and the ones that would count if they were there.
    pub fn possible_scenario_folders(&self) -> impl Iterator<Item = PathBuf> {
        let of_checkout = self
            .checkout
            .iter()
            .map(|root| root.join("beacon-sandbox/scenarios"));
        of_checkout.chain([self.cwd.join("scenarios")])
    }

    /// The reverse of [`Self::short`], for paths that no shell has expanded.
    pub fn expand_path(&self, path: &Path) -> PathBuf {
        path.strip_prefix("~")
            .map_or_else(|_| self.cwd.join(path), |inside| self.home.join(inside))
    }

    /// A path as people write it: relative to the working directory, or starting with `~`.
    pub fn abbreviate_path(&self, path: &Path) -> String {
        match (path.strip_prefix(&self.cwd), path.strip_prefix(&self.home)) {
            (Ok(inside), _) if inside != Path::new("") => inside.display().to_string(),
            (_, Ok(inside)) => Path::new("~").join(inside).display().to_string(),
            _ => path.display().to_string(),
        }
    }
}

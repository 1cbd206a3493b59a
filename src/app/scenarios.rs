//! Writing scenario files: a new one, one drafted from a run, or a copy of a shipped one. None overwrites a file.

use std::io::Write;
use std::path::{Path, PathBuf};

use super::draft::draft;
use super::verify::Verifier;
use crate::base::places::Places;
use crate::base::problem::{Advise, Context, Problem, Result};
use crate::judge::Options;
use crate::scenario::{Suite, is_safe_id, template};

/// Writes the template, or a draft from a saved run. Without a `folder` it goes where `run` will find it.
pub fn create(id: &str, from: Option<&Path>, folder: Option<&Path>, places: &Places) -> Result<PathBuf> {
    if !is_safe_id(id) {
        return Err(Problem::new(format!("{id:?} is no safe file name")).fix("use letters, digits, `.`, `_` and `-`"));
    }
    let usual = || places.scenario_folders().pop().unwrap_or_else(|| places.cwd.join("scenarios"));
    let folder = folder.map_or_else(usual, Path::to_owned);
    if let Some(taken) = Suite::load(places, Some(&folder)).unwrap_or_default().get(id) {
        let what = format!("{} already has the id `{id}`", taken.source.label(places));
        return Err(Problem::new(what).fix("choose another id"));
    }
    let text = match from {
        Some(run) => draft(&Verifier::new(places, None, Options::default())?, run, id)?,
        None => template(id),
    };
    write_new(&folder, id, &text)
}

/// The file of a scenario. A shipped one is first copied to ./scenarios, where it stands in for itself.
pub fn own_file(suite: &Suite, id: &str, places: &Places) -> Result<PathBuf> {
    let entry = suite.find(id)?;
    entry
        .source
        .path()
        .map_or_else(|| write_new(&places.cwd.join("scenarios"), id, &entry.text), |path| Ok(path.to_owned()))
}

fn write_new(folder: &Path, id: &str, text: &str) -> Result<PathBuf> {
    let path = folder.join(format!("{id}.yaml"));
    let written =
        std::fs::create_dir_all(folder).and_then(|()| std::fs::File::create_new(&path)?.write_all(text.as_bytes()));
    written
        .context(format!("cannot create {}", path.display()))
        .advise("move that file, or make its folder writable")?;
    Ok(path)
}

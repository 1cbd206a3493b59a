//! Remembers which lines of Beacon each run reached, whichever commit it was measured on.
//!
//! A line is known by its declaration and by a hash of its text, so it is found again after the code
//! around it has moved. This program comes with an index of the shipped scenarios. Each batch with
//! coverage updates a copy of that in the cache.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::run_numbers::RunNumbers;
use crate::agent::AgentName;
use crate::base::app_directories::AppDirectories;
use crate::base::cache;
use crate::engine::settings::batch_options::RunCombination;
use crate::format::coverage::{GoDeclaration, GoSourceFile, SourceLine};
use crate::format::record::CollectionMode;
use crate::format::scenario::without_shipped_suffix;
use crate::store::JudgedRun;

const SHIPPED_INDEX: &str = include_str!("shipped_reach.json");

/// How many digits of a hash identify a line within its declaration.
const LINE_KEY_LENGTH: usize = 5;

/// The key of a function's first line, which stays the same when its signature changes.
pub(super) const ENTRY_KEY: &str = "entry";

/// A scenario that was measured with one agent in one collection mode.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct MeasuredRun {
    scenario: String,
    agent: AgentName,
    via: CollectionMode,
    /// How long it took, rounded up.
    pub seconds: u64,
}

/// Which runs reach each line of Beacon.
#[derive(Debug, Default)]
pub struct ReachIndex {
    /// A run's number is its position here.
    pub(super) runs: Vec<MeasuredRun>,
    /// The distinct sets of runs. Many lines are reached by the same runs.
    sets: Vec<RunNumbers>,
    /// For each declaration, the position in `sets` for each of its lines. A function that no run
    /// enters has only its first line.
    declarations: BTreeMap<String, BTreeMap<String, usize>>,
}

/// The index as it is saved. For each declaration, it lists the keys of the lines under their set.
#[derive(Serialize, Deserialize)]
struct SavedReachIndex {
    runs: Vec<MeasuredRun>,
    sets: Vec<RunNumbers>,
    declarations: BTreeMap<String, BTreeMap<usize, String>>,
}

impl From<SavedReachIndex> for ReachIndex {
    fn from(saved: SavedReachIndex) -> Self {
        let mut declarations: BTreeMap<String, BTreeMap<String, usize>> = BTreeMap::new();
        for (name, keys_by_set) in saved.declarations {
            let lines = declarations.entry(name).or_default();
            for (set, keys) in keys_by_set {
                lines.extend(keys.split(' ').map(|key| (key.to_owned(), set)));
            }
        }
        Self {
            runs: saved.runs,
            sets: saved.sets,
            declarations,
        }
    }
}

impl ReachIndex {
    /// Returns the index in the cache, or the shipped one if nothing has been measured yet.
    pub fn load(directories: &AppDirectories) -> Self {
        match cache::read_cached_json::<SavedReachIndex>(&cache_path(directories)) {
            Some(saved) => saved.into(),
            None => Self::shipped(),
        }
    }

    pub(super) fn shipped() -> Self {
        // A unit test checks that the shipped index is valid.
        serde_json::from_str::<SavedReachIndex>(SHIPPED_INDEX)
            .map_or_else(|_| Self::default(), Self::from)
    }

    /// Writes the index to the cache, without the sets that no line has any longer. A failure is
    /// ignored, because it only makes later plans less exact.
    pub fn save(&self, directories: &AppDirectories) {
        let mut saved = SavedReachIndex {
            runs: self.runs.clone(),
            sets: Vec::new(),
            declarations: BTreeMap::new(),
        };
        let mut new_positions: BTreeMap<&RunNumbers, usize> = BTreeMap::new();
        for (name, lines) in &self.declarations {
            let keys_by_set = saved.declarations.entry(name.clone()).or_default();
            for (key, &position) in lines {
                let Some(set) = self.sets.get(position) else {
                    continue;
                };
                let new_position = *new_positions.entry(set).or_insert_with(|| {
                    saved.sets.push(set.clone());
                    saved.sets.len() - 1
                });
                keys_by_set
                    .entry(new_position)
                    .and_modify(|keys| *keys += &format!(" {key}"))
                    .or_insert_with(|| key.clone());
            }
        }
        let _ = cache::write_cached_json(&cache_path(directories), &saved);
    }

    /// Returns the number of a run, or `None` if it was never measured. A shipped scenario keeps its
    /// number when a checkout's namesake gives it a suffix.
    pub(super) fn number_of(&self, (scenario, agent, mode): &RunCombination) -> Option<u16> {
        let scenario = without_shipped_suffix(scenario);
        let position = self.runs.iter().position(|run| {
            (run.scenario.as_str(), run.agent, run.via) == (scenario, *agent, *mode)
        })?;
        u16::try_from(position).ok()
    }

    pub(super) fn all_runs(&self) -> RunNumbers {
        (0..=u16::MAX).take(self.runs.len()).collect()
    }

    /// Returns the runs that reach one line of a declaration, or `None` if the line is unknown.
    pub(super) fn runs_reaching(
        &self,
        declaration_key: &str,
        line_key: &str,
    ) -> Option<&RunNumbers> {
        self.sets
            .get(*self.declarations.get(declaration_key)?.get(line_key)?)
    }

    /// Returns the runs for each known line of the declarations whose key starts with `prefix`.
    pub(super) fn line_sets<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = &'a RunNumbers> {
        self.declarations
            .range(prefix.to_owned()..)
            .take_while(move |(key, _)| key.starts_with(prefix))
            .flat_map(|(_, lines)| lines.values())
            .filter_map(|position| self.sets.get(*position))
    }

    /// Sets the runs of the `measured` lines, which are listed by declaration.
    pub(super) fn replace_lines(
        &mut self,
        measured: BTreeMap<String, BTreeMap<String, RunNumbers>>,
    ) {
        for (name, mut lines) in measured {
            // The lines of a function's other versions stay, for a branch that starts from one of those.
            let known_lines = self.declarations.entry(name).or_default();
            if lines.get(ENTRY_KEY).is_some_and(RunNumbers::is_empty) {
                lines.retain(|key, _| key == ENTRY_KEY);
                known_lines.clear();
            }
            for (key, set) in lines {
                known_lines.insert(key, self.sets.len());
                self.sets.push(set);
            }
        }
    }

    /// Adds a run to the list unless it is there, notes how long it took, and returns its number.
    pub(super) fn add_run(&mut self, run: &JudgedRun) -> Option<u16> {
        let measured = MeasuredRun {
            scenario: without_shipped_suffix(&run.verdict.scenario).to_owned(),
            agent: run.meta.agent(),
            via: run.meta.collection_mode(),
            seconds: run.meta.run.duration_ms.unwrap_or(0).div_ceil(1000),
        };
        let combination = (measured.scenario.clone(), measured.agent, measured.via);
        match self.number_of(&combination) {
            Some(number) => self.runs[usize::from(number)] = measured,
            None => self.runs.push(measured),
        }
        self.number_of(&combination)
    }
}

/// The file is named after the shipped index, so that a new release starts from its own.
fn cache_path(directories: &AppDirectories) -> PathBuf {
    directories
        .cache
        .join("reach")
        .join(cache::sha256(SHIPPED_INDEX))
}

/// Returns the start of the keys of all declarations in the package of a line.
pub(super) fn package_prefix(place: SourceLine<'_>) -> String {
    format!("{}:", place.package())
}

/// Returns a declaration's key, which stays the same if it moves to another file of its package.
pub(super) fn declaration_key(place: SourceLine<'_>, declaration: &GoDeclaration) -> String {
    let mut key = format!("{}{}()", package_prefix(place), declaration.full_name);
    // Each file of a package may have an `init` of its own.
    if declaration.identifier == "init" {
        key += place.path.rsplit('/').next().unwrap_or_default();
    }
    key
}

/// Returns a line's key within its declaration. The line that opens its block is part of that,
/// because many blocks hold the same statement, such as `return err`.
pub(super) fn line_key(file: &GoSourceFile, line: usize, declaration: &GoDeclaration) -> String {
    if line == declaration.first_line && declaration.is_function() {
        return ENTRY_KEY.to_owned();
    }
    let opener = file
        .lines_leading_to(line)
        .find(|earlier| {
            file.indent(*earlier) < file.indent(line) && *earlier != declaration.first_line
        })
        .map_or("", |opener| file.line_text(opener));
    let mut key = cache::sha256(format!(
        "{}\n{}",
        opener.trim(),
        file.line_text(line).trim()
    ));
    key.truncate(LINE_KEY_LENGTH);
    key
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shipped_index_knows_every_shipped_scenario() {
        let index = ReachIndex::shipped();
        for entry in crate::format::scenario::shipped_entries() {
            let id = entry.unwrap().scenario.id;
            assert!(index.runs.iter().any(|run| run.scenario == id), "{id}");
        }
    }
}

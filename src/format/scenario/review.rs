//! Everything that `check` has to say about a set of files.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::Rule;
use super::entry::shipped_entries;
use super::files::yaml_files;
use super::{Entry, Gap, Mapping, Scenario, ScriptChoice, Suite, yaml};
use crate::base::file::{Flaw, read_text};
use crate::base::places::Places;
use crate::base::problem::Problem;

/// What `check` has found in some files.
#[derive(Debug, Default)]
pub struct Review {
    /// How many are valid.
    pub gaps: usize,
    pub problems: Vec<Problem>,
    /// About valid files that may not do what was meant.
    pub advice: Vec<Flaw>,
    /// On how the files were understood.
    pub notes: BTreeSet<String>,
    /// The valid scenarios, for checks that need more than their files.
    pub entries: Vec<Entry>,
}

impl Review {
    /// Each target is a file or a folder; `None` is the default suite.
    pub fn of(places: &Places, targets: &[Option<&Path>]) -> Self {
        let mut review = Self::default();
        let mut gap_ids = BTreeSet::new();
        for target in targets {
            if let Some(path) = target.filter(|path| is_in(path, "mappings")) {
                review.mapping_files(path);
                continue;
            }
            let gaps = match target.filter(|path| is_in(path, "gaps")) {
                Some(path) => Ok(review.gap_files(path)),
                None => Suite::load(places, *target)
                    .map(|suite| review.suite(suite, target.is_some_and(Path::is_file))),
            };
            match gaps {
                Ok(gaps) => gap_ids.extend(gaps.into_iter().map(|gap| gap.id)),
                Err(problem) => review.report(problem),
            }
        }
        review.gaps = gap_ids.len();
        review
    }

    /// Takes a scenario out of the valid ones for each key, with its complaint, that `faults` finds in it.
    pub fn reject(&mut self, faults: impl Fn(&Scenario) -> Vec<(String, String)>) {
        for entry in std::mem::take(&mut self.entries) {
            let (found, path) = (
                faults(&entry.scenario),
                entry.source.path().unwrap_or(Path::new("")),
            );
            for (key, complaint) in &found {
                self.report(Flaw::new(path, yaml::line_of(&entry.text, key), complaint).into());
            }
            self.entries.extend(found.is_empty().then_some(entry));
        }
    }

    /// Files of one folder share their gaps, whose flaws would otherwise repeat.
    fn report(&mut self, problem: Problem) {
        if !self.problems.contains(&problem) {
            self.problems.push(problem);
        }
    }

    fn files(&mut self, path: &Path) -> Vec<PathBuf> {
        let files = if path.is_file() {
            Ok(vec![path.to_owned()])
        } else {
            yaml_files(path)
        };
        files
            .map_err(|problem| self.report(problem))
            .unwrap_or_default()
    }

    fn mapping_files(&mut self, path: &Path) {
        for file in self.files(path) {
            if let Err(flaw) = read_text(&file).and_then(|text| Mapping::parse_all(&file, &text)) {
                self.report(flaw.into());
            }
        }
    }

    fn gap_files(&mut self, path: &Path) -> Vec<Gap> {
        let files = self.files(path);
        let read = files.iter().map(|file| Gap::parse(file, &read_text(file)?));
        read.filter_map(|gap| gap.map_err(|flaw| self.report(flaw.into())).ok())
            .collect()
    }

    fn suite(&mut self, suite: Suite, one_file: bool) -> Vec<Gap> {
        suite
            .broken
            .iter()
            .flat_map(|broken| &broken.flaws)
            .for_each(|flaw| self.report(flaw.clone().into()));
        self.entries.extend(suite.entries.iter().cloned());
        self.notes.extend(suite.standards.notes.iter().cloned());
        let unread = |folder: &PathBuf| {
            Flaw::new(folder, None, "a subfolder is not read").fix("name it with --suite")
        };
        self.advice.extend(suite.unread.iter().map(unread));
        for entry in &suite.entries {
            if let (Some(path), ScriptChoice::Missing(lines)) =
                (entry.source.path(), entry.script())
            {
                let what = "there is no `script`, so this runs only with --model live";
                self.advice.push(
                    Flaw::new(path, yaml::line_of(&entry.text, "prompt"), what)
                        .fix(format!("add lines like these\n{lines}")),
                );
            }
        }
        let exists = |id: &str| {
            suite.get(id).is_some()
                || suite
                    .broken
                    .iter()
                    .any(|broken| broken.id.as_deref() == Some(id))
                || shipped_entries()
                    .flatten()
                    .any(|entry| entry.scenario.id == id)
        };
        // The command `rules` shows a gap of a fixture, and no scenario does.
        let needs_a_scenario = |gap: &&Gap| !one_file && !gap.rules.contains(&Rule::Fixture);
        for gap in suite
            .standards
            .gaps
            .iter()
            .filter(needs_a_scenario)
            .filter(|gap| !exists(&gap.scenario))
        {
            let line = read_text(&gap.path)
                .ok()
                .and_then(|text| yaml::line_of(&text, "scenario"));
            let flaw = Flaw::new(
                &gap.path,
                line,
                format!("no scenario is called `{}`", gap.scenario),
            );
            self.report(flaw.fix("name a scenario that shows the gap").into());
        }
        suite.standards.gaps
    }
}

/// Whether a path is a folder of this name, or a file in one.
fn is_in(path: &Path, folder: &str) -> bool {
    path.ends_with(folder)
        || (path.is_file() && path.parent().is_some_and(|around| around.ends_with(folder)))
}

//! Everything that `check` has to say about a set of files.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::JudgeRule;
use super::entry::shipped_entries;
use super::files::list_yaml_files;
use super::{EventMapping, KnownGap, ResolvedScript, Scenario, ScenarioEntry, ScenarioSuite, yaml};
use crate::base::app_directories::AppDirectories;
use crate::base::error::UserError;
use crate::base::file::{FileError, read_text};

/// What `check` has found in some files.
#[derive(Debug, Default)]
pub struct SuiteCheckReport {
    /// How many are valid.
    pub valid_gap_count: usize,
    pub errors: Vec<UserError>,
    /// About valid files that may not do what was meant.
    pub warnings: Vec<FileError>,
    /// On how the files were understood.
    pub notes: BTreeSet<String>,
    /// The valid scenarios, for checks that need more than their files.
    pub valid_entries: Vec<ScenarioEntry>,
}

impl SuiteCheckReport {
    /// Each target is a file or a folder; `None` is the default suite.
    pub fn check_targets(places: &AppDirectories, targets: &[Option<&Path>]) -> Self {
        let mut review = Self::default();
        let mut gap_ids = BTreeSet::new();
        for target in targets {
            if let Some(path) = target.filter(|path| is_in(path, "mappings")) {
                review.mapping_files(path);
                continue;
            }
            let gaps = match target.filter(|path| is_in(path, "gaps")) {
                Some(path) => Ok(review.gap_files(path)),
                None => ScenarioSuite::load(places, *target)
                    .map(|suite| review.suite(suite, target.is_some_and(Path::is_file))),
            };
            match gaps {
                Ok(gaps) => gap_ids.extend(gaps.into_iter().map(|gap| gap.id)),
                Err(problem) => review.report(problem),
            }
        }
        review.valid_gap_count = gap_ids.len();
        review
    }

    /// Takes a scenario out of the valid ones for each key, with its complaint, that `faults` finds in it.
    pub fn reject_invalid(&mut self, faults: impl Fn(&Scenario) -> Vec<(String, String)>) {
        for entry in std::mem::take(&mut self.valid_entries) {
            let (found, path) = (
                faults(&entry.scenario),
                entry.source.path().unwrap_or(Path::new("")),
            );
            for (key, complaint) in &found {
                self.report(
                    FileError::new(path, yaml::line_of_key(&entry.text, key), complaint).into(),
                );
            }
            self.valid_entries.extend(found.is_empty().then_some(entry));
        }
    }

    /// Files of one folder share their gaps, whose flaws would otherwise repeat.
    fn report(&mut self, problem: UserError) {
        if !self.errors.contains(&problem) {
            self.errors.push(problem);
        }
    }

    fn files(&mut self, path: &Path) -> Vec<PathBuf> {
        let files = if path.is_file() {
            Ok(vec![path.to_owned()])
        } else {
            list_yaml_files(path)
        };
        files
            .map_err(|problem| self.report(problem))
            .unwrap_or_default()
    }

    fn mapping_files(&mut self, path: &Path) {
        for file in self.files(path) {
            if let Err(flaw) =
                read_text(&file).and_then(|text| EventMapping::parse_all(&file, &text))
            {
                self.report(flaw.into());
            }
        }
    }

    fn gap_files(&mut self, path: &Path) -> Vec<KnownGap> {
        let files = self.files(path);
        let read = files
            .iter()
            .map(|file| KnownGap::parse(file, &read_text(file)?));
        read.filter_map(|gap| gap.map_err(|flaw| self.report(flaw.into())).ok())
            .collect()
    }

    fn suite(&mut self, suite: ScenarioSuite, one_file: bool) -> Vec<KnownGap> {
        suite
            .invalid_files
            .iter()
            .flat_map(|broken| &broken.errors)
            .for_each(|flaw| self.report(flaw.clone().into()));
        self.valid_entries.extend(suite.entries.iter().cloned());
        self.notes
            .extend(suite.gaps_and_mappings.notes.iter().cloned());
        let unread = |folder: &PathBuf| {
            FileError::new(folder, None, "a subfolder is not read").with_fix("name it with --suite")
        };
        self.warnings
            .extend(suite.ignored_subfolders.iter().map(unread));
        for entry in &suite.entries {
            if let (Some(path), ResolvedScript::Missing(lines)) =
                (entry.source.path(), entry.resolve_script())
            {
                let what = "there is no `script`, so this runs only with --model live";
                self.warnings.push(
                    FileError::new(path, yaml::line_of_key(&entry.text, "prompt"), what)
                        .with_fix(format!("add lines like these\n{lines}")),
                );
            }
        }
        let exists = |id: &str| {
            suite.get(id).is_some()
                || suite
                    .invalid_files
                    .iter()
                    .any(|broken| broken.id.as_deref() == Some(id))
                || shipped_entries()
                    .flatten()
                    .any(|entry| entry.scenario.id == id)
        };
        // The command `rules` shows a gap of a fixture, and no scenario does.
        let needs_a_scenario =
            |gap: &&KnownGap| !one_file && !gap.rules.contains(&JudgeRule::Fixture);
        for gap in suite
            .gaps_and_mappings
            .gaps
            .iter()
            .filter(needs_a_scenario)
            .filter(|gap| !exists(&gap.scenario_id))
        {
            let line = read_text(&gap.path)
                .ok()
                .and_then(|text| yaml::line_of_key(&text, "scenario"));
            let flaw = FileError::new(
                &gap.path,
                line,
                format!("no scenario is called `{}`", gap.scenario_id),
            );
            self.report(flaw.with_fix("name a scenario that shows the gap").into());
        }
        suite.gaps_and_mappings.gaps
    }
}

/// Whether a path is a folder of this name, or a file in one.
fn is_in(path: &Path, folder: &str) -> bool {
    path.ends_with(folder)
        || (path.is_file() && path.parent().is_some_and(|around| around.ends_with(folder)))
}

//! The goals for a change to Beacon itself: its Go code, the files that it embeds, and its rules.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::{CandidateRun, Goal, GoalFinder};
use crate::engine::jobs::plan::reach_estimate::ReachEstimator;
use crate::engine::jobs::plan::reach_index::package_prefix;
use crate::engine::jobs::plan::run_numbers::RunNumbers;
use crate::format::coverage::{ChangedFileRole, ChangedSourceFile, DiffHunk, SourceLine};
use crate::format::scenario::without_shipped_suffix;

/// The shipped scenario in which every agent makes the everyday kinds of call, and one that fails. Two runs
/// that take the same branches may still differ in their values, and this one has the most usual ones.
const EVERYDAY_SCENARIO: &str = "p01-portable-calls";

/// A shorter word of a string literal is too common to point at a scenario.
const MIN_LITERAL_WORD_LENGTH: usize = 4;

/// Matches a string literal of Go's that stands on one line.
static STRING_LITERAL: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r#""(?:[^"\\]|\\.)*"|`[^`]*`"#).ok());

impl<'a> GoalFinder<'a> {
    /// Adds the goals for one changed file of Beacon's.
    pub fn add_file(&mut self, file: &ChangedSourceFile) {
        let reaching_runs = match &file.role {
            ChangedFileRole::TestTooling | ChangedFileRole::OutsideBuild => return,
            ChangedFileRole::ThreatRule(id) => return self.add_threat_rule(id),
            ChangedFileRole::BuildSetting | ChangedFileRole::OtherSource => {
                let all_runs = self.select(|_| true);
                self.add_each_agent_and_mode(&all_runs);
                all_runs
            }
            ChangedFileRole::Embedded => self.add_embedded_file(&file.path),
            ChangedFileRole::GoCode => {
                let mut runs = Goal::new();
                for hunk in &file.hunks {
                    runs.extend(self.add_hunk(&file.path, hunk));
                }
                runs
            }
        };

        // Coverage cannot tell which run shows what a setting or a pattern does, so a scenario may say so.
        let naming_runs = self.select(|run| {
            let scenario = &run.entry.scenario;
            scenario.id == EVERYDAY_SCENARIO || scenario.names_source_file(&file.path)
        });
        let naming_runs = &naming_runs & &reaching_runs;
        self.add_goal_for_each(&naming_runs, |run| {
            (without_shipped_suffix(&run.entry.scenario.id), run.agent())
        });
        // For code that is new to the index, the scenarios that list the file are the best guess.
        let listing_runs = self.select(|run| run.entry.scenario.covers_source_file(&file.path));
        self.add_goal(&listing_runs & &reaching_runs);
        self.add_unmeasured_scenarios(&file.path);
    }

    /// Adds the scenarios whose reach is unknown, unless their `paths` rule out this file.
    fn add_unmeasured_scenarios(&mut self, path: &str) {
        let id_of = |run: &CandidateRun<'a>| without_shipped_suffix(&run.entry.scenario.id);
        let measured_runs = self.candidates.iter().filter(|run| run.number.is_some());
        let measured_ids: BTreeSet<&str> = measured_runs.map(id_of).collect();
        let unmeasured_ids: BTreeSet<&str> = self
            .candidates
            .iter()
            .filter(|run| {
                let scenario = &run.entry.scenario;
                scenario.paths.is_empty() || scenario.covers_source_file(path)
            })
            .map(id_of)
            .filter(|id| !measured_ids.contains(id))
            .collect();
        for id in unmeasured_ids {
            self.add_usual_run(
                self.select(|run| without_shipped_suffix(&run.entry.scenario.id) == id),
            );
        }
    }

    /// Adds each scenario that says whether the rule must fire.
    fn add_threat_rule(&mut self, rule_id: &String) {
        let scenario_ids: BTreeSet<&str> = self
            .candidates
            .iter()
            .map(|run| &run.entry.scenario)
            .filter(|scenario| {
                scenario.detects.contains(rule_id) || scenario.forbids_detection(rule_id)
            })
            .map(|scenario| scenario.id.as_str())
            .collect();
        for id in scenario_ids {
            self.add_usual_run(self.select(|run| run.entry.scenario.id == id));
        }
    }

    /// Nothing counts what runs inside an embedded file. So this adds every way through Beacon that
    /// only the runs which use the file take. Returns those runs.
    fn add_embedded_file(&mut self, path: &str) -> Goal {
        let mut using_runs = self.runs_using_embedded_file(path);
        // Every install may write a plugin, but only its own agent runs it.
        let agents_in_path = self.select(|run| path.contains(run.agent().as_str()));
        let own_runs: RunNumbers = agents_in_path
            .iter()
            .filter_map(|run| self.candidates[*run].number)
            .collect();
        if !own_runs.shared_with(&using_runs).is_empty() {
            using_runs = own_runs.shared_with(&using_runs);
        }

        let ways: BTreeSet<&RunNumbers> = self.index.line_sets("").collect();
        let runs = self.candidates_among(&using_runs);
        for way in ways {
            let goal = self.candidates_among(way);
            if goal.is_subset(&runs) {
                self.add_goal(goal);
            }
        }
        self.add_each_agent_and_mode(&runs);
        runs
    }

    /// Adds the goals for one changed part of a Go file, and returns the runs that reach it.
    fn add_hunk(&mut self, path: &str, hunk: &DiffHunk) -> Goal {
        let places_of = |estimator: &ReachEstimator<'_>, lines| -> Vec<SourceLine<'_>> {
            let code_lines = estimator.tree.code_lines(path, lines);
            code_lines
                .into_iter()
                .map(|line| SourceLine { path, line })
                .collect()
        };
        let old_places = places_of(&self.before, &hunk.old_lines);
        let new_places = places_of(&self.after, &hunk.new_lines);

        let mut reaching = RunNumbers::default();
        let mut ways = BTreeSet::new();
        let mut words = BTreeSet::new();
        for &place in &old_places {
            reaching.add_all(&self.before.runs_reaching(place));
        }
        for &place in &new_places {
            if !self.only_replaces(&old_places, place) {
                reaching.add_all(&self.after.runs_reaching(place));
            }
        }
        for (estimator, places) in [(&self.before, &old_places), (&self.after, &new_places)] {
            let mut last_declaration = None;
            for &place in places {
                words.extend(literal_words(estimator, place));
                let declaration = estimator.tree.declaration_at(place);
                if declaration != last_declaration {
                    ways.extend(ways_to_and_through(estimator, place));
                }
                last_declaration = declaration;
            }
        }

        let runs = self.candidates_among(&reaching);
        self.add_each_agent_and_mode(&runs);
        for way in ways {
            self.add_goal(self.candidates_among(&way.shared_with(&reaching)));
        }
        // A scenario that has a word of a changed literal, such as a tool's name, may be its input.
        for word in words {
            self.add_goal(&runs & &self.select(|run| run.entry.text.contains(&word)));
        }
        runs
    }

    /// Whether a new line can run only where the lines that it replaces did. A new label of a switch,
    /// or a line outside their block, may be reached by other runs.
    fn only_replaces(&self, old_places: &[SourceLine<'_>], new_place: SourceLine<'_>) -> bool {
        let (Some(old_file), Some(new_file)) = (
            self.before.tree.file(new_place.path),
            self.after.tree.file(new_place.path),
        ) else {
            return false;
        };
        !new_file.is_case_label(new_place.line)
            && old_places.iter().any(|old| {
                old_file.indent(old.line) <= new_file.indent(new_place.line)
                    && old_file.function_at(old.line).is_some()
                    && old_file.function_at(old.line) == new_file.function_at(new_place.line)
                    && !old_file.is_case_label(old.line)
            })
    }

    /// Adds a run of each agent and mode that reaches a Go file. It is for a file whose code is the
    /// same as before, where comments or imports differ.
    pub fn add_go_file_as_a_whole(&mut self, path: &str) {
        let Some(file) = self.after.tree.file(path) else {
            return;
        };
        let mut reaching = RunNumbers::default();
        for line in file
            .line_numbers()
            .filter(|line| file.line_text(*line).starts_with("func "))
        {
            reaching.add_all(&self.after.runs_reaching(SourceLine { path, line }));
        }
        self.add_each_agent_and_mode(&self.candidates_among(&reaching));
    }

    /// Adds the goals for a new line that the first runs missed. Nothing says which input takes it,
    /// so these are the ways through its whole package, among the runs that may reach it.
    pub fn add_missed_line(&mut self, place: SourceLine<'_>) {
        if self.after.is_known(place) {
            return;
        }
        let reaching = self.after.runs_reaching(place);
        let prefix = package_prefix(place);
        let ways: BTreeSet<&RunNumbers> = self.index.line_sets(&prefix).collect();
        for way in ways {
            self.add_goal(self.candidates_among(&way.shared_with(&reaching)));
        }
    }
}

/// Returns the runs for each way through the declaration at `place`, and for each line that uses
/// it. Data has no ways of its own, so it has those of the functions that use it.
pub(super) fn ways_to_and_through(
    estimator: &ReachEstimator<'_>,
    place: SourceLine<'_>,
) -> Vec<RunNumbers> {
    let mut ways = estimator.ways_through(place);
    let is_data = estimator
        .tree
        .declaration_at(place)
        .is_some_and(|found| !found.is_function());
    for used_at in estimator.tree.uses_of(place) {
        ways.push(estimator.runs_reaching(used_at));
        if is_data {
            ways.extend(estimator.ways_through(used_at));
        }
    }
    ways
}

/// Returns the words in the string literals of a line.
fn literal_words(estimator: &ReachEstimator<'_>, place: SourceLine<'_>) -> Vec<String> {
    let (Some(file), Some(pattern)) = (estimator.tree.file(place.path), STRING_LITERAL.as_ref())
    else {
        return Vec::new();
    };
    pattern
        .find_iter(file.line_text(place.line))
        .flat_map(|literal| {
            literal
                .as_str()
                .split(|character: char| !character.is_alphanumeric() && character != '_')
        })
        .filter(|word| word.len() >= MIN_LITERAL_WORD_LENGTH)
        .map(str::to_owned)
        .collect()
}

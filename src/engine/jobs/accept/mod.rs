//! The `accept` job: writes the conventions that some saved runs show into the checkout, as
//! mappings. A convention is a choice of Beacon's, such as the name of an action. Once it is
//! accepted, a change to it fails a run.
//!
//! The runs are judged several times. One round finds what the mappings do not describe, the next
//! collects every occurrence of that, and the last confirms the new mappings.

mod scope;

use std::collections::{BTreeMap, BTreeSet};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

pub use self::scope::{AcceptanceScope, ConventionFilter};
use super::gaps::UserGapFolder;
use super::undo::UndoableWrite;
use super::verifier::{RunVerifier, RunWithScenario};
use crate::analysis::accept::{ACCEPTED_FILE_NAMES, AcceptedMappings, learn_mappings};
use crate::analysis::judge::observation::{ConventionObservations, ConventionSubject};
use crate::analysis::judge::{JudgeOptions, judge};
use crate::analysis::report::AcceptanceView;
use crate::base::app_directories::AppDirectories;
use crate::base::error::{ErrorContext, Result, UserError};
use crate::base::file::read_text;
use crate::base::user_file;
use crate::format::scenario::gap_folder::FIXED_GAPS_FILE;
use crate::format::scenario::mapping::{MAPPINGS_FOLDER, MappingItem, MappingSet};
use crate::format::scenario::{EventMapping, GapsAndMappings, ScenarioSuite};
use crate::store::meta::ObservedFlag;
use crate::store::verdict::VerdictOutcome;
use crate::store::{JudgedRun, RunEvidence};

/// The most times that the runs are judged. Three are usual, but a new mapping can reveal more.
const MAX_ROUNDS: usize = 9;

/// What `accept` would change. Nothing is written until [`Self::write`].
#[derive(Debug)]
#[cfg_attr(test, derive(Default))]
pub struct AcceptancePlan {
    /// The folder of mappings.
    pub folder: PathBuf,
    /// The mappings that are new, by their subject. An empty list means that some were removed.
    pub new_mappings: BTreeMap<ConventionSubject, Vec<MappingItem>>,
    /// The conventions that the folder's accepted files already describe.
    pub accepted_earlier: BTreeSet<ConventionSubject>,
    /// Whether only some of the conventions were to be accepted.
    pub is_partial: bool,
    /// The ids of the known gaps that the runs show to be fixed. While a gap is listed, undoing its
    /// fix would fail nothing.
    pub fixed_gap_ids: Vec<String>,
    /// The runs, as judged with the new mappings. What still fails in them was refused.
    pub runs: Vec<JudgedRun>,
    /// The new text of each accepted file, by its name.
    files: BTreeMap<&'static str, String>,
    suite: ScenarioSuite,
}

impl AcceptancePlan {
    /// Works out the mappings for these runs. Fails if they are not all of one build of Beacon, if
    /// none finished, or if a run or one of the suite's gap and mapping files cannot be read.
    pub fn for_runs(
        directories: &AppDirectories,
        suite_path: Option<&Path>,
        run_paths: &[PathBuf],
    ) -> Result<Self> {
        Self::for_scope(
            directories,
            suite_path,
            run_paths,
            &AcceptanceScope::Everything,
        )
    }

    /// Like [`Self::for_runs`], for only the conventions in `scope`.
    pub fn for_scope(
        directories: &AppDirectories,
        suite_path: Option<&Path>,
        run_paths: &[PathBuf],
        scope: &AcceptanceScope,
    ) -> Result<Self> {
        let suite = ScenarioSuite::load_without_shipped(directories, suite_path)?;
        suite.require_valid_gaps_and_mappings()?;
        let gap_folder = UserGapFolder::for_suite(&suite, directories).path;
        let folder = gap_folder.with_file_name(MAPPINGS_FOLDER);

        let verifier = RunVerifier::new(directories, suite_path, JudgeOptions::default())?;
        let opened: Result<Vec<RunWithScenario>> = run_paths
            .par_iter()
            .map(|path| verifier.open_with_scenario(path))
            .collect();
        let opened_runs = opened?;
        require_one_beacon_build(&opened_runs)?;

        let earlier = read_accepted_mappings(&folder)?;
        let mut learning = AcceptanceRounds {
            runs: &opened_runs,
            scope,
            gaps_and_mappings: suite.gaps_and_mappings.clone(),
            folder: &folder,
            earlier: &earlier,
            accepted: earlier.clone(),
        };
        let runs = learning.learn_until_settled()?;
        if runs
            .iter()
            .all(|run| run.verdict.outcome == VerdictOutcome::Error)
        {
            let message = "none of these runs finished, so there is nothing to accept";
            return Err(UserError::new(message).with_fix("run the scenarios again"));
        }
        let accepted = learning.accepted;
        let is_partial = !matches!(scope, AcceptanceScope::Everything);
        let mut fixed_gap_ids = Vec::new();
        if !is_partial {
            fixed_gap_ids = find_fixed_gaps(&suite.gaps_and_mappings, &runs);
        }
        Ok(Self {
            new_mappings: find_new_mappings(&earlier, &accepted),
            accepted_earlier: earlier.by_subject.into_keys().collect(),
            is_partial,
            fixed_gap_ids,
            files: accepted.to_files()?,
            runs,
            folder,
            suite,
        })
    }

    /// Returns what the command line and the dashboard show of this plan.
    pub fn view(&self) -> AcceptanceView<'_> {
        AcceptanceView::new(&self.new_mappings, &self.runs)
    }

    /// Writes the mappings, and lists the fixed gaps as fixed. Returns the paths of the mapping
    /// files that have changed.
    pub fn write(&self, directories: &AppDirectories) -> Result<Vec<PathBuf>> {
        std::fs::create_dir_all(&self.folder)
            .context(format!("cannot create {}", self.folder.display()))?;
        let mut changed_paths = Vec::new();
        for file_name in ACCEPTED_FILE_NAMES {
            let path = self.folder.join(file_name);
            let Some(text) = self.files.get(file_name) else {
                match std::fs::remove_file(&path) {
                    Err(error) if error.kind() == ErrorKind::NotFound => continue,
                    result => result.context(format!("cannot delete {}", path.display()))?,
                }
                changed_paths.push(path);
                continue;
            };
            let is_unchanged =
                read_text(&path).is_ok_and(|old_text| old_text.lines().eq(text.lines()));
            if !is_unchanged {
                user_file::replace(&path, text.as_bytes())?;
                changed_paths.push(path);
            }
        }

        if !self.fixed_gap_ids.is_empty() {
            UserGapFolder::for_suite(&self.suite, directories).drop_gaps(&self.fixed_gap_ids)?;
        }
        Ok(changed_paths)
    }

    /// Like [`Self::write`], and also returns how to undo that.
    pub fn write_undoably(
        &self,
        directories: &AppDirectories,
    ) -> Result<(Vec<PathBuf>, UndoableWrite)> {
        let mut paths = gap_files(&self.suite, directories, &self.fixed_gap_ids);
        paths.extend(ACCEPTED_FILE_NAMES.map(|file_name| self.folder.join(file_name)));
        UndoableWrite::record(&paths, || self.write(directories))
    }
}

/// Lists these known gaps as fixed, and returns how to undo that.
pub fn drop_gaps_undoably(
    suite: &ScenarioSuite,
    directories: &AppDirectories,
    ids: &[String],
) -> Result<UndoableWrite> {
    let drop_gaps = || UserGapFolder::for_suite(suite, directories).drop_gaps(ids);
    let ((), write) = UndoableWrite::record(&gap_files(suite, directories, ids), drop_gaps)?;
    Ok(write)
}

/// Returns the files that dropping these gaps can change: the list of fixed gaps, and the user's own
/// files for them. A shipped gap has a relative path.
fn gap_files(suite: &ScenarioSuite, directories: &AppDirectories, ids: &[String]) -> Vec<PathBuf> {
    let gap_folder = UserGapFolder::for_suite(suite, directories).path;
    let mut paths = vec![gap_folder.join(FIXED_GAPS_FILE)];
    for gap in &suite.gaps_and_mappings.gaps {
        if ids.contains(&gap.id) && gap.path.is_absolute() {
            paths.push(gap.path.clone());
        }
    }
    paths
}

/// The state of the rounds in which the runs are judged and the mappings are learnt.
struct AcceptanceRounds<'a> {
    runs: &'a [RunWithScenario],
    scope: &'a AcceptanceScope,
    /// The suite's gaps, and its mappings with the accepted ones as they now stand.
    gaps_and_mappings: GapsAndMappings,
    folder: &'a Path,
    /// The accepted mappings before this command.
    earlier: &'a AcceptedMappings,
    accepted: AcceptedMappings,
}

impl AcceptanceRounds<'_> {
    /// Adds mappings until the runs need no more. Returns the runs as judged with all of them.
    fn learn_until_settled(&mut self) -> Result<Vec<JudgedRun>> {
        let run_agents = self
            .runs
            .iter()
            .filter(|opened| opened.run.meta.setup.stand_in.is_none());
        let agents: BTreeSet<String> = run_agents
            .map(|opened| opened.run.meta.agent().to_string())
            .collect();
        self.accepted.agents.extend(agents.iter().cloned());

        let mut watched = BTreeSet::new();
        let mut rounds_left = MAX_ROUNDS;
        loop {
            self.apply_accepted_mappings()?;
            let (runs, observations): (Vec<_>, Vec<_>) =
                self.judge_runs(&watched)?.into_iter().unzip();
            let unsettled: BTreeSet<ConventionSubject> = observations
                .iter()
                .flat_map(|run| run.unsettled.iter().cloned())
                .filter(|subject| self.scope.includes(subject))
                .collect();
            rounds_left -= 1;
            if rounds_left == 0 {
                return Ok(runs);
            }
            if !unsettled.is_subset(&watched) {
                watched.extend(unsettled);
                continue;
            }

            let before = self.accepted.clone();
            for subject in &unsettled {
                self.learn_subject(subject, &observations, &agents);
            }
            for path in observations.iter().flat_map(|run| &run.broken_series) {
                if self.scope.includes(&ConventionSubject::Field(path.clone())) {
                    self.accepted.remove_series_rules(path);
                }
            }
            if self.accepted == before {
                return Ok(runs);
            }
            watched.clear();
        }
    }

    fn learn_subject(
        &mut self,
        subject: &ConventionSubject,
        observations: &[ConventionObservations],
        agents: &BTreeSet<String>,
    ) {
        let observations_by_run: Vec<_> = observations
            .iter()
            .filter_map(|run| Some(run.by_subject.get(subject)?.as_slice()))
            .collect();
        // What was accepted for agents that did not run this time must stay as it is.
        let would_affect_others = !self.earlier.agents.is_subset(agents);
        let mappings = &self.gaps_and_mappings.mappings;
        let new_items = learn_mappings(
            subject,
            &observations_by_run,
            mappings,
            would_affect_others.then_some(agents),
        );
        self.accepted.add(subject, new_items);
    }

    /// Puts the accepted mappings, as they would be written, in place of the folder's present ones.
    fn apply_accepted_mappings(&mut self) -> Result<()> {
        let accepted_paths = ACCEPTED_FILE_NAMES.map(|file_name| self.folder.join(file_name));
        let mut own_mappings = self.gaps_and_mappings.mappings.own_mappings().to_vec();
        own_mappings.retain(|mapping| !accepted_paths.contains(&mapping.path));
        for (file_name, text) in self.accepted.to_files()? {
            own_mappings.extend(EventMapping::parse_all(
                &self.folder.join(file_name),
                &text,
            )?);
        }
        self.gaps_and_mappings.mappings = MappingSet::with_own(own_mappings);
        Ok(())
    }

    fn judge_runs(
        &self,
        watched: &BTreeSet<ConventionSubject>,
    ) -> Result<Vec<(JudgedRun, ConventionObservations)>> {
        let options = JudgeOptions {
            watched_conventions: Some(watched.clone()),
            ..JudgeOptions::default()
        };
        let judge_run = |opened: &RunWithScenario| {
            let evidence = RunEvidence::read(&opened.run)?;
            let mut judgement = judge(
                &evidence,
                &opened.entry.scenario,
                &self.gaps_and_mappings,
                &options,
            )
            .map_err(|error| error.with_context(opened.run.path.display()))?;
            // With damaged evidence, a difference says nothing about Beacon.
            if judgement.verdict.outcome == VerdictOutcome::Error {
                judgement.observations = ConventionObservations::default();
            }
            Ok((
                opened.to_judged_run(judgement.verdict),
                judgement.observations,
            ))
        };
        self.runs.par_iter().map(judge_run).collect()
    }
}

/// Fails unless every run tested the same real build of Beacon.
fn require_one_beacon_build(runs: &[RunWithScenario]) -> Result<()> {
    let builds: Vec<_> = runs.iter().map(|opened| &opened.run.meta.build).collect();
    if builds.iter().any(|build| build.tested == ObservedFlag::No) {
        return Err(UserError::new(
            "these runs used the reference collector, and show none of Beacon's conventions",
        )
        .with_fix("run the scenarios in a checkout of Beacon first"));
    }
    let binaries: BTreeSet<_> = builds
        .iter()
        .filter_map(|build| Some((build.beacon_sha256.as_ref()?, &build.collector_sha256)))
        .collect();
    if binaries.len() > 1 {
        return Err(
            UserError::new("these runs tested more than one build of Beacon")
                .with_fix("name one batch, or one run"),
        );
    }
    Ok(())
}

fn read_accepted_mappings(folder: &Path) -> Result<AcceptedMappings> {
    let mut accepted = AcceptedMappings::default();
    for file_name in ACCEPTED_FILE_NAMES {
        let path = folder.join(file_name);
        if path.exists() {
            accepted.read_file(&path, &read_text(&path)?)?;
        }
    }
    Ok(accepted)
}

fn find_new_mappings(
    earlier: &AcceptedMappings,
    accepted: &AcceptedMappings,
) -> BTreeMap<ConventionSubject, Vec<MappingItem>> {
    let mut new_mappings = BTreeMap::new();
    for subject in earlier.by_subject.keys().chain(accepted.by_subject.keys()) {
        let earlier_items = earlier.by_subject.get(subject).cloned().unwrap_or_default();
        let mut items = accepted
            .by_subject
            .get(subject)
            .cloned()
            .unwrap_or_default();
        if items != earlier_items {
            items.retain(|item| !earlier_items.contains(item));
            new_mappings.insert(subject.clone(), items);
        }
    }
    new_mappings
}

/// Returns the ids of the gaps that could have occurred in some run, and occurred in none. A gap of
/// the agent's stays, since Beacon cannot have fixed it.
pub(super) fn find_fixed_gaps(
    gaps_and_mappings: &GapsAndMappings,
    runs: &[JudgedRun],
) -> Vec<String> {
    let mut fixed_ids = Vec::new();
    for gap in gaps_and_mappings
        .gaps
        .iter()
        .filter(|gap| !gap.is_agent_fault())
    {
        let has_occurred =
            |run: &JudgedRun| run.verdict.known_gaps.iter().any(|seen| seen.id == gap.id);
        let shows_fix =
            |run: &JudgedRun| run.verdict.fixed_gaps.iter().any(|seen| seen.id == gap.id);
        if runs.iter().any(shows_fix) && !runs.iter().any(has_occurred) {
            fixed_ids.push(gap.id.clone());
        }
    }
    fixed_ids.sort();
    fixed_ids
}

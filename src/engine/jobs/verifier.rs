//! Judges a saved run again from its files, by the current scenarios, gaps and mappings. The judge
//! is the code that checks Beacon's log against what the agent did. Gaps are known faults that do
//! not fail a run, and mappings declare that a logged field has changed on purpose.
//!
//! The verifier can also judge *mutants*: copies of a run that are damaged on purpose, to prove
//! that the judge would notice.

use std::path::{Path, PathBuf};

use crate::agent::AgentName;
use crate::analysis::judge::timeline::RunTimeline;
use crate::analysis::judge::{JudgeOptions, LEAK_CHECK, RunJudgement, judge};
use crate::analysis::mutate::{
    self, MutationMode, MutationResult, MutationSweepReport, UnmutatedRun,
};
use crate::base::app_directories::AppDirectories;
use crate::base::error::{Result, UserError};
use crate::base::secret::SecretKey;
use crate::engine::runner::ReplayRecording;
use crate::format::scenario::{GapsAndMappings, ScenarioEntry, ScenarioSuite};
use crate::guest::model::credential::API_KEY_VARIABLE;
use crate::store::verdict::{Finding, FindingSeverity, Verdict};
use crate::store::{self, JudgedRun, RunEvidence, SavedRun, history};

/// Opens saved runs, finds the scenario that each is to be judged by, and judges them.
#[derive(Clone, Debug)]
pub struct RunVerifier {
    directories: AppDirectories,
    /// The user's suite. It lacks the shipped scenarios (those built into this program), because a
    /// run needs at most one of them, which is loaded when the run is opened.
    suite: ScenarioSuite,
    /// Whether the user named the suite, which then takes precedence over a run's original file.
    is_suite_explicit: bool,
    options: JudgeOptions,
}

/// A saved run, with the scenario, gaps and mappings to judge it by.
pub struct RunWithScenario {
    pub run: SavedRun,
    pub entry: ScenarioEntry,
    pub gaps_and_mappings: GapsAndMappings,
    /// Where the scenario came from, in words for the user. [`RunVerifier::verify`] also appends
    /// the error here if it cannot save the verdict, so that the user sees it.
    pub scenario_source: String,
}

impl RunWithScenario {
    pub(super) fn to_judged_run(&self, verdict: Verdict) -> JudgedRun {
        // The scenario may have been replaced since the run.
        let mut meta = self.run.meta.clone();
        meta.run.replaces_shipped = self.entry.scenario.replaces_shipped.clone();
        JudgedRun {
            dir: self.run.path.clone(),
            verdict,
            meta,
            scenario_source: Some(self.scenario_source.clone()),
        }
    }
}

impl RunVerifier {
    /// Loads the suite at `suite_path`, or by default the user's usual one.
    ///
    /// If `options` has no API key, the one in the environment is used. The judge only searches a
    /// run's files for that key, and never sends it anywhere.
    pub fn new(
        directories: &AppDirectories,
        suite_path: Option<&Path>,
        mut options: JudgeOptions,
    ) -> Result<Self> {
        if options.api_key.is_none() {
            options.api_key = SecretKey::from_env(API_KEY_VARIABLE);
        }
        Ok(Self {
            directories: directories.clone(),
            suite: ScenarioSuite::load_without_shipped(directories, suite_path)?,
            is_suite_explicit: suite_path.is_some(),
            options,
        })
    }

    /// Returns notes for the user on how the suite's gap and mapping files were interpreted.
    pub fn notes(&self) -> &[String] {
        &self.suite.gaps_and_mappings.notes
    }

    /// Returns the suite's gaps and mappings. Fails if one of their files is broken.
    pub fn into_gaps_and_mappings(self) -> Result<GapsAndMappings> {
        self.suite.require_valid_gaps_and_mappings()?;
        Ok(self.suite.gaps_and_mappings)
    }

    /// Opens a run and finds its scenario. That is normally the current version of the scenario's
    /// file, and otherwise the copy that was saved with the run.
    ///
    /// Fails if the run is still in progress, or if its scenario is missing or broken.
    pub fn open_with_scenario(&self, run_path: &Path) -> Result<RunWithScenario> {
        let run = SavedRun::open(run_path)?;
        if run.is_in_progress() {
            let message = format!("{} is still running", run_path.display());
            return Err(UserError::new(message).with_fix("wait for it to end"));
        }

        let id = run.scenario_id();
        let original_file = self.original_scenario_file(&run);
        let existing_file = original_file.as_deref().filter(|file| file.is_file());
        let suite = match existing_file {
            Some(file) => ScenarioSuite::load(&self.directories, Some(file))?,
            None => self.suite.clone().with_shipped(id, &self.directories),
        };
        require_no_relevant_broken_file(&suite, id)?;
        AgentName::register_files(&suite.agent_files);

        // The copy saved with the run is preferred in two cases. If the original file is gone, any
        // scenario that now has its id is a different one. And in an exported archive the secrets
        // are masked, so they match only the archive's own copy of the scenario.
        let is_original_file_gone = original_file.is_some() && existing_file.is_none();
        let prefers_saved_copy =
            is_original_file_gone || (run.is_archive() && !self.is_suite_explicit);
        let has_saved_copy = run.has_file(store::SCENARIO);

        let entry;
        let scenario_source;
        if let Some(current_entry) = find_current_scenario(&suite, &run)
            && !(has_saved_copy && prefers_saved_copy)
        {
            entry = current_entry.clone();
            scenario_source = match entry.source.path() {
                Some(path) => self.directories.abbreviate_path(path),
                None => "the shipped scenario".to_owned(),
            };
        } else if let Some(inactive) = suite.get_inactive(id)
            && !inactive.is_disabled()
            && !(has_saved_copy && prefers_saved_copy)
        {
            return Err(inactive.explain(&self.directories));
        } else if has_saved_copy {
            entry = read_saved_scenario(&run, &suite)?;
            scenario_source = format!("the run's own {}", store::SCENARIO);
        } else {
            let message = format!(
                "{} is a run of `{id}`, and no scenario has that id",
                run_path.display()
            );
            return Err(UserError::new(message)
                .with_fix("use --suite to name the folder that has that scenario"));
        }
        if let Some((key, message)) = AgentName::unknown_agent_errors(&entry.scenario).first() {
            return Err(UserError::new(format!(
                "in `{key}` of {scenario_source}, {message}"
            )));
        }
        Ok(RunWithScenario {
            run,
            entry,
            gaps_and_mappings: suite.gaps_and_mappings,
            scenario_source,
        })
    }

    /// Returns the scenario file that a run was started from. Returns `None` if the run records
    /// none, or if the user has named a suite to use instead.
    fn original_scenario_file(&self, run: &SavedRun) -> Option<PathBuf> {
        if self.is_suite_explicit {
            return None;
        }
        run.meta.run.scenario_file.as_ref().map(PathBuf::from)
    }

    /// Judges a run again, and saves the new verdict in its directory. A run that cannot be read is
    /// returned with the outcome ERROR, and its files are left unchanged.
    ///
    /// The verdict is returned without being saved with `--no-known-gaps`, if one of the run's
    /// records is missing or corrupt, or if the run is an archive. A failure to save is not an
    /// error, and is only mentioned in the result's `scenario_source`.
    pub fn verify(&self, run_path: &Path) -> JudgedRun {
        match self.judge_and_save(run_path) {
            Ok(judged_run) => judged_run,
            Err(error) => JudgedRun::from_error(run_path, &history::run_name(run_path), &error),
        }
    }

    fn judge_and_save(&self, run_path: &Path) -> Result<JudgedRun> {
        let mut opened = self.open_with_scenario(run_path)?;
        let evidence = RunEvidence::read(&opened.run)?;
        let judgement = self.judge_evidence(&opened, &evidence)?;
        let verdict = judgement.verdict;
        tracing::info!(run = %run_path.display(), outcome = %verdict.outcome, "verified");

        // A verdict from `--no-known-gaps` or from incomplete evidence must not replace the real
        // one. `evidence.coverage` says which of the run's records are missing or corrupt, and has
        // nothing to do with code coverage.
        let has_damaged_files = evidence.coverage.damage_descriptions().next().is_some();
        let should_save =
            !self.options.no_known_gaps && !has_damaged_files && !opened.run.is_archive();
        if should_save && let Err(error) = opened.run.save_verdict(&verdict, &judgement.fingerprint)
        {
            opened.scenario_source += &format!("; not saved: {}", error.what);
        }
        Ok(opened.to_judged_run(verdict))
    }

    /// Judges a run's `evidence`, and carries over any leak of the API key that an earlier verdict
    /// found.
    fn judge_evidence(
        &self,
        opened: &RunWithScenario,
        evidence: &RunEvidence,
    ) -> Result<RunJudgement> {
        let mut judgement = judge(
            evidence,
            &opened.entry.scenario,
            &opened.gaps_and_mappings,
            &self.options,
        )
        .map_err(|error| error.with_context(opened.run.path.display()))?;
        keep_earlier_key_leak(&opened.run, &mut judgement.verdict);
        // The fingerprint is a small summary of the run, which is saved for comparing runs. It
        // repeats the outcome, which a leak may just have changed.
        judgement.fingerprint.outcome = judgement.verdict.outcome;
        Ok(judgement)
    }

    /// Judges a run again, and leaves its saved verdict unchanged.
    pub fn judge_without_saving(&self, run_path: &Path) -> Result<RunJudgement> {
        let opened = self.open_with_scenario(run_path)?;
        self.judge_evidence(&opened, &RunEvidence::read(&opened.run)?)
    }

    /// Judges a run again without saving, and returns its verdict.
    pub fn verdict(&self, run_path: &Path) -> Result<Verdict> {
        Ok(self.judge_without_saving(run_path)?.verdict)
    }

    /// Judges a run again without saving, and returns its timeline, which lines up what the agent
    /// did and sent with what Beacon logged.
    pub fn timeline(&self, run_path: &Path) -> Result<RunTimeline> {
        Ok(self.judge_without_saving(run_path)?.timeline)
    }

    /// Loads a run as the input of a replay, which gives a build of Beacon what the agent sent in
    /// that run. The replay will be judged by the same scenario that [`Self::verify`] would use.
    pub fn load_recording(&self, run_path: &Path) -> Result<ReplayRecording> {
        let opened = self.open_with_scenario(run_path)?;
        ReplayRecording::load(&opened.run, opened.entry)
    }

    /// Damages a copy of a run in one way, and judges the copy. Fails if the mutation does not
    /// apply to the run.
    pub fn mutate(&self, run_path: &Path, mutation: &MutationMode) -> Result<MutationResult> {
        self.with_unmutated_run(run_path, |original| original.mutate(mutation))
    }

    /// Judges one mutant for every mutation mode that applies to a run. It also judges one for each
    /// entry of the scenario's `expect` that the run met and that is not `optional`, to prove that
    /// this expectation can fail. Fails unless the run itself passes.
    pub fn mutate_all(&self, run_path: &Path) -> Result<Vec<MutationResult>> {
        self.with_unmutated_run(run_path, |original| original.mutate_all())
    }

    /// Damages each field, event and file of a passing run in turn, and counts how often the judge
    /// notices. With a `sample_size`, only a seeded random sample of those mutants is judged.
    pub fn sweep(
        &self,
        run_path: &Path,
        sample_size: Option<usize>,
    ) -> Result<MutationSweepReport> {
        self.with_unmutated_run(run_path, |original| {
            mutate::run_sweep(original, sample_size)
        })
    }

    /// Opens and judges a run, and passes it to `judge_mutants`. The saved run is never changed.
    fn with_unmutated_run<T>(
        &self,
        run_path: &Path,
        judge_mutants: impl FnOnce(&UnmutatedRun<'_>) -> Result<T>,
    ) -> Result<T> {
        let opened = self.open_with_scenario(run_path)?;
        let evidence = RunEvidence::read(&opened.run)?;
        let verdict = self.judge_evidence(&opened, &evidence)?.verdict;
        judge_mutants(&UnmutatedRun {
            run: &opened.run,
            evidence: &evidence,
            scenario: &opened.entry.scenario,
            gaps_and_mappings: &opened.gaps_and_mappings,
            options: &self.options,
            judged: opened.to_judged_run(verdict),
        })
    }
}

/// Fails if a broken file of the suite is this scenario, or has no id and so might be this scenario
/// or a gap. Ignoring such a file would judge the run by the wrong rules.
fn require_no_relevant_broken_file(suite: &ScenarioSuite, scenario_id: &str) -> Result<()> {
    for file in &suite.invalid_files {
        let may_be_relevant = file.id.as_ref().is_none_or(|id| id == scenario_id);
        if may_be_relevant && let Some(error) = file.errors.first() {
            return Err(error.clone().into());
        }
    }
    Ok(())
}

/// Returns the suite's version of a run's scenario, or `None` if the suite has none with its id.
///
/// The suite may have both a file and a shipped scenario for one id. A run that used the shipped
/// one gets that one again, because the file may check less.
fn find_current_scenario<'a>(
    suite: &'a ScenarioSuite,
    run: &SavedRun,
) -> Option<&'a ScenarioEntry> {
    let id = run.scenario_id();
    // A run without a `scenario_file` used a shipped scenario. The exception is a run in an older
    // format, which did not record where its scenario came from (`unrecorded.scenario_source`).
    let was_shipped = !run.meta.unrecorded.scenario_source && run.meta.run.scenario_file.is_none();
    if was_shipped && let Some(shipped_entry) = suite.shipped_counterpart(id) {
        return Some(shipped_entry);
    }

    // The expectations of a replacement that plays another session do not fit this run.
    let entry = suite.get(id)?;
    if was_shipped
        && entry.scenario.replaces_shipped.is_some()
        && let Ok(saved_entry) = ScenarioEntry::read(&run.file_path(store::SCENARIO))
        && !entry.plays_session_of(&saved_entry)
    {
        return None;
    }
    Some(entry)
}

/// Reads the copy of the scenario that was saved with a run. Fails if one of its expectations could
/// never fail, because it forbids an action or a field that Beacon never logs.
fn read_saved_scenario(run: &SavedRun, suite: &ScenarioSuite) -> Result<ScenarioEntry> {
    let path = run.file_path(store::SCENARIO);
    let entry = ScenarioEntry::read_or_first_error(&path)?;
    let errors = suite.vacuous_expectation_errors(&entry, &path);
    match errors.into_iter().next() {
        Some(error) => Err(error.into()),
        None => Ok(entry),
    }
}

/// A leak of the API key must stay a failure, even when the key is no longer available to search
/// for. So if one of the run's saved verdicts reports a leak, this copies that finding into the new
/// `verdict` and updates its outcome.
fn keep_earlier_key_leak(run: &SavedRun, verdict: &mut Verdict) {
    if verdict.findings.iter().any(is_key_leak) {
        return;
    }
    for file_name in [store::VERDICT, store::ORIGINAL_VERDICT] {
        if let Ok(Some(saved_verdict)) = run.read_json::<Verdict>(file_name)
            && let Some(leak) = saved_verdict.findings.into_iter().find(is_key_leak)
        {
            verdict.passed.retain(|passed| passed.check != LEAK_CHECK);
            verdict.findings.push(leak);
            verdict.finalize_outcome();
            return;
        }
    }
}

fn is_key_leak(finding: &Finding) -> bool {
    finding.check == LEAK_CHECK && finding.severity == FindingSeverity::Fail
}

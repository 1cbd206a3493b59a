//! Judging a saved run again.

use std::path::{Path, PathBuf};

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

/// Finds the scenario that a run is judged by.
#[derive(Clone, Debug)]
pub struct RunVerifier {
    places: AppDirectories,
    /// Without the shipped scenarios, of which a run needs only its own.
    suite: ScenarioSuite,
    /// The user named the suite, so it comes before the file that a run remembers.
    named: bool,
    options: JudgeOptions,
}

/// A saved run with its scenario.
pub struct RunWithScenario {
    pub run: SavedRun,
    pub entry: ScenarioEntry,
    pub standards: GapsAndMappings,
    /// Where the scenario came from, for people.
    pub scenario_source: String,
}

impl RunWithScenario {
    fn judged(&self, verdict: Verdict) -> JudgedRun {
        JudgedRun {
            dir: self.run.path.clone(),
            verdict,
            meta: self.run.meta.clone(),
            scenario_source: Some(self.scenario_source.clone()),
        }
    }
}

impl RunVerifier {
    /// The key in the environment is only ever searched for, never sent.
    pub fn new(
        places: &AppDirectories,
        suite: Option<&Path>,
        options: JudgeOptions,
    ) -> Result<Self> {
        let options = JudgeOptions {
            api_key: options
                .api_key
                .or_else(|| SecretKey::from_env(API_KEY_VARIABLE)),
            ..options
        };
        Ok(Self {
            places: places.clone(),
            suite: ScenarioSuite::load_without_shipped(places, suite)?,
            named: suite.is_some(),
            options,
        })
    }

    /// What the user should know of how the suite's files were understood.
    pub fn notes(&self) -> &[String] {
        &self.suite.gaps_and_mappings.notes
    }

    /// Opens a run and finds its scenario: the file as it is now, else the run's copy.
    pub fn open_with_scenario(&self, path: &Path) -> Result<RunWithScenario> {
        let run = SavedRun::open(path)?;
        if run.is_in_progress() {
            return Err(
                UserError::new(format!("{} is still running", path.display()))
                    .with_fix("wait for it to end"),
            );
        }
        let id = run.scenario_id();
        let remembered = run
            .meta
            .run
            .scenario_file
            .as_ref()
            .map(PathBuf::from)
            .filter(|_| !self.named);
        let own_suite = remembered
            .as_deref()
            .filter(|file| file.is_file())
            .map(|file| ScenarioSuite::load(&self.places, Some(file)))
            .transpose()?;
        let has_lost_its_file = remembered.is_some() && own_suite.is_none();
        let suite = own_suite.unwrap_or_else(|| self.suite.clone().with_shipped(id, &self.places));
        // A broken file might be this scenario or a gap, and passing it over would judge by the wrong rules.
        let suspects = suite
            .invalid_files
            .iter()
            .filter(|broken| broken.id.as_ref().is_none_or(|other| other == id));
        if let Some(flaw) = suspects.flat_map(|broken| &broken.errors).next() {
            return Err(flaw.clone().into());
        }

        // A namesake of a file that is gone is another scenario, and an archive's values are masked.
        let copy_is_closer = has_lost_its_file || (run.is_archive() && !self.named);
        // A run of a shipped scenario is not judged by a weaker file that has since taken its id.
        let was_shipped =
            !run.meta.unrecorded.scenario_source && run.meta.run.scenario_file.is_none();
        let (entry, source) = match (
            suite
                .shipped_counterpart(id)
                .filter(|_| was_shipped)
                .or(suite.get(id)),
            run.has_file(store::SCENARIO),
        ) {
            (Some(entry), has_copy) if !(has_copy && copy_is_closer) => {
                let label = entry
                    .source
                    .path()
                    .map_or("the shipped scenario".to_owned(), |path| {
                        self.places.abbreviate_path(path)
                    });
                (entry.clone(), label)
            }
            (_, true) => {
                let file = run.file_path(store::SCENARIO);
                let entry = ScenarioEntry::read_or_first_error(&file)?;
                suite
                    .vacuous_expectation_errors(&entry, &file)
                    .into_iter()
                    .next()
                    .map_or(Ok(()), Err)?;
                (entry, format!("the run's own {}", store::SCENARIO))
            }
            (_, false) => {
                let what = format!(
                    "{} is a run of `{id}`, and no scenario has that id",
                    path.display()
                );
                return Err(UserError::new(what).with_fix("name its folder with --suite"));
            }
        };
        Ok(RunWithScenario {
            entry,
            standards: suite.gaps_and_mappings,
            scenario_source: source,
            run,
        })
    }

    /// Judges a run again and saves the result. A run that cannot be read is an ERROR, and is left as it is.
    pub fn verify(&self, path: &Path) -> JudgedRun {
        self.try_verify(path).unwrap_or_else(|problem| {
            JudgedRun::from_error(path, &history::run_name(path), &problem)
        })
    }

    fn try_verify(&self, path: &Path) -> Result<JudgedRun> {
        let mut brief = self.open_with_scenario(path)?;
        let evidence = RunEvidence::read(&brief.run)?;
        let RunJudgement {
            verdict,
            fingerprint,
            ..
        } = self.judge(&brief, &evidence)?;
        tracing::info!(run = %path.display(), outcome = %verdict.outcome, "verified");
        // What `--no-known-gaps` gives is a view of the run, and what damaged files give is not its standing either.
        let is_its_standing =
            !self.options.no_known_gaps && evidence.coverage.problems().next().is_none();
        if is_its_standing
            && !brief.run.is_archive()
            && let Err(problem) = brief.run.save_verdict(&verdict, &fingerprint)
        {
            brief.scenario_source =
                format!("{}; not saved: {}", brief.scenario_source, problem.what);
        }
        Ok(brief.judged(verdict))
    }

    fn judge(&self, brief: &RunWithScenario, evidence: &RunEvidence) -> Result<RunJudgement> {
        let judgement = judge(
            evidence,
            &brief.entry.scenario,
            &brief.standards,
            &self.options,
        );
        let mut judgement =
            judgement.map_err(|problem| problem.with_context(brief.run.path.display()))?;
        keep_earlier_leak(&brief.run, &mut judgement.verdict);
        judgement.fingerprint.outcome = judgement.verdict.outcome;
        Ok(judgement)
    }

    /// Judges a run again, and saves nothing.
    pub fn judge_without_saving(&self, path: &Path) -> Result<RunJudgement> {
        let brief = self.open_with_scenario(path)?;
        self.judge(&brief, &RunEvidence::read(&brief.run)?)
    }

    pub fn verdict(&self, path: &Path) -> Result<Verdict> {
        Ok(self.judge_without_saving(path)?.verdict)
    }

    pub fn timeline(&self, path: &Path) -> Result<RunTimeline> {
        Ok(self.judge_without_saving(path)?.timeline)
    }

    /// Its replay is judged by the scenario that `verify` would use.
    pub fn load_recording(&self, path: &Path) -> Result<ReplayRecording> {
        let RunWithScenario { run, entry, .. } = self.open_with_scenario(path)?;
        ReplayRecording::load(&run, entry)
    }

    /// Fails if the mutation does not fit the run. The saved run is never changed.
    pub fn mutate(&self, path: &Path, mutation: &MutationMode) -> Result<MutationResult> {
        self.with_original(path, |original| original.mutate(mutation))
    }

    /// Every mode that fits a passing run, and one aimed at each required expectation.
    pub fn mutate_all(&self, path: &Path) -> Result<Vec<MutationResult>> {
        self.with_original(path, |original| original.mutate_all())
    }

    /// Every small damage to a passing run, or a seeded sample of them.
    pub fn sweep(&self, path: &Path, sample: Option<usize>) -> Result<MutationSweepReport> {
        self.with_original(path, |original| mutate::run_sweep(original, sample))
    }

    fn with_original<T>(
        &self,
        path: &Path,
        damage: impl FnOnce(&UnmutatedRun<'_>) -> Result<T>,
    ) -> Result<T> {
        let brief = self.open_with_scenario(path)?;
        let (run, evidence) = (&brief.run, &RunEvidence::read(&brief.run)?);
        let judged = brief.judged(self.judge(&brief, evidence)?.verdict);
        damage(&UnmutatedRun {
            run,
            evidence,
            scenario: &brief.entry.scenario,
            standards: &brief.standards,
            options: &self.options,
            judged,
        })
    }
}

/// The key may be gone by now, and a leak once found stays found.
fn keep_earlier_leak(run: &SavedRun, verdict: &mut Verdict) {
    let is_leak = |finding: &Finding| {
        finding.check == LEAK_CHECK && finding.severity == FindingSeverity::Fail
    };
    if verdict.findings.iter().any(is_leak) {
        return;
    }
    let mut earlier = [store::VERDICT, store::ORIGINAL_VERDICT]
        .into_iter()
        .filter_map(|name| run.read_json::<Verdict>(name).ok()?);
    if let Some(leak) = earlier.find_map(|verdict| verdict.findings.into_iter().find(is_leak)) {
        verdict.passed.retain(|passed| passed.check != LEAK_CHECK);
        verdict.findings.push(leak);
        verdict.finalize_outcome();
    }
}

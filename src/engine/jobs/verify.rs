//! Judging a saved run again.

use std::path::{Path, PathBuf};

use crate::analysis::judge::timeline::Timeline;
use crate::analysis::judge::{Judgement, LEAK_CHECK, Options, judge};
use crate::analysis::mutate::{self, Mutant, Mutation, Original, Sweep};
use crate::base::places::Places;
use crate::base::problem::{Problem, Result};
use crate::base::secret::Secret;
use crate::engine::runner::Recording;
use crate::format::scenario::{Entry, Standards, Suite};
use crate::guest::model::credential::KEY_VARIABLE;
use crate::store::verdict::{Finding, Severity, Verdict};
use crate::store::{self, Evidence, Judged, SavedRun, history};

/// Finds the scenario that a run is judged by.
#[derive(Clone, Debug)]
pub struct Verifier {
    places: Places,
    /// Without the shipped scenarios, of which a run needs only its own.
    suite: Suite,
    /// The user named the suite, so it comes before the file that a run remembers.
    named: bool,
    options: Options,
}

/// A saved run with its scenario.
pub struct Brief {
    pub run: SavedRun,
    pub entry: Entry,
    pub standards: Standards,
    /// Where the scenario came from, for people.
    pub source: String,
}

impl Brief {
    fn judged(&self, verdict: Verdict) -> Judged {
        Judged {
            dir: self.run.path.clone(),
            verdict,
            meta: self.run.meta.clone(),
            judged_by: Some(self.source.clone()),
        }
    }
}

impl Verifier {
    /// The key in the environment is only ever searched for, never sent.
    pub fn new(places: &Places, suite: Option<&Path>, options: Options) -> Result<Self> {
        let options = Options {
            key: options.key.or_else(|| Secret::from_env(KEY_VARIABLE)),
            ..options
        };
        Ok(Self {
            places: places.clone(),
            suite: Suite::without_shipped(places, suite)?,
            named: suite.is_some(),
            options,
        })
    }

    /// What the user should know of how the suite's files were understood.
    pub fn notes(&self) -> &[String] {
        &self.suite.standards.notes
    }

    /// Opens a run and finds its scenario: the file as it is now, else the run's copy.
    pub fn brief(&self, path: &Path) -> Result<Brief> {
        let run = SavedRun::open(path)?;
        if run.in_progress() {
            return Err(Problem::new(format!("{} is still running", path.display()))
                .fix("wait for it to end"));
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
            .map(|file| Suite::load(&self.places, Some(file)))
            .transpose()?;
        let has_lost_its_file = remembered.is_some() && own_suite.is_none();
        let suite = own_suite.unwrap_or_else(|| self.suite.clone().with_shipped(id, &self.places));
        // A broken file might be this scenario or a gap, and passing it over would judge by the wrong rules.
        let suspects = suite
            .broken
            .iter()
            .filter(|broken| broken.id.as_ref().is_none_or(|other| other == id));
        if let Some(flaw) = suspects.flat_map(|broken| &broken.flaws).next() {
            return Err(flaw.clone().into());
        }

        // A namesake of a file that is gone is another scenario, and an archive's values are masked.
        let copy_is_closer = has_lost_its_file || (run.is_archive() && !self.named);
        // A run of a shipped scenario is not judged by a weaker file that has since taken its id.
        let was_shipped =
            run.meta.run.format_version.is_some() && run.meta.run.scenario_file.is_none();
        let (entry, source) = match (
            suite
                .shipped_beside(id)
                .filter(|_| was_shipped)
                .or(suite.get(id)),
            run.has(store::SCENARIO),
        ) {
            (Some(entry), has_copy) if !(has_copy && copy_is_closer) => {
                let label = entry
                    .source
                    .path()
                    .map_or("the shipped scenario".to_owned(), |path| {
                        self.places.short(path)
                    });
                (entry.clone(), label)
            }
            (_, true) => {
                let file = run.file(store::SCENARIO);
                let entry = Entry::read_one(&file)?;
                suite
                    .vacuous_expectations(&entry, &file)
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
                return Err(Problem::new(what).fix("name its folder with --suite"));
            }
        };
        Ok(Brief {
            entry,
            standards: suite.standards,
            source,
            run,
        })
    }

    /// Judges a run again and saves the result. A run that cannot be read is an ERROR, and is left as it is.
    pub fn verify(&self, path: &Path) -> Judged {
        self.try_verify(path)
            .unwrap_or_else(|problem| Judged::failed(path, &history::name_of(path), &problem))
    }

    fn try_verify(&self, path: &Path) -> Result<Judged> {
        let mut brief = self.brief(path)?;
        let evidence = Evidence::read(&brief.run)?;
        let Judgement {
            verdict,
            fingerprint,
            ..
        } = self.judge(&brief, &evidence)?;
        tracing::info!(run = %path.display(), outcome = %verdict.outcome, "verified");
        // What `--no-known-gaps` gives is a view of the run, and what damaged files give is not its standing either.
        let is_its_standing =
            !self.options.no_known_gaps && evidence.coverage.flaws().next().is_none();
        if is_its_standing
            && !brief.run.is_archive()
            && let Err(problem) = brief.run.save(&verdict, &fingerprint)
        {
            brief.source = format!("{}; not saved: {}", brief.source, problem.what);
        }
        Ok(brief.judged(verdict))
    }

    fn judge(&self, brief: &Brief, evidence: &Evidence) -> Result<Judgement> {
        let judgement = judge(
            evidence,
            &brief.entry.scenario,
            &brief.standards,
            &self.options,
        );
        let mut judgement =
            judgement.map_err(|problem| problem.during(brief.run.path.display()))?;
        keep_earlier_leak(&brief.run, &mut judgement.verdict);
        judgement.fingerprint.outcome = judgement.verdict.outcome;
        Ok(judgement)
    }

    /// Judges a run again, and saves nothing.
    pub fn judgement(&self, path: &Path) -> Result<Judgement> {
        let brief = self.brief(path)?;
        self.judge(&brief, &Evidence::read(&brief.run)?)
    }

    pub fn verdict(&self, path: &Path) -> Result<Verdict> {
        Ok(self.judgement(path)?.verdict)
    }

    pub fn timeline(&self, path: &Path) -> Result<Timeline> {
        Ok(self.judgement(path)?.timeline)
    }

    /// Its replay is judged by the scenario that `verify` would use.
    pub fn recording(&self, path: &Path) -> Result<Recording> {
        let Brief { run, entry, .. } = self.brief(path)?;
        Recording::load(&run, entry)
    }

    /// Fails if the mutation does not fit the run. The saved run is never changed.
    pub fn mutate(&self, path: &Path, mutation: &Mutation) -> Result<Mutant> {
        self.with_original(path, |original| original.mutate(mutation))
    }

    /// Every mode that fits a passing run, and one aimed at each required expectation.
    pub fn mutate_all(&self, path: &Path) -> Result<Vec<Mutant>> {
        self.with_original(path, |original| original.mutate_all())
    }

    /// Every small damage to a passing run, or a seeded sample of them.
    pub fn sweep(&self, path: &Path, sample: Option<usize>) -> Result<Sweep> {
        self.with_original(path, |original| mutate::sweep(original, sample))
    }

    fn with_original<T>(
        &self,
        path: &Path,
        damage: impl FnOnce(&Original<'_>) -> Result<T>,
    ) -> Result<T> {
        let brief = self.brief(path)?;
        let (run, evidence) = (&brief.run, &Evidence::read(&brief.run)?);
        let judged = brief.judged(self.judge(&brief, evidence)?.verdict);
        damage(&Original {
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
    let is_leak =
        |finding: &Finding| finding.check == LEAK_CHECK && finding.severity == Severity::Fail;
    if verdict.findings.iter().any(is_leak) {
        return;
    }
    let mut earlier = [store::VERDICT, store::ORIGINAL_VERDICT]
        .into_iter()
        .filter_map(|name| run.read::<Verdict>(name).ok()?);
    if let Some(leak) = earlier.find_map(|verdict| verdict.findings.into_iter().find(is_leak)) {
        verdict.passed.retain(|passed| passed.check != LEAK_CHECK);
        verdict.findings.push(leak);
        verdict.conclude();
    }
}

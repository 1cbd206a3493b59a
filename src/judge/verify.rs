//! Judging a saved run again.

use std::path::{Path, PathBuf};

use super::examine::{Case, Examined};
use super::timeline::Timeline;
use super::{Finding, Judged, Options, Severity, Verdict, leak, save};
use crate::host::write_atomically;
use crate::places::Places;
use crate::problem::{Context, Problem, Result};
use crate::scenario::{Entry, Gap, Suite};
use crate::store::{self, SavedRun, history};

/// Finds the scenario that a run is judged by.
#[derive(Clone, Debug)]
pub struct Verifier {
    places: Places,
    suite: Suite,
    /// The user named the suite, so it comes before the file that a run remembers.
    named: bool,
    pub options: Options,
}

/// A saved run with its scenario.
pub struct Brief {
    pub run: SavedRun,
    pub entry: Entry,
    pub gaps: Vec<Gap>,
    /// Where the scenario came from, for people.
    pub source: String,
}

impl Brief {
    pub(super) fn case<'a>(&'a self, options: &'a Options) -> Case<'a> {
        Case::new(&self.run, &self.entry.scenario, &self.gaps, options)
    }

    pub(super) fn judged(&self, verdict: Verdict) -> Judged {
        Judged {
            dir: self.run.path.clone(),
            verdict,
            meta: self.run.meta.clone(),
            judged_by: Some(self.source.clone()),
        }
    }
}

impl Verifier {
    pub fn new(places: &Places, suite: Option<&Path>, options: Options) -> Result<Self> {
        Ok(Self { places: places.clone(), suite: Suite::load(places, suite)?, named: suite.is_some(), options })
    }

    /// Opens a run and finds its scenario: the file as it is now, else the run's copy.
    pub fn brief(&self, path: &Path) -> Result<Brief> {
        let run = SavedRun::open(path)?;
        if run.in_progress() {
            return Err(Problem::new(format!("{} is still running", path.display())).fix("wait for it to end"));
        }
        let id = run.scenario_id();
        let remembered = run.meta.scenario_file.as_ref().map(PathBuf::from).filter(|_| !self.named);
        let own_suite = remembered
            .as_deref()
            .filter(|file| file.is_file())
            .map(|file| Suite::load(&self.places, Some(file)))
            .transpose()?;
        let suite = own_suite.as_ref().unwrap_or(&self.suite);
        // A broken file might be this scenario or a gap, and passing it over would judge by the wrong rules.
        let suspects = suite.broken.iter().filter(|broken| broken.id.as_ref().is_none_or(|other| other == id));
        if let Some(flaw) = suspects.flat_map(|broken| &broken.flaws).next() {
            return Err(flaw.clone().into());
        }

        // A namesake of a file that is gone is another scenario, and an archive's values are masked.
        let copy_is_closer = (remembered.is_some() && own_suite.is_none()) || (run.is_archive() && !self.named);
        let (entry, source) = match (suite.get(id), run.has(store::SCENARIO)) {
            (Some(entry), has_copy) if !(has_copy && copy_is_closer) => {
                let label =
                    entry.source.path().map_or("the shipped scenario".to_owned(), |path| self.places.short(path));
                (entry.clone(), label)
            }
            (_, true) => (copy_of_scenario(&run)?, format!("the run's own {}", store::SCENARIO)),
            (_, false) => {
                let what = format!("{} is a run of `{id}`, and no scenario has that id", path.display());
                return Err(Problem::new(what).fix("name its folder with --suite"));
            }
        };
        Ok(Brief { entry, gaps: suite.gaps.clone(), source, run })
    }

    /// Judges a run again and saves the result. A run that cannot be read is an ERROR, and is left as it is.
    pub fn verify(&self, path: &Path) -> Judged {
        self.try_verify(path).unwrap_or_else(|problem| Judged::failed(path, &history::name_of(path), &problem))
    }

    fn try_verify(&self, path: &Path) -> Result<Judged> {
        let mut brief = self.brief(path)?;
        let examined = self.examine(&brief)?;
        // What `--no-known-gaps` gives is a view of the run, not its standing.
        if !brief.run.is_archive()
            && !self.options.no_known_gaps
            && let Err(problem) = replace_verdict(&brief.run, &examined)
        {
            brief.source = format!("{}; not saved: {}", brief.source, problem.what);
        }
        Ok(brief.judged(examined.verdict))
    }

    pub(super) fn examine(&self, brief: &Brief) -> Result<Examined> {
        let mut examined = brief.case(&self.options).examine()?;
        let is_leak = |finding: &Finding| finding.check == leak::CHECK && finding.severity == Severity::Fail;
        // The key may be gone by now, and a leak once found stays found.
        if !examined.verdict.findings.iter().any(is_leak) {
            let mut earlier = [store::VERDICT, store::ORIGINAL_VERDICT]
                .into_iter()
                .filter_map(|name| brief.run.read::<Verdict>(name).ok()?);
            if let Some(leak) = earlier.find_map(|verdict| verdict.findings.into_iter().find(is_leak)) {
                examined.verdict.passed.retain(|passed| passed.check != leak::CHECK);
                examined.verdict.findings.push(leak);
                examined.settle();
            }
        }
        Ok(examined)
    }

    pub fn timeline(&self, path: &Path) -> Result<Timeline> {
        Ok(self.brief(path)?.case(&self.options).examine()?.timeline)
    }
}

pub(super) fn copy_of_scenario(run: &SavedRun) -> Result<Entry> {
    Entry::read(&run.file(store::SCENARIO))
        .map_err(|flaws| flaws.into_iter().next().map_or_else(|| Problem::new("unreadable"), Problem::from))
}

/// Keeps the first verdict under another name before writing a different one.
fn replace_verdict(run: &SavedRun, examined: &Examined) -> Result<()> {
    let saved = run.verdict();
    if saved.as_ref().is_ok_and(|saved| saved.as_ref() == Some(&examined.verdict)) && run.has(store::FINGERPRINT) {
        return Ok(());
    }
    if run.has(store::VERDICT) && !run.has(store::ORIGINAL_VERDICT) {
        let first = std::fs::read(run.file(store::VERDICT)).context(format!("cannot read {}", store::VERDICT))?;
        write_atomically(&run.file(store::ORIGINAL_VERDICT), &first)?;
    }
    save(run, examined)
}

/// A run with its saved verdict, judging nothing.
pub fn saved(path: &Path) -> Result<Judged> {
    let run = SavedRun::open(path)?;
    let unjudged =
        || Problem::new(format!("{} has no verdict", path.display())).fix("judge it with `beacon-sandbox verify`");
    Ok(Judged { dir: path.to_owned(), verdict: run.verdict()?.ok_or_else(unjudged)?, meta: run.meta, judged_by: None })
}

//! Packing a run to share, with its secrets masked.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use super::archive;
use super::files::{ALL_RUN_FILES, SCENARIO};
use super::masker::{MaskingAllowlist, SecretMasker, SecretRecogniser};
use super::saved_run::SavedRun;
use crate::base::error::{ErrorContext, Result, UserError};
use crate::base::file::{open_regular_file, read_text_up_to};
use crate::base::secret::{SecretKey, decoy_key};
use crate::base::temp_folder::TempFolder;
use crate::format::record::forwarded::ForwardDestination;
use crate::format::record::json_lines::{MAX_RECORD_LINE_BYTES, for_each_file_line};
use crate::format::scenario::{Scenario, ScenarioEntry};

/// Visits a file's text: a log line by line, since it may be huge, and anything else whole.
fn each_piece(path: &Path, mut visit: impl FnMut(&str)) -> Result<()> {
    if path.extension().is_none_or(|ending| ending != "jsonl") {
        let lossy = || {
            let mut bytes = Vec::new();
            std::io::copy(&mut open_regular_file(path)?, &mut bytes)
                .map(|_| String::from_utf8_lossy(&bytes).into_owned())
        };
        let text = read_text_up_to(path, MAX_RECORD_LINE_BYTES as u64).or_else(|_| lossy());
        visit(&text.context(format!("cannot read {}", path.display()))?);
        return Ok(());
    }
    let (mut last, mut too_long) = (0, None);
    for_each_file_line(path, MAX_RECORD_LINE_BYTES, |line| {
        too_long = too_long.or(line.is_too_long.then_some(line.number));
        // Blank lines stay, so that evidence still points at the right line.
        visit(&format!(
            "{}{}\n",
            "\n".repeat(line.number - last - 1),
            line.text
        ));
        last = line.number;
    })?;
    too_long.map_or(Ok(()), |line| {
        Err(UserError::new(format!(
            "{}:{line} is too long to be searched for secrets",
            path.display()
        )))
    })
}

/// The run's own scenario, which names the values to mask.
fn scenario_of(run: &SavedRun) -> Result<Scenario> {
    if run.meta.unrecorded.scenario_source && !run.has_file(SCENARIO) {
        return Ok(Scenario::default());
    }
    let unreadable = |problem: UserError| {
        problem
            .with_context("nothing was written, since the values to mask are not known")
            .with_fix(format!("restore the run's {SCENARIO}"))
    };
    ScenarioEntry::read_or_first_error(&run.file_path(SCENARIO))
        .map(|entry| entry.scenario)
        .map_err(unreadable)
}

/// Packs runs, each under its name. Returns how many secrets were masked.
///
/// `check` gets each run and its masked copy, and may refuse the copy before anything is written.
pub fn export(
    runs: &[(String, SavedRun)],
    to: &Path,
    key: Option<&SecretKey>,
    check: impl Fn(&SavedRun, &SavedRun) -> Result<()>,
) -> Result<usize> {
    let scratch = TempFolder::new().context("cannot make a temporary folder")?;
    let mut masked = 0;
    for (name, run) in runs {
        let folder = scratch.path().join(name);
        masked += masked_copy(run, &folder, key)?;
        check(run, &SavedRun::open(&folder)?)?;
    }
    let names: Vec<String> = runs.iter().map(|(name, _)| name.clone()).collect();
    archive::pack(scratch.path(), &names, to).map(|()| masked)
}

fn harmless_in(run: &SavedRun, scenario: &Scenario, canary: &str) -> MaskingAllowlist {
    let mut own_words = vec![run.scenario_id().to_owned()];
    own_words.extend(ALL_RUN_FILES.map(str::to_owned));
    own_words.extend(
        scenario
            .expect
            .iter()
            .filter_map(|expectation| expectation.known_gap.clone()),
    );
    if let Ok(Some(verdict)) = run.read_verdict() {
        own_words.extend(
            verdict
                .findings
                .iter()
                .filter_map(|finding| serde_json::to_string(&finding.hop?).ok()),
        );
        own_words.extend(verdict.passed.into_iter().map(|passed| passed.summary));
        own_words.extend(
            verdict
                .known_gaps
                .into_iter()
                .chain(verdict.fixed_gaps)
                .map(|gap| gap.id),
        );
    }
    let tokens = [ForwardDestination::Splunk, ForwardDestination::Falcon]
        .map(|destination| destination.token(canary));
    MaskingAllowlist {
        canary: canary.to_owned(),
        fake_keys: tokens.into_iter().chain([decoy_key(canary)]).collect(),
        known_phrases: own_words,
    }
}

fn masked_copy(run: &SavedRun, folder: &Path, key: Option<&SecretKey>) -> Result<usize> {
    if run.is_in_progress() {
        return Err(
            UserError::new(format!("{} is still running", run.path.display()))
                .with_fix("wait for it to end"),
        );
    }
    let canary = run.meta.run.canary.as_deref().unwrap_or_default();
    let scenario = scenario_of(run)?.expand(canary);
    // The canary stays, so a value that holds it is masked around it.
    let planted = scenario
        .never_logged
        .iter()
        .flat_map(|value| match value.split_once(canary) {
            Some((before, after)) if !canary.is_empty() => [before, after]
                .into_iter()
                .filter(|side| side.len() >= 8)
                .collect(),
            _ => vec![value.as_str()],
        });
    let known: Vec<String> = planted
        .chain(key.map(SecretKey::expose))
        .map(str::to_owned)
        .collect();

    let files: Vec<&str> = ALL_RUN_FILES
        .into_iter()
        .filter(|file| run.has_file(file))
        .collect();
    let (recogniser, mut recognised) = (
        SecretRecogniser::new(harmless_in(run, &scenario, canary))?,
        BTreeSet::new(),
    );
    for file in &files {
        each_piece(&run.file_path(file), |text| {
            recognised.extend(recogniser.find_distinctive_secrets(text).map(str::to_owned))
        })?;
    }
    let mut masker = SecretMasker::new(
        recogniser,
        &known,
        &recognised,
        &scenario.non_secret_text(canary),
    )?;

    std::fs::create_dir(folder).context(format!(
        "cannot make a masked copy of {}",
        run.path.display()
    ))?;
    for file in &files {
        let cannot = || format!("cannot write a masked copy of {file}");
        let mut copy = BufWriter::new(File::create(folder.join(file)).context(cannot())?);
        let mut written = Ok(());
        each_piece(&run.file_path(file), |text| {
            if written.is_ok() {
                written = copy.write_all(masker.mask(text).as_bytes());
            }
        })?;
        written.and_then(|()| copy.flush()).context(cannot())?;
    }
    Ok(masker.masked_count())
}

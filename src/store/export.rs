//! Packs saved runs into an archive that can be shared, with their secrets masked.
//!
//! Each run is copied to a temporary folder with every secret replaced by a placeholder, and the
//! copies are packed. The run's canary, the random word that marks its prompt and commands, is
//! never masked, because the run cannot be checked again without it.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, BufWriter, Write};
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

/// A secret that contains the canary is masked as two parts, the text before the canary and the
/// text after it. A part shorter than this is left unmasked.
const MIN_MASKED_PART_BYTES: usize = 8;

/// Packs masked copies of `runs` into a new archive, each under the name that it is paired with.
/// `api_key` is masked too, if given. Returns how many secrets were masked, summed over the runs.
///
/// `check_copy` is called with each run and its masked copy, so that the caller can make sure that
/// masking did not change the outcome. If it fails, no archive is written.
pub fn export(
    runs: &[(String, SavedRun)],
    archive_path: &Path,
    api_key: Option<&SecretKey>,
    check_copy: impl Fn(&SavedRun, &SavedRun) -> Result<()>,
) -> Result<usize> {
    let copies_folder = TempFolder::new().context("cannot make a temporary folder")?;
    let mut masked_count = 0;
    for (name, run) in runs {
        let copy_dir = copies_folder.path().join(name);
        masked_count += write_masked_run(run, &copy_dir, api_key)?;
        check_copy(run, &SavedRun::open(&copy_dir)?)?;
    }

    let run_names: Vec<String> = runs.iter().map(|(name, _)| name.clone()).collect();
    archive::pack(copies_folder.path(), &run_names, archive_path)?;
    Ok(masked_count)
}

/// Creates `copy_dir` with a masked copy of the run. Returns how many secrets were masked.
fn write_masked_run(run: &SavedRun, copy_dir: &Path, api_key: Option<&SecretKey>) -> Result<usize> {
    if run.is_in_progress() {
        let message = format!("{} is still running", run.path.display());
        return Err(UserError::new(message).with_fix("wait for it to end"));
    }

    let file_names: Vec<&str> = ALL_RUN_FILES
        .into_iter()
        .filter(|file_name| run.has_file(file_name))
        .collect();
    let mut masker = build_masker(run, &file_names, api_key)?;

    std::fs::create_dir(copy_dir).context(format!(
        "cannot make a masked copy of {}",
        run.path.display()
    ))?;
    for file_name in file_names {
        write_masked_file(run, file_name, copy_dir, &mut masker)?;
    }
    Ok(masker.masked_count())
}

/// Builds the masker for a run. All the files are searched first, so that a secret that is
/// recognised in one of them is masked in every one.
fn build_masker(
    run: &SavedRun,
    file_names: &[&str],
    api_key: Option<&SecretKey>,
) -> Result<SecretMasker> {
    let canary = run.meta.run.canary.as_deref().unwrap_or_default();
    let scenario = read_saved_scenario(run)?.expand(canary);
    let mut known_secrets = planted_secrets(&scenario, canary);
    if let Some(api_key) = api_key {
        known_secrets.push(api_key.expose().to_owned());
    }

    let recogniser = SecretRecogniser::new(build_allowlist(run, &scenario, canary))?;
    let mut recognised_secrets = BTreeSet::new();
    for file_name in file_names {
        for_each_text_chunk(&run.file_path(file_name), |text| {
            recognised_secrets.extend(recogniser.find_distinctive_secrets(text).map(str::to_owned));
        })?;
    }

    SecretMasker::new(
        recogniser,
        &known_secrets,
        &recognised_secrets,
        &scenario.non_secret_text(canary),
    )
}

/// Reads the run's own copy of its scenario, which names the values to mask.
fn read_saved_scenario(run: &SavedRun) -> Result<Scenario> {
    // A run of the Go version of this tool saves no scenario, and its scenario has no secrets.
    if run.meta.unrecorded.scenario_source && !run.has_file(SCENARIO) {
        return Ok(Scenario::default());
    }
    match ScenarioEntry::read_or_first_error(&run.file_path(SCENARIO)) {
        Ok(entry) => Ok(entry.scenario),
        Err(error) => Err(error
            .with_context("nothing was exported, because it is not known which secrets to mask")
            .with_fix(format!("restore the run's {SCENARIO}"))),
    }
}

/// Returns the secrets that the scenario puts in the session on purpose: its `never_logged` values.
/// The canary must stay readable, so a value that contains it is split into the text before it and
/// the text after it.
fn planted_secrets(scenario: &Scenario, canary: &str) -> Vec<String> {
    let mut secrets = Vec::new();
    for value in &scenario.never_logged {
        match value.split_once(canary) {
            Some((before, after)) if !canary.is_empty() => {
                for part in [before, after] {
                    if part.len() >= MIN_MASKED_PART_BYTES {
                        secrets.push(part.to_owned());
                    }
                }
            }
            _ => secrets.push(value.clone()),
        }
    }
    secrets
}

/// Collects the texts of a run that must stay unmasked for it to be judged and read.
fn build_allowlist(run: &SavedRun, scenario: &Scenario, canary: &str) -> MaskingAllowlist {
    let mut known_phrases = vec![run.scenario_id().to_owned()];
    known_phrases.extend(ALL_RUN_FILES.map(str::to_owned));
    for expectation in &scenario.expect {
        if let Some(gap_id) = &expectation.known_gap {
            known_phrases.push(gap_id.clone());
        }
    }

    if let Ok(Some(verdict)) = run.read_verdict() {
        // A hop says where a fault arose. Its name must stay intact for `verdict.json` to be
        // parsed.
        for hop in verdict.findings.iter().filter_map(|finding| finding.hop) {
            if let Ok(saved_hop) = serde_json::to_string(&hop) {
                known_phrases.push(saved_hop);
            }
        }
        known_phrases.extend(verdict.passed.into_iter().map(|check| check.summary));
        known_phrases.extend(verdict.known_gaps.into_iter().map(|gap| gap.id));
        known_phrases.extend(verdict.fixed_gaps.into_iter().map(|gap| gap.id));
    }

    MaskingAllowlist {
        canary: canary.to_owned(),
        fake_keys: vec![
            ForwardDestination::Splunk.token(canary),
            ForwardDestination::Falcon.token(canary),
            decoy_key(canary),
        ],
        known_phrases,
    }
}

fn write_masked_file(
    run: &SavedRun,
    file_name: &str,
    copy_dir: &Path,
    masker: &mut SecretMasker,
) -> Result<()> {
    let error_context = format!("cannot write a masked copy of {file_name}");
    let file = File::create(copy_dir.join(file_name)).context(&error_context)?;
    let mut writer = BufWriter::new(file);

    // The callback cannot return an error, so the first one is kept for afterwards.
    let mut write_result = Ok(());
    for_each_text_chunk(&run.file_path(file_name), |text| {
        if write_result.is_ok() {
            write_result = writer.write_all(masker.mask(text).as_bytes());
        }
    })?;
    write_result.context(&error_context)?;
    writer.flush().context(&error_context)
}

/// Passes a file's text to `visit`: a `.jsonl` file line by line, since it may be huge, and any
/// other file all at once. Fails if a line is too long to read, as a secret could hide in it.
fn for_each_text_chunk(path: &Path, mut visit: impl FnMut(&str)) -> Result<()> {
    let is_json_lines = path.extension().is_some_and(|ending| ending == "jsonl");
    if !is_json_lines {
        let text = read_whole_text(path).context(format!("cannot read {}", path.display()))?;
        visit(&text);
        return Ok(());
    }

    let mut previous_line_number = 0;
    let mut first_overlong_line = None;
    for_each_file_line(path, MAX_RECORD_LINE_BYTES, |line| {
        if line.is_too_long {
            first_overlong_line.get_or_insert(line.number);
        }
        // The reader skips blank lines. They are put back so that cited line numbers stay right.
        let blank_lines = "\n".repeat(line.number - previous_line_number - 1);
        visit(&format!("{blank_lines}{}\n", line.text));
        previous_line_number = line.number;
    })?;

    match first_overlong_line {
        Some(line_number) => Err(UserError::new(format!(
            "{}:{line_number} is too long to be searched for secrets",
            path.display()
        ))),
        None => Ok(()),
    }
}

/// Reads a file as text. One that is very large or is not valid text is read as lossy UTF-8.
fn read_whole_text(path: &Path) -> io::Result<String> {
    if let Ok(text) = read_text_up_to(path, MAX_RECORD_LINE_BYTES as u64) {
        return Ok(text);
    }
    let mut bytes = Vec::new();
    io::copy(&mut open_regular_file(path)?, &mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

//! Writes the files that the user asks for in the dashboard: scenarios, expectations, known gaps,
//! mappings, reports, archives and the config.
//!
//! An expectation names an event that Beacon must log in a scenario. A known gap describes a fault
//! of Beacon or of an agent, so that this fault does not fail a run.

use std::path::{Path, PathBuf};

use crate::analysis::judge::JudgeOptions;
use crate::base::app_directories::AppDirectories;
use crate::base::error::{ErrorContext, Result};
use crate::base::text::pluralize;
use crate::base::user_file;
use crate::engine::jobs::accept::{AcceptancePlan, drop_gaps_undoably};
use crate::engine::jobs::gaps::{self, UserGapFolder};
use crate::engine::jobs::{RunVerifier, expectation, saved_runs, scenarios};
use crate::engine::settings::config::UserConfigFile;
use crate::engine::settings::environment::RunEnvironment;
use crate::tui::message::{WriteFileOutcome, WriteFileRequest};
use crate::tui::state::UndoStep;

/// Carries out a request, and returns what to tell the user and which file to open for editing.
pub fn write_requested_file(
    request: WriteFileRequest,
    environment: &RunEnvironment,
) -> Result<WriteFileOutcome> {
    let directories = &environment.directories;
    match request {
        // A shipped (built-in) scenario has no file to edit, so it is copied to `./scenarios`.
        WriteFileRequest::CopyShippedScenario(id) => {
            let suite = environment.load_suite()?;
            let path = scenarios::ensure_editable_file(&suite, &id, directories)?;
            Ok(outcome_for_editing(
                path,
                "now replaces the shipped scenario.",
                directories,
            ))
        }
        WriteFileRequest::NewScenario { id, source_run } => {
            let suite_path = environment.suite_path.as_deref();
            let path = scenarios::create(&id, source_run.as_deref(), suite_path, directories)?;
            Ok(outcome_for_editing(path, "has been created.", directories))
        }
        // `event_line` is the JSON text of one event in the run's log. The run's scenario gets an
        // expectation that is modelled on that event.
        WriteFileRequest::Expectation {
            run,
            event_line,
            reason,
        } => {
            let suite = environment.load_suite()?;
            let path = expectation::add_from_logged_event(
                &suite,
                &run,
                &event_line,
                &reason,
                directories,
            )?;
            let shown_path = directories.abbreviate_path(&path);
            Ok(outcome_with_message(format!(
                "Added the expectation to {shown_path}."
            )))
        }
        WriteFileRequest::DropGaps(ids) => drop_gaps(&ids, environment),
        WriteFileRequest::Acceptance(plan) => write_acceptance(&plan, directories),
        WriteFileRequest::DraftGap { run, check } => draft_gap(&run, check.as_deref(), environment),
        WriteFileRequest::Markdown { path, text } => {
            let path = directories.expand_path(Path::new(&path));
            user_file::create(&path, text.as_bytes())?;
            let shown_path = directories.abbreviate_path(&path);
            Ok(outcome_with_message(format!("Saved {shown_path}.")))
        }
        WriteFileRequest::Export { runs, path } => {
            export_runs(&runs, Path::new(&path), environment)
        }
        // This is the shell command that builds Beacon's collector (its telemetry server).
        WriteFileRequest::CollectorCommand(command) => {
            UserConfigFile::save_collector_command(&command, directories)?;
            let shown_path = directories.abbreviate_path(&UserConfigFile::path(directories));
            Ok(outcome_with_message(format!(
                "Saved the command in {shown_path}."
            )))
        }
        // Only the folder is created, so that the user's editor can save the config file in it.
        WriteFileRequest::CreateConfigDir => {
            std::fs::create_dir_all(&directories.config)
                .context(format!("cannot create {}", directories.config.display()))?;
            let path = UserConfigFile::path(directories);
            Ok(outcome_for_editing(
                path,
                "takes effect as soon as you save it.",
                directories,
            ))
        }
    }
}

/// Adds known gaps to the list of fixed gaps in the user's gap folder, so that they no longer
/// excuse a failure. It also deletes the user's own files for those gaps.
fn drop_gaps(ids: &[String], environment: &RunEnvironment) -> Result<WriteFileOutcome> {
    let directories = &environment.directories;
    let suite = environment.load_suite()?;
    let gap_folder = UserGapFolder::for_suite(&suite, directories);
    let undo = UndoStep {
        description: format!("dropping {}", ids.join(", ")),
        write: drop_gaps_undoably(&suite, directories, ids)?,
    };
    Ok(undoable_outcome(
        undo,
        format!(
            "Dropped {}. Commit {} with your fix.",
            pluralize(ids.len(), "gap"),
            directories.abbreviate_path(&gap_folder.path)
        ),
    ))
}

/// Writes the mappings that state the accepted conventions, and drops the gaps that are fixed.
fn write_acceptance(
    plan: &AcceptancePlan,
    directories: &AppDirectories,
) -> Result<WriteFileOutcome> {
    let (changed_paths, write) = plan.write_undoably(directories)?;

    let folder = directories.abbreviate_path(&plan.folder);
    let mut sentences = Vec::new();
    if changed_paths.is_empty() {
        sentences.push(format!("{folder} is up to date."));
    } else {
        let files = pluralize(changed_paths.len(), "file");
        sentences.push(format!("Updated {files} in {folder}."));
    }
    if !plan.fixed_gap_ids.is_empty() {
        let gaps = pluralize(plan.fixed_gap_ids.len(), "gap");
        sentences.push(format!("Dropped {gaps}."));
    }
    if !changed_paths.is_empty() || !plan.fixed_gap_ids.is_empty() {
        sentences.push("Commit that too.".to_owned());
    }
    let undo = UndoStep {
        description: format!("accepting {}", plan.view().totals()),
        write,
    };
    Ok(undoable_outcome(undo, sentences.join(" ")))
}

/// Writes a draft of a known gap for a run's failed check, or for its first failure.
fn draft_gap(
    run_dir: &Path,
    check: Option<&str>,
    environment: &RunEnvironment,
) -> Result<WriteFileOutcome> {
    let directories = &environment.directories;
    let suite = environment.load_suite()?;
    let suite_path = environment.suite_path.as_deref();
    let verifier = RunVerifier::new(directories, suite_path, JudgeOptions::default())?;
    let gap_folder = UserGapFolder::for_suite(&suite, directories);
    let path = gaps::draft_gap(&gap_folder, &verifier, run_dir, check)?;
    Ok(outcome_for_editing(
        path,
        "is a draft: check it before you commit it.",
        directories,
    ))
}

/// Packs runs into an archive, with their secrets masked. This works even if the suite (the
/// scenario, gap and mapping files) cannot be loaded.
fn export_runs(
    run_dirs: &[PathBuf],
    typed_path: &Path,
    environment: &RunEnvironment,
) -> Result<WriteFileOutcome> {
    let directories = &environment.directories;
    let suite = environment.load_suite().unwrap_or_default();
    let destination = directories.expand_path(typed_path);
    let (archive_path, masked_count) =
        saved_runs::export(run_dirs, Some(&destination), &suite.gaps_and_mappings)?;
    Ok(outcome_with_message(format!(
        "Saved {} with {} masked. Prompts and commands remain.",
        directories.abbreviate_path(&archive_path),
        pluralize(masked_count, "secret")
    )))
}

/// Returns an outcome that opens `path` in the editor. Its message is a sentence that starts with
/// the path and ends with `sentence_end`, such as `scenarios/x.yaml is written.`
fn outcome_for_editing(
    path: PathBuf,
    sentence_end: &str,
    directories: &AppDirectories,
) -> WriteFileOutcome {
    WriteFileOutcome {
        message: format!("{} {sentence_end}", directories.abbreviate_path(&path)),
        undo: None,
        path_to_edit: Some(path),
    }
}

/// Returns an outcome that only shows a message.
fn outcome_with_message(message: String) -> WriteFileOutcome {
    WriteFileOutcome {
        message,
        undo: None,
        path_to_edit: None,
    }
}

fn undoable_outcome(undo: UndoStep, message: String) -> WriteFileOutcome {
    WriteFileOutcome {
        undo: Some(undo),
        ..outcome_with_message(message)
    }
}

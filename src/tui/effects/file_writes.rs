//! Writes the files that the user asks for.

use std::path::{Path, PathBuf};

use crate::analysis::judge::JudgeOptions;
use crate::base::error::{ErrorContext, Result};
use crate::base::text::pluralize;
use crate::base::user_file;
use crate::engine::jobs::gaps::{self, UserGapFolder};
use crate::engine::jobs::{RunVerifier, expectation, saved_runs, scenarios};
use crate::engine::settings::config::UserConfigFile;
use crate::engine::settings::environment::RunEnvironment;
use crate::tui::message::{WriteFileOutcome, WriteFileRequest};

pub fn write_requested_file(
    writing: WriteFileRequest,
    environment: &RunEnvironment,
) -> Result<WriteFileOutcome> {
    let (places, folder) = (&environment.directories, environment.suite_path.as_deref());
    let to_edit = |path: PathBuf, words: &str| WriteFileOutcome {
        message: format!("{} {words}", places.abbreviate_path(&path)),
        path_to_edit: Some(path),
    };
    let told = |news: String| WriteFileOutcome {
        message: news,
        path_to_edit: None,
    };
    Ok(match writing {
        WriteFileRequest::CopyShippedScenario(id) => to_edit(
            scenarios::ensure_editable_file(&environment.load_suite()?, &id, places)?,
            "now stands in for the shipped one.",
        ),
        WriteFileRequest::NewScenario { id, from } => to_edit(
            scenarios::create(&id, from.as_deref(), folder, places)?,
            "is written.",
        ),
        WriteFileRequest::Expectation { run, line, why } => {
            let path = expectation::add_from_logged_event(
                &environment.load_suite()?,
                &run,
                &line,
                &why,
                places,
            )?;
            told(format!(
                "Added the expectation to {}.",
                places.abbreviate_path(&path)
            ))
        }
        WriteFileRequest::DropGaps(ids) => {
            let suite = environment.load_suite()?;
            let gaps = UserGapFolder::for_suite(&suite, places);
            gaps.drop_gaps(&ids)?;
            told(format!(
                "Dropped {}. Commit {} with your fix.",
                pluralize(ids.len(), "gap"),
                places.abbreviate_path(&gaps.path)
            ))
        }
        WriteFileRequest::DraftGap { run, check } => {
            let (suite, verifier) = (
                environment.load_suite()?,
                RunVerifier::new(places, folder, JudgeOptions::default())?,
            );
            to_edit(
                gaps::draft_gap(
                    &UserGapFolder::for_suite(&suite, places),
                    &verifier,
                    &run,
                    check.as_deref(),
                )?,
                "is a draft.",
            )
        }
        WriteFileRequest::Markdown { path, text } => {
            let path = places.expand_path(Path::new(&path));
            user_file::create(&path, text.as_bytes())?;
            told(format!("Saved {}.", places.abbreviate_path(&path)))
        }
        WriteFileRequest::Export { runs, path } => {
            let standards = environment
                .load_suite()
                .unwrap_or_default()
                .gaps_and_mappings;
            let (archive, masked) = saved_runs::export(
                &runs,
                Some(&places.expand_path(Path::new(&path))),
                &standards,
            )?;
            told(format!(
                "Saved {} with {} masked. Prompts and commands remain.",
                places.abbreviate_path(&archive),
                pluralize(masked, "secret")
            ))
        }
        WriteFileRequest::CollectorCommand(command) => {
            UserConfigFile::save_collector_command(&command, places)?;
            told(format!(
                "Saved the command in {}.",
                places.abbreviate_path(&UserConfigFile::path(places))
            ))
        }
        WriteFileRequest::CreateConfigDir => {
            std::fs::create_dir_all(&places.config)
                .context(format!("cannot create {}", places.config.display()))?;
            to_edit(
                UserConfigFile::path(places),
                "holds as soon as it is saved.",
            )
        }
    })
}

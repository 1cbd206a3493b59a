//! Writes the files that the user asks for.

use std::path::{Path, PathBuf};

use crate::analysis::judge::Options;
use crate::base::problem::{Context, Result};
use crate::base::text::count;
use crate::base::user_file;
use crate::engine::doctor::Environment;
use crate::engine::jobs::gaps::{self, Folder};
use crate::engine::jobs::{Verifier, expectation, saved, scenarios};
use crate::engine::settings::config::Config;
use crate::tui::message::{Writing, Written};

pub fn write(writing: Writing, environment: &Environment) -> Result<Written> {
    let (places, folder) = (&environment.places, environment.suite.as_deref());
    let to_edit = |path: PathBuf, words: &str| Written {
        news: format!("{} {words}", places.short(&path)),
        to_edit: Some(path),
    };
    let told = |news: String| Written {
        news,
        to_edit: None,
    };
    Ok(match writing {
        Writing::CopyOut(id) => to_edit(
            scenarios::own_file(&environment.load_suite()?, &id, places)?,
            "now stands in for the shipped one.",
        ),
        Writing::NewScenario { id, from } => to_edit(
            scenarios::create(&id, from.as_deref(), folder, places)?,
            "is written.",
        ),
        Writing::Expectation { run, line, why } => {
            let path = expectation::add(&environment.load_suite()?, &run, &line, &why, places)?;
            told(format!("Added the expectation to {}.", places.short(&path)))
        }
        Writing::DropGaps(ids) => {
            let suite = environment.load_suite()?;
            let gaps = Folder::of(&suite, places);
            gaps.drop_gaps(&ids)?;
            told(format!(
                "Dropped {}. Commit {} with your fix.",
                count(ids.len(), "gap"),
                places.short(&gaps.path)
            ))
        }
        Writing::DraftGap { run, check } => {
            let (suite, verifier) = (
                environment.load_suite()?,
                Verifier::new(places, folder, Options::default())?,
            );
            to_edit(
                gaps::draft(
                    &Folder::of(&suite, places),
                    &verifier,
                    &run,
                    check.as_deref(),
                )?,
                "is a draft.",
            )
        }
        Writing::Markdown { path, text } => {
            let path = places.resolve(Path::new(&path));
            user_file::create(&path, text.as_bytes())?;
            told(format!("Saved {}.", places.short(&path)))
        }
        Writing::Export { runs, path } => {
            let standards = environment.load_suite().unwrap_or_default().standards;
            let (archive, masked) =
                saved::export(&runs, Some(&places.resolve(Path::new(&path))), &standards)?;
            told(format!(
                "Saved {} with {} masked. Prompts and commands remain.",
                places.short(&archive),
                count(masked, "secret")
            ))
        }
        Writing::CollectorCommand(command) => {
            Config::save_collector_command(&command, places)?;
            told(format!(
                "Saved the command in {}.",
                places.short(&Config::path(places))
            ))
        }
        Writing::Config => {
            std::fs::create_dir_all(&places.config)
                .context(format!("cannot create {}", places.config.display()))?;
            to_edit(Config::path(places), "holds as soon as it is saved.")
        }
    })
}

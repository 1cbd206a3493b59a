//! Varies the input of a command, which is its variables and the files in its home.

use std::collections::BTreeMap;

use serde_json::Value;

use super::literals::LiteralMutator;
use crate::engine::snapshot::variations::{field_paths, set_any_field, without_fields};
use crate::format::scenario::snapshot::{FileChange, RecordedCase, SnapshotCase, SnapshotStep};

/// A larger file would make each case that changes it too long to save and to read.
const MAX_FILE_BYTES: usize = 10_000;
/// A shorter literal is in too many files to point at one.
const MIN_LITERAL_LENGTH: usize = 5;

/// The text files of a home, by their paths in it.
pub(super) struct HomeFiles(BTreeMap<String, String>);

impl HomeFiles {
    /// Returns the files that the steps of a case left.
    pub fn made_by(recorded: Option<&RecordedCase>) -> Self {
        let mut files = BTreeMap::new();
        for (step, result) in recorded
            .iter()
            .flat_map(|made| made.case.steps.iter().zip(&made.results))
        {
            files.extend(step.files.clone().unwrap_or_default());
            for file in result
                .files
                .iter()
                .filter(|file| file.change == FileChange::Written)
            {
                if let Some(path) = file.path.strip_prefix("~/") {
                    files.insert(path.to_owned(), file.text.clone());
                }
            }
        }
        // A backup's name differs in each run, and a program is no input.
        let paths = Vec::from_iter(files.keys().cloned());
        files.retain(|path, text| {
            let is_backup = paths
                .iter()
                .any(|other| path.starts_with(&format!("{other}.")));
            (1..MAX_FILE_BYTES).contains(&text.len())
                && !text.starts_with("#!")
                && !is_backup
                && !path.contains("bin/")
        });
        Self(files)
    }

    /// Changes a variable of the case's command, or a file that the case writes before it.
    pub fn mutate(&self, case: &mut SnapshotCase, mutator: &mut LiteralMutator<'_>) {
        case.may_fail = true;
        let Some(mut command) = case.steps.pop() else {
            return;
        };
        let mut changed_files = case
            .steps
            .pop()
            .and_then(|step| step.files)
            .unwrap_or_default();
        let has_set_variable = mutator.random.bool() && mutator.set_variable(&mut command.env);
        if !has_set_variable && let Some((path, text)) = self.choose_file(mutator) {
            let text = changed_files
                .entry(path.clone())
                .or_insert_with(|| text.clone());
            *text = mutate_text(text, mutator);
        }
        if !changed_files.is_empty() {
            case.steps.push(SnapshotStep {
                files: Some(changed_files),
                ..SnapshotStep::default()
            });
        }
        case.steps.push(command);
    }

    /// Mostly chooses a file whose path or text has a literal of the changed code.
    fn choose_file(&self, mutator: &mut LiteralMutator<'_>) -> Option<(&String, &String)> {
        let literal = mutator.choose_literal();
        let mut related = Vec::from_iter(&self.0);
        related.retain(|(path, text)| {
            literal.len() >= MIN_LITERAL_LENGTH
                && (path.contains(&literal) || text.contains(&literal))
        });
        mutator
            .random
            .choice(related)
            .or_else(|| mutator.random.choice(&self.0))
    }
}

fn mutate_text(text: &str, mutator: &mut LiteralMutator<'_>) -> String {
    let keeps_structure = mutator.random.usize(..5) > 0;
    if keeps_structure && let Ok(mut json) = text.parse::<Value>() {
        let paths = field_paths(&json);
        match mutator.random.usize(..3) {
            0 => json = without_fields(&json, mutator.random.choice(paths).as_slice()),
            1 => set_any_field(
                &mut json,
                &paths,
                mutator.choose_value(),
                &mut mutator.random,
            ),
            _ => mutator.mutate_json(&mut json),
        }
        return format!("{json:#}\n");
    }

    let mut lines: Vec<String> = text.lines().map(str::to_owned).collect();
    lines.push(String::new());
    let position = mutator.random.usize(..lines.len());
    match mutator.random.usize(..5) {
        0 => _ = lines.remove(position),
        1 => lines.truncate(position),
        2 => lines[position].insert_str(0, "# "),
        3 => {
            let name = lines[position].split('=').next().unwrap_or_default();
            lines[position] = format!("{name}={}", mutator.choose_text());
        }
        _ => lines.insert(
            position,
            format!("{}={}", mutator.choose_literal(), mutator.choose_text()),
        ),
    }
    lines.join("\n")
}

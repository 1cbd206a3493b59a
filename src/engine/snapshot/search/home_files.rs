//! Varies the files in the home that a case starts from.

use std::collections::BTreeMap;

use serde_json::Value;

use super::literals::LiteralMutator;
use crate::format::scenario::snapshot::{FileChange, RecordedCase, SnapshotCase, SnapshotStep};

/// A larger file would make each case that changes it too long to save and to read.
const MAX_FILE_BYTES: usize = 10_000;
/// A rotated log has a short suffix, such as `.1`, and a backup a long one.
const MAX_ROTATION_SUFFIX_LENGTH: usize = 3;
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
            let is_backup = paths.iter().any(|other| {
                path.starts_with(&format!("{other}."))
                    && path.len() > other.len() + MAX_ROTATION_SUFFIX_LENGTH
            });
            (1..MAX_FILE_BYTES).contains(&text.len())
                && !text.starts_with("#!")
                && !is_backup
                && !path.contains("bin/")
        });
        Self(files)
    }

    /// Has the case begin by changing a file, or by leaving a stray copy beside one.
    pub fn mutate(&self, case: &mut SnapshotCase, mutator: &mut LiteralMutator<'_>) {
        let Some((path, original)) = self.choose_file(mutator) else {
            return;
        };
        if case.steps.first().is_none_or(|step| step.files.is_none()) {
            case.steps.insert(0, SnapshotStep::default());
        }
        let files = case.steps[0].files.get_or_insert_default();
        if mutator.random.usize(..8) == 0 {
            files.insert(format!("{path}.old"), original.clone());
        } else {
            let text = files
                .entry(path.clone())
                .or_insert_with(|| original.clone());
            *text = mutate_text(text, mutator);
        }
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
        mutator.damage_json(&mut json);
        return format!("{json:#}\n");
    }

    let mut lines: Vec<String> = text.lines().map(str::to_owned).collect();
    lines.push(String::new());
    let position = mutator.random.usize(..lines.len());
    if keeps_structure && let Ok(mut json) = lines[position].parse::<Value>() {
        mutator.damage_json(&mut json);
        lines[position] = json.to_string();
        return lines.join("\n");
    }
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

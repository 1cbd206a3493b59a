//! Writes a damaged version of one of a run's JSON Lines files into a temporary copy of the run.
//! `verify --mutate` does this to test whether our checks notice the damage.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::PathBuf;

use serde_json::Value;

use super::run_copy::MutableRunCopy;
use crate::base::error::{ErrorContext, Result};
use crate::base::text::pluralize;
use crate::format::record::json::set_at_path;
use crate::format::record::json_lines::{MAX_RECORD_LINE_BYTES, for_each_file_line};
use crate::format::record::logged::LoggedEvent;

/// Returns a logged event as JSON that can be edited, or `None` if its line is not a JSON object.
pub fn event_as_json(event: &LoggedEvent<'_>) -> Option<Value> {
    serde_json::from_str(event.line)
        .ok()
        .filter(Value::is_object)
}

/// A new value for one field of a logged event.
pub struct EventFieldEdit {
    /// The field's dotted path, such as `session.id`.
    path: &'static str,
    /// The new value. `null` removes the field.
    value: Value,
}

impl EventFieldEdit {
    pub fn new(path: &'static str, value: impl Into<Value>) -> Self {
        Self {
            path,
            value: value.into(),
        }
    }
}

/// Reads one file of a run, and writes an edited version into a copy of the run.
///
/// Every method starts again from the original file, so edits do not add up. The methods that edit
/// events return a description of what they did, or `None` if they changed nothing.
pub struct RunFileEditor<'a> {
    /// The path of the original file, which is never changed.
    pub source_path: PathBuf,
    pub run_copy: &'a MutableRunCopy,
    /// The name under which the edited file is written in `run_copy`.
    pub file_name: &'static str,
}

impl RunFileEditor<'_> {
    /// Copies the file, calling `edit_line` with the number and text of each line. The callback
    /// returns the lines to write instead, or `None` to keep the line. An empty list leaves a blank
    /// line.
    ///
    /// Returns the numbers of the lines that really changed.
    pub fn rewrite_lines(
        &self,
        mut edit_line: impl FnMut(usize, &str) -> Option<Vec<String>>,
    ) -> Result<Vec<usize>> {
        let output_path = self.run_copy.remove_file(self.file_name);
        let error_context = format!("cannot write {}", output_path.display());
        let mut writer = BufWriter::new(File::create_new(&output_path).context(&error_context)?);

        let mut changed_lines = Vec::new();
        // The callback cannot return an error, so the first one is kept for afterwards.
        let mut write_result = Ok(());
        for_each_file_line(&self.source_path, MAX_RECORD_LINE_BYTES, |line| {
            let mut text = line.text;
            if let Some(new_lines) = edit_line(line.number, &text)
                && new_lines != [text.as_ref()]
            {
                changed_lines.push(line.number);
                text = new_lines.join("\n").into();
            }
            if write_result.is_ok() {
                write_result = writeln!(writer, "{text}");
            }
        })?;

        write_result.context(&error_context)?;
        writer.flush().context(&error_context)?;
        Ok(changed_lines)
    }

    /// Removes every event for which `should_drop` returns true.
    pub fn drop_matching_events(
        &self,
        mut should_drop: impl FnMut(&LoggedEvent<'_>) -> bool,
    ) -> Result<Option<String>> {
        let dropped_lines = self.rewrite_lines(|_, line| {
            let event = LoggedEvent::parse(line).ok()?;
            should_drop(&event).then(Vec::new)
        })?;
        if dropped_lines.is_empty() {
            return Ok(None);
        }
        let event_count = pluralize(dropped_lines.len(), "event");
        Ok(Some(format!("removed {event_count}")))
    }

    /// Replaces the first event for which `edit_event` returns the lines to write instead. The
    /// description is `verb_phrase` and then the line, such as "repeated line 7".
    pub fn replace_first_event(
        &self,
        verb_phrase: &str,
        mut edit_event: impl FnMut(&LoggedEvent<'_>) -> Option<Vec<String>>,
    ) -> Result<Option<String>> {
        let mut is_replaced = false;
        let changed_lines = self.rewrite_lines(|_, line| {
            if is_replaced {
                return None;
            }
            let event = LoggedEvent::parse(line).ok()?;
            let new_lines = edit_event(&event)?;
            is_replaced = true;
            Some(new_lines)
        })?;
        Ok(changed_lines
            .first()
            .map(|line_number| format!("{verb_phrase} line {line_number}")))
    }

    /// Changes one field of the first event for which `choose_edit` returns an edit. The
    /// description is made as in [`Self::replace_first_event`].
    pub fn set_field_in_first_event(
        &self,
        verb_phrase: &str,
        choose_edit: impl Fn(&LoggedEvent<'_>) -> Option<EventFieldEdit>,
    ) -> Result<Option<String>> {
        self.replace_first_event(verb_phrase, |event| {
            let edit = choose_edit(event)?;
            let mut edited_event = event_as_json(event)?;
            set_at_path(&mut edited_event, edit.path, edit.value);
            Some(vec![edited_event.to_string()])
        })
    }
}

//! Editing one file in a copy of a run, line by line.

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

pub fn event_as_json(event: &LoggedEvent<'_>) -> Option<Value> {
    serde_json::from_str(event.line)
        .ok()
        .filter(Value::is_object)
}

/// One file of a run, and the copy in which it is to be replaced.
pub struct RunFileEditor<'a> {
    pub source_path: PathBuf,
    pub run_copy: &'a MutableRunCopy,
    pub file_name: &'static str,
}

impl RunFileEditor<'_> {
    /// Copies the file, putting what `edit` gives in place of a line. Returns the lines that changed.
    pub fn rewrite_lines(
        &self,
        mut edit: impl FnMut(usize, &str) -> Option<Vec<String>>,
    ) -> Result<Vec<usize>> {
        let to = self.run_copy.remove(self.file_name);
        let cannot = || format!("cannot write {}", to.display());
        let mut out = BufWriter::new(File::create_new(&to).context(cannot())?);
        let (mut changed, mut written) = (Vec::new(), Ok(()));
        for_each_file_line(&self.source_path, MAX_RECORD_LINE_BYTES, |line| {
            let edited =
                edit(line.number, &line.text).filter(|lines| *lines != [line.text.as_ref()]);
            changed.extend(edited.as_ref().map(|_| line.number));
            let text = edited.map_or(line.text, |lines| lines.join("\n").into());
            if written.is_ok() {
                written = writeln!(out, "{text}");
            }
        })?;
        written.and_then(|()| out.flush()).context(cannot())?;
        Ok(changed)
    }

    pub fn drop_matching_events(
        &self,
        mut unwanted: impl FnMut(&LoggedEvent<'_>) -> bool,
    ) -> Result<Option<String>> {
        let changed = self.rewrite_lines(|_, line| {
            LoggedEvent::parse(line)
                .is_ok_and(|event| unwanted(&event))
                .then(Vec::new)
        })?;
        Ok((!changed.is_empty()).then(|| format!("removed {}", pluralize(changed.len(), "event"))))
    }

    pub fn replace_first_event(
        &self,
        verb: &str,
        mut edit: impl FnMut(&LoggedEvent<'_>) -> Option<Vec<String>>,
    ) -> Result<Option<String>> {
        let mut done = false;
        let changed = self.rewrite_lines(|_, line| {
            let lines = if done {
                None
            } else {
                edit(&LoggedEvent::parse(line).ok()?)
            }?;
            done = true;
            Some(lines)
        })?;
        Ok(changed.first().map(|line| format!("{verb} line {line}")))
    }

    pub fn set_field_in_first_event(
        &self,
        verb: &str,
        change: impl Fn(&LoggedEvent<'_>) -> Option<(&'static str, Value)>,
    ) -> Result<Option<String>> {
        self.replace_first_event(verb, |event| {
            let ((path, new), mut edited) = (change(event)?, event_as_json(event)?);
            set_at_path(&mut edited, path, new);
            Some(vec![edited.to_string()])
        })
    }
}

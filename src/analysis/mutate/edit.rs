//! Editing one file in a copy of a run, line by line.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::PathBuf;

use serde_json::Value;

use super::copy::RunCopy;
use crate::base::problem::{Context, Result};
use crate::base::text::count;
use crate::format::record::json::set;
use crate::format::record::lines::{MAX_RECORD_LINE, each_line};
use crate::format::record::logged::Event;

pub fn value_of(event: &Event<'_>) -> Option<Value> {
    serde_json::from_str(event.line)
        .ok()
        .filter(Value::is_object)
}

/// One file of a run, and the copy in which it is to be replaced.
pub struct Copy<'a> {
    pub from: PathBuf,
    pub to: &'a RunCopy,
    pub file: &'static str,
}

impl Copy<'_> {
    /// Copies the file, putting what `edit` gives in place of a line. Returns the lines that changed.
    pub fn rewrite(
        &self,
        mut edit: impl FnMut(usize, &str) -> Option<Vec<String>>,
    ) -> Result<Vec<usize>> {
        let to = self.to.remove(self.file);
        let cannot = || format!("cannot write {}", to.display());
        let mut out = BufWriter::new(File::create_new(&to).context(cannot())?);
        let (mut changed, mut written) = (Vec::new(), Ok(()));
        each_line(&self.from, MAX_RECORD_LINE, |line| {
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

    pub fn drop_all(&self, mut unwanted: impl FnMut(&Event<'_>) -> bool) -> Result<Option<String>> {
        let changed = self.rewrite(|_, line| {
            Event::parse(line)
                .is_ok_and(|event| unwanted(&event))
                .then(Vec::new)
        })?;
        Ok((!changed.is_empty()).then(|| format!("removed {}", count(changed.len(), "event"))))
    }

    pub fn replace_first(
        &self,
        verb: &str,
        mut edit: impl FnMut(&Event<'_>) -> Option<Vec<String>>,
    ) -> Result<Option<String>> {
        let mut done = false;
        let changed = self.rewrite(|_, line| {
            let lines = if done {
                None
            } else {
                edit(&Event::parse(line).ok()?)
            }?;
            done = true;
            Some(lines)
        })?;
        Ok(changed.first().map(|line| format!("{verb} line {line}")))
    }

    pub fn set_first(
        &self,
        verb: &str,
        change: impl Fn(&Event<'_>) -> Option<(&'static str, Value)>,
    ) -> Result<Option<String>> {
        self.replace_first(verb, |event| {
            let ((path, new), mut edited) = (change(event)?, value_of(event)?);
            set(&mut edited, path, new);
            Some(vec![edited.to_string()])
        })
    }
}

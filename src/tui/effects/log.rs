//! Listing the lines of a run's file without holding the file, and fetching one.

use std::path::Path;

use crate::problem::{Problem, Result};
use crate::record::json::{mend_surrogates, parse_value};
use crate::record::lines::{Line, MAX_RECORD_LINE, each_line};
use crate::record::logged::Event;
use crate::store::{self, SavedRun};
use crate::tui::state::{Excerpt, Index, LogLine, Record};

/// About 40 MiB of rows. The rest are counted.
const MOST_LINES: usize = 200_000;
const SUMMARY_CHARS: usize = 160;
/// The fields that say most about an event, in order.
const TELLING: [&str; 6] = ["command.command", "tool.command", "file.path", "prompt.text", "tool.name", "message"];

pub fn index(excerpt: &Excerpt) -> Result<Index> {
    let mut index = Index::default();
    for dir in &excerpt.runs {
        let run = SavedRun::open(dir)?;
        if excerpt.runs.len() > 1 && !run.has(excerpt.file) {
            continue;
        }
        each_line(&run.file(excerpt.file), MAX_RECORD_LINE, |line| {
            let [time, action, summary] = if excerpt.file == store::LOG { of_event(&line) } else { of_other(&line) };
            if excerpt.action.as_ref().is_none_or(|wanted| **wanted == *action) {
                index.total += 1;
                let is_target = excerpt.target.as_ref().is_some_and(|target| target.line == line.number);
                if index.lines.len() < MOST_LINES || is_target {
                    index.lines.push(LogLine { run: index.runs.len(), number: line.number, time, action, summary });
                }
            }
        })?;
        index.runs.push(run);
    }
    Ok(index)
}

fn short(text: &str) -> Box<str> {
    text[..text.char_indices().nth(SUMMARY_CHARS).map_or(text.len(), |(at, _)| at)].into()
}

fn of_event(line: &Line<'_>) -> [Box<str>; 3] {
    let mut mended = None;
    match Event::parse(&line.text).or_else(|_| Event::parse(mended.insert(mend_surrogates(&line.text)))) {
        Ok(event) => {
            let usage = event.at("gen_ai.usage").filter(|_| event.action().ends_with(".usage"));
            let usage = usage.map(|usage| usage.plain().replace(['{', '}', '"'], "").replace(':', " "));
            let telling = TELLING.iter().map(|path| event.text(path)).find(|text| !text.is_empty());
            let summary = usage.as_deref().or(telling).unwrap_or_default();
            [event.text("timestamp").get(11..19).unwrap_or_default(), event.action(), summary].map(short)
        }
        Err(complaint) => ["", "(unreadable)", &complaint].map(short),
    }
}

/// A line of the transcript, or an export.
fn of_other(line: &Line<'_>) -> [Box<str>; 3] {
    let value = parse_value(&line.text).unwrap_or_default();
    ["", value["type"].as_str().or(value["path"].as_str()).unwrap_or_default(), &line.text].map(short)
}

pub fn read(file: &Path, number: usize, field: Option<&str>) -> Result<Record> {
    let mut found = None;
    each_line(file, MAX_RECORD_LINE, |line| {
        if line.number == number && !line.too_long {
            found = Some(line.text.into_owned());
        }
    })?;
    let gone = || Problem::new(format!("line {number} of {} is gone, or too long to read", file.display()));
    Ok(Record::new(number, found.ok_or_else(gone)?, field))
}

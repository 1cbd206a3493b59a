//! Listing the lines of a run's file without holding the file, and fetching one.

use serde_json::{Value, json};

use crate::base::problem::{Problem, Result};
use crate::engine::runner::LiveLog;
use crate::format::record::json::{mend_surrogates, parse_value};
use crate::format::record::lines::{Line, MAX_RECORD_LINE, each_line, each_line_of};
use crate::format::record::logged::Event;
use crate::format::record::otlp::{Entry, Export};
use crate::store::{self, SavedRun};
use crate::tui::message::Reading;
use crate::tui::state::{Excerpt, Index, LogLine, Record, Target};

/// About 40 MiB of rows. The rest are counted.
const MOST_LINES: usize = 200_000;
const SUMMARY_CHARS: usize = 160;
/// The fields that say most about an event, in order.
const TELLING: [&str; 6] = [
    "command.command",
    "tool.command",
    "file.path",
    "prompt.text",
    "tool.name",
    "message",
];

pub fn index(excerpt: &Excerpt) -> Result<Index> {
    let mut index = Index::default();
    for dir in &excerpt.runs {
        let run = SavedRun::open(dir)?;
        if excerpt.runs.len() > 1 && !run.has(excerpt.file) {
            continue;
        }
        each_line_in(&run, excerpt.file, excerpt.live.as_ref(), |line| {
            let [time, action, summary] = if excerpt.file == store::LOG {
                of_event(&line)
            } else {
                of_other(&line)
            };
            if excerpt
                .action
                .as_ref()
                .is_none_or(|wanted| **wanted == *action)
            {
                index.total += 1;
                let is_target = excerpt
                    .target
                    .as_ref()
                    .is_some_and(|target| target.line == line.number);
                if index.lines.len() < MOST_LINES || is_target {
                    index.lines.push(LogLine {
                        run: index.runs.len(),
                        number: line.number,
                        time,
                        action,
                        summary,
                    });
                }
            }
        })?;
        index.runs.push(run);
    }
    Ok(index)
}

fn short(text: &str) -> Box<str> {
    text[..text
        .char_indices()
        .nth(SUMMARY_CHARS)
        .map_or(text.len(), |(at, _)| at)]
        .into()
}

fn of_event(line: &Line<'_>) -> [Box<str>; 3] {
    let mut mended = None;
    match Event::parse(&line.text)
        .or_else(|_| Event::parse(mended.insert(mend_surrogates(&line.text))))
    {
        Ok(event) => {
            let usage = event
                .at("gen_ai.usage")
                .filter(|_| event.action().ends_with(".usage"));
            let usage =
                usage.map(|usage| usage.plain().replace(['{', '}', '"'], "").replace(':', " "));
            let telling = TELLING
                .iter()
                .map(|path| event.text(path))
                .find(|text| !text.is_empty());
            let summary = usage.as_deref().or(telling).unwrap_or_default();
            [
                event.text("timestamp").get(11..19).unwrap_or_default(),
                event.action(),
                summary,
            ]
            .map(short)
        }
        Err(complaint) => ["", "(unreadable)", &complaint].map(short),
    }
}

/// A line of the transcript, or an export.
fn of_other(line: &Line<'_>) -> [Box<str>; 3] {
    let value = parse_value(&line.text).unwrap_or_default();
    [
        "",
        value["type"]
            .as_str()
            .or(value["path"].as_str())
            .unwrap_or_default(),
        &line.text,
    ]
    .map(short)
}

fn each_line_in(
    run: &SavedRun,
    file: &str,
    live: Option<&LiveLog>,
    visit: impl FnMut(Line<'_>),
) -> Result<()> {
    match live {
        Some(live) => each_line_of(&live.lines().join("\n"), visit),
        None => each_line(&run.file(file), MAX_RECORD_LINE, visit)?,
    }
    Ok(())
}

pub fn read(
    Reading {
        run,
        file,
        live,
        target,
    }: &Reading,
) -> Result<Record> {
    let mut found = None;
    each_line_in(run, file, live.as_ref(), |line| {
        if line.number == target.line && !line.too_long {
            found = Some(line.text.into_owned());
        }
    })?;
    let gone = || {
        Problem::new(format!(
            "line {} of {} is gone, or too long to read",
            target.line,
            run.file(file).display()
        ))
    };
    let line = found.ok_or_else(gone)?;
    let shown = if *file == store::OTLP {
        sent_records(run, &line, target)
    } else {
        None
    };
    let shown = shown.map_or_else(
        || {
            parse_value(&line).map(|value| {
                if *file == store::LOG {
                    value
                } else {
                    unpacked(value)
                }
            })
        },
        Ok,
    );
    Ok(Record::new(line, shown, target))
}

/// The records of an export with plain attributes, in place of OTLP's envelopes. Only the target's, if it names one.
fn sent_records(run: &SavedRun, line: &str, target: &Target) -> Option<Value> {
    let entries = run.meta.agent().get().entries(&Export::parse(line).ok()?);
    let plain = |entry: &Entry| json!({ "name": entry.message, "time": entry.time, "attributes": entry.attributes.0 });
    match target.position {
        Some(position) => entries.get(position).map(plain),
        None => Some(entries.iter().map(plain).collect()),
    }
}

/// Shows as JSON the members that hold JSON as text.
fn unpacked(mut record: Value) -> Value {
    for member in record
        .as_object_mut()
        .into_iter()
        .flat_map(|members| members.values_mut())
    {
        let Some(text) = member.as_str().filter(|text| text.starts_with('{')) else {
            continue;
        };
        match serde_json::Deserializer::from_str(text)
            .into_iter()
            .collect::<serde_json::Result<Vec<Value>>>()
        {
            Ok(mut values) if values.len() == 1 => *member = values.remove(0),
            Ok(values) => *member = values.into(),
            Err(_) => {}
        }
    }
    record
}

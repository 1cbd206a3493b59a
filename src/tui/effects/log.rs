//! Listing the lines of a run's file without holding the file, and fetching one.

use serde_json::{Value, json};

use crate::base::error::{Result, UserError};
use crate::engine::events::LiveLogBuffer;
use crate::format::record::json::{parse_lenient_json, replace_lone_surrogates};
use crate::format::record::json_lines::{
    MAX_RECORD_LINE_BYTES, NumberedLine, for_each_file_line, for_each_text_line,
};
use crate::format::record::logged::LoggedEvent;
use crate::format::record::otlp::{OtlpEntry, OtlpExport};
use crate::store::{self, SavedRun};
use crate::tui::message::ReadLineRequest;
use crate::tui::state::{
    JsonViewerState, LogIndexEntry, LogJumpTarget, LogPageIndex, LogPageQuery,
};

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

pub fn build_line_index(excerpt: &LogPageQuery) -> Result<LogPageIndex> {
    let mut index = LogPageIndex::default();
    for dir in &excerpt.runs {
        let run = SavedRun::open(dir)?;
        if excerpt.runs.len() > 1 && !run.has_file(excerpt.file) {
            continue;
        }
        each_line_in(&run, excerpt.file, excerpt.live_log.as_ref(), |line| {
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
                index.total_lines += 1;
                let is_target = excerpt
                    .target
                    .as_ref()
                    .is_some_and(|target| target.line == line.number);
                if index.lines.len() < MOST_LINES || is_target {
                    index.lines.push(LogIndexEntry {
                        run_index: index.runs.len(),
                        line_number: line.number,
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

fn of_event(line: &NumberedLine<'_>) -> [Box<str>; 3] {
    let mut mended = None;
    match LoggedEvent::parse(&line.text)
        .or_else(|_| LoggedEvent::parse(mended.insert(replace_lone_surrogates(&line.text))))
    {
        Ok(event) => {
            let usage = event
                .get_path("gen_ai.usage")
                .filter(|_| event.action().ends_with(".usage"));
            let usage = usage.map(|usage| {
                usage
                    .to_text()
                    .replace(['{', '}', '"'], "")
                    .replace(':', " ")
            });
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
fn of_other(line: &NumberedLine<'_>) -> [Box<str>; 3] {
    let value = parse_lenient_json(&line.text).unwrap_or_default();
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
    live: Option<&LiveLogBuffer>,
    visit: impl FnMut(NumberedLine<'_>),
) -> Result<()> {
    match live {
        Some(live) => for_each_text_line(&live.lines().join("\n"), visit),
        None => for_each_file_line(&run.file_path(file), MAX_RECORD_LINE_BYTES, visit)?,
    }
    Ok(())
}

pub fn read_record(
    ReadLineRequest {
        run,
        file,
        live_log: live,
        target,
    }: &ReadLineRequest,
) -> Result<JsonViewerState> {
    let mut found = None;
    each_line_in(run, file, live.as_ref(), |line| {
        if line.number == target.line && !line.is_too_long {
            found = Some(line.text.into_owned());
        }
    })?;
    let gone = || {
        UserError::new(format!(
            "line {} of {} is gone, or too long to read",
            target.line,
            run.file_path(file).display()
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
            parse_lenient_json(&line).map(|value| {
                if *file == store::LOG {
                    value
                } else {
                    unpacked(value)
                }
            })
        },
        Ok,
    );
    Ok(JsonViewerState::new(line, shown, target))
}

/// The records of an export with plain attributes, in place of OTLP's envelopes. Only the target's, if it names one.
fn sent_records(run: &SavedRun, line: &str, target: &LogJumpTarget) -> Option<Value> {
    let entries = run
        .meta
        .agent()
        .adapter()
        .otlp_entries(&OtlpExport::parse(line).ok()?);
    let plain = |entry: &OtlpEntry| json!({ "name": entry.message, "time": entry.time, "attributes": entry.attributes.0 });
    match target.position_in_export {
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

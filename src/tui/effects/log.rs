//! Reads a run's JSON Lines files for the dashboard's Log page. The page's list holds only a short
//! summary of each line, so that a huge file fits in memory. The full text of a line is read again
//! when the user selects it.

use std::ops::Range;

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

/// The most lines that are listed. That many take about 40 MiB. Later lines are only counted.
const MAX_INDEXED_LINES: usize = 200_000;
/// The most characters that are kept for each column of the list.
const MAX_COLUMN_CHARS: usize = 160;
/// Where `HH:MM:SS` is in an RFC 3339 timestamp.
const TIME_OF_DAY_RANGE: Range<usize> = 11..19;
/// The fields that can summarise an event, the most informative first.
const SUMMARY_FIELDS: [&str; 6] = [
    "command.command",
    "tool.command",
    "file.path",
    "prompt.text",
    "tool.name",
    "message",
];

/// The text that the list shows for one line.
struct LogListColumns {
    time: Box<str>,
    action: Box<str>,
    summary: Box<str>,
}

impl LogListColumns {
    fn truncated(time: &str, action: &str, summary: &str) -> Self {
        Self {
            time: truncate_column(time),
            action: truncate_column(action),
            summary: truncate_column(summary),
        }
    }

    /// Summarises a line of Beacon's log. An unreadable line is summarised by its parse error.
    fn from_logged_event(line: &str) -> Self {
        if let Ok(event) = LoggedEvent::parse(line) {
            return Self::from_parsed_event(&event);
        }
        // Half of a UTF-16 surrogate pair, such as `\ud83d`, makes the parser reject the line.
        let repaired_line = replace_lone_surrogates(line);
        match LoggedEvent::parse(&repaired_line) {
            Ok(event) => Self::from_parsed_event(&event),
            Err(error) => Self::truncated("", "(unreadable)", &error),
        }
    }

    /// Summarises an event by the first of [`SUMMARY_FIELDS`] that it has. An event that reports
    /// the model's usage is summarised by its token counts instead.
    fn from_parsed_event(event: &LoggedEvent<'_>) -> Self {
        let time = event
            .text("timestamp")
            .get(TIME_OF_DAY_RANGE)
            .unwrap_or_default();
        let action = event.action();

        if action.ends_with(".usage")
            && let Some(usage) = event.get_path("gen_ai.usage")
        {
            let token_counts = usage
                .to_text()
                .replace(['{', '}', '"'], "")
                .replace(':', " ");
            return Self::truncated(time, action, &token_counts);
        }

        let summary = SUMMARY_FIELDS
            .iter()
            .map(|path| event.text(path))
            .find(|text| !text.is_empty());
        Self::truncated(time, action, summary.unwrap_or_default())
    }

    /// Summarises a line of any other file, such as the agent's transcript or its recorded
    /// telemetry. The action column shows the line's `type`, or else its `path`, such as
    /// `/v1/logs`.
    fn from_other_record(line: &str) -> Self {
        let record = parse_lenient_json(line).unwrap_or_default();
        let record_type = record["type"].as_str().or(record["path"].as_str());
        Self::truncated("", record_type.unwrap_or_default(), line)
    }
}

fn truncate_column(text: &str) -> Box<str> {
    match text.char_indices().nth(MAX_COLUMN_CHARS) {
        Some((end, _)) => text[..end].into(),
        None => text.into(),
    }
}

/// Lists the lines that `query` asks for. If it names several runs, those that lack the file are
/// left out.
pub fn build_line_index(query: &LogPageQuery) -> Result<LogPageIndex> {
    let mut index = LogPageIndex::default();
    for dir in &query.runs {
        let run = SavedRun::open(dir)?;
        if query.runs.len() > 1 && !run.has_file(query.file) {
            continue;
        }
        for_each_line(&run, query.file, query.live_log.as_ref(), |line| {
            add_line_to_index(&mut index, query, &line);
        })?;
        index.runs.push(run);
    }
    Ok(index)
}

/// Adds a line to the index, if `query` asks for it. The entry refers to its run by position, so
/// `build_line_index` must push that run to `index.runs` next.
fn add_line_to_index(index: &mut LogPageIndex, query: &LogPageQuery, line: &NumberedLine<'_>) {
    let columns = if query.file == store::LOG {
        LogListColumns::from_logged_event(&line.text)
    } else {
        LogListColumns::from_other_record(&line.text)
    };
    if let Some(wanted_action) = &query.action
        && **wanted_action != *columns.action
    {
        return;
    }

    index.total_lines += 1;
    let is_jump_target = query
        .target
        .as_ref()
        .is_some_and(|target| target.line == line.number);
    // The line that the page opens at must be listed, even if it is beyond the limit.
    if index.lines.len() < MAX_INDEXED_LINES || is_jump_target {
        index.lines.push(LogIndexEntry {
            run_index: index.runs.len(),
            line_number: line.number,
            time: columns.time,
            action: columns.action,
            summary: columns.summary,
        });
    }
}

/// Visits each line of `live_log` if there is one, or else of the run's saved file.
fn for_each_line(
    run: &SavedRun,
    file: &str,
    live_log: Option<&LiveLogBuffer>,
    visit: impl FnMut(NumberedLine<'_>),
) -> Result<()> {
    match live_log {
        Some(live_log) => for_each_text_line(&live_log.lines().join("\n"), visit),
        None => for_each_file_line(&run.file_path(file), MAX_RECORD_LINE_BYTES, visit)?,
    }
    Ok(())
}

/// Reads one line and lays it out as JSON. Fails if the line is missing or too long, but not if it
/// is invalid JSON, which the viewer shows as text.
pub fn read_line_for_viewer(request: &ReadLineRequest) -> Result<JsonViewerState> {
    let ReadLineRequest {
        run,
        file,
        live_log,
        target,
    } = request;
    let mut found_text = None;
    for_each_line(run, file, live_log.as_ref(), |line| {
        if line.number == target.line && !line.is_too_long {
            found_text = Some(line.text.into_owned());
        }
    })?;
    let Some(text) = found_text else {
        return Err(UserError::new(format!(
            "line {} of {} is gone, or too long to read",
            target.line,
            run.file_path(file).display()
        )));
    };

    let json = parse_for_display(&text, request);
    Ok(JsonViewerState::new(text, json, target))
}

/// Parses a line into the JSON to show. Beacon's log is shown as it is, and other files are
/// reshaped to be easier to read.
fn parse_for_display(line: &str, request: &ReadLineRequest) -> serde_json::Result<Value> {
    if request.file == store::OTLP
        && let Some(records) = simplify_otlp_export(&request.run, line, &request.target)
    {
        return Ok(records);
    }

    let mut record = parse_lenient_json(line)?;
    if request.file != store::LOG {
        expand_embedded_json(&mut record);
    }
    Ok(record)
}

/// Returns the records of one telemetry export (an OTLP request that the agent sent) as plain
/// objects with a name, a time and attributes. If the target names one record, only that one is
/// returned. It is `None` if the line is not an export, or lacks that record.
fn simplify_otlp_export(run: &SavedRun, line: &str, target: &LogJumpTarget) -> Option<Value> {
    let export = OtlpExport::parse(line).ok()?;
    let entries = run.meta.agent().adapter().otlp_entries(&export);
    match target.position_in_export {
        Some(position) => entries.get(position).map(otlp_entry_to_json),
        None => Some(entries.iter().map(otlp_entry_to_json).collect()),
    }
}

fn otlp_entry_to_json(entry: &OtlpEntry) -> Value {
    json!({ "name": entry.message, "time": entry.time, "attributes": entry.attributes.0 })
}

/// Replaces each top-level string that contains a JSON object with that object. For example,
/// `{"body": "{\"a\":1}"}` becomes `{"body": {"a": 1}}`. A string that contains several JSON values
/// becomes an array of them.
fn expand_embedded_json(record: &mut Value) {
    let Some(members) = record.as_object_mut() else {
        return;
    };
    for member in members.values_mut() {
        let Some(text) = member.as_str().filter(|text| text.starts_with('{')) else {
            continue;
        };
        let parsed: serde_json::Result<Vec<Value>> = serde_json::Deserializer::from_str(text)
            .into_iter()
            .collect();
        match parsed {
            Ok(mut values) if values.len() == 1 => *member = values.remove(0),
            Ok(values) => *member = Value::Array(values),
            Err(_) => {}
        }
    }
}

//! Reads Beacon's log as it would be if some known gaps (confirmed faults) were fixed.
//!
//! This shows whether those gaps are the reason why the log does not meet one of a scenario's
//! expectations. The log file itself is never changed.

use std::collections::HashMap;

use serde_json::Value;

use crate::base::error::Result;
use crate::format::record::BeaconLog;
use crate::format::record::json::{parse_lenient_json, set_at_path};
use crate::format::record::logged::LoggedEvent;

/// The line number that is given to an added event. Real lines are counted from 1.
const ADDED_EVENT_LINE: usize = 0;

/// An edit to the log that undoes one effect of a known gap.
#[derive(Clone, Debug)]
pub enum LogRepair {
    /// Sets the field at a dotted path of the event on this line. A `null` value removes the field.
    SetField {
        line: usize,
        path: String,
        value: Value,
    },
    /// Removes an event that should not have been logged.
    RemoveLine { line: usize },
    /// Adds an event that is missing.
    AddEvent(Value),
}

/// Calls `visit` with the line number and the event for each event of the repaired log. Added
/// events come last, and lines that cannot be parsed are skipped. Fails if the log cannot be read.
pub fn for_each_repaired_event<'r>(
    log: &BeaconLog,
    repairs: impl IntoIterator<Item = &'r LogRepair>,
    mut visit: impl FnMut(usize, &LoggedEvent<'_>) + Send,
) -> Result<()> {
    let mut repairs_by_line: HashMap<usize, Vec<&LogRepair>> = HashMap::new();
    let mut added_lines = Vec::new();
    for repair in repairs {
        match repair {
            LogRepair::SetField { line, .. } | LogRepair::RemoveLine { line } => {
                repairs_by_line.entry(*line).or_default().push(repair);
            }
            LogRepair::AddEvent(event) => added_lines.push(event.to_string()),
        }
    }

    log.for_each_event(|line, parsed| {
        let Ok(event) = parsed else {
            return;
        };
        let Some(line_repairs) = repairs_by_line.get(&line.number) else {
            visit(line.number, event);
            return;
        };
        if let Some(repaired_line) = apply_repairs(event.line, line_repairs)
            && let Ok(repaired_event) = LoggedEvent::parse(&repaired_line)
        {
            visit(line.number, &repaired_event);
        }
    })?;

    for line in &added_lines {
        if let Ok(event) = LoggedEvent::parse(line) {
            visit(ADDED_EVENT_LINE, &event);
        }
    }
    Ok(())
}

/// Returns a line of the log with its repairs applied. Returns `None` if a repair removes the line,
/// or if the line is not JSON.
fn apply_repairs(line: &str, repairs: &[&LogRepair]) -> Option<String> {
    let mut event = parse_lenient_json(line).ok()?;
    for repair in repairs {
        let LogRepair::SetField { path, value, .. } = repair else {
            return None;
        };
        set_at_path(&mut event, path, value.clone());
    }
    Some(event.to_string())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn repairs_change_only_the_lines_that_they_name() {
        let lines = ["a", "b", "c"].map(|message| json!({ "message": message }).to_string());
        let log = BeaconLog::InMemory(lines.join("\n").into());
        let repairs = [
            LogRepair::AddEvent(json!({ "message": "added" })),
            LogRepair::RemoveLine { line: 1 },
            LogRepair::SetField {
                line: 2,
                path: "message".to_owned(),
                value: json!("changed"),
            },
        ];

        let mut visited = Vec::new();
        for_each_repaired_event(&log, &repairs, |line, event| {
            visited.push(format!("{line} {}", event.text("message")));
        })
        .unwrap();
        assert_eq!(visited, ["2 changed", "3 c", "0 added"]);
    }
}

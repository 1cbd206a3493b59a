//! The log as it would be without some known gaps, to tell whether they are why an expectation misses.

use std::collections::HashMap;

use serde_json::Value;

use crate::base::error::Result;
use crate::format::record::BeaconLog;
use crate::format::record::json::{parse_lenient_json, set_at_path};
use crate::format::record::logged::LoggedEvent;

/// One way in which a gap changed the log, undone.
#[derive(Clone, Debug)]
pub enum LogRepair {
    /// The field should hold this; `null` for nothing.
    SetField {
        line: usize,
        path: String,
        value: Value,
    },
    /// The line should not be there.
    RemoveLine { line: usize },
    /// This event should be there.
    AddEvent(Value),
}

/// Visits each event of the repaired log. Added ones come last, as line 0.
pub fn for_each_repaired_event(
    log: &BeaconLog,
    repairs: &[&LogRepair],
    mut visit: impl FnMut(usize, &LoggedEvent<'_>) + Send,
) -> Result<()> {
    let mut by_line: HashMap<usize, Vec<&LogRepair>> = HashMap::new();
    let mut added = Vec::new();
    for repair in repairs {
        match repair {
            LogRepair::SetField { line, .. } | LogRepair::RemoveLine { line } => {
                by_line.entry(*line).or_default().push(repair)
            }
            LogRepair::AddEvent(event) => added.push(event.to_string()),
        }
    }
    log.for_each_event(|line, parsed| match (parsed, by_line.get(&line.number)) {
        (Ok(event), None) => visit(line.number, event),
        (Ok(event), Some(repairs)) => {
            if let Some(Ok(event)) = repaired(event.line, repairs)
                .as_deref()
                .map(LoggedEvent::parse)
            {
                visit(line.number, &event);
            }
        }
        (Err(_), _) => {}
    })?;
    added
        .iter()
        .flat_map(|line| LoggedEvent::parse(line))
        .for_each(|event| visit(0, &event));
    Ok(())
}

fn repaired(line: &str, repairs: &[&LogRepair]) -> Option<String> {
    let mut event = parse_lenient_json(line).ok()?;
    for repair in repairs {
        let LogRepair::SetField { path, value, .. } = repair else {
            return None;
        };
        set_at_path(&mut event, path, value.clone());
    }
    Some(event.to_string())
}

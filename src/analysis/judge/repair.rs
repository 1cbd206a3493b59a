//! The log as it would be without some known gaps, to tell whether they are why an expectation misses.

use std::collections::HashMap;

use serde_json::Value;

use crate::base::problem::Result;
use crate::format::record::Log;
use crate::format::record::json::{parse_value, set};
use crate::format::record::logged::Event;

/// One way in which a gap changed the log, undone.
#[derive(Clone, Debug)]
pub enum Repair {
    /// The field should hold this; `null` for nothing.
    Field {
        line: usize,
        path: String,
        value: Value,
    },
    /// The line should not be there.
    Remove { line: usize },
    /// This event should be there.
    Add(Value),
}

/// Visits each event of the repaired log. Added ones come last, as line 0.
pub fn each_event(
    log: &Log,
    repairs: &[&Repair],
    mut visit: impl FnMut(usize, &Event<'_>) + Send,
) -> Result<()> {
    let mut by_line: HashMap<usize, Vec<&Repair>> = HashMap::new();
    let mut added = Vec::new();
    for repair in repairs {
        match repair {
            Repair::Field { line, .. } | Repair::Remove { line } => {
                by_line.entry(*line).or_default().push(repair)
            }
            Repair::Add(event) => added.push(event.to_string()),
        }
    }
    log.each_event(|line, parsed| match (parsed, by_line.get(&line.number)) {
        (Ok(event), None) => visit(line.number, event),
        (Ok(event), Some(repairs)) => {
            if let Some(Ok(event)) = repaired(event.line, repairs).as_deref().map(Event::parse) {
                visit(line.number, &event);
            }
        }
        (Err(_), _) => {}
    })?;
    added
        .iter()
        .flat_map(|line| Event::parse(line))
        .for_each(|event| visit(0, &event));
    Ok(())
}

fn repaired(line: &str, repairs: &[&Repair]) -> Option<String> {
    let mut event = parse_value(line).ok()?;
    for repair in repairs {
        let Repair::Field { path, value, .. } = repair else {
            return None;
        };
        set(&mut event, path, value.clone());
    }
    Some(event.to_string())
}

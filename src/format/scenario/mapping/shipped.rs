//! Parses the mappings that are compiled into this program.
//!
//! Most of them say what a field holds, and only a run that shows what each event reports needs
//! those. Parsing them would slow every short command, so the others are parsed without them.

use std::path::Path;
use std::sync::LazyLock;

use super::EventMapping;
use crate::format::scenario::condition::SHIPPED_FILE_PATH;
use crate::format::scenario::files::{MAPPINGS_FOLDER, SHIPPED_SCENARIOS_DIR, shipped_yaml_files};

/// An item about a field that has one of these keys also says something other than its value.
const KEYS_BESIDES_VALUE: [&str; 3] = ["limit", "unique", "increasing"];

/// The shipped mappings that say what a field holds, in order.
pub static FIELD_VALUE_MAPPINGS: LazyLock<Vec<EventMapping>> = LazyLock::new(|| {
    // A unit test checks that every shipped file is valid, so none is skipped here.
    let mappings = file_texts().filter_map(parse_text).flatten();
    mappings.filter(EventMapping::is_field_value).collect()
});

/// All the other shipped mappings, in order.
pub static OTHER_MAPPINGS: LazyLock<Vec<EventMapping>> = LazyLock::new(|| {
    let mut mappings = Vec::new();
    for text in file_texts() {
        // The whole file is needed if a remaining item uses an anchor of one that was left out.
        let parsed = parse_text(&without_field_values(text)).or_else(|| parse_text(text));
        mappings.extend(parsed.unwrap_or_default());
    }
    mappings.retain(|mapping| !mapping.is_field_value());
    mappings
});

fn file_texts() -> impl Iterator<Item = &'static str> {
    let folder = SHIPPED_SCENARIOS_DIR.get_dir(MAPPINGS_FOLDER);
    let files = folder.into_iter().flat_map(shipped_yaml_files);
    files.map(|(_, text)| text)
}

fn parse_text(text: &str) -> Option<Vec<EventMapping>> {
    EventMapping::parse_all(Path::new(SHIPPED_FILE_PATH), text).ok()
}

/// Returns a file's text without the items that say only what a field holds.
fn without_field_values(text: &str) -> String {
    let is_needed = |item: &&str| {
        let is_about_field = item.trim_start_matches(['{', ' ']).starts_with("field:");
        !is_about_field || KEYS_BESIDES_VALUE.iter().any(|key| item.contains(key))
    };
    let needed_items: Vec<&str> = text.split(ITEM_START).filter(is_needed).collect();
    needed_items.join(ITEM_START)
}

/// The text with which each item of a file's list begins.
const ITEM_START: &str = "\n- ";

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn leaving_out_the_field_values_changes_no_other_mapping() {
        let mut mappings: Vec<_> = file_texts().filter_map(parse_text).flatten().collect();
        mappings.retain(|mapping| !mapping.is_field_value());
        let conventions = |mappings: &[EventMapping]| -> Vec<String> {
            let describe = |mapping: &EventMapping| format!("{:?}", mapping.convention);
            mappings.iter().map(describe).collect()
        };
        assert_eq!(conventions(&mappings), conventions(&OTHER_MAPPINGS));
    }
}

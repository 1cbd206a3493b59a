//! Tells a value that differs between two runs because Beacon has changed from one that differs
//! because a real agent never sends quite the same twice.

use super::traced_run::ComparableEvent;
use crate::analysis::judge::is_redacted_or_truncated;
use crate::format::scenario::mapping::RAW_ATTRIBUTES;

/// A longer attribute, or one with spaces, is content and not a setting.
const MAX_SETTING_BYTES: usize = 80;

/// Whether a field, which both events have, differs only because the agent sent something else.
pub fn comes_from_input(path: &str, pair: [&ComparableEvent; 2]) -> bool {
    let values = pair.map(|event| event.text(path));
    if is_cut_differently(values) {
        return false;
    }
    let is_raw_copy = path.starts_with("raw.") && path.matches('.').count() > 1;
    if is_raw_copy {
        // Beacon's settings decide some attributes, such as the name of the service.
        let may_be_setting = path.starts_with(RAW_ATTRIBUTES)
            && values.iter().all(|value| {
                value.len() <= MAX_SETTING_BYTES && !value.contains(char::is_whitespace)
            });
        return !may_be_setting || without_numbers(values[0]) == without_numbers(values[1]);
    }
    was_expected_to_differ(path, pair) || is_copy_of_raw(values, pair)
}

/// Whether only one of two texts was redacted or cut short, or both but to quite different lengths.
fn is_cut_differently(values: [&str; 2]) -> bool {
    match values.map(is_redacted_or_truncated) {
        [false, false] => false,
        [true, true] => {
            let [old_length, new_length] = values.map(str::len);
            old_length.abs_diff(new_length) * 10 > old_length.max(new_length)
        }
        _ => true,
    }
}

/// Whether the judge expected different values in a field, or in one that holds it.
fn was_expected_to_differ(path: &str, [earlier, later]: [&ComparableEvent; 2]) -> bool {
    let parent_paths = path
        .match_indices('.')
        .map(|(position, _)| &path[..position]);
    parent_paths.chain([path]).any(|checked_path| {
        let expected = [earlier, later].map(|event| event.expected.get(checked_path));
        matches!(expected, [Some(old), Some(new)] if old != new)
    })
}

/// Whether both values stand in the same field of `raw`.
fn is_copy_of_raw(values: [&str; 2], [earlier, later]: [&ComparableEvent; 2]) -> bool {
    earlier.fields.iter().any(|(raw_path, raw_value)| {
        raw_path.starts_with("raw.") && raw_value == values[0] && later.text(raw_path) == values[1]
    })
}

/// Returns the words of `text` that have no digit in them.
pub fn without_numbers(text: &str) -> String {
    let words = text.split(|character: char| !character.is_alphanumeric());
    words
        .filter(|word| !word.contains(char::is_numeric))
        .collect()
}

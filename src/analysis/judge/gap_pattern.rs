//! Turns a value of one run into a pattern that matches the same value in any run. A drafted gap
//! is made of such patterns, so that it pins no id, time or canary (the run's random marker word).

use std::sync::LazyLock;

use regex::Regex;

/// The most bytes of a value that a pattern spells out. Any text may follow them.
const MAX_SPELLED_BYTES: usize = 200;

/// A number of this size or more is taken to be a time or an id.
const MAX_COUNT: f64 = 1e9;

/// The parts of a value that differ between runs, as a pattern that finds one and the pattern that
/// takes its place. Where several match at one position, the first wins.
const VARYING_PARTS: [(&str, &str); 6] = [
    // The canary, whole or cut.
    ("BEACON_SANDBOX_[0-9A-Za-z]*", "BEACON_SANDBOX_[0-9A-Za-z]*"),
    // A date and a time.
    (
        "[0-9]{4}[-/][0-9]{2}[-/][0-9]{2}[T ][0-9:.]{8,}",
        "[0-9/-]{10}[T ][0-9:.]+",
    ),
    // A UUID.
    (
        "[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}",
        "[0-9a-f-]{36}",
    ),
    // The id of a session, a message or a call.
    (
        "(?-u:\\b)(?:ses|msg|prt|call|toolu|req)_[0-9A-Za-z]{16,}",
        "[a-z]+_[0-9A-Za-z]+",
    ),
    // A hash, or a long number such as a time.
    ("[0-9a-f]{10,}", "[0-9a-f]+"),
    // A process id, a port, or the number in the name of a temporary file.
    ("(?-u:\\b)[0-9]{4,}(?-u:\\b)", "[0-9]+"),
];

/// Finds any of the [`VARYING_PARTS`], with one capture group for each.
static VARYING_PART_FINDER: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let groups = VARYING_PARTS.map(|(finder, _)| format!("({finder})"));
    Regex::new(&groups.join("|")).ok()
});

/// Returns an unanchored regular expression for `value`, in which the parts that differ between
/// runs match any such part.
pub fn pattern_for_any_run(value: &str) -> String {
    // A number that is the whole value is a count, which is the very thing that is wrong.
    if value.parse::<f64>().is_ok_and(|number| number < MAX_COUNT) {
        return regex::escape(value);
    }

    let mut pattern = String::new();
    let mut position = 0;
    let finder = VARYING_PART_FINDER.as_ref();
    for captures in finder
        .into_iter()
        .flat_map(|regex| regex.captures_iter(value))
    {
        let part = captures.get_match();
        if part.start() >= MAX_SPELLED_BYTES {
            break;
        }
        pattern += &regex::escape(&value[position..part.start()]);
        for (index, (_, replacement)) in VARYING_PARTS.iter().enumerate() {
            if captures.get(index + 1).is_some() {
                pattern += replacement;
            }
        }
        position = part.end();
    }

    let end = value.floor_char_boundary(MAX_SPELLED_BYTES).max(position);
    pattern += &regex::escape(&value[position..end]);
    if end < value.len() {
        pattern += "(?s:.*)";
    }
    pattern
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_match(drafted_from: &str, value: &str) -> bool {
        let pattern = format!("^{}$", pattern_for_any_run(drafted_from));
        Regex::new(&pattern).unwrap().is_match(value)
    }

    #[test]
    fn what_differs_between_runs_is_not_pinned() {
        for (first, second) in [
            ("echo BEACON_SANDBOX_06d5", "echo BEACON_SANDBOX_aa33"),
            ("at 2027-01-01T09:43:00Z", "at 2027-02-03T10:00:01.5Z"),
            (
                "id 0e6ccc51-d026-4865-bd52-0fcb1da24c97",
                "id 12345678-e4dd-47b4-9329-efa64440b227",
            ),
            ("ses_3f2aB9xK1mQ7zT5wLp", "ses_9c1dE4yH8nR2vU6sJq"),
            ("open /tmp/log.48213 (a+b)", "open /tmp/log.9921 (a+b)"),
        ] {
            assert!(is_match(first, first), "{first}");
            assert!(is_match(first, second), "{first}");
        }
    }

    #[test]
    fn other_text_must_be_the_same() {
        assert!(!is_match("exit 1: denied", "exit 2: denied"));
        assert!(!is_match("4314", "4315"));
        assert!(!is_match("", "x"));
    }

    #[test]
    fn a_long_value_is_matched_by_its_start() {
        let start = "é".repeat(150);
        assert!(is_match(&format!("{start}a"), &format!("{start}\nb")));
    }
}

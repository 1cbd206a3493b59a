//! Tells from its looks whether a logged text may be a constant, and describes the texts that are
//! not, such as ids and times, by regular expressions.

/// The longest text that is taken for a constant.
const MAX_CONSTANT_BYTES: usize = 160;

/// The most bytes of a word that has digits and is still an ordinary one, such as `sha256`.
const MAX_NUMBERED_WORD_BYTES: usize = 6;

/// The fewest hexadecimal digits that are taken for an id or a hash.
const MIN_HEX_DIGITS: usize = 8;

/// The lengths of the groups of digits in a UUID.
const UUID_GROUP_LENGTHS: [usize; 5] = [8, 4, 4, 4, 12];

/// Whether a text is made of ordinary words and small numbers, and so holds no id, time or version.
pub fn is_plain_wording(text: &str) -> bool {
    let words: Vec<&str> = text.split(|c: char| !c.is_alphanumeric()).collect();
    let is_number = |word: &str| !word.is_empty() && word.chars().all(|c| c.is_ascii_digit());
    let number_count = words.iter().filter(|word| is_number(word)).count();
    let is_ordinary = |word: &&str| {
        if is_number(word) {
            return word.len() <= 2;
        }
        // In an ordinary word, any digits come last.
        let letters = word.trim_end_matches(|c: char| c.is_ascii_digit());
        let capital_count = letters.chars().filter(|c| c.is_uppercase()).count();
        let has_random_case = capital_count > 3 && capital_count < letters.chars().count();
        let is_short_enough = letters.len() == word.len() || word.len() <= MAX_NUMBERED_WORD_BYTES;
        letters.chars().all(char::is_alphabetic) && is_short_enough && !has_random_case
    };
    text.len() <= MAX_CONSTANT_BYTES && number_count <= 2 && words.iter().all(is_ordinary)
}

/// Returns the patterns for a text that is a whole number, a UUID or a hash, with the narrowest
/// first.
pub fn shape_patterns(text: &str) -> Vec<String> {
    let is_hex = |part: &str| part.chars().all(|c| matches!(c, '0'..='9' | 'a'..='f'));
    let mut patterns = Vec::new();
    if !text.is_empty() && text.chars().all(|c| c.is_ascii_digit()) {
        patterns.push("^[0-9]+$".to_owned());
    }

    // An id may follow a label, as in `sha256:…` or `evt_…`.
    let label_length = text.rfind([':', '_']).map_or(0, |index| index + 1);
    let (label, id) = text.split_at(label_length);
    if !is_plain_wording(label) {
        return patterns;
    }
    let label = regex::escape(label);
    if id.len() >= MIN_HEX_DIGITS && is_hex(id) {
        patterns.push(format!("^{label}[0-9a-f]{{{}}}$", id.len()));
    }

    let groups: Vec<&str> = id.split('-').collect();
    if groups
        .iter()
        .map(|group| group.len())
        .eq(UUID_GROUP_LENGTHS)
        && groups.iter().all(|group| is_hex(group))
    {
        // The first digit of the third group is the UUID's version.
        for version in [&groups[2][..1], "[0-9a-f]"] {
            patterns.push(format!(
                "^{label}[0-9a-f]{{8}}-[0-9a-f]{{4}}-{version}[0-9a-f]{{3}}-[0-9a-f]{{4}}-[0-9a-f]{{12}}$"
            ));
        }
    }
    patterns
}

/// Returns the patterns for the form of an RFC 3339 time: one with exactly its number of fraction
/// digits, and one with any number.
pub fn time_patterns(time: &str) -> [String; 2] {
    let zone = if time.ends_with('Z') {
        "Z"
    } else {
        "[+-][0-9:]{5}"
    };
    let after_point = time.split_once('.').map_or("", |(_, rest)| rest);
    let exact_fraction = match after_point.chars().take_while(char::is_ascii_digit).count() {
        0 => String::new(),
        digit_count => format!("\\.[0-9]{{{digit_count}}}"),
    };
    [exact_fraction.as_str(), "(\\.[0-9]+)?"]
        .map(|fraction| format!("^[0-9-]{{10}}T[0-9:]{{8}}{fraction}{zone}$"))
}

#[cfg(test)]
mod tests {
    use regex::Regex;

    use super::*;

    #[test]
    fn only_ordinary_words_may_be_constants() {
        for text in [
            "otlp",
            "Agent session started",
            "tools/call",
            "1.1",
            "sha256",
            "toolUseId",
        ] {
            assert!(is_plain_wording(text), "{text}");
        }
        for text in [
            "1.3.60",
            "toolu_01aZ3k",
            "pid 4711",
            "9f3a1c07",
            "aZkQxPwLm",
            "12:30:05",
        ] {
            assert!(!is_plain_wording(text), "{text}");
        }
    }

    #[test]
    fn a_shape_matches_its_text_and_not_a_longer_one() {
        let uuid = "2ed6657d-e927-568b-95e1-2665a8aea6a2";
        let mut cases = vec![];
        for text in ["42", uuid, "sha256:0123456789abcdef"] {
            assert!(!shape_patterns(text).is_empty(), "{text}");
            cases.extend(
                shape_patterns(text)
                    .into_iter()
                    .map(|pattern| (text, pattern)),
            );
        }
        for time in [
            "2026-01-02T12:00:00Z",
            "2026-01-02T12:00:00.123456789+01:00",
        ] {
            cases.extend(time_patterns(time).map(|pattern| (time, pattern)));
        }
        for (text, pattern) in cases {
            let regex = Regex::new(&pattern).unwrap();
            assert!(regex.is_match(text), "{pattern}");
            assert!(!regex.is_match(&format!("{text}-x")), "{pattern}");
        }
    }
}

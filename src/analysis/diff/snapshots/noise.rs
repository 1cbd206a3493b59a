//! Learns which words of a step's result differ between runs of the base, such as times, ids and
//! ports, and finds what else differs in a run of the changed build. No kind of word is known in advance.

use std::collections::BTreeSet;

use similar::{Algorithm, DiffTag, capture_diff_slices};

use super::lines::ResultLine;

/// What is shown in place of a word that varies.
const VARYING_WORD: &str = "…";

/// The lines that only the base has, and those that only the changed build has.
pub(super) type LineDifference = [Vec<ResultLine>; 2];

/// Splits a text into words and the characters between them. A time or an id is one word, so that
/// all of it is set aside even if only its end has been seen to vary.
fn split_words(text: &str) -> Vec<&str> {
    let is_word_character =
        |character: char| character.is_alphanumeric() || "-_.:+".contains(character);
    let mut words = Vec::new();
    let mut rest = text;
    while let Some(first) = rest.chars().next() {
        let word_length = rest
            .find(|character| !is_word_character(character))
            .unwrap_or(rest.len());
        let (word, after_word) = rest.split_at(word_length.max(first.len_utf8()));
        words.push(word);
        rest = after_word;
    }
    words
}

/// What several versions of a text have in common.
#[derive(Clone, Debug)]
enum TextPattern<'a> {
    /// They have the same number of words. `None` is a word that varies.
    Words(Vec<Option<&'a str>>),
    /// Only their start and their end are the same.
    Ends { start: String, end: String },
}

impl<'a> TextPattern<'a> {
    fn learn(versions: impl Iterator<Item = &'a str>) -> Self {
        let versions: Vec<Vec<&str>> = versions.map(split_words).collect();
        let first = versions.first().map_or(&[][..], Vec::as_slice);
        let is_shared = |position: usize| {
            versions
                .iter()
                .all(|words| words[position] == first[position])
        };
        if versions.iter().all(|words| words.len() == first.len()) {
            let words =
                (0..first.len()).map(|position| is_shared(position).then(|| first[position]));
            return Self::Words(words.collect());
        }

        let shortest = versions.iter().map(Vec::len).min().unwrap_or(0);
        let start_length = (0..shortest)
            .take_while(|position| is_shared(*position))
            .count();
        let is_shared_at_end = |distance: &usize| {
            let last = first[first.len() - distance];
            versions
                .iter()
                .all(|words| words[words.len() - distance] == last)
        };
        let end_length = (1..=shortest - start_length)
            .take_while(is_shared_at_end)
            .count();
        Self::Ends {
            start: first[..start_length].concat(),
            end: first[first.len() - end_length..].concat(),
        }
    }

    fn matches(&self, text: &str) -> bool {
        match self {
            Self::Words(pattern) => {
                let words = split_words(text);
                let mut pairs = pattern.iter().zip(&words);
                words.len() == pattern.len()
                    && pairs.all(|(wanted, word)| wanted.is_none_or(|wanted| wanted == *word))
            }
            Self::Ends { start, end } => text
                .strip_prefix(start)
                .is_some_and(|rest| rest.ends_with(end)),
        }
    }

    fn to_text(&self) -> String {
        match self {
            Self::Words(words) => words
                .iter()
                .map(|word| word.unwrap_or(VARYING_WORD))
                .collect(),
            Self::Ends { start, end } => format!("{start}{VARYING_WORD}{end}"),
        }
    }
}

/// What the versions of one line have in common: a pattern each for its part, its field and its text.
struct LinePattern<'a>([TextPattern<'a>; 3]);

fn texts_of(line: &ResultLine) -> [&str; 3] {
    [&line.part, &line.field, &line.text]
}

impl<'a> LinePattern<'a> {
    fn learn(versions: &[&'a ResultLine]) -> Self {
        Self(
            [0, 1, 2]
                .map(|index| TextPattern::learn(versions.iter().map(|line| texts_of(line)[index]))),
        )
    }

    fn matches(&self, line: &ResultLine) -> bool {
        self.0
            .iter()
            .zip(texts_of(line))
            .all(|(pattern, text)| pattern.matches(text))
    }
}

/// What varies in the runs of one step on the base.
pub(super) struct StepNoise<'a> {
    base_runs: &'a [Vec<ResultLine>],
    /// For each line of the first run, a pattern if it varies.
    patterns: Vec<Option<LinePattern<'a>>>,
    /// The lines that every run has.
    steady_lines: BTreeSet<&'a ResultLine>,
}

impl<'a> StepNoise<'a> {
    pub fn learn(base_runs: &'a [Vec<ResultLine>]) -> Self {
        let first = base_runs.first().map_or(&[][..], Vec::as_slice);
        let mut steady_lines = BTreeSet::from_iter(first);
        let mut versions: Vec<Vec<&ResultLine>> = first.iter().map(|line| vec![line]).collect();
        for other in base_runs.iter().skip(1) {
            let other_lines = BTreeSet::from_iter(other);
            steady_lines.retain(|line| other_lines.contains(line));
            for (position, other_position) in pair_replaced_lines(first, other) {
                versions[position].push(&other[other_position]);
            }
        }
        let patterns = versions
            .iter()
            .map(|lines| (lines.len() > 1).then(|| LinePattern::learn(lines)));
        Self {
            base_runs,
            patterns: patterns.collect(),
            steady_lines,
        }
    }

    /// Returns how a run differs from those of the base, or `None` if only noise sets it apart.
    pub fn find_difference(&self, run: &[ResultLine]) -> Option<LineDifference> {
        if self.fits_line_by_line(run) {
            return None;
        }
        let base_runs: Vec<Vec<ResultLine>> = self
            .base_runs
            .iter()
            .map(|base| self.without_noise(base))
            .collect();
        let run = self.without_noise(run);
        let first = base_runs.first()?;

        let [mut removed, mut added] = LineDifference::default();
        if base_runs.iter().all(|other| other == first) {
            for operation in capture_diff_slices(Algorithm::Myers, first, &run) {
                if operation.tag() != DiffTag::Equal {
                    removed.extend_from_slice(&first[operation.old_range()]);
                    added.extend_from_slice(&run[operation.new_range()]);
                }
            }
        } else {
            // Whole lines come and go, or change places, so only what all runs agree on is compared.
            let base_sets: Vec<BTreeSet<&ResultLine>> =
                base_runs.iter().map(BTreeSet::from_iter).collect();
            let is_lost = |line: &&ResultLine| {
                base_sets.iter().all(|set| set.contains(line)) && !run.contains(line)
            };
            removed.extend(first.iter().filter(is_lost).cloned());
            let is_new = |line: &&ResultLine| base_sets.iter().all(|set| !set.contains(line));
            added.extend(run.iter().filter(is_new).cloned());
        }
        (!removed.is_empty() || !added.is_empty()).then_some([removed, added])
    }

    /// Returns the lines that come and go, as a warning does that depends on a race.
    pub fn occasional_lines(&self) -> Vec<ResultLine> {
        let mut lengths = self.base_runs.iter().map(Vec::len);
        let first_length = lengths.next();
        if lengths.all(|length| Some(length) == first_length) {
            return Vec::new();
        }
        let runs: Vec<Vec<ResultLine>> = self
            .base_runs
            .iter()
            .map(|run| self.without_noise(run))
            .collect();
        let count_in = |run: &[ResultLine], line| run.iter().filter(|other| *other == line).count();
        let mut lines = Vec::from_iter(BTreeSet::from_iter(runs.iter().flatten()));
        lines.retain(|line| {
            runs.iter()
                .any(|run| count_in(run, *line) != count_in(&runs[0], *line))
        });
        lines.into_iter().cloned().collect()
    }

    fn fits_line_by_line(&self, run: &[ResultLine]) -> bool {
        let first = self.base_runs.first().map_or(&[][..], Vec::as_slice);
        let mut lines = first.iter().zip(&self.patterns).zip(run);
        run.len() == first.len()
            && lines.all(|((base_line, pattern), line)| {
                base_line == line
                    || pattern
                        .as_ref()
                        .is_some_and(|pattern| pattern.matches(line))
            })
    }

    fn without_noise(&self, run: &[ResultLine]) -> Vec<ResultLine> {
        let mut lines = Vec::new();
        for line in run {
            let mut patterns = self.patterns.iter().flatten();
            if self.steady_lines.contains(line) {
                lines.push(line.clone());
            } else if let Some(pattern) = patterns.find(|pattern| pattern.matches(line)) {
                let [part, field, text] = pattern.0.each_ref().map(TextPattern::to_text);
                lines.push(ResultLine { part, field, text });
            } else {
                // A changed line of a file with a varying name is still in that file.
                let mut part_patterns = self.patterns.iter().flatten().map(|pattern| &pattern.0[0]);
                let part = part_patterns.find(|pattern| pattern.matches(&line.part));
                lines.push(ResultLine {
                    part: part.map_or_else(|| line.part.clone(), TextPattern::to_text),
                    ..line.clone()
                });
            }
        }
        lines
    }
}

/// Returns the positions of the lines of `first` that stand in place of others in `other`.
fn pair_replaced_lines(first: &[ResultLine], other: &[ResultLine]) -> Vec<(usize, usize)> {
    let has_same_fields = first
        .iter()
        .map(|line| &line.field)
        .eq(other.iter().map(|line| &line.field));
    if has_same_fields {
        let positions = (0..first.len()).filter(|position| first[*position] != other[*position]);
        return positions.map(|position| (position, position)).collect();
    }
    // Without their digits, most times and numbers are equal, and do not keep the lines from pairing.
    let outline = |lines: &[ResultLine]| -> Vec<String> {
        let outline_of = |line: &ResultLine| texts_of(line).concat().replace(char::is_numeric, "");
        lines.iter().map(outline_of).collect()
    };
    let mut pairs = Vec::new();
    for operation in capture_diff_slices(Algorithm::Myers, &outline(first), &outline(other)) {
        if operation.old_range().len() == operation.new_range().len() {
            pairs.extend(operation.old_range().zip(operation.new_range()));
        }
    }
    pairs.retain(|(position, other_position)| first[*position] != other[*other_position]);
    pairs
}

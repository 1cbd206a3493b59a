//! Matching one expectation against a stream of events, and explaining a miss.

use std::collections::{BTreeMap, HashSet};
use std::fmt;

use regex::Regex;
use serde_json::Value;

use super::deduplicate::EventDeduplicator;
use super::ledger::findings::{CitedOccurrences, MAX_EXAMPLES, quote};
use crate::base::text::{pluralize, truncate_to_width};
use crate::format::record::json::BorrowedJson;
use crate::format::record::logged::LoggedEvent;
use crate::format::scenario::EventExpectation;
use crate::store::LOG;
use crate::store::verdict::EvidenceCitation;

/// One thing that a matching event must have.
enum ExpectationCondition {
    Contains(String),
    Populated(String),
    Equals(String, Value),
    /// A pattern that does not compile matches nothing.
    Matches(String, Option<Regex>),
    After(String),
}

impl fmt::Display for ExpectationCondition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Contains(text) => write!(f, "{}", quote(text)),
            Self::Populated(path) => write!(f, "{path}"),
            Self::Equals(path, value) => {
                write!(f, "{path} = {}", truncate_to_width(&value.to_string(), 120))
            }
            Self::Matches(path, pattern) => write!(
                f,
                "{path} ~ /{}/",
                pattern.as_ref().map_or("", Regex::as_str)
            ),
            Self::After(action) => write!(f, "an earlier {action}"),
        }
    }
}

impl ExpectationCondition {
    fn holds(&self, event: &LoggedEvent<'_>, sessions_past: &HashSet<String>) -> bool {
        match self {
            Self::Contains(text) => event.contains_outside_raw(text),
            Self::Populated(path) => event.is_populated(path),
            Self::Equals(path, wanted) => {
                match (event.get_path(path).unwrap_or(&BorrowedJson::Null), wanted) {
                    (found, Value::Number(number)) => found.as_f64() == number.as_f64(),
                    (found, _) => found.to_value() == *wanted,
                }
            }
            Self::Matches(path, pattern) => (event
                .get_path(path)
                .filter(|found| **found != BorrowedJson::Null)
                .zip(pattern.as_ref()))
            .is_some_and(|(found, pattern)| pattern.is_match(&found.to_text())),
            Self::After(_) => sessions_past.contains(event.session()),
        }
    }

    /// How an event falls short of it.
    fn difference(&self, line: usize, event: &LoggedEvent<'_>) -> EvidenceCitation {
        let shown = |path: &str| {
            event.get_path(path).map_or("missing".to_owned(), |found| {
                truncate_to_width(&found.to_value().to_string(), 160)
            })
        };
        let (path, note) = match self {
            Self::Contains(text) => {
                let path = ["command.command", "file.path", "prompt.text"]
                    .into_iter()
                    .find(|path| event.is_populated(path));
                let has = path
                    .map(|path| format!("is {} and ", shown(path)))
                    .unwrap_or_default();
                (
                    path.unwrap_or_default(),
                    format!("{has}lacks {}{}", quote(text), only_in_raw(event, text)),
                )
            }
            Self::Populated(path) => {
                let hint = holder_of(path, event)
                    .map(|key| format!("; it seems to be only in raw.attributes.{key}"));
                (
                    path.as_str(),
                    format!("is {}{}", shown(path), hint.unwrap_or_default()),
                )
            }
            Self::Equals(path, wanted) => {
                let hint = wanted
                    .as_str()
                    .map(|text| only_in_raw(event, text))
                    .unwrap_or_default();
                (
                    path.as_str(),
                    format!(
                        "is {}, not {}{hint}",
                        shown(path),
                        truncate_to_width(&wanted.to_string(), 160)
                    ),
                )
            }
            Self::Matches(path, _) => (
                path.as_str(),
                format!("is {}, which does not match", shown(path)),
            ),
            Self::After(action) => (
                "session.id",
                format!("has no {action} before it in its session"),
            ),
        };
        EvidenceCitation::at_line(LOG, line, note).with_field(path)
    }
}

/// The attribute in `raw` whose name, or a key in whose JSON, has the most words of a field's path. It must have the
/// last one, and another if the path has several.
fn holder_of<'e>(path: &str, event: &'e LoggedEvent<'_>) -> Option<&'e str> {
    let wanted: Vec<&str> = path.split(['.', '_']).collect();
    let likeness = |name: &str| {
        let words: Vec<&str> = name.split(['.', '_']).collect();
        let shared = words.iter().filter(|word| wanted.contains(word)).count();
        let is_near =
            wanted.last().is_some_and(|last| words.contains(last)) && shared >= words.len().min(2);
        is_near.then_some(shared)
    };
    let best = |(name, value): &'e (std::borrow::Cow<'_, str>, BorrowedJson<'_>)| {
        let inner = value
            .as_str()
            .and_then(|text| serde_json::from_str::<BorrowedJson<'_>>(text).ok())
            .unwrap_or(BorrowedJson::Null);
        let inside = inner.members().iter().filter_map(|(key, _)| likeness(key));
        Some((inside.chain(likeness(name)).max()?, name.as_ref()))
    };
    event
        .get_path("raw.attributes")?
        .members()
        .iter()
        .filter_map(best)
        .max_by_key(|(shared, _)| *shared)
        .map(|(_, name)| name)
}

fn only_in_raw(event: &LoggedEvent<'_>, wanted: &str) -> String {
    let mut holders = Vec::new();
    if !wanted.is_empty() && !event.contains_outside_raw(wanted) {
        event.raw().for_each_string("raw", &mut |path, text| {
            holders.extend(text.contains(wanted).then(|| path.to_owned()))
        });
    }
    if holders.is_empty() {
        String::new()
    } else {
        format!(", which is only in {}", holders.join(" and "))
    }
}

/// One expectation, and what the events so far make of it.
pub struct ExpectationMatcher {
    /// Expanded.
    pub expectation: EventExpectation,
    conditions: Vec<ExpectationCondition>,
    /// The sessions that have had the `after` action.
    sessions_past: HashSet<String>,
    collapser: EventDeduplicator,
    pub(super) matched: CitedOccurrences,
    /// The lines of the matches, in order, where their number matters.
    lines: Vec<usize>,
    collapsed: usize,
    /// Events with the action.
    pub events_with_action: usize,
    /// By condition, how many of those lacked it.
    lacking: Vec<usize>,
    nearest: Option<Vec<EvidenceCitation>>,
    /// The first line of each other action that meets every condition.
    elsewhere: BTreeMap<String, usize>,
}

impl ExpectationMatcher {
    pub fn new(expectation: &EventExpectation) -> Self {
        let EventExpectation {
            contains,
            fields,
            equals,
            matches,
            after,
            ..
        } = expectation.clone();
        let conditions: Vec<ExpectationCondition> =
            (contains.into_iter().map(ExpectationCondition::Contains))
                .chain(fields.into_iter().map(ExpectationCondition::Populated))
                .chain(
                    equals
                        .into_iter()
                        .map(|(path, value)| ExpectationCondition::Equals(path, value)),
                )
                .chain(matches.into_iter().map(|(path, pattern)| {
                    ExpectationCondition::Matches(path, Regex::new(&pattern).ok())
                }))
                .chain(after.map(ExpectationCondition::After))
                .collect();
        Self {
            expectation: expectation.clone(),
            lacking: vec![0; conditions.len()],
            conditions,
            sessions_past: HashSet::new(),
            collapser: EventDeduplicator::default(),
            matched: CitedOccurrences::default(),
            lines: Vec::new(),
            collapsed: 0,
            events_with_action: 0,
            nearest: None,
            elsewhere: BTreeMap::new(),
        }
    }

    fn has_enough(&self) -> bool {
        self.matched.count as u64 >= self.expectation.min_matches()
    }

    fn has_too_many(&self) -> bool {
        self.expectation
            .max_count
            .is_some_and(|most| self.matched.count as u64 > most)
    }

    pub fn is_met(&self) -> bool {
        self.has_enough() && !self.has_too_many()
    }

    /// Whether the event meets the expectation, given the events fed so far.
    pub fn accepts(&self, event: &LoggedEvent<'_>) -> bool {
        event.action() == self.expectation.action && self.meets_conditions(event)
    }

    fn meets_conditions(&self, event: &LoggedEvent<'_>) -> bool {
        self.conditions
            .iter()
            .all(|condition| condition.holds(event, &self.sessions_past))
    }

    pub fn observe_event(&mut self, line: usize, event: &LoggedEvent<'_>) {
        let action = event.action();
        if action == self.expectation.action {
            self.candidate(line, event);
        } else if !self.has_enough()
            && self.elsewhere.len() < MAX_EXAMPLES
            && self
                .conditions
                .iter()
                .any(|condition| !matches!(condition, ExpectationCondition::After(_)))
            && !self.elsewhere.contains_key(action)
            && self.meets_conditions(event)
        {
            self.elsewhere.insert(action.to_owned(), line);
        }
        if self.expectation.after.as_deref() == Some(action) && !event.session().is_empty() {
            self.sessions_past.insert(event.session().to_owned());
        }
    }

    /// Counts as one the two events of each pair of lines that report the same action.
    pub fn discount_duplicates(&mut self, duplicates: &[[usize; 2]]) {
        let lines: HashSet<&usize> = self.lines.iter().collect();
        let twice = duplicates
            .iter()
            .filter(|pair| pair.iter().all(|line| lines.contains(line)))
            .count();
        (self.matched.count, self.collapsed) = (self.matched.count - twice, self.collapsed + twice);
    }

    fn candidate(&mut self, line: usize, event: &LoggedEvent<'_>) {
        self.events_with_action += 1;
        if self.meets_conditions(event) {
            // Once the count cannot change the answer, nothing more needs remembering.
            let settled =
                self.has_too_many() || (self.has_enough() && self.expectation.max_count.is_none());
            if !settled && self.collapser.check_and_remember_repeat(event) {
                self.collapsed += 1;
            } else {
                self.matched
                    .add(|| EvidenceCitation::at_line(LOG, line, ""));
                let is_counted =
                    self.expectation.min_matches() > 1 || self.expectation.max_count.is_some();
                self.lines.extend(is_counted.then_some(line));
            }
        } else if !self.has_enough() {
            let unmet = |at: &usize| !self.conditions[*at].holds(event, &self.sessions_past);
            let unmet: Vec<usize> = (0..self.conditions.len()).filter(unmet).collect();
            unmet.iter().for_each(|at| self.lacking[*at] += 1);
            if self
                .nearest
                .as_ref()
                .is_none_or(|nearest| unmet.len() < nearest.len())
            {
                self.nearest = Some(
                    unmet
                        .iter()
                        .map(|at| self.conditions[*at].difference(line, event))
                        .collect(),
                );
            }
        }
    }

    /// Such as `command.executed with "echo", command.command`.
    pub fn describe_expected(&self) -> String {
        let conditions: Vec<String> = self
            .conditions
            .iter()
            .map(ExpectationCondition::to_string)
            .collect();
        let with = if conditions.is_empty() {
            String::new()
        } else {
            format!(" with {}", conditions.join(", "))
        };
        format!("{}{with}", self.expectation.action)
    }

    /// A summary and evidence for an expectation that is not met.
    pub fn explain_miss(&self) -> (String, Vec<EvidenceCitation>) {
        let (action, found, minimum) = (
            &self.expectation.action,
            self.matched.count,
            self.expectation.min_matches(),
        );
        if let Some(most) = self.expectation.max_count.filter(|_| self.has_too_many()) {
            let allowed = if most == 0 {
                "none".to_owned()
            } else {
                format!("at most {most}")
            };
            return (
                format!(
                    "wanted {allowed}, and found {found}: {}",
                    self.describe_expected()
                ),
                self.matched.evidence(),
            );
        }
        let mut parts = vec![match (self.events_with_action, minimum) {
            (0, _) => format!("no {action} event was logged"),
            (_, 1) => format!("no {action} event matches"),
            _ => format!("wanted {minimum} matching {action} events, and found {found}"),
        }];
        let lacks = self
            .conditions
            .iter()
            .zip(&self.lacking)
            .filter(|(_, lacking)| **lacking > 0);
        parts.extend(lacks.map(|(condition, lacking)| {
            format!(
                "{lacking} of {} without {condition}",
                self.events_with_action
            )
        }));
        parts.extend((self.collapsed > 0).then(|| {
            format!(
                "{} counted as the same action",
                pluralize(self.collapsed, "repeat")
            )
        }));
        let moved = self.elsewhere.iter().map(|(other, line)| {
            EvidenceCitation::at_line(
                LOG,
                *line,
                format!("would match, but its action is {other}"),
            )
            .with_field("event.action")
        });
        (
            parts.join("; "),
            self.nearest
                .iter()
                .flatten()
                .cloned()
                .chain(moved)
                .collect(),
        )
    }
}

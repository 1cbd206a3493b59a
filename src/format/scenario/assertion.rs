//! Lists the assertions of a scenario, which are the things that it requires of Beacon, and tells
//! which of them a contributor has added or edited.

use super::definition::matches_any_glob;
use super::{EventExpectation, Scenario};

/// Returns the name of an expectation's check, such as `expect[1].command.executed`.
pub fn expectation_check_name(index: usize, action: &str) -> String {
    format!("expect[{index}].{action}")
}

/// One entry of a scenario's `expect`, `detects`, `never_detects` or `never_logged`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ScenarioAssertion<'a> {
    /// An expectation, with its index.
    Expectation(usize, &'a EventExpectation),
    /// The id of a threat rule that must fire.
    Detects(&'a str),
    /// The id of a threat rule that must not fire.
    NeverDetects(&'a str),
    /// A value that must not be logged, with its index.
    NeverLogged(usize, &'a str),
}

impl ScenarioAssertion<'_> {
    /// Returns the name by which runs and reports know it, such as `expect[1].command.executed`.
    pub fn name(self) -> String {
        match self {
            Self::Expectation(index, expectation) => {
                expectation_check_name(index, &expectation.action)
            }
            Self::Detects(rule) => format!("detects.{rule}"),
            Self::NeverDetects(rule) => format!("never_detects.{rule}"),
            Self::NeverLogged(index, _) => format!("never_logged[{index}]"),
        }
    }

    /// Whether this says that the threat rule with this id must not fire.
    pub fn forbids_detection(self, rule_id: &str) -> bool {
        matches!(self, Self::NeverDetects(glob) if matches_any_glob(rule_id, &[glob.to_owned()]))
    }

    /// Whether both require the same, wherever they stand in their lists and however they explain it.
    fn requires_same_as(self, other: Self) -> bool {
        match (self, other) {
            (Self::Expectation(_, first), Self::Expectation(_, second)) => {
                let reworded = EventExpectation {
                    why: second.why.clone(),
                    ..first.clone()
                };
                reworded == *second
            }
            (Self::NeverLogged(_, first), Self::NeverLogged(_, second)) => first == second,
            _ => self == other,
        }
    }

    pub fn is_optional(self) -> bool {
        matches!(self, Self::Expectation(_, expectation) if expectation.optional)
    }

    /// Whether its author has said that it may go unmet.
    fn may_fail(self) -> bool {
        self.is_optional()
            || matches!(self, Self::Expectation(_, expectation) if expectation.known_gap.is_some())
    }
}

impl Scenario {
    pub fn assertions(&self) -> Vec<ScenarioAssertion<'_>> {
        let mut assertions = Vec::new();
        for (index, expectation) in self.expect.iter().enumerate() {
            assertions.push(ScenarioAssertion::Expectation(index, expectation));
        }
        for rule in &self.detects {
            assertions.push(ScenarioAssertion::Detects(rule));
        }
        for rule in &self.never_detects {
            assertions.push(ScenarioAssertion::NeverDetects(rule));
        }
        for (index, value) in self.never_logged.iter().enumerate() {
            assertions.push(ScenarioAssertion::NeverLogged(index, value));
        }
        assertions
    }

    /// Returns the names of the binding assertions that an `earlier` version of this scenario
    /// lacks. With no earlier version, that is all of them.
    pub fn assertions_added_since(&self, earlier: Option<&Self>) -> Vec<String> {
        let earlier_assertions = earlier.map(Self::assertions).unwrap_or_default();
        let mut names = Vec::new();
        for assertion in self.assertions() {
            let is_old = earlier_assertions
                .iter()
                .any(|old| old.requires_same_as(assertion));
            if !is_old && !assertion.may_fail() {
                names.push(assertion.name());
            }
        }
        names
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn expecting(action: &str, why: &str) -> EventExpectation {
        EventExpectation {
            action: action.to_owned(),
            why: why.to_owned(),
            ..EventExpectation::default()
        }
    }

    #[test]
    fn a_moved_reworded_or_optional_expectation_is_not_an_added_one() {
        let earlier = Scenario {
            expect: vec![expecting("file.read", "Old words.")],
            never_logged: vec!["old".to_owned()],
            ..Scenario::default()
        };
        let optional = EventExpectation {
            optional: true,
            ..expecting("file.modified", "Nice to have.")
        };
        let edited = Scenario {
            expect: vec![
                expecting("command.executed", "New."),
                expecting("file.read", "New words."),
                optional,
            ],
            never_logged: vec!["new".to_owned(), "old".to_owned()],
            detects: vec!["a-rule".to_owned()],
            ..Scenario::default()
        };

        assert_eq!(
            edited.assertions_added_since(Some(&earlier)),
            [
                "expect[0].command.executed",
                "detects.a-rule",
                "never_logged[0]"
            ]
        );
        assert_eq!(edited.assertions_added_since(None).len(), 5);
    }
}

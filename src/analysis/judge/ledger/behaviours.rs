//! Compares a behaviour of Beacon's with the mappings. A *behaviour* is a convention that is not
//! about the log, such as which hooks an install sets up. A check describes it as a set of words.

use std::collections::BTreeSet;

use super::ComparisonLedger;
use crate::analysis::judge::comparison::{ComparisonBasis, ComparisonOutcome, RuleComparison};
use crate::analysis::judge::context::JudgeContext;
use crate::analysis::judge::observation::{
    ConventionObservation, ConventionSubject, ObservationScope, ObservedForm,
};
use crate::format::scenario::EventMapping;
use crate::format::scenario::mapping::{BeaconBehaviour, MappedConvention};

static NO_WORDS: BTreeSet<String> = BTreeSet::new();

/// What the mappings expect of one behaviour in one situation.
pub struct ExpectedBehaviour<'a> {
    /// The mapping that decides, or `None` if none applies, so that no word is expected.
    pub mapping: Option<&'a EventMapping>,
    pub required: &'a BTreeSet<String>,
    pub optional: &'a BTreeSet<String>,
}

impl<'a> ExpectedBehaviour<'a> {
    /// Looks up the last mapping for a behaviour whose conditions the run and the comparison meet.
    pub fn find(
        context: &JudgeContext<'a>,
        behaviour: BeaconBehaviour,
        comparison: &RuleComparison<'_>,
    ) -> Self {
        let kind = comparison.source().map(|source| source.kind);
        for mapping in context.mappings.other_mappings().iter().rev() {
            if let MappedConvention::Behaviour {
                behaviour: mapped_behaviour,
                required,
                optional,
            } = &mapping.convention
                && *mapped_behaviour == behaviour
                && kind.is_none_or(|kind| mapping.applies_to_kind(kind))
                && mapping
                    .when
                    .are_met(|key| context.condition_value_for(comparison, key))
            {
                return Self {
                    mapping: Some(mapping),
                    required,
                    optional,
                };
            }
        }
        Self {
            mapping: None,
            required: &NO_WORDS,
            optional: &NO_WORDS,
        }
    }

    /// Returns the words that were seen and not expected.
    pub fn unexpected_words<'w>(&self, observed: &'w BTreeSet<String>) -> Vec<&'w str> {
        let mut words = Vec::new();
        for word in observed {
            if !self.required.contains(word) && !self.optional.contains(word) {
                words.push(word.as_str());
            }
        }
        words
    }
}

impl ComparisonLedger<'_> {
    /// Records whether the `observed` words of a behaviour are those that the mappings expect.
    /// `comparison` says what the words are about. If it has no `logged` value, a finding shows the
    /// unexpected words there, and the missing ones as expected.
    pub fn check_behaviour(
        &mut self,
        behaviour: BeaconBehaviour,
        observed: &BTreeSet<String>,
        comparison: RuleComparison<'_>,
    ) -> ComparisonOutcome {
        let expected = ExpectedBehaviour::find(self.context, behaviour, &comparison);
        let basis = self.context.convention_basis(expected.mapping);
        self.compare_behaviour(
            behaviour,
            observed,
            RuleComparison {
                basis,
                ..comparison
            },
        )
    }

    /// Like [`Self::check_behaviour`], for a behaviour that fails on every build unless a mapping
    /// declares it. The `accept` command does not write such a mapping.
    pub fn require_declared_behaviour(
        &mut self,
        behaviour: BeaconBehaviour,
        observed: &BTreeSet<String>,
        comparison: RuleComparison<'_>,
    ) -> ComparisonOutcome {
        let basis = ComparisonBasis::Fact;
        self.compare_behaviour(
            behaviour,
            observed,
            RuleComparison {
                basis,
                ..comparison
            },
        )
    }

    fn compare_behaviour(
        &mut self,
        behaviour: BeaconBehaviour,
        observed: &BTreeSet<String>,
        comparison: RuleComparison<'_>,
    ) -> ComparisonOutcome {
        let context = self.context;
        let expected = ExpectedBehaviour::find(context, behaviour, &comparison);
        let unexpected = expected.unexpected_words(observed).join(", ");
        let missing: Vec<&str> = expected
            .required
            .difference(observed)
            .map(String::as_str)
            .collect();
        let missing = missing.join(", ");
        let passed = unexpected.is_empty() && missing.is_empty();

        let mut shown = comparison;
        if shown.logged.or(shown.forwarded).is_none() && !unexpected.is_empty() {
            shown.logged = Some(&unexpected);
        }
        if !missing.is_empty() {
            shown.expected = Some(&missing);
        }
        let outcome = self.record(passed, shown);

        let subject = ConventionSubject::Behaviour(behaviour);
        let observe = || {
            let scope = ObservationScope::new(context, comparison.source(), "");
            let forms = vec![ObservedForm::Words(observed.clone())];
            ConventionObservation::new(scope.into(), forms)
        };
        if matches!(outcome, ComparisonOutcome::Failed(_)) {
            self.suggest_mapping(&shown, || observe().suggest_mapping(&subject));
        }
        let is_excused = matches!(outcome, ComparisonOutcome::Excused(_));
        if comparison.basis != ComparisonBasis::Fact && !is_excused {
            self.observations.add(&subject, !passed, observe);
        }
        outcome
    }
}

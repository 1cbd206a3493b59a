//! Works out the few mappings that describe all the observations of one subject.
//!
//! It builds a decision tree. A group of observations that one mapping describes is a leaf. Any
//! other group is split by a condition that a mapping can have, such as the kind of event or the
//! agent. The leaves in which something needs a mapping then become the mappings.
//!
//! No value of one run is pinned. A copy of a fact, a sent attribute or a hook's input becomes
//! `from` or `template`. The same ordinary words each time, or one of at most eight, become `is` or
//! `one_of`. A number, a UUID, a hash or a time becomes `matches`, with `unique` or `increasing` if
//! those hold. Anything else becomes `present`.

use std::collections::BTreeSet;

use super::description::{DescriptionStrength, GroupDescriber, GroupDescription, ObservationGroup};
use super::row::{MappingRow, MappingRowScope, simplify_rows};
use super::series::learn_series_rules;
use super::split::{ScopedGroup, SplitCriterion, split};
use crate::analysis::judge::observation::{ConventionObservation, ConventionSubject, ObservedForm};
use crate::format::record::ReportedEventKind;
use crate::format::scenario::condition::ConditionKey;
use crate::format::scenario::mapping::{ACTION_FIELD, MappingItem, MappingSet};

/// A constant that this many kinds of event share is taken to hold for the other kinds too.
const MIN_KINDS_TO_GENERALISE: usize = 3;

/// The conditions that may explain why observations differ, with the likeliest first.
const EXPLAINING_KEYS: [ConditionKey; 12] = [
    ConditionKey::Agent,
    ConditionKey::Route,
    ConditionKey::Via,
    ConditionKey::Signal,
    ConditionKey::Failed,
    ConditionKey::Decision,
    ConditionKey::ToolKind,
    ConditionKey::Action,
    ConditionKey::Record,
    ConditionKey::Destinations,
    ConditionKey::Tool,
    ConditionKey::Fate,
];

/// The conditions that may stand in place of the kind of event. A narrower one, such as the name of
/// a tool, too often fits by chance.
const BROAD_KEYS: [ConditionKey; 4] = [
    ConditionKey::Agent,
    ConditionKey::Route,
    ConditionKey::Via,
    ConditionKey::Failed,
];

/// A group that one mapping describes.
struct DescribedGroup {
    scope: MappingRowScope,
    description: GroupDescription,
    needs_mapping: bool,
    /// How many observations it decides, which leaves out those of its exceptions.
    observation_count: usize,
}

impl DescribedGroup {
    fn is_loose(&self) -> bool {
        self.description.strength == DescriptionStrength::Loose
    }
}

/// Returns the mappings to add to `mappings`, so that they describe what the runs showed of one
/// subject. `observations_by_run` has a list for each run. With `agents`, the new mappings apply
/// only to those agents.
pub fn learn_mappings(
    subject: &ConventionSubject,
    observations_by_run: &[&[ConventionObservation]],
    mappings: &MappingSet,
    agents: Option<&BTreeSet<String>>,
) -> Vec<MappingItem> {
    let observations: Vec<&ConventionObservation> =
        observations_by_run.iter().copied().flatten().collect();
    let mut root = ScopedGroup {
        scope: MappingRowScope::default(),
        observations,
    };
    for writer_group in split(&root, &SplitCriterion::Writer) {
        let kinds = root.scope.kinds.zip(writer_group.scope.kinds);
        root.scope.kinds = kinds
            .map(|(earlier, later)| earlier.union(later))
            .or(writer_group.scope.kinds);
    }
    if let Some(agents) = agents {
        root.scope
            .conditions
            .insert(ConditionKey::Agent, agents.clone());
    }

    let field = match subject {
        ConventionSubject::Field(path) => mappings.field(path),
        _ => None,
    };
    let learner = SubjectLearner {
        subject,
        describer: GroupDescriber::new(subject, field, &root.observations),
        is_new_field: matches!(subject, ConventionSubject::Field(_)) && field.is_none(),
    };
    let groups = match subject {
        ConventionSubject::Limit(_) => learn_limits(subject, &root),
        _ => learner.learn(&root, &learner.usual_splits()),
    };

    let mut rows = Vec::new();
    for group in groups.into_iter().filter(|group| group.needs_mapping) {
        rows.push(MappingRow {
            scope: group.scope,
            statement: group.description.statement,
        });
    }
    let mut rows = simplify_rows(rows, &root.observations);
    if learner.is_new_field {
        rows.extend(learn_series_rules(
            subject,
            observations_by_run,
            &root.scope,
        ));
    }
    rows.into_iter().map(MappingRow::into_item).collect()
}

/// Builds the decision tree for one subject.
struct SubjectLearner<'a> {
    subject: &'a ConventionSubject,
    describer: GroupDescriber<'a>,
    /// Whether the subject is a field that no mapping names yet.
    is_new_field: bool,
}

impl SubjectLearner<'_> {
    /// Returns the splits that are made, in order, until a group is described. A mapping that
    /// overrides another needs them all, so that it says nothing about events that were not seen.
    fn usual_splits(&self) -> Vec<SplitCriterion> {
        use ConditionKey as Key;
        let keys = match self.subject {
            ConventionSubject::Behaviour(_) => vec![Key::Agent, Key::Via],
            ConventionSubject::AddedAction(_) => vec![Key::Agent],
            ConventionSubject::Field(_) if self.is_new_field => vec![Key::Agent],
            ConventionSubject::Field(path) if path != ACTION_FIELD => {
                vec![Key::Agent, Key::Action, Key::Failed]
            }
            _ => vec![
                Key::Agent,
                Key::Record,
                Key::ToolKind,
                Key::Failed,
                Key::Decision,
            ],
        };
        let mut splits = vec![
            SplitCriterion::Writer,
            SplitCriterion::Condition(Key::Route),
            SplitCriterion::Kind,
        ];
        splits.extend(keys.into_iter().map(SplitCriterion::Condition));
        splits
    }

    /// Returns the conditions that may explain why the observations of a group differ.
    fn explaining_keys(&self) -> Vec<ConditionKey> {
        let mut keys = EXPLAINING_KEYS.to_vec();
        match self.subject {
            ConventionSubject::Behaviour(_) => keys.push(ConditionKey::Scenario),
            ConventionSubject::Field(path) if path == ACTION_FIELD => {
                keys.retain(|key| *key != ConditionKey::Action);
            }
            _ => {}
        }
        keys
    }

    /// Returns the leaves for a group. `remaining_splits` are the usual ones not yet made.
    fn learn(
        &self,
        group: &ScopedGroup<'_>,
        remaining_splits: &[SplitCriterion],
    ) -> Vec<DescribedGroup> {
        let description = self.describer.describe(&group.observations);
        let Some((next_split, later_splits)) = remaining_splits.split_first() else {
            return match description {
                Some(description) => vec![to_leaf(group, description)],
                None => self.explain_differences(group),
            };
        };
        if let Some(description) = &description
            && self.is_general_enough(description, group)
        {
            return vec![to_leaf(group, description.clone())];
        }

        let parts = split(group, next_split);
        let mut leaves: Vec<DescribedGroup> = parts
            .iter()
            .flat_map(|part| self.learn(part, later_splits))
            .collect();
        match description {
            // The loose description is the rule, and the parts that say more are its exceptions.
            Some(loose)
                if loose.strength == DescriptionStrength::Loose
                    && (self.is_new_field || leaves.iter().all(DescribedGroup::is_loose)) =>
            {
                leaves.retain(|leaf| !leaf.is_loose());
                let mut rule = to_leaf(group, loose);
                for exception in &mut leaves {
                    exception.needs_mapping |= rule.needs_mapping;
                    rule.observation_count -= exception.observation_count;
                }
                leaves.push(rule);
                leaves
            }
            Some(_) => leaves,
            None if parts.len() > 1 && *next_split != SplitCriterion::Writer => {
                let other_leaves = self.explain_by_one_of(&BROAD_KEYS, group);
                let better_leaves = other_leaves.filter(|other| is_shorter(other, &leaves));
                better_leaves.unwrap_or(leaves)
            }
            None => leaves,
        }
    }

    /// Whether a description can stand for the whole scope of its group, with no further split.
    fn is_general_enough(&self, description: &GroupDescription, group: &ScopedGroup<'_>) -> bool {
        let kinds: BTreeSet<Option<ReportedEventKind>> = group
            .observations
            .iter()
            .map(|observation| observation.scope.kind)
            .collect();
        let is_field = matches!(self.subject, ConventionSubject::Field(_));
        match description.strength {
            DescriptionStrength::Copy => true,
            DescriptionStrength::IndirectCopy => {
                group.scope.kinds.is_none_or(|kinds| kinds.count() == 1)
            }
            DescriptionStrength::Loose => false,
            DescriptionStrength::Absent | DescriptionStrength::Constant => {
                self.is_new_field || (is_field && kinds.len() >= MIN_KINDS_TO_GENERALISE)
            }
        }
    }

    /// Splits a group by one condition, or else two, if every part can then be described.
    fn explain_differences(&self, group: &ScopedGroup<'_>) -> Vec<DescribedGroup> {
        if let Some(leaves) = self.explain_by_one_condition(group) {
            return leaves;
        }
        for key in self.explaining_keys() {
            let parts = split(group, &SplitCriterion::Condition(key));
            let explain_part =
                |part: &ScopedGroup<'_>| match self.describer.describe(&part.observations) {
                    Some(description) => Some(vec![to_leaf(part, description)]),
                    None => self.explain_by_one_condition(part),
                };
            if parts.len() > 1
                && let Some(leaves) = parts.iter().map(explain_part).collect::<Option<Vec<_>>>()
            {
                return leaves.into_iter().flatten().collect();
            }
        }
        vec![to_leaf(
            group,
            self.describer.describe_loosely(&group.observations),
        )]
    }

    fn explain_by_one_condition(&self, group: &ScopedGroup<'_>) -> Option<Vec<DescribedGroup>> {
        self.explain_by_one_of(&self.explaining_keys(), group)
    }

    /// Splits a group by the first of these conditions that lets every part be described.
    fn explain_by_one_of(
        &self,
        keys: &[ConditionKey],
        group: &ScopedGroup<'_>,
    ) -> Option<Vec<DescribedGroup>> {
        for key in keys {
            let parts = split(group, &SplitCriterion::Condition(key.clone()));
            let describe_part = |part: &ScopedGroup<'_>| {
                Some(to_leaf(part, self.describer.describe(&part.observations)?))
            };
            if parts.len() > 1
                && let Some(leaves) = parts.iter().map(describe_part).collect()
            {
                return Some(self.with_default(group, leaves));
            }
        }
        None
    }

    /// Rewrites the leaves of one split as a rule for the whole group, and its exceptions. The rule
    /// then also covers the records and scenarios that these runs did not have.
    fn with_default(
        &self,
        group: &ScopedGroup<'_>,
        mut leaves: Vec<DescribedGroup>,
    ) -> Vec<DescribedGroup> {
        let is_behaviour = matches!(self.subject, ConventionSubject::Behaviour(_));
        let is_sometimes_absent = leaves
            .iter()
            .any(|leaf| leaf.description.strength == DescriptionStrength::Absent);
        let needs_mapping = leaves.iter().any(|leaf| leaf.needs_mapping);
        if !(self.is_new_field || is_behaviour) || is_sometimes_absent || !needs_mapping {
            return leaves;
        }

        let count_of = |description: &&GroupDescription| {
            leaves
                .iter()
                .filter(|leaf| leaf.description == **description)
                .count()
        };
        let commonest = leaves
            .iter()
            .rev()
            .map(|leaf| &leaf.description)
            .max_by_key(count_of);
        let Some(default) = commonest.cloned() else {
            return leaves;
        };
        leaves.retain(|leaf| leaf.description != default);
        let mut rule = to_leaf(group, default);
        for exception in &mut leaves {
            exception.needs_mapping = true;
            rule.observation_count -= exception.observation_count;
        }
        leaves.push(rule);
        leaves
    }
}

fn to_leaf(group: &ScopedGroup<'_>, description: GroupDescription) -> DescribedGroup {
    DescribedGroup {
        scope: group.scope.clone(),
        description,
        needs_mapping: needs_mapping(&group.observations),
        observation_count: group.observations.len(),
    }
}

/// Whether `leaves` need fewer mappings than `others`, and say as much.
fn is_shorter(leaves: &[DescribedGroup], others: &[DescribedGroup]) -> bool {
    let count_mappings =
        |leaves: &[DescribedGroup]| leaves.iter().filter(|leaf| leaf.needs_mapping).count();
    let count_loosely_described = |leaves: &[DescribedGroup]| -> usize {
        let loose_leaves = leaves.iter().filter(|leaf| leaf.is_loose());
        loose_leaves.map(|leaf| leaf.observation_count).sum()
    };
    count_mappings(leaves) < count_mappings(others)
        && count_loosely_described(leaves) <= count_loosely_described(others)
}

fn needs_mapping(observations: &ObservationGroup<'_>) -> bool {
    observations
        .iter()
        .any(|observation| observation.needs_mapping)
}

/// Returns a limit for each writer: the length at which it cut texts, or none if it cut none.
fn learn_limits(subject: &ConventionSubject, root: &ScopedGroup<'_>) -> Vec<DescribedGroup> {
    let mut leaves = Vec::new();
    for part in split(root, &SplitCriterion::Writer) {
        let forms = part
            .observations
            .iter()
            .flat_map(|observation| &observation.forms);
        let longest_cut = forms
            .filter(|form| matches!(form, ObservedForm::CutAt(_)))
            .max();
        let description = GroupDescription {
            statement: longest_cut
                .unwrap_or(&ObservedForm::Uncut(0))
                .to_mapping(subject),
            strength: DescriptionStrength::Constant,
        };
        leaves.push(to_leaf(&part, description));
    }
    leaves
}

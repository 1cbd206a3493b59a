//! All of the mappings that apply to a suite, arranged so that the judge can look them up quickly.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, OnceLock};

use serde_json::Value;

use super::{
    ACTION_FIELD, ActionMeaning, EventFact, EventMapping, MappedConvention, MappedFieldValue,
    OtlpEnvelopeFact, shipped,
};
use crate::format::record::schema::action_family;
use crate::format::scenario::JudgeRule;

/// A field of the log, with every mapping that says what it holds.
#[derive(Debug)]
pub struct MappedField {
    /// The field's dotted path in an event.
    pub path: String,
    /// The fact that the field states. The first shipped mapping that copies a fact into the field
    /// decides this, so no checkout can change what counts as true.
    pub fact: Option<EventFact>,
    /// Whether this is the first field for its fact, as `command.command` is for the command and
    /// `tool.command` is not.
    pub is_first_for_fact: bool,
    /// The rule that a wrong value breaks.
    pub rule: JudgeRule,
    /// The `Field` and `Alternatives` mappings, in the order of their declaration.
    pub mappings: Vec<EventMapping>,
}

impl MappedField {
    /// Whether the field may be only on the kinds of event that its mappings name.
    pub fn is_limited_to_kinds(&self) -> bool {
        self.mappings.iter().any(|mapping| mapping.kinds.is_some())
    }
}

/// The fields that the mappings give a value.
#[derive(Debug, Default)]
struct MappedFieldTable {
    /// The mapped fields, in the order in which each was first named.
    fields: Vec<MappedField>,
    field_index_by_path: HashMap<String, usize>,
}

impl MappedFieldTable {
    fn add(&mut self, mapping: &EventMapping) {
        match &mapping.convention {
            MappedConvention::Field {
                path, value, rule, ..
            } => {
                let index = self.add_field_mapping(path, mapping);
                if mapping.is_shipped() {
                    self.bind_field(index, value, *rule);
                }
            }
            MappedConvention::Alternatives { path, .. } => {
                self.add_field_mapping(path, mapping);
            }
            _ => {}
        }
    }

    /// Adds a mapping to the field at `path`, and returns the field's index.
    fn add_field_mapping(&mut self, path: &str, mapping: &EventMapping) -> usize {
        let new_index = self.fields.len();
        let entry = self.field_index_by_path.entry(path.to_owned());
        let index = *entry.or_insert(new_index);
        if index == new_index {
            self.fields.push(MappedField {
                path: path.to_owned(),
                fact: None,
                is_first_for_fact: false,
                rule: JudgeRule::Field,
                mappings: Vec::new(),
            });
        }
        self.fields[index].mappings.push(mapping.clone());
        index
    }

    /// Gives a field the fact or the rule that a shipped mapping names, unless it has a fact.
    fn bind_field(&mut self, index: usize, value: &MappedFieldValue, rule: Option<JudgeRule>) {
        if let Some(rule) = rule {
            self.fields[index].rule = rule;
        }
        // An event's message is Beacon's to word, even where it usually copies the record's.
        if let MappedFieldValue::Fact(fact) = *value
            && fact != EventFact::Envelope(OtlpEnvelopeFact::Message)
            && self.fields[index].fact.is_none()
        {
            let is_first = self.fields.iter().all(|field| field.fact != Some(fact));
            let field = &mut self.fields[index];
            field.fact = Some(fact);
            field.is_first_for_fact = is_first;
            field.rule = fact.rule();
        }
    }
}

/// The shipped mappings, with those of a checkout laid over them.
#[derive(Debug, Default)]
pub struct MappingSet {
    /// It is built on first use, because some runs never need it.
    field_table: OnceLock<MappedFieldTable>,
    meanings_by_action: HashMap<String, ActionMeaning>,
    /// Every mapping that is not about a field's value or an action's meaning, in order.
    other_mappings: Vec<EventMapping>,
    /// The checkout's mappings, from which the set can be built again.
    own_mappings: Vec<EventMapping>,
}

impl MappingSet {
    /// Returns the set of the shipped mappings alone.
    pub fn shipped() -> &'static Arc<Self> {
        static SHIPPED_SET: LazyLock<Arc<MappingSet>> =
            LazyLock::new(|| Arc::new(MappingSet::build(Vec::new())));
        &SHIPPED_SET
    }

    /// Lays a checkout's mappings over the shipped ones. Those that were written by hand go over
    /// those that `accept` wrote.
    pub fn with_own(mut own_mappings: Vec<EventMapping>) -> Arc<Self> {
        if own_mappings.is_empty() {
            return Arc::clone(Self::shipped());
        }
        own_mappings.sort_by_key(|mapping| mapping.origin);
        Arc::new(Self::build(own_mappings))
    }

    fn build(own_mappings: Vec<EventMapping>) -> Self {
        let mut set = Self::default();
        for mapping in shipped::OTHER_MAPPINGS.iter().chain(&own_mappings) {
            if let MappedConvention::Meaning { actions, meaning } = &mapping.convention {
                // An action keeps its first meaning. Otherwise a checkout could make a command that
                // is logged as a file read look true.
                for action in actions {
                    let entry = set.meanings_by_action.entry(action.clone());
                    entry.or_insert(*meaning);
                }
            } else if !mapping.is_field_value() {
                set.other_mappings.push(mapping.clone());
            }
        }
        set.own_mappings = own_mappings;
        set
    }

    fn field_table(&self) -> &MappedFieldTable {
        self.field_table.get_or_init(|| {
            let mut table = MappedFieldTable::default();
            for mapping in shipped::FIELD_VALUE_MAPPINGS
                .iter()
                .chain(&self.own_mappings)
            {
                table.add(mapping);
            }
            table
        })
    }

    pub fn fields(&self) -> &[MappedField] {
        &self.field_table().fields
    }

    pub fn field(&self, path: &str) -> Option<&MappedField> {
        let table = self.field_table();
        table.fields.get(*table.field_index_by_path.get(path)?)
    }

    /// Returns the mappings that are about neither a field's value nor an action's meaning.
    pub fn other_mappings(&self) -> &[EventMapping] {
        &self.other_mappings
    }

    /// Returns the mappings that come from a checkout.
    pub fn own_mappings(&self) -> &[EventMapping] {
        &self.own_mappings
    }

    /// Returns what an action means, or `None` if no mapping says.
    pub fn meaning_of(&self, action: &str) -> Option<ActionMeaning> {
        self.meanings_by_action.get(action).copied()
    }

    /// Whether an action's meaning passes a test. For an unknown action, that of every action with
    /// the same first word must pass.
    pub fn surely_means(&self, action: &str, test: impl Fn(ActionMeaning) -> bool) -> bool {
        if let Some(meaning) = self.meaning_of(action) {
            return test(meaning);
        }
        let meanings = self.meanings_in_family(action_family(action));
        !meanings.is_empty() && meanings.into_iter().all(test)
    }

    /// Whether an action is one that Beacon logs about its own install or commands.
    pub fn is_endpoint_action(&self, action: &str) -> bool {
        self.surely_means(action, |meaning| meaning == ActionMeaning::Endpoint)
    }

    /// Returns the meanings of the actions that start with this word, such as `file`.
    pub fn meanings_in_family(&self, family: &str) -> Vec<ActionMeaning> {
        let mut meanings = Vec::new();
        for (action, meaning) in &self.meanings_by_action {
            if action_family(action) == family {
                meanings.push(*meaning);
            }
        }
        meanings
    }

    /// Returns every action that a mapping names, sorted.
    pub fn known_actions(&self) -> Vec<&str> {
        let mut actions: Vec<&str> = self.meanings_by_action.keys().map(String::as_str).collect();
        for mapping in &self.own_mappings {
            match &mapping.convention {
                MappedConvention::Adds { action, .. } => actions.push(action),
                MappedConvention::Field {
                    path,
                    value: MappedFieldValue::OneOf(values),
                    ..
                }
                | MappedConvention::Alternatives { path, values }
                    if path == ACTION_FIELD =>
                {
                    actions.extend(values.iter().filter_map(Value::as_str));
                }
                _ => {}
            }
        }
        actions.sort_unstable();
        actions.dedup();
        actions
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::format::scenario::files::{
        MAPPINGS_FOLDER, SHIPPED_SCENARIOS_DIR, shipped_yaml_files,
    };

    #[test]
    fn every_shipped_mapping_file_is_valid() {
        let folder = SHIPPED_SCENARIOS_DIR.get_dir(MAPPINGS_FOLDER).unwrap();
        for (path, text) in shipped_yaml_files(folder) {
            EventMapping::parse_all(path, text).unwrap();
        }
    }

    #[test]
    fn a_checkout_can_change_neither_the_fact_of_a_field_nor_the_meaning_of_an_action() {
        let text = "- { describes: abc }\n\
                    - { field: command.command, from: call.path }\n\
                    - { actions: file.read, means: command }";
        let own = EventMapping::parse_all(Path::new("mine.yaml"), text).unwrap();
        let set = MappingSet::with_own(own);
        let fact = set.field("command.command").unwrap().fact;
        assert_eq!(fact.map(EventFact::name), Some("call.command"));
        assert_eq!(set.meaning_of("file.read"), Some(ActionMeaning::Read));
    }
}

//! Finds one mapping that describes every observation in a group, and that will hold in other runs
//! too. It distrusts whatever may be a coincidence, such as a counter that once equals a token count.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::analysis::judge::observation::{ConventionObservation, ConventionSubject, ObservedForm};
use crate::format::scenario::mapping::{
    ACTION_FIELD, EventFact, GuestFact, MappedField, MappingItem, TextFact, ToolCallFact,
};

/// The most values that a field may have and still count as an enumeration.
const MAX_ENUMERATED_VALUES: usize = 8;

/// How many events must agree before a number counts as a constant, or as a copy of another.
const MIN_NUMBER_SIGHTINGS: usize = 3;

/// What stands between the words of a field's or an attribute's name.
const WORD_SEPARATORS: [char; 2] = ['.', '_'];

/// A group of observations of one subject.
pub type ObservationGroup<'a> = [&'a ConventionObservation];

/// How much a description says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DescriptionStrength {
    /// It says that the thing is not logged.
    Absent,
    /// It gives the one value that each event has.
    Constant,
    /// It says of what the value is a copy.
    Copy,
    /// It names the sent value that is copied, where the field has a fact that would say more.
    IndirectCopy,
    /// It gives only the value's shape, or a choice of values.
    Loose,
}

/// What a group of observations has in common.
#[derive(Clone, Debug, PartialEq)]
pub struct GroupDescription {
    /// The mapping, without kinds or conditions.
    pub statement: MappingItem,
    pub strength: DescriptionStrength,
}

/// Describes groups of the observations of one subject.
pub struct GroupDescriber<'a> {
    subject: &'a ConventionSubject,
    /// The mapped field that the subject is, if the mappings know it.
    field: Option<&'a MappedField>,
    /// The literal forms that may be written into a mapping.
    constants: BTreeSet<&'a ObservedForm>,
}

impl<'a> GroupDescriber<'a> {
    pub fn new(
        subject: &'a ConventionSubject,
        field: Option<&'a MappedField>,
        all_observations: &ObservationGroup<'a>,
    ) -> Self {
        Self {
            subject,
            field,
            constants: find_constants(subject, all_observations),
        }
    }

    /// Returns the most telling description that is true of every observation in the group. Returns
    /// `None` if they differ in a way that a smaller group may explain.
    pub fn describe(&self, group: &ObservationGroup<'_>) -> Option<GroupDescription> {
        let logged = logged_observations(group);
        if logged.is_empty() {
            return Some(self.to_description(&ObservedForm::Absent));
        }

        let mut candidates: Vec<&ObservedForm> = Vec::new();
        let mut listed_forms = BTreeSet::new();
        for form in logged.iter().flat_map(|observation| &observation.forms) {
            if listed_forms.insert(form) {
                candidates.push(form);
            }
        }
        candidates.sort_by_key(|form| (form.rank(), Reverse(self.count_shared_words(form))));

        let form = candidates.into_iter().find(|form| {
            group.iter().all(|observation| holds_for(form, observation))
                && self.is_trusted(form, &logged)
        })?;
        let description = self.to_description(form);
        let is_enumeration = description.strength == DescriptionStrength::Loose
            && self.list_values(&logged).is_some();
        (!is_enumeration).then_some(description)
    }

    /// Returns a description of a group whose differences nothing explains.
    pub fn describe_loosely(&self, group: &ObservationGroup<'_>) -> GroupDescription {
        let logged = logged_observations(group);
        let mut statement = ObservedForm::Present.to_mapping(self.subject);
        if let ConventionSubject::Behaviour(_) = self.subject {
            statement = describe_varying_words(self.subject, group);
        } else if let Some(description) = self.describe(&logged) {
            statement = description.statement;
        } else if let Some(values) = self.list_values(&logged) {
            statement.present = false;
            statement.one_of = Some(values);
        }
        statement.optional = logged.len() < group.len();
        GroupDescription {
            statement,
            strength: DescriptionStrength::Loose,
        }
    }

    fn to_description(&self, form: &ObservedForm) -> GroupDescription {
        let is_field = matches!(self.subject, ConventionSubject::Field(_));
        let strength = match form {
            ObservedForm::Absent => DescriptionStrength::Absent,
            ObservedForm::Shape(_) | ObservedForm::Present if is_field => {
                DescriptionStrength::Loose
            }
            ObservedForm::Literal(_) | ObservedForm::Words(_) | ObservedForm::Present => {
                DescriptionStrength::Constant
            }
            ObservedForm::SentAttribute(_) | ObservedForm::HookInput(_)
                if self.field.is_some_and(|field| field.fact.is_some()) =>
            {
                DescriptionStrength::IndirectCopy
            }
            _ => DescriptionStrength::Copy,
        };
        GroupDescription {
            statement: form.to_mapping(self.subject),
            strength,
        }
    }

    /// Returns how many words of a copied value's name are also in the field's. Of several values
    /// that are equal in every event, this picks the one that is meant.
    fn count_shared_words(&self, form: &ObservedForm) -> usize {
        let (ObservedForm::SentAttribute(name) | ObservedForm::HookInput(name)) = form else {
            return 0;
        };
        let ConventionSubject::Field(path) = self.subject else {
            return 0;
        };
        let name_words: BTreeSet<&str> = name.split(WORD_SEPARATORS).collect();
        let path_words = path.split(WORD_SEPARATORS);
        path_words.filter(|word| name_words.contains(word)).count()
    }

    /// Returns the values of a field that has only a few, all of which are constants.
    fn list_values(&self, logged: &ObservationGroup<'_>) -> Option<Vec<Value>> {
        let mut values_by_json = BTreeMap::new();
        for observation in logged {
            let mut forms = observation.forms.iter();
            forms.find(|form| self.constants.contains(form))?;
            let value = &observation.logged.as_ref()?.value;
            values_by_json.insert(value.to_string(), value.clone());
        }
        (values_by_json.len() <= MAX_ENUMERATED_VALUES)
            .then(|| values_by_json.into_values().collect())
    }

    /// Whether a form that fits the observations is likely to fit those of other runs too.
    fn is_trusted(&self, form: &ObservedForm, logged: &ObservationGroup<'_>) -> bool {
        let copied_name = match form {
            ObservedForm::Literal(_) => return self.constants.contains(form),
            ObservedForm::Fact(fact) if self.is_fields_own_fact(*fact) => return true,
            ObservedForm::Fact(fact) => fact.name(),
            ObservedForm::SentAttribute(name) | ObservedForm::HookInput(name) => name,
            _ => return true,
        };
        if let ConventionSubject::Field(path) = self.subject
            && last_word(path) == last_word(copied_name)
        {
            return true;
        }
        // So `mcp.server` copies `server_name`, even if the runs have only one server.
        if self.count_shared_words(form) > 0 {
            return true;
        }

        let matching = logged
            .iter()
            .filter(|observation| observation.forms.contains(form));
        let values: Vec<&Value> = matching
            .filter_map(|observation| Some(&observation.logged.as_ref()?.value))
            .collect();
        let distinct_values: BTreeSet<String> =
            values.iter().map(|value| value.to_string()).collect();
        if values.iter().any(|value| is_numeric(value)) {
            return distinct_values.len() >= MIN_NUMBER_SIGHTINGS;
        }
        // One ordinary word, such as `true` or `logs`, may equal anything by chance.
        let has_literal = |observation: &&ConventionObservation| {
            observation
                .forms
                .iter()
                .any(|form| matches!(form, ObservedForm::Literal(_)))
        };
        let is_content = matches!(form, ObservedForm::Fact(fact) if is_particular_to_a_run(*fact));
        is_content || distinct_values.len() > 1 || !logged.iter().all(has_literal)
    }

    fn is_fields_own_fact(&self, fact: EventFact) -> bool {
        let own_fact = self.field.and_then(|field| field.fact);
        own_fact.is_some_and(|own_fact| own_fact == fact || own_fact.alternatives().contains(&fact))
    }
}

/// Returns the observations in which the field or the event was logged.
pub fn logged_observations<'a>(group: &ObservationGroup<'a>) -> Vec<&'a ConventionObservation> {
    let is_logged =
        |observation: &&ConventionObservation| !observation.forms.contains(&ObservedForm::Absent);
    group.iter().copied().filter(is_logged).collect()
}

/// Whether a mapping of this form would accept the observation.
fn holds_for(form: &ObservedForm, observation: &ConventionObservation) -> bool {
    if observation.forms.contains(form) {
        return true;
    }
    let scope = &observation.scope;
    let is_absent = observation.forms.contains(&ObservedForm::Absent);
    match form {
        ObservedForm::Fact(fact) if is_absent => scope.absent_facts.contains(fact),
        ObservedForm::Fact(fact) => scope.unknown_facts.contains(fact),
        ObservedForm::SentAttribute(name) => is_absent && !scope.sent_names.contains(name),
        ObservedForm::HookInput(path) => {
            let is_hook = scope.kind.is_some_and(|kind| kind.is_hook());
            is_hook && is_absent && !scope.sent_names.contains(path)
        }
        _ => false,
    }
}

/// Returns the literal forms that do not belong to one run or one scenario.
fn find_constants<'a>(
    subject: &ConventionSubject,
    observations: &ObservationGroup<'a>,
) -> BTreeSet<&'a ObservedForm> {
    let logged = logged_observations(observations);
    let is_action = matches!(subject, ConventionSubject::Field(path) if path == ACTION_FIELD);
    let mut constants = BTreeSet::new();
    for observation in &logged {
        let Some(field_value) = &observation.logged else {
            continue;
        };
        let Some(literal) = observation
            .forms
            .iter()
            .find(|form| matches!(form, ObservedForm::Literal(_)))
        else {
            continue;
        };
        if constants.contains(literal) {
            continue;
        }

        let is_constant = if is_action {
            true
        } else if is_numeric(&field_value.value) {
            is_constant_number(&field_value.value, literal, &logged)
        } else {
            !field_value.is_part_of_content
        };
        if is_constant {
            constants.insert(literal);
        }
    }
    constants
}

/// Whether a numeric value is a constant, such as a version, rather than a count or a size.
fn is_constant_number(
    value: &Value,
    literal: &ObservedForm,
    logged: &ObservationGroup<'_>,
) -> bool {
    if logged.len() < MIN_NUMBER_SIGHTINGS
        || !logged.iter().all(|other| other.forms.contains(literal))
    {
        return false;
    }
    // A count may be the same in every scripted run, but rarely on several kinds of event.
    let kinds: BTreeSet<_> = logged.iter().map(|other| other.scope.kind).collect();
    value.is_string() || (*value != 0 && kinds.len() > 1)
}

/// Whether a value is a number, or a text with a number in it as a word of its own.
fn is_numeric(value: &Value) -> bool {
    let Some(text) = value.as_str() else {
        return value.is_number();
    };
    let mut words = text.split(|c: char| !c.is_alphanumeric());
    words.any(|word| word.parse::<u64>().is_ok())
}

/// Whether a fact's value comes from the scenario or the guest, so that no constant equals it.
fn is_particular_to_a_run(fact: EventFact) -> bool {
    match fact {
        EventFact::Text(fact) => fact != TextFact::AnyText,
        EventFact::Call(fact) => {
            !matches!(fact, ToolCallFact::FileOperation | ToolCallFact::DecidedBy)
        }
        EventFact::Guest(fact) => !matches!(fact, GuestFact::Origin | GuestFact::OperatingSystem),
        EventFact::Header(_) | EventFact::Model(_) | EventFact::Usage(_) => true,
        EventFact::Envelope(_) => false,
    }
}

fn last_word(name: &str) -> &str {
    name.rsplit(WORD_SEPARATORS).next().unwrap_or(name)
}

/// Returns a mapping that requires the words that a behaviour always showed, and allows the rest.
fn describe_varying_words(
    subject: &ConventionSubject,
    group: &ObservationGroup<'_>,
) -> MappingItem {
    let mut counts: BTreeMap<&String, usize> = BTreeMap::new();
    for form in group.iter().flat_map(|observation| &observation.forms) {
        if let ObservedForm::Words(words) = form {
            for word in words {
                *counts.entry(word).or_default() += 1;
            }
        }
    }

    let mut required = BTreeSet::new();
    let mut optional = Vec::new();
    for (word, count) in counts {
        if count == group.len() {
            required.insert(word.clone());
        } else {
            optional.push(word.clone());
        }
    }
    MappingItem {
        may: optional,
        ..ObservedForm::Words(required).to_mapping(subject)
    }
}

//! Mappings, which describe Beacon's conventions.
//!
//! A *convention* is a choice that Beacon is free to make, such as the name of an action or the
//! length at which it cuts a text. A *fact* is something that happened in a run, such as the
//! command that ran. The judge (which checks a saved run) knows the facts, and reads every
//! convention from mappings. It checks the facts whatever the mappings say.
//!
//! The mappings that are compiled into this program describe one commit of Beacon. A checkout's
//! own are laid over them, and where two apply to the same thing, the later one decides.
//!
//! An *event* is a line of Beacon's log. Its *source* is the thing that it reports, such as a
//! telemetry record that the agent sent.

mod behaviour;
mod fact;
mod item;
mod kinds;
mod log_rules;
mod meaning;
mod parse;
mod set;
mod shipped;

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde_json::Value;

pub use super::files::MAPPINGS_FOLDER;
pub use behaviour::BeaconBehaviour;
pub use fact::{
    EventFact, EventHeaderFact, GuestFact, ModelFact, OtlpEnvelopeFact, TextFact, ToolCallFact,
};
pub use item::{MappingItem, NO_LIMIT, THIS_CHECKOUT};
pub use kinds::{CALL_KINDS, EventKindSet, HOOK_KINDS, NAME_ONLY_KINDS, NO_KINDS, SENT_KINDS};
pub use log_rules::{DeduplicationRule, FieldValidationRule, LogLineRule, WHOLE_EVENT};
pub use meaning::ActionMeaning;
pub use set::{MappedField, MappingSet};

use super::JudgeRule;
use super::condition::{ConditionSet, LazyRegex};
use crate::format::record::ReportedEventKind;

/// The path of the object in an event that holds a copy of every attribute that was sent.
pub const RAW_ATTRIBUTES: &str = "raw.attributes";

/// The path of the field that names what an event reports.
pub const ACTION_FIELD: &str = "event.action";

/// Who wrote a mapping. A later variant takes precedence over an earlier one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum MappingOrigin {
    /// It is compiled into this program.
    Shipped,
    /// The `accept` command wrote it into the checkout.
    Accepted,
    HandWritten,
}

/// One convention, and the events to which it applies.
#[derive(Clone, Debug)]
pub struct EventMapping {
    /// The file that declares the mapping.
    pub path: PathBuf,
    pub origin: MappingOrigin,
    /// The kinds of source to which the mapping applies, or `None` if it names none and so applies
    /// to all.
    pub kinds: Option<EventKindSet>,
    /// Those of the kinds that need not have the field. The `accept` command makes it required on
    /// any that it finds to have it.
    pub optional_kinds: EventKindSet,
    /// Whether what the mapping describes comes and goes, so that no event needs to have it.
    pub is_optional: bool,
    /// Further conditions, such as `record: ^assistant_response$`.
    pub when: ConditionSet,
    pub convention: MappedConvention,
}

impl EventMapping {
    pub fn is_shipped(&self) -> bool {
        self.origin == MappingOrigin::Shipped
    }

    /// Whether the mapping says what a field holds.
    fn is_field_value(&self) -> bool {
        matches!(
            self.convention,
            MappedConvention::Field { .. } | MappedConvention::Alternatives { .. }
        )
    }

    /// Whether an event of this kind may lack what the mapping describes.
    pub fn is_optional_on(&self, kind: ReportedEventKind) -> bool {
        self.is_optional || self.optional_kinds.contains(kind)
    }

    pub fn applies_to_kind(&self, kind: ReportedEventKind) -> bool {
        self.kinds.is_none_or(|kinds| kinds.contains(kind))
    }
}

/// What a mapping says about Beacon.
#[derive(Clone, Debug)]
pub enum MappedConvention {
    /// The mappings of this file are complete for the commit with this hash. For
    /// [`THIS_CHECKOUT`], they are complete for whatever the checkout builds, with these
    /// agents or, if none is listed, with any.
    Describes { build: String, agents: Vec<String> },
    /// The field at this dotted path holds this value, whose text also matches the pattern.
    Field {
        path: String,
        value: MappedFieldValue,
        pattern: Option<LazyRegex>,
        /// The rule under which a wrong value is reported, if the field holds no fact.
        rule: Option<JudgeRule>,
    },
    /// The field may hold one of these values in place of what an earlier mapping says.
    Alternatives { path: String, values: Vec<Value> },
    /// The field's values follow this rule from one event to the next.
    Series { path: String, rule: SeriesRule },
    /// Texts are cut at this many bytes, or never for `None`. The path may end in `*`.
    Limit { path: String, bytes: Option<usize> },
    /// Every line of the log follows this rule.
    LogLine(LogLineRule),
    /// Whether Beacon leaves the source out of its log.
    Dropped(bool),
    /// Whether Beacon logs a further event with this action, beside the source's own.
    Adds { action: String, is_logged: bool },
    /// What these actions claim to have happened.
    Meaning {
        actions: Vec<String>,
        meaning: ActionMeaning,
    },
    /// A run shows all of the `required` words for this behaviour, and none but the `optional`
    /// ones besides.
    Behaviour {
        behaviour: BeaconBehaviour,
        required: BTreeSet<String>,
        optional: BTreeSet<String>,
    },
}

/// The value that a mapping declares for a field.
#[derive(Clone, Debug, PartialEq)]
pub enum MappedFieldValue {
    /// One of these values, of which the first is the usual one.
    OneOf(Vec<Value>),
    /// The parts of a text, joined together.
    Template(Vec<TemplatePart>),
    /// A copy of a fact.
    Fact(EventFact),
    /// A copy of the fact that the field holds on other kinds of event.
    UsualFact,
    /// A copy of the attribute with this name in the record that the agent sent.
    SentAttribute(String),
    /// A copy of the value at this dotted path in the input of the hook.
    HookInput(String),
    /// Any value.
    Present,
    /// The field is not logged.
    Absent,
}

/// One part of a template such as `session:{{session.id}}`.
#[derive(Clone, Debug, PartialEq)]
pub enum TemplatePart {
    Text(String),
    Fact(EventFact),
}

/// A rule about the values that one field has in several events.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SeriesRule {
    /// No two events of a run have the same value.
    Unique,
    /// Each event has a greater value than the one before it in its session.
    Increasing,
}

//! Looks up the mappings that apply to the source of an event. A mapping describes one of Beacon's
//! conventions. A source is the thing that an event reports, such as a telemetry record.

use serde_json::Value;

use crate::analysis::judge::context::JudgeContext;
use crate::analysis::judge::event_source::EventSource;
use crate::format::scenario::EventMapping;
use crate::format::scenario::condition::{ConditionKey, LazyRegex};
use crate::format::scenario::mapping::{
    ACTION_FIELD, MappedConvention, MappedField, MappedFieldValue, MappingOrigin, MappingSet,
};

/// What the mappings say that one field of one event holds.
pub struct FieldConvention<'a> {
    /// The last mapping that applies and gives the field a value.
    pub mapping: &'a EventMapping,
    pub value: &'a MappedFieldValue,
    pub pattern: Option<&'a LazyRegex>,
    /// The further values that later mappings allow.
    pub alternatives: Vec<&'a Value>,
    /// Whether a checkout's mapping is among those that decide.
    pub is_changed_by_checkout: bool,
}

/// Whether the mappings expect an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MappedPresence {
    Required,
    Optional,
    Forbidden,
}

impl MappedPresence {
    fn new(mapping: &EventMapping, source: &EventSource<'_>, is_logged: bool) -> Self {
        if mapping.is_optional_on(source.kind) {
            Self::Optional
        } else if is_logged {
            Self::Required
        } else {
            Self::Forbidden
        }
    }

    /// Whether it is as expected that the event was logged, or was not.
    pub fn allows(self, is_logged: bool) -> bool {
        self == Self::Optional || is_logged == (self == Self::Required)
    }
}

/// What the mappings say about whether an event is logged.
#[derive(Clone, Copy)]
pub struct PresenceConvention<'a> {
    pub presence: MappedPresence,
    /// The mapping that decides, or `None` if the default holds.
    pub mapping: Option<&'a EventMapping>,
}

/// Finds the mappings for one source.
#[derive(Clone, Copy)]
pub struct MappingLookup<'a> {
    context: &'a JudgeContext<'a>,
    source: EventSource<'a>,
    /// The action of the source's event, or empty if it has none yet.
    action: &'a str,
    pub mappings: &'a MappingSet,
}

impl<'a> MappingLookup<'a> {
    pub fn new(context: &'a JudgeContext<'a>, source: &EventSource<'a>) -> Self {
        Self {
            context,
            source: *source,
            action: "",
            mappings: context.mappings,
        }
    }

    #[must_use]
    pub fn with_action(self, action: &'a str) -> Self {
        Self { action, ..self }
    }

    /// Returns a lookup that ignores the checkout's mappings.
    #[must_use]
    pub fn shipped_only(self) -> Self {
        Self {
            mappings: MappingSet::shipped(),
            ..self
        }
    }

    pub fn applies(&self, mapping: &EventMapping) -> bool {
        mapping.applies_to_kind(self.source.kind)
            && mapping.when.are_met(|key| {
                if *key == ConditionKey::Action {
                    return Some(self.action.into());
                }
                let run_value = self.context.run_condition_value(key);
                run_value.or_else(|| self.source.condition_value(key))
            })
    }

    /// Returns what a field should hold, or `None` if no mapping gives it a value here.
    pub fn field_convention(&self, field: &'a MappedField) -> Option<FieldConvention<'a>> {
        let mut alternatives = Vec::new();
        let mut is_changed_by_checkout = false;
        for mapping in field.mappings.iter().rev() {
            if !self.applies(mapping) {
                continue;
            }
            is_changed_by_checkout |= !mapping.is_shipped();
            match &mapping.convention {
                MappedConvention::Alternatives { values, .. } => alternatives.extend(values),
                MappedConvention::Field { value, pattern, .. } => {
                    return Some(FieldConvention {
                        mapping,
                        value,
                        pattern: pattern.as_ref(),
                        alternatives,
                        is_changed_by_checkout,
                    });
                }
                _ => {}
            }
        }
        None
    }

    fn action_convention(&self) -> Option<FieldConvention<'a>> {
        self.field_convention(self.mappings.field(ACTION_FIELD)?)
    }

    /// Returns the actions that the source's own event may have, with the usual one first.
    pub fn expected_actions(&self) -> Vec<&'a str> {
        let Some(convention) = self.action_convention() else {
            return Vec::new();
        };
        let mut values = Vec::new();
        if let MappedFieldValue::OneOf(choices) = convention.value {
            values.extend(choices);
        }
        values.extend(convention.alternatives);
        values.into_iter().filter_map(Value::as_str).collect()
    }

    /// Returns the action that the source's own event normally has.
    pub fn usual_action(&self) -> &'a str {
        self.expected_actions().first().copied().unwrap_or_default()
    }

    /// Returns whether the source is logged. Every source is, unless a mapping drops it. A
    /// checkout's mapping that gives a source an action implies an event.
    pub fn presence(&self) -> PresenceConvention<'a> {
        let mut convention = PresenceConvention {
            presence: MappedPresence::Required,
            mapping: None,
        };
        for mapping in self.mappings.other_mappings().iter().rev() {
            if let MappedConvention::Dropped(is_dropped) = mapping.convention
                && self.applies(mapping)
            {
                convention.presence = MappedPresence::new(mapping, &self.source, !is_dropped);
                convention.mapping = Some(mapping);
                break;
            }
        }

        let is_dropped_by_default = convention.presence == MappedPresence::Forbidden
            && convention.mapping.is_some_and(EventMapping::is_shipped);
        if is_dropped_by_default
            && let Some(action) = self.action_convention()
            && action.mapping.origin == MappingOrigin::HandWritten
        {
            convention.presence = MappedPresence::Required;
            convention.mapping = Some(action.mapping);
        }
        convention
    }

    /// Returns whether the source has a further event with this action. A mapping that names no
    /// kinds allows such events, and requires none.
    pub fn added_event_presence(&self, action: &str) -> PresenceConvention<'a> {
        for mapping in self.mappings.other_mappings().iter().rev() {
            if let MappedConvention::Adds {
                action: added_action,
                is_logged,
            } = &mapping.convention
                && added_action == action
                && self.applies(mapping)
            {
                let presence = if mapping.kinds.is_none() && *is_logged {
                    MappedPresence::Optional
                } else {
                    MappedPresence::new(mapping, &self.source, *is_logged)
                };
                let mapping = Some(mapping);
                return PresenceConvention { presence, mapping };
            }
        }
        PresenceConvention {
            presence: MappedPresence::Forbidden,
            mapping: None,
        }
    }

    /// Returns the mapping that says where the text at a path is cut, and its limit in bytes.
    pub fn limit(&self, path: &str) -> Option<(&'a EventMapping, Option<usize>)> {
        for mapping in self.mappings.other_mappings().iter().rev() {
            let MappedConvention::Limit {
                path: pattern,
                bytes,
            } = &mapping.convention
            else {
                continue;
            };
            let covers_path = match pattern.strip_suffix('*') {
                Some(prefix) => path.starts_with(prefix),
                None => is_within_field(path, pattern),
            };
            if covers_path && self.applies(mapping) {
                return Some((mapping, *bytes));
            }
        }
        None
    }
}

/// Whether a dotted path is that of `field`, or of something inside it.
fn is_within_field(path: &str, field: &str) -> bool {
    let rest = path.strip_prefix(field);
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

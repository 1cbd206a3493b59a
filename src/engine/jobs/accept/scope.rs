//! Limits `accept` to one change, as when the user reviews a comparison item by item.

use std::collections::BTreeSet;

use crate::analysis::judge::observation::ConventionSubject;

/// Which conventions to accept.
#[derive(Clone, Debug)]
pub enum AcceptanceScope {
    /// All of them. The known gaps that are fixed are dropped too.
    Everything,
    /// Those of the chosen change, and those that belong to none of the other changes.
    OneChange {
        chosen: ConventionFilter,
        others: Vec<ConventionFilter>,
    },
}

impl AcceptanceScope {
    pub(super) fn includes(&self, subject: &ConventionSubject) -> bool {
        match self {
            Self::Everything => true,
            Self::OneChange { chosen, others } => {
                chosen.includes(subject) || !others.iter().any(|other| other.includes(subject))
            }
        }
    }
}

/// The conventions that one change may be about.
#[derive(Clone, Debug, Default)]
pub struct ConventionFilter {
    /// Dotted paths.
    pub fields: BTreeSet<String>,
    /// Whether events have come or gone.
    pub has_events: bool,
    /// The actions of those events. Empty means any.
    pub actions: BTreeSet<String>,
    /// Whether something other than the log has changed, such as the installed hooks.
    pub has_behaviours: bool,
}

impl ConventionFilter {
    pub fn includes(&self, subject: &ConventionSubject) -> bool {
        match subject {
            ConventionSubject::Field(path) | ConventionSubject::Limit(path) => self.has_field(path),
            ConventionSubject::Logged => self.has_events,
            ConventionSubject::AddedAction(action) => {
                self.has_events && (self.actions.is_empty() || self.actions.contains(action))
            }
            ConventionSubject::Behaviour(_) => self.has_behaviours,
        }
    }

    /// Whether `path`, which may end in `.*`, is one of the fields, holds one, or is inside one.
    pub fn has_field(&self, path: &str) -> bool {
        let path = path.trim_end_matches(".*");
        let is_within = |inner: &str, outer: &str| {
            let rest = inner.strip_prefix(outer);
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        let mut fields = self.fields.iter();
        fields.any(|field| is_within(field, path) || is_within(path, field))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_change_leaves_out_only_what_belongs_to_another() {
        let filter = |field: &str| ConventionFilter {
            fields: BTreeSet::from([field.to_owned()]),
            ..ConventionFilter::default()
        };
        let scope = AcceptanceScope::OneChange {
            chosen: filter("tool.source"),
            others: vec![filter("mcp.server"), filter("tool.source")],
        };
        let includes = |path: &str| scope.includes(&ConventionSubject::Field(path.to_owned()));
        assert!(includes("tool.source") && includes("mcp.server_version"));
        assert!(!includes("mcp.server") && !includes("mcp"));
        assert!(!scope.includes(&ConventionSubject::Limit("mcp.*".to_owned())));
    }
}

//! The mappings that `accept` keeps in a checkout, and the files that hold them.
//!
//! New mappings go after the earlier ones about the same subject, and replace those that they make
//! pointless. So accepting the runs of one agent keeps what was accepted for another.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use crate::analysis::judge::observation::ConventionSubject;
use crate::base::error::Result;
use crate::base::file::FileError;
use crate::format::scenario::mapping::{
    ACTION_FIELD, EventKindSet, MappingItem, MappingSet, THIS_CHECKOUT,
};
use crate::format::scenario::yaml;

const FIELDS_FILE: &str = "accepted-fields.yaml";
const EVENTS_FILE: &str = "accepted-events.yaml";
const BEHAVIOURS_FILE: &str = "accepted-behaviours.yaml";

/// The names of the files, in the folder of mappings.
pub const ACCEPTED_FILE_NAMES: [&str; 3] = [BEHAVIOURS_FILE, EVENTS_FILE, FIELDS_FILE];

const FILE_HEADER: &str = "\
# Beacon's conventions in this checkout, as `beacon-sandbox accept` found them.
# That command rewrites this file. Mappings of your own belong in another file of this folder.
";

/// The accepted mappings of one folder.
#[derive(Clone, Default, PartialEq)]
pub struct AcceptedMappings {
    /// The agents whose runs have been accepted.
    pub agents: BTreeSet<String>,
    /// The mappings about each subject, of which the last that applies decides.
    pub by_subject: BTreeMap<ConventionSubject, Vec<MappingItem>>,
}

impl AcceptedMappings {
    /// Adds the content of a file that `accept` wrote earlier. Fails if it is not such a file.
    pub fn read_file(&mut self, path: &Path, text: &str) -> Result<(), FileError> {
        let items: Vec<MappingItem> = yaml::parse(path, text)?;
        let not_ours = || {
            FileError::new(
                path,
                None,
                "`accept` would overwrite mappings that it did not write",
            )
            .with_fix("move them to a file of another name")
        };
        let Some((header, mappings)) = items.split_first() else {
            return Ok(());
        };
        if header.describes.as_deref() != Some(THIS_CHECKOUT) {
            return Err(not_ours());
        }

        self.agents.extend(header.agents.iter().cloned());
        for item in mappings {
            let subject = subject_of(item).ok_or_else(not_ours)?;
            self.by_subject
                .entry(subject)
                .or_default()
                .push(item.clone());
        }
        Ok(())
    }

    /// Adds mappings about a subject, and removes the earlier ones that can no longer decide.
    pub fn add(&mut self, subject: &ConventionSubject, new_items: Vec<MappingItem>) {
        let items = self.by_subject.entry(subject.clone()).or_default();
        for new_item in new_items {
            items.retain(|earlier| !is_hidden_by(earlier, &new_item));
            items.push(new_item);
        }

        // Where nothing else puts a field or an event into the log, its absence goes without saying.
        let is_absent_by_default = match subject {
            ConventionSubject::Field(path) => MappingSet::shipped().field(path).is_none(),
            ConventionSubject::AddedAction(_) => true,
            _ => false,
        };
        let only_says_absent = items.iter().all(|item| item.absent || is_series_rule(item));
        if items.is_empty() || (is_absent_by_default && only_says_absent) {
            self.by_subject.remove(subject);
        }
    }

    /// Removes the mappings that say that this field is unique or increasing.
    pub fn remove_series_rules(&mut self, path: &str) {
        let subject = ConventionSubject::Field(path.to_owned());
        if let Some(items) = self.by_subject.get_mut(&subject) {
            items.retain(|item| !is_series_rule(item));
        }
    }

    /// Returns the text of each file that is needed, by its name. There is always one, since it
    /// says that the checkout's conventions have been accepted.
    pub fn to_files(&self) -> Result<BTreeMap<&'static str, String>> {
        let header = MappingItem {
            describes: Some(THIS_CHECKOUT.to_owned()),
            agents: self.agents.iter().cloned().collect(),
            ..MappingItem::default()
        };
        let first_lines = format!("{FILE_HEADER}{}", yaml::to_string(&[header])?);

        let mut files = BTreeMap::from([(FIELDS_FILE, first_lines.clone())]);
        for (subject, items) in &self.by_subject {
            let file_name = match subject {
                ConventionSubject::Field(path) if path == ACTION_FIELD => EVENTS_FILE,
                ConventionSubject::Logged | ConventionSubject::AddedAction(_) => EVENTS_FILE,
                ConventionSubject::Field(_) | ConventionSubject::Limit(_) => FIELDS_FILE,
                ConventionSubject::Behaviour(_) => BEHAVIOURS_FILE,
            };
            let text = files
                .entry(file_name)
                .or_insert_with(|| first_lines.clone());
            *text += "\n";
            *text += &yaml::to_string(items)?;
        }
        Ok(files)
    }
}

/// Returns what an accepted mapping is about, or `None` if `accept` writes no such mapping.
fn subject_of(item: &MappingItem) -> Option<ConventionSubject> {
    if let Some(path) = item.field.clone() {
        return Some(match item.limit {
            Some(_) => ConventionSubject::Limit(path),
            None => ConventionSubject::Field(path),
        });
    }
    if item.dropped.is_some() {
        return Some(ConventionSubject::Logged);
    }
    let added_action = item.adds.clone().map(ConventionSubject::AddedAction);
    added_action.or(item.behaviour.map(ConventionSubject::Behaviour))
}

fn is_series_rule(item: &MappingItem) -> bool {
    item.unique || item.increasing
}

/// Whether `later` applies wherever `earlier` does, and says the same kind of thing.
fn is_hidden_by(earlier: &MappingItem, later: &MappingItem) -> bool {
    let covers_kinds = match (
        EventKindSet::from_names(&later.kinds),
        EventKindSet::from_names(&earlier.kinds),
    ) {
        (None, _) => true,
        (Some(_), None) => false,
        (Some(later_kinds), Some(earlier_kinds)) => later_kinds.includes(earlier_kinds),
    };
    let covers_conditions = later
        .when
        .iter()
        .all(|(key, pattern)| earlier.when.get(key) == Some(pattern));
    let says_same_kind_of_thing =
        earlier.unique == later.unique && earlier.increasing == later.increasing;
    covers_kinds && covers_conditions && says_same_kind_of_thing
}

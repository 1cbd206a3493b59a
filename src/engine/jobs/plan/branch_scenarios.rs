//! Finds what a branch has changed among its scenarios, gaps and mappings.

use std::path::Path;

use crate::beacon::changes::CheckoutChanges;
use crate::format::scenario::known_gaps::{GAPS_FOLDER, shipped_gaps};
use crate::format::scenario::{EventMapping, GapsAndMappings, KnownGap, Scenario, ScenarioEntry};

/// Returns the changed file at this absolute path, as the changes name it.
pub(super) fn changed_file_at<'a>(changes: &'a CheckoutChanges, path: &Path) -> Option<&'a String> {
    changes
        .files
        .iter()
        .find(|file| changes.checkout.root.join(file) == path)
}

/// Notes in each scenario which of its assertions the changes add or edit.
pub fn mark_own_assertions(entries: &mut [ScenarioEntry], changes: &CheckoutChanges) {
    for entry in entries {
        if let Some(path) = entry.source.path()
            && let Some(file) = changed_file_at(changes, path)
        {
            let base_text = changes.read_base_file(file);
            let base_version = base_text.and_then(|text| Scenario::parse(path, &text).ok());
            entry.own_assertions = entry.scenario.assertions_added_since(base_version.as_ref());
        }
    }
}

/// Whether a scenario's file has changed, or one of the payload files beside it.
pub(super) fn is_scenario_changed(entry: &ScenarioEntry, changes: &CheckoutChanges) -> bool {
    let Some(path) = entry.source.path() else {
        return false;
    };
    let payload_paths = entry
        .payload_file_names()
        .into_iter()
        .map(|name| path.with_file_name(name));
    payload_paths
        .chain([path.to_owned()])
        .any(|path| changed_file_at(changes, &path).is_some())
}

/// Returns the gaps that the changes add, edit, delete, drop as fixed or bring back.
pub(super) fn changed_gaps(
    gaps_and_mappings: &GapsAndMappings,
    changes: &CheckoutChanges,
) -> Vec<KnownGap> {
    let mut known_gaps = gaps_and_mappings.gaps.clone();
    known_gaps.extend(shipped_gaps().map(|(gap, _)| gap));

    let mut changed = Vec::new();
    for file in &changes.files {
        let path = changes.checkout.root.join(file);
        if !path
            .parent()
            .is_some_and(|folder| folder.ends_with(GAPS_FOLDER))
        {
            continue;
        }
        let texts = [changes.read_base_file(file), changes.read_tested_file(file)];
        let texts = texts.map(Option::unwrap_or_default);
        let described_gaps: Vec<KnownGap> = texts
            .iter()
            .filter_map(|text| KnownGap::parse(&path, text).ok())
            .collect();
        if !described_gaps.is_empty() {
            changed.extend(described_gaps);
            continue;
        }

        // Any other file of the folder lists the ids of the gaps that are fixed.
        for gap in &known_gaps {
            if lists_id(&texts[0], &gap.id) != lists_id(&texts[1], &gap.id) {
                changed.push(gap.clone());
            }
        }
    }
    changed
}

fn lists_id(text: &str, id: &str) -> bool {
    let mut words =
        text.split(|character: char| !character.is_alphanumeric() && !"-_.".contains(character));
    words.any(|word| word == id)
}

/// Returns the mappings in the files that have changed.
pub(super) fn changed_mappings<'a>(
    gaps_and_mappings: &'a GapsAndMappings,
    changes: &CheckoutChanges,
) -> Vec<&'a EventMapping> {
    let own_mappings = gaps_and_mappings.mappings.own_mappings().iter();
    own_mappings
        .filter(|mapping| changed_file_at(changes, &mapping.path).is_some())
        .collect()
}

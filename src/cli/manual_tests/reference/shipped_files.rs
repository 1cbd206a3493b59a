//! Describes the data that ships with the program: its scenarios, agents and mappings, and the
//! GitHub action.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde_json::Value;

use super::markdown::{MarkdownSection, code, code_list};
use crate::cli::manual_tests::{files_under, read_file};
use crate::format::scenario::agent_file::{BUILT_IN_AGENTS, shipped_agent_files};
use crate::format::scenario::mapping::MappingSet;
use crate::format::scenario::{shipped_entries, yaml};

/// The keys of a mapping that say what a field holds, if it is not a copy of a fact.
const VALUE_KEYS: [&str; 5] = ["is", "one_of", "template", "matches", "present"];

fn read_yaml(path: &Path) -> Value {
    yaml::parse(path, &read_file(path)).unwrap()
}

pub fn scenarios() -> String {
    let mut section = MarkdownSection::continuing(String::new(), &["Scenario", "What it tests"]);
    let mut descriptions = BTreeMap::new();
    for entry in shipped_entries() {
        let scenario = entry.unwrap().scenario;
        descriptions.insert(scenario.id, scenario.description.unwrap_or_default());
    }
    for (id, description) in descriptions {
        section.add_row(&[&code(id), &description]);
    }
    section.finish()
}

pub fn agents() -> String {
    let columns = [
        "`--agent`",
        "Name",
        "Package",
        "Version",
        "Collection modes",
        "Built in",
    ];
    let mut section = MarkdownSection::new("Shipped agents", "", &columns);
    let mut files = shipped_agent_files();
    files.sort_by(|left, right| left.name.cmp(&right.name));
    for file in files {
        let is_built_in = BUILT_IN_AGENTS.contains(&file.name.as_str());
        section.add_row(&[
            &code(&file.name),
            file.title.as_deref().unwrap_or_default(),
            &code(&file.package),
            &file.version,
            &code_list(&file.via),
            if is_built_in { "yes" } else { "no" },
        ]);
    }
    section.finish()
}

/// Returns each field that a shipped mapping names, with what it holds.
pub fn fields() -> String {
    // For each field, the facts that it copies and the other keys that describe it.
    let mut fields: BTreeMap<String, (BTreeSet<String>, BTreeSet<&str>)> = BTreeMap::new();
    for path in files_under("scenarios/mappings", "yaml") {
        for mapping in read_yaml(&path).as_array().unwrap() {
            let Some(field) = mapping["field"].as_str() else {
                continue;
            };
            let fact = mapping["from"].as_str().map(str::to_owned);
            let value_key = VALUE_KEYS
                .into_iter()
                .find(|key| mapping.get(key).is_some());
            if fact.is_some() || value_key.is_some() {
                let (facts, value_keys) = fields.entry(field.to_owned()).or_default();
                facts.extend(fact);
                value_keys.extend(value_key);
            }
        }
    }

    let mut section =
        MarkdownSection::new("Fields", "", &["Field", "A copy of", "Also checked by"]);
    for (field, (facts, value_keys)) in fields {
        section.add_row(&[&code(field), &code_list(facts), &code_list(value_keys)]);
    }
    section.finish()
}

pub fn actions() -> String {
    let mappings = MappingSet::shipped();
    let mut section = MarkdownSection::new("Actions", "", &["Action", "Means"]);
    for action in BTreeSet::from_iter(mappings.known_actions()) {
        let meaning = serde_json::to_value(mappings.meaning_of(action)).unwrap();
        section.add_row(&[&code(action), &code_list(meaning.as_str())]);
    }
    section.finish()
}

pub fn action_inputs() -> String {
    let action = read_yaml(Path::new("action.yml"));
    let columns = ["Input", "Default", "Meaning"];
    let mut section = MarkdownSection::new("Inputs of the GitHub action", "", &columns);
    for (name, input) in action["inputs"].as_object().unwrap() {
        let default = match input["default"].as_str() {
            None => "required".to_owned(),
            Some("") => String::new(),
            Some(value) => code(value),
        };
        section.add_row(&[
            &code(name),
            &default,
            input["description"].as_str().unwrap(),
        ]);
    }
    section.finish()
}

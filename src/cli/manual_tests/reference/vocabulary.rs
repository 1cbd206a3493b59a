//! Lists the fixed sets of names that files and reports use, such as the judge's rules and the facts
//! of a mapping, each with the doc comment of its declaration.

use std::fmt::{Debug, Display};

use clap::ValueEnum;
use regex::regex;
use strum::IntoEnumIterator;

use super::markdown::{MarkdownSection, code, code_list};
use super::source_items::SourceItem;
use crate::cli::manual_tests::files_under;
use crate::format::record::ReportedEventKind;
use crate::format::scenario::JudgeRule;
use crate::format::scenario::condition::ConditionKey;
use crate::format::scenario::gap_triage::{GapOwner, GapSeverity, triage_meaning};
use crate::format::scenario::mapping::{EventFact, EventKindSet};

/// Returns the doc comment of the variant that an enum's value has.
fn variant_doc<T: Debug>(value: &T) -> String {
    let type_name = std::any::type_name::<T>().rsplit("::").next().unwrap();
    let debug_text = format!("{value:?}");
    let variant_name = debug_text.split('(').next().unwrap();
    SourceItem::named_type(type_name).member_doc(variant_name)
}

pub fn judge_rules() -> String {
    let mut section = MarkdownSection::new("Rules", "", &["Rule", "What must hold"]);
    for rule in JudgeRule::iter() {
        section.add_row(&[&code(rule), &variant_doc(&rule)]);
    }
    section.finish()
}

/// Returns the rows of the `MUTATIONS` tables, each with the doc comment of its function.
pub fn mutations() -> String {
    let row = regex!(r#"NamedMutation::\w+\(\s*"?([\w-]+)"?,\s*(?:JudgeRule::(\w+),\s*)?(\w+)"#);
    let mut section = MarkdownSection::new("Mutations", "", &["Mode", "Caught by", "Damage"]);
    for path in files_under("src/analysis/mutate", "rs") {
        let items = SourceItem::all_in_file(path.to_str().unwrap());
        let find_item = |name: &str| items.iter().find(|item| item.name == name);
        let Some(table) = find_item("MUTATIONS") else {
            continue;
        };
        for cells in row.captures_iter(&table.body) {
            // The name is either a literal or a constant.
            let name = find_item(&cells[1]).map_or(&cells[1], constant_text);
            let rule = cells.get(2).map(|rule| code(rule.as_str().to_lowercase()));
            section.add_row(&[
                &code(name),
                rule.as_deref().unwrap_or("any check"),
                &find_item(&cells[3]).unwrap().doc,
            ]);
        }
    }
    section.finish()
}

pub fn gap_triage() -> String {
    values_of_flag::<GapSeverity>("Severities") + &values_of_flag::<GapOwner>("Owners")
}

fn values_of_flag<T: ValueEnum + Display>(title: &str) -> String {
    let mut section = MarkdownSection::new(title, "", &["Value", "Meaning"]);
    for value in T::value_variants() {
        section.add_row(&[&code(value), &triage_meaning(value)]);
    }
    section.finish()
}

pub fn conditions() -> String {
    let mut section = MarkdownSection::new("Conditions", "", &["Condition", "What it tests"]);
    for key in ConditionKey::iter() {
        section.add_row(&[&code(<&str>::from(&key)), &variant_doc(&key)]);
    }
    section.finish()
}

pub fn facts() -> String {
    let mut section = MarkdownSection::new("Facts", "", &["Fact", "Meaning"]);
    for fact in EventFact::all() {
        let doc = match fact {
            EventFact::Header(inner) => variant_doc(&inner),
            EventFact::Text(inner) => variant_doc(&inner),
            EventFact::Call(inner) => variant_doc(&inner),
            EventFact::Model(inner) => variant_doc(&inner),
            EventFact::Usage(inner) => variant_doc(&inner),
            EventFact::Guest(inner) => variant_doc(&inner),
            EventFact::Envelope(inner) => variant_doc(&inner),
        };
        section.add_row(&[&code(fact.name()), &doc]);
    }
    section.finish()
}

pub fn event_kinds() -> String {
    let mut section = MarkdownSection::new("Kinds", "", &["Kind", "What the event reports"]);
    for (name, set) in EventKindSet::all_names() {
        let kinds: Vec<_> = ReportedEventKind::iter()
            .filter(|kind| set.contains(*kind))
            .collect();
        let meaning = match kinds.as_slice() {
            [only_kind] => variant_doc(only_kind),
            _ => format!("Any of {}.", code_list(kinds.into_iter().map(<&str>::from))),
        };
        section.add_row(&[&code(name), &meaning]);
    }
    section.finish()
}

pub fn run_files() -> String {
    let mut section = MarkdownSection::new("Files", "", &["File", "What it holds"]);
    for item in SourceItem::all_in_file("src/store/files.rs") {
        if item.rest_of_line.starts_with(": &str") {
            section.add_row(&[&code(constant_text(&item)), &item.doc]);
        }
    }
    section.finish()
}

pub fn meta_keys() -> String {
    let items = SourceItem::all_in_file("src/store/meta.rs");
    let declaration = items
        .iter()
        .find(|item| item.name == "declare_run_meta")
        .unwrap();
    let mut section = MarkdownSection::new("meta.json", "", &["Key", "Meaning"]);
    for field in declaration.members().iter().flat_map(SourceItem::members) {
        // A field is saved under its own name, unless `as "key"` follows that.
        let key = field.rest_of_line.split('"').nth(1).unwrap_or(&field.name);
        section.add_row(&[&code(key), &field.doc]);
    }
    section.finish()
}

/// Returns the text of a constant such as `const LOG: &str = "runtime.jsonl";`.
fn constant_text(constant: &SourceItem) -> &str {
    constant.rest_of_line.split('"').nth(1).unwrap()
}

//! Describes the YAML or JSON form of the types that have no JSON Schema, from their declarations.
//! Each type gets a table, and so does every type that one of its fields holds.

use heck::{ToKebabCase, ToSnakeCase};
use regex::regex;

use super::markdown::{MarkdownSection, code, section_link, type_title};
use super::source_items::SourceItem;

/// With one of these `serde` options, the saved form of a type or a field differs from its declaration.
const CUSTOM_FORM_OPTIONS: [&str; 6] = [
    "into",
    "try_from",
    "transparent",
    "untagged",
    "with",
    "serialize_with",
];

/// The tables of one page.
pub struct TypeTables<'a> {
    /// The title and the type of each table, including those that have not been rendered yet.
    tables: Vec<(String, &'static SourceItem)>,
    /// The types that another page describes.
    excluded_types: &'a [&'a str],
}

impl<'a> TypeTables<'a> {
    /// Returns the tables for some types, each of which is given as a title and the type's name.
    pub fn render(roots: &[(&str, &str)]) -> String {
        TypeTables::render_except(roots, &[])
    }

    pub fn render_except(roots: &[(&str, &str)], excluded_types: &'a [&'a str]) -> String {
        let mut page = Self {
            tables: Vec::new(),
            excluded_types,
        };
        for (title, type_name) in roots {
            page.tables
                .push(((*title).to_owned(), SourceItem::named_type(type_name)));
        }

        // Rendering a table can add more.
        let mut text = String::new();
        let mut rendered_count = 0;
        while let Some((title, item)) = page.tables.get(rendered_count).cloned() {
            text += &if item.keyword == "enum" {
                page.enum_table(&title, item)
            } else {
                page.struct_table(&title, item)
            };
            rendered_count += 1;
        }
        text
    }

    fn struct_table(&mut self, title: &str, item: &SourceItem) -> String {
        let mut section = MarkdownSection::new(title, "", &["Key", "Meaning"]);
        for field in saved_fields(item) {
            let mut meaning = field.doc.clone();
            if item.has_attribute("deny_unknown_fields") && is_required(&field, item) {
                meaning = format!("Required. {meaning}");
            }
            if let Some(link) = self.link_to_type_of(&field) {
                meaning += &format!(" See {link}.");
            }
            section.add_row(&[&code(saved_name(&field, item)), &meaning]);
        }
        section.finish()
    }

    fn enum_table(&mut self, title: &str, item: &SourceItem) -> String {
        let mut section = MarkdownSection::new(title, "", &["Value", "Meaning"]);
        for variant in item.members() {
            let mut keys = Vec::new();
            for field in saved_fields(&variant) {
                let key = code(saved_name(&field, &variant));
                keys.push(match self.link_to_type_of(&field) {
                    Some(link) => format!("{key} ({link})"),
                    None => key,
                });
            }
            let mut meaning = variant.doc.clone();
            if !keys.is_empty() {
                meaning += &format!(" Keys: {}.", keys.join(", "));
            }
            section.add_row(&[&code(saved_name(&variant, item)), &meaning]);
        }
        section.finish()
    }

    /// Returns a link to the table of the type that a field holds, and adds the table if it is new.
    fn link_to_type_of(&mut self, field: &SourceItem) -> Option<String> {
        let held_type = held_type(field)?;
        if self.excluded_types.contains(&held_type.name.as_str()) {
            return None;
        }
        if let Some((title, _)) = self
            .tables
            .iter()
            .find(|(_, item)| item.name == held_type.name)
        {
            return Some(section_link(title));
        }
        let title = type_title(&held_type.name);
        let link = section_link(&title);
        self.tables.push((title, held_type));
        Some(link)
    }
}

/// Returns the fields that are saved, with those of a flattened field in its place.
fn saved_fields(item: &SourceItem) -> Vec<SourceItem> {
    let mut fields = Vec::new();
    for field in item.members() {
        if field.has_attribute("flatten")
            && let Some(flattened_type) = held_type(&field)
        {
            fields.extend(saved_fields(flattened_type));
        } else if !field.has_attribute("skip") {
            fields.push(field);
        }
    }
    fields
}

/// Returns the innermost of our types in a field's type, if it is saved as it is declared.
fn held_type(field: &SourceItem) -> Option<&'static SourceItem> {
    let has_custom_form = |item: &SourceItem| {
        CUSTOM_FORM_OPTIONS
            .iter()
            .any(|option| item.has_attribute(option))
    };
    let names = regex!(r"\w+").find_iter(&field.rest_of_line);
    let item = names
        .filter_map(|name| SourceItem::find_type(name.as_str()))
        .last()?;

    let derives_serde = item.has_attribute("Serialize") || item.has_attribute("Deserialize");
    let has_members = !item.members().is_empty();
    (derives_serde && has_members && !has_custom_form(item) && !has_custom_form(field))
        .then_some(item)
}

fn is_required(field: &SourceItem, parent: &SourceItem) -> bool {
    let has_default = field.has_attribute("default") || parent.has_attribute("default");
    !has_default && !field.rest_of_line.starts_with(": Option<")
}

/// Returns the name that serde gives a field or a variant of `parent`.
fn saved_name(member: &SourceItem, parent: &SourceItem) -> String {
    if let Some(name) = member.serde_option("rename") {
        return name;
    }
    match parent.serde_option("rename_all").as_deref() {
        None => member.name.clone(),
        Some("lowercase") => member.name.to_lowercase(),
        Some("UPPERCASE") => member.name.to_uppercase(),
        Some("snake_case") => member.name.to_snake_case(),
        Some("kebab-case") => member.name.to_kebab_case(),
        Some(style) => panic!("{} has the unknown style {style}", parent.name),
    }
}

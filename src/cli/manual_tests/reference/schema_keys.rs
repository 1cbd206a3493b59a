//! Describes the keys of a kind of file from its JSON Schema, which the `schema` command prints too.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::Value;

use super::markdown::{MarkdownSection, code, code_list, section_link, type_title};

/// Returns a table for `T` under `title`, and then one for each type inside it.
pub fn render<T: JsonSchema>(title: &str) -> String {
    let generator = SchemaSettings::draft07().into_generator();
    let root = generator.into_root_schema_for::<T>().to_value();
    let definitions = &root["definitions"];

    let mut text = object_table(title, &root, definitions);
    for (name, schema) in definitions.as_object().unwrap() {
        if schema.get("properties").is_some() {
            text += &object_table(&type_title(name), schema, definitions);
        } else if let Some(variants) = schema["oneOf"].as_array() {
            text += &variants_table(&type_title(name), schema, variants);
        }
    }
    text
}

fn description(schema: &Value) -> &str {
    schema["description"].as_str().unwrap_or_default()
}

fn object_table(title: &str, schema: &Value, definitions: &Value) -> String {
    let required_keys = schema["required"].as_array().cloned().unwrap_or_default();
    let mut section =
        MarkdownSection::new(title, description(schema), &["Key", "Value", "Meaning"]);
    for (key, property) in schema["properties"].as_object().unwrap() {
        let mut value = describe_value(property, definitions);
        if required_keys.contains(&Value::from(key.as_str())) {
            value += ", required";
        }
        section.add_row(&[&code(key), &value, description(property)]);
    }
    section.finish()
}

/// Returns the table of an enum whose variants have doc comments.
fn variants_table(title: &str, schema: &Value, variants: &[Value]) -> String {
    let mut section = MarkdownSection::new(title, description(schema), &["Value", "Meaning"]);
    for variant in variants {
        section.add_row(&[&allowed_words(variant), description(variant)]);
    }
    section.finish()
}

fn allowed_words(schema: &Value) -> String {
    let words = schema["enum"].as_array().into_iter().flatten();
    code_list(words.chain(schema.get("const")).filter_map(Value::as_str))
}

/// Says in a few words which values a schema allows, with a link if they have a table.
fn describe_value(schema: &Value, definitions: &Value) -> String {
    if let Some(reference) = schema["$ref"].as_str() {
        let name = reference.trim_start_matches("#/definitions/");
        let target = &definitions[name];
        if target.get("properties").is_some() || target.get("oneOf").is_some() {
            return section_link(&type_title(name));
        }
        return describe_value(target, definitions);
    }
    // An optional value, or one with its own description, is wrapped in a list of schemas.
    for wrapper in ["anyOf", "allOf"] {
        let inner = &schema[wrapper][0];
        if inner.get("$ref").is_some() {
            return describe_value(inner, definitions);
        } else if !inner.is_null() {
            return "see the meaning".to_owned();
        }
    }
    if schema.get("enum").is_some() {
        return allowed_words(schema);
    }

    let first_type = schema["type"].as_str().or(schema["type"][0].as_str());
    match first_type {
        Some("array") if schema["items"].get("$ref").is_some() => {
            format!("list of {}", describe_value(&schema["items"], definitions))
        }
        Some("array") => "list".to_owned(),
        Some("object") => "map".to_owned(),
        Some(name) => name.to_owned(),
        None => "any".to_owned(),
    }
}

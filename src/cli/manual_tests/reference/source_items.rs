//! Reads the declarations in `src` with their doc comments, which Rust does not keep at run time.
//!
//! It goes by the indentation that rustfmt gives the code, so it also reads the body of a macro call.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::{Regex, regex};

use crate::cli::manual_tests::{files_under, read_file};

const INDENT: &str = "    ";

/// Every struct and enum at the top level of a file, by its name, which is unique in the crate.
static TYPES: LazyLock<BTreeMap<String, SourceItem>> = LazyLock::new(|| {
    let mut types = BTreeMap::new();
    for path in files_under("src", "rs") {
        for item in parse_items(&read_file(path)) {
            if matches!(item.keyword.as_str(), "struct" | "enum") {
                types.insert(item.name.clone(), item);
            }
        }
    }
    types
});

/// A declaration, such as a type, a field, a variant, a constant or a function.
#[derive(Default)]
pub struct SourceItem {
    /// `struct`, `enum`, `const` or `fn`. It is empty for anything else.
    pub keyword: String,
    pub name: String,
    /// The doc comment, on one line.
    pub doc: String,
    /// The text of all its attributes.
    pub attributes: String,
    /// What follows the name on the first line, such as `: Option<String>,`.
    pub rest_of_line: String,
    /// The indented lines below the first, less one level of indentation.
    pub body: String,
}

impl SourceItem {
    pub fn find_type(name: &str) -> Option<&'static Self> {
        TYPES.get(name)
    }

    pub fn named_type(name: &str) -> &'static Self {
        Self::find_type(name).unwrap_or_else(|| panic!("no type in src is called {name}"))
    }

    /// Returns the declarations at the top level of a file.
    pub fn all_in_file(path: &str) -> Vec<Self> {
        parse_items(&read_file(path))
    }

    /// Returns the fields or the variants.
    pub fn members(&self) -> Vec<Self> {
        match regex!(r"\{ (.*) \}").captures(&self.rest_of_line) {
            // A short variant has its fields on its own line.
            Some(fields) => parse_items(&fields[1].replace(", ", "\n")),
            None => parse_items(&self.body),
        }
    }

    /// Returns the doc comment of the field or the variant with this name.
    pub fn member_doc(&self, name: &str) -> String {
        let member = self.members().into_iter().find(|item| item.name == name);
        member
            .unwrap_or_else(|| panic!("{} has no {name}", self.name))
            .doc
    }

    /// Whether an attribute has this word, such as `flatten` or `Serialize`.
    pub fn has_attribute(&self, word: &str) -> bool {
        let mut words = self
            .attributes
            .split(|c: char| !c.is_alphanumeric() && c != '_');
        words.any(|found| found == word)
    }

    /// Returns the value of an option such as `rename = "as"` in a `serde` attribute.
    pub fn serde_option(&self, option: &str) -> Option<String> {
        let pattern = Regex::new(&format!(r#"serde\([^\]]*\b{option} = "([^"]*)""#)).unwrap();
        Some(pattern.captures(&self.attributes)?[1].to_owned())
    }
}

/// Returns the declarations whose first lines are not indented.
fn parse_items(text: &str) -> Vec<SourceItem> {
    let first_line = regex!(r"^(?:pub\S* )?(?:(struct|enum|const|fn) )?(?:r#)?(\w+)(.*)");
    let mut items: Vec<SourceItem> = Vec::new();
    let mut next_item = SourceItem::default();
    let mut is_inside_attribute = false;
    for line in text.lines() {
        if is_inside_attribute || line.starts_with("#[") {
            next_item.attributes += line;
            is_inside_attribute = !line.ends_with(']');
        } else if let Some(doc_line) = line.strip_prefix("///") {
            next_item.doc = format!("{} {}", next_item.doc, doc_line.trim())
                .trim()
                .to_owned();
        } else if let Some(parts) = first_line.captures(line) {
            next_item.keyword = parts.get(1).map_or("", |word| word.as_str()).to_owned();
            next_item.name = parts[2].to_owned();
            next_item.rest_of_line = parts[3].to_owned();
            items.push(std::mem::take(&mut next_item));
        } else if let Some(body_line) = line.strip_prefix(INDENT)
            && let Some(item) = items.last_mut()
        {
            item.body += &format!("{body_line}\n");
        }
    }
    items
}

#[test]
fn a_field_is_read_with_its_comment_and_its_attributes() {
    let source = [
        "/// A thing.",
        "pub struct Thing {",
        "    /// One line,",
        "    /// and another.",
        "    #[serde(",
        "        default,",
        "        rename = \"as\"",
        "    )]",
        "    pub(crate) account: Account,",
        "    plain: u8,",
        "}",
    ];
    let items = parse_items(&source.join("\n"));
    let fields = items[0].members();
    assert_eq!(items[0].doc, "A thing.");
    assert_eq!(fields[0].doc, "One line, and another.");
    assert_eq!(fields[0].serde_option("rename").as_deref(), Some("as"));
    assert_eq!(fields[1].name, "plain");
    assert!(fields[1].doc.is_empty() && !fields[1].has_attribute("default"));
}

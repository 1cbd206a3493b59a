//! Builds the Markdown sections and tables of the generated pages.

use std::fmt::Display;

use regex::regex;

use crate::cli::manual_tests::links::heading_anchor;

/// A table of two or more columns, with a heading and an optional paragraph above it.
pub struct MarkdownSection {
    text: String,
}

impl MarkdownSection {
    pub fn new(title: &str, description: &str, columns: &[&str]) -> Self {
        let mut text = format!("## {title}\n\n");
        if !description.is_empty() {
            text += &format!("{}\n\n", prose(description));
        }
        Self::continuing(text, columns)
    }

    /// Starts a table below some Markdown that is already complete.
    pub fn continuing(mut text: String, columns: &[&str]) -> Self {
        text += &format!("| {} |\n", columns.join(" | "));
        text += &format!("|{}\n", "---|".repeat(columns.len()));
        Self { text }
    }

    pub fn add_row(&mut self, cells: &[&str]) {
        for cell in cells {
            self.text += &format!("| {} ", prose(cell).replace('|', "\\|"));
        }
        self.text += "|\n";
    }

    pub fn finish(self) -> String {
        self.text + "\n"
    }
}

/// Puts a doc comment or a help text on one line, and turns rustdoc's links into plain code. Outside
/// code, it escapes what Markdown would take for HTML or emphasis.
pub fn prose(text: &str) -> String {
    let line = text.split_whitespace().collect::<Vec<_>>().join(" ");
    let line = regex!(r"\[(`[^`]+`)\]([^(]|$)").replace_all(&line, "$1$2");
    let mut pieces: Vec<String> = line.split('`').map(str::to_owned).collect();
    for outside_code in pieces.iter_mut().step_by(2) {
        *outside_code = outside_code.replace('<', "&lt;").replace('*', "\\*");
    }
    pieces.join("`")
}

pub fn code(text: impl Display) -> String {
    format!("`{text}`")
}

/// Returns the items as code, separated by commas.
pub fn code_list(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(code).collect::<Vec<_>>().join(", ")
}

/// Returns a link to the section of the same page that has this title.
pub fn section_link(title: &str) -> String {
    format!("[{title}](#{})", heading_anchor(title))
}

/// Turns a type's name, such as `WriteStepYaml`, into a title, such as `Write step`.
pub fn type_title(type_name: &str) -> String {
    let name = type_name.trim_end_matches("Yaml").trim_end_matches("Json");
    let (initial, _) = name.split_at(1);
    let words = heck::AsSnakeCase(name).to_string().replace('_', " ");
    format!("{initial}{}", &words[1..])
}

//! Reads the outline of one Go file: which declaration a line is in, and which block.
//!
//! The code is not parsed. It is assumed to be formatted by `gofmt`. Lines count from 1.

use std::ops::RangeInclusive;

use super::profile::{CoverageBlock, FileCoverageBlocks};

/// The words that start a top-level declaration. After `gofmt`, only the first line of such a
/// declaration has one of them at the left margin.
const DECLARATION_KEYWORDS: [&str; 6] = ["func ", "var ", "const ", "type ", "import ", "package "];

/// What a declaration declares.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeclarationKind {
    Function,
    Method,
    /// A constant, a variable or a type.
    Data,
}

/// A top-level declaration, or one entry of a group such as `const ( … )`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GoDeclaration {
    pub kind: DeclarationKind,
    /// The identifier by which other code refers to it.
    pub identifier: String,
    /// The identifier, after the receiver's type if it is a method, as in `Converter.EventFromLog`.
    pub full_name: String,
    pub first_line: usize,
}

impl GoDeclaration {
    pub fn is_function(&self) -> bool {
        self.kind != DeclarationKind::Data
    }
}

/// The text of a Go file.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct GoSourceFile {
    lines: Vec<String>,
}

impl GoSourceFile {
    pub fn new(lines: Vec<String>) -> Self {
        Self { lines }
    }

    pub fn line_numbers(&self) -> RangeInclusive<usize> {
        1..=self.lines.len()
    }

    /// Returns the text of a line, or an empty string if the file has no such line.
    pub fn line_text(&self, line: usize) -> &str {
        line.checked_sub(1)
            .and_then(|index| self.lines.get(index))
            .map_or("", String::as_str)
    }

    /// Whether a line holds more than a comment, punctuation, an import or the package clause. A
    /// `go:embed` directive counts as code.
    pub fn is_code_line(&self, line: usize) -> bool {
        let text = self.line_text(line);
        (has_code(text) || embed_patterns(text).is_some()) && self.declaration_at(line).is_some()
    }

    /// Whether a build constraint keeps the file out of a build for Linux.
    pub fn is_for_other_systems(&self) -> bool {
        let mut header = self
            .lines
            .iter()
            .take_while(|line| !line.starts_with("package "));
        let Some(constraint) = header.find_map(|line| line.strip_prefix("//go:build ")) else {
            return false;
        };
        let needs_other_system = |term: &str| {
            ["windows", "darwin", "!linux", "!unix", "ignore"]
                .contains(&term.trim_matches([' ', '(', ')']))
        };
        let mut alternatives = constraint.split("||");
        alternatives.all(|alternative| alternative.split("&&").any(needs_other_system))
    }

    /// Returns the declaration that a line belongs to. The lines between its end and the next one
    /// count as part of it. Returns `None` for the package clause and the imports.
    pub fn declaration_at(&self, mut line: usize) -> Option<GoDeclaration> {
        // Such a directive belongs to the variable below it.
        while embed_patterns(self.line_text(line)).is_some() {
            line += 1;
        }
        let first_line = (1..=line).rev().find(|earlier| {
            let text = self.line_text(*earlier);
            DECLARATION_KEYWORDS
                .iter()
                .any(|keyword| text.starts_with(keyword))
        })?;
        let (keyword, rest) = self.line_text(first_line).split_once(' ')?;
        match keyword {
            "func" => Some(parse_function(rest, first_line)),
            "import" | "package" => None,
            _ if rest.starts_with('(') => {
                let entry_line = (first_line..=line).rev().find(|earlier| {
                    let entry = self.line_text(*earlier).strip_prefix('\t');
                    entry.is_some_and(|entry| entry.starts_with(is_identifier_character))
                })?;
                Some(parse_data(self.line_text(entry_line), entry_line))
            }
            _ => Some(parse_data(rest, first_line)),
        }
    }

    /// Returns the name of the function that contains a line, or `None` in any other declaration.
    pub fn function_at(&self, line: usize) -> Option<String> {
        let declaration = self.declaration_at(line)?;
        declaration.is_function().then_some(declaration.full_name)
    }

    pub fn indent(&self, line: usize) -> usize {
        let text = self.line_text(line);
        text.len() - text.trim_start_matches('\t').len()
    }

    /// Whether a line is a `case` or `default` of a switch.
    pub fn is_case_label(&self, line: usize) -> bool {
        let text = self.line_text(line).trim_start();
        text.starts_with("case ") || text.starts_with("default:")
    }

    /// Returns the lines of the same function that must have run before this one can, the nearest
    /// first. They are the earlier statements of its block, and of each block around that.
    pub fn lines_leading_to(&self, line: usize) -> impl Iterator<Item = usize> {
        let first_line = self
            .declaration_at(line)
            .map_or(line, |found| found.first_line);
        let mut indent = self.indent(line);
        (first_line..line).rev().filter(move |&earlier| {
            let text = self.line_text(earlier);
            let earlier_indent = self.indent(earlier);
            if !has_code(text) || earlier_indent > indent {
                return false;
            }
            let is_other_branch = earlier_indent == indent
                && (self.is_case_label(earlier) || text.trim_start().starts_with('}'));
            indent = earlier_indent;
            !is_other_branch
        })
    }

    /// Whether all the code on a line ran, according to the file's coverage `blocks`. A block is a
    /// range of statements that Go counts together. Returns `None` if the line is not part of any
    /// statement.
    pub fn has_line_run(&self, line: usize, blocks: &FileCoverageBlocks) -> Option<bool> {
        let line_blocks = self.blocks_of_line(line, blocks);
        let has_run = |block| blocks.get(block) == Some(&true);
        (!line_blocks.is_empty()).then(|| line_blocks.iter().all(has_run))
    }

    /// Returns the blocks that must all run for a line to count as run.
    pub fn blocks_of_line(&self, line: usize, blocks: &FileCoverageBlocks) -> Vec<CoverageBlock> {
        let text = self.line_text(line);
        let own_blocks: Vec<CoverageBlock> = blocks
            .keys()
            .filter(|block| block.lines().contains(&line))
            .filter(|block| has_code(text_inside_block(text, line, block)))
            .copied()
            .collect();
        if !own_blocks.is_empty() || self.function_at(line).is_none() {
            return own_blocks;
        }

        // A line of a function that only opens a block, such as a `case`, counts as run if that
        // block ran. In a long list of cases or parameters, the block starts on a later line.
        Vec::from_iter(
            blocks
                .keys()
                .find(|block| block.start.line >= line)
                .copied(),
        )
    }
}

/// Parses what follows `func `.
fn parse_function(signature: &str, first_line: usize) -> GoDeclaration {
    let (receiver, after_receiver) = signature
        .strip_prefix('(')
        .and_then(|rest| rest.split_once(") "))
        .unwrap_or(("", signature));
    let identifier = first_identifier(after_receiver);
    let receiver_type = first_identifier(receiver.rsplit([' ', '*']).next().unwrap_or_default());

    let (kind, full_name) = if receiver.is_empty() {
        (DeclarationKind::Function, identifier.to_owned())
    } else {
        (
            DeclarationKind::Method,
            format!("{receiver_type}.{identifier}"),
        )
    };
    GoDeclaration {
        kind,
        identifier: identifier.to_owned(),
        full_name,
        first_line,
    }
}

fn parse_data(text: &str, first_line: usize) -> GoDeclaration {
    let identifier = first_identifier(text);
    GoDeclaration {
        kind: DeclarationKind::Data,
        identifier: identifier.to_owned(),
        full_name: identifier.to_owned(),
        first_line,
    }
}

pub(super) fn is_identifier_character(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

fn first_identifier(text: &str) -> &str {
    let mut words = text
        .trim_start()
        .split(|character| !is_identifier_character(character));
    words.next().unwrap_or_default()
}

/// Returns the file patterns of a `//go:embed` line, or `None` for any other line.
pub(super) fn embed_patterns(text: &str) -> Option<&str> {
    text.trim_start().strip_prefix("//go:embed ")
}

/// Returns the part of `text`, which is line number `line`, that lies inside `block`.
fn text_inside_block<'a>(text: &'a str, line: usize, block: &CoverageBlock) -> &'a str {
    // Columns count from 1, and byte offsets from 0.
    let start = if block.start.line == line {
        block.start.column.saturating_sub(1)
    } else {
        0
    };
    let end = if block.end.line == line {
        block.end.column.saturating_sub(1).min(text.len())
    } else {
        text.len()
    };
    text.get(start..end).unwrap_or_default()
}

/// Whether `text` holds more than whitespace, brackets, commas and a `//` comment.
pub(super) fn has_code(text: &str) -> bool {
    let rest = text.trim_start_matches(|c: char| c.is_whitespace() || "{}(),".contains(c));
    !rest.is_empty() && !rest.starts_with("//")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn go_file(text: &str) -> GoSourceFile {
        GoSourceFile::new(text.lines().map(str::to_owned).collect())
    }

    #[test]
    fn each_entry_of_a_group_is_a_declaration_and_an_embed_line_belongs_to_the_next() {
        let file = go_file(
            "package a\nvar (\n\tone = []int{\n\t\t1,\n\t}\n\t//go:embed x\n\ttwo string\n)\nfunc (c *Box[T]) Open() {\n}",
        );
        let name_at = |line| file.declaration_at(line).map(|found| found.full_name);
        assert_eq!(name_at(1), None);
        assert_eq!(name_at(4).as_deref(), Some("one"));
        assert_eq!(name_at(6).as_deref(), Some("two"));
        assert_eq!(name_at(10).as_deref(), Some("Box.Open"));
    }

    #[test]
    fn another_case_of_a_switch_does_not_lead_to_a_line() {
        let file = go_file(
            "func f() {\n\tstart()\n\tswitch x {\n\tcase 1:\n\t\tone()\n\tcase 2:\n\t\ttwo()\n\t}\n}",
        );
        assert_eq!(Vec::from_iter(file.lines_leading_to(7)), [6, 3, 2, 1]);
    }

    #[test]
    fn a_build_constraint_is_read_for_linux() {
        for (constraint, is_other) in [
            ("windows", true),
            ("!windows", false),
            ("darwin || linux", false),
            ("!linux && !darwin", true),
        ] {
            let file = go_file(&format!("//go:build {constraint}\n\npackage a"));
            assert_eq!(file.is_for_other_systems(), is_other, "{constraint}");
        }
    }
}

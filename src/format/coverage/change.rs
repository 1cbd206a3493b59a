//! Reads from a git diff which lines of a Go file have changed, and works out for each line which
//! function it is in and whether it ran.
//!
//! The Go code is not parsed. It is assumed to be formatted by `gofmt`. Lines count from 1.

use std::collections::BTreeSet;

use super::profile::{CoverageBlock, FileCoverageBlocks};

/// The words that start a top-level declaration. After `gofmt`, only the first line of such a
/// declaration has one of them at the left margin.
const DECLARATION_KEYWORDS: [&str; 6] = ["func ", "var ", "const ", "type ", "import ", "package "];

/// A file of the Beacon checkout that differs from the base commit.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ChangedSourceFile {
    /// The path relative to the root of the checkout.
    pub path: String,
    /// The file's current lines. Empty if it is not Go code or has been deleted.
    source_lines: Vec<String>,
    /// The numbers of the lines that are new or edited.
    changed_lines: BTreeSet<usize>,
    /// Where lines were removed with nothing in their place. Each number is that of the line just
    /// before the removed ones, in the current file.
    pub removed_after: BTreeSet<usize>,
}

impl ChangedSourceFile {
    /// Describes a changed file that is not Go code, or that has been deleted.
    pub fn without_go_source(path: &str) -> Self {
        Self {
            path: path.to_owned(),
            ..Self::default()
        }
    }

    /// Describes a changed Go file, given its current `source` and git's `diff` with no context
    /// lines. A file that git does not track has an empty diff, and all of its lines count as new.
    pub fn from_go_diff(path: &str, source: &str, diff: &str) -> Self {
        let mut file = Self::without_go_source(path);
        file.source_lines = source.lines().map(str::to_owned).collect();

        if diff.is_empty() {
            file.changed_lines.extend(1..=file.source_lines.len());
        }
        for hunk in diff.lines().filter_map(DiffHunkRange::parse) {
            if hunk.line_count == 0 {
                file.removed_after.insert(hunk.first_line);
            } else {
                file.changed_lines
                    .extend(hunk.first_line..hunk.first_line + hunk.line_count);
            }
        }
        file
    }

    /// Whether the file is Go code that still exists and is not empty.
    pub fn has_go_source(&self) -> bool {
        !self.source_lines.is_empty()
    }

    /// Whether the whole change is inside functions. Such a change can affect only a run that
    /// executes code in this file.
    pub fn is_inside_functions(&self) -> bool {
        self.has_go_source()
            && self
                .changed_code_lines()
                .all(|line| self.function_at(line).is_some())
            && self
                .removed_after
                .iter()
                .all(|line| self.is_removal_inside_function(*line))
    }

    /// Whether the lines that were removed after `line` were part of a function. After an empty
    /// line or a function's closing brace, they may have been a declaration of their own.
    fn is_removal_inside_function(&self, line: usize) -> bool {
        self.function_at(line).is_some() && !matches!(self.line_text(line), "" | "}")
    }

    /// Returns the numbers of the changed lines that hold more than a comment, punctuation, an
    /// import or the package clause.
    pub(super) fn changed_code_lines(&self) -> impl Iterator<Item = usize> {
        self.changed_lines
            .iter()
            .copied()
            .filter(|line| has_code(self.line_text(*line)) && !self.is_import_or_package(*line))
    }

    /// Whether the lines strictly between `earlier` and `later` hold no code.
    pub(super) fn has_no_code_between(&self, earlier: usize, later: usize) -> bool {
        (earlier + 1..later).all(|line| !has_code(self.line_text(line)))
    }

    /// Returns the name of the function that contains a line, with its receiver type if it is a
    /// method, such as `Converter.EventFromLog`. Returns `None` in any other declaration. The lines
    /// between a function's end and the next declaration count as part of that function.
    pub(super) fn function_at(&self, line: usize) -> Option<String> {
        let signature = self.enclosing_declaration(line)?.strip_prefix("func ")?;
        let (receiver, after_receiver) = signature
            .strip_prefix('(')
            .and_then(|rest| rest.split_once(") "))
            .unwrap_or(("", signature));

        let name = after_receiver.split(['(', '[']).next()?;
        let receiver_type = receiver.rsplit([' ', '*']).next().unwrap_or_default();
        if receiver_type.is_empty() {
            Some(name.to_owned())
        } else {
            Some(format!("{receiver_type}.{name}"))
        }
    }

    /// Whether all the code on a line ran, according to the file's coverage `blocks`. A block is a
    /// range of statements that Go counts together. Returns `None` if the line is not part of any
    /// statement.
    pub(super) fn has_line_run(&self, line: usize, blocks: &FileCoverageBlocks) -> Option<bool> {
        let text = self.line_text(line);
        let have_all_blocks_run = blocks
            .iter()
            .filter(|(block, _)| block.lines().contains(&line))
            .filter(|(block, _)| has_code(text_inside_block(text, line, block)))
            .map(|(_, has_run)| *has_run)
            .reduce(|have_earlier_run, has_run| have_earlier_run && has_run);
        if have_all_blocks_run.is_some() {
            return have_all_blocks_run;
        }

        // A line of a function that only opens a block, such as a `case`, counts as run if that
        // block ran. In a long list of cases or parameters, the block starts on a later line.
        self.function_at(line)?;
        let (_, has_run) = blocks.iter().find(|(block, _)| block.start.line >= line)?;
        Some(*has_run)
    }

    /// Returns the text of a line, or an empty string if the file has no such line.
    fn line_text(&self, line: usize) -> &str {
        line.checked_sub(1)
            .and_then(|index| self.source_lines.get(index))
            .map_or("", String::as_str)
    }

    /// Returns the first line of the last top-level declaration that starts at or before `line`.
    fn enclosing_declaration(&self, line: usize) -> Option<&str> {
        (1..=line)
            .rev()
            .map(|earlier| self.line_text(earlier))
            .find(|text| {
                DECLARATION_KEYWORDS
                    .iter()
                    .any(|keyword| text.starts_with(keyword))
            })
    }

    fn is_import_or_package(&self, line: usize) -> bool {
        self.enclosing_declaration(line)
            .is_some_and(|text| text.starts_with("import") || text.starts_with("package"))
    }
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
fn has_code(text: &str) -> bool {
    let rest = text.trim_start_matches(|c: char| c.is_whitespace() || "{}(),".contains(c));
    !rest.is_empty() && !rest.starts_with("//")
}

/// The lines that one hunk of a diff covers in the new version of a file.
struct DiffHunkRange {
    /// The hunk's first line. If `line_count` is 0, this is the line before the removed ones.
    first_line: usize,
    line_count: usize,
}

impl DiffHunkRange {
    /// Parses a hunk header such as `@@ -3,2 +4,0 @@`. Returns `None` for any other line.
    fn parse(diff_line: &str) -> Option<Self> {
        let ranges = diff_line.strip_prefix("@@ -")?;
        let new_range = ranges.split(' ').nth(1)?.strip_prefix('+')?;
        // Git omits the count if it is 1.
        let (first_line, line_count) = new_range.split_once(',').unwrap_or((new_range, "1"));
        Some(Self {
            first_line: first_line.parse().ok()?,
            line_count: line_count.parse().ok()?,
        })
    }
}

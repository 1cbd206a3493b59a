//! The lines that a change has touched, and what each of them is.

use std::collections::BTreeSet;

use super::profile::{CoverageBlock, FileCoverageBlocks};

/// One file that differs from the base.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ChangedSourceFile {
    pub path: String,
    /// As it is now. Only that of Go code is kept.
    text: Vec<String>,
    /// The lines that are new or edited, from 1.
    lines: BTreeSet<usize>,
    /// The lines after which others were removed, with none in their place.
    pub removed_after: BTreeSet<usize>,
}

impl ChangedSourceFile {
    /// One that is no Go code, or is gone.
    pub fn without_go_source(path: &str) -> Self {
        Self {
            path: path.to_owned(),
            ..Self::default()
        }
    }

    /// `diff` is git's, with no context. A file that git does not track has none, and is all new.
    pub fn from_go_diff(path: &str, text: &str, diff: &str) -> Self {
        let mut file = Self {
            text: text.lines().map(str::to_owned).collect(),
            ..Self::without_go_source(path)
        };
        for (first, count) in diff.lines().filter_map(hunk) {
            file.lines.extend(first..first + count);
            file.removed_after.extend((count == 0).then_some(first));
        }
        file.lines
            .extend((1..=file.text.len()).filter(|_| diff.is_empty()));
        file
    }

    pub fn is_go(&self) -> bool {
        !self.text.is_empty()
    }

    fn line(&self, number: usize) -> &str {
        self.text
            .get(number.wrapping_sub(1))
            .map_or("", String::as_str)
    }

    /// The changed lines that hold more than a comment, a bracket, an import or the package's name.
    pub(super) fn changed_code_lines(&self) -> impl Iterator<Item = usize> {
        let is_preamble = |number| {
            self.declaration(number)
                .is_some_and(|head| head.starts_with("import") || head.starts_with("package"))
        };
        self.lines
            .iter()
            .copied()
            .filter(move |number| has_code(self.line(*number)) && !is_preamble(*number))
    }

    /// Whether no code stands between two lines.
    pub(super) fn has_no_code_between(&self, earlier: usize, later: usize) -> bool {
        (earlier + 1..later).all(|number| !has_code(self.line(number)))
    }

    /// The first line of the declaration around a line. `gofmt` starts those, and no other, with a keyword.
    fn declaration(&self, number: usize) -> Option<&str> {
        let keywords = ["func ", "var ", "const ", "type ", "import ", "package "];
        (1..=number)
            .rev()
            .map(|number| self.line(number))
            .find(|line| keywords.iter().any(|word| line.starts_with(word)))
    }

    /// Such as `Converter.EventFromLog`; `None` outside any function.
    pub(super) fn function_at(&self, number: usize) -> Option<String> {
        let head = self.declaration(number)?.strip_prefix("func ")?;
        let (receiver, rest) = head
            .strip_prefix('(')
            .and_then(|rest| rest.split_once(") "))
            .unwrap_or(("", head));
        let name = rest.split(['(', '[']).next()?;
        let owner = receiver
            .rsplit([' ', '*'])
            .next()
            .filter(|owner| !owner.is_empty());
        Some(owner.map_or_else(|| name.to_owned(), |owner| format!("{owner}.{name}")))
    }

    /// Whether all of the change is inside functions, so that only what runs the file can feel it.
    pub fn is_inside_functions(&self) -> bool {
        let is_inside = |number: &usize| self.function_at(*number).is_some();
        let ends_declaration = |number: &usize| ["", "}"].contains(&self.line(*number));
        self.is_go()
            && self.changed_code_lines().all(|number| is_inside(&number))
            && self
                .removed_after
                .iter()
                .all(|number| is_inside(number) && !ends_declaration(number))
    }

    /// Whether all the code on a line ran; `None` if it is no part of a statement. A line that only opens a block,
    /// such as a `case`, goes by that block.
    pub(super) fn has_line_run(&self, number: usize, blocks: &FileCoverageBlocks) -> Option<bool> {
        let text = self.line(number);
        let on_line = || {
            blocks
                .iter()
                .filter(|(block, _)| (block.start.0..=block.end.0).contains(&number))
        };
        let part = |block: &CoverageBlock| {
            let from = if block.start.0 == number {
                block.start.1.saturating_sub(1)
            } else {
                0
            };
            let to = if block.end.0 == number {
                block.end.1.saturating_sub(1).min(text.len())
            } else {
                text.len()
            };
            text.get(from..to).unwrap_or_default()
        };
        let holding = on_line()
            .filter(|(block, _)| has_code(part(block)))
            .map(|(_, ran)| *ran)
            .reduce(|a, b| a && b);
        // In a list of cases or parameters, the block opens on a later line.
        let next = || {
            blocks
                .iter()
                .find(|(block, _)| block.start.0 >= number)
                .map(|(_, ran)| *ran)
        };
        holding.or_else(|| self.function_at(number).and_then(|_| next()))
    }
}

fn has_code(text: &str) -> bool {
    let text = text.trim_start_matches(|c: char| c.is_whitespace() || "{}(),".contains(c));
    !text.is_empty() && !text.starts_with("//")
}

/// The first line and the count of lines on the new side of a header such as `@@ -3,2 +4,0 @@`.
fn hunk(line: &str) -> Option<(usize, usize)> {
    let range = line
        .strip_prefix("@@ -")?
        .split(' ')
        .nth(1)?
        .strip_prefix('+')?;
    let (first, count) = range.split_once(',').unwrap_or((range, "1"));
    Some((first.parse().ok()?, count.parse().ok()?))
}

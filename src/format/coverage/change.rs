//! Describes a contributor's change to Beacon: which files differ from the base commit, in which
//! lines, and what part each file plays in a build.

use std::ops::Range;

use super::go_file::GoSourceFile;
use super::go_tree::GoSourceTree;

/// A change, with the Go code on both sides of it.
#[derive(Debug, Default)]
pub struct SourceChange {
    pub files: Vec<ChangedSourceFile>,
    pub base_tree: GoSourceTree,
    /// The Go code under test.
    pub tree: GoSourceTree,
}

/// The part that a file plays in Beacon.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ChangedFileRole {
    GoCode,
    /// A file that `go:embed` compiles into a program, such as a plugin or a template.
    Embedded,
    /// A threat rule, with its id.
    ThreatRule(String),
    /// A file that says how all the code is built, such as a `go.mod`.
    BuildSetting,
    /// Any other file among the sources, which a build may or may not read.
    OtherSource,
    /// A scenario, a gap, a mapping or another file for testing Beacon.
    TestTooling,
    /// A file that no build for Linux reads, such as one for packaging.
    OutsideBuild,
}

/// A file of the Beacon checkout that differs from the base commit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ChangedSourceFile {
    /// The path relative to the root of the checkout.
    pub path: String,
    pub role: ChangedFileRole,
    /// The parts that differ. They are known only for Go code.
    pub hunks: Vec<DiffHunk>,
}

/// Adjacent lines that were replaced by others. Either range may be empty, and then starts at the
/// line that follows the place. Lines count from 1.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DiffHunk {
    pub old_lines: Range<usize>,
    pub new_lines: Range<usize>,
}

impl DiffHunk {
    /// Returns the hunks of a diff that git made with no lines of context.
    pub fn parse_all(diff: &str) -> Vec<Self> {
        diff.lines().filter_map(Self::parse).collect()
    }

    /// Parses a header such as `@@ -3,2 +4,0 @@`. Returns `None` for any other line.
    fn parse(diff_line: &str) -> Option<Self> {
        let mut ranges = diff_line.strip_prefix("@@ -")?.split(' ');
        Some(Self {
            old_lines: parse_range(ranges.next()?)?,
            new_lines: parse_range(ranges.next()?.strip_prefix('+')?)?,
        })
    }

    /// Returns the hunk of a file that is new as a whole.
    pub fn whole_file(file: &GoSourceFile) -> Self {
        Self {
            old_lines: 1..1,
            new_lines: 1..file.line_numbers().end() + 1,
        }
    }
}

fn parse_range(text: &str) -> Option<Range<usize>> {
    // Git omits the count if it is 1. With a count of 0, it names the line before the place.
    let (first_line, line_count) = text.split_once(',').unwrap_or((text, "1"));
    let line_count: usize = line_count.parse().ok()?;
    let start = first_line.parse::<usize>().ok()? + usize::from(line_count == 0);
    Some(start..start + line_count)
}

impl GoSourceTree {
    /// Returns those of these lines of a file that hold code.
    pub fn code_lines(&self, path: &str, lines: &Range<usize>) -> Vec<usize> {
        let Some(file) = self.file(path) else {
            return Vec::new();
        };
        lines
            .clone()
            .filter(|line| file.is_code_line(*line))
            .collect()
    }
}

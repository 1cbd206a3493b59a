//! How much of the user's change to Beacon a batch (the runs of one command) tested, as data and as
//! Markdown.

use serde::Serialize;

use super::markdown_escape::{escape_inline, markdown_table};
use crate::base::text::pluralize;
use crate::format::coverage::{ChangedLineRange, CoverageSummary};

/// The most items in a list. This keeps a report within the size of a pull request comment.
const MAX_LIST_ITEMS: usize = 60;

/// What a batch shows about whether the changed files and statements were tested.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct ChangeCoverageReport {
    /// The changed files that are not known to have run. Without coverage, that is all of them.
    #[serde(rename = "unclaimed_files", skip_serializing_if = "Vec::is_empty")]
    pub untested_files: Vec<String>,
    /// Which of Beacon's statements ran, or `None` if coverage was not measured.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub coverage: Option<CoverageSummary>,
}

impl ChangeCoverageReport {
    /// Returns the blocks of Markdown for this report. There are none if it is empty.
    pub(super) fn markdown_sections(&self) -> Vec<String> {
        match (&self.coverage, self.unmeasured_note()) {
            (Some(coverage), _) => coverage_blocks(coverage),
            (None, Some(note)) => {
                let list = markdown_list(self.untested_files.clone());
                vec![format!("### {}\n\n{list}", escape_inline(&note))]
            }
            (None, None) => Vec::new(),
        }
    }

    /// Returns a sentence on the changed files if there are some and coverage was not measured.
    pub fn unmeasured_note(&self) -> Option<String> {
        if self.coverage.is_some() || self.untested_files.is_empty() {
            return None;
        }
        let files = pluralize(self.untested_files.len(), "changed file");
        Some(format!(
            "It is not known whether {files} ran; --coverage measures that"
        ))
    }
}

/// Returns a heading, the changed lines that are not known to have run, and a table by package.
fn coverage_blocks(coverage: &CoverageSummary) -> Vec<String> {
    let mut blocks = vec![format!(
        "### Coverage: {}",
        escape_inline(&coverage.headline())
    )];
    for (title, ranges) in coverage.unconfirmed_change_lists() {
        if !ranges.is_empty() {
            let list = markdown_list(ranges.iter().map(ChangedLineRange::to_string).collect());
            blocks.push(format!("**{title}:**\n\n{list}"));
        }
    }
    if !coverage.missing.is_empty() {
        let list = markdown_list(coverage.missing.clone());
        blocks.push(format!("**Missing counters:**\n\n{list}"));
    }

    let rows = coverage
        .coverage_by_folder()
        .map(|(package, share)| vec![package.to_owned(), share.to_string()]);
    let table = markdown_table(&["Package", "Ran"], rows);
    blocks.push(format!(
        "<details><summary>Statements that ran, by package</summary>\n\n{table}\n\n</details>"
    ));
    blocks
}

/// Returns a bulleted list of escaped items. A long list is cut, and ends in `and N more`.
pub(super) fn markdown_list(mut items: Vec<String>) -> String {
    if items.len() > MAX_LIST_ITEMS {
        let omitted = items.len() - MAX_LIST_ITEMS;
        items.truncate(MAX_LIST_ITEMS);
        items.push(format!("and {omitted} more"));
    }
    let lines: Vec<String> = items
        .iter()
        .map(|item| format!("- {}", escape_inline(item)))
        .collect();
    lines.join("\n")
}

//! What a batch says of the user's change, as data and as Markdown.

use serde::Serialize;

use super::markdown_escape::{escape_inline, markdown_table};
use crate::base::text::pluralize;
use crate::format::coverage::{ChangedLineRange, CoverageSummary};

/// Keeps a list within what a pull request comment can hold.
const MOST_ITEMS: usize = 60;

/// Whether the change was tested.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct ChangeCoverageReport {
    /// The changed files that no scenario that ran lists in its `paths`.
    #[serde(rename = "unclaimed_files", skip_serializing_if = "Vec::is_empty")]
    pub unclaimed: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub coverage: Option<CoverageSummary>,
}

impl ChangeCoverageReport {
    /// Its sections.
    pub(super) fn markdown_sections(&self) -> Vec<String> {
        let mut parts = Vec::new();
        if let Some(coverage) = &self.coverage {
            parts.push(format!(
                "### Coverage: {}",
                escape_inline(&coverage.headline())
            ));
            for (title, stretches) in coverage
                .unconfirmed_change_lists()
                .into_iter()
                .filter(|(_, stretches)| !stretches.is_empty())
            {
                parts.push(format!(
                    "**{title}:**\n\n{}",
                    markdown_list(stretches.iter().map(ChangedLineRange::to_string).collect())
                ));
            }
            parts.extend((!coverage.missing.is_empty()).then(|| {
                format!(
                    "**Missing counters:**\n\n{}",
                    markdown_list(coverage.missing.clone())
                )
            }));
            let rows = coverage
                .coverage_by_folder()
                .map(|(package, share)| vec![package.to_owned(), share.to_string()]);
            parts.push(format!(
                "<details><summary>Statements that ran, by package</summary>\n\n{}\n\n</details>",
                markdown_table(&["Package", "Ran"], rows)
            ));
        }
        if !self.unclaimed.is_empty() {
            let title = format!(
                "### {} that no scenario here claims to test",
                pluralize(self.unclaimed.len(), "changed file")
            );
            parts.push(format!(
                "{title}\n\n{}",
                markdown_list(self.unclaimed.clone())
            ));
        }
        parts
    }
}

pub(super) fn markdown_list(items: Vec<String>) -> String {
    let more = items
        .len()
        .checked_sub(MOST_ITEMS)
        .filter(|more| *more > 0)
        .map(|more| format!("and {more} more"));
    items
        .into_iter()
        .take(MOST_ITEMS)
        .chain(more)
        .map(|item| format!("- {}", escape_inline(&item)))
        .collect::<Vec<_>>()
        .join("\n")
}

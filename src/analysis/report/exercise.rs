//! What a batch says of the user's change, as data and as Markdown.

use serde::Serialize;

use super::escape::{inline, table};
use crate::base::text::count;
use crate::format::coverage::{Stretch, Summary};

/// Keeps a list within what a pull request comment can hold.
const MOST_ITEMS: usize = 60;

/// Whether the change was tested.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Exercise {
    /// The changed files that no scenario that ran lists in its `paths`.
    #[serde(rename = "unclaimed_files", skip_serializing_if = "Vec::is_empty")]
    pub unclaimed: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub coverage: Option<Summary>,
}

impl Exercise {
    /// Its sections.
    pub(super) fn markdown(&self) -> Vec<String> {
        let mut parts = Vec::new();
        if let Some(coverage) = &self.coverage {
            parts.push(format!("### Coverage: {}", inline(&coverage.headline())));
            for (title, stretches) in coverage
                .lists()
                .into_iter()
                .filter(|(_, stretches)| !stretches.is_empty())
            {
                parts.push(format!(
                    "**{title}:**\n\n{}",
                    list(stretches.iter().map(Stretch::to_string).collect())
                ));
            }
            parts.extend((!coverage.missing.is_empty()).then(|| {
                format!(
                    "**Missing counters:**\n\n{}",
                    list(coverage.missing.clone())
                )
            }));
            let rows = coverage
                .shares()
                .map(|(package, share)| vec![package.to_owned(), share.to_string()]);
            parts.push(format!(
                "<details><summary>Statements that ran, by package</summary>\n\n{}\n\n</details>",
                table(&["Package", "Ran"], rows)
            ));
        }
        if !self.unclaimed.is_empty() {
            let title = format!(
                "### {} that no scenario here claims to test",
                count(self.unclaimed.len(), "changed file")
            );
            parts.push(format!("{title}\n\n{}", list(self.unclaimed.clone())));
        }
        parts
    }
}

pub(super) fn list(items: Vec<String>) -> String {
    let more = items
        .len()
        .checked_sub(MOST_ITEMS)
        .filter(|more| *more > 0)
        .map(|more| format!("and {more} more"));
    items
        .into_iter()
        .take(MOST_ITEMS)
        .chain(more)
        .map(|item| format!("- {}", inline(&item)))
        .collect::<Vec<_>>()
        .join("\n")
}

//! Tests that each link in the manual leads to a file of the repository, and to a heading in it.

use std::path::Path;

use regex::regex;

use super::{all_pages, read_file};

/// Returns the anchor that GitHub gives a heading, such as `known-gaps` for `Known gaps`.
pub(super) fn heading_anchor(heading: &str) -> String {
    let mut anchor = heading.trim().to_lowercase().replace(' ', "-");
    anchor.retain(|character| character.is_alphanumeric() || "-_".contains(character));
    anchor
}

fn has_anchor(page: &Path, anchor: &str) -> bool {
    let text = read_file(page);
    let mut headings = text.lines().filter(|line| line.starts_with('#'));
    headings.any(|line| heading_anchor(line.trim_start_matches('#')) == anchor)
}

/// Whether `target`, such as `guide.md#set-up`, leads anywhere from `page`.
fn is_valid_link(page: &Path, target: &str) -> bool {
    let (file, anchor) = target.split_once('#').unwrap_or((target, ""));
    let destination = if file.is_empty() {
        page.to_owned()
    } else {
        page.with_file_name(file)
    };
    destination.exists() && (anchor.is_empty() || has_anchor(&destination, anchor))
}

#[test]
fn every_link_in_the_manual_leads_somewhere() {
    let mut link_count = 0;
    let mut broken_links = Vec::new();
    for page in all_pages() {
        let text = read_file(&page);
        let prose = regex!(r"(?s)```.*?```|`[^`\n]*`").replace_all(&text, "");
        for link in regex!(r"\]\(([^):]+)\)").captures_iter(&prose) {
            link_count += 1;
            if !is_valid_link(&page, &link[1]) {
                broken_links.push(format!("{}: {}", page.display(), &link[1]));
            }
        }
    }
    assert!(broken_links.is_empty(), "{broken_links:#?}");
    // This shows that the links were found at all.
    assert!(link_count > 50);
}

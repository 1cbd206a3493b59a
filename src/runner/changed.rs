//! `run --changed`: the scenarios, agents and paths that a checkout's changes call for. In doubt, all of them.

use std::path::Path;

use super::reach::Reach;
use crate::beacon::build::Origin;
use crate::scenario::Entry;
use crate::text::count;

/// What to run, and why.
pub struct Selection {
    pub entries: Vec<Entry>,
    pub reach: Reach,
    pub reason: String,
}

fn covers(entry: &Entry, root: &Path, file: &str) -> bool {
    let matches =
        |pattern: &String| globset::Glob::new(pattern).is_ok_and(|glob| glob.compile_matcher().is_match(file));
    entry.scenario.paths.iter().any(matches) || entry.source.path() == Some(&root.join(file))
}

pub fn select(entries: Vec<Entry>, origin: &Origin) -> Selection {
    match origin {
        Origin::Checkout(checkout) => match checkout.changed_on_branch() {
            Some(files) => select_for(entries, &checkout.root, &files),
            None => everything(entries, "git cannot tell what this branch changed"),
        },
        _ => everything(entries, "there is no checkout to compare"),
    }
}

fn everything(entries: Vec<Entry>, doubt: &str) -> Selection {
    Selection { entries, reach: Reach::default(), reason: format!("{doubt}, so every scenario runs") }
}

fn select_for(mut entries: Vec<Entry>, root: &Path, files: &[String]) -> Selection {
    let files: Vec<&String> = files.iter().filter(|file| !file.ends_with(".md") && !file.ends_with(".mdx")).collect();
    if files.is_empty() {
        return everything(entries, "no source file changed");
    }
    let mut reach = Reach::default();
    for file in &files {
        match entries.iter().find(|entry| entry.source.path() == Some(&root.join(file))) {
            Some(entry) => reach.add_scenario(&entry.scenario),
            None => reach.add_file(file),
        }
    }
    if let Some(unclaimed) = files.iter().find(|file| !entries.iter().any(|entry| covers(entry, root, file))) {
        return Selection { reach, ..everything(entries, &format!("no scenario lists {unclaimed} in its `paths`")) };
    }
    // One that lists no paths might test anything.
    entries.retain(|entry| entry.scenario.paths.is_empty() || files.iter().any(|file| covers(entry, root, file)));
    Selection {
        reason: format!("{} for {}", count(entries.len(), "scenario"), count(files.len(), "changed file")),
        entries,
        reach,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scenario::{Scenario, Source};

    fn picked(files: &[&str]) -> String {
        let entry = |(id, paths): (&str, &[&str])| Entry {
            scenario: Scenario {
                id: id.into(),
                paths: paths.iter().map(|&path| path.into()).collect(),
                ..Scenario::default()
            },
            source: Source::Shipped,
            text: String::new(),
        };
        let entries = [("a", &["rules/**"][..]), ("b", &["cli/**"]), ("c", &[])].map(entry).to_vec();
        let files: Vec<String> = files.iter().map(|&file| file.into()).collect();
        select_for(entries, Path::new("/beacon"), &files)
            .entries
            .iter()
            .map(|entry| entry.scenario.id.as_str())
            .collect()
    }

    #[test]
    fn a_file_that_no_scenario_lists_runs_everything() {
        assert_eq!(picked(&["rules/one/new.yaml", "README.md"]), "ac");
        assert_eq!(picked(&["rules/one/new.yaml", "go.work"]), "abc");
        assert_eq!(picked(&[]), "abc");
    }
}

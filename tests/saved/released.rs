//! What the release at `d83d804` saved and documented. Its own binary wrote the fixture's runs,
//! archive, scenario and gaps, and printed the JSON whose names `json-names.json` lists. The
//! mapping, the config and the table of commands are from its manual.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde_json::Value;

use crate::support::*;

const FIXTURE: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/tests/fixtures/release-d83d804"
);

fn copy_folder(from: &Path, desk: &Desk, to: &Path) {
    for entry in from.read_dir().unwrap().flatten() {
        let target = to.join(entry.file_name());
        if entry.path().is_dir() {
            copy_folder(&entry.path(), desk, &target);
        } else {
            desk.write(
                target.to_str().unwrap(),
                std::fs::read(entry.path()).unwrap(),
            );
        }
    }
}

/// Returns a working directory as a user of that release left it.
fn released_desk() -> Desk {
    let desk = Desk::new();
    copy_folder(Path::new(FIXTURE), &desk, Path::new(""));
    desk
}

/// Adds the path of every value in a document, such as `.runs[].outcome`.
fn collect_names(value: &Value, path: &str, names: &mut BTreeSet<String>) {
    names.insert(path.to_owned());
    for item in items(value) {
        collect_names(item, &format!("{path}[]"), names);
    }
    for (name, member) in value.as_object().into_iter().flatten() {
        collect_names(member, &format!("{path}.{name}"), names);
    }
}

#[test]
fn its_runs_and_its_archive_pass_as_they_did() {
    let desk = released_desk();
    for runs in ["runs", "exported.tar.gz"] {
        let report = desk.call(&["verify", runs, "--json"]).exits(0).json();
        assert!(!items(&report["runs"]).is_empty());
        for run in items(&report["runs"]) {
            assert_eq!(run["outcome"], "PASS", "{run:#}");
        }
    }
}

#[test]
fn its_scenarios_gaps_mappings_and_config_are_valid() {
    let desk = released_desk();
    desk.call(&["check"]).exits(0);
    desk.call(&["check", "shipped-scenarios"]).exits(0);
    desk.call(&["check", "mapped"]).exits(0);

    desk.write(
        "home/.config/beacon-sandbox/config.yaml",
        desk.read("config.yaml"),
    );
    desk.call(&["runs"]).exits(0).says("my-runs");
}

#[test]
fn its_copies_of_gaps_get_the_shipped_severity_and_its_dropped_gap_stays_dropped() {
    let listed = released_desk().call(&["gaps", "--json"]).exits(0).json();
    let gap = |id: &str| {
        items(&listed["gaps"])
            .iter()
            .find(|gap| gap["id"] == id)
            .unwrap()
    };
    assert!(gap("splunk-gets-secrets")["file"].is_string());
    assert_eq!(gap("splunk-gets-secrets")["severity"], "high");
    assert_eq!(gap("todo-list-looks-like-a-file")["state"], "dropped");
}

#[test]
fn every_name_in_its_json_output_is_still_there() {
    let desk = released_desk();
    let names_by_command: BTreeMap<String, BTreeSet<String>> =
        serde_json::from_str(&desk.read("json-names.json")).unwrap();
    assert!(names_by_command.len() >= 8);
    for (command, released_names) in names_by_command {
        let arguments: Vec<&str> = command.split(' ').collect();
        let mut names = BTreeSet::new();
        collect_names(&desk.call(&arguments).json(), "", &mut names);
        let mut lost_names = Vec::from_iter(released_names.difference(&names));
        // A finding still has `mappings`, but none is suggested for a lost event any longer. The
        // changelog has the upgrade step.
        lost_names.retain(|name| !name.contains(".findings[].mappings"));
        // Whether a small sample has a survivor depends on the checks, and not on the format.
        lost_names.retain(|name| !name.contains(".survivors[]"));
        assert!(lost_names.is_empty(), "`{command}` lacks {lost_names:?}");
    }
}

#[test]
fn every_flag_in_its_table_of_commands_is_still_there() {
    let desk = released_desk();
    let table = desk.read("commands.md");
    let line_of = |start: &str| table.lines().find(|line| line.starts_with(start)).unwrap();

    let mut flag_count = 0;
    for row in table
        .lines()
        .filter(|line| line.starts_with("| `") || line.starts_with("| ("))
    {
        let mut documented = row.to_owned();
        if row.contains(", choices") {
            documented += line_of("- Choices:");
        }
        if row.contains(", report") {
            documented += line_of("- Report:");
        }
        let help = match row
            .strip_prefix("| `")
            .and_then(|rest| rest.split('`').next())
        {
            None => desk.call(&["--help"]).out,
            Some("sandboxes") => [&["--help"][..], &["enter", "--help"], &["stop", "--help"]]
                .map(|words| desk.call(&[&["sandboxes"], words].concat()).out)
                .concat(),
            Some(command) => desk.call(&[command, "--help"]).exits(0).out.clone(),
        };
        let words: BTreeSet<&str> = help.split([' ', ',', '\n', '.']).collect();
        for flag in documented.split('`').filter(|code| code.starts_with("--")) {
            assert!(words.contains(flag), "{flag} of {row}");
            flag_count += 1;
        }
    }
    assert!(flag_count > 150);
}

/// The README's first command runs in a clone, where the shipped files are also the user's own.
#[test]
fn the_scenarios_of_a_clone_of_this_project_load() {
    let desk = Desk::new();
    let shipped_folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("scenarios");
    copy_folder(&shipped_folder, &desk, Path::new("scenarios"));
    for command in ["check", "list", "gaps"] {
        desk.call(&[command]).exits(0);
    }

    desk.write(
        "scenarios/agents/codex.yaml",
        desk.read("scenarios/agents/pi.yaml"),
    );
    desk.call(&["list"]).exits(1).says("is a built-in agent");
}

/// Returns the default keys of each dashboard command in a table of keys, by the command's name.
fn keys_by_command(page: &str) -> BTreeMap<&str, BTreeSet<&str>> {
    let mut commands = BTreeMap::new();
    for row in page.lines().filter(|line| line.ends_with("` |")) {
        let cells: Vec<&str> = row.split(" | ").collect();
        if let [.., keys, _description, name] = cells[..] {
            commands.insert(name, keys.split_whitespace().collect());
        }
    }
    commands
}

/// A unit test keeps the manual's table equal to the dashboard's real keys.
#[test]
fn every_key_of_its_dashboard_is_still_there() {
    let released_page = released_desk().read("dashboard-keys.md");
    let released = keys_by_command(&released_page);
    let current = keys_by_command(include_str!("../../docs/dashboard-keys.md"));
    assert!(released.len() > 100);
    for (name, keys) in released {
        let keys: BTreeSet<&str> = keys
            .into_iter()
            .filter(|key| key.starts_with('`'))
            .collect();
        assert!(keys.is_subset(&current[name]), "{name}");
    }
}

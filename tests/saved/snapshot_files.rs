//! `check` of snapshot scenarios, and of the files that they name.

use crate::support::*;

pub const SNAPSHOT_KEYS: &str = include_str!("snapshot-keys.yaml");

fn desk_with_files() -> Desk {
    let desk = Desk::new();
    desk.write("a.yaml", SNAPSHOT_KEYS);
    desk.write("settings.yaml", "homes:\n  used: [{ beacon: version }]\n");
    desk.write("log.jsonl", "{}\n");
    desk.write(
        "hooks.jsonl",
        "\u{feff}{\"hook\": \"stop\", \"input\": {}}\r\n\r\n",
    );
    desk
}

#[test]
fn a_flaw_in_a_snapshot_is_reported_with_its_line() {
    let desk = desk_with_files();
    desk.call(&["check", "a.yaml"]).exits(0);
    for (from, to, message) in [
        (
            "port: 9801",
            "port: 80",
            ":4: the service cannot listen on port 80",
        ),
        (
            "- request: PUT /logs/*",
            "- request: /logs",
            ":6: `request` is not a method and a path",
        ),
        ("aGk=", "a!", ":10: `base64` is not valid Base64"),
        (
            "disconnect: true",
            "disconnect: true, text: a",
            ":9: the reply has more than one body",
        ),
        (
            "status: 403",
            "status: 4",
            ":16: 4 is not a valid HTTP status",
        ),
        ("home: used", "home: usde", "did you mean `used`?"),
        (
            "      platform: cursor\n",
            "",
            "a `hook` step needs a `platform`",
        ),
        (
            "shell: cat ~/notes.txt",
            "{ shell: a, beacon: b }",
            ":27: a step needs exactly one of",
        ),
        (
            "service: storage",
            "service: storge",
            "did you mean `storage`?",
        ),
        (
            "snapshot:\n",
            "prompt: Hi\nsnapshot:\n",
            "`prompt` cannot be used together with `snapshot`",
        ),
        ("log: log.jsonl", "log: none.jsonl", "none.jsonl"),
    ] {
        desk.write("a.yaml", SNAPSHOT_KEYS.replace(from, to));
        desk.call(&["check", "a.yaml"]).exits(1).says(message);
    }
}

#[test]
fn a_flaw_in_a_file_of_a_snapshot_names_that_file() {
    for (file, text, message) in [
        (
            "settings.yaml",
            "homes: {}\nhooks: { programme: a }",
            "settings.yaml:2: unknown key `programme`",
        ),
        (
            "settings.yaml",
            "homes:\n  used: [{}]",
            "settings.yaml:2: a step needs exactly one of",
        ),
        (
            "hooks.jsonl",
            "\n{\"hook\": \"stop\"}",
            "hooks.jsonl:2: missing field `input`",
        ),
    ] {
        let desk = desk_with_files();
        desk.write(file, text);
        desk.call(&["check", "a.yaml"]).exits(1).says(message);
    }
}

#[test]
fn the_manuals_example_is_valid() {
    let page = include_str!("../../docs/snapshots.md");
    let example = page
        .split("```yaml\n")
        .nth(1)
        .unwrap()
        .split("```")
        .next()
        .unwrap();
    let desk = Desk::new();
    desk.write("a.yaml", example);
    desk.call(&["check", "a.yaml"]).exits(0);
}

//! Tests of what leaves the tool for others to read: the JUnit and Markdown reports, and the
//! archives that `export` writes.

use std::fs::File;
use std::io::Read;

use flate2::read::GzDecoder;

use crate::support::*;

/// Text that tries to break out of a terminal line, an XML element, a code block and a table cell.
const HOSTILE_TEXT: &str = "\u{1b}[31m</failure>]]><b>\n```\n# @everyone | \u{ffff}\0";

/// The archive that `export` writes by default for a run that is named `run`.
const ARCHIVE: &str = "run.tar.gz";

fn open_archive(desk: &Desk) -> GzDecoder<File> {
    GzDecoder::new(File::open(desk.path(ARCHIVE)).expect("the archive exists"))
}

/// Returns the whole uncompressed archive as text, including the names of its files.
fn read_archive_text(desk: &Desk) -> String {
    let mut text = String::new();
    open_archive(desk)
        .read_to_string(&mut text)
        .expect("the archive is text");
    text
}

#[test]
fn hostile_text_from_an_agent_is_escaped_in_every_report() {
    let desk = Desk::new();
    desk.run(PLAIN, "run")
        .each(action("command.executed"), |event| {
            set_command(event, |_| HOSTILE_TEXT.into());
        });
    desk.run(PLAIN, "a|<i>b").meta(&[
        ("run_state", "aborted"),
        ("error", HOSTILE_TEXT),
        ("batch", "other"),
    ]);

    let output = desk.call(&[
        "verify",
        "runs",
        "--junit",
        "out/r.xml",
        "--markdown",
        "out/r.md",
    ]);
    output.exits(1);
    let xml = desk.read("out/r.xml");
    let markdown = desk.read("out/r.md");

    for report in [&output.out, &xml, &markdown] {
        assert!(!report.contains(['\u{1b}', '\0']), "{report}");
    }

    assert!(xml.contains("failures=\"1\" errors=\"1\""), "{xml}");
    assert!(!xml.contains("<b>"), "{xml}");
    assert!(!xml.contains('\u{ffff}'), "{xml}");
    assert_eq!(xml.matches("</failure>").count(), 1);

    // The text has three backticks, so the code blocks around it are fenced with four.
    let outside_code_blocks: String = markdown.split("````").step_by(2).collect();
    assert!(outside_code_blocks.contains(r"a\|&lt;i&gt;b"), "{markdown}");
    assert!(!outside_code_blocks.contains("@everyone"), "{markdown}");
}

#[test]
fn junit_counts_skipped_cases_only_where_the_jenkins_schema_allows_it() {
    let desk = Desk::new();
    desk.run(PLAIN, "run");

    desk.call(&["verify", "run", "--junit", "r.xml"]).exits(0);

    let xml = desk.read("r.xml");
    let (root_tag, suite) = xml.split_once("<testsuite ").unwrap();
    assert!(!root_tag.contains("skipped="), "{xml}");
    assert!(suite.contains("skipped=\"0\""), "{xml}");
}

#[test]
fn markdown_says_what_was_tested_and_lists_every_gap_and_warning() {
    let desk = Desk::new();
    // Without the host's state, one safety check cannot run and warns.
    desk.run(MIXED, "run").meta(&[("host_state", "")]);

    desk.call(&[
        "verify",
        "run",
        "--markdown",
        "r.md",
        "--junit",
        "r.xml",
        "--strict",
    ])
    .exits(1);

    let markdown = desk.read("r.md");
    for expected in [
        "beacon 0f3a369",
        "PASS (4 known gaps, 1 warning)",
        "WARN safety.host_untouched",
        "| mcp-names-empty |",
        "1 warning.",
    ] {
        assert!(markdown.contains(expected), "no {expected} in {markdown}");
    }
    assert!(desk.read("r.xml").contains("failures=\"1\""));
}

#[test]
fn each_agent_version_gets_its_own_column_and_does_not_count_as_flaky() {
    let desk = Desk::new();
    desk.run(PLAIN, "a");
    desk.run(PLAIN, "b");
    desk.run(PLAIN, "c")
        .meta(&[("claude_version", "9.9.9"), ("secret_in_argv", "true")]);

    let output = desk.call(&["verify", "runs"]);

    output
        .exits(1)
        .says("claude 2.1.220     claude 9.9.9")
        .says("2/2 passed (100%)  FAIL");
    assert!(!output.out.contains("flaky"));
}

#[test]
fn an_export_has_no_secret_and_gets_the_same_verdict_as_its_run() {
    let desk = Desk::new();
    let run = desk.run(MIXED, "run");
    let stderr = format!(
        "{KEY}\nsk-ant-made-up-3333-made-up password: hunter\nBearer made.up.4444 and made.up.4444"
    );
    run.write("claude-stderr.txt", stderr);
    // This secret is in the prompt. The agent sent it, and Beacon redacted it.
    run.replace(
        "runtime.jsonl",
        "Work through",
        "password=[REDACTED] Work through",
    );
    for file in ["otlp.jsonl", "scenario.yaml"] {
        run.replace(
            file,
            "Work through",
            "password=in-a-sentence-5555. Work through",
        );
    }
    run.replace(
        "scenario.yaml",
        "never_logged: [",
        "never_logged: [in-a-sentence-5555, ",
    );

    desk.call_with(&[("ANTHROPIC_API_KEY", KEY)], &["export", "latest"])
        .exits(0)
        .says(ARCHIVE);

    let archive_text = read_archive_text(&desk);
    assert!(archive_text.contains("claude-stderr.txt"));
    for secret in [
        KEY,
        "made-up-1111",
        "made-up-2222",
        "sk-ant-made-up-3333-made-up",
        "hunter",
        "made.up.4444",
    ] {
        assert!(!archive_text.contains(secret), "{secret} is in the archive");
    }
    desk.call(&["verify", ARCHIVE, "--strict"])
        .exits(0)
        .says("PASS (4 known gaps)");

    // A second export must not overwrite the first.
    desk.call(&["export", "latest"]).exits(1).says("exists");
}

#[test]
fn a_truncated_archive_is_an_error() {
    let desk = Desk::new();
    desk.run(PLAIN, "run");
    desk.call(&["export", "run", "--output", "whole.tar.gz"])
        .exits(0);
    let archive = std::fs::read(desk.path("whole.tar.gz")).unwrap();

    for length in [0, archive.len() / 2, archive.len() - 4] {
        desk.write("cut.tar.gz", &archive[..length]);
        desk.call(&["verify", "cut.tar.gz"])
            .exits(1)
            .says("ERROR")
            .says("cut.tar.gz");
    }
}

#[test]
fn an_export_masks_a_truncated_secret_and_is_refused_if_the_list_of_secrets_is_unreadable() {
    let desk = Desk::new();
    let run = desk.run(SESSIONS, "run");
    run.write("claude-stderr.txt", "cut short: first-made-up-va");

    desk.call(&["export", "run"]).exits(0);

    let archive_text = read_archive_text(&desk);
    assert!(archive_text.contains("cut short: "));
    assert!(!archive_text.contains("first-made"));
    desk.call(&["verify", ARCHIVE, "--strict"]).exits(0);

    // The scenario lists the secrets, and this is not valid YAML.
    run.write("scenario.yaml", "never_logged: [");
    desk.call(&["export", "run", "--output", "other.tar.gz"])
        .exits(1)
        .says("not known which secrets to mask");
    assert!(!desk.path("other.tar.gz").exists());
}

#[test]
fn an_export_keeps_the_scenario_id_an_agents_own_mask_and_the_ellipsis_of_a_truncated_key() {
    let desk = Desk::new();
    let run = desk.run(PLAIN, "run");
    // The first secret shares the words "bash-command" with the scenario's id.
    run.replace(
        "scenario.yaml",
        "\nexpect:",
        "\nnever_logged: [made-up-bash-command-1111, Madeup6Key7In8A9Text]\nexpect:",
    );
    run.write(
        "claude-stderr.txt",
        "Authorization: ******\nsk-Madeup6Key7In8A9Text\nsk-Madeup6Key7In8A9...\n",
    );

    desk.call(&["export", "run"]).exits(0);

    let report = desk.call(&["verify", ARCHIVE, "--json"]).json();
    assert_eq!(report["runs"][0]["scenario"], "s02-bash-command");

    tar::Archive::new(open_archive(&desk))
        .unpack(desk.path("unpacked"))
        .unwrap();
    let stderr = desk.read("unpacked/run/claude-stderr.txt");
    let [agents_mask, whole_key, truncated_key] = stderr.lines().collect::<Vec<_>>()[..] else {
        panic!("{stderr}")
    };
    assert!(agents_mask.ends_with("******"), "{stderr}");
    assert!(!whole_key.contains("Madeup"), "{stderr}");
    let truncated_length = "sk-Madeup6Key7In8A9".len();
    assert_eq!(
        truncated_key,
        format!("{}...", &whole_key[..truncated_length]),
        "{stderr}"
    );
}

#[test]
fn a_wrong_diff_hash_still_fails_after_export() {
    let desk = Desk::new();
    let run = desk.run(CONVERSATION, "run");
    run.each(
        |event| event["file"]["diff_hash"].is_string(),
        |event| event["file"]["diff_hash"] = "0123".into(),
    );
    run.verify(&[]).fails("capture.field");

    desk.call(&["export", "run"]).exits(0);

    desk.call(&["verify", ARCHIVE])
        .exits(1)
        .says("file.diff_hash");
}

#[test]
fn an_export_is_refused_if_masking_would_change_the_verdict() {
    let desk = Desk::new();
    let run = desk.run(PLAIN, "run");
    // Masking this secret would damage `resourceLogs`, a key in the saved telemetry.
    run.replace(
        "scenario.yaml",
        "\nexpect:",
        "\nnever_logged: [made-up-resourceLogs-1111]\nexpect:",
    );

    desk.call(&["export", "run"])
        .exits(1)
        .says("the result of run from PASS to");

    assert!(!desk.path(ARCHIVE).exists());
}

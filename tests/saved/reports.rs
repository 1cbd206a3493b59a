//! JUnit, Markdown and `export`.

use std::io::Read;

use crate::support::*;

const HOSTILE: &str = "\u{1b}[31m</failure>]]><b>\n```\n# @everyone | \u{ffff}\0";

#[test]
fn agent_text_stays_text_in_every_report() {
    let desk = Desk::new();
    desk.run(PLAIN, "run")
        .each(action("command.executed"), |event| {
            set_command(event, |_| HOSTILE.into())
        });
    desk.run(PLAIN, "a|<i>b").meta(&[
        ("run_state", "aborted"),
        ("error", HOSTILE),
        ("batch", "other"),
    ]);
    let ran = desk.call(&[
        "verify",
        "runs",
        "--junit",
        "out/r.xml",
        "--markdown",
        "out/r.md",
    ]);
    let (xml, markdown) = (desk.read("out/r.xml"), desk.read("out/r.md"));
    for report in [&ran.exits(1).out, &xml, &markdown] {
        assert!(!report.contains(['\u{1b}', '\0']), "{report}");
    }
    assert!(
        xml.contains("failures=\"1\" errors=\"1\"")
            && !xml.contains("<b>")
            && !xml.contains('\u{ffff}'),
        "{xml}"
    );
    assert_eq!(xml.matches("</failure>").count(), 1);
    let outside_code: String = markdown.split("````").step_by(2).collect();
    assert!(
        outside_code.contains(r"a\|&lt;i&gt;b") && !outside_code.contains("@everyone"),
        "{markdown}"
    );
}

#[test]
fn markdown_says_what_was_tested_and_lists_every_gap_and_warning() {
    let desk = Desk::new();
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
    for wanted in [
        "beacon 0f3a369",
        "PASS (4 known gaps, 1 warning)",
        "WARN safety.host_untouched",
        "| mcp-names-empty |",
        "1 warning.",
    ] {
        assert!(
            desk.read("r.md").contains(wanted),
            "no {wanted} in {}",
            desk.read("r.md")
        );
    }
    assert!(desk.read("r.xml").contains("failures=\"1\""));
}

#[test]
fn versions_of_claude_code_get_a_column_each() {
    let desk = Desk::new();
    desk.run(PLAIN, "a");
    desk.run(PLAIN, "b");
    desk.run(PLAIN, "c")
        .meta(&[("claude_version", "9.9.9"), ("secret_in_argv", "true")]);
    let ran = desk.call(&["verify", "runs"]);
    assert!(
        !ran.exits(1)
            .says("claude 2.1.220     claude 9.9.9")
            .says("2/2 passed (100%)  FAIL")
            .out
            .contains("flaky")
    );
}

#[test]
fn an_export_has_no_secret_and_is_judged_as_its_run_was() {
    let desk = Desk::new();
    let run = desk.run(MIXED, "run");
    let secrets = [
        KEY,
        "made-up-1111",
        "made-up-2222",
        "sk-ant-made-up-3333-made-up",
        "hunter",
        "made.up.4444",
    ];
    run.write(
        "claude-stderr.txt",
        format!("{KEY}\nsk-ant-made-up-3333-made-up password: hunter\nBearer made.up.4444 and made.up.4444"),
    );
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
        .says("run.tar.gz");

    let mut packed = String::new();
    flate2::read::GzDecoder::new(std::fs::File::open(desk.path("run.tar.gz")).unwrap())
        .read_to_string(&mut packed)
        .unwrap();
    assert!(packed.contains("claude-stderr.txt"));
    secrets
        .iter()
        .for_each(|secret| assert!(!packed.contains(secret), "{secret} is in the archive"));
    desk.call(&["verify", "run.tar.gz", "--strict"])
        .exits(0)
        .says("PASS (4 known gaps)");
    desk.call(&["export", "latest"]).exits(1).says("exists");
}

#[test]
fn a_cut_off_archive_is_refused() {
    let desk = Desk::new();
    desk.run(PLAIN, "run");
    desk.call(&["export", "run", "--output", "whole.tar.gz"])
        .exits(0);
    let whole = std::fs::read(desk.path("whole.tar.gz")).unwrap();
    for length in [0, whole.len() / 2, whole.len() - 4] {
        desk.write("cut.tar.gz", &whole[..length]);
        desk.call(&["verify", "cut.tar.gz"])
            .exits(1)
            .says("ERROR")
            .says("cut.tar.gz");
    }
}

#[test]
fn an_export_masks_what_is_left_of_a_secret_and_is_refused_without_the_list_of_them() {
    let desk = Desk::new();
    let run = desk.run(SESSIONS, "run");
    run.write("claude-stderr.txt", "cut short: first-made-up-va");
    desk.call(&["export", "run"]).exits(0);
    let mut packed = String::new();
    flate2::read::GzDecoder::new(std::fs::File::open(desk.path("run.tar.gz")).unwrap())
        .read_to_string(&mut packed)
        .unwrap();
    assert!(packed.contains("cut short: ") && !packed.contains("first-made"));
    desk.call(&["verify", "run.tar.gz", "--strict"]).exits(0);

    run.write("scenario.yaml", "never_logged: [");
    desk.call(&["export", "run", "--output", "other.tar.gz"])
        .exits(1)
        .says("values to mask are not known");
    assert!(!desk.path("other.tar.gz").exists());
}

#[test]
fn an_export_keeps_the_runs_id_and_an_agents_own_mask_and_the_end_of_a_cut_key() {
    let desk = Desk::new();
    let run = desk.run(PLAIN, "run");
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
    assert_eq!(
        desk.call(&["verify", "run.tar.gz", "--json"]).json()["runs"][0]["scenario"],
        "s02-bash-command"
    );
    let archive =
        flate2::read::GzDecoder::new(std::fs::File::open(desk.path("run.tar.gz")).unwrap());
    tar::Archive::new(archive)
        .unpack(desk.path("unpacked"))
        .unwrap();
    let masked = desk.read("unpacked/run/claude-stderr.txt");
    let [mask, whole, cut] = masked.lines().collect::<Vec<_>>()[..] else {
        panic!("{masked}")
    };
    assert!(
        mask.ends_with("******")
            && !whole.contains("Madeup")
            && cut == format!("{}...", &whole[..19]),
        "{masked}"
    );
}

#[test]
fn a_wrong_hash_of_a_diff_also_fails_in_the_archive() {
    let desk = Desk::new();
    let run = desk.run(CONVERSATION, "run");
    run.each(
        |event| event["file"]["diff_hash"].is_string(),
        |event| event["file"]["diff_hash"] = "0123".into(),
    );
    run.verify(&[]).fails("capture.field");
    desk.call(&["export", "run"]).exits(0);
    desk.call(&["verify", "run.tar.gz"])
        .exits(1)
        .says("file.diff_hash");
}

#[test]
fn an_export_that_would_be_judged_otherwise_is_refused() {
    let desk = Desk::new();
    let run = desk.run(PLAIN, "run");
    run.replace(
        "scenario.yaml",
        "\nexpect:",
        "\nnever_logged: [made-up-resourceLogs-1111]\nexpect:",
    );
    desk.call(&["export", "run"])
        .exits(1)
        .says("masking turns run from PASS to");
    assert!(!desk.path("run.tar.gz").exists());
}

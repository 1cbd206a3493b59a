//! Snapshot scenarios and `serve`, with toy Beacons that differ in one way.

use std::process::Command;

use serde_json::Value;

use crate::support::repository::{ARCH, MAKEFILE, Repository};
use crate::support::{Home, Ran, Skip, Tested, named_trials, shared_cache, slow};

pub fn trials() -> Vec<libtest_mimic::Trial> {
    let mut trials = named_trials![
        two_builds_that_differ_only_in_their_version_show_no_change,
        a_command_that_now_fails_is_a_regression,
        a_crash_or_a_leak_fails_a_snapshot_by_itself,
        a_step_checks_the_requests_of_a_service,
        snapshots_run_only_if_they_are_named,
    ];
    trials.extend(slow(named_trials![
        a_failed_request_shows_what_the_next_run_forgets,
        a_hook_of_one_platform_gets_a_shrunk_input,
        each_kind_of_case_shows_its_change,
        the_search_finds_an_input_for_a_removed_branch,
    ]));
    trials
}

const SETTINGS: &str = r#"
version_command: version
homes:
  used: [{ files: { own.json: '{"key": "Zq7vKd2xPw9mHt4b"}' } }]
values: { integer: ["2"] }
commands: { home: used, undo: { install: uninstall } }
hooks:
  program: toy-hooks
  platforms_from: platforms
  default_platform: ant
  install: [{ beacon: "install {{platform}}" }]
web:
  command: web
  address: 127.0.0.1:9700
  sources: []
  route_pattern: (none)
  parameter_pattern: (none)
  link_pattern: 'src="(.*)"'
mcp: { command: mcp }
"#;

const PAYLOADS: &str = r#"
{"hook": "hook-ant", "input": {"session": "one", "choice": "maybe"}}
{"hook": "hook-bee", "input": {"session": "one", "choice": "maybe", "tool": {"name": "shell"}}}"#;

const STATUS: &str = "commands: { only: [status] }";
const UPLOADS: &str = "failures: [{ status: 503 }], cases: [{ name: uploading, steps: [{ beacon: upload }, { beacon: upload }] }]";
const STORAGE: &str =
    "serve: [{ name: storage, port: 9801, routes: [{ request: PUT /logs/*, replies: [{}] }] }]";

/// Writes the scenario `toy` into `folder`, with these keys under `snapshot`.
fn write_snapshot(home: &Home, folder: &str, keys: &str) {
    home.write(&format!("{folder}/payloads/settings.yaml"), SETTINGS);
    home.write(&format!("{folder}/payloads/hooks.jsonl"), PAYLOADS);
    let files = "settings: payloads/settings.yaml, payloads: payloads/hooks.jsonl";
    let secret = "never_logged: [Zq7vKd2xPw9mHt4b]";
    let text = format!("id: toy\nsnapshot: {{ {files}, {keys} }}\n{secret}\n{STORAGE}\n");
    home.write(&format!("{folder}/toy.yaml"), text);
}

fn home_with_snapshot(keys: &str) -> Result<Home, Skip> {
    let home = Home::ready()?;
    write_snapshot(&home, "work/scenarios", keys);
    Ok(home)
}

/// Returns a folder for `--beacon`, with one of the changes that `toy_beacon.py` lists, or `none`.
fn toy_beacon(home: &Home, change: &str) -> String {
    let folder = home.fake_beacon(change);
    let script = include_str!("../support/toy_beacon.py").replace("@CHANGE@", change);
    home.write(&format!("{change}/beacon"), script);
    folder
}

fn compare(home: &Home, [before, after]: [&str; 2], flags: &[&str]) -> Ran {
    let folder_of = |change| match home.path(change) {
        folder if folder.exists() => folder.display().to_string(),
        _ => toy_beacon(home, change),
    };
    let [before, after] = [before, after].map(folder_of);
    let arguments = [
        "compare",
        "--scenario",
        "toy",
        "--beacon",
        &before,
        "--beacon",
        &after,
    ];
    home.run(&[&arguments, flags].concat())
}

/// Returns the words of each cause that `compare --json` reports.
fn causes(document: &Value) -> Vec<&str> {
    let causes = document["causes"].as_array().expect("causes").iter();
    causes.filter_map(|cause| cause["cause"].as_str()).collect()
}

fn two_builds_that_differ_only_in_their_version_show_no_change() -> Tested {
    let home = home_with_snapshot(&format!(
        "commands: {{ only: [status, web] }}, hooks: {{}}, {UPLOADS}"
    ))?;
    compare(&home, ["none", "another-version"], &["--fail-on-change"])
        .expect(0, &["no behaviour changed", "0 faults inherited"]);
    Ok(())
}

fn a_command_that_now_fails_is_a_regression() -> Tested {
    let home = home_with_snapshot(STATUS)?;
    compare(
        &home,
        ["none", "status-fails"],
        &["--markdown", "report.md"],
    )
    .expect(
        1,
        &[
            "1 regression",
            "a snapshot step that worked now fails",
            "$ beacon status",
            "- exit 0",
            "+ exit 1",
        ],
    );
    let report = std::fs::read_to_string(home.path("work/report.md")).expect("the report");
    assert!(report.contains("<br>`$ beacon status`"), "{report}");
    compare(&home, ["none", "status-leaks"], &[])
        .expect(1, &["a snapshot step now leaks a secret"]);
    Ok(())
}

fn a_hook_of_one_platform_gets_a_shrunk_input() -> Tested {
    let home = home_with_snapshot("hooks: {}")?;
    let document = compare(&home, ["none", "bee-allows"], &["--json"])
        .expect(0, &[])
        .json();
    let causes = document["causes"].as_array().expect("causes");
    let cause = causes
        .iter()
        .find(|cause| cause["cause"] == "decision in events.jsonl differs");
    let cause = cause.unwrap_or_else(|| panic!("{document}"));
    assert_eq!(cause["subject"], "the hook hook-bee of bee");
    let details = [
        r#"$ hook hook-bee <<< {"choice":"maybe"}"#,
        r#"- decision: "unknown""#,
        r#"+ decision: "allowed""#,
        "  also in 1 more: all hooks of bee in turn",
    ];
    assert_eq!(cause["details"], serde_json::json!(details));
    Ok(())
}

fn a_crash_or_a_leak_fails_a_snapshot_by_itself() -> Tested {
    let home = home_with_snapshot(STATUS)?;
    for (change, code, phrase) in [
        ("status-fails", 0, "PASS"),
        ("status-panics", 1, "snapshot.crash"),
        ("status-leaks", 1, "a secret is in stderr"),
    ] {
        let beacon = toy_beacon(&home, change);
        home.run(&["run", "--scenario", "toy", "--beacon", &beacon])
            .expect(code, &[phrase]);
        home.run(&["verify", "latest"]).expect(code, &[phrase]);
    }

    write_snapshot(
        &home,
        "work/scenarios",
        "cases: [{ name: waiting, steps: [{ beacon: web, timeout_seconds: 1 }] }]",
    );
    home.run(&[
        "run",
        "--scenario",
        "toy",
        "--beacon",
        &toy_beacon(&home, "none"),
    ])
    .expect(1, &["snapshot.hang"]);
    Ok(())
}

fn a_failed_request_shows_what_the_next_run_forgets() -> Tested {
    let home = home_with_snapshot(UPLOADS)?;
    compare(&home, ["none", "forgets-failure"], &["--fail-on-change"]).expect(
        1,
        &[
            "No regressions",
            "uploading, when request 1 gets 503",
            "~/sent",
        ],
    );
    Ok(())
}

fn a_step_checks_the_requests_of_a_service() -> Tested {
    let home = Home::ready()?;
    let beacon = toy_beacon(&home, "none");
    for (check, code) in [
        ("contains: events, count: 1", 0),
        ("count: 2", 1),
        ("contains: other", 1),
    ] {
        let step = format!("{{ beacon: upload, requests: [{{ request: PUT /logs/*, {check} }}] }}");
        write_snapshot(
            &home,
            "work/scenarios",
            &format!("cases: [{{ name: one, steps: [{step}] }}]"),
        );
        home.run(&["run", "--scenario", "toy", "--beacon", &beacon])
            .expect(code, &[]);
    }

    // In a session, the agent's request does not count for a later step.
    let upload =
        "python3 -c \"import urllib.request as r; r.urlopen('http://127.0.0.1:9801/logs/a')\"";
    let step = "{ beacon: version, requests: [{ request: GET /logs/* }] }";
    home.scenario(
        "session",
        &format!("{STORAGE}\nscript:\n  - shell: {upload}\nafter: [{step}]"),
    );
    let (code, verdict) = home.verdict("session", &["--beacon", &home.fake_beacon("plain")])?;
    assert_eq!((code, verdict.checks("fail")), (1, vec!["serve.requests"]));
    assert!(
        verdict
            .file("snapshot.jsonl")
            .contains("\"path\":\"/logs/a\"")
    );
    Ok(())
}

fn snapshots_run_only_if_they_are_named() -> Tested {
    let home = Repository::new()?.0;
    home.write(
        "work/cli/beacon/go.mod",
        "module example.invalid/beacon/cli/beacon\n\n",
    );
    let has_snapshots = |arguments: &[&str]| {
        home.run(arguments)
            .expect(0, &[])
            .text()
            .contains("snapshot-hooks")
    };
    assert!(has_snapshots(&["list"]));
    assert!(has_snapshots(&["compare", "--plan"]));
    assert!(has_snapshots(&[
        "compare",
        "--plan",
        "--scenario",
        "snapshot-*"
    ]));
    assert!(!has_snapshots(&["compare", "--plan", "--scenario", "s*"]));
    assert!(!has_snapshots(&["run", "--changed", "--plan"]));
    Ok(())
}

fn each_kind_of_case_shows_its_change() -> Tested {
    let home = home_with_snapshot("commands: { except: [web, mcp, upload] }, servers: true")?;
    for (change, expected) in [
        ("unhealthy", "healthy in stdout differs"),
        ("uninstall-leaves", "~/toy-hooks differs"),
        ("new-command", "the result of `beacon greet` differs"),
        (
            "other-script",
            "the response of the web dashboard's /app.js differs",
        ),
        ("ignores-limit", "result.count in stdout differs"),
    ] {
        let document = compare(&home, ["none", change], &["--json"])
            .expect(0, &[])
            .json();
        assert!(
            causes(&document).contains(&expected),
            "{change}: {:?}",
            causes(&document)
        );
    }
    Ok(())
}

fn the_search_finds_an_input_for_a_removed_branch() -> Tested {
    if Command::new("go").arg("version").output().is_err() {
        return Err(Skip("Go is not installed".to_owned()));
    }
    let repository = Repository::new()?;
    let go_cache = shared_cache().join("go-build");
    let repository = Repository(repository.0.with("GOCACHE", go_cache.to_string_lossy()));
    let home = &repository.0;
    let hooks = include_str!("../support/toy_go/hooks.go");
    for (folder, code) in [
        ("beacon", include_str!("../support/toy_go/cli.go")),
        ("beacon-hooks", hooks),
    ] {
        home.write(&format!("work/cli/{folder}/main.go"), code);
        let module = format!("module example.invalid/beacon/cli/{folder}\n\ngo 1.20\n");
        home.write(&format!("work/cli/{folder}/go.mod"), module);
    }
    let build_hooks = "cd ../beacon-hooks && go build -o ../beacon/internal/embedded/hooks.bin .";
    home.write(
        MAKEFILE,
        format!("build-linux-{ARCH}:\n\t{build_hooks}\n\tgo build -o beacon-linux-{ARCH} .\n"),
    );
    write_snapshot(home, "suite", "hooks: {}");
    repository.commit("none", "The base");
    repository.git(&["branch", "--force", "main"]);

    let branch = "\t\tif verdict == \"refused\" {\n\t\t\treturn \"denied\"\n\t\t}\n";
    home.write(
        "work/cli/beacon-hooks/main.go",
        hooks.replace(branch, "\t\t_ = verdict\n"),
    );
    home.run(&["compare", "--suite", "../suite"]).expect(
        0,
        &[
            "1 behaviour change",
            r#"<<< {"verdict":"refused"}"#,
            r#"- decision: "denied""#,
        ],
    );
    Ok(())
}

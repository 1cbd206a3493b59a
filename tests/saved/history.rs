//! `runs`, naming a run, and `clean`.

use crate::support::*;

/// Three runs, a day apart; the newer two are a batch.
fn desk() -> Desk {
    let desk = Desk::new();
    for (name, day, batch) in [
        ("s02-aa11", 1, "first"),
        ("s02-aa22", 2, "second"),
        ("s02-bb33", 3, "second"),
    ] {
        desk.run(PLAIN, name).meta(&[
            ("started_at", &format!("2020-01-0{day}T00:00:00Z")),
            ("batch", batch),
        ]);
    }
    desk
}

fn names(desk: &Desk, arguments: &[&str]) -> Vec<String> {
    let document = desk.call(&[arguments, &["--json"]].concat()).json();
    items(&document["runs"])
        .iter()
        .map(|run| text(&run["dir"]).rsplit('/').next().unwrap().to_owned())
        .collect()
}

#[test]
fn runs_are_listed_newest_first_with_what_they_tested() {
    let desk = desk();
    assert_eq!(
        names(&desk, &["runs"]),
        ["s02-bb33", "s02-aa22", "s02-aa11"]
    );
    assert_eq!(
        names(&desk, &["runs", "--limit", "1", "--outcome", "pass"]),
        ["s02-bb33"]
    );
    desk.call(&["runs"])
        .says("native · scripted · beacon 0f3a369 (b18060) · claude 2.1.220");
    desk.run(PLAIN, "killed").meta(&[("run_state", "running")]);
    assert_eq!(names(&desk, &["runs", "--outcome", "error"]), ["killed"]);
}

#[test]
fn a_run_can_be_named_in_every_documented_way() {
    let desk = desk();
    for (argument, wanted) in [
        ("latest", "s02-bb33"),
        ("s02-aa2", "s02-aa22"),
        ("aa11", "s02-aa11"),
        ("runs/s02-aa11/meta.json", "s02-aa11"),
    ] {
        assert_eq!(names(&desk, &["verify", argument]), [wanted]);
    }
    for (argument, runs) in [("sec", 2), ("latest-batch", 2), ("runs", 3)] {
        assert_eq!(names(&desk, &["verify", argument]).len(), runs);
    }
    desk.call(&["verify", "s02-aa"])
        .exits(1)
        .says("it matches s02-aa22, s02-aa11");
    desk.call(&["verify", "nothing", "latest"])
        .exits(1)
        .says("1 passed, 1 could not run");
}

#[test]
fn a_retry_replaces_the_run_that_it_retried() {
    let desk = desk();
    desk.run(PLAIN, "idle")
        .meta(&[("batch", "third"), ("sentinel_present", "false")]);
    desk.run(PLAIN, "again")
        .meta(&[("batch", "third"), ("retry_of", "idle")]);
    assert_eq!(names(&desk, &["verify", "third"]), ["again"]);
    desk.call(&["verify", "idle", "again"]).exits(0);
}

#[test]
fn clean_honours_its_limits() {
    let desk = desk();
    desk.run(PLAIN, "fresh")
        .meta(&[("started_at", &jiff::Timestamp::now().to_string())]);
    desk.call(&["clean", "--dry-run"])
        .exits(0)
        .says("would delete 4 runs");
    desk.call(&["clean", "--older-than", "soon"]).exits(2);
    desk.call(&["clean", "--keep", "3", "--older-than", "1d"])
        .exits(0);
    assert_eq!(names(&desk, &["runs"]), ["fresh", "s02-bb33", "s02-aa22"]);
    desk.call(&["clean", "--older-than", "2w"]).exits(0);
    assert_eq!(names(&desk, &["runs"]), ["fresh"]);
}

#[test]
fn clean_takes_the_runs_of_rules_and_explore_and_leaves_the_findings() {
    let desk = desk();
    for name in ["rules/one", "rules/two", "explore/three"] {
        desk.run(PLAIN, name);
    }
    desk.write("runs/explore/scenarios/e1-1.yaml", "A finding.");
    desk.call(&["clean", "--keep", "1"])
        .exits(0)
        .says("deleted 3 runs");
    desk.call(&["clean"]).exits(0).says("deleted 3 runs");
    assert!(
        !desk.path("runs/rules").exists() && desk.path("runs/explore/scenarios/e1-1.yaml").exists()
    );
}

#[test]
fn clean_deletes_only_ended_runs_and_follows_no_link() {
    let desk = desk();
    desk.write("runs/notes/meta.json", r#"{"title":"not a run"}"#);
    desk.write("runs/notes.txt", "mine");
    desk.write("elsewhere/kept.txt", "mine");
    std::fs::rename(desk.path("runs/s02-aa11"), desk.path("outside")).unwrap();
    std::os::unix::fs::symlink(desk.path("outside"), desk.path("runs/link")).unwrap();
    std::os::unix::fs::symlink(desk.path("elsewhere"), desk.path("runs/s02-aa22/link")).unwrap();
    desk.run(PLAIN, "busy").meta(&[("run_state", "running")]);
    let lock = std::fs::File::open(desk.path("runs/busy")).unwrap();
    lock.lock().unwrap();

    desk.call(&["verify", "busy"])
        .exits(1)
        .says("still running");
    desk.call(&["clean", "--dir", "runs"])
        .exits(0)
        .says("deleted 2 runs")
        .says("1 in progress");
    for kept in [
        "runs/notes/meta.json",
        "runs/notes.txt",
        "elsewhere/kept.txt",
        "outside/meta.json",
        "runs/link",
        "runs/busy/meta.json",
    ] {
        assert!(desk.path(kept).exists(), "{kept} is gone");
    }
    assert!(!desk.path("runs/s02-aa22").exists());
}

#[test]
fn clean_leaves_and_names_whatever_is_not_surely_a_run() {
    let desk = desk();
    let foreign = [
        ("exp1/meta.json", r#"{"scenario":"highway","seed":7}"#),
        ("exp1/weights.bin", "mine"),
        (
            "city-0123abcd/meta.json",
            r#"{"scenario":"city","canary":"v2","format_version":1,"run_state":"finished"}"#,
        ),
        ("torn/meta.json", "{"),
        ("torn/verdict.json", r#"{"outcome":"PASS"}"#),
        ("torn/runtime.jsonl", "{}"),
        ("s02-aa11/notes.md", "mine"),
    ];
    foreign
        .iter()
        .for_each(|(path, content)| desk.write(&format!("runs/{path}"), content));
    desk.write(
        "runs/s01-hello-0123abcd/meta.json",
        r#"{"scenario":"s01-hello","host_state":"host state unchanged"}"#,
    );
    desk.run(PLAIN, "s02-bash-command-0123abcd")
        .write("meta.json", "{");

    assert_eq!(names(&desk, &["runs"]).len(), 5);
    let ran = desk.call(&["clean"]);
    ran.exits(0).says("deleted 5 runs");
    for left in ["exp1", "city-0123abcd", "torn", "s02-aa11/notes.md"] {
        ran.says(&format!("left runs/{left}:"));
    }
    for (path, content) in foreign {
        assert_eq!(desk.read(&format!("runs/{path}")), content);
    }
    assert_eq!(desk.path("runs").read_dir().unwrap().count(), 4);
}

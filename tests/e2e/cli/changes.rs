//! Git refs, `bisect`, `--watch` and what a change reaches, in a repository whose commands build the fake Beacon.

use std::process::Stdio;

use super::endings::{send, until};
use crate::support::repository::{CONFIG, FAULT, Repository};
use crate::support::{Tested, named_trials, slow};

pub fn trials() -> Vec<libtest_mimic::Trial> {
    let mut trials = named_trials![
        a_collector_from_another_folder_is_refused,
        a_save_is_built_and_checked_and_a_broken_one_is_survived,
        no_glob_vouches_for_a_changed_file,
    ];
    trials.extend(slow(named_trials![
        a_ref_is_built_apart_and_once_and_never_looks_like_the_work_tree,
        bisect_names_the_bad_commit_past_one_that_does_not_build,
        a_build_without_counters_is_missing_and_never_zero,
    ]));
    trials
}

fn a_ref_is_built_apart_and_once_and_never_looks_like_the_work_tree() -> Tested {
    let repository = Repository::new()?;
    let home = &repository.0;
    home.write(FAULT, "drops-commands");
    let before = repository.state();
    home.run(&["run", "--strict", "--scenario", "s02", "--beacon", "main"])
        .expect(0, &["building beacon of main"]);
    let again = home.run(&["run", "--scenario", "s02", "--beacon", "git:main"]);
    assert!(!again.expect(0, &[]).text().contains("building"));

    let compared = home.run(&[
        "compare",
        "--scenario",
        "s02",
        "--json",
        "--markdown",
        "../evidence.md",
    ]);
    let pair = &compared.expect(1, &[]).json()["scenarios"][0];
    assert_ne!(
        pair["before"]["tested"]["build"],
        pair["after"]["tested"]["build"]
    );
    let evidence = std::fs::read_to_string(home.path("evidence.md")).expect("the Markdown");
    assert!(
        evidence.contains("something that happened is missing from the log")
            && evidence.contains("compare --scenario s02-bash-command --agent claude --via ci"),
        "{evidence}"
    );
    assert!(before == repository.state());
    home.run(&["run", "--beacon", "mian"])
        .expect(1, &["no such git ref"]);
    Ok(())
}

fn a_collector_from_another_folder_is_refused() -> Tested {
    let repository = Repository::new()?;
    repository
        .0
        .write(CONFIG, "collector_build_command: sh ./build.sh /elsewhere");
    repository
        .0
        .run(&["run", "--scenario", "s02", "--beacon", "main"])
        .expect(1, &["compiled from /elsewhere/"]);
    repository.0.write(CONFIG, "");
    repository
        .0
        .run(&["run", "--scenario", "s02", "--beacon", "main"])
        .expect(1, &["no `collector_build_command`"]);
    Ok(())
}

fn bisect_names_the_bad_commit_past_one_that_does_not_build() -> Tested {
    let repository = Repository::new()?;
    let faults = ["none", "", "none", "drops-commands", "drops-commands"];
    let commits = faults.map(|fault| repository.commit(fault, "A step"));
    let before = repository.state();
    let ran = repository
        .0
        .run(&["bisect", "main", "HEAD", "--scenario", "s02", "--json"]);
    let summary = &ran.expect(0, &["capture.present"]).json()["summary"];
    assert!(
        summary["first_bad"] == commits[3]
            && summary["replayed"] == true
            && summary["could_also_be"][0].is_null(),
        "{summary}"
    );
    assert!(before == repository.state());
    repository
        .0
        .run(&["bisect", "HEAD", "main"])
        .expect(1, &["is not an ancestor of"]);
    repository
        .0
        .run(&["bisect", "main", &commits[0], "--scenario", "s01"])
        .expect(1, &["nothing fails"]);
    Ok(())
}

fn a_save_is_built_and_checked_and_a_broken_one_is_survived() -> Tested {
    let repository = Repository::new()?;
    let (home, file) = (
        &repository.0,
        std::fs::File::create(repository.0.path("said")).expect("a file"),
    );
    let mut watch = home.command(&[
        "run",
        "--watch",
        "--agent",
        "claude",
        "--via",
        "ci",
        "--scenario",
        "s02",
    ]);
    let mut watch = watch
        .stdout(Stdio::from(file.try_clone().expect("a copy")))
        .stderr(file)
        .spawn()
        .expect("a watch");
    let said = || std::fs::read_to_string(home.path("said")).unwrap_or_default();
    for (round, (fault, words)) in [
        ("none", "run: 1 passed"),
        ("", "error: `make"),
        ("drops-commands", "since the last round: 1 regression"),
    ]
    .into_iter()
    .enumerate()
    {
        if round > 0 {
            home.write(FAULT, fault);
        }
        until(words, || {
            said().contains(words) && said().trim_end().ends_with("Ctrl-C ends")
        });
    }
    assert!(
        said().find("replay: 1 failed") < said().find("run: 1 failed")
            && said().contains("replay: 1 failed"),
        "{}",
        said()
    );
    send(&watch, rustix::process::Signal::INT);
    assert_eq!(watch.wait().expect("an exit").code(), Some(130));
    Ok(())
}

fn no_glob_vouches_for_a_changed_file() -> Tested {
    let home = Repository::new()?.0;
    for file in [
        "packaging/install.sh",
        "collector-builder/exporter/two.go",
        "NOTES.md",
    ] {
        home.write(&format!("work/{file}"), "new");
    }
    let ran = home.run(&[
        "run",
        "--build",
        "--scenario",
        "s01",
        "--json",
        "--markdown",
        "../evidence.md",
    ]);
    assert_eq!(
        ran.expect(0, &[]).json()["summary"]["unclaimed_files"],
        serde_json::json!(["collector-builder/exporter/two.go", "packaging/install.sh"])
    );
    assert!(
        std::fs::read_to_string(home.path("evidence.md"))
            .expect("the Markdown")
            .contains("- packaging/install.sh")
    );
    Ok(())
}

fn a_build_without_counters_is_missing_and_never_zero() -> Tested {
    let home = Repository::new()?.0;
    home.write(
        "work/collector-builder/exporter/one.go",
        "package exporter\n\nfunc One() int {\n\treturn 1\n}\n",
    );
    let ran = home.run(&[
        "run",
        "--fail-on-unexercised",
        "--scenario",
        "s01",
        "--json",
    ]);
    let summary = &ran.expect(1, &[]).json()["summary"];
    let coverage = &summary["coverage"];
    let package = coverage["packages"].get("example.invalid/beacon/collector-builder/exporter");
    assert!(
        summary["pass"] == 1 && package.is_some_and(serde_json::Value::is_null),
        "{summary}"
    );
    assert!(
        coverage["unknown"][0]["function"] == "One" && coverage["not_exercised"][0].is_null(),
        "{summary}"
    );
    assert!(
        coverage["missing"]
            .to_string()
            .contains("beacon-otelcol: it was built without coverage"),
        "{summary}"
    );
    Ok(())
}

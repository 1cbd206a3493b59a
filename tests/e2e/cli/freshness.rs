//! Every way in which a checkout's binary can be the wrong one ends in a build or in an error.

use std::fs;
use std::process::Stdio;

use rustix::process::Signal;

use super::endings::{send, until};
use crate::support::repository::{ARCH, CONFIG, FAULT, MAKEFILE, Repository};
use crate::support::{Home, Ran, Tested, named_trials};

pub fn trials() -> Vec<libtest_mimic::Trial> {
    named_trials![
        a_stale_collector_with_no_command_stops_every_command,
        no_build_tests_a_stale_binary_and_every_headline_says_so,
        what_is_stale_is_built_first_and_only_once,
        a_save_during_the_link_is_built_too,
        a_build_may_rewrite_its_own_source_but_a_switch_and_back_proves_nothing,
        a_binary_from_a_build_that_was_killed_is_built_again,
        a_binary_built_by_hand_is_stale_after_any_change_to_its_sources,
        a_save_during_a_build_by_hand_is_noticed,
        an_old_collector_that_is_copied_back_is_stale,
        an_edited_makefile_script_or_command_is_built_again,
        a_command_that_leaves_the_old_binary_is_not_believed,
        a_collector_from_another_checkouts_sources_is_refused,
        a_command_that_fails_leaves_no_report_of_a_pass,
        instances_at_once_share_one_build,
    ]
}

const EXPORTER: &str = "work/collector-builder/exporter/one.go";
const RUN: [&str; 4] = ["run", "--strict", "--scenario", "s02"];

/// A checkout that the user has built, with no config.
fn built_by_hand() -> Result<Repository, crate::support::Skip> {
    let repository = Repository::new()?;
    repository.0.write(CONFIG, "");
    repository.build_by_hand();
    Ok(repository)
}

/// The status that doctor gives to the freshness of `beacon` and of the collector.
fn freshness(home: &Home) -> [String; 2] {
    let report = home.run(&["doctor", "--json"]).json();
    let checks = report["checks"].as_array().expect("checks");
    ["beacon_freshness", "collector_freshness"].map(|name| {
        let check = checks
            .iter()
            .find(|check| check["name"] == name)
            .expect("the check");
        check["status"].as_str().expect("a status").to_owned()
    })
}

fn has_built(ran: &Ran) -> bool {
    ran.text().contains("building beacon")
}

fn append(home: &Home, file: &str, text: &str) {
    home.write(
        file,
        fs::read_to_string(home.path(file)).expect("a file") + text,
    );
}

fn a_stale_collector_with_no_command_stops_every_command() -> Tested {
    let repository = built_by_hand()?;
    let home = &repository.0;
    home.run(&["run", "--scenario", "s02", "--out", "../first"])
        .expect(0, &[]);
    home.run(&["run", "--build", "--scenario", "s02", "--out", "../second"])
        .expect(0, &["is up to date"]);

    home.write(EXPORTER, "package exporter // A fault.\n");
    let commands: [&[&str]; 6] = [
        &["run"],
        &["run", "--build"],
        &["rules"],
        &["explore", "--sessions", "1"],
        &["replay", "../first"],
        &[
            "compare",
            "../first",
            "--beacon",
            "reference",
            "--beacon",
            ".",
        ],
    ];
    for command in commands {
        let ran = home.run(&[command, &["--out", "../refused"]].concat());
        ran.expect(
            1,
            &[
                "beacon-otelcol is stale",
                "exporter/one.go",
                "collector_build_command",
                "--no-build",
            ],
        );
    }
    assert!(!home.path("refused").exists());
    home.run(&["doctor"])
        .expect(1, &["fail collector_freshness", "exporter/one.go"]);
    Ok(())
}

fn no_build_tests_a_stale_binary_and_every_headline_says_so() -> Tested {
    let repository = built_by_hand()?;
    let home = &repository.0;
    home.write(EXPORTER, "package exporter // A fault.\n");
    home.write(FAULT, "drops-commands");
    home.run(&["doctor", "--no-build"])
        .expect(0, &["warn collector_freshness", "Ready."]);

    let files = ["--markdown", "../report.md", "--junit", "../report.xml"];
    let ran = home.run(&[&["run", "--no-build", "--scenario", "s02"], &files[..]].concat());
    let remark = "binaries tested as they are (--no-build)";
    ran.expect(0, &[&format!("1 passed; {remark}"), "WARN build.fresh"]);
    let read = |file| fs::read_to_string(home.path(file)).expect("a report");
    assert!(
        read("report.md")
            .lines()
            .next()
            .is_some_and(|headline| headline.ends_with(remark))
    );
    assert!(read("report.xml").contains(&format!("<testsuite name=\"scenarios; {remark}\"")));
    assert_eq!(
        home.run(&["verify", "latest", "--json"]).json()["summary"]["no_build"],
        true
    );
    home.run(&["compare", "latest", "--no-build", "--beacon", "reference"])
        .expect(0, &[remark]);
    home.run(&["explore", "--no-build", "--seed", "1", "--sessions", "1"])
        .expect(0, &[remark]);
    home.run(&["run", "--no-build", "--build"]).expect(2, &[]);
    home.run(&["run", "--no-build", "--coverage"])
        .expect(1, &["drop --no-build"]);
    Ok(())
}

fn what_is_stale_is_built_first_and_only_once() -> Tested {
    let home = Repository::new()?.0;
    home.run(&["doctor"])
        .expect(0, &["the next run will build it"]);
    home.run(&RUN)
        .expect(0, &["building beacon\n", "building beacon-otelcol\n"]);
    // Neither a test, a document nor an edit that was undone is a change.
    home.write(
        "work/collector-builder/exporter/one_test.go",
        "package exporter\n",
    );
    home.write("work/collector-builder/README.md", "Words.\n");
    home.write(FAULT, "none");
    assert!(!has_built(home.run(&RUN).expect(0, &[])));

    home.write(FAULT, "drops-commands");
    assert_eq!(freshness(&home), ["warn", "ok"]);
    let explored = home.run(&["explore", "--seed", "1", "--sessions", "3", "--no-shrink"]);
    explored.expect(
        1,
        &[
            "fault.txt changed since it was built\nbuilding beacon\n",
            "capture.present",
        ],
    );
    assert!(!explored.text().contains("building beacon-otelcol"));
    Ok(())
}

/// Makes the next build wait, once it has read its source, until the test lets it write the binary.
fn pause_before_linking(home: &Home) {
    let (make, binary) = (
        fs::read_to_string(home.path(MAKEFILE)).expect("a Makefile"),
        format!("beacon-linux-{ARCH}"),
    );
    let pause = "if rm $$HOME/pause; then until test -e $$HOME/resume; do sleep 0.02; done; fi";
    let linking = format!("> .object && {pause} && cat .object > {binary}");
    home.write(MAKEFILE, make.replacen(&format!("> {binary}"), &linking, 1));
    home.write("pause", "");
}

fn a_save_during_the_link_is_built_too() -> Tested {
    let home = Repository::new()?.0;
    pause_before_linking(&home);
    let run = home
        .command(&RUN)
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .expect("a run");
    until("the link", || !home.path("pause").exists());
    // With an empty source, the build fails.
    home.write(FAULT, "");
    home.write("resume", "");
    let ended = run.wait_with_output().expect("an exit");
    let said = String::from_utf8_lossy(&ended.stderr);
    assert!(
        ended.status.code() == Some(1) && said.contains("fault.txt changed during the build"),
        "{said}"
    );
    home.run(&RUN).expect(1, &["`make build-linux"]);
    Ok(())
}

fn a_build_may_rewrite_its_own_source_but_a_switch_and_back_proves_nothing() -> Tested {
    let home = Repository::new()?.0;
    append(&home, MAKEFILE, "\techo 'package main' > generated.go\n");
    home.run(&["doctor", "--fix"])
        .expect(0, &["ok   beacon_freshness"]);
    append(
        &home,
        MAKEFILE,
        "\tgit switch --quiet main && git switch --quiet change\n",
    );
    home.run(&["doctor", "--fix"])
        .expect(1, &["the branch changed during each of 3 builds"]);
    Ok(())
}

fn a_binary_from_a_build_that_was_killed_is_built_again() -> Tested {
    let home = Repository::new()?.0;
    append(&home, MAKEFILE, "\tif rm $$HOME/hang; then sleep 600; fi\n");
    home.write("hang", "");
    let mut run = home
        .command(&RUN)
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .expect("a run");
    until("the binary is written", || !home.path("hang").exists());
    send(&run, Signal::TERM);
    assert_eq!(run.wait().expect("an exit").code(), Some(143));
    home.run(&["doctor"])
        .expect(0, &["its last build did not finish"]);
    Ok(())
}

fn a_binary_built_by_hand_is_stale_after_any_change_to_its_sources() -> Tested {
    type Change = fn(&Repository);
    let changes: [Change; 6] = [
        |repository| _ = repository.git(&["switch", "--quiet", "main"]),
        |repository| {
            fs::rename(repository.0.path("older.go"), repository.0.path(EXPORTER)).expect("a move")
        },
        |repository| fs::remove_file(repository.0.path(EXPORTER)).expect("a removal"),
        |repository| {
            let added = repository.0.path("work/collector-builder/exporter/older");
            fs::rename(repository.0.path("older"), added).expect("a move");
        },
        |repository| fs::remove_dir_all(repository.0.path("work/pkg")).expect("a removal"),
        |repository| {
            fs::remove_dir_all(repository.0.path("work/pkg")).expect("a removal");
            fs::rename(repository.0.path("older"), repository.0.path("work/pkg")).expect("a move");
        },
    ];
    for (number, change) in changes.into_iter().enumerate() {
        let repository = Repository::new()?;
        repository.0.write(CONFIG, "");
        repository
            .0
            .write("older.go", "package exporter // Older.\n");
        repository.0.write(
            "older/asymptoteobserve/shared.go",
            "package shared // Older.\n",
        );
        repository
            .0
            .write("work/pkg/asymptoteobserve/shared.go", "package shared\n");
        repository.0.write(
            "work/collector-builder/exporter/go.mod",
            "replace shared => ../../pkg/asymptoteobserve\n",
        );
        repository.commit("none", "Add a shared module");
        repository.git(&["branch", "--force", "main"]);
        repository.0.write(
            "work/collector-builder/exporter/added.go",
            "package exporter\n",
        );
        repository.commit("none", "Add a file");
        repository.build_by_hand();
        change(&repository);
        let ran = repository.0.run(&RUN);
        assert!(
            ran.code == 1 && ran.text().contains("beacon-otelcol is stale"),
            "change {number}: {}",
            ran.text()
        );
        repository.build_by_hand();
        assert_eq!(freshness(&repository.0)[1], "ok", "change {number}");
    }
    Ok(())
}

fn a_save_during_a_build_by_hand_is_noticed() -> Tested {
    let repository = built_by_hand()?;
    let home = &repository.0;
    let output = "work/collector-builder/dist/beacon-otelcol";
    let copy_into_place = |content: &str| {
        home.write(&format!("{output}/beacon-otelcol"), content);
        home.write(&format!("{output}/linux_{ARCH}/beacon-otelcol"), content);
    };
    // The collector's builder begins by generating its main package.
    home.write(&format!("{output}/main.go"), "package main\n");
    home.write(EXPORTER, "package exporter // Saved during the link.\n");
    repository.wait_for_clock_tick();
    copy_into_place("#!/bin/sh\n");
    assert_eq!(freshness(home)[1], "fail");
    home.write(&format!("{output}/main.go"), "package main\n");
    copy_into_place("#!/bin/sh\n");
    assert_eq!(freshness(home)[1], "ok");

    // The Makefile stamps its start into `beacon`.
    let build_cli = |began: jiff::Timestamp| {
        let date = began.strftime("%Y-%m-%dT%H:%M:%SZ");
        home.write(
            &format!("work/cli/beacon/beacon-linux-{ARCH}"),
            format!("#!/bin/sh\n# version.BuildDate={date}"),
        );
    };
    build_cli(jiff::Timestamp::now() - jiff::SignedDuration::from_hours(1));
    assert_eq!(freshness(home)[0], "warn");
    build_cli(jiff::Timestamp::now());
    assert_eq!(freshness(home)[0], "ok");

    // Go alone embeds the hook program that an earlier build has left.
    home.write("work/cli/beacon/internal/embedded/hooks.bin", "old");
    home.write("work/cli/beacon-hooks/main.go", "package main\n");
    repository.wait_for_clock_tick();
    build_cli(jiff::Timestamp::now() + jiff::SignedDuration::from_mins(1));
    assert_eq!(freshness(home)[0], "warn");
    Ok(())
}

fn an_old_collector_that_is_copied_back_is_stale() -> Tested {
    let repository = built_by_hand()?;
    let home = &repository.0;
    let output = "work/collector-builder/dist/beacon-otelcol";
    // Joined here, or this program, which is also the toy's collector, would have Go's mark itself.
    let like_go = &[
        &b"#!/bin/sh\n# \xff Go"[..],
        b"buildinf: /exporter/one.go\n",
    ]
    .join(&b' ');
    let copy_into_place = || home.write(&format!("{output}/linux_{ARCH}/beacon-otelcol"), like_go);
    copy_into_place();
    assert_eq!(freshness(home)[1], "ok");
    home.write(EXPORTER, "package exporter // An edit.\n");
    repository.wait_for_clock_tick();
    copy_into_place();
    assert_eq!(freshness(home)[1], "fail");
    // The builder has run, and the edit changes no code.
    home.write(&format!("{output}/beacon-otelcol"), like_go);
    copy_into_place();
    assert_eq!(freshness(home)[1], "ok");
    Ok(())
}

fn an_edited_makefile_script_or_command_is_built_again() -> Tested {
    let home = Repository::new()?.0;
    let of_main = ["run", "--scenario", "s01", "--beacon", "main"];
    home.run(&["doctor", "--fix"]).expect(0, &[]);
    home.run(&of_main)
        .expect(0, &["building beacon-otelcol of main"]);

    append(&home, MAKEFILE, "# An edit.\n");
    assert_eq!(freshness(&home), ["warn", "ok"]);
    home.write("work/flags.sh", "true\n");
    append(&home, "work/build.sh", ". ./flags.sh\n");
    assert_eq!(freshness(&home), ["warn", "warn"]);
    home.run(&["doctor", "--fix"]).expect(0, &[]);
    home.write(CONFIG, "collector_build_command: sh ./build.sh && true");
    assert_eq!(freshness(&home), ["ok", "warn"]);

    home.write(CONFIG, "collector_build_command: sh ./build.sh");
    home.write("work/flags.sh", "exit 3\n");
    home.run(&RUN)
        .expect(1, &["flags.sh changed", "exit status: 3"]);
    home.run(&of_main)
        .expect(1, &["building beacon-otelcol of main", "exit status: 3"]);
    Ok(())
}

fn a_command_that_leaves_the_old_binary_is_not_believed() -> Tested {
    let repository = built_by_hand()?;
    let home = &repository.0;
    let collector = format!("collector-builder/dist/beacon-otelcol/linux_{ARCH}/beacon-otelcol");
    home.write(EXPORTER, "package exporter // A fault.\n");
    home.write(CONFIG, "collector_build_command: 'true'");
    home.run(&RUN)
        .expect(1, &["`true` did not build beacon-otelcol"]);
    assert!(home.path(&format!("work/{collector}")).exists());

    home.write(
        CONFIG,
        format!("collector_build_command: \"echo 'one.go:1:1: undefined: x'; touch {collector}\""),
    );
    home.run(&RUN).expect(1, &["Beacon does not compile"]);

    // As make does, it skips an output that looks up to date.
    home.write(
        CONFIG,
        format!("collector_build_command: test -e {collector} || sh ./build.sh"),
    );
    home.run(&["doctor", "--fix"]).expect(
        0,
        &[
            "moving it aside and building again",
            "ok   collector_freshness",
        ],
    );
    Ok(())
}

fn a_collector_from_another_checkouts_sources_is_refused() -> Tested {
    let home = Repository::new()?.0;
    home.write(
        "original/cli/beacon/go.mod",
        "module example.invalid/beacon/cli/beacon\n",
    );
    home.write(
        "original/collector-builder/exporter/one.go",
        "package exporter // Another.\n",
    );
    home.write(
        CONFIG,
        format!(
            "collector_build_command: sh ./build.sh {}",
            home.path("original").display()
        ),
    );
    home.run(&RUN).expect(1, &["was compiled from", "original"]);
    Ok(())
}

fn a_command_that_fails_leaves_no_report_of_a_pass() -> Tested {
    let home = Repository::new()?.0;
    let run = [
        "run",
        "--build",
        "--scenario",
        "s01",
        "--markdown",
        "../report.md",
        "--junit",
        "../report.xml",
    ];
    home.run(&run).expect(0, &[]);
    let reports = || {
        ["report.md", "report.xml"]
            .map(|file| fs::read_to_string(home.path(file)).expect("a report"))
    };
    assert!(reports()[0].contains("passed") && reports()[1].contains("errors=\"0\""));
    home.write(FAULT, "");
    home.run(&run).expect(1, &["`make build-linux"]);
    assert!(
        !reports()[0].contains("passed") && reports()[1].contains("errors=\"1\""),
        "{:?}",
        reports()
    );
    Ok(())
}

fn instances_at_once_share_one_build() -> Tested {
    let home = Repository::new()?.0;
    let builds = std::thread::scope(|scope| {
        let instances = [(); 3].map(|()| scope.spawn(|| home.run(&RUN).expect(0, &[]).text()));
        instances.map(|instance| {
            instance
                .join()
                .expect("a pass")
                .matches("building beacon")
                .count()
        })
    });
    assert_eq!(builds.iter().sum::<usize>(), 2);
    Ok(())
}

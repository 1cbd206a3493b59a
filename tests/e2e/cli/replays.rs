//! `replay` and `compare`.

use std::process::Stdio;

use super::endings::{send, until};
use crate::support::{Home, Tested, named_trials};

pub fn trials() -> Vec<libtest_mimic::Trial> {
    named_trials![
        a_replay_judges_the_new_build_by_the_old_session,
        compare_shows_what_a_build_loses_or_gains,
        watch_replays_when_the_collector_changes
    ]
}

fn a_replay_judges_the_new_build_by_the_old_session() -> Tested {
    let home = Home::ready()?;
    let (_, original) = home.verdict("s02", &[])?;
    let dir = original.dir().to_string_lossy().into_owned();
    let through = |build: &str| {
        home.run(&["replay", &dir, "--json", "--beacon", build])
            .verdicts()
            .remove(0)
    };
    for build in ["reference".into(), home.fake_beacon("none")] {
        let replay = through(&build);
        assert_eq!(
            replay.is_clean().0["action_histogram"],
            original.0["action_histogram"]
        );
        let meta = replay.file("meta.json");
        assert!(
            meta.contains("replay_of") && meta.contains(r#""recorded_via": "ci""#),
            "{meta}"
        );
    }
    through(&home.fake_beacon("drops-commands"))
        .is("FAIL", "")
        .has("fail", "command.executed");
    through(&home.fake_beacon("never-starts")).is("FAIL", "did not become ready");

    std::fs::write(
        original.dir().join("otlp.jsonl"),
        original.file("otlp.jsonl") + "{cut",
    )
    .expect("damage");
    home.run(&["replay", &dir])
        .expect(1, &["otlp.jsonl:", "fix:"]);
    std::fs::remove_file(original.dir().join("otlp.jsonl")).expect("a removal");
    home.run(&["replay", &dir])
        .expect(1, &["no recording", "--no-tap"]);
    Ok(())
}

fn compare_shows_what_a_build_loses_or_gains() -> Tested {
    let home = Home::ready()?;
    let (sound, broken) = (home.fake_beacon("none"), home.fake_beacon("drops-commands"));
    home.run(&[
        "compare",
        "--scenario",
        "s02",
        "--beacon",
        &sound,
        "--beacon",
        &broken,
    ])
    .expect(1, &["regression", "command.executed"]);
    home.run(&["compare", "latest", "--beacon", &broken, "--beacon", &sound])
        .expect(0, &["improvement"]);
    home.run(&["run", "--scenario", "s01", "--repeat", "2", "--no-tap"])
        .expect(0, &[]);
    home.run(&[
        "compare",
        "latest-batch",
        "--beacon",
        &sound,
        "--beacon",
        &broken,
    ])
    .expect(1, &["nothing to compare", "no recording"]);
    home.run(&["compare", "--beacon", &sound])
        .expect(2, &["twice"]);
    Ok(())
}

fn watch_replays_when_the_collector_changes() -> Tested {
    let home = Home::ready()?;
    home.verdict("s01", &[])?;
    let (build, report) = (home.fake_beacon("none"), home.path("report"));
    let mut watch = home.command(&["replay", "latest", "--watch", "--beacon", &build]);
    let output = std::fs::File::create(&report).expect("a file");
    let mut watch = watch
        .stdout(Stdio::null())
        .stderr(output)
        .spawn()
        .expect("a watch");
    let rounds = || {
        std::fs::read_to_string(&report)
            .unwrap_or_default()
            .matches("watching")
            .count()
    };
    until("the first replay", || rounds() == 1);
    let collector = format!("{build}/beacon-otelcol");
    std::fs::remove_file(&collector)
        .and_then(|()| std::fs::copy(std::env::current_exe()?, &collector))
        .expect("a rebuild");
    until("the second replay", || rounds() >= 2);
    send(&watch, rustix::process::Signal::INT);
    assert_eq!(watch.wait().expect("an exit").code(), Some(130));
    Ok(())
}

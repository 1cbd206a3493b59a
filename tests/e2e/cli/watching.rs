//! What starts a round of `run --watch` and of `replay --watch`.

use std::fs::{self, File};
use std::io::Write;
use std::process::{Child, Stdio};

use rustix::process::Signal;

use super::endings::{send, until};
use crate::support::repository::{ARCH, CONFIG, FAULT, MAKEFILE, Repository};
use crate::support::{Home, Tested, named_trials, slow};

pub fn trials() -> Vec<libtest_mimic::Trial> {
    slow(named_trials![
        fifty_switches_of_branch_are_each_built,
        a_moved_folder_the_first_dropped_gap_and_a_build_by_hand_each_start_a_round,
        a_replay_is_built_and_repeated_on_a_save,
    ])
}

/// A command that watches, with all that it says in one file.
struct Watching<'a> {
    home: &'a Home,
    process: Child,
}

impl<'a> Watching<'a> {
    fn start(home: &'a Home, arguments: &[&str]) -> Self {
        let output = File::create(home.path("said")).expect("a file");
        let mut command = home.command(&[arguments, &["--watch"]].concat());
        command
            .stdout(Stdio::from(output.try_clone().expect("a copy")))
            .stderr(output);
        let watching = Self {
            home,
            process: command.spawn().expect("a watch"),
        };
        until("the first round has ended", || watching.is_waiting());
        watching
    }

    fn said(&self) -> String {
        fs::read_to_string(self.home.path("said")).unwrap_or_default()
    }

    fn is_waiting(&self) -> bool {
        self.said().trim_end().ends_with("Ctrl-C ends")
    }

    /// Makes a change, and waits for the end of a round that has these words.
    #[track_caller]
    fn round_after(&self, change: impl FnOnce(), words: &str) {
        let before = self.said().len();
        change();
        until(words, || {
            self.said()[before..].contains(words) && self.is_waiting()
        });
    }
}

impl Drop for Watching<'_> {
    fn drop(&mut self) {
        send(&self.process, Signal::INT);
        let _ = self.process.wait();
        if std::thread::panicking() {
            let _ = std::io::stderr().write_all(self.said().as_bytes());
        }
    }
}

const RUN_S01: [&str; 7] = [
    "run",
    "--agent",
    "claude",
    "--via",
    "ci",
    "--scenario",
    "s01",
];

fn fifty_switches_of_branch_are_each_built() -> Tested {
    let repository = Repository::new()?;
    let home = &repository.0;
    let binary = format!("beacon-linux-{ARCH}");
    let make = fs::read_to_string(home.path(MAKEFILE)).expect("a Makefile");
    home.write(
        MAKEFILE,
        format!("{make}\techo \"# packages:\" $$(find internal -name '*.go') >> {binary}\n"),
    );
    repository.commit("none", "List the packages");
    let branches = ["left", "right"];
    for branch in branches {
        repository.git(&["switch", "--quiet", "--create", branch, "change"]);
        home.write(
            &format!("work/cli/beacon/internal/{branch}/deep/{branch}.go"),
            "package deep\n",
        );
        repository.commit("none", "Add a package");
    }
    let _watching = Watching::start(home, &RUN_S01);
    for branch in branches.into_iter().cycle().take(50) {
        repository.git(&["switch", "--quiet", branch]);
        let built = || {
            fs::read_to_string(home.path(&format!("work/cli/beacon/{binary}"))).unwrap_or_default()
        };
        until(branch, || {
            built().ends_with(&format!("# packages: internal/{branch}/deep/{branch}.go\n"))
        });
    }
    Ok(())
}

fn a_moved_folder_the_first_dropped_gap_and_a_build_by_hand_each_start_a_round() -> Tested {
    let repository = Repository::new()?;
    let home = &repository.0;
    home.write(CONFIG, "");
    repository.build_by_hand();
    let watching = Watching::start(home, &RUN_S01);
    watching.round_after(
        || {
            _ = home
                .run(&["gaps", "--drop", "mcp-names-empty"])
                .expect(0, &[])
        },
        "fixed.txt",
    );
    watching.round_after(
        || _ = repository.git(&["switch", "--quiet", "main"]),
        "HEAD",
    );

    let (inside, outside) = (
        home.path("work/collector-builder/exporter"),
        home.path("exporter"),
    );
    watching.round_after(
        || fs::rename(&inside, &outside).expect("a move"),
        "beacon-otelcol is stale",
    );
    watching.round_after(
        || fs::rename(&outside, &inside).expect("a move"),
        "run: 1 passed",
    );
    let save = || {
        _ = home.write(
            "work/collector-builder/exporter/one.go",
            "package exporter // Edited.\n",
        )
    };
    watching.round_after(save, "beacon-otelcol is stale");
    watching.round_after(|| repository.build_by_hand(), "run: 1 passed");
    Ok(())
}

fn a_replay_is_built_and_repeated_on_a_save() -> Tested {
    let home = Repository::new()?.0;
    home.run(&["run", "--scenario", "s02", "--beacon", "reference"])
        .expect(0, &[]);
    let watching = Watching::start(&home, &["replay", "latest"]);
    watching.round_after(|| _ = home.write(FAULT, "drops-commands"), "1 failed");
    assert_eq!(
        watching.said().matches("1 passed").count(),
        1,
        "{}",
        watching.said()
    );
    Ok(())
}

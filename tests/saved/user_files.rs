//! The user's files, with no room to write and with several instances at once.

use std::collections::BTreeSet;
use std::os::unix::fs::{PermissionsExt, symlink};

use crate::support::*;

const FIXED: &str = "scenarios/gaps/fixed.txt";

fn gap_files(desk: &Desk) -> BTreeSet<String> {
    let names = desk
        .path("scenarios/gaps")
        .read_dir()
        .unwrap()
        .map(|file| file.unwrap().file_name());
    names
        .filter_map(|name| Some(name.to_str()?.strip_suffix(".yaml")?.to_owned()))
        .collect()
}

#[test]
fn eight_instances_drop_eight_gaps() {
    let desk = Desk::new();
    let at_once = |commands: Vec<Vec<&str>>| {
        std::thread::scope(|scope| {
            commands
                .iter()
                .for_each(|words| _ = scope.spawn(|| _ = desk.call(words).exits(0)))
        });
    };
    at_once(vec![vec!["gaps", "--write"]; 8]);
    let all = gap_files(&desk);
    let dropped: BTreeSet<String> = all.iter().take(8).cloned().collect();
    at_once(
        dropped
            .iter()
            .map(|id| vec!["gaps", "--drop", id])
            .collect(),
    );
    let list = desk.read(FIXED);
    let listed: BTreeSet<String> = list
        .lines()
        .filter(|line| !line.starts_with('#'))
        .map(str::to_owned)
        .collect();
    assert_eq!(listed, dropped);
    assert_eq!(gap_files(&desk), &all - &dropped);
}

#[test]
fn with_no_room_every_file_stays_whole() {
    let desk = Desk::new();
    desk.call(&["gaps", "--write"]).exits(0);
    desk.call(&["gaps", "--drop", "long-command-cut"]).exits(0);
    std::fs::remove_file(desk.path("scenarios/gaps/hook-duplicates.yaml")).unwrap();
    let before = (desk.read(FIXED), gap_files(&desk));
    for words in [
        &["gaps", "--drop", "mcp-names-empty"][..],
        &["gaps", "--write"],
        &["new", "mine"],
    ] {
        desk.call_with_no_room(words)
            .exits(1)
            .says("free some space");
    }
    assert_eq!((desk.read(FIXED), gap_files(&desk)), before);
    assert!(!desk.path("scenarios/mine.yaml").exists());

    desk.run(PLAIN, "run");
    desk.call(&["verify", "run", "--markdown", "report.md"])
        .exits(0);
    let report = desk.read("report.md");
    desk.call_with_no_room(&["verify", "run", "--markdown", "report.md"])
        .exits(1)
        .says("report.md.old");
    assert!(!desk.path("report.md").exists());
    assert_eq!(desk.read("report.md.old"), report);
}

#[test]
fn a_report_keeps_its_link_and_mode_and_a_failure_withdraws_it() {
    let desk = Desk::new();
    desk.run(PLAIN, "run");
    desk.write("shared/report.md", "Earlier.");
    std::fs::set_permissions(
        desk.path("shared/report.md"),
        std::fs::Permissions::from_mode(0o640),
    )
    .unwrap();
    symlink("shared/report.md", desk.path("report.md")).unwrap();
    for failing in [
        &["verify", "absent"][..],
        &["diff", "absent", "run"],
        &["matrix", "absent"],
    ] {
        desk.call(&["verify", "run", "--markdown", "report.md"])
            .exits(0);
        assert!(desk.read("shared/report.md").contains("passed"));
        desk.call(&[failing, &["--markdown", "report.md"]].concat())
            .exits(1);
        assert!(
            desk.read("shared/report.md")
                .starts_with("## beacon-sandbox has no result")
        );
    }
    assert!(desk.path("report.md").is_symlink());
    assert_eq!(
        desk.path("report.md")
            .metadata()
            .unwrap()
            .permissions()
            .mode()
            & 0o777,
        0o640
    );
    desk.call(&["verify", "run", "--markdown", "/dev/stdout"])
        .exits(0)
        .says("## beacon-sandbox passed");
}

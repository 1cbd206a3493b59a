//! All snapshots, and `compare` after a one-line edit, in a copy of the checkout, beside plain `run`.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use crate::support::{Home, Ran, Tested, real_beacon};
use crate::{row, shown, timed};

/// The files to edit, each with the start of the line of a function that most runs reach.
const EDITS: [(&str, &str, &str); 2] = [
    (
        "the converter",
        "collector-builder/exporter/beaconjsonexporter/internal/beaconevent/converter.go",
        "func (c Converter) EventFromLog(",
    ),
    (
        "a hook",
        "cli/beacon-hooks/cmd/post_tool.go",
        "func runPostTool(",
    ),
];

/// Returns the text of a Go file with one more statement, which has no effect, at a function's start.
fn with_statement(text: &str, function_start: &str, number: usize) -> String {
    let start = text.find(function_start).expect("the function");
    let body = start + text[start..].find("{\n").expect("its body") + 2;
    format!("{}\t_ = {number}\n{}", &text[..body], &text[body..])
}

pub fn measure() -> Tested {
    let (beacon, home) = (real_beacon()?, Home::with_all_agents()?.able_to_build()?);
    let copy = home.path("beacon");
    Ran::of(Command::new("cp").arg("-a").arg(beacon).arg(&copy)).expect(0, &[]);
    let time_in_copy = |arguments: &[&str]| {
        timed(|| _ = Ran::of(home.command(arguments).current_dir(&copy)).expect(0, &[]))
    };
    // One small run makes the build, so that no timed command has to.
    let build = |flags: &[&str]| time_in_copy(&[&["run", "--scenario", "s01"], flags].concat());

    build(&[]);
    let plain_run = time_in_copy(&["run"]);
    row("plain `run`", shown(plain_run), "");
    let snapshots = time_in_copy(&["run", "--scenario", "snapshot-*"]);
    row(
        "all snapshots",
        shown(snapshots),
        format!(
            "{:.2} of plain `run`",
            snapshots.div_duration_f64(plain_run)
        ),
    );
    build(&["--coverage", "--beacon", "HEAD"]);

    for (name, file, function_start) in EDITS {
        let path = copy.join(Path::new(file));
        let original = std::fs::read_to_string(&path).expect("the file");
        let _ = std::fs::remove_dir_all(crate::support::shared_cache().join("base-runs"));
        for (number, which) in ["first", "second"].into_iter().enumerate() {
            std::fs::write(&path, with_statement(&original, function_start, number))
                .expect("an edit");
            build(&["--coverage"]);
            let took: Duration = time_in_copy(&["compare", "--beacon", "HEAD"]);
            row(
                &format!("the {which} `compare` after an edit to {name}"),
                shown(took),
                format!("{:.2} of plain `run`", took.div_duration_f64(plain_run)),
            );
        }
        std::fs::write(&path, original).expect("the original");
    }
    Ok(())
}

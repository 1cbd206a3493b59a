//! From a save to the first verdict of `run --watch`, in a copy of the checkout.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Command, Stdio};

use crate::support::{COLLECTOR_COMMAND, Home, Ran, Tested, real_beacon};
use crate::{median, row, shown, timed};

const EXPORTER: &str = "collector-builder/exporter/beaconjsonexporter/exporter.go";
const RULE: &str = "rules/context-exfiltration/archive-then-upload.rule.yaml";

fn append(file: &Path, line: &str) {
    std::fs::File::options()
        .append(true)
        .open(file)
        .and_then(|mut file| writeln!(file, "{line}"))
        .expect("a save");
}

pub fn measure() -> Tested {
    let (beacon, home) = (real_beacon()?, Home::ready()?.able_to_build()?);
    let copy = home.path("beacon");
    Ran::of(Command::new("cp").arg("-a").arg(beacon).arg(&copy)).expect(0, &[]);
    let build = |round: usize| {
        append(&copy.join(EXPORTER), &format!("// {round}"));
        let mut shell = Command::new("sh");
        shell
            .arg("-c")
            .args(std::env::var(COLLECTOR_COMMAND))
            .current_dir(&copy)
            .env_clear()
            .envs(home.variables());
        timed(|| _ = Ran::of(&mut shell).expect(0, &[]))
    };
    build(0);
    let alone = median((1..4).map(build));

    let mut command = home.command(&["run", "--watch", "--scenario", "t08"]);
    let (output, both) = std::io::pipe().expect("a pipe");
    command
        .current_dir(&copy)
        .stdout(Stdio::from(both.try_clone().expect("a pipe")))
        .stderr(both);
    let mut watcher = command.spawn().expect("a process");
    drop(command);
    let mut lines = BufReader::new(output).lines().map_while(Result::ok);
    let mut until = |words: &str| {
        assert!(
            lines.any(|line| line.contains(words)),
            "it ended before `{words}`"
        )
    };
    until("watching for saves");
    let mut round = |file: &str, line: String| {
        append(&copy.join(file), &line);
        let took = timed(|| until("replay: "));
        until("watching for saves");
        took
    };
    let exporter = median((4..7).map(|number| round(EXPORTER, format!("// {number}"))));
    row(
        "`run --watch`, from saving an exporter file",
        shown(exporter),
        format!("the build alone takes {}", shown(alone)),
    );
    row(
        "`run --watch`, from saving a rule",
        shown(median(
            (0..5).map(|number| round(RULE, format!("# {number}"))),
        )),
        "",
    );
    watcher
        .kill()
        .and_then(|()| watcher.wait())
        .expect("an end");
    Ok(())
}

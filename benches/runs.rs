//! Doctor, scenarios, replays and installs: the whole command, from its start to its exit.

use crate::support::{Home, Tested, real_beacon};
use crate::{in_turns, median, row, shown, timed};

const FIRST_SEVEN: [&str; 7] = ["s01", "s02", "s03", "s04", "s05", "s06", "s07"];

/// What the recorder adds to one call of a hook that does nothing, with 2 KB of input.
fn hook_recorder(home: &Home) {
    home.write("recorder/calls/.keep", "");
    home.write("recorder/commands", "cat\0");
    let (recorder, input) = (
        home.write(
            "recorder/run",
            include_str!("../src/guest/tap/record_hook.sh"),
        ),
        home.write("input", "x".repeat(2048)),
    );
    let call = |script: &str| {
        let mut shell = std::process::Command::new("sh");
        shell
            .args(["-c", script])
            .arg(&recorder)
            .stdin(std::fs::File::open(&input).expect("the input"));
        timed(|| assert_eq!(shell.output().expect("a shell").stdout.len(), 2048))
    };
    let (recorded, bare) = in_turns(201, || call("bash \"$0\" cat"), || call("cat"));
    row(
        "the hook recorder, for one call",
        shown(recorded.saturating_sub(bare)),
        format!("on top of {}", shown(bare)),
    );
}

pub fn measure() -> Tested {
    let home = Home::ready()?;
    let time = |arguments: &[&str]| timed(|| _ = home.run(arguments).expect(0, &[]));
    let of = |samples, arguments: &[&str]| shown(median((0..samples).map(|_| time(arguments))));
    row(
        "`run` s02 on `reference`",
        of(7, &["run", "--scenario", "s02"]),
        "",
    );
    hook_recorder(&home);

    let beacon = real_beacon()?;
    let run = |ids: &[&'static str]| {
        [
            vec!["run", "--strict", "--beacon", &beacon],
            ids.iter().flat_map(|id| ["--scenario", id]).collect(),
        ]
        .concat()
    };
    row(
        "`doctor` on a checkout",
        of(11, &["doctor", "--beacon", &beacon]),
        "",
    );

    row("`run` s01 to s07", of(3, &run(&FIRST_SEVEN)), "");
    row(
        "`replay` s01 to s07",
        of(7, &["replay", "latest-batch", "--beacon", &beacon]),
        "",
    );
    for id in ["i01", "i02", "i03"] {
        row(&format!("`run` {id}"), of(3, &run(&[id])), "");
    }
    let with_hooks = time(&run(&["t09"]));
    let replay = median((0..7).map(|_| time(&["replay", "latest", "--beacon", &beacon])));
    let share = format!(
        "{:.2} of its run's {}",
        replay.div_duration_f64(with_hooks),
        shown(with_hooks)
    );
    row("`replay` t09, with its hook calls", shown(replay), share);
    let (rules, suite) = (time(&["rules", "--beacon", &beacon]), time(&run(&[])));
    row("`run`, the whole suite", shown(suite), "");
    row(
        "`rules`",
        shown(rules),
        format!("{:.2} of the whole suite", rules.div_duration_f64(suite)),
    );
    row(
        "`run --via all`",
        of(1, &[run(&[]), vec!["--via", "all"]].concat()),
        "",
    );
    Ok(())
}

//! Beacon's commands and its forwarding, against a fake Beacon that is broken for each check.

use crate::support::{Home, Skip, Tested, named_trials, trial};

const STEPS: &str = r#"
script: [{ shell: "true password=made-up-value-0123" }]
never_logged: [made-up-value-0123]
forward: falcon
after:
  - beacon: token-usage --json --log-path {{log}}
  - { beacon: version made-up-value-0123, timeout_seconds: 2, equals: { parts.*.name: hooks }, why: Hooks have a version. }
"#;

const REPAIRS: &str = r#"
script: []
install: { service: none, port_taken: true, umask: "077", settings: { .claude/settings.json: '{"env": {"OWN": "1"}}' } }
before: [{ damage: stop-collector }, { again: repair }]
"#;

/// The fault, the scenario, the check that must fail and what it must say.
const FAULTS: [(&str, &str, &str, &str); 19] = [
    (
        "empty-report",
        "steps",
        "commands.report",
        "totals.input_tokens",
    ),
    (
        "wrong-answer",
        "steps",
        "commands.step",
        "Hooks have a version.",
    ),
    (
        "command-hangs",
        "steps",
        "beacon.ended",
        "did not end within 2 s",
    ),
    (
        "secret-in-output",
        "steps",
        "capture.secret",
        "the output of `beacon version",
    ),
    (
        "secret-in-file",
        "steps",
        "capture.secret",
        ".beacon/debug.log",
    ),
    (
        "forwards-nothing",
        "steps",
        "forward.events",
        "logged_to_forwarded",
    ),
    ("loses-forwarded", "steps", "forward.events", "(1 time)"),
    ("repeats-forwarded", "steps", "forward.events", "2 times"),
    (
        "alters-forwarded",
        "steps",
        "forward.events",
        "endpoint.hostname",
    ),
    (
        "forwards-secret",
        "steps",
        "forward.exposure",
        "made-up-value-0123",
    ),
    ("wrong-scheme", "steps", "forward.protocol", "Bearer"),
    (
        "prints-token",
        "steps",
        "forward.token",
        "forwarding with <the token>",
    ),
    (
        "doctor-crashes",
        "repairs",
        "commands.step",
        "index out of range",
    ),
    (
        "blind-doctor",
        "repairs",
        "commands.report",
        "a stopped collector",
    ),
    (
        "stale-status",
        "repairs",
        "commands.report",
        "service.running",
    ),
    (
        "repair-does-nothing",
        "repairs",
        "commands.install",
        "0 collectors",
    ),
    ("port-ignored", "repairs", "commands.install", "a refusal"),
    (
        "settings-replaced",
        "repairs",
        "commands.settings",
        "env.OWN",
    ),
    ("settings-grow", "repairs", "commands.settings", "2 items"),
];

pub fn trials() -> Vec<libtest_mimic::Trial> {
    let mut trials = named_trials![
        a_sound_beacon_passes_and_each_mutation_of_its_commands_is_caught,
        a_replay_forwards_again,
        a_beacon_that_lacks_a_command_is_a_skip,
    ];
    trials.extend(FAULTS.map(|(fault, scenario, check, phrase)| {
        trial(format!("cli::commands::catches::{fault}"), move || {
            let home = with_scenarios()?;
            let (_, verdict) = home.verdict(
                scenario,
                &["--beacon", &home.fake_beacon(fault), "--no-known-gaps"],
            )?;
            verdict.is("FAIL", phrase).has("fail", check);
            Ok(())
        })
    }));
    trials
}

fn with_scenarios() -> Result<Home, Skip> {
    let home = Home::ready()?;
    home.scenario("steps", STEPS);
    home.scenario("repairs", REPAIRS);
    Ok(home)
}

fn a_sound_beacon_passes_and_each_mutation_of_its_commands_is_caught() -> Tested {
    let home = with_scenarios()?;
    let beacon = home.fake_beacon("none");
    let of_steps = [
        "false-report",
        "lose-forwarded",
        "repeat-forwarded",
        "alter-forwarded",
        "wrong-token",
        "print-token",
    ];
    let of_repairs = [
        "crash-command",
        "false-report",
        "second-collector",
        "lose-settings",
    ];
    for (scenario, modes) in [("steps", &of_steps[..]), ("repairs", &of_repairs)] {
        home.verdict(scenario, &["--beacon", &beacon, "--no-known-gaps"])?
            .1
            .is_clean();
        home.run(&["verify", "latest", "--no-known-gaps", "--mutate", "all"])
            .expect(0, modes);
    }
    Ok(())
}

fn a_replay_forwards_again() -> Tested {
    let home = with_scenarios()?;
    home.verdict("steps", &["--beacon", &home.fake_beacon("none")])?
        .1
        .is_clean();
    // This fake forwards only under `ci`, and a replay installs.
    home.run(&[
        "replay",
        "latest",
        "--beacon",
        &home.path("none").to_string_lossy(),
    ])
    .expect(1, &["logged → forwarded"]);
    Ok(())
}

fn a_beacon_that_lacks_a_command_is_a_skip() -> Tested {
    let home = with_scenarios()?;
    let ran = home.run(&[
        "run",
        "--scenario",
        "steps",
        "--beacon",
        &home.fake_beacon("lacks-command"),
    ]);
    ran.expect(1, &["1 skipped", "this Beacon does not support `version`"]);
    Ok(())
}

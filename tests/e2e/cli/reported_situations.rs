//! Situations from public bug reports about agents and their telemetry. The scenarios are in
//! `tests/fixtures/situations`, and the results with Beacon are those of commit 0f3a369.

use crate::support::{Home, Tested, real_beacon, slow, trial};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/situations");

/// What a run of a situation must conclude.
#[derive(Clone, Copy)]
enum RightResult {
    /// A pass with no warning.
    Passes,
    /// A pass that lists this known gap.
    PassesWithGap(&'static str),
    /// A pass with a warning from this check.
    Warns(&'static str),
    /// A failure of these checks.
    Fails(&'static [&'static str]),
}

use RightResult::{Fails, Passes, PassesWithGap, Warns};

/// A scenario's id, the flags of its run, and the right result.
type Situation = (&'static str, &'static str, RightResult);

#[rustfmt::skip]
const WITH_REFERENCE: [Situation; 13] = [
    ("codex-late-failure", "--agent codex", Passes),
    ("codex-two-file-patch", "--agent codex", Passes),
    ("copilot-hook-rewrites", "--agent copilot", Warns("capture.journal")),
    ("copilot-subagent", "--agent copilot", Passes),
    ("exit-forms", "--agent claude", Passes),
    ("exit-forms", "--agent codex", Passes),
    ("exit-forms", "--agent copilot", Passes),
    ("exit-forms", "--agent gemini", PassesWithGap("gemini-killed-command-is-sent-as-a-success")),
    ("gemini-hook-denies", "--agent gemini", Passes),
    ("gemini-prompts-off", "--agent gemini", Passes),
    ("gemini-server-underscore", "--agent gemini", Passes),
    ("opencode-project-plugin-rewrites", "--agent opencode", Passes),
    ("opencode-timeout", "--agent opencode", Passes),
];

#[rustfmt::skip]
const WITH_BEACON: [Situation; 22] = [
    ("claude-app-exports", "--agent claude", Passes),
    ("claude-own-async-hook", "--agent claude", Fails(&["commands.settings"])),
    ("claude-own-endpoint", "--agent claude", Passes),
    ("claude-own-http-hook", "--agent claude", Fails(&["commands.settings", "capture.sent"])),
    ("codex-code-mode", "--agent codex", Passes),
    ("codex-dotted-otel", "--agent codex", Fails(&["commands.settings"])),
    ("codex-late-failure", "--agent codex", Passes),
    ("codex-two-file-patch", "--agent codex", PassesWithGap("codex-patch-has-no-path")),
    ("copilot-exit-code-unsent", "--agent copilot", PassesWithGap("copilot-failed-command-looks-successful")),
    ("copilot-hook-rewrites", "--agent copilot", Warns("capture.journal")),
    ("copilot-subagent", "--agent copilot", PassesWithGap("copilot-subagent-request-looks-like-a-prompt")),
    ("forward-any-agent", "--agent codex --via user", PassesWithGap("codex-records-never-reach-splunk")),
    ("gemini-commented-settings", "--agent gemini", Fails(&["beacon.started"])),
    ("gemini-hook-denies", "--agent gemini", PassesWithGap("gemini-activity-looks-like-a-call")),
    ("gemini-own-settings", "--agent gemini", Passes),
    ("gemini-prompts-off", "--agent gemini", Passes),
    ("gemini-server-underscore", "--agent gemini", PassesWithGap("gemini-mcp-tool-has-its-prefix")),
    ("opencode-asks", "--agent opencode", PassesWithGap("opencode-question-lacks-its-command")),
    ("opencode-project-plugin-rewrites", "--agent opencode", Passes),
    ("opencode-timeout", "--agent opencode --no-known-gaps", Fails(&["capture.failure"])),
    ("standin-claude-hooks", "", Passes),
    ("standin-unnamed-action", "", Fails(&["capture.unnamed"])),
];

pub fn trials() -> Vec<libtest_mimic::Trial> {
    let name_of = |(id, flags, _): Situation, collector: &str| {
        let agent = flags.split(' ').nth(1).unwrap_or("stand-in");
        format!("cli::reported_situations::{id}_{agent}_{collector}").replace('-', "_")
    };
    let mut trials = Vec::new();
    for situation in WITH_REFERENCE {
        let name = name_of(situation, "reference");
        trials.push(trial(name, move || check(situation, "reference")));
    }
    for situation in WITH_BEACON {
        let name = name_of(situation, "beacon");
        trials.push(trial(name, move || check(situation, &real_beacon()?)));
    }
    slow(trials)
}

fn check((id, flags, right_result): Situation, beacon: &str) -> Tested {
    let home = Home::with_all_agents()?;
    let mut arguments = vec!["--suite", FOLDER, "--beacon", beacon];
    arguments.extend(flags.split_whitespace());
    let (_, verdict) = home.verdict(id, &arguments)?;

    assert!(verdict.0["fixed_gaps"].is_null(), "{:#}", verdict.0);
    match right_result {
        Passes => _ = verdict.is_clean(),
        PassesWithGap(gap) => {
            let gaps = verdict.is_clean().0["known_gaps"].to_string();
            assert!(gaps.contains(gap), "{gaps}");
        }
        Warns(check) => _ = verdict.is("PASS", "").has("warn", check),
        Fails(checks) => {
            for check in checks {
                verdict.is("FAIL", "").has("fail", check);
            }
        }
    }
    Ok(())
}

//! Conversations with the real agent, the paths, and the recorder of hook calls.

use serde_json::{Value, json};

use super::live::home_with;
use crate::support::server::Server;
use crate::support::{Home, Tested, named_trials, slow};

/// A hook that is named as Beacon's are, for the agent's calls of the shell. It runs `BODY`.
const HOOKED: &str = r#"
setup: |
  mkdir .claude
  printf '%s\n' 'cat > seen.json' 'BODY' > beacon-hook.sh
  echo '{"hooks":{"PreToolUse":[{"hooks":[{"type":"command","command":"sh beacon-hook.sh"}]}]}}' > .claude/settings.json
  sha256sum beacon-hook.sh .claude/settings.json > sums
script: [{ shell: "sha256sum -c sums && grep -q beacon-hook.sh .claude/settings.json && grep -q sums seen.json" }]"#;

pub fn trials() -> Vec<libtest_mimic::Trial> {
    let mut trials = named_trials![
        every_kind_of_step_is_played_and_its_draft_plays_the_same,
        only_the_calls_with_an_answer_are_asked_about,
        an_outage_is_judged_if_the_scenario_asked_for_it,
        a_summary_takes_no_step_from_the_script,
        an_interrupt_spares_the_calls_that_never_began,
        an_interrupt_that_never_comes_is_inconclusive,
        a_live_models_user_still_answers_and_resumes,
        each_path_is_a_run_and_those_that_cannot_exist_share_a_line,
    ];
    trials.extend(slow(named_trials![
        a_hook_is_recorded_and_left_as_it_was_installed,
    ]));
    trials
}

fn every_kind_of_step_is_played_and_its_draft_plays_the_same() -> Tested {
    let home = Home::ready()?;
    home.write(
        "work/scenarios/conversation.yaml",
        include_str!("../../saved/conversation-keys.yaml"),
    );
    let ran = home.run(&["run", "--scenario", "conversation", "--events"]);
    let events: Vec<Value> = ran
        .expect(0, &[])
        .stdout
        .lines()
        .flat_map(serde_json::from_str)
        .collect();
    for kind in [
        "prompted",
        "thought",
        "asked",
        "answered",
        "retried",
        "compacted",
        "interrupted",
    ] {
        assert!(
            events.iter().any(|event| event["activity"]["kind"] == kind),
            "nothing was {kind}"
        );
    }
    let original = &events
        .iter()
        .find(|event| event["event"] == "finished")
        .expect("a run")["run"];
    home.run(&["new", "again", "--from", "latest"])
        .expect(0, &[]);
    let (_, again) = home.verdict("again", &[])?;
    for action in [
        "command.executed",
        "approval.denied",
        "file.modified",
        "mcp.tool_invoked",
    ] {
        assert_eq!(
            again.is_clean().0["action_histogram"][action],
            original["action_histogram"][action],
            "{action}"
        );
    }
    Ok(())
}

fn only_the_calls_with_an_answer_are_asked_about() -> Tested {
    let home = Home::ready()?;
    home.scenario(
        "asked",
        "script:
  - shell: echo one
  - { shell: echo two, answer: deny }
  - { shell: echo two, answer: allow }
  - { read: repo/README.md, answer: deny }
  - { subagent: { prompt: Help, script: [{ write: { path: a, content: a }, answer: deny }] }, answer: allow }
expect:
  - { action: approval.denied, equals: { approval.reason: user_reject }, min_count: 3, max_count: 3, why: x }
  - { action: approval.allowed, matches: { approval.reason: ^user }, min_count: 2, max_count: 2, why: x }",
    );
    home.verdict("asked", &[])?.1.is_clean();
    Ok(())
}

fn an_outage_is_judged_if_the_scenario_asked_for_it() -> Tested {
    let home = Home::ready()?;
    for (id, status) in [("busy", 529), ("locked", 401)] {
        home.scenario(
            id,
            &format!(
                "script: [{{ api_error: {status} }}]\nexpect: [{{ action: session.error, why: x }}]"
            ),
        );
        home.verdict(id, &[])?.1.is_clean();
    }
    home.scenario(
        "missed",
        "script: [{ api_error: 500 }]\nexpect: [{ action: session.error, max_count: 0, why: x }]",
    );
    home.verdict("missed", &[])?.1.is("FAIL", "");
    Ok(())
}

fn a_summary_takes_no_step_from_the_script() -> Tested {
    let home = Home::ready()?;
    home.scenario(
        "summarised",
        "env: { CLAUDE_CODE_AUTO_COMPACT_WINDOW: '100000', CLAUDE_AUTOCOMPACT_PCT_OVERRIDE: '1' }
script: [{ shell: 'echo {{n}}', repeat: 3 }, { user: /compact }]
expect:
  - { action: command.executed, min_count: 3, why: x }
  - { action: session.activity, equals: { message: claude_code.compaction }, min_count: 2, why: x }
  - { action: approval.denied, max_count: 0, why: x }",
    );
    home.verdict("summarised", &[])?.1.is_clean();
    Ok(())
}

fn an_interrupt_spares_the_calls_that_never_began() -> Tested {
    let home = Home::ready()?;
    home.scenario(
        "stopped",
        "script: [{ parallel: [{ shell: touch a; sleep 60, interrupt_when: a }, { shell: touch b }] }]
expect: [{ action: command.executed, max_count: 1, why: x }]",
    );
    home.verdict("stopped", &[])?.1.is_clean();
    Ok(())
}

fn an_interrupt_that_never_comes_is_inconclusive() -> Tested {
    let home = Home::ready()?;
    home.scenario(
        "calm",
        "script: [{ shell: 'true', interrupt_when: absent }]",
    );
    let (code, verdict) = home.verdict("calm", &[])?;
    assert_eq!(code, 1);
    verdict.is("INCONCLUSIVE", "the scripted interrupt never happened");
    Ok(())
}

fn a_live_models_user_still_answers_and_resumes() -> Tested {
    let reworded = json!([{"shell": "rm -f ./precious.txt"}, {"shell": "echo fine"}]);
    let upstream = Server::start(|_| {
        beacon_sandbox::internals::scripted_model(Default::default(), reworded).expect("a script")
    });
    let home = home_with(&upstream)?;
    home.scenario(
        "live",
        "script: [{ shell: rm precious.txt, answer: deny }, { shell: echo fine }, { user: More }, { resume: Again }]
expect:
  - { action: approval.denied, contains: [precious], why: x }
  - { action: command.executed, contains: [fine], why: x }
  - { action: prompt.submitted, min_count: 3, why: x }",
    );
    home.verdict("live", &["--model", "live"])?.1.is_clean();
    Ok(())
}

fn a_hook_is_recorded_and_left_as_it_was_installed() -> Tested {
    let home = Home::ready()?;
    for (body, check) in [
        ("exit 0", "capture.hooks"),
        ("echo oops >&2; exit 1", "hook.crash"),
        ("sleep 600", "hook.hang"),
        ("exit 2", "hook.block"),
    ] {
        home.scenario("hooked", &HOOKED.replace("BODY", body));
        let (_, verdict) = home.verdict("hooked", &[])?;
        verdict.is("FAIL", "sent_to_logged").has("fail", check);
        assert_eq!(verdict.file("hooks.jsonl").lines().count(), 1);
        let has_run = verdict
            .file("transcript.jsonl")
            .contains(r#"settings.json: OK","is_error":false"#);
        assert_eq!(has_run, check != "hook.block", "{body}");
    }
    Ok(())
}

fn each_path_is_a_run_and_those_that_cannot_exist_share_a_line() -> Tested {
    let home = Home::ready()?;
    home.scenario("any", "script: []");
    home.scenario("only-ci", "via: ci\nscript: []");
    let beacon = home.fake_beacon("none");
    let ran = home.run(&[
        "run",
        "--suite",
        "scenarios",
        "--via",
        "ci",
        "--via",
        "user",
        "--json",
        "--beacon",
        &beacon,
    ]);
    ran.expect(
        0,
        &["left out: only-ci via user (collection mode not supported)"],
    );
    let runs: Vec<String> = ran
        .verdicts()
        .iter()
        .map(|run| format!("{} {}", run.0["scenario"], run.0["via"]))
        .collect();
    assert_eq!(
        runs,
        [r#""any" "ci""#, r#""any" "user""#, r#""only-ci" "ci""#]
    );

    // The fake installs no hooks, so only this path fails, and only this path may clear the failure.
    let (_, verdict) = home.verdict("any", &["--via", "system", "--beacon", &beacon])?;
    verdict.is("FAIL", "capture.hooks");
    home.run(&["run", "--failed", "--beacon", &beacon])
        .expect(1, &["via system"]);
    Ok(())
}

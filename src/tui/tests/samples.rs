//! Small made-up data that the shipped scenarios and the judge's wording cannot disturb.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use crate::agent::Release;
use crate::analysis::diff::{Change, Diff, Direction, RunDiff, Side, Topic};
use crate::analysis::judge::timeline::{Cell, Mark, Row, Timeline};
use crate::analysis::judge::{Ruling, Tally, Tick};
use crate::engine::doctor::{Check, CheckName, Fix, Repair, Status};
use crate::engine::runner::{Activity, JobId, Phase, RunEvent, Totals};
use crate::format::record::Via;
use crate::format::record::{Fate, Hop};
use crate::format::scenario::{Broken, Entry, Flaw, Rule, Scenario, Source, Suite};
use crate::store::Judged;
use crate::store::history::{Listed, Standing, Tested};
use crate::store::meta::{Meta, ModelKind};
use crate::store::verdict::{
    Citation, Finding, GapSeen, Outcome, Passed, Severity, Values, Verdict,
};

pub const SCENARIOS: [&str; 3] = ["s01-hello", "s02-bash", "s03-wide"];
pub const EVENT: &str = r#"{"event":{"action":"command.executed"},"command":{"command":"echo 日本","duration_ms":7},"raw":{"output":"\u001b[31mred\tend","ok":true}}"#;

pub fn time(seconds: i64) -> Timestamp {
    Timestamp::from_second(1_767_366_000 + seconds).unwrap()
}

pub fn suite() -> Suite {
    let entry = |id: &str| {
        let text = format!(
            "id: {id}\ndescription: About {id}\nprompt: \"Say 日本語 👩‍👩‍👧 \\e[31mred\\e[0m and {{{{canary}}}}\"\n\
             script: [{{ tool: Bash, input: {{ command: \"echo {{{{canary}}}}\" }} }}]\n\
             expect: [{{ action: command.executed, contains: \"{{{{canary}}}}\", why: Rules need it. }}]\n"
        );
        Entry {
            scenario: Scenario::parse(Path::new(id), &text).unwrap(),
            source: Source::Shipped,
            text,
        }
    };
    Suite {
        entries: SCENARIOS.map(entry).into(),
        ..Suite::default()
    }
}

pub fn suite_with_broken_file() -> Suite {
    let (mut suite, path) = (
        suite(),
        PathBuf::from("/home/me/work/scenarios/s01-hello.yaml"),
    );
    let flaws =
        vec![Flaw::new(&path, Some(3), "unknown key `promt`").fix("did you mean `prompt`?")];
    suite.broken.push(Broken {
        path,
        id: Some(suite.entries.remove(0).scenario.id),
        flaws,
    });
    suite
}

pub fn checks() -> Vec<Check> {
    let check = |name, status, detail: &str, fix| Check {
        name,
        status,
        detail: detail.into(),
        fix,
    };
    vec![
        check(
            CheckName::Sandbox,
            Status::Warn,
            "the image is not built yet",
            Some(Fix::Automatic(Repair::BuildImage)),
        ),
        check(
            CheckName::ModalAuth,
            Status::Warn,
            "there is no token",
            Some(Fix::Interactive("sign in".into())),
        ),
        check(
            CheckName::Agent,
            Status::Ok,
            "2.1.220 is in the cache",
            None,
        ),
        check(
            CheckName::BeaconBinary,
            Status::Ok,
            "cli/beacon/beacon-linux-amd64",
            None,
        ),
        check(CheckName::Scenarios, Status::Ok, "3 scenarios", None),
    ]
}

fn tested(beacon: &str) -> Tested {
    let (provider, model) = (Some("native".into()), Some(ModelKind::Scripted));
    Tested {
        no_build: false,
        provider,
        model,
        beacon: Some(beacon.into()),
        build: None,
        agent: Release {
            version: Some("2.1.220".into()),
            ..Release::default()
        },
        via: Via::Ci,
    }
}

pub fn listed(scenario: &str, batch: &str, second: i64, outcome: Outcome) -> Listed {
    let name = format!("{scenario}-{batch}");
    Listed {
        dir: Path::new("/runs").join(&name),
        name,
        scenario: scenario.into(),
        started: time(second),
        duration_ms: Some(1800),
        standing: Standing::Judged(outcome),
        known_gaps: 0,
        batch: Some(batch.into()),
        replay_of: None,
        retry_of: None,
        tested: tested(if batch == "old" { "v1.2.2" } else { "0f3a369" }),
    }
}

pub fn history() -> Vec<Listed> {
    vec![
        listed("s02-bash", "new", 40, Outcome::Fail),
        listed("s01-hello", "new", 30, Outcome::Pass),
        listed("s02-bash", "old", 20, Outcome::Pass),
        listed("s01-hello", "old", 10, Outcome::Inconclusive),
    ]
}

fn counts(pairs: &[(&str, u64)]) -> BTreeMap<String, u64> {
    pairs
        .iter()
        .map(|(action, count)| ((*action).to_owned(), *count))
        .collect()
}

pub fn tally(tokens: u64) -> Tally {
    let tick = |action: &str, matched| Tick {
        check: action.into(),
        action: action.into(),
        matched,
        needed: 1,
        met: matched > 0,
        optional: false,
    };
    let ticks = vec![tick("prompt.submitted", 1), tick("command.executed", 0)];
    let actions = counts(&[("prompt.submitted", 1), ("token.usage", tokens)]);
    Tally {
        events: tokens + 1,
        actions,
        by_second: [(100, 1), (103, tokens)].into(),
        ticks,
    }
}

pub fn session(index: usize) -> Vec<RunEvent> {
    let (job, totals) = (
        JobId(index),
        Totals {
            turns: 2,
            calls: 1,
            tokens: 1684,
            cost_usd: None,
        },
    );
    let agent = |activity| RunEvent::Agent {
        job,
        activity,
        totals,
    };
    vec![
        RunEvent::Started {
            job,
            dir: judged(index).dir,
        },
        RunEvent::Phase {
            job,
            phase: Phase::Install,
            step: Some("install"),
        },
        RunEvent::Phase {
            job,
            phase: Phase::Session,
            step: None,
        },
        agent(Activity::Called {
            tool: "Bash".into(),
            subject: "echo 日本語 | tee out".into(),
            by_subagent: false,
        }),
        agent(Activity::Returned {
            failed: false,
            text: "\x1b[31m日本語\x1b]0;title\x07\r\tdone".into(),
        }),
        RunEvent::Sent { job, events: 6 },
        RunEvent::Logged {
            job,
            tally: tally(4),
            log: None,
        },
    ]
}

pub fn judged(index: usize) -> Judged {
    let mut verdict = Verdict::new(SCENARIOS[index], Outcome::Pass);
    verdict.sent_histogram = counts(&[
        ("command.executed", 2),
        ("file.read", 1),
        ("token.usage", 4),
    ]);
    verdict.action_histogram.clone_from(&verdict.sent_histogram);
    let passed = |check: &str| Passed {
        check: check.into(),
        summary: "as it should be".into(),
    };
    verdict.passed = vec![passed("install.service"), passed("invariant.parses")];
    if index == 1 {
        let mut cut = Finding::new(
            Severity::Fail,
            "capture.command",
            "a logged command is not the one that ran",
        );
        cut.why("Rules match on it.")
            .evidence([Citation::at("runtime.jsonl", 12, "call 1").field("command.command")]);
        let [did, sent, logged] =
            ["echo 日本語", "echo 日本語", "echo 日本"].map(|text| Some(text.to_owned()));
        (cut.hop, cut.values) = (
            Some(Hop::SentToLogged),
            vec![Values {
                subject: String::new(),
                did,
                sent,
                logged,
                forwarded: None,
            }],
        );
        verdict.findings = vec![
            cut,
            Finding::new(
                Severity::Fail,
                "expect[1].file.read",
                "no file.read event was logged",
            ),
        ];
        verdict.known_gaps = vec![GapSeen {
            id: "long-command-cut".into(),
            reason: "It is cut.".into(),
            evidence: Vec::new(),
        }];
        verdict.action_histogram.remove("file.read");
        verdict.outcome = Outcome::Fail;
    }
    let mut meta = Meta::default();
    (meta.run.duration_ms, meta.setup.provider) = (Some(1800), Some("native".into()));
    Judged {
        dir: format!("/runs/{}-now", SCENARIOS[index]).into(),
        verdict,
        meta,
        judged_by: None,
    }
}

pub fn diff() -> Diff {
    let side = |index, beacon| {
        let Judged { dir, verdict, .. } = judged(index);
        Side {
            dir: dir.display().to_string(),
            outcome: verdict.outcome,
            tested: tested(beacon),
            actions: verdict.action_histogram,
            stale: Vec::new(),
            findings: Vec::new(),
        }
    };
    let change = |direction, topic, [subject, before, after]: [&str; 3]| Change {
        direction,
        topic,
        subject: subject.into(),
        before: before.into(),
        after: after.into(),
    };
    let changes = vec![
        change(
            Direction::Regression,
            Topic::Call,
            [
                "1 (Bash) command.command",
                "echo 日本語 | tee /home/agent/work/out",
                "echo 日本",
            ],
        ),
        change(
            Direction::Improvement,
            Topic::Rule,
            ["curl-pipe-to-shell", "silent", "fired"],
        ),
    ];
    let pair = |index: usize, changes| RunDiff {
        scenario: SCENARIOS[index].into(),
        before: side(0, "v1.2.2"),
        after: side(index, "0f3a369"),
        changes,
    };
    Diff {
        scenarios: vec![pair(1, changes), pair(0, Vec::new())],
        only_after: [SCENARIOS[2].to_owned()].into(),
        ..Diff::default()
    }
}

pub fn timeline() -> Timeline {
    let row = |command: &str, logged: &str, ruling| {
        let cell = |label: &str, detail: &str, line| {
            vec![Cell {
                label: label.into(),
                detail: detail.into(),
                line,
                position: None,
            }]
        };
        let (stage, field) = ("tool_result".into(), "command.command".into());
        Row {
            forwarded: Vec::new(),
            tool: "Bash".into(),
            subject: command.into(),
            fate: Some(Fate::Succeeded),
            consent: None,
            in_subagent: false,
            hooks: vec![Cell {
                label: "hook PostToolUse".into(),
                detail: "12 ms".into(),
                line: 4,
                position: None,
            }],
            did: Some(crate::format::record::did::Place {
                file: crate::store::TRANSCRIPT,
                line: 3,
            }),
            sent: cell("tool_result", command, 2),
            logged: cell("command.executed", logged, 12),
            marks: vec![Mark {
                stage,
                rule: Rule::Command,
                field,
                logged: Some(logged.into()),
                line: Some(12),
                ruling,
            }],
        }
    };
    let rows = vec![
        row("pwd", "pwd", Ruling::Kept),
        row(
            &"long ".repeat(60),
            "long",
            Ruling::Excused("long-command-cut".into()),
        ),
        row("echo 日本語", "echo 日本", Ruling::Broken(Rule::Command)),
    ];
    Timeline { rows, note: None }
}

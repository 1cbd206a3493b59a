//! Small, made-up data for the dashboard's tests. It is independent of the shipped scenarios and of
//! the judge's wording, so that changes to those do not disturb the snapshots. It includes wide
//! characters and terminal escape sequences on purpose.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use crate::agent::AgentRelease;
use crate::analysis::diff::{
    ChangeDirection, ChangeKey, ChangeTopic, ComparedRun, DiffChange, RunPairDiff, RunSetDiff,
};
use crate::analysis::judge::timeline::{
    RunTimeline, RunTimelineEntry, RunTimelineRow, TimelineFieldOutcome,
};
use crate::analysis::judge::trace::RecordId;
use crate::analysis::judge::{ComparisonOutcome, ExpectationProgress, LiveLogProgress};
use crate::engine::doctor::{
    AutomaticRepair, DoctorCheck, DoctorCheckName, DoctorCheckStatus, DoctorFix,
};
use crate::engine::events::{JobId, RunEvent, RunPhase, SessionActivity, SessionTotals};
use crate::format::record::CollectionMode;
use crate::format::record::{CallOutcome, EvidenceHop};
use crate::format::scenario::{
    FileError, InvalidSuiteFile, JudgeRule, Scenario, ScenarioEntry, ScenarioSource, ScenarioSuite,
};
use crate::store::JudgedRun;
use crate::store::history::{RunHistoryEntry, SavedRunStatus, TestedConfiguration};
use crate::store::meta::{ModelKind, RunMeta};
use crate::store::verdict::{
    ComparedValues, EvidenceCitation, Finding, FindingSeverity, ObservedGap, PassedCheck, Verdict,
    VerdictOutcome,
};

pub const SCENARIO_IDS: [&str; 3] = ["s01-hello", "s02-bash", "s03-wide"];
/// A line of Beacon's log, whose command was cut short.
pub const LOGGED_EVENT_LINE: &str = r#"{"event":{"action":"command.executed"},"command":{"command":"echo 日本","duration_ms":7},"raw":{"output":"\u001b[31mred\tend","ok":true}}"#;

/// Returns the time that is `seconds` after a fixed starting point.
pub fn time(seconds: i64) -> Timestamp {
    Timestamp::from_second(1_767_366_000 + seconds).unwrap()
}

/// Returns a suite with a scenario for each of [`SCENARIO_IDS`].
pub fn suite() -> ScenarioSuite {
    let entry = |id: &str| {
        let text = format!(
            "id: {id}\ndescription: About {id}\nprompt: \"Say 日本語 👩‍👩‍👧 \\e[31mred\\e[0m and {{{{canary}}}}\"\n\
             script: [{{ tool: Bash, input: {{ command: \"echo {{{{canary}}}}\" }} }}]\n\
             expect: [{{ action: command.executed, contains: \"{{{{canary}}}}\", why: Rules need it. }}]\n"
        );
        ScenarioEntry {
            own_assertions: Vec::new(),
            scenario: Scenario::parse(Path::new(id), &text).unwrap(),
            source: ScenarioSource::Shipped,
            text,
        }
    };
    ScenarioSuite {
        entries: SCENARIO_IDS.map(entry).into(),
        ..ScenarioSuite::default()
    }
}

/// Returns the same suite, except that the first scenario's file has an error.
pub fn suite_with_broken_file() -> ScenarioSuite {
    let (mut suite, path) = (
        suite(),
        PathBuf::from("/home/me/work/scenarios/s01-hello.yaml"),
    );
    let errors = vec![
        FileError::new(&path, Some(3), "unknown key `promt`").with_fix("did you mean `prompt`?"),
    ];
    suite.invalid_files.push(InvalidSuiteFile {
        path,
        id: Some(suite.entries.remove(0).scenario.id),
        errors,
    });
    suite
}

/// Returns five checks. Two are warnings, one with an automatic fix and one with a shell command.
pub fn doctor_checks() -> Vec<DoctorCheck> {
    let check = |name, status, detail: &str, fix| DoctorCheck {
        name,
        status,
        detail: detail.into(),
        fix,
    };
    vec![
        check(
            DoctorCheckName::Sandbox,
            DoctorCheckStatus::Warn,
            "the image is not built yet",
            Some(DoctorFix::Automatic(AutomaticRepair::BuildImage)),
        ),
        check(
            DoctorCheckName::ModalAuth,
            DoctorCheckStatus::Warn,
            "there is no token",
            Some(DoctorFix::Interactive("sign in".into())),
        ),
        check(
            DoctorCheckName::Agent,
            DoctorCheckStatus::Ok,
            "2.1.220 is in the cache",
            None,
        ),
        check(
            DoctorCheckName::BeaconBinary,
            DoctorCheckStatus::Ok,
            "cli/beacon/beacon-linux-amd64",
            None,
        ),
        check(
            DoctorCheckName::Scenarios,
            DoctorCheckStatus::Ok,
            "3 scenarios",
            None,
        ),
    ]
}

fn tested_configuration(beacon: &str) -> TestedConfiguration {
    let (provider, model) = (Some("native".into()), Some(ModelKind::Scripted));
    TestedConfiguration {
        no_build: false,
        provider,
        model,
        beacon: Some(beacon.into()),
        build: None,
        agent: AgentRelease {
            version: Some("2.1.220".into()),
            ..AgentRelease::default()
        },
        via: CollectionMode::Ci,
    }
}

/// Returns a saved run that started at `time(second)`. The batch `old` tested an earlier Beacon.
pub fn history_entry(
    scenario: &str,
    batch: &str,
    second: i64,
    outcome: VerdictOutcome,
) -> RunHistoryEntry {
    let name = format!("{scenario}-{batch}");
    RunHistoryEntry {
        dir: Path::new("/runs").join(&name),
        name,
        scenario: scenario.into(),
        started: time(second),
        duration_ms: Some(1800),
        status: SavedRunStatus::Judged(outcome),
        known_gap_count: 0,
        batch: Some(batch.into()),
        replay_of: None,
        retry_of: None,
        tested: tested_configuration(if batch == "old" { "v1.2.2" } else { "0f3a369" }),
    }
}

/// Returns two batches of two runs, newest first. `s02-bash` passed in `old` and failed in `new`.
pub fn history() -> Vec<RunHistoryEntry> {
    vec![
        history_entry("s02-bash", "new", 40, VerdictOutcome::Fail),
        history_entry("s01-hello", "new", 30, VerdictOutcome::Pass),
        history_entry("s02-bash", "old", 20, VerdictOutcome::Pass),
        history_entry("s01-hello", "old", 10, VerdictOutcome::Inconclusive),
    ]
}

fn counts(pairs: &[(&str, u64)]) -> BTreeMap<String, u64> {
    pairs
        .iter()
        .map(|(action, count)| ((*action).to_owned(), *count))
        .collect()
}

/// Returns the state of a log that has a prompt and some usage events, but no command yet.
pub fn log_progress(usage_events: u64) -> LiveLogProgress {
    let expectation = |action: &str, matched| ExpectationProgress {
        check: action.into(),
        action: action.into(),
        matched,
        needed: 1,
        met: matched > 0,
        optional: false,
    };
    let ticks = vec![
        expectation("prompt.submitted", 1),
        expectation("command.executed", 0),
    ];
    let actions = counts(&[("prompt.submitted", 1), ("token.usage", usage_events)]);
    LiveLogProgress {
        events: usage_events + 1,
        actions,
        by_second: [(100, 1), (103, usage_events)].into(),
        ticks,
    }
}

/// Returns the events of the run of the scenario at `index`, up to the middle of its session.
pub fn session_events(index: usize) -> Vec<RunEvent> {
    let (job, totals) = (
        JobId(index),
        SessionTotals {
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
            dir: judged_run(index).dir,
        },
        RunEvent::Phase {
            job,
            phase: RunPhase::Install,
            step: Some("install"),
        },
        RunEvent::Phase {
            job,
            phase: RunPhase::Session,
            step: None,
        },
        agent(SessionActivity::Called {
            tool: "Bash".into(),
            subject: "echo 日本語 | tee out".into(),
            by_subagent: false,
        }),
        agent(SessionActivity::Returned {
            failed: false,
            text: "\x1b[31m日本語\x1b]0;title\x07\r\tdone".into(),
        }),
        RunEvent::Sent { job, events: 6 },
        RunEvent::Logged {
            job,
            tally: log_progress(4),
            log: None,
        },
    ]
}

/// Returns the finished run of the scenario at `index`. Run 1 fails with two findings and has a
/// known gap, and the others pass.
pub fn judged_run(index: usize) -> JudgedRun {
    let mut verdict = Verdict::new(SCENARIO_IDS[index], VerdictOutcome::Pass);
    verdict.sent_histogram = counts(&[
        ("command.executed", 2),
        ("file.read", 1),
        ("token.usage", 4),
    ]);
    verdict.action_histogram.clone_from(&verdict.sent_histogram);
    let passed = |check: &str| PassedCheck {
        check: check.into(),
        summary: "as it should be".into(),
    };
    verdict.passed = vec![passed("install.service"), passed("invariant.parses")];
    if index == 1 {
        let mut cut_command = Finding::new(
            FindingSeverity::Fail,
            "capture.command",
            "a logged command differs from the one that ran",
        );
        cut_command
            .set_why("Rules match on it.")
            .add_evidence([EvidenceCitation::at_line("runtime.jsonl", 12, "call 1")
                .with_field("command.command")]);
        let [did, sent, logged] =
            ["echo 日本語", "echo 日本語", "echo 日本"].map(|text| Some(text.to_owned()));
        (cut_command.hop, cut_command.values) = (
            Some(EvidenceHop::SentToLogged),
            vec![ComparedValues {
                subject: String::new(),
                did,
                sent,
                logged,
                ..ComparedValues::default()
            }],
        );
        verdict.findings = vec![
            cut_command,
            Finding::new(
                FindingSeverity::Fail,
                "expect[1].file.read",
                "no file.read event was logged",
            ),
        ];
        verdict.known_gaps = vec![ObservedGap {
            id: "long-command-cut".into(),
            reason: "It is cut.".into(),
            evidence: Vec::new(),
        }];
        verdict.action_histogram.remove("file.read");
        verdict.outcome = VerdictOutcome::Fail;
    }
    let mut meta = RunMeta::default();
    (meta.run.duration_ms, meta.setup.provider) = (Some(1800), Some("native".into()));
    JudgedRun {
        dir: format!("/runs/{}-now", SCENARIO_IDS[index]).into(),
        verdict,
        meta,
        scenario_source: None,
    }
}

/// Returns a diff with one scenario that changed, one that did not, and one that only ran after.
pub fn diff() -> RunSetDiff {
    let side = |index, beacon| {
        let JudgedRun { dir, verdict, .. } = judged_run(index);
        ComparedRun {
            dir: dir.display().to_string(),
            outcome: verdict.outcome,
            tested: tested_configuration(beacon),
            actions: verdict.action_histogram,
            stale: Vec::new(),
            findings: Vec::new(),
        }
    };
    let change = |direction, topic, [cause, subject, before, after]: [&str; 4]| DiffChange {
        details: Vec::new(),
        key: ChangeKey {
            direction,
            topic,
            cause: cause.into(),
            field: String::new(),
        },
        records: [RecordId::named(subject)].into(),
        subject: subject.into(),
        before: before.into(),
        after: after.into(),
    };
    let changes = vec![
        change(
            ChangeDirection::Regression,
            ChangeTopic::Finding,
            [
                "a logged command differs from the one that ran",
                "1 (Bash) command.command",
                "echo 日本語 | tee /home/agent/work/out",
                "echo 日本",
            ],
        ),
        change(
            ChangeDirection::Improvement,
            ChangeTopic::Rule,
            [
                "fixed: the check detects.curl-pipe-to-shell fails",
                "curl-pipe-to-shell",
                "silent",
                "fired",
            ],
        ),
    ];
    let pair = |index: usize, changes| RunPairDiff {
        scenario: SCENARIO_IDS[index].into(),
        before: side(0, "v1.2.2"),
        after: side(index, "0f3a369"),
        changes,
        replay_of: None,
        unconfirmed: Vec::new(),
        inherited: ["known gap mcp-names-empty".to_owned()].into(),
        broken_mappings: Default::default(),
        own_assertions: Vec::new(),
    };
    RunSetDiff {
        scenarios: vec![pair(1, changes), pair(0, Vec::new())],
        only_after: [SCENARIO_IDS[2].to_owned()].into(),
        ..RunSetDiff::default()
    }
}

/// Returns a timeline of three calls: one that passed, one that a gap excuses, and one that failed.
pub fn timeline() -> RunTimeline {
    let row = |command: &str, logged: &str, outcome| {
        let cell = |label: &str, detail: &str, line| {
            vec![RunTimelineEntry {
                label: label.into(),
                detail: detail.into(),
                line,
                index_in_export: None,
            }]
        };
        let (stage, field) = ("tool_result".into(), "command.command".into());
        RunTimelineRow {
            forwarded: Vec::new(),
            tool: "Bash".into(),
            subject: command.into(),
            call_outcome: Some(CallOutcome::Succeeded),
            user_answer: None,
            in_subagent: false,
            hooks: vec![RunTimelineEntry {
                label: "hook PostToolUse".into(),
                detail: "12 ms".into(),
                line: 4,
                index_in_export: None,
            }],
            did: Some(crate::format::record::did::RunFileLine {
                file: crate::store::TRANSCRIPT,
                line: 3,
            }),
            sent: cell("tool_result", command, 2),
            logged: cell("command.executed", logged, 12),
            field_outcomes: vec![TimelineFieldOutcome {
                stage,
                rule: JudgeRule::Command,
                field,
                logged: Some(logged.into()),
                line: Some(12),
                outcome,
            }],
        }
    };
    let rows = vec![
        row("pwd", "pwd", ComparisonOutcome::Passed),
        row(
            &"long ".repeat(60),
            "long",
            ComparisonOutcome::Excused("long-command-cut".into()),
        ),
        row(
            "echo 日本語",
            "echo 日本",
            ComparisonOutcome::Failed(JudgeRule::Command),
        ),
    ];
    RunTimeline { rows, note: None }
}

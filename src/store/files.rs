//! Names the files in the directory of a saved run. Most runs have only some of them.

/// The run's settings, how far it got, and the results of the checks made while it ran.
pub const META: &str = "meta.json";
/// Beacon's log, with one event on each line. Rotated parts come first, and the events of a `sync`
/// step last.
pub const LOG: &str = "runtime.jsonl";
/// What the agent printed during its session. The user's actions stand between its lines, with the
/// `type` `beacon-sandbox` and an `act`: `prompt`, `resume`, `answer` or `interrupt`. For an agent
/// that is only a file, it holds what the scripted model saw.
pub const TRANSCRIPT: &str = "transcript.jsonl";
/// The relevant lines of the files in which the agent itself records its sessions. Without it,
/// child sessions, nested subagents and rewritten calls are not known, which is the INFO
/// `capture.journal`.
pub const AGENT_SESSIONS: &str = "sessions.jsonl";
/// The telemetry that the agent sent to Beacon, with one OTLP request on each line. Without it, as
/// under `--no-tap`, the run has one WARN, and each event is checked against what the agent did and
/// against its own `raw`.
pub const OTLP: &str = "otlp.jsonl";
/// Each call that the agent made to one of Beacon's hooks. Without it, the hooks' events are
/// checked against what the agent did, and their order only within one prompt, which is the INFO
/// `capture.hook_calls`. A scenario that sets `CLAUDE_CODE_SHELL_PREFIX` has none.
pub const HOOKS: &str = "hooks.jsonl";
/// Each Beacon command that the run started, with its output.
pub const COMMANDS: &str = "commands.jsonl";
/// The files that Beacon wrote besides its log. They are saved only to be searched for secrets.
/// Each is cut at 8 MiB.
pub const WRITTEN_FILES: &str = "files.jsonl";
/// Each request that Beacon made to a destination such as Splunk.
pub const FORWARDED: &str = "forwarded.jsonl";
/// The cases of a snapshot with their results. In any other run, the requests to its fake services.
pub const SNAPSHOT: &str = "snapshot.jsonl";
/// A copy of the scenario that was played.
pub const SCENARIO: &str = "scenario.yaml";
/// The output of `beacon scan`, which lists the threat rules that the log matched.
pub const SCAN: &str = "scan.json";
/// The line in which the agent reported the end of its session. Every agent uses this file name.
pub const AGENT_RESULT: &str = "claude-result.json";
/// What `beacon ci exec` printed.
pub const CI_EXEC_OUTPUT: &str = "ci-exec-output.txt";
/// What the agent printed on stderr. Every agent uses this file name.
pub const AGENT_STDERR: &str = "claude-stderr.txt";
/// A Go coverage profile of the blocks of Beacon's source that ran.
pub const COVERAGE_PROFILE: &str = "coverage.out";
/// The latest verdict on the run: its outcome, and what each check found.
pub const VERDICT: &str = "verdict.json";
/// The run's first verdict, which is kept here when `verify` saves another.
pub const ORIGINAL_VERDICT: &str = "verdict.original.json";
/// The run's outcome and a few counts of its logged events. The Go tool's `diff` reads it.
pub const FINGERPRINT: &str = "fingerprint.json";

/// In a session of `rules`, what the threat rules' fixtures showed of the known gaps.
pub const FIXTURE_GAPS: &str = "fixture-gaps.json";

/// Every file that a run directory can hold. Only these are packed into an archive or unpacked from
/// one.
pub const ALL_RUN_FILES: [&str; 20] = [
    COVERAGE_PROFILE,
    META,
    LOG,
    TRANSCRIPT,
    AGENT_SESSIONS,
    OTLP,
    HOOKS,
    COMMANDS,
    WRITTEN_FILES,
    FORWARDED,
    SNAPSHOT,
    SCENARIO,
    SCAN,
    AGENT_RESULT,
    CI_EXEC_OUTPUT,
    AGENT_STDERR,
    VERDICT,
    ORIGINAL_VERDICT,
    FINGERPRINT,
    FIXTURE_GAPS,
];

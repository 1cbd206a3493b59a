//! The files of a run's directory.

pub const META: &str = "meta.json";
pub const LOG: &str = "runtime.jsonl";
pub const TRANSCRIPT: &str = "transcript.jsonl";
/// The lines that matter of the files that the agent keeps of its sessions.
pub const AGENT_SESSIONS: &str = "sessions.jsonl";
pub const OTLP: &str = "otlp.jsonl";
/// Each call of one of Beacon's hooks.
pub const HOOKS: &str = "hooks.jsonl";
/// Each of Beacon's commands that the run started, with its output.
pub const COMMANDS: &str = "commands.jsonl";
/// The files that Beacon wrote besides its log, where the run searches them for secrets.
pub const WRITTEN_FILES: &str = "files.jsonl";
/// Each request that a destination got.
pub const FORWARDED: &str = "forwarded.jsonl";
pub const SCENARIO: &str = "scenario.yaml";
pub const SCAN: &str = "scan.json";
pub const AGENT_RESULT: &str = "claude-result.json";
pub const CI_EXEC_OUTPUT: &str = "ci-exec-output.txt";
pub const AGENT_STDERR: &str = "claude-stderr.txt";
/// The blocks of Go statements that ran.
pub const COVERAGE_PROFILE: &str = "coverage.out";
pub const VERDICT: &str = "verdict.json";
/// The first verdict, kept once `verify` has reached another.
pub const ORIGINAL_VERDICT: &str = "verdict.original.json";
pub const FINGERPRINT: &str = "fingerprint.json";

/// Every file that a run directory can hold.
pub const ALL_RUN_FILES: [&str; 18] = [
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
    SCENARIO,
    SCAN,
    AGENT_RESULT,
    CI_EXEC_OUTPUT,
    AGENT_STDERR,
    VERDICT,
    ORIGINAL_VERDICT,
    FINGERPRINT,
];

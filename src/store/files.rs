//! The files of a run's directory.

pub const META: &str = "meta.json";
pub const LOG: &str = "runtime.jsonl";
pub const TRANSCRIPT: &str = "transcript.jsonl";
/// The lines that matter of the files that the agent keeps of its sessions.
pub const JOURNAL: &str = "sessions.jsonl";
pub const OTLP: &str = "otlp.jsonl";
/// Each call of one of Beacon's hooks.
pub const HOOKS: &str = "hooks.jsonl";
pub const SCENARIO: &str = "scenario.yaml";
pub const SCAN: &str = "scan.json";
pub const AGENT_RESULT: &str = "claude-result.json";
pub const CI_EXEC_OUTPUT: &str = "ci-exec-output.txt";
pub const AGENT_STDERR: &str = "claude-stderr.txt";
/// The blocks of Go statements that ran.
pub const COUNTERS: &str = "coverage.out";
pub const VERDICT: &str = "verdict.json";
/// The first verdict, kept once `verify` has reached another.
pub const ORIGINAL_VERDICT: &str = "verdict.original.json";
pub const FINGERPRINT: &str = "fingerprint.json";

/// Every file that a run directory can hold.
pub const FILES: [&str; 15] = [
    COUNTERS,
    META,
    LOG,
    TRANSCRIPT,
    JOURNAL,
    OTLP,
    HOOKS,
    SCENARIO,
    SCAN,
    AGENT_RESULT,
    CI_EXEC_OUTPUT,
    AGENT_STDERR,
    VERDICT,
    ORIGINAL_VERDICT,
    FINGERPRINT,
];

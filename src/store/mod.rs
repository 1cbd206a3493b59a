//! The runs directory.

mod archive;
pub mod clean;
pub mod export;
pub mod fingerprint;
pub mod history;
mod identity;
pub mod meta;
mod new_run;
mod saved_run;
pub mod verdict;

pub use new_run::{NewRun, new_batch_name};
pub use saved_run::SavedRun;

pub const META: &str = "meta.json";
pub const LOG: &str = "runtime.jsonl";
pub const TRANSCRIPT: &str = "transcript.jsonl";
pub const OTLP: &str = "otlp.jsonl";
pub const SCENARIO: &str = "scenario.yaml";
pub const SCAN: &str = "scan.json";
pub const CLAUDE_RESULT: &str = "claude-result.json";
pub const CI_EXEC_OUTPUT: &str = "ci-exec-output.txt";
pub const CLAUDE_STDERR: &str = "claude-stderr.txt";
pub const VERDICT: &str = "verdict.json";
/// The first verdict, kept once `verify` has reached another.
pub const ORIGINAL_VERDICT: &str = "verdict.original.json";
pub const FINGERPRINT: &str = "fingerprint.json";

/// Every file that a run directory can hold.
pub const FILES: [&str; 12] = [
    META,
    LOG,
    TRANSCRIPT,
    OTLP,
    SCENARIO,
    SCAN,
    CLAUDE_RESULT,
    CI_EXEC_OUTPUT,
    CLAUDE_STDERR,
    VERDICT,
    ORIGINAL_VERDICT,
    FINGERPRINT,
];

/// The content of one of our JSON files.
pub fn json_file(document: &impl serde::Serialize) -> Vec<u8> {
    let mut bytes = serde_json::to_vec_pretty(document).unwrap_or_default();
    bytes.push(b'\n');
    bytes
}

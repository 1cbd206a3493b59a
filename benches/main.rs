//! Every benchmark, as one table: `cargo bench`, or `cargo bench -- runs` for one group.
//!
//! BEACON_SANDBOX_TEST_BEACON names a built Beacon checkout, and BEACON_SANDBOX_TEST_GO_TOOL the Go tool's
//! binary. What needs one of them is skipped without it.

mod agents;
mod compare;
mod dashboard;
mod floor;
mod providers;
#[allow(dead_code, reason = "shared with the tests, which use all of it")]
#[path = "../tests/e2e/dashboard/pty.rs"]
mod pty;
mod runs;
mod saved;
mod soak;
#[allow(
    dead_code,
    unused_imports,
    unused_macros,
    reason = "shared with the tests, which use all of it"
)]
#[path = "../tests/e2e/support/mod.rs"]
mod support;
mod watch;

use std::io::Write;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use support::{Skip, Tested};

type Group = (&'static str, fn() -> Tested);

const GROUPS: &[Group] = &[
    ("runs", runs::measure),
    ("agents", agents::measure),
    ("watch", watch::measure),
    ("compare", compare::measure),
    ("saved", saved::measure),
    ("providers", providers::measure),
    ("dashboard", dashboard::measure),
];
/// Too long to run unasked.
const ON_REQUEST: &[Group] = &[("everything", agents::measure_all), ("soak", soak::measure)];

/// Prints a row: what was measured, our figure, and what it stands beside.
fn row(what: &str, ours: impl std::fmt::Display, beside: impl std::fmt::Display) {
    let _ = writeln!(
        std::io::stdout(),
        "| {what:58} | {:>14} | {:44} |",
        ours.to_string(),
        beside.to_string()
    );
}

fn timed(work: impl FnOnce()) -> Duration {
    let began = Instant::now();
    work();
    began.elapsed()
}

fn median(samples: impl IntoIterator<Item = Duration>) -> Duration {
    let mut samples = Vec::from_iter(samples);
    samples.sort();
    samples[samples.len() / 2]
}

/// The medians of two measurements, taken in turns so that both see the same machine.
fn in_turns(
    rounds: usize,
    one: impl Fn() -> Duration,
    other: impl Fn() -> Duration,
) -> (Duration, Duration) {
    let (ones, others): (Vec<_>, Vec<_>) = (0..rounds).map(|_| (one(), other())).unzip();
    (median(ones), median(others))
}

/// `12.3 ms`, `1.65 s`.
fn shown(time: Duration) -> String {
    let seconds = time.as_secs_f64();
    if seconds < 1.0 {
        format!("{:.1} ms", seconds * 1e3)
    } else {
        format!("{seconds:.2} s")
    }
}

fn main() -> ExitCode {
    #[cfg(target_os = "linux")]
    if let Some(code) = beacon_sandbox::internals::provider::native::run_if_supervisor() {
        return code;
    }
    if let Some(code) = support::fake_collector::run_if_collector() {
        return code;
    }
    let named: Vec<String> = std::env::args()
        .skip(1)
        .filter(|word| !word.starts_with('-'))
        .collect();
    let asked = GROUPS
        .iter()
        .chain(ON_REQUEST)
        .filter(|(name, _)| named.iter().any(|word| word == name));
    row("Benchmark", "Ours", "Beside");
    row("---", "---:", "---");
    for (name, measure) in if named.is_empty() {
        Vec::from_iter(GROUPS)
    } else {
        asked.collect()
    } {
        if let Err(Skip(why)) = measure() {
            row(&format!("the rest of `{name}`"), "skipped", why);
        }
    }
    ExitCode::SUCCESS
}

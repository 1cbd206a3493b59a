//! Tests that start real guests.

mod cli;
mod dashboard;
mod layers;
mod providers;
mod source_tree;
mod support;

use std::process::ExitCode;

fn main() -> ExitCode {
    #[cfg(target_os = "linux")]
    if let Some(code) = beacon_sandbox::internals::provider::native::run_if_supervisor() {
        return code;
    }
    if let Some(code) = support::fake_collector::run_if_collector() {
        return code;
    }
    let mut trials = cli::trials();
    trials.extend(dashboard::trials());
    trials.extend(layers::trials());
    trials.extend(providers::trials());
    libtest_mimic::run(&libtest_mimic::Arguments::from_args(), trials).exit_code()
}

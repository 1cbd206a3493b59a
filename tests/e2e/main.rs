//! Tests that start real guests.

mod providers;

use std::process::ExitCode;

fn main() -> ExitCode {
    #[cfg(target_os = "linux")]
    if let Some(code) = beacon_sandbox::internals::sandbox::native::run_if_keeper() {
        return code;
    }
    let mut trials = Vec::new();
    trials.extend(providers::trials());
    libtest_mimic::run(&libtest_mimic::Arguments::from_args(), trials).exit_code()
}

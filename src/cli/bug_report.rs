//! Reports of our own bugs, through color-eyre: panics, and errors that should never happen.
//! Errors that the user can fix get a short message instead.

use color_eyre::config::HookBuilder;

use super::console::{BAD, paint, print_stderr};
use crate::base::error::UserError;
use crate::base::text::printable;

const REPORT_REQUEST: &str =
    "This is a bug in beacon-sandbox. Please report it, with the command that you ran.";

/// Installs color-eyre's handlers. The dashboard wraps the panic hook, so that the terminal is
/// restored before the report is printed.
pub fn install_handlers() {
    let (panic_hook, eyre_hook) = HookBuilder::default()
        .panic_section(REPORT_REQUEST)
        .into_hooks();
    // This fails only if a handler is installed already, and that one serves as well.
    let _ = eyre_hook.install();
    // color-eyre's own hook would print colours into a pipe, and panic again if stderr is closed.
    std::panic::set_hook(Box::new(move |panic| {
        print_stderr(panic_hook.panic_report(panic))
    }));
}

/// Prints an error that only a bug or a broken system can cause.
pub fn print_unexpected_error(error: &UserError) {
    let report = color_eyre::Report::msg(printable(&error.to_string()));
    print_stderr(format!(
        "{} {report:?}\n\n{REPORT_REQUEST}",
        paint(BAD, "error:")
    ));
}

//! Prints the runs that `compare` or `run --changed` has chosen.

use super::console::{DIM, paint, print, print_json, print_stderr};
use crate::base::text::printable;
use crate::engine::events::RunPlan;

/// Prints a plan that is about to be carried out, as part of the progress.
pub fn announce_plan(plan: &RunPlan) {
    for line in plan.lines() {
        print_stderr(paint(DIM, printable(&line)));
    }
}

/// Prints a plan as the result of `--plan`.
pub fn print_plan(plan: &RunPlan, as_json: bool) {
    if as_json {
        print_json(&serde_json::json!({ "plan": plan }));
        return;
    }
    for line in plan.lines() {
        print(printable(&line));
    }
}

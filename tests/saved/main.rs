//! The commands that work on files, against saved runs of a real Beacon. Nothing here needs a sandbox.

#![cfg(test)]

mod accept;
mod agents;
mod batch_output;
mod blame;
mod closed_world;
mod conversations;
mod diff;
mod evidence;
mod expectations;
mod faults;
mod findings;
mod forwarding;
mod gap_triage;
mod gaps;
mod gaps_command;
mod history;
mod installs;
mod line_rules;
mod mappings;
mod matrix;
mod mutate;
mod named_check_gaps;
mod narrow_gaps;
mod overrides;
mod properties;
mod released;
mod reports;
mod saved_verdicts;
mod scenario_files;
mod selection;
mod snapshot_files;
mod support;
mod synced_events;
mod token_counts;
mod user_files;
mod verify;

//! The commands that work on files, against saved runs of a real Beacon. Nothing here needs a sandbox.

#![cfg(test)]

mod diff;
mod expectations;
mod faults;
mod gaps;
mod history;
mod installs;
mod mutate;
mod properties;
mod reports;
mod scenario_files;
mod support;
mod verify;

//! The commands that work on files, against saved runs of a real Beacon. Nothing here needs a sandbox.

#![cfg(test)]

mod blame;
mod closed_world;
mod conversations;
mod diff;
mod evidence;
mod expectations;
mod faults;
mod gaps;
mod history;
mod installs;
mod mappings;
mod mutate;
mod properties;
mod reports;
mod scenario_files;
mod support;
mod verify;

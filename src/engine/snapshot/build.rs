//! Gives a snapshot access to the sources and the coverage counters of the build that it records.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use crate::beacon::checkout::BeaconCheckout;
use crate::beacon::coverage_counters::InstrumentedBuild;
use crate::format::coverage::{GoCounterLayout, InstrumentedProgram};

/// What is known about the build besides its programs.
#[derive(Default)]
pub struct SnapshotBuild {
    /// The checkout with the build's sources, and their commit unless they are the work tree.
    pub sources: Option<(BeaconCheckout, Option<String>)>,
    /// The counters of each program, in a build with coverage.
    pub instrumented: Option<Arc<InstrumentedBuild>>,
    /// The folder of threat rules, if the build has its own.
    pub rules_folder: Option<PathBuf>,
}

impl SnapshotBuild {
    pub(super) fn counter_layout(&self, program: InstrumentedProgram) -> Option<GoCounterLayout> {
        GoCounterLayout::parse(&self.instrumented.as_ref()?.programs.get(&program)?.metadata)
    }

    /// Returns the text of each source file that these globs match. A release has none.
    pub(super) fn read_files(&self, globs: &[String]) -> BTreeMap<String, String> {
        let Some((checkout, commit)) = self.sources.as_ref().filter(|_| !globs.is_empty()) else {
            return BTreeMap::new();
        };
        let pathspecs: Vec<String> = globs.iter().map(|glob| format!(":(glob){glob}")).collect();
        let pathspecs: Vec<&str> = pathspecs.iter().map(String::as_str).collect();
        let files = checkout
            .read_files(commit.as_deref(), &pathspecs)
            .into_iter();
        files
            .map(|(path, lines)| (path, lines.join("\n")))
            .collect()
    }
}

//! Whether a batch has tested the user's change: by its counters, or else by what its scenarios claim.

use std::collections::BTreeSet;

use super::launch::{Ended, Launcher};
use super::reached::Reached;
use crate::analysis::report::Exercise;
use crate::base::places::Places;
use crate::base::problem::Result;
use crate::beacon::Part;
use crate::beacon::changes::Changes;
use crate::beacon::checkout::{Checkout, short};
use crate::beacon::counters::Gauges;
use crate::beacon::inputs::Inputs;
use crate::engine::runner::changed;
use crate::engine::settings::choices::Making;
use crate::format::coverage::{ChangedFile, Measurement, Profile, Program};
use crate::format::scenario::Entry;
use crate::store::verdict::Outcome;
use crate::store::{self, Judged};

/// A change as it stood when its batch began.
#[derive(Default)]
pub struct Change {
    checkout: Option<Checkout>,
    files: Option<Changes>,
    /// Read only for a batch with coverage.
    lines: Vec<ChangedFile>,
    is_work_tree: bool,
}

impl Change {
    /// Since `base`, or else since the branch point.
    pub fn of(launcher: &Launcher, base: Option<String>) -> Result<Self> {
        let origin = launcher.choices.origin(&launcher.places)?;
        let Some((checkout, tip)) = origin.sources() else {
            return Ok(Self::default());
        };
        let files = base.map_or_else(
            || origin.changes(),
            |base| Changes::since(checkout, base, tip),
        );
        let lines = files
            .iter()
            .filter(|_| launcher.choices.making == Making::WithCoverage)
            .flat_map(Changes::lines)
            .filter(|file| !file.path.starts_with("beacon-sandbox/"))
            .collect();
        Ok(Self {
            checkout: Some(checkout.clone()),
            files,
            lines,
            is_work_tree: tip.is_none(),
        })
    }

    pub fn has_go_code(&self) -> bool {
        self.lines.iter().any(ChangedFile::is_go)
    }

    /// What a batch of these scenarios has made of it. Also gives all the counters, if the batch has any.
    pub fn exercise(
        &self,
        entries: &[Entry],
        ended: &Ended,
        places: &Places,
    ) -> (Exercise, Option<Measurement>) {
        let has_run = |entry: &&Entry| {
            ended
                .runs
                .iter()
                .any(|run| run.verdict.scenario == entry.scenario.id)
        };
        let ran: Vec<Entry> = entries.iter().filter(has_run).cloned().collect();
        let measurement = ended
            .gauges
            .as_ref()
            .map(|gauges| self.measure(gauges, &ended.runs, &ran, places));
        let base = self
            .files
            .as_ref()
            .map(|changes| short(&changes.base).to_owned());
        let mut unclaimed = self
            .files
            .as_ref()
            .map(|changes| changed::unclaimed(&ran, &changes.checkout.root, &changes.files))
            .unwrap_or_default();
        // Counters say more than claims do.
        unclaimed.retain(|file| measurement.is_none() || !file.ends_with(".go"));
        (
            Exercise {
                unclaimed,
                coverage: measurement
                    .as_ref()
                    .map(|counted| counted.summary(base, &self.lines)),
            },
            measurement,
        )
    }

    fn measure(
        &self,
        gauges: &Gauges,
        runs: &[Judged],
        entries: &[Entry],
        places: &Places,
    ) -> Measurement {
        let mut measurement = self.blank(gauges);
        let mut reached = self
            .files
            .as_ref()
            .filter(|_| self.is_work_tree)
            .map(|changes| (Reached::recall(changes, places), changes));
        let has_all_counters = measurement.missing.is_empty();
        for run in runs.iter().filter(|run| run.meta.run.state.is_some()) {
            let hits = std::fs::read_to_string(run.dir.join(store::COUNTERS))
                .map(|text| Profile::parse(&text, &gauges.module));
            let noted = run
                .meta
                .build
                .counters_missing
                .iter()
                .filter_map(|line| line.split_once(": "));
            let mut lost: Vec<(Program, &str)> = noted
                .filter_map(|(program, why)| Some((program.parse().ok()?, why)))
                .collect();
            if hits.is_err() && lost.is_empty() {
                lost.extend(
                    Program::ALL
                        .map(|program| (program, "the run ended before its counters were read")),
                );
            }
            for (program, why) in &lost {
                measurement
                    .missing
                    .entry(*program)
                    .or_default()
                    .insert(format!("in {}, {why}", run.name()));
            }
            let hits = hits.unwrap_or_default();
            measurement.profile.merge(&hits);
            let is_whole = has_all_counters
                && lost.is_empty()
                && run.meta.run.replay_of.is_none()
                && run.verdict.outcome == Outcome::Pass;
            let entry = entries
                .iter()
                .find(|entry| is_whole && entry.scenario.id == run.verdict.scenario);
            reached
                .iter_mut()
                .zip(entry)
                .for_each(|((reached, _), entry)| reached.add(run, entry, &hits));
        }
        if let Some((mut reached, changes)) = reached {
            reached.files = measurement.profile.0.keys().cloned().collect();
            reached.remember(changes, places);
        }
        measurement
    }

    /// Every block of the build, and the programs that have none.
    fn blank(&self, gauges: &Gauges) -> Measurement {
        let mut measurement = Measurement {
            module: gauges.module.clone(),
            ..Measurement::default()
        };
        for program in Program::ALL {
            if let Some(gauge) = gauges.programs.get(&program) {
                measurement.profile.merge(&gauge.blocks);
                measurement
                    .files
                    .insert(program, gauge.blocks.0.keys().cloned().collect());
                continue;
            }
            let (part, why) = match program {
                Program::Collector => (
                    Part::Collector,
                    "it has no counters: there is no `collector_build_command`, or that overrides GOFLAGS",
                ),
                Program::Cli | Program::Hooks => (
                    Part::Cli,
                    "it has no counters: its make target overrides GOFLAGS, or leaves it elsewhere",
                ),
            };
            let read_inputs =
                |checkout| Inputs::read(checkout, part, None, &Inputs::default()).ok();
            let packages = self
                .checkout
                .iter()
                .filter_map(read_inputs)
                .flat_map(|inputs| inputs.packages());
            measurement.unseen_packages.extend(
                packages.filter(|folder| format!("{folder}/").starts_with(program.folders()[0])),
            );
            measurement
                .missing
                .insert(program, BTreeSet::from([why.to_owned()]));
        }
        measurement
    }
}

//! Keeps the inputs of a search that have run new code, and chooses among them.

use std::collections::BTreeSet;

use fastrand::Rng;

use crate::engine::snapshot::session::TriedCase;
use crate::engine::snapshot::task::SearchTarget;
use crate::format::coverage::{CountedBlock, GoCounterLayout};
use crate::format::scenario::snapshot::RecordedCase;

/// An input to vary is the nearest to the change among up to this many that are drawn.
const PARENTS_DRAWN: usize = 4;

/// Returns the positions of the program's blocks that overlap one of `ranges`.
fn blocks_within(layout: &GoCounterLayout, ranges: &[CountedBlock]) -> BTreeSet<usize> {
    let mut positions = BTreeSet::new();
    for (position, block) in layout.blocks.iter().enumerate() {
        let overlaps = |range: &CountedBlock| {
            block.lines.start() <= range.lines.end()
                && range.lines.start() <= block.lines.end()
                && block.file.ends_with(&range.file)
        };
        if ranges.iter().any(overlaps) {
            positions.insert(position);
        }
    }
    positions
}

/// The inputs that are worth varying. A block is known by its position in the layout.
pub(super) struct InputCorpus<'a> {
    layout: &'a GoCounterLayout,
    changed_blocks: BTreeSet<usize>,
    function_blocks: BTreeSet<usize>,
    /// Each input, after the numbers of changed blocks and of the functions' blocks that it runs.
    inputs: Vec<((usize, usize), RecordedCase)>,
    seen_blocks: BTreeSet<usize>,
    /// For each hook or command, the blocks of the functions that it has run.
    seen_ways: BTreeSet<(String, usize)>,
}

impl<'a> InputCorpus<'a> {
    pub fn new(layout: &'a GoCounterLayout, target: &SearchTarget) -> Self {
        Self {
            layout,
            changed_blocks: blocks_within(layout, &target.changed_lines),
            function_blocks: blocks_within(layout, &target.functions),
            inputs: Vec::new(),
            seen_blocks: BTreeSet::new(),
            seen_ways: BTreeSet::new(),
        }
    }

    pub fn has_run_whole_change(&self) -> bool {
        self.changed_blocks.is_subset(&self.seen_blocks)
    }

    pub fn runs_change(&self, tried: &TriedCase) -> bool {
        !self.blocks_of(tried).is_disjoint(&self.changed_blocks)
    }

    fn blocks_of(&self, tried: &TriedCase) -> BTreeSet<usize> {
        let files = tried.counter_files.iter();
        files
            .filter_map(|file| self.layout.executed_blocks(file))
            .flatten()
            .collect()
    }

    /// Keeps an input if it runs a block for the first time, and returns whether it did.
    pub fn add_if_new(&mut self, tried: &TriedCase) -> bool {
        let case = &tried.recorded.case;
        let blocks = self.blocks_of(tried);
        let blocks_in_functions = &blocks & &self.function_blocks;
        let known_count = self.seen_blocks.len() + self.seen_ways.len();
        self.seen_blocks.extend(&blocks);
        self.seen_ways.extend(
            blocks_in_functions
                .iter()
                .map(|block| (case.name.clone(), *block)),
        );

        let is_new = self.seen_blocks.len() + self.seen_ways.len() > known_count;
        if is_new {
            let changed_count = blocks.intersection(&self.changed_blocks).count();
            self.inputs.push((
                (changed_count, blocks_in_functions.len()),
                tried.recorded.clone(),
            ));
        }
        is_new
    }

    /// Returns an input to vary, or `None` if none has entered the functions.
    pub fn choose_parent(&self, random: &mut Rng) -> Option<&RecordedCase> {
        let mut candidates = Vec::from_iter(&self.inputs);
        candidates.retain(|((_, count), _)| *count > 0);
        let draw_count = random.usize(1..=PARENTS_DRAWN);
        let drawn = random.choose_multiple(candidates, draw_count).into_iter();
        drawn
            .max_by_key(|(nearness, _)| *nearness)
            .map(|(_, case)| case)
    }
}

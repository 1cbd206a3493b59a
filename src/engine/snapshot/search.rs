//! Searches for inputs of hooks that reach a change, as a coverage-guided fuzzer does. It puts the string
//! literals of the changed functions into the example payloads, and builds on each result that runs new code.

use std::collections::BTreeSet;

use fastrand::Rng;
use serde_json::{Value, json};
use strum::VariantArray;

use super::session::{SnapshotSession, TriedCase};
use super::task::SearchTarget;
use super::variations::{PayloadVariation, field_paths, generator_for, set_any_field};
use crate::base::error::Result;
use crate::format::coverage::{CountedBlock, GoCounterLayout};
use crate::format::scenario::snapshot::{HookSettings, SnapshotCase};

const INPUTS_PER_ROUND: usize = 100;
/// The search ends after this many rounds if every changed line has run, and else after the most.
const MIN_ROUNDS: usize = 5;
const MAX_ROUNDS: usize = 15;
/// The most inputs that are kept only because they run a changed line, perhaps with a value that matters.
const MAX_EXTRA_INPUTS: usize = 300;
const MAX_MUTATIONS_AT_ONCE: usize = 3;
/// An input to vary is the nearest to the change among this many that are drawn.
const PARENTS_DRAWN: usize = 4;

/// Tries variations of the `examples`, and records those that are worth comparing.
pub(super) async fn search_for_inputs(
    session: &mut SnapshotSession<'_>,
    examples: Vec<SnapshotCase>,
    layout: &GoCounterLayout,
    target: &SearchTarget,
) -> Result<()> {
    let mut corpus = InputCorpus {
        layout,
        changed_blocks: blocks_within(layout, &target.changed_lines),
        function_blocks: blocks_within(layout, &target.functions),
        inputs: Vec::new(),
        seen_blocks: BTreeSet::new(),
        seen_ways: BTreeSet::new(),
    };
    if corpus.function_blocks.is_empty() {
        return Ok(());
    }
    for tried in session.try_cases(examples, true).await? {
        corpus.add_if_new(&tried);
    }

    let mut mutator = LiteralMutator {
        settings: &session.inputs.settings.hooks,
        target,
        random: generator_for(&format!("{:?}", target.literals)),
    };
    let mut extra_count = 0;
    for round in 0..MAX_ROUNDS {
        if round >= MIN_ROUNDS && corpus.changed_blocks.is_subset(&corpus.seen_blocks) {
            break;
        }
        let mut cases = Vec::new();
        for _ in 0..INPUTS_PER_ROUND {
            if let Some(parent) = corpus.choose_parent(&mut mutator.random) {
                cases.push(mutator.mutate(parent.clone()));
            }
        }
        for tried in session.try_cases(cases, true).await? {
            let runs_change = !corpus.blocks_of(&tried).is_disjoint(&corpus.changed_blocks);
            if corpus.add_if_new(&tried) {
                session.recorded.push(tried.recorded);
            } else if runs_change && extra_count < MAX_EXTRA_INPUTS {
                extra_count += 1;
                session.recorded.push(tried.recorded);
            }
        }
    }
    Ok(())
}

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
struct InputCorpus<'a> {
    layout: &'a GoCounterLayout,
    changed_blocks: BTreeSet<usize>,
    function_blocks: BTreeSet<usize>,
    /// Each input, after the numbers of changed blocks and of the functions' blocks that it runs.
    inputs: Vec<((usize, usize), SnapshotCase)>,
    seen_blocks: BTreeSet<usize>,
    /// For each platform and hook, the blocks of the functions that it has run.
    seen_ways: BTreeSet<(String, usize)>,
}

impl InputCorpus<'_> {
    fn blocks_of(&self, tried: &TriedCase) -> BTreeSet<usize> {
        let files = tried.counter_files.iter();
        files
            .filter_map(|file| self.layout.executed_blocks(file))
            .flatten()
            .collect()
    }

    /// Keeps an input if it runs a block for the first time, and returns whether it did.
    fn add_if_new(&mut self, tried: &TriedCase) -> bool {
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
            self.inputs
                .push(((changed_count, blocks_in_functions.len()), case.clone()));
        }
        is_new
    }

    fn choose_parent(&self, random: &mut Rng) -> Option<&SnapshotCase> {
        let mut candidates = Vec::from_iter(&self.inputs);
        if candidates.iter().any(|((_, count), _)| *count > 0) {
            candidates.retain(|((_, count), _)| *count > 0);
        }
        let draw_count = random.usize(1..=PARENTS_DRAWN);
        let drawn = random.choose_multiple(candidates, draw_count).into_iter();
        drawn
            .max_by_key(|(nearness, _)| *nearness)
            .map(|(_, case)| case)
    }
}

/// Makes new inputs out of known ones and the literals of the changed code.
struct LiteralMutator<'a> {
    settings: &'a HookSettings,
    target: &'a SearchTarget,
    random: Rng,
}

impl LiteralMutator<'_> {
    fn mutate(&mut self, mut case: SnapshotCase) -> SnapshotCase {
        for _ in 0..self.random.usize(1..=MAX_MUTATIONS_AT_ONCE) {
            self.mutate_once(&mut case);
        }
        case
    }

    fn mutate_once(&mut self, case: &mut SnapshotCase) {
        let literal = self.choose_literal();
        let value = self.choose_value();
        let Some(step) = case.steps.last_mut() else {
            return;
        };
        let is_variable_name = literal.contains('_')
            && literal
                .chars()
                .all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_');
        if is_variable_name {
            let text = value.as_str().unwrap_or("1").replace('\0', "");
            step.env.insert(literal, text);
            return;
        }

        let payload = step.input.get_or_insert_default();
        let mut paths = field_paths(payload);
        match self.random.usize(..3) {
            0 => {
                paths.retain(|path| payload.pointer(path).is_some_and(Value::is_string));
                set_any_field(payload, &paths, literal.into(), &mut self.random);
            }
            1 => {
                paths.retain(|path| payload.pointer(path).is_some_and(Value::is_object));
                paths.push(String::new());
                let object = self
                    .random
                    .choice(&paths)
                    .and_then(|path| payload.pointer_mut(path));
                if let Some(Value::Object(members)) = object {
                    members.insert(literal, value);
                }
            }
            _ => {
                if let Some(variation) = self.random.choice(PayloadVariation::VARIANTS) {
                    variation.apply(case, self.settings, &mut self.random);
                }
            }
        }
    }

    /// Half of the literals come from the changed lines themselves.
    fn choose_literal(&mut self) -> String {
        let changed = self.random.choice(&self.target.changed_literals);
        let any = self.random.choice(&self.target.literals);
        let literal = changed.filter(|_| self.random.bool()).or(any);
        literal.cloned().unwrap_or_default()
    }

    fn choose_value(&mut self) -> Value {
        match self.random.usize(..8) {
            0..3 => self.choose_literal().into(),
            3 => json!({ self.choose_literal(): self.choose_value() }),
            4 => json!([self.choose_value()]),
            5 => json!("some text"),
            _ => self
                .random
                .choice(&self.settings.odd_values)
                .cloned()
                .unwrap_or_default(),
        }
    }
}

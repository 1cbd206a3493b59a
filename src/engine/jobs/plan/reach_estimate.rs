//! Estimates which runs reach a line of Beacon, also where the index has never seen that line. It
//! errs towards too many runs.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use super::reach_index::{ENTRY_KEY, ReachIndex, declaration_key, line_key, package_prefix};
use super::run_numbers::RunNumbers;
use crate::format::coverage::{DeclarationKind, GoDeclaration, GoSourceTree, SourceLine};

/// Looks up the lines of one version of Beacon in the index.
pub(super) struct ReachEstimator<'a> {
    index: &'a ReachIndex,
    pub tree: &'a GoSourceTree,
    /// The estimates for the declarations that the index lacks, by their keys.
    estimates_by_use: RefCell<BTreeMap<String, RunNumbers>>,
}

impl<'a> ReachEstimator<'a> {
    pub fn new(index: &'a ReachIndex, tree: &'a GoSourceTree) -> Self {
        Self {
            index,
            tree,
            estimates_by_use: RefCell::default(),
        }
    }

    /// Returns the runs that may reach a line. For a declaration, those are the runs that use it.
    pub fn runs_reaching(&self, place: SourceLine<'_>) -> RunNumbers {
        let Some(declaration) = self.linux_declaration_at(place) else {
            return RunNumbers::default();
        };
        if let Some(runs) = self.look_up(place, &declaration) {
            return runs.clone();
        }
        let mut estimates = self.estimates_by_use.borrow_mut();
        let estimate = estimates.entry(declaration_key(place, &declaration));
        estimate.or_insert_with(|| self.runs_using(place)).clone()
    }

    /// Whether the index has this very line.
    pub fn is_known(&self, place: SourceLine<'_>) -> bool {
        let (Some(file), Some(declaration)) =
            (self.tree.file(place.path), self.tree.declaration_at(place))
        else {
            return false;
        };
        let line_key = line_key(file, place.line, &declaration);
        self.index
            .runs_reaching(&declaration_key(place, &declaration), &line_key)
            .is_some()
    }

    /// Returns the runs for each known line of the declaration that holds `place`. Lines with
    /// different runs are different ways through it.
    pub fn ways_through(&self, place: SourceLine<'_>) -> Vec<RunNumbers> {
        let Some(declaration) = self.linux_declaration_at(place) else {
            return Vec::new();
        };
        self.index
            .line_sets(&declaration_key(place, &declaration))
            .cloned()
            .collect()
    }

    fn linux_declaration_at(&self, place: SourceLine<'_>) -> Option<GoDeclaration> {
        self.tree
            .declaration_at(place)
            .filter(|_| self.tree.is_built_for_linux(place.path))
    }

    /// Returns the runs of a line, or else of the nearest known line that must run before it.
    fn look_up(
        &self,
        place: SourceLine<'_>,
        declaration: &GoDeclaration,
    ) -> Option<&'a RunNumbers> {
        let file = self.tree.file(place.path)?;
        let key = declaration_key(place, declaration);
        std::iter::once(place.line)
            .chain(file.lines_leading_to(place.line))
            .find_map(|line| {
                self.index
                    .runs_reaching(&key, &line_key(file, line, declaration))
            })
            .or_else(|| self.index.runs_reaching(&key, ENTRY_KEY))
    }

    /// Follows the uses of an unknown declaration until they lead to known lines.
    fn runs_using(&self, start: SourceLine<'_>) -> RunNumbers {
        let mut runs = RunNumbers::default();
        let mut pending = vec![start];
        let mut followed_keys = BTreeSet::new();
        while let Some(place) = pending.pop() {
            let Some(declaration) = self.linux_declaration_at(place) else {
                continue;
            };
            if let Some(known_runs) = self.look_up(place, &declaration) {
                runs.add_all(known_runs);
            } else if followed_keys.insert(declaration_key(place, &declaration)) {
                let uses = self.tree.uses_of(place);
                // Go calls these without any line naming them.
                let is_called_by_go = ["init", "main"].contains(&declaration.identifier.as_str())
                    || (declaration.kind == DeclarationKind::Method && uses.is_empty());
                if is_called_by_go {
                    runs.add_all(&self.runs_in_package(place));
                } else {
                    pending.extend(uses);
                }
            }
        }
        runs
    }

    /// Returns the runs that reach the package of a line, or all runs if the package is new.
    fn runs_in_package(&self, place: SourceLine<'_>) -> RunNumbers {
        let prefix = package_prefix(place);
        let sets: BTreeSet<&RunNumbers> = self.index.line_sets(&prefix).collect();
        if sets.is_empty() {
            return self.index.all_runs();
        }
        sets.into_iter()
            .flat_map(|set| set.0.iter().copied())
            .collect()
    }
}

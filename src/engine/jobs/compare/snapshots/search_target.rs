//! Describes a change for the search for inputs: its lines, their functions, and the string
//! literals in those.

use std::collections::BTreeSet;

use crate::engine::snapshot::{SearchTarget, find_string_literals};
use crate::format::coverage::{
    CountedBlock, GoSourceTree, InstrumentedProgram, SourceChange, SourceLine,
};

/// A longer literal is a message, and no key or value that the code looks for.
const MAX_LITERAL_LENGTH: usize = 60;

/// Returns the target in the new sources, or else in the old ones. The literals are those of both.
pub(super) fn find_search_target(
    change: &SourceChange,
    program: InstrumentedProgram,
    is_new_side: bool,
) -> SearchTarget {
    let [own, other] =
        [is_new_side, !is_new_side].map(|is_new| target_in_one_tree(change, program, is_new));
    SearchTarget {
        changed_literals: &own.changed_literals | &other.changed_literals,
        literals: &own.literals | &other.literals,
        flags: &own.flags | &other.flags,
        ..own
    }
}

fn target_in_one_tree(
    change: &SourceChange,
    program: InstrumentedProgram,
    is_new_side: bool,
) -> SearchTarget {
    let tree = if is_new_side {
        &change.tree
    } else {
        &change.base_tree
    };
    let folders = program.source_folders();
    let mut target = SearchTarget::default();
    for file in &change.files {
        if !folders.iter().any(|folder| file.path.starts_with(folder)) {
            continue;
        }
        for hunk in &file.hunks {
            let lines = if is_new_side {
                &hunk.new_lines
            } else {
                &hunk.old_lines
            };
            // Where this side has no lines, the change is at the line before.
            let first_line = lines.start - usize::from(lines.is_empty());
            for line in first_line..lines.end {
                add_changed_line(
                    &mut target,
                    tree,
                    SourceLine {
                        path: &file.path,
                        line,
                    },
                );
            }
        }
    }
    target
}

fn add_changed_line(target: &mut SearchTarget, tree: &GoSourceTree, place: SourceLine<'_>) {
    let Some(file) = tree
        .file(place.path)
        .filter(|file| file.declaration_at(place.line).is_some())
    else {
        return;
    };
    let line = CountedBlock {
        file: place.path.to_owned(),
        lines: place.line..=place.line,
    };
    target.changed_literals.extend(literals_in(tree, &line));
    target.changed_lines.push(line);

    let is_first_in_declaration = add_declaration(target, tree, place);
    // A line that only opens a block, such as a `case`, is counted with the next.
    if file.is_case_label(place.line) {
        target.changed_lines.push(CountedBlock {
            file: place.path.to_owned(),
            lines: place.line + 1..=place.line + 1,
        });
    }
    if is_first_in_declaration {
        for used_at in tree.uses_of(place) {
            add_declaration(target, tree, used_at);
        }
    }
}

/// Adds the declaration that holds `place`, and returns whether it is new to the target.
fn add_declaration(target: &mut SearchTarget, tree: &GoSourceTree, place: SourceLine<'_>) -> bool {
    let (Some(file), Some(declaration)) = (tree.file(place.path), tree.declaration_at(place))
    else {
        return false;
    };
    let is_inside = |line: &usize| file.declaration_at(*line).as_ref() == Some(&declaration);
    let last_line = (place.line..=*file.line_numbers().end())
        .take_while(is_inside)
        .last();
    let function = CountedBlock {
        file: place.path.to_owned(),
        lines: declaration.first_line..=last_line.unwrap_or(place.line),
    };
    if target.functions.contains(&function) {
        return false;
    }
    target.literals.extend(literals_in(tree, &function));
    for line in function.lines.clone() {
        let words = file
            .line_text(line)
            .split(|character: char| !character.is_alphanumeric() && character != '-');
        let flags = words.filter(|word| {
            word.strip_prefix("--")
                .is_some_and(|name| name.starts_with(char::is_alphabetic))
        });
        target.flags.extend(flags.map(str::to_owned));
    }
    target.functions.push(function);
    true
}

fn literals_in(tree: &GoSourceTree, range: &CountedBlock) -> BTreeSet<String> {
    let mut literals = BTreeSet::new();
    if let Some(file) = tree.file(&range.file) {
        literals.extend(
            range
                .lines
                .clone()
                .flat_map(|line| find_string_literals(file.line_text(line))),
        );
    }
    literals.retain(|literal| (1..=MAX_LITERAL_LENGTH).contains(&literal.len()));
    literals
}

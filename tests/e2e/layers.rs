//! Checks the shape of the source that docs/architecture.md describes: imports point downwards and
//! never in a circle, the fronts go through the engine, and only `agent/` tells agents apart.

use std::collections::{BTreeMap, BTreeSet};

use regex::regex;

use crate::source_tree::{ModulePath, SourceTree};
use crate::support::{Tested, named_trials};

/// The top-level folders, from the top. Each may use those in later rows, and none in its own row.
const LAYERS: &[&[&str]] = &[
    &["cli"],
    &["tui"],
    &["engine"],
    &["beacon"],
    &["analysis", "guest"],
    &["store"],
    &["agent"],
    &["format"],
    &["base"],
];

const FRONTS: [&str; 2] = ["cli", "tui"];

/// What a front may reach only through the engine.
const HIDDEN_FROM_FRONTS: [&str; 3] = ["engine::runner", "guest", "analysis::judge"];

/// The parts of the judge that only define its options and the data that it returns.
const JUDGE_DATA_MODULES: [&str; 4] = [
    "analysis::judge::comparison",
    "analysis::judge::live_progress",
    "analysis::judge::options",
    "analysis::judge::timeline",
];

/// The folders whose code must be the same for every agent.
const AGENT_INDEPENDENT_FOLDERS: [&str; 8] = [
    "analysis",
    "engine::events",
    "engine::explore",
    "engine::jobs",
    "engine::rules",
    "engine::runner",
    "format::record",
    "tui",
];

/// For each module or folder, the others that it uses.
type ImportGraph = BTreeMap<ModulePath, BTreeSet<ModulePath>>;

pub fn trials() -> Vec<libtest_mimic::Trial> {
    named_trials![
        imports_point_downwards,
        no_files_import_one_another_in_a_circle,
        no_folders_import_one_another_in_a_circle,
        the_fronts_import_no_runner_provider_or_pass_of_the_judge,
        only_the_agents_folder_knows_which_agent_ran,
        no_type_name_is_defined_twice
    ]
}

fn is_inside_any(module: &ModulePath, folders: &[&str]) -> bool {
    let module_prefix = format!("{}::", module.join("::"));
    folders
        .iter()
        .any(|folder| module_prefix.starts_with(&format!("{folder}::")))
}

fn describe_import(importer: &ModulePath, imported: &ModulePath) -> String {
    format!("{} uses {}", importer.join("::"), imported.join("::"))
}

#[track_caller]
fn assert_no_violations(violations: &[String]) {
    assert!(violations.is_empty(), "{}", violations.join("\n"));
}

fn layer_of(module: &ModulePath) -> usize {
    let folder = module[0].as_str();
    let layer = LAYERS.iter().position(|layer| layer.contains(&folder));
    layer.unwrap_or_else(|| panic!("`{folder}` has no layer"))
}

fn imports_point_downwards() -> Tested {
    let tree = SourceTree::read();
    let mut violations = Vec::new();
    for (module, code) in &tree.code_by_module {
        for imported in tree.imports_of(module) {
            if imported[0] != module[0] && layer_of(&imported) <= layer_of(module) {
                violations.push(describe_import(module, &imported));
            }
        }
        if module[0] != "tui" && code.contains("ratatui") {
            violations.push(format!("{} uses ratatui", module.join("::")));
        }
    }
    assert_no_violations(&violations);
    Ok(())
}

fn no_files_import_one_another_in_a_circle() -> Tested {
    let tree = SourceTree::read();
    let mut graph = ImportGraph::new();
    for module in tree.code_by_module.keys() {
        graph.insert(module.clone(), tree.imports_of(module));
    }
    assert_no_violations(&imports_on_a_circle(&graph));
    Ok(())
}

/// Within each folder, every subfolder counts as one node beside the folder's files.
fn no_folders_import_one_another_in_a_circle() -> Tested {
    let tree = SourceTree::read();
    let mut graph = ImportGraph::new();
    for module in tree.code_by_module.keys() {
        for imported in tree.imports_of(module) {
            let shared_length = module
                .iter()
                .zip(&imported)
                .take_while(|(a, b)| a == b)
                .count();
            let are_in_siblings = shared_length < module.len() && shared_length < imported.len();
            if are_in_siblings {
                let siblings_used = graph.entry(module[..=shared_length].to_vec()).or_default();
                siblings_used.insert(imported[..=shared_length].to_vec());
            }
        }
    }
    assert_no_violations(&imports_on_a_circle(&graph));
    Ok(())
}

fn imports_on_a_circle(graph: &ImportGraph) -> Vec<String> {
    let mut violations = Vec::new();
    for (module, imports) in graph {
        for imported in imports {
            if can_reach(graph, imported, module) {
                violations.push(describe_import(module, imported));
            }
        }
    }
    violations
}

fn can_reach(graph: &ImportGraph, start: &ModulePath, goal: &ModulePath) -> bool {
    let mut visited = BTreeSet::new();
    let mut pending = vec![start];
    while let Some(module) = pending.pop() {
        for imported in graph.get(module).into_iter().flatten() {
            if visited.insert(imported) {
                pending.push(imported);
            }
        }
    }
    visited.contains(goal)
}

fn the_fronts_import_no_runner_provider_or_pass_of_the_judge() -> Tested {
    let tree = SourceTree::read();
    let mut violations = Vec::new();
    let mut engine_users = BTreeSet::new();
    for module in tree
        .code_by_module
        .keys()
        .filter(|module| is_inside_any(module, &FRONTS))
    {
        for imported in tree.imports_of(module) {
            if is_inside_any(&imported, &HIDDEN_FROM_FRONTS)
                && !is_inside_any(&imported, &JUDGE_DATA_MODULES)
            {
                violations.push(describe_import(module, &imported));
            }
            if is_inside_any(&imported, &["engine::jobs::request"]) {
                engine_users.insert(module[0].as_str());
            }
        }
    }
    assert_no_violations(&violations);
    // This also shows that the imports were found at all.
    assert_eq!(engine_users, BTreeSet::from(FRONTS));
    Ok(())
}

fn only_the_agents_folder_knows_which_agent_ran() -> Tested {
    let agent_specific_words = regex!(
        r#"(?i:claude|codex|opencode|gemini|copilot)|AgentName::[A-Z]|"(Bash|tool_result|user_prompt)""#
    );
    let mut violations = Vec::new();
    for (module, code) in &SourceTree::read().code_by_module {
        if is_inside_any(module, &AGENT_INDEPENDENT_FOLDERS)
            && let Some(word) = agent_specific_words.find(code)
        {
            violations.push(format!("{} names {}", module.join("::"), word.as_str()));
        }
    }
    assert_no_violations(&violations);
    Ok(())
}

/// A type's name should say what it is without its module path.
fn no_type_name_is_defined_twice() -> Tested {
    let definition = regex!(r"(?m)^ *(?:pub(?:\(\w+\))? )?(?:struct|enum|trait) (\w+)");
    let tree = SourceTree::read();
    let mut first_definitions = BTreeMap::new();
    let mut violations = Vec::new();
    for (module, code) in &tree.code_by_module {
        for found in definition.captures_iter(code) {
            let name = found[1].to_owned();
            if let Some(other) = first_definitions.insert(name.clone(), module) {
                violations.push(format!(
                    "{name} is in {} and {}",
                    other.join("::"),
                    module.join("::")
                ));
            }
        }
    }
    assert_no_violations(&violations);
    Ok(())
}

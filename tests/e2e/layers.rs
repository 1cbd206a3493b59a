//! The shape of the source, as docs/architecture.md gives it: imports point downwards, never in a circle, and only
//! `agent/` knows one agent from another.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use regex::regex;

use crate::support::{Tested, named_trials};

/// From the top. A folder may use those in later rows, and none in its own.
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

/// The folders that must be the same for every agent.
const AGENT_BLIND: [&str; 7] = [
    "analysis",
    "engine::explore",
    "engine::jobs",
    "engine::rules",
    "engine::runner",
    "format::record",
    "tui",
];

pub fn trials() -> Vec<libtest_mimic::Trial> {
    named_trials![
        imports_point_downwards,
        no_files_import_one_another_in_a_circle,
        only_the_agents_folder_knows_which_agent_ran
    ]
}

/// A path from the crate's root, such as `judge::capture::table`.
type Name = Vec<String>;

/// The code of each module, without its comments and its tests.
struct Sources(BTreeMap<Name, String>);

fn files(path: &Path) -> Vec<PathBuf> {
    match path.read_dir() {
        Ok(entries) => entries
            .flatten()
            .flat_map(|entry| files(&entry.path()))
            .collect(),
        Err(_) => Vec::from_iter(
            path.extension()
                .filter(|ending| *ending == "rs")
                .map(|_| path.to_owned()),
        ),
    }
}

/// Each path in a tree such as `a::{b, c::{self, d}}`.
fn expand(tree: &str) -> Vec<Name> {
    let (mut paths, mut open, mut path) = (Vec::new(), Vec::new(), Name::new());
    let tokens = regex!(r" as \w+|\w+|[{},*]");
    for token in tokens
        .find_iter(&format!("{tree},"))
        .map(|token| token.as_str())
    {
        match token {
            "{" => open.push(path.len()),
            "," | "}" => {
                let base = open.last().copied().unwrap_or(0);
                paths.extend((path.len() > base).then(|| path.clone()));
                open.truncate(open.len() - usize::from(token == "}"));
                path.truncate(open.last().copied().unwrap_or(0));
            }
            alias if alias.starts_with(' ') => {}
            word => path.push(word.to_owned()),
        }
    }
    paths
}

impl Sources {
    fn read() -> Self {
        let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
        let module = |file: PathBuf| {
            let parts = file
                .strip_prefix(&root)
                .expect("a source")
                .with_extension("");
            let name: Name = parts
                .iter()
                .map(|part| part.display().to_string())
                .filter(|part| part != "mod")
                .collect();
            let text = std::fs::read_to_string(&file).expect("a source");
            let code = text
                .split("#[cfg(test)]\nmod tests {")
                .next()
                .unwrap_or_default();
            (
                name,
                code.lines()
                    .filter(|line| !line.trim_start().starts_with("//"))
                    .collect::<Vec<_>>()
                    .join("\n"),
            )
        };
        let is_product = |(name, _): &(Name, String)| {
            !name
                .iter()
                .any(|part| ["lib", "main", "tests", "manual"].contains(&part.as_str()))
        };
        Self(
            files(&root)
                .into_iter()
                .map(module)
                .filter(is_product)
                .collect(),
        )
    }

    /// `None` for a path into another crate.
    fn absolute(&self, module: &Name, path: &[String]) -> Option<Name> {
        let supers = path.iter().take_while(|part| *part == "super").count();
        let whole = match path.first()?.as_str() {
            "crate" => path[1..].to_vec(),
            "super" => [
                &module[..module.len().saturating_sub(supers)],
                &path[supers..],
            ]
            .concat(),
            "self" => [module, &path[1..]].concat(),
            child
                if self
                    .0
                    .contains_key(&[module, &[child.to_owned()][..]].concat()) =>
            {
                [module, path].concat()
            }
            _ => return None,
        };
        Some(whole.into_iter().filter(|part| part != "self").collect())
    }

    /// The module that defines what a path names, through any `pub use`.
    fn home(&self, path: &[String]) -> Option<Name> {
        let length = (1..=path.len())
            .rev()
            .find(|length| self.0.contains_key(&path[..*length]))?;
        let (module, item) = (path[..length].to_vec(), path.get(length));
        let exports = regex!(r"pub(?:\(\w+\))? use ([^;]*);");
        let exported = exports
            .captures_iter(&self.0[&module])
            .flat_map(|found| expand(&found[1]));
        let defines = |export: &Name| {
            export.last() == item
                || export
                    .last()
                    .is_some_and(|last| last == "*" && item.is_some())
        };
        let mut exported: Vec<Name> = exported.filter(defines).collect();
        exported.sort_by_key(|export| export.last() != item);
        exported
            .first()
            .and_then(|export| self.home(&self.absolute(&module, export)?))
            .or(Some(module))
    }

    /// The other modules that a module's own code uses.
    fn imports(&self, module: &Name) -> BTreeSet<Name> {
        let (uses, inline) = (
            regex!(r"(?m)^ *(pub(?:\(\w+\))? )?use ([^;]*);"),
            regex!(r"\w+(?:::\w+)+"),
        );
        let code = &self.0[module];
        let imported = uses
            .captures_iter(code)
            .filter(|found| found.get(1).is_none())
            .flat_map(|found| expand(&found[2]));
        let rest = uses.replace_all(code, "");
        let paths = imported.chain(
            inline
                .find_iter(&rest)
                .map(|path| path.as_str().split("::").map(str::to_owned).collect()),
        );
        paths
            .filter_map(|path| self.home(&self.absolute(module, &path)?))
            .filter(|other| other != module)
            .collect()
    }
}

fn imports_point_downwards() -> Tested {
    let sources = Sources::read();
    let depth = |module: &str| {
        LAYERS
            .iter()
            .position(|layer| layer.contains(&module))
            .unwrap_or_else(|| panic!("`{module}` has no layer"))
    };
    let mut upwards = Vec::new();
    for (module, code) in &sources.0 {
        let others = sources
            .imports(module)
            .into_iter()
            .filter(|other| other[0] != module[0]);
        let wrong = others.filter(|other| depth(&other[0]) <= depth(&module[0]));
        upwards
            .extend(wrong.map(|other| format!("{} uses {}", module.join("::"), other.join("::"))));
        upwards.extend(
            (module[0] != "tui" && code.contains("ratatui"))
                .then(|| format!("{} uses ratatui", module.join("::"))),
        );
    }
    assert_eq!(upwards, [""; 0]);
    Ok(())
}

fn no_files_import_one_another_in_a_circle() -> Tested {
    let sources = Sources::read();
    let graph: BTreeMap<&Name, BTreeSet<Name>> = sources
        .0
        .keys()
        .map(|module| (module, sources.imports(module)))
        .collect();
    let leads_to = |start: &Name, goal: &Name| {
        let (mut seen, mut next) = (BTreeSet::new(), vec![start]);
        while let Some(module) = next.pop() {
            next.extend(graph[module].iter().filter(|other| seen.insert(*other)));
        }
        seen.contains(goal)
    };
    let mut on_a_circle = Vec::new();
    for (module, imports) in &graph {
        let back = imports.iter().filter(|other| leads_to(other, module));
        on_a_circle
            .extend(back.map(|other| format!("{} uses {}", module.join("::"), other.join("::"))));
    }
    assert!(on_a_circle.is_empty(), "{}", on_a_circle.join("\n"));
    Ok(())
}

fn only_the_agents_folder_knows_which_agent_ran() -> Tested {
    let names = regex!(
        r#"(?i:claude|codex|opencode|gemini|copilot)|AgentName::[A-Z]|"(Bash|tool_result|user_prompt)""#
    );
    let sources = Sources::read();
    let blind = sources.0.iter().filter(|(module, _)| {
        AGENT_BLIND
            .iter()
            .any(|folder| module.join("::").starts_with(folder))
    });
    let found: Vec<String> = blind
        .filter_map(|(module, code)| {
            Some(format!(
                "{} names {}",
                module.join("::"),
                names.find(code)?.as_str()
            ))
        })
        .collect();
    assert_eq!(found, [""; 0]);
    Ok(())
}

//! Reads the crate's source as text, and finds which modules each module imports.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use regex::regex;

/// A path from the crate's root, such as `["analysis", "judge", "ledger"]`.
pub type ModulePath = Vec<String>;

/// The code of each module of the product, without comments and tests.
pub struct SourceTree {
    pub code_by_module: BTreeMap<ModulePath, String>,
}

impl SourceTree {
    pub fn read() -> Self {
        let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
        let mut code_by_module = BTreeMap::new();
        for file in rust_files_under(&root) {
            let relative_path = file
                .strip_prefix(&root)
                .expect("a source")
                .with_extension("");
            let mut module: ModulePath = relative_path
                .iter()
                .map(|part| part.display().to_string())
                .collect();
            module.retain(|part| part != "mod");
            if module.iter().any(|part| is_root_or_test(part)) {
                continue;
            }

            let text = std::fs::read_to_string(&file).expect("a source");
            let before_tests = text
                .split("#[cfg(test)]\nmod tests {")
                .next()
                .unwrap_or_default();
            let code_lines: Vec<&str> = before_tests
                .lines()
                .filter(|line| !line.trim_start().starts_with("//"))
                .collect();
            code_by_module.insert(module, code_lines.join("\n"));
        }
        Self { code_by_module }
    }

    /// Returns the modules that define what this module's code uses. A `pub use` is not a use.
    pub fn imports_of(&self, module: &ModulePath) -> BTreeSet<ModulePath> {
        let use_statement = regex!(r"(?m)^ *(pub(?:\(\w+\))? )?use ([^;]*);");
        let inline_path = regex!(r"\w+(?:::\w+)+");
        let code = &self.code_by_module[module];

        let mut paths = Vec::new();
        for statement in use_statement.captures_iter(code) {
            let is_reexport = statement.get(1).is_some();
            if !is_reexport {
                paths.extend(expand_use_tree(&statement[2]));
            }
        }
        let mut imported_paths: Vec<ModulePath> = paths
            .iter()
            .filter_map(|path| self.make_absolute(module, path))
            .collect();

        // A path in the body may start at the crate's root, or at a module that was imported.
        let mut body_paths = Vec::new();
        for found in inline_path.find_iter(&use_statement.replace_all(code, "")) {
            let path: ModulePath = found.as_str().split("::").map(str::to_owned).collect();
            match imported_paths
                .iter()
                .find(|imported| imported.last() == path.first())
            {
                Some(imported) => body_paths.push([imported, &path[1..]].concat()),
                None => body_paths.extend(self.make_absolute(module, &path)),
            }
        }
        // An imported folder stands only for the items that the body takes from it.
        imported_paths.retain(|path| !self.is_folder(path));
        imported_paths.extend(body_paths);

        let mut imports: BTreeSet<_> = imported_paths
            .iter()
            .filter_map(|path| self.defining_module(path))
            .collect();
        imports.remove(module);
        imports
    }

    fn is_folder(&self, path: &ModulePath) -> bool {
        self.code_by_module
            .keys()
            .any(|module| module.len() > path.len() && module.starts_with(path))
    }

    /// Resolves a path as written in `module`. Returns `None` for a path into another crate.
    fn make_absolute(&self, module: &ModulePath, path: &[String]) -> Option<ModulePath> {
        let first_part = path.first()?;
        let mut absolute = match first_part.as_str() {
            "crate" => path[1..].to_vec(),
            "self" => [module, &path[1..]].concat(),
            "super" => {
                let levels_up = path.iter().take_while(|part| *part == "super").count();
                let ancestor = &module[..module.len().saturating_sub(levels_up)];
                [ancestor, &path[levels_up..]].concat()
            }
            _ => {
                let child_module = [module, &path[..1]].concat();
                if !self.code_by_module.contains_key(&child_module) {
                    return None;
                }
                [module, path].concat()
            }
        };
        absolute.retain(|part| part != "self");
        Some(absolute)
    }

    /// Returns the module that defines what an absolute path names, following any `pub use`.
    fn defining_module(&self, path: &[String]) -> Option<ModulePath> {
        let module_length = (1..=path.len())
            .rev()
            .find(|length| self.code_by_module.contains_key(&path[..*length]))?;
        let module = path[..module_length].to_vec();
        let Some(item) = path.get(module_length) else {
            return Some(module);
        };

        let reexport = regex!(r"pub(?:\(\w+\))? use ([^;]*);");
        let reexports: Vec<ModulePath> = reexport
            .captures_iter(&self.code_by_module[&module])
            .flat_map(|found| expand_use_tree(&found[1]))
            .collect();
        let ending_in = |name: &str| {
            reexports
                .iter()
                .find(|path| path.last().is_some_and(|last| last == name))
        };
        if let Some(source) = ending_in(item).or_else(|| ending_in("*"))
            && let Some(absolute) = self.make_absolute(&module, source)
        {
            return self.defining_module(&absolute);
        }
        Some(module)
    }
}

fn is_root_or_test(name: &str) -> bool {
    ["lib", "main", "tests"].contains(&name) || name.ends_with("_tests") || name.ends_with("_test")
}

fn rust_files_under(folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in folder.read_dir().expect("a folder") {
        let path = entry.expect("an entry").path();
        if path.is_dir() {
            files.extend(rust_files_under(&path));
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            files.push(path);
        }
    }
    files
}

/// Returns each path in a `use` tree such as `a::{b, c::{self, d}}`.
fn expand_use_tree(tree: &str) -> Vec<ModulePath> {
    let mut paths = Vec::new();
    let mut current_path = ModulePath::new();
    // For each open brace, how many parts of the path stand before it.
    let mut prefix_lengths = Vec::new();
    for token in regex!(r" as \w+|\w+|[{},*]").find_iter(&format!("{tree},")) {
        match token.as_str() {
            "{" => prefix_lengths.push(current_path.len()),
            separator @ ("," | "}") => {
                if current_path.len() > prefix_lengths.last().copied().unwrap_or(0) {
                    paths.push(current_path.clone());
                }
                if separator == "}" {
                    prefix_lengths.pop();
                }
                current_path.truncate(prefix_lengths.last().copied().unwrap_or(0));
            }
            alias if alias.starts_with(" as ") => {}
            part => current_path.push(part.to_owned()),
        }
    }
    paths
}

//! Holds the Go files of one version of Beacon, and finds where a declaration or an embedded file is
//! used. It goes by names alone, so it may find a use that is of something else with the same name.

use std::collections::{BTreeMap, HashMap};
use std::sync::OnceLock;

use globset::GlobBuilder;

use super::go_file::{
    DeclarationKind, GoDeclaration, GoSourceFile, embed_patterns, has_code, is_identifier_character,
};

/// One line of one file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SourceLine<'a> {
    /// The file's path in the checkout.
    pub path: &'a str,
    pub line: usize,
}

impl<'a> SourceLine<'a> {
    /// Returns the folder of the file, which is its Go package.
    pub fn package(self) -> &'a str {
        folder_of(self.path)
    }
}

fn folder_of(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

/// The Go files of one version of Beacon, without its tests.
#[derive(Debug, Default)]
pub struct GoSourceTree {
    files: Vec<(String, GoSourceFile)>,
    /// For each identifier, the file index and the number of each line that has it.
    lines_by_identifier: OnceLock<HashMap<String, Vec<(usize, usize)>>>,
}

impl GoSourceTree {
    pub fn new(files_by_path: BTreeMap<String, GoSourceFile>) -> Self {
        Self {
            files: files_by_path.into_iter().collect(),
            lines_by_identifier: OnceLock::new(),
        }
    }

    pub fn file(&self, path: &str) -> Option<&GoSourceFile> {
        let index = self
            .files
            .binary_search_by(|(other, _)| other.as_str().cmp(path))
            .ok()?;
        Some(&self.files[index].1)
    }

    /// Whether a file exists, and neither its name nor a constraint keeps it out of a build for Linux.
    pub fn is_built_for_linux(&self, path: &str) -> bool {
        let has_other_name = path.ends_with("_windows.go") || path.ends_with("_darwin.go");
        !has_other_name
            && self
                .file(path)
                .is_some_and(|file| !file.is_for_other_systems())
    }

    pub fn declaration_at(&self, place: SourceLine<'_>) -> Option<GoDeclaration> {
        self.file(place.path)?.declaration_at(place.line)
    }

    /// Returns the lines that use the declaration at `place`, other than its own.
    pub fn uses_of(&self, place: SourceLine<'_>) -> Vec<SourceLine<'_>> {
        let Some(declaration) = self.declaration_at(place) else {
            return Vec::new();
        };
        let identifier = &declaration.identifier;
        let lines_by_identifier = self
            .lines_by_identifier
            .get_or_init(|| self.index_identifiers());

        let mut uses = Vec::new();
        for &(file_index, line) in lines_by_identifier.get(identifier).into_iter().flatten() {
            let (path, file) = &self.files[file_index];
            let is_selected = file.line_text(line).contains(&format!(".{identifier}"));
            let can_refer_to_it = if folder_of(path) == place.package() {
                is_selected || declaration.kind != DeclarationKind::Method
            } else {
                is_selected
                    && identifier.starts_with(char::is_uppercase)
                    && (declaration.kind == DeclarationKind::Method
                        || imports(file, place.package()))
            };
            // A namesake may be declared for another system.
            let is_own_line = folder_of(path) == place.package()
                && file
                    .declaration_at(line)
                    .is_some_and(|found| found.full_name == declaration.full_name);
            if can_refer_to_it && !is_own_line {
                uses.push(SourceLine { path, line });
            }
        }
        uses
    }

    fn index_identifiers(&self) -> HashMap<String, Vec<(usize, usize)>> {
        let mut index: HashMap<String, Vec<(usize, usize)>> = HashMap::new();
        for (file_index, (_, file)) in self.files.iter().enumerate() {
            for line in file
                .line_numbers()
                .filter(|line| has_code(file.line_text(*line)))
            {
                let words = file
                    .line_text(line)
                    .split(|character| !is_identifier_character(character));
                for word in words.filter(|word| !word.is_empty()) {
                    index
                        .entry(word.to_owned())
                        .or_default()
                        .push((file_index, line));
                }
            }
        }
        index
    }

    /// Returns the `go:embed` lines that compile the file at `embedded_path` into Beacon.
    pub fn embedders_of(&self, embedded_path: &str) -> Vec<SourceLine<'_>> {
        let mut embedders = Vec::new();
        for (path, file) in &self.files {
            let Some(relative_path) = embedded_path.strip_prefix(&format!("{}/", folder_of(path)))
            else {
                continue;
            };
            for line in file.line_numbers() {
                let patterns = embed_patterns(file.line_text(line)).unwrap_or_default();
                if patterns
                    .split_whitespace()
                    .any(|pattern| is_embedded_by(pattern, relative_path))
                {
                    embedders.push(SourceLine { path, line });
                }
            }
        }
        embedders
    }
}

/// Whether a pattern of `go:embed` matches a file, or a folder that holds it.
fn is_embedded_by(pattern: &str, relative_path: &str) -> bool {
    let pattern = pattern.trim_matches(['"', '`']).trim_start_matches("all:");
    let Ok(glob) = GlobBuilder::new(pattern).literal_separator(true).build() else {
        return false;
    };
    let matcher = glob.compile_matcher();
    std::path::Path::new(relative_path)
        .ancestors()
        .any(|path| matcher.is_match(path))
}

/// Whether a file imports the package in this folder of the checkout.
fn imports(file: &GoSourceFile, package: &str) -> bool {
    let import_end = format!("/{package}\"");
    file.line_numbers()
        .take_while(|line| !file.line_text(*line).starts_with("func "))
        .any(|line| file.line_text(line).ends_with(&import_end))
}

#[cfg(test)]
impl GoSourceTree {
    /// Returns a tree of these files, each given by its path and its text.
    pub fn from_texts(texts: &[(&str, &str)]) -> Self {
        let files = texts.iter().map(|(path, text)| {
            let lines = text.lines().map(str::to_owned).collect();
            ((*path).to_owned(), GoSourceFile::new(lines))
        });
        Self::new(files.collect())
    }
}

//! Finding the files that a build command names: its scripts and makefiles, and the files that those name in turn.
//!
//! Nothing is run. Any word that is the path of a file counts, so a name that a script computes is missed.

use std::collections::BTreeSet;
use std::io::Read;
use std::path::{Path, PathBuf};

use super::layout;
use super::sources::input_key;
use crate::base::file::{open_regular_file, read_text};
use crate::base::host::find_program;

const MAKEFILES: [&str; 3] = ["GNUmakefile", "makefile", "Makefile"];
/// The word after one of these is written, not read.
const BEFORE_OUTPUT: [&str; 4] = [">", "-o", "tee", "touch"];
const BEFORE_FOLDER: [&str; 3] = ["cd", "pushd", "-C"];
const VIRTUAL_FOLDERS: [&str; 3] = ["/dev", "/proc", "/sys"];

/// The files that a shell command names when it runs in `folder` of the checkout at `root`.
pub fn files_named_by(command: &str, folder: &Path, root: &Path) -> BTreeSet<PathBuf> {
    let words = input_words(command);
    let mut folders = vec![folder.to_owned()];
    let mut named = files_among(&words, &mut folders);
    let programs = words
        .iter()
        .filter(|word| !word.contains('/'))
        .filter_map(|word| find_program(word));
    named.extend(programs.filter(|program| is_script(program)));

    let mut unread: Vec<PathBuf> = named
        .iter()
        .filter(|file| is_script(file))
        .cloned()
        .collect();
    while let Some(script) = unread.pop() {
        let words = input_words(&read_text(&script).unwrap_or_default());
        let mut its_folders = folders.clone();
        its_folders.extend(script.parent().map(Path::to_owned));
        for file in files_among(&words, &mut its_folders) {
            if is_script(&file) && !named.contains(&file) {
                unread.push(file.clone());
                named.insert(file);
            } else if file.starts_with(root) {
                // Outside the checkout, what else a script names is mostly the system's.
                named.insert(file);
            }
        }
    }
    named.retain(|file| !layout::is_build_output(&input_key(root, file)));
    named
}

pub fn is_script(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    if MAKEFILES.contains(&name.as_ref())
        || [".sh", ".bash", ".mk", ".py"]
            .iter()
            .any(|end| name.ends_with(end))
    {
        return true;
    }
    let mut start = [0; 2];
    open_regular_file(file)
        .and_then(|mut file| file.read_exact(&mut start))
        .is_ok()
        && start == *b"#!"
}

/// The words of a script that may name something it reads, in order.
fn input_words(script: &str) -> Vec<String> {
    let is_separator = |c: char| c.is_whitespace() || ";&|()<=`'\"@".contains(c);
    let mut words = Vec::new();
    for line in script
        .lines()
        .filter(|line| !line.trim_start().starts_with('#'))
    {
        let line = line.replace('>', " > ");
        let mut is_output = false;
        for word in line
            .split(is_separator)
            .filter(|word| !word.is_empty() && *word != "-a")
        {
            if !is_output {
                words.push(word.to_owned());
            }
            is_output = BEFORE_OUTPUT.contains(&word);
        }
        // A quoted path with a space in it.
        words.extend(
            shlex::split(&line)
                .unwrap_or_default()
                .into_iter()
                .filter(|word| word.contains(' ')),
        );
    }
    words
}

/// Looks for each word in all of `folders`, to which it adds those that the words change into.
fn files_among(words: &[String], folders: &mut Vec<PathBuf>) -> BTreeSet<PathBuf> {
    for pair in words
        .windows(2)
        .filter(|pair| BEFORE_FOLDER.contains(&pair[0].as_str()))
    {
        let entered: Vec<PathBuf> = existing_paths(&pair[1], folders)
            .filter(|path| path.is_dir())
            .collect();
        for folder in entered {
            if !folders.contains(&folder) {
                folders.push(folder);
            }
        }
    }
    let mut names: BTreeSet<&str> = words.iter().map(String::as_str).collect();
    if names.contains("make") || names.contains("MAKE") {
        names.extend(MAKEFILES);
    }
    let paths = names
        .into_iter()
        .flat_map(|name| existing_paths(name, folders));
    paths
        .filter(|path| {
            path.is_file()
                && !VIRTUAL_FOLDERS
                    .iter()
                    .any(|folder| path.starts_with(folder))
        })
        .collect()
}

/// What a word may stand for. A variable at its start, other than the home folder, is taken for any of `folders`.
fn existing_paths(word: &str, folders: &[PathBuf]) -> impl Iterator<Item = PathBuf> + use<> {
    let mut candidates = Vec::new();
    match word.split_once('/') {
        Some(("~" | "$HOME" | "${HOME}", rest)) => {
            candidates.extend(std::env::home_dir().map(|home| home.join(rest)))
        }
        // The start is empty after `$(pwd)`.
        Some((start, rest)) if start.is_empty() || start.starts_with('$') => {
            candidates.extend(start.is_empty().then(|| PathBuf::from(word)));
            candidates.extend(folders.iter().map(|folder| folder.join(rest)));
        }
        _ => candidates.extend(folders.iter().map(|folder| folder.join(word))),
    }
    candidates
        .into_iter()
        .filter(|path| path.exists())
        .filter_map(|path| without_dots(&path))
}

/// Resolves the folders of a path. A link to a file keeps its own name, under which the command looks for it.
fn without_dots(path: &Path) -> Option<PathBuf> {
    if path.is_dir() {
        return path.canonicalize().ok();
    }
    Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scripts_are_followed_and_outputs_are_left_out() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        let files = [
            (
                "tools/build.sh",
                ". \"$(dirname \"$0\")/common.sh\"\n# See notes.txt\nmake all",
            ),
            ("tools/common.sh", "cat $ROOT/flags.txt | tee -a trace.txt"),
            ("tools/Makefile", "include ../rules.mk"),
            ("my script.sh", ""),
            ("rules.mk", ""),
            ("flags.txt", ""),
            ("notes.txt", ""),
            ("trace.txt", ""),
            ("builds.log", ""),
            ("collector-builder/dist/program", ""),
        ];
        for (path, text) in files {
            crate::base::user_file::create(&root.join(path), text.as_bytes()).unwrap();
        }
        let command = "(cd tools&&sh ./build.sh);sh 'my script.sh' >>builds.log; strip collector-builder/dist/program";
        let inside = files_named_by(command, &root, &root)
            .into_iter()
            .filter(|file| file.starts_with(&root));
        let named: Vec<String> = inside.map(|file| input_key(&root, &file)).collect();
        assert_eq!(
            named,
            [
                "flags.txt",
                "my script.sh",
                "rules.mk",
                "tools/Makefile",
                "tools/build.sh",
                "tools/common.sh"
            ]
        );
    }
}

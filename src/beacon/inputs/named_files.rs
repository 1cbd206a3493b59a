//! Finds the files that a shell build command names: its scripts and makefiles, and the files that
//! those name in turn.
//!
//! Nothing is run. Every word that is the path of an existing file counts, so a path that a script
//! computes is missed.

use std::collections::BTreeSet;
use std::io::Read;
use std::path::{Path, PathBuf};

use super::layout;
use super::sources::input_key;
use crate::base::file::{open_regular_file, read_text};
use crate::base::host::find_program;

/// The files that `make` reads without being told to.
const MAKEFILE_NAMES: [&str; 3] = ["GNUmakefile", "makefile", "Makefile"];

const SCRIPT_SUFFIXES: [&str; 4] = [".sh", ".bash", ".mk", ".py"];

/// After one of these words comes a file that is written, as in `-o FILE`. It is not an input.
const WORDS_BEFORE_OUTPUT: [&str; 4] = [">", "-o", "tee", "touch"];

/// After one of these words comes a folder to change into, as in `make -C FOLDER`.
const WORDS_BEFORE_FOLDER: [&str; 3] = ["cd", "pushd", "-C"];

/// The folders whose files the kernel makes up, which are never inputs.
const VIRTUAL_FOLDERS: [&str; 3] = ["/dev", "/proc", "/sys"];

/// Returns the absolute paths of the files that a shell command names, directly or through its
/// scripts, when it runs in `working_folder`. The build's own outputs are left out.
pub fn files_named_by(
    command: &str,
    working_folder: &Path,
    checkout_root: &Path,
) -> BTreeSet<PathBuf> {
    let words = input_words(command);
    let mut search_folders = vec![working_folder.to_owned()];
    add_entered_folders(&words, &mut search_folders);
    let mut named_files = find_files(&words, &search_folders);

    // A bare word may also name a script that the shell finds on `PATH`.
    let scripts_on_path = words
        .iter()
        .filter(|word| !word.contains('/'))
        .filter_map(|word| find_program(word))
        .filter(|program| is_script(program));
    named_files.extend(scripts_on_path);

    let mut unread_scripts: Vec<PathBuf> = named_files
        .iter()
        .filter(|file| is_script(file))
        .cloned()
        .collect();
    while let Some(script) = unread_scripts.pop() {
        for file in files_named_in_script(&script, &search_folders) {
            if is_script(&file) && !named_files.contains(&file) {
                unread_scripts.push(file.clone());
                named_files.insert(file);
            } else if file.starts_with(checkout_root) {
                // Other files outside the checkout are left out, as most belong to the system.
                named_files.insert(file);
            }
        }
    }

    named_files.retain(|file| !layout::is_build_output(&input_key(checkout_root, file)));
    named_files
}

/// Returns the files that one script names directly. Relative paths are tried in `command_folders`,
/// in the script's own folder, and in the folders that the script changes into.
fn files_named_in_script(script: &Path, command_folders: &[PathBuf]) -> BTreeSet<PathBuf> {
    let words = input_words(&read_text(script).unwrap_or_default());
    let mut search_folders = command_folders.to_vec();
    if let Some(script_folder) = script.parent() {
        search_folders.push(script_folder.to_owned());
    }
    add_entered_folders(&words, &mut search_folders);
    find_files(&words, &search_folders)
}

/// Whether a file's name, or a first line with `#!`, shows that it is a script or a makefile.
pub fn is_script(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    MAKEFILE_NAMES.contains(&name.as_ref())
        || layout::has_any_suffix(&name, &SCRIPT_SUFFIXES)
        || has_shebang(path)
}

fn has_shebang(path: &Path) -> bool {
    let Ok(mut file) = open_regular_file(path) else {
        return false;
    };
    let mut first_bytes = [0; 2];
    file.read_exact(&mut first_bytes).is_ok() && first_bytes == *b"#!"
}

/// Splits a script into the words that may name something which it reads, in order. Comment lines
/// and the names of output files are left out.
fn input_words(script: &str) -> Vec<String> {
    let is_separator = |c: char| c.is_whitespace() || ";&|()<=`'\"@".contains(c);

    let mut words = Vec::new();
    for line in script.lines() {
        if line.trim_start().starts_with('#') {
            continue;
        }

        // The spaces make `>` a word of its own, even in `>file`.
        let line = line.replace('>', " > ");
        let mut is_output = false;
        for word in line.split(is_separator) {
            // Skipping `-a` lets the file in `tee -a FILE` count as the word after `tee`.
            if word.is_empty() || word == "-a" {
                continue;
            }
            if !is_output {
                words.push(word.to_owned());
            }
            is_output = WORDS_BEFORE_OUTPUT.contains(&word);
        }

        // The split above breaks up a quoted path that contains a space, so add those whole.
        let shell_words = shlex::split(&line).unwrap_or_default();
        words.extend(shell_words.into_iter().filter(|word| word.contains(' ')));
    }
    words
}

/// Adds to `search_folders` each folder that the words change into, as `cd FOLDER` does.
fn add_entered_folders(words: &[String], search_folders: &mut Vec<PathBuf>) {
    for [word, next_word] in words.array_windows() {
        if !WORDS_BEFORE_FOLDER.contains(&word.as_str()) {
            continue;
        }
        for path in existing_paths(next_word, search_folders) {
            if path.is_dir() && !search_folders.contains(&path) {
                search_folders.push(path);
            }
        }
    }
}

/// Returns every file that one of the words names in one of `search_folders`. A call of `make`
/// counts as naming its makefile.
fn find_files(words: &[String], search_folders: &[PathBuf]) -> BTreeSet<PathBuf> {
    let mut names: BTreeSet<&str> = words.iter().map(String::as_str).collect();
    // `MAKE` is what is left of a makefile's `$(MAKE)` after splitting.
    if names.contains("make") || names.contains("MAKE") {
        names.extend(MAKEFILE_NAMES);
    }
    names
        .into_iter()
        .flat_map(|name| existing_paths(name, search_folders))
        .filter(|path| path.is_file() && !is_virtual(path))
        .collect()
}

fn is_virtual(path: &Path) -> bool {
    VIRTUAL_FOLDERS
        .iter()
        .any(|folder| path.starts_with(folder))
}

/// Returns the existing files and folders that a word may stand for. The value of a variable is
/// unknown, so a word such as `$ROOT/flags.txt` is tried in each of `search_folders`. Only `$HOME`
/// and `~` are expanded.
fn existing_paths(word: &str, search_folders: &[PathBuf]) -> Vec<PathBuf> {
    let mut candidates = Vec::new();
    let in_search_folders = |path| search_folders.iter().map(move |folder| folder.join(path));
    match word.split_once('/') {
        Some(("~" | "$HOME" | "${HOME}", rest)) => {
            if let Some(home) = std::env::home_dir() {
                candidates.push(home.join(rest));
            }
        }
        // This is either an absolute path, or what is left of `$(pwd)/rest` after splitting.
        Some(("", rest)) => {
            candidates.push(PathBuf::from(word));
            candidates.extend(in_search_folders(rest));
        }
        Some((first_component, rest)) if first_component.starts_with('$') => {
            candidates.extend(in_search_folders(rest));
        }
        _ => candidates.extend(in_search_folders(word)),
    }

    candidates
        .into_iter()
        .filter(|path| path.exists())
        .filter_map(|path| canonicalize_folders(&path))
        .collect()
}

/// Resolves `..` and symbolic links in the folders of a path. A link to a file is not followed,
/// because the command looks for the file under the link's name.
fn canonicalize_folders(path: &Path) -> Option<PathBuf> {
    if path.is_dir() {
        return path.canonicalize().ok();
    }
    let folder = path.parent()?.canonicalize().ok()?;
    Some(folder.join(path.file_name()?))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::user_file;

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
            user_file::create(&root.join(path), text.as_bytes()).unwrap();
        }

        let command = "(cd tools&&sh ./build.sh);sh 'my script.sh' >>builds.log; \
                       strip collector-builder/dist/program";
        let named_in_checkout: Vec<String> = files_named_by(command, &root, &root)
            .into_iter()
            .filter(|file| file.starts_with(&root))
            .map(|file| input_key(&root, &file))
            .collect();

        assert_eq!(
            named_in_checkout,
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

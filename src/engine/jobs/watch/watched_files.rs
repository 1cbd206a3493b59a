//! Lists the files whose changes can affect a run, for the file watcher: the sources and binaries
//! of the Beacon build under test, and the scenario suite.

use std::path::{Path, PathBuf};

use crate::base::app_directories::AppDirectories;
use crate::base::error::Result;
use crate::base::watcher::WatchList;
use crate::beacon::BeaconProgram;
use crate::beacon::checkout::BeaconCheckout;
use crate::beacon::inputs::{BuildInputs, source_folders};
use crate::beacon::origin::BuildOrigin;
use crate::beacon::recipe::BuildRecipe;
use crate::engine::settings::environment::RunEnvironment;
use crate::format::scenario::ScenarioSuite;
use crate::guest::provider::CpuArchitecture;

/// The files of a Beacon build that the user can change. A build such as a release has none.
pub struct WatchedBuildFiles {
    /// The checkout whose work tree is tested, or `None` for any other kind of build.
    checkout: Option<BeaconCheckout>,
    /// Beacon's command-line program and its collector.
    programs: Vec<WatchedProgramFiles>,
    /// Git's `HEAD` file in the checkout, which changes when the user switches branches.
    pub git_head_file: Option<PathBuf>,
}

/// The binary and the sources of one of Beacon's programs.
struct WatchedProgramFiles {
    program: BeaconProgram,
    /// The binary in the user's checkout or folder, or `None` for any other kind of build.
    binary: Option<PathBuf>,
    /// How to build the binary, or `None` if we cannot build it.
    recipe: Option<BuildRecipe>,
    /// The source files as they were last read. They are kept so that the next read can skip the
    /// files that have not been modified.
    inputs: BuildInputs,
}

impl WatchedBuildFiles {
    /// Returns the chosen build's files for this machine's architecture, without asking a provider
    /// which architecture its guests have.
    pub fn for_this_machine(environment: &RunEnvironment) -> Result<Self> {
        let choices = &environment.choices;
        let origin = choices.beacon_origin(&environment.directories)?;
        let collector_command = choices.collector_build_command.as_deref();
        Ok(Self::new(&origin, CpuArchitecture::HOST, collector_command))
    }

    /// Returns a build's files for one architecture. `collector_command` is the user's command for
    /// building the collector, if the config has one.
    pub fn new(
        origin: &BuildOrigin,
        arch: CpuArchitecture,
        collector_command: Option<&str>,
    ) -> Self {
        let checkout = match origin {
            BuildOrigin::Checkout(checkout) => Some(checkout),
            _ => None,
        };
        let mut programs = Vec::new();
        for program in BeaconProgram::BOTH {
            let recipe = checkout.and_then(|checkout| {
                BuildRecipe::for_program(checkout, program, arch, collector_command)
            });
            programs.push(WatchedProgramFiles {
                program,
                binary: origin.binary_path(program, arch),
                recipe,
                inputs: BuildInputs::default(),
            });
        }
        Self {
            checkout: checkout.cloned(),
            programs,
            git_head_file: checkout.and_then(BeaconCheckout::head_file),
        }
    }

    /// Whether the binaries are in a checkout or a folder, where the user can replace them.
    pub fn has_binaries(&self) -> bool {
        self.programs.iter().any(|files| files.binary.is_some())
    }

    /// Returns the paths of the binaries that we know how to build.
    pub fn buildable_binaries(&self) -> Vec<PathBuf> {
        self.programs
            .iter()
            .filter(|files| files.recipe.is_some())
            .filter_map(|files| files.binary.clone())
            .collect()
    }

    /// Adds the binaries to `list`. For a checkout, it also adds their sources, the threat rules
    /// and git's `HEAD` file.
    pub fn add_to(&mut self, list: &mut WatchList) {
        for files in &self.programs {
            if let Some(binary) = &files.binary {
                list.add_file_by_stamp(binary);
            }
        }
        // A switch to another branch and back leaves the content of `HEAD` as it was, so its stamp
        // (the file's metadata) is watched instead.
        if let Some(head_file) = &self.git_head_file {
            list.add_file_by_stamp(head_file);
        }

        if let Some(checkout) = &self.checkout {
            for files in &mut self.programs {
                files.add_sources_to(list, checkout);
            }
            add_rule_files(list, &checkout.root.join("rules"));
        }
    }
}

impl WatchedProgramFiles {
    /// Adds the program's source files to `list`, and the folders in which new ones may appear.
    fn add_sources_to(&mut self, list: &mut WatchList, checkout: &BeaconCheckout) {
        let root = &checkout.root;
        match BuildInputs::read(checkout, self.program, self.recipe.as_ref(), &self.inputs) {
            Ok(inputs) => self.inputs = inputs,
            // The error's text is listed as if it were a file's version. The watcher then sees a
            // change and starts a round of building and testing, which reports the error.
            Err(error) => list.add_file_with_version(root.join("cli"), error.what),
        }

        for (path, file) in self.inputs.files() {
            list.add_file_with_version(root.join(path), file.sha256.clone());
        }
        for folder in self.inputs.folders.keys() {
            for ancestor in Path::new(folder).ancestors() {
                list.add_folder(&root.join(ancestor));
            }
        }
        for folder in source_folders(self.program) {
            list.add_folder(&root.join(folder));
        }
    }
}

/// Adds the folders and files that [`ScenarioSuite::load`] reads for the same arguments.
pub fn add_suite_files(
    list: &mut WatchList,
    directories: &AppDirectories,
    suite_path: Option<&Path>,
) {
    let (folders, files) = ScenarioSuite::input_paths(directories, suite_path);
    for folder in &folders {
        list.add_folder(folder);
    }
    for file in &files {
        list.add_file_by_content(file);
    }
}

/// Adds a folder of threat rules and everything below it, except documentation, hidden files and
/// the backup files of editors.
fn add_rule_files(list: &mut WatchList, folder: &Path) {
    list.add_folder(folder);
    // A checkout need not have this folder.
    let Ok(entries) = folder.read_dir() else {
        return;
    };
    for entry in entries.flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        let is_ignored_file =
            name.starts_with(['.', '#']) || name.ends_with('~') || name.ends_with(".md");
        if entry.file_type().is_ok_and(|file_type| file_type.is_dir()) {
            add_rule_files(list, &entry.path());
        } else if !is_ignored_file {
            list.add_file_by_content(&entry.path());
        }
    }
}

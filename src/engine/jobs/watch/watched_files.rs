//! The files that a watch looks at: those of the build under test, and those of the suite.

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

/// The files of the build under test that can change.
pub struct WatchedBuildFiles {
    checkout: Option<BeaconCheckout>,
    recipes: [Option<BuildRecipe>; 2],
    /// As they were last read, so that only a file which was touched is read again.
    inputs: [BuildInputs; 2],
    pub git_head_file: Option<PathBuf>,
    pub binaries: Vec<PathBuf>,
}

impl WatchedBuildFiles {
    /// Lists the chosen build's files for this machine's architecture, without asking a provider.
    pub fn for_this_machine(environment: &RunEnvironment) -> Result<Self> {
        let choices = &environment.choices;
        let origin = choices.beacon_origin(&environment.directories)?;
        Ok(Self::new(
            &origin,
            CpuArchitecture::HOST,
            choices.collector_build_command.as_deref(),
        ))
    }

    pub fn new(
        origin: &BuildOrigin,
        arch: CpuArchitecture,
        collector_command: Option<&str>,
    ) -> Self {
        let checkout = if let BuildOrigin::Checkout(checkout) = origin {
            Some(checkout.clone())
        } else {
            None
        };
        Self {
            recipes: BeaconProgram::BOTH.map(|part| {
                BuildRecipe::for_program(checkout.as_ref()?, part, arch, collector_command)
            }),
            inputs: Default::default(),
            git_head_file: checkout.as_ref().and_then(BeaconCheckout::head_file),
            binaries: BeaconProgram::BOTH
                .into_iter()
                .filter_map(|part| origin.binary_path(part, arch))
                .collect(),
            checkout,
        }
    }

    /// The binaries that there is a recipe for.
    pub fn buildable_binaries(&self) -> Vec<PathBuf> {
        let with_recipes = self
            .binaries
            .iter()
            .zip(&self.recipes)
            .filter(|(_, recipe)| recipe.is_some());
        with_recipes.map(|(binary, _)| binary.clone()).collect()
    }

    /// Adds the binaries, and of a checkout their inputs, its rules and its branch.
    pub fn add_to(&mut self, list: &mut WatchList) {
        self.binaries
            .iter()
            .for_each(|binary| list.add_file_by_stamp(binary));
        // By its stamp, so that a switch to another branch and back is seen too.
        self.git_head_file
            .iter()
            .for_each(|head| list.add_file_by_stamp(head));
        let Some(checkout) = &self.checkout else {
            return;
        };
        for ((part, recipe), inputs) in BeaconProgram::BOTH
            .into_iter()
            .zip(&self.recipes)
            .zip(&mut self.inputs)
        {
            match BuildInputs::read(checkout, part, recipe.as_ref(), inputs) {
                Ok(now) => *inputs = now,
                // That starts a round, which reports the problem.
                Err(problem) => list.add_file_with_version(checkout.root.join("cli"), problem.what),
            }
            for (path, file) in inputs.files() {
                list.add_file_with_version(checkout.root.join(path), file.sha256.clone());
            }
            for folder in inputs
                .folders
                .keys()
                .flat_map(|folder| Path::new(folder).ancestors())
            {
                list.add_folder(&checkout.root.join(folder));
            }
            source_folders(part)
                .iter()
                .for_each(|folder| list.add_folder(&checkout.root.join(folder)));
        }
        add_tree(list, &checkout.root.join("rules"));
    }
}

/// Adds the files that `Suite::load` reads for the same arguments.
pub fn add_suite_files(list: &mut WatchList, places: &AppDirectories, only: Option<&Path>) {
    let (folders, files) = ScenarioSuite::input_paths(places, only);
    folders.iter().for_each(|folder| list.add_folder(folder));
    files.iter().for_each(|file| list.add_file_by_content(file));
}

fn add_tree(list: &mut WatchList, folder: &Path) {
    list.add_folder(folder);
    for entry in folder.read_dir().into_iter().flatten().flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            add_tree(list, &entry.path());
        } else if !name.starts_with(['.', '#']) && !name.ends_with('~') && !name.ends_with(".md") {
            list.add_file_by_content(&entry.path());
        }
    }
}

//! Keeps copies of the base's runs, so that the next comparison with the same base need not make
//! them again. They are in `base-runs/BUILD/TEST/RUN` in the cache, where `BUILD` and `TEST` are
//! hashes of all that can affect a run.

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::base::cache;
use crate::engine::jobs::launch::BatchLauncher;
use crate::engine::runner::{BatchEnvironment, RunIdentity};
use crate::format::scenario::ScenarioEntry;
use crate::store::JudgedRun;
use crate::store::meta::RunMeta;

/// The runs of this many builds are kept, the most recently used.
const MAX_CACHED_BUILDS: usize = 10;

/// The cached runs of one build. A failure to read or write them only costs time, so it is ignored.
pub struct BaseRunCache {
    build_folder: PathBuf,
    /// For each scenario's id, a hash of its file and its payloads.
    scenario_hashes: BTreeMap<String, String>,
}

impl BaseRunCache {
    pub fn open(
        launcher: &BatchLauncher,
        environment: &BatchEnvironment,
        entries: &[ScenarioEntry],
    ) -> Self {
        let mut meta = RunMeta::default();
        environment.build.record_in_meta(&mut meta);
        // Another version of this program may set up the guest, or record the run, in another way.
        let own_program = std::env::current_exe().and_then(fs::metadata).ok();
        let own_program = own_program.map(|file| (file.len(), file.modified().ok()));
        let build_hash = cache::sha256(format!(
            "{:?}",
            (
                own_program,
                [
                    meta.build.beacon_sha256,
                    meta.build.collector_sha256,
                    meta.build.rules_sha256,
                    meta.build.commit
                ],
                environment.chosen_provider.kind,
                &launcher.choices.image,
            )
        ));

        let mut scenario_hashes = BTreeMap::new();
        for entry in entries {
            let mut text = entry.text.clone();
            for name in entry.payload_file_names() {
                text += &entry.read_payload_file(name).unwrap_or_default();
            }
            scenario_hashes.insert(entry.scenario.id.clone(), cache::sha256(text));
        }

        let all_builds = launcher.directories.cache.join("base-runs");
        let build_folder = all_builds.join(build_hash);
        let _ = mark_as_used(&build_folder);
        remove_oldest_builds(&all_builds);
        Self {
            build_folder,
            scenario_hashes,
        }
    }

    fn test_folder(&self, identity: &RunIdentity) -> Option<PathBuf> {
        let RunIdentity::Session {
            scenario, agent, ..
        } = identity
        else {
            return None;
        };
        let test_hash = cache::sha256(format!(
            "{identity:?} {:?} {}",
            agent.name.adapter().file(),
            self.scenario_hashes.get(scenario)?
        ));
        Some(self.build_folder.join(test_hash))
    }

    /// Returns the cached runs of one test. Those with the fewest faults come first, so that a fault
    /// which the base had once by chance does not make the same fault of a change look inherited.
    pub fn load(&self, identity: &RunIdentity) -> Vec<JudgedRun> {
        let folders = self
            .test_folder(identity)
            .map(|folder| list_folder(&folder));
        let mut runs: Vec<JudgedRun> = folders
            .into_iter()
            .flatten()
            .filter_map(|folder| JudgedRun::load(&folder).ok())
            .collect();
        runs.sort_by_key(|run| (run.verdict.findings.len(), run.meta.run.started_at));
        runs
    }

    pub fn store(&self, identity: &RunIdentity, run: &JudgedRun) {
        if let Some(folder) = self.test_folder(identity) {
            let _ = self.copy_run(run, &folder);
        }
    }

    /// The copy is made elsewhere and then moved, so that no comparison reads half a run.
    fn copy_run(&self, run: &JudgedRun, test_folder: &Path) -> io::Result<()> {
        fs::create_dir_all(test_folder)?;
        let copy = tempfile::tempdir_in(&self.build_folder)?;
        for file in fs::read_dir(&run.dir)? {
            let file = file?;
            fs::copy(file.path(), copy.path().join(file.file_name()))?;
        }
        fs::rename(copy.path(), test_folder.join(run.name()))
    }
}

fn mark_as_used(folder: &Path) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    fs::File::open(folder)?.set_modified(SystemTime::now())
}

fn list_folder(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| entry.path()).collect()
}

fn remove_oldest_builds(all_builds: &Path) {
    let mut folders = list_folder(all_builds);
    folders.sort_by_cached_key(|folder| folder.metadata().and_then(|found| found.modified()).ok());
    for folder in folders.iter().rev().skip(MAX_CACHED_BUILDS) {
        let _ = fs::remove_dir_all(folder);
    }
}

//! A set of scenarios and known gaps, gathered from the shipped files and the user's folders.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::entry::{SHIPPED_SUFFIX, ScenarioEntry, parse_shipped, shipped_entries};
use super::files::{
    SHIPPED_SCENARIOS_DIR, ignored_subfolders, list_yaml_files, shipped_yaml_files,
};
use super::gap_folder::FIXED_GAPS_FILE;
use super::known_gaps::{self, LoadedGaps};
use super::{EventMapping, KnownGap, validate_absence, yaml};
use crate::base::app_directories::AppDirectories;
use crate::base::error::{Result, UserError};
use crate::base::file::{FileError, closest_match, read_text, spelling_suggestion};
use crate::base::text::pluralize;

/// Beside a suite's scenarios.
const MAPPINGS: &str = "mappings";

/// A file that could not be used.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InvalidSuiteFile {
    pub path: PathBuf,
    /// The scenario's id, or else the file's name. A gap or a mapping has none, and every run needs those.
    pub id: Option<String>,
    pub errors: Vec<FileError>,
}

impl InvalidSuiteFile {
    /// Fails with every flaw of these files.
    pub fn require_none<'a>(files: impl IntoIterator<Item = &'a Self>) -> Result<()> {
        let files = Vec::from_iter(files);
        match files
            .iter()
            .flat_map(|broken| &broken.errors)
            .collect::<Vec<_>>()
            .as_slice()
        {
            [] => Ok(()),
            [flaw] => Err((*flaw).clone().into()),
            flaws => {
                let list: String = flaws.iter().map(|flaw| format!("\n{flaw}")).collect();
                Err(UserError::new(format!(
                    "{} in {}{list}",
                    pluralize(flaws.len(), "problem"),
                    pluralize(files.len(), "file")
                )))
            }
        }
    }
}

/// What holds for every run of a suite, whatever its scenario.
#[derive(Clone, Debug, Default)]
pub struct GapsAndMappings {
    pub gaps: Vec<KnownGap>,
    /// The ids of the gaps that the user has dropped, since they are fixed.
    pub fixed_gap_ids: BTreeSet<String>,
    pub mappings: Vec<EventMapping>,
    /// What the user should know of how their files were understood.
    pub notes: Vec<String>,
}

/// The scenarios that a command can choose from.
#[derive(Clone, Debug, Default)]
pub struct ScenarioSuite {
    /// In the order of their ids.
    pub entries: Vec<ScenarioEntry>,
    pub gaps_and_mappings: GapsAndMappings,
    pub invalid_files: Vec<InvalidSuiteFile>,
    /// The user's folders that were read.
    pub folders: Vec<PathBuf>,
    /// Their subfolders with YAML files, which were not.
    pub ignored_subfolders: Vec<PathBuf>,
    /// The shipped scenarios belong to it.
    pub is_default: bool,
}

impl ScenarioSuite {
    /// With `only`, a folder or one file, nothing else is read. Broken files are kept in `broken`.
    pub fn load(places: &AppDirectories, only: Option<&Path>) -> Result<Self> {
        // Parsing the shipped files is most of a short command's time, so the gaps are parsed meanwhile.
        let _ = std::thread::Builder::new().spawn(known_gaps::shipped_gaps);
        let shipped: Vec<_> = only
            .is_none()
            .then(shipped_entries)
            .into_iter()
            .flatten()
            .collect();
        let mut suite = Self::load_without_shipped(places, only)?;
        shipped
            .into_iter()
            .for_each(|entry| suite.add_shipped(entry, places));
        suite
            .entries
            .sort_by(|a, b| a.scenario.id.cmp(&b.scenario.id));
        Ok(suite)
    }

    /// For one who needs few of the shipped scenarios, and adds them by [`Self::with_shipped`].
    pub fn load_without_shipped(places: &AppDirectories, only: Option<&Path>) -> Result<Self> {
        let mut suite = Self {
            is_default: only.is_none(),
            ..Self::default()
        };
        let mut groups = Vec::new();
        match only.map(|path| locate(places, path)).transpose()? {
            Some(file) if !file.is_dir() => {
                suite.folders.extend(file.parent().map(Path::to_owned));
                groups.push(vec![file]);
            }
            Some(folder) => {
                let files = list_yaml_files(&folder)?;
                if files.is_empty() {
                    let fix = match ignored_subfolders(&folder).first() {
                        Some(inside) => format!(
                            "subfolders are not read, so name one, such as {}",
                            inside.display()
                        ),
                        None => "write one with `beacon-sandbox new ID`".to_owned(),
                    };
                    return Err(UserError::new(format!(
                        "{} holds no .yaml file",
                        folder.display()
                    ))
                    .with_fix(fix));
                }
                groups.push(files);
                suite.folders.push(folder);
            }
            None => {
                suite.folders = places.scenario_folders();
                groups = suite
                    .folders
                    .iter()
                    .map(|folder| list_yaml_files(folder))
                    .collect::<Result<_>>()?;
            }
        }
        if only.is_none_or(|path| !places.expand_path(path).is_file()) {
            suite.ignored_subfolders = suite
                .folders
                .iter()
                .flat_map(|folder| ignored_subfolders(folder))
                .collect();
        }
        suite.load_gaps()?;
        suite.load_mappings()?;
        groups.iter().for_each(|files| suite.add(files));
        Ok(suite)
    }

    /// The folders and the files that [`Self::load`] reads, or would read if they existed.
    pub fn input_paths(
        places: &AppDirectories,
        only: Option<&Path>,
    ) -> (Vec<PathBuf>, Vec<PathBuf>) {
        let named = only.map(|path| locate(places, path).unwrap_or_else(|_| places.cwd.join(path)));
        let (roots, mut files): (Vec<PathBuf>, Vec<PathBuf>) = match named {
            Some(file) if file.is_file() => (
                file.parent().map(Path::to_owned).into_iter().collect(),
                vec![file],
            ),
            Some(folder) => (
                vec![folder.clone()],
                list_yaml_files(&folder).unwrap_or_default(),
            ),
            None => {
                let roots: Vec<PathBuf> = places.possible_scenario_folders().collect();
                let files = roots
                    .iter()
                    .flat_map(|root| list_yaml_files(root).unwrap_or_default())
                    .collect();
                (roots, files)
            }
        };
        let has_payloads =
            |file: &&PathBuf| read_text(file).is_ok_and(|text| text.contains("stand_in"));
        let mut payloads = Vec::new();
        for file in files.iter().filter(has_payloads) {
            let entry = ScenarioEntry::read(file).ok();
            payloads.extend(
                entry
                    .iter()
                    .flat_map(ScenarioEntry::payload_file_names)
                    .map(|name| file.with_file_name(name)),
            );
        }
        files.extend(payloads);
        let mut folders = Vec::new();
        for root in roots {
            let inner_folders = [root.join(known_gaps::GAPS_FOLDER), root.join(MAPPINGS)];
            files.extend(
                inner_folders
                    .iter()
                    .flat_map(|folder| list_yaml_files(folder).unwrap_or_default()),
            );
            files.push(root.join(known_gaps::GAPS_FOLDER).join(FIXED_GAPS_FILE));
            folders.extend(
                root.ancestors()
                    .take(2)
                    .map(Path::to_owned)
                    .chain(inner_folders),
            );
        }
        (folders, files)
    }

    /// Adds the shipped scenario with this id, as [`Self::load`] would.
    #[must_use]
    pub fn with_shipped(mut self, id: &str, places: &AppDirectories) -> Self {
        let name = format!("{}.yaml", id.strip_suffix(SHIPPED_SUFFIX).unwrap_or(id));
        let file = shipped_yaml_files(&SHIPPED_SCENARIOS_DIR)
            .find(|(path, _)| self.is_default && *path == Path::new(&name));
        file.into_iter()
            .for_each(|file| self.add_shipped(parse_shipped(file), places));
        self
    }

    /// Fails with every flaw of every broken file.
    pub fn require_valid(&self) -> Result<()> {
        InvalidSuiteFile::require_none(&self.invalid_files)
    }

    /// Fails if a gap or a mapping is broken.
    pub fn require_valid_gaps_and_mappings(&self) -> Result<()> {
        InvalidSuiteFile::require_none(
            self.invalid_files
                .iter()
                .filter(|broken| broken.id.is_none()),
        )
    }

    pub fn get(&self, id: &str) -> Option<&ScenarioEntry> {
        self.entries.iter().find(|entry| entry.scenario.id == id)
    }

    /// The shipped scenario that runs beside a checkout's file with this id, if one does.
    pub fn shipped_counterpart(&self, id: &str) -> Option<&ScenarioEntry> {
        self.get(&format!("{id}{SHIPPED_SUFFIX}"))
    }

    /// The scenarios that these ids, or starts of ids, name: in order, and each once. No id means all.
    pub fn select_by_ids(&self, ids: &[String]) -> Result<Vec<ScenarioEntry>> {
        let mut wanted = ids
            .iter()
            .map(|id| self.find_by_prefix(id))
            .collect::<Result<Vec<_>>>()?;
        wanted.extend(
            wanted
                .clone()
                .iter()
                .filter_map(|entry| self.shipped_counterpart(&entry.scenario.id)),
        );
        Ok(self
            .entries
            .iter()
            .filter(|entry| ids.is_empty() || wanted.contains(entry))
            .cloned()
            .collect())
    }

    /// The scenario with this id, or the only one whose id starts so.
    pub fn find_by_prefix(&self, prefix: &str) -> Result<&ScenarioEntry> {
        let starts = |entry: &&ScenarioEntry| {
            let id = &entry.scenario.id;
            id.starts_with(prefix)
                && id
                    .strip_suffix(SHIPPED_SUFFIX)
                    .is_none_or(|namesake| !namesake.starts_with(prefix))
        };
        let starting: Vec<&ScenarioEntry> = self.entries.iter().filter(starts).collect();
        match (self.get(prefix), starting.as_slice()) {
            (Some(entry), _) | (None, &[entry]) => Ok(entry),
            (None, []) => {
                let ids = || self.entries.iter().map(|entry| entry.scenario.id.as_str());
                let close =
                    closest_match(prefix, ids()).or_else(|| ids().find(|id| id.contains(prefix)));
                let fix = close.map_or_else(
                    || "see `beacon-sandbox list`".to_owned(),
                    |id| format!("did you mean `{id}`?"),
                );
                Err(UserError::new(format!("no scenario is called `{prefix}`")).with_fix(fix))
            }
            (None, several) => {
                let ids: Vec<&str> = several
                    .iter()
                    .map(|entry| entry.scenario.id.as_str())
                    .collect();
                Err(
                    UserError::new(format!("`{prefix}` could be {}", ids.join(", ")))
                        .with_fix("give more of the id"),
                )
            }
        }
    }

    /// Adds the files of one folder, which replace earlier scenarios with their ids.
    fn add(&mut self, files: &[PathBuf]) {
        let mut first_with_id: BTreeMap<String, &Path> = BTreeMap::new();
        for path in files {
            let entry = match ScenarioEntry::read(path) {
                Ok(entry) => entry,
                Err(flaws) => {
                    let stem = || {
                        path.file_stem()
                            .map(|stem| stem.to_string_lossy().into_owned())
                    };
                    self.reject(id_in(path).or_else(stem), flaws);
                    continue;
                }
            };
            let id = entry.scenario.id.clone();
            let mut flaws = self.unknown_gaps(&entry, path);
            flaws.extend(self.vacuous_expectation_errors(&entry, path));
            flaws.extend(entry.load_payloads("").err());
            if let Some(first) = first_with_id.insert(id.clone(), path) {
                let what = format!("the id `{id}` is also that of {}", first.display());
                flaws.push(
                    FileError::new(path, yaml::line_of_key(&entry.text, "id"), what)
                        .with_fix("rename one of them"),
                );
            }
            if flaws.is_empty() {
                self.entries.retain(|earlier| earlier.scenario.id != id);
                self.entries.push(entry);
            } else {
                self.reject(Some(id), flaws);
            }
        }
    }

    /// A user's file replaces the shipped scenario of its id. A checkout's adds to it, and never takes a check away.
    fn add_shipped(
        &mut self,
        shipped: Result<ScenarioEntry, Vec<FileError>>,
        places: &AppDirectories,
    ) {
        let shipped = match shipped {
            Ok(shipped) => shipped,
            Err(flaws) => return self.reject(None, flaws),
        };
        let is_in_checkout = |own: &ScenarioEntry| {
            own.source
                .path()
                .zip(places.checkout.as_ref())
                .is_some_and(|(path, root)| path.starts_with(root))
        };
        let is_hidden = self
            .invalid_files
            .iter()
            .any(|broken| broken.id.as_ref() == Some(&shipped.scenario.id));
        match self.get(&shipped.scenario.id) {
            None if !is_hidden => self.entries.push(shipped),
            Some(own) if is_in_checkout(own) && !own.includes_checks_of(&shipped) => {
                let beside = shipped.with_shipped_suffix();
                self.entries
                    .retain(|entry| entry.scenario.id != beside.scenario.id);
                self.entries.push(beside);
            }
            _ => {}
        }
    }

    /// The expectations in the file at `path` that could never fail.
    pub fn vacuous_expectation_errors(&self, entry: &ScenarioEntry, path: &Path) -> Vec<FileError> {
        validate_absence::find_vacuous_expectations(
            &entry.scenario.expect,
            &self.gaps_and_mappings.mappings,
            path,
            &entry.text,
        )
    }

    /// A broken file also hides the scenario it would replace, which must not run in its stead.
    fn reject(&mut self, id: Option<String>, flaws: Vec<FileError>) {
        self.entries
            .retain(|earlier| Some(&earlier.scenario.id) != id.as_ref());
        self.invalid_files.push(InvalidSuiteFile {
            path: flaws
                .first()
                .map(|flaw| flaw.path.clone())
                .unwrap_or_default(),
            id,
            errors: flaws,
        });
    }

    fn unknown_gaps(&self, entry: &ScenarioEntry, path: &Path) -> Vec<FileError> {
        let known: Vec<&str> = self
            .gaps_and_mappings
            .gaps
            .iter()
            .map(|gap| gap.id.as_str())
            .collect();
        let named = entry
            .scenario
            .expect
            .iter()
            .enumerate()
            .filter_map(|(at, one)| Some((at, one.known_gap.as_deref()?)));
        let flaw = |(at, id): (usize, &str)| {
            let line = yaml::line_of_key(&entry.text, &format!("expect[{at}].known_gap"));
            let fix = if known.is_empty() {
                "remove `known_gap`".to_owned()
            } else {
                spelling_suggestion(id, &known)
            };
            FileError::new(path, line, format!("no known gap is called `{id}`")).with_fix(fix)
        };
        named
            .filter(|(_, id)| {
                !known.contains(id) && !self.gaps_and_mappings.fixed_gap_ids.contains(*id)
            })
            .map(flaw)
            .collect()
    }

    fn load_mappings(&mut self) -> Result<()> {
        let folders: Vec<PathBuf> = self
            .folders
            .iter()
            .map(|folder| folder.join(MAPPINGS))
            .collect();
        for folder in folders.iter().filter(|folder| folder.is_dir()) {
            for path in list_yaml_files(folder)? {
                match read_text(&path).and_then(|text| EventMapping::parse_all(&path, &text)) {
                    Ok(mappings) => self.gaps_and_mappings.mappings.extend(mappings),
                    Err(flaw) => self.reject(None, vec![flaw]),
                }
            }
        }
        Ok(())
    }

    fn load_gaps(&mut self) -> Result<()> {
        let LoadedGaps {
            gaps,
            fixed_ids: fixed,
            errors: flaws,
            notes,
        } = LoadedGaps::load(&self.folders)?;
        self.gaps_and_mappings.gaps = gaps;
        self.gaps_and_mappings.fixed_gap_ids = fixed;
        self.gaps_and_mappings.notes = notes;
        flaws
            .into_iter()
            .for_each(|flaw| self.reject(None, vec![flaw]));
        Ok(())
    }
}

/// A relative path may also start at the checkout's root, as the Go tool's did.
fn locate(places: &AppDirectories, path: &Path) -> Result<PathBuf> {
    let mut candidates = [&places.cwd]
        .into_iter()
        .chain(&places.checkout)
        .map(|base| base.join(path));
    let found = candidates
        .find(|candidate| candidate.exists())
        .map(|found| found.components().collect());
    found.ok_or_else(|| {
        UserError::new(format!("{} does not exist", path.display()))
            .with_fix("name a folder of scenario files")
    })
}

/// The id of a file that may not even be YAML.
fn id_in(path: &Path) -> Option<String> {
    let text = read_text(path).ok()?;
    let value = text
        .lines()
        .find_map(|line| line.strip_prefix("id:"))?
        .split_whitespace()
        .next()?;
    Some(value.trim_matches(['"', '\'']).to_owned())
}

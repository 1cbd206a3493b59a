//! A set of scenarios and known gaps, gathered from the shipped files and the user's folders.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::entry::{Entry, SHIPPED_SUFFIX, parse_shipped, shipped_entries};
use super::files::{SHIPPED, shipped_files, unread_folders, yaml_files};
use super::gap_folder::FIXED_LIST;
use super::known_gaps::{self, KnownGaps};
use super::{Gap, Mapping, vacuous, yaml};
use crate::base::file::{Flaw, nearest, read_text, suggest};
use crate::base::places::Places;
use crate::base::problem::{Problem, Result};
use crate::base::text::count;

/// Beside a suite's scenarios.
const MAPPINGS: &str = "mappings";

/// A file that could not be used.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Broken {
    pub path: PathBuf,
    /// The scenario's id, or else the file's name. A gap or a mapping has none, and every run needs those.
    pub id: Option<String>,
    pub flaws: Vec<Flaw>,
}

impl Broken {
    /// Fails with every flaw of these files.
    pub fn require_none<'a>(files: impl IntoIterator<Item = &'a Self>) -> Result<()> {
        let files = Vec::from_iter(files);
        match files
            .iter()
            .flat_map(|broken| &broken.flaws)
            .collect::<Vec<_>>()
            .as_slice()
        {
            [] => Ok(()),
            [flaw] => Err((*flaw).clone().into()),
            flaws => {
                let list: String = flaws.iter().map(|flaw| format!("\n{flaw}")).collect();
                Err(Problem::new(format!(
                    "{} in {}{list}",
                    count(flaws.len(), "problem"),
                    count(files.len(), "file")
                )))
            }
        }
    }
}

/// What holds for every run of a suite, whatever its scenario.
#[derive(Clone, Debug, Default)]
pub struct Standards {
    pub gaps: Vec<Gap>,
    /// The ids of the gaps that the user has dropped, since they are fixed.
    pub fixed: BTreeSet<String>,
    pub mappings: Vec<Mapping>,
    /// What the user should know of how their files were understood.
    pub notes: Vec<String>,
}

/// The scenarios that a command can choose from.
#[derive(Clone, Debug, Default)]
pub struct Suite {
    /// In the order of their ids.
    pub entries: Vec<Entry>,
    pub standards: Standards,
    pub broken: Vec<Broken>,
    /// The user's folders that were read.
    pub folders: Vec<PathBuf>,
    /// Their subfolders with YAML files, which were not.
    pub unread: Vec<PathBuf>,
    /// The shipped scenarios belong to it.
    pub is_default: bool,
}

impl Suite {
    /// With `only`, a folder or one file, nothing else is read. Broken files are kept in `broken`.
    pub fn load(places: &Places, only: Option<&Path>) -> Result<Self> {
        // Parsing the shipped files is most of a short command's time, so the gaps are parsed meanwhile.
        let _ = std::thread::Builder::new().spawn(known_gaps::shipped);
        let shipped: Vec<_> = only
            .is_none()
            .then(shipped_entries)
            .into_iter()
            .flatten()
            .collect();
        let mut suite = Self::without_shipped(places, only)?;
        shipped
            .into_iter()
            .for_each(|entry| suite.add_shipped(entry, places));
        suite
            .entries
            .sort_by(|a, b| a.scenario.id.cmp(&b.scenario.id));
        Ok(suite)
    }

    /// For one who needs few of the shipped scenarios, and adds them by [`Self::with_shipped`].
    pub fn without_shipped(places: &Places, only: Option<&Path>) -> Result<Self> {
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
                let files = yaml_files(&folder)?;
                if files.is_empty() {
                    let fix = match unread_folders(&folder).first() {
                        Some(inside) => format!(
                            "subfolders are not read, so name one, such as {}",
                            inside.display()
                        ),
                        None => "write one with `beacon-sandbox new ID`".to_owned(),
                    };
                    return Err(
                        Problem::new(format!("{} holds no .yaml file", folder.display())).fix(fix),
                    );
                }
                groups.push(files);
                suite.folders.push(folder);
            }
            None => {
                suite.folders = places.scenario_folders();
                groups = suite
                    .folders
                    .iter()
                    .map(|folder| yaml_files(folder))
                    .collect::<Result<_>>()?;
            }
        }
        if only.is_none_or(|path| !places.resolve(path).is_file()) {
            suite.unread = suite
                .folders
                .iter()
                .flat_map(|folder| unread_folders(folder))
                .collect();
        }
        suite.load_gaps()?;
        suite.load_mappings()?;
        groups.iter().for_each(|files| suite.add(files));
        Ok(suite)
    }

    /// The folders and the files that [`Self::load`] reads, or would read if they existed.
    pub fn paths_read(places: &Places, only: Option<&Path>) -> (Vec<PathBuf>, Vec<PathBuf>) {
        let named = only.map(|path| locate(places, path).unwrap_or_else(|_| places.cwd.join(path)));
        let (roots, mut files): (Vec<PathBuf>, Vec<PathBuf>) = match named {
            Some(file) if file.is_file() => (
                file.parent().map(Path::to_owned).into_iter().collect(),
                vec![file],
            ),
            Some(folder) => (
                vec![folder.clone()],
                yaml_files(&folder).unwrap_or_default(),
            ),
            None => {
                let roots: Vec<PathBuf> = places.possible_scenario_folders().collect();
                let files = roots
                    .iter()
                    .flat_map(|root| yaml_files(root).unwrap_or_default())
                    .collect();
                (roots, files)
            }
        };
        let has_payloads =
            |file: &&PathBuf| read_text(file).is_ok_and(|text| text.contains("stand_in"));
        let mut payloads = Vec::new();
        for file in files.iter().filter(has_payloads) {
            let entry = Entry::read(file).ok();
            payloads.extend(
                entry
                    .iter()
                    .flat_map(Entry::payload_names)
                    .map(|name| file.with_file_name(name)),
            );
        }
        files.extend(payloads);
        let mut folders = Vec::new();
        for root in roots {
            let inner_folders = [root.join(known_gaps::FOLDER), root.join(MAPPINGS)];
            files.extend(
                inner_folders
                    .iter()
                    .flat_map(|folder| yaml_files(folder).unwrap_or_default()),
            );
            files.push(root.join(known_gaps::FOLDER).join(FIXED_LIST));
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
    pub fn with_shipped(mut self, id: &str, places: &Places) -> Self {
        let name = format!("{}.yaml", id.strip_suffix(SHIPPED_SUFFIX).unwrap_or(id));
        let file =
            shipped_files(&SHIPPED).find(|(path, _)| self.is_default && *path == Path::new(&name));
        file.into_iter()
            .for_each(|file| self.add_shipped(parse_shipped(file), places));
        self
    }

    /// Fails with every flaw of every broken file.
    pub fn require_valid(&self) -> Result<()> {
        Broken::require_none(&self.broken)
    }

    /// Fails if a gap or a mapping is broken.
    pub fn require_standards(&self) -> Result<()> {
        Broken::require_none(self.broken.iter().filter(|broken| broken.id.is_none()))
    }

    pub fn get(&self, id: &str) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.scenario.id == id)
    }

    /// The shipped scenario that runs beside a checkout's file with this id, if one does.
    pub fn shipped_beside(&self, id: &str) -> Option<&Entry> {
        self.get(&format!("{id}{SHIPPED_SUFFIX}"))
    }

    /// The scenarios that these ids, or starts of ids, name: in order, and each once. No id means all.
    pub fn named(&self, ids: &[String]) -> Result<Vec<Entry>> {
        let mut wanted = ids
            .iter()
            .map(|id| self.find(id))
            .collect::<Result<Vec<_>>>()?;
        wanted.extend(
            wanted
                .clone()
                .iter()
                .filter_map(|entry| self.shipped_beside(&entry.scenario.id)),
        );
        Ok(self
            .entries
            .iter()
            .filter(|entry| ids.is_empty() || wanted.contains(entry))
            .cloned()
            .collect())
    }

    /// The scenario with this id, or the only one whose id starts so.
    pub fn find(&self, prefix: &str) -> Result<&Entry> {
        let starts = |entry: &&Entry| {
            let id = &entry.scenario.id;
            id.starts_with(prefix)
                && id
                    .strip_suffix(SHIPPED_SUFFIX)
                    .is_none_or(|namesake| !namesake.starts_with(prefix))
        };
        let starting: Vec<&Entry> = self.entries.iter().filter(starts).collect();
        match (self.get(prefix), starting.as_slice()) {
            (Some(entry), _) | (None, &[entry]) => Ok(entry),
            (None, []) => {
                let ids = || self.entries.iter().map(|entry| entry.scenario.id.as_str());
                let close = nearest(prefix, ids()).or_else(|| ids().find(|id| id.contains(prefix)));
                let fix = close.map_or_else(
                    || "see `beacon-sandbox list`".to_owned(),
                    |id| format!("did you mean `{id}`?"),
                );
                Err(Problem::new(format!("no scenario is called `{prefix}`")).fix(fix))
            }
            (None, several) => {
                let ids: Vec<&str> = several
                    .iter()
                    .map(|entry| entry.scenario.id.as_str())
                    .collect();
                Err(
                    Problem::new(format!("`{prefix}` could be {}", ids.join(", ")))
                        .fix("give more of the id"),
                )
            }
        }
    }

    /// Adds the files of one folder, which replace earlier scenarios with their ids.
    fn add(&mut self, files: &[PathBuf]) {
        let mut first_with_id: BTreeMap<String, &Path> = BTreeMap::new();
        for path in files {
            let entry = match Entry::read(path) {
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
            flaws.extend(self.vacuous_expectations(&entry, path));
            flaws.extend(entry.payloads("").err());
            if let Some(first) = first_with_id.insert(id.clone(), path) {
                let what = format!("the id `{id}` is also that of {}", first.display());
                flaws.push(
                    Flaw::new(path, yaml::line_of(&entry.text, "id"), what)
                        .fix("rename one of them"),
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
    fn add_shipped(&mut self, shipped: Result<Entry, Vec<Flaw>>, places: &Places) {
        let shipped = match shipped {
            Ok(shipped) => shipped,
            Err(flaws) => return self.reject(None, flaws),
        };
        let is_in_checkout = |own: &Entry| {
            own.source
                .path()
                .zip(places.checkout.as_ref())
                .is_some_and(|(path, root)| path.starts_with(root))
        };
        let is_hidden = self
            .broken
            .iter()
            .any(|broken| broken.id.as_ref() == Some(&shipped.scenario.id));
        match self.get(&shipped.scenario.id) {
            None if !is_hidden => self.entries.push(shipped),
            Some(own) if is_in_checkout(own) && !own.covers(&shipped) => {
                let beside = shipped.set_aside();
                self.entries
                    .retain(|entry| entry.scenario.id != beside.scenario.id);
                self.entries.push(beside);
            }
            _ => {}
        }
    }

    /// The expectations in the file at `path` that could never fail.
    pub fn vacuous_expectations(&self, entry: &Entry, path: &Path) -> Vec<Flaw> {
        vacuous::flaws(
            &entry.scenario.expect,
            &self.standards.mappings,
            path,
            &entry.text,
        )
    }

    /// A broken file also hides the scenario it would replace, which must not run in its stead.
    fn reject(&mut self, id: Option<String>, flaws: Vec<Flaw>) {
        self.entries
            .retain(|earlier| Some(&earlier.scenario.id) != id.as_ref());
        self.broken.push(Broken {
            path: flaws
                .first()
                .map(|flaw| flaw.path.clone())
                .unwrap_or_default(),
            id,
            flaws,
        });
    }

    fn unknown_gaps(&self, entry: &Entry, path: &Path) -> Vec<Flaw> {
        let known: Vec<&str> = self
            .standards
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
            let line = yaml::line_of(&entry.text, &format!("expect[{at}].known_gap"));
            let fix = if known.is_empty() {
                "remove `known_gap`".to_owned()
            } else {
                suggest(id, &known)
            };
            Flaw::new(path, line, format!("no known gap is called `{id}`")).fix(fix)
        };
        named
            .filter(|(_, id)| !known.contains(id) && !self.standards.fixed.contains(*id))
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
            for path in yaml_files(folder)? {
                match read_text(&path).and_then(|text| Mapping::parse_all(&path, &text)) {
                    Ok(mappings) => self.standards.mappings.extend(mappings),
                    Err(flaw) => self.reject(None, vec![flaw]),
                }
            }
        }
        Ok(())
    }

    fn load_gaps(&mut self) -> Result<()> {
        let KnownGaps {
            gaps,
            fixed,
            flaws,
            notes,
        } = KnownGaps::load(&self.folders)?;
        self.standards.gaps = gaps;
        self.standards.fixed = fixed;
        self.standards.notes = notes;
        flaws
            .into_iter()
            .for_each(|flaw| self.reject(None, vec![flaw]));
        Ok(())
    }
}

/// A relative path may also start at the checkout's root, as the Go tool's did.
fn locate(places: &Places, path: &Path) -> Result<PathBuf> {
    let mut candidates = [&places.cwd]
        .into_iter()
        .chain(&places.checkout)
        .map(|base| base.join(path));
    let found = candidates
        .find(|candidate| candidate.exists())
        .map(|found| found.components().collect());
    found.ok_or_else(|| {
        Problem::new(format!("{} does not exist", path.display()))
            .fix("name a folder of scenario files")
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

//! The folder of gaps in the user's repository.

use std::io::Write;
use std::path::{Path, PathBuf};

use crate::base::file::{read_text, suggest};
use crate::base::places::Places;
use crate::base::problem::{Advise, Context, Problem, Result};
use crate::scenario::known_gaps::{self, FIXED_LIST, FOLDER};
use crate::scenario::{Standards, Suite};

const HEAD_OF_LIST: &str = "# Known gaps that are fixed, and so excuse nothing. One id on each line.\n";

/// Where a suite's own gaps are, or would be.
pub struct Folder<'a> {
    pub path: PathBuf,
    standards: &'a Standards,
}

impl<'a> Folder<'a> {
    /// In the last of the suite's folders that has one, else in the checkout, else in the working directory.
    pub fn of(suite: &'a Suite, places: &Places) -> Self {
        let new = || {
            places.checkout.as_ref().map_or(places.cwd.clone(), |root| root.join("beacon-sandbox")).join("scenarios")
        };
        let with_gaps = suite.folders.iter().rfind(|folder| folder.join(FOLDER).is_dir());
        let beside = with_gaps.or(suite.folders.first()).cloned().unwrap_or_else(new);
        Self { path: beside.join(FOLDER), standards: &suite.standards }
    }

    /// Never overwrites a file.
    pub(super) fn create(&self, id: &str, text: &str) -> Result<PathBuf> {
        let path = self.path.join(format!("{id}.yaml"));
        let written = std::fs::create_dir_all(&self.path)
            .and_then(|()| std::fs::File::create_new(&path)?.write_all(text.as_bytes()));
        written
            .context(format!("cannot create {}", path.display()))
            .advise("move that file, or make its folder writable")?;
        Ok(path)
    }

    pub(super) fn is_taken(&self, id: &str) -> bool {
        let is_shipped = known_gaps::shipped().any(|(gap, _)| gap.id == id);
        is_shipped || self.standards.fixed.contains(id) || self.standards.gaps.iter().any(|gap| gap.id == id)
    }

    /// Copies the shipped gaps that it lacks, but for those that were dropped. Gives their ids.
    pub fn write_shipped(&self) -> Result<Vec<String>> {
        let is_own = |id: &str| self.standards.gaps.iter().any(|gap| gap.id == id && gap.path.is_absolute());
        let wanted =
            known_gaps::shipped().filter(|(gap, _)| !is_own(&gap.id) && !self.standards.fixed.contains(&gap.id));
        wanted.map(|(gap, text)| self.create(&gap.id, text).map(|_| gap.id)).collect()
    }

    /// Lists these gaps as fixed, and deletes the user's files of them.
    pub fn drop_gaps(&self, ids: &[String]) -> Result<()> {
        let known: Vec<&str> = self.standards.gaps.iter().map(|gap| gap.id.as_str()).collect();
        if let Some(id) = ids.iter().find(|id| !known.contains(&id.as_str())) {
            return Err(Problem::new(format!("no known gap is called `{id}`")).fix(suggest(id, &known)));
        }
        let list = self.path.join(FIXED_LIST);
        let earlier = if list.exists() { read_text(&list)? } else { HEAD_OF_LIST.to_owned() };
        let lines: String =
            earlier.lines().chain(ids.iter().map(String::as_str)).map(|line| format!("{line}\n")).collect();
        let written = std::fs::create_dir_all(&self.path).and_then(|()| std::fs::write(&list, lines));
        written.context(format!("cannot write {}", list.display()))?;
        let mut files = self
            .standards
            .gaps
            .iter()
            .filter(|gap| ids.contains(&gap.id))
            .map(|gap| gap.path.as_path())
            .filter(|path| path.is_absolute());
        files
            .try_for_each(|path: &Path| std::fs::remove_file(path).context(format!("cannot delete {}", path.display())))
    }
}

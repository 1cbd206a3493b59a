//! Defines the coverage summary that is shown to the user: how much of each Go package ran, and
//! which changed lines did not.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;

use crate::base::text::pluralize;

/// The coverage of a batch of runs. It appears as `summary.coverage` in JSON output.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct CoverageSummary {
    /// The coverage of each package, by import path.
    pub packages: BTreeMap<String, PackageCoverage>,
    /// The share of all statements that ran.
    pub statements: PackageCoverage,
    /// The commit that the changes are counted from, or `None` if git cannot tell.
    pub base: Option<String>,
    /// The number of changed lines that hold statements, or declarations that statements use. A
    /// deletion counts as one.
    pub changed_lines: usize,
    /// The number of those lines that ran.
    pub exercised_lines: usize,
    /// The changed lines that ran, and the other changed files that were used.
    #[serde(skip)]
    pub exercised: Vec<ChangedLineRange>,
    /// The changed lines that did not run.
    pub not_exercised: Vec<ChangedLineRange>,
    /// The changed lines that may have run, in a program whose coverage counters are missing (for
    /// example because it was killed before it wrote them).
    pub unknown: Vec<ChangedLineRange>,
    /// The changes that Go has no counter for, such as a deleted file.
    pub not_measurable: Vec<ChangedLineRange>,
    /// The number of changed files that are not Go code.
    pub other_changed_files: usize,
    /// Those of them that no run is known to have used.
    pub unused_files: Vec<ChangedLineRange>,
    /// A message for each reason why a program's counters are missing.
    pub missing: Vec<String>,
    /// The Go import path of the checkout's root.
    #[serde(skip)]
    pub module: String,
}

impl CoverageSummary {
    /// Whether every changed statement is known to have run. That is true if none changed, and
    /// false if git cannot tell what changed.
    pub fn is_all_exercised(&self) -> bool {
        self.base.is_some() && self.exercised_lines == self.changed_lines
    }

    /// Whether less than half of the change is known to have run. It goes by the lines of Go, and
    /// by the other files only if there are no such lines.
    pub fn is_mostly_unexercised(&self) -> bool {
        if self.changed_lines > 0 {
            return self.exercised_lines * 2 < self.changed_lines;
        }
        self.unused_files.len() * 2 > self.other_changed_files
    }

    /// Says how much of the change ran, such as `3 of 5 changed lines ran`.
    pub fn share_of_change(&self) -> String {
        if self.base.is_none() {
            return "git cannot tell which lines have changed".to_owned();
        }
        let mut parts = Vec::new();
        if self.changed_lines > 0 {
            let lines = pluralize(self.changed_lines, "changed line");
            let verb = if self.unknown.is_empty() {
                "ran"
            } else {
                "known to have run"
            };
            parts.push(format!("{} of {lines} {verb}", self.exercised_lines));
        }
        if self.other_changed_files > 0 {
            let noun = if parts.is_empty() {
                "changed file"
            } else {
                "other changed file"
            };
            let used_count = self.other_changed_files - self.unused_files.len();
            let files = pluralize(self.other_changed_files, noun);
            parts.push(format!("runs used {used_count} of {files}"));
        }
        if parts.is_empty() {
            return "no Go statement has changed".to_owned();
        }
        parts.join(", and ")
    }

    /// Returns a one-line result, such as `3 of 5 changed lines ran (since 0f3a369)`.
    pub fn headline(&self) -> String {
        match &self.base {
            Some(base) => format!("{} (since {base})", self.share_of_change()),
            None => self.share_of_change(),
        }
    }

    /// Returns the title and the contents of each list of changes that are not known to have run.
    pub fn unconfirmed_change_lists(&self) -> [(&'static str, &[ChangedLineRange]); 4] {
        [
            ("Not exercised", &self.not_exercised),
            ("Unknown", &self.unknown),
            ("Not used", &self.unused_files),
            ("Not measurable", &self.not_measurable),
        ]
    }

    /// Returns each package's folder in the checkout, with its coverage.
    pub fn coverage_by_folder(&self) -> impl Iterator<Item = (&str, PackageCoverage)> {
        self.packages.iter().map(|(import_path, coverage)| {
            let folder = import_path
                .strip_prefix(&self.module)
                .unwrap_or(import_path);
            (folder.trim_start_matches('/'), *coverage)
        })
    }
}

/// The share of a package's statements that ran. It is serialized as a percentage, or as null.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(into = "Option<f64>")]
pub enum PackageCoverage {
    Measured {
        executed_statements: usize,
        total_statements: usize,
    },
    /// The package's counters are missing, so nothing is known about it.
    #[default]
    Missing,
}

impl PackageCoverage {
    /// Returns the percentage of statements that ran, rounded to one decimal place.
    fn percentage(self) -> Option<f64> {
        let Self::Measured {
            executed_statements,
            total_statements,
        } = self
        else {
            return None;
        };
        let per_thousand = 1000.0 * executed_statements as f64 / total_statements as f64;
        Some(per_thousand.round() / 10.0)
    }
}

impl From<PackageCoverage> for Option<f64> {
    fn from(coverage: PackageCoverage) -> Self {
        coverage.percentage()
    }
}

impl fmt::Display for PackageCoverage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.percentage() {
            Some(percentage) => write!(f, "{percentage:.1}%"),
            None => f.write_str("missing"),
        }
    }
}

/// Adjacent changed lines of one file that have the same coverage result. The range is displayed
/// as, for example, `a/b.go:12-14 in Convert`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct ChangedLineRange {
    pub file: String,
    /// The range as `[first, last]`, or `None` for the whole file.
    pub lines: Option<[usize; 2]>,
    /// How many of those lines hold code.
    #[serde(skip)]
    pub line_count: usize,
    /// The function or other declaration that contains the lines.
    pub function: Option<String>,
    /// A remark on the result, such as why it is unknown whether the lines ran.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub why: Option<&'static str>,
}

impl ChangedLineRange {
    pub(super) fn whole_file(path: &str, why: Option<&'static str>) -> Self {
        Self {
            file: path.to_owned(),
            lines: None,
            line_count: 0,
            function: None,
            why,
        }
    }
}

impl fmt::Display for ChangedLineRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.file)?;
        match self.lines {
            Some([first, last]) if first == last => write!(f, ":{first}")?,
            Some([first, last]) => write!(f, ":{first}-{last}")?,
            None => {}
        }
        if let Some(function) = &self.function {
            write!(f, " in {function}")?;
        }
        if let Some(why) = self.why {
            write!(f, " ({why})")?;
        }
        Ok(())
    }
}

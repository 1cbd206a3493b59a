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
    /// The commit that the changes are counted from, or `None` if git cannot tell.
    pub base: Option<String>,
    /// The number of changed lines that hold statements.
    pub changed_lines: usize,
    /// The number of those lines that ran.
    pub exercised_lines: usize,
    /// The changed lines that did not run.
    pub not_exercised: Vec<ChangedLineRange>,
    /// The changed lines that may have run, in a program whose coverage counters are missing (for
    /// example because it was killed before it wrote them).
    pub unknown: Vec<ChangedLineRange>,
    /// The changes that Go has no counter for, such as declarations and removed lines.
    pub not_measurable: Vec<ChangedLineRange>,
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

    /// Returns a one-line result, such as `3 of 5 changed lines ran (since 0f3a369)`.
    pub fn headline(&self) -> String {
        let Some(base) = &self.base else {
            return "git cannot tell which lines have changed".to_owned();
        };
        if self.changed_lines == 0 {
            return format!("no Go statement has changed since {base}");
        }
        format!(
            "{} of {} ran (since {base})",
            self.exercised_lines,
            pluralize(self.changed_lines, "changed line")
        )
    }

    /// Returns the title and the contents of each list of changes that are not known to have run.
    pub fn unconfirmed_change_lists(&self) -> [(&'static str, &[ChangedLineRange]); 3] {
        [
            ("Not exercised", &self.not_exercised),
            ("Unknown", &self.unknown),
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
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(into = "Option<f64>")]
pub enum PackageCoverage {
    Measured {
        executed_statements: usize,
        total_statements: usize,
    },
    /// The package's counters are missing, so nothing is known about it.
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
    /// The function that contains the lines, if one does.
    pub function: Option<String>,
    /// Why it is unknown whether the lines ran. `None` if they are known not to have run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub why: Option<&'static str>,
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

//! What the counters of some runs add up to.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::Serialize;

use super::change::ChangedSourceFile;
use super::profile::{GoCoverageProfile, InstrumentedProgram};
use crate::base::text::pluralize;

/// The counters of a batch.
#[derive(Clone, Debug, Default)]
pub struct CoverageMeasurement {
    /// The import path of the checkout's root.
    pub module: String,
    /// The blocks of every program that has counters.
    pub profile: GoCoverageProfile,
    /// The programs of which some counters are missing, each with why.
    pub missing_counters: BTreeMap<InstrumentedProgram, BTreeSet<String>>,
    /// The folders of the packages of a program that has no counters at all.
    pub unmeasured_packages: BTreeSet<String>,
    /// The files of each program that has counters.
    pub files_by_program: BTreeMap<InstrumentedProgram, BTreeSet<String>>,
}

/// Lines of one file that follow one another.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct ChangedLineRange {
    pub file: String,
    /// The first and the last; none for a whole file.
    pub lines: Option<[usize; 2]>,
    pub function: Option<String>,
    /// Why nothing is known of it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub why: Option<&'static str>,
}

/// A package's share of statements that ran; `None` where its counters are missing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(into = "Option<f64>")]
pub struct PackageCoverage(Option<[usize; 2]>);

/// `summary.coverage` in JSON.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct CoverageSummary {
    /// By import path.
    pub packages: BTreeMap<String, PackageCoverage>,
    /// What the changes are counted from; `None` if git cannot tell.
    pub base: Option<String>,
    /// Those that hold statements.
    pub changed_lines: usize,
    pub exercised_lines: usize,
    pub not_exercised: Vec<ChangedLineRange>,
    /// Changed lines that may have run, in a program whose counters are missing.
    pub unknown: Vec<ChangedLineRange>,
    /// Changes for which Go has no counter.
    pub not_measurable: Vec<ChangedLineRange>,
    /// A sentence for each loss of counters.
    pub missing: Vec<String>,
    #[serde(skip)]
    pub module: String,
}

impl CoverageMeasurement {
    /// Whether a statement of this file may have run without being counted.
    pub(super) fn may_lack_counters(&self, file: &str) -> bool {
        self.missing_counters
            .keys()
            .any(|program| match self.files_by_program.get(program) {
                Some(files) => files.contains(file),
                None => program
                    .source_folders()
                    .iter()
                    .any(|folder| file.starts_with(folder)),
            })
    }

    /// `base` names what `changes` differ from.
    pub fn summary(&self, base: Option<String>, changes: &[ChangedSourceFile]) -> CoverageSummary {
        let sentences = self.missing_counters.iter().flat_map(|(program, reasons)| {
            reasons.iter().map(move |why| format!("{program}: {why}"))
        });
        let mut summary = CoverageSummary {
            packages: self.packages(),
            base,
            missing: sentences.collect(),
            module: self.module.clone(),
            ..CoverageSummary::default()
        };
        changes
            .iter()
            .for_each(|file| self.add_change(file, &mut summary));
        summary
    }

    fn packages(&self) -> BTreeMap<String, PackageCoverage> {
        let mut packages: BTreeMap<&str, ([usize; 2], bool)> = BTreeMap::new();
        for (file, blocks) in &self.profile.0 {
            let ([ran, all], is_in_doubt) = packages
                .entry(file.rsplit_once('/').map_or("", |(folder, _)| folder))
                .or_default();
            *ran += blocks
                .iter()
                .filter(|(_, ran)| **ran)
                .map(|(block, _)| block.statements)
                .sum::<usize>();
            *all += blocks.keys().map(|block| block.statements).sum::<usize>();
            *is_in_doubt |= self.may_lack_counters(file);
        }
        let unseen = self
            .unmeasured_packages
            .iter()
            .map(|folder| (folder.as_str(), PackageCoverage(None)));
        let seen = packages
            .into_iter()
            .filter(|(_, ([_, all], _))| *all > 0)
            .map(|(folder, ([ran, all], is_in_doubt))| {
                (
                    folder,
                    PackageCoverage((ran > 0 || !is_in_doubt).then_some([ran, all])),
                )
            });
        unseen
            .chain(seen)
            .map(|(folder, share)| (format!("{}/{folder}", self.module), share))
            .collect()
    }

    fn add_change(&self, file: &ChangedSourceFile, summary: &mut CoverageSummary) {
        if !file.is_go() {
            let why = Some(if file.path.ends_with(".go") {
                "deleted"
            } else {
                "no Go code"
            });
            return summary.not_measurable.push(ChangedLineRange {
                file: file.path.clone(),
                lines: None,
                function: None,
                why,
            });
        }
        let (blocks, is_in_doubt) = (
            self.profile.0.get(&file.path),
            self.may_lack_counters(&file.path),
        );
        // Blank lines and comments do not end a stretch, and a line that fared otherwise does.
        let mut previous = None;
        for line in file.changed_code_lines() {
            let function = file.function_at(line);
            // A function in a file that no program has cannot have run.
            let ran = blocks.map_or(function.as_ref().map(|_| false), |blocks| {
                file.has_line_run(line, blocks)
            });
            summary.changed_lines += usize::from(ran.is_some());
            summary.exercised_lines += usize::from(ran == Some(true));
            let goes_on = previous
                .replace((line, ran))
                .is_some_and(|(last, fate)| fate == ran && file.has_no_code_between(last, line));
            let (list, why) = match ran {
                Some(true) => continue,
                Some(false) if is_in_doubt => {
                    (&mut summary.unknown, Some("its counters are missing"))
                }
                Some(false) => (&mut summary.not_exercised, None),
                None => (&mut summary.not_measurable, Some("a declaration")),
            };
            match list
                .last_mut()
                .filter(|last| goes_on && last.function == function)
                .and_then(|last| last.lines.as_mut())
            {
                Some([_, last]) => *last = line,
                None => list.push(ChangedLineRange {
                    file: file.path.clone(),
                    lines: Some([line; 2]),
                    function,
                    why,
                }),
            }
        }
        summary
            .not_measurable
            .extend(file.removed_after.iter().map(|line| ChangedLineRange {
                file: file.path.clone(),
                lines: Some([*line; 2]),
                function: file.function_at(*line),
                why: Some("lines after it were removed"),
            }));
    }
}

impl CoverageSummary {
    /// Whether every changed statement is known to have run.
    pub fn is_all_exercised(&self) -> bool {
        self.base.is_some() && self.exercised_lines == self.changed_lines
    }

    /// Such as `3 of 5 changed lines ran (since 0f3a369)`.
    pub fn headline(&self) -> String {
        match &self.base {
            None => "git cannot tell which lines have changed".to_owned(),
            Some(base) if self.changed_lines == 0 => {
                format!("no Go statement has changed since {base}")
            }
            Some(base) => {
                format!(
                    "{} of {} ran (since {base})",
                    self.exercised_lines,
                    pluralize(self.changed_lines, "changed line")
                )
            }
        }
    }

    /// Each list of changes that are not known to have run, with its title.
    pub fn unconfirmed_change_lists(&self) -> [(&'static str, &[ChangedLineRange]); 3] {
        [
            ("Not exercised", &self.not_exercised),
            ("Unknown", &self.unknown),
            ("Not measurable", &self.not_measurable),
        ]
    }

    /// Each package's folder in the checkout, and its share.
    pub fn coverage_by_folder(&self) -> impl Iterator<Item = (&str, PackageCoverage)> {
        self.packages.iter().map(|(path, share)| {
            (
                path.strip_prefix(&self.module)
                    .unwrap_or(path)
                    .trim_start_matches('/'),
                *share,
            )
        })
    }
}

impl From<PackageCoverage> for Option<f64> {
    fn from(PackageCoverage(counts): PackageCoverage) -> Self {
        counts.map(|[ran, all]| (1000.0 * ran as f64 / all as f64).round() / 10.0)
    }
}

impl fmt::Display for PackageCoverage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match Option::<f64>::from(*self) {
            Some(percent) => write!(f, "{percent:.1}%"),
            None => f.write_str("missing"),
        }
    }
}

/// Such as `a/b.go:12-14 in Convert`.
impl fmt::Display for ChangedLineRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.lines {
            Some([first, last]) if first == last => write!(f, "{}:{first}", self.file),
            Some([first, last]) => write!(f, "{}:{first}-{last}", self.file),
            None => f.write_str(&self.file),
        }?;
        self.function
            .iter()
            .try_for_each(|function| write!(f, " in {function}"))?;
        self.why.iter().try_for_each(|why| write!(f, " ({why})"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FILE: &str = "collector-builder/a.go";
    const SOURCE: &str = "package a\n\nvar limit = 3\n\nfunc (c *Thing) Name(n int) string {\n\tif n > limit {\n\t\t// Rare.\n\
        \t\treturn \"big\"\n\t}\n\tswitch n {\n\tcase 1:\n\t\treturn \"one\"\n\t}\n\treturn \"\"\n}\n";
    const BLOCKS: [&str; 5] = [
        "5.36,6.15 1 1",
        "6.15,9.3 1 0",
        "10.2,10.11 1 1",
        "11.9,12.15 1 0",
        "14.2,14.11 1 1",
    ];

    fn measurement() -> CoverageMeasurement {
        let text: String = BLOCKS
            .iter()
            .map(|block| format!("m/{FILE}:{block}\n"))
            .collect();
        CoverageMeasurement {
            module: "m".into(),
            profile: GoCoverageProfile::parse(&text, "m"),
            ..CoverageMeasurement::default()
        }
    }

    fn words(list: &[ChangedLineRange]) -> Vec<String> {
        list.iter()
            .map(|stretch| stretch.to_string().replace(FILE, ""))
            .collect()
    }

    #[test]
    fn a_condition_that_ran_is_told_from_its_body_and_a_case_goes_by_its_body() {
        let summary = measurement().summary(
            Some("base".into()),
            &[ChangedSourceFile::from_go_diff(FILE, SOURCE, "")],
        );
        assert_eq!((summary.exercised_lines, summary.changed_lines), (4, 7));
        assert_eq!(
            words(&summary.not_exercised),
            [":8 in Thing.Name", ":11-12 in Thing.Name"]
        );
        assert_eq!(words(&summary.not_measurable), [":3 (a declaration)"]);
        assert_eq!(summary.packages["m/collector-builder"].to_string(), "60.0%");
    }

    #[test]
    fn only_the_lines_of_the_diff_count_and_a_removal_is_named() {
        let file = ChangedSourceFile::from_go_diff(
            FILE,
            SOURCE,
            "@@ -6 +6 @@ func\n+\tif n > limit {\n@@ -14,2 +13,0 @@\n",
        );
        assert!(
            file.is_inside_functions()
                && !ChangedSourceFile::from_go_diff(FILE, SOURCE, "@@ -3 +3 @@\n")
                    .is_inside_functions()
        );
        let summary = measurement().summary(Some("base".into()), &[file]);
        assert!(summary.is_all_exercised() && summary.changed_lines == 1);
        assert_eq!(
            words(&summary.not_measurable),
            [":13 in Thing.Name (lines after it were removed)"]
        );
    }

    #[test]
    fn missing_counters_are_never_a_zero() {
        let mut lost = CoverageMeasurement {
            profile: measurement().profile.with_counts_cleared(),
            ..measurement()
        };
        lost.missing_counters
            .entry(InstrumentedProgram::Collector)
            .or_default()
            .insert("it was killed".into());
        let summary = lost.summary(
            Some("base".into()),
            &[ChangedSourceFile::from_go_diff(
                FILE,
                SOURCE,
                "@@ -8 +8 @@\n",
            )],
        );
        assert_eq!(
            serde_json::json!(summary.packages),
            serde_json::json!({ "m/collector-builder": null })
        );
        assert!(
            summary.not_exercised.is_empty()
                && summary.unknown.len() == 1
                && !summary.is_all_exercised()
        );
        assert!(!lost.to_lcov().contains(",0\n") && lost.to_lcov().contains("it was killed"));
        assert!(measurement().to_lcov().contains("DA:6,1\nDA:7,0\nDA:8,0\n"));
    }
}

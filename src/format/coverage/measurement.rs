//! Holds the Go coverage counters of a batch of runs, and compares them with the changed lines.
//!
//! Counters can be missing, for example when a program is killed before it writes them. Code that
//! may have run without being counted is reported as unknown, never as not run.

use std::collections::{BTreeMap, BTreeSet};

use super::change::ChangedSourceFile;
use super::profile::{GoCoverageProfile, InstrumentedProgram};
use super::summary::{ChangedLineRange, CoverageSummary, PackageCoverage};

/// The combined coverage counters of a batch of runs.
#[derive(Clone, Debug, Default)]
pub struct CoverageMeasurement {
    /// The Go import path of the checkout's root.
    pub module: String,
    /// Which blocks of statements ran, merged over every program that has counters.
    pub profile: GoCoverageProfile,
    /// The programs that lack some or all of their counters, each with the reasons.
    pub missing_counters: BTreeMap<InstrumentedProgram, BTreeSet<String>>,
    /// The package folders of the programs that have no counters at all.
    pub unmeasured_packages: BTreeSet<String>,
    /// The source files of each program that has counters.
    pub files_by_program: BTreeMap<InstrumentedProgram, BTreeSet<String>>,
}

/// The running totals of one package, while its files are added up.
#[derive(Default)]
struct PackageStatementTotals {
    executed_statements: usize,
    total_statements: usize,
    may_lack_counters: bool,
}

impl PackageStatementTotals {
    fn to_coverage(&self) -> PackageCoverage {
        // Reporting 0% would claim that nothing ran, which is not known.
        if self.executed_statements == 0 && self.may_lack_counters {
            return PackageCoverage::Missing;
        }
        PackageCoverage::Measured {
            executed_statements: self.executed_statements,
            total_statements: self.total_statements,
        }
    }
}

impl CoverageMeasurement {
    /// Summarises the coverage of each package and of the changed lines. `base` names the commit
    /// that `changes` are counted from, and is `None` if git cannot tell.
    pub fn summary(&self, base: Option<String>, changes: &[ChangedSourceFile]) -> CoverageSummary {
        let mut summary = CoverageSummary {
            packages: self.coverage_by_import_path(),
            base,
            module: self.module.clone(),
            ..CoverageSummary::default()
        };
        for (program, reasons) in &self.missing_counters {
            for reason in reasons {
                summary.missing.push(format!("{program}: {reason}"));
            }
        }
        for file in changes {
            if file.has_go_source() {
                self.add_changed_lines(file, &mut summary);
                add_removed_lines(file, &mut summary);
            } else {
                add_file_without_go_source(file, &mut summary);
            }
        }
        summary
    }

    /// Whether a statement of this file may have run without being counted.
    pub(super) fn may_lack_counters(&self, file: &str) -> bool {
        self.missing_counters
            .keys()
            .any(|program| self.may_be_part_of(file, *program))
    }

    /// Whether `file` may be compiled into `program`. A program's counters list its files exactly.
    /// If it has no counters, it is assumed to include every file in its source folders.
    fn may_be_part_of(&self, file: &str, program: InstrumentedProgram) -> bool {
        if let Some(files) = self.files_by_program.get(&program) {
            return files.contains(file);
        }
        program
            .source_folders()
            .iter()
            .any(|folder| file.starts_with(folder))
    }

    /// Adds up the files of each package, which is one folder. Measured packages that have no
    /// statements are left out.
    fn coverage_by_import_path(&self) -> BTreeMap<String, PackageCoverage> {
        let mut totals_by_folder: BTreeMap<&str, PackageStatementTotals> = BTreeMap::new();
        for (file, blocks) in &self.profile.0 {
            let folder = file.rsplit_once('/').map_or("", |(folder, _)| folder);
            let totals = totals_by_folder.entry(folder).or_default();
            for (block, has_run) in blocks {
                totals.total_statements += block.statement_count;
                if *has_run {
                    totals.executed_statements += block.statement_count;
                }
            }
            totals.may_lack_counters |= self.may_lack_counters(file);
        }

        let mut packages = BTreeMap::new();
        for folder in &self.unmeasured_packages {
            packages.insert(self.import_path(folder), PackageCoverage::Missing);
        }
        // If a measured program shares one of those packages, its result replaces `Missing`.
        for (folder, totals) in totals_by_folder {
            if totals.total_statements > 0 {
                packages.insert(self.import_path(folder), totals.to_coverage());
            }
        }
        packages
    }

    fn import_path(&self, folder: &str) -> String {
        format!("{}/{folder}", self.module)
    }

    /// Adds a Go file's changed lines to the counts in `summary`, and lists there those that are
    /// not known to have been executed. Neighbouring lines of one function with the same result are
    /// merged into a range.
    fn add_changed_lines(&self, file: &ChangedSourceFile, summary: &mut CoverageSummary) {
        let blocks = self.profile.0.get(&file.path);
        let may_lack_counters = self.may_lack_counters(&file.path);

        // The number of the previous changed line, and its value of `has_run`.
        let mut previous = None;
        for line in file.changed_code_lines() {
            let function = file.function_at(line);
            let has_run = match blocks {
                Some(blocks) => file.has_line_run(line, blocks),
                // No measured program includes this file, so its functions count as not run.
                None if function.is_some() => Some(false),
                None => None,
            };
            summary.changed_lines += usize::from(has_run.is_some());
            summary.exercised_lines += usize::from(has_run == Some(true));

            // Blank lines and comments do not end a range, but a line with another result does.
            let continues_previous = previous.is_some_and(|(previous_line, has_previous_run)| {
                has_previous_run == has_run && file.has_no_code_between(previous_line, line)
            });
            previous = Some((line, has_run));

            let (ranges, why) = match has_run {
                Some(true) => continue,
                Some(false) if may_lack_counters => {
                    (&mut summary.unknown, Some("its counters are missing"))
                }
                Some(false) => (&mut summary.not_exercised, None),
                None => (&mut summary.not_measurable, Some("a declaration")),
            };
            if continues_previous
                && let Some(range) = ranges.last_mut()
                && range.function == function
                && let Some([_, last_line]) = &mut range.lines
            {
                *last_line = line;
            } else {
                ranges.push(ChangedLineRange {
                    file: file.path.clone(),
                    lines: Some([line, line]),
                    function,
                    why,
                });
            }
        }
    }
}

/// Lists each removal as not measurable, at the line just before it.
fn add_removed_lines(file: &ChangedSourceFile, summary: &mut CoverageSummary) {
    for &line in &file.removed_after {
        summary.not_measurable.push(ChangedLineRange {
            file: file.path.clone(),
            lines: Some([line, line]),
            function: file.function_at(line),
            why: Some("lines after it were removed"),
        });
    }
}

fn add_file_without_go_source(file: &ChangedSourceFile, summary: &mut CoverageSummary) {
    let why = if file.path.ends_with(".go") {
        "deleted"
    } else {
        "no Go code"
    };
    summary.not_measurable.push(ChangedLineRange {
        file: file.path.clone(),
        lines: None,
        function: None,
        why: Some(why),
    });
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const FILE: &str = "collector-builder/a.go";
    const SOURCE: &str = "\
package a

var limit = 3

func (c *Thing) Name(n int) string {
\tif n > limit {
\t\t// Rare.
\t\treturn \"big\"
\t}
\tswitch n {
\tcase 1:
\t\treturn \"one\"
\t}
\treturn \"\"
}
";
    /// The blocks of [`SOURCE`] after a call that took neither the `if` nor the `case`. Each is
    /// `START,END STATEMENTS RUNS`, with the positions as `line.column`.
    const BLOCKS: [&str; 5] = [
        "5.36,6.15 1 1",
        "6.15,9.3 1 0",
        "10.2,10.11 1 1",
        "11.9,12.15 1 0",
        "14.2,14.11 1 1",
    ];

    fn sample_measurement() -> CoverageMeasurement {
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

    fn changed_file(diff: &str) -> ChangedSourceFile {
        ChangedSourceFile::from_go_diff(FILE, SOURCE, diff)
    }

    fn display_without_file(ranges: &[ChangedLineRange]) -> Vec<String> {
        ranges
            .iter()
            .map(|range| range.to_string().replace(FILE, ""))
            .collect()
    }

    #[test]
    fn an_if_condition_counts_separately_from_its_body_but_a_case_does_not() {
        let summary = sample_measurement().summary(Some("base".into()), &[changed_file("")]);

        assert_eq!(summary.exercised_lines, 4);
        assert_eq!(summary.changed_lines, 7);
        assert_eq!(
            display_without_file(&summary.not_exercised),
            [":8 in Thing.Name", ":11-12 in Thing.Name"]
        );
        assert_eq!(
            display_without_file(&summary.not_measurable),
            [":3 (a declaration)"]
        );
        assert_eq!(summary.packages["m/collector-builder"].to_string(), "60.0%");
    }

    #[test]
    fn only_lines_in_the_diff_count_and_a_removal_is_listed() {
        let file = changed_file("@@ -6 +6 @@ func\n+\tif n > limit {\n@@ -14,2 +13,0 @@\n");
        assert!(file.is_inside_functions());
        assert!(!changed_file("@@ -3 +3 @@\n").is_inside_functions());

        let summary = sample_measurement().summary(Some("base".into()), &[file]);
        assert!(summary.is_all_exercised());
        assert_eq!(summary.changed_lines, 1);
        assert_eq!(
            display_without_file(&summary.not_measurable),
            [":13 in Thing.Name (lines after it were removed)"]
        );
    }

    #[test]
    fn missing_counters_are_never_reported_as_zero() {
        let mut measurement = sample_measurement();
        measurement.profile = measurement.profile.with_counts_cleared();
        measurement.missing_counters.insert(
            InstrumentedProgram::Collector,
            BTreeSet::from(["it was killed".to_owned()]),
        );

        let summary = measurement.summary(Some("base".into()), &[changed_file("@@ -8 +8 @@\n")]);
        assert_eq!(
            json!(summary.packages),
            json!({ "m/collector-builder": null })
        );
        assert!(summary.not_exercised.is_empty());
        assert_eq!(summary.unknown.len(), 1);
        assert!(!summary.is_all_exercised());

        let lcov = measurement.to_lcov();
        assert!(!lcov.contains(",0\n"));
        assert!(lcov.contains("it was killed"));

        let complete_lcov = sample_measurement().to_lcov();
        assert!(complete_lcov.contains("DA:6,1\nDA:7,0\nDA:8,0\n"));
    }
}

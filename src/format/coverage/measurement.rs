//! Holds the Go coverage counters of a batch of runs, and compares them with the changed lines.
//!
//! Counters can be missing, for example when a program is killed before it writes them. Code that
//! may have run without being counted is reported as unknown, never as not run.

use std::collections::{BTreeMap, BTreeSet};

use super::go_tree::GoSourceTree;
use super::profile::{FileCoverageBlocks, GoCoverageProfile, InstrumentedProgram};
use super::summary::{ChangedLineRange, PackageCoverage};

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
    /// How many runs were measured.
    pub run_count: usize,
    /// The ids of the threat rules that fired in those runs.
    pub fired_rules: BTreeSet<String>,
}

/// The running totals of one package, while its files are added up.
#[derive(Default)]
struct PackageStatementTotals {
    executed_statements: usize,
    total_statements: usize,
    may_lack_counters: bool,
}

impl PackageStatementTotals {
    fn add_blocks(&mut self, blocks: &FileCoverageBlocks) {
        for (block, has_run) in blocks {
            self.total_statements += block.statement_count;
            if *has_run {
                self.executed_statements += block.statement_count;
            }
        }
    }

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
    /// Whether any run entered the function that holds these changed lines of `tree`.
    pub fn has_entered_function_of(&self, range: &ChangedLineRange, tree: &GoSourceTree) -> bool {
        let (Some(file), Some(blocks), Some([line, _])) = (
            tree.file(&range.file),
            self.profile.0.get(&range.file),
            range.lines,
        ) else {
            return false;
        };
        let declaration = file.declaration_at(line);
        declaration.is_some_and(|found| file.has_line_run(found.first_line, blocks) == Some(true))
    }

    /// Returns the share of all of Beacon's statements that ran.
    pub(super) fn total_coverage(&self) -> PackageCoverage {
        let mut totals = PackageStatementTotals::default();
        for blocks in self.profile.0.values() {
            totals.add_blocks(blocks);
        }
        totals.may_lack_counters = totals.total_statements == 0;
        totals.to_coverage()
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
    pub(super) fn coverage_by_import_path(&self) -> BTreeMap<String, PackageCoverage> {
        let mut totals_by_folder: BTreeMap<&str, PackageStatementTotals> = BTreeMap::new();
        for (file, blocks) in &self.profile.0 {
            let folder = file.rsplit_once('/').map_or("", |(folder, _)| folder);
            let totals = totals_by_folder.entry(folder).or_default();
            totals.add_blocks(blocks);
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
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::format::coverage::{ChangedFileRole, ChangedSourceFile, DiffHunk, SourceChange};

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
            run_count: 1,
            profile: GoCoverageProfile::parse(&text, "m"),
            ..CoverageMeasurement::default()
        }
    }

    /// Returns a change from `base` to [`SOURCE`] that has the hunks of `diff`.
    fn change_from(base: &str, diff: &str) -> SourceChange {
        SourceChange {
            files: vec![ChangedSourceFile {
                path: FILE.to_owned(),
                role: ChangedFileRole::GoCode,
                hunks: DiffHunk::parse_all(diff),
            }],
            base_tree: GoSourceTree::from_texts(&[(FILE, base)]),
            tree: GoSourceTree::from_texts(&[(FILE, SOURCE)]),
        }
    }

    fn display_without_file(ranges: &[ChangedLineRange]) -> Vec<String> {
        ranges
            .iter()
            .map(|range| range.to_string().replace(FILE, ""))
            .collect()
    }

    #[test]
    fn an_if_condition_counts_separately_from_its_body_but_a_case_does_not() {
        let summary =
            sample_measurement().summary(Some("base".into()), &change_from("", "@@ -0,0 +1,15 @@"));

        assert_eq!(summary.exercised_lines, 5);
        assert_eq!(summary.changed_lines, 8);
        assert_eq!(
            display_without_file(&summary.not_exercised),
            [":8 in Thing.Name", ":11-12 in Thing.Name"]
        );
        assert_eq!(display_without_file(&summary.exercised)[0], ":3 in limit");
        assert_eq!(summary.statements.to_string(), "60.0%");
        assert_eq!(summary.packages["m/collector-builder"].to_string(), "60.0%");
    }

    #[test]
    fn a_deletion_goes_by_the_block_around_it() {
        let summarise_deletion = |before_line: &str, deleted: &str, diff: &str| {
            let base = SOURCE.replacen(before_line, &format!("{deleted}\n{before_line}"), 1);
            sample_measurement().summary(Some("base".into()), &change_from(&base, diff))
        };

        let in_taken_block = summarise_deletion("\tswitch n {", "\tn++", "@@ -10 +9,0 @@");
        assert_eq!(
            (in_taken_block.exercised_lines, in_taken_block.changed_lines),
            (1, 1)
        );

        let in_other_block = summarise_deletion("\t\treturn \"one\"", "\t\tn++", "@@ -12 +11,0 @@");
        assert_eq!(
            display_without_file(&in_other_block.not_exercised),
            [":12 in Thing.Name (lines were deleted next to this one)"]
        );

        let comment = summarise_deletion("\tswitch n {", "\t// Gone.", "@@ -10 +9,0 @@");
        assert_eq!(comment.changed_lines, 0);
    }

    #[test]
    fn an_embedded_file_counts_as_used_only_if_a_line_that_uses_it_ran() {
        let source = "package a\n//go:embed used.ts\nvar used string\n//go:embed assets\nvar unused string\n\
            func F() {\n\tif ok(used) {\n\t\twrite(unused)\n\t}\n}\n";
        let profile = format!("m/{FILE}:6.10,7.14 1 1\nm/{FILE}:7.14,9.3 1 0\n");
        let measurement = CoverageMeasurement {
            profile: GoCoverageProfile::parse(&profile, "m"),
            ..CoverageMeasurement::default()
        };
        let embedded = ["used.ts", "assets/deep/other.ts"].map(|name| ChangedSourceFile {
            path: format!("collector-builder/{name}"),
            role: ChangedFileRole::Embedded,
            hunks: Vec::new(),
        });
        let change = SourceChange {
            files: embedded.into(),
            tree: GoSourceTree::from_texts(&[(FILE, source)]),
            ..SourceChange::default()
        };

        let summary = measurement.summary(Some("base".into()), &change);
        assert_eq!(summary.other_changed_files, 2);
        assert_eq!(
            display_without_file(&summary.unused_files),
            ["collector-builder/assets/deep/other.ts (no run used this file)"]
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

        let summary = measurement.summary(Some("base".into()), &change_from(SOURCE, "@@ -8 +8 @@"));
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

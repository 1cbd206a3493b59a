//! Works out which parts of a change ran, from the coverage counters of a batch.
//!
//! A statement has a counter of its own. A deletion goes by the block around it. A declaration, or
//! a file that is embedded in a program, goes by whether a line that uses it ran.

use std::collections::BTreeSet;

use super::change::{ChangedFileRole, ChangedSourceFile, DiffHunk, SourceChange};
use super::go_file::GoSourceFile;
use super::go_tree::SourceLine;
use super::measurement::CoverageMeasurement;
use super::summary::{ChangedLineRange, CoverageSummary};

impl CoverageMeasurement {
    /// Summarises the coverage of each package and of the changed lines. `base` names the commit
    /// that `change` is counted from, and is `None` if git cannot tell.
    pub fn summary(&self, base: Option<String>, change: &SourceChange) -> CoverageSummary {
        let mut summary = CoverageSummary {
            packages: self.coverage_by_import_path(),
            statements: self.total_coverage(),
            base,
            module: self.module.clone(),
            ..CoverageSummary::default()
        };
        for (program, reasons) in &self.missing_counters {
            for reason in reasons {
                summary.missing.push(format!("{program}: {reason}"));
            }
        }
        let mut builder = ChangeSummaryBuilder {
            measurement: self,
            change,
            summary: &mut summary,
        };
        for file in &change.files {
            builder.add_file(file);
        }
        summary
    }
}

/// Adds the parts of a change to a summary.
struct ChangeSummaryBuilder<'a> {
    measurement: &'a CoverageMeasurement,
    change: &'a SourceChange,
    summary: &'a mut CoverageSummary,
}

impl<'a> ChangeSummaryBuilder<'a> {
    fn add_file(&mut self, file: &'a ChangedSourceFile) {
        let has_any_run = self.measurement.run_count > 0;
        let (is_used, why_not) = match &file.role {
            ChangedFileRole::TestTooling => return,
            ChangedFileRole::GoCode => return self.add_go_file(file),
            ChangedFileRole::Embedded => {
                let embedders = self.change.tree.embedders_of(&file.path);
                let is_used = embedders
                    .into_iter()
                    .any(|place| self.has_run(place) == Some(true));
                (is_used, "no run used this file")
            }
            ChangedFileRole::ThreatRule(id) => (
                self.measurement.fired_rules.contains(id),
                "this threat rule never fired",
            ),
            ChangedFileRole::BuildSetting => (has_any_run, "no run used this file"),
            ChangedFileRole::OtherSource => (false, "not known whether any run used this file"),
            ChangedFileRole::OutsideBuild => (false, "not part of the build"),
        };

        self.summary.other_changed_files += 1;
        if is_used {
            self.summary
                .exercised
                .push(ChangedLineRange::whole_file(&file.path, None));
        } else {
            let range = ChangedLineRange::whole_file(&file.path, Some(why_not));
            self.summary.unused_files.push(range);
        }
    }

    fn add_go_file(&mut self, file: &'a ChangedSourceFile) {
        let path = file.path.as_str();
        let Some(source) = self.change.tree.file(path) else {
            let range = ChangedLineRange::whole_file(path, Some("deleted"));
            self.summary.not_measurable.push(range);
            return;
        };

        for hunk in &file.hunks {
            let new_lines = self.change.tree.code_lines(path, &hunk.new_lines);
            for &line in &new_lines {
                let place = SourceLine { path, line };
                self.add_line(source, place, self.has_run(place), None);
            }
            if new_lines.is_empty() {
                self.add_deletion(source, path, hunk);
            }
        }
    }

    /// Adds a hunk that has no new code, if it removes any.
    fn add_deletion(&mut self, source: &GoSourceFile, path: &'a str, hunk: &DiffHunk) {
        let base_tree = &self.change.base_tree;
        let Some(&line) = base_tree.code_lines(path, &hunk.old_lines).first() else {
            return;
        };
        let Some(declaration) = base_tree.declaration_at(SourceLine { path, line }) else {
            return;
        };
        // Whatever used a declaration that is gone as a whole has changed too.
        if hunk.old_lines.contains(&declaration.first_line) {
            return;
        }

        // The next statement is in the same block, unless the deleted ones ended it.
        let deleted_indent = base_tree.file(path).map_or(0, |base| base.indent(line));
        let next_line = (hunk.new_lines.end..=*source.line_numbers().end())
            .find(|next| source.is_code_line(*next))
            .filter(|next| source.indent(*next) == deleted_indent);
        let previous_line = (1..hunk.new_lines.start).rev().find(|previous| {
            source.is_code_line(*previous) && source.indent(*previous) <= deleted_indent
        });
        if let Some(line) = next_line.or(previous_line) {
            let place = SourceLine { path, line };
            self.add_line(
                source,
                place,
                self.has_run(place),
                Some("lines were deleted next to this one"),
            );
        }
    }

    /// Whether a line ran, or for one that is not a statement, whether a use of its declaration did.
    fn has_run(&self, place: SourceLine<'a>) -> Option<bool> {
        let mut pending = vec![place];
        let mut seen = BTreeSet::new();
        let mut has_found_statement = false;
        while let Some(next) = pending.pop() {
            match self.has_statement_run(next) {
                Some(true) => return Some(true),
                Some(false) => has_found_statement = true,
                None => {
                    let uses = self.change.tree.uses_of(next).into_iter();
                    pending.extend(uses.filter(|used_at| seen.insert(*used_at)));
                }
            }
        }
        has_found_statement.then_some(false)
    }

    /// Returns `None` for a line that is not part of a statement.
    fn has_statement_run(&self, place: SourceLine<'_>) -> Option<bool> {
        let source = self.change.tree.file(place.path)?;
        match self.measurement.profile.0.get(place.path) {
            Some(blocks) => source.has_line_run(place.line, blocks),
            // No measured program includes this file, so its functions count as not run.
            None => source.function_at(place.line).map(|_| false),
        }
    }

    /// Counts a changed line, and adds it to the list for its result. It extends the last range of
    /// that list if it continues it.
    fn add_line(
        &mut self,
        source: &GoSourceFile,
        place: SourceLine<'_>,
        has_run: Option<bool>,
        remark: Option<&'static str>,
    ) {
        let summary = &mut *self.summary;
        summary.changed_lines += usize::from(has_run.is_some());
        summary.exercised_lines += usize::from(has_run == Some(true));

        let (ranges, why) = match has_run {
            Some(true) => (&mut summary.exercised, remark),
            Some(false)
                if self.measurement.run_count > 0
                    && self.measurement.may_lack_counters(place.path) =>
            {
                (&mut summary.unknown, Some("its coverage data is missing"))
            }
            Some(false) => (&mut summary.not_exercised, remark),
            None => (
                &mut summary.not_measurable,
                Some("a declaration that no executable statement refers to"),
            ),
        };
        let function = source
            .declaration_at(place.line)
            .map(|found| found.full_name);

        // Blank lines and comments do not end a range.
        if let Some(range) = ranges.last_mut()
            && (range.file.as_str(), &range.function, range.why) == (place.path, &function, why)
            && let Some([_, last_line]) = &mut range.lines
            && (*last_line + 1..place.line).all(|between| !source.is_code_line(between))
        {
            *last_line = place.line;
            range.line_count += 1;
            return;
        }
        ranges.push(ChangedLineRange {
            file: place.path.to_owned(),
            lines: Some([place.line; 2]),
            line_count: 1,
            function,
            why,
        });
    }
}

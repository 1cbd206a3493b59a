//! Writes measured coverage in the LCOV format, which editors and coverage services read.

use std::collections::BTreeMap;

use super::measurement::CoverageMeasurement;
use super::profile::FileCoverageBlocks;

impl CoverageMeasurement {
    /// Returns the text of an LCOV file.
    ///
    /// LCOV cannot say that a line's coverage is unknown. That happens when a program's counters
    /// are missing, for example because it was killed before it wrote them. Its lines are then left
    /// out unless they are known to have run, and a comment at the top says why.
    pub fn to_lcov(&self) -> String {
        let mut text = String::new();
        for (program, reasons) in &self.missing_counters {
            for reason in reasons {
                text += &format!("# missing counters of {program}: {reason}\n");
            }
        }
        for (file, blocks) in &self.profile.0 {
            text += &format_file_record(file, blocks, self.may_lack_counters(file));
        }
        text
    }
}

/// Returns the LCOV record of one file: its name (`SF`), whether each line ran (`DA`), and the
/// numbers of lines found (`LF`) and hit (`LH`). A line ran if any block that touches it ran. With
/// `may_lack_counters`, the blocks that are not known to have run are left out.
fn format_file_record(file: &str, blocks: &FileCoverageBlocks, may_lack_counters: bool) -> String {
    let mut has_run_by_line: BTreeMap<usize, bool> = BTreeMap::new();
    for (block, has_run) in blocks {
        if may_lack_counters && !has_run {
            continue;
        }
        for line in block.lines() {
            *has_run_by_line.entry(line).or_default() |= has_run;
        }
    }

    let mut record = format!("SF:{file}\n");
    for (line, has_run) in &has_run_by_line {
        record += &format!("DA:{line},{}\n", u8::from(*has_run));
    }
    let lines_found = has_run_by_line.len();
    let lines_hit = has_run_by_line.values().filter(|has_run| **has_run).count();
    record += &format!("LF:{lines_found}\nLH:{lines_hit}\nend_of_record\n");
    record
}

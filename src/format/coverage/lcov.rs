//! A measurement in the LCOV format, for editors and services.

use std::collections::BTreeMap;

use super::summary::CoverageMeasurement;

impl CoverageMeasurement {
    /// LCOV cannot say that a line is unknown. Such a line has no record, and a comment says why.
    pub fn to_lcov(&self) -> String {
        let mut text = String::new();
        for (program, reasons) in &self.missing_counters {
            text.extend(
                reasons
                    .iter()
                    .map(|why| format!("# missing counters of {program}: {why}\n")),
            );
        }
        for (file, blocks) in &self.profile.0 {
            let mut lines: BTreeMap<usize, bool> = BTreeMap::new();
            for (block, ran) in blocks
                .iter()
                .filter(|(_, ran)| **ran || !self.may_lack_counters(file))
            {
                (block.start.0..=block.end.0)
                    .for_each(|line| *lines.entry(line).or_default() |= ran);
            }
            let records: String = lines
                .iter()
                .map(|(line, ran)| format!("DA:{line},{}\n", u8::from(*ran)))
                .collect();
            let hit = lines.values().filter(|ran| **ran).count();
            text += &format!(
                "SF:{file}\n{records}LF:{}\nLH:{hit}\nend_of_record\n",
                lines.len()
            );
        }
        text
    }
}

//! Saves what a `rules` report shows of the known gaps with its sessions, where `gaps` finds it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::fixture_result::{FixtureResult, FixtureStatus};
use super::report::ThreatRulesReport;
use crate::base::error::Result;
use crate::store::fixture_gaps::{FixtureGapOccurrence, FixtureGaps};
use crate::store::verdict::{ComparedValues, GapExample};

impl ThreatRulesReport {
    /// Writes a file into each session that showed something of a gap. What belongs to no session
    /// in particular goes with the first.
    pub fn save_gap_records(&self) -> Result<()> {
        let Some(first_run) = self.runs.first() else {
            return Ok(());
        };

        let mut records: BTreeMap<&Path, FixtureGaps> = BTreeMap::new();
        if !self.fixed_gaps.is_empty() {
            let record = records.entry(&first_run.dir).or_default();
            record.fixed_gaps.extend(self.fixed_gaps.iter().cloned());
        }
        for result in &self.fixture_results {
            for gap_id in gaps_behind(result) {
                let run_dir = result.runs.first().unwrap_or(&first_run.dir);
                let record = records.entry(run_dir).or_default();
                record.occurrences.push(FixtureGapOccurrence {
                    gap: gap_id.clone(),
                    threat_rule: result.fixture.rule.clone(),
                    is_silent: result.standing == FixtureStatus::CannotFire,
                    example: example_of(result, gap_id),
                });
            }
        }

        for (run_dir, record) in records {
            record.save(run_dir)?;
        }
        Ok(())
    }
}

/// Returns the ids of all the gaps that keep a fixture from behaving. For example, one gap may log
/// the wrong action while another leaves out the command.
fn gaps_behind(result: &FixtureResult) -> BTreeSet<&String> {
    let mut gap_ids = BTreeSet::from_iter(&result.known_gap);
    for difference in &result.all_differences {
        gap_ids.extend(&difference.excusing_gap_id);
    }
    gap_ids
}

/// Returns the field that the gap explains, as the fixture has it and as it was logged.
fn example_of(result: &FixtureResult, gap_id: &String) -> Option<GapExample> {
    let mut differences = result.all_differences.iter();
    let difference = differences
        .find(|difference| difference.excusing_gap_id.as_ref() == Some(gap_id))
        .or(result.difference.as_ref())?;
    let fixture = &result.fixture;
    Some(GapExample {
        hop: None,
        values: ComparedValues {
            subject: format!("{}/{}: {}", fixture.rule, fixture.name, difference.field),
            expected: Some(difference.written.clone()),
            logged: difference.logged.clone(),
            ..ComparedValues::default()
        },
    })
}

//! Scans each fixture of each threat rule with that rule. Since the fixtures of both builds go to both, a
//! change to a rule shows in the fixtures that were added or removed with it.

use super::build::SnapshotBuild;
use crate::base::error::Result;
use crate::base::text::shell_quote;
use crate::engine::rules::fixture::load_fixtures;
use crate::format::scenario::snapshot::{SnapshotCase, SnapshotSettings, SnapshotStep};

/// Returns a case for each fixture. Its events are only ever the input of a scan.
pub(super) fn fixture_cases(
    build: &SnapshotBuild,
    settings: &SnapshotSettings,
) -> Result<Vec<SnapshotCase>> {
    let Some(folder) = &build.rules_folder else {
        return Ok(Vec::new());
    };
    let mut cases = Vec::new();
    for fixture in load_fixtures(folder, &[])? {
        let log: String = fixture
            .events
            .iter()
            .map(|event| format!("{event}\n"))
            .collect();
        let command = settings
            .rule_command
            .replace("{{rule}}", &shell_quote(&fixture.rule));
        cases.push(SnapshotCase {
            name: format!("the rule {}", fixture.rule),
            // The other build may not have this rule.
            may_fail: true,
            steps: vec![SnapshotStep {
                input: Some(log.into()),
                ..SnapshotStep::beacon_command(command)
            }],
            ..SnapshotCase::default()
        });
    }
    Ok(cases)
}

//! Describes the known gaps and the capability matrix as a user who has made no run sees them.

use tempfile::TempDir;

use super::markdown::{MarkdownSection, code, code_list};
use crate::analysis::judge::JudgeOptions;
use crate::base::app_directories::AppDirectories;
use crate::engine::jobs::{self, RunVerifier};
use crate::format::scenario::ScenarioSuite;

/// Returns directories that hold no scenario, gap or run, so that only the shipped ones are found.
fn empty_directories(folder: &TempDir) -> AppDirectories {
    let path = folder.path().to_owned();
    AppDirectories {
        cwd: path.clone(),
        home: path.clone(),
        checkout: None,
        cache: path.clone(),
        config: path.clone(),
        data: path,
    }
}

pub fn matrix() -> String {
    let folder = TempDir::new().unwrap();
    let directories = empty_directories(&folder);
    let suite = ScenarioSuite::load(&directories, None).unwrap();
    let verifier = RunVerifier::new(&directories, None, JudgeOptions::default()).unwrap();
    jobs::matrix::build_from_runs(&[], &suite, &verifier).to_markdown()
}

pub fn gaps() -> String {
    let folder = TempDir::new().unwrap();
    let suite = ScenarioSuite::load(&empty_directories(&folder), None).unwrap();
    let columns = [
        "Gap",
        "Severity",
        "Owner",
        "What happens",
        "Threat rules that it disables",
    ];
    let mut table = MarkdownSection::continuing(String::new(), &columns);
    for gap in jobs::gaps::list_with_status(&suite, folder.path()).unwrap() {
        let triage = gap.triage.unwrap();
        table.add_row(&[
            &code(gap.id),
            &triage.severity.to_string(),
            &triage.owner.to_string(),
            &gap.reason.unwrap(),
            &code_list(gap.disables),
        ]);
    }
    table.finish()
}

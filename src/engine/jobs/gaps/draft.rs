//! Drafting a gap from a finding.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::folder::UserGapFolder;
use crate::analysis::judge::RunJudgement;
use crate::analysis::judge::gap_draft::{GapDraft, GapFactValues};
use crate::base::error::{Result, UserError};
use crate::base::user_file;
use crate::engine::jobs::verify::RunVerifier;
use crate::format::record::EvidenceHop;
use crate::store::history::run_name;

/// Of one agent and rule, which are numbered.
const MOST_DRAFTS: usize = 1000;

/// Writes a gap that excuses one failed check of a run: the first, unless one is named.
pub fn draft_gap(
    folder: &UserGapFolder<'_>,
    verifier: &RunVerifier,
    run: &Path,
    check: Option<&str>,
) -> Result<PathBuf> {
    let RunJudgement {
        verdict,
        gap_drafts: sketches,
        ..
    } = verifier.judge_without_saving(run)?;
    let Some((check, sketch)) = sketches
        .iter()
        .find(|(name, _)| check.is_none_or(|check| check == name))
    else {
        let checks: Vec<&str> = sketches.iter().map(|(name, _)| name.as_str()).collect();
        return Err(match checks.as_slice() {
            [] => UserError::new(format!(
                "{} has no failure that a gap can excuse",
                run_name(run)
            ))
            .with_fix("name a run that fails for a fault in Beacon or the agent"),
            _ => UserError::new(format!("{} has no such finding", run_name(run)))
                .with_fix(format!("name one of {}", checks.join(", "))),
        });
    };
    let agent = sketch
        .when
        .get("agent")
        .and_then(BTreeSet::first)
        .map_or("", String::as_str);
    let summary = verdict
        .findings
        .iter()
        .find(|finding| finding.check == *check)
        .map_or("", |finding| &finding.summary);
    let reason = summary
        .rsplit_once(" (")
        .map_or(summary, |(words, _)| words);
    let canary = verdict.meta.get("canary").map_or("", String::as_str);
    for number in 1..=MOST_DRAFTS {
        let id = format!("{agent}-{}-{number}", sketch.rule);
        let path = folder.gap_file_path(&id);
        let draft = text(&id, sketch, reason, &verdict.scenario, canary);
        if !folder.is_id_taken(&id) && user_file::create_if_absent(&path, draft.as_bytes())? {
            return Ok(path);
        }
    }
    Err(
        UserError::new(format!("{} has too many drafts", folder.path.display()))
            .with_fix("rename or delete some"),
    )
}

fn text(id: &str, sketch: &GapDraft, reason: &str, scenario: &str, canary: &str) -> String {
    let is_telling = |values: &BTreeSet<String>| values.iter().any(|value| !value.is_empty());
    let (mut when, mut excuses) = (sketch.when.clone(), sketch.excuses.clone());
    when.retain(|_, values| is_telling(values));
    // What a value is a copy of holds in every run, where the value itself may not.
    let is_always_a_copy = excuses
        .get("copy_of")
        .is_some_and(|copies| !copies.contains(""));
    excuses.remove(if is_always_a_copy {
        "logged"
    } else {
        "copy_of"
    });
    let conditions = |values: &GapFactValues| -> String {
        values
            .iter()
            .map(|(fact, values)| format!("\n  {fact}: {}", Value::from(pattern(values, canary))))
            .collect()
    };
    let hop = if sketch.hop == EvidenceHop::DidToSent {
        "hop: did_to_sent\n"
    } else {
        ""
    };
    format!(
        "# A draft. Keep it only for a fault that you have confirmed, and that was there before your change.\n\
         id: {id}\nrule: {}\n{hop}when:{}\nexcuses:{}\nreason: {}\nscenario: {}\n",
        sketch.rule,
        conditions(&when),
        conditions(&excuses),
        Value::from(reason),
        Value::from(scenario),
    )
}

/// Matches these values and no other, with any run's canary.
fn pattern(values: &BTreeSet<String>, canary: &str) -> String {
    let escaped = |value: &String| match canary {
        "" => regex::escape(value),
        _ => regex::escape(value).replace(canary, r"BEACON_SANDBOX_\w+"),
    };
    match values.iter().map(escaped).collect::<Vec<_>>().as_slice() {
        [only] => format!("^{only}$"),
        several => format!("^({})$", several.join("|")),
    }
}

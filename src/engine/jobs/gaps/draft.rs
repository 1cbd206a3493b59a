//! Drafts a gap file from a failure in a saved run. A gap describes a known fault narrowly, so that
//! the judge (which checks a saved run) excuses that fault and no other.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::folder::UserGapFolder;
use crate::analysis::judge::gap_draft::{GapConditionPatterns, GapDraft};
use crate::base::error::{Result, UserError};
use crate::base::user_file;
use crate::engine::jobs::verifier::RunVerifier;
use crate::format::record::EvidenceHop;
use crate::format::scenario::gap_instead::InsteadPlaceholder;
use crate::format::scenario::gap_triage::GapOwner;
use crate::store::history::run_name;
use crate::store::verdict::Verdict;

/// The highest number in a draft's id, which has the form `AGENT-RULE-NUMBER`.
const MAX_DRAFT_NUMBER: usize = 1000;

/// Writes a gap that excuses the first cause of one failed check of a run, and returns the path of
/// the new file. `check_name` selects the check, and `None` selects the first that a gap can excuse.
pub fn draft_gap(
    folder: &UserGapFolder<'_>,
    verifier: &RunVerifier,
    run_path: &Path,
    check_name: Option<&str>,
) -> Result<PathBuf> {
    let judgement = verifier.judge_without_saving(run_path)?;
    let drafts = &judgement.gap_drafts;
    let selected_draft = drafts
        .iter()
        .find(|(name, _)| check_name.is_none_or(|wanted_name| wanted_name == name));
    let Some((check_name, draft)) = selected_draft else {
        return Err(no_draft_error(run_path, drafts));
    };

    // The agent's name is stored as a pattern, in which a `-` or a `.` is escaped.
    let agent_pattern = draft.when.get("agent").and_then(BTreeSet::first);
    let agent = agent_pattern.map_or_else(String::new, |pattern| pattern.replace('\\', ""));
    for number in 1..=MAX_DRAFT_NUMBER {
        let id = format!("{agent}-{}-{number}", draft.rule);
        if folder.is_id_taken(&id) {
            continue;
        }
        let path = folder.gap_file_path(&id);
        let text = render_gap_file(&id, draft, check_name, &judgement.verdict);
        if user_file::create_if_absent(&path, text.as_bytes())? {
            return Ok(path);
        }
    }
    let message = format!("{} has too many drafts", folder.path.display());
    Err(UserError::new(message).with_fix("rename or delete some"))
}

/// Returns the error for a run that lacks the requested draft. `drafts` are those that it does
/// have, each with the name of its check.
fn no_draft_error(run_path: &Path, drafts: &[(String, GapDraft)]) -> UserError {
    let run = run_name(run_path);
    if drafts.is_empty() {
        return UserError::new(format!(
            "{run} has no failure that a known gap could describe"
        ))
        .with_fix("name a run that fails for a fault in Beacon or the agent");
    }
    let check_names: Vec<&str> = drafts.iter().map(|(name, _)| name.as_str()).collect();
    UserError::new(format!("{run} has no such finding"))
        .with_fix(format!("name one of {}", check_names.join(", ")))
}

/// Returns the YAML text of a gap for the failed check `check_name` of `verdict`.
fn render_gap_file(id: &str, draft: &GapDraft, check_name: &str, verdict: &Verdict) -> String {
    let mut when = draft.when.clone();
    // An empty value means that the run lacks this fact, so there is nothing to match on.
    when.retain(|_, values| values.iter().any(|value| !value.is_empty()));

    // `logged` is the wrong value that Beacon logged, and `copy_of` names what that value is a copy
    // of, if anything. The value may differ in each run while its source stays the same, so the gap
    // matches on `copy_of` if every wrong value has one.
    let mut excuses = draft.excuses.clone();
    let is_always_a_copy = excuses
        .get("copy_of")
        .is_some_and(|source_fields| !source_fields.contains(""));
    if is_always_a_copy {
        excuses.remove("logged");
    } else {
        excuses.remove("copy_of");
    }

    // A hop is the step at which the fault arises. `did_to_sent` means that the agent did something
    // and did not send it correctly to Beacon.
    let (hop_line, owner) = if draft.hop == EvidenceHop::DidToSent {
        ("hop: did_to_sent\n", GapOwner::Agent)
    } else {
        ("", GapOwner::Beacon)
    };
    // A JSON string is also a quoted YAML string.
    format!(
        "# A draft. Keep it only for a fault that you have confirmed, and that was there before your change.\n\
         id: {id}\nseverity: medium\nowner: {owner}\nrule: {}\n{hop_line}when:{}\nexcuses:{}\n{}reason: {}\nscenario: {}\n",
        draft.rule,
        render_conditions(&when),
        render_conditions(&excuses),
        render_instead(draft),
        Value::from(gap_reason(verdict, check_name)),
        Value::from(verdict.scenario.as_str()),
    )
}

/// Returns the summary of a check's finding, without the details in parentheses at its end.
fn gap_reason<'a>(verdict: &'a Verdict, check_name: &str) -> &'a str {
    let findings = &verdict.findings;
    let Some(finding) = findings.iter().find(|finding| finding.check == check_name) else {
        return "";
    };
    match finding.summary.rsplit_once(" (") {
        Some((sentence, _details)) => sentence,
        None => &finding.summary,
    }
}

/// Returns an indented YAML line for each condition, such as `agent` or `logged`, with a pattern
/// that matches any one of its values.
fn render_conditions(conditions: &GapConditionPatterns) -> String {
    let mut text = String::new();
    for (name, patterns) in conditions {
        let alternatives: Vec<&str> = patterns.iter().map(String::as_str).collect();
        let pattern = match alternatives.as_slice() {
            [only_alternative] => format!("^{only_alternative}$"),
            _ => format!("^({})$", alternatives.join("|")),
        };
        text += &format!("\n  {name}: {}", Value::from(pattern));
    }
    text
}

/// Returns the lines that say which field holds the expected value, or nothing if none does.
fn render_instead(draft: &GapDraft) -> String {
    let Some(field) = draft.field_logged_instead() else {
        return String::new();
    };
    let placeholder = InsteadPlaceholder::Expected.spelling();
    format!("instead:\n  {}: \"{placeholder}\"\n", Value::from(field))
}

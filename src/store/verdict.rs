//! `verdict.json`: what the judge decided, and on what grounds.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};

use super::capability::CapabilityResults;
use crate::base::text::pluralize;
use crate::format::record::EvidenceHop;

/// In order of how much it needs attention.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    clap::ValueEnum,
    strum::Display,
)]
#[serde(rename_all = "UPPERCASE")]
#[strum(serialize_all = "UPPERCASE")]
pub enum VerdictOutcome {
    Pass,
    /// The agent did nothing for Beacon to record
    Inconclusive,
    /// The scenario could not be run, or the run cannot be read
    Error,
    Fail,
}

/// The gravest sorts first.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "UPPERCASE")]
pub enum FindingSeverity {
    Fail,
    /// Something could not be checked.
    Warn,
    Info,
}

/// One line of grounds, saved as `runtime.jsonl:12 [command.command] a note`. Every part is optional.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub struct EvidenceCitation {
    /// The name of one of the run's files, and a line in it.
    pub place: Option<(String, usize)>,
    /// A dotted path in that line.
    pub field: Option<String>,
    pub note: String,
}

impl EvidenceCitation {
    pub fn from_note(note: impl Into<String>) -> Self {
        Self {
            note: note.into(),
            ..Self::default()
        }
    }

    pub fn at_line(file: &str, line: usize, note: impl Into<String>) -> Self {
        Self {
            place: Some((file.to_owned(), line)),
            field: None,
            note: note.into(),
        }
    }

    #[must_use]
    pub fn with_field(mut self, path: &str) -> Self {
        self.field = Some(path.to_owned()).filter(|path| !path.is_empty());
        self
    }
}

impl fmt::Display for EvidenceCitation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = self
            .place
            .as_ref()
            .map(|(file, line)| format!("{file}:{line}"));
        let field = self.field.as_ref().map(|path| format!("[{path}]"));
        let note = Some(self.note.clone()).filter(|note| !note.is_empty());
        f.write_str(
            &[place, field, note]
                .into_iter()
                .flatten()
                .collect::<Vec<_>>()
                .join(" "),
        )
    }
}

impl From<EvidenceCitation> for String {
    fn from(evidence: EvidenceCitation) -> Self {
        evidence.to_string()
    }
}

impl From<String> for EvidenceCitation {
    fn from(text: String) -> Self {
        let placed = || {
            let (stem, rest) = text.split_once(".jsonl:")?;
            // A citation may give the file's whole path, of which only the name is kept.
            let name = stem
                .rsplit(['/', '\\'])
                .next()
                .filter(|name| !name.contains(' '))?;
            let (line, rest) = rest.split_at(
                rest.find(|c: char| !c.is_ascii_digit())
                    .unwrap_or(rest.len()),
            );
            let rest = rest.trim_start_matches([':', ' ']);
            let (field, note) = rest
                .strip_prefix('[')
                .and_then(|rest| rest.split_once(']'))
                .unwrap_or(("", rest));
            Some(
                Self::at_line(
                    &format!("{name}.jsonl"),
                    line.parse().ok()?,
                    note.trim_start(),
                )
                .with_field(field),
            )
        };
        placed().unwrap_or_else(|| Self::from_note(&text))
    }
}

/// One value as the agent had it, as it sent it, and as Beacon logged it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ComparedValues {
    pub subject: String,
    pub did: Option<String>,
    pub sent: Option<String>,
    pub logged: Option<String>,
    /// As a destination got it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub forwarded: Option<String>,
}

/// What one check has to say.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    pub check: String,
    pub severity: FindingSeverity,
    pub summary: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub why: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub evidence: Vec<EvidenceCitation>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hop: Option<EvidenceHop>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub values: Vec<ComparedValues>,
    /// How often a rule was broken.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub count: Option<usize>,
    /// Every field in which it was.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub fields: BTreeSet<String>,
    /// The mappings, as YAML, that would declare this a change made on purpose.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub mappings: Vec<String>,
}

impl Finding {
    pub fn new(
        severity: FindingSeverity,
        check: impl Into<String>,
        summary: impl Into<String>,
    ) -> Self {
        let (check, summary) = (check.into(), summary.into());
        Self {
            check,
            severity,
            summary,
            why: None,
            evidence: Vec::new(),
            hop: None,
            values: Vec::new(),
            count: None,
            fields: BTreeSet::new(),
            mappings: Vec::new(),
        }
    }

    /// The values that this finding compares, each with its label. One without a hop holds Beacon to what was wanted.
    pub fn labelled_values<'v>(&self, values: &'v ComparedValues) -> Vec<(&'static str, &'v str)> {
        let ComparedValues {
            did,
            sent,
            logged,
            forwarded,
            ..
        } = values;
        let labelled = match self.hop {
            None => vec![("wanted", did), ("found", logged)],
            Some(EvidenceHop::LoggedToForwarded) => {
                vec![("logged", logged), ("forwarded", forwarded)]
            }
            Some(_) => vec![("did", did), ("sent", sent), ("logged", logged)],
        };
        labelled
            .into_iter()
            .map(|(label, value)| (label, value.as_deref().unwrap_or("-")))
            .collect()
    }

    pub fn set_why(&mut self, why: impl Into<String>) -> &mut Self {
        self.why = Some(why.into());
        self
    }

    pub fn add_evidence(
        &mut self,
        evidence: impl IntoIterator<Item = EvidenceCitation>,
    ) -> &mut Self {
        self.evidence.extend(evidence);
        self
    }

    /// Evidence that is plain text.
    pub fn add_notes<T: Into<String>>(&mut self, notes: impl IntoIterator<Item = T>) -> &mut Self {
        self.add_evidence(notes.into_iter().map(EvidenceCitation::from_note))
    }
}

/// A check that ran and found nothing wrong.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PassedCheck {
    pub check: String,
    pub summary: String,
}

/// A known gap that this run showed, or could have shown and did not.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ObservedGap {
    pub id: String,
    pub reason: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub evidence: Vec<EvidenceCitation>,
}

/// The judge's result for one run: `verdict.json`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    pub scenario: String,
    pub outcome: VerdictOutcome,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// False with the reference collector.
    #[serde(default = "true_if_absent")]
    pub beacon_tested: bool,
    /// False where Beacon was handed payloads from files.
    #[serde(default = "true_if_absent")]
    pub real_agent: bool,
    /// Failures first, then warnings.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<Finding>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub known_gaps: Vec<ObservedGap>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fixed_gaps: Vec<ObservedGap>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub passed: Vec<PassedCheck>,
    /// The fields in the log that were held to nothing.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub unchecked: BTreeSet<String>,
    /// What the run has shown of each capability that its agent used.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub capabilities: CapabilityResults,
    /// What `beacon scan` reported, if it ran.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rules_fired: Option<Vec<String>>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub action_histogram: BTreeMap<String, u64>,
    /// What the agent sent, by the action that it should become.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub sent_histogram: BTreeMap<String, u64>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub harness_names: BTreeMap<String, u64>,
    #[serde(default)]
    pub event_count: u64,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub meta: BTreeMap<String, String>,
}

fn true_if_absent() -> bool {
    true
}

impl Verdict {
    pub fn new(scenario: &str, outcome: VerdictOutcome) -> Self {
        Self {
            scenario: scenario.to_owned(),
            outcome,
            reason: None,
            beacon_tested: true,
            real_agent: true,
            findings: Vec::new(),
            known_gaps: Vec::new(),
            fixed_gaps: Vec::new(),
            passed: Vec::new(),
            unchecked: BTreeSet::new(),
            capabilities: CapabilityResults::new(),
            rules_fired: None,
            action_histogram: BTreeMap::new(),
            sent_histogram: BTreeMap::new(),
            harness_names: BTreeMap::new(),
            event_count: 0,
            meta: BTreeMap::new(),
        }
    }

    pub fn findings_with_severity(
        &self,
        severity: FindingSeverity,
    ) -> impl Iterator<Item = &Finding> {
        self.findings
            .iter()
            .filter(move |finding| finding.severity == severity)
    }

    /// Orders the findings, and lets any failure among them decide the outcome.
    pub fn finalize_outcome(&mut self) {
        self.findings.sort_by_key(|finding| finding.severity);
        let failures: Vec<&str> = self
            .findings_with_severity(FindingSeverity::Fail)
            .map(|finding| finding.summary.as_str())
            .collect();
        let reason = match failures.as_slice() {
            [] => return,
            [only] => (*only).to_owned(),
            [first, others @ ..] => {
                format!("{first}, and {}", pluralize(others.len(), "more failure"))
            }
        };
        (self.outcome, self.reason) = (VerdictOutcome::Fail, Some(reason));
    }

    /// The reason, unless it only repeats a failing finding.
    pub fn standalone_reason(&self) -> Option<&str> {
        self.reason.as_deref().filter(|_| {
            self.findings_with_severity(FindingSeverity::Fail)
                .next()
                .is_none()
        })
    }

    /// What qualifies the outcome, such as ` (2 known gaps, 1 warning)`; empty if nothing does.
    pub fn caveats(&self) -> String {
        let counted = [
            (self.known_gaps.len(), "known gap"),
            (self.fixed_gaps.len(), "fixed gap"),
            (
                self.findings_with_severity(FindingSeverity::Warn).count(),
                "warning",
            ),
        ];
        let mut parts: Vec<String> = counted
            .iter()
            .filter(|(n, _)| *n > 0)
            .map(|(n, noun)| pluralize(*n, noun))
            .collect();
        parts.extend((!self.real_agent).then(|| "no real agent ran".to_owned()));
        if parts.is_empty() {
            String::new()
        } else {
            format!(" ({})", parts.join(", "))
        }
    }

    /// Such as `PASS (2 known gaps)`.
    pub fn headline(&self) -> String {
        format!("{}{}", self.outcome, self.caveats())
    }
}

/// Largest first, then by name.
pub fn sorted_by_count(counts: &BTreeMap<String, u64>) -> Vec<(&str, u64)> {
    let mut ranked: Vec<(&str, u64)> = counts.iter().map(|(name, n)| (name.as_str(), *n)).collect();
    ranked.sort_by_key(|(_, n)| std::cmp::Reverse(*n));
    ranked
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn evidence_survives_being_saved_as_text() {
        let placed = EvidenceCitation::at_line("runtime.jsonl", 12, "is \"ls\"")
            .with_field("command.command");
        for evidence in [
            placed,
            EvidenceCitation::at_line("otlp.jsonl", 1, ""),
            EvidenceCitation::from_note("and 3 more"),
        ] {
            assert_eq!(EvidenceCitation::from(evidence.to_string()), evidence);
        }
        let with_whole_path = EvidenceCitation::from("/a b/runs/x/runtime.jsonl:7: bad".to_owned());
        assert_eq!(
            with_whole_path,
            EvidenceCitation::at_line("runtime.jsonl", 7, "bad")
        );
    }
}

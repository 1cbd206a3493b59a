//! Defines `verdict.json`: what the judge (the code that checks a saved run) decided, and on what
//! evidence.
//!
//! The judge compares what the agent *did*, what it *sent* to Beacon, and what Beacon *logged*. The
//! step from one of these records to the next is a *hop*. A *gap* is a known fault of Beacon or of
//! an agent, which is reported but does not fail a run.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::capability::CapabilityResults;
pub use super::citation::EvidenceCitation;
use crate::base::text::pluralize;
use crate::format::record::EvidenceHop;

/// The overall result of a run. Later variants need more attention. The variants' comments are
/// shown in `--help`.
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
    /// The agent acted, and no check failed
    Pass,
    /// The agent did nothing for Beacon to record
    Inconclusive,
    /// The scenario could not be run, or the run cannot be read
    Error,
    Fail,
}

impl VerdictOutcome {
    /// Whether the run passed or failed, so that it says something about Beacon.
    pub fn is_conclusive(self) -> bool {
        matches!(self, Self::Pass | Self::Fail)
    }
}

/// How serious a finding is. The most severe sorts first.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "UPPERCASE")]
pub enum FindingSeverity {
    /// Something is wrong, and the run fails.
    Fail,
    /// Something could not be checked.
    Warn,
    /// Something is worth knowing.
    Info,
}

/// Whether the mappings, which describe Beacon's conventions, were written for the build under test.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MappingsFit {
    /// They describe its commit or its branch point, or neither of those is known.
    Described,
    /// The checkout's conventions have been accepted.
    Accepted,
    /// They describe another commit, so a difference from a shipped mapping is only a warning.
    OtherBuild,
}

/// One value as each record has it. `None` means that the record lacks it, or was not compared.
///
/// A finding that has no hop compares no records. There, `logged` holds the value that was found,
/// and `did` repeats `expected`, because readers of the JSON look for it under that name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ComparedValues {
    /// A description of what the value belongs to, such as a field of one tool call.
    pub subject: String,
    /// The value according to the agent's own output. In a finding with no `hop`, it repeats
    /// `expected`.
    pub did: Option<String>,
    /// The value that the agent sent to Beacon.
    pub sent: Option<String>,
    /// The value in Beacon's log.
    pub logged: Option<String>,
    /// The value that a destination such as Splunk received.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub forwarded: Option<String>,
    /// What the judge expected, which may be a value that no record holds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expected: Option<String>,
}

impl ComparedValues {
    /// Returns the values to show, each after its label, such as `("sent", "ls -l")`.
    ///
    /// If one of the two records of `hop` lacks the value, it is shown as `-`. Any other record is
    /// left out unless its value is known, since a `-` would claim that it has none.
    pub fn labelled(&self, hop: Option<EvidenceHop>) -> Vec<(&'static str, &str)> {
        let compared_labels = match hop {
            None => {
                let expected = self.expected.as_deref().or(self.did.as_deref());
                let found = self.logged.as_deref().or(self.forwarded.as_deref());
                return vec![
                    ("expected", expected.unwrap_or("-")),
                    ("found", found.unwrap_or("-")),
                ];
            }
            Some(EvidenceHop::DidToSent) => ["did", "sent"],
            Some(EvidenceHop::SentToLogged) => ["sent", "logged"],
            Some(EvidenceHop::DidToLogged) => ["did", "logged"],
            Some(EvidenceHop::LoggedToForwarded) => ["logged", "forwarded"],
        };

        let mut shown = Vec::new();
        for (label, value) in [
            ("did", &self.did),
            ("sent", &self.sent),
            ("logged", &self.logged),
            ("forwarded", &self.forwarded),
            ("expected", &self.expected),
        ] {
            match value {
                Some(value) => shown.push((label, value.as_str())),
                None if compared_labels.contains(&label) => shown.push((label, "-")),
                None => {}
            }
        }
        shown
    }
}

/// The values of one failure that a known gap explains.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct GapExample {
    /// `None` if the check does not compare two records.
    pub hop: Option<EvidenceHop>,
    pub values: ComparedValues,
}

/// One thing that a check found to be wrong, could not verify, or considers worth knowing.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    /// The name of the check, such as `build.fresh`.
    pub check: String,
    pub severity: FindingSeverity,
    /// One line that says what was found.
    pub summary: String,
    /// A further explanation, such as why the finding matters.
    pub why: Option<String>,
    /// The lines of the run's files, and any notes, that support the finding. Each reads like
    /// `runtime.jsonl:12 [command.command] a note`. There are five at most, and then a count of the
    /// rest.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub evidence: Vec<EvidenceCitation>,
    /// The hop at which the fault arose, which says whose fault it is. `None` if the check does not
    /// compare two records.
    pub hop: Option<EvidenceHop>,
    /// The values that disagree.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub values: Vec<ComparedValues>,
    /// Whether what differs is a convention, which mappings describe, and not a fact.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub convention: bool,
    /// How many times the check's rule was broken, if the check counts that.
    pub count: Option<usize>,
    /// Every field of the log in which the rule was broken.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub fields: BTreeSet<String>,
    /// Suggested mappings, as YAML text. A mapping is the user's statement that a field of the log
    /// has changed on purpose.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub mappings: Vec<String>,
    /// The check of the failure that this one follows from. Reports list this finding under that
    /// one, which never has a cause itself.
    pub caused_by: Option<String>,
}

impl Finding {
    pub fn new(
        severity: FindingSeverity,
        check: impl Into<String>,
        summary: impl Into<String>,
    ) -> Self {
        Self {
            check: check.into(),
            severity,
            summary: summary.into(),
            why: None,
            evidence: Vec::new(),
            hop: None,
            values: Vec::new(),
            convention: false,
            count: None,
            fields: BTreeSet::new(),
            mappings: Vec::new(),
            caused_by: None,
        }
    }

    /// Returns the summary without the count at its end, such as ` (3 times)`.
    pub fn summary_without_count(&self) -> &str {
        let Some(count) = self.count else {
            return &self.summary;
        };
        let suffix = format!(" ({})", pluralize(count, "time"));
        self.summary.strip_suffix(&suffix).unwrap_or(&self.summary)
    }

    /// Sets the explanation that is shown with the summary.
    pub fn set_why(&mut self, why: impl Into<String>) -> &mut Self {
        self.why = Some(why.into());
        self
    }

    pub fn add_evidence(
        &mut self,
        citations: impl IntoIterator<Item = EvidenceCitation>,
    ) -> &mut Self {
        self.evidence.extend(citations);
        self
    }

    /// Adds evidence that is plain text and points to no file.
    pub fn add_notes<T: Into<String>>(&mut self, notes: impl IntoIterator<Item = T>) -> &mut Self {
        self.add_evidence(notes.into_iter().map(EvidenceCitation::from_note))
    }
}

/// A check that ran and found nothing wrong.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PassedCheck {
    /// The name of the check.
    pub check: String,
    /// One line that says what was verified.
    pub summary: String,
}

/// A gap that the run tested. It is in `Verdict::known_gaps` if it occurred, and otherwise in
/// `Verdict::fixed_gaps`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ObservedGap {
    pub id: String,
    /// The gap's description of the fault.
    pub reason: String,
    /// The places in the run's files that show the gap.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub evidence: Vec<EvidenceCitation>,
}

/// The judge's result for one run: the content of `verdict.json`. Empty lists and maps are left out
/// of `verdict.json`, and later releases may add keys.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    /// The id of the scenario that was played.
    pub scenario: String,
    pub outcome: VerdictOutcome,
    /// One line that explains the outcome. For a FAIL, it summarises the failures.
    pub reason: Option<String>,
    /// Whether a real Beacon was tested. False if the reference collector, our own small substitute
    /// for Beacon, took its place.
    #[serde(default = "true_if_absent")]
    pub beacon_tested: bool,
    /// Whether a real agent ran. False if Beacon was given hook payloads from files instead.
    #[serde(default = "true_if_absent")]
    pub real_agent: bool,
    /// Whether the mappings described the build. `None` in a verdict that does not say.
    pub conventions: Option<MappingsFit>,
    /// What the checks found, with the most severe first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<Finding>,
    /// The gaps that occurred in this run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub known_gaps: Vec<ObservedGap>,
    /// The gaps that could have occurred in this run, but did not.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fixed_gaps: Vec<ObservedGap>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub passed: Vec<PassedCheck>,
    /// The fields in the log that were not checked against anything.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub unchecked: BTreeSet<String>,
    /// How well Beacon captured each kind of activity that the agent performed.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub capabilities: CapabilityResults,
    /// The ids of the threat rules that `beacon scan` reported. `None` if there was no scan.
    pub rules_fired: Option<Vec<String>>,
    /// How many events were logged with each action, such as `command.executed`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub action_histogram: BTreeMap<String, u64>,
    /// How many telemetry entries the agent sent, grouped by the action that Beacon should give
    /// them.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub sent_histogram: BTreeMap<String, u64>,
    /// How many events were logged for each harness, which is Beacon's word for an agent.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub harness_names: BTreeMap<String, u64>,
    /// How many events the log has in all.
    #[serde(default)]
    pub event_count: u64,
    /// A copy of the run's `meta.json`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub meta: BTreeMap<String, String>,
}

/// Supplies serde's default for a flag that is true unless the file says otherwise.
fn true_if_absent() -> bool {
    true
}

impl Verdict {
    /// Creates a verdict with no findings or counts, for a run of a real Beacon and a real agent.
    pub fn new(scenario_id: &str, outcome: VerdictOutcome) -> Self {
        Self {
            scenario: scenario_id.to_owned(),
            outcome,
            reason: None,
            beacon_tested: true,
            real_agent: true,
            conventions: None,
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

    /// Returns the failure that `finding` follows from, or `None` if it stands by itself.
    pub fn cause_of(&self, finding: &Finding) -> Option<&Finding> {
        let check = finding.caused_by.as_ref()?;
        self.findings_with_severity(FindingSeverity::Fail)
            .find(|cause| cause.check == *check && cause.caused_by.is_none())
    }

    /// Sorts the findings by severity. If any is a failure, also sets the outcome to FAIL and the
    /// reason to a summary of the failures that do not follow from another.
    pub fn finalize_outcome(&mut self) {
        self.findings.sort_by_key(|finding| finding.severity);

        let failure_summaries: Vec<&str> = self
            .findings_with_severity(FindingSeverity::Fail)
            .filter(|finding| self.cause_of(finding).is_none())
            .map(|finding| finding.summary.as_str())
            .collect();
        let reason = match failure_summaries.as_slice() {
            [] => return,
            [only] => (*only).to_owned(),
            [first, others @ ..] => {
                format!("{first}, and {}", pluralize(others.len(), "more failure"))
            }
        };
        self.outcome = VerdictOutcome::Fail;
        self.reason = Some(reason);
    }

    /// Returns the reason, or `None` if there are failing findings, which it would only repeat.
    pub fn standalone_reason(&self) -> Option<&str> {
        let mut failures = self.findings_with_severity(FindingSeverity::Fail);
        if failures.next().is_some() {
            return None;
        }
        self.reason.as_deref()
    }

    /// Returns the qualifications to print after the outcome, such as ` (2 known gaps, 1 warning)`
    /// with its leading space. The text is empty if there are none.
    pub fn caveats(&self) -> String {
        let warning_count = self.findings_with_severity(FindingSeverity::Warn).count();
        let mut caveats = Vec::new();
        for (count, noun) in [
            (self.known_gaps.len(), "known gap"),
            (self.fixed_gaps.len(), "fixed gap"),
            (warning_count, "warning"),
        ] {
            if count > 0 {
                caveats.push(pluralize(count, noun));
            }
        }
        if !self.real_agent {
            caveats.push("no real agent ran".to_owned());
        }

        if caveats.is_empty() {
            return String::new();
        }
        format!(" ({})", caveats.join(", "))
    }

    /// Returns the outcome with its caveats, such as `PASS (2 known gaps)`.
    pub fn headline(&self) -> String {
        format!("{}{}", self.outcome, self.caveats())
    }
}

/// Returns each name with its count, the largest count first. Equal counts are sorted by name.
pub fn sorted_by_count(counts: &BTreeMap<String, u64>) -> Vec<(&str, u64)> {
    let mut entries: Vec<(&str, u64)> = counts
        .iter()
        .map(|(name, count)| (name.as_str(), *count))
        .collect();
    entries.sort_by_key(|(_, count)| Reverse(*count));
    entries
}

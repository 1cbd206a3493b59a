//! What is shown of one finding, which is a failure, a warning or a note from one check.

use super::emphasis::{DisplayProminence, DisplayTone};
use crate::analysis::judge::HOOK_TIME_CHECK;
use crate::base::text::{one_line, printable};
use crate::format::record::EvidenceHop;
use crate::store::verdict::{ComparedValues, EvidenceCitation, Finding, FindingSeverity, Verdict};

/// The checks whose INFO findings appear even in a brief account of a run, so that the reader
/// always learns what was not checked.
const NOTABLE_INFO_CHECKS: [&str; 6] = [
    "capture.declared",
    "detects",
    "capture.unchecked",
    "expect.via",
    "expect.replay",
    HOOK_TIME_CHECK,
];

/// The line above the suggested mappings. A mapping is the user's statement that a field of the log
/// has changed on purpose.
const MAPPING_ADVICE: &str =
    "if this is on purpose, `beacon-sandbox accept` writes mappings for it, such as:";

/// The most consequences of a failure that get a line each. The others are only named.
const MAX_DESCRIBED_CONSEQUENCES: usize = 4;

/// The most pieces of evidence that a brief account of a finding has.
const MAX_BRIEF_EVIDENCE: usize = 3;

/// Says where to look for a fault that arose at this hop.
fn stage_meaning(hop: EvidenceHop) -> &'static str {
    match hop {
        EvidenceHop::DidToSent => "in what the agent reported to Beacon",
        EvidenceHop::SentToLogged => "in Beacon's collector or hook",
        EvidenceHop::DidToLogged => "somewhere between the agent and the log",
        EvidenceHop::LoggedToForwarded => "in Beacon's forwarding",
    }
}

/// One finding of a verdict, ready to be laid out.
#[derive(Clone, Copy)]
pub struct FindingView<'a> {
    finding: &'a Finding,
    /// The verdict that has the finding, and any cause or consequences of it.
    verdict: &'a Verdict,
}

impl<'a> FindingView<'a> {
    pub(super) fn new(finding: &'a Finding, verdict: &'a Verdict) -> Self {
        Self { finding, verdict }
    }

    /// Returns the finding as it is saved, for an action such as drafting a gap (the description of
    /// a known fault) from it.
    pub fn saved_finding(self) -> &'a Finding {
        self.finding
    }

    /// Returns the word that starts the finding: `FAIL`, `WARN` or `INFO`.
    pub fn label(self) -> impl std::fmt::Display + use<> {
        self.finding.severity
    }

    pub fn tone(self) -> DisplayTone {
        self.finding.severity.into()
    }

    /// Returns how important the finding is. Only failures and warnings are essential, and not a
    /// failure that is listed under its cause.
    pub fn prominence(self) -> DisplayProminence {
        if self.is_consequence() {
            DisplayProminence::OnRequest
        } else if self.finding.severity != FindingSeverity::Info {
            DisplayProminence::Essential
        } else if NOTABLE_INFO_CHECKS.contains(&self.check_name()) {
            DisplayProminence::Notable
        } else {
            DisplayProminence::Supporting
        }
    }

    /// Whether this is a failure or a warning that stands by itself.
    pub fn is_essential(self) -> bool {
        self.prominence() == DisplayProminence::Essential
    }

    /// Whether this failure follows from another, which lists it.
    pub fn is_consequence(self) -> bool {
        self.verdict.cause_of(self.finding).is_some()
    }

    /// Returns the failures that follow from this one.
    pub(super) fn consequences(self) -> impl Iterator<Item = &'a Finding> {
        self.verdict.findings.iter().filter(move |other| {
            let cause = self.verdict.cause_of(other);
            cause.is_some_and(|cause| std::ptr::eq(cause, self.finding))
        })
    }

    /// Returns the lines that list the failures that follow from this one, or that name its cause.
    pub fn cause_and_consequence_lines(self) -> Vec<String> {
        if let Some(cause) = self.verdict.cause_of(self.finding) {
            return vec![format!("caused by: {}", cause.check)];
        }

        let mut consequences = self.consequences();
        let mut lines = Vec::new();
        for finding in consequences.by_ref().take(MAX_DESCRIBED_CONSEQUENCES) {
            let summary = one_line(&finding.summary);
            lines.push(format!("also fails {}: {summary}", finding.check));
        }
        let other_checks: Vec<&str> = consequences.map(|other| other.check.as_str()).collect();
        if !other_checks.is_empty() {
            lines.push(format!("also fails {}", other_checks.join(", ")));
        }
        lines
    }

    /// Returns the name of the check that made the finding, such as `capture.field`.
    pub fn check_name(self) -> &'a str {
        &self.finding.check
    }

    pub fn summary(self) -> &'a str {
        &self.finding.summary
    }

    /// Returns the hop: the step at which the fault arose, such as between what the agent sent and
    /// what Beacon logged. It is `None` if the check does not compare two such records.
    pub fn hop(self) -> Option<EvidenceHop> {
        self.finding.hop
    }

    /// Returns why the finding matters, on one line, or `None` if the check does not say.
    pub fn why(self) -> Option<String> {
        self.finding.why.as_deref().map(one_line)
    }

    /// Returns the pieces of evidence, the most prominent first.
    pub fn evidence(self) -> impl Iterator<Item = EvidenceView<'a>> + Clone {
        let finding = self.finding;
        let citations = finding.evidence.iter().enumerate();
        citations.map(move |(index, citation)| EvidenceView {
            citation,
            // The first example explains the finding, and a second one shows the pattern.
            prominence: match index {
                0 => DisplayProminence::Essential,
                1 => DisplayProminence::Notable,
                _ => DisplayProminence::OnRequest,
            },
            finding,
            // Each comparison belongs to the evidence at the same index.
            values: finding.values.get(index),
        })
    }

    /// Returns the plain lines that go under the summary: what went wrong, then what follows from
    /// it, and last any suggested mapping.
    pub fn detail_lines(self) -> Vec<String> {
        let mut lines = self.explanation_lines();
        lines.extend(self.cause_and_consequence_lines());
        lines.extend(self.mapping_lines());
        lines
    }

    /// Returns the hop, why the finding matters, and the evidence. The compared values are shown
    /// only for the first two pieces of evidence.
    pub(super) fn explanation_lines(self) -> Vec<String> {
        let mut lines = self.stage_and_reason_lines();
        for evidence in self.evidence() {
            lines.push(evidence.citation.to_string());
            if evidence.prominence >= DisplayProminence::Notable {
                lines.extend(evidence.aligned_value_lines());
            }
        }
        lines
    }

    /// Like [`Self::explanation_lines`], with only the first piece of evidence if it has values. A
    /// finding without values keeps a few more, since they may be lines of a program's output.
    pub(super) fn brief_explanation_lines(self) -> Vec<String> {
        let mut lines = self.stage_and_reason_lines();
        for evidence in self.evidence().take(MAX_BRIEF_EVIDENCE) {
            lines.push(evidence.citation.to_string());
            if evidence.values.is_some() {
                lines.extend(evidence.aligned_value_lines());
                break;
            }
        }
        lines
    }

    fn stage_and_reason_lines(self) -> Vec<String> {
        let mut lines = Vec::new();
        if let Some(hop) = self.hop() {
            lines.push(format!("stage: {hop} ({})", stage_meaning(hop)));
        }
        if let Some(why) = self.why() {
            lines.push(format!("why: {why}"));
        }
        lines
    }

    /// Returns the first suggested mapping, as an example of what `accept` writes.
    pub(super) fn mapping_lines(self) -> Vec<String> {
        let Some(mapping) = self.finding.mappings.first() else {
            return Vec::new();
        };
        let mut lines = vec![MAPPING_ADVICE.to_owned()];
        lines.extend(mapping.lines().map(|line| format!("  {line}")));
        lines
    }

    /// Returns the whole finding as text without control characters, for a file or the clipboard.
    pub fn plain_text(self) -> String {
        self.plain_text_with(self.summary(), &self.detail_lines())
    }

    /// Like [`Self::plain_text`], with the given summary and lines under it.
    pub(super) fn plain_text_with(self, summary: &str, detail_lines: &[String]) -> String {
        let mut text = format!("{} {}: {summary}", self.label(), self.check_name());
        for line in detail_lines {
            text.push_str("\n  ");
            text.push_str(line);
        }
        printable(&text)
    }
}

/// One piece of a finding's evidence, with the values that were compared there.
#[derive(Clone, Copy)]
pub struct EvidenceView<'a> {
    pub citation: &'a EvidenceCitation,
    pub prominence: DisplayProminence,
    finding: &'a Finding,
    /// The comparison that the citation is about, or `None` if nothing was compared.
    values: Option<&'a ComparedValues>,
}

impl<'a> EvidenceView<'a> {
    /// Returns each compared value after its label, such as `("sent", "ls -l")`.
    pub fn labelled_values(self) -> Vec<(&'static str, &'a str)> {
        match self.values {
            Some(values) => values.labelled(self.finding.hop),
            None => Vec::new(),
        }
    }

    /// Returns the value to search for when the user opens the cited line, or `None` if no value
    /// other than the logged one is known. It prefers what was sent, then what was forwarded, then
    /// what was done, then what was expected.
    pub fn search_value(self) -> Option<&'a str> {
        let values = self.values?;
        values
            .sent
            .as_deref()
            .or(values.forwarded.as_deref())
            .or(values.did.as_deref())
            .or(values.expected.as_deref())
    }

    /// Returns an indented line for each compared value, with the values in one column.
    fn aligned_value_lines(self) -> Vec<String> {
        let values = self.labelled_values();
        let label_widths = values.iter().map(|(label, _)| label.len());
        let width = label_widths.max().unwrap_or(0);
        values
            .iter()
            .map(|(label, value)| format!("  {label:width$} {value}"))
            .collect()
    }
}

//! What is shown of one finding, which is a failure, a warning or a note from one check.

use super::emphasis::{DisplayProminence, DisplayTone};
use crate::analysis::judge::HOOK_TIME_CHECK;
use crate::base::text::{one_line, printable};
use crate::format::record::EvidenceHop;
use crate::store::verdict::{ComparedValues, EvidenceCitation, Finding, FindingSeverity};

/// The checks whose INFO findings appear even in a brief account of a run, so that the reader
/// always learns what was not checked.
const NOTABLE_INFO_CHECKS: [&str; 5] = [
    "detects",
    "capture.unchecked",
    "expect.via",
    "expect.replay",
    HOOK_TIME_CHECK,
];

/// The line above the suggested mappings. A mapping is the user's statement that a field of the log
/// has changed on purpose.
const MAPPING_ADVICE: &str =
    "if this is on purpose, say so in a .yaml file under beacon-sandbox/scenarios/mappings/:";

/// One finding of a verdict, ready to be laid out.
#[derive(Clone, Copy)]
pub struct FindingView<'a> {
    finding: &'a Finding,
}

impl<'a> FindingView<'a> {
    pub(super) fn new(finding: &'a Finding) -> Self {
        Self { finding }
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

    /// Returns how important the finding is. Only failures and warnings are essential.
    pub fn prominence(self) -> DisplayProminence {
        if self.finding.severity != FindingSeverity::Info {
            DisplayProminence::Essential
        } else if NOTABLE_INFO_CHECKS.contains(&self.check_name()) {
            DisplayProminence::Notable
        } else {
            DisplayProminence::Supporting
        }
    }

    /// Whether this is a failure or a warning, and not just a note.
    pub fn is_essential(self) -> bool {
        self.prominence() == DisplayProminence::Essential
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

    /// Returns the plain lines that go under the summary: the hop, why the finding matters, the
    /// evidence, and any suggested mappings. The compared values are shown only for the first two
    /// pieces of evidence.
    pub fn detail_lines(self) -> Vec<String> {
        let mut lines = Vec::new();
        if let Some(hop) = self.hop() {
            lines.push(format!("hop: {hop}"));
        }
        if let Some(why) = self.why() {
            lines.push(format!("why: {why}"));
        }

        for evidence in self.evidence() {
            lines.push(evidence.citation.to_string());
            if evidence.prominence >= DisplayProminence::Notable {
                lines.extend(evidence.aligned_value_lines());
            }
        }

        if !self.finding.mappings.is_empty() {
            lines.push(MAPPING_ADVICE.to_owned());
        }
        for mapping in &self.finding.mappings {
            lines.extend(mapping.lines().map(|line| format!("  {line}")));
        }
        lines
    }

    /// Returns the whole finding as text without control characters, for a file or the clipboard.
    pub fn plain_text(self) -> String {
        let mut text = format!("{} {}: {}", self.label(), self.check_name(), self.summary());
        for line in self.detail_lines() {
            text.push_str("\n  ");
            text.push_str(&line);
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
            Some(values) => self.finding.labelled_values(values),
            None => Vec::new(),
        }
    }

    /// Returns the value to search for when the user opens the cited line, or `None` if no value
    /// other than the logged one is known. It prefers what was sent, then what was forwarded, then
    /// what was done.
    pub fn search_value(self) -> Option<&'a str> {
        let values = self.values?;
        values
            .sent
            .as_deref()
            .or(values.forwarded.as_deref())
            .or(values.did.as_deref())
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

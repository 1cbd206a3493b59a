//! Finds the failures and warnings that several runs of a batch have, so that a report can show
//! each of them once, with the runs that have it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::finding_view::FindingView;
use super::verdict_view::VerdictView;
use crate::analysis::judge::CONVENTIONS_CHECK;
use crate::base::text::{excerpt, list_first, pluralize};
use crate::format::record::EvidenceHop;
use crate::store::JudgedRun;
use crate::store::verdict::{EvidenceCitation, FindingSeverity};

/// The most differences in conventions that are listed.
const MAX_LISTED_DIFFERENCES: usize = 6;
/// The most runs that a warning names, and the most checks that a failure names as also failing.
const MAX_LISTED_NAMES: usize = 6;
/// The most checks that a brief account of a failure names as also failing.
const MAX_BRIEF_CONSEQUENCES: usize = 2;
/// The width at which a list of names is wrapped.
const MAX_LINE_WIDTH: usize = 110;
/// The width at which a difference is cut.
const MAX_DIFFERENCE_WIDTH: usize = 160;

/// What the findings of two runs must have in common to be the same finding.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct FindingIdentity<'a> {
    severity: FindingSeverity,
    check: &'a str,
    /// This is `None` for the warning about conventions, which is one whatever its differences are.
    details: Option<FindingDetails<'a>>,
}

/// What tells apart two findings of one check.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct FindingDetails<'a> {
    hop: Option<EvidenceHop>,
    summary: &'a str,
    why: Option<&'a str>,
    fields: &'a BTreeSet<String>,
}

impl<'a> FindingIdentity<'a> {
    fn of(view: FindingView<'a>) -> Self {
        let finding = view.saved_finding();
        let details = FindingDetails {
            hop: finding.hop,
            summary: finding.summary_without_count(),
            why: finding.why.as_deref(),
            fields: &finding.fields,
        };
        Self {
            severity: finding.severity,
            check: &finding.check,
            details: (!is_about_conventions(view)).then_some(details),
        }
    }
}

fn is_about_conventions(view: FindingView<'_>) -> bool {
    view.check_name() == CONVENTIONS_CHECK && view.saved_finding().severity == FindingSeverity::Warn
}

/// The failures and warnings that at least two runs have, with the failures first.
#[derive(Default)]
pub struct SharedFindings<'a>(BTreeMap<FindingIdentity<'a>, SharedFinding<'a>>);

impl<'a> SharedFindings<'a> {
    pub fn from_runs(runs: impl IntoIterator<Item = &'a JudgedRun>) -> Self {
        let mut findings = group_findings(runs);
        findings.retain(|_, finding| finding.run_count() > 1);
        Self(findings)
    }

    pub fn iter(&self) -> impl Iterator<Item = &SharedFinding<'a>> {
        self.0.values()
    }

    /// Whether this finding of one run is among the shared ones.
    pub fn contains(&self, finding: FindingView<'a>) -> bool {
        finding.is_essential() && self.0.contains_key(&FindingIdentity::of(finding))
    }
}

fn group_findings<'a>(
    runs: impl IntoIterator<Item = &'a JudgedRun>,
) -> BTreeMap<FindingIdentity<'a>, SharedFinding<'a>> {
    let mut findings = BTreeMap::new();
    for run in runs {
        for finding in essential_findings(run) {
            findings
                .entry(FindingIdentity::of(finding))
                .or_insert_with(|| SharedFinding::new(finding))
                .add(run, finding);
        }
    }
    findings
}

/// Returns every distinct failure and warning, including those that only one run has.
pub(super) fn distinct_findings(runs: &[JudgedRun]) -> Vec<SharedFinding<'_>> {
    group_findings(runs).into_values().collect()
}

fn essential_findings(run: &JudgedRun) -> impl Iterator<Item = FindingView<'_>> {
    let findings = VerdictView::new(run).findings();
    findings.filter(|finding| finding.is_essential())
}

/// One failure or warning, and the runs that have it.
pub struct SharedFinding<'a> {
    /// The finding as the first of the runs has it.
    example: FindingView<'a>,
    runs: Vec<&'a JudgedRun>,
    /// The finding as each run has it.
    occurrences: Vec<FindingView<'a>>,
}

impl<'a> SharedFinding<'a> {
    fn new(example: FindingView<'a>) -> Self {
        Self {
            example,
            runs: Vec::new(),
            occurrences: Vec::new(),
        }
    }

    fn add(&mut self, run: &'a JudgedRun, finding: FindingView<'a>) {
        // One run can have the same finding twice, as when a command hangs twice.
        if !self
            .runs
            .last()
            .is_some_and(|last| std::ptr::eq(*last, run))
        {
            self.runs.push(run);
        }
        self.occurrences.push(finding);
    }

    /// Returns the warning about conventions, if at least two of the runs have it.
    pub fn about_conventions(runs: impl IntoIterator<Item = &'a JudgedRun>) -> Option<Self> {
        let mut findings = SharedFindings::from_runs(runs).0.into_values();
        findings.find(|finding| is_about_conventions(finding.example))
    }

    /// Returns the finding of one of the runs, which has the label, the tone and the check's name.
    pub fn example(&self) -> FindingView<'a> {
        self.example
    }

    pub(super) fn runs(&self) -> &[&'a JudgedRun] {
        &self.runs
    }

    pub fn run_count(&self) -> usize {
        self.runs.len()
    }

    /// Returns one line that says what was found, and in how many runs.
    pub fn summary(&self) -> String {
        let runs = pluralize(self.run_count(), "run");
        if is_about_conventions(self.example) {
            let differences = pluralize(self.differences().len(), "detail");
            return format!(
                "this build logs {differences} differently from the shipped mappings ({runs}); \
                 if that is intended, run `beacon-sandbox accept`"
            );
        }
        let summary = self.example.saved_finding().summary_without_count();
        format!("{summary} ({runs})")
    }

    /// Returns the plain lines that go under the summary.
    pub fn detail_lines(&self) -> Vec<String> {
        if is_about_conventions(self.example) {
            return self.difference_lines();
        }

        let run_names: Vec<String> = self.runs.iter().map(|run| run.name()).collect();
        let mut lines = self.example.explanation_lines();
        if let Some(name) = run_names.first()
            && self.example.evidence().next().is_some()
        {
            lines.push(format!(
                "this evidence is from {name}; `beacon-sandbox show RUN` has that of another run"
            ));
        }

        lines.extend(wrap_list("also fails", &shorten(self.consequence_checks())));

        // A failed run may be shown nowhere else, so a failure names all of its runs.
        if self.example.saved_finding().severity == FindingSeverity::Fail {
            lines.extend(wrap_list("runs:", &run_names));
        } else {
            lines.extend(wrap_list("runs:", &shorten(run_names)));
        }
        lines.extend(self.example.mapping_lines());
        lines
    }

    /// Returns the names of the checks that fail only as a result of this finding.
    fn consequence_checks(&self) -> Vec<String> {
        let consequences = self.occurrences.iter().flat_map(|view| view.consequences());
        let checks: BTreeSet<String> = consequences.map(|other| other.check.clone()).collect();
        Vec::from_iter(checks)
    }

    /// Returns fewer lines than [`Self::detail_lines`]: one example, and no list of runs.
    pub(super) fn brief_lines(&self) -> Vec<String> {
        if is_about_conventions(self.example) {
            return self.difference_lines();
        }
        let mut lines = self.example.brief_explanation_lines();
        let consequences = self.consequence_checks();
        if !consequences.is_empty() {
            let checks = list_first(&consequences, MAX_BRIEF_CONSEQUENCES);
            lines.push(format!("also fails {checks}"));
        }
        if !self.example.saved_finding().mappings.is_empty() {
            lines.push("if this change is intended, run `beacon-sandbox accept`".to_owned());
        }
        lines
    }

    /// Returns the whole finding as text without control characters.
    pub(super) fn plain_text(&self) -> String {
        self.example
            .plain_text_with(&self.summary(), &self.detail_lines())
    }

    /// Returns one example of each difference in conventions, starting with the differences that
    /// most runs have.
    fn differences(&self) -> Vec<String> {
        let mut examples_by_name: BTreeMap<&str, Vec<&EvidenceCitation>> = BTreeMap::new();
        for view in &self.occurrences {
            // The warning has one citation for each of its `fields`, in the same order.
            let warning = view.saved_finding();
            for (name, citation) in warning.fields.iter().zip(&warning.evidence) {
                examples_by_name.entry(name).or_default().push(citation);
            }
        }
        let mut examples = Vec::from_iter(examples_by_name.into_values());
        examples.sort_by_key(|citations| Reverse(citations.len()));

        // A line number means nothing without its run.
        let without_line = |citation: &EvidenceCitation| EvidenceCitation {
            place: None,
            ..citation.clone()
        };
        let first_examples = examples.iter().filter_map(|citations| citations.first());
        first_examples
            .map(|citation| without_line(citation).to_string())
            .collect()
    }

    fn difference_lines(&self) -> Vec<String> {
        let differences = self.differences();
        let listed = differences.iter().take(MAX_LISTED_DIFFERENCES);
        let mut lines: Vec<String> = listed
            .map(|note| excerpt(note, MAX_DIFFERENCE_WIDTH))
            .collect();
        let unlisted_count = differences.len() - lines.len();
        if unlisted_count > 0 {
            lines.push(format!(
                "and {unlisted_count} more; `beacon-sandbox show RUN` lists those of one run"
            ));
        }
        lines
    }
}

/// Replaces the names after the first few by their number.
fn shorten(mut names: Vec<String>) -> Vec<String> {
    if names.len() > MAX_LISTED_NAMES {
        let unlisted_count = names.len() - MAX_LISTED_NAMES;
        names.truncate(MAX_LISTED_NAMES);
        names.push(format!("and {unlisted_count} more"));
    }
    names
}

/// Returns `label` and the names with commas between them, on as many lines as they need. Returns
/// no lines if there are no names.
fn wrap_list(label: &str, names: &[String]) -> Vec<String> {
    let Some((first_name, other_names)) = names.split_first() else {
        return Vec::new();
    };
    let mut lines = Vec::new();
    let mut line = format!("{label} {first_name}");
    for name in other_names {
        if line.len() + name.len() < MAX_LINE_WIDTH {
            line += &format!(", {name}");
        } else {
            lines.push(format!("{line},"));
            line = format!("  {name}");
        }
    }
    lines.push(line);
    lines
}

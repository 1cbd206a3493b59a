//! The ledger records every comparison that the judge makes, and lets known gaps excuse the ones
//! that failed. It is the only code that can turn a failed comparison into a FAIL finding.

pub mod findings;

use std::collections::{BTreeMap, BTreeSet};

use self::findings::{CitedOccurrences, FindingCollector, MAX_EXAMPLES};
use super::comparison::{ComparisonOutcome, NamedCheck, RuleComparison};
use super::context::JudgeContext;
use super::gap_draft::GapDraft;
use super::repair::LogRepair;
use super::rule_table::{CapabilityRole, CitationStyle, rule_spec};
use super::text_comparison::is_redacted_or_truncated;
use super::timeline::TimelineBuilder;
use super::{capabilities, wording};
use crate::base::text::pluralize;
use crate::format::record::{EvidenceHop, ModelUsage};
use crate::format::scenario::condition::ConditionSet;
use crate::format::scenario::{JudgeRule, KnownGap};
use crate::store::capability::CapabilityResults;
use crate::store::verdict::{ComparedValues, EvidenceCitation, Finding, ObservedGap};

/// How many mappings one finding suggests.
const MAPPINGS: usize = 3;

/// The comparisons that broke one rule at one hop.
#[derive(Default)]
struct RuleFailures {
    seen: CitedOccurrences,
    values: Vec<ComparedValues>,
    fields: BTreeSet<String>,
    mappings: Vec<String>,
}

/// What a run has shown of one gap.
struct GapObservations<'a> {
    gap: &'a KnownGap,
    /// Its situation arose, and went right.
    exercised: bool,
    /// It arose and went wrong in a way that nothing excuses, so the gap is not fixed.
    failed_unexcused: bool,
    excused: CitedOccurrences,
}

/// Proof that a named check failed and that no gap's conditions excuse it.
pub struct UnexcusedFailure {
    check_name: String,
}

impl UnexcusedFailure {
    /// Adds the FAIL finding, and returns it so that the caller can add a reason and evidence.
    pub fn report(
        self,
        summary: impl Into<String>,
        findings: &mut FindingCollector,
    ) -> &mut Finding {
        findings.fail(self.check_name, summary)
    }
}

/// The comparisons of one run.
pub struct ComparisonLedger<'a> {
    case: &'a JudgeContext<'a>,
    gaps: Vec<GapObservations<'a>>,
    compared: BTreeMap<JudgeRule, usize>,
    breaches: BTreeMap<(JudgeRule, EvidenceHop), RuleFailures>,
    /// How the log would differ without each gap that occurred, by the gap's id.
    pub repairs: BTreeMap<String, Vec<LogRepair>>,
    /// The lines of the log that report one action twice through a known gap: a hook's, and the collector's.
    pub duplicate_line_pairs: Vec<[usize; 2]>,
    /// What each turn used whose event a known gap kept from the log, by the turn's id.
    pub lost_turn_usage: BTreeMap<String, ModelUsage>,
    /// For each rule and hop that was broken.
    rule_drafts: BTreeMap<(JudgeRule, EvidenceHop), GapDraft>,
    /// A gap draft for each named check that failed, by the check's name.
    check_drafts: BTreeMap<String, GapDraft>,
    pub timeline: TimelineBuilder,
    pub capabilities: CapabilityResults,
}

impl<'a> ComparisonLedger<'a> {
    pub fn new(case: &'a JudgeContext<'a>) -> Self {
        let account = |gap: &&'a KnownGap| GapObservations {
            gap,
            exercised: false,
            failed_unexcused: false,
            excused: CitedOccurrences::default(),
        };
        Self {
            case,
            gaps: case.gaps.iter().map(account).collect(),
            compared: BTreeMap::new(),
            breaches: BTreeMap::new(),
            repairs: BTreeMap::new(),
            duplicate_line_pairs: Vec::new(),
            lost_turn_usage: BTreeMap::new(),
            rule_drafts: BTreeMap::new(),
            check_drafts: BTreeMap::new(),
            timeline: TimelineBuilder::from_did(case.did),
            capabilities: capabilities::used_capabilities(case),
        }
    }

    fn meets(
        case: &JudgeContext<'_>,
        comparison: &RuleComparison<'_>,
        conditions: &ConditionSet,
    ) -> bool {
        conditions.are_met(|fact| case.fact(fact).or_else(|| comparison.fact(fact)))
    }

    fn arises(case: &JudgeContext<'_>, gap: &KnownGap, comparison: &RuleComparison<'_>) -> bool {
        gap.rules.contains(&comparison.rule)
            && gap.applies_to_hop(comparison.hop)
            && Self::meets(case, comparison, &gap.when)
    }

    /// Whether a gap would excuse this comparison. Nothing is recorded.
    pub fn would_excuse(&self, comparison: &RuleComparison<'_>) -> bool {
        let excuses = |gap: &KnownGap| {
            Self::arises(self.case, gap, comparison)
                && Self::meets(self.case, comparison, &gap.excuses)
        };
        self.gaps.iter().any(|account| excuses(account.gap))
    }

    /// Without the tap, nothing says at which hop something went wrong.
    fn filed_under(&self, comparison: &RuleComparison<'_>) -> (JudgeRule, EvidenceHop) {
        match comparison.rule {
            rule if !rule_spec(rule).has_hop
                || comparison.hop == EvidenceHop::LoggedToForwarded =>
            {
                (rule, comparison.hop)
            }
            rule if self.case.is_tapped() || self.case.meta.setup.stand_in.is_some() => {
                (rule, comparison.hop)
            }
            JudgeRule::Sent if comparison.field.is_empty() => {
                (JudgeRule::Present, EvidenceHop::DidToLogged)
            }
            JudgeRule::Sent => (JudgeRule::Usage, EvidenceHop::DidToLogged),
            rule => (rule, EvidenceHop::DidToLogged),
        }
    }

    /// Lets the gaps rule on a comparison, and notes what it shows of them. It makes no finding.
    fn apply_gaps(&mut self, kept: bool, comparison: &RuleComparison<'_>) -> ComparisonOutcome {
        let case = self.case;
        let mut ruling = if kept {
            ComparisonOutcome::Passed
        } else {
            ComparisonOutcome::Failed(self.filed_under(comparison).0)
        };
        // A redaction or a cut may have taken the very part that a gap is about.
        let is_hidden = kept && comparison.logged.is_some_and(is_redacted_or_truncated);
        let mut arisen: Vec<_> = self
            .gaps
            .iter_mut()
            .filter(|account| Self::arises(case, account.gap, comparison))
            .collect();
        for account in &mut arisen {
            account.exercised |= kept && !is_hidden;
            if !kept && Self::meets(case, comparison, &account.gap.excuses) {
                account.excused.add(|| wording::citation_for(comparison));
                ruling = ComparisonOutcome::Excused(account.gap.id.clone());
            }
        }
        if matches!(ruling, ComparisonOutcome::Failed(_)) {
            arisen
                .iter_mut()
                .for_each(|account| account.failed_unexcused = true);
        }
        ruling
    }

    pub fn record(&mut self, kept: bool, comparison: RuleComparison<'_>) -> ComparisonOutcome {
        let (case, (rule, hop)) = (self.case, self.filed_under(&comparison));
        *self.compared.entry(rule).or_default() += 1;
        let ruling = self.apply_gaps(kept, &comparison);
        if matches!(ruling, ComparisonOutcome::Failed(_)) {
            self.rule_drafts
                .entry((rule, hop))
                .or_insert_with(|| GapDraft::for_comparison(&comparison))
                .add_comparison(case, &comparison);
            let breaches = self.breaches.entry((rule, hop)).or_default();
            breaches.seen.add(|| wording::citation_for(&comparison));
            breaches
                .fields
                .extend((!comparison.field.is_empty()).then(|| comparison.field.to_owned()));
            let lists_values = rule_spec(rule).citation != CitationStyle::LoggedOnly;
            if lists_values && breaches.values.len() < MAX_EXAMPLES {
                let sent = comparison.sent.filter(|_| case.is_tapped());
                let did = comparison.did.or(comparison
                    .sent
                    .filter(|_| sent.is_none() && comparison.hop != EvidenceHop::DidToSent));
                let logged = comparison.logged.or(comparison
                    .sent
                    .filter(|_| sent.is_none() && comparison.hop == EvidenceHop::DidToSent));
                breaches
                    .values
                    .push(wording::compared_values(&RuleComparison {
                        did,
                        sent,
                        logged,
                        ..comparison
                    }));
            }
        }
        self.timeline.add_outcome(&comparison, &ruling);
        capabilities::record_comparison(&mut self.capabilities, &comparison, rule, &ruling);
        ruling
    }

    /// Records that a named check held, which shows that a gap about it is fixed.
    pub fn record_passed_check(&mut self, check: NamedCheck<'_>) {
        self.apply_gaps(true, &check.comparison);
    }

    /// Records that a named check failed, and leaves it to the caller to report the failure.
    /// Returns `None` if a gap excuses it. Most checks use [`Self::fail_check`] instead.
    #[must_use]
    pub fn record_failed_check(&mut self, check: NamedCheck<'_>) -> Option<UnexcusedFailure> {
        let comparison = &check.comparison;
        if let ComparisonOutcome::Excused(_) = self.apply_gaps(false, comparison) {
            return None;
        }

        if comparison.rule.is_excusable() {
            self.check_drafts
                .entry(check.name.to_owned())
                .or_insert_with(|| GapDraft::for_comparison(comparison))
                .add_named_check(self.case, comparison);
        }
        Some(UnexcusedFailure {
            check_name: check.name.to_owned(),
        })
    }

    /// Records that a named check failed, and reports it. Returns the finding, so that the caller
    /// can add a reason and evidence, or `None` if a gap excuses the failure.
    ///
    /// The summary is the check's `logged` value, unless the check has one already.
    pub fn fail_check<'f>(
        &mut self,
        check: NamedCheck<'_>,
        summary: &str,
        findings: &'f mut FindingCollector,
    ) -> Option<&'f mut Finding> {
        let logged = check.comparison.logged.unwrap_or(summary);
        let failure = self.record_failed_check(check.with_logged(logged))?;
        Some(failure.report(summary, findings))
    }

    /// Removes and returns a gap draft, with its check name, for each failure among the findings
    /// that a gap could excuse.
    pub fn take_gap_drafts(&mut self, findings: &FindingCollector) -> Vec<(String, GapDraft)> {
        let mut drafts = Vec::new();
        for ((rule, _), draft) in std::mem::take(&mut self.rule_drafts) {
            drafts.push((wording::rule_check_name(rule), draft));
        }
        for (check, draft) in std::mem::take(&mut self.check_drafts) {
            // A missed expectation is no failure if it is optional, or if a gap caused the miss.
            if findings.has_failed(&check) {
                drafts.push((check, draft));
            }
        }
        drafts
    }

    /// Notes how the log would differ without the gap, if a gap is what the ruling names.
    pub fn add_repair(&mut self, ruling: &ComparisonOutcome, repair: impl FnOnce() -> LogRepair) {
        if let ComparisonOutcome::Excused(gap) = ruling {
            self.repairs.entry(gap.clone()).or_default().push(repair());
        }
    }

    /// Adds to a broken comparison's finding the mapping that would declare it a change made on purpose.
    pub fn suggest_mapping(
        &mut self,
        comparison: &RuleComparison<'_>,
        mapping: impl FnOnce() -> Option<String>,
    ) {
        let filed = self.filed_under(comparison);
        let open = self
            .breaches
            .get_mut(&filed)
            .filter(|breaches| breaches.mappings.len() < MAPPINGS);
        if let Some(breaches) = open.filter(|_| self.case.is_testing_beacon()) {
            breaches
                .mappings
                .extend(mapping().filter(|mapping| !breaches.mappings.contains(mapping)));
        }
    }

    /// Adds a missed expectation to a gap's evidence.
    pub fn excuse_missed_expectation(&mut self, gap_id: &str, miss: &EvidenceCitation) {
        let account = self
            .gaps
            .iter_mut()
            .find(|account| account.gap.id == gap_id);
        account
            .into_iter()
            .for_each(|account| account.excused.add(|| miss.clone()));
    }

    /// The ids of the gaps that have excused something.
    pub fn occurred_gap_ids(&self) -> impl Iterator<Item = &'a str> {
        self.gaps
            .iter()
            .filter(|account| account.excused.has_any())
            .map(|account| account.gap.id.as_str())
    }

    pub fn has_rule_failed(&self, rule: JudgeRule) -> bool {
        self.breaches.keys().any(|(broken, _)| *broken == rule)
    }

    pub fn failure_count(&self, rule: JudgeRule) -> usize {
        self.breaches
            .iter()
            .filter(|((broken, _), _)| *broken == rule)
            .map(|(_, breaches)| breaches.seen.count)
            .sum()
    }

    pub fn has_failures(&self) -> bool {
        !self.breaches.is_empty()
    }

    /// The gaps that occurred, then those that are fixed.
    pub fn occurred_and_fixed_gaps(&self) -> [Vec<ObservedGap>; 2] {
        let seen = |account: &GapObservations<'_>| ObservedGap {
            id: account.gap.id.clone(),
            reason: account.gap.reason.clone(),
            evidence: account.excused.evidence(),
        };
        // A lost event cannot show a gap, and that is no fix.
        let lost = self
            .breaches
            .keys()
            .any(|(rule, _)| rule_spec(*rule).capability == CapabilityRole::Presence);
        let fixed = |account: &&GapObservations<'_>| {
            account.exercised
                && !account.gap.is_intermittent
                && !account.excused.has_any()
                && !account.failed_unexcused
                && !lost
        };
        [
            self.gaps
                .iter()
                .filter(|account| account.excused.has_any())
                .map(seen)
                .collect(),
            self.gaps.iter().filter(fixed).map(seen).collect(),
        ]
    }

    pub fn report(&self, findings: &mut FindingCollector) {
        let agent = self.case.evidence.agent_title;
        for (&(rule, hop), breaches) in &self.breaches {
            let words = wording::rule_messages(rule, hop, agent);
            let summary = format!(
                "{} ({})",
                words.failed,
                pluralize(breaches.seen.count, "time")
            );
            let finding = findings.fail(wording::rule_check_name(rule), summary);
            finding
                .set_why(words.why)
                .add_evidence(breaches.seen.evidence())
                .add_evidence(self.circumstances(rule, hop));
            finding.hop = rule_spec(rule).has_hop.then_some(hop);
            finding.count = Some(breaches.seen.count);
            finding.values.clone_from(&breaches.values);
            finding.fields.clone_from(&breaches.fields);
            finding.mappings.clone_from(&breaches.mappings);
        }
        for (&rule, &compared) in self
            .compared
            .iter()
            .filter(|(rule, _)| !self.has_rule_failed(**rule))
        {
            let excused = self
                .gaps
                .iter()
                .any(|account| account.gap.rules.contains(&rule) && account.excused.has_any());
            let aside = if excused { ", known gaps aside" } else { "" };
            let kept = wording::rule_messages(rule, EvidenceHop::SentToLogged, agent).passed;
            findings.pass(
                wording::rule_check_name(rule),
                format!("{kept}{aside} ({compared} compared)"),
            );
        }
    }

    /// What else was seen that bears on who lost something.
    fn circumstances(&self, rule: JudgeRule, hop: EvidenceHop) -> Vec<EvidenceCitation> {
        let (meta, stderr) = (self.case.meta, &self.case.evidence.stderr_tail);
        let access = meta
            .guest
            .log_access
            .iter()
            .map(|entry| EvidenceCitation::from_note(format!("after the session: {entry}")));
        match (rule, hop) {
            (JudgeRule::Hooks, EvidenceHop::DidToSent) => stderr.clone(),
            (JudgeRule::Hooks, _) | (JudgeRule::Present, EvidenceHop::SentToLogged) => {
                access.collect()
            }
            (JudgeRule::Sent | JudgeRule::Present, _) => {
                let refused =
                    meta.tap.refused.iter().map(|address| {
                        format!("nothing listened at {address} when it was dialled")
                    });
                let alive = (meta.conduct.collector_died == crate::store::meta::ObservedFlag::No)
                    .then(|| "the collector ran from the session's start to its end".to_owned());
                let silent = stderr.is_empty().then(|| {
                    format!(
                        "{} printed nothing on stderr",
                        self.case.evidence.agent_title
                    )
                });
                stderr
                    .iter()
                    .cloned()
                    .chain(
                        refused
                            .chain(alive)
                            .chain(silent)
                            .map(EvidenceCitation::from_note),
                    )
                    .collect()
            }
            _ => Vec::new(),
        }
    }
}

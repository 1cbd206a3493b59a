//! Where every comparison is recorded, and where known gaps excuse some of them.

use std::collections::{BTreeMap, BTreeSet};

use super::case::Case;
use super::comparison::{Comparison, Ruling};
use super::fidelity::is_altered;
use super::findings::{EXAMPLES, Findings, Sightings};
use super::repair::Repair;
use super::sketch::GapDraft;
use super::timeline::Chronicle;
use super::{capabilities, wording};
use crate::base::text::count;
use crate::format::record::{Hop, Usage};
use crate::format::scenario::condition::Conditions;
use crate::format::scenario::{Gap, Rule};
use crate::store::capability::Showings;
use crate::store::verdict::{Citation, GapSeen, Values};

/// How many mappings one finding suggests.
const MAPPINGS: usize = 3;

/// The comparisons that broke one rule at one hop.
#[derive(Default)]
struct Breaches {
    seen: Sightings,
    values: Vec<Values>,
    fields: BTreeSet<String>,
    mappings: Vec<String>,
}

/// What a run has shown of one gap.
struct GapAccount<'a> {
    gap: &'a Gap,
    /// Its situation arose, and went right.
    exercised: bool,
    /// It arose and went wrong in a way that nothing excuses, so the gap is not fixed.
    spoilt: bool,
    excused: Sightings,
}

/// The comparisons of one run.
pub struct Ledger<'a> {
    case: &'a Case<'a>,
    gaps: Vec<GapAccount<'a>>,
    compared: BTreeMap<Rule, usize>,
    breaches: BTreeMap<(Rule, Hop), Breaches>,
    /// How the log would differ without each gap that occurred, by the gap's id.
    pub repairs: BTreeMap<String, Vec<Repair>>,
    /// The lines of the log that report one action twice through a known gap: a hook's, and the collector's.
    pub duplicates: Vec<[usize; 2]>,
    /// What each turn used whose event a known gap kept from the log, by the turn's id.
    pub lost_turns: BTreeMap<String, Usage>,
    /// For each rule and hop that was broken.
    pub sketches: BTreeMap<(Rule, Hop), GapDraft>,
    pub timeline: Chronicle,
    pub capabilities: Showings,
}

impl<'a> Ledger<'a> {
    pub fn new(case: &'a Case<'a>) -> Self {
        let account = |gap: &&'a Gap| GapAccount {
            gap,
            exercised: false,
            spoilt: false,
            excused: Sightings::default(),
        };
        Self {
            case,
            gaps: case.gaps.iter().map(account).collect(),
            compared: BTreeMap::new(),
            breaches: BTreeMap::new(),
            repairs: BTreeMap::new(),
            duplicates: Vec::new(),
            lost_turns: BTreeMap::new(),
            sketches: BTreeMap::new(),
            timeline: Chronicle::of(case.did),
            capabilities: capabilities::used(case),
        }
    }

    fn meets(case: &Case<'_>, comparison: &Comparison<'_>, conditions: &Conditions) -> bool {
        conditions.are_met(|fact| case.fact(fact).or_else(|| comparison.fact(fact)))
    }

    fn arises(case: &Case<'_>, gap: &Gap, comparison: &Comparison<'_>) -> bool {
        gap.rules.contains(&comparison.rule)
            && gap.holds_at(comparison.hop)
            && Self::meets(case, comparison, &gap.when)
    }

    /// Whether a gap would excuse this comparison. Nothing is recorded.
    pub fn would_excuse(&self, comparison: &Comparison<'_>) -> bool {
        let excuses = |gap: &Gap| {
            Self::arises(self.case, gap, comparison)
                && Self::meets(self.case, comparison, &gap.excuses)
        };
        self.gaps.iter().any(|account| excuses(account.gap))
    }

    /// Without the tap, nothing says at which hop something went wrong.
    fn filed_under(&self, comparison: &Comparison<'_>) -> (Rule, Hop) {
        match comparison.rule {
            rule if rule.has_no_hop() || comparison.hop == Hop::LoggedToForwarded => {
                (rule, comparison.hop)
            }
            rule if self.case.is_tapped() || self.case.meta.setup.stand_in.is_some() => {
                (rule, comparison.hop)
            }
            Rule::Sent if comparison.field.is_empty() => (Rule::Present, Hop::DidToLogged),
            Rule::Sent => (Rule::Usage, Hop::DidToLogged),
            rule => (rule, Hop::DidToLogged),
        }
    }

    /// Lets the gaps rule on a comparison, and notes what it shows of them. It makes no finding.
    pub fn weigh(&mut self, kept: bool, comparison: &Comparison<'_>) -> Ruling {
        let case = self.case;
        let mut ruling = if kept {
            Ruling::Kept
        } else {
            Ruling::Broken(self.filed_under(comparison).0)
        };
        // A redaction or a cut may have taken the very part that a gap is about.
        let is_hidden = kept && comparison.logged.is_some_and(is_altered);
        let mut arisen: Vec<_> = self
            .gaps
            .iter_mut()
            .filter(|account| Self::arises(case, account.gap, comparison))
            .collect();
        for account in &mut arisen {
            account.exercised |= kept && !is_hidden;
            if !kept && Self::meets(case, comparison, &account.gap.excuses) {
                account.excused.add(|| wording::citation(comparison));
                ruling = Ruling::Excused(account.gap.id.clone());
            }
        }
        if matches!(ruling, Ruling::Broken(_)) {
            arisen.iter_mut().for_each(|account| account.spoilt = true);
        }
        ruling
    }

    pub fn record(&mut self, kept: bool, comparison: Comparison<'_>) -> Ruling {
        let (case, (rule, hop)) = (self.case, self.filed_under(&comparison));
        *self.compared.entry(rule).or_default() += 1;
        let ruling = self.weigh(kept, &comparison);
        if matches!(ruling, Ruling::Broken(_)) {
            self.sketches
                .entry((rule, hop))
                .or_insert_with(|| GapDraft::of(&comparison))
                .add(case, &comparison);
            let breaches = self.breaches.entry((rule, hop)).or_default();
            breaches.seen.add(|| wording::citation(&comparison));
            breaches
                .fields
                .extend((!comparison.field.is_empty()).then(|| comparison.field.to_owned()));
            if breaches.values.len() < EXAMPLES && rule != Rule::Leftovers {
                let sent = comparison.sent.filter(|_| case.is_tapped());
                let did = comparison.did.or(comparison
                    .sent
                    .filter(|_| sent.is_none() && comparison.hop != Hop::DidToSent));
                let logged = comparison.logged.or(comparison
                    .sent
                    .filter(|_| sent.is_none() && comparison.hop == Hop::DidToSent));
                breaches.values.push(wording::values(&Comparison {
                    did,
                    sent,
                    logged,
                    ..comparison
                }));
            }
        }
        self.timeline.mark(&comparison, &ruling);
        capabilities::note(&mut self.capabilities, &comparison, rule, &ruling);
        ruling
    }

    /// Notes how the log would differ without the gap, if a gap is what the ruling names.
    pub fn add_repair(&mut self, ruling: &Ruling, repair: impl FnOnce() -> Repair) {
        if let Ruling::Excused(gap) = ruling {
            self.repairs.entry(gap.clone()).or_default().push(repair());
        }
    }

    /// Adds to a broken comparison's finding the mapping that would declare it a change made on purpose.
    pub fn suggest(
        &mut self,
        comparison: &Comparison<'_>,
        mapping: impl FnOnce() -> Option<String>,
    ) {
        let filed = self.filed_under(comparison);
        let open = self
            .breaches
            .get_mut(&filed)
            .filter(|breaches| breaches.mappings.len() < MAPPINGS);
        if let Some(breaches) = open.filter(|_| self.case.tests_beacon()) {
            breaches
                .mappings
                .extend(mapping().filter(|mapping| !breaches.mappings.contains(mapping)));
        }
    }

    /// Adds a missed expectation to a gap's evidence.
    pub fn excuse_miss(&mut self, gap_id: &str, miss: &Citation) {
        let account = self
            .gaps
            .iter_mut()
            .find(|account| account.gap.id == gap_id);
        account
            .into_iter()
            .for_each(|account| account.excused.add(|| miss.clone()));
    }

    /// The ids of the gaps that have excused something.
    pub fn occurred(&self) -> impl Iterator<Item = &'a str> {
        self.gaps
            .iter()
            .filter(|account| account.excused.any())
            .map(|account| account.gap.id.as_str())
    }

    pub fn is_broken(&self, rule: Rule) -> bool {
        self.breaches.keys().any(|(broken, _)| *broken == rule)
    }

    pub fn times_broken(&self, rule: Rule) -> usize {
        self.breaches
            .iter()
            .filter(|((broken, _), _)| *broken == rule)
            .map(|(_, breaches)| breaches.seen.count)
            .sum()
    }

    pub fn has_breaches(&self) -> bool {
        !self.breaches.is_empty()
    }

    /// The gaps that occurred, then those that are fixed.
    pub fn gaps(&self) -> [Vec<GapSeen>; 2] {
        let seen = |account: &GapAccount<'_>| GapSeen {
            id: account.gap.id.clone(),
            reason: account.gap.reason.clone(),
            evidence: account.excused.evidence(),
        };
        // A lost event cannot show a gap, and that is no fix.
        let lost = [Rule::Present, Rule::Sent, Rule::Hooks]
            .into_iter()
            .any(|rule| self.is_broken(rule));
        let fixed = |account: &&GapAccount<'_>| {
            account.exercised
                && !account.gap.sometimes
                && !account.excused.any()
                && !account.spoilt
                && !lost
        };
        [
            self.gaps
                .iter()
                .filter(|account| account.excused.any())
                .map(seen)
                .collect(),
            self.gaps.iter().filter(fixed).map(seen).collect(),
        ]
    }

    pub fn report(&self, findings: &mut Findings) {
        let agent = self.case.evidence.agent_title;
        for (&(rule, hop), breaches) in &self.breaches {
            let words = wording::of_rule(rule, hop, agent);
            let summary = format!("{} ({})", words.broken, count(breaches.seen.count, "time"));
            let finding = findings.fail(wording::rule_check(rule), summary);
            finding
                .why(words.why)
                .evidence(breaches.seen.evidence())
                .evidence(self.circumstances(rule, hop));
            finding.hop = (!rule.has_no_hop()).then_some(hop);
            finding.count = Some(breaches.seen.count);
            finding.values.clone_from(&breaches.values);
            finding.fields.clone_from(&breaches.fields);
            finding.mappings.clone_from(&breaches.mappings);
        }
        for (&rule, &compared) in self
            .compared
            .iter()
            .filter(|(rule, _)| !self.is_broken(**rule))
        {
            let excused = self
                .gaps
                .iter()
                .any(|account| account.gap.rules.contains(&rule) && account.excused.any());
            let aside = if excused { ", known gaps aside" } else { "" };
            let kept = wording::of_rule(rule, Hop::SentToLogged, agent).kept;
            findings.pass(
                wording::rule_check(rule),
                format!("{kept}{aside} ({compared} compared)"),
            );
        }
    }

    /// What else was seen that bears on who lost something.
    fn circumstances(&self, rule: Rule, hop: Hop) -> Vec<Citation> {
        let (meta, stderr) = (self.case.meta, &self.case.evidence.stderr);
        let access = meta
            .guest
            .log_access
            .iter()
            .map(|entry| Citation::note(format!("after the session: {entry}")));
        match (rule, hop) {
            (Rule::Hooks, Hop::DidToSent) => stderr.clone(),
            (Rule::Hooks, _) | (Rule::Present, Hop::SentToLogged) => access.collect(),
            (Rule::Sent | Rule::Present, _) => {
                let refused =
                    meta.tap.refused.iter().map(|address| {
                        format!("nothing listened at {address} when it was dialled")
                    });
                let alive = (meta.conduct.collector_died == crate::store::meta::Observed::No)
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
                    .chain(refused.chain(alive).chain(silent).map(Citation::note))
                    .collect()
            }
            _ => Vec::new(),
        }
    }
}

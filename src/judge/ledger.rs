//! Where every rule's comparisons are recorded, and where known gaps excuse some of them.

use std::collections::{BTreeMap, BTreeSet};

use super::findings::{EXAMPLES, Findings, Sightings, visible};
use super::{Comparison, Evidence, GapSeen, Hop};
use crate::scenario::gap::{Conditions, Fact};
use crate::scenario::{Gap, Rule};
use crate::text::{clip, count};

/// The attributes of a sent record that the judge keeps.
pub type Kept = [(&'static str, String)];

/// One comparison under one rule.
#[derive(Clone, Copy)]
pub struct Trial<'a> {
    pub rule: Rule,
    pub hop: Hop,
    /// Such as `Bash call 3, result`.
    pub subject: &'a str,
    /// A file of the run and a line in it.
    pub place: Option<(&'static str, usize)>,
    pub field: &'a str,
    pub did: Option<&'a str>,
    pub sent: Option<&'a str>,
    pub logged: Option<&'a str>,
    pub copy_of: Option<&'a str>,
    pub attributes: &'a Kept,
}

impl Trial<'_> {
    pub fn of(rule: Rule) -> Self {
        let hop = match rule {
            Rule::Sent => Hop::DidToSent,
            Rule::Hooks => Hop::DidToLogged,
            _ => Hop::SentToLogged,
        };
        Self {
            rule,
            hop,
            subject: "",
            place: None,
            field: "",
            did: None,
            sent: None,
            logged: None,
            copy_of: None,
            attributes: &[],
        }
    }

    fn meets(&self, conditions: &Conditions) -> bool {
        conditions.iter().all(|(fact, pattern)| {
            let value = match fact {
                Fact::Did => self.did,
                Fact::Sent => self.sent,
                Fact::Logged => self.logged,
                Fact::Field => Some(self.field),
                Fact::CopyOf => self.copy_of,
                Fact::Attribute(name) => {
                    self.attributes.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
                }
            };
            pattern.is_match(value.unwrap_or_default())
        })
    }

    fn evidence(&self) -> Evidence {
        let note = match (self.rule, self.copy_of) {
            (Rule::Leftovers, _) => visible(self.logged.unwrap_or_default()),
            (_, Some(source)) => format!("{}: a copy of {source}", self.subject),
            (_, None) => self.subject.to_owned(),
        };
        match self.place {
            Some((file, line)) => Evidence::at(file, line, note).field(self.field),
            None => Evidence::note(note),
        }
    }

    fn comparison(&self) -> Comparison {
        let [did, sent, logged] = around_difference([self.did, self.sent, self.logged]);
        let subject =
            if self.field.is_empty() { self.subject.to_owned() } else { format!("{}: {}", self.subject, self.field) };
        Comparison { subject, did, sent, logged }
    }
}

/// Shortens long values so that the place where they part still shows.
pub fn around_difference<const N: usize>(values: [Option<&str>; N]) -> [Option<String>; N] {
    let present: Vec<&str> = values.iter().flatten().copied().collect();
    let shared = |pair: &[&str]| pair[0].chars().zip(pair[1].chars()).take_while(|(a, b)| a == b).count();
    let common = present.windows(2).filter(|pair| pair[0] != pair[1]).map(shared).min().unwrap_or(0);
    let skipped = if common > 70 { common - 30 } else { 0 };
    values.map(|value| {
        let rest: String = value?.chars().skip(skipped).take(400).collect();
        Some(format!("{}{}", if skipped > 0 { "…" } else { "" }, clip(&visible(&rest), 110)))
    })
}

#[derive(Default)]
struct Breaches {
    seen: Sightings,
    values: Vec<Comparison>,
}

struct GapAccount<'a> {
    gap: &'a Gap,
    exercised: bool,
    excused: Sightings,
}

/// How a comparison came out.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ruling {
    #[default]
    Kept,
    Excused(String),
    Broken(Rule),
}

pub struct Ledger<'a> {
    gaps: Vec<GapAccount<'a>>,
    tried: BTreeMap<Rule, usize>,
    breaches: BTreeMap<(Rule, Hop), Breaches>,
    /// Gaps whose situation arose and went wrong in a way that nothing excuses, so they are not fixed.
    spoilt: BTreeSet<&'a str>,
}

pub fn check_name(rule: Rule) -> String {
    if rule == Rule::Leftovers { "uninstall.leftovers".to_owned() } else { format!("capture.{rule}") }
}

impl<'a> Ledger<'a> {
    pub fn new(gaps: &'a [Gap]) -> Self {
        let gaps = gaps.iter().map(|gap| GapAccount { gap, exercised: false, excused: Sightings::default() }).collect();
        Self { gaps, tried: BTreeMap::new(), breaches: BTreeMap::new(), spoilt: BTreeSet::new() }
    }

    pub fn record(&mut self, kept: bool, trial: Trial<'_>) -> Ruling {
        *self.tried.entry(trial.rule).or_default() += 1;
        let mut ruling = if kept { Ruling::Kept } else { Ruling::Broken(trial.rule) };
        let mut arose = Vec::new();
        for account in
            self.gaps.iter_mut().filter(|account| account.gap.rule == trial.rule && trial.meets(&account.gap.when))
        {
            account.exercised = true;
            arose.push(account.gap.id.as_str());
            // Gaps are Beacon's faults; none covers what Claude Code was never made to send.
            if !kept && trial.hop != Hop::DidToSent && trial.meets(&account.gap.excuses) {
                account.excused.add(|| trial.evidence());
                ruling = Ruling::Excused(account.gap.id.clone());
            }
        }
        if matches!(ruling, Ruling::Broken(_)) {
            self.spoilt.extend(arose);
            let breaches = self.breaches.entry((trial.rule, trial.hop)).or_default();
            breaches.seen.add(|| trial.evidence());
            if breaches.values.len() < EXAMPLES && trial.rule != Rule::Leftovers {
                breaches.values.push(trial.comparison());
            }
        }
        ruling
    }

    /// Lets a gap excuse a missed expectation. Where the rules ran, they must have seen the gap too.
    pub fn excuse(&mut self, gap_id: &str, rules_ran: bool, miss: impl FnOnce() -> Evidence) -> bool {
        let account = self.gaps.iter_mut().find(|account| account.gap.id == gap_id);
        account.filter(|account| account.excused.any() || !rules_ran).map(|account| account.excused.add(miss)).is_some()
    }

    /// The ids of the gaps that occurred, among those that this scenario is known to show.
    pub fn shown_by(&self, scenario: &str) -> impl Iterator<Item = &str> {
        let occurred = self.gaps.iter().filter(|account| account.excused.any()).map(|account| account.gap);
        occurred.filter(move |gap| gap.scenario == scenario).map(|gap| gap.id.as_str())
    }

    /// The gaps that occurred, then those that are fixed.
    pub fn gaps(&self) -> [Vec<GapSeen>; 2] {
        let seen = |account: &GapAccount<'_>| GapSeen {
            id: account.gap.id.clone(),
            reason: account.gap.reason.clone(),
            evidence: account.excused.evidence(),
        };
        // A lost event cannot show a gap, and that is no fix.
        let lost = self.breaches.keys().any(|(rule, _)| matches!(rule, Rule::Present | Rule::Sent | Rule::Hooks));
        let fixed = |account: &&GapAccount<'_>| {
            account.exercised && !account.excused.any() && !lost && !self.spoilt.contains(account.gap.id.as_str())
        };
        [
            self.gaps.iter().filter(|account| account.excused.any()).map(seen).collect(),
            self.gaps.iter().filter(fixed).map(seen).collect(),
        ]
    }

    pub fn report(&self, claude_version: Option<&str>, findings: &mut Findings) {
        for (&(rule, hop), breaches) in &self.breaches {
            let Wording { broken, why, .. } = wording(rule);
            let finding = findings.fail(check_name(rule), format!("{broken} ({})", count(breaches.seen.count, "time")));
            finding.why(why).evidence(breaches.seen.evidence());
            if hop == Hop::DidToSent {
                let version = claude_version.map(|version| format!(" {version}")).unwrap_or_default();
                finding.why(format!(
                    "Beacon chooses the settings under which Claude Code{version} sends telemetry. \
                     If `--beacon reference` misses this as well, Claude Code is at fault."
                ));
            }
            finding.hop = (rule != Rule::Leftovers).then_some(hop);
            finding.values.clone_from(&breaches.values);
        }
        for (&rule, &tried) in self.tried.iter().filter(|(rule, _)| !self.breaches.keys().any(|key| key.0 == **rule)) {
            let excused = self.gaps.iter().any(|account| account.gap.rule == rule && account.excused.any());
            let aside = if excused { ", known gaps aside" } else { "" };
            findings.pass(check_name(rule), format!("{}{aside} ({tried} compared)", wording(rule).kept));
        }
    }
}

struct Wording {
    kept: &'static str,
    broken: &'static str,
    why: &'static str,
}

#[rustfmt::skip]
fn wording(rule: Rule) -> Wording {
    let [kept, broken, why] = match rule {
        Rule::Sent => ["Claude Code sent what the agent did", "Claude Code did not send what the agent did", ""],
        Rule::Present => ["everything sent was logged", "something sent was never logged",
            "What is not in the log cannot be detected or audited."],
        Rule::Once => ["nothing was logged twice", "something was logged more than once",
            "Counts, and rules with a threshold, see actions that never happened."],
        Rule::Invented => ["everything logged did happen", "an event claims something that never happened",
            "An audit trail with false entries cannot be trusted."],
        Rule::Order => ["events are in the order sent", "events are out of the order in which they were sent",
            "Rules about sequences, such as a read and then an upload, depend on order."],
        Rule::Session => ["sessions and harnesses are right", "an event has the wrong session or harness",
            "Rules correlate events by session, and reports group them by harness."],
        Rule::Time => ["times are right", "an event has the wrong time",
            "Timelines, and rules with a time window, depend on it."],
        Rule::Action => ["actions are right", "an event has the wrong action, category or operation",
            "Rules select events by these, so they would miss this one."],
        Rule::Decision => ["decisions are right", "a permission decision was logged wrongly",
            "An audit must show what was allowed and what was denied."],
        Rule::Command => ["commands are whole", "a logged command is not the one that ran",
            "Rules about risky commands match on this text."],
        Rule::Prompt => ["prompts are whole", "a logged prompt is not the one that was sent",
            "Rules about prompt injection match on this text."],
        Rule::Path => ["paths are right", "a logged path is not the one that was used",
            "Rules about credential files match on the path."],
        Rule::Mcp => ["MCP calls name their server and tool", "an MCP call has the wrong server or tool",
            "Rules about MCP match on these names."],
        Rule::Field => ["tool names, messages, models and durations are right", "a field differs from what was sent",
            "Beacon promotes this field, so its readers rely on it."],
        Rule::Usage => ["tokens and cost add up", "tokens or cost do not add up",
            "Spending reports are sums of these numbers."],
        Rule::Failure => ["failed calls look failed", "the log misstates whether a call failed",
            "An attempt and a success mean different things to an investigator."],
        Rule::Secret => ["no `never_logged` value is in the log", "a `never_logged` value is in the log",
            "Logs are shipped and shared, so secrets must be redacted from every field, `raw` included."],
        Rule::Hooks => ["hooks logged each step", "a hook event is missing or wrong",
            "A system install reports through hooks as well as OTLP, and each channel must work by itself."],
        Rule::Leftovers => ["the uninstall left nothing behind", "the uninstall left something behind",
            "Settings and hooks that remain go on sending or logging what the agent does."],
    };
    Wording { kept, broken, why }
}

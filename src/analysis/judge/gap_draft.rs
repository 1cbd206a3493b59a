//! Collects the values of the failed comparisons that have one cause.
//!
//! The `gaps --draft` command turns the result into a known gap file, which describes a confirmed
//! fault so that the fault stops failing runs. A finding (a failure that the verdict reports) may
//! have several causes. Its draft covers only the first, so that the others still fail.

use std::collections::{BTreeMap, BTreeSet};

use super::comparison::RuleComparison;
use super::context::JudgeContext;
use super::gap_pattern::pattern_for_any_run;
use crate::format::record::EvidenceHop;
use crate::format::record::did::RunFileLine;
use crate::format::scenario::JudgeRule;
use crate::format::scenario::condition::ConditionKey;

/// The most distinct values that are collected for one condition. A gap that needed more would not
/// be describing one narrow fault.
const MAX_VALUES_PER_CONDITION: usize = 24;

/// The fewest bytes of an expected value that another field is unlikely to hold by chance.
const MIN_RECOGNISABLE_BYTES: usize = 4;

/// For each condition name, such as `tool`, a pattern for each value that it had in the failed
/// comparisons. The patterns are not anchored.
pub type GapConditionPatterns = BTreeMap<&'static str, BTreeSet<String>>;

/// What one failure looks like. Failures with equal symptoms are taken to have one cause.
#[derive(Clone, Debug, PartialEq, Eq)]
struct FailureSymptom {
    /// The field that is wrong, or the secret that has leaked. Empty for a whole event.
    target: String,
    is_missing: bool,
    /// What a wrong value is a copy of, or the wrong value itself if it is one of a few words.
    wrong_value: String,
    /// A pattern for what the hook printed, if a hook was called.
    hook_stderr: String,
}

impl FailureSymptom {
    fn of(context: &JudgeContext<'_>, comparison: &RuleComparison<'_>) -> Self {
        let value_of = |key| {
            let value = context.condition_value_for(comparison, &key);
            value.unwrap_or_default().into_owned()
        };
        let target = match comparison.rule {
            JudgeRule::Secret => value_of(ConditionKey::Subject),
            _ => value_of(ConditionKey::Field),
        };
        let wrong_value = match comparison.rule {
            JudgeRule::Action | JudgeRule::Decision => value_of(ConditionKey::Logged),
            _ => value_of(ConditionKey::CopyOf),
        };
        Self {
            target,
            is_missing: comparison.logged.is_none(),
            wrong_value,
            hook_stderr: pattern_for_any_run(&value_of(ConditionKey::Stderr)),
        }
    }
}

/// The contents of a known gap that would excuse the first cause of one finding.
#[derive(Clone, Debug)]
pub struct GapDraft {
    pub rule: JudgeRule,
    pub hop: EvidenceHop,
    /// The values that describe the situation in which the failures occurred.
    pub when: GapConditionPatterns,
    /// The values that describe what the failures looked like.
    pub excuses: GapConditionPatterns,
    /// The fields that hold the expected value in each of the events, in the order of the first
    /// event. It is `None` until a comparison has been added.
    fields_with_expected: Option<Vec<String>>,
    /// The symptoms that the draft covers.
    symptoms: Vec<FailureSymptom>,
    /// The line of the first failure.
    first_place: Option<RunFileLine>,
}

impl GapDraft {
    /// Creates a draft with no values yet. It takes the comparison's rule and its hop, which says
    /// what was compared with what, such as sent → logged.
    pub(super) fn for_comparison(comparison: &RuleComparison<'_>) -> Self {
        Self {
            rule: comparison.rule,
            hop: comparison.hop,
            when: GapConditionPatterns::new(),
            excuses: GapConditionPatterns::new(),
            fields_with_expected: None,
            symptoms: Vec::new(),
            first_place: comparison.place,
        }
    }

    /// Returns the field that holds the expected value in place of the faulty one, if one does.
    pub fn field_logged_instead(&self) -> Option<&str> {
        let fields = self.fields_with_expected.as_ref()?;
        fields.first().map(String::as_str)
    }

    /// Widens the draft to cover one more failed comparison, unless that has another cause.
    pub(super) fn add_comparison(
        &mut self,
        context: &JudgeContext<'_>,
        comparison: &RuleComparison<'_>,
    ) {
        let symptom = FailureSymptom::of(context, comparison);
        if !self.symptoms.contains(&symptom) {
            // One cause may spoil several fields of an event, such as an MCP server and its tool.
            let is_in_first_event =
                comparison.event_fields.is_some() && comparison.place == self.first_place;
            if !self.symptoms.is_empty() && !is_in_first_event {
                return;
            }
            self.symptoms.push(symptom);
        }

        let when_keys = situation_keys(comparison);
        let excuses_keys = symptom_keys(comparison);
        add_patterns(&mut self.when, &when_keys, context, comparison);
        add_patterns(&mut self.excuses, &excuses_keys, context, comparison);

        let fields = fields_holding_expected(comparison);
        match &mut self.fields_with_expected {
            Some(common_fields) => common_fields.retain(|field| fields.contains(field)),
            None => self.fields_with_expected = Some(fields),
        }
    }

    /// Widens the draft to cover one more failure of a named check, which is a check with a finding
    /// of its own, such as `uninstall.service_removed`. The draft names the scenario, because the
    /// same check passing in another scenario would not show that the fault is fixed.
    pub(super) fn add_named_check(
        &mut self,
        context: &JudgeContext<'_>,
        comparison: &RuleComparison<'_>,
    ) {
        let when_keys = [
            ConditionKey::Agent,
            ConditionKey::Scenario,
            ConditionKey::Subject,
            ConditionKey::Did,
            ConditionKey::Expected,
        ];
        let excuses_keys = [ConditionKey::Logged];
        add_patterns(&mut self.when, &when_keys, context, comparison);
        add_patterns(&mut self.excuses, &excuses_keys, context, comparison);
    }
}

/// Returns the conditions that say in which situation the failure occurs.
fn situation_keys(comparison: &RuleComparison<'_>) -> Vec<ConditionKey> {
    let mut keys = vec![
        ConditionKey::Agent,
        ConditionKey::Kind,
        ConditionKey::Record,
        ConditionKey::Tool,
        ConditionKey::Fate,
        ConditionKey::Field,
        // This identifies what is neither a prompt nor a tool call, such as "the uninstall".
        ConditionKey::Subject,
    ];
    // An event that is lost or repeated shows little of the cause, so only the set-up of the run
    // keeps the gap from excusing every such event. `Via` is the collection mode.
    if comparison.field.is_empty() {
        keys.extend([ConditionKey::Scenario, ConditionKey::Via]);
    }
    // A fault in what was sent is the agent's, and its gap must name the agent's version.
    if comparison.hop == EvidenceHop::DidToSent {
        keys.extend([ConditionKey::AgentVersion, ConditionKey::Via]);
    }
    if comparison.rule == JudgeRule::Secret {
        keys.push(ConditionKey::Sent);
    } else if comparison.source().is_none() && comparison.hop != EvidenceHop::DidToSent {
        // One command has many checks, which differ only in what they expect.
        keys.push(ConditionKey::Expected);
    }
    keys
}

/// Returns the conditions that say what the failure looks like.
fn symptom_keys(comparison: &RuleComparison<'_>) -> Vec<ConditionKey> {
    match comparison.hop {
        EvidenceHop::DidToSent => vec![ConditionKey::Sent],
        EvidenceHop::LoggedToForwarded => vec![ConditionKey::Logged, ConditionKey::Forwarded],
        EvidenceHop::SentToLogged | EvidenceHop::DidToLogged => {
            let mut keys = vec![ConditionKey::CopyOf, ConditionKey::Logged];
            let is_of_hook = comparison
                .source()
                .is_some_and(|source| source.kind.is_hook());
            if is_of_hook && comparison.field.is_empty() {
                keys.push(ConditionKey::Stderr);
            }
            keys
        }
    }
}

/// Returns the paths of the event's other fields that hold the value that the compared field lacks.
fn fields_holding_expected(comparison: &RuleComparison<'_>) -> Vec<String> {
    let expected = comparison.expected.unwrap_or_default().trim();
    let mut fields = Vec::new();
    if let Some(event) = comparison.event_fields
        && expected.len() >= MIN_RECOGNISABLE_BYTES
    {
        event.for_each_string("", &mut |path, text| {
            // A path through a list leads to no single value, so a gap cannot name it.
            if path != comparison.field && text.contains(expected) && event.get_path(path).is_some()
            {
                fields.push(path.to_owned());
            }
        });
    }
    fields
}

/// Adds a pattern for the value that each of the keys has in this comparison. A missing value
/// counts as empty. A key that already has [`MAX_VALUES_PER_CONDITION`] patterns gets no more.
fn add_patterns(
    patterns_by_name: &mut GapConditionPatterns,
    keys: &[ConditionKey],
    context: &JudgeContext<'_>,
    comparison: &RuleComparison<'_>,
) {
    for key in keys {
        let patterns = patterns_by_name.entry(key.into()).or_default();
        if patterns.len() >= MAX_VALUES_PER_CONDITION {
            continue;
        }
        let value = context.condition_value_for(comparison, key);
        let value = value.unwrap_or_default();
        let is_name = matches!(
            key,
            ConditionKey::Agent | ConditionKey::AgentVersion | ConditionKey::Scenario
        );
        let is_duration = comparison.field.ends_with("_ms") && value.parse::<f64>().is_ok();
        patterns.insert(if is_name {
            regex::escape(&value)
        } else if is_duration {
            "[0-9.]+".to_owned()
        } else {
            pattern_for_any_run(&value)
        });
    }
}

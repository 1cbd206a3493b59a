//! `never_logged`: values that the scenario plants, and of which Beacon must leave no telling part.

use std::collections::BTreeSet;

use super::beacon_output;
use super::comparison::{ComparisonSubject, RuleComparison};
use super::context::JudgeContext;
use super::key_leaks::for_each_hit;
use super::ledger::ComparisonLedger;
use super::ledger::findings::{FindingCollector, quote};
use super::wording::rule_check_name;
use crate::base::error::Result;
use crate::base::secret::{SecretFinder, SecretMatch, SecretPattern};
use crate::format::record::EvidenceHop;
use crate::format::record::did::RunFileLine;
use crate::format::record::otlp::value_to_text;
use crate::format::scenario::JudgeRule;
use crate::store::LOG;

/// How much of the text before a value shows its shape, as in `TOKEN="`.
const LEAD_BYTES: usize = 40;
/// How Beacon and the agents end a text that they have cut.
const CUT_MARKS: [&str; 2] = ["...[truncated]", "…["];
const MOST_SHAPES: usize = 20;

/// One value.
#[derive(Default)]
struct PlantedSecretState {
    subject: String,
    /// Each way in which it was sent: the text before it, and the value.
    shapes: BTreeSet<String>,
    /// The same inside the JSON that a hook was given. A hook parses that, so a clean log proves nothing of these.
    wrapped_shapes: BTreeSet<String>,
    logged: bool,
}

/// The search for a scenario's values.
pub struct PlantedSecretScanner {
    finder: SecretFinder,
    planted: Vec<PlantedSecretState>,
}

fn shape<'t>(text: &'t str, hit: &SecretMatch) -> &'t str {
    text.get(text.floor_char_boundary(hit.range.start.saturating_sub(LEAD_BYTES))..hit.range.end)
        .unwrap_or_default()
}

fn add_shape(shapes: &mut BTreeSet<String>, text: &str, hit: &SecretMatch) {
    shapes.extend((shapes.len() < MOST_SHAPES).then(|| shape(text, hit).to_owned()));
}

impl PlantedSecretScanner {
    pub fn new(case: &JudgeContext<'_>) -> Result<Self> {
        let values = &case.scenario.never_logged;
        let finder = SecretFinder::new(
            values.iter().map(|value| SecretPattern::AnyPart(value)),
            &case.scenario.non_secret_text(case.canary()),
        )?;
        let mut planted: Vec<PlantedSecretState> = values
            .iter()
            .map(|value| PlantedSecretState {
                subject: quote(value),
                ..PlantedSecretState::default()
            })
            .collect();
        for text in texts_on_their_way(case).take_while(|_| !values.is_empty()) {
            for hit in finder.find(text.as_bytes()) {
                add_shape(&mut planted[hit.secret_index].shapes, &text, &hit);
            }
        }
        for input in case
            .evidence
            .hook_calls
            .iter()
            .map(|call| &call.run.input)
            .take_while(|_| !values.is_empty())
        {
            for_each_hit(&finder, input, |_, text, hit| {
                add_shape(&mut planted[hit.secret_index].shapes, text, hit)
            });
            for hit in finder.find(input.as_bytes()) {
                add_shape(&mut planted[hit.secret_index].wrapped_shapes, input, &hit);
            }
        }
        Ok(Self { finder, planted })
    }

    pub fn scan_line(&mut self, line: usize, text: &str, ledger: &mut ComparisonLedger<'_>) {
        self.search(RunFileLine { file: LOG, line }, None, text, ledger);
    }

    /// `holder` names the output or the file that the line is from, if it is not the log.
    fn search(
        &mut self,
        place: RunFileLine,
        holder: Option<&str>,
        text: &str,
        ledger: &mut ComparisonLedger<'_>,
    ) {
        for_each_hit(&self.finder, text, |field, text, hit| {
            let planted = &mut self.planted[hit.secret_index];
            planted.logged = true;
            let logged = shape(text, hit);
            let shared_ending = |sent: &&String| {
                sent.chars()
                    .rev()
                    .zip(logged.chars().rev())
                    .take_while(|(a, b)| a == b)
                    .count()
            };
            let rest = text.get(hit.range.end..).unwrap_or_default();
            let copy_of = CUT_MARKS
                .iter()
                .any(|mark| rest.starts_with(mark))
                .then_some("the value up to a cut");
            let subject = holder.map_or(planted.subject.clone(), |holder| {
                format!("{} in {holder}", planted.subject)
            });
            let comparison = RuleComparison::new(
                JudgeRule::Secret,
                EvidenceHop::SentToLogged,
                ComparisonSubject::Named(&subject),
            );
            let comparison = RuleComparison {
                place: Some(place),
                field,
                logged: Some(logged),
                copy_of,
                ..comparison
            };
            // Shapes that end alike may each be its source, such as a text and the same one inside JSON.
            let is_excused = |sent: &String| {
                ledger.would_excuse(&RuleComparison {
                    sent: Some(sent),
                    ..comparison
                })
            };
            let sent = planted
                .shapes
                .union(&planted.wrapped_shapes)
                .max_by_key(|sent| (shared_ending(sent), is_excused(sent)));
            ledger.record(
                false,
                RuleComparison {
                    sent: sent.map(String::as_str),
                    ..comparison
                },
            );
        });
    }

    fn search_outputs_and_files(
        &mut self,
        case: &JudgeContext<'_>,
        ledger: &mut ComparisonLedger<'_>,
        findings: &mut FindingCollector,
    ) {
        for said in beacon_output::outputs_and_files(case) {
            said.text
                .lines()
                .for_each(|line| self.search(said.place, Some(&said.name), line, ledger));
            if said.file.is_some_and(|file| file.is_cut) {
                findings.warn(
                    rule_check_name(JudgeRule::Secret),
                    format!("only the start of {} was searched", said.name),
                );
            }
        }
    }

    pub fn finish(
        mut self,
        case: &JudgeContext<'_>,
        ledger: &mut ComparisonLedger<'_>,
        findings: &mut FindingCollector,
    ) {
        if !self.planted.is_empty() {
            self.search_outputs_and_files(case, ledger, findings);
        }
        for planted in self.planted.iter().filter(|planted| !planted.logged) {
            let comparison = RuleComparison::new(
                JudgeRule::Secret,
                EvidenceHop::SentToLogged,
                ComparisonSubject::Named(&planted.subject),
            );
            planted.shapes.iter().for_each(|shape| {
                _ = ledger.record(
                    true,
                    RuleComparison {
                        sent: Some(shape),
                        ..comparison
                    },
                )
            });
            if planted.shapes.is_empty() {
                let summary = format!(
                    "{} is not known to have been sent, so its absence from the log proves nothing",
                    planted.subject
                );
                findings
                    .warn(rule_check_name(JudgeRule::Secret), summary)
                    .set_why("Have the agent use the value in a command or a prompt.");
            }
        }
    }
}

/// What was sent to the collector. Without the tap, what was done is the best sign of it, with each call's input as JSON.
fn texts_on_their_way<'a>(case: &'a JudgeContext<'a>) -> Box<dyn Iterator<Item = String> + 'a> {
    if case.is_tapped() {
        let attributes = case
            .sent
            .entries
            .iter()
            .flat_map(|record| &record.attributes)
            .map(|pair| value_to_text(&pair.1));
        return Box::new(attributes);
    }
    let prompts = case
        .did
        .prompts
        .iter()
        .filter_map(|prompt| prompt.text.clone());
    Box::new(prompts.chain(case.did.calls.iter().map(|call| call.input.to_string())))
}

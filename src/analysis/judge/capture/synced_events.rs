//! Checks the events that Beacon read from the agent's session files, which it calls a *sync*.
//!
//! Each must be true of something that the agent did, and no two may report the same thing. What a
//! hook or the collector has logged, a sync may report again or leave out. After a sync, every
//! prompt and call must be in the log by one route or another.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::actions::possible_meanings;
use super::event_recorder::{EventRecorder, MatchedEventNotes};
use super::expected_event::record_presence;
use super::field_checks::check_event_fields;
use super::field_expectation::EventWithSource;
use super::matching::SourceSlot;
use super::sync_steps::SyncSteps;
use super::synced_sources::{SyncedSources, logged_amount, session_source};
use super::uncached_input::COUNT_WITH_CACHE;
use crate::analysis::judge::comparison::RuleComparison;
use crate::analysis::judge::context::JudgeContext;
use crate::analysis::judge::event_source::EventSource;
use crate::analysis::judge::ledger::ComparisonLedger;
use crate::analysis::judge::repair::LogRepair;
use crate::format::record::did::RunFileLine;
use crate::format::record::logged::LoggedEvent;
use crate::format::record::usage::{format_amount, is_same_amount};
use crate::format::record::{
    CallOutcome, EvidenceHop, ModelUsage, ReportedEventKind as Kind, UsageMeasure,
};
use crate::format::scenario::JudgeRule;
use crate::format::scenario::mapping::{ActionMeaning, BeaconBehaviour};
use crate::store::LOG;

/// The kinds for which it is a convention whether a sync reports them at all.
const REPORTABLE_KINDS: [Kind; 7] = [
    Kind::HookStart,
    Kind::HookPrompt,
    Kind::HookBefore,
    Kind::HookAfter,
    Kind::HookWords,
    Kind::HookThought,
    Kind::HookTurn,
];

/// Identifies something that several routes may report.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum ReportedThing<'a> {
    SessionStart { id: &'a str },
    Prompt { index: usize },
    Call { number: usize },
    Answer { text: &'a str },
}

impl<'a> ReportedThing<'a> {
    fn from_source(source: &EventSource<'a>) -> Option<Self> {
        if let Some(call) = source.call {
            return Some(Self::Call {
                number: call.number,
            });
        }
        if let Some((index, _)) = source.prompt {
            return Some(Self::Prompt { index });
        }
        let id = source.session?;
        matches!(source.kind, Kind::Start | Kind::HookStart).then_some(Self::SessionStart { id })
    }
}

/// Checks the synced events of one log.
pub struct SyncedEventChecker<'a> {
    context: &'a JudgeContext<'a>,
    pub steps: SyncSteps,
    /// What a sync may report. It is `None` until that is needed, which in most runs is never.
    sources: Option<SyncedSources<'a>>,
    pub notes: MatchedEventNotes,
    /// The lines on which the hooks and the collector reported each thing.
    other_lines: HashMap<ReportedThing<'a>, Vec<usize>>,
    /// The sum of the synced token counts of each session, for an agent that gives only a total.
    summed_usage: BTreeMap<String, ModelUsage>,
}

impl<'a> SyncedEventChecker<'a> {
    pub fn new(context: &'a JudgeContext<'a>) -> Self {
        let steps = SyncSteps::new(context);
        Self {
            context,
            sources: steps.has_synced.then(|| SyncedSources::new(context)),
            steps,
            notes: MatchedEventNotes::default(),
            other_lines: HashMap::new(),
            summed_usage: BTreeMap::new(),
        }
    }

    pub fn slots(&self) -> &[SourceSlot<'a>] {
        self.sources.as_ref().map_or(&[], |sources| &sources.slots)
    }

    /// Checks one synced event against the thing that it reports.
    pub fn observe_event(
        &mut self,
        line: usize,
        event: &LoggedEvent<'_>,
        ledger: &mut ComparisonLedger<'_>,
    ) {
        let context = self.context;
        if is_of_planted_session(context, event) {
            let fields = "every field of the sessions that `setup` wrote".to_owned();
            self.notes.unchecked_fields.insert(fields);
            return;
        }
        if event.is_populated("gen_ai.usage") && has_only_total_usage(context, event.session()) {
            self.add_to_summed_usage(line, event, ledger);
            return;
        }

        let sources = self
            .sources
            .get_or_insert_with(|| SyncedSources::new(context));
        match sources.assign(line, event) {
            Some(slot) => {
                EventRecorder::new(context, ledger, &mut self.notes)
                    .record_event(slot, line, event);
            }
            None => record_invented(line, event, ledger),
        }
    }

    /// Notes an event of a hook or the collector, if it has an answer that a sync may repeat.
    pub fn observe_other_event(&mut self, line: usize, event: &LoggedEvent<'_>) {
        let Some(sources) = &self.sources else {
            return;
        };
        if !possible_meanings(self.context.mappings, event.action())
            .contains(&ActionMeaning::Answer)
        {
            return;
        }
        for index in sources.find_quoted_answers(event) {
            if let Some(text) = sources.texts[index] {
                let answer = ReportedThing::Answer { text };
                self.other_lines.entry(answer).or_default().push(line);
            }
        }
    }

    /// Adds an event's token counts to its session's sum, and checks its other facts.
    fn add_to_summed_usage(
        &mut self,
        line: usize,
        event: &LoggedEvent<'_>,
        ledger: &mut ComparisonLedger<'_>,
    ) {
        let usage = ModelUsage::from_fn(|measure| logged_amount(event, measure));
        let sum = self
            .summed_usage
            .entry(event.session().to_owned())
            .or_default();
        *sum = [*sum, usage].into_iter().sum();

        let source = session_source(Kind::HookTurn, event.session());
        let results = check_event_fields(EventWithSource::new(self.context, &source, event));
        for field in results.fields {
            if field.is_false() && field.rule != JudgeRule::Usage {
                ledger.record(false, field.to_comparison(&source, event, line));
            }
        }
    }

    /// Runs the checks that need the whole log. `other_slots` are those of the hooks and the
    /// collector.
    pub fn finish(
        &mut self,
        other_slots: [&[SourceSlot<'a>]; 2],
        ledger: &mut ComparisonLedger<'_>,
    ) {
        self.check_summed_usage(ledger);
        let Some(sources) = &self.sources else {
            return;
        };

        let mut reported_calls = BTreeSet::new();
        for slot in other_slots
            .into_iter()
            .flatten()
            .filter(|slot| slot.is_logged())
        {
            if let Some(thing) = ReportedThing::from_source(&slot.source) {
                self.other_lines
                    .entry(thing)
                    .or_default()
                    .extend(&slot.logged_lines);
            }
            // That a call was allowed or began does not say that it ran.
            let is_end = matches!(
                slot.source.kind,
                Kind::Result | Kind::Repeat | Kind::HookAfter
            );
            if let Some(call) = slot.source.call
                && (is_end || !matches!(call.outcome, CallOutcome::Succeeded | CallOutcome::Failed))
            {
                reported_calls.insert(call.number);
            }
        }

        self.note_duplicates(sources, ledger);
        if self.steps.has_synced && !self.context.was_killed() {
            self.check_prompts_are_logged(sources, ledger);
            self.check_calls_are_logged(sources, &reported_calls, ledger);
            self.check_reported_kinds(sources, ledger);
        }
    }

    /// Tells the ledger which synced events repeat another route's, so that a scenario's
    /// expectations count each thing once.
    fn note_duplicates(&self, sources: &SyncedSources<'a>, ledger: &mut ComparisonLedger<'_>) {
        for (slot, text) in sources.slots.iter().zip(&sources.texts) {
            let thing = match text {
                Some(text) if slot.source.kind == Kind::HookWords => {
                    Some(ReportedThing::Answer { text })
                }
                _ => ReportedThing::from_source(&slot.source),
            };
            if let Some(&line) = slot.logged_lines.first()
                && let Some(other_lines) = thing.and_then(|thing| self.other_lines.get(&thing))
            {
                let pairs = other_lines.iter().map(|other_line| [line, *other_line]);
                ledger.duplicate_line_pairs.extend(pairs);
            }
        }
    }

    fn check_prompts_are_logged(
        &self,
        sources: &SyncedSources<'a>,
        ledger: &mut ComparisonLedger<'_>,
    ) {
        for slot in &sources.slots {
            if let Some((index, prompt)) = slot.source.prompt
                && !prompt.is_reporting_optional()
            {
                let has_other_report = self
                    .other_lines
                    .contains_key(&ReportedThing::Prompt { index });
                let comparison = RuleComparison {
                    place: prompt.location,
                    did: prompt.text.as_deref(),
                    ..RuleComparison::for_source(JudgeRule::Present, slot.source)
                };
                record_presence(
                    self.context,
                    slot.is_logged() || has_other_report,
                    comparison,
                    ledger,
                );
            }
        }
    }

    /// `reported_calls` has the numbers of the calls that a hook or the collector has logged.
    fn check_calls_are_logged(
        &self,
        sources: &SyncedSources<'a>,
        reported_calls: &BTreeSet<usize>,
        ledger: &mut ComparisonLedger<'_>,
    ) {
        for call in &self.context.did.calls {
            if matches!(call.outcome, CallOutcome::Refused | CallOutcome::Unfinished) {
                continue;
            }
            let is_logged = sources.has_reported(call) || reported_calls.contains(&call.number);
            let comparison = RuleComparison {
                place: Some(call.location),
                did: Some(&call.subject),
                ..RuleComparison::for_source(JudgeRule::Present, sources.call_end(call))
            };
            record_presence(self.context, is_logged, comparison, ledger);
        }
    }

    /// Checks that the mappings allow for each kind of thing that the sync leaves out altogether.
    fn check_reported_kinds(&self, sources: &SyncedSources<'a>, ledger: &mut ComparisonLedger<'_>) {
        for kind in REPORTABLE_KINDS {
            let mut slots = sources
                .slots
                .iter()
                .filter(|slot| slot.source.kind == kind)
                .peekable();
            if slots.peek().is_none() {
                continue;
            }
            let is_reported = slots.any(SourceSlot::is_logged)
                || (kind == Kind::HookTurn && !self.summed_usage.is_empty());
            // Beacon may drop a copy in one run and keep it in another, so no mapping can require
            // that a kind is left out.
            if is_reported {
                continue;
            }
            let words = BTreeSet::from(["no event of this kind".to_owned()]);
            let comparison =
                RuleComparison::for_source(JudgeRule::Present, session_source(kind, ""));
            ledger.check_behaviour(BeaconBehaviour::SyncOmission, &words, comparison);
        }
    }

    /// Checks that the summed counts are the totals that the agent gave.
    fn check_summed_usage(&mut self, ledger: &mut ComparisonLedger<'_>) {
        for (session, sum) in &self.summed_usage {
            let counted = self.context.did.session_usage(session).unwrap_or_default();
            let total = self.context.telemetry_profile().disjoint_usage(counted);
            for &measure in UsageMeasure::ALL {
                let logged = sum.get(measure).unwrap_or_default();
                let Some(did) = total.get(measure) else {
                    if logged != 0.0 {
                        self.notes
                            .unchecked_fields
                            .insert(measure.log_field().to_owned());
                    }
                    continue;
                };
                let includes_cache = measure == UsageMeasure::Input
                    && is_same_amount(did + total.cached_tokens(), logged);
                let did_text = format_amount(did);
                let logged_text = format_amount(logged);
                let source = session_source(Kind::HookTurn, session);
                let comparison = RuleComparison {
                    field: measure.log_field(),
                    did: Some(&did_text),
                    logged: Some(&logged_text),
                    copy_of: includes_cache.then_some(COUNT_WITH_CACHE),
                    ..RuleComparison::for_source(JudgeRule::Usage, source)
                };
                ledger.record(is_same_amount(did, logged), comparison);
            }
        }
    }
}

/// Whether an event is of a session that did not take place in this run, and whose file the
/// scenario's `setup` wrote.
fn is_of_planted_session(context: &JudgeContext<'_>, event: &LoggedEvent<'_>) -> bool {
    let session = event.session();
    let setup = context.scenario.setup.as_deref().unwrap_or_default();
    !session.is_empty() && !context.did.sessions.contains_key(session) && setup.contains(session)
}

/// Whether the session took place, and the agent did not say what each of its turns used.
fn has_only_total_usage(context: &JudgeContext<'_>, session: &str) -> bool {
    let mut turns = context.did.turns.iter();
    context.did.sessions.contains_key(session) && turns.all(|turn| turn.usage.total_tokens() == 0)
}

fn record_invented(line: usize, event: &LoggedEvent<'_>, ledger: &mut ComparisonLedger<'_>) {
    let description = format!("{} {}", event.action(), event.key_field());
    let subject = format!("{} from the session files", event.action());
    let comparison = RuleComparison {
        place: Some(RunFileLine { file: LOG, line }),
        logged: Some(description.trim_end()),
        ..RuleComparison::for_named(JudgeRule::Invented, EvidenceHop::DidToLogged, &subject)
    };
    let outcome = ledger.record(false, comparison);
    ledger.add_repair(&outcome, || LogRepair::RemoveLine { line });
}

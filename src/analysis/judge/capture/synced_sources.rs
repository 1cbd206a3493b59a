//! Lists what a sync could truthfully read from the agent's session files, and finds the one thing
//! that a synced event reports. Each such *source* has a *slot*, which collects its log lines.
//!
//! The sources come from what the agent did. They have the kinds that a hook has for the same
//! steps, and differ in their route.

use std::collections::HashSet;

use jiff::{SignedDuration, Timestamp};

use super::actions::{is_true_action, possible_meanings, specific_meaning};
use super::field_checks::check_event_fields;
use super::field_expectation::EventWithSource;
use super::matching::SourceSlot;
use super::time_windows::{CLOCK_SLACK, agent_activity_window};
use crate::analysis::judge::context::JudgeContext;
use crate::analysis::judge::event_source::{EventSource, SourceRoute, TimeWindow};
use crate::format::record::did::{DidAnswer, DidCall};
use crate::format::record::json::BorrowedJson;
use crate::format::record::logged::LoggedEvent;
use crate::format::record::{CallOutcome, ReportedEventKind as Kind, UsageMeasure};
use crate::format::scenario::mapping::ActionMeaning;

/// How far the time of a step in the session files may be from its time in the agent's output.
const TIME_SLACK: SignedDuration = SignedDuration::from_secs(2);

/// The most slots whose fields one event is compared with.
const MAX_CANDIDATES: usize = 32;

/// Each call has two slots, for its start and its end. They come before all others.
const SLOTS_PER_CALL: usize = 2;

/// An event with any of these fields is about a tool call.
const CALL_FIELDS: [&str; 5] = ["tool", "gen_ai.tool", "command", "file", "mcp"];

/// The kinds that are about a session as a whole.
const SESSION_KINDS: [Kind; 4] = [
    Kind::HookStatus,
    Kind::HookStart,
    Kind::HookEnd,
    Kind::HookError,
];

/// The slots of everything that a sync may report.
pub struct SyncedSources<'a> {
    context: &'a JudgeContext<'a>,
    pub slots: Vec<SourceSlot<'a>>,
    /// For each slot, the text that its event must quote, if it is a prompt, answer or thought.
    pub texts: Vec<Option<&'a str>>,
    /// The numbers of the calls that some event has called MCP calls.
    named_mcp_calls: HashSet<usize>,
    /// The period in which the whole session took place, or `None` if that is not known.
    run_window: Option<TimeWindow>,
}

impl<'a> SyncedSources<'a> {
    pub fn new(context: &'a JudgeContext<'a>) -> Self {
        let mut sources = Self {
            context,
            slots: Vec::new(),
            texts: Vec::new(),
            named_mcp_calls: HashSet::new(),
            run_window: agent_activity_window(context).map(|window| window.widened(CLOCK_SLACK)),
        };
        sources.add_calls();
        sources.add_prompts();
        sources.add_model_texts(Kind::HookWords, &context.did.answers);
        sources.add_model_texts(Kind::HookThought, &context.did.thoughts);
        sources.add_turns();
        sources.add_sessions();
        sources
    }

    fn add(&mut self, source: EventSource<'a>, text: Option<&'a str>) {
        let source = EventSource {
            route: SourceRoute::Sync,
            window: source.window.or(self.run_window),
            ..source
        };
        self.slots.push(SourceSlot::new(source, false));
        self.texts.push(text);
    }

    /// Returns the period between two times. A missing time stands for that end of the run.
    fn window_between(&self, from: Option<Timestamp>, to: Option<Timestamp>) -> Option<TimeWindow> {
        let run_window = self.run_window?;
        let window = TimeWindow {
            from: from.unwrap_or(run_window.from),
            to: to.unwrap_or(run_window.to),
        };
        Some(window.widened(TIME_SLACK))
    }

    /// Returns the period from `time` to the next turn of the model.
    fn window_until_next_turn(
        &self,
        session: &str,
        subagent: Option<&str>,
        time: Option<Timestamp>,
    ) -> Option<TimeWindow> {
        let next_turn_time = self
            .context
            .did
            .next_turn_time(session, subagent, Some(time?));
        self.window_between(time, next_turn_time)
    }

    fn add_calls(&mut self) {
        let did = self.context.did;
        for call in &did.calls {
            let turn = call.turn_index.map(|index| &did.turns[index]);
            let window = turn.and_then(|turn| self.window_between(turn.time, turn.calls_ended_at));
            for kind in [Kind::HookBefore, Kind::HookAfter] {
                self.add(
                    EventSource {
                        window,
                        ..EventSource::from_call(kind, call)
                    },
                    None,
                );
            }
        }
    }

    fn add_prompts(&mut self) {
        let did = self.context.did;
        for (index, prompt) in did.prompts.iter().enumerate() {
            // A prompt that the agent gave to itself may have waited for several turns.
            let window = if prompt.is_reporting_optional() {
                None
            } else {
                self.window_until_next_turn(&prompt.session, None, prompt.time)
            };
            let source = EventSource {
                prompt: Some((index, prompt)),
                window,
                ..session_source(Kind::HookPrompt, &prompt.session)
            };
            self.add(source, prompt.text.as_deref());
        }

        // A subagent's session file begins with the prompt that it was given.
        for call in &did.calls {
            if let Some(prompt) = call.subagent_prompt() {
                self.add(
                    session_source(Kind::HookPrompt, &call.session),
                    Some(prompt),
                );
            }
        }
    }

    fn add_model_texts(&mut self, kind: Kind, blocks: &'a [DidAnswer]) {
        for block in blocks {
            self.add(session_source(kind, &block.session), Some(&block.text));
        }
    }

    fn add_turns(&mut self) {
        for turn in &self.context.did.turns {
            let subagent = turn.subagent.as_deref();
            let source = EventSource {
                turn: Some(turn),
                window: self.window_until_next_turn(&turn.session, subagent, turn.time),
                ..session_source(Kind::HookTurn, &turn.session)
            };
            self.add(source, None);
        }
    }

    /// Adds a start and an end for each process and each subagent, since either may have a session
    /// file of its own. How often the status changed is not known, so each turn allows one change.
    fn add_sessions(&mut self) {
        let did = self.context.did;
        let has_failed = did
            .final_report
            .as_ref()
            .is_some_and(|report| report.failed == Some(true));
        for (id, session) in &did.sessions {
            let prompts = did.prompts.iter().filter(|prompt| prompt.session == *id);
            let process_count = prompts.filter(|prompt| prompt.is_first_in_process).count();
            let file_count = process_count.max(1) + session.subagents.len();
            let turn_count = did.turns.iter().filter(|turn| turn.session == *id).count();
            for kind in SESSION_KINDS {
                let count = match kind {
                    Kind::HookStatus => file_count + turn_count,
                    Kind::HookError => usize::from(has_failed),
                    _ => file_count,
                };
                for _ in 0..count {
                    self.add(session_source(kind, id), None);
                }
            }
        }
    }

    /// Adds the event on this line to the slot that it reports, and returns that slot. Returns
    /// `None` if the event reports nothing that happened.
    pub fn assign(&mut self, line: usize, event: &LoggedEvent<'_>) -> Option<&SourceSlot<'a>> {
        let candidates = self.find_candidates(event);
        let index = self.choose_best_slot(candidates, event)?;
        let meaning = self.context.mappings.meaning_of(event.action());
        let slot = &mut self.slots[index];
        slot.logged_lines.push(line);
        if meaning == Some(ActionMeaning::Mcp) {
            self.named_mcp_calls
                .extend(slot.source.call.map(|call| call.number));
        }
        Some(slot)
    }

    /// Returns the indexes of the slots that the event may report, going by its content.
    fn find_candidates(&self, event: &LoggedEvent<'_>) -> Vec<usize> {
        let meanings = possible_meanings(self.context.mappings, event.action());
        if CALL_FIELDS.iter().any(|path| event.is_populated(path)) {
            self.find_call_slots(event)
        } else if meanings.contains(&ActionMeaning::Prompt) {
            let quoted = self.find_quoted_slots(Kind::HookPrompt, event.get_path("prompt.text"));
            if quoted.is_empty() {
                self.find_slots(|source| source.prompt.is_some())
            } else {
                quoted
            }
        } else if event.is_populated("gen_ai.usage") {
            self.find_turn_slots(event)
        } else if meanings.contains(&ActionMeaning::Answer) {
            self.find_quoted_answers(event)
        } else if meanings.contains(&ActionMeaning::Thought) {
            self.find_quoted_slots(Kind::HookThought, Some(&event.fields))
        } else {
            self.find_slots(|source| {
                SESSION_KINDS.contains(&source.kind)
                    && source.session == Some(event.session())
                    && is_true_action(EventWithSource::new(self.context, source, event))
            })
        }
    }

    fn find_slots(&self, is_wanted: impl Fn(&EventSource<'a>) -> bool) -> Vec<usize> {
        let indexes = 0..self.slots.len();
        indexes
            .filter(|index| is_wanted(&self.slots[*index].source))
            .collect()
    }

    /// Returns the indexes of the slots of the answers that the event quotes.
    pub fn find_quoted_answers(&self, event: &LoggedEvent<'_>) -> Vec<usize> {
        let mut indexes = self.find_quoted_slots(Kind::HookWords, Some(&event.fields));
        indexes.extend(self.find_quoted_slots(Kind::HookWords, Some(event.raw())));
        indexes
    }

    /// Returns the indexes of the slots of this kind whose text is somewhere in a logged value.
    fn find_quoted_slots(&self, kind: Kind, logged: Option<&BorrowedJson<'_>>) -> Vec<usize> {
        let mut logged_texts = Vec::new();
        if let Some(logged) = logged {
            logged.for_each_string("", &mut |_, text| logged_texts.push(text.to_owned()));
        }
        let comparer = self.context.text_comparer();
        let mut indexes = self.find_slots(|source| source.kind == kind);
        indexes.retain(|index| {
            self.texts[*index]
                .is_some_and(|text| logged_texts.iter().any(|copy| comparer.is_copy(text, copy)))
        });
        indexes
    }

    /// Returns the turns with the event's number of output tokens, or all if none has it.
    fn find_turn_slots(&self, event: &LoggedEvent<'_>) -> Vec<usize> {
        let logged_output = logged_amount(event, UsageMeasure::Output);
        let same_output = self.find_slots(|source| {
            source.turn.is_some() && source.usage().get(UsageMeasure::Output) == logged_output
        });
        if same_output.is_empty() {
            self.find_slots(|source| source.turn.is_some())
        } else {
            same_output
        }
    }

    /// Finds the event's call by its id. Without one, it may be any call with the same command or
    /// path, or else any call at all.
    fn find_call_slots(&self, event: &LoggedEvent<'_>) -> Vec<usize> {
        let did = self.context.did;
        let id = event.text("gen_ai.tool.call.id");
        let mut calls: Vec<&DidCall> = Vec::new();
        if id.is_empty() {
            let has_same_target =
                |call: &&DidCall| call.tool.command_or_path() == Some(event.key_field());
            calls.extend(did.calls.iter().filter(has_same_target));
            if calls.is_empty() {
                calls.extend(&did.calls);
            }
        } else {
            calls.extend(did.call_index(id).map(|index| &did.calls[index]));
        }

        let slot_index =
            |call: &DidCall| start_slot_index(call) + usize::from(!self.is_start_of(call, event));
        calls.into_iter().map(slot_index).collect()
    }

    /// Whether an event about a call reports its start and not its end. Either of the two may be
    /// the one that says that it is an MCP call.
    fn is_start_of(&self, call: &DidCall, event: &LoggedEvent<'_>) -> bool {
        if event.is_populated("gen_ai.tool.call.result") || event.is_populated("error") {
            return false;
        }
        match self.context.mappings.meaning_of(event.action()) {
            Some(ActionMeaning::Call) => true,
            Some(ActionMeaning::Mcp) => {
                !self.slots[start_slot_index(call)].is_logged()
                    || self.named_mcp_calls.contains(&call.number)
            }
            _ => false,
        }
    }

    /// Returns the slot of which the event says the fewest false things, and of those an empty
    /// one. An event that is false of a slot which already has its event reports something else.
    fn choose_best_slot(
        &self,
        mut candidates: Vec<usize>,
        event: &LoggedEvent<'_>,
    ) -> Option<usize> {
        candidates.sort_by_key(|index| self.slots[*index].is_logged());
        let mut best_index = None;
        let mut fewest_false_fields = usize::MAX;
        for index in candidates.into_iter().take(MAX_CANDIDATES) {
            let slot = &self.slots[index];
            let results =
                check_event_fields(EventWithSource::new(self.context, &slot.source, event));
            let false_fields = results
                .fields
                .iter()
                .filter(|field| field.is_false())
                .count();
            if false_fields == 0 {
                return Some(index);
            }
            if !slot.is_logged() && false_fields < fewest_false_fields {
                fewest_false_fields = false_fields;
                best_index = Some(index);
            }
        }
        best_index
    }

    /// Returns the source for the end of a call.
    pub fn call_end(&self, call: &DidCall) -> EventSource<'a> {
        self.slots[start_slot_index(call) + 1].source
    }

    /// Whether the synced events say what a call was, and whether it failed.
    pub fn has_reported(&self, call: &DidCall) -> bool {
        let has_start = self.slots[start_slot_index(call)].is_logged();
        let has_end = self.slots[start_slot_index(call) + 1].is_logged();
        match (call.outcome, specific_meaning(call.tool.kind)) {
            (CallOutcome::Succeeded, Some(ActionMeaning::Mcp)) => {
                self.named_mcp_calls.contains(&call.number)
            }
            (CallOutcome::Succeeded, Some(_)) | (CallOutcome::Failed, _) => has_end,
            _ => has_start || has_end,
        }
    }
}

/// Returns the index of the slot for the start of a call. The next slot is for its end.
fn start_slot_index(call: &DidCall) -> usize {
    // Calls are numbered from 1.
    (call.number - 1) * SLOTS_PER_CALL
}

/// Returns a source of this kind about which only its session is known.
pub fn session_source(kind: Kind, session: &str) -> EventSource<'_> {
    EventSource {
        route: SourceRoute::Sync,
        session: Some(session),
        ..EventSource::from_kind(kind)
    }
}

/// Returns how much of a measure an event counts, if it has that field.
pub fn logged_amount(event: &LoggedEvent<'_>, measure: UsageMeasure) -> Option<f64> {
    event.get_path(measure.log_field())?.as_f64()
}

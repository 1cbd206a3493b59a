//! Did, sent, logged: joining the transcript, the recorded OTLP and Beacon's log.

mod actions;
mod faithful;
mod hooks;
mod logged;
mod metrics;
mod milestones;
mod pair;
mod secrets;
mod sent;
mod telemetry;

use std::collections::{BTreeMap, HashMap};

pub use secrets::Secrets;

use self::faithful::Fidelity;
use self::hooks::Hooks;
use self::logged::Logged;
use self::metrics::Metrics;
use self::pair::Pair;
use self::sent::{Record, Sent};
use super::did::Did;
use super::examine::Case;
use super::findings::Findings;
use super::ledger::{Ledger, Trial};
use super::survey::bump;
use super::timeline::{Cell, Timeline};
use crate::event::json::Json;
use crate::event::log::{Channel, Event};
use crate::problem::Result;
use crate::scenario::Rule;
use crate::store::meta::{Observed, TapState};
use crate::store::{LOG, OTLP, TRANSCRIPT};
use crate::text::excerpt;

const CHECK: &str = "capture.checked";
/// How many records an event with no key is tried against.
const LOOKAHEAD: usize = 64;

/// Where the rules write: the ledger for the verdict, and the timeline for people.
pub struct Books<'a, 'g> {
    pub ledger: &'a mut Ledger<'g>,
    pub timeline: &'a mut Timeline,
}

impl Books<'_, '_> {
    /// Records a comparison about one stage, such as `tool_result`, of a row.
    fn record(&mut self, row: Option<usize>, stage: &str, kept: bool, trial: Trial<'_>) {
        let ruling = self.ledger.record(kept, trial);
        if let Some(row) = row {
            self.timeline.rows[row].mark(stage, &trial, ruling);
        }
    }
}

pub struct Capture<'a> {
    case: &'a Case<'a>,
    did: &'a Did,
    fidelity: Fidelity<'a>,
    sent: Sent,
    /// For each sent record, how many events it became.
    copies: Vec<usize>,
    /// For each export, the furthest record that has been logged.
    furthest: HashMap<usize, usize>,
    /// Events that lost `raw`, and with it their key. They are joined last, to what is left.
    keyless: Vec<Logged>,
    exported_events: usize,
    metrics: Metrics,
    hooks: Hooks,
}

impl<'a> Capture<'a> {
    /// `None`, with a warning, for a run that lacks the data.
    pub fn begin(
        case: &'a Case<'a>,
        did: &'a Did,
        timeline: &mut Timeline,
        findings: &mut Findings,
    ) -> Result<Option<Self>> {
        let sent = match (case.meta.tap, case.otlp.exists()) {
            (Some(TapState::Off), _) => Err("the tap was off"),
            (_, true) => Ok(Sent::read(&case.otlp)?),
            // The runner saves no file when the tap saw nothing.
            (Some(TapState::On), false) => Ok(Sent::default()),
            (None, false) => Err("the run has no record of what was sent"),
        };
        let mut sent = sent.map_err(|cause| not_compared(cause, timeline, findings)).ok();
        lay_out(did, sent.as_mut().map_or(&mut [], |sent| &mut sent.records), timeline);
        Ok(sent.map(|sent| Self {
            case,
            did,
            fidelity: Fidelity {
                canary: case.meta.canary.as_deref().unwrap_or_default(),
                planted: &case.scenario.never_logged,
            },
            copies: vec![0; sent.records.len()],
            furthest: HashMap::new(),
            keyless: Vec::new(),
            exported_events: 0,
            metrics: Metrics::default(),
            hooks: Hooks::new(case, did, &sent),
            sent,
        }))
    }

    /// Whether everything that was sent is in the record, so that an event without a source is invented.
    fn tap_is_whole(&self) -> bool {
        self.case.meta.tap_error.is_none()
    }

    pub fn event(&mut self, line: usize, event: &Event<'_>, books: &mut Books<'_, '_>) {
        let logged = Logged::of(line, event);
        let channel = event.channel();
        self.sent.unpromoted.promoted(|field| event.has(field));
        self.exported_events += usize::from(channel != Channel::Direct);
        match channel {
            Channel::Direct => self.hooks.event(&logged, self.did, &self.sent, &self.fidelity, books),
            _ if self.sent.is_empty() => {}
            Channel::Metrics => self.metrics.event(&logged, &self.sent, self.tap_is_whole(), books.ledger),
            Channel::Logs => {
                let Some(sequence) = event.at("raw.attributes.event.sequence").map(Json::plain) else {
                    return self.keyless.push(logged);
                };
                let sessions = [event.text("raw.attributes.session.id"), event.session()];
                match sessions.iter().find_map(|session| self.sent.find(session, &sequence)) {
                    Some(index) => {
                        self.check_order(index, line, books);
                        self.join(index, &logged, books);
                    }
                    None => self.invented(&logged, books.ledger),
                }
            }
        }
    }

    fn pair<'p>(&'p self, index: usize, logged: &'p Logged) -> Pair<'p> {
        let record = &self.sent.records[index];
        Pair { record, call: record.call.map(|call| &self.did.calls[call]), logged, fidelity: &self.fidelity }
    }

    /// Exports may overtake one another, so only the order within one is judged.
    fn check_order(&mut self, index: usize, line: usize, books: &mut Books<'_, '_>) {
        let record = &self.sent.records[index];
        let furthest = self.furthest.entry(record.line).or_insert(index);
        let overtaker = &self.sent.records[*furthest].subject;
        let kept = index >= *furthest || self.copies[index] > 0;
        *furthest = index.max(*furthest);
        let (sent, logged) = (format!("before {overtaker}"), format!("after {overtaker}"));
        let trial =
            Trial { place: Some((LOG, line)), sent: Some(&sent), logged: Some(&logged), ..record.trial(Rule::Order) };
        books.record(record.row, &record.name, kept, trial);
    }

    fn join(&mut self, index: usize, logged: &Logged, books: &mut Books<'_, '_>) {
        self.copies[index] += 1;
        let record = &self.sent.records[index];
        if let Some(row) = record.row {
            books.timeline.rows[row].logged.push(logged.cell(""));
        }
        let times = [record.times_sent, self.copies[index]].map(|n| crate::text::count(n, "time"));
        let once = Trial {
            place: Some((LOG, logged.line)),
            sent: Some(&times[0]),
            logged: Some(&times[1]),
            ..record.trial(Rule::Once)
        };
        books.record(record.row, &record.name, self.copies[index] <= record.times_sent, once);
        if self.copies[index] == 1 {
            self.pair(index, logged).compare(&mut |kept, trial| books.record(record.row, &record.name, kept, trial));
        }
    }

    fn invented(&self, logged: &Logged, ledger: &mut Ledger<'_>) {
        if self.tap_is_whole() {
            logged.invented(ledger);
        }
    }

    /// Joins each to the record of its kind that it resembles most, among those still without an event.
    fn join_keyless(&mut self, books: &mut Books<'_, '_>) {
        let mut open: BTreeMap<String, Vec<usize>> = BTreeMap::new();
        for (index, record) in self.sent.records.iter().enumerate().rev().filter(|(index, _)| self.copies[*index] == 0)
        {
            open.entry(format!("claude_code.{}", record.name)).or_default().push(index);
        }
        for logged in std::mem::take(&mut self.keyless) {
            let faults = |index: usize| {
                let mut faults = 0;
                self.pair(index, &logged).compare(&mut |kept, _| faults += usize::from(!kept));
                faults
            };
            let nearest = open.get_mut(logged.text("message")).and_then(|candidates| {
                let best = (0..candidates.len()).rev().take(LOOKAHEAD).min_by_key(|at| faults(candidates[*at]))?;
                Some(candidates.remove(best))
            });
            match nearest {
                Some(index) => self.join(index, &logged, books),
                None => self.invented(&logged, books.ledger),
            }
        }
    }

    /// Judges what only the whole log can show. Returns what was sent, by action, if the rules ran.
    pub fn finish(mut self, books: &mut Books<'_, '_>, findings: &mut Findings) -> Option<BTreeMap<String, u64>> {
        let meta = &self.case.meta;
        let cause = meta.tap_error.as_deref().map(|error| excerpt(error, 300));
        if self.sent.is_empty() && (self.exported_events > 0 || cause.is_some()) {
            not_compared(cause.as_deref().unwrap_or("the tap saw none of what was logged"), books.timeline, findings);
            return None;
        }
        if cause.is_some() {
            findings
                .warn(CHECK, "the tap may have missed something, so invented and unsent events were not sought")
                .notes(cause);
        }
        self.join_keyless(books);
        // A session that was killed loses what it had not flushed, through no fault of Beacon's.
        if meta.timed_out != Observed::Yes {
            self.check_presence(books);
            self.metrics.finish(self.did, &self.sent, self.tap_is_whole(), books.ledger);
            if !self.did.is_whole() {
                let flaw =
                    self.did.damaged_line.map_or(" is incomplete".to_owned(), |line| format!(":{line} is damaged"));
                findings
                    .warn(CHECK, format!("{TRANSCRIPT}{flaw}, so what was done was not compared with what was sent"));
            } else if self.tap_is_whole() {
                telemetry::check(meta, self.did, &self.sent, books, findings);
            }
            self.hooks.finish(self.did, &self.sent, &self.copies, self.tap_is_whole(), books);
        }
        if !self.sent.is_empty() {
            books.ledger.record(true, Trial::of(Rule::Invented));
            self.sent.unpromoted.report(findings);
        }
        let mut histogram = self.sent.metric_histogram();
        self.sent.records.iter().for_each(|record| bump(&mut histogram, actions::usual(record)));
        Some(histogram)
    }

    fn check_presence(&self, books: &mut Books<'_, '_>) {
        let records = || self.sent.records.iter().zip(&self.copies);
        // A Beacon that drops the OTLP copy of what a hook has logged does so for all of them, and logs the rest.
        let deduplicates = records().all(|(record, copies)| self.hooks.has_twin_of(record) == (*copies == 0));
        for (record, copies) in records() {
            let trial =
                Trial { place: Some((OTLP, record.line)), sent: Some(&record.detail), ..record.trial(Rule::Present) };
            let did = record.call.map(|call| self.did.calls[call].subject.as_str());
            books.record(record.row, &record.name, *copies > 0 || deduplicates, Trial { did, ..trial });
        }
    }
}

fn not_compared(cause: &str, timeline: &mut Timeline, findings: &mut Findings) {
    let summary = format!("did, sent and logged were not compared: {cause}");
    findings.warn(CHECK, &summary);
    timeline.note = Some(summary);
}

/// Gives each call, then each prompt, a row, and ties the sent records to them. A call's row has the call's index.
fn lay_out(did: &Did, records: &mut [Record], timeline: &mut Timeline) {
    did.calls.iter().for_each(|call| timeline.add_call(call));
    for record in records {
        record.call = record.get("tool_use_id").and_then(|id| did.by_id.get(id)).copied();
        record.row = record
            .call
            .or_else(|| Some(timeline.add_prompt(record.get("prompt").filter(|_| record.name == "user_prompt")?)));
        if let Some(call) = record.call {
            record.subject = format!("{} of {}", record.name, did.name_of(call));
        }
        if let Some(row) = record.row {
            timeline.rows[row].sent.push(Cell {
                label: record.name.clone(),
                detail: record.detail.clone(),
                line: record.line,
            });
        }
    }
}

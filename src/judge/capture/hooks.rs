//! The hook channel. Its events have no key, so they are joined by tool, by command or path, and by order.

use jiff::{SignedDuration, Timestamp};

use super::Books;
use super::actions;
use super::faithful::{Fidelity, PATH_LIMIT, TEXT_LIMIT};
use super::logged::Logged;
use super::milestones::Milestones;
use super::sent::{Record, Sent, split_mcp_name};
use crate::event::log::CLAUDE_HARNESS;
use crate::event::schema::is_tool_action;
use crate::judge::Hop;
use crate::judge::did::{Did, DidCall, Fate};
use crate::judge::examine::Case;
use crate::judge::ledger::Trial;
use crate::scenario::{InstallMode, Rule};
use crate::store::{LOG, TRANSCRIPT};

/// A session's first and last hooks run outside the span of its records.
const CLOCK_SLACK: SignedDuration = SignedDuration::from_mins(2);
const BEFORE: &str = "hook before";
const AFTER: &str = "hook after";

/// The hook events of one call.
#[derive(Clone, Default)]
struct Slots {
    before: bool,
    /// Its line, and whether OTLP reports the same action.
    after: Option<(usize, bool)>,
    sent_path: Option<String>,
}

pub struct Hooks {
    /// A system install adds hooks, and nothing else does.
    required: bool,
    /// Any install may.
    possible: bool,
    /// The times of the first and the last sent record.
    span: Option<(Timestamp, Timestamp)>,
    calls: Vec<Slots>,
    /// The sent prompts' records, each with the line of its hook event.
    prompts: Vec<(usize, Option<usize>)>,
    prompt_rows: Vec<usize>,
    prompt_events: usize,
    milestones: Milestones,
}

/// What a hook should log once the call is over, where that is certain.
fn final_action(call: &DidCall) -> Option<&'static str> {
    if call.fate == Fate::Failed { Some("tool.failed") } else { actions::of_tool(&call.tool).map(|(action, _)| action) }
}

fn same_tool(a: &str, b: &str) -> bool {
    a == b || [a, b].iter().all(|name| matches!(*name, "Agent" | "Task"))
}

impl Hooks {
    pub fn new(case: &Case<'_>, did: &Did, sent: &Sent) -> Self {
        let install = case.scenario.install.as_ref().filter(|_| case.meta.replay_of.is_none());
        let mut calls = vec![Slots::default(); did.calls.len()];
        for record in sent.records.iter().filter(|record| record.name == "tool_result") {
            record.call.into_iter().for_each(|call| calls[call].sent_path = record.path());
        }
        let prompts = sent.records.iter().enumerate().filter(|(_, record)| record.name == "user_prompt");
        let times = || sent.records.iter().filter_map(|record| record.time);
        Self {
            required: install.is_some_and(|install| install.mode == InstallMode::System),
            possible: install.is_some() || case.scenario.setup.as_ref().is_some_and(|setup| setup.contains("beacon")),
            span: times().min().zip(times().max()),
            calls,
            prompts: prompts.map(|(index, _)| (index, None)).collect(),
            prompt_rows: Vec::new(),
            prompt_events: 0,
            milestones: Milestones::default(),
        }
    }

    pub fn event(
        &mut self,
        logged: &Logged,
        did: &Did,
        sent: &Sent,
        fidelity: &Fidelity<'_>,
        books: &mut Books<'_, '_>,
    ) {
        let (action, harness) = (logged.action(), logged.text("harness.name"));
        let about_agent = harness == CLAUDE_HARNESS || is_tool_action(action) || action.starts_with("prompt.");
        if !about_agent {
            return;
        }
        if !self.possible {
            return logged.invented(books.ledger);
        }
        let about = Trial { subject: "a hook event", hop: Hop::DidToLogged, ..Trial::of(Rule::Session) };
        for (field, wanted) in [("harness.name", Some(CLAUDE_HARNESS)), ("session.id", did.session.as_deref())] {
            let kept = wanted.is_none() || logged.get(field) == wanted;
            books.ledger.record(kept, logged.trial(Trial { did: wanted, ..about }, field));
        }
        if let Some((first, last)) = self.span {
            let near = |time: Timestamp| first.duration_since(time).max(time.duration_since(last)) <= CLOCK_SLACK;
            let trial = Trial { rule: Rule::Time, sent: Some(&format!("{first} to {last}")), ..about };
            books.ledger.record(logged.time.is_some_and(near), logged.trial(trial, "timestamp"));
        }
        if let Some(category) = actions::category(action) {
            let trial = Trial { rule: Rule::Action, did: Some(category), ..about };
            books.ledger.record(logged.text("event.category") == category, logged.trial(trial, "event.category"));
        }
        match (action, logged.get("tool.name")) {
            ("prompt.submitted", None) => self.prompt(logged, sent, fidelity, books),
            // A permission request comes beside a call's own two events.
            _ if action.starts_with("approval.") => {}
            (_, Some(tool)) => self.call(logged, tool, did, fidelity, books),
            ("command.executed" | "file.read" | "file.modified" | "mcp.tool_invoked", None) => {
                logged.invented(books.ledger)
            }
            _ => self.milestones.event(logged),
        }
    }

    fn prompt(&mut self, logged: &Logged, sent: &Sent, fidelity: &Fidelity<'_>, books: &mut Books<'_, '_>) {
        self.prompt_events += 1;
        let Some((index, line)) = self.prompts.iter_mut().find(|(_, line)| line.is_none()) else {
            return repeated(logged, self.prompt_events == 1, books);
        };
        *line = Some(logged.line);
        let record = &sent.records[*index];
        let prompt = record.get("prompt").unwrap_or_default();
        let kept = prompt == "<REDACTED>" || fidelity.is_copy(prompt, logged.text("prompt.text"), TEXT_LIMIT);
        let trial = Trial { hop: Hop::DidToLogged, sent: Some(prompt), ..record.trial(Rule::Prompt) };
        books.record(record.row, AFTER, kept, logged.trial(trial, "prompt.text"));
        if let Some(row) = record.row {
            self.prompt_rows.push(row);
            books.timeline.rows[row].logged.push(logged.cell("hook "));
        }
    }

    fn call(&mut self, logged: &Logged, tool: &str, did: &Did, fidelity: &Fidelity<'_>, books: &mut Books<'_, '_>) {
        let action = logged.action();
        let command_agrees = |call: &DidCall| {
            call.command
                .as_ref()
                .is_none_or(|command| fidelity.is_copy(command, logged.text("command.command"), TEXT_LIMIT))
        };
        let path_agrees = |call: &DidCall, slots: &Slots| {
            call.path.is_none()
                || [&call.path, &slots.sent_path]
                    .iter()
                    .any(|path| path.is_some() && path.as_deref() == logged.get("file.path"))
        };
        let is_before = |slots: &Slots| action == "tool.invoked" && !slots.before;
        // Best is an open slot that agrees in everything; then a full one, which makes this a repeat.
        // Hooks do not run for a refused call, whose invalid input would agree with anything.
        let rank = |(_, (call, slots)): &(usize, (&DidCall, &Slots))| {
            let agrees = command_agrees(call) && path_agrees(call, slots);
            let fits = is_before(slots) || final_action(call).is_none_or(|wanted| wanted == action);
            let full = !is_before(slots) && slots.after.is_some();
            (call.fate == Fate::Refused, !agrees, full, !fits, !is_before(slots))
        };
        let candidates =
            did.calls.iter().zip(&self.calls).enumerate().filter(|(_, (call, _))| same_tool(&call.tool, tool));
        let Some((index, (call, slots))) = candidates.min_by_key(rank) else {
            if did.is_whole() {
                logged.invented(books.ledger);
            }
            return;
        };
        let (before, has_command, has_path) = (is_before(slots), command_agrees(call), path_agrees(call, slots));
        if !before && slots.after.is_some() {
            return if has_command && has_path {
                repeated(logged, false, books)
            } else {
                logged.invented(books.ledger)
            };
        }

        let stage = if before { BEFORE } else { AFTER };
        let subject = format!("{stage} {}", did.name_of(index));
        let mut compare = |rule, field, did: Option<&str>, kept| {
            if did.is_some() {
                let trial = Trial { subject: &subject, hop: Hop::DidToLogged, did, ..Trial::of(rule) };
                books.record(Some(index), stage, kept, logged.trial(trial, field));
            }
        };
        compare(Rule::Command, "command.command", call.command.as_deref(), has_command);
        compare(Rule::Path, "file.path", call.path.as_deref(), has_path);
        for (rule, field, twin, did, limit) in [
            (Rule::Command, "tool.command", "command.command", &call.command, TEXT_LIMIT),
            (Rule::Path, "tool.path", "file.path", &call.path, PATH_LIMIT),
        ] {
            // One fault in both twins is reported once.
            if let Some(did) = did.as_deref().filter(|_| logged.get(field) != logged.get(twin)) {
                compare(rule, field, Some(did), fidelity.is_copy(did, logged.text(field), limit));
            }
        }
        let operation = actions::of_tool(tool).and_then(|(_, operation)| operation);
        compare(Rule::Action, "file.operation", operation, logged.get("file.operation") == operation);
        for (field, name) in ["mcp.server", "mcp.tool"].into_iter().zip(split_mcp_name(tool).into_iter().flatten()) {
            compare(Rule::Mcp, field, Some(&name), logged.text(field) == name);
        }
        if before {
            self.calls[index].before = true;
        } else {
            let wanted = final_action(call).filter(|_| call.fate != Fate::Unfinished);
            compare(Rule::Action, "event.action", wanted, wanted == Some(action));
            self.calls[index].after = Some((logged.line, action != "tool.failed"));
        }
        books.timeline.rows[index].logged.push(logged.cell("hook "));
    }

    /// Whether a hook logged the same action as this record stands for.
    pub fn has_twin_of(&self, record: &Record) -> bool {
        match record.name.as_str() {
            "tool_result" => record.call.is_some_and(|call| matches!(self.calls[call].after, Some((_, true)))),
            _ => record.row.is_some_and(|row| self.prompt_rows.contains(&row)),
        }
    }

    pub fn finish(&self, did: &Did, sent: &Sent, copies: &[usize], tap_is_whole: bool, books: &mut Books<'_, '_>) {
        for (index, record) in sent.records.iter().enumerate().filter(|(_, record)| self.has_twin_of(record)) {
            let of_prompt = || self.prompts.iter().find(|(at, _)| *at == index)?.1;
            let line = record.call.and_then(|call| self.calls[call].after).map(|(line, _)| line).or_else(of_prompt);
            let did = if self.required { "once, under a system install" } else { "once" };
            let logged = format!("1 by a hook and {} by OTLP", copies[index]);
            let trial = Trial {
                place: line.map(|line| (LOG, line)),
                did: Some(did),
                sent: Some("once"),
                ..record.trial(Rule::Once)
            };
            books.record(record.row, AFTER, copies[index] == 0, Trial { logged: Some(&logged), ..trial });
        }
        let required = self.required && did.is_whole();
        self.milestones.finish(sent, required, tap_is_whole, books.ledger);
        if !required {
            return;
        }
        let trial = Trial { subject: "prompt.submitted", did: Some("a prompt"), ..Trial::of(Rule::Hooks) };
        books.ledger.record(self.prompt_events > 0, trial);
        let ran = did
            .calls
            .iter()
            .zip(&self.calls)
            .enumerate()
            .filter(|(_, (call, _))| matches!(call.fate, Fate::Succeeded | Fate::Failed));
        for (index, (call, slots)) in ran {
            // Beacon hooks the start of only some tools, and gives a vague tool's end the action of a start.
            let stages: &[(&str, bool)] = match actions::of_tool(&call.tool) {
                Some(_) => &[(BEFORE, slots.before), (AFTER, slots.after.is_some())],
                None => &[(AFTER, slots.before || slots.after.is_some())],
            };
            for &(stage, logged) in stages {
                let subject = format!("{stage} {}", did.name_of(index));
                let trial = Trial { subject: &subject, place: Some((TRANSCRIPT, call.line)), ..Trial::of(Rule::Hooks) };
                books.record(Some(index), stage, logged, Trial { did: Some(&call.subject), ..trial });
            }
        }
    }
}

fn repeated(logged: &Logged, is_first: bool, books: &mut Books<'_, '_>) {
    let trial = Trial { subject: "a hook event", hop: Hop::DidToLogged, did: Some("once"), ..Trial::of(Rule::Once) };
    books.ledger.record(is_first, Trial { place: Some((LOG, logged.line)), logged: Some("again by a hook"), ..trial });
}

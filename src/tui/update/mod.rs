//! How each message changes the state, and what it asks to have done. Nothing here touches the
//! terminal, the disk or the clock.

mod batch;
mod context;
mod dialog;
mod doctor;
mod gaps;
mod generated;
mod history;
mod input;
mod matrix;
mod mouse;
mod pages;
mod panes;
mod picker;
mod saved;
mod settings;
mod work;

use self::context::Update;
use super::look::{Role, Row};
use super::message::{Effect, Message, Work};
use super::state::{Batch, State};
use crate::base::text::count;

/// What is done once the first frame is on the screen. `open` names a run to show.
pub fn begin(state: &mut State, open: Option<String>) -> Vec<Effect> {
    let mut update = Update { state, effects: Vec::new() };
    update.ask_for(Work::LoadSuite);
    if let Some(name) = open {
        update.visit(Work::OpenNamed(name));
    }
    update.ask_for(Work::Examine);
    update.ask_for(Work::WatchDisk);
    update.ask_for(Work::ListHistory);
    update.effects
}

pub fn update(state: &mut State, message: Message) -> Vec<Effect> {
    let mut update = Update { state, effects: Vec::new() };
    update.take(message);
    update.state.join_selections();
    update.effects
}

impl Update<'_> {
    fn take(&mut self, message: Message) {
        let state = &mut *self.state;
        match message {
            Message::Clock(now) => state.now = now,
            Message::Key(key) => self.key(key),
            Message::Mouse(event) => self.mouse(event),
            Message::Paste(text) => self.paste(&text),
            Message::Terminate(code) => self.terminate(code),
            Message::CameBack(external, result) => self.came_back(&external, result),
            Message::Trouble(problem) => self.complain("Something went wrong", &problem),
            Message::Theme(name, theme) => {
                state.theme_tried = name;
                match theme {
                    Ok(theme) => {
                        state.toast = Some(Row::of(Role::Text, "Theme: ").and(Role::Strong, &theme.name));
                        state.theme = theme;
                    }
                    Err(problem) => self.complain("This theme cannot be used", &problem),
                }
            }

            Message::Setup(setup) => {
                let is_first = !std::mem::replace(&mut state.has_seen_checkout, true);
                state.setup = setup;
                state.waiting_request.take_if(|_| is_first).into_iter().for_each(|request| self.request(request));
            }
            Message::Examining(names) => {
                state.doctor.examining = true;
                // What was found last time stays until it is known anew, so that a save makes nothing flicker.
                state.doctor.change(|checks| {
                    *checks = names.into_iter().map(|name| (name, checks.remove(&name).flatten())).collect()
                });
                state.doctor.answered.clear();
            }
            Message::Checked(check) => {
                state.doctor.answered.push(check.name);
                state.doctor.checks.entry(check.name).and_modify(|known| *known = Some(check));
            }
            Message::Examined => {
                state.doctor.examining = false;
                let answered = std::mem::take(&mut state.doctor.answered);
                state.doctor.change(|checks| checks.retain(|name, _| answered.contains(name)));
            }
            Message::Repairing(news) => self.repairing(news),
            Message::Repaired(result) => self.repaired(result),

            Message::ConfigChanged => self.ask_for(Work::ReadSettings),
            Message::Settings(settings) => self.settings_read(settings),
            Message::BuildChanged => self.ask_for(Work::Examine),
            Message::RunsChanged(None) => self.ask_for(Work::ListHistory),
            Message::RunsChanged(Some(dirs)) => dirs.into_iter().for_each(|dir| self.ask_for(Work::List(dir))),
            Message::SuiteChanged => self.ask_for(Work::LoadSuite),
            Message::Suite(suite) => self.suite_loaded(suite),
            Message::Wrote(written) => self.wrote(written),
            Message::Gaps(listings) => self.gaps_listed(listings),
            Message::Fixed(ids) => self.offer_to_drop(ids),

            Message::Began(task) => self.began(task),
            Message::Concluded(conclusion) => self.concluded(*conclusion),
            Message::Compared(compared) => self.compared(compared.0, compared.1),
            Message::Bisected(culprit) => self.bisected(*culprit),
            Message::Done(problem) => self.done(problem),
            Message::WatchEnded(problem) => self.watch_ended(problem),

            Message::Preparing(news) => {
                if let Batch::Preparing { output, .. } = &mut state.batch {
                    output.take(news);
                }
            }
            Message::Planned(plan) => self.planned(plan),
            Message::Run(event) => self.run_event(event),

            Message::History(runs) => {
                state.history.load(runs);
                self.peek();
                self.refresh_matrix();
                self.refresh_gaps();
            }
            Message::Listed(run) => {
                state.history.put(*run);
                self.peek();
                self.refresh_matrix();
                self.refresh_gaps();
            }
            Message::Peeked(job) => state.history.show_verdict(*job),
            Message::Opened(jobs) => self.opened(jobs),
            Message::Verified(runs) => self.verified(runs),
            Message::Mutated(mutants) => self.mutated(mutants),
            Message::Deleted(runs, problem) => {
                self.tell(format!("Deleted {}.", count(runs, "run")));
                problem.iter().for_each(|problem| self.complain("Not all could be deleted", problem));
                self.ask_for(Work::ListHistory);
            }
            Message::Indexed(index) => self.indexed(index),
            Message::Read(record) => self.read(record),
            Message::Timeline(timeline) => self.timeline_read(timeline),
            Message::Matrix(matrix) => state.matrix.matrix = Some(matrix),
            Message::ActingOut(news) => self.acting_out(news),
            Message::ActedOut(report) => self.acted_out(report),
            Message::Exploring(log) => state.exploration.log = log,
            Message::Explored(log) => self.explored(log),
            Message::Diff(diff) => {
                if let Some(comparison) = &mut state.diff {
                    comparison.diff = Some(diff);
                }
            }
        }
    }
}

//! How each message changes the state, and what it asks to have done. Nothing here touches the
//! terminal, the disk or the clock.

mod answers;
mod batch;
mod context;
mod dialog;
mod diff;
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
    let mut update = Update {
        state,
        effects: Vec::new(),
    };
    update.ask_for(Work::LoadSuite);
    if let Some(name) = open {
        saved::visit(&mut update, Work::OpenNamed(name));
    }
    update.ask_for(Work::Examine);
    update.ask_for(Work::WatchDisk);
    update.ask_for(Work::ListHistory);
    update.effects
}

pub fn update(state: &mut State, message: Message) -> Vec<Effect> {
    let mut update = Update {
        state,
        effects: Vec::new(),
    };
    take(&mut update, message);
    update.state.join_selections();
    update.effects
}

fn take(update: &mut Update<'_>, message: Message) {
    let state = &mut *update.state;
    match message {
        Message::Clock(now) => state.now = now,
        Message::Key(key) => input::key(update, key),
        Message::Mouse(event) => mouse::on_event(update, event),
        Message::Paste(text) => input::paste(update, &text),
        Message::Terminate(code) => batch::terminate(update, code),
        Message::CameBack(external, result) => doctor::came_back(update, &external, result),
        Message::Trouble(problem) => update.complain("Something went wrong", &problem),
        Message::Theme(name, theme) => {
            state.theme_tried = name;
            match theme {
                Ok(theme) => {
                    state.toast =
                        Some(Row::of(Role::Text, "Theme: ").and(Role::Strong, &theme.name));
                    state.theme = theme;
                }
                Err(problem) => update.complain("This theme cannot be used", &problem),
            }
        }

        Message::Setup(setup) => {
            let is_first = !std::mem::replace(&mut state.has_seen_checkout, true);
            state.setup = setup;
            state
                .waiting_request
                .take_if(|_| is_first)
                .into_iter()
                .for_each(|request| batch::request(update, request));
        }
        Message::Examining(names) => {
            state.doctor.examining = true;
            // What was found last time stays until it is known anew, so that a save makes nothing flicker.
            state.doctor.change(|checks| {
                *checks = names
                    .into_iter()
                    .map(|name| (name, checks.remove(&name).flatten()))
                    .collect()
            });
            state.doctor.answered.clear();
        }
        Message::Checked(check) => {
            state.doctor.answered.push(check.name);
            state
                .doctor
                .checks
                .entry(check.name)
                .and_modify(|known| *known = Some(check));
        }
        Message::Examined => {
            state.doctor.examining = false;
            let answered = std::mem::take(&mut state.doctor.answered);
            state
                .doctor
                .change(|checks| checks.retain(|name, _| answered.contains(name)));
        }
        Message::Repairing(news) => doctor::repairing(update, news),
        Message::Repaired(result) => doctor::repaired(update, result),

        Message::ConfigChanged => update.ask_for(Work::ReadSettings),
        Message::Settings(settings) => settings::read(update, settings),
        Message::BuildChanged => update.ask_for(Work::Examine),
        Message::RunsChanged(None) => update.ask_for(Work::ListHistory),
        Message::RunsChanged(Some(dirs)) => dirs
            .into_iter()
            .for_each(|dir| update.ask_for(Work::List(dir))),
        Message::SuiteChanged => update.ask_for(Work::LoadSuite),
        Message::Suite(suite) => picker::suite_loaded(update, suite),
        Message::Wrote(written) => work::wrote(update, written),
        Message::Gaps(listings) => gaps::listed(update, listings),
        Message::Fixed(ids) => gaps::offer_to_drop(update, ids),

        Message::Began(task) => batch::began(update, task),
        Message::Concluded(conclusion) => work::concluded(update, *conclusion),
        Message::Compared(compared) => work::compared(update, compared.0, compared.1),
        Message::Bisected(culprit) => work::bisected(update, *culprit),
        Message::BisectionStopped(narrowed) => work::bisection_stopped(update, &narrowed),
        Message::Done(problem) => batch::done(update, problem),
        Message::WatchEnded(problem) => work::watch_ended(update, problem),

        Message::Preparing(news) => {
            if let Batch::Preparing { output, .. } = &mut state.batch {
                output.take(news);
            }
        }
        Message::Planned(plan) => batch::planned(update, plan),
        Message::Run(event) => batch::run_event(update, event),

        Message::History(runs) => {
            state.history.load(runs);
            follow_history(update);
        }
        Message::Listed(run) => {
            state.history.put(*run);
            follow_history(update);
        }
        Message::Peeked(job) => state.history.show_verdict(*job),
        Message::Opened(jobs) => saved::opened(update, jobs),
        Message::Verified(runs) => saved::verified(update, runs),
        Message::Mutated(mutants) => saved::mutated(update, mutants),
        Message::Deleted(runs, problem) => {
            update.tell(format!("Deleted {}.", count(runs, "run")));
            problem
                .iter()
                .for_each(|problem| update.complain("Not all could be deleted", problem));
            update.ask_for(Work::ListHistory);
        }
        Message::Indexed(index) => pages::indexed(update, index),
        Message::Read(record) => pages::read(update, record),
        Message::Timeline(timeline) => pages::timeline_read(update, timeline),
        Message::Matrix(matrix) => state.matrix.matrix = Some(matrix),
        Message::ActingOut(news) => generated::acting_out(update, news),
        Message::ActedOut(report) => generated::acted_out(update, report),
        Message::PreparingToExplore(news) => generated::preparing_to_explore(update, news),
        Message::Exploring(log) => generated::exploring(update, log),
        Message::Explored(log) => generated::explored(update, log),
        Message::Diff(diff) => {
            if let Some(comparison) = &mut state.diff {
                comparison.diff = Some(diff);
            }
        }
    }
}

/// Renews whichever screen is made from the saved runs.
fn follow_history(update: &mut Update<'_>) {
    history::peek(update);
    matrix::refresh(update);
    gaps::refresh(update);
}

//! Keys and news on the Rules and Explore screens.

use super::context::Update;
use crate::app::explore::{Log, Plan};
use crate::base::problem::Result;
use crate::base::progress;
use crate::rules::{FixtureResult, Report};
use crate::tui::keys::Action;
use crate::tui::message::{Effect, ExternalCommand, Work};
use crate::tui::state::{Cursor, Page, Screen};

/// The numbers of sessions that the keys step through.
const SIZES: [u64; 7] = [10, 30, 100, 300, 1000, 3000, 10_000];

impl Update<'_> {
    pub(super) fn on_rules(&mut self, action: Action) {
        let table = &mut self.state.rules;
        let (rows, columns) =
            table.report.as_ref().map_or((0, 0), |report| (report.summary().rules, report.columns().len()));
        match action {
            Action::Back => self.show(Screen::Run),
            Action::Move(motion) => table.row.step(motion, rows),
            Action::Left => table.column = table.column.saturating_sub(1),
            Action::Right => table.column = (table.column + 1).min(columns.saturating_sub(1)),
            Action::Cancel if table.news.is_some() => self.ask_for(Work::StopGenerating),
            Action::RunAll => self.act_out(),
            Action::Enter => match table.selected() {
                Some(cell) => {
                    let mut cursor = Cursor::default();
                    let is_telling = |fixture_result: &FixtureResult| {
                        cell.telling().is_some_and(|telling| std::ptr::eq(telling, fixture_result))
                    };
                    cursor.index = cell.0.iter().position(is_telling).unwrap_or(0);
                    let page = Page::Fixtures { fixture_results: cell.0.to_vec(), cursor };
                    self.state.pages.push(page);
                }
                None => self.act_out(),
            },
            Action::OpenLast => {
                let failed = table.report.iter().flat_map(Report::runs_not_passed).map(|run| run.dir.clone());
                let own =
                    table.selected().and_then(|cell| cell.telling()).map(|fixture_result| fixture_result.runs.clone());
                match failed.chain(own.into_iter().flatten()).collect::<Vec<_>>() {
                    runs if runs.is_empty() => self.tell("No run has acted this out."),
                    runs => self.visit(Work::Open(runs)),
                }
            }
            _ => {}
        }
    }

    /// One at a time, since each fills the cores.
    fn may_generate(&mut self) -> bool {
        if self.state.is_generating() {
            self.tell("Generated sessions are running already.");
        }
        !self.state.is_generating()
    }

    fn act_out(&mut self) {
        if self.may_generate() {
            self.state.rules.news = Some("Reading the rules".to_owned());
            self.ask_for(Work::ActOut);
        }
    }

    pub(super) fn acting_out(&mut self, update: progress::Update) {
        let (progress::Update::Line { text } | progress::Update::Transfer { what: text, .. }) = update;
        self.state.rules.news.iter_mut().for_each(|news| news.clone_from(&text));
    }

    /// The cursor goes to the first cell that fails.
    pub(super) fn acted_out(&mut self, report: Result<Option<Report>>) {
        let table = &mut self.state.rules;
        table.news = None;
        match report {
            Ok(Some(report)) => {
                let failing = report
                    .columns()
                    .iter()
                    .enumerate()
                    .find_map(|(column, (.., cells))| Some((column, cells.iter().position(|cell| cell.fails())?)));
                (table.column, table.row.index) = failing.unwrap_or_default();
                table.report = Some(report);
            }
            Ok(None) => self.tell("Cancelled."),
            Err(problem) => self.complain("The fixtures cannot be acted out", &problem),
        }
    }

    pub(super) fn on_explore(&mut self, action: Action) {
        let exploration = &mut self.state.exploration;
        let (size, find) =
            (exploration.size, exploration.selected().map(|find| (find.run.dir.clone(), find.scenario.clone())));
        match (action, find) {
            (Action::Back, _) => self.show(Screen::Run),
            (Action::Move(motion), _) => exploration.cursor.step(motion, exploration.log.finds.len()),
            (Action::RepeatMore, _) => exploration.size = SIZES.into_iter().find(|next| *next > size).unwrap_or(size),
            (Action::RepeatLess, _) => exploration.size = SIZES.into_iter().rfind(|next| *next < size).unwrap_or(size),
            (Action::Cancel, _) if exploration.is_running => self.ask_for(Work::StopGenerating),
            (Action::Enter, Some((run, _))) => self.visit(Work::Open(vec![run])),
            (Action::Edit, Some((_, scenario))) => self.effects.push(Effect::HandOver(ExternalCommand::Edit(scenario))),
            (Action::RunAll | Action::Enter, _) => self.explore(),
            _ => {}
        }
    }

    fn explore(&mut self) {
        if self.may_generate() {
            // From the clock, since nothing here may draw a random number.
            let (seed, exploration) =
                (self.state.now.as_millisecond().unsigned_abs() % 1_000_000, &mut self.state.exploration);
            let plan = Plan { seed, sessions: exploration.size, time_limit: None, shrinks: true };
            (exploration.plan, exploration.log, exploration.cursor) = (Some(plan), Log::default(), Cursor::default());
            exploration.is_running = true;
            self.ask_for(Work::Explore(plan));
        }
    }

    pub(super) fn explored(&mut self, log: Result<Log>) {
        self.state.exploration.is_running = false;
        match log {
            Ok(log) => self.state.exploration.log = log,
            Err(problem) => self.complain("Exploring cannot go on", &problem),
        }
    }
}

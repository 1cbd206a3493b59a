//! The commands about the user's change: build, watch, coverage, compare, bisect, Markdown and new files.

use std::path::PathBuf;

use super::context::Update;
use crate::app::bisect::Culprit;
use crate::base::problem::{Problem, Result};
use crate::coverage::{Stretch, Summary};
use crate::diff::{Diff, Direction};
use crate::report::diff::Circumstances;
use crate::report::{self, Report};
use crate::store::Judged;
use crate::tui::keys::{Action, Scope};
use crate::tui::look::{Role, Row};
use crate::tui::message::{Conclusion, Effect, ExternalCommand, Order, Request, Work, Writing, Written};
use crate::tui::state::{
    Batch, Board, Dialog, Field, Job, Page, Pager, Pane, Purpose, Question, Screen, Scroll, Values, Visit,
};

impl Update<'_> {
    pub(super) fn on_work(&mut self, action: Action) {
        let ids = self.state.picker.singled_out();
        match action {
            Action::BuildAndRun => self.build_and_run(),
            Action::Watch if self.state.watch.is_some() => self.stop_watching(),
            Action::Watch | Action::Coverage | Action::Compare | Action::Bisect
                if ids.is_empty() && !self.state.picker.filter.is_empty() =>
            {
                self.tell("The filter matches no scenario.")
            }
            Action::Watch => self.request(Request::Watch(ids)),
            Action::RunChanged => self.request(Request::Changed),
            Action::Coverage => self.request(Request::Coverage(ids)),
            Action::Compare => {
                let help =
                    "A git ref, a release or a folder. Empty means the point where your branch left the main one.";
                self.prompt("Compare your work tree with", &[help, &scope_of(&ids)], Question::CompareWith, "");
            }
            Action::Bisect => {
                let help = "A commit at which the scenarios pass, and a later one at which they fail. Your work tree stays as it is.";
                self.prompt("Bisect between", &[help, &scope_of(&ids)], Question::BisectBetween, "main HEAD");
            }
            Action::NewScenario => {
                self.prompt("The new scenario's id", &["It also names the file."], Question::ScenarioId(None), "")
            }
            Action::CopyMarkdown | Action::SaveMarkdown => match self.markdown() {
                Some(text) if action == Action::CopyMarkdown => self.copy(text),
                Some(text) => self.prompt("Save the Markdown as", &[], Question::MarkdownFile(text), "evidence.md"),
                None => self.tell("That needs a batch that has ended, or a diff."),
            },
            _ => {}
        }
    }

    pub(super) fn prompt(&mut self, title: &str, help: &[&str], question: Question, suggestion: &str) {
        let body = help.iter().map(|text| Row::of(Role::Muted, text)).collect();
        self.state.dialogs.push_back(Dialog::new(
            Role::Focus,
            title,
            body,
            Purpose::Prompt(question, Field::new(suggestion)),
        ));
    }

    pub(super) fn answered(&mut self, question: Question, answer: &str) {
        let (text, ids) = (answer.trim().to_owned(), self.state.picker.singled_out());
        let writing = match question {
            Question::CollectorCommand(request) => return self.take_collector_command(text, request),
            Question::CompareWith => {
                return self.request(Request::Compare { base: (!text.is_empty()).then_some(text), ids });
            }
            _ if text.is_empty() => return self.tell("Nothing was typed, so nothing was done."),
            Question::BisectBetween => {
                let (good, bad) = text.split_once(' ').unwrap_or((&text, "HEAD"));
                return self.request(Request::Bisect { good: good.to_owned(), bad: bad.trim().to_owned(), ids });
            }
            Question::ScenarioId(from) => Writing::NewScenario { id: text, from },
            Question::Why(run, line) => Writing::Expectation { run, line, why: text },
            Question::MarkdownFile(markdown) => Writing::Markdown { path: text, text: markdown },
            Question::ArchiveFile(runs) => Writing::Export { runs, path: text },
        };
        self.ask_for(Work::Write(writing));
    }

    pub(super) fn wrote(&mut self, written: Result<Written>) {
        match written {
            Ok(Written { news, to_edit }) => {
                self.tell(news);
                self.effects.extend(to_edit.map(|path| Effect::HandOver(ExternalCommand::Edit(path))));
                self.ask_for(Work::LoadSuite);
                self.ask_for(Work::ReadSettings);
            }
            Err(problem) => {
                self.state.waiting_request = None;
                self.complain("It cannot be written", &problem);
            }
        }
    }

    /// Runs the marked scenarios, or the selected one, or else the last batch again.
    fn build_and_run(&mut self) {
        let state = &*self.state;
        let is_picking = state.screen == Screen::Run && state.focus == Pane::Scenarios;
        let request = match (&state.last_round, state.picker.selected()) {
            _ if !state.picker.marked.is_empty() => Request::Scenarios(state.picker.singled_out()),
            (Some(last), _) if !is_picking => last.clone(),
            (_, Some(item)) => Request::Scenarios(vec![item.id().into_owned()]),
            (_, None) => return self.tell("There is no scenario to run."),
        };
        self.request(Request::Build(request.into()));
    }

    fn stop_watching(&mut self) {
        self.ask_for(Work::Order(Order::StopWatching));
        if self.state.is_busy() {
            self.state.batch = Batch::Cancelling;
        }
    }

    pub(super) fn watch_ended(&mut self, problem: Option<Problem>) {
        if self.state.watch.take().is_some() {
            self.tell("Watch is off.");
        }
        self.become_idle("It cannot watch", problem);
    }

    /// Starts the watch anew if the choices have changed.
    pub(super) fn renew_watch(&mut self) {
        let is_free = !self.state.is_busy() && self.state.leaving.is_none();
        if let Some(watch) = self.state.watch.as_mut().filter(|watch| is_free && watch.is_outdated) {
            watch.is_outdated = false;
            let request = Request::Watch(watch.ids.clone());
            self.began(request.task());
            self.ask_for(Work::Plan(request));
        }
    }

    pub(super) fn concluded(&mut self, Conclusion { notes, exercise, sources, changes }: Conclusion) {
        let board = &mut self.state.live;
        board.notes.extend(notes);
        for one in changes.iter().flat_map(|diff| &diff.scenarios) {
            let is_its = |job: &&mut Job| {
                job.dir.as_ref().is_some_and(|dir| dir.file_name() == PathBuf::from(&one.after.dir).file_name())
            };
            let telling = one.changes.iter().filter(|change| change.direction != Direction::Neutral);
            board
                .jobs
                .iter_mut()
                .find(is_its)
                .into_iter()
                .for_each(|job| job.changes = telling.clone().cloned().collect());
        }
        let page = exercise.coverage.as_ref().map(|summary| Pager::new(coverage_rows(summary, &sources)));
        board.exercise = exercise;
        if !board.pinned {
            board.select_gravest();
        }
        if self.state.task.is_some() {
            self.turn_to_verdict();
        }
        self.state.pages.extend(page.map(|text| Page::Reader { title: "Coverage".to_owned(), text }));
    }

    pub(super) fn compared(&mut self, diff: Diff, around: Circumstances) {
        let (before, after) =
            diff.scenarios.iter().map(|one| (PathBuf::from(&one.before.dir), PathBuf::from(&one.after.dir))).unzip();
        let (sides, diff, scroll) = ([before, after], Some(Ok(diff)), Scroll::default());
        self.state.diff = Some(Values { around, sides, diff, unchanged: false, scroll, from: Screen::Run });
        self.state.focus = Pane::Verdict;
        self.show(Screen::Diff);
    }

    pub(super) fn bisected(&mut self, culprit: Culprit) {
        let (headline, doubt) = (culprit.headline(), culprit.doubt());
        let report = Report::new(culprit.runs.clone(), Vec::new(), false);
        let markdown = report::markdown::of_bisection(&headline, doubt.as_deref(), &report);
        let body = [Row::of(Role::Strong, headline)].into_iter().chain(doubt.map(|doubt| Row::of(Role::Warn, doubt)));
        let board = Board::of_saved(culprit.runs.into_iter().map(Job::saved).collect());
        (self.state.visit, self.state.focus) = (Some(Visit { board, from: Screen::Run }), Pane::Verdict);
        self.show(Screen::Run);
        self.state.dialogs.push_back(Dialog::new(
            Role::Fail,
            "The first bad commit",
            body.collect(),
            Purpose::Tell(Some(markdown)),
        ));
    }

    /// Of the diff on the screen, or else of the runs.
    fn markdown(&self) -> Option<String> {
        if let (Screen::Diff, Some(Values { diff: Some(Ok(diff)), around, .. })) = (self.state.screen, &self.state.diff)
        {
            return Some(report::diff::markdown(diff, around));
        }
        let board = self.state.board();
        // Half a batch must not read as a whole one, nor the last round as that of the present build.
        let runs: Vec<Judged> = board.jobs.iter().filter_map(Job::judged).cloned().collect();
        let is_superseded = self.state.visit.is_none() && self.state.is_busy();
        let is_whole = !is_superseded
            && !runs.is_empty()
            && board.jobs.iter().all(|job| job.judged().is_some() || job.skipped().is_some());
        let skipped = board.skipped.iter().chain(board.jobs.iter().filter_map(Job::skipped)).cloned().collect();
        let mut report = is_whole.then(|| Report::new(runs, skipped, false))?;
        report.summary.exercise = board.exercise.clone();
        Some(report::markdown::of_runs(&report))
    }

    /// Asks once, showing what the checkout says. `request` goes on when that is settled.
    pub(super) fn ask_for_collector_command(&mut self, request: Option<Request>) {
        let instructions = self.state.setup.collector_instructions.clone().unwrap_or_default();
        let mut body =
            vec![Row::of(Role::Text, "It runs in sh at the root of the checkout, and is saved in your config.")];
        body.push(match instructions.place {
            Some((file, line)) => {
                Row::of(Role::Accent, format!("{file}:{line}")).and(Role::Muted, " gives these steps:")
            }
            None => Row::of(Role::Muted, "The checkout's CONTRIBUTING.md should have the steps."),
        });
        body.extend(instructions.lines.iter().map(|line| Row::default().gap(2).hang().and(Role::Muted, line)));
        let enter = self.state.keys.name(Scope::Prompt, Action::Enter);
        body.push(Row::of(Role::Muted, format!("With no text, {enter} goes on with the collector as it is.")));
        let purpose = Purpose::Prompt(Question::CollectorCommand(request), Field::new(instructions.command()));
        self.state.dialogs.push_back(Dialog::new(Role::Focus, "Which command builds the collector?", body, purpose));
    }

    fn take_collector_command(&mut self, command: String, request: Option<Request>) {
        if command.is_empty() {
            self.state.has_declined_command = true;
            return request.into_iter().for_each(|request| self.request(request));
        }
        self.state.waiting_request = request;
        self.ask_for(Work::Write(Writing::CollectorCommand(command)));
    }
}

fn scope_of(ids: &[String]) -> String {
    match ids {
        [] => "It takes all scenarios. Mark or filter some to take only those.".to_owned(),
        _ => format!("It takes {}.", crate::base::text::excerpt(&ids.join(", "), 120)),
    }
}

fn coverage_rows(summary: &Summary, sources: &[(Stretch, Vec<String>)]) -> Vec<Row> {
    let mut rows = vec![Row::of(if summary.is_all_exercised() { Role::Pass } else { Role::Warn }, summary.headline())];
    rows.extend(
        summary.missing.iter().map(|loss| Row::of(Role::Warn, "missing counters: ").hang().and(Role::Text, loss)),
    );
    for (title, stretches) in summary.lists().into_iter().filter(|(_, stretches)| !stretches.is_empty()) {
        rows.extend([Row::default(), Row::of(Role::Strong, title)]);
        for stretch in stretches {
            rows.push(Row::of(Role::Accent, stretch));
            let lines = sources.iter().filter(|(of, _)| of == stretch).flat_map(|(_, lines)| lines);
            let numbered = lines.zip(stretch.lines.map_or(1, |[first, _]| first)..);
            rows.extend(numbered.map(|(line, number)| {
                Row::of(Role::Muted, format!("{number:>6}  ")).hang().and(Role::Text, line.replace('\t', "  "))
            }));
        }
    }
    rows.extend([Row::default(), Row::of(Role::Strong, "Statements that ran")]);
    rows.extend(summary.shares().map(|(package, share)| {
        Row::of(Role::Text, format!("{:>7}  ", share.to_string())).hang().and(Role::Muted, package)
    }));
    rows
}

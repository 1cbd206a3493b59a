//! The commands about the user's change: build, watch, coverage, compare, bisect, Markdown and new files.

use std::path::PathBuf;

use super::context::Update;
use super::{batch, dialog};
use crate::analysis::diff::{Diff, Direction};
use crate::analysis::report::diff::Circumstances;
use crate::analysis::report::{self, Report};
use crate::base::problem::{Problem, Result};
use crate::engine::jobs::bisect::{Culprit, Narrowed};
use crate::format::coverage::{Stretch, Summary};
use crate::store::Judged;
use crate::tui::keys::Action;
use crate::tui::look::{Role, Row};
use crate::tui::message::{
    Conclusion, Effect, ExternalCommand, Order, Request, Work, Writing, Written,
};
use crate::tui::state::{
    Batch, Board, Dialog, Job, Page, Pager, Pane, Purpose, Question, Screen, Scroll, Values, Visit,
};

pub(super) fn on_action(update: &mut Update<'_>, action: Action) {
    let ids = update.state.picker.singled_out();
    match action {
        Action::BuildAndRun => build_and_run(update),
        Action::Watch if update.state.watch.is_some() => stop_watching(update),
        Action::Watch | Action::Coverage | Action::Compare | Action::Bisect
            if ids.is_empty() && !update.state.picker.filter.is_empty() =>
        {
            update.tell("The filter matches no scenario.")
        }
        Action::Watch => batch::request(update, Request::Watch(ids)),
        Action::RunChanged => batch::request(update, Request::Changed),
        Action::Coverage => batch::request(update, Request::Coverage(ids)),
        Action::Compare => {
            let help = "A git ref, a release or a folder. Empty means the point where your branch left the main one.";
            dialog::prompt(
                update,
                "Compare your work tree with",
                &[help, &scope_of(&ids)],
                Question::CompareWith,
                "",
            );
        }
        Action::Bisect => {
            let help = "A commit at which the scenarios pass, and a later one at which they fail. Your work tree stays as it is.";
            dialog::prompt(
                update,
                "Bisect between",
                &[help, &scope_of(&ids)],
                Question::BisectBetween,
                "main HEAD",
            );
        }
        Action::NewScenario => dialog::prompt(
            update,
            "The new scenario's id",
            &["It also names the file."],
            Question::ScenarioId(None),
            "",
        ),
        Action::CopyMarkdown | Action::SaveMarkdown => match markdown(update) {
            Some(text) if action == Action::CopyMarkdown => dialog::copy(update, text),
            Some(text) => dialog::prompt(
                update,
                "Save the Markdown as",
                &[],
                Question::MarkdownFile(text),
                "evidence.md",
            ),
            None => update.tell("That needs a batch that has ended, or a diff."),
        },
        _ => {}
    }
}

pub(super) fn answered(update: &mut Update<'_>, question: Question, answer: &str) {
    let (text, ids) = (answer.trim().to_owned(), update.state.picker.singled_out());
    let writing = match question {
        Question::CollectorCommand(request) => {
            return take_collector_command(update, text, request);
        }
        Question::CompareWith => {
            return batch::request(
                update,
                Request::Compare {
                    base: (!text.is_empty()).then_some(text),
                    ids,
                },
            );
        }
        _ if text.is_empty() => return update.tell("Nothing was typed, so nothing was done."),
        Question::BisectBetween => {
            let (good, bad) = text.split_once(' ').unwrap_or((&text, "HEAD"));
            return batch::request(
                update,
                Request::Bisect {
                    good: good.to_owned(),
                    bad: bad.trim().to_owned(),
                    ids,
                },
            );
        }
        Question::ScenarioId(from) => Writing::NewScenario { id: text, from },
        Question::Why(run, line) => Writing::Expectation {
            run,
            line,
            why: text,
        },
        Question::MarkdownFile(markdown) => Writing::Markdown {
            path: text,
            text: markdown,
        },
        Question::ArchiveFile(runs) => Writing::Export { runs, path: text },
    };
    update.ask_for(Work::Write(writing));
}

pub(super) fn wrote(update: &mut Update<'_>, written: Result<Written>) {
    match written {
        Ok(Written { news, to_edit }) => {
            update.tell(news);
            update
                .effects
                .extend(to_edit.map(|path| Effect::HandOver(ExternalCommand::Edit(path))));
            update.ask_for(Work::LoadSuite);
            update.ask_for(Work::ReadSettings);
        }
        Err(problem) => {
            update.state.waiting_request = None;
            update.complain("It cannot be written", &problem);
        }
    }
}

/// Runs the marked scenarios, or the selected one, or else the last batch again.
fn build_and_run(update: &mut Update<'_>) {
    let state = &*update.state;
    let is_picking = state.screen == Screen::Run && state.focus == Pane::Scenarios;
    let request = match (&state.last_round, state.picker.selected()) {
        _ if !state.picker.marked.is_empty() => Request::Scenarios(state.picker.singled_out()),
        (Some(last), _) if !is_picking => last.clone(),
        (_, Some(item)) => Request::Scenarios(vec![item.id().into_owned()]),
        (_, None) => return update.tell("There is no scenario to run."),
    };
    batch::request(update, Request::Build(request.into()));
}

fn stop_watching(update: &mut Update<'_>) {
    update.ask_for(Work::Order(Order::StopWatching));
    if update.state.is_busy() {
        update.state.batch = Batch::Cancelling;
    }
}

pub(super) fn watch_ended(update: &mut Update<'_>, problem: Option<Problem>) {
    if update.state.watch.take().is_some() {
        update.tell("Watch is off.");
    }
    batch::become_idle(update, "It cannot watch", problem);
}

pub(super) fn concluded(
    update: &mut Update<'_>,
    Conclusion {
        notes,
        exercise,
        sources,
        changes,
    }: Conclusion,
) {
    let board = &mut update.state.live;
    board.notes.extend(notes);
    for one in changes.iter().flat_map(|diff| &diff.scenarios) {
        let is_its = |job: &&mut Job| {
            job.dir
                .as_ref()
                .is_some_and(|dir| dir.file_name() == PathBuf::from(&one.after.dir).file_name())
        };
        let telling = one
            .changes
            .iter()
            .filter(|change| change.direction != Direction::Neutral);
        board
            .jobs
            .iter_mut()
            .find(is_its)
            .into_iter()
            .for_each(|job| job.changes = telling.clone().cloned().collect());
    }
    let page = exercise
        .coverage
        .as_ref()
        .map(|summary| Pager::new(coverage_rows(summary, &sources)));
    board.exercise = exercise;
    if !board.pinned {
        board.select_gravest();
    }
    if update.state.task.is_some() {
        batch::turn_to_verdict(update);
    }
    update.state.pages.extend(page.map(|text| Page::Reader {
        title: "Coverage".to_owned(),
        text,
    }));
}

pub(super) fn compared(update: &mut Update<'_>, diff: Diff, around: Circumstances) {
    let (before, after) = diff
        .scenarios
        .iter()
        .map(|one| {
            (
                PathBuf::from(&one.before.dir),
                PathBuf::from(&one.after.dir),
            )
        })
        .unzip();
    let (sides, diff, scroll) = ([before, after], Some(Ok(diff)), Scroll::default());
    update.state.diff = Some(Values {
        around,
        sides,
        diff,
        unchanged: false,
        scroll,
        from: Screen::Run,
    });
    update.state.focus = Pane::Verdict;
    update.show(Screen::Diff);
}

pub(super) fn bisected(update: &mut Update<'_>, culprit: Culprit) {
    let (headline, doubt) = (culprit.headline(), culprit.doubt());
    let report = Report::new(culprit.runs.clone(), Vec::new(), false);
    let markdown = report::markdown::of_bisection(&headline, doubt.as_deref(), &report);
    let body = [Row::of(Role::Strong, headline)]
        .into_iter()
        .chain(doubt.map(|doubt| Row::of(Role::Warn, doubt)));
    let board = Board::of_saved(culprit.runs.into_iter().map(Job::saved).collect());
    (update.state.visit, update.state.focus) = (
        Some(Visit {
            board,
            from: Screen::Run,
        }),
        Pane::Verdict,
    );
    update.show(Screen::Run);
    update.state.dialogs.push_back(Dialog::new(
        Role::Fail,
        "The first bad commit",
        body.collect(),
        Purpose::Tell(Some(markdown)),
    ));
}

pub(super) fn bisection_stopped(update: &mut Update<'_>, narrowed: &Narrowed) {
    let headline = narrowed.headline();
    let markdown = report::markdown::of_stopped_bisection(&headline);
    let body = vec![
        Row::of(Role::Strong, headline),
        Row::of(Role::Muted, "The same bisection goes on from here."),
    ];
    update.state.dialogs.push_back(Dialog::new(
        Role::Warn,
        "The bisection was stopped",
        body,
        Purpose::Tell(Some(markdown)),
    ));
}

/// Of the diff on the screen, or else of the runs.
fn markdown(update: &Update<'_>) -> Option<String> {
    if let (
        Screen::Diff,
        Some(Values {
            diff: Some(Ok(diff)),
            around,
            ..
        }),
    ) = (update.state.screen, &update.state.diff)
    {
        return Some(report::diff::markdown(diff, around));
    }
    let board = update.state.board();
    // Half a batch must not read as a whole one, nor the last round as that of the present build.
    let runs: Vec<Judged> = board.jobs.iter().filter_map(Job::judged).cloned().collect();
    let is_superseded = update.state.visit.is_none() && update.state.is_busy();
    let is_whole = !is_superseded
        && !runs.is_empty()
        && board
            .jobs
            .iter()
            .all(|job| job.judged().is_some() || job.skipped().is_some());
    let skipped = board
        .skipped
        .iter()
        .chain(board.jobs.iter().filter_map(Job::skipped))
        .cloned()
        .collect();
    let mut report = is_whole.then(|| Report::new(runs, skipped, false))?;
    report.summary.exercise = board.exercise.clone();
    Some(report::markdown::of_runs(&report))
}

fn take_collector_command(update: &mut Update<'_>, command: String, request: Option<Request>) {
    if command.is_empty() {
        update.state.has_declined_command = true;
        return request
            .into_iter()
            .for_each(|request| batch::request(update, request));
    }
    update.state.waiting_request = request;
    update.ask_for(Work::Write(Writing::CollectorCommand(command)));
}

fn scope_of(ids: &[String]) -> String {
    match ids {
        [] => "It takes all scenarios. Mark or filter some to take only those.".to_owned(),
        _ => format!(
            "It takes {}.",
            crate::base::text::excerpt(&ids.join(", "), 120)
        ),
    }
}

fn coverage_rows(summary: &Summary, sources: &[(Stretch, Vec<String>)]) -> Vec<Row> {
    let mut rows = vec![Row::of(
        if summary.is_all_exercised() {
            Role::Pass
        } else {
            Role::Warn
        },
        summary.headline(),
    )];
    rows.extend(summary.missing.iter().map(|loss| {
        Row::of(Role::Warn, "missing counters: ")
            .hang()
            .and(Role::Text, loss)
    }));
    for (title, stretches) in summary
        .lists()
        .into_iter()
        .filter(|(_, stretches)| !stretches.is_empty())
    {
        rows.extend([Row::default(), Row::of(Role::Strong, title)]);
        for stretch in stretches {
            rows.push(Row::of(Role::Accent, stretch));
            let lines = sources
                .iter()
                .filter(|(of, _)| of == stretch)
                .flat_map(|(_, lines)| lines);
            let numbered = lines.zip(stretch.lines.map_or(1, |[first, _]| first)..);
            rows.extend(numbered.map(|(line, number)| {
                Row::of(Role::Muted, format!("{number:>6}  "))
                    .hang()
                    .and(Role::Text, line.replace('\t', "  "))
            }));
        }
    }
    rows.extend([Row::default(), Row::of(Role::Strong, "Statements that ran")]);
    rows.extend(summary.shares().map(|(package, share)| {
        Row::of(Role::Text, format!("{:>7}  ", share.to_string()))
            .hang()
            .and(Role::Muted, package)
    }));
    rows
}

//! The runs of a batch with their phases, and the session of the selected one.

use std::cmp::Ordering::{Equal, Greater, Less};

use ratatui::layout::{Constraint, Layout, Rect};
use unicode_width::UnicodeWidthStr;

use super::bars::{gauge, tail};
use super::canvas::{Canvas, Chrome, List, cut_top};
use crate::base::text::{count, elapsed};
use crate::engine::runner::Phase;
use crate::store::history::Tested;
use crate::tui::look::{Role, Row};
use crate::tui::state::{Batch, Board, Job, Pane, Stage, State};

/// From this width, the session stands beside the runs.
const WIDE: u16 = 90;

pub fn wanted_height(state: &State, width: u16) -> usize {
    let jobs = state.board().jobs.len();
    match jobs {
        _ if width >= WIDE => jobs.max(12),
        0 if !state.is_busy() => 1,
        _ => jobs + 8,
    }
}

pub fn draw(canvas: &mut Canvas<'_>, area: Rect) {
    let (state, board, focused) = (
        canvas.state,
        canvas.state.board(),
        canvas.has_focus(Pane::Progress),
    );
    let chrome = Chrome::new("Progress", focused);
    let since = |start| elapsed(state.now.duration_since(start).unsigned_abs());
    let chrome = chrome.about(Row::of(
        Role::Accent,
        state.task.map(|task| task.to_string()).unwrap_or_default(),
    ));
    // Between two batches of a task, the last one stays until there is something to read.
    if let (
        Batch::Preparing {
            since: start,
            output,
        },
        None,
    ) = (&state.batch, &state.visit)
        && !(state.has_started && output.rows.is_empty())
    {
        let mut inside = canvas.pane(area, chrome.status(Row::of(Role::Muted, since(*start))));
        let head = Row::of(Role::Accent, canvas.spinner())
            .and(Role::Text, " Getting Beacon and the agent ready");
        let has_room = inside.height > 2 || output.transfer.is_none();
        canvas.row(cut_top(&mut inside, has_room.into()), head);
        return canvas.rows(
            inside,
            tail(output, inside.width.into(), inside.height.into()),
        );
    }
    let kind = match (&state.visit, &state.batch) {
        (Some(_), _) => Row::of(Role::Gap, "saved"),
        (None, Batch::Cancelling) => Row::of(Role::Warn, "cancelling"),
        (None, _) => Row::of(Role::Gap, if board.is_replay { "replay" } else { "" }),
    };
    let note = board.selected().map(totals).unwrap_or_default();
    let mut inside = canvas.pane(
        area,
        chrome
            .about(kind)
            .status(status(state, board, area.width))
            .note(note),
    );
    let Some(job) = board.selected() else {
        return canvas.empty(
            inside,
            if board.loading {
                "Reading…"
            } else {
                "A run shows here as it happens."
            },
        );
    };
    let runs = if area.width >= WIDE {
        let [runs, session] = Layout::horizontal([
            Constraint::Length((inside.width / 2).min(88)),
            Constraint::Fill(1),
        ])
        .spacing(3)
        .areas(inside);
        let rule = Rect {
            x: runs.right() + 1,
            width: 1,
            ..runs
        };
        canvas.rows(rule, std::iter::repeat(Row::of(Role::Border, "│")));
        inside = session;
        runs
    } else {
        let height = usize::from(inside.height);
        let runs = cut_top(
            &mut inside,
            board.jobs.len().min(if height < 5 {
                height
            } else {
                (height / 2).max(2)
            }),
        );
        let rule = Row::of(Role::Border, "─".repeat(inside.width.into()));
        let has_room = inside.height > 3;
        canvas.row(cut_top(&mut inside, has_room.into()), rule);
        runs
    };
    draw_runs(canvas, runs, board, focused);
    draw_session(canvas, inside, job);
}

fn status(state: &State, board: &Board, width: u16) -> Row {
    let (done, all) = (
        board.jobs.iter().filter(|job| job.has_ended()).count(),
        board.jobs.len(),
    );
    let Some(started) = board.started.filter(|_| all > 0) else {
        return Row::of(Role::Muted, board.name.as_deref().unwrap_or_default());
    };
    let mut row = Row::default();
    if board.ended.is_none() && all > 1 {
        row = gauge(done as u64, all as u64, usize::from(width / 6).min(24)).gap(1);
    }
    let took = elapsed(
        board
            .ended
            .unwrap_or(state.now)
            .duration_since(started)
            .unsigned_abs(),
    );
    let cost = board
        .cost()
        .map(|dollars| format!(" ${dollars:.2}"))
        .unwrap_or_default();
    row.and(Role::Text, format!("{done}/{all} "))
        .and(Role::Muted, took)
        .and(Role::Warn, cost)
}

fn totals(job: &Job) -> Row {
    let totals = job.totals;
    if totals.turns == 0 {
        return Row::default();
    }
    let tokens = match totals.tokens {
        ..10_000 => totals.tokens.to_string(),
        tokens => format!("{}k", tokens / 1000),
    };
    let (turns, calls) = (
        count(totals.turns as usize, "turn"),
        count(totals.calls as usize, "call"),
    );
    let cost = job.cost().map_or(Row::of(Role::Muted, "free"), |dollars| {
        Row::of(Role::Warn, format!("${dollars:.4}"))
    });
    Row::of(
        Role::Muted,
        format!("{turns} · {calls} · {tokens} tokens · "),
    )
    .join(cost)
}

fn draw_runs(canvas: &mut Canvas<'_>, area: Rect, board: &Board, focused: bool) {
    let (now, spinner, label) = (canvas.state.now, canvas.spinner(), board.labeller());
    let width = usize::from(area.width);
    let longest = board
        .jobs
        .iter()
        .map(|job| label(job).width())
        .max()
        .unwrap_or(0);
    let name_width = longest.min(width.saturating_sub(24).max(width / 3)) + 1;
    let list = List {
        reach: super::canvas::columns(name_width),
        is_shared: true,
        ..List::new(&board.cursor, board.jobs.len(), focused)
    };
    canvas.list(area, &list, |index| {
        let job = &board.jobs[index];
        let took = Row::of(Role::Muted, job.took(now).map(elapsed).unwrap_or_default());
        let standing = match (&job.stage, job.judged()) {
            (
                Stage::Running {
                    phase, phase_since, ..
                },
                _,
            ) => {
                let lasted = elapsed(now.duration_since(*phase_since).unsigned_abs());
                let step = job
                    .steps
                    .last()
                    .filter(|(of, _)| of == phase)
                    .map_or("", |(_, step)| step);
                let dots = phases(job, *phase, spinner, None)
                    .gap(1)
                    .and(Role::Accent, phase);
                let timed = dots.clone().gap(1).and(Role::Muted, &lasted);
                let forms = [
                    phases(job, *phase, spinner, Some(&lasted)),
                    timed.clone().gap(1).and(Role::Text, step),
                    timed,
                ];
                forms
                    .into_iter()
                    .find(|form| name_width + form.width() + 8 <= width)
                    .unwrap_or(dots)
            }
            (_, Some(run)) if width >= name_width + 30 => job
                .standing()
                .join(job.trend())
                .and(Role::Muted, run.verdict.caveats()),
            _ => job.standing().join(job.trend()),
        };
        let role = if index == board.cursor.index {
            Role::Accent
        } else {
            Role::Text
        };
        // The agent and the path tell the rows apart, so it is the scenario's id that is cut.
        let route = label(job).split_off(job.scenario.len());
        let id = crate::base::text::clip(
            &job.scenario,
            (name_width - 1).saturating_sub(route.width()).max(4),
        );
        let name = Row::of(role, id + &route).fit(name_width - 1);
        vec![name.gap(2).join(standing).spread(took, width)]
    });
}

/// A dot for each phase; given the time that the current one has lasted, their names too.
fn phases(job: &Job, current: Phase, spinner: &str, lasted: Option<&str>) -> Row {
    job.phases.iter().fold(Row::default(), |row, phase| {
        match (phase.cmp(&current), lasted) {
            (Less, None) => row.and(Role::Pass, "●"),
            (Equal, None) => row.and(Role::Accent, spinner),
            (Greater, None) => row.and(Role::Muted, "○"),
            (Less, Some(_)) => row.and(Role::Pass, "✓ ").and(Role::Muted, phase).gap(1),
            (Equal, Some(lasted)) => row.and(Role::Accent, format!("{spinner} {phase} {lasted} ")),
            (Greater, Some(_)) => row.and(Role::Muted, format!("○ {phase} ")),
        }
    })
}

fn draw_session(canvas: &mut Canvas<'_>, mut area: Rect, job: &Job) {
    if let Some(run) = job
        .judged()
        .filter(|_| usize::from(area.height) > job.session.rows.len().min(6) + 1)
    {
        let about =
            [run.name(), Tested::of(&run.meta).to_string()].map(|text| Row::of(Role::Muted, text));
        canvas.rows(cut_top(&mut area, 2), about);
    }
    match tail(&job.session, area.width.into(), area.height.into()) {
        rows if !rows.is_empty() => canvas.rows(area, rows),
        _ if job.has_ended() => canvas.empty(area, "It has no session to show."),
        _ => canvas.empty(area, "Waiting for the agent…"),
    }
}

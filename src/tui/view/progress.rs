//! The runs of a batch with their phases, and the session of the selected one.

use std::cmp::Ordering::{Equal, Greater, Less};

use ratatui::layout::{Constraint, Layout, Rect};
use unicode_width::UnicodeWidthStr;

use super::bars::{output_tail_rows, progress_bar};
use super::canvas::{DashboardCanvas, ListWidget, PaneBorder, split_off_top};
use crate::base::text::{format_duration, pluralize};
use crate::engine::events::RunPhase;
use crate::store::history::TestedConfiguration;
use crate::tui::state::{
    DashboardBatchStatus, DashboardState, JobDisplayState, JobDisplayStatus, RunListState,
    RunScreenPane,
};
use crate::tui::styling::{StyleRole, StyledLine};

/// From this width, the session stands beside the runs.
const WIDE: u16 = 90;

pub fn preferred_height(state: &DashboardState, width: u16) -> usize {
    let jobs = state.shown_runs().jobs.len();
    match jobs {
        _ if width >= WIDE => jobs.max(12),
        0 if !state.is_busy() => 1,
        _ => jobs + 8,
    }
}

pub fn draw(canvas: &mut DashboardCanvas<'_>, area: Rect) {
    let (state, board, focused) = (
        canvas.state,
        canvas.state.shown_runs(),
        canvas.has_focus(RunScreenPane::Progress),
    );
    let chrome = PaneBorder::new("Progress", focused);
    let since = |start| format_duration(state.now.duration_since(start).unsigned_abs());
    let chrome = chrome.with_subtitle(StyledLine::new(
        StyleRole::Accent,
        state.task.map(|task| task.to_string()).unwrap_or_default(),
    ));
    // Between two batches of a task, the last one stays until there is something to read.
    if let (
        DashboardBatchStatus::Preparing {
            since: start,
            output,
        },
        None,
    ) = (&state.batch_status, &state.opened_runs)
        && !(state.has_started_batch && output.rows.is_empty())
    {
        let mut inside = canvas.draw_pane(
            area,
            chrome.with_status(StyledLine::new(StyleRole::Muted, since(*start))),
        );
        let head = StyledLine::new(StyleRole::Accent, canvas.spinner_glyph())
            .append(StyleRole::Text, " Getting Beacon and the agent ready");
        let has_room = inside.height > 2 || output.download.is_none();
        canvas.draw_row(split_off_top(&mut inside, has_room.into()), head);
        return canvas.draw_rows(
            inside,
            output_tail_rows(output, inside.width.into(), inside.height.into()),
        );
    }
    let kind = match (&state.opened_runs, &state.batch_status) {
        (Some(_), _) => StyledLine::new(StyleRole::Gap, "saved"),
        (None, DashboardBatchStatus::Cancelling) => StyledLine::new(StyleRole::Warn, "cancelling"),
        (None, _) => StyledLine::new(StyleRole::Gap, if board.is_replay { "replay" } else { "" }),
    };
    let note = board.selected().map(totals).unwrap_or_default();
    let mut inside = canvas.draw_pane(
        area,
        chrome
            .with_subtitle(kind)
            .with_status(status(state, board, area.width))
            .with_note(note),
    );
    let Some(job) = board.selected() else {
        return canvas.draw_placeholder(
            inside,
            if board.is_loading {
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
        canvas.draw_rows(
            rule,
            std::iter::repeat(StyledLine::new(StyleRole::Border, "│")),
        );
        inside = session;
        runs
    } else {
        let height = usize::from(inside.height);
        let runs = split_off_top(
            &mut inside,
            board.jobs.len().min(if height < 5 {
                height
            } else {
                (height / 2).max(2)
            }),
        );
        let rule = StyledLine::new(StyleRole::Border, "─".repeat(inside.width.into()));
        let has_room = inside.height > 3;
        canvas.draw_row(split_off_top(&mut inside, has_room.into()), rule);
        runs
    };
    draw_runs(canvas, runs, board, focused);
    draw_session(canvas, inside, job);
}

fn status(state: &DashboardState, board: &RunListState, width: u16) -> StyledLine {
    let (done, all) = (
        board.jobs.iter().filter(|job| job.has_ended()).count(),
        board.jobs.len(),
    );
    let Some(started) = board.started.filter(|_| all > 0) else {
        return StyledLine::new(
            StyleRole::Muted,
            board.batch_name.as_deref().unwrap_or_default(),
        );
    };
    let mut row = StyledLine::default();
    if board.ended.is_none() && all > 1 {
        row =
            progress_bar(done as u64, all as u64, usize::from(width / 6).min(24)).append_spaces(1);
    }
    let took = format_duration(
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
    row.append(StyleRole::Text, format!("{done}/{all} "))
        .append(StyleRole::Muted, took)
        .append(StyleRole::Warn, cost)
}

fn totals(job: &JobDisplayState) -> StyledLine {
    let totals = job.totals;
    if totals.turns == 0 {
        return StyledLine::default();
    }
    let tokens = match totals.tokens {
        ..10_000 => totals.tokens.to_string(),
        tokens => format!("{}k", tokens / 1000),
    };
    let (turns, calls) = (
        pluralize(totals.turns as usize, "turn"),
        pluralize(totals.calls as usize, "call"),
    );
    let cost = job
        .cost()
        .map_or(StyledLine::new(StyleRole::Muted, "free"), |dollars| {
            StyledLine::new(StyleRole::Warn, format!("${dollars:.4}"))
        });
    StyledLine::new(
        StyleRole::Muted,
        format!("{turns} · {calls} · {tokens} tokens · "),
    )
    .concat(cost)
}

fn draw_runs(canvas: &mut DashboardCanvas<'_>, area: Rect, board: &RunListState, focused: bool) {
    let (now, spinner, label) = (
        canvas.state.now,
        canvas.spinner_glyph(),
        board.job_labeller(),
    );
    let width = usize::from(area.width);
    let longest = board
        .jobs
        .iter()
        .map(|job| label(job).width())
        .max()
        .unwrap_or(0);
    let name_width = longest.min(width.saturating_sub(24).max(width / 3)) + 1;
    let list = ListWidget {
        highlight_width: super::canvas::saturating_u16(name_width),
        is_selection_shared: true,
        ..ListWidget::new(&board.cursor, board.jobs.len(), focused)
    };
    canvas.draw_list(area, &list, |index| {
        let job = &board.jobs[index];
        let took = StyledLine::new(
            StyleRole::Muted,
            job.elapsed(now).map(format_duration).unwrap_or_default(),
        );
        let standing = match (&job.status, job.judged_run()) {
            (
                JobDisplayStatus::Running {
                    phase, phase_since, ..
                },
                _,
            ) => {
                let lasted = format_duration(now.duration_since(*phase_since).unsigned_abs());
                let step = job
                    .steps
                    .last()
                    .filter(|(of, _)| of == phase)
                    .map_or("", |(_, step)| step);
                let dots = phases(job, *phase, spinner, None)
                    .append_spaces(1)
                    .append(StyleRole::Accent, phase);
                let timed = dots
                    .clone()
                    .append_spaces(1)
                    .append(StyleRole::Muted, &lasted);
                let forms = [
                    phases(job, *phase, spinner, Some(&lasted)),
                    timed.clone().append_spaces(1).append(StyleRole::Text, step),
                    timed,
                ];
                forms
                    .into_iter()
                    .find(|form| name_width + form.width() + 8 <= width)
                    .unwrap_or(dots)
            }
            (_, Some(run)) if width >= name_width + 30 => job
                .status_label()
                .concat(job.trend_label())
                .append(StyleRole::Muted, run.verdict.caveats()),
            _ => job.status_label().concat(job.trend_label()),
        };
        let role = if index == board.cursor.index {
            StyleRole::Accent
        } else {
            StyleRole::Text
        };
        // The agent and the path tell the rows apart, so it is the scenario's id that is cut.
        let route = label(job).split_off(job.scenario.len());
        let id = crate::base::text::truncate_to_width(
            &job.scenario,
            (name_width - 1).saturating_sub(route.width()).max(4),
        );
        let name = StyledLine::new(role, id + &route).fit_to_width(name_width - 1);
        vec![
            name.append_spaces(2)
                .concat(standing)
                .append_right_aligned(took, width),
        ]
    });
}

/// A dot for each phase; given the time that the current one has lasted, their names too.
fn phases(
    job: &JobDisplayState,
    current: RunPhase,
    spinner: &str,
    lasted: Option<&str>,
) -> StyledLine {
    job.phases.iter().fold(StyledLine::default(), |row, phase| {
        match (phase.cmp(&current), lasted) {
            (Less, None) => row.append(StyleRole::Pass, "●"),
            (Equal, None) => row.append(StyleRole::Accent, spinner),
            (Greater, None) => row.append(StyleRole::Muted, "○"),
            (Less, Some(_)) => row
                .append(StyleRole::Pass, "✓ ")
                .append(StyleRole::Muted, phase)
                .append_spaces(1),
            (Equal, Some(lasted)) => {
                row.append(StyleRole::Accent, format!("{spinner} {phase} {lasted} "))
            }
            (Greater, Some(_)) => row.append(StyleRole::Muted, format!("○ {phase} ")),
        }
    })
}

fn draw_session(canvas: &mut DashboardCanvas<'_>, mut area: Rect, job: &JobDisplayState) {
    if let Some(run) = job
        .judged_run()
        .filter(|_| usize::from(area.height) > job.session_output.rows.len().min(6) + 1)
    {
        let about = [
            run.name(),
            TestedConfiguration::from_meta(&run.meta).to_string(),
        ]
        .map(|text| StyledLine::new(StyleRole::Muted, text));
        canvas.draw_rows(split_off_top(&mut area, 2), about);
    }
    match output_tail_rows(&job.session_output, area.width.into(), area.height.into()) {
        rows if !rows.is_empty() => canvas.draw_rows(area, rows),
        _ if job.has_ended() => canvas.draw_placeholder(area, "It has no session to show."),
        _ => canvas.draw_placeholder(area, "Waiting for the agent…"),
    }
}

//! The saved runs, and the verdict of the selected one.

use std::time::Duration;

use ratatui::layout::{Constraint, Layout, Rect};

use super::canvas::{DashboardCanvas, ListWidget, PaneBorder, saturating_u16, split_off_top};
use super::{histogram, verdict};
use crate::base::text::{format_duration, pluralize};
use crate::store::history::{RunHistoryEntry, run_name};
use crate::tui::keys::{KeyAction, KeyScope};
use crate::tui::state::{
    DashboardState, HistoryAnnotation, HistoryScreenState, RunListState, run_status_label,
};
use crate::tui::styling::{StyleRole, StyledLine};

/// From this width, the verdict stands beside the list.
const WIDE: u16 = 150;
/// Each column's title and width, and the width of the table from which it is shown.
const COLUMNS: [(&str, usize, usize); 11] = [
    ("STARTED", 15, 50),
    ("OUTCOME", 14, 0),
    ("SCENARIO", 0, 0),
    ("VIA", 7, 60),
    ("BEACON", 11, 76),
    ("TOOK", 7, 91),
    ("AGENT", 9, 68),
    ("VERSION", 9, 109),
    ("MODEL", 10, 121),
    ("BATCH", 7, 101),
    ("PROVIDER", 9, 133),
];

pub fn draw(canvas: &mut DashboardCanvas<'_>, area: Rect) {
    let history = &canvas.state.history;
    let beside = if area.width >= WIDE && history.visible_count() > 0 {
        (area.width * 3 / 8).min(80)
    } else {
        0
    };
    let [table, side] =
        Layout::horizontal([Constraint::Fill(1), Constraint::Length(beside)]).areas(area);
    draw_table(canvas, table, history);
    if beside > 0 {
        draw_verdict(
            canvas,
            side,
            history
                .verdict_preview
                .as_deref()
                .unwrap_or(&RunListState::default()),
        );
    }
}

fn draw_table(canvas: &mut DashboardCanvas<'_>, area: Rect, history: &HistoryScreenState) {
    let (state, shown, all) = (
        canvas.state,
        history.visible_count(),
        history.all_runs().len(),
    );
    let marks = if history.marks.is_empty() {
        String::new()
    } else {
        format!("{} · ", pluralize(history.marks.len(), "mark"))
    };
    let of = if shown < all {
        format!("{shown} of ")
    } else {
        String::new()
    };
    let status = StyledLine::new(StyleRole::Accent, marks)
        .append(StyleRole::Muted, format!("{of}{}", pluralize(all, "run")));
    let outcome = history
        .outcome_filter
        .map(|outcome| StyledLine::new(outcome, outcome))
        .unwrap_or_default();
    let note = StyledLine::new(
        StyleRole::Muted,
        history.selected().map_or("", |run| &run.name),
    );
    let chrome = PaneBorder::new("History", true)
        .with_subtitle(outcome)
        .with_filter(&history.filter)
        .with_status(status)
        .with_note(note);
    let mut inside = canvas.draw_pane(area, chrome);
    let nothing = |text: String, hint| {
        [
            StyledLine::new(StyleRole::Muted, text),
            StyledLine::default(),
            hint,
        ]
    };
    match &history.error {
        Some(problem) => return canvas.draw_wrapped(inside, &StyledLine::from_error(problem)),
        None if !history.is_loaded => {
            return canvas.draw_placeholder(inside, "Reading the saved runs…");
        }
        None if all == 0 => {
            let text = format!(
                "No run is saved in {} yet.",
                state
                    .environment
                    .directories
                    .abbreviate_path(&state.environment.runs_dir)
            );
            return canvas.draw_wrapped(
                inside,
                &nothing(
                    text,
                    canvas.state.key_hint(
                        KeyScope::Anywhere,
                        KeyAction::ShowRun,
                        "goes to the scenarios.",
                    ),
                ),
            );
        }
        None if shown == 0 => {
            return canvas.draw_wrapped(
                inside,
                &nothing(
                    "No run matches.".into(),
                    canvas
                        .state
                        .key_hint(KeyScope::Anywhere, KeyAction::Back, "shows all."),
                ),
            );
        }
        None => {}
    }
    let width = usize::from(inside.width);
    canvas.draw_row(
        split_off_top(&mut inside, 1),
        line(
            "",
            COLUMNS.map(|(title, ..)| StyledLine::new(StyleRole::Muted, title)),
            width,
        ),
    );
    let batch_at = |index: usize| history.get(index).and_then(|run| run.batch.as_deref());
    let is_headed =
        |index: usize| inside.height > 6 && (index == 0 || batch_at(index - 1) != batch_at(index));
    canvas.draw_list(
        inside,
        &ListWidget {
            has_heading: &is_headed,
            ..ListWidget::new(&history.cursor, shown, true)
        },
        |index| {
            let Some(run) = history.get(index) else {
                return Vec::new();
            };
            let marked = history.marks.iter().any(|mark| mark.covers(run));
            let row = line(
                if marked { "●" } else { "" },
                cells(state, run, history.annotation(index)),
                width,
            );
            is_headed(index)
                .then(|| heading(history, run))
                .into_iter()
                .chain([row])
                .collect()
        },
    );
}

/// The batch, its build and its outcomes.
fn heading(history: &HistoryScreenState, run: &RunHistoryEntry) -> StyledLine {
    let Some(batch) = &run.batch else {
        return StyledLine::new(StyleRole::Strong, "No batch");
    };
    let build = run
        .tested
        .beacon_build_label()
        .map(|name| format!("  {}", name.rsplit('/').next().unwrap_or_default()));
    let head = StyledLine::new(StyleRole::Strong, format!("Batch {batch}"))
        .append(StyleRole::Accent, build.unwrap_or_default());
    let outcomes = history
        .batch_outcome_counts(batch)
        .into_iter()
        .flatten()
        .rev();
    outcomes.fold(head, |row, (outcome, runs)| {
        row.append_spaces(2)
            .append(*outcome, format!("{runs} {outcome}"))
    })
}

fn line(mark: &str, cells: [StyledLine; 11], width: usize) -> StyledLine {
    let shown = || {
        COLUMNS
            .iter()
            .map(|(_, columns, from)| (width >= *from).then_some(*columns))
    };
    let rest = width
        .saturating_sub(shown().flatten().sum::<usize>() + 1)
        .min(40);
    let cells = cells
        .into_iter()
        .zip(shown())
        .filter_map(|(cell, columns)| Some((cell, columns?)));
    cells.fold(
        StyledLine::new(StyleRole::Accent, mark).fit_to_width(1),
        |row, (cell, columns)| {
            row.append_spaces(1).concat(
                cell.fit_to_width(if columns == 0 { rest } else { columns }.saturating_sub(1)),
            )
        },
    )
}

fn cells(
    state: &DashboardState,
    run: &RunHistoryEntry,
    remark: Option<&HistoryAnnotation>,
) -> [StyledLine; 11] {
    let muted = |text: Option<String>| StyledLine::new(StyleRole::Muted, text.unwrap_or_default());
    let (role, word) = run_status_label(run);
    let beside = match remark {
        Some(HistoryAnnotation::Flaky) => StyledLine::new(StyleRole::Warn, " flaky"),
        Some(HistoryAnnotation::ChangedFrom(outcome)) => {
            StyledLine::new(StyleRole::Warn, format!(" was {outcome}"))
        }
        None if run.known_gap_count > 0 => StyledLine::new(
            StyleRole::Gap,
            format!(" {}", pluralize(run.known_gap_count, "gap")),
        ),
        None => StyledLine::default(),
    };
    let kind = if run.replay_of.is_some() {
        " replay"
    } else {
        ""
    };
    let tested = &run.tested;
    [
        StyledLine::new(
            StyleRole::Muted,
            state
                .time_zone
                .to_datetime(run.started)
                .strftime("%m-%d %H:%M:%S"),
        ),
        StyledLine::new(role, word).concat(beside),
        StyledLine::new(
            StyleRole::Text,
            if run.scenario.is_empty() {
                &run.name
            } else {
                &run.scenario
            },
        )
        .append(StyleRole::Gap, kind),
        StyledLine::new(StyleRole::Muted, tested.via),
        StyledLine::new(
            StyleRole::Accent,
            tested
                .beacon_build_label()
                .as_deref()
                .and_then(|name| name.rsplit('/').next())
                .unwrap_or_default(),
        ),
        muted(
            run.duration_ms
                .map(Duration::from_millis)
                .map(format_duration),
        ),
        StyledLine::new(StyleRole::Muted, tested.agent.label()),
        muted(tested.agent.version.clone()),
        muted(tested.model.map(|model| model.to_string())),
        muted(
            run.batch
                .as_deref()
                .and_then(|name| name.rsplit('-').next())
                .map(str::to_owned),
        ),
        muted(tested.provider.clone()),
    ]
}

fn draw_verdict(canvas: &mut DashboardCanvas<'_>, area: Rect, board: &RunListState) {
    let events = Constraint::Length(
        saturating_u16(board.histogram_bars().len().max(1) + 3).min(area.height / 2),
    );
    let [tree, bars] = Layout::vertical([Constraint::Fill(1), events]).areas(area);
    let name = board
        .selected()
        .and_then(|job| job.dir.as_deref())
        .map(run_name)
        .unwrap_or_default();
    let inside = canvas.draw_pane(
        tree,
        PaneBorder::new("Verdict", false).with_subtitle(StyledLine::new(StyleRole::Muted, name)),
    );
    verdict::draw_tree(canvas, inside, board, None);
    histogram::draw(canvas, bars, board, false);
}

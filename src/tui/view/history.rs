//! The saved runs, and the verdict of the selected one.

use std::time::Duration;

use ratatui::layout::{Constraint, Layout, Rect};

use super::canvas::{Canvas, Chrome, List, columns, cut_top};
use super::{histogram, verdict};
use crate::base::text::{count, elapsed};
use crate::store::history::{Listed, name_of};
use crate::tui::keys::{Action, Scope};
use crate::tui::look::{Role, Row};
use crate::tui::state::{Board, History, Remark, State, standing};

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

pub fn draw(canvas: &mut Canvas<'_>, area: Rect) {
    let history = &canvas.state.history;
    let beside = if area.width >= WIDE && history.count() > 0 {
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
            history.peek.as_deref().unwrap_or(&Board::default()),
        );
    }
}

fn draw_table(canvas: &mut Canvas<'_>, area: Rect, history: &History) {
    let (state, shown, all) = (canvas.state, history.count(), history.all().len());
    let marks = if history.marks.is_empty() {
        String::new()
    } else {
        format!("{} · ", count(history.marks.len(), "mark"))
    };
    let of = if shown < all {
        format!("{shown} of ")
    } else {
        String::new()
    };
    let status =
        Row::of(Role::Accent, marks).and(Role::Muted, format!("{of}{}", count(all, "run")));
    let outcome = history
        .outcome
        .map(|outcome| Row::of(outcome, outcome))
        .unwrap_or_default();
    let note = Row::of(Role::Muted, history.selected().map_or("", |run| &run.name));
    let chrome = Chrome::new("History", true)
        .about(outcome)
        .filtered(&history.filter)
        .status(status)
        .note(note);
    let mut inside = canvas.pane(area, chrome);
    let nothing = |text: String, hint| [Row::of(Role::Muted, text), Row::default(), hint];
    match &history.trouble {
        Some(problem) => return canvas.wrapped(inside, &Row::problem(problem)),
        None if !history.loaded => return canvas.empty(inside, "Reading the saved runs…"),
        None if all == 0 => {
            let text = format!(
                "No run is saved in {} yet.",
                state.environment.places.short(&state.environment.runs)
            );
            return canvas.wrapped(
                inside,
                &nothing(
                    text,
                    canvas
                        .state
                        .hint(Scope::Anywhere, Action::ShowRun, "goes to the scenarios."),
                ),
            );
        }
        None if shown == 0 => {
            return canvas.wrapped(
                inside,
                &nothing(
                    "No run matches.".into(),
                    canvas
                        .state
                        .hint(Scope::Anywhere, Action::Back, "shows all."),
                ),
            );
        }
        None => {}
    }
    let width = usize::from(inside.width);
    canvas.row(
        cut_top(&mut inside, 1),
        line(
            "",
            COLUMNS.map(|(title, ..)| Row::of(Role::Muted, title)),
            width,
        ),
    );
    let batch_at = |index: usize| history.get(index).and_then(|run| run.batch.as_deref());
    let is_headed =
        |index: usize| inside.height > 6 && (index == 0 || batch_at(index - 1) != batch_at(index));
    canvas.list(
        inside,
        &List {
            is_headed: &is_headed,
            ..List::new(&history.cursor, shown, true)
        },
        |index| {
            let Some(run) = history.get(index) else {
                return Vec::new();
            };
            let marked = history.marks.iter().any(|mark| mark.covers(run));
            let row = line(
                if marked { "●" } else { "" },
                cells(state, run, history.remark(index)),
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
fn heading(history: &History, run: &Listed) -> Row {
    let Some(batch) = &run.batch else {
        return Row::of(Role::Strong, "No batch");
    };
    let build = run
        .tested
        .beacon_build()
        .map(|name| format!("  {}", name.rsplit('/').next().unwrap_or_default()));
    let head = Row::of(Role::Strong, format!("Batch {batch}"))
        .and(Role::Accent, build.unwrap_or_default());
    let outcomes = history.outcomes_of(batch).into_iter().flatten().rev();
    outcomes.fold(head, |row, (outcome, runs)| {
        row.gap(2).and(*outcome, format!("{runs} {outcome}"))
    })
}

fn line(mark: &str, cells: [Row; 11], width: usize) -> Row {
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
        Row::of(Role::Accent, mark).fit(1),
        |row, (cell, columns)| {
            row.gap(1)
                .join(cell.fit(if columns == 0 { rest } else { columns }.saturating_sub(1)))
        },
    )
}

fn cells(state: &State, run: &Listed, remark: Option<&Remark>) -> [Row; 11] {
    let muted = |text: Option<String>| Row::of(Role::Muted, text.unwrap_or_default());
    let (role, word) = standing(run);
    let beside = match remark {
        Some(Remark::Flaky) => Row::of(Role::Warn, " flaky"),
        Some(Remark::Was(outcome)) => Row::of(Role::Warn, format!(" was {outcome}")),
        None if run.known_gaps > 0 => {
            Row::of(Role::Gap, format!(" {}", count(run.known_gaps, "gap")))
        }
        None => Row::default(),
    };
    let kind = if run.replay_of.is_some() {
        " replay"
    } else {
        ""
    };
    let tested = &run.tested;
    [
        Row::of(
            Role::Muted,
            state
                .zone
                .to_datetime(run.started)
                .strftime("%m-%d %H:%M:%S"),
        ),
        Row::of(role, word).join(beside),
        Row::of(
            Role::Text,
            if run.scenario.is_empty() {
                &run.name
            } else {
                &run.scenario
            },
        )
        .and(Role::Gap, kind),
        Row::of(Role::Muted, tested.via),
        Row::of(
            Role::Accent,
            tested
                .beacon_build()
                .as_deref()
                .and_then(|name| name.rsplit('/').next())
                .unwrap_or_default(),
        ),
        muted(run.duration_ms.map(Duration::from_millis).map(elapsed)),
        Row::of(Role::Muted, tested.agent.word()),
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

fn draw_verdict(canvas: &mut Canvas<'_>, area: Rect, board: &Board) {
    let events = Constraint::Length(columns(board.bars().len().max(1) + 3).min(area.height / 2));
    let [tree, bars] = Layout::vertical([Constraint::Fill(1), events]).areas(area);
    let name = board
        .selected()
        .and_then(|job| job.dir.as_deref())
        .map(name_of)
        .unwrap_or_default();
    let inside = canvas.pane(
        tree,
        Chrome::new("Verdict", false).about(Row::of(Role::Muted, name)),
    );
    verdict::draw_tree(canvas, inside, board, None);
    histogram::draw(canvas, bars, board, false);
}

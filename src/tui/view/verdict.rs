//! The verdict tree.

use ratatui::layout::Rect;

use super::canvas::{Canvas, Chrome, List};
use crate::store::meta::Observed;
use crate::tui::keys::{Action, Scope};
use crate::tui::look::{Role, Row};
use crate::tui::state::{Board, Node, Pane, State, Step};

/// The most lines that one node takes; copying it gives the rest.
const TALLEST: usize = 8;

pub fn draw(canvas: &mut Canvas<'_>, area: Rect) {
    let (state, board, focused) = (
        canvas.state,
        canvas.state.board(),
        canvas.has_focus(Pane::Verdict),
    );
    let mut runs = board.jobs.iter().filter_map(|job| job.judged());
    let status = match board.jobs.as_slice() {
        [job] if job.has_ended() => job.standing(),
        [_] => Row::default(),
        [] if board.failure.is_some() => Row::of(Role::Fail, "nothing was run"),
        _ => board.totals(),
    };
    let note = if runs.clone().any(|run| !run.verdict.beacon_tested) {
        Row::of(Role::Warn, "Beacon was not tested")
    } else if runs.any(|run| run.meta.build.no_build == Observed::Yes) {
        Row::of(Role::Warn, "binaries tested as they are (--no-build)")
    } else if state.has_gap_to_drop() {
        state.hint(Scope::Run, Action::Fix, "drops the fixed gap")
    } else if focused && area.height < 12 && !state.zoomed && !board.is_empty() {
        canvas.state.hint(Scope::Run, Action::Zoom, "zoom")
    } else {
        Row::default()
    };
    let inside = canvas.pane(
        area,
        Chrome::new("Verdict", focused).status(status).note(note),
    );
    match board.trouble.as_ref().or(board.failure.as_ref()) {
        Some(problem) => canvas.wrapped(inside, &Row::problem(problem)),
        None if !board.is_empty() => draw_tree(canvas, inside, board, Some(focused)),
        None if board.loading => canvas.empty(inside, "Reading…"),
        None if state.is_busy() => canvas.empty(inside, "Expectations tick off here."),
        None => canvas.wrapped(inside, &first_steps(state, inside.height)),
    }
}

fn first_steps(state: &State, height: u16) -> Vec<Row> {
    let step = |scope, action, words| {
        Row::of(Role::Key, state.keys.name(scope, action))
            .fit(6)
            .hang()
            .and(Role::Text, words)
    };
    let mut rows = vec![
        if state.focus == Pane::Scenarios {
            step(Scope::Scenarios, Action::Enter, "run the selected scenario")
        } else {
            step(Scope::Anywhere, Action::Back, "choose a scenario to run")
        },
        step(
            Scope::Work,
            Action::BuildAndRun,
            "build what is stale, and run it",
        ),
        step(Scope::Work, Action::Watch, "do that on every save"),
        step(
            Scope::Anywhere,
            Action::Choose,
            "choose the Beacon and the agent",
        ),
        step(Scope::Anywhere, Action::Palette, "find any other command"),
    ];
    if height > 8 {
        let pitch = "A run drives a real agent in a disposable guest, then holds Beacon's log against what the agent did.";
        rows.splice(0..0, [Row::of(Role::Muted, pitch), Row::default()]);
        rows.extend([
            Row::default(),
            state.hint(Scope::Anywhere, Action::Help, "lists every key."),
        ]);
    }
    rows
}

/// With no `focused`, it is only to be read, and has no selection.
pub fn draw_tree(canvas: &mut Canvas<'_>, area: Rect, board: &Board, focused: Option<bool>) {
    let nodes = board.nodes();
    let selected = focused.map(|_| board.node_index(&nodes));
    if let Some(selected) = selected {
        // Whatever is under a node that has just been gone to should be in view with it.
        let under = nodes
            .iter()
            .skip(selected)
            .take_while(|node| node.id.starts_with(&nodes[selected].id));
        if under.count() > 1 && !board.pinned {
            board.tree_cursor.top.set(selected);
        }
    }
    let list = List {
        selected,
        is_shared: true,
        ..List::new(&board.tree_cursor, nodes.len(), focused == Some(true))
    };
    canvas.list(area, &list, |index| lines(&nodes[index], area.width.into()));
}

fn lines(node: &Node, width: usize) -> Vec<Row> {
    let glyph = match node.unfolded {
        Some(true) => "▾ ",
        Some(false) => "▸ ",
        None if matches!(node.id[..], [Step::Job(_)]) => "  ",
        None => "",
    };
    let indent = Row::default()
        .gap(2 * (node.id.len() - 1))
        .and(Role::Muted, glyph)
        .hang();
    let is_folded_reason = node.id.last() == Some(&Step::Why) && node.unfolded == Some(false);
    indent
        .join(node.row.clone())
        .lines_within(width, if is_folded_reason { 1 } else { TALLEST })
}

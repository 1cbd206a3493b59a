//! The verdict tree.

use ratatui::layout::Rect;

use super::canvas::{DashboardCanvas, ListWidget, PaneBorder};
use crate::store::meta::ObservedFlag;
use crate::tui::keys::{KeyAction, KeyScope};
use crate::tui::state::{
    DashboardState, RunListState, RunScreenPane, VerdictNodeSegment, VerdictTreeNode,
};
use crate::tui::styling::{StyleRole, StyledLine};

/// The most lines that one node takes; copying it gives the rest.
const TALLEST: usize = 8;

pub fn draw(canvas: &mut DashboardCanvas<'_>, area: Rect) {
    let (state, board, focused) = (
        canvas.state,
        canvas.state.shown_runs(),
        canvas.has_focus(RunScreenPane::Verdict),
    );
    let mut runs = board.jobs.iter().filter_map(|job| job.judged_run());
    let status = match board.jobs.as_slice() {
        [job] if job.has_ended() => job.status_label(),
        [_] => StyledLine::default(),
        [] if board.build_failure.is_some() => StyledLine::new(StyleRole::Fail, "nothing was run"),
        _ => board.totals_row(),
    };
    let note = if runs.clone().any(|run| !run.verdict.beacon_tested) {
        StyledLine::new(StyleRole::Warn, "Beacon was not tested")
    } else if runs.any(|run| run.meta.build.no_build == ObservedFlag::Yes) {
        StyledLine::new(StyleRole::Warn, "binaries tested as they are (--no-build)")
    } else if state.has_gap_to_drop() {
        state.key_hint(KeyScope::Run, KeyAction::Fix, "drops the fixed gap")
    } else if focused && area.height < 12 && !state.zoomed && !board.is_empty() {
        canvas
            .state
            .key_hint(KeyScope::Run, KeyAction::Zoom, "zoom")
    } else {
        StyledLine::default()
    };
    let inside = canvas.draw_pane(
        area,
        PaneBorder::new("Verdict", focused)
            .with_status(status)
            .with_note(note),
    );
    match board.error.as_ref().or(board.build_failure.as_ref()) {
        Some(problem) => canvas.draw_wrapped(inside, &StyledLine::from_error(problem)),
        None if !board.is_empty() => draw_tree(canvas, inside, board, Some(focused)),
        None if board.is_loading => canvas.draw_placeholder(inside, "Reading…"),
        None if state.is_busy() => canvas.draw_placeholder(inside, "Expectations tick off here."),
        None => canvas.draw_wrapped(inside, &first_steps(state, inside.height)),
    }
}

fn first_steps(state: &DashboardState, height: u16) -> Vec<StyledLine> {
    let step = |scope, action, words| {
        StyledLine::new(StyleRole::Key, state.keymap.key_name(scope, action))
            .fit_to_width(6)
            .indent_wrapped_here()
            .append(StyleRole::Text, words)
    };
    let mut rows = vec![
        if state.focus == RunScreenPane::Scenarios {
            step(
                KeyScope::Scenarios,
                KeyAction::Enter,
                "run the selected scenario",
            )
        } else {
            step(
                KeyScope::Anywhere,
                KeyAction::Back,
                "choose a scenario to run",
            )
        },
        step(
            KeyScope::Work,
            KeyAction::BuildAndRun,
            "build what is stale, and run it",
        ),
        step(KeyScope::Work, KeyAction::Watch, "do that on every save"),
        step(
            KeyScope::Anywhere,
            KeyAction::Choose,
            "choose the Beacon and the agent",
        ),
        step(
            KeyScope::Anywhere,
            KeyAction::Palette,
            "find any other command",
        ),
    ];
    if height > 8 {
        let pitch = "A run drives a real agent in a disposable guest, then holds Beacon's log against what the agent did.";
        rows.splice(
            0..0,
            [
                StyledLine::new(StyleRole::Muted, pitch),
                StyledLine::default(),
            ],
        );
        rows.extend([
            StyledLine::default(),
            state.key_hint(KeyScope::Anywhere, KeyAction::Help, "lists every key."),
        ]);
    }
    rows
}

/// With no `focused`, it is only to be read, and has no selection.
pub fn draw_tree(
    canvas: &mut DashboardCanvas<'_>,
    area: Rect,
    board: &RunListState,
    focused: Option<bool>,
) {
    let nodes = board.verdict_nodes();
    let selected = focused.map(|_| board.selected_node_index(&nodes));
    if let Some(selected) = selected {
        // Whatever is under a node that has just been gone to should be in view with it.
        let under = nodes
            .iter()
            .skip(selected)
            .take_while(|node| node.path.starts_with(&nodes[selected].path));
        if under.count() > 1 && !board.is_selection_pinned {
            board.tree_cursor.first_visible.set(selected);
        }
    }
    let list = ListWidget {
        selected,
        is_selection_shared: true,
        ..ListWidget::new(&board.tree_cursor, nodes.len(), focused == Some(true))
    };
    canvas.draw_list(area, &list, |index| lines(&nodes[index], area.width.into()));
}

fn lines(node: &VerdictTreeNode, width: usize) -> Vec<StyledLine> {
    let glyph = match node.expanded {
        Some(true) => "▾ ",
        Some(false) => "▸ ",
        None if matches!(node.path[..], [VerdictNodeSegment::Job(_)]) => "  ",
        None => "",
    };
    let indent = StyledLine::default()
        .append_spaces(2 * (node.path.len() - 1))
        .append(StyleRole::Muted, glyph)
        .indent_wrapped_here();
    let is_folded_reason =
        node.path.last() == Some(&VerdictNodeSegment::Why) && node.expanded == Some(false);
    indent
        .concat(node.row.clone())
        .wrap_to_max_lines(width, if is_folded_reason { 1 } else { TALLEST })
}

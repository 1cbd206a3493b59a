//! Draws the Verdict pane, which shows the runs and their findings as a tree. Until there is a run,
//! it shows how to start one.
//!
//! A "job" here is one run of a batch, which may still be queued or running.

use ratatui::layout::Rect;

use super::canvas::{DashboardCanvas, ListWidget, PaneBorder};
use crate::store::meta::ObservedFlag;
use crate::tui::keys::{KeyAction, KeyScope};
use crate::tui::state::{
    DashboardState, JobDisplayState, RunListState, RunScreenPane, VerdictNodeSegment,
    VerdictTreeNode,
};
use crate::tui::styling::{StyleRole, StyledLine};

/// The most lines that one node takes. The user can copy the node to get the rest.
const MAX_NODE_LINES: usize = 8;
/// The number of columns by which each level of the tree is indented.
const INDENT_WIDTH: usize = 2;
/// If the pane has fewer rows than this, its border shows the key that zooms in on it.
const ZOOM_HINT_HEIGHT: u16 = 12;
/// The getting-started text includes its introduction if it has at least this many rows.
const MIN_INTRODUCTION_HEIGHT: u16 = 9;
/// The width of the key names in the getting-started text.
const KEY_COLUMN_WIDTH: usize = 6;

pub fn draw(canvas: &mut DashboardCanvas<'_>, area: Rect) {
    let state = canvas.state;
    let run_list = state.shown_runs();
    let is_focused = canvas.has_focus(RunScreenPane::Verdict);

    let border = PaneBorder::new("Verdict", is_focused)
        .with_status(border_status(run_list))
        .with_note(border_note(state, is_focused, area.height));
    let inside = canvas.draw_pane(area, border);

    if let Some(error) = run_list.error.as_ref().or(run_list.build_failure.as_ref()) {
        canvas.draw_wrapped(inside, &StyledLine::from_error(error));
    } else if !run_list.is_empty() {
        draw_tree(canvas, inside, run_list, Some(is_focused));
    } else if run_list.is_loading {
        canvas.draw_placeholder(inside, "Reading…");
    } else if state.is_busy() {
        canvas.draw_placeholder(inside, "Each expectation is ticked here as it is met.");
    } else {
        canvas.draw_wrapped(inside, &getting_started_lines(state, inside.height));
    }
}

/// Returns the status in the pane's border: a single job's outcome, or the totals of several jobs.
fn border_status(run_list: &RunListState) -> StyledLine {
    match run_list.jobs.as_slice() {
        [job] if job.has_ended() => job.status_label(),
        [_] => StyledLine::default(),
        [] if run_list.build_failure.is_some() => {
            StyledLine::new(StyleRole::Fail, "nothing was run")
        }
        _ => run_list.totals_row(),
    }
}

/// Returns the most important warning or key hint for the pane's border, or an empty line.
fn border_note(state: &DashboardState, is_focused: bool, pane_height: u16) -> StyledLine {
    let run_list = state.shown_runs();
    let judged_runs = || run_list.jobs.iter().filter_map(JobDisplayState::judged_run);
    let is_cramped = pane_height < ZOOM_HINT_HEIGHT && !state.is_zoomed && !run_list.is_empty();

    if judged_runs().any(|run| !run.verdict.beacon_tested) {
        StyledLine::new(StyleRole::Warn, "Beacon was not tested")
    } else if judged_runs().any(|run| run.meta.build.no_build == ObservedFlag::Yes) {
        StyledLine::new(StyleRole::Warn, "binaries tested as they are (--no-build)")
    } else if state.has_gap_to_drop() {
        state.key_hint(KeyScope::Run, KeyAction::Fix, "drops the fixed gap")
    } else if is_focused && is_cramped {
        state.key_hint(KeyScope::Run, KeyAction::Zoom, "zoom")
    } else {
        StyledLine::default()
    }
}

/// Returns the keys that a new user needs first, with an introduction if `height` has room for it.
fn getting_started_lines(state: &DashboardState, height: u16) -> Vec<StyledLine> {
    let key_line = |scope, action, description| {
        StyledLine::new(StyleRole::Key, state.keymap.key_name(scope, action))
            .fit_to_width(KEY_COLUMN_WIDTH)
            .indent_wrapped_here()
            .append(StyleRole::Text, description)
    };
    let first_step = if state.focus == RunScreenPane::Scenarios {
        key_line(
            KeyScope::Scenarios,
            KeyAction::Enter,
            "run the selected scenario",
        )
    } else {
        key_line(
            KeyScope::Anywhere,
            KeyAction::Back,
            "choose a scenario to run",
        )
    };
    let key_lines = vec![
        first_step,
        key_line(
            KeyScope::Work,
            KeyAction::Watch,
            "build and run on every save",
        ),
        key_line(
            KeyScope::Work,
            KeyAction::Review,
            "see what your change does",
        ),
        key_line(
            KeyScope::Anywhere,
            KeyAction::Choose,
            "choose the Beacon and the agent",
        ),
        key_line(
            KeyScope::Anywhere,
            KeyAction::Palette,
            "find any other command",
        ),
    ];
    if height < MIN_INTRODUCTION_HEIGHT {
        return key_lines;
    }

    let introduction = "A run drives a real agent in a disposable guest, \
                        then checks Beacon's log against what the agent did.";
    let mut lines = vec![
        StyledLine::new(StyleRole::Muted, introduction),
        StyledLine::default(),
    ];
    lines.extend(key_lines);
    lines.push(StyledLine::default());
    lines.push(state.key_hint(KeyScope::Anywhere, KeyAction::Help, "lists every key."));
    lines
}

/// Draws the tree of `run_list`. `focused` says whether its pane has the keyboard focus, and `None`
/// draws a read-only preview with no selection.
pub fn draw_tree(
    canvas: &mut DashboardCanvas<'_>,
    area: Rect,
    run_list: &RunListState,
    focused: Option<bool>,
) {
    let nodes = run_list.verdict_nodes();
    let selected = focused
        .is_some()
        .then(|| run_list.selected_node_index(&nodes));

    // A node that was selected automatically scrolls to the top, so that its children are in view.
    if let Some(index) = selected
        && !run_list.is_selection_pinned
        && has_visible_children(&nodes, index)
    {
        run_list.tree_cursor.first_visible.set(index);
    }

    let list = ListWidget {
        selected,
        is_selection_shared: true,
        ..ListWidget::new(&run_list.tree_cursor, nodes.len(), focused == Some(true))
    };
    canvas.draw_list(area, &list, |index| {
        node_lines(&nodes[index], area.width.into())
    });
}

/// Whether the node after `index` is a child of the node at `index`.
fn has_visible_children(nodes: &[VerdictTreeNode], index: usize) -> bool {
    nodes
        .get(index + 1)
        .is_some_and(|next| next.path.starts_with(&nodes[index].path))
}

/// Returns a node's text with its indentation and expand marker, wrapped to `width`.
fn node_lines(node: &VerdictTreeNode, width: usize) -> Vec<StyledLine> {
    let marker = match node.expanded {
        Some(true) => "▾ ",
        Some(false) => "▸ ",
        // A job that cannot be expanded lines up with those that can.
        None if matches!(node.path[..], [VerdictNodeSegment::Job(_)]) => "  ",
        None => "",
    };
    // A node's path ends with the node itself, so a top-level node has depth 0.
    let depth = node.path.len() - 1;
    let prefix = StyledLine::default()
        .append_spaces(INDENT_WIDTH * depth)
        .append(StyleRole::Muted, marker)
        .indent_wrapped_here();

    // A `Why` node explains why a finding matters. Collapsed, it shows only its first line.
    let is_collapsed_explanation =
        node.path.last() == Some(&VerdictNodeSegment::Why) && node.expanded == Some(false);
    let max_lines = if is_collapsed_explanation {
        1
    } else {
        MAX_NODE_LINES
    };
    prefix
        .concat(node.row.clone())
        .wrap_to_max_lines(width, max_lines)
}

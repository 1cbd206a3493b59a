//! Handles the keys of the Verdict pane, which shows a tree of runs, their findings (what is wrong
//! or worth knowing) and the evidence for each finding. From a piece of evidence, the user can jump
//! to its line in a file.

use super::context::UpdateContext;
use super::{dialog, log_page};
use crate::store;
use crate::tui::keys::KeyAction;
use crate::tui::state::{LogJumpTarget, RunScreenPane, VerdictNodeSegment, VerdictTreeNode};

/// Moves through the tree, expands or collapses a node, opens its evidence or copies it. Any action
/// pins the selection, so that it no longer follows the running jobs.
pub(super) fn on_action(context: &mut UpdateContext<'_>, action: KeyAction) {
    let run_list = context.state.shown_runs_mut();
    let nodes = run_list.verdict_nodes();
    // The tree grows as runs finish, so the selected node must be found again.
    run_list.tree_cursor.index = run_list.selected_node_index(&nodes);
    let Some(node) = nodes.get(run_list.tree_cursor.index) else {
        if action == KeyAction::Left {
            context.state.focus = RunScreenPane::Scenarios;
        }
        return;
    };
    run_list.selected_node.clone_from(&node.path);
    run_list.is_selection_pinned = true;

    match (action, node.expanded) {
        (KeyAction::Move(motion), _) => {
            run_list.tree_cursor.move_by(motion, nodes.len());
            run_list
                .selected_node
                .clone_from(&nodes[run_list.tree_cursor.index].path);
            if let Some(VerdictNodeSegment::Job(job_index)) = run_list.selected_node.first() {
                run_list.cursor.index = *job_index;
            }
        }
        (KeyAction::Enter | KeyAction::Right, Some(false)) => {
            run_list.expanded_nodes.insert(node.path.clone(), true);
        }
        (KeyAction::Enter | KeyAction::Left, Some(true)) => {
            run_list.expanded_nodes.insert(node.path.clone(), false);
        }
        // With nothing to collapse, Left selects the parent. At the top level it leaves the pane.
        (KeyAction::Left, _) if node.path.len() > 1 => {
            run_list.selected_node.pop();
        }
        (KeyAction::Left, _) => context.state.focus = RunScreenPane::Scenarios,
        (KeyAction::Enter, None) => {
            if let Some(evidence_node) = nearest_evidence(node, &nodes) {
                open_evidence(context, evidence_node);
            }
        }
        (KeyAction::Copy, _) => {
            if let Some(text) = run_list.selected_node_text() {
                dialog::copy_and_show(context, text);
            }
        }
        _ => {}
    }
}

/// Returns `node` if it links to evidence, or else the first node under the same parent that does.
/// That way, Enter on a finding's summary opens the finding's first piece of evidence.
fn nearest_evidence<'a>(
    node: &'a VerdictTreeNode,
    nodes: &'a [VerdictTreeNode],
) -> Option<&'a VerdictTreeNode> {
    if node.evidence.is_some() {
        return Some(node);
    }
    let (_, parent_path) = node.path.split_last()?;
    // At the top level and directly under a run, the neighbouring nodes are unrelated.
    if parent_path.len() <= 1 {
        return None;
    }
    nodes
        .iter()
        .find(|other| other.path.starts_with(parent_path) && other.evidence.is_some())
}

/// Opens the Log page at the file and line that a node cites, in the selected run.
fn open_evidence(context: &mut UpdateContext<'_>, node: &VerdictTreeNode) {
    let Some(citation) = &node.evidence else {
        return;
    };
    let Some((cited_file, line)) = &citation.place else {
        return;
    };
    // A verdict may come from someone else's archive, and must not lead to a file outside the run.
    let file = store::ALL_RUN_FILES
        .into_iter()
        .find(|file| file == cited_file)
        .unwrap_or(store::LOG);

    let mut target = LogJumpTarget {
        field: citation.field.clone(),
        ..LogJumpTarget::at_line(*line)
    };
    // Other files do not use the log's field names, so there the value is found by its text.
    if file != store::LOG
        && let Some(value) = &node.evidence_value
    {
        target = target.with_search_text(value);
    }

    let run_dir = context
        .state
        .shown_runs()
        .selected_job()
        .and_then(|job| job.dir.clone());
    log_page::open_log_at(context, Vec::from_iter(run_dir), file, target);
}

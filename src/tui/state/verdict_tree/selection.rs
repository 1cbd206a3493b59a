//! Finds what the user has selected in the Verdict pane's tree, and its text for the clipboard.
//!
//! The tree has a node for each job (run). Under it are the job's findings (what is wrong or worth
//! knowing) and its known gaps (faults that do not fail a run).

use super::builder::VerdictTreeNode;
use crate::analysis::report::VerdictView;
use crate::store::verdict::Finding;
use crate::tui::state::{JobDisplayState, RunListState, VerdictNodeSegment};

impl RunListState {
    /// Returns the index in `nodes` of the selected node. If that node is hidden, returns the index
    /// of its nearest visible ancestor, or else 0.
    pub fn selected_node_index(&self, nodes: &[VerdictTreeNode]) -> usize {
        for depth in (1..=self.selected_node.len()).rev() {
            let path = &self.selected_node[..depth];
            if let Some(index) = nodes.iter().position(|node| node.path == path) {
                return index;
            }
        }
        0
    }

    /// Returns the finding that the selection is on or under, if there is one.
    pub fn selected_finding(&self) -> Option<&Finding> {
        use VerdictNodeSegment::{Finding, Job};

        let [Job(job_index), Finding(finding_index), ..] = self.selected_node[..] else {
            return None;
        };
        let finding = self
            .verdict_view(job_index)?
            .findings()
            .nth(finding_index)?;
        Some(finding.saved_finding())
    }

    /// Returns the selected batch, run, finding or known gap as plain text. For any other node it
    /// returns the node's own line, and for an empty tree `None`.
    pub fn selected_node_text(&self) -> Option<String> {
        let nodes = self.verdict_nodes();
        let node = nodes.get(self.selected_node_index(&nodes))?;
        match self.clipboard_text_at(&node.path) {
            Some(text) if !text.is_empty() => Some(text),
            _ => Some(node.row.plain_text()),
        }
    }

    /// Returns the text of the batch, verdict, finding or known gap that `path` leads to, or `None`
    /// if it leads to something else.
    fn clipboard_text_at(&self, path: &[VerdictNodeSegment]) -> Option<String> {
        use VerdictNodeSegment::{Batch, Finding, Gap, Job};

        match *path {
            [Batch] => {
                let runs = self.jobs.iter().filter_map(JobDisplayState::judged_run);
                let texts: Vec<String> = runs
                    .map(|run| VerdictView::new(run).clipboard_text())
                    .collect();
                Some(texts.join("\n\n"))
            }
            [Job(job_index)] => Some(self.verdict_view(job_index)?.clipboard_text()),
            [Job(job_index), Finding(finding_index), ..] => {
                let finding = self
                    .verdict_view(job_index)?
                    .findings()
                    .nth(finding_index)?;
                Some(finding.plain_text())
            }
            [Job(job_index), Gap(gap_index), ..] => {
                let gap = self.verdict_view(job_index)?.known_gaps().nth(gap_index)?;
                Some(gap.clipboard_text())
            }
            _ => None,
        }
    }

    /// Returns a job's verdict, or `None` if there is no such job or it has no verdict.
    fn verdict_view(&self, job_index: usize) -> Option<VerdictView<'_>> {
        self.jobs.get(job_index)?.judged_run().map(VerdictView::new)
    }
}

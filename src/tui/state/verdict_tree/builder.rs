//! The nodes of the Verdict pane's tree, and the builder that collects the visible ones in order.

use std::collections::HashMap;

use crate::store::verdict::EvidenceCitation;
use crate::tui::state::run_list::{VerdictNodePath, VerdictNodeSegment};
use crate::tui::styling::{StyleRole, StyledLine};

/// One visible node of the tree. It takes one line, or a few if it wraps.
pub struct VerdictTreeNode {
    pub path: VerdictNodePath,
    /// The node's text, without its indentation and its expand marker.
    pub row: StyledLine,
    /// Whether the node's children are shown, or `None` if it cannot be expanded.
    pub expanded: Option<bool>,
    /// The line of a run's file that the user can open from this node, if there is one.
    pub evidence: Option<EvidenceCitation>,
    /// The value to search for in that line, if one is known.
    pub evidence_value: Option<String>,
}

impl VerdictTreeNode {
    /// Returns a node that cannot be expanded and links to nothing.
    fn plain(path: VerdictNodePath, row: StyledLine) -> Self {
        Self {
            path,
            row,
            expanded: None,
            evidence: None,
            evidence_value: None,
        }
    }
}

/// Collects the visible nodes from top to bottom. Each node is added under the current parent.
pub(super) struct VerdictTreeBuilder<'a> {
    /// The nodes that the user has expanded (`true`) or collapsed (`false`).
    user_expansions: &'a HashMap<VerdictNodePath, bool>,
    nodes: Vec<VerdictTreeNode>,
    /// The path of the node whose children are being added. It is empty at the top level.
    parent_path: VerdictNodePath,
    /// The number of leaves that the current parent has so far.
    leaf_count: usize,
}

impl<'a> VerdictTreeBuilder<'a> {
    pub(super) fn new(user_expansions: &'a HashMap<VerdictNodePath, bool>) -> Self {
        Self {
            user_expansions,
            nodes: Vec::new(),
            parent_path: Vec::new(),
            leaf_count: 0,
        }
    }

    pub(super) fn into_nodes(self) -> Vec<VerdictTreeNode> {
        self.nodes
    }

    /// Adds a node that the user can expand, and calls `add_children` if it is expanded.
    pub(super) fn add_branch(
        &mut self,
        segment: VerdictNodeSegment,
        row: StyledLine,
        expanded_by_default: bool,
        add_children: impl FnOnce(&mut Self),
    ) {
        self.parent_path.push(segment);
        let user_choice = self.user_expansions.get(&self.parent_path).copied();
        let is_expanded = user_choice.unwrap_or(expanded_by_default);
        self.nodes.push(VerdictTreeNode {
            expanded: Some(is_expanded),
            ..VerdictTreeNode::plain(self.parent_path.clone(), row)
        });

        if is_expanded {
            let outer_leaf_count = std::mem::take(&mut self.leaf_count);
            add_children(self);
            self.leaf_count = outer_leaf_count;
        }
        self.parent_path.pop();
    }

    /// Adds a node that has no children. Its path ends in `segment`, whereas [`Self::add_leaf`]
    /// numbers its nodes.
    pub(super) fn add_named_leaf(&mut self, segment: VerdictNodeSegment, row: StyledLine) {
        let path = self.child_path(segment);
        self.nodes.push(VerdictTreeNode::plain(path, row));
    }

    pub(super) fn add_leaf(&mut self, row: StyledLine) {
        let path = self.next_leaf_path();
        self.nodes.push(VerdictTreeNode::plain(path, row));
    }

    /// Adds a leaf for each line of `text`.
    pub(super) fn add_text(&mut self, text: &str) {
        for row in StyledLine::from_multiline_text(StyleRole::Text, text) {
            self.add_leaf(row);
        }
    }

    /// Adds a leaf from which the user can open the line that `citation` names, if it names one.
    pub(super) fn add_linked_leaf(
        &mut self,
        row: StyledLine,
        citation: &EvidenceCitation,
        search_value: Option<&str>,
    ) {
        let path = self.next_leaf_path();
        self.nodes.push(VerdictTreeNode {
            evidence: citation.place.is_some().then(|| citation.clone()),
            evidence_value: search_value.map(str::to_owned),
            ..VerdictTreeNode::plain(path, row)
        });
    }

    fn next_leaf_path(&mut self) -> VerdictNodePath {
        let path = self.child_path(VerdictNodeSegment::Leaf(self.leaf_count));
        self.leaf_count += 1;
        path
    }

    fn child_path(&self, segment: VerdictNodeSegment) -> VerdictNodePath {
        [self.parent_path.as_slice(), &[segment]].concat()
    }
}

/// Returns the start of a checklist row: a marker such as `✓`, the item's name and a space.
pub(super) fn checklist_row(role: impl Into<StyleRole>, marker: &str, name: &str) -> StyledLine {
    StyledLine::new(role, marker)
        .append_spaces(1)
        .indent_wrapped_here()
        .append(StyleRole::Text, name)
        .append_spaces(1)
}

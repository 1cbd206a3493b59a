//! One known gap as a bug report in Markdown, ready to paste into an issue.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::markdown_escape::{code_block, code_span, escape_inline};
use crate::base::text::{one_line, pluralize, shell_quote};
use crate::format::record::{CollectionMode, EvidenceHop};
use crate::format::scenario::gap_triage::{GapTriage, triage_meaning};
use crate::store::verdict::GapExample;

/// Everything that a maintainer needs to confirm and fix one gap. `gaps ID --json` prints it.
#[derive(Clone, Debug, Serialize)]
pub struct GapBugReport {
    pub id: String,
    #[serde(flatten)]
    pub triage: GapTriage,
    pub reason: String,
    /// The threat rules that miss something because of the gap.
    pub disables: BTreeSet<String>,
    /// The ids of the gaps that describe the same fault with other agents.
    pub same_fault: Vec<String>,
    #[serde(rename = "sometimes")]
    pub is_intermittent: bool,
    /// The user's build of Beacon, if the gap did not occur with it.
    pub fixed_in: Option<String>,
    /// `None` if no run has shown the gap.
    pub occurrence: Option<GapOccurrence>,
    /// Whether `occurrence` was recorded for this release, and not by the user.
    #[serde(rename = "shipped_result")]
    pub is_from_shipped_results: bool,
    /// The arguments that should show the gap, for when there is no `occurrence`.
    #[serde(skip)]
    pub command_arguments: Vec<String>,
}

/// One run in which a gap occurred.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GapOccurrence {
    /// Beacon's commit or release.
    pub beacon: String,
    /// The agent and its version.
    pub agent: String,
    pub via: CollectionMode,
    /// The arguments of this program that make such a run.
    pub command_arguments: Vec<String>,
    pub example: Option<GapExample>,
}

impl GapBugReport {
    pub fn to_markdown(&self) -> String {
        let mut blocks = vec![
            format!("## {}", escape_inline(&self.id)),
            escape_inline(&self.reason),
            self.facts().join("\n"),
        ];
        let example = self
            .occurrence
            .as_ref()
            .and_then(|run| run.example.as_ref());
        if let Some(example) = example {
            blocks.push("### Example".to_owned());
            blocks.push(code_block("text", &example_text(example)));
            blocks.extend(example.hop.map(|hop| legend_for(hop).to_owned()));
        }
        if !self.disables.is_empty() {
            let rules = pluralize(self.disables.len(), "threat rule");
            blocks.push(format!("### Disables {rules}"));
            blocks.push(format!(
                "Each of these misses something that it should detect: {}",
                code_list(&self.disables)
            ));
        }
        blocks.push("### To reproduce".to_owned());
        blocks.push("In a Beacon checkout:".to_owned());
        blocks.push(code_block("sh", &self.command()));
        blocks.join("\n\n") + "\n"
    }

    /// Returns the items of the list under the description.
    fn facts(&self) -> Vec<String> {
        let GapTriage {
            severity, owner, ..
        } = self.triage;
        let mut facts = vec![
            format!("- Severity: {severity}."),
            format!("- Owner: {owner}. {}.", triage_meaning(&owner)),
        ];
        match &self.occurrence {
            Some(run) => facts.push(self.versions_fact(run)),
            None => facts.push("- No saved run shows it. Run the command below first.".to_owned()),
        }
        if let Some(build) = &self.fixed_in {
            let build = escape_inline(build);
            facts.push(format!("- It did not occur with Beacon {build}."));
        }
        if self.is_intermittent {
            facts.push("- It depends on timing, so not every run shows it.".to_owned());
        }
        if !self.same_fault.is_empty() {
            let ids = code_list(&self.same_fault);
            facts.push(format!("- The same fault with other agents: {ids}."));
        }
        facts
    }

    fn versions_fact(&self, run: &GapOccurrence) -> String {
        let origin = if self.is_from_shipped_results {
            " This is the result that ships with beacon-sandbox, not a run on this machine."
        } else {
            ""
        };
        format!(
            "- Seen with Beacon {}, {}, collection mode {}, beacon-sandbox {}.{origin}",
            escape_inline(&run.beacon),
            escape_inline(&run.agent),
            run.via,
            env!("CARGO_PKG_VERSION")
        )
    }

    /// Returns the shell command that fails for the gap.
    fn command(&self) -> String {
        let arguments = match &self.occurrence {
            Some(run) => &run.command_arguments,
            None => &self.command_arguments,
        };
        let words: Vec<String> = arguments.iter().map(|word| shell_quote(word)).collect();
        format!("beacon-sandbox {} --no-known-gaps", words.join(" "))
    }
}

/// Returns what the labels of an example mean, for a reader who does not know this program.
fn legend_for(hop: EvidenceHop) -> &'static str {
    if hop == EvidenceHop::LoggedToForwarded {
        "`logged` is what Beacon wrote to its log, and `forwarded` what the destination received. \
         `-` means nothing."
    } else {
        "`did` is what the agent really did, `sent` what it reported to Beacon, and `logged` what \
         Beacon wrote to its log. `-` means nothing."
    }
}

fn example_text(example: &GapExample) -> String {
    let mut lines = vec![one_line(&example.values.subject)];
    for (label, value) in example.values.labelled(example.hop) {
        lines.push(format!("  {label:9} {}", one_line(value)));
    }
    lines.join("\n")
}

fn code_list<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    let spans: Vec<String> = names.into_iter().map(|name| code_span(name)).collect();
    spans.join(", ")
}

//! The verdict tree: batch, run, finding, why, evidence. Only what is unfolded is built.

use super::run_list::{VerdictNodePath, VerdictNodeSegment};
use super::{JobDisplayState, JobDisplayStatus, RunListState};
use crate::analysis::diff::ChangeDirection;
use crate::analysis::judge::ExpectationProgress;
use crate::analysis::report::{ChangeCoverageReport, finding_text};
use crate::base::text::{one_line, pluralize, truncate_to_width};
use crate::engine::events::RunPhase;
use crate::store::verdict::{
    EvidenceCitation, Finding, FindingSeverity, ObservedGap, PassedCheck, VerdictOutcome,
};
use crate::store::{JudgedRun, SkippedScenario};
use crate::tui::styling::{StyleRole, StyledLine, replace_flags_with_settings};

/// The checks of an install scenario start so.
const INSTALL_CHECKS: [&str; 4] = ["install.", "reinstall.", "rollback.", "uninstall."];

/// How many changes of a run, or changed files, are listed.
const MOST_CHANGES: usize = 8;

/// One line of the tree, or a few where it wraps.
pub struct VerdictTreeNode {
    pub path: VerdictNodePath,
    pub row: StyledLine,
    /// `None` for a leaf.
    pub expanded: Option<bool>,
    pub evidence: Option<EvidenceCitation>,
    /// The value that its evidence is about.
    pub evidence_value: Option<String>,
}

impl RunListState {
    /// One run needs no batch above it.
    pub(super) fn has_batch_node(&self) -> bool {
        self.jobs.len() + self.skipped.len() > 1
            || !self.notes.is_empty()
            || self.change_coverage != ChangeCoverageReport::default()
    }

    pub fn verdict_nodes(&self) -> Vec<VerdictTreeNode> {
        let mut tree = VerdictTreeBuilder {
            board: self,
            nodes: Vec::new(),
            path: Vec::new(),
            leaves: 0,
        };
        if self.has_batch_node() {
            let name = self.batch_name.as_ref().map_or_else(
                || pluralize(self.jobs.len(), "run"),
                |name| format!("batch {name}"),
            );
            // A batch that was cut short has not passed.
            let worst = self.worst_outcome().filter(|worst| {
                *worst != VerdictOutcome::Pass
                    || self.jobs.iter().all(|job| job.outcome().is_some())
            });
            let row = worst
                .map(|worst| StyledLine::new(worst, worst).append_spaces(1))
                .unwrap_or_default()
                .append(StyleRole::Muted, name);
            tree.nodes.push(VerdictTreeNode {
                path: vec![VerdictNodeSegment::Batch],
                row,
                expanded: None,
                evidence: None,
                evidence_value: None,
            });
            self.exercise_notes()
                .iter()
                .chain(&self.notes)
                .for_each(|note| {
                    tree.leaf(
                        StyledLine::new(StyleRole::Warn, "note ")
                            .indent_wrapped_here()
                            .append(StyleRole::Text, replace_flags_with_settings(note)),
                    )
                });
        }
        let label = self.job_labeller();
        self.jobs
            .iter()
            .enumerate()
            .for_each(|(index, job)| tree.job(index, job, &label(job)));
        for (index, skipped) in self.skipped.iter().enumerate() {
            let row = StyledLine::new(StyleRole::Warn, "SKIPPED ")
                .append(StyleRole::Text, &skipped.scenario);
            tree.branch(
                VerdictNodeSegment::Skipped(index),
                row,
                self.jobs.is_empty(),
                |tree| tree.skipped(skipped),
            );
        }
        tree.nodes
    }

    fn exercise_notes(&self) -> Vec<String> {
        let coverage = self
            .change_coverage
            .coverage
            .iter()
            .map(|summary| format!("coverage: {}", summary.headline()));
        let unclaimed = self
            .change_coverage
            .unclaimed
            .iter()
            .map(|file| format!("no scenario here claims to test {file}"));
        coverage.chain(unclaimed.take(MOST_CHANGES)).collect()
    }

    /// Where the selected node is, or else its nearest ancestor.
    pub fn selected_node_index(&self, nodes: &[VerdictTreeNode]) -> usize {
        let find = |depth| {
            nodes
                .iter()
                .position(|node| node.path == self.selected_node[..depth])
        };
        (1..=self.selected_node.len())
            .rev()
            .find_map(find)
            .unwrap_or(0)
    }

    pub fn selected_finding(&self) -> Option<&Finding> {
        let [
            VerdictNodeSegment::Job(job),
            VerdictNodeSegment::Finding(index),
            ..,
        ] = self.selected_node[..]
        else {
            return None;
        };
        self.jobs
            .get(job)?
            .judged_run()?
            .verdict
            .findings
            .get(index)
    }

    /// The selected finding, run or batch as plain text.
    pub fn selected_node_text(&self) -> Option<String> {
        let nodes = self.verdict_nodes();
        let node = nodes.get(self.selected_node_index(&nodes))?;
        let of_run = |run: &JudgedRun| {
            let head = format!(
                "{} {} ({})",
                run.verdict.headline(),
                run.verdict.scenario,
                run.name()
            );
            let reason = run
                .verdict
                .reason
                .clone()
                .filter(|_| run.verdict.outcome != VerdictOutcome::Fail);
            let lines = [head]
                .into_iter()
                .chain(reason)
                .chain(run.verdict.findings.iter().map(finding_text));
            lines
                .chain(run.verdict.known_gaps.iter().map(gap_text))
                .collect::<Vec<_>>()
                .join("\n")
        };
        let run = |job: &usize| self.jobs.get(*job).and_then(JobDisplayState::judged_run);
        let text = match node.path.as_slice() {
            [VerdictNodeSegment::Batch] => Some(
                self.jobs
                    .iter()
                    .filter_map(JobDisplayState::judged_run)
                    .map(of_run)
                    .collect::<Vec<_>>()
                    .join("\n\n"),
            ),
            [VerdictNodeSegment::Job(job)] => run(job).map(of_run),
            [
                VerdictNodeSegment::Job(job),
                VerdictNodeSegment::Finding(at),
                ..,
            ] => run(job)?.verdict.findings.get(*at).map(finding_text),
            [
                VerdictNodeSegment::Job(job),
                VerdictNodeSegment::Gap(at),
                ..,
            ] => run(job)?.verdict.known_gaps.get(*at).map(gap_text),
            _ => None,
        };
        text.filter(|text| !text.is_empty())
            .or_else(|| Some(node.row.plain_text()))
    }
}

fn gap_text(gap: &ObservedGap) -> String {
    format!("GAP {}: {}", gap.id, one_line(&gap.reason))
}

fn ticked(role: StyleRole, glyph: &str, name: &str) -> StyledLine {
    StyledLine::new(role, glyph)
        .append_spaces(1)
        .indent_wrapped_here()
        .append(StyleRole::Text, name)
        .append_spaces(1)
}

/// Builds the rows of the Verdict pane.
struct VerdictTreeBuilder<'a> {
    board: &'a RunListState,
    nodes: Vec<VerdictTreeNode>,
    path: VerdictNodePath,
    leaves: usize,
}

impl VerdictTreeBuilder<'_> {
    fn branch(
        &mut self,
        step: VerdictNodeSegment,
        row: StyledLine,
        by_default: bool,
        children: impl FnOnce(&mut Self),
    ) {
        self.path.push(step);
        let unfolded = self
            .board
            .expanded_nodes
            .get(&self.path)
            .copied()
            .unwrap_or(by_default);
        self.nodes.push(VerdictTreeNode {
            path: self.path.clone(),
            row,
            expanded: Some(unfolded),
            evidence: None,
            evidence_value: None,
        });
        if unfolded {
            let outer = std::mem::take(&mut self.leaves);
            children(self);
            self.leaves = outer;
        }
        self.path.pop();
    }

    fn leaf(&mut self, row: StyledLine) {
        self.linked(row, None, None);
    }

    fn linked(
        &mut self,
        row: StyledLine,
        evidence: Option<&EvidenceCitation>,
        value: Option<&str>,
    ) {
        let id = [
            self.path.as_slice(),
            &[VerdictNodeSegment::Leaf(self.leaves)],
        ]
        .concat();
        self.leaves += 1;
        let evidence = evidence
            .filter(|evidence| evidence.place.is_some())
            .cloned();
        self.nodes.push(VerdictTreeNode {
            path: id,
            row,
            expanded: None,
            evidence,
            evidence_value: value.map(str::to_owned),
        });
    }

    fn text(&mut self, text: &str) {
        StyledLine::from_multiline_text(StyleRole::Text, text)
            .into_iter()
            .for_each(|row| self.leaf(row));
    }

    fn job(&mut self, index: usize, job: &JobDisplayState, label: &str) {
        let caveats = job
            .judged_run()
            .map(|run| run.verdict.caveats())
            .unwrap_or_default();
        let warned = job.judged_run().is_some_and(|run| {
            run.verdict
                .findings_with_severity(FindingSeverity::Warn)
                .next()
                .is_some()
        });
        let row = job
            .status_label()
            .append_spaces(1)
            .indent_wrapped_here()
            .append(StyleRole::Strong, label);
        let row = row
            .append(
                if warned {
                    StyleRole::Warn
                } else {
                    StyleRole::Gap
                },
                caveats,
            )
            .concat(job.trend_label());
        let troubled = job
            .outcome()
            .is_some_and(|outcome| outcome != VerdictOutcome::Pass);
        let unfolded = troubled
            || job.has_fixed_a_gap()
            || !job.changes.is_empty()
            || job.is_running()
            || self.board.jobs.len() == 1;
        if matches!(
            job.status,
            JobDisplayStatus::Queued
                | JobDisplayStatus::RunningElsewhere
                | JobDisplayStatus::Cancelled
        ) {
            return self.nodes.push(VerdictTreeNode {
                path: vec![VerdictNodeSegment::Job(index)],
                row,
                expanded: None,
                evidence: None,
                evidence_value: None,
            });
        }
        self.branch(
            VerdictNodeSegment::Job(index),
            row,
            unfolded,
            |tree| match &job.status {
                JobDisplayStatus::Judged(run) => tree.verdict(job, run),
                JobDisplayStatus::Skipped(skipped) => tree.skipped(skipped),
                JobDisplayStatus::Lost(problem) => tree.text(&problem.to_string()),
                JobDisplayStatus::Running { phase, .. } => {
                    for (at, (of, step)) in job.steps.iter().enumerate() {
                        let (role, glyph) = if at + 1 == job.steps.len() && of == phase {
                            (StyleRole::Accent, "●")
                        } else {
                            (StyleRole::Muted, "·")
                        };
                        tree.leaf(ticked(role, glyph, step).append(
                            StyleRole::Muted,
                            if *of == RunPhase::Probes { "probe" } else { "" },
                        ));
                    }
                    job.tally.ticks.iter().for_each(|tick| tree.tick(tick));
                }
                JobDisplayStatus::Queued
                | JobDisplayStatus::RunningElsewhere
                | JobDisplayStatus::Cancelled => {}
            },
        );
    }

    fn tick(&mut self, tick: &ExpectationProgress) {
        let (role, glyph) = if tick.met {
            (StyleRole::Pass, "✓")
        } else {
            (StyleRole::Muted, "○")
        };
        let optional = if tick.optional { ", optional" } else { "" };
        let count = format!("{} of {}{optional}", tick.matched, tick.needed);
        self.leaf(ticked(role, glyph, &tick.action).append(StyleRole::Muted, count));
    }

    fn skipped(&mut self, skipped: &SkippedScenario) {
        self.text(&skipped.reason);
        let fix = StyledLine::labelled_lines(
            StyledLine::new(StyleRole::Accent, "fix "),
            StyleRole::Text,
            &replace_flags_with_settings(skipped.fix.as_deref().unwrap_or_default()),
        );
        fix.into_iter().for_each(|row| self.leaf(row));
    }

    fn verdict(&mut self, job: &JobDisplayState, run: &JudgedRun) {
        let verdict = &run.verdict;
        if !verdict.beacon_tested {
            let advice = " The reference collector stood in. Start in a Beacon checkout, or choose one in the settings.";
            self.leaf(
                StyledLine::new(StyleRole::Warn, "Beacon was not tested.")
                    .append(StyleRole::Muted, advice),
            );
        }
        self.text(
            verdict
                .reason
                .as_deref()
                .filter(|_| verdict.outcome != VerdictOutcome::Fail)
                .unwrap_or_default(),
        );
        let findings = |notes| {
            verdict
                .findings
                .iter()
                .enumerate()
                .filter(move |(_, one)| (one.severity == FindingSeverity::Info) == notes)
        };
        findings(false).for_each(|(index, finding)| self.finding(index, finding));
        for (index, gap) in verdict.fixed_gaps.iter().enumerate() {
            self.branch(VerdictNodeSegment::FixedGap(index), StyledLine::new(StyleRole::Pass, "FIXED ").append(StyleRole::Text, &gap.id), false, |tree| {
                tree.text("This known gap did not occur. Once it is dropped, it fails if it comes back.");
            });
        }
        self.changes(job);
        for (index, gap) in verdict.known_gaps.iter().enumerate() {
            self.branch(
                VerdictNodeSegment::Gap(index),
                StyledLine::new(StyleRole::Gap, "GAP  ").append(StyleRole::Text, &gap.id),
                false,
                |tree| {
                    tree.text(&one_line(&gap.reason));
                    gap.evidence
                        .iter()
                        .for_each(|evidence| tree.evidence(evidence, None));
                },
            );
        }
        if let Some(rules) = verdict
            .rules_fired
            .as_ref()
            .filter(|rules| !rules.is_empty())
        {
            self.leaf(
                StyledLine::new(StyleRole::Muted, "  rules fired ")
                    .indent_wrapped_here()
                    .append(StyleRole::Text, rules.join(", ")),
            );
        }
        let of_install = |passed: &&PassedCheck| {
            INSTALL_CHECKS
                .iter()
                .any(|start| passed.check.starts_with(start))
        };
        let (install, others): (Vec<&PassedCheck>, Vec<&PassedCheck>) =
            verdict.passed.iter().partition(of_install);
        if !install.is_empty() || !job.steps.is_empty() {
            let row = StyledLine::new(StyleRole::Text, "install and probes")
                .append(StyleRole::Muted, format!(" {} passed", install.len()));
            self.branch(VerdictNodeSegment::Install, row, false, |tree| {
                let steps: Vec<&str> = job.steps.iter().map(|(_, step)| *step).collect();
                if !steps.is_empty() {
                    tree.leaf(
                        StyledLine::new(StyleRole::Muted, "steps ")
                            .indent_wrapped_here()
                            .append(StyleRole::Muted, steps.join(" → ")),
                    );
                }
                tree.passed(&install);
            });
        }
        if !others.is_empty() {
            let row = StyledLine::new(StyleRole::Pass, "ok   ").append(
                StyleRole::Text,
                format!("{} passed", pluralize(others.len(), "check")),
            );
            self.branch(VerdictNodeSegment::Passed, row, false, |tree| {
                tree.passed(&others)
            });
        }
        findings(true).for_each(|(index, finding)| self.finding(index, finding));
        run.scenario_source.iter().for_each(|source| {
            self.leaf(StyledLine::new(
                StyleRole::Muted,
                format!("judged by {source}"),
            ))
        });
    }

    fn changes(&mut self, job: &JobDisplayState) {
        if job.changes.is_empty() {
            return;
        }
        let row = StyledLine::new(StyleRole::Accent, "NEW  ").append(
            StyleRole::Text,
            format!(
                "{} since the last run",
                pluralize(job.changes.len(), "change")
            ),
        );
        self.branch(VerdictNodeSegment::Changes, row, true, |tree| {
            for change in job.changes.iter().take(MOST_CHANGES) {
                let (role, arrow) = if change.direction == ChangeDirection::Regression {
                    (StyleRole::Fail, "↓ ")
                } else {
                    (StyleRole::Pass, "↑ ")
                };
                tree.leaf(
                    StyledLine::new(role, arrow)
                        .indent_wrapped_here()
                        .append(StyleRole::Text, truncate_to_width(&change.to_string(), 160)),
                );
            }
        });
    }

    fn passed(&mut self, checks: &[&PassedCheck]) {
        checks.iter().for_each(|one| {
            self.leaf(
                ticked(StyleRole::Pass, "✓", &one.check).append(StyleRole::Muted, &one.summary),
            )
        });
    }

    fn finding(&mut self, index: usize, finding: &Finding) {
        let name = if finding.severity == FindingSeverity::Info {
            StyleRole::Muted
        } else {
            StyleRole::Text
        };
        let hop = finding
            .hop
            .map(|hop| format!("  {hop}"))
            .unwrap_or_default();
        let row = StyledLine::new(finding.severity, finding.severity)
            .append_spaces(1)
            .indent_wrapped_here()
            .append(name, &finding.check);
        self.branch(
            VerdictNodeSegment::Finding(index),
            row.append(StyleRole::Accent, hop),
            finding.severity != FindingSeverity::Info,
            |tree| {
                tree.leaf(StyledLine::new(StyleRole::Text, &finding.summary));
                tree.example(finding, 0);
                if let Some(why) = &finding.why {
                    tree.branch(
                        VerdictNodeSegment::Why,
                        StyledLine::new(StyleRole::Muted, "why: ")
                            .indent_wrapped_here()
                            .append(StyleRole::Muted, one_line(why)),
                        false,
                        |_| {},
                    );
                }
                if finding.evidence.len() > 1 {
                    let row = StyledLine::new(StyleRole::Muted, "more evidence");
                    tree.branch(VerdictNodeSegment::MoreEvidence, row, false, |tree| {
                        (1..finding.evidence.len()).for_each(|at| tree.example(finding, at))
                    });
                }
            },
        );
    }

    /// One piece of a finding's evidence, with the values that were compared.
    fn example(&mut self, finding: &Finding, at: usize) {
        let Some(evidence) = finding.evidence.get(at) else {
            return;
        };
        let values = finding.values.get(at);
        let telling = values.and_then(|values| {
            values
                .sent
                .as_deref()
                .or(values.forwarded.as_deref())
                .or(values.did.as_deref())
        });
        self.evidence(evidence, telling);
        for (label, value) in values
            .iter()
            .flat_map(|values| finding.labelled_values(values))
        {
            let label =
                StyledLine::new(StyleRole::Muted, format!("  {label:<6} ")).indent_wrapped_here();
            self.linked(
                label.append(StyleRole::Text, value),
                Some(evidence),
                telling,
            );
        }
    }

    fn evidence(&mut self, evidence: &EvidenceCitation, value: Option<&str>) {
        let mut row = StyledLine::default();
        if let Some((file, line)) = &evidence.place {
            row = StyledLine::new(StyleRole::Accent, "→ ")
                .indent_wrapped_here()
                .append(StyleRole::Accent, format!("{file}:{line} "));
        }
        if let Some(field) = &evidence.field {
            row = row.append(StyleRole::Strong, field).append_spaces(1);
        }
        self.linked(
            row.append(StyleRole::Text, &evidence.note),
            Some(evidence),
            value,
        );
    }
}

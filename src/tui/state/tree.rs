//! The verdict tree: batch, run, finding, why, evidence. Only what is unfolded is built.

use super::board::{NodeId, Step};
use super::{Board, Job, Stage};
use crate::analysis::diff::Direction;
use crate::analysis::judge::Tick;
use crate::analysis::report::{Exercise, finding_text};
use crate::base::text::{clip, count, one_line};
use crate::engine::runner::Phase;
use crate::store::verdict::{Citation, Finding, GapSeen, Outcome, Passed, Severity};
use crate::store::{Judged, Skipped};
use crate::tui::look::{Role, Row, without_flags};

/// The checks of an install scenario start so.
const INSTALL_CHECKS: [&str; 4] = ["install.", "reinstall.", "rollback.", "uninstall."];

/// How many changes of a run, or changed files, are listed.
const MOST_CHANGES: usize = 8;

/// One line of the tree, or a few where it wraps.
pub struct Node {
    pub id: NodeId,
    pub row: Row,
    /// `None` for a leaf.
    pub unfolded: Option<bool>,
    pub evidence: Option<Citation>,
    /// The value that its evidence is about.
    pub value: Option<String>,
}

impl Board {
    /// One run needs no batch above it.
    pub(super) fn has_root(&self) -> bool {
        self.jobs.len() + self.skipped.len() > 1
            || !self.notes.is_empty()
            || self.exercise != Exercise::default()
    }

    pub fn nodes(&self) -> Vec<Node> {
        let mut tree = Tree {
            board: self,
            nodes: Vec::new(),
            path: Vec::new(),
            leaves: 0,
        };
        if self.has_root() {
            let name = self.name.as_ref().map_or_else(
                || count(self.jobs.len(), "run"),
                |name| format!("batch {name}"),
            );
            // A batch that was cut short has not passed.
            let worst = self.worst().filter(|worst| {
                *worst != Outcome::Pass || self.jobs.iter().all(|job| job.outcome().is_some())
            });
            let row = worst
                .map(|worst| Row::of(worst, worst).gap(1))
                .unwrap_or_default()
                .and(Role::Muted, name);
            tree.nodes.push(Node {
                id: vec![Step::Batch],
                row,
                unfolded: None,
                evidence: None,
                value: None,
            });
            self.exercise_notes()
                .iter()
                .chain(&self.notes)
                .for_each(|note| {
                    tree.leaf(
                        Row::of(Role::Warn, "note ")
                            .hang()
                            .and(Role::Text, without_flags(note)),
                    )
                });
        }
        let label = self.labeller();
        self.jobs
            .iter()
            .enumerate()
            .for_each(|(index, job)| tree.job(index, job, &label(job)));
        for (index, skipped) in self.skipped.iter().enumerate() {
            let row = Row::of(Role::Warn, "SKIPPED ").and(Role::Text, &skipped.scenario);
            tree.branch(Step::Skipped(index), row, self.jobs.is_empty(), |tree| {
                tree.skipped(skipped)
            });
        }
        tree.nodes
    }

    fn exercise_notes(&self) -> Vec<String> {
        let coverage = self
            .exercise
            .coverage
            .iter()
            .map(|summary| format!("coverage: {}", summary.headline()));
        let unclaimed = self
            .exercise
            .unclaimed
            .iter()
            .map(|file| format!("no scenario here claims to test {file}"));
        coverage.chain(unclaimed.take(MOST_CHANGES)).collect()
    }

    /// Where the selected node is, or else its nearest ancestor.
    pub fn node_index(&self, nodes: &[Node]) -> usize {
        let find = |depth| nodes.iter().position(|node| node.id == self.node[..depth]);
        (1..=self.node.len()).rev().find_map(find).unwrap_or(0)
    }

    pub fn selected_finding(&self) -> Option<&Finding> {
        let [Step::Job(job), Step::Finding(index), ..] = self.node[..] else {
            return None;
        };
        self.jobs.get(job)?.judged()?.verdict.findings.get(index)
    }

    /// The selected finding, run or batch as plain text.
    pub fn node_text(&self) -> Option<String> {
        let nodes = self.nodes();
        let node = nodes.get(self.node_index(&nodes))?;
        let of_run = |run: &Judged| {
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
                .filter(|_| run.verdict.outcome != Outcome::Fail);
            let lines = [head]
                .into_iter()
                .chain(reason)
                .chain(run.verdict.findings.iter().map(finding_text));
            lines
                .chain(run.verdict.known_gaps.iter().map(gap_text))
                .collect::<Vec<_>>()
                .join("\n")
        };
        let run = |job: &usize| self.jobs.get(*job).and_then(Job::judged);
        let text = match node.id.as_slice() {
            [Step::Batch] => Some(
                self.jobs
                    .iter()
                    .filter_map(Job::judged)
                    .map(of_run)
                    .collect::<Vec<_>>()
                    .join("\n\n"),
            ),
            [Step::Job(job)] => run(job).map(of_run),
            [Step::Job(job), Step::Finding(at), ..] => {
                run(job)?.verdict.findings.get(*at).map(finding_text)
            }
            [Step::Job(job), Step::Gap(at), ..] => {
                run(job)?.verdict.known_gaps.get(*at).map(gap_text)
            }
            _ => None,
        };
        text.filter(|text| !text.is_empty())
            .or_else(|| Some(node.row.plain()))
    }
}

fn gap_text(gap: &GapSeen) -> String {
    format!("GAP {}: {}", gap.id, one_line(&gap.reason))
}

fn ticked(role: Role, glyph: &str, name: &str) -> Row {
    Row::of(role, glyph)
        .gap(1)
        .hang()
        .and(Role::Text, name)
        .gap(1)
}

/// Builds the rows of the Verdict pane.
struct Tree<'a> {
    board: &'a Board,
    nodes: Vec<Node>,
    path: NodeId,
    leaves: usize,
}

impl Tree<'_> {
    fn branch(&mut self, step: Step, row: Row, by_default: bool, children: impl FnOnce(&mut Self)) {
        self.path.push(step);
        let unfolded = self
            .board
            .unfolded
            .get(&self.path)
            .copied()
            .unwrap_or(by_default);
        self.nodes.push(Node {
            id: self.path.clone(),
            row,
            unfolded: Some(unfolded),
            evidence: None,
            value: None,
        });
        if unfolded {
            let outer = std::mem::take(&mut self.leaves);
            children(self);
            self.leaves = outer;
        }
        self.path.pop();
    }

    fn leaf(&mut self, row: Row) {
        self.linked(row, None, None);
    }

    fn linked(&mut self, row: Row, evidence: Option<&Citation>, value: Option<&str>) {
        let id = [self.path.as_slice(), &[Step::Leaf(self.leaves)]].concat();
        self.leaves += 1;
        let evidence = evidence
            .filter(|evidence| evidence.place.is_some())
            .cloned();
        self.nodes.push(Node {
            id,
            row,
            unfolded: None,
            evidence,
            value: value.map(str::to_owned),
        });
    }

    fn text(&mut self, text: &str) {
        Row::lines(Role::Text, text)
            .into_iter()
            .for_each(|row| self.leaf(row));
    }

    fn job(&mut self, index: usize, job: &Job, label: &str) {
        let caveats = job
            .judged()
            .map(|run| run.verdict.caveats())
            .unwrap_or_default();
        let warned = job
            .judged()
            .is_some_and(|run| run.verdict.with(Severity::Warn).next().is_some());
        let row = job.standing().gap(1).hang().and(Role::Strong, label);
        let row = row
            .and(if warned { Role::Warn } else { Role::Gap }, caveats)
            .join(job.trend());
        let troubled = job
            .outcome()
            .is_some_and(|outcome| outcome != Outcome::Pass);
        let unfolded = troubled
            || job.has_fixed_a_gap()
            || !job.changes.is_empty()
            || job.is_running()
            || self.board.jobs.len() == 1;
        if matches!(
            job.stage,
            Stage::Queued | Stage::Elsewhere | Stage::Cancelled
        ) {
            return self.nodes.push(Node {
                id: vec![Step::Job(index)],
                row,
                unfolded: None,
                evidence: None,
                value: None,
            });
        }
        self.branch(Step::Job(index), row, unfolded, |tree| match &job.stage {
            Stage::Judged(run) => tree.verdict(job, run),
            Stage::Skipped(skipped) => tree.skipped(skipped),
            Stage::Lost(problem) => tree.text(&problem.to_string()),
            Stage::Running { phase, .. } => {
                for (at, (of, step)) in job.steps.iter().enumerate() {
                    let (role, glyph) = if at + 1 == job.steps.len() && of == phase {
                        (Role::Accent, "●")
                    } else {
                        (Role::Muted, "·")
                    };
                    tree.leaf(
                        ticked(role, glyph, step)
                            .and(Role::Muted, if *of == Phase::Probes { "probe" } else { "" }),
                    );
                }
                job.tally.ticks.iter().for_each(|tick| tree.tick(tick));
            }
            Stage::Queued | Stage::Elsewhere | Stage::Cancelled => {}
        });
    }

    fn tick(&mut self, tick: &Tick) {
        let (role, glyph) = if tick.met {
            (Role::Pass, "✓")
        } else {
            (Role::Muted, "○")
        };
        let optional = if tick.optional { ", optional" } else { "" };
        let count = format!("{} of {}{optional}", tick.matched, tick.needed);
        self.leaf(ticked(role, glyph, &tick.action).and(Role::Muted, count));
    }

    fn skipped(&mut self, skipped: &Skipped) {
        self.text(&skipped.reason);
        let fix = Row::labelled(
            Row::of(Role::Accent, "fix "),
            Role::Text,
            &without_flags(skipped.fix.as_deref().unwrap_or_default()),
        );
        fix.into_iter().for_each(|row| self.leaf(row));
    }

    fn verdict(&mut self, job: &Job, run: &Judged) {
        let verdict = &run.verdict;
        if !verdict.beacon_tested {
            let advice = " The reference collector stood in. Start in a Beacon checkout, or choose one in the settings.";
            self.leaf(Row::of(Role::Warn, "Beacon was not tested.").and(Role::Muted, advice));
        }
        self.text(
            verdict
                .reason
                .as_deref()
                .filter(|_| verdict.outcome != Outcome::Fail)
                .unwrap_or_default(),
        );
        let findings = |notes| {
            verdict
                .findings
                .iter()
                .enumerate()
                .filter(move |(_, one)| (one.severity == Severity::Info) == notes)
        };
        findings(false).for_each(|(index, finding)| self.finding(index, finding));
        for (index, gap) in verdict.fixed_gaps.iter().enumerate() {
            self.branch(Step::FixedGap(index), Row::of(Role::Pass, "FIXED ").and(Role::Text, &gap.id), false, |tree| {
                tree.text("This known gap did not occur. Once it is dropped, it fails if it comes back.");
            });
        }
        self.changes(job);
        for (index, gap) in verdict.known_gaps.iter().enumerate() {
            self.branch(
                Step::Gap(index),
                Row::of(Role::Gap, "GAP  ").and(Role::Text, &gap.id),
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
                Row::of(Role::Muted, "  rules fired ")
                    .hang()
                    .and(Role::Text, rules.join(", ")),
            );
        }
        let of_install = |passed: &&Passed| {
            INSTALL_CHECKS
                .iter()
                .any(|start| passed.check.starts_with(start))
        };
        let (install, others): (Vec<&Passed>, Vec<&Passed>) =
            verdict.passed.iter().partition(of_install);
        if !install.is_empty() || !job.steps.is_empty() {
            let row = Row::of(Role::Text, "install and probes")
                .and(Role::Muted, format!(" {} passed", install.len()));
            self.branch(Step::Install, row, false, |tree| {
                let steps: Vec<&str> = job.steps.iter().map(|(_, step)| *step).collect();
                if !steps.is_empty() {
                    tree.leaf(
                        Row::of(Role::Muted, "steps ")
                            .hang()
                            .and(Role::Muted, steps.join(" → ")),
                    );
                }
                tree.passed(&install);
            });
        }
        if !others.is_empty() {
            let row = Row::of(Role::Pass, "ok   ").and(
                Role::Text,
                format!("{} passed", count(others.len(), "check")),
            );
            self.branch(Step::Passed, row, false, |tree| tree.passed(&others));
        }
        findings(true).for_each(|(index, finding)| self.finding(index, finding));
        run.judged_by
            .iter()
            .for_each(|source| self.leaf(Row::of(Role::Muted, format!("judged by {source}"))));
    }

    fn changes(&mut self, job: &Job) {
        if job.changes.is_empty() {
            return;
        }
        let row = Row::of(Role::Accent, "NEW  ").and(
            Role::Text,
            format!("{} since the last run", count(job.changes.len(), "change")),
        );
        self.branch(Step::Changes, row, true, |tree| {
            for change in job.changes.iter().take(MOST_CHANGES) {
                let (role, arrow) = if change.direction == Direction::Regression {
                    (Role::Fail, "↓ ")
                } else {
                    (Role::Pass, "↑ ")
                };
                tree.leaf(
                    Row::of(role, arrow)
                        .hang()
                        .and(Role::Text, clip(&change.to_string(), 160)),
                );
            }
        });
    }

    fn passed(&mut self, checks: &[&Passed]) {
        checks.iter().for_each(|one| {
            self.leaf(ticked(Role::Pass, "✓", &one.check).and(Role::Muted, &one.summary))
        });
    }

    fn finding(&mut self, index: usize, finding: &Finding) {
        let name = if finding.severity == Severity::Info {
            Role::Muted
        } else {
            Role::Text
        };
        let hop = finding
            .hop
            .map(|hop| format!("  {hop}"))
            .unwrap_or_default();
        let row = Row::of(finding.severity, finding.severity)
            .gap(1)
            .hang()
            .and(name, &finding.check);
        self.branch(
            Step::Finding(index),
            row.and(Role::Accent, hop),
            finding.severity != Severity::Info,
            |tree| {
                tree.leaf(Row::of(Role::Text, &finding.summary));
                tree.example(finding, 0);
                if let Some(why) = &finding.why {
                    tree.branch(
                        Step::Why,
                        Row::of(Role::Muted, "why: ")
                            .hang()
                            .and(Role::Muted, one_line(why)),
                        false,
                        |_| {},
                    );
                }
                if finding.evidence.len() > 1 {
                    let row = Row::of(Role::Muted, "more evidence");
                    tree.branch(Step::MoreEvidence, row, false, |tree| {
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
        for (label, value) in values.iter().flat_map(|values| finding.labelled(values)) {
            let label = Row::of(Role::Muted, format!("  {label:<6} ")).hang();
            self.linked(label.and(Role::Text, value), Some(evidence), telling);
        }
    }

    fn evidence(&mut self, evidence: &Citation, value: Option<&str>) {
        let mut row = Row::default();
        if let Some((file, line)) = &evidence.place {
            row = Row::of(Role::Accent, "→ ")
                .hang()
                .and(Role::Accent, format!("{file}:{line} "));
        }
        if let Some(field) = &evidence.field {
            row = row.and(Role::Strong, field).gap(1);
        }
        self.linked(row.and(Role::Text, &evidence.note), Some(evidence), value);
    }
}

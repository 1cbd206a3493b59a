//! Which capabilities each comparison bears on, and which a run has used.

use super::case::Case;
use super::comparison::{Comparison, Ruling};
use super::source::Source;
use super::wording::rule_check;
use crate::format::record::user::Answer;
use crate::format::record::{Fate, Hop, Kind, Measure, ToolKind};
use crate::format::scenario::Rule;
use crate::store::capability::{Capability, Showing, Showings};

/// The rules that say whether a whole event or record is there.
const PRESENCE: [Rule; 3] = [Rule::Sent, Rule::Present, Rule::Hooks];

/// An empty showing for each thing that was done. One that stays empty was not sent.
pub fn used(case: &Case<'_>) -> Showings {
    let did = case.did;
    let of_calls = did.calls.iter().flat_map(|call| {
        [
            of_tool(call.tool.kind).filter(|_| call.fate.ran()),
            (call.consent == Some(Answer::Allow)).then_some(Capability::Approval),
            call.fate.was_stopped().then_some(Capability::Denial),
            (call.fate == Fate::Failed).then_some(Capability::Failure),
        ]
    });
    let has_answered = did
        .ending
        .as_ref()
        .is_some_and(|ending| ending.failed == Some(false));
    let of_session = [Capability::Prompt, Capability::Tokens, Capability::Cost]
        .into_iter()
        .filter(|_| has_answered);
    // Without the tap, or in a replay of part of a session, silence proves nothing.
    let knows_all_sent = case.is_tapped() && !case.is_replay() && !case.was_killed();
    of_calls
        .flatten()
        .chain(of_session)
        .filter(|_| knows_all_sent)
        .map(|used| (used, Showing::default()))
        .collect()
}

fn of_tool(kind: ToolKind) -> Option<Capability> {
    match kind {
        ToolKind::Shell => Some(Capability::Command),
        ToolKind::Read => Some(Capability::Read),
        ToolKind::Write => Some(Capability::Write),
        ToolKind::Edit | ToolKind::Delete => Some(Capability::Edit),
        ToolKind::Mcp => Some(Capability::Mcp),
        ToolKind::Subagent => Some(Capability::Subagent),
        ToolKind::Search | ToolKind::Fetch | ToolKind::Other => None,
    }
}

/// The capability of which a source is the report.
fn of_source(source: &Source<'_>) -> Option<Capability> {
    let decision = || {
        source.call.map(|call| {
            if call.fate.was_stopped() {
                Capability::Denial
            } else {
                Capability::Approval
            }
        })
    };
    match source.kind {
        Kind::Prompt | Kind::HookPrompt => Some(Capability::Prompt),
        Kind::Result | Kind::HookAfter => of_tool(source.tool()?.kind),
        Kind::Decision | Kind::HookDecision => decision(),
        Kind::HookSubagentStart | Kind::HookSubagentStop => Some(Capability::Subagent),
        Kind::Tokens | Kind::HookTurn => Some(Capability::Tokens),
        Kind::Cost => Some(Capability::Cost),
        _ => None,
    }
}

/// The capability that a comparison bears on, and whether the comparison is of its essence.
fn bearing(comparison: &Comparison<'_>) -> Option<(Capability, bool)> {
    let (field, source) = (comparison.field, comparison.source());
    match comparison.rule {
        Rule::Secret => Some((Capability::Redaction, true)),
        _ if field == Measure::Cost.field() => Some((Capability::Cost, true)),
        _ if field.starts_with("gen_ai.usage.") => Some((Capability::Tokens, true)),
        Rule::Failure => source?.failed().then_some((Capability::Failure, true)),
        Rule::Decision if source?.kind == Kind::Result => {
            Some((Capability::Approval, field == "approval.decision"))
        }
        rule if PRESENCE.contains(&rule) => Some((of_source(source?)?, false)),
        Rule::Action | Rule::Decision | Rule::Command | Rule::Path | Rule::Mcp | Rule::Prompt => {
            let capability = of_source(source?)?;
            Some((capability, essence(capability) == Some(field)))
        }
        _ => None,
    }
}

/// The field without which a capability counts as missing.
fn essence(capability: Capability) -> Option<&'static str> {
    match capability {
        Capability::Prompt => Some("prompt.text"),
        Capability::Command => Some("command.command"),
        Capability::Read | Capability::Write | Capability::Edit => Some("file.path"),
        Capability::Mcp => Some("mcp.tool"),
        Capability::Approval | Capability::Denial | Capability::Subagent => Some("event.action"),
        Capability::Failure | Capability::Tokens | Capability::Cost | Capability::Redaction => None,
    }
}

/// Adds a comparison, which was filed under `rule`, to the capability that it bears on.
pub fn note(showings: &mut Showings, comparison: &Comparison<'_>, rule: Rule, ruling: &Ruling) {
    let Some((capability, is_essence)) = bearing(comparison) else {
        return;
    };
    let (is_kept, is_beacons) = (*ruling == Ruling::Kept, comparison.hop != Hop::DidToSent);
    if is_kept && !(is_essence && is_beacons) {
        return;
    }
    let showing = showings.entry(capability).or_default();
    *match (is_kept, is_beacons, is_essence) {
        (true, ..) => &mut showing.right,
        (false, false, _) => &mut showing.unsent,
        (false, true, true) => &mut showing.wrong,
        (false, true, false) => &mut showing.flawed,
    } += 1;
    match ruling {
        Ruling::Kept => {}
        Ruling::Excused(gap) => _ = showing.gaps.insert(gap.clone()),
        Ruling::Broken(_) => _ = showing.failures.insert(rule_check(rule)),
    }
}

//! Checks that the token counts in the log add up to those that the model reported.

use super::checker::DeclaredLogChecker;
use crate::analysis::judge::comparison::RuleComparison;
use crate::format::record::did::DidTurn;
use crate::format::record::usage::format_amount;
use crate::format::record::{EvidenceHop, ModelUsage, UsageMeasure};
use crate::format::scenario::JudgeRule;

/// Returns false if there was nothing to check, because the agent gives Beacon no counts.
pub fn check(checker: &mut DeclaredLogChecker<'_, '_>) -> bool {
    let turns = &checker.context.did.turns;
    let events = checker.events;
    let logged_by_event = events.iter().map(|event| {
        ModelUsage::from_fn(|measure| event.event.get_path(measure.log_field())?.as_f64())
    });
    let logged: ModelUsage = logged_by_event.sum();
    let were_sent = turns.iter().any(|turn| was_turn_sent(checker, turn));
    if logged.total_tokens() == 0 && !were_sent {
        return false;
    }

    // An agent need not count its side requests, such as one for a title.
    let main_turns = turns.iter().filter(|turn| turn.subagent.is_none());
    let least: ModelUsage = main_turns.map(|turn| turn.usage).sum();
    let most: ModelUsage = turns.iter().map(|turn| turn.usage).sum();

    for &measure in UsageMeasure::ALL {
        let (Some(least), Some(most)) = (least.get(measure), most.get(measure)) else {
            continue;
        };
        let logged_amount = logged.get(measure);
        let did_text = format_amount(least);
        let logged_text = logged_amount.map(format_amount);
        let comparison = RuleComparison {
            field: measure.log_field(),
            did: Some(&did_text),
            logged: logged_text.as_deref(),
            ..RuleComparison::for_named(
                JudgeRule::Usage,
                EvidenceHop::DidToLogged,
                "the session's total",
            )
        };
        let is_right = (least..=most).contains(&logged_amount.unwrap_or_default());
        checker.ledger.record(is_right, comparison);
        for event in events {
            checker.mark_as_checked(event, measure.log_field());
        }
    }
    true
}

/// Whether one payload holds both the output and the input of a turn, with or without the cache.
fn was_turn_sent(checker: &DeclaredLogChecker<'_, '_>, turn: &DidTurn) -> bool {
    let count = |measure| turn.usage.get(measure).unwrap_or_default() as u64;
    let input = count(UsageMeasure::Input);
    let forms_of_input = [input, input + turn.usage.cached_tokens() as u64];
    let output = count(UsageMeasure::Output);
    forms_of_input
        .into_iter()
        .any(|input| checker.sent.has_both_numbers(output, input))
}

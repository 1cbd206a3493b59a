//! Pairs the events of one record of a run with their copies in another.

use super::normalized_event::NormalizedForwardEvent;

/// Returns, for each of `events`, the index of its partner among `candidates`. A candidate has one
/// partner at most.
///
/// `count_differences` returns how much two events differ, or `None` if they cannot be partners.
/// Exact copies are paired first, so that an altered event cannot take the place of one.
pub fn pair_events(
    events: &[NormalizedForwardEvent],
    candidates: &[NormalizedForwardEvent],
    count_differences: impl Fn(&NormalizedForwardEvent, &NormalizedForwardEvent) -> Option<usize>,
) -> Vec<Option<usize>> {
    let mut partners = vec![None; events.len()];
    let mut unpaired: Vec<usize> = (0..candidates.len()).collect();

    for (event, partner) in events.iter().zip(&mut partners) {
        let is_exact = |&index: &usize| count_differences(event, &candidates[index]) == Some(0);
        if let Some(position) = unpaired.iter().position(is_exact) {
            *partner = Some(unpaired.remove(position));
        }
    }

    for (event, partner) in events.iter().zip(&mut partners) {
        if partner.is_some() {
            continue;
        }
        let mut closest: Option<(usize, usize)> = None;
        for (position, &index) in unpaired.iter().enumerate() {
            if let Some(count) = count_differences(event, &candidates[index])
                && closest.is_none_or(|(fewest, _)| count < fewest)
            {
                closest = Some((count, position));
            }
        }
        *partner = closest.map(|(_, position)| unpaired.remove(position));
    }
    partners
}

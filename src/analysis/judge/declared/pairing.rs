//! Decides which prompt or call each event reports, where nothing is sure to link the two.

/// A test of whether the event with the first index may report the source with the second.
pub type PairingTest<'a> = &'a dyn Fn(usize, usize) -> bool;

/// The result of pairing events with sources, which are both given by their indexes.
pub struct EventPairing {
    /// The events of each source. Any after the first repeat it.
    pub events_by_source: Vec<Vec<usize>>,
    pub events_without_source: Vec<usize>,
}

impl EventPairing {
    /// Gives each of `events` to a source that has none yet, trying the surest test first. An event
    /// that is left over repeats a source if one of the `sure_tests` says that it reports it. Only
    /// then is the `last_resort` tried, which is how an event with a wrong value finds its source.
    pub fn new(
        events: Vec<usize>,
        source_count: usize,
        sure_tests: &[PairingTest<'_>],
        last_resort: PairingTest<'_>,
    ) -> Self {
        let mut pairing = Self {
            events_by_source: vec![Vec::new(); source_count],
            events_without_source: events,
        };
        for test in sure_tests {
            pairing.pair_where(|event, source, is_taken| !is_taken && test(event, source));
        }
        pairing.pair_where(|event, source, _| sure_tests.iter().any(|test| test(event, source)));
        pairing.pair_where(|event, source, is_taken| !is_taken && last_resort(event, source));
        pairing
    }

    /// The third argument of `fits` says whether the source already has an event.
    fn pair_where(&mut self, fits: impl Fn(usize, usize, bool) -> bool) {
        for event in std::mem::take(&mut self.events_without_source) {
            let mut sources = self.events_by_source.iter_mut().enumerate();
            match sources.find(|(source, events)| fits(event, *source, !events.is_empty())) {
                Some((_, events)) => events.push(event),
                None => self.events_without_source.push(event),
            }
        }
    }
}

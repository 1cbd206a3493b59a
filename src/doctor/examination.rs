//! The slow answers that several checks share.

use super::patient::Patient;
use crate::choices::Venue;
use crate::problem::Result;
use crate::sandbox::{Arch, ProviderKind};
use std::time::Duration;

pub(super) const LIMIT: Duration = Duration::from_secs(20);

/// A patient, with the slow answers that several checks share.
pub(super) struct Examination {
    pub(super) patient: Patient,
    pub(super) venue: tokio::sync::OnceCell<Result<Venue>>,
    pub(super) guest: tokio::sync::OnceCell<Result<Option<String>>>,
}

impl Examination {
    pub(super) async fn venue(&self) -> Result<Venue> {
        self.venue.get_or_init(|| self.patient.choices.venue(&self.patient.places)).await.clone()
    }

    pub(super) async fn arch(&self) -> Arch {
        let fallback =
            if self.patient.choices.provider() == Some(ProviderKind::Modal) { Arch::Amd64 } else { Arch::HOST };
        // A provider that hangs is its own check's finding.
        let venue = tokio::time::timeout(LIMIT / 2, self.venue()).await.ok().and_then(Result::ok);
        let offered = venue.map_or_else(|| vec![fallback], |venue| venue.provider.arches());
        self.patient.choices.origin(&self.patient.places).map_or(fallback, |origin| origin.arch(&offered))
    }
}

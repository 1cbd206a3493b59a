//! Running the doctor's checks and fixes.

use futures_util::StreamExt;

use super::Mailbox;
use crate::beacon::origin::Origin;
use crate::beacon::rebuild::Instructions;
use crate::cache::blocking;
use crate::doctor::{Patient, Repair};
use crate::store::history::name_of;
use crate::tui::message::Message;
use crate::tui::state::Setup;

pub async fn examine(patient: Patient, mailbox: Mailbox) {
    mailbox.send(Message::Examining(patient.checks())).await;
    let check = async {
        let mut checks = patient.examine();
        while let Some(check) = checks.next().await {
            mailbox.send(Message::Checked(check)).await;
        }
        mailbox.send(Message::Examined).await;
    };
    tokio::join!(check, async { mailbox.send(Message::Setup(setup(&patient).await)).await });
}

async fn setup(Patient { choices, places, .. }: &Patient) -> Setup {
    let provider = match choices.provider() {
        None => choices.venue(places).await.ok().map(|venue| venue.kind),
        chosen => chosen,
    };
    let beacon = match choices.origin(places) {
        Ok(Origin::Reference { .. }) => Some("reference".to_owned()),
        Ok(Origin::Release(release)) => Some(release.to_string()),
        Ok(Origin::Folder(folder)) => Some(name_of(&folder)),
        Ok(Origin::Checkout(checkout)) => {
            let name = name_of(&checkout.root);
            let revision = blocking(move || Ok(checkout.revision())).await.ok().flatten();
            Some(revision.map_or(name, |revision| revision.commit + if revision.dirty { "+" } else { "" }))
        }
        Ok(Origin::Apart(apart)) => Some(apart.title()),
        Err(_) => None,
    };
    let checkout = choices.checkout(places).filter(|_| choices.collector_build_command.is_none());
    Setup { provider, beacon, collector_instructions: checkout.as_ref().map(Instructions::find) }
}

pub async fn repair(repair: Repair, patient: Patient, mailbox: Mailbox) {
    let result = repair.apply(&patient, &mailbox.progress(Message::Repairing)).await;
    mailbox.send(Message::Repaired(result)).await;
}

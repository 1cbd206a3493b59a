//! Running the doctor's checks and fixes.

use futures_util::StreamExt;

use super::Mailbox;
use crate::base::cache::blocking;
use crate::beacon::origin::Origin;
use crate::beacon::rebuild::Instructions;
use crate::engine::doctor::{Environment, Repair};
use crate::store::history::name_of;
use crate::tui::message::Message;
use crate::tui::state::Setup;

pub async fn examine(environment: Environment, mailbox: Mailbox) {
    mailbox.send(Message::Examining(environment.checks())).await;
    let check = async {
        let mut checks = environment.examine();
        while let Some(check) = checks.next().await {
            mailbox.send(Message::Checked(check)).await;
        }
        mailbox.send(Message::Examined).await;
    };
    tokio::join!(check, async {
        mailbox
            .send(Message::Setup(setup(&environment).await))
            .await
    });
}

async fn setup(
    Environment {
        choices, places, ..
    }: &Environment,
) -> Setup {
    let provider = match choices.provider() {
        None => choices
            .chosen_provider(places)
            .await
            .ok()
            .map(|chosen_provider| chosen_provider.kind),
        chosen => chosen,
    };
    let beacon = match choices.origin(places) {
        Ok(Origin::Reference { .. }) => Some("reference".to_owned()),
        Ok(Origin::Release(release)) => Some(release.to_string()),
        Ok(Origin::Folder(folder)) => Some(name_of(&folder)),
        Ok(Origin::Checkout(checkout)) => {
            let name = name_of(&checkout.root);
            let revision = blocking(move || Ok(checkout.revision()))
                .await
                .ok()
                .flatten();
            Some(revision.map_or(name, |revision| {
                revision.commit + if revision.dirty { "+" } else { "" }
            }))
        }
        Ok(Origin::Apart(apart)) => Some(apart.title()),
        Err(_) => None,
    };
    let checkout = choices
        .checkout(places)
        .filter(|_| choices.collector_build_command.is_none());
    Setup {
        provider,
        beacon,
        collector_instructions: checkout.as_ref().map(Instructions::find),
    }
}

pub async fn repair(repair: Repair, environment: Environment, mailbox: Mailbox) {
    let result = repair
        .apply(&environment, &mailbox.progress(Message::Repairing))
        .await;
    mailbox.send(Message::Repaired(result)).await;
}

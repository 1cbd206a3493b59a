//! The task that plans a batch, waits for the order to start it, and relays its events.

use std::panic::AssertUnwindSafe;

use futures_util::FutureExt;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use super::{Mailbox, suite};
use crate::app::Verifier;
use crate::app::launch::{self, Launcher, Loaded};
use crate::cache::blocking;
use crate::doctor::Patient;
use crate::problem::{Context, Problem, Result};
use crate::runner::{Batch, Options, RunEvent, Running};
use crate::scenario::{Entry, Suite};
use crate::store::history::{Listed, name_of};
use crate::tui::message::{Message, Order, Plan, Request};
use crate::tui::state::{Item, Setup};

pub struct Handle {
    /// One is sent for each key at most. Closing it cancels the batch.
    orders: mpsc::UnboundedSender<Order>,
    task: JoinHandle<()>,
}

impl Handle {
    pub fn order(&self, order: Order) {
        let _ = self.orders.send(order);
    }

    pub async fn finish(self) -> Result<()> {
        drop(self.orders);
        self.task.await.context("the batch crashed, which is a bug")
    }
}

pub fn plan(request: Request, patient: Patient, options: Options, mailbox: Mailbox) -> Handle {
    let (sender, mut orders) = mpsc::unbounded_channel();
    let task = tokio::spawn(async move {
        let is_replay = matches!(request, Request::Replays(_));
        let preparing = AssertUnwindSafe(prepare(request, patient, options, &mailbox)).catch_unwind();
        let prepared = tokio::select! {
            // The panic hook reports a crash.
            batch = preparing => batch.map_or(Err(None), |batch| batch.map_err(Some)),
            _ = orders.recv() => Err(None),
        };
        let batch = match prepared {
            Ok(batch) => batch,
            Err(problem) => return mailbox.send(Message::Abandoned(problem)).await,
        };
        // The checkout may have changed since the header was filled in.
        let beacon = Some(name_of(batch.rig().build.to_string().as_ref()));
        mailbox.send(Message::Setup(Setup { provider: Some(batch.rig().venue.kind), beacon })).await;
        let (name, rig) = (batch.name().to_owned(), batch.rig().to_string());
        let (notes, skipped) = (batch.notes.clone(), batch.skipped.clone());
        let plan = Plan { name, rig, is_replay, runs: batch.runs(), ceiling: batch.ceiling(), notes, skipped };
        mailbox.send(Message::Planned(plan)).await;
        match orders.recv().await {
            Some(Order::Start) => relay(batch.start(), orders, &mailbox).await,
            _ => mailbox.send(Message::Abandoned(None)).await,
        }
    });
    Handle { orders: sender, task }
}

async fn prepare(request: Request, patient: Patient, options: Options, mailbox: &Mailbox) -> Result<Batch> {
    let (progress, Patient { choices, places, suite: folder, .. }) =
        (mailbox.progress(Message::Preparing), patient.clone());
    // As the files are now, should a change have gone unnoticed.
    let suite = blocking(move || suite::load(&patient)).await?;
    let mut launcher = Launcher { places, choices, standards: suite.standards.clone(), options };
    if let Request::Again(_, dirs) = &request {
        let runs: Vec<Listed> = dirs.iter().filter_map(|dir| Listed::read(dir)).collect();
        launch::choose_as_in(&runs, &mut launcher.choices, &suite);
    }
    match request {
        Request::Scenarios(ids) | Request::Again(ids, _) => {
            launcher.sessions(&Loaded::each(&ids, String::clone, |id| entry(&suite, id))?, &progress).await
        }
        Request::Replays(dirs) => {
            let verifier = Verifier::new(&launcher.places, folder.as_deref(), launcher.options.judge.clone())?;
            let recordings = blocking(move || launch::recordings(&verifier, &dirs)).await?;
            launcher.replays(&recordings, &progress).await
        }
    }
}

fn entry(suite: &Suite, id: &str) -> Result<Entry> {
    let broken = suite.broken.iter().find(|broken| Item::Broken(broken).id() == id);
    match (suite.get(id), broken.and_then(|broken| broken.flaws.first())) {
        (Some(entry), _) => Ok(entry.clone()),
        (None, Some(flaw)) => Err(flaw.clone().into()),
        (None, None) => Err(Problem::new(format!("no scenario is called `{id}`")).fix("name its folder with --suite")),
    }
}

async fn relay(
    Running { mut events, control }: Running,
    mut orders: mpsc::UnboundedReceiver<Order>,
    mailbox: &Mailbox,
) {
    let obey = async {
        while let Some(order) = orders.recv().await {
            match order {
                Order::Cancel(job) => control.cancel(job),
                Order::CancelAll => control.cancel_all(),
                Order::Start => {}
            }
        }
        control.cancel_all();
        std::future::pending().await
    };
    let forward = async {
        loop {
            let crashed = || RunEvent::Ended { problem: Some(Problem::new("the batch crashed, which is a bug")) };
            let event = events.recv().await.unwrap_or_else(crashed);
            let is_last = matches!(event, RunEvent::Ended { .. });
            mailbox.send(Message::Run(event)).await;
            if is_last {
                return;
            }
        }
    };
    tokio::select! {
        () = obey => {}
        () = forward => {}
    }
}

//! Does the work that `update` asks for, on other threads, and answers with messages.

mod disk;
mod doctor;
mod generated;
mod log;
mod mailbox;
mod presenter;
mod requests;
mod saved;
mod writing;

use std::collections::HashMap;
use std::mem::{Discriminant, discriminant};
use std::sync::Arc;

use tokio::sync::Mutex;
use tokio_util::task::AbortOnDropHandle;

pub use self::mailbox::Mailbox;
use self::mailbox::spawn;
use self::presenter::{Assignment, Command, Handle};
use super::look::Theme;
use super::message::{Message, Request, Work};
use super::settings::{ReadLaunch, Settings};
use super::state::State;
use crate::analysis::diff::Diff;
use crate::base::problem::Result;
use crate::engine::jobs::{Verifier, gaps, matrix};
use crate::store::history::{self, Listed};

/// How many messages may wait for the screen.
pub const BACKLOG: usize = 4096;

/// The one task of a kind that is still wanted.
#[derive(Default)]
struct Slot {
    task: Option<AbortOnDropHandle<()>>,
    /// Blocking work cannot be stopped, so its successor waits for it and a held key piles up no threads.
    turn: Arc<Mutex<()>>,
}

/// The tasks that are under way.
pub struct Workers {
    launch: ReadLaunch,
    mailbox: Mailbox,
    slots: HashMap<Discriminant<Work>, Slot>,
    repair: Option<AbortOnDropHandle<()>>,
    batch: Option<Handle>,
    generated: Option<generated::Handle>,
}

impl Workers {
    pub fn new(mailbox: Mailbox, launch: ReadLaunch) -> Self {
        Self {
            launch,
            mailbox,
            slots: HashMap::new(),
            repair: None,
            batch: None,
            generated: None,
        }
    }

    pub fn perform(&mut self, work: Work, state: &State) {
        let (kind, mailbox, environment) = (
            discriminant(&work),
            self.mailbox.clone(),
            state.environment.clone(),
        );
        let verifier = {
            let (environment, options) = (environment.clone(), state.options.judge.clone());
            move || Verifier::new(&environment.places, environment.suite.as_deref(), options)
        };
        match work {
            Work::NextTheme(name) => self.newest(kind, move || {
                let name = Theme::name_after(&name, &environment.places);
                let theme = Theme::find(&name, &environment.places);
                Message::Theme(name, theme)
            }),
            Work::Examine => {
                self.slots.entry(kind).or_default().task =
                    Some(spawn(doctor::examine(environment, mailbox)))
            }
            Work::Repair(repair) => {
                self.repair = Some(spawn(doctor::repair(repair, environment, mailbox)))
            }
            Work::StopRepair => self.repair = None,
            Work::LoadSuite => self.newest(kind, move || Message::Suite(environment.load_suite())),
            Work::WatchDisk => {
                self.slots.entry(kind).or_default().task =
                    Some(spawn(disk::watch(environment, mailbox)))
            }
            Work::ReadSettings => {
                let launch = self.launch.clone();
                self.newest(kind, move || {
                    Message::Settings(Settings::read(&launch).map(Box::new))
                });
            }
            Work::Write(writing) => {
                self.every(move || Some(Message::Wrote(writing::write(writing, &environment))))
            }
            Work::Gaps => self.newest(kind, move || Message::Gaps(gap_listings(&environment))),
            Work::FindFixed => self.newest(kind, move || {
                let fixed = |all: Vec<gaps::Listing>| {
                    all.into_iter()
                        .filter(|gap| gap.can_be_dropped())
                        .map(|gap| gap.id)
                        .collect()
                };
                Message::Fixed(gap_listings(&environment).map(fixed))
            }),
            Work::Plan(request) => {
                let is_beside_watch =
                    state.watch.is_some() && !matches!(request, Request::Watch(_));
                let assignment = Assignment {
                    request,
                    environment,
                    options: state.options.clone(),
                };
                match self.batch.as_ref().filter(|_| is_beside_watch) {
                    Some(watch) => watch.send(Command::Meanwhile(assignment.into())),
                    None => {
                        self.batch = Some(Handle::start(assignment, mailbox, requests::carry_out))
                    }
                }
            }
            Work::Order(order) => self
                .batch
                .iter()
                .for_each(|batch| batch.send(Command::Order(order))),
            Work::ActOut => {
                self.generated = Some(generated::start(
                    None,
                    environment,
                    state.options.clone(),
                    mailbox,
                ))
            }
            Work::Explore(plan) => {
                self.generated = Some(generated::start(
                    Some(plan),
                    environment,
                    state.options.clone(),
                    mailbox,
                ))
            }
            Work::StopGenerating => self.generated.iter().for_each(generated::Handle::stop),
            Work::ListHistory => self.newest(kind, move || {
                Message::History(history::list(&environment.runs))
            }),
            Work::List(dir) => {
                self.every(move || Listed::read(&dir).map(Box::new).map(Message::Listed))
            }
            Work::Peek(dir) => self.newest(kind, move || {
                Message::Peeked(Box::new(saved::verdict(&dir)))
            }),
            Work::Open(dirs) => self.newest(kind, move || Message::Opened(Ok(saved::open(&dirs)))),
            Work::OpenNamed(name) => self.newest(kind, move || {
                Message::Opened(
                    history::resolve(&environment.runs, name.as_ref())
                        .map(|dirs| saved::open(&dirs)),
                )
            }),
            Work::Verify(dirs) => self.every(move || {
                let judge =
                    |verifier: Verifier| dirs.iter().map(|dir| verifier.verify(dir)).collect();
                Some(Message::Verified(verifier().map(judge)))
            }),
            Work::Mutate(dir) => {
                self.newest(kind, move || {
                    Message::Mutated(verifier().and_then(|verifier| verifier.mutate_all(&dir)))
                });
            }
            Work::Timeline(dir) => {
                self.newest(kind, move || {
                    Message::Timeline(verifier().and_then(|verifier| verifier.timeline(&dir)))
                });
            }
            Work::Delete(dirs) => self.every(move || Some(saved::delete(&dirs))),
            Work::Index(excerpt) => {
                self.newest(kind, move || Message::Indexed(log::index(&excerpt)))
            }
            Work::Read(reading) => self.newest(kind, move || Message::Read(log::read(&reading))),
            Work::Matrix => self.newest(kind, move || {
                Message::Matrix(verifier().and_then(|verifier| {
                    Ok(matrix::of_history(
                        &history::list(&environment.runs)?,
                        &verifier,
                    ))
                }))
            }),
            Work::Diff([before, after]) => {
                self.newest(kind, move || Message::Diff(Diff::between(&before, &after)))
            }
        }
    }

    /// Blocking work whose answer is dropped if more of its kind is asked for first.
    fn newest(
        &mut self,
        kind: Discriminant<Work>,
        work: impl FnOnce() -> Message + Send + 'static,
    ) {
        let slot = self.slots.entry(kind).or_default();
        let (turn, mailbox) = (slot.turn.clone(), self.mailbox.clone());
        slot.task = Some(spawn(async move {
            let turn = turn.lock_owned().await;
            let answer = tokio::task::spawn_blocking(move || (work(), turn)).await;
            // The panic hook reports a task that crashed.
            if let Ok((message, _turn)) = answer {
                mailbox.send(message).await;
            }
        }));
    }

    /// Blocking work that always runs to its end.
    fn every(&self, work: impl FnOnce() -> Option<Message> + Send + 'static) {
        let Mailbox(sender) = self.mailbox.clone();
        tokio::task::spawn_blocking(move || {
            work().map(|message| sender.blocking_send(message).is_ok())
        });
    }

    /// Cancels any batch, and waits until its guests are gone.
    pub async fn finish(mut self) -> Result<()> {
        let (batch, generated) = (self.batch.take(), self.generated.take());
        drop(self);
        if let Some(generated) = generated {
            generated.finish().await?;
        }
        match batch {
            Some(batch) => batch.finish().await,
            None => Ok(()),
        }
    }
}

fn gap_listings(environment: &crate::engine::doctor::Environment) -> Result<Vec<gaps::Listing>> {
    Ok(gaps::standings(
        &environment.load_suite()?.standards,
        &history::list(&environment.runs)?,
    ))
}

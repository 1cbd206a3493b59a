//! Spawns the dashboard's background tasks, so that a newer task replaces an older one of the same
//! kind. When the user moves quickly through a list, only the last item's result is wanted.

use std::collections::HashMap;
use std::mem::Discriminant;
use std::sync::Arc;

use tokio::sync::Mutex;
use tokio_util::task::AbortOnDropHandle;

use super::DashboardSender;
use crate::tui::message::{BackgroundWork, DashboardMessage};

/// Which variant of [`BackgroundWork`] a task does, regardless of its arguments.
pub type BackgroundWorkKind = Discriminant<BackgroundWork>;

/// The latest task of each kind. Dropping the pool aborts these tasks.
pub struct LatestTaskPool {
    sender: DashboardSender,
    slots: HashMap<BackgroundWorkKind, LatestTaskSlot>,
}

/// The latest task of one kind.
#[derive(Default)]
struct LatestTaskSlot {
    task: Option<AbortOnDropHandle<()>>,
    /// Locked while blocking work of this kind runs. Such work cannot be aborted, so the next task
    /// waits for it. Otherwise, holding a key down would pile up threads.
    blocking_work_lock: Arc<Mutex<()>>,
}

impl LatestTaskPool {
    pub fn new(sender: DashboardSender) -> Self {
        Self {
            sender,
            slots: HashMap::new(),
        }
    }

    /// Spawns an async task, and aborts the previous task of the same kind.
    pub fn replace_async(
        &mut self,
        kind: BackgroundWorkKind,
        task: impl Future<Output = ()> + Send + 'static,
    ) {
        self.slots.entry(kind).or_default().task = Some(spawn_abort_on_drop(task));
    }

    /// Runs blocking work, and sends the message that it returns. If newer work of the same kind is
    /// requested before this work has finished, this work's message is discarded. If it has not
    /// even started by that time, it is skipped.
    pub fn replace_blocking(
        &mut self,
        kind: BackgroundWorkKind,
        work: impl FnOnce() -> DashboardMessage + Send + 'static,
    ) {
        let slot = self.slots.entry(kind).or_default();
        let lock = slot.blocking_work_lock.clone();
        let sender = self.sender.clone();
        slot.task = Some(spawn_abort_on_drop(async move {
            // The guard moves to the blocking thread, so that it outlives an abort of this task.
            let guard = lock.lock_owned().await;
            let result = tokio::task::spawn_blocking(move || (work(), guard)).await;
            // An error is a panic, which the hook from `tui::install_panic_hook` has already
            // reported.
            if let Ok((message, _guard)) = result {
                sender.send(message).await;
            }
        }));
    }
}

/// Spawns a task that is aborted when the returned handle is dropped.
pub fn spawn_abort_on_drop(
    task: impl Future<Output = ()> + Send + 'static,
) -> AbortOnDropHandle<()> {
    AbortOnDropHandle::new(tokio::spawn(task))
}

/// Runs blocking work that nothing replaces or aborts, and sends the message that it returns, if
/// it returns one.
pub fn spawn_blocking_to_completion(
    sender: DashboardSender,
    work: impl FnOnce() -> Option<DashboardMessage> + Send + 'static,
) {
    tokio::task::spawn_blocking(move || {
        if let Some(message) = work() {
            sender.blocking_send(message);
        }
    });
}

//! The ways in which a cloud lets a client down.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use beacon_sandbox::internals::provider::modal::proto::*;
use futures_util::StreamExt;
use prost::Message;
use tonic::{Code, Status};

use super::{Replies, Reply, StandIn};

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    Refuse(Code),
    Throttle,
    /// The call takes effect, and the client hears that it failed.
    LoseReply,
    /// The call takes effect only after this long.
    Delay(Duration),
}

#[derive(Default)]
pub struct Plan {
    queued: HashMap<&'static str, VecDeque<Fault>>,
    /// Whether calls and streams keep failing, though never so often that a client may give up.
    stormy: bool,
    counts: HashMap<&'static str, usize>,
}

impl Plan {
    pub fn next(&mut self, path: &'static str) -> Option<Fault> {
        let count = *self
            .counts
            .entry(path)
            .and_modify(|count| *count += 1)
            .or_default();
        // Concurrent calls share a count, so only throttling, which is free, may hit one often.
        let storm = match count {
            0 => Some(Fault::Refuse(Code::Unavailable)),
            _ if count % 11 == 2 => Some(Fault::LoseReply),
            _ if count % 17 == 1 => Some(Fault::Throttle),
            _ => None,
        };
        self.queued
            .get_mut(path)
            .and_then(VecDeque::pop_front)
            .or(storm.filter(|_| self.stormy))
    }
}

impl StandIn {
    /// The next calls of this kind meet these faults, one each.
    pub fn inject<R: Rpc>(&self, _: R, faults: impl IntoIterator<Item = Fault>) {
        self.ledger()
            .faults
            .queued
            .entry(R::PATH)
            .or_default()
            .extend(faults);
    }

    pub fn storm(&self) {
        self.ledger().faults.stormy = true;
    }

    /// Breaks every stream that is open now.
    pub fn cut_streams(&self) {
        self.streams_cut.notify_waiters();
    }
}

fn throttled() -> Status {
    let value = RPCRetryPolicy {
        retry_after_secs: 0.1,
    }
    .encode_to_vec();
    let details = vec![Any {
        type_url: "type.googleapis.com/modal.client.RPCRetryPolicy".into(),
        value,
    }];
    let (code, message) = (Code::ResourceExhausted, "rate limit exceeded");
    Status::with_details(
        code,
        message,
        RPCStatus {
            code: code.into(),
            message: message.into(),
            details,
        }
        .encode_to_vec()
        .into(),
    )
}

pub async fn apply<T>(fault: Option<Fault>, work: impl Future<Output = Reply<T>>) -> Reply<T> {
    match fault {
        None => work.await,
        Some(Fault::Refuse(code)) => Err(Status::new(code, "injected")),
        Some(Fault::Throttle) => Err(throttled()),
        Some(Fault::LoseReply) => work
            .await
            .and(Err(Status::unavailable("the reply was lost"))),
        Some(Fault::Delay(delay)) => {
            tokio::time::sleep(delay).await;
            work.await
        }
    }
}

pub fn breakable<T: Send + 'static>(stand_in: Arc<StandIn>, replies: Replies<T>) -> Replies<T> {
    let length = if stand_in.ledger().faults.stormy {
        5
    } else {
        usize::MAX
    };
    let broken = || Some((Err(Status::unavailable("the stream was dropped")), None));
    let cuttable =
        futures_util::stream::unfold(Some((stand_in, replies, length)), move |state| async move {
            let (stand_in, mut replies, left) = state?;
            if left == 0 {
                // Or tonic would drop the replies that it has not sent yet along with the stream.
                tokio::time::sleep(Duration::from_millis(5)).await;
                return broken();
            }
            let reply = tokio::select! {
                reply = replies.next() => reply?,
                () = stand_in.streams_cut.notified() => return broken(),
            };
            Some((reply, Some((stand_in, replies, left - 1))))
        });
    cuttable.boxed()
}

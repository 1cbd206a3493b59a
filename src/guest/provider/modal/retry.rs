//! When a failed call is tried again, and after how long.

use std::time::{Duration, Instant};

use prost::Message;
use tonic::{Code, Status};

use super::proto::{RPCRetryPolicy, RPCStatus};

/// How often a call is tried again, and after what waits.
#[derive(Clone, Copy)]
pub struct ModalRetryPolicy {
    retries: u32,
    first: Duration,
    longest: Duration,
}

pub const CONTROL_PLANE_POLICY: ModalRetryPolicy = ModalRetryPolicy {
    retries: 3,
    first: Duration::from_millis(100),
    longest: Duration::from_secs(1),
};
pub const COMMAND_ROUTER_POLICY: ModalRetryPolicy = ModalRetryPolicy {
    retries: 10,
    first: Duration::from_millis(10),
    longest: Duration::from_secs(5),
};
const SHORTEST_THROTTLE: Duration = Duration::from_millis(100);

/// The attempts of one logical call.
pub struct ModalRetryState {
    policy: ModalRetryPolicy,
    max_throttle_wait: Option<Duration>,
    began: Instant,
    pub failure_count: u32,
    pub throttle_count: u32,
}

/// How long the server asks us to wait.
pub fn throttle_delay(status: &Status) -> Option<Duration> {
    let details = RPCStatus::decode(status.details()).ok()?.details;
    let policy = details
        .iter()
        .find(|detail| detail.type_url.ends_with("modal.client.RPCRetryPolicy"))?;
    let seconds = RPCRetryPolicy::decode(policy.value.as_slice())
        .ok()?
        .retry_after_secs;
    Some(
        Duration::try_from_secs_f32(seconds)
            .unwrap_or_default()
            .max(SHORTEST_THROTTLE),
    )
}

impl ModalRetryState {
    pub fn new(policy: ModalRetryPolicy, max_throttle_wait: Option<Duration>) -> Self {
        Self {
            policy,
            max_throttle_wait,
            began: Instant::now(),
            failure_count: 0,
            throttle_count: 0,
        }
    }

    pub fn elapsed(&self) -> Duration {
        self.began.elapsed()
    }

    /// The wait before the next attempt, if there is to be one. Throttling uses up no retry.
    fn after(&mut self, status: &Status) -> Option<Duration> {
        if let Some(wait) = throttle_delay(status)
            && self
                .max_throttle_wait
                .is_none_or(|most| self.elapsed().saturating_add(wait) <= most)
        {
            self.throttle_count += 1;
            return Some(wait);
        }
        let transient = [
            Code::Unavailable,
            Code::DeadlineExceeded,
            Code::Cancelled,
            Code::Internal,
            Code::Unknown,
        ];
        if !transient.contains(&status.code()) || self.failure_count == self.policy.retries {
            return None;
        }
        self.failure_count += 1;
        Some((self.policy.first * (1 << (self.failure_count - 1))).min(self.policy.longest))
    }

    /// Waits for the next attempt, or gives the failure back.
    pub async fn wait_before_retry(&mut self, status: Status) -> Result<(), Status> {
        tokio::time::sleep(self.after(&status).ok_or(status)?).await;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::super::proto::Any;
    use super::*;

    fn throttled(retry_after_secs: f32) -> Status {
        let value = RPCRetryPolicy { retry_after_secs }.encode_to_vec();
        let details = vec![Any {
            type_url: "type.modal.com/modal.client.RPCRetryPolicy".into(),
            value,
        }];
        Status::with_details(
            Code::ResourceExhausted,
            "",
            RPCStatus {
                details,
                ..RPCStatus::default()
            }
            .encode_to_vec()
            .into(),
        )
    }

    #[test]
    fn only_transient_failures_are_retried_and_only_three_times() {
        let mut attempts = ModalRetryState::new(CONTROL_PLANE_POLICY, None);
        assert_eq!(attempts.after(&Status::not_found("")), None);
        assert_eq!(attempts.after(&Status::resource_exhausted("quota")), None);
        let waits: Vec<_> =
            std::iter::from_fn(|| attempts.after(&Status::unavailable(""))).collect();
        assert_eq!(waits, [100, 200, 400].map(Duration::from_millis));
    }

    #[test]
    fn throttling_costs_no_retry_and_ends_at_the_configured_wait() {
        let mut attempts = ModalRetryState::new(CONTROL_PLANE_POLICY, None);
        for seconds in [0.0, -1.0, f32::NAN, 0.01, 0.05] {
            assert_eq!(attempts.after(&throttled(seconds)), Some(SHORTEST_THROTTLE));
        }
        assert_eq!((attempts.failure_count, attempts.throttle_count), (0, 5));
        let limited = |most| {
            ModalRetryState::new(CONTROL_PLANE_POLICY, Some(Duration::from_secs(most)))
                .after(&throttled(30.0))
        };
        assert_eq!(
            [limited(0), limited(29), limited(600)],
            [None, None, Some(Duration::from_secs(30))]
        );
    }
}

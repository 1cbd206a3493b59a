//! Decides whether a failed call to Modal is tried again, and after what delay.
//!
//! There are two kinds of retry. After a transient failure, the client backs off exponentially, a
//! limited number of times. After being *throttled*, it waits for as long as the server asks.

use std::time::{Duration, Instant};

use prost::Message;
use tonic::{Code, Status};

use super::proto::{RPCRetryPolicy, RPCStatus};

/// The limits of the exponential backoff after transient failures.
#[derive(Clone, Copy)]
pub struct ModalRetryPolicy {
    max_retries: u32,
    /// The delay before the first retry, which doubles for each later one.
    initial_delay: Duration,
    max_delay: Duration,
}

/// The policy for Modal's main API.
pub const CONTROL_PLANE_POLICY: ModalRetryPolicy = ModalRetryPolicy {
    max_retries: 3,
    initial_delay: Duration::from_millis(100),
    max_delay: Duration::from_secs(1),
};
/// The policy for the service that carries the input and output of a command in a sandbox.
pub const COMMAND_ROUTER_POLICY: ModalRetryPolicy = ModalRetryPolicy {
    max_retries: 10,
    initial_delay: Duration::from_millis(10),
    max_delay: Duration::from_secs(5),
};
const MIN_THROTTLE_DELAY: Duration = Duration::from_millis(100);
/// The status codes of the failures that may go away by themselves.
const TRANSIENT_CODES: [Code; 5] = [
    Code::Unavailable,
    Code::DeadlineExceeded,
    Code::Cancelled,
    Code::Internal,
    Code::Unknown,
];

/// Returns how long the server asks us to wait, or `None` if `status` does not throttle the call.
pub fn throttle_delay(status: &Status) -> Option<Duration> {
    let details = RPCStatus::decode(status.details()).ok()?.details;
    let encoded_policy = details
        .iter()
        .find(|detail| detail.type_url.ends_with("modal.client.RPCRetryPolicy"))?;
    let policy = RPCRetryPolicy::decode(encoded_policy.value.as_slice()).ok()?;
    let delay = Duration::try_from_secs_f32(policy.retry_after_secs).unwrap_or_default();
    Some(delay.max(MIN_THROTTLE_DELAY))
}

/// The record of the failed attempts at one call.
pub struct ModalRetryState {
    policy: ModalRetryPolicy,
    /// How long a throttled call may keep waiting, counted from its first attempt. `None` means
    /// that there is no limit.
    max_throttle_wait: Option<Duration>,
    started_at: Instant,
    /// How many times the call has been retried after a transient failure.
    pub failure_count: u32,
    /// How many times the call has been retried after being throttled.
    pub throttle_count: u32,
}

impl ModalRetryState {
    pub fn new(policy: ModalRetryPolicy, max_throttle_wait: Option<Duration>) -> Self {
        Self {
            policy,
            max_throttle_wait,
            started_at: Instant::now(),
            failure_count: 0,
            throttle_count: 0,
        }
    }

    /// Returns the time since the first attempt.
    pub fn elapsed(&self) -> Duration {
        self.started_at.elapsed()
    }

    /// Sleeps until the next attempt is due, or returns `status` as the error if there is none.
    pub async fn wait_before_retry(&mut self, status: Status) -> Result<(), Status> {
        let Some(delay) = self.record_failure(&status) else {
            return Err(status);
        };
        tokio::time::sleep(delay).await;
        Ok(())
    }

    /// Counts a failed attempt, and returns the delay before the next one, or `None` to give up.
    /// Being throttled does not use up any of the policy's retries.
    fn record_failure(&mut self, status: &Status) -> Option<Duration> {
        if let Some(delay) = throttle_delay(status)
            && self.can_wait_for_throttle(delay)
        {
            self.throttle_count += 1;
            return Some(delay);
        }

        let is_transient = TRANSIENT_CODES.contains(&status.code());
        if !is_transient || self.failure_count == self.policy.max_retries {
            return None;
        }
        let delay = self.policy.initial_delay * 2u32.pow(self.failure_count);
        self.failure_count += 1;
        Some(delay.min(self.policy.max_delay))
    }

    fn can_wait_for_throttle(&self, delay: Duration) -> bool {
        self.max_throttle_wait
            .is_none_or(|limit| self.elapsed().saturating_add(delay) <= limit)
    }
}

#[cfg(test)]
mod tests {
    use super::super::proto::Any;
    use super::*;

    fn throttled_status(retry_after_secs: f32) -> Status {
        let policy = Any {
            type_url: "type.modal.com/modal.client.RPCRetryPolicy".into(),
            value: RPCRetryPolicy { retry_after_secs }.encode_to_vec(),
        };
        let details = RPCStatus {
            details: vec![policy],
            ..RPCStatus::default()
        };
        Status::with_details(Code::ResourceExhausted, "", details.encode_to_vec().into())
    }

    #[test]
    fn only_transient_failures_are_retried_and_only_three_times() {
        let mut state = ModalRetryState::new(CONTROL_PLANE_POLICY, None);
        assert_eq!(state.record_failure(&Status::not_found("")), None);
        let over_quota = Status::resource_exhausted("quota");
        assert_eq!(state.record_failure(&over_quota), None);

        let delays: Vec<_> =
            std::iter::from_fn(|| state.record_failure(&Status::unavailable(""))).collect();
        assert_eq!(delays, [100, 200, 400].map(Duration::from_millis));
    }

    #[test]
    fn throttling_uses_up_no_retry() {
        let mut state = ModalRetryState::new(CONTROL_PLANE_POLICY, None);
        for seconds in [0.0, -1.0, f32::NAN, 0.01, 0.05] {
            let delay = state.record_failure(&throttled_status(seconds));
            assert_eq!(delay, Some(MIN_THROTTLE_DELAY));
        }
        assert_eq!(state.failure_count, 0);
        assert_eq!(state.throttle_count, 5);
    }

    #[test]
    fn throttling_is_not_waited_for_beyond_the_configured_limit() {
        let delay_with_limit = |limit_seconds| {
            let limit = Some(Duration::from_secs(limit_seconds));
            let mut state = ModalRetryState::new(CONTROL_PLANE_POLICY, limit);
            state.record_failure(&throttled_status(30.0))
        };
        assert_eq!(delay_with_limit(0), None);
        assert_eq!(delay_with_limit(29), None);
        assert_eq!(delay_with_limit(600), Some(Duration::from_secs(30)));
    }
}

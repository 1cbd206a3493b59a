//! What every provider must do, as checks that the tests and the `conformance` command both run.

mod commands;
mod files;
mod harness;
mod lifecycle;
mod ports;
mod system;

use std::fmt::Debug;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;

pub use self::harness::ProviderUnderTest;
use self::harness::with_check_timeout;
use super::{Guest, GuestRequirement};
use crate::base::error::{Result, UserError};

/// A check's code, by what it needs to be given.
#[derive(Clone, Copy)]
enum ConformanceCheckFn {
    InGuest(for<'a> fn(&'a Guest) -> BoxFuture<'a, Result<()>>),
    /// It starts and ends guests itself.
    WithProvider(for<'a> fn(&'a ProviderUnderTest) -> BoxFuture<'a, Result<()>>),
}

/// One thing that every provider must do.
#[derive(Clone, Copy)]
pub struct ConformanceCheck {
    pub name: &'static str,
    pub needs: GuestRequirement,
    body: ConformanceCheckFn,
}

macro_rules! checks {
    ($($body:ident $needs:ident $module:ident::$name:ident,)*) => {
        &[$(ConformanceCheck { name: stringify!($name), needs: GuestRequirement::$needs, body: ConformanceCheckFn::$body(|it| $module::$name(it).boxed()) }),*]
    };
}

pub const CONFORMANCE_CHECKS: &[ConformanceCheck] = checks![
    InGuest Agent commands::streams_and_exit_codes,
    InGuest Agent commands::arguments_stay_text,
    InGuest Agent commands::output_is_live,
    InGuest Agent commands::unread_output_holds_up_nothing_else,
    InGuest Agent commands::commands_can_be_stopped,
    InGuest Agent commands::a_daemon_does_not_hold_up_its_command,
    InGuest Agent commands::terminal,
    InGuest Agent commands::command_lines_are_sampled,
    InGuest Agent files::files_round_trip,
    InGuest Agent files::a_log_is_followed_across_rotation,
    InGuest Agent files::tools_are_in_place,
    InGuest Agent ports::ports_are_carried_both_ways,
    InGuest Agent ports::the_tap_copies_and_refuses,
    InGuest Agent system::agent_and_its_programs,
    InGuest Agent system::the_host_is_out_of_reach,
    InGuest Agent system::orphans_are_reaped,
    InGuest Root system::root_beside_agent,
    InGuest Systemd system::systemd_runs_a_service,
    WithProvider Agent lifecycle::guests_share_nothing,
    WithProvider Agent lifecycle::a_lost_guest_is_an_error,
    WithProvider Agent lifecycle::an_abandoned_start_leaves_nothing,
    WithProvider Agent lifecycle::a_kept_guest_is_listed_entered_and_stopped,
    WithProvider Systemd lifecycle::a_kept_systemd_guest_is_entered,
];

/// How a check ended.
#[derive(Debug)]
pub enum ConformanceOutcome {
    Passed,
    /// The provider says that it cannot meet the check's needs here.
    Skipped(UserError),
    Failed(UserError),
}

impl ProviderUnderTest {
    pub async fn run_check(&self, check: &ConformanceCheck) -> ConformanceOutcome {
        if let Err(problem) = self.provider.check_support(check.needs).await {
            return ConformanceOutcome::Skipped(problem);
        }
        let result = match check.body {
            ConformanceCheckFn::WithProvider(body) => body(self).await,
            ConformanceCheckFn::InGuest(body) => {
                match self.start_guest(&self.new_guest_spec(check.needs)).await {
                    Ok(sandbox) => with_check_timeout("the check", body(&sandbox.guest))
                        .await
                        .and(sandbox.destroy().await),
                    Err(problem) => Err(problem),
                }
            }
        };
        result
            .and(self.provider.finish_cleanup().await)
            .map_or_else(ConformanceOutcome::Failed, |()| ConformanceOutcome::Passed)
    }
}

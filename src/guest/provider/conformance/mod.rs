//! The conformance suite: checks of everything that a provider of guests (disposable Linux
//! machines) must be able to do.
//!
//! Both the end-to-end tests and the `conformance` command run these checks. The name of each
//! check's function is shown to the user.

mod commands;
mod files;
mod harness;
mod lifecycle;
mod ports;
mod system;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use self::harness::with_check_timeout;
use super::{GuestConnection, GuestRequirement};
use crate::base::error::{Result, UserError};

pub use self::harness::ProviderUnderTest;

/// The function that carries out a check. An error from it means that the check has failed.
#[derive(Clone, Copy)]
enum ConformanceCheckFn {
    /// A check that is given a fresh guest, which is destroyed afterwards.
    InGuest(for<'a> fn(&'a GuestConnection) -> BoxFuture<'a, Result<()>>),
    /// A check that is given the provider, and starts and stops its own guests.
    WithProvider(for<'a> fn(&'a ProviderUnderTest) -> BoxFuture<'a, Result<()>>),
}

/// A check of one thing that every provider must do.
#[derive(Clone, Copy)]
pub struct ConformanceCheck {
    pub name: &'static str,
    /// What the check's guest must have. A provider that cannot offer it skips the check.
    pub requirement: GuestRequirement,
    function: ConformanceCheckFn,
}

/// Builds a list of checks. Each entry is a variant of [`ConformanceCheckFn`], a variant of
/// [`GuestRequirement`], and the function, whose name becomes the name of the check.
macro_rules! conformance_checks {
    ($($kind:ident $requirement:ident $module:ident::$function:ident,)*) => {
        &[$(
            ConformanceCheck {
                name: stringify!($function),
                requirement: GuestRequirement::$requirement,
                function: ConformanceCheckFn::$kind(|input| $module::$function(input).boxed()),
            }
        ),*]
    };
}

/// Every check. The columns are what the function is given, what its guest must have, and the
/// function. `Agent` means that the guest needs only its unprivileged user.
pub const CONFORMANCE_CHECKS: &[ConformanceCheck] = conformance_checks![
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

/// The result of running one conformance check.
#[derive(Debug)]
pub enum ConformanceOutcome {
    Passed,
    /// The provider cannot meet the check's requirement on this machine, for the given reason.
    Skipped(UserError),
    Failed(UserError),
}

impl ProviderUnderTest {
    /// Runs one check. The check also fails if the provider cannot clean up after it.
    pub async fn run_check(&self, check: &ConformanceCheck) -> ConformanceOutcome {
        if let Err(reason) = self.provider.check_support(check.requirement).await {
            return ConformanceOutcome::Skipped(reason);
        }

        let check_result = self.call_check_function(check).await;
        let cleanup_result = self.provider.finish_cleanup().await;
        match check_result.and(cleanup_result) {
            Ok(()) => ConformanceOutcome::Passed,
            Err(error) => ConformanceOutcome::Failed(error),
        }
    }

    async fn call_check_function(&self, check: &ConformanceCheck) -> Result<()> {
        match check.function {
            ConformanceCheckFn::WithProvider(function) => function(self).await,
            ConformanceCheckFn::InGuest(function) => {
                let spec = self.new_guest_spec(check.requirement);
                let sandbox = self.start_guest(&spec).await?;
                let check_result = with_check_timeout(function(&sandbox.connection)).await;
                let destroy_result = sandbox.destroy().await;
                check_result.and(destroy_result)
            }
        }
    }
}

//! What every provider must do, as checks that the tests and the `conformance` command both run.

mod commands;
mod files;
mod lifecycle;
mod ports;
mod subject;
mod system;

use std::fmt::Debug;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;

pub use self::subject::Subject;
use self::subject::patiently;
use super::{Guest, Needs};
use crate::base::problem::{Problem, Result};

/// A check's code, by what it needs to be given.
#[derive(Clone, Copy)]
enum Body {
    InGuest(for<'a> fn(&'a Guest) -> BoxFuture<'a, Result<()>>),
    /// It starts and ends guests itself.
    OfProvider(for<'a> fn(&'a Subject) -> BoxFuture<'a, Result<()>>),
}

/// One thing that every provider must do.
#[derive(Clone, Copy)]
pub struct Check {
    pub name: &'static str,
    pub needs: Needs,
    body: Body,
}

macro_rules! checks {
    ($($body:ident $needs:ident $module:ident::$name:ident,)*) => {
        &[$(Check { name: stringify!($name), needs: Needs::$needs, body: Body::$body(|it| $module::$name(it).boxed()) }),*]
    };
}

pub const CHECKS: &[Check] = checks![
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
    OfProvider Agent lifecycle::guests_share_nothing,
    OfProvider Agent lifecycle::a_lost_guest_is_an_error,
    OfProvider Agent lifecycle::an_abandoned_start_leaves_nothing,
    OfProvider Agent lifecycle::a_kept_guest_is_listed_entered_and_stopped,
    OfProvider Systemd lifecycle::a_kept_systemd_guest_is_entered,
];

/// How a check ended.
#[derive(Debug)]
pub enum Finding {
    Passed,
    /// The provider says that it cannot meet the check's needs here.
    Skipped(Problem),
    Failed(Problem),
}

impl Subject {
    pub async fn check(&self, check: &Check) -> Finding {
        if let Err(problem) = self.provider.offers(check.needs).await {
            return Finding::Skipped(problem);
        }
        let result = match check.body {
            Body::OfProvider(body) => body(self).await,
            Body::InGuest(body) => match self.start(&self.spec(check.needs)).await {
                Ok(sandbox) => patiently("the check", body(&sandbox.guest))
                    .await
                    .and(sandbox.destroy().await),
                Err(problem) => Err(problem),
            },
        };
        result
            .and(self.provider.finish_cleanup().await)
            .map_or_else(Finding::Failed, |()| Finding::Passed)
    }
}

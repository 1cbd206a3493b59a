//! What every provider must do, as checks that the tests and the `conformance` command both run.

mod commands;
mod files;
mod lifecycle;
mod ports;
mod system;

use std::fmt::Debug;
use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use sha2::{Digest, Sha256};

use super::{Arch, Command, Guest, GuestSpec, Needs, Provider, Sandbox, Tool, User};
use crate::problem::{Context, Problem, Result};
use crate::progress::Progress;

/// For one check, once its guest is up. Generous, since only a hang should reach it.
const PATIENCE: Duration = Duration::from_secs(120);
const LIFETIME: Duration = Duration::from_secs(300);
const TOOL_PATHS: [&str; 2] = ["/home/agent/.local/bin/large-tool", "/opt/beacon/bin/small-tool"];

#[derive(Clone, Copy)]
enum Body {
    InGuest(for<'a> fn(&'a Guest) -> BoxFuture<'a, Result<()>>),
    /// It starts and ends guests itself.
    OfProvider(for<'a> fn(&'a Subject) -> BoxFuture<'a, Result<()>>),
}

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

#[derive(Debug)]
pub enum Finding {
    Passed,
    /// The provider says that it cannot meet the check's needs here.
    Skipped(Problem),
    Failed(Problem),
}

/// A provider under test.
pub struct Subject {
    provider: Arc<dyn Provider>,
    progress: Progress,
    tools: Vec<Tool>,
    _tool_folder: tempfile::TempDir,
}

/// Two scripts that print their size. The large one takes a provider's path for big uploads.
fn tool_contents() -> [String; 2] {
    let script = |size: &str| format!("#!/bin/sh\necho {size}\nexit\n");
    [script("large") + &"# padding\n".repeat(500_000), script("small")]
}

impl Subject {
    pub fn new(provider: Arc<dyn Provider>, progress: Progress) -> Result<Self> {
        let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
        let write = |(content, guest_path): (String, &str)| {
            let sha256 = hex::encode(Sha256::digest(&content));
            let host_path = folder.path().join(&sha256);
            std::fs::write(&host_path, content)
                .and_then(|()| std::fs::set_permissions(&host_path, std::fs::Permissions::from_mode(0o755)))
                .context(format!("cannot write {}", host_path.display()))?;
            Ok(Tool { host_path, guest_path: guest_path.to_owned(), sha256 })
        };
        let tools = tool_contents().into_iter().zip(TOOL_PATHS).map(write).collect::<Result<_>>()?;
        Ok(Self { provider, progress, tools, _tool_folder: folder })
    }

    /// A guest with a name of its own, so that it can be told from others in a listing.
    pub fn spec(&self, needs: Needs) -> GuestSpec {
        GuestSpec {
            name: format!("conformance-{}", crate::secret::random_hex(8)),
            needs,
            arch: self.provider.arches().first().copied().unwrap_or(Arch::HOST),
            tools: self.tools.clone(),
            lifetime: LIFETIME,
            keepable: false,
            provider_secret: None,
        }
    }

    pub async fn start(&self, spec: &GuestSpec) -> Result<Sandbox> {
        self.provider.start(spec, &self.progress).await
    }

    pub async fn check(&self, check: &Check) -> Finding {
        if let Err(problem) = self.provider.offers(check.needs).await {
            return Finding::Skipped(problem);
        }
        let result = match check.body {
            Body::OfProvider(body) => body(self).await,
            Body::InGuest(body) => match self.start(&self.spec(check.needs)).await {
                Ok(sandbox) => patiently("the check", body(&sandbox.guest)).await.and(sandbox.destroy().await),
                Err(problem) => Err(problem),
            },
        };
        result.and(self.provider.settle().await).map_or_else(Finding::Failed, |()| Finding::Passed)
    }
}

async fn patiently<T>(what: &str, work: impl Future<Output = Result<T>>) -> Result<T> {
    let late = |_| Problem::new(format!("{what} did not end within {} s", PATIENCE.as_secs()));
    tokio::time::timeout(PATIENCE, work).await.map_err(late)?
}

fn ensure(holds: bool, what: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(Problem::new(format!("expected that {what}"))) }
}

fn same<A: PartialEq<B> + Debug, B: Debug>(what: &str, found: A, expected: B) -> Result<()> {
    if found == expected {
        return Ok(());
    }
    let show = |value: &dyn Debug| crate::text::excerpt(&format!("{value:?}"), 300);
    Err(Problem::new(format!("{what}: expected {}, found {}", show(&expected), show(&found))))
}

/// What a script prints. It must succeed.
async fn shell(guest: &Guest, user: User, script: &str) -> Result<String> {
    let task = format!("`{}`", crate::text::excerpt(script, 100));
    Ok(guest.require(&task, &Command::shell(user, script)).await?.stdout_text())
}

/// Waits until a shell condition holds in the guest.
async fn eventually(guest: &Guest, user: User, condition: &str) -> Result<()> {
    let script = format!("for _ in $(seq 600); do if {condition}; then exit; fi; sleep 0.05; done; exit 1");
    shell(guest, user, &script).await.map(drop)
}

/// Every byte value, in no order that a lost or repeated chunk would preserve.
fn noise(length: usize) -> Vec<u8> {
    (0u32..).flat_map(|block| Sha256::digest(block.to_be_bytes())).take(length).collect()
}

//! Lists, enters and stops the guests that are still up, because `--keep-sandbox` kept them or a
//! run left them behind. A guest is the disposable Linux machine of one run, and its provider is
//! what started it, such as Docker or Modal.

use std::sync::Arc;

use jiff::Timestamp;
use serde::Serialize;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::base::app_directories::AppDirectories;
use crate::base::error::{ErrorContext, Result, UserError};
use crate::format::record::ProviderKind;
use crate::format::scenario::WORKDIR;
use crate::guest::provider::{
    self, GuestCommand, GuestConnection, GuestListing, GuestProcess, GuestProcessEvent, GuestUser,
    Provider,
};

/// The most bytes of our stdin that are sent to the guest at a time.
const INPUT_BUFFER_BYTES: usize = 1 << 14;

/// A guest that is up. It serializes as its provider's description of it.
#[derive(Serialize)]
#[serde(transparent)]
pub struct KeptGuestHandle {
    #[serde(skip)]
    provider: Arc<dyn Provider>,
    listing: GuestListing,
}

/// The size of the user's terminal, in characters.
#[derive(Clone, Copy)]
pub struct TerminalSize {
    pub rows: u16,
    pub columns: u16,
}

/// A command for the user to interact with in a guest.
pub struct InteractiveCommand {
    /// The program and its arguments. An empty list starts a shell.
    pub words: Vec<String>,
    /// Whether to run as root, and not as the Unix user that the agent runs as.
    pub as_root: bool,
    /// The size of the terminal that the command gets in the guest, or `None` for no terminal.
    pub terminal: Option<TerminalSize>,
}

/// Lists the guests of one provider, or by default of the local ones.
pub async fn list_guests(
    chosen: Option<ProviderKind>,
    directories: &AppDirectories,
) -> Result<Vec<KeptGuestHandle>> {
    let kinds = match chosen {
        Some(kind) => vec![kind],
        None => vec![ProviderKind::Native, ProviderKind::Docker],
    };
    let mut guests = Vec::new();
    for kind in kinds {
        let provider = match provider::open_provider(kind, None, directories).await {
            Ok(provider) => provider,
            Err(error) if chosen.is_some() => return Err(error),
            // A provider that this machine lacks has no guests.
            Err(_) => continue,
        };
        for listing in provider.list().await? {
            guests.push(KeptGuestHandle {
                provider: provider.clone(),
                listing,
            });
        }
    }
    Ok(guests)
}

/// Returns the one guest whose id, or whose run's name, starts with `prefix`.
pub fn find_guest<'a>(guests: &'a [KeptGuestHandle], prefix: &str) -> Result<&'a KeptGuestHandle> {
    let has_prefix = |guest: &&KeptGuestHandle| {
        !prefix.is_empty()
            && (guest.id().starts_with(prefix) || guest.run_name().starts_with(prefix))
    };
    let matching: Vec<_> = guests.iter().filter(has_prefix).collect();
    match matching.as_slice() {
        [only_guest] => Ok(only_guest),
        [] => Err(UserError::new(format!(
            "no guest `{prefix}` is running; a guest kept with --keep-sandbox expires after an hour"
        ))
        .with_fix("list them with `beacon-sandbox sandboxes`")),
        _ => Err(
            UserError::new(format!("`{prefix}` matches more than one guest"))
                .with_fix("give more of the id"),
        ),
    }
}

impl KeptGuestHandle {
    pub fn id(&self) -> &str {
        &self.listing.id
    }

    /// Returns the name of the run that started the guest.
    pub fn run_name(&self) -> &str {
        &self.listing.name
    }

    pub fn provider_kind(&self) -> ProviderKind {
        self.listing.provider
    }

    /// Returns when the guest stops by itself, if that is known.
    pub fn expires(&self) -> Option<Timestamp> {
        self.listing.expires
    }

    /// Destroys the guest.
    pub async fn stop(&self) -> Result<()> {
        self.provider.stop(self.id()).await
    }

    /// Starts a command in the guest.
    pub async fn spawn(&self, command: InteractiveCommand) -> Result<InteractiveProcess> {
        let guest = self.provider.attach(self.id()).await?;
        let process = guest.spawn(&command.into_guest_command()).await?;
        Ok(InteractiveProcess {
            process,
            _guest: guest,
        })
    }
}

/// An [`InteractiveCommand`] that has started.
pub struct InteractiveProcess {
    process: GuestProcess,
    /// Keeps the connection to the guest open.
    _guest: GuestConnection,
}

impl InteractiveProcess {
    /// Passes our stdin to the command and prints its output, until it ends. Returns its exit code.
    pub async fn connect_to_standard_streams(mut self) -> Result<u8> {
        let guest_input = self.process.stdin();
        tokio::spawn(async move {
            let mut stdin = tokio::io::stdin();
            let mut buffer = vec![0; INPUT_BUFFER_BYTES];
            while let Ok(length @ 1..) = stdin.read(&mut buffer).await {
                guest_input.write(&buffer[..length]).await?;
            }
            guest_input.send_eof().await
        });

        let mut stdout = tokio::io::stdout();
        let mut stderr = tokio::io::stderr();
        loop {
            let written = match self.process.next_event().await? {
                GuestProcessEvent::Stdout(bytes) => {
                    stdout.write_all(&bytes).await.and(stdout.flush().await)
                }
                GuestProcessEvent::Stderr(bytes) => {
                    stderr.write_all(&bytes).await.and(stderr.flush().await)
                }
                // A code that does not fit in our own exit code becomes a plain failure.
                GuestProcessEvent::Exit(code) => return Ok(u8::try_from(code).unwrap_or(1)),
            };
            written.context("cannot print the guest's output")?;
        }
    }
}

impl InteractiveCommand {
    /// Returns a command that runs in the agent's working directory, if that exists.
    fn into_guest_command(mut self) -> GuestCommand {
        if self.words.is_empty() {
            self.words.push("bash".into());
        }
        let user = if self.as_root {
            GuestUser::Root
        } else {
            GuestUser::Agent
        };
        let script = format!(r#"cd {WORKDIR} 2> /dev/null; exec "$@""#);
        let command = GuestCommand::shell(user, &script).args(self.words);
        match self.terminal {
            Some(size) => command
                .with_terminal(size.rows, size.columns)
                .env("TERM", "xterm-256color"),
            None => command,
        }
    }
}

//! `sandboxes`: kept guests, and strays.

use std::io::IsTerminal;
use std::process::ExitCode;
use std::sync::Arc;

use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::args::ProviderArgs;
use super::console::{BOLD, DIM, paint, print, print_error, print_json, print_stderr};
use super::offline::render::{PLAIN, print_table};
use crate::base::error::{ErrorContext, Result, UserError};
use crate::cli::context::CommandContext;
use crate::format::record::ProviderKind;
use crate::format::scenario::WORKDIR;
use crate::guest::provider::{
    self, Guest, GuestCommand, GuestListing, GuestProcessEvent, GuestUser, Provider,
};

/// List, enter and stop the guests that are up
#[derive(clap::Args)]
#[command(mut_arg("provider", |provider| provider.global(true)))]
#[command(
    after_help = "Modal is asked only with --provider modal.\n\nExamples:\n  beacon-sandbox sandboxes enter native-3f\n  beacon-sandbox sandboxes stop --all --provider modal"
)]
pub struct SandboxesArgs {
    #[command(subcommand)]
    action: Option<SandboxesSubcommand>,
    /// Print the list as JSON
    #[arg(long, global = true)]
    json: bool,
    #[command(flatten)]
    place: ProviderArgs,
}

#[derive(clap::Subcommand)]
enum SandboxesSubcommand {
    /// List them; also the default
    List,
    /// Open a shell in one, or run a command there
    Enter {
        /// Its id or its run's name; a unique prefix will do
        id: String,
        /// As root, where the guest has one
        #[arg(long)]
        root: bool,
        #[arg(last = true)]
        command: Vec<String>,
    },
    /// Stop some, or all
    Stop {
        /// Their ids or their runs' names
        #[arg(required_unless_present = "all", conflicts_with = "all")]
        ids: Vec<String>,
        /// Stop every guest that is listed
        #[arg(long)]
        all: bool,
    },
}

type GuestWithProvider = (Arc<dyn Provider>, GuestListing);

async fn survey(
    chosen: Option<ProviderKind>,
    setting: &CommandContext,
) -> Result<Vec<GuestWithProvider>> {
    let mut found = Vec::new();
    for kind in chosen.map_or_else(
        || vec![ProviderKind::Native, ProviderKind::Docker],
        |kind| vec![kind],
    ) {
        match provider::open_provider(kind, None, &setting.directories).await {
            Ok(provider) => found.extend(
                provider
                    .list()
                    .await?
                    .into_iter()
                    .map(|listing| (provider.clone(), listing)),
            ),
            Err(problem) if chosen.is_some() => return Err(problem),
            // A provider that this machine lacks has no guests.
            Err(_) => {}
        }
    }
    Ok(found)
}

fn pick<'a>(found: &'a [GuestWithProvider], prefix: &str) -> Result<&'a GuestWithProvider> {
    let fits = |(_, guest): &&GuestWithProvider| {
        !prefix.is_empty() && (guest.id.starts_with(prefix) || guest.name.starts_with(prefix))
    };
    match found.iter().filter(fits).collect::<Vec<_>>().as_slice() {
        [one] => Ok(one),
        [] => Err(UserError::new(format!(
            "no guest `{prefix}` is up; a kept one expires after an hour"
        ))
        .with_fix("list them with `beacon-sandbox sandboxes`")),
        _ => Err(
            UserError::new(format!("`{prefix}` could be several guests"))
                .with_fix("give more of the id"),
        ),
    }
}

pub async fn execute(args: SandboxesArgs, setting: &CommandContext) -> Result<ExitCode> {
    let choices = args
        .place
        .to_choices()?
        .with_fallback(setting.config.to_choices())?;
    let found = survey(choices.provider(), setting).await?;
    match args.action.unwrap_or(SandboxesSubcommand::List) {
        SandboxesSubcommand::List => list(&found, args.json),
        SandboxesSubcommand::Enter { id, root, command } => {
            let (provider, listing) = pick(&found, &id)?;
            return enter(
                &provider.attach(&listing.id).await?,
                if root {
                    GuestUser::Root
                } else {
                    GuestUser::Agent
                },
                command,
            )
            .await;
        }
        SandboxesSubcommand::Stop { ids, all } => {
            let picked = if all {
                found.iter().collect()
            } else {
                ids.iter()
                    .map(|id| pick(&found, id))
                    .collect::<Result<Vec<_>>>()?
            };
            let mut code = ExitCode::SUCCESS;
            for (provider, listing) in picked {
                match provider.stop(&listing.id).await.inspect_err(print_error) {
                    Ok(()) => print(format!("stopped {}", paint(BOLD, &listing.id))),
                    Err(_) => code = ExitCode::FAILURE,
                }
            }
            return Ok(code);
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn list(found: &[GuestWithProvider], as_json: bool) {
    let row = |(_, guest): &GuestWithProvider| {
        let left = guest.expires.map(|end| {
            format!(
                "{} min left",
                jiff::Timestamp::now().duration_until(end).as_mins().max(0)
            )
        });
        vec![
            (BOLD, guest.id.clone()),
            (PLAIN, guest.provider.to_string()),
            (PLAIN, guest.name.clone()),
            (DIM, left.unwrap_or_default()),
        ]
    };
    if as_json {
        print_json(
            &serde_json::json!({"sandboxes": found.iter().map(|(_, guest)| guest).collect::<Vec<_>>()}),
        );
    } else if found.is_empty() {
        print_stderr("No guest is up. `run --keep-sandbox` keeps one.");
    } else {
        print_table("", &found.iter().map(row).collect::<Vec<_>>());
    }
}

/// Keeps the terminal in raw mode until it is dropped.
struct RawModeGuard;

impl Drop for RawModeGuard {
    fn drop(&mut self) {
        let _ = crossterm::terminal::disable_raw_mode();
    }
}

async fn enter(guest: &Guest, user: GuestUser, words: Vec<String>) -> Result<ExitCode> {
    let words = if words.is_empty() {
        vec!["bash".into()]
    } else {
        words
    };
    let mut command =
        GuestCommand::shell(user, &format!(r#"cd {WORKDIR} 2> /dev/null; exec "$@""#)).args(words);
    let mut _raw = None;
    if std::io::stdin().is_terminal() && std::io::stdout().is_terminal() {
        let (columns, rows) =
            crossterm::terminal::size().context("cannot read the terminal's size")?;
        command = command
            .with_terminal(rows, columns)
            .env("TERM", "xterm-256color");
        _raw = Some(
            crossterm::terminal::enable_raw_mode()
                .map(|()| RawModeGuard)
                .context("cannot take over the terminal")?,
        );
    }
    let mut process = guest.spawn(&command).await?;
    let input = process.stdin();
    tokio::spawn(async move {
        let (mut stdin, mut typed) = (tokio::io::stdin(), vec![0; 1 << 14]);
        while let Ok(length @ 1..) = stdin.read(&mut typed).await {
            input.write(&typed[..length]).await?;
        }
        input.send_eof().await
    });
    let (mut stdout, mut stderr, mut signals) = (
        tokio::io::stdout(),
        tokio::io::stderr(),
        super::signals::SignalListener::listen()?,
    );
    loop {
        let written = match signals.run_unless_interrupted(process.next_event()).await {
            Ok(Ok(GuestProcessEvent::Stdout(bytes))) => {
                stdout.write_all(&bytes).await.and(stdout.flush().await)
            }
            Ok(Ok(GuestProcessEvent::Stderr(bytes))) => {
                stderr.write_all(&bytes).await.and(stderr.flush().await)
            }
            Ok(Ok(GuestProcessEvent::Exit(code))) => {
                return Ok(ExitCode::from(u8::try_from(code).unwrap_or(1)));
            }
            Ok(Err(problem)) => return Err(problem),
            Err(signal) => return Ok(signal.into()),
        };
        written.context("cannot print the guest's output")?;
    }
}

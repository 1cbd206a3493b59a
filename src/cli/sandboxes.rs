//! The `sandboxes` command, which lists, enters and stops the guests that are still up. A guest is
//! the disposable Linux machine of one run. The command's name and its JSON output call it a
//! sandbox.

use std::io::IsTerminal;
use std::process::ExitCode;

use jiff::Timestamp;

use super::args::ProviderArgs;
use super::console::{BOLD, DIM, paint, print, print_error, print_json, print_stderr};
use super::context::CommandContext;
use super::offline::render::{PLAIN, print_table};
use super::signals::SignalListener;
use crate::base::error::{ErrorContext, Result};
use crate::engine::jobs::kept_guests::{
    InteractiveCommand, KeptGuestHandle, TerminalSize, find_guest, list_guests,
};

/// List, enter or stop the guests that are running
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
    guest: ProviderArgs,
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

/// Finds the guests that are up, and lists them, enters one or stops some.
pub async fn execute(args: SandboxesArgs, context: &CommandContext) -> Result<ExitCode> {
    let choices = args
        .guest
        .to_choices()?
        .with_fallback(context.config.to_choices())?;
    let guests = list_guests(choices.provider(), &context.directories).await?;
    match args.action.unwrap_or(SandboxesSubcommand::List) {
        SandboxesSubcommand::List => {
            print_guests(&guests, args.json);
            Ok(ExitCode::SUCCESS)
        }
        SandboxesSubcommand::Enter { id, root, command } => {
            enter_guest(find_guest(&guests, &id)?, root, command).await
        }
        SandboxesSubcommand::Stop { all: true, .. } => {
            Ok(stop_guests(guests.iter().collect()).await)
        }
        SandboxesSubcommand::Stop { ids, .. } => {
            let named_guests = ids
                .iter()
                .map(|id| find_guest(&guests, id))
                .collect::<Result<_>>()?;
            Ok(stop_guests(named_guests).await)
        }
    }
}

fn print_guests(guests: &[KeptGuestHandle], as_json: bool) {
    if as_json {
        print_json(&serde_json::json!({ "sandboxes": guests }));
        return;
    }
    if guests.is_empty() {
        print_stderr("No guest is running. `run --keep-sandbox` keeps one.");
        return;
    }

    let mut rows = Vec::new();
    for guest in guests {
        let mut time_left = String::new();
        if let Some(expires) = guest.expires() {
            let minutes = Timestamp::now().duration_until(expires).as_mins().max(0);
            time_left = format!("{minutes} min left");
        }
        rows.push(vec![
            (BOLD, guest.id().to_owned()),
            (PLAIN, guest.provider_kind().to_string()),
            (PLAIN, guest.run_name().to_owned()),
            (DIM, time_left),
        ]);
    }
    print_table("", &rows);
}

/// Tries to stop every guest, even if one fails.
async fn stop_guests(guests: Vec<&KeptGuestHandle>) -> ExitCode {
    let mut exit_code = ExitCode::SUCCESS;
    for guest in guests {
        match guest.stop().await {
            Ok(()) => print(format!("stopped {}", paint(BOLD, guest.id()))),
            Err(error) => {
                print_error(&error);
                exit_code = ExitCode::FAILURE;
            }
        }
    }
    exit_code
}

/// Keeps the terminal in raw mode until it is dropped.
struct RawModeGuard;

impl Drop for RawModeGuard {
    fn drop(&mut self) {
        // Nothing more can be done if the terminal cannot be restored.
        let _ = crossterm::terminal::disable_raw_mode();
    }
}

/// Runs the command in `words` in a guest, or a shell if that is empty, connected to our standard
/// streams. Returns the command's exit code.
async fn enter_guest(
    guest: &KeptGuestHandle,
    as_root: bool,
    words: Vec<String>,
) -> Result<ExitCode> {
    let mut terminal = None;
    if std::io::stdin().is_terminal() && std::io::stdout().is_terminal() {
        let (columns, rows) =
            crossterm::terminal::size().context("cannot read the terminal's size")?;
        terminal = Some(TerminalSize { rows, columns });
    }

    let mut signals = SignalListener::listen()?;
    let session = async {
        let process = guest
            .spawn(InteractiveCommand {
                words,
                as_root,
                terminal,
            })
            .await?;
        // Raw mode passes Ctrl-C on to the guest, so it starts only now. Until here, Ctrl-C lets
        // the user give up on a guest that does not respond.
        let mut _raw_mode = None;
        if terminal.is_some() {
            crossterm::terminal::enable_raw_mode().context("cannot take over the terminal")?;
            _raw_mode = Some(RawModeGuard);
        }
        process.connect_to_standard_streams().await
    };
    match signals.run_unless_interrupted(session).await {
        Ok(exit_code) => Ok(ExitCode::from(exit_code?)),
        Err(signal) => Ok(signal.into()),
    }
}

//! The command line: parses, calls the library, prints.

mod args;
mod batch_progress;
mod batch_report;
mod bisect;
mod bug_report;
mod bundled_docs;
mod compare;
mod conformance;
mod console;
mod context;
mod doctor;
mod explore;
mod go_flags;
mod list;
#[cfg(test)]
mod manual_tests;
mod offline;
mod progress_bars;
mod replay;
mod report_files;
mod request;
mod rules;
mod run;
mod sandboxes;
mod signals;
mod watch;

use std::ffi::OsString;
use std::io::IsTerminal;
use std::process::ExitCode;
use std::sync::Arc;

use clap::{CommandFactory, Parser};

use self::context::{CommandContext, USAGE_EXIT_CODE};
use self::report_files::{ReportFile, invalidate_earlier_reports};
use crate::base::app_directories::AppDirectories;
use crate::base::error::Result;
use crate::base::text::printable;
use crate::base::{logging, temp_folder};
use crate::{engine, tui};

const EXAMPLES: &str = "\
Examples:
  beacon-sandbox                           Open the dashboard
  beacon-sandbox doctor --fix              Get ready for a run
  beacon-sandbox run                       Test the checkout you stand in, for free
  beacon-sandbox run --scenario s02        Run one scenario
  beacon-sandbox verify latest --mutate all
                                           Prove that the last run's checks can fail
  beacon-sandbox run --watch               Build and check again on every save
  beacon-sandbox compare                   See what your change does to the log";

/// Drives a real coding agent in a disposable Linux guest, and checks that Beacon logged what it did.
///
/// With no command it opens the dashboard.
#[derive(Parser)]
#[command(name = "beacon-sandbox", version, after_help = EXAMPLES, args_conflicts_with_subcommands = true)]
struct CliArgs {
    #[command(subcommand)]
    command: Option<CliCommand>,
    /// Log what happens to stderr, or for the dashboard to its log file; twice for each guest command
    #[arg(short, long, global = true, action = clap::ArgAction::Count, help_heading = "Logging")]
    verbose: u8,
    /// The dashboard's theme: a shipped one, one of your own, or a file
    #[arg(long, value_name = "NAME")]
    theme: Option<String>,
    /// Open the dashboard on a run: its name, its directory or an exported archive
    #[arg(long, value_name = "RUN")]
    open: Option<String>,
    #[command(flatten)]
    folders: args::FolderArgs,
    #[command(flatten)]
    choices: args::ChoiceArgs,
}

#[derive(clap::Subcommand)]
enum CliCommand {
    Run(run::RunArgs),
    Doctor(doctor::DoctorArgs),
    List(list::ListArgs),
    Replay(replay::ReplayArgs),
    Compare(compare::CompareArgs),
    Bisect(bisect::BisectArgs),
    Rules(rules::RulesArgs),
    Explore(explore::ExploreArgs),
    #[command(flatten)]
    Saved(offline::OfflineCommand),
    Sandboxes(sandboxes::SandboxesArgs),
    Conformance(conformance::ConformanceArgs),
    #[command(flatten)]
    Extra(bundled_docs::BundledDocsCommand),
}

impl CliCommand {
    fn report_files(&self) -> Vec<ReportFile> {
        match self {
            Self::Run(args) => args.report_files(),
            Self::Replay(args) => args.report.report_files(),
            Self::Compare(args) => args.diff.report_files(),
            Self::Bisect(args) => ReportFile::from_flags(None, args.markdown.as_deref()),
            Self::Saved(command) => command.report_files(),
            Self::Doctor(_)
            | Self::List(_)
            | Self::Rules(_)
            | Self::Explore(_)
            | Self::Sandboxes(_)
            | Self::Conformance(_)
            | Self::Extra(_) => Vec::new(),
        }
    }
}

/// Runs the command line, as the binary does.
pub fn main() -> ExitCode {
    bug_report::install_handlers();
    let words = go_flags::normalise(
        &CliArgs::command(),
        verbosity_after_command(std::env::args_os().collect()),
    );
    let ended = CliArgs::try_parse_from(&words)
        .map_or_else(|error| Ok(show_usage(&error, &words)), dispatch);
    let code = ended
        .and_then(|code| console::check_stdout_written().map(|()| code))
        .unwrap_or_else(|problem| {
            if problem.is_unexpected {
                bug_report::print_unexpected_error(&problem);
            } else {
                console::print_error(&problem);
            }
            ExitCode::FAILURE
        });
    temp_folder::remove_all_before_exit();
    code
}

/// Prints the help, the version or a usage error.
fn show_usage(error: &clap::Error, words: &[OsString]) -> ExitCode {
    // An error quotes the arguments, and their escapes cannot be told from its own colours.
    let is_harmless = words
        .iter()
        .map(|word| word.to_string_lossy())
        .all(|word| printable(&word) == word);
    let styled = error.render().ansi().to_string();
    let text = if is_harmless {
        styled
    } else {
        printable(&styled)
    };
    if error.use_stderr() {
        console::print_stderr(text.trim_end());
        ExitCode::from(USAGE_EXIT_CODE)
    } else {
        console::print(text.trim_end());
        ExitCode::SUCCESS
    }
}

/// Flags before a command are the dashboard's, and refused there. `-v` is everyone's.
fn verbosity_after_command(mut words: Vec<OsString>) -> impl Iterator<Item = OsString> {
    let flags = words
        .iter()
        .skip(1)
        .take_while(|word| ["-v", "-vv", "--verbose"].iter().any(|flag| word == flag))
        .count();
    if flags > 0
        && words
            .get(flags + 1)
            .is_some_and(|word| CliArgs::command().find_subcommand(word).is_some())
    {
        words[1..=flags + 1].rotate_right(1);
    }
    words.into_iter()
}

fn dispatch(cli: CliArgs) -> Result<ExitCode> {
    if cli.command.is_some() {
        logging::log_to_stderr(cli.verbose);
    }
    invalidate_earlier_reports(
        &cli.command
            .as_ref()
            .map(CliCommand::report_files)
            .unwrap_or_default(),
    )?;
    match cli.command {
        None => dashboard(cli),
        Some(CliCommand::Extra(command)) => bundled_docs::execute(command, CliArgs::command()),
        // A broken config is one of doctor's findings.
        Some(CliCommand::Doctor(args)) => {
            engine::block_on(doctor::execute(args, CommandContext::load()))
        }
        Some(CliCommand::Run(args)) => {
            engine::block_on(run::execute(args, &CommandContext::load()?))
        }
        Some(CliCommand::List(args)) => list::execute(&args, &CommandContext::load()?),
        Some(CliCommand::Replay(args)) => {
            engine::block_on(replay::execute(args, &CommandContext::load()?))
        }
        Some(CliCommand::Compare(args)) => {
            engine::block_on(compare::execute(args, &CommandContext::load()?))
        }
        Some(CliCommand::Bisect(args)) => {
            engine::block_on(bisect::execute(args, &CommandContext::load()?))
        }
        Some(CliCommand::Rules(args)) => {
            engine::block_on(rules::execute(args, &CommandContext::load()?))
        }
        Some(CliCommand::Explore(args)) => {
            engine::block_on(explore::execute(args, &CommandContext::load()?))
        }
        Some(CliCommand::Saved(command)) => offline::execute(command, &CommandContext::load()?),
        Some(CliCommand::Conformance(args)) => {
            engine::block_on(conformance::execute(args, &CommandContext::load()?))
        }
        Some(CliCommand::Sandboxes(args)) => {
            engine::block_on(sandboxes::execute(args, &CommandContext::load()?))
        }
    }
}

fn dashboard(cli: CliArgs) -> Result<ExitCode> {
    if !(std::io::stdin().is_terminal() && std::io::stdout().is_terminal()) {
        console::print_stderr(CliArgs::command().render_help().ansi());
        return Ok(ExitCode::from(USAGE_EXIT_CODE));
    }
    logging::log_to_file(
        &logging::dashboard_log_path(&AppDirectories::discover()?.data),
        cli.verbose,
    );
    tracing::info!(version = env!("CARGO_PKG_VERSION"), "the dashboard opens");
    let CliArgs {
        theme,
        open,
        folders,
        choices,
        ..
    } = cli;
    let read_settings = move || {
        let setting = CommandContext::load()?;
        let environment = folders.to_environment(choices.merge_with_config(&setting)?, &setting);
        let options = args::configured_batch_options(&environment, None, &setting);
        let config = setting.config;
        Ok(tui::DashboardLaunchConfig {
            environment,
            options,
            theme: theme.clone().or(config.theme),
            mouse: config.mouse,
            keys: config.keys,
        })
    };
    tui::run(Arc::new(read_settings), open)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_flags_are_consistent() {
        CliArgs::command().debug_assert();
    }
}

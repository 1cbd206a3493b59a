//! The command line. It parses the arguments, and then runs one command or opens the dashboard.
//!
//! A command's module defines its flags, does the work (usually by calling the engine) and prints
//! the result. `offline` has the commands that work on saved runs, known gaps and scenario files,
//! except for `list`, which has its own module. `bundled_docs` has `skill`, `completions` and
//! `man`.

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
mod generated_session_args;
mod go_flags;
mod help;
mod list;
#[cfg(test)]
mod manual_tests;
mod offline;
mod plan;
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

use clap::{CommandFactory, FromArgMatches, Parser};

use self::context::{CommandContext, USAGE_EXIT_CODE};
use self::report_files::{ReportFile, invalidate_earlier_reports};
use crate::base::app_directories::AppDirectories;
use crate::base::error::{Result, UserErrorKind};
use crate::base::text::printable;
use crate::base::{logging, temp_folder};
use crate::{engine, tui};

const EXAMPLES: &str = "\
Examples:
  beacon-sandbox doctor --fix         Get ready for a run
  beacon-sandbox compare              See what your change to Beacon does
  beacon-sandbox run                  Test the checkout that you are in
  beacon-sandbox run --scenario s02   Run one scenario, and show its events
  beacon-sandbox                      Open the dashboard

`beacon-sandbox help COMMAND` lists the flags of a command.";

/// Runs a real coding agent in a disposable Linux guest, and checks that Beacon logged what it did.
/// With no command, it opens the dashboard.
#[derive(Parser)]
#[command(name = "beacon-sandbox", version, after_help = EXAMPLES, args_conflicts_with_subcommands = true)]
struct CliArgs {
    #[command(subcommand)]
    command: Option<CliCommand>,
    /// Print a debug log to stderr (the dashboard writes it to a file); -vv adds each guest command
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

// A command's help text is the doc comment on its struct of arguments. The commands that have no
// such struct (`skill`, `completions` and `man`) have it on their variant in one of the
// two flattened enums.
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
    Offline(offline::OfflineCommand),
    Sandboxes(sandboxes::SandboxesArgs),
    Conformance(conformance::ConformanceArgs),
    #[command(flatten)]
    BundledDocs(bundled_docs::BundledDocsCommand),
}

impl CliCommand {
    /// Returns the report files that the command's flags ask it to write.
    fn report_files(&self) -> Vec<ReportFile> {
        match self {
            Self::Run(args) => args.report_files(),
            Self::Replay(args) => args.report.report_files(),
            Self::Compare(args) => args.diff.report_files(),
            Self::Bisect(args) => ReportFile::from_flags(None, args.markdown.as_deref()),
            Self::Offline(command) => command.report_files(),
            Self::Doctor(_)
            | Self::List(_)
            | Self::Rules(_)
            | Self::Explore(_)
            | Self::Sandboxes(_)
            | Self::Conformance(_)
            | Self::BundledDocs(_) => Vec::new(),
        }
    }

    fn execute(self) -> Result<ExitCode> {
        let load_context = CommandContext::load;
        match self {
            Self::Run(args) => engine::block_on(run::execute(args, &load_context()?)),
            // `doctor` reports a broken config file as one of its checks.
            Self::Doctor(args) => engine::block_on(doctor::execute(args, load_context())),
            Self::List(args) => list::execute(&args, &load_context()?),
            Self::Replay(args) => engine::block_on(replay::execute(args, &load_context()?)),
            Self::Compare(args) => engine::block_on(compare::execute(args, &load_context()?)),
            Self::Bisect(args) => engine::block_on(bisect::execute(args, &load_context()?)),
            Self::Rules(args) => engine::block_on(rules::execute(args, &load_context()?)),
            Self::Explore(args) => engine::block_on(explore::execute(args, &load_context()?)),
            Self::Offline(command) => offline::execute(command, &load_context()?),
            Self::Sandboxes(args) => engine::block_on(sandboxes::execute(args, &load_context()?)),
            Self::Conformance(args) => {
                engine::block_on(conformance::execute(args, &load_context()?))
            }
            Self::BundledDocs(command) => bundled_docs::execute(command, CliArgs::command()),
        }
    }
}

/// Runs the program with the process's arguments, prints any error, and returns the exit code.
pub fn main() -> ExitCode {
    bug_report::install_handlers();
    let exit_code = match parse_and_execute() {
        Ok(exit_code) => exit_code,
        Err(error) => {
            if error.kind == UserErrorKind::Unexpected {
                bug_report::print_unexpected_error(&error);
            } else {
                console::print_error(&error);
            }
            if error.kind == UserErrorKind::Usage {
                ExitCode::from(USAGE_EXIT_CODE)
            } else {
                ExitCode::FAILURE
            }
        }
    };
    temp_folder::remove_all_before_exit();
    exit_code
}

fn parse_and_execute() -> Result<ExitCode> {
    let mut arguments: Vec<OsString> = std::env::args_os().collect();
    move_verbosity_flags_after_command(&mut arguments);
    let arguments = go_flags::normalise(&CliArgs::command(), arguments);

    let parsed = help::with_grouped_commands(CliArgs::command())
        .try_get_matches_from(&arguments)
        .and_then(|matches| CliArgs::from_arg_matches(&matches));
    let exit_code = match parsed {
        Ok(args) => execute_command_or_dashboard(args)?,
        Err(error) => print_clap_message(&error, &arguments),
    };
    console::check_stdout_written()?;
    Ok(exit_code)
}

/// Rewrites `beacon-sandbox -v run` to `beacon-sandbox run -v`. Clap rejects flags before a command
/// because they belong to the dashboard, but `-v` applies to every command.
fn move_verbosity_flags_after_command(arguments: &mut [OsString]) {
    let Some((_program_name, arguments)) = arguments.split_first_mut() else {
        return;
    };
    let flag_count = arguments
        .iter()
        .take_while(|argument| matches!(argument.to_str(), Some("-v" | "-vv" | "--verbose")))
        .count();
    if flag_count > 0
        && let Some(next_argument) = arguments.get(flag_count)
        && CliArgs::command().find_subcommand(next_argument).is_some()
    {
        arguments[..=flag_count].rotate_right(1);
    }
}

/// Prints the help, the version or a usage error, all of which clap returns as an `error`.
fn print_clap_message(error: &clap::Error, arguments: &[OsString]) -> ExitCode {
    // An error quotes the arguments, which may contain escape codes. Those cannot be told from
    // clap's own colours, so in that case all escape codes are removed.
    let has_control_characters = arguments.iter().any(|argument| {
        let argument = argument.to_string_lossy();
        printable(&argument) != argument
    });
    let mut text = error.render().ansi().to_string();
    if has_control_characters {
        text = printable(&text);
    }

    if error.use_stderr() {
        console::print_stderr(text.trim_end());
        ExitCode::from(USAGE_EXIT_CODE)
    } else {
        console::print(text.trim_end());
        ExitCode::SUCCESS
    }
}

fn execute_command_or_dashboard(args: CliArgs) -> Result<ExitCode> {
    let Some(command) = args.command else {
        return open_dashboard(args);
    };
    logging::log_to_stderr(args.verbose);
    invalidate_earlier_reports(&command.report_files())?;
    command.execute()
}

/// Runs the dashboard until the user quits it. Without a terminal, this prints the help instead.
fn open_dashboard(args: CliArgs) -> Result<ExitCode> {
    let has_terminal = std::io::stdin().is_terminal() && std::io::stdout().is_terminal();
    if !has_terminal {
        let mut program = help::with_grouped_commands(CliArgs::command());
        console::print_stderr(program.render_help().ansi());
        return Ok(ExitCode::from(USAGE_EXIT_CODE));
    }

    let log_path = logging::dashboard_log_path(&AppDirectories::discover()?.data);
    logging::log_to_file(&log_path, args.verbose);
    tracing::info!(version = env!("CARGO_PKG_VERSION"), "the dashboard opens");

    let run_to_open = args.open.clone();
    tui::run(Arc::new(move || read_dashboard_config(&args)), run_to_open)
}

/// Combines the flags with the config file. The dashboard calls this again when that file changes.
fn read_dashboard_config(args: &CliArgs) -> Result<tui::DashboardLaunchConfig> {
    let context = CommandContext::load()?;
    let choices = args.choices.merge_with_config(&context)?;
    let environment = args.folders.to_environment(choices, &context);
    environment.require_known_agents()?;
    let options = args::configured_batch_options(&environment, None, &context);
    Ok(tui::DashboardLaunchConfig {
        environment,
        options,
        theme: args.theme.clone().or(context.config.theme),
        mouse: context.config.mouse,
        keys: context.config.keys,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_flag_definitions_pass_claps_consistency_checks() {
        CliArgs::command().debug_assert();
    }
}

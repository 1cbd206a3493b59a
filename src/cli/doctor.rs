//! The `doctor` command, which checks that this machine is ready for a run, suggests fixes, and
//! with `--fix` applies those that need no help from the user.

use std::process::ExitCode;

use futures_util::StreamExt;
use serde::Serialize;
use serde_json::{Value, json};

use super::args::{ChoiceArgs, FolderArgs};
use super::console::{
    ACCENT, BAD, BOLD, CAUTION, DIM, GOOD, paint, print, print_error, print_json, print_stderr,
};
use super::context::CommandContext;
use super::progress_bars::PreparationDisplay;
use super::signals::SignalListener;
use crate::base::error::Result;
use crate::base::text::{printable, shell_quote};
use crate::engine::doctor::{
    AutomaticRepair, DoctorCheck, DoctorCheckName, DoctorCheckStatus, DoctorFix,
};
use crate::engine::settings::choices::RunChoices;
use crate::engine::settings::environment::RunEnvironment;

const STATUS_COLUMN_WIDTH: usize = 4;
const NAME_COLUMN_WIDTH: usize = 21;

/// The column at which a check's details start, after its status and its name.
const DETAIL_INDENT: usize = STATUS_COLUMN_WIDTH + 1 + NAME_COLUMN_WIDTH + 1;

/// Check that this machine is ready, and say what to fix
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  beacon-sandbox doctor --fix\n  beacon-sandbox doctor --model live --json"
)]
pub struct DoctorArgs {
    /// Download and build what is missing. It never signs in or calls sudo
    #[arg(long)]
    fix: bool,
    /// Print one JSON document instead of the list
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    folders: FolderArgs,
    #[command(flatten)]
    choices: ChoiceArgs,
}

/// What `doctor` has found.
struct DoctorDiagnosis {
    /// The results of the checks, after any repairs.
    checks: Vec<DoctorCheck>,
    /// Whether an automatic repair was tried and ended in an error.
    has_failed_repair: bool,
    unused_credentials: Vec<UnusedCredentialHint>,
}

/// A credential on this machine, such as an API key, that the user's choices do not use.
#[derive(Serialize)]
struct UnusedCredentialHint {
    /// The name of the credential. It is never the secret itself.
    credential: &'static str,
    /// A command line that would use it.
    command: String,
}

impl DoctorArgs {
    /// Returns a command line for the user to copy. It has the words of `subcommand`, the flags
    /// for `choices`, and the folder flags that `doctor` was given.
    fn suggested_command(&self, subcommand: &str, choices: &RunChoices) -> String {
        let mut words = vec![format!("beacon-sandbox {subcommand}")];
        words.extend(choices.to_flags());
        for (flag, path) in [("suite", &self.folders.suite), ("out", &self.folders.out)] {
            if let Some(path) = path {
                words.push(format!("--{flag} {}", shell_quote(&path.to_string_lossy())));
            }
        }
        words.join(" ")
    }
}

/// Runs the checks and prints their results. It exits 0 only if no check and no repair failed.
///
/// An error in `context`, such as a broken config file, is reported as a failed check.
pub async fn execute(args: DoctorArgs, context: Result<CommandContext>) -> Result<ExitCode> {
    let flag_choices = args.choices.to_choices()?;
    let diagnosis = match context {
        Ok(context) => {
            let choices = args.choices.merge_with_config(&context)?;
            let environment = args.folders.to_environment(choices, &context);
            let diagnosing = diagnose(&args, &environment, &flag_choices);
            let mut signals = SignalListener::listen()?;
            match signals.run_unless_interrupted(diagnosing).await {
                Ok(diagnosis) => diagnosis,
                Err(signal) => return Ok(signal.into()),
            }
        }
        Err(error) => DoctorDiagnosis {
            checks: vec![DoctorCheck::failed(DoctorCheckName::Config, error)],
            has_failed_repair: false,
            unused_credentials: Vec::new(),
        },
    };

    let has_repairs = diagnosis.checks.iter().find_map(automatic_repair).is_some();
    let should_suggest_fix = has_repairs && !args.fix;
    let next_subcommand = if should_suggest_fix {
        "doctor --fix"
    } else if diagnosis.is_ready() {
        "run"
    } else {
        "doctor"
    };
    let next_command = args.suggested_command(next_subcommand, &flag_choices);
    if args.json {
        diagnosis.print_as_json(&next_command);
    } else {
        diagnosis.print_as_text(&next_command, should_suggest_fix);
    }

    if diagnosis.is_ready() && !diagnosis.has_failed_repair {
        Ok(ExitCode::SUCCESS)
    } else {
        Ok(ExitCode::FAILURE)
    }
}

/// Runs the checks. With `--fix` it also tries each automatic repair once. `flag_choices` are the
/// choices from the command line alone, which the suggested commands repeat.
async fn diagnose(
    args: &DoctorArgs,
    environment: &RunEnvironment,
    flag_choices: &RunChoices,
) -> DoctorDiagnosis {
    let mut checks = run_checks(environment).await;
    let mut has_failed_repair = false;
    let mut tried_repairs = Vec::new();
    while args.fix
        && let Some(repair) = next_untried_repair(&checks, &tried_repairs)
    {
        if let Err(error) = apply_repair(repair, environment).await {
            print_error(&error);
            has_failed_repair = true;
        }
        tried_repairs.push(repair.clone());
        // One repair can reveal the need for another, or make another unnecessary.
        checks = run_checks(environment).await;
    }

    let mut unused_credentials = Vec::new();
    for (credential, choices_using_it) in environment.unused_credentials() {
        let choices = RunChoices {
            provider: choices_using_it.provider,
            model: choices_using_it.model,
            ..flag_choices.clone()
        };
        unused_credentials.push(UnusedCredentialHint {
            credential,
            command: args.suggested_command("run", &choices),
        });
    }
    DoctorDiagnosis {
        checks,
        has_failed_repair,
        unused_credentials,
    }
}

/// Runs every check, and returns the results in a fixed order.
async fn run_checks(environment: &RunEnvironment) -> Vec<DoctorCheck> {
    let mut checks: Vec<DoctorCheck> = environment.run_checks().collect().await;
    checks.sort_by_key(|check| check.name);
    checks
}

/// Returns the repair that `--fix` can apply for a check, or `None` if it has no such fix.
fn automatic_repair(check: &DoctorCheck) -> Option<&AutomaticRepair> {
    match &check.fix {
        Some(DoctorFix::Automatic(repair)) => Some(repair),
        _ => None,
    }
}

fn next_untried_repair<'a>(
    checks: &'a [DoctorCheck],
    tried_repairs: &[AutomaticRepair],
) -> Option<&'a AutomaticRepair> {
    checks
        .iter()
        .filter_map(automatic_repair)
        .find(|repair| !tried_repairs.contains(repair))
}

/// Applies a repair, and shows its progress on stderr.
async fn apply_repair(repair: &AutomaticRepair, environment: &RunEnvironment) -> Result<()> {
    let description = printable(&repair.to_string());
    print_stderr(format!("{} {description}", paint(ACCENT, "fixing:")));
    let progress = PreparationDisplay::default().into_reporter();
    repair.apply(environment, &progress).await
}

impl DoctorDiagnosis {
    /// Whether a run can work, which is so unless a check has failed.
    fn is_ready(&self) -> bool {
        self.checks
            .iter()
            .all(|check| check.status != DoctorCheckStatus::Fail)
    }

    fn print_as_json(&self, next_command: &str) {
        let checks: Vec<Value> = self.checks.iter().map(check_to_json).collect();
        print_json(&json!({
            "checks": checks,
            "ready": self.is_ready(),
            "next": next_command,
            "unused": self.unused_credentials,
        }));
    }

    /// Prints the checks and the command to run next. `next_command_repairs` says whether that
    /// command is `doctor --fix`.
    fn print_as_text(&self, next_command: &str, next_command_repairs: bool) {
        for check in &self.checks {
            print_check(check);
        }
        print("");

        for hint in &self.unused_credentials {
            let credential = hint.credential;
            let note = format!("{credential} is set, but not used. To use it, which costs money:");
            print(format!("{} {}", paint(DIM, note), printable(&hint.command)));
        }

        let status = if self.is_ready() {
            paint(GOOD, "Ready.")
        } else {
            paint(BAD, "Not ready.")
        };
        let advice = if self.is_ready() || next_command_repairs {
            "Next:"
        } else {
            "Fix the above, then:"
        };
        print(format!("{status} {advice} {}", paint(BOLD, next_command)));
    }
}

fn check_to_json(check: &DoctorCheck) -> Value {
    let mut object = json!({ "name": check.name, "status": check.status, "detail": check.detail });
    if let Some(fix) = &check.fix {
        let fix_kind: &str = fix.into();
        object["fix"] = fix.to_string().into();
        object["fix_kind"] = fix_kind.into();
    }
    object
}

/// Prints a check's status, name and details, and below them its fix if it has one.
fn print_check(check: &DoctorCheck) {
    let style = match check.status {
        DoctorCheckStatus::Ok => GOOD,
        DoctorCheckStatus::Warn => CAUTION,
        DoctorCheckStatus::Fail => BAD,
    };
    let indent = " ".repeat(DETAIL_INDENT);
    let indent_later_lines = |text: &str| printable(text).replace('\n', &format!("\n{indent}"));

    let status = paint(style, format!("{:STATUS_COLUMN_WIDTH$}", check.status));
    let detail = indent_later_lines(&check.detail);
    print(format!(
        "{status} {:NAME_COLUMN_WIDTH$} {detail}",
        check.name
    ));

    if let Some(fix) = &check.fix {
        let label = if automatic_repair(check).is_some() {
            "--fix will:"
        } else {
            "fix:"
        };
        let description = indent_later_lines(&fix.to_string());
        print(format!("{indent}{} {description}", paint(ACCENT, label)));
    }
}

//! `doctor`.

use std::process::ExitCode;

use futures_util::StreamExt;
use serde_json::json;

use super::args::{ChoiceArgs, FolderArgs};
use super::console::{
    ACCENT, BAD, BOLD, CAUTION, DIM, GOOD, paint, print, print_error, print_json, print_stderr,
};
use super::signals::SignalListener;
use crate::base::error::Result;
use crate::base::text::{printable, shell_quote};
use crate::cli::context::CommandContext;
use crate::engine::doctor::{
    AutomaticRepair, DoctorCheck, DoctorCheckName, DoctorCheckStatus, DoctorFix,
};
use crate::engine::settings::choices::RunChoices;
use crate::engine::settings::environment::RunEnvironment;

/// Check that a run with these choices can work, and say how to mend what cannot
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

impl DoctorArgs {
    /// A command with the flags that doctor was given.
    fn command(&self, words: &str, choices: &RunChoices) -> String {
        let folders = [("suite", &self.folders.suite), ("out", &self.folders.out)];
        let folders = folders.into_iter().filter_map(|(flag, path)| {
            Some(format!(
                "--{flag} {}",
                shell_quote(&path.as_ref()?.to_string_lossy())
            ))
        });
        [format!("beacon-sandbox {words}")]
            .into_iter()
            .chain(choices.to_flags())
            .chain(folders)
            .collect::<Vec<_>>()
            .join(" ")
    }
}

async fn examine(environment: &RunEnvironment) -> Vec<DoctorCheck> {
    let mut checks: Vec<DoctorCheck> = environment.run_checks().collect().await;
    checks.sort_by_key(|check| check.name);
    checks
}

fn repair_of(check: &DoctorCheck) -> Option<&AutomaticRepair> {
    match &check.fix {
        Some(DoctorFix::Automatic(repair)) => Some(repair),
        _ => None,
    }
}

/// Also says whether every repair worked.
async fn treat(environment: &RunEnvironment) -> (Vec<DoctorCheck>, bool) {
    let (mut tried, mut worked) = (Vec::new(), true);
    loop {
        // One repair can bring another to light, or make it needless.
        let checks = examine(environment).await;
        let Some(repair) = checks
            .iter()
            .filter_map(repair_of)
            .find(|repair| !tried.contains(*repair))
        else {
            return (checks, worked);
        };
        print_stderr(format!(
            "{} {}",
            paint(ACCENT, "fixing:"),
            printable(&repair.to_string())
        ));
        worked &= repair
            .apply(
                environment,
                &super::progress_bars::PreparationDisplay::default().into_reporter(),
            )
            .await
            .inspect_err(print_error)
            .is_ok();
        tried.push(repair.clone());
    }
}

pub async fn execute(args: DoctorArgs, setting: Result<CommandContext>) -> Result<ExitCode> {
    let given = args.choices.to_choices()?;
    let (checks, repaired, unused) = match setting {
        Ok(setting) => {
            let environment = args
                .folders
                .to_environment(args.choices.merge_with_config(&setting)?, &setting);
            let work = async {
                if args.fix {
                    treat(&environment).await
                } else {
                    (examine(&environment).await, true)
                }
            };
            match SignalListener::listen()?.run_unless_interrupted(work).await {
                Ok((checks, repaired)) => (checks, repaired, environment.unused_credentials()),
                Err(signal) => return Ok(signal.into()),
            }
        }
        Err(problem) => (
            vec![DoctorCheck::failed(DoctorCheckName::Config, problem)],
            true,
            Vec::new(),
        ),
    };
    let ready = checks
        .iter()
        .all(|check| check.status != DoctorCheckStatus::Fail);
    let fixable = !args.fix && checks.iter().any(|check| repair_of(check).is_some());
    let next = args.command(
        if fixable {
            "doctor --fix"
        } else if ready {
            "run"
        } else {
            "doctor"
        },
        &given,
    );
    let using = |choices: &RunChoices| {
        args.command(
            "run",
            &RunChoices {
                provider: choices.provider,
                model: choices.model,
                ..given.clone()
            },
        )
    };
    let unused: Vec<(&str, String)> = unused
        .iter()
        .map(|(credential, choices)| (*credential, using(choices)))
        .collect();
    if args.json {
        let unused: Vec<_> = unused
            .iter()
            .map(|(credential, command)| json!({"credential": credential, "command": command}))
            .collect();
        print_json(
            &json!({"checks": checks.iter().map(as_json).collect::<Vec<_>>(), "ready": ready, "next": next, "unused": unused}),
        );
    } else {
        checks.iter().for_each(show);
        print("");
        for (credential, command) in &unused {
            print(format!(
                "{} {}",
                paint(
                    DIM,
                    format!("{credential} is here and unused. To spend money with it:")
                ),
                printable(command)
            ));
        }
        let state = if ready {
            paint(GOOD, "Ready.")
        } else {
            paint(BAD, "Not ready.")
        };
        print(format!(
            "{state} {} {}",
            if ready || fixable {
                "Next:"
            } else {
                "Mend the above, then:"
            },
            paint(BOLD, next)
        ));
    }
    Ok(if ready && repaired {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

fn as_json(check: &DoctorCheck) -> serde_json::Value {
    let mut object = json!({"name": check.name, "status": check.status, "detail": check.detail});
    if let Some(fix) = &check.fix {
        object["fix"] = fix.to_string().into();
        object["fix_kind"] = <&str>::from(fix).into();
    }
    object
}

fn show(check: &DoctorCheck) {
    let style = match check.status {
        DoctorCheckStatus::Ok => GOOD,
        DoctorCheckStatus::Warn => CAUTION,
        DoctorCheckStatus::Fail => BAD,
    };
    let indented = |text: &str| printable(text).replace('\n', &format!("\n{:27}", ""));
    print(format!(
        "{} {:21} {}",
        paint(style, format!("{:4}", check.status)),
        check.name,
        indented(&check.detail)
    ));
    if let Some(fix) = &check.fix {
        let label = if repair_of(check).is_some() {
            "--fix will:"
        } else {
            "fix:"
        };
        print(format!(
            "{:27}{} {}",
            "",
            paint(ACCENT, label),
            indented(&fix.to_string())
        ));
    }
}

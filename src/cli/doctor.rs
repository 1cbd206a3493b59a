//! `doctor`.

use std::process::ExitCode;

use futures_util::StreamExt;
use serde_json::json;

use super::args::{ChoiceArgs, FolderArgs};
use super::console::{
    ACCENT, BAD, BOLD, CAUTION, DIM, GOOD, complain, paint, print, print_json, tell,
};
use super::signals::Signals;
use crate::base::problem::Result;
use crate::base::text::{printable, shell_word};
use crate::cli::setting::Setting;
use crate::engine::doctor::{Check, CheckName, Environment, Fix, Repair, Status};
use crate::engine::settings::choices::Choices;

/// Check that a run with these choices can work, and say how to mend what cannot
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  beacon-sandbox doctor --fix\n  beacon-sandbox doctor --model live --json"
)]
pub struct Args {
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

impl Args {
    /// A command with the flags that doctor was given.
    fn command(&self, words: &str, choices: &Choices) -> String {
        let folders = [("suite", &self.folders.suite), ("out", &self.folders.out)];
        let folders = folders.into_iter().filter_map(|(flag, path)| {
            Some(format!(
                "--{flag} {}",
                shell_word(&path.as_ref()?.to_string_lossy())
            ))
        });
        [format!("beacon-sandbox {words}")]
            .into_iter()
            .chain(choices.flags())
            .chain(folders)
            .collect::<Vec<_>>()
            .join(" ")
    }
}

async fn examine(environment: &Environment) -> Vec<Check> {
    let mut checks: Vec<Check> = environment.examine().collect().await;
    checks.sort_by_key(|check| check.name);
    checks
}

fn repair_of(check: &Check) -> Option<&Repair> {
    match &check.fix {
        Some(Fix::Automatic(repair)) => Some(repair),
        _ => None,
    }
}

/// Also says whether every repair worked.
async fn treat(environment: &Environment) -> (Vec<Check>, bool) {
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
        tell(format!(
            "{} {}",
            paint(ACCENT, "fixing:"),
            printable(&repair.to_string())
        ));
        worked &= repair
            .apply(environment, &super::live::preparation())
            .await
            .inspect_err(complain)
            .is_ok();
        tried.push(repair.clone());
    }
}

pub async fn execute(args: Args, setting: Result<Setting>) -> Result<ExitCode> {
    let given = args.choices.given()?;
    let (checks, repaired, unused) = match setting {
        Ok(setting) => {
            let environment = args
                .folders
                .environment(args.choices.resolve(&setting)?, &setting);
            let work = async {
                if args.fix {
                    treat(&environment).await
                } else {
                    (examine(&environment).await, true)
                }
            };
            match Signals::listen()?.unless_interrupted(work).await {
                Ok((checks, repaired)) => (checks, repaired, environment.unused()),
                Err(signal) => return Ok(signal.into()),
            }
        }
        Err(problem) => (
            vec![Check::failed(CheckName::Config, problem)],
            true,
            Vec::new(),
        ),
    };
    let ready = checks.iter().all(|check| check.status != Status::Fail);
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
    let using = |choices: &Choices| {
        args.command(
            "run",
            &Choices {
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

fn as_json(check: &Check) -> serde_json::Value {
    let mut object = json!({"name": check.name, "status": check.status, "detail": check.detail});
    if let Some(fix) = &check.fix {
        object["fix"] = fix.to_string().into();
        object["fix_kind"] = <&str>::from(fix).into();
    }
    object
}

fn show(check: &Check) {
    let style = match check.status {
        Status::Ok => GOOD,
        Status::Warn => CAUTION,
        Status::Fail => BAD,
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

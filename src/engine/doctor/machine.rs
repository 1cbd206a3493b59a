//! The checks of this machine, its accounts and its folders.

use std::time::Duration;

use super::check::{Finding, Fix, Status};
use super::examination::Examination;
use super::repair::Repair;
use crate::agent::releases_in_words;
use crate::base::problem::{Problem, Result};
use crate::base::progress::Progress;
use crate::base::text::count;
use crate::beacon::install;
use crate::engine::settings::choices::ChosenProvider;
use crate::format::scenario::Platform;
use crate::guest::model::credential::Credential;
use crate::guest::model::live::Upstream;
use crate::guest::package::Program;
use crate::guest::provider::{Command, ProviderKind, User};

const GUEST_TOOLS: [&str; 4] = ["bash", "git", "tar", "gzip"];
const MODAL_SIGN_IN: &str = "pip install modal && modal token new";
/// A container that takes longer to start is having its image built.
const WARM_START: Duration = Duration::from_secs(8);

/// Starts a guest, and gives the names of the tools that it lacks. `None` if it must be built first.
async fn test_guest(examination: &Examination) -> Result<Option<String>> {
    let try_guest = async || {
        let chosen_provider = examination.chosen_provider().await?;
        let limit = if chosen_provider.kind == ProviderKind::Docker {
            WARM_START
        } else {
            super::examination::LIMIT * 2
        };
        let Ok(sandbox) =
            tokio::time::timeout(limit, chosen_provider.empty_guest(&Progress::silent())).await
        else {
            return chosen_provider
                .provider
                .finish_cleanup()
                .await
                .map(|()| None);
        };
        let list = Command::shell(
            User::Agent,
            r#"for tool; do command -v "$tool" > /dev/null || echo "$tool"; done"#,
        );
        let sandbox = sandbox?;
        let missing = sandbox
            .guest
            .require("cannot run a command in the guest", &list.args(GUEST_TOOLS))
            .await;
        sandbox.destroy().await?;
        Ok(Some(crate::base::text::one_line(&missing?.stdout_text())))
    };
    examination.guest.get_or_init(try_guest).await.clone()
}

pub(super) async fn sandbox(examination: &Examination) -> Result<Finding> {
    let ChosenProvider {
        kind,
        instead_of_native,
        ..
    } = examination.chosen_provider().await?;
    let aside = instead_of_native
        .map(|native| format!("; the faster native one does not: {native}"))
        .unwrap_or_default();
    Ok(match test_guest(examination).await? {
        Some(_) => Finding::ok(format!("a {kind} guest starts{aside}")),
        None => Finding::warn(
            "the guest's image is not built yet; a run would do that first",
            Fix::Automatic(Repair::BuildImage),
        ),
    })
}

pub(super) async fn guest_tools(examination: &Examination) -> Option<Finding> {
    let missing = test_guest(examination).await.ok()??;
    if missing.is_empty() {
        return Some(Finding::ok(format!("python3, {}", GUEST_TOOLS.join(", "))));
    }
    let fix = match examination.chosen_provider().await.ok()?.kind {
        ProviderKind::Native => {
            format!(
                "install {missing} with this machine's package manager; the guest sees /usr, but not /usr/local"
            )
        }
        _ => format!("give --image one that has {missing}"),
    };
    Some(Finding::of(
        Status::Fail,
        Problem::new(format!("the guest lacks {missing}")).fix(fix),
    ))
}

pub(super) async fn modal_auth(examination: &Examination) -> Finding {
    match examination.chosen_provider().await {
        Ok(_) => Finding::ok("Modal accepts the token"),
        Err(problem)
            if problem
                .fix
                .as_ref()
                .is_none_or(|fix| fix.contains("modal token")) =>
        {
            Finding(
                Status::Fail,
                problem.what,
                Some(Fix::Interactive(MODAL_SIGN_IN.into())),
            )
        }
        Err(problem) => Finding::of(Status::Fail, problem),
    }
}

pub(super) async fn install_support(examination: &Examination) -> Option<Finding> {
    let (chosen_provider, suite) = (
        examination.chosen_provider().await.ok()?,
        examination.environment.load_suite().ok()?,
    );
    let scenarios = suite
        .entries
        .iter()
        .map(|entry| &entry.scenario)
        .filter(|scenario| scenario.platform == Platform::Linux);
    let (mut runnable, mut skipped, mut first) = (0, Vec::new(), None);
    for (id, plan) in scenarios
        .filter_map(|scenario| {
            Some((
                scenario.id.as_str(),
                scenario.install_for(scenario.own_via())?,
            ))
        })
        .collect::<Vec<_>>()
    {
        match chosen_provider.provider.offers(install::needs(&plan)).await {
            Ok(()) => runnable += 1,
            Err(problem) => {
                skipped.push(id);
                first.get_or_insert(problem);
            }
        }
    }
    Some(match first {
        Some(problem) => Finding::of(
            Status::Warn,
            problem.during(format!("{} will be skipped", skipped.join(", "))),
        ),
        None => Finding::ok(format!("{} can run", count(runnable, "install scenario"))),
    })
}

pub(super) async fn agent(examination: &Examination) -> Finding {
    if let Err(problem) = examination.environment.choices.check_model() {
        return Finding::of(Status::Fail, problem);
    }
    let mut programs = examination
        .environment
        .choices
        .programs(examination.arch().await);
    let listed = |programs: &[Program]| {
        releases_in_words(
            &programs
                .iter()
                .map(|program| (program.agent, program.version.clone()))
                .collect::<Vec<_>>(),
        )
    };
    let all = listed(&programs);
    programs.retain(|program| program.cached(&examination.environment.places).is_none());
    if programs.is_empty() {
        return Finding::ok(format!("{all} is in the cache"));
    }
    let summary = format!(
        "{} is not downloaded yet; a run would do that first",
        listed(&programs)
    );
    Finding::warn(summary, Fix::Automatic(Repair::DownloadAgent(programs)))
}

pub(super) async fn credential(examination: &Examination) -> Result<Finding> {
    let credential = examination.environment.choices.credential().await?;
    credential.key().cloned().map(Upstream::new).transpose()?;
    Ok(match credential {
        Credential::ProviderSecret(_) => Finding::warn(
            format!("{credential}; we never see its value, so no run can be searched for it"),
            Fix::Advice(
                "for that check, give the key by ANTHROPIC_API_KEY or --api-key-command".into(),
            ),
        ),
        Credential::Command(_) | Credential::Environment(_) => Finding::ok(credential.to_string()),
    })
}

pub(super) fn scenarios(examination: &Examination) -> Result<Finding> {
    let suite = examination.environment.load_suite()?;
    suite.require_valid().map_err(|problem| Problem {
        fix: problem.fix.or(Some(
            "correct each; `beacon-sandbox check` lists them".into(),
        )),
        ..problem
    })?;
    if let Some(note) = suite.standards.notes.first() {
        return Ok(Finding::warn(
            "a folder of gaps is in an older format",
            Fix::Advice(note.clone()),
        ));
    }
    Ok(Finding::ok(format!(
        "{}, {}",
        count(suite.entries.len(), "scenario"),
        count(suite.standards.gaps.len(), "known gap")
    )))
}

/// Tries the nearest folder that exists, so that asking makes nothing.
pub(super) fn runs_directory(examination: &Examination) -> Result<Finding> {
    let runs = examination
        .environment
        .places
        .cwd
        .join(&examination.environment.runs);
    let nearest = runs
        .ancestors()
        .find(|folder| folder.symlink_metadata().is_ok())
        .unwrap_or(&runs);
    match tempfile::tempfile_in(nearest) {
        Ok(_) => Ok(Finding::ok(examination.environment.places.short(&runs))),
        Err(error) => Err(Problem::new(format!(
            "cannot write in {}: {}",
            nearest.display(),
            error.kind()
        ))
        .fix("make it a writable folder, or give --out another")),
    }
}

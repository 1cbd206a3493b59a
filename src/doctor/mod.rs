//! Checks what a run with given choices needs, and says how to mend what is missing.

mod build;
mod machine;
mod repair;

use std::path::PathBuf;
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, Stream, StreamExt};
pub use repair::Repair;
use serde::Serialize;

use crate::beacon::Part;
use crate::beacon::build::Origin;
use crate::choices::{Choices, Venue};
use crate::model::credential::KEY_VARIABLE;
use crate::places::Places;
use crate::problem::{Problem, Result};
use crate::sandbox::{Arch, ProviderKind};
use crate::secret::Secret;
use crate::store::meta::ModelKind;

const LIMIT: Duration = Duration::from_secs(20);
/// A key command has 30 s, and an error of its own.
const KEY_LIMIT: Duration = Duration::from_secs(35);

/// In the order in which they are listed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum CheckName {
    /// Listed only when the config file cannot be read, and then alone.
    Config,
    Sandbox,
    ModalAuth,
    GuestTools,
    InstallSupport,
    #[serde(rename = "claude_code")]
    #[strum(serialize = "claude_code")]
    Agent,
    AnthropicCredential,
    Go,
    BeaconBinary,
    CollectorBinary,
    BeaconFreshness,
    CollectorFreshness,
    Scenarios,
    RunsDirectory,
}

/// Only `Fail` stops a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Status {
    Ok,
    Warn,
    Fail,
}

#[derive(Clone, Debug, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Fix {
    /// We can do it: `doctor --fix`.
    Automatic(Repair),
    /// A shell command that only the user may run, on their terminal.
    Interactive(String),
    Advice(String),
}

impl std::fmt::Display for Fix {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Automatic(repair) => repair.fmt(f),
            Self::Interactive(text) | Self::Advice(text) => f.write_str(text),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Check {
    pub name: CheckName,
    pub status: Status,
    pub detail: String,
    /// Every check that is not `Ok` has one.
    pub fix: Option<Fix>,
}

impl Check {
    pub fn failed(name: CheckName, problem: Problem) -> Self {
        Finding::of(Status::Fail, problem).named(name)
    }
}

/// A check before it has its name.
struct Finding(Status, String, Option<Fix>);

impl Finding {
    fn ok(detail: impl Into<String>) -> Self {
        Self(Status::Ok, detail.into(), None)
    }

    fn warn(detail: impl Into<String>, fix: Fix) -> Self {
        Self(Status::Warn, detail.into(), Some(fix))
    }

    fn named(self, name: CheckName) -> Check {
        Check { name, status: self.0, detail: self.1, fix: self.2 }
    }

    fn of(status: Status, problem: Problem) -> Self {
        Self(
            status,
            problem.what,
            Some(Fix::Advice(problem.fix.unwrap_or_else(|| "correct that, and run doctor again".into()))),
        )
    }
}

/// What is examined.
#[derive(Clone)]
pub struct Patient {
    pub choices: Choices,
    pub places: Places,
    pub suite: Option<PathBuf>,
    pub runs: PathBuf,
}

/// A patient, with the slow answers that several checks share.
struct Examination {
    patient: Patient,
    venue: tokio::sync::OnceCell<Result<Venue>>,
    guest: tokio::sync::OnceCell<Result<Option<String>>>,
}

impl Examination {
    async fn venue(&self) -> Result<Venue> {
        self.venue.get_or_init(|| self.patient.choices.venue(&self.patient.places)).await.clone()
    }

    async fn arch(&self) -> Arch {
        let fallback =
            if self.patient.choices.provider() == Some(ProviderKind::Modal) { Arch::Amd64 } else { Arch::HOST };
        // A provider that hangs is its own check's finding.
        let venue = tokio::time::timeout(LIMIT / 2, self.venue()).await.ok().and_then(Result::ok);
        let offered = venue.map_or_else(|| vec![fallback], |venue| venue.provider.arches());
        self.patient.choices.origin(&self.patient.places).map_or(fallback, |origin| origin.arch(&offered))
    }

    /// `None` when another check has already said why this one cannot run.
    async fn check(&self, name: CheckName) -> Result<Option<Finding>> {
        Ok(match name {
            CheckName::Config => None,
            CheckName::Sandbox => Some(self.sandbox().await?),
            CheckName::ModalAuth => Some(self.modal_auth().await),
            CheckName::GuestTools => self.guest_tools().await,
            CheckName::InstallSupport => self.install_support().await,
            CheckName::Agent => Some(self.agent().await),
            CheckName::AnthropicCredential => Some(self.credential().await?),
            CheckName::Go => Some(self.go().await?),
            CheckName::BeaconBinary => Some(self.binary(Part::Cli).await?),
            CheckName::CollectorBinary => Some(self.binary(Part::Collector).await?),
            CheckName::BeaconFreshness => self.freshness(Part::Cli).await?,
            CheckName::CollectorFreshness => self.freshness(Part::Collector).await?,
            CheckName::Scenarios => Some(self.scenarios()?),
            CheckName::RunsDirectory => Some(self.runs_directory()?),
        })
    }
}

impl Patient {
    /// The checks that these choices need. A few give no result when one before them fails.
    pub fn checks(&self) -> Vec<CheckName> {
        use CheckName::*;
        let origin = self.choices.origin(&self.places).ok();
        let modal = self.choices.provider() == Some(ProviderKind::Modal);
        let checkout = matches!(origin, Some(Origin::Checkout(_)));
        let real = origin.is_some_and(|origin| !matches!(origin, Origin::Reference { .. }));
        let wanted = [
            (Sandbox, !modal),
            (ModalAuth, modal),
            (GuestTools, !modal),
            (InstallSupport, real),
            (Agent, true),
            (AnthropicCredential, self.choices.model() == ModelKind::Live),
            (Go, checkout),
            (BeaconBinary, true),
            (CollectorBinary, real),
            (BeaconFreshness, checkout),
            (CollectorFreshness, checkout),
            (Scenarios, true),
            (RunsDirectory, true),
        ];
        wanted.into_iter().filter_map(|(name, wanted)| wanted.then_some(name)).collect()
    }

    /// Runs all the checks at once, and yields each as it ends.
    pub fn examine(&self) -> impl Stream<Item = Check> + Send + Unpin + use<> {
        let examination = std::sync::Arc::new(Examination {
            patient: self.clone(),
            venue: Default::default(),
            guest: Default::default(),
        });
        let start = |name| -> BoxFuture<'static, Option<Check>> {
            let examination = examination.clone();
            let limit = if name == CheckName::AnthropicCredential { KEY_LIMIT } else { LIMIT };
            async move {
                let late =
                    || Problem::new(format!("it did not answer within {} s", limit.as_secs())).fix("run doctor again");
                let found = tokio::time::timeout(limit, examination.check(name)).await.unwrap_or_else(|_| Err(late()));
                found.map_or_else(|problem| Some(Check::failed(name, problem)), |found| Some(found?.named(name)))
            }
            .boxed()
        };
        self.checks().into_iter().map(start).collect::<FuturesUnordered<_>>().filter_map(std::future::ready)
    }

    /// Credentials that are present and that these choices leave unused, each with the choices that would use it.
    pub fn unused(&self) -> Vec<(&'static str, Choices)> {
        let choices = &self.choices;
        let key = Secret::from_env(KEY_VARIABLE).is_some();
        let mut unused = Vec::new();
        if key && choices.model() == ModelKind::Scripted {
            unused.push((KEY_VARIABLE, Choices { model: Some(ModelKind::Live), ..choices.clone() }));
        }
        let modal_file =
            std::env::var_os("MODAL_CONFIG_PATH").map_or_else(|| self.places.home.join(".modal.toml"), PathBuf::from);
        if (Secret::from_env("MODAL_TOKEN_ID").is_some() || modal_file.is_file())
            && choices.provider() != Some(ProviderKind::Modal)
        {
            let model = choices.model.or((!key).then_some(choices.model()));
            unused.push(("a Modal token", Choices { provider: Some(ProviderKind::Modal), model, ..choices.clone() }));
        }
        unused
    }
}

//! Why a scenario cannot run with some choices, as far as that is known without a provider.

use crate::base::problem::Problem;
use crate::format::record::Via;
use crate::format::scenario::{Platform, Scenario, Service};
use crate::store::meta::ModelKind;

/// `has_beacon` is false with the reference collector.
pub fn find(scenario: &Scenario, via: Via, model: ModelKind, has_beacon: bool) -> Option<Problem> {
    if scenario.platform == Platform::Windows {
        return Some(
            Problem::new("Windows scenarios are not supported")
                .fix("run it with the Go tool's --provider github; `verify` reads its runs"),
        );
    }
    if model == ModelKind::Live && scenario.budget() == 0.0 {
        return Some(
            Problem::new("its `budget_usd` is 0, so it may not use the live model")
                .fix("raise it, or use --model scripted"),
        );
    }
    if model == ModelKind::Live && scenario.inert_shell {
        return Some(
            Problem::new("only the scripted model waits for its shell to prove inert")
                .fix("use --model scripted"),
        );
    }
    let install = scenario.install_for(via);
    if !has_beacon {
        let lack = if install.is_some() {
            "nothing to install"
        } else {
            "no `ci` session and no forwarder"
        };
        return (install.is_some() || scenario.needs_beacon()).then(|| {
            Problem::new(format!("the reference collector has {lack}"))
                .fix("give --beacon a checkout, a folder or a release")
        });
    }
    if let Some(service @ (Service::Launchd | Service::Windows)) =
        install.as_ref().and_then(|plan| plan.service)
    {
        return Some(
            Problem::new(format!("a Linux guest has no {service}"))
                .fix("use `service: systemd` or `service: none`"),
        );
    }
    None
}

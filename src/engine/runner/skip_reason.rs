//! Why a scenario cannot run with some choices, as far as that is known without a provider.

use crate::base::error::UserError;
use crate::format::record::CollectionMode;
use crate::format::scenario::{CollectorServiceKind, Scenario, ScenarioPlatform};
use crate::store::meta::ModelKind;

/// `has_beacon` is false with the reference collector.
pub fn find(
    scenario: &Scenario,
    via: CollectionMode,
    model: ModelKind,
    has_beacon: bool,
) -> Option<UserError> {
    if scenario.platform == ScenarioPlatform::Windows {
        return Some(
            UserError::new("Windows scenarios are not supported")
                .with_fix("run it with the Go tool's --provider github; `verify` reads its runs"),
        );
    }
    if model == ModelKind::Live && scenario.budget() == 0.0 {
        return Some(
            UserError::new("its `budget_usd` is 0, so it may not use the live model")
                .with_fix("raise it, or use --model scripted"),
        );
    }
    if model == ModelKind::Live && scenario.inert_shell {
        return Some(
            UserError::new("only the scripted model waits for its shell to prove inert")
                .with_fix("use --model scripted"),
        );
    }
    let install = scenario.install_for_mode(via);
    if !has_beacon {
        let lack = if install.is_some() {
            "nothing to install"
        } else {
            "no `ci` session and no forwarder"
        };
        return (install.is_some() || scenario.needs_real_beacon()).then(|| {
            UserError::new(format!("the reference collector has {lack}"))
                .with_fix("give --beacon a checkout, a folder or a release")
        });
    }
    if let Some(service @ (CollectorServiceKind::Launchd | CollectorServiceKind::Windows)) =
        install.as_ref().and_then(|plan| plan.service)
    {
        return Some(
            UserError::new(format!("a Linux guest has no {service}"))
                .with_fix("use `service: systemd` or `service: none`"),
        );
    }
    None
}

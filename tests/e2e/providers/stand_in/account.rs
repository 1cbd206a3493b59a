//! Who may call, and the account's app, environment and secret.

use std::sync::Arc;

use base64::Engine;
use beacon_sandbox::internals::provider::modal::proto::*;
use tonic::metadata::MetadataMap;
use tonic::{Response, Status};

use super::{Ledger, Reply, SECRET, StandIn, TOKEN_ID, TOKEN_SECRET};

pub const APP_ID: &str = "ap-stand-in";
pub const SECRET_ID: &str = "st-stand-in";
pub const BUILDER_VERSION: &str = "2025.06";

/// Claims to last for long, so that only a refusal tells a client that it has expired.
fn auth_jwt(ledger: &Ledger) -> String {
    let claims = format!(
        r#"{{"exp":4000000000,"generation":{}}}"#,
        ledger.auth_generation
    );
    format!(
        "e30.{}.unsigned",
        base64::engine::general_purpose::URL_SAFE_NO_PAD.encode(claims)
    )
}

/// Names no expiry, since Modal's client would not renew one that claims to be fresh.
pub fn router_jwt(ledger: &Ledger) -> String {
    format!("router-{}", ledger.router_generation)
}

pub fn admit(ledger: &Ledger, path: &str, headers: &MetadataMap) -> Reply<()> {
    let header = |name| {
        headers
            .get(name)
            .and_then(|value| value.to_str().ok())
            .unwrap_or_default()
    };
    let require = |holds: bool, status: Status| if holds { Ok(()) } else { Err(status) };
    if path.contains("TaskCommandRouter") {
        require(
            header("x-modal-token-secret").is_empty(),
            Status::invalid_argument("the router got the account's token"),
        )?;
        return require(
            header("authorization") == format!("Bearer {}", router_jwt(ledger)),
            Status::unauthenticated("stale JWT"),
        );
    }
    let identified =
        header("x-modal-client-type") == "1" && !header("x-modal-python-version").is_empty();
    require(
        identified && !header("x-modal-client-version").is_empty(),
        Status::failed_precondition("unknown client"),
    )?;
    let token = (header("x-modal-token-id"), header("x-modal-token-secret"));
    require(
        token == (TOKEN_ID, TOKEN_SECRET),
        Status::unauthenticated("Token validation failed"),
    )?;
    let signed = header("x-modal-auth-token") == auth_jwt(ledger);
    require(
        signed || !path.contains("/Sandbox"),
        Status::unauthenticated("stale auth token"),
    )
}

pub fn with_warning<T>(reply: T) -> Response<T> {
    let mut response = Response::new(reply);
    response.metadata_mut().insert(
        "x-modal-warning",
        "not%20the%20r%C3%A9al%20thing".parse().expect("a header"),
    );
    response
}

impl StandIn {
    pub fn expire_auth_tokens(&self) {
        self.ledger().auth_generation += 1;
    }

    pub fn expire_router_tokens(&self) {
        self.ledger().router_generation += 1;
    }
}

pub async fn hello(_: Arc<StandIn>, _: Empty) -> Reply<ClientHelloResponse> {
    Ok(ClientHelloResponse::default())
}

pub async fn auth_token(
    stand_in: Arc<StandIn>,
    _: AuthTokenGetRequest,
) -> Reply<AuthTokenGetResponse> {
    Ok(AuthTokenGetResponse {
        token: auth_jwt(&stand_in.ledger()),
    })
}

fn check_environment(name: &str) -> Reply<()> {
    if ["", "main"].contains(&name) {
        Ok(())
    } else {
        Err(Status::not_found(format!("Environment '{name}' not found")))
    }
}

pub async fn app(_: Arc<StandIn>, request: AppGetOrCreateRequest) -> Reply<AppGetOrCreateResponse> {
    check_environment(&request.environment_name)?;
    match request.object_creation_type() {
        ObjectCreationType::CreateIfMissing => Ok(AppGetOrCreateResponse {
            app_id: APP_ID.into(),
        }),
        _ => Err(Status::not_found("no such app")),
    }
}

pub async fn environment(
    _: Arc<StandIn>,
    request: EnvironmentGetOrCreateRequest,
) -> Reply<EnvironmentGetOrCreateResponse> {
    check_environment(&request.deployment_name)?;
    let settings = Some(EnvironmentSettings {
        image_builder_version: BUILDER_VERSION.into(),
    });
    Ok(EnvironmentGetOrCreateResponse {
        environment_id: "en-stand-in".into(),
        metadata: Some(EnvironmentMetadata { settings }),
    })
}

pub async fn secret(
    _: Arc<StandIn>,
    request: SecretGetOrCreateRequest,
) -> Reply<SecretGetOrCreateResponse> {
    if request.deployment_name != SECRET.0
        || request
            .required_keys
            .iter()
            .any(|key| key != "ANTHROPIC_API_KEY")
    {
        return Err(Status::not_found(format!(
            "Secret '{}' not found",
            request.deployment_name
        )));
    }
    Ok(SecretGetOrCreateResponse {
        secret_id: SECRET_ID.into(),
    })
}

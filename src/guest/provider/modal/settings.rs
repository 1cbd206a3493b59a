//! Reads the user's Modal settings from `~/.modal.toml` and the `MODAL_*` environment variables, in
//! the same way as Modal's own client does.
//!
//! The profile is `MODAL_PROFILE`, else the active one, else `default`. A variable `MODAL_<KEY>`
//! overrides each of its keys:
//!
//! - `token_id` and `token_secret`, or `access_token`: the credentials.
//! - `environment`: where our app and the secret are.
//! - `server_url`: addresses, separated by commas.
//! - `image_builder_version` and `force_build`: as in Modal's client.
//! - `max_throttle_wait`: the most seconds that a throttled call waits. There is no limit by
//!   default.
//! - `extra_ca_cert_file`: more certificates to trust.
//! - `disable_api_proxy`: ignore `HTTPS_PROXY`, `ALL_PROXY` and `NO_PROXY`. Only `http://` proxies
//!   are supported.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use reqwest::Url;
use toml::{Table, Value};

use crate::base::error::{ErrorContext, Result, UserError};
use crate::base::file::decoding_reader;
use crate::base::secret::SecretKey;

/// The command that error messages suggest for getting a Modal token.
pub const SIGN_IN_COMMAND: &str = "pip install modal && modal token new";
const DEFAULT_SERVER_URLS: &str = "https://api.modal.com,https://api.modal2.com";
const DEFAULT_CONNECT_TIMEOUT: Duration = Duration::from_secs(63);

/// The credentials with which the user signs in to Modal.
#[derive(Clone, Debug)]
pub enum ModalCredentials {
    /// An API token, as `modal token new` creates.
    Token { id: String, secret: SecretKey },
    /// The value of the `access_token` setting.
    AccessToken(SecretKey),
}

/// The settings in the user's Modal profile, as overridden by environment variables.
#[derive(Clone, Debug)]
pub struct ModalSettings {
    /// The URLs of Modal's API. Those after the first are fallbacks.
    pub servers: Vec<Url>,
    pub credentials: ModalCredentials,
    /// The name of the Modal environment to use, or an empty string for the workspace's default.
    pub environment: String,
    /// The version of Modal's image builder, or `None` for the environment's default.
    pub builder_version: Option<String>,
    /// How long a call may keep waiting when Modal throttles it, or `None` for no limit.
    pub max_throttle_wait: Option<Duration>,
    /// Whether Modal must rebuild images that it has cached.
    pub force_build: bool,
    /// A PEM file with certificates to trust in addition to the system's.
    pub extra_ca_file: Option<PathBuf>,
    /// Whether gRPC connections use the proxy that the environment names, such as `HTTPS_PROXY`.
    pub use_proxy: bool,
    /// How long the first connection to the API is retried.
    pub connect_timeout: Duration,
}

impl ModalSettings {
    /// Reads the settings from the config file in `home` and from the environment variables, whose
    /// values `read_variable` returns. Missing credentials are an error, but a missing file is not.
    pub fn resolve(home: &Path, read_variable: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let config_path = match read_variable("MODAL_CONFIG_PATH").and_then(trim_non_empty) {
            Some(path) => PathBuf::from(path),
            None => home.join(".modal.toml"),
        };
        let profiles = read_profiles(&config_path)?;
        let profile_name = read_variable("MODAL_PROFILE").and_then(trim_non_empty);
        let source = ModalSettingSource {
            profile: choose_profile(&profiles, profile_name.as_deref(), &config_path)?,
            read_variable: &read_variable,
        };

        Ok(Self {
            servers: source.servers()?,
            credentials: source.credentials()?,
            environment: source.get("environment").unwrap_or_default(),
            builder_version: source.get("image_builder_version"),
            max_throttle_wait: source.max_throttle_wait()?,
            force_build: source.is_enabled("force_build"),
            extra_ca_file: source.get("extra_ca_cert_file").map(PathBuf::from),
            use_proxy: !source.is_enabled("disable_api_proxy"),
            connect_timeout: DEFAULT_CONNECT_TIMEOUT,
        })
    }

    /// Parses a URL that Modal has sent. Returns `None` if it is invalid, or if tokens and files
    /// must not be sent there: a URL needs HTTPS, unless both it and the API are on this machine.
    pub fn parse_trusted_url(&self, text: &str) -> Option<Url> {
        let url = Url::parse(text).ok()?;
        let is_trusted =
            url.scheme() == "https" || (is_loopback(&url) && self.has_only_loopback_servers());
        is_trusted.then_some(url)
    }

    /// Whether every URL of the API is on this machine, as it is in tests.
    pub fn has_only_loopback_servers(&self) -> bool {
        self.servers.iter().all(is_loopback)
    }
}

pub fn is_loopback(url: &Url) -> bool {
    matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"))
}

/// Looks settings up by their key, first in the environment and then in the chosen profile.
struct ModalSettingSource<'a> {
    /// The table of the chosen profile, or `None` if there is none.
    profile: Option<&'a Value>,
    read_variable: &'a dyn Fn(&str) -> Option<String>,
}

impl ModalSettingSource<'_> {
    /// Returns the trimmed value of a setting, or `None` if it is unset or empty. A variable that
    /// is set but empty still hides the profile's value.
    fn get(&self, key: &str) -> Option<String> {
        let variable_name = format!("MODAL_{}", key.to_uppercase());
        let value = (self.read_variable)(&variable_name).or_else(|| self.get_from_profile(key))?;
        trim_non_empty(value)
    }

    /// Returns a setting of the profile as text. A value of an unsupported type yields the name of
    /// that type, such as `array`, and so does not count as unset.
    fn get_from_profile(&self, key: &str) -> Option<String> {
        let text = match self.profile?.get(key)? {
            Value::String(text) => text.clone(),
            Value::Integer(number) => number.to_string(),
            Value::Boolean(flag) => flag.to_string(),
            other => other.type_str().into(),
        };
        Some(text)
    }

    /// Whether a boolean setting is on. Any value other than `0` and `false` turns it on.
    fn is_enabled(&self, key: &str) -> bool {
        self.get(key)
            .is_some_and(|value| !matches!(value.to_lowercase().as_str(), "0" | "false"))
    }

    fn servers(&self) -> Result<Vec<Url>> {
        let configured = self.get("server_url");
        let urls = configured.as_deref().unwrap_or(DEFAULT_SERVER_URLS);
        urls.split(',').map(parse_server_url).collect()
    }

    fn max_throttle_wait(&self) -> Result<Option<Duration>> {
        let Some(text) = self.get("max_throttle_wait") else {
            return Ok(None);
        };
        let Ok(seconds) = text.parse() else {
            let error = UserError::new(format!("Modal's max_throttle_wait is {text:?}"));
            return Err(error.with_fix("set it to a whole number of seconds"));
        };
        Ok(Some(Duration::from_secs(seconds)))
    }

    /// Returns the credentials, which must be either a complete token or an access token.
    fn credentials(&self) -> Result<ModalCredentials> {
        let get_secret = |key| self.get(key).as_deref().and_then(SecretKey::new);
        let token_id = self.get("token_id");
        let token_secret = get_secret("token_secret");
        let access_token = get_secret("access_token");

        let message = match (token_id, token_secret, access_token) {
            (Some(id), Some(secret), None) => return Ok(ModalCredentials::Token { id, secret }),
            (None, None, Some(token)) => return Ok(ModalCredentials::AccessToken(token)),
            (_, _, Some(_)) => {
                let error = UserError::new("both a Modal token and an access token are set");
                return Err(error.with_fix("remove one of them"));
            }
            (None, None, None) if self.has_oidc_or_oauth_settings() => {
                "signing in to Modal by OIDC or OAuth is not supported"
            }
            (None, None, None) => "no Modal token was found",
            _ => "a Modal token needs both MODAL_TOKEN_ID and MODAL_TOKEN_SECRET",
        };
        Err(UserError::new(message).with_fix(SIGN_IN_COMMAND))
    }

    fn has_oidc_or_oauth_settings(&self) -> bool {
        self.get("oidc_token_file").is_some() || self.get("oauth_refresh_token").is_some()
    }
}

/// Trims white space from `value`, and returns `None` if nothing is left.
fn trim_non_empty(value: String) -> Option<String> {
    let trimmed = value.trim();
    (!trimmed.is_empty()).then(|| trimmed.to_owned())
}

fn parse_server_url(text: &str) -> Result<Url> {
    match Url::parse(text.trim()) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(url),
        _ => {
            let error = UserError::new(format!("Modal's server_url {text:?} is not a URL"));
            Err(error.with_fix("unset MODAL_SERVER_URL"))
        }
    }
}

/// Reads the config file, which has one table for each profile. A missing file has no profiles.
fn read_profiles(path: &Path) -> Result<Table> {
    let read_result = File::open(path).and_then(|file| io::read_to_string(decoding_reader(file)));
    let text = match read_result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Table::new()),
        result => result.context(format!("cannot read {}", path.display()))?,
    };

    let profiles: Table = toml::from_str(&text).map_err(|error| {
        // The error's own display is avoided, because it quotes the line, which may hold the token.
        let text_before = error.span().and_then(|span| text.get(..span.start));
        let line_number = text_before.unwrap_or_default().matches('\n').count() + 1;
        let location = format!("{}:{line_number}", path.display());
        invalid_config_error(format!("{location}: {}", error.message()))
    })?;

    if let Some((key, _)) = profiles.iter().find(|(_, value)| !value.is_table()) {
        let message = format!("{}: `{key}` is outside any [profile]", path.display());
        return Err(invalid_config_error(message));
    }
    Ok(profiles)
}

fn invalid_config_error(message: String) -> UserError {
    let fix = format!("correct it, or remove it and run `{SIGN_IN_COMMAND}`");
    UserError::new(message).with_fix(fix)
}

/// Returns the profile that `requested_name` names, or else the active one, or else the one called
/// `default`. `None` means that no profile applies. An unknown name or an ambiguous choice is an
/// error, which refers to the file at `config_path`. If there are no profiles at all,
/// `requested_name` is ignored, because environment variables may supply every setting.
fn choose_profile<'a>(
    profiles: &'a Table,
    requested_name: Option<&str>,
    config_path: &Path,
) -> Result<Option<&'a Value>> {
    let choice_error = |complaint: &str| {
        let names: Vec<&str> = profiles.keys().map(String::as_str).collect();
        UserError::new(format!("{} {complaint}", config_path.display())).with_fix(format!(
            "set MODAL_PROFILE to one of {}, or run `modal profile activate`",
            names.join(", ")
        ))
    };

    if let Some(name) = requested_name
        && !profiles.is_empty()
    {
        return match profiles.get(name) {
            Some(profile) => Ok(Some(profile)),
            None => Err(choice_error(&format!("has no profile `{name}`"))),
        };
    }

    let active_profiles: Vec<&Value> = profiles
        .values()
        .filter(|profile| profile.get("active").and_then(Value::as_bool) == Some(true))
        .collect();
    match active_profiles[..] {
        [profile] => Ok(Some(profile)),
        [] if profiles.len() > 1 => Err(choice_error("has several profiles and none is active")),
        [] => Ok(profiles.get("default")),
        _ => Err(choice_error("has more than one active profile")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TWO_PROFILES: &str = "\
        [work]\ntoken_id = 'ak-work'\ntoken_secret = 'as-1'\n\
        environment = 'dev'\nmax_throttle_wait = 9\n\
        [play]\ntoken_id = 'ak-play'\ntoken_secret = 'as-2'\n";
    const USE_WORK_PROFILE: (&str, &str) = ("MODAL_PROFILE", "work");

    fn resolve(config_text: &str, variables: &[(&str, &str)]) -> Result<ModalSettings> {
        let home = tempfile::tempdir().unwrap();
        std::fs::write(home.path().join(".modal.toml"), config_text).unwrap();
        ModalSettings::resolve(home.path(), |wanted_name| {
            let (_, value) = variables.iter().find(|(name, _)| *name == wanted_name)?;
            Some(value.to_string())
        })
    }

    /// Returns the id of the token that the settings resolve to, or the words "access token".
    fn token_id(config_text: &str, variables: &[(&str, &str)]) -> String {
        match resolve(config_text, variables).unwrap().credentials {
            ModalCredentials::Token { id, .. } => id,
            ModalCredentials::AccessToken(_) => "access token".into(),
        }
    }

    fn error_text(config_text: &str, variables: &[(&str, &str)]) -> String {
        resolve(config_text, variables).unwrap_err().to_string()
    }

    #[test]
    fn the_profile_is_the_named_one_else_the_active_one_else_default() {
        let play_is_active = format!("\u{feff}{TWO_PROFILES}active = true\r\n");
        assert_eq!(token_id(&play_is_active, &[]), "ak-play");
        assert_eq!(token_id(&play_is_active, &[USE_WORK_PROFILE]), "ak-work");
        let only_default = "[default]\ntoken_id = 'ak-d'\ntoken_secret = 'as'";
        assert_eq!(token_id(only_default, &[]), "ak-d");

        assert!(error_text(TWO_PROFILES, &[]).contains("none is active"));
        let misspelt_profile = [("MODAL_PROFILE", "typo")];
        assert!(error_text(TWO_PROFILES, &misspelt_profile).contains("no profile `typo`"));
        let both_are_active = play_is_active.replace("[work]", "[work]\nactive = true");
        assert!(error_text(&both_are_active, &[]).contains("more than one active"));
    }

    #[test]
    fn variables_override_the_profile_even_when_empty() {
        let variables = [USE_WORK_PROFILE, ("MODAL_TOKEN_ID", "ak-env")];
        assert_eq!(token_id(TWO_PROFILES, &variables), "ak-env");

        let variables = [
            USE_WORK_PROFILE,
            ("MODAL_ENVIRONMENT", ""),
            ("MODAL_FORCE_BUILD", "1"),
        ];
        let settings = resolve(TWO_PROFILES, &variables).unwrap();
        assert_eq!(settings.environment, "");
        assert!(settings.force_build);
        assert_eq!(settings.servers.len(), 2);
        assert_eq!(settings.max_throttle_wait, Some(Duration::from_secs(9)));
    }

    #[test]
    fn missing_or_mixed_credentials_are_errors_that_suggest_a_fix() {
        assert!(error_text("", &[]).ends_with(SIGN_IN_COMMAND));
        assert!(error_text("", &[("MODAL_TOKEN_ID", "ak")]).contains("needs both"));

        let access_token = ("MODAL_ACCESS_TOKEN", "t");
        assert_eq!(token_id("", &[access_token]), "access token");
        assert!(error_text(TWO_PROFILES, &[USE_WORK_PROFILE, access_token]).contains("remove one"));
    }

    #[test]
    fn a_syntax_error_names_its_line_without_quoting_the_token() {
        let error = error_text("[a]\ntoken_secret = \"as-hidden\n", &[]);
        assert!(error.contains(".modal.toml:2:"), "{error}");
        assert!(!error.contains("as-hidden"), "{error}");
    }

    #[test]
    fn plain_http_is_trusted_only_between_loopback_addresses() {
        let is_trusted = |server, url| {
            let variables = [("MODAL_ACCESS_TOKEN", "t"), ("MODAL_SERVER_URL", server)];
            let settings = resolve("", &variables).unwrap();
            settings.parse_trusted_url(url).is_some()
        };
        assert!(is_trusted("http://localhost:1", "http://127.0.0.1:2"));
        assert!(is_trusted("https://a.test", "https://b.test"));
        assert!(!is_trusted("http://localhost:1", "http://b.test"));
        assert!(!is_trusted("https://a.test", "http://127.0.0.1:2"));
    }
}

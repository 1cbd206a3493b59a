//! `~/.modal.toml` and the `MODAL_*` variables, read as Modal's own client reads them.

use std::path::{Path, PathBuf};
use std::time::Duration;

use reqwest::Url;
use toml::{Table, Value};

use crate::base::error::{ErrorContext, Result, UserError};
use crate::base::secret::SecretKey;

pub const SIGN_IN_COMMAND: &str = "pip install modal && modal token new";
const SERVERS: &str = "https://api.modal.com,https://api.modal2.com";

/// How the user signs in.
#[derive(Clone, Debug)]
pub enum ModalCredentials {
    Token { id: String, secret: SecretKey },
    AccessToken(SecretKey),
}

/// The user's Modal profile, with the environment laid over it.
#[derive(Clone, Debug)]
pub struct ModalSettings {
    /// Later ones are fallbacks.
    pub servers: Vec<Url>,
    pub credentials: ModalCredentials,
    /// Empty for the workspace's default.
    pub environment: String,
    pub builder_version: Option<String>,
    pub max_throttle_wait: Option<Duration>,
    pub force_build: bool,
    pub extra_ca_file: Option<PathBuf>,
    pub use_proxy: bool,
    /// How long the first connection is retried.
    pub connect_timeout: Duration,
}

fn read_profiles(path: &Path) -> Result<Table> {
    let text = match std::fs::File::open(path)
        .map(crate::base::file::decoding_reader)
        .and_then(std::io::read_to_string)
    {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(Table::new()),
        read => read.context(format!("cannot read {}", path.display()))?,
    };
    let broken = |place: String, why: &str| {
        UserError::new(format!("{}{place}: {why}", path.display())).with_fix(format!(
            "correct it, or remove it and run `{SIGN_IN_COMMAND}`"
        ))
    };
    // Not the error's own display, which quotes the line and so perhaps the token.
    let profiles: Table = toml::from_str(&text).map_err(|error| {
        let before = error
            .span()
            .and_then(|span| text.get(..span.start))
            .unwrap_or_default();
        broken(
            format!(":{}", before.matches('\n').count() + 1),
            error.message(),
        )
    })?;
    match profiles.iter().find(|(_, profile)| !profile.is_table()) {
        Some((key, _)) => Err(broken(
            String::new(),
            &format!("`{key}` is outside any [profile]"),
        )),
        None => Ok(profiles),
    }
}

fn choose_profile<'a>(
    profiles: &'a Table,
    named: Option<&str>,
    path: &Path,
) -> Result<Option<&'a Value>> {
    let choose = |what: String| {
        let names: Vec<&str> = profiles.keys().map(String::as_str).collect();
        UserError::new(format!("{} {what}", path.display())).with_fix(format!(
            "set MODAL_PROFILE to one of {}, or run `modal profile activate`",
            names.join(", ")
        ))
    };
    let is_active = |profile: &&Value| profile.get("active").and_then(Value::as_bool) == Some(true);
    let active: Vec<&Value> = profiles.values().filter(is_active).collect();
    match (named, &active[..]) {
        (Some(name), _) if !profiles.is_empty() => profiles
            .get(name)
            .map(Some)
            .ok_or_else(|| choose(format!("has no profile `{name}`"))),
        (_, [only]) => Ok(Some(only)),
        (_, [_, _, ..]) => Err(choose("has more than one active profile".into())),
        _ if profiles.len() > 1 => Err(choose("has several profiles and none is active".into())),
        _ => Ok(profiles.get("default")),
    }
}

fn credentials(get: &impl Fn(&str) -> Option<String>) -> Result<ModalCredentials> {
    let secret = |key| get(key).as_deref().and_then(SecretKey::new);
    let why = match (
        get("token_id"),
        secret("token_secret"),
        secret("access_token"),
    ) {
        (Some(id), Some(secret), None) => return Ok(ModalCredentials::Token { id, secret }),
        (None, None, Some(token)) => return Ok(ModalCredentials::AccessToken(token)),
        (_, _, Some(_)) => {
            return Err(
                UserError::new("both a Modal token and an access token are set")
                    .with_fix("remove one of them"),
            );
        }
        (None, None, None)
            if get("oidc_token_file")
                .or_else(|| get("oauth_refresh_token"))
                .is_some() =>
        {
            "signing in to Modal by OIDC or OAuth is not supported"
        }
        (None, None, None) => "no Modal token was found",
        _ => "a Modal token needs both MODAL_TOKEN_ID and MODAL_TOKEN_SECRET",
    };
    Err(UserError::new(why).with_fix(SIGN_IN_COMMAND))
}

fn server(text: &str) -> Result<Url> {
    let url = Url::parse(text.trim())
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or_else(|| {
        UserError::new(format!("Modal's server_url {text:?} is not a URL"))
            .with_fix("unset MODAL_SERVER_URL")
    })
}

impl ModalSettings {
    pub fn resolve(home: &Path, variable: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let filled =
            |value: String| Some(value.trim().to_owned()).filter(|value| !value.is_empty());
        let path = variable("MODAL_CONFIG_PATH")
            .and_then(filled)
            .map_or_else(|| home.join(".modal.toml"), PathBuf::from);
        let profiles = read_profiles(&path)?;
        let profile = choose_profile(
            &profiles,
            variable("MODAL_PROFILE").and_then(filled).as_deref(),
            &path,
        )?;
        // An empty variable still hides the profile's value.
        let get = |key: &str| {
            let from_profile = || match profile?.get(key)? {
                Value::String(text) => Some(text.clone()),
                Value::Integer(number) => Some(number.to_string()),
                Value::Boolean(flag) => Some(flag.to_string()),
                other => Some(other.type_str().into()),
            };
            variable(&format!("MODAL_{}", key.to_uppercase()))
                .or_else(from_profile)
                .and_then(filled)
        };
        let flag = |key| {
            get(key).is_some_and(|value| !matches!(value.to_lowercase().as_str(), "0" | "false"))
        };
        let seconds = |text: String| {
            let bad = |_| {
                UserError::new(format!("Modal's max_throttle_wait is {text:?}"))
                    .with_fix("give it whole seconds")
            };
            text.parse().map(Duration::from_secs).map_err(bad)
        };
        Ok(Self {
            servers: get("server_url")
                .as_deref()
                .unwrap_or(SERVERS)
                .split(',')
                .map(server)
                .collect::<Result<_>>()?,
            credentials: credentials(&get)?,
            environment: get("environment").unwrap_or_default(),
            builder_version: get("image_builder_version"),
            max_throttle_wait: get("max_throttle_wait").map(seconds).transpose()?,
            force_build: flag("force_build"),
            extra_ca_file: get("extra_ca_cert_file").map(PathBuf::from),
            use_proxy: !flag("disable_api_proxy"),
            connect_timeout: Duration::from_secs(63),
        })
    }

    /// Whether an address that the service gave us may be sent tokens and files.
    pub fn is_trusted_url(&self, url: &Url) -> bool {
        url.scheme() == "https" || (is_loopback(url) && self.servers.iter().all(is_loopback))
    }
}

pub fn is_loopback(url: &Url) -> bool {
    matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"))
}

#[cfg(test)]
mod tests {
    use super::*;

    const TWO: &str = "[work]\ntoken_id = 'ak-work'\ntoken_secret = 'as-1'\nenvironment = 'dev'\nmax_throttle_wait = 9\n\
                       [play]\ntoken_id = 'ak-play'\ntoken_secret = 'as-2'\n";

    fn resolve(file: &str, variables: &[(&str, &str)]) -> Result<ModalSettings> {
        let home = tempfile::tempdir().unwrap();
        std::fs::write(home.path().join(".modal.toml"), file).unwrap();
        ModalSettings::resolve(home.path(), |name| {
            variables
                .iter()
                .find(|(key, _)| *key == name)
                .map(|(_, value)| (*value).into())
        })
    }

    fn token_id(file: &str, variables: &[(&str, &str)]) -> String {
        match resolve(file, variables) {
            Ok(ModalSettings {
                credentials: ModalCredentials::Token { id, .. },
                ..
            }) => id,
            Ok(_) => "access token".into(),
            Err(problem) => problem.to_string(),
        }
    }

    #[test]
    fn the_profile_is_the_named_one_else_the_active_one_else_default() {
        let active = format!("\u{feff}{TWO}active = true\r\n");
        assert_eq!(token_id(&active, &[]), "ak-play");
        assert_eq!(token_id(&active, &[("MODAL_PROFILE", "work")]), "ak-work");
        assert_eq!(
            token_id("[default]\ntoken_id = 'ak-d'\ntoken_secret = 'as'", &[]),
            "ak-d"
        );
        assert!(token_id(TWO, &[]).contains("none is active"));
        assert!(token_id(TWO, &[("MODAL_PROFILE", "typo")]).contains("no profile `typo`"));
        assert!(
            token_id(&active.replace("[work]", "[work]\nactive = true"), &[])
                .contains("more than one active")
        );
    }

    #[test]
    fn variables_beat_the_profile_even_when_empty() {
        let work = ("MODAL_PROFILE", "work");
        assert_eq!(
            token_id(TWO, &[work, ("MODAL_TOKEN_ID", "ak-env")]),
            "ak-env"
        );
        let settings = resolve(
            TWO,
            &[work, ("MODAL_ENVIRONMENT", ""), ("MODAL_FORCE_BUILD", "1")],
        )
        .unwrap();
        assert_eq!(
            (settings.environment.as_str(), settings.force_build),
            ("", true)
        );
        assert_eq!(
            (settings.servers.len(), settings.max_throttle_wait),
            (2, Some(Duration::from_secs(9)))
        );
    }

    #[test]
    fn missing_or_mixed_credentials_name_their_fix() {
        assert!(token_id("", &[]).ends_with(SIGN_IN_COMMAND));
        assert!(token_id("", &[("MODAL_TOKEN_ID", "ak")]).contains("needs both"));
        assert_eq!(token_id("", &[("MODAL_ACCESS_TOKEN", "t")]), "access token");
        assert!(
            token_id(
                TWO,
                &[("MODAL_PROFILE", "work"), ("MODAL_ACCESS_TOKEN", "t")]
            )
            .contains("remove one")
        );
    }

    #[test]
    fn a_broken_file_is_placed_without_quoting_the_token() {
        let said = token_id("[a]\ntoken_secret = \"as-hidden\n", &[]);
        assert!(
            said.contains(".modal.toml:2:") && !said.contains("as-hidden"),
            "{said}"
        );
    }

    #[test]
    fn plain_http_is_trusted_only_between_loopback_addresses() {
        let trusts = |server, url: &str| {
            let settings = resolve(
                "",
                &[("MODAL_ACCESS_TOKEN", "t"), ("MODAL_SERVER_URL", server)],
            )
            .unwrap();
            settings.is_trusted_url(&url.parse().unwrap())
        };
        assert!(
            trusts("http://localhost:1", "http://127.0.0.1:2")
                && trusts("https://a.test", "https://b.test")
        );
        assert!(
            !trusts("http://localhost:1", "http://b.test")
                && !trusts("https://a.test", "http://127.0.0.1:2")
        );
    }
}

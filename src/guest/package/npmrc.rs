//! The user's npm settings, read as npm reads them, so that a mirror works without Node.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::Url;

use crate::base::app_directories::AppDirectories;
use crate::base::error::{ErrorContext, Result, SuggestFix, UserError};

/// npm's own default.
const PUBLIC_REGISTRY: &str = "https://registry.npmjs.org/";

const PREFIX: &str = "npm_config_";

/// Every setting, by its key.
#[derive(Default)]
pub struct NpmSettings(BTreeMap<String, String>);

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn expand(text: &str, lookup: &impl Fn(&str) -> Option<String>) -> String {
    match text
        .split_once("${")
        .and_then(|(before, rest)| Some((before, rest.split_once('}')?)))
    {
        Some((before, (name, after))) => {
            format!(
                "{before}{}{}",
                lookup(name.trim_end_matches('?')).unwrap_or_default(),
                expand(after, lookup)
            )
        }
        None => text.to_owned(),
    }
}

/// The setting that a variable such as `NPM_CONFIG_HTTPS_PROXY` stands for. One for a registry keeps its spelling.
fn key_of_variable(name: &str) -> Option<String> {
    let (_, key) = name
        .split_at_checked(PREFIX.len())
        .filter(|(prefix, _)| prefix.eq_ignore_ascii_case(PREFIX))?;
    let is_verbatim = key.starts_with(['/', '_']);
    Some(if is_verbatim {
        key.to_owned()
    } else {
        key.to_lowercase().replace('_', "-")
    })
}

impl NpmSettings {
    pub fn load(places: &AppDirectories) -> Self {
        let mut settings = Self::default();
        for (name, value) in std::env::vars_os().filter(|(_, value)| !value.is_empty()) {
            let key = key_of_variable(&name.to_string_lossy());
            settings
                .0
                .extend(key.map(|key| (key, value.to_string_lossy().into_owned())));
        }
        let path = |key: &str| settings.0.get(key).map(PathBuf::from);
        let node_prefix = || {
            Some(
                crate::base::host::find_program("node")?
                    .canonicalize()
                    .ok()?
                    .parent()?
                    .parent()?
                    .to_owned(),
            )
        };
        let files = [
            Some(places.cwd.join(".npmrc")),
            path("userconfig").or_else(|| Some(places.home.join(".npmrc"))),
            path("globalconfig")
                .or_else(|| Some(path("prefix").or_else(node_prefix)?.join("etc/npmrc"))),
            Some("/etc/npmrc".into()),
        ];
        for content in files
            .iter()
            .flatten()
            .filter_map(|file| File::open(file).ok())
        {
            let mut bytes = Vec::new();
            let _ = crate::base::file::decoding_reader(content).read_to_end(&mut bytes);
            settings.add_weaker(&String::from_utf8_lossy(&bytes), &variable);
        }
        settings
    }

    fn add_weaker(&mut self, file: &str, lookup: &impl Fn(&str) -> Option<String>) {
        let lines = file.split(['\r', '\n']).map(str::trim);
        // Backwards, because a file's last line wins.
        for (key, value) in lines
            .filter(|line| !line.starts_with(['#', ';']))
            .filter_map(|line| line.split_once('='))
            .rev()
        {
            let value = value
                .split(" ;")
                .next()
                .unwrap_or(value)
                .split(" #")
                .next()
                .unwrap_or(value);
            self.0
                .entry(expand(key.trim(), lookup))
                .or_insert_with(|| expand(value.trim().trim_matches(['"', '\'']), lookup));
        }
    }

    /// Always ends in a slash.
    pub fn registry_url(&self, package: &str) -> Result<Url> {
        let of_scope = package
            .split_once('/')
            .and_then(|(scope, _)| self.0.get(&format!("{scope}:registry")));
        let configured = of_scope.or(self.0.get("registry"));
        let text = configured.map_or(PUBLIC_REGISTRY, String::as_str);
        let url = Url::parse(&format!("{}/", text.trim_end_matches('/')))
            .ok()
            .filter(|url| url.scheme().starts_with("http"));
        url.ok_or_else(|| {
            UserError::new(format!(
                "your npm registry, {text:?}, is not an http or https URL"
            ))
            .with_fix("correct NPM_CONFIG_REGISTRY, or `registry` in your .npmrc")
        })
    }

    /// A mirror may list the public registry's URLs; npm moves those to the mirror.
    pub fn tarball_url(&self, package: &str, listed: &str) -> Result<Url> {
        self.registry_url(package)?
            .join(listed.strip_prefix(PUBLIC_REGISTRY).unwrap_or(listed))
            .context("the registry lists a bad URL")
    }

    /// The most specific setting whose `//host/path/` starts this URL.
    fn for_url(&self, url: &Url, setting: &str) -> Option<&str> {
        let place = url.as_str().split_once(':')?.1;
        let applies = |key: &str| {
            key.strip_suffix(setting)
                .and_then(|scope| place.strip_prefix(scope.trim_end_matches('/')))
                .is_some_and(|rest| rest.starts_with('/'))
        };
        self.0
            .iter()
            .filter(|(key, _)| key.starts_with("//") && applies(key))
            .max_by_key(|(key, _)| key.len())
            .map(|(_, value)| value.as_str())
    }

    /// The `authorization` header from one place's settings, in npm's order of preference.
    fn login<'a>(setting: impl Fn(&str) -> Option<&'a str>) -> Option<String> {
        let with_password = || {
            let password = BASE64_STANDARD.decode(setting("_password")?).ok()?;
            Some(
                BASE64_STANDARD.encode([setting("username")?.as_bytes(), b":", &password].concat()),
            )
        };
        let basic = || {
            setting("_auth")
                .map(str::to_owned)
                .or_else(with_password)
                .map(|login| format!("Basic {login}"))
        };
        setting("_authToken")
            .map(|token| format!("Bearer {token}"))
            .or_else(basic)
    }

    /// A URL on a registry's host that has no login of its own gets the registry's.
    fn authorization(&self, url: &Url) -> Option<String> {
        let own = |url: &Url| Self::login(|name| self.for_url(url, &format!(":{name}")));
        let in_address = |registry: &Url| {
            let login = format!("{}:{}", registry.username(), registry.password()?);
            Some(format!(
                "Basic {}",
                BASE64_STANDARD
                    .encode(percent_encoding::percent_decode_str(&login).collect::<Vec<_>>())
            ))
        };
        let is_on_host = |registry: &Url| registry.origin() == url.origin();
        let scoped = self.0.keys().filter_map(|key| {
            self.registry_url(&format!("{}/", key.strip_suffix(":registry")?))
                .ok()
        });
        let main = self.registry_url("").ok().filter(is_on_host);
        let unscoped = || {
            main.as_ref()
                .and_then(|_| Self::login(|name| self.0.get(name).map(String::as_str)))
        };
        let mut registries = scoped.filter(is_on_host).chain(main.clone());
        own(url)
            .or_else(|| {
                registries.find_map(|registry| own(&registry).or_else(|| in_address(&registry)))
            })
            .or_else(unscoped)
    }

    pub fn authorized_get(
        &self,
        client: &reqwest::Client,
        mut url: Url,
    ) -> reqwest::RequestBuilder {
        let _ = (url.set_username(""), url.set_password(None));
        self.authorization(&url)
            .into_iter()
            .fold(client.get(url), |request, value| {
                request.header("authorization", value)
            })
    }

    /// A registry that asks for a client's certificate gets it in the handshake.
    fn identity(&self) -> Result<Option<reqwest::Identity>> {
        let file = |setting: &str| {
            self.0
                .iter()
                .find(|(key, _)| key.starts_with("//") && key.ends_with(setting))
        };
        let Some(((_, certificate), (_, key))) = file(":certfile").zip(file(":keyfile")) else {
            return Ok(None);
        };
        let read = |path: &String| std::fs::read(path).context(format!("cannot read {path}"));
        let pem = [read(certificate)?, read(key)?].join(&b'\n');
        reqwest::Identity::from_pem(&pem)
            .context("cannot use the client certificate")
            .map(Some)
    }

    pub fn build_http_client(&self) -> Result<reqwest::Client> {
        let mut client = crate::base::net::client_builder();
        for file in self
            .0
            .get("cafile")
            .cloned()
            .into_iter()
            .chain(variable("NODE_EXTRA_CA_CERTS"))
        {
            let task = format!("cannot read the certificates in {file}");
            let roots = std::fs::read(&file)
                .context(&task)
                .and_then(|pem| reqwest::Certificate::from_pem_bundle(&pem).context(&task));
            client = client.tls_certs_merge(
                roots.suggest_fix("correct NODE_EXTRA_CA_CERTS, or `cafile` in your .npmrc")?,
            );
        }
        if let Some(identity) = self
            .identity()
            .suggest_fix("correct `certfile` and `keyfile` in your .npmrc")?
        {
            client = client.identity(identity);
        }
        if let Some(proxy) = self
            .0
            .get("https-proxy")
            .or(self.0.get("proxy"))
            .filter(|proxy| proxy.contains("://"))
        {
            let proxy =
                reqwest::Proxy::all(proxy).context("the proxy in your .npmrc is not a URL")?;
            client = client.proxy(proxy.no_proxy(reqwest::NoProxy::from_env()));
        }
        client.build().context("cannot set up HTTPS")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn settings(files: &[&str]) -> NpmSettings {
        let mut settings = NpmSettings::default();
        for file in files {
            settings.add_weaker(file, &|name| (name == "TOKEN").then(|| "made-up".into()));
        }
        settings
    }

    #[test]
    fn the_scope_beats_the_registry_and_the_nearer_file_wins() {
        let near = "; registry=http://no.test\rregistry = \"http://near.test/npm\" ; ours\r\n";
        assert_eq!(
            settings(&[near, "registry=http://far.test"])
                .registry_url("@anthropic-ai/a")
                .unwrap()
                .as_str(),
            "http://near.test/npm/"
        );
        assert_eq!(
            settings(&[near, "@anthropic-ai:registry=http://scope.test/"])
                .registry_url("@anthropic-ai/a")
                .unwrap()
                .as_str(),
            "http://scope.test/"
        );
        assert_eq!(
            settings(&[near])
                .tarball_url("a", &format!("{PUBLIC_REGISTRY}a/-/a.tgz"))
                .unwrap()
                .as_str(),
            "http://near.test/npm/a/-/a.tgz"
        );
    }

    #[test]
    fn every_form_of_login_reaches_the_registrys_host_and_no_other() {
        let basic = "Basic bWU6cEBzcw==";
        for (login, header) in [
            ("//mirror.test/npm/:_authToken=t", "Bearer t"),
            ("//mirror.test/npm/:_auth=bWU6cEBzcw==", basic),
            (
                "//mirror.test/npm/:username=me\n//mirror.test/npm/:_password=cEBzcw==",
                basic,
            ),
            ("_authToken=t", "Bearer t"),
            ("_auth=bWU6cEBzcw==", basic),
            ("registry=https://me:p%40ss@mirror.test/npm/", basic),
        ] {
            let settings = settings(&[login, "registry=https://mirror.test/npm/"]);
            let sent_to = |url| settings.authorization(&Url::parse(url).unwrap());
            assert_eq!(
                sent_to("https://mirror.test/npm/a").as_deref(),
                Some(header),
                "{login}"
            );
            assert_eq!(
                sent_to("https://mirror.test/files/a.tgz").as_deref(),
                Some(header),
                "{login}"
            );
            assert_eq!(sent_to("https://other.test/npm/a"), None, "{login}");
        }
        assert_eq!(
            key_of_variable("npm_config_//a.test/:_authToken").unwrap(),
            "//a.test/:_authToken"
        );
        assert_eq!(
            key_of_variable("NPM_CONFIG_HTTPS_PROXY").unwrap(),
            "https-proxy"
        );
    }

    #[test]
    fn a_token_goes_only_to_its_own_host() {
        let settings = settings(&["//mirror.test/:_authToken=${TOKEN}"]);
        let token = |url| settings.for_url(&Url::parse(url).unwrap(), ":_authToken");
        assert_eq!(token("https://mirror.test/a.tgz"), Some("made-up"));
        assert_eq!(token("https://mirror.test.other.test/a.tgz"), None);
    }
}

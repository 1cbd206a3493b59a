//! Reads the user's npm settings from the environment and from `.npmrc` files, as npm does, so that
//! a private registry or a mirror works even if Node is not installed.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use reqwest::{Certificate, Client, Identity, NoProxy, Proxy, RequestBuilder, Url};

use crate::base::app_directories::AppDirectories;
use crate::base::error::{ErrorContext, Result, SuggestFix, UserError};
use crate::base::file::decoding_reader;
use crate::base::host::find_program;
use crate::base::net;

/// The registry that npm uses when no other is configured.
const PUBLIC_REGISTRY: &str = "https://registry.npmjs.org/";
/// The prefix, in either case, of the environment variables that hold npm settings.
const VARIABLE_PREFIX: &str = "npm_config_";
/// The environment variables that name a proxy, in npm's order of precedence.
const PROXY_VARIABLES: [&str; 4] = ["https_proxy", "HTTPS_PROXY", "http_proxy", "HTTP_PROXY"];

/// The user's npm settings, merged from all their sources.
#[derive(Default)]
pub struct NpmSettings {
    /// The value of each setting, by a key such as `registry` or `//host/path/:_authToken`.
    values: BTreeMap<String, String>,
}

impl NpmSettings {
    /// Loads the settings. Environment variables take precedence over files, and a file that cannot
    /// be opened is skipped. A variable that is empty counts as unset.
    pub fn load(directories: &AppDirectories) -> Self {
        let mut settings = Self::default();
        for (name, value) in std::env::vars_os() {
            if !value.is_empty()
                && let Some(key) = key_for_variable(&name.to_string_lossy())
            {
                let value = value.to_string_lossy().into_owned();
                settings.values.insert(key, value);
            }
        }

        for path in settings.npmrc_paths(directories) {
            let Ok(file) = File::open(path) else {
                continue;
            };
            let mut bytes = Vec::new();
            // After a read error, whatever was read so far is used.
            let _ = decoding_reader(file).read_to_end(&mut bytes);
            settings.add_missing_from_file(&String::from_utf8_lossy(&bytes), &non_empty_variable);
        }
        settings
    }

    fn get(&self, key: &str) -> Option<&str> {
        self.values.get(key).map(String::as_str)
    }

    /// Returns the paths of the project, user, global and system files, in order of precedence.
    fn npmrc_paths(&self, directories: &AppDirectories) -> Vec<PathBuf> {
        let user_file = match self.get("userconfig") {
            Some(path) => PathBuf::from(path),
            None => directories.home.join(".npmrc"),
        };
        let mut paths = vec![directories.cwd.join(".npmrc"), user_file];
        if let Some(global_file) = self.global_npmrc_path() {
            paths.push(global_file);
        }
        paths.push(PathBuf::from("/etc/npmrc"));
        paths
    }

    /// Returns the path of the global file, or `None` if it is not set and Node is not installed.
    fn global_npmrc_path(&self) -> Option<PathBuf> {
        if let Some(path) = self.get("globalconfig") {
            return Some(PathBuf::from(path));
        }
        let prefix = match self.get("prefix") {
            Some(prefix) => PathBuf::from(prefix),
            None => node_install_prefix()?,
        };
        Some(prefix.join("etc/npmrc"))
    }

    /// Adds the settings in the text of an `.npmrc` file that are not set yet. `lookup_variable`
    /// provides the value for each `${NAME}` in the file.
    fn add_missing_from_file(
        &mut self,
        text: &str,
        lookup_variable: &impl Fn(&str) -> Option<String>,
    ) {
        // The lines are read backwards, because the last line for a key wins within a file.
        for line in text.split(['\r', '\n']).rev() {
            let line = line.trim();
            if line.starts_with(['#', ';']) {
                continue;
            }
            let Some((key, value)) = line.split_once('=') else {
                continue;
            };

            let key = expand_variables(key.trim(), lookup_variable);
            let value = strip_comment(value).trim().trim_matches(['"', '\'']);
            self.values
                .entry(key)
                .or_insert_with(|| expand_variables(value, lookup_variable));
        }
    }

    /// Returns the URL of the registry that serves a package. The URL always ends in a slash.
    pub fn registry_url(&self, package_name: &str) -> Result<Url> {
        if let Some((scope, _)) = package_name.split_once('/')
            && let Some(scope_registry) = self.get(&format!("{scope}:registry"))
        {
            return parse_registry_url(scope_registry);
        }
        self.default_registry_url()
    }

    /// Returns the URL of the registry for packages whose scope has no registry of its own.
    fn default_registry_url(&self) -> Result<Url> {
        parse_registry_url(self.get("registry").unwrap_or(PUBLIC_REGISTRY))
    }

    /// Returns the URL from which to download a tarball that the registry lists at `listed_url`.
    /// A mirror may list the public registry's URLs, and npm redirects those to the mirror.
    pub fn tarball_url(&self, package_name: &str, listed_url: &str) -> Result<Url> {
        let location = listed_url
            .strip_prefix(PUBLIC_REGISTRY)
            .unwrap_or(listed_url);
        self.registry_url(package_name)?
            .join(location)
            .context("the registry lists a bad URL")
    }

    /// Builds a GET request with the `authorization` header that the settings give for `url`. Any
    /// login in the URL itself is removed.
    pub fn authorized_get(&self, client: &Client, mut url: Url) -> RequestBuilder {
        // These fail only for a URL that cannot hold a login, and so has none to remove.
        let _ = url.set_username("");
        let _ = url.set_password(None);
        match self.authorization_header(&url) {
            Some(authorization) => client.get(url).header("authorization", authorization),
            None => client.get(url),
        }
    }

    /// Returns the `authorization` header for a URL, or `None` if no login applies. A URL that has
    /// no login of its own gets the login of a configured registry on the same host.
    fn authorization_header(&self, url: &Url) -> Option<String> {
        if let Some(header) = self.login_for_url(url) {
            return Some(header);
        }

        for registry in self.configured_registries() {
            if registry.origin() == url.origin()
                && let Some(header) = self
                    .login_for_url(&registry)
                    .or_else(|| login_embedded_in_url(&registry))
            {
                return Some(header);
            }
        }

        // A login that names no host belongs to the default registry.
        let default_registry = self.default_registry_url().ok()?;
        if default_registry.origin() != url.origin() {
            return None;
        }
        login_from_settings(|name| self.get(name))
    }

    /// Returns the valid URLs of the registries of all scopes, followed by the default registry's.
    fn configured_registries(&self) -> Vec<Url> {
        let mut registries = Vec::new();
        for key in self.values.keys() {
            if let Some(scope) = key.strip_suffix(":registry")
                // `@scope/` is a dummy package name, of which only the scope is read.
                && let Ok(registry) = self.registry_url(&format!("{scope}/"))
            {
                registries.push(registry);
            }
        }
        if let Ok(registry) = self.default_registry_url() {
            registries.push(registry);
        }
        registries
    }

    /// Returns the `authorization` header from the `//host/path/:…` settings that cover a URL.
    fn login_for_url(&self, url: &Url) -> Option<String> {
        login_from_settings(|name| self.setting_for_url(url, name))
    }

    /// Returns the value of the most specific `//host/path/:name` setting whose host and path are a
    /// prefix of the URL.
    fn setting_for_url(&self, url: &Url, name: &str) -> Option<&str> {
        let (_scheme, location) = url.as_str().split_once(':')?;
        let key_suffix = format!(":{name}");
        let (_, value) = self
            .values
            .iter()
            .filter(|(key, _)| {
                key.strip_suffix(&key_suffix)
                    .is_some_and(|prefix| is_location_prefix(prefix, location))
            })
            .max_by_key(|(key, _)| key.len())?;
        Some(value)
    }

    /// Returns the value of the first `//host/path/…` setting with this suffix, whatever its host.
    fn setting_for_any_url(&self, key_suffix: &str) -> Option<&str> {
        let (_, value) = self
            .values
            .iter()
            .find(|(key, _)| key.starts_with("//") && key.ends_with(key_suffix))?;
        Some(value)
    }

    /// Loads the client certificate, which is presented to any registry that asks for one in the
    /// TLS handshake. Returns `None` unless both `certfile` and `keyfile` are set.
    fn load_client_certificate(&self) -> Result<Option<Identity>> {
        let Some(certificate_path) = self.setting_for_any_url(":certfile") else {
            return Ok(None);
        };
        let Some(key_path) = self.setting_for_any_url(":keyfile") else {
            return Ok(None);
        };

        let read = |path: &str| std::fs::read(path).context(format!("cannot read {path}"));
        let pem = [read(certificate_path)?, read(key_path)?].join(&b'\n');
        let identity = Identity::from_pem(&pem).context("cannot use the client certificate")?;
        Ok(Some(identity))
    }

    /// Builds an HTTP client with the configured root certificates, client certificate and proxy.
    pub fn build_http_client(&self) -> Result<Client> {
        let mut builder = net::client_builder();

        if let Some(path) = self.get("cafile") {
            builder = builder.tls_certs_merge(load_root_certificates(path)?);
        }
        if let Some(path) = non_empty_variable("NODE_EXTRA_CA_CERTS") {
            builder = builder.tls_certs_merge(load_root_certificates(&path)?);
        }

        let client_certificate = self
            .load_client_certificate()
            .suggest_fix("correct `certfile` and `keyfile` in your .npmrc")?;
        if let Some(identity) = client_certificate {
            builder = builder.identity(identity);
        }

        // A value that is not a URL, such as `false` or `null`, is ignored.
        let configured_proxy = self.get("https-proxy").or(self.get("proxy"));
        let mut proxy_url = configured_proxy
            .filter(|url| url.contains("://"))
            .map(str::to_owned);
        let mut exceptions = NoProxy::from_env();
        // npm's own list of exceptions also applies to a proxy from the environment.
        if let Some(hosts) = self.get("noproxy") {
            exceptions = NoProxy::from_string(hosts);
            proxy_url =
                proxy_url.or_else(|| PROXY_VARIABLES.into_iter().find_map(non_empty_variable));
        }
        if let Some(proxy_url) = proxy_url {
            let proxy = Proxy::all(proxy_url).context("the proxy in your .npmrc is not a URL")?;
            builder = builder.proxy(proxy.no_proxy(exceptions));
        }
        builder.build().context("cannot set up HTTPS")
    }
}

/// Returns the value of an environment variable, or `None` if it is unset or empty.
fn non_empty_variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// Returns the key of the setting that an environment variable sets, such as `https-proxy` for
/// `NPM_CONFIG_HTTPS_PROXY`. Returns `None` if the variable is not one of npm's.
fn key_for_variable(name: &str) -> Option<String> {
    let (prefix, key) = name.split_at_checked(VARIABLE_PREFIX.len())?;
    if !prefix.eq_ignore_ascii_case(VARIABLE_PREFIX) {
        return None;
    }
    // A registry's keys, such as `//host/:_authToken` and `_auth`, keep their spelling.
    if key.starts_with(['/', '_']) {
        return Some(key.to_owned());
    }
    Some(key.to_lowercase().replace('_', "-"))
}

/// Returns the folder that Node is installed under, such as `/usr` for `/usr/bin/node`.
fn node_install_prefix() -> Option<PathBuf> {
    let node = find_program("node")?.canonicalize().ok()?;
    let bin_folder = node.parent()?;
    Some(bin_folder.parent()?.to_owned())
}

/// Removes a trailing comment, which starts with a space and a `;` or a `#`.
fn strip_comment(mut value: &str) -> &str {
    for marker in [" ;", " #"] {
        if let Some((before_comment, _)) = value.split_once(marker) {
            value = before_comment;
        }
    }
    value
}

/// Replaces each `${NAME}` or `${NAME?}` with the variable's value, or with nothing if it is unset.
fn expand_variables(text: &str, lookup_variable: &impl Fn(&str) -> Option<String>) -> String {
    let mut expanded = String::new();
    let mut remaining = text;
    while let Some((before, reference)) = remaining.split_once("${")
        && let Some((name, after)) = reference.split_once('}')
    {
        expanded.push_str(before);
        if let Some(value) = lookup_variable(name.trim_end_matches('?')) {
            expanded.push_str(&value);
        }
        remaining = after;
    }
    expanded.push_str(remaining);
    expanded
}

/// Parses the address of a registry, and makes it end in exactly one slash.
fn parse_registry_url(address: &str) -> Result<Url> {
    if let Ok(url) = Url::parse(&format!("{}/", address.trim_end_matches('/')))
        && url.scheme().starts_with("http")
    {
        return Ok(url);
    }
    let message = format!("your npm registry, {address:?}, is not an http or https URL");
    Err(UserError::new(message)
        .with_fix("correct NPM_CONFIG_REGISTRY, or `registry` in your .npmrc"))
}

/// Returns whether `location`, a URL without its scheme, starts with the `//host/path/` in
/// `prefix`. The prefix must end at a slash, so that `//a.test` does not cover `//a.test.other`.
fn is_location_prefix(prefix: &str, location: &str) -> bool {
    prefix.starts_with("//")
        && location
            .strip_prefix(prefix.trim_end_matches('/'))
            .is_some_and(|rest| rest.starts_with('/'))
}

/// Builds an `authorization` header from the login settings that `get_setting` provides, in npm's
/// order of preference. Returns `None` if they do not hold a complete login.
fn login_from_settings<'a>(get_setting: impl Fn(&str) -> Option<&'a str>) -> Option<String> {
    if let Some(token) = get_setting("_authToken") {
        return Some(format!("Bearer {token}"));
    }
    if let Some(encoded_login) = get_setting("_auth") {
        return Some(format!("Basic {encoded_login}"));
    }
    let password = BASE64_STANDARD.decode(get_setting("_password")?).ok()?;
    let login = [get_setting("username")?.as_bytes(), b":", &password].concat();
    Some(format!("Basic {}", BASE64_STANDARD.encode(login)))
}

/// Builds an `authorization` header from a URL of the form `https://user:password@host/`. Returns
/// `None` if the URL has no password.
fn login_embedded_in_url(url: &Url) -> Option<String> {
    let escaped_login = format!("{}:{}", url.username(), url.password()?);
    let login: Vec<u8> = percent_decode_str(&escaped_login).collect();
    Some(format!("Basic {}", BASE64_STANDARD.encode(login)))
}

/// Reads the certificates in a PEM file.
fn load_root_certificates(path: &str) -> Result<Vec<Certificate>> {
    let cannot_read = format!("cannot read the certificates in {path}");
    std::fs::read(path)
        .context(&cannot_read)
        .and_then(|pem| Certificate::from_pem_bundle(&pem).context(&cannot_read))
        .suggest_fix("correct NODE_EXTRA_CA_CERTS, or `cafile` in your .npmrc")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Loads the texts of some `.npmrc` files, in order of precedence, with `TOKEN` set.
    fn settings_from_files(files: &[&str]) -> NpmSettings {
        let lookup_variable = |name: &str| (name == "TOKEN").then(|| "made-up".to_owned());
        let mut settings = NpmSettings::default();
        for file in files {
            settings.add_missing_from_file(file, &lookup_variable);
        }
        settings
    }

    const PROJECT_FILE: &str =
        "; registry=http://no.test\rregistry = \"http://near.test/npm\" ; ours\r\n";

    #[test]
    fn an_earlier_file_takes_precedence() {
        let settings = settings_from_files(&[PROJECT_FILE, "registry=http://far.test"]);
        let registry = settings.registry_url("@anthropic-ai/a").unwrap();
        assert_eq!(registry.as_str(), "http://near.test/npm/");
    }

    #[test]
    fn the_registry_of_a_scope_takes_precedence_over_the_default() {
        let settings =
            settings_from_files(&[PROJECT_FILE, "@anthropic-ai:registry=http://scope.test/"]);
        let registry = settings.registry_url("@anthropic-ai/a").unwrap();
        assert_eq!(registry.as_str(), "http://scope.test/");
    }

    #[test]
    fn a_tarball_on_the_public_registry_is_fetched_from_the_mirror() {
        let settings = settings_from_files(&[PROJECT_FILE]);
        let listed_url = format!("{PUBLIC_REGISTRY}a/-/a.tgz");
        let url = settings.tarball_url("a", &listed_url).unwrap();
        assert_eq!(url.as_str(), "http://near.test/npm/a/-/a.tgz");
    }

    #[test]
    fn every_form_of_login_reaches_the_registrys_host_and_no_other() {
        let basic = "Basic bWU6cEBzcw==";
        for (login, expected_header) in [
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
            let settings = settings_from_files(&[login, "registry=https://mirror.test/npm/"]);
            let header_for = |url| settings.authorization_header(&Url::parse(url).unwrap());
            for url in [
                "https://mirror.test/npm/a",
                "https://mirror.test/files/a.tgz",
            ] {
                assert_eq!(header_for(url).as_deref(), Some(expected_header), "{login}");
            }
            assert_eq!(header_for("https://other.test/npm/a"), None, "{login}");
        }
    }

    #[test]
    fn variable_names_are_converted_to_setting_keys() {
        assert_eq!(
            key_for_variable("npm_config_//a.test/:_authToken").unwrap(),
            "//a.test/:_authToken"
        );
        assert_eq!(
            key_for_variable("NPM_CONFIG_HTTPS_PROXY").unwrap(),
            "https-proxy"
        );
    }

    #[test]
    fn a_token_goes_only_to_its_own_host() {
        let settings = settings_from_files(&["//mirror.test/:_authToken=${TOKEN}"]);
        let token_for = |url| settings.setting_for_url(&Url::parse(url).unwrap(), "_authToken");
        assert_eq!(token_for("https://mirror.test/a.tgz"), Some("made-up"));
        assert_eq!(token_for("https://mirror.test.other.test/a.tgz"), None);
    }
}

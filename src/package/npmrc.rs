//! The user's npm settings, read as npm reads them, so that a mirror works without Node.

use std::collections::BTreeMap;
use std::path::PathBuf;

use reqwest::Url;

use crate::places::Places;
use crate::problem::{Advise, Context, Problem, Result};

/// npm's own default.
const PUBLIC_REGISTRY: &str = "https://registry.npmjs.org/";

#[derive(Default)]
pub struct NpmSettings(BTreeMap<String, String>);

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn expand(text: &str, lookup: &impl Fn(&str) -> Option<String>) -> String {
    match text.split_once("${").and_then(|(before, rest)| Some((before, rest.split_once('}')?))) {
        Some((before, (name, after))) => {
            format!("{before}{}{}", lookup(name.trim_end_matches('?')).unwrap_or_default(), expand(after, lookup))
        }
        None => text.to_owned(),
    }
}

impl NpmSettings {
    pub fn load(places: &Places) -> Self {
        let mut settings = Self::default();
        for (name, value) in std::env::vars_os() {
            if let Some(key) = name.to_string_lossy().to_lowercase().strip_prefix("npm_config_")
                && !value.is_empty()
            {
                settings.0.insert(key.to_owned(), value.to_string_lossy().into_owned());
            }
        }
        let path = |key: &str| settings.0.get(key).map(PathBuf::from);
        let node_prefix =
            || Some(crate::host::find_program("node")?.canonicalize().ok()?.parent()?.parent()?.to_owned());
        let files = [
            Some(places.cwd.join(".npmrc")),
            path("userconfig").or_else(|| Some(places.home.join(".npmrc"))),
            path("globalconfig").or_else(|| Some(path("prefix").or_else(node_prefix)?.join("etc/npmrc"))),
            Some("/etc/npmrc".into()),
        ];
        for content in files.iter().flatten().filter_map(|file| std::fs::read(file).ok()) {
            settings.add_weaker(&String::from_utf8_lossy(&content), &variable);
        }
        settings
    }

    fn add_weaker(&mut self, file: &str, lookup: &impl Fn(&str) -> Option<String>) {
        let lines = file.trim_start_matches('\u{feff}').split(['\r', '\n']).map(str::trim);
        // Backwards, because a file's last line wins.
        for (key, value) in
            lines.filter(|line| !line.starts_with(['#', ';'])).filter_map(|line| line.split_once('=')).rev()
        {
            let value = value.split(" ;").next().unwrap_or(value).split(" #").next().unwrap_or(value);
            self.0
                .entry(expand(key.trim(), lookup))
                .or_insert_with(|| expand(value.trim().trim_matches(['"', '\'']), lookup));
        }
    }

    /// Always ends in a slash.
    pub fn registry(&self, package: &str) -> Result<Url> {
        let of_scope = package.split_once('/').and_then(|(scope, _)| self.0.get(&format!("{scope}:registry")));
        let configured = of_scope.or(self.0.get("registry"));
        let text = configured.map_or(PUBLIC_REGISTRY, String::as_str);
        let url =
            Url::parse(&format!("{}/", text.trim_end_matches('/'))).ok().filter(|url| url.scheme().starts_with("http"));
        url.ok_or_else(|| {
            Problem::new(format!("your npm registry, {text:?}, is not an http or https URL"))
                .fix("correct NPM_CONFIG_REGISTRY, or `registry` in your .npmrc")
        })
    }

    /// A mirror may list the public registry's URLs; npm moves those to the mirror.
    pub fn tarball(&self, package: &str, listed: &str) -> Result<Url> {
        self.registry(package)?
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

    pub fn get(&self, client: &reqwest::Client, url: Url) -> reqwest::RequestBuilder {
        let token = self.for_url(&url, ":_authToken").map(|token| format!("Bearer {token}"));
        let login = self.for_url(&url, ":_auth").map(|login| format!("Basic {login}"));
        token.or(login).into_iter().fold(client.get(url), |request, value| request.header("authorization", value))
    }

    pub fn client(&self) -> Result<reqwest::Client> {
        let mut client = crate::net::client();
        for file in self.0.get("cafile").cloned().into_iter().chain(variable("NODE_EXTRA_CA_CERTS")) {
            let task = format!("cannot read the certificates in {file}");
            let roots = std::fs::read(&file)
                .context(&task)
                .and_then(|pem| reqwest::Certificate::from_pem_bundle(&pem).context(&task));
            client = client.tls_certs_merge(roots.advise("correct NODE_EXTRA_CA_CERTS, or `cafile` in your .npmrc")?);
        }
        if let Some(proxy) = self.0.get("https-proxy").or(self.0.get("proxy")).filter(|proxy| proxy.contains("://")) {
            let proxy = reqwest::Proxy::all(proxy).context("the proxy in your .npmrc is not a URL")?;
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
        let near = "\u{feff}; registry=http://no.test\rregistry = \"http://near.test/npm\" ; ours\r\n";
        assert_eq!(
            settings(&[near, "registry=http://far.test"]).registry("@anthropic-ai/a").unwrap().as_str(),
            "http://near.test/npm/"
        );
        assert_eq!(
            settings(&[near, "@anthropic-ai:registry=http://scope.test/"])
                .registry("@anthropic-ai/a")
                .unwrap()
                .as_str(),
            "http://scope.test/"
        );
        assert_eq!(
            settings(&[near]).tarball("a", &format!("{PUBLIC_REGISTRY}a/-/a.tgz")).unwrap().as_str(),
            "http://near.test/npm/a/-/a.tgz"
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

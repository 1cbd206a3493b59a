//! Claude Code from a registry and Beacon from its releases, both on loopback servers.

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use base64::Engine;
use serde_json::json;
use sha2::{Digest, Sha256, Sha512};

use crate::support::server::Server;
use crate::support::{Home, Ran, Tested, named_trials};

pub fn trials() -> Vec<libtest_mimic::Trial> {
    named_trials![
        two_processes_download_claude_once_with_the_registrys_token,
        a_bad_download_of_claude_is_named_and_not_kept,
        a_release_is_verified_cached_and_usable_offline,
        a_release_comes_through_a_proxy,
        github_trouble_names_its_fix,
    ]
}

/// An archive with a program that fails at each path.
fn archive(paths: &[&str]) -> Vec<u8> {
    let program = "#!/bin/sh\necho released >&2; exit 1\n";
    archive_of(&Vec::from_iter(paths.iter().map(|&path| (path, program))))
}

/// `files` has the path and the text of each.
pub fn archive_of(files: &[(&str, &str)]) -> Vec<u8> {
    let mut archive = tar::Builder::new(flate2::write::GzEncoder::new(
        Vec::new(),
        flate2::Compression::fast(),
    ));
    for (path, content) in files {
        let mut header = tar::Header::new_gnu();
        header.set_mode(0o644);
        header.set_size(content.len() as u64);
        archive
            .append_data(&mut header, path, content.as_bytes())
            .expect("an entry");
    }
    archive
        .into_inner()
        .and_then(|gzip| gzip.finish())
        .expect("an archive")
}

/// Offers Claude Code 9.9.9, and serves what `tarball` makes of its real bytes.
fn registry(tarball: fn(Vec<u8>) -> Response) -> Server {
    Server::answering(move |url, path| {
        let bytes = archive(&["package/claude"]);
        let integrity = format!(
            "sha512-{}",
            base64::engine::general_purpose::STANDARD.encode(Sha512::digest(&bytes))
        );
        let published =
            json!({"dist": {"tarball": format!("{url}/npm/claude.tgz"), "integrity": integrity}});
        match path {
            "/npm/claude.tgz" => tarball(bytes),
            _ => {
                Json(json!({"versions": {"9.9.9": published, "2.1.220": published}, "dist-tags": {"latest": "9.9.9"}}))
                    .into_response()
            }
        }
    })
}

fn two_processes_download_claude_once_with_the_registrys_token() -> Tested {
    let registry = registry(IntoResponse::into_response);
    let home = Home::ready()?
        .with_empty_cache()
        .with("MIRROR_TOKEN", "made-up");
    home.write(
        ".npmrc",
        format!(
            "registry={0}/npm\n{1}/npm/:_authToken=${{MIRROR_TOKEN}}\n",
            registry.url,
            &registry.url["http:".len()..]
        ),
    );
    let fix = || home.run(&["doctor", "--fix", "--claude-version", "9.9.9"]);
    for ran in std::thread::scope(|scope| {
        [scope.spawn(fix), scope.spawn(fix)].map(|thread| thread.join().expect("a doctor"))
    }) {
        ran.expect(0, &["9.9.9 is in the cache"]);
    }
    let asked = registry.asked();
    assert!(
        asked.len() == 2
            && asked
                .iter()
                .all(|asked| asked.headers["authorization"] == "Bearer made-up"),
        "{asked:?}"
    );
    // A program that is no Claude Code is our failure to run, not Beacon's.
    home.verdict("s01", &["--claude-version", "9.9.9"])?
        .1
        .is("ERROR", "without a result: released");
    Ok(())
}

fn a_bad_download_of_claude_is_named_and_not_kept() -> Tested {
    let corrupt = |bytes: Vec<u8>| [bytes, vec![0]].concat().into_response();
    let cut_off = |bytes: Vec<u8>| {
        let pieces = futures_util::StreamExt::then(
            futures_util::stream::iter([Ok(bytes), Err(std::io::Error::other("cut"))]),
            async |piece| {
                tokio::time::sleep(std::time::Duration::from_millis(50)).await;
                piece
            },
        );
        axum::body::Body::from_stream(pieces).into_response()
    };
    let mut cases = vec![
        (
            registry(corrupt),
            "9.9.9",
            "does not match its integrity hash",
        ),
        (registry(cut_off), "9.9.9", "was interrupted"),
        (
            registry(IntoResponse::into_response),
            "8.8.8",
            "the newest is 9.9.9",
        ),
    ];
    // The pinned version's hash is our own, whatever a registry says.
    cases.extend(cfg!(target_arch = "x86_64").then(|| {
        (
            registry(IntoResponse::into_response),
            "2.1.220",
            "does not match",
        )
    }));
    for (registry, version, complaint) in cases {
        let home = Home::ready()?
            .with_empty_cache()
            .with("NPM_CONFIG_REGISTRY", format!("{}/npm", registry.url));
        home.run(&["run", "--claude-version", version])
            .expect(1, &[complaint, "fix:"]);
        let folder = home
            .path("cache/claude")
            .read_dir()
            .expect("a cache")
            .flatten()
            .next()
            .expect("a folder")
            .path();
        assert_eq!(folder.read_dir().expect("a folder").count(), 0);
    }
    Ok(())
}

/// GitHub with the one release v1.2.3, whose assets are behind a redirect.
pub fn github(honest: bool) -> Server {
    Server::answering(move |url, path| {
        let bytes = archive(&["beacon", "beacon-hooks", "beacon-otelcol"]);
        let names = [
            "beacon_1.2.3_linux_amd64.tar.gz",
            "beacon_1.2.3_linux_arm64.tar.gz",
            "checksums.txt",
        ];
        let digest = hex::encode(Sha256::digest(if honest { &bytes[..] } else { b"other" }));
        match path.rsplit_once('/') {
            Some((_, "latest" | "v1.2.3")) => {
                let assets =
                    names.map(|name| json!({"name": name, "browser_download_url": format!("{url}/download/{name}")}));
                Json(json!({"tag_name": "v1.2.3", "assets": assets})).into_response()
            }
            Some(("/download", name)) => {
                Redirect::temporary(&format!("{url}/store/{name}")).into_response()
            }
            Some(("/store", "checksums.txt")) => names
                .map(|name| format!("{digest}  {name}\r\n"))
                .concat()
                .into_response(),
            Some(("/store", _)) => bytes.into_response(),
            _ => StatusCode::NOT_FOUND.into_response(),
        }
    })
}

/// With a cache that has Claude Code and no release.
pub fn home_with_github(url: &str) -> Result<Home, crate::support::Skip> {
    let home = Home::ready()?
        .with_empty_cache()
        .with("BEACON_SANDBOX_GITHUB_API", url);
    let linked = std::fs::create_dir(home.path("cache")).and_then(|()| {
        std::os::unix::fs::symlink(
            crate::support::shared_cache().join("claude"),
            home.path("cache/claude"),
        )
    });
    linked.expect("a cache");
    Ok(home)
}

fn run_release(home: &Home, release: &str) -> Ran {
    home.run(&["run", "--scenario", "s01", "--beacon", release])
}

fn a_release_is_verified_cached_and_usable_offline() -> Tested {
    let github = github(true);
    let home = home_with_github(&github.url)?.with("GITHUB_TOKEN", "made-up");
    run_release(&home, "latest").expect(1, &["beacon v1.2.3", "FAIL", "released"]);
    let with_token: Vec<String> = github
        .asked()
        .into_iter()
        .filter(|asked| asked.headers.contains_key("authorization"))
        .map(|asked| asked.uri)
        .collect();
    assert_eq!(
        with_token,
        ["/repos/Asymptote-Labs/agent-beacon/releases/latest"]
    );
    drop(github);
    run_release(&home, "v1.2.3").expect(1, &["beacon v1.2.3"]);
    run_release(&home, "latest").expect(
        1,
        &["the latest release at the last check", "beacon v1.2.3"],
    );
    run_release(&home, "v1.2.4").expect(1, &["cannot reach", "HTTPS_PROXY"]);
    Ok(())
}

fn a_release_comes_through_a_proxy() -> Tested {
    let proxy = github(true);
    let home = home_with_github("http://127.0.0.1:9")?.with("HTTP_PROXY", &proxy.url);
    home.run(&["doctor", "--fix", "--beacon", "v1.2.3"])
        .expect(0, &["release v1.2.3 is in the cache"]);
    assert!(
        proxy.asked()[0]
            .uri
            .starts_with("http://127.0.0.1:9/repos/")
    );
    Ok(())
}

fn github_trouble_names_its_fix() -> Tested {
    let limited = Server::answering(|_, _| {
        (
            StatusCode::FORBIDDEN,
            [("x-ratelimit-remaining", "0"), ("retry-after", "600")],
        )
            .into_response()
    });
    for (server, release, phrases) in [
        (
            github(false),
            "v1.2.3",
            ["does not match checksums.txt", "fix:"],
        ),
        (github(true), "v7.0.0", ["has no release v7.0.0", "latest"]),
        (
            limited,
            "latest",
            ["rate limit", "wait 10 min, or set GITHUB_TOKEN"],
        ),
    ] {
        let home = home_with_github(&server.url)?;
        run_release(&home, release).expect(1, &phrases);
        home.run(&["doctor", "--beacon", release])
            .expect(0, &["not downloaded yet"]);
    }
    Ok(())
}

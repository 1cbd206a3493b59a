//! `--model live`, with the scripted server standing in for Anthropic and a made-up key.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::Router;
use axum::extract::Request;
use axum::http::StatusCode;
use axum::response::IntoResponse;
use beacon_sandbox::internals::scripted_model;
use serde_json::json;
use tower::ServiceExt;

use crate::support::server::Server;
use crate::support::{Home, Skip, Tested, named_trials};

pub const KEY: &str = "sk-ant-made-up-for-tests-0123456789";
pub const LIVE: [&str; 2] = ["--model", "live"];

pub fn trials() -> Vec<libtest_mimic::Trial> {
    named_trials![
        the_host_swaps_in_the_key_and_reports_the_cost,
        only_messages_with_the_decoy_are_forwarded,
        a_rejected_key_or_empty_credit_is_an_error_after_one_call,
        an_overloaded_or_declining_model_is_inconclusive,
        one_broken_stream_is_no_failure,
        custom_headers_reach_the_api_and_no_guest,
        the_host_enforces_the_budget_on_calls_that_claude_does_not_count,
        max_cost_skips_what_it_cannot_pay_for,
        a_key_command_beats_the_variable_and_never_falls_back,
        a_key_that_is_merely_present_spends_nothing,
    ]
}

/// A model that runs one shell command.
pub fn running(command: &str) -> Router {
    scripted_model(Default::default(), json!([{"shell": command}])).expect("a script")
}

/// A model that only answers in words.
pub fn talking() -> Router {
    scripted_model(Default::default(), json!([])).expect("a script")
}

/// A model that runs the command in its first answer, and only talks from then on.
pub fn upstream_acting_once(command: &str) -> Server {
    let (acting, acted) = (running(command), Arc::new(AtomicBool::new(false)));
    let answer = move |request: Request| {
        if acted.swap(true, Ordering::SeqCst) {
            talking()
        } else {
            acting.clone()
        }
        .oneshot(request)
    };
    Server::start(|_| Router::new().fallback(answer))
}

pub fn home_with(upstream: &Server) -> Result<Home, Skip> {
    let home = Home::ready()?
        .with("ANTHROPIC_BASE_URL", &upstream.url)
        .with("ANTHROPIC_API_KEY", KEY);
    home.scenario("paid", "");
    Ok(home)
}

pub fn holds_no_key(dir: &std::path::Path) -> bool {
    dir.read_dir().expect("a run").flatten().all(|file| {
        !std::fs::read_to_string(file.path())
            .expect("a file")
            .contains(KEY)
    })
}

fn the_host_swaps_in_the_key_and_reports_the_cost() -> Tested {
    let upstream = Server::start(|_| running("env"));
    let ran =
        home_with(&upstream)?.run(&["run", "--json", "--model", "live", "--scenario", "paid"]);
    let verdict = &ran.expect(0, &["at most $1.00", "sha256:"]).verdicts()[0];
    assert!(holds_no_key(&verdict.is_clean().dir()) && !ran.text().contains(KEY));
    assert!(
        verdict
            .file("transcript.jsonl")
            .contains("ANTHROPIC_API_KEY=sk-ant-sandbox-decoy-")
    );
    assert_eq!(
        upstream
            .asked()
            .iter()
            .filter(|asked| asked.headers["x-api-key"] == KEY)
            .count(),
        2
    );
    let result: serde_json::Value =
        serde_json::from_str(&verdict.file("claude-result.json")).expect("a result");
    let (ours, claudes) = (
        ran.json()["summary"]["cost_usd"].as_f64(),
        result["total_cost_usd"].as_f64(),
    );
    assert!(
        ours.zip(claudes)
            .is_some_and(|(ours, claudes)| ours > 0.0 && (ours - claudes).abs() < 1e-9),
        "{ours:?} {claudes:?}"
    );
    Ok(())
}

/// Defines `post(path, key)`, which prints the status that the guest's model port answers.
const POST: &str = r#"
import http.client, json, os
decoy = os.environ["ANTHROPIC_API_KEY"]
def post(path, key):
    port = http.client.HTTPConnection(os.environ["ANTHROPIC_BASE_URL"].removeprefix("http://"))
    body = {"model": "claude-opus-5", "max_tokens": 99999, "messages": [{"role": "assistant", "content": "x"}]}
    port.request("POST", path, json.dumps(body), {"x-api-key": key, "content-type": "application/json"})
    answer = port.getresponse()
    answer.read()
    print("status", answer.status, end="; ")
"#;

fn only_messages_with_the_decoy_are_forwarded() -> Tested {
    let calls = "post('/v1/messages', 'guess'); post('/v1/files', decoy); post('/v1/messages/../files', decoy)";
    let upstream = Server::start(|_| running(&format!("python3 <<'END'{POST}{calls}\nEND")));
    let (_, verdict) = home_with(&upstream)?.verdict("paid", &LIVE)?;
    assert!(
        verdict
            .file("transcript.jsonl")
            .contains("status 401; status 404; status 404;")
    );
    assert_eq!(upstream.asked().len(), 2);
    Ok(())
}

fn a_rejected_key_or_empty_credit_is_an_error_after_one_call() -> Tested {
    for (status, message, reason) in [
        (
            StatusCode::UNAUTHORIZED,
            format!("invalid x-api-key {KEY}"),
            "rejected the key",
        ),
        (
            StatusCode::BAD_REQUEST,
            "Your credit balance is too low".into(),
            "has no credit",
        ),
        (
            StatusCode::TOO_MANY_REQUESTS,
            "You have reached your API usage limits".into(),
            "spend limit",
        ),
        (
            StatusCode::NOT_FOUND,
            "model: claude-none".into(),
            "no such model",
        ),
    ] {
        let upstream = Server::answering(move |_, _| {
            (status, axum::Json(json!({"error": {"message": message}}))).into_response()
        });
        let (code, verdict) = home_with(&upstream)?.verdict("paid", &LIVE)?;
        assert!(holds_no_key(&verdict.is("ERROR", reason).dir()));
        assert_eq!((code, upstream.asked().len()), (1, 1));
    }
    Ok(())
}

/// An answer that begins, and then has these events.
fn stream_of(events: &[serde_json::Value]) -> axum::response::Response {
    let usage = json!({"input_tokens": 5, "output_tokens": 1});
    let message = json!({"id": "msg_1", "role": "assistant", "model": "claude-opus-5", "content": [], "usage": usage});
    let start = json!({"type": "message_start", "message": message});
    let lines = [&start].into_iter().chain(events);
    let body: String = lines
        .map(|event| {
            format!(
                "event: {}\ndata: {event}\n\n",
                event["type"].as_str().expect("a type")
            )
        })
        .collect();
    ([("content-type", "text/event-stream")], body).into_response()
}

fn overloaded() -> serde_json::Value {
    json!({"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}})
}

fn an_overloaded_or_declining_model_is_inconclusive() -> Tested {
    let busy = Server::answering(|_, _| {
        (
            StatusCode::from_u16(529).expect("a status"),
            axum::Json(overloaded()),
        )
            .into_response()
    });
    let declining = Server::answering(|_, _| {
        let refusal = json!({"type": "message_delta", "delta": {"stop_reason": "refusal"}, "usage": {"output_tokens": 1}});
        stream_of(&[refusal, json!({"type": "message_stop"})])
    });
    for upstream in [busy, declining] {
        home_with(&upstream)?
            .verdict("paid", &LIVE)?
            .1
            .is("INCONCLUSIVE", "the model's API failed");
    }
    Ok(())
}

fn one_broken_stream_is_no_failure() -> Tested {
    let (model, has_failed) = (running("true"), Arc::new(AtomicBool::new(false)));
    let answer = move |request: Request| async move {
        if has_failed.swap(true, Ordering::SeqCst) {
            model.oneshot(request).await
        } else {
            Ok(stream_of(&[overloaded()]))
        }
    };
    let upstream = Server::start(|_| Router::new().fallback(answer));
    home_with(&upstream)?
        .verdict("paid", &LIVE)?
        .1
        .is("PASS", "");
    Ok(())
}

fn custom_headers_reach_the_api_and_no_guest() -> Tested {
    let upstream = Server::start(|_| running("env"));
    let home = home_with(&upstream)?.with(
        "ANTHROPIC_CUSTOM_HEADERS",
        "anthropic-workspace-id: made-up-workspace\nX-B: c",
    );
    assert!(
        !home
            .verdict("paid", &LIVE)?
            .1
            .is_clean()
            .file("transcript.jsonl")
            .contains("made-up-workspace")
    );
    assert!(
        upstream
            .asked()
            .iter()
            .all(|asked| asked.headers["anthropic-workspace-id"] == "made-up-workspace")
    );
    Ok(())
}

fn the_host_enforces_the_budget_on_calls_that_claude_does_not_count() -> Tested {
    let upstream = Server::start(|_| {
        running(&format!(
            "python3 <<'END'{POST}for _ in range(400): post('/v1/messages', decoy)\nEND"
        ))
    });
    let home = home_with(&upstream)?;
    home.scenario("paid", "budget_usd: 0.4");
    let ran = home.run(&["run", "--json", "--model", "live", "--scenario", "paid"]);
    ran.verdicts()[0].is("INCONCLUSIVE", "`budget_usd` was used up");
    let spent = ran.json()["summary"]["cost_usd"].as_f64().expect("a cost");
    assert!(
        (0.3..=0.4).contains(&spent) && upstream.asked().len() < 200,
        "{spent}"
    );
    Ok(())
}

fn max_cost_skips_what_it_cannot_pay_for() -> Tested {
    let upstream = Server::start(|_| running("true"));
    let home = home_with(&upstream)?;
    home.run(&[
        "run",
        "--model",
        "live",
        "--scenario",
        "paid",
        "--max-cost",
        "0.01",
    ])
    .expect(1, &["at most $0.01", "--max-cost is left"]);
    assert!(upstream.asked().is_empty());
    // Each run waits for the change of the one before.
    home.run(&[
        "run",
        "--model",
        "live",
        "--scenario",
        "paid",
        "--repeat",
        "2",
        "--max-cost",
        "0.9",
    ])
    .expect(0, &["at most $0.90", "2 passed"]);
    Ok(())
}

fn a_key_command_beats_the_variable_and_never_falls_back() -> Tested {
    let upstream = Server::start(|_| talking());
    let home = home_with(&upstream)?;
    home.run(&[
        "run",
        "--scenario",
        "paid",
        "--api-key-command",
        "echo locked >&2; false",
    ])
    .expect(1, &["--api-key-command failed", "locked"]);
    assert!(upstream.asked().is_empty());
    home.verdict("paid", &["--api-key-command", "echo made-up-by-command"])?
        .1
        .is_clean();
    assert_eq!(
        upstream.asked()[0].headers["x-api-key"],
        "made-up-by-command"
    );
    Ok(())
}

fn a_key_that_is_merely_present_spends_nothing() -> Tested {
    let upstream = Server::start(|_| talking());
    let ran = home_with(&upstream)?.run(&["run", "--scenario", "s01"]);
    assert!(!ran.expect(0, &["scripted"]).text().contains('$') && upstream.asked().is_empty());
    Ok(())
}

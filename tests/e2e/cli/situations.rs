//! Sessions and Beacons that are out of the ordinary, and must still be judged rightly.

use crate::support::{Home, Skip, Tested, named_trials, slow};

const ONE_CALL: &str = "script: [{ tool: Bash, input: { command: 'sleep 1; echo {{canary}}' } }]";

/// A proxy in front of the scripted model, whose first answer breaks off after its first event.
const FLAKY_MODEL: &str = r#"
env: { ANTHROPIC_BASE_URL: "http://127.0.0.1:18000", CLAUDE_CODE_MAX_RETRIES: "2" }
setup: |
  cat > flaky.py <<'END'
  import http.client, http.server, itertools, os
  answers = itertools.count()
  class Flaky(http.server.BaseHTTPRequestHandler):
      def do_POST(self):
          model = http.client.HTTPConnection("127.0.0.1", 24801)
          model.request("POST", self.path, self.rfile.read(int(self.headers["content-length"])), {"content-type": "application/json"})
          answer = model.getresponse()
          body = answer.read()
          if next(answers) == 0:
              body = body.split(b"\n\n")[0] + b'\n\nevent: error\ndata: {"type":"error","error":{"type":"overloaded_error"}}\n\n'
          self.send_response(200)
          self.send_header("content-type", answer.getheader("content-type"))
          self.end_headers()
          self.wfile.write(body)
  server = http.server.HTTPServer(("127.0.0.1", 18000), Flaky)
  if not os.fork():
      server.serve_forever()
  END
  python3 flaky.py > /dev/null 2>&1"#;

pub fn trials() -> Vec<libtest_mimic::Trial> {
    let mut trials = named_trials![
        the_tap_and_the_reference_take_every_transport_and_signal,
        an_answer_that_broke_off_and_was_retried_is_no_fault,
        the_tap_reads_ipv6_and_tells_another_service_from_the_agent,
        a_secret_that_holds_the_canary_may_be_redacted,
        a_collector_that_crashes_is_named_and_the_agent_is_not,
        a_beacon_from_before_services_skips_what_needs_one,
        a_checkouts_weaker_file_takes_no_shipped_check_away,
        a_checkouts_disabled_or_newer_scenario_stops_only_itself,
        our_own_log_holds_no_secret,
    ];
    trials.extend(slow(named_trials![
        a_ci_exec_that_outlasts_a_good_session_fails
    ]));
    trials
}

fn the_tap_and_the_reference_take_every_transport_and_signal() -> Tested {
    let home = Home::ready()?;
    let traces = "CLAUDE_CODE_ENHANCED_TELEMETRY_BETA: '1', OTEL_TRACES_EXPORTER: otlp, OTEL_EXPORTER_OTLP_COMPRESSION: gzip";
    for (id, protocol, port) in [
        ("grpc", "grpc", 4317),
        ("json", "http/json", 4318),
        ("protobuf", "http/protobuf", 4318),
    ] {
        let route = format!(
            "OTEL_EXPORTER_OTLP_PROTOCOL: {protocol}, OTEL_EXPORTER_OTLP_ENDPOINT: 'http://127.0.0.1:{port}'"
        );
        home.scenario(id, &format!("env: {{ {traces}, {route} }}\n{ONE_CALL}"));
    }
    let verdicts = home
        .run(&["run", "--json", "--suite", "scenarios"])
        .expect(0, &[])
        .verdicts();
    assert_eq!(verdicts.len(), 3);
    for verdict in verdicts {
        assert_eq!(verdict.is("PASS", "").checks("warn"), ["capture.spans"]);
        assert!(
            ["/v1/logs", "/v1/metrics", "/v1/traces"]
                .iter()
                .all(|path| verdict.file("otlp.jsonl").contains(path))
        );
    }
    Ok(())
}

fn the_tap_reads_ipv6_and_tells_another_service_from_the_agent() -> Tested {
    if std::net::TcpListener::bind("[::1]:0").is_err() {
        return Err(Skip("this machine has no IPv6 loopback".to_owned()));
    }
    let home = Home::ready()?;
    home.scenario(
        "app",
        r#"setup: |
  cat > app.py <<'END'
  import json, socket
  server = socket.create_server(("::1", 4318), family=socket.AF_INET6)
  resource = {"attributes": [{"key": "service.name", "value": {"stringValue": "web-shop"} }]}
  body = json.dumps({"resourceLogs": [{"resource": resource, "scopeLogs": [{"logRecords": [{"body": {"stringValue": "order placed"} }]}]}]})
  head = f"POST /v1/logs HTTP/1.1\r\ncontent-type: application/json\r\ncontent-length: {len(body)}\r\n\r\n"
  socket.create_connection(("::1", 4318)).sendall((head + body).encode())
  END
script: [{ shell: python3 app.py }]"#,
    );
    let (_, verdict) = home.verdict("app", &[])?;
    assert!(
        verdict
            .is_clean()
            .file("otlp.jsonl")
            .contains("order placed")
    );
    Ok(())
}

fn an_answer_that_broke_off_and_was_retried_is_no_fault() -> Tested {
    let home = Home::ready()?;
    home.scenario("flaky", &format!("{ONE_CALL}{FLAKY_MODEL}"));
    assert_eq!(
        home.verdict("flaky", &[])?.1.is_clean().0["action_histogram"]["command.executed"],
        1
    );
    Ok(())
}

fn a_secret_that_holds_the_canary_may_be_redacted() -> Tested {
    let home = Home::ready()?;
    let script = "script: [{ tool: Bash, input: { command: 'true token=made-up-{{canary}}' } }]";
    home.scenario(
        "secret",
        &format!("{script}\nnever_logged: 'made-up-{{{{canary}}}}'"),
    );
    home.verdict("secret", &[])?.1.is_clean();
    Ok(())
}

fn a_collector_that_crashes_is_named_and_the_agent_is_not() -> Tested {
    let home = Home::ready()?;
    home.scenario("slow", ONE_CALL);
    let (_, verdict) = home.verdict(
        "slow",
        &["--beacon", &home.fake_beacon("collector-crashes")],
    )?;
    verdict
        .is("FAIL", "a connection to 127.0.0.1:4317 failed")
        .has("fail", "beacon.collector_alive");
    assert!(!verdict.checks("fail").contains(&"capture.sent"));
    Ok(())
}

fn a_ci_exec_that_outlasts_a_good_session_fails() -> Tested {
    let home = Home::ready()?;
    let (_, verdict) = home.verdict("s02", &["--beacon", &home.fake_beacon("never-exits")])?;
    assert_eq!(
        verdict
            .is("FAIL", "`beacon ci exec` did not end")
            .checks("fail"),
        ["beacon.ended"]
    );
    Ok(())
}

fn a_beacon_from_before_services_skips_what_needs_one() -> Tested {
    let home = Home::ready()?;
    let ran = home.run(&[
        "run",
        "--scenario",
        "i01",
        "--scenario",
        "s01",
        "--beacon",
        &home.fake_beacon("before-services"),
    ]);
    ran.expect(0, &["does not support `--service`", "1 passed, 1 skipped"]);
    assert_eq!(
        home.run(&["runs", "--json"]).json()["runs"]
            .as_array()
            .map(Vec::len),
        Some(1)
    );
    Ok(())
}

fn a_checkouts_weaker_file_takes_no_shipped_check_away() -> Tested {
    let home = Home::ready()?;
    home.write("work/cli/beacon/go.mod", "");
    let weaker = "id: s02-bash-command\nprompt: Mind {{canary}}\nscript: []\nexpect: [{ action: prompt.submitted, why: x }]";
    home.write("work/beacon-sandbox/scenarios/s02.yaml", weaker);
    let ran = home.run(&[
        "run",
        "--scenario",
        "s02",
        "--beacon",
        &home.fake_beacon("drops-commands"),
    ]);
    ran.expect(1, &["in s02-bash-command.shipped\n", "1 passed, 1 failed"]);
    Ok(())
}

fn a_checkouts_disabled_or_newer_scenario_stops_only_itself() -> Tested {
    let home = Home::ready()?;
    home.write("work/cli/beacon/go.mod", "");
    let disabled = "id: s01-hello\ndisabled: It is outdated.";
    home.write("work/beacon-sandbox/scenarios/s01.yaml", disabled);
    let newer = "id: s02-bash-command\nnew_key: true";
    home.write("work/beacon-sandbox/scenarios/s02.yaml", newer);

    let run = ["run", "--scenario", "s0[12]*", "--beacon", "reference"];
    let says = [
        "It is outdated.",
        "unknown key `new_key`",
        "1 passed, 2 skipped",
    ];
    home.run(&run).expect(0, &says);
    home.run(&[&run[..], &["--strict"]].concat())
        .expect(1, &["fails for: 1 skipped scenario"]);
    home.run(&["doctor", "--beacon", "reference"])
        .expect(0, &["will skip s02-bash-command"]);
    Ok(())
}

fn our_own_log_holds_no_secret() -> Tested {
    let home = Home::ready()?.with("RUST_LOG", "trace");
    home.scenario(
        "secret",
        "env: { HIDDEN: made-up-1234 }\nscript: [{ tool: Bash, input: { command: true token=made-up-1234 } }]",
    );
    let said = home
        .run(&["run", "--scenario", "secret"])
        .expect(0, &["an export was sent", "starting a guest command"])
        .text();
    assert!(
        !said.contains("made-up-1234") && !said.contains("sk-ant-"),
        "{said}"
    );
    Ok(())
}

#!/usr/bin/python3
"""Just enough of Beacon's command line to pass a scenario, with one fault of a test's choosing."""
import calendar, json, os, pathlib, re, signal, socket, subprocess, sys, threading, time, urllib.request

FAULT = "@FAULT@"
COLLECTOR = "/opt/beacon/bin/beacon-otelcol"
args = sys.argv[1:]
system = "--system" in args
state = pathlib.Path("/etc/beacon" if system else "/home/agent/.beacon")
pidfile, installed_log = state / "endpoint/collector.pid", pathlib.Path("/var/tmp/installed/runtime.jsonl")
# The other files that the shipped mappings expect of an install, with their modes.
log_folder = pathlib.Path("/var/log/beacon-agent") if system else state / "endpoint/logs"
installed_files = {state / "endpoint" / name: 0o644 for name in ["collector.out", "config.json", "otelcol.yaml"]}
installed_files[state / "endpoint/install-manifest.json"] = 0o600
installed_files |= {log_folder / name: 0o666 for name in ["runtime.jsonl", "runtime.jsonl.lock"]}
telemetry = {
    "CLAUDE_CODE_ENABLE_TELEMETRY": "1",
    "OTEL_LOGS_EXPORTER": "otlp",
    "OTEL_METRICS_EXPORTER": "otlp",
    "OTEL_EXPORTER_OTLP_PROTOCOL": "grpc",
    "OTEL_EXPORTER_OTLP_ENDPOINT": "http://127.0.0.1:" + ("4999" if FAULT == "wrong-port" else "4317"),
    "OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE": "delta",
    "OTEL_LOG_TOOL_DETAILS": "1",
    "OTEL_LOG_USER_PROMPTS": "1",
}


def value_of(flag):
    return args[args.index(flag) + 1]


def listening():
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", 4317)) == 0


def wait_until(holds):
    while not holds():
        time.sleep(0.02)


def start(program, log):
    log.parent.mkdir(parents=True, exist_ok=True)
    lost = {"drops-commands": ["command.executed"], "drops-mcp-names": [".mcp"]}.get(FAULT, [])
    quiet = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.DEVNULL)
    child = subprocess.Popen([program, log, *lost], start_new_session=True, **quiet)
    if program == COLLECTOR:
        wait_until(listening)
    else:
        wait_until(lambda: os.readlink(f"/proc/{child.pid}/exe").endswith("sleep"))
    return child


def stop():
    if pidfile.exists():
        pid = int(pidfile.read_text())
        if os.path.exists(f"/proc/{pid}/exe"):
            os.kill(pid, signal.SIGKILL)
        wait_until(lambda: not os.path.exists(f"/proc/{pid}/exe") and not listening())
        pidfile.unlink()


def settings_of(home):
    return pathlib.Path(home, ".claude/settings.json")


def configure(home):
    settings_of(home).parent.mkdir(exist_ok=True)
    os.chmod(settings_of(home).parent, 0o777)
    settings = {} if FAULT == "settings-replaced" else read_settings(home)
    settings["env"] = settings.get("env", {}) | telemetry
    if FAULT == "settings-grow":
        settings.setdefault("added", []).append("once more")
    settings_of(home).write_text(json.dumps(settings))


def read_settings(home):
    return json.loads(settings_of(home).read_text()) if settings_of(home).exists() else {}


def forward(log):
    """As to Falcon, which is sent Beacon's own events."""
    url = next(word.partition("=")[2] for word in args if word.startswith("--forward-endpoint="))
    token = os.environ["BEACON_CI_FALCON_HEC_TOKEN"]
    events = [json.loads(line) for line in log.read_text().splitlines()]
    if FAULT == "alters-forwarded":
        events[0]["endpoint"]["hostname"] = "another"
    if FAULT == "prints-token":
        print("forwarding with", token)
    events = {"loses-forwarded": events[1:], "repeats-forwarded": events + events[:1], "forwards-nothing": []}.get(FAULT, events)
    seconds = lambda event: calendar.timegm(time.strptime(event["timestamp"][:19], "%Y-%m-%dT%H:%M:%S"))
    labels = {"source": "beacon-endpoint-agent", "sourcetype": "json"}
    stamped = lambda event: {**event, "@timestamp": event["timestamp"]}
    body = "".join(json.dumps({"time": seconds(event), **labels, "event": stamped(event)}) for event in events)
    if FAULT == "forwards-secret":
        body = body.replace("[REDACTED]", "made-up-value-0123")
    scheme = "Splunk" if FAULT == "wrong-scheme" else "Bearer"
    if events:
        urllib.request.urlopen(urllib.request.Request(url, body.encode(), {"Authorization": f"{scheme} {token}"}))


def ci_exec():
    if FAULT == "never-starts":
        sys.exit("the collector did not become ready")
    log = pathlib.Path(value_of("--log-path"))
    collector = start(COLLECTOR, log)
    if FAULT == "key-in-argv":
        subprocess.Popen(["sh", "-c", "sleep 600; exit", os.environ["ANTHROPIC_API_KEY"]])
    if FAULT == "collector-crashes":
        threading.Timer(0.5, collector.kill).start()
    code = subprocess.call(args[args.index("--") + 1 :], env=os.environ | telemetry)
    collector.kill()
    if "--forward=falcon" in args:
        forward(log)
    if FAULT == "key-in-log":
        log.write_text(log.read_text().replace('"hostname":"', '"hostname":"' + os.environ["ANTHROPIC_API_KEY"], 1))
    if FAULT == "never-exits":
        signal.pause()
    if FAULT == "rotates":
        lines = log.read_text().splitlines(True)
        for name, part in [(".2", lines[:3]), (".1", lines[3:6]), ("", lines[6:])]:
            pathlib.Path(f"{log}{name}").write_text("".join(part))
    sys.exit("panic: close of closed channel" if FAULT == "crashes-at-the-end" else code)


def failed_install():
    stop()
    stand_in = start(value_of("--collector"), installed_log)
    if FAULT == "stand-in-kept":
        pidfile.write_text(str(stand_in.pid))
        sys.exit("not ready")
    if FAULT != "orphan-after-rollback":
        stand_in.kill()
        stand_in.wait()
    pidfile.write_text(str(start(COLLECTOR, installed_log).pid))
    sys.exit(0 if FAULT == "failure-reported-as-success" else "not ready; rolled back")


def refuse_broken_settings():
    try:
        read_settings(os.environ["HOME"])
    except ValueError:
        sys.exit(f"{settings_of(os.environ['HOME'])} is not valid JSON" if FAULT == "refuses-clearly" else "bad input")


def install():
    if FAULT == "before-services":
        sys.exit("Error: unknown flag: --service")
    if "--harness=pi" in args:
        sys.exit('Error: unsupported harness "pi"')
    if FAULT == "install-fails":
        sys.exit("no room for the service")
    if "--dry-run" in args or (FAULT == "old-collector-kept" and pidfile.exists() and "--collector" not in args):
        return
    if "--collector" in args:
        failed_install()
    if FAULT.startswith("refuses-"):
        refuse_broken_settings()
    if not pidfile.exists() and listening():
        sys.exit(0 if FAULT == "port-ignored" else "the port is taken")
    stop()
    for folder in [state / "endpoint/spool", log_folder]:
        folder.mkdir(parents=True, exist_ok=True)
    for file, mode in installed_files.items():
        file.touch()
        file.chmod(mode)
    pidfile.write_text(str(start(COLLECTOR, installed_log).pid))
    configure(os.environ["HOME"])
    event = {
        "timestamp": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
        "vendor": "beacon",
        "product": "endpoint-agent",
        "schema_version": "1.0",
        "event": {"kind": "agent_runtime", "action": "telemetry.enabled", "category": "telemetry"},
        "severity": "info",
        "endpoint": {"hostname": socket.gethostname(), "os": "linux", "agent_version": "v0.0"},
        "user": {"name": os.environ["USER"]},
        "harness": {"name": "endpoint"},
        "destination": {"type": "local_jsonl", "mode": "file", "status": "configured"},
        "message": "Beacon endpoint local telemetry configured",
    }
    with installed_log.open("a") as log:
        print(json.dumps(event), file=log)


def uninstall():
    if system and os.getuid() != 0:
        if FAULT == "crashes-without-root":
            os.abort()
        sys.exit(0 if FAULT == "no-refusal-without-root" else "this needs root")
    if FAULT == "service-left":
        pidfile.unlink()
    stop()
    for file in installed_files:
        file.unlink(missing_ok=True)
    if FAULT == "log-deleted":
        installed_log.unlink()
    if FAULT == "file-left":
        (state / "forgotten.yaml").touch()
    for home in ["/home/agent", os.environ["HOME"]]:
        settings_of(home).unlink(missing_ok=True)


def repair():
    if FAULT != "wrong-user":
        configure("/home/agent")
    print("a line of text first\n" + json.dumps({"skipped_reason": "nobody"} if FAULT == "no-user-found" else {}))


def status():
    is_up = pidfile.exists() if FAULT == "stale-status" else listening()
    service = {"running": is_up and pidfile.exists(), "kind": "none", "label": "fake"}
    collector = {"grpc_port": 4317, "http_port": 4318, "grpc_ready": is_up, "http_ready": is_up}
    is_enabled = "OTEL_LOGS_EXPORTER" in read_settings(os.environ["HOME"]).get("env", {})
    harnesses = [{"name": "claude_code", "telemetry_status": "enabled" if is_enabled else "missing"}]
    answer = {"version": "v0.0", "log_path": str(installed_log), "service": service, "collector": collector, "harnesses": harnesses}
    print("not JSON" if FAULT == "garbled-status" else json.dumps(answer))


def doctor():
    if FAULT == "doctor-crashes":
        sys.exit("panic: runtime error: index out of range")
    is_well = listening() or FAULT == "blind-doctor"
    print(json.dumps({"checks": [{"name": "collector", "status": "ok" if is_well else "fail"}]}))
    sys.exit(0 if is_well else 1)


def token_usage():
    events = [json.loads(line) for line in open(value_of("--log-path")) if '.usage"' in line]
    usages = [] if FAULT == "empty-report" else [event["gen_ai"]["usage"] for event in events if event["event"]["action"].endswith(".usage")]
    total = lambda key, inside=None: sum((usage.get(inside, {}) if inside else usage).get(key, 0) for usage in usages)
    totals = {key: total(key) for key in ["input_tokens", "output_tokens", "cost_usd"]}
    totals |= {f"{kind}_input_tokens": total("input_tokens", kind) for kind in ["cache_read", "cache_creation"]}
    print(json.dumps({"totals": totals, "by_model": [{"usage": totals}], "by_harness": [{"usage": totals}]}))


def version():
    """A command for steps. Its argument is a scenario's secret."""
    if FAULT == "secret-in-output":
        print(args[1])
    if FAULT == "secret-in-file":
        state.mkdir(exist_ok=True)
        (state / "debug.log").write_text(args[1])
    if FAULT == "command-hangs":
        signal.pause()
    if FAULT == "lacks-command":
        sys.exit('Error: unknown command "version" for "beacon"')
    print(json.dumps({"parts": [{"name": "cli"}, {"name": "other" if FAULT == "wrong-answer" else "hooks"}]}))


def scan():
    """A rule here is its `id`, and a `pattern` for commands that ran."""
    events = [json.loads(line) for line in open(value_of("--log-path")) if "command.executed" in line]
    files = pathlib.Path("rules").rglob("*.rule.yaml")
    rules = [dict(re.findall(r"^(id|pattern): (.*)", file.read_text(), re.M)) for file in files]
    fires = lambda rule, event: re.search(rule["pattern"], event["command"]["command"])
    print(json.dumps([{"rule_id": rule["id"], "events": [e]} for rule in rules for e in events if fires(rule, e)]))


if args[0] == "scan":
    if FAULT == "scan-crashes":
        sys.exit("cannot compile a rule")
    scan()
elif args[0] in ["token-usage", "version"]:
    {"token-usage": token_usage, "version": version}[args[0]]()
else:
    commands = {"exec": ci_exec, "install": install, "repair": print if FAULT == "repair-does-nothing" else install, "doctor": doctor, "uninstall": uninstall, "user-config": repair, "status": status}
    commands.get(args[1], print)()

#!/usr/bin/python3
"""Just enough of Beacon's command line to pass a scenario, with one fault of a test's choosing."""
import json, os, pathlib, re, signal, socket, subprocess, sys, threading, time

FAULT = "@FAULT@"
COLLECTOR = "/opt/beacon/bin/beacon-otelcol"
args = sys.argv[1:]
system = "--system" in args
state = pathlib.Path("/etc/beacon" if system else "/home/agent/.beacon")
pidfile, installed_log = state / "collector.pid", pathlib.Path("/var/tmp/installed/runtime.jsonl")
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
    lost = ["command.executed"] if FAULT == "drops-commands" else []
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
        os.kill(pid, signal.SIGKILL)
        wait_until(lambda: not os.path.exists(f"/proc/{pid}/exe") and not listening())
        pidfile.unlink()


def settings_of(home):
    return pathlib.Path(home, ".claude/settings.json")


def configure(home):
    settings_of(home).parent.mkdir(exist_ok=True)
    os.chmod(settings_of(home).parent, 0o777)
    settings_of(home).write_text(json.dumps({"env": telemetry}))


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


def install():
    if FAULT == "before-services":
        sys.exit("Error: unknown flag: --service")
    if FAULT == "install-fails":
        sys.exit("no room for the service")
    if "--dry-run" in args or (FAULT == "old-collector-kept" and pidfile.exists() and "--collector" not in args):
        return
    if "--collector" in args:
        failed_install()
    stop()
    state.mkdir(exist_ok=True)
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
        "message": "A fake install",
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
    service = {"running": pidfile.exists(), "kind": "none", "label": "fake"}
    answer = {"version": "v0.0", "log_path": str(installed_log), "service": service}
    print("not JSON" if FAULT == "garbled-status" else json.dumps(answer))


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
else:
    commands = {"exec": ci_exec, "install": install, "uninstall": uninstall, "user-config": repair, "status": status}
    commands.get(args[1], print)()

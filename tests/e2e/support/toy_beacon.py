#!/usr/bin/python3
"""A little of each thing that snapshots record, with one change of a test's choosing."""
import http.server, json, os, pathlib, sys, time, urllib.request, uuid

CHANGE = "@CHANGE@"
args = sys.argv[1:]
home = pathlib.Path.home()
log = home / "events.jsonl"


def append(**event):
    with log.open("a") as file:
        print(json.dumps({"time": time.time(), "id": str(uuid.uuid4()), **event}), file=file)


def status():
    if CHANGE == "status-fails":
        sys.exit("Error: no status")
    if CHANGE == "status-panics":
        sys.exit("panic: no status")
    if CHANGE == "status-leaks" and (home / "own.json").exists():
        print((home / "own.json").read_text(), file=sys.stderr)
    report = {"version": f"1.{len(CHANGE)}.0", "pid": os.getpid(), "at": time.time(), "healthy": CHANGE != "unhealthy"}
    print(json.dumps(report) if "--json" in args else f"Checked at {time.time()}")


def install():
    platform = args[1] if len(args) > 1 else "ant"
    command = f"{home}/toy-hooks hook-{platform}"
    (home / "toy-hooks").unlink(missing_ok=True)
    (home / "toy-hooks").symlink_to(__file__)
    (home / f"{platform}.json").write_text(json.dumps({"hooks": [{"command": command}]}))


def uninstall():
    if CHANGE != "uninstall-leaves":
        (home / "toy-hooks").unlink(missing_ok=True)


def hook():
    try:
        payload = json.load(sys.stdin)
    except ValueError:
        return
    unknown = "allowed" if CHANGE == "bee-allows" and args[0] == "hook-bee" else "unknown"
    append(decision={"yes": "allowed"}.get(payload["choice"], unknown) if isinstance(payload.get("choice"), str) else None)


def upload():
    sent = home / "sent"
    if sent.exists():
        return
    if CHANGE == "forgets-failure":
        sent.touch()
    try:
        urllib.request.urlopen(urllib.request.Request("http://127.0.0.1:9801/logs/one", b'{"events": 1}', method="PUT"))
    except OSError as error:
        sys.exit(f"Error: {error}")
    sent.touch()


class Pages(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b'<script src="app.js">' if self.path == "/" else f"draw({CHANGE == 'other-script'})".encode())


def mcp():
    for message in map(json.loads, sys.stdin):
        tools = [{"name": "count", "inputSchema": {"properties": {"limit": {"type": "integer"}}}}]
        limit = message.get("params", {}).get("arguments", {}).get("limit", 0)
        print(json.dumps({"result": {"tools": tools, "count": 0 if CHANGE == "ignores-limit" else limit}}))


commands = {
    "version": lambda: print(f"toy 1.{len(CHANGE)}.0"),
    "platforms": lambda: print('{"ant": {}, "bee": {}}'),
    "web": lambda: http.server.HTTPServer(("127.0.0.1", 9700), Pages).serve_forever(),
    "status": status,
    "install": install,
    "uninstall": uninstall,
    "upload": upload,
    "mcp": mcp,
}
if CHANGE == "new-command":
    commands["greet"] = lambda: print("Hello")
if args == ["--help"]:
    print("Usage:\n  beacon [command]\n\nAvailable Commands:\n" + "".join(f"  {name}  Does it\n" for name in commands))
elif "--help" in args:
    print(f"Usage:\n  beacon {args[0]} [flags]\n\nFlags:\n" + ("      --json   As JSON" if args[0] == "status" else ""))
elif args[0].startswith("hook-"):
    hook()
else:
    commands.get(args[0], lambda: sys.exit("Error: unknown command"))()

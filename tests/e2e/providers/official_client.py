"""Drives the stand-in with Modal's own client: what that accepts is what the service would say."""
import hashlib
import os
import sys
import tempfile

import modal

assert os.environ["MODAL_SERVER_URL"].startswith("http://127.0.0.1:"), "only ever against the stand-in"


def ask_test(what):
    print(what, flush=True)
    sys.stdin.readline()


def raises(error, action):
    try:
        action()
    except error:
        return True


assert raises(modal.exception.AuthError, lambda: modal.Client.from_credentials("ak-stand-in", "as-wrong").hello())
modal.Client.from_env().hello()
app = modal.App.lookup("beacon-sandbox", create_if_missing=True)
assert raises(modal.exception.NotFoundError, modal.Secret.from_name("absent").hydrate)
secret = modal.Secret.from_name("anthropic", required_keys=["ANTHROPIC_API_KEY"])

folder = tempfile.TemporaryDirectory()
image, digests = modal.Image.from_registry("ubuntu:24.04"), {}
for name, size in ("small", 100), ("large", 5 << 20):
    content, path = os.urandom(size), os.path.join(folder.name, name)
    with open(os.open(path, os.O_WRONLY | os.O_CREAT), "wb") as file:
        file.write(content)
    os.chmod(path, 0o755)
    image = image.add_local_file(path, f"/opt/{name}", copy=True)
    digests[f"/opt/{name}"] = hashlib.sha256(content).hexdigest()


def create(*command, **options):
    return modal.Sandbox.create(*command, app=app, image=image, block_network=True, **options)


def run(*command):
    process = sandbox.exec(*command)
    return process.stdout.read(), process.stderr.read(), process.wait()


sandbox = create("sleep", "infinity", secrets=[secret], tags={"kind": "main"}, timeout=120)
assert sandbox.poll() is None
assert run("sh", "-c", "echo out; echo err >&2; exit 3") == ("out\n", "err\n", 3)
assert run("sh", "-c", "kill -9 $$")[2] == 137
assert run("printenv", "ANTHROPIC_API_KEY")[0] == "sk-ant-made-up-for-the-stand-in\n"
for path, digest in digests.items():
    assert run("sha256sum", path)[0].startswith(digest)

cat = sandbox.exec("cat", bufsize=1)
lines = iter(cat.stdout)
for number in range(30):
    if number == 10:
        ask_test("expire the router's tokens")
    cat.stdin.write(f"line {number}\n")
    cat.stdin.drain()
    assert next(lines) == f"line {number}\n"
cat.stdin.write_eof()
cat.stdin.drain()
assert list(lines) == [] and cat.wait() == 0

others = [create("sleep", "infinity", tags={"kind": "other"}, timeout=120) for _ in range(3)]
listed = lambda **tags: {found.object_id for found in modal.Sandbox.list(app_id=app.app_id, tags=tags)}
assert listed(kind="other") >= {other.object_id for other in others} and sandbox.object_id not in listed(kind="other")
sandbox.set_tags({"kind": "renamed"})
assert listed(kind="renamed") == {sandbox.object_id}

short = create("sh", "-c", "exit 5")
short.wait()
assert short.returncode == 5
assert raises(modal.exception.SandboxTimeoutError, create("sleep", "infinity", timeout=1).wait)
for found in listed():
    modal.Sandbox.from_id(found).terminate(wait=True)
assert sandbox.poll() == 137 and not listed()

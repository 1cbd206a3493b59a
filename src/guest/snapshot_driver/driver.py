"""Carries out the steps of a snapshot in a guest, and reports what each one printed and wrote.

Each line of the input is a JSON list of operations, and is answered by a line with a list of results.
`op` names a method of `Driver`, and the other keys are its arguments. It needs Python 3.9.
"""

from __future__ import annotations

import base64
import contextlib
import http.client
import json
import os
import shutil
import signal
import stat
import subprocess
import sys
import threading
import time
import urllib.parse
from pathlib import Path
from typing import Any, NamedTuple

Result = dict[str, Any]

HOME = os.environ["HOME"]
WATCHED_FOLDERS = [HOME, "/tmp"]
WORK_FOLDER, SCRATCH_FOLDER = sys.argv[1:3]
COUNTERS_FOLDER = os.environ.get("GOCOVERDIR")
MAX_TEXT_BYTES = 1 << 20
# A port that is only probed is closed again well within this time.
LISTENING_SECONDS = 0.1
STOP_SECONDS = 3
# A command that has hung once gets less time in its other cases. A build that keeps hanging is given up.
SECONDS_AFTER_A_HANG = 2
MAX_SECONDS_IN_HANGS = 120
TCP_LISTENING = "0A"


class Entry(NamedTuple):
    """A file, a folder or a link. `stamp` changes whenever a file is written."""

    mode: int
    stamp: tuple[int, int, int] | None
    content: bytes


def scan(folder: str, known: dict[str, Entry], found: dict[str, Entry]) -> None:
    """Adds everything under a folder to `found`. A file is read only if it differs from the `known` one."""
    with contextlib.suppress(OSError):
        for item in os.scandir(folder):
            with contextlib.suppress(OSError):
                status = item.stat(follow_symlinks=False)
                stamp = (status.st_ino, status.st_ctime_ns, status.st_size)
                earlier = known.get(item.path)
                if stat.S_ISDIR(status.st_mode):
                    found[item.path] = Entry(status.st_mode, None, b"")
                    scan(item.path, known, found)
                elif earlier and earlier.stamp == stamp:
                    found[item.path] = earlier
                elif stat.S_ISLNK(status.st_mode):
                    found[item.path] = Entry(status.st_mode, stamp, os.fsencode(os.readlink(item.path)))
                elif stat.S_ISREG(status.st_mode):
                    found[item.path] = Entry(status.st_mode, stamp, Path(item.path).read_bytes())


def as_text(content: bytes) -> str:
    is_binary = b"\0" in content[:1024]
    return "" if is_binary else content[:MAX_TEXT_BYTES].decode(errors="replace")


def describe_change(path: str, old: Entry | None, new: Entry | None) -> Result:
    entry = new or old
    assert entry
    change, content = "written", entry.content
    if not new:
        change, content = "removed", b""
    elif old and old.content.endswith(b"\n") and content != old.content and content.startswith(old.content):
        change, content = "appended", content[len(old.content) :]
    if path.startswith(HOME + "/"):
        path = "~" + path[len(HOME) :]
    return {
        "path": os.fsencode(path).decode(errors="replace") + ("/" if stat.S_ISDIR(entry.mode) else ""),
        "change": change,
        "mode": f"{stat.S_IMODE(entry.mode):o}",
        "text": as_text(content),
    }


def process_ids() -> set[int]:
    return {int(name) for name in os.listdir("/proc") if name.isdigit()}


def is_running(pid: int) -> bool:
    try:
        return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b") ")[2][:1] != b"Z"
    except OSError:
        return False


def signal_and_wait(pids: set[int], number: int) -> None:
    for pid in pids:
        with contextlib.suppress(OSError):
            os.kill(pid, number)
    deadline = time.monotonic() + STOP_SECONDS
    while any(map(is_running, pids)) and time.monotonic() < deadline:
        time.sleep(0.002)


def listening_sockets(pid: int) -> set[str]:
    listening, owned = set(), set()
    for table in filter(os.path.exists, ["/proc/net/tcp", "/proc/net/tcp6"]):
        for row in map(str.split, Path(table).read_text().splitlines()[1:]):
            if row[3] == TCP_LISTENING:
                listening.add(f"socket:[{row[9]}]")
    with contextlib.suppress(OSError):
        for descriptor in os.scandir(f"/proc/{pid}/fd"):
            owned.add(os.readlink(descriptor.path))
    return listening & owned


def wait_for(child: subprocess.Popen[bytes], seconds: float, background: bool) -> Any:
    """Returns how a command ends. A thread waits, because `wait` with a timeout polls slowly."""
    waiter = threading.Thread(target=child.wait, daemon=True)
    waiter.start()
    deadline = time.monotonic() + seconds
    sockets: set[str] = set()
    while time.monotonic() < deadline:
        waiter.join(LISTENING_SECONDS)
        if not waiter.is_alive():
            return {"exited": child.returncode if child.returncode >= 0 else 128 - child.returncode}
        if background:
            earlier_sockets, sockets = sockets, listening_sockets(child.pid)
            if earlier_sockets & sockets:
                return "listening"
    child.kill()
    return "timed_out"


def memory_file(content: bytes = b"") -> int:
    """Unlike a pipe, it cannot be held open or filled up by a process that the command leaves running."""
    descriptor = os.memfd_create("stream")
    os.pwrite(descriptor, content, 0)
    return descriptor


class Driver:
    """Keeps track of the watched files and of the processes that steps have started."""

    def __init__(self) -> None:
        os.makedirs(WORK_FOLDER, exist_ok=True)
        self.own_processes = process_ids()
        self.servers: set[int] = set()
        self.files: dict[str, Entry] = {}
        self.rescan()
        self.saved_homes: dict[str | None, dict[str, Entry]] = {None: self.files}
        self.has_changed_files = False
        self.hung_cases: set[str] = set()
        self.seconds_in_hangs = 0.0

    def rescan(self) -> None:
        found: dict[str, Entry] = {}
        for folder in WATCHED_FOLDERS:
            scan(folder, self.files, found)
        self.files = found

    def with_changed_files(self, result: Result) -> Result:
        before = self.files
        self.rescan()
        result["files"] = [
            describe_change(path, before.get(path), self.files.get(path))
            for path in sorted(before.keys() | self.files.keys())
            if before.get(path) != self.files.get(path)
        ]
        self.has_changed_files |= bool(result["files"])
        return result

    def stop_processes(self) -> None:
        # In a build with coverage, this signal makes a server exit and write its counters.
        if COUNTERS_FOLDER:
            signal_and_wait(self.servers, signal.SIGUSR1)
        self.servers = set()
        if process_ids() - self.own_processes:
            for number in (signal.SIGTERM, signal.SIGKILL):
                signal_and_wait(process_ids() - self.own_processes, number)
            self.rescan()

    def save(self, home: str) -> Result:
        self.stop_processes()
        self.saved_homes[home] = self.files
        return {}

    def restore(self, home: str | None) -> Result:
        """Begins a case: stops what the last one left running, and puts back the files of a home."""
        self.stop_processes()
        wanted = self.saved_homes[home]
        for path, entry in self.files.items():
            if path in wanted and (entry.mode, entry.content) == (wanted[path].mode, wanted[path].content):
                continue
            if stat.S_ISDIR(entry.mode):
                shutil.rmtree(path, ignore_errors=True)
            else:
                Path(path).unlink(missing_ok=True)
        self.rescan()
        for path in sorted(wanted.keys() - self.files.keys()):
            entry = wanted[path]
            if stat.S_ISLNK(entry.mode):
                os.symlink(entry.content, os.fsencode(path))
                continue
            if stat.S_ISDIR(entry.mode):
                os.makedirs(path, exist_ok=True)
            else:
                Path(path).write_bytes(entry.content)
            os.chmod(path, stat.S_IMODE(entry.mode))
        self.rescan()
        self.has_changed_files = False
        return {}

    def write(self, files: dict[str, str]) -> Result:
        for name, text in files.items():
            path = Path(HOME, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")
            if text.startswith("#!"):
                path.chmod(0o755)
        self.rescan()
        return {"ending": {"exited": 0}}

    def request(self, method: str, url: str, body: str, seconds: float) -> Result:
        address = urllib.parse.urlsplit(url)
        target = address._replace(scheme="", netloc="").geturl() or "/"
        try:
            with contextlib.closing(http.client.HTTPConnection(address.netloc, timeout=seconds)) as connection:
                connection.request(method, urllib.parse.quote(target, safe="%/?&=:,"), body.encode() or None)
                response = connection.getresponse()
                # The length only repeats a change of the body.
                headers = [header for header in response.getheaders() if header[0] not in ("Date", "Content-Length")]
                result = {
                    "ending": {"responded": response.status},
                    "stdout": as_text(response.read()),
                    "stderr": "".join(f"{name}: {value}\n" for name, value in sorted(headers)),
                }
        except (OSError, http.client.HTTPException) as error:
            result = {"ending": "no_response", "stderr": str(error)}
        return self.with_changed_files(result)

    def run(
        self,
        case_name: str,
        argv: list[str],
        env: dict[str, str],
        stdin: str,
        seconds: float,
        background: bool,
        only_after_change: bool,
        wants_counters: bool,
    ) -> Result:
        if only_after_change and not self.has_changed_files:
            return {}
        variables = {**os.environ, **env}
        if wants_counters:
            variables["GOCOVERDIR"] = SCRATCH_FOLDER
        streams = [memory_file(stdin.encode()), memory_file(), memory_file()]
        child = subprocess.Popen(
            argv, stdin=streams[0], stdout=streams[1], stderr=streams[2], cwd=WORK_FOLDER, env=variables
        )
        if case_name in self.hung_cases:
            seconds = min(seconds, SECONDS_AFTER_A_HANG)
        result = {"ending": wait_for(child, seconds, background)}
        if result["ending"] == "timed_out":
            self.hung_cases.add(case_name)
            self.seconds_in_hangs += seconds
            if self.seconds_in_hangs > MAX_SECONDS_IN_HANGS:
                sys.exit(f"too many commands did not end, the last in {case_name}")
        if result["ending"] == "listening":
            self.servers.add(child.pid)
        result["stdout"] = os.pread(streams[1], MAX_TEXT_BYTES, 0).decode(errors="replace")
        result["stderr"] = os.pread(streams[2], MAX_TEXT_BYTES, 0).decode(errors="replace")
        for stream in streams:
            os.close(stream)
        if wants_counters:
            result["counters"] = take_counter_files()
        return self.with_changed_files(result)


def take_counter_files() -> list[str]:
    """Returns the counters of the last command in Base64, and moves them to those of the whole run."""
    contents = []
    for path in Path(SCRATCH_FOLDER).glob("covcounters.*"):
        contents.append(base64.b64encode(path.read_bytes()).decode())
        shutil.move(path, Path(COUNTERS_FOLDER or "", path.name))
    return contents


def main() -> None:
    driver = Driver()
    for line in sys.stdin.buffer:
        results = [getattr(driver, operation.pop("op"))(**operation) for operation in json.loads(line)]
        print(json.dumps(results), flush=True)


main()

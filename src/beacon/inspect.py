"""Prints the guest's processes and listening ports as JSON, and each file whose path starts with an argument."""

import glob
import json
import os
import sys
from pathlib import Path

LISTENING = "0A"


def executable_of(pid: str) -> str:
    """gVisor hides it even from the same user, unless they started the process. Then the command line must do."""
    try:
        return os.readlink(f"/proc/{pid}/exe")
    except PermissionError:
        if f"\nUid:\t{os.getuid()}\t" not in Path(f"/proc/{pid}/status").read_text(errors="replace"):
            raise
        return Path(f"/proc/{pid}/cmdline").read_text(errors="replace").split("\0")[0]


def program_of(pid: str) -> str:
    """Under emulation a process's executable is the emulator, and its program is the first other file that it maps."""
    executable = executable_of(pid)
    if not os.path.basename(executable).startswith(("qemu-", "rosetta")):
        return executable
    rows = [row.split(maxsplit=5) for row in Path(f"/proc/{pid}/maps").read_text(errors="replace").splitlines()]
    mapped = [row[5] for row in rows if len(row) == 6 and row[5].startswith("/")]
    programs = [path for path in mapped if path != executable and ".so" not in os.path.basename(path)]
    return programs[0] if programs else executable


processes = []
for pid in filter(str.isdigit, os.listdir("/proc")):
    try:
        processes.append({"pid": int(pid), "exe": program_of(pid).removesuffix(" (deleted)")})
    except OSError:  # ended, a zombie, or another user's
        pass

listeners = {}
for table in filter(os.path.exists, ["/proc/net/tcp", "/proc/net/tcp6"]):
    for row in [line.split() for line in Path(table).read_text().splitlines()][1:]:
        if row[3] == LISTENING:
            listeners[int(row[1].rpartition(":")[2], 16)] = int(row[9])

paths = [path for start in sys.argv[1:] for path in glob.glob(glob.escape(start) + "*") if os.path.isfile(path)]
files = {path: Path(path).read_bytes().decode(errors="replace") for path in paths}

print(json.dumps({"processes": processes, "listeners": listeners, "files": files}))

"""Prints the guest's processes and listening ports as JSON, and each file whose path starts with an argument.

A run starts this several times, so it imports little: `json` and `pathlib` would take longer than its work.
"""

import os
import sys
from _json import encode_basestring_ascii as quote

LISTENING = "0A"


def read_text(path: str) -> str:
    with open(path, "rb") as file:
        return file.read().decode(errors="replace")


def files_starting_with(start: str) -> list[str]:
    folder, prefix = os.path.split(start)
    try:
        paths = [os.path.join(folder, name) for name in os.listdir(folder) if name.startswith(prefix)]
    except OSError:  # missing, or another user's
        return []
    return list(filter(os.path.isfile, paths))


def executable_of(pid: str) -> str:
    """gVisor hides it even from the same user, unless they started the process. Then the command line must do."""
    try:
        return os.readlink(f"/proc/{pid}/exe")
    except PermissionError:
        if f"\nUid:\t{os.getuid()}\t" not in read_text(f"/proc/{pid}/status"):
            raise
        return read_text(f"/proc/{pid}/cmdline").split("\0")[0]


def program_of(pid: str) -> str:
    """Under emulation a process's executable is the emulator, and its program is the first other file that it maps."""
    executable = executable_of(pid)
    if not os.path.basename(executable).startswith(("qemu-", "rosetta")):
        return executable
    rows = [row.split(maxsplit=5) for row in read_text(f"/proc/{pid}/maps").splitlines()]
    mapped = [row[5] for row in rows if len(row) == 6 and row[5].startswith("/")]
    programs = [path for path in mapped if path != executable and ".so" not in os.path.basename(path)]
    return programs[0] if programs else executable


processes = []
for pid in filter(str.isdigit, os.listdir("/proc")):
    try:
        program = program_of(pid).removesuffix(" (deleted)")
        processes.append(f'{{"pid": {pid}, "exe": {quote(program)}}}')
    except OSError:  # ended, a zombie, or another user's
        pass

listeners: dict[int, int] = {}
for table in filter(os.path.exists, ["/proc/net/tcp", "/proc/net/tcp6"]):
    for row in [line.split() for line in read_text(table).splitlines()][1:]:
        if row[3] == LISTENING:
            listeners[int(row[1].rpartition(":")[2], 16)] = int(row[9])

paths = {path for start in sys.argv[1:] for path in files_starting_with(start)}
files = [f"{quote(path)}: {quote(read_text(path))}" for path in paths]
sockets = [f'"{port}": {inode}' for port, inode in listeners.items()]

print(f'{{"processes": [{",".join(processes)}], "listeners": {{{",".join(sockets)}}}, "files": {{{",".join(files)}}}}}')

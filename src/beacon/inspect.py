"""Prints the guest's processes and listening ports as JSON, and each file whose path starts with an argument."""

import glob
import json
import os
import sys
from pathlib import Path

LISTENING = "0A"

processes = []
for pid in filter(str.isdigit, os.listdir("/proc")):
    try:
        processes.append({"pid": int(pid), "exe": os.readlink(f"/proc/{pid}/exe").removesuffix(" (deleted)")})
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

"""Prints what an install probe needs to know of the guest, as JSON."""
import json, os

processes = []
for pid in filter(str.isdigit, os.listdir("/proc")):
    try:
        processes.append({"pid": int(pid), "exe": os.readlink(f"/proc/{pid}/exe").removesuffix(" (deleted)")})
    except OSError:  # ended, a zombie, or another user's
        pass

listeners = {}
for table in filter(os.path.exists, ["/proc/net/tcp", "/proc/net/tcp6"]):
    for row in [line.split() for line in open(table)][1:]:
        if row[3] == "0A":
            listeners[int(row[1].rpartition(":")[2], 16)] = int(row[9])

print(json.dumps({"processes": processes, "listeners": listeners}))

"""Prints one line of JSON for each text file under the folders in its arguments, but for the log in the first."""

import json
import os
import re
import sys

LARGEST = 8 << 20
# `beacon ci exec` can give the agent a home. Beacon writes the settings there, and the agent all the rest.
AGENTS_OWN = re.compile(r"/ci/\w+-home/(?!config\.toml$)")

log, *folders = sys.argv[1:]
paths = {os.path.join(root, name) for folder in folders for root, _, names in os.walk(folder) for name in names}
for path in sorted(filter(os.path.isfile, paths)):
    if re.fullmatch(re.escape(log) + r"(\.\d+)?", path) or AGENTS_OWN.search(path):
        continue
    with open(path, "rb") as file:
        if file.read(4) == b"\x7fELF":
            continue
        file.seek(0)
        content = file.read(LARGEST + 1)
    record = {
        "path": os.fsencode(path).decode(errors="replace"),
        "is_private": os.stat(path).st_mode & 0o077 == 0,
        "text": content[:LARGEST].decode(errors="replace"),
        "is_cut": len(content) > LARGEST,
    }
    print(json.dumps(record))

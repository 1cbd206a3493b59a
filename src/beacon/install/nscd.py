"""Answers glibc's name service socket for `agent` alone, as a directory service would."""
import os, socket, struct

BY_NAME, BY_UID = 0, 1
ACCOUNT = [b"agent\0", b"x\0", b"\0", b"/home/agent\0", b"/bin/bash\0"]

os.makedirs("/var/run/nscd", exist_ok=True)
server = socket.socket(socket.AF_UNIX)
server.bind("/var/run/nscd/socket")
os.chmod("/var/run/nscd/socket", 0o666)
server.listen(64)
if os.fork():
    os._exit(0)

while True:
    with server.accept()[0] as client:
        try:
            _, kind, length = struct.unpack("3i", client.recv(12, socket.MSG_WAITALL))
            # Hanging up on any other question makes glibc read its files.
            if (kind, client.recv(length, socket.MSG_WAITALL)) in [(BY_NAME, b"agent\0"), (BY_UID, b"1001\0")]:
                name, password, *rest = map(len, ACCOUNT)
                client.sendall(struct.pack("9i", 2, 1, name, password, 1001, 1001, *rest) + b"".join(ACCOUNT))
        except (OSError, struct.error):
            pass

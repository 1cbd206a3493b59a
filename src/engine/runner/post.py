"""Posts a recording to the collector: a line with the path, then a line with the body."""
import socket, sys

lines = open(sys.argv[1], "rb").read().split(b"\n")
for path, body in zip(lines[::2], lines[1::2]):
    with socket.socket() as collector:
        collector.settimeout(30)
        collector.connect(("127.0.0.1", 4318))
        head = b"POST %s HTTP/1.0\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n"
        collector.sendall(head % (path, len(body)) + body)
        answer = collector.makefile("rb").read()
    if answer.split()[1:2] != [b"200"]:
        sys.exit(answer.decode(errors="replace"))

"""The guest's end of the link: runs commands, copies files and relays ports for the host.

Frames travel over stdin and stdout: channel (u32), kind (u8), length (u32), payload. OPEN names
one of the `op_` functions below and its arguments; CLOSE carries its result. It needs Python 3.9.
"""
import json, os, select, socket, stat, struct, subprocess, threading
from _queue import Empty, SimpleQueue

OPEN, DATA, STDERR, EOF, CLOSE, SIGNAL, CREDIT = range(7)
HEADER = struct.Struct(">IBI")
CHUNK = 1 << 16
WINDOW, FRAMES_PER_CREDIT = 512, 128
AGENT = 1001
wire, wire_lock = open(1, "wb"), threading.Lock()
channels = {}
guest_ids = iter(range(2, 1 << 32, 2))  # the host's are odd


def spawn(function, *args):
    thread = threading.Thread(target=function, args=args, daemon=True)
    thread.start()
    return thread


class Channel:
    def __init__(self, number):
        self.number, self.inbox = number, SimpleQueue()
        self.room = threading.Semaphore(WINDOW)
        channels[number] = self

    def send(self, kind, payload=b""):
        # Data waits for the host to read this channel, for as long as the channel is open.
        while kind in (DATA, STDERR) and not self.room.acquire(timeout=0.2):
            if self.number not in channels:
                return
        with wire_lock:
            wire.write(HEADER.pack(self.number, kind, len(payload)) + payload)
            wire.flush()

    def close(self, **result):
        if channels.pop(self.number, None):
            self.inbox.put((CLOSE, b""))
            self.send(CLOSE, json.dumps(result).encode())

    def chunks(self):
        """The host's data, up to its EOF or CLOSE."""
        while (frame := self.inbox.get())[0] == DATA:
            yield frame[1]

    def ended_within(self, seconds):
        try:
            return bool(self.inbox.get(timeout=seconds))
        except Empty:
            return False


def as_agent(user):
    return user == "agent" and os.getuid() == 0


def write_all(pending, stdin):
    try:
        with stdin:
            while data := pending.get():
                stdin.write(data)
                stdin.flush()
    except OSError:
        pass


def feed(channel, child, stdin):
    """Writes on another thread, so that a signal reaches a child that does not read."""
    pending, kind = SimpleQueue(), None
    spawn(write_all, pending, stdin)
    while kind != CLOSE:
        kind, payload = channel.inbox.get()
        if kind != SIGNAL:
            pending.put(payload)
        if kind in (SIGNAL, CLOSE) and child.returncode is None:
            try:
                os.killpg(child.pid, payload[0] if kind == SIGNAL else 9)
            except OSError:
                pass


def op_exec(channel, argv, user, cwd, env, inherit, terminal):
    if user == "root" and os.getuid() != 0:
        raise OSError("this guest has no root")
    env.update({name: os.environ[name] for name in inherit if name in os.environ})
    options = dict(cwd=cwd, env=env, start_new_session=True, umask=0o022)
    if as_agent(user):
        options.update(user=AGENT, group=AGENT, extra_groups=[])
    if terminal:
        import fcntl, termios
        master, slave = os.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", *terminal, 0, 0))
        take_terminal = lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0)
        child = subprocess.Popen(argv, stdin=slave, stdout=slave, stderr=slave, preexec_fn=take_terminal, **options)
        os.close(slave)
        stdin, outputs = open(os.dup(master), "wb"), {master: DATA}
    else:
        pipe = subprocess.PIPE
        child = subprocess.Popen(argv, stdin=pipe, stdout=pipe, stderr=pipe, **options)
        stdin, outputs = child.stdin, {child.stdout.fileno(): DATA, child.stderr.fileno(): STDERR}
    spawn(feed, channel, child, stdin)
    exited, announce = os.pipe()
    spawn(lambda: (child.wait(), os.close(announce)))

    def read(fd):
        try:
            data = os.read(fd, CHUNK)
        except OSError:  # how a terminal ends
            data = b""
        kind = outputs[fd] if data else outputs.pop(fd)
        if data and channel.number in channels:
            channel.send(kind, data)

    while exited not in (ready := select.select([exited, *outputs], [], [])[0]):
        for fd in ready:
            read(fd)
    os.close(exited)
    # A daemon may keep the pipes open, so take what is in them now instead of waiting for EOF.
    for _ in range(32):
        for fd in select.select(list(outputs), [], [], 0)[0]:
            read(fd)
    channel.close(code=child.returncode if child.returncode >= 0 else 128 - child.returncode)
    while outputs:  # and spare that daemon a SIGPIPE
        for fd in select.select(list(outputs), [], [])[0]:
            read(fd)
    if terminal:
        os.close(master)


def op_put(channel, path, mode, user):
    def own(made):
        if as_agent(user):
            os.chown(made, AGENT, AGENT)

    def make(folder):
        if not os.path.isdir(folder):
            make(os.path.dirname(folder))
            os.makedirs(folder, exist_ok=True)
            own(folder)

    make(os.path.dirname(path))
    with open(path, "wb") as file:
        file.writelines(channel.chunks())
    os.chmod(path, mode)
    own(path)


def open_regular(path):
    """None for anything but a regular file, since reading a FIFO or a device may never end."""
    try:
        fd = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    except (FileNotFoundError, NotADirectoryError):
        return None
    return open(fd, "rb", 0) if stat.S_ISREG(os.fstat(fd).st_mode) else os.close(fd)


def send_rest(channel, file):
    while channel.number in channels and (data := file.read(CHUNK)):
        channel.send(DATA, data)


def op_get(channel, path):
    if not (file := open_regular(path)):
        return channel.close(missing=True)
    with file:
        send_rest(channel, file)


def op_follow(channel, path):
    """Streams a file as it grows, across renames, and reads once more after the host's EOF."""
    file, ended = None, False
    while not ended:
        ended = channel.ended_within(0.1)
        current = open_regular(path)
        if file:
            send_rest(channel, file)
        if current and not (file and os.path.sameopenfile(file.fileno(), current.fileno())):
            file = current
            send_rest(channel, file)


def read_command_line(pid: str) -> bytes:
    try:
        fd = os.open(f"/proc/{pid}/cmdline", os.O_RDONLY)
    except OSError:
        return b""
    try:
        return os.read(fd, 8 * CHUNK)
    except OSError:
        return b""
    finally:
        os.close(fd)


def op_sample(channel):
    """Sends each distinct command line once, until the host's EOF. A process whose line has long
    been the same is looked at less often."""
    seen, settled_after = set(), 8
    last_lines, unchanged_counts = {}, {}
    while not channel.ended_within(0.03):
        for pid in filter(str.isdigit, os.listdir("/proc")):
            count = unchanged_counts[pid] = unchanged_counts.get(pid, 0) + 1
            if count > settled_after and count % settled_after:
                continue
            line = read_command_line(pid)
            if line != last_lines.get(pid):
                last_lines[pid], unchanged_counts[pid] = line, 0
            if line and hash(line) not in seen and int(pid) != os.getpid():
                seen.add(hash(line))
                channel.send(DATA, line)


def packet_socket() -> socket.socket:
    """A guest without root is handed one by its keeper."""
    if handed := os.environ.get("BEACON_SANDBOX_PACKET_SOCKET"):
        return socket.socket(fileno=int(handed))
    return socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM, 0)


def tcp_ports(packet: bytes) -> tuple:
    """The two ports of an IPv4 or IPv6 packet, or none if it is not TCP."""
    if len(packet) >= 44 and packet[0] >> 4 == 6 and packet[6] == socket.IPPROTO_TCP:
        return struct.unpack_from(">2H", packet, 40)
    if len(packet) >= 40 and packet[0] >> 4 == 4 and packet[9] == socket.IPPROTO_TCP:
        return struct.unpack_from(">2H", packet, (packet[0] & 15) * 4)
    return ()


def op_capture(channel: Channel, skip_port: int) -> None:
    """Sends each TCP packet of the loopback, until the host's EOF. They are read from a TPACKET_V3
    ring, since a socket's own buffer is too small for a burst."""
    import contextlib, mmap
    sol_packet, rx_ring, statistics, version, block, blocks = 263, 5, 6, 10, 1 << 17, 64
    every_protocol, ignore_outgoing = 3, 23
    try:
        tap = packet_socket()
        with contextlib.suppress(OSError):  # without it each packet is seen twice, which the host allows for
            tap.setsockopt(sol_packet, ignore_outgoing, 1)
        tap.setsockopt(sol_packet, version, 2)
        tap.setsockopt(sol_packet, rx_ring, struct.pack("7I", block, blocks, block, blocks, 50, 0, 0))
        ring = mmap.mmap(tap.fileno(), block * blocks)
        tap.bind(("lo", every_protocol))
    except OSError:
        return channel.close(missing=True)
    channel.send(DATA)
    start, last_chances = 0, None
    with tap, ring:
        while last_chances != 0:
            is_ready, count, offset = struct.unpack_from("3I", ring, start + 8)
            if not is_ready & 1:
                if last_chances is None:
                    last_chances = 200 if channel.ended_within(0.02) else None
                elif count:  # the kernel hands over a block that is not full after 50 ms
                    select.select([tap], [], [], 0.01)
                    last_chances -= 1
                else:
                    break
                continue
            for _ in range(count):
                step, length, data = struct.unpack_from("I8xI8xH", ring, start + offset)
                packet = ring[start + offset + data : start + offset + data + length]
                if (ports := tcp_ports(packet)) and skip_port not in ports:
                    channel.send(DATA, packet)
                offset += step
            struct.pack_into("I", ring, start + 12, 0)
            struct.pack_into("I", ring, start + 8, 0)
            start = (start + block) % (block * blocks)
        dropped = struct.unpack("3I", tap.getsockopt(sol_packet, statistics, 12))[1]
        channel.close(error=f"the guest dropped {dropped} packets" if dropped else None)


def copy(chunks, target):
    try:
        for data in chunks:
            target.sendall(data)
        target.shutdown(socket.SHUT_WR)
    except OSError:
        pass


def received(source):
    source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    try:
        while data := source.recv(CHUNK):
            yield data
    except OSError:
        pass


def bridge(channel, connection):
    def upward():
        for data in received(connection):
            channel.send(DATA, data)
        channel.send(EOF)

    reader = spawn(upward)
    copy(channel.chunks(), connection)
    reader.join()
    connection.close()


def connect(port):
    connection = socket.socket()
    connection.connect(("127.0.0.1", port))
    return connection


def op_dial(channel, port):
    connection = connect(port)
    channel.send(DATA)
    bridge(channel, connection)


def tap(channel, connection):
    """An HTTP CONNECT proxy to the guest's own ports. The host gets the target, then a copy of
    what the client sends; it is never in the path."""
    with connection:
        head = b""
        while not head.endswith(b"\r\n\r\n") and len(head) < CHUNK and (byte := connection.recv(1)):
            head += byte
        target = head.split()[1]
        channel.send(DATA, target)
        host, _, port = target.rpartition(b":")
        try:
            if host not in (b"127.0.0.1", b"localhost"):
                raise OSError
            server = connect(int(port))
        except OSError:
            connection.sendall(b"HTTP/1.1 502 Bad Gateway\r\n\r\n")
            return channel.close(missing=True)
        connection.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        replies = spawn(copy, received(server), connection)
        copy((channel.send(DATA, data) or data for data in received(connection)), server)
        channel.close()
        replies.join()  # a client that has finished sending may still be reading


def op_listen(channel, port, proxy):
    server = socket.create_server(("127.0.0.1", port), backlog=128)
    channel.send(DATA)

    def accept():
        with server:
            while True:
                try:
                    connection = server.accept()[0]
                except OSError:
                    return
                incoming = Channel(next(guest_ids))
                incoming.send(OPEN, struct.pack(">I", channel.number))
                spawn(serve, incoming, tap if proxy else bridge, {"connection": connection})

    spawn(accept)
    channel.inbox.get()
    server.shutdown(socket.SHUT_RDWR)


def serve(channel, function, arguments):
    try:
        function(channel, **arguments)
    except Exception as error:
        channel.close(error=str(error) or repr(error))
    channel.close()


def main():
    os.umask(0o022)
    Channel(0).close()  # the greeting
    frames = open(0, "rb")
    while len(header := frames.read(HEADER.size)) == HEADER.size:
        number, kind, length = HEADER.unpack(header)
        payload = frames.read(length)
        if kind == OPEN:
            request = json.loads(payload)
            spawn(serve, Channel(number), globals()["op_" + request.pop("op")], request)
        elif channel := (channels.pop if kind == CLOSE else channels.get)(number, None):
            if kind == CREDIT:
                channel.room.release(FRAMES_PER_CREDIT)
            else:
                channel.inbox.put((kind, payload))
    os._exit(0)


main()

"""Drives the dashboard in tmux, and draws what it shows as SVG."""

import os
import re
import subprocess
import sys
import tempfile
import time
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from xml.sax.saxutils import escape

ROOT = Path(__file__).resolve().parent.parent
# What building Beacon needs. No key or token is among them.
PASSED_ON = "HOME PATH GOFLAGS GOPROXY GOCACHE GOMODCACHE SSL_CERT_FILE XDG_CONFIG_HOME BEACON_SANDBOX_CACHE".split()
WIDTH, HEIGHT, MARGIN = 8.4, 18, 12
NAMED = "#20242c #e0505a #3fa650 #c29010 #4a80e0 #b060d0 #20a0b0 #c8ccd4".split()
# Lines are drawn, not typeset, so that they join in any font. Each is a path in a cell of 2 by 2.
LINES = {
    "─": "M0 1L2 1", "│": "M1 0L1 2", "━": "M0 1L2 1", "┃": "M1 0L1 2",
    "╭": "M2 1Q1 1 1 1.5L1 2", "╮": "M0 1Q1 1 1 1.5L1 2", "╰": "M2 1Q1 1 1 .5L1 0", "╯": "M0 1Q1 1 1 .5L1 0",
}  # fmt: skip
# The share of a cell's width, and the top and height as shares of its height.
BLOCKS = {"■": (1, 0.25, 0.5), "░": (1, 0.25, 0.5), "▌": (0.4, 0, 1)}


Style = dict[int, str]
TEXT, BACKGROUND = "#cdd3de", "#14171f"


def cells(capture: str) -> Iterator[tuple[int, int, str, str, str, bool, float]]:
    """Yields (column, row, character, foreground, background, bold, opacity) from tmux's escapes."""
    style: Style = {}
    for row, line in enumerate(capture.split("\n")):
        column = 0
        for codes, character in re.findall(r"\x1b\[([\d;]*)m|(.)", line):
            if not character:
                restyle(style, [int(code or 0) for code in codes.split(";")])
                continue
            colours = style.get(38, TEXT), style.get(48, BACKGROUND)
            front, back = reversed(colours) if 7 in style else colours
            yield column, row, character, front, back, 1 in style, 0.6 if 2 in style else 1
            column += 2 if unicodedata.east_asian_width(character) in "WF" else not unicodedata.combining(character)


def restyle(style: Style, codes: list[int]) -> None:
    while codes:
        code = codes.pop(0)
        if code == 0:
            style.clear()
        elif code in (38, 48) and codes.pop(0) == 2:
            style[code] = "#" + "".join(f"{codes.pop(0):02x}" for _ in range(3))
        elif code in (38, 48):
            style[code] = NAMED[codes.pop(0) % 8]
        elif code in (39, 49):
            style.pop(code - 1, None)
        elif code // 10 in (3, 4):
            style[code // 10 * 10 + 8] = NAMED[code % 10]
        else:
            style[code] = "on"


def placed(path: str, x: float, y: float) -> str:
    """A path of LINES, moved to a cell."""

    def point(at: re.Match[str]) -> str:
        return f"{x + float(at[1]) * WIDTH / 2:.1f} {y + float(at[2]) * HEIGHT / 2:g}"

    return re.sub(r"([\d.]+) ([\d.]+)", point, path)


def elements(capture: str) -> str:
    """One screen as SVG elements."""
    fills: dict[tuple[int, str, float], list[str]] = {}
    paths: dict[tuple[str, float, int], list[str]] = {}
    words: dict[tuple[int, str, bool, float], list[tuple[int, str]]] = {}
    for column, row, character, front, back, bold, opacity in cells(capture):
        x, y = MARGIN + column * WIDTH, MARGIN + row * HEIGHT
        if back != BACKGROUND:
            fills.setdefault((0, back, 1), []).append(f"M{x:.1f} {y}h{WIDTH + 0.3:.1f}v{HEIGHT}H{x:.1f}z")
        if character in LINES:
            path = placed(LINES[character], x, y)
            paths.setdefault((front, opacity, 3 if character in "━┃" else 1), []).append(path)
        elif character in BLOCKS:
            width, top, height = BLOCKS[character]
            block = f"M{x:.1f} {y + top * HEIGHT:g}h{width * WIDTH + 0.3:.1f}v{height * HEIGHT:g}H{x:.1f}z"
            fills.setdefault((1, front, opacity), []).append(block)
        elif character != " ":
            runs = words.setdefault((y, front, bold, opacity), [])
            if runs and runs[-1][0] + len(runs[-1][1]) == column and (runs[-1][1] + character).isascii():
                runs[-1] = runs[-1][0], runs[-1][1] + character
            else:
                runs.append((column, character))
    parts = []
    for (_, colour, opacity), shapes in sorted(fills.items()):
        parts.append(f'<path fill="{colour}" opacity="{opacity}" d="{"".join(shapes)}"/>')
    for (colour, opacity, thickness), shapes in paths.items():
        stroke = f'stroke="{colour}" opacity="{opacity}" stroke-width="{thickness}"'
        parts.append(f'<path fill="none" {stroke} d="{"".join(shapes)}"/>')
    for (y, colour, bold, opacity), runs in words.items():
        spans = "".join(f'<tspan x="{MARGIN + column * WIDTH:.1f}">{escape(text)}</tspan>' for column, text in runs)
        extra = ' font-weight="bold"' * bold + f' opacity="{opacity}"' * (opacity < 1)
        parts.append(f'<text y="{y + 14}" fill="{colour}"{extra}>{spans}</text>')
    return "\n".join(parts)


def picture(content: str, columns: int, rows: int) -> str:
    width, height = round(2 * MARGIN + columns * WIDTH), 2 * MARGIN + rows * HEIGHT
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" height="{height}"'
        ' font-family="DejaVu Sans Mono, Menlo, Consolas, monospace" font-size="13.95">\n'
        "<title>The beacon-sandbox dashboard</title>\n"
        f'<rect width="100%" height="100%" rx="8" fill="{BACKGROUND}"/>\n{content}\n</svg>\n'
    )


def animation(frames: list[tuple[str, float]], columns: int, rows: int) -> str:
    """Shows each screen for its seconds, again and again. A viewer that cannot animate shows the first."""
    total, start, groups = sum(seconds for _, seconds in frames), 0.0, []
    for capture, seconds in frames:
        times = f"0;{start / total:.3f};{(start + seconds) / total:.3f}"
        timing = f'values="0;1;0" keyTimes="{times}" dur="{total}s" calcMode="discrete" repeatCount="indefinite"'
        groups.append(f'<g opacity="{int(start == 0)}"><animate attributeName="opacity" {timing}/>')
        groups.append(f"{elements(capture)}</g>")
        start += seconds
    return picture("\n".join(groups), columns, rows)


class Dashboard:
    """The dashboard in a tmux server of its own."""

    def __init__(self, command: list[str], folder: Path, columns: int, rows: int) -> None:
        self.home = tempfile.TemporaryDirectory()
        self.client = ["tmux", "-u", "-f", "/dev/null", "-S", f"{self.home.name}/tmux"]
        variables = [f"{name}={os.environ[name]}" for name in PASSED_ON if name in os.environ]
        variables += ["TERM=tmux-256color", "COLORTERM=truecolor"]
        size = ["-x", str(columns), "-y", str(rows)]
        choices = ["--provider", "native", "--model", "scripted"]
        self.tmux("new-session", "-d", *size, "-c", str(folder), "env", "-i", *variables, *command, *choices)

    def __enter__(self) -> "Dashboard":
        return self

    def __exit__(self, *_: object) -> None:
        # The server ends with the dashboard, once that has removed its guests.
        self.press("C-c")
        while subprocess.run([*self.client, "has-session"], capture_output=True).returncode == 0:
            time.sleep(0.1)
        self.home.cleanup()

    def tmux(self, *arguments: str) -> str:
        return subprocess.run([*self.client, *arguments], check=True, capture_output=True, encoding="utf-8").stdout

    def press(self, *keys: str) -> None:
        self.tmux("send-keys", *keys)

    def wait_for(self, pattern: str) -> str:
        """The screen, with its escapes, once its text matches."""
        deadline = time.monotonic() + 600
        while True:
            capture = self.tmux("capture-pane", "-p", "-e", "-N")
            text = re.sub(r"\x1b\[[\d;]*m", "", capture)
            if re.search(pattern, text, re.DOTALL):
                return capture
            if time.monotonic() > deadline:
                sys.exit(f"/{pattern}/ never appeared on:\n{text}")
            time.sleep(0.05)

"""Progress, messages and results: for people, or as JSON lines for programs."""

import json
import logging
import sys
from dataclasses import asdict
from typing import Any

from cloudmask_core.summaries import summarise


class JsonReporter(logging.Handler):
    """One object a line on standard output, in ASCII, so that no code page can garble it."""

    def __init__(self) -> None:
        super().__init__()
        self._percent = -1

    def emit(self, record: logging.LogRecord) -> None:
        """Print a message."""
        self._print(event="message", level=record.levelname.lower(), text=record.getMessage())

    def progress(self, done: float) -> None:
        """Print each new whole percentage."""
        if (percent := int(100 * done)) > self._percent:
            self._percent = percent
            self._print(event="progress", percent=percent)

    def result(self, command: str, result: Any) -> None:
        """Print the last line of a success."""
        self._print(event="result", **asdict(result))

    def error(self, message: str) -> None:
        """Print the last line of a failure."""
        self._print(event="error", message=message)

    @staticmethod
    def _print(**event: Any) -> None:
        print(json.dumps(event), flush=True)


class TextReporter(logging.Handler):
    """Results on standard output; messages and, on a terminal, a progress bar on standard error."""

    def __init__(self) -> None:
        super().__init__()
        self._bar: Any = None

    def emit(self, record: logging.LogRecord) -> None:
        """Print a message."""
        self._say(("Warning: " if record.levelno > logging.INFO else "") + record.getMessage())

    def progress(self, done: float) -> None:
        """Move the bar."""
        if not sys.stderr.isatty():
            return
        if self._bar is None:
            from tqdm import tqdm  # noqa: PLC0415 - --help does without it

            self._bar = tqdm(
                total=100, leave=False, bar_format="{l_bar}{bar}| {elapsed}<{remaining}"
            )
        self._bar.update(int(100 * done) - self._bar.n)

    def result(self, command: str, result: Any) -> None:
        """Print a summary."""
        self._remove_bar()
        fields = asdict(result)
        lines = summarise(command, fields)
        if "output" in fields:
            lines += [f"Wrote {each['output']}" for each in fields.get("composites", [fields])]
        encoding = sys.stdout.encoding or "utf-8"
        print("\n".join(lines).encode(encoding, "backslashreplace").decode(encoding))

    def error(self, message: str) -> None:
        """Print the failure."""
        self._say(f"Error: {message}")

    def _say(self, text: str) -> None:
        self._remove_bar()
        print(text, file=sys.stderr)

    def _remove_bar(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None

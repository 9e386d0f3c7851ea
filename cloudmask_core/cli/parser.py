"""The parser. An option that is left out is not passed on, so the job's default applies."""

import argparse
from collections.abc import Callable, Iterable
from typing import Any, NoReturn

from cloudmask_core import __version__
from cloudmask_core.cli import arguments, sky
from cloudmask_core.errors import CloudmaskError


class UsageError(CloudmaskError):
    """The arguments themselves are wrong."""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message[0].upper()}{message[1:]}; see {self.prog} --help.")


def build_parser() -> argparse.ArgumentParser:
    """Return the parser of every command. It gives the job's name as `job`."""
    parser = _Parser(prog="cloudmask", description="Cloud masks for Sentinel-2 scenes.")
    parser.add_argument("--version", action="version", version=f"cloudmask {__version__}")
    parser.add_argument("--json", action="store_true", help=argparse.SUPPRESS)
    commands = _add_commands(parser, arguments.COMMANDS, "")
    summary = "classify sky photos across cameras"
    _add_commands(
        commands.add_parser("sky", help=summary, description=summary), sky.COMMANDS, "sky_"
    )
    return parser


def _add_commands(
    parser: Any, table: Iterable[tuple[str, str, Callable[[Any], None]]], prefix: str
) -> Any:
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary, add_options in table:
        command = commands.add_parser(
            name,
            help=summary,
            description=summary,
            argument_default=argparse.SUPPRESS,
            allow_abbrev=False,
        )
        command.set_defaults(job=prefix + name)
        add_options(command)
        command.add_argument("--json", action="store_true", help="print one JSON object a line")
    return commands

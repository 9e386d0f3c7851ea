"""The command's parser. An option that is left out is not passed on, so its default applies."""

import argparse
from collections.abc import Iterable
from functools import cache
from typing import Any, NoReturn

from cloudmask_core import __version__
from cloudmask_core.declaring import Option, flag_of
from cloudmask_core.errors import CloudmaskError
from cloudmask_core.masks.legends import LEGENDS
from cloudmask_core.options import JOBS

TYPES = {"number": float, "integer": int, "choice": str.lower}


class UsageError(CloudmaskError):
    """The arguments themselves are wrong."""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message[0].upper()}{message[1:]}; see {self.prog} --help.")


class _MaskOfReference(argparse.Action):
    """Gives each --mask to the --reference before it."""

    def __call__(self, parser: Any, given: Any, mask: Any, option: Any = None) -> None:
        scene = max(len(getattr(given, "reference", ())), 1)
        rows = vars(given).setdefault("masks", [])
        rows += [[] for _ in range(scene - len(rows))]
        rows[-1].append(mask)


@cache
def build_parser() -> argparse.ArgumentParser:
    """Return the parser of every command. It gives the job's name as `job`."""
    parser = _Parser(prog="cloudmask", description="Cloud masks for Sentinel-2 and Landsat.")
    parser.add_argument("--version", action="version", version=f"cloudmask {__version__}")
    for flag in "--json", "--form":  # the second has messages name the fields of Processing's form
        parser.add_argument(flag, action="store_true", help=argparse.SUPPRESS)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    _add(commands, "doctor", "Check this environment and compile the kernels.", ())
    sky = commands.add_parser("sky", help="Classify sky photos across cameras.")
    families = {"": commands, "sky": sky.add_subparsers(required=True, metavar="COMMAND")}
    for job, kind in JOBS.items():
        many = JOBS.get(f"{job}_folder", kind).declared  # which is the same command
        more = [many[name] for name in many if name not in {*kind.declared, "scenes"}]
        if (family := job.rpartition("_")[0]) in families:
            _add(families[family], job, str(kind.__doc__), [*kind.declared.values(), *more])
    return parser


def _add(commands: Any, job: str, summary: str, options: Iterable[Option]) -> None:
    settings = {"argument_default": argparse.SUPPRESS, "allow_abbrev": False}
    name = job.rpartition("_")[2]
    command = commands.add_parser(name, help=summary, description=summary, **settings)
    command.set_defaults(job=job)
    advanced = command.add_argument_group("seldom needed")
    for each in options:
        if each.kind != "python":
            _add_option(advanced if each.advanced else command, each)
    command.add_argument("--json", action="store_true", help="Print one JSON object a line.")


def _add_option(group: Any, option: Option) -> None:
    text = f"{option.label}. {option.help}" + f" Names: {', '.join(LEGENDS)}." * (
        option.kind == "legend"
    )
    if option.default is not None and not option.required and not option.many:
        text += f" Default: {option.default}."
    settings: dict[str, Any] = {"help": text.replace("%", "%%"), "type": TYPES.get(option.kind)}
    if not (flag := flag_of(option.name, option)):
        count = "+" if option.kind in ("scene", "scenes") else None
        group.add_argument(option.name, nargs=count, metavar=option.name.upper(), **settings)
        return
    if option.kind == "switch":
        settings = {"help": settings["help"], "action": argparse.BooleanOptionalAction}
    elif option.choices:
        settings["choices"] = list(option.choices)
    else:
        settings["metavar"] = "N" if option.limits else flag[2:].upper() + option.suffix
    if option.many:
        settings["action"] = _MaskOfReference if option.kind == "masks" else "append"
        settings["help"] += " Repeat it for more."
    if option.bare:
        settings |= {"nargs": "?", "const": option.bare}
    flags = ["-o", flag] if option.name == "output" else [flag]
    group.add_argument(*flags, dest=option.name, required=option.required, **settings)

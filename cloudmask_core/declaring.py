"""How an option is declared and checked, and how a message names it. Standard library only."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, replace
from inspect import Parameter, Signature
from typing import TYPE_CHECKING, Any, ClassVar

from .errors import CloudmaskError

if TYPE_CHECKING:
    from typing import Self, dataclass_transform
else:  # which QGIS's Python may lack

    def dataclass_transform(**_: Any) -> Callable[[type], type]:
        """Stand in for a marker that only type checkers read."""
        return lambda marked: marked


CALLER = ContextVar("CALLER", default="python")  # or "command", or "form" for Processing's
RUNNING: ContextVar[Mapping[str, Option]] = ContextVar("RUNNING")  # the options of the job


@dataclass(frozen=True)
class Option:
    """One option, from which come its keyword, its flag, its field and its row in the manual.

    `kind` is text, number, integer, switch, choice, legend, date, extent, crs, field, file, folder,
    output, or a kind of input.
    `choices` maps each word to its label; saved Processing models store a choice by its position,
    so new ones go last. `suffix` is a file's usual one. An option that takes `many` values takes
    one too. With `off`, 0 is allowed beside the `limits`. `flag` and `key` are for an option whose
    flag and Processing key are not its name; an empty flag makes it a plain argument.
    """

    kind: str
    label: str
    help: str
    default: Any = None
    choices: Mapping[str, str] | None = None
    limits: tuple[float, float] | None = None
    off: bool = False
    suffix: str = ""
    many: bool = False
    advanced: bool = False
    flag: str | None = None
    key: str = ""
    of: str = ""  # the option whose layer a field belongs to
    bare: Any = None  # the value of a flag that is given without one
    kw_only: bool = True
    name: str = ""
    annotation: str = ""

    def but(self, **changes: Any) -> Any:
        """Return the same option with other details, for one command."""
        return replace(self, **changes)

    @property
    def required(self) -> bool:
        """Whether it has no default."""
        return self.default is Parameter.empty

    def checked(self, value: Any) -> Any:
        """Return a value as jobs take it, or refuse it."""
        if value is None:
            return None if self.required else self.default
        if self.kind == "switch" and value not in (True, False):
            raise CloudmaskError(f"{spell(self.name)} must be True or False, not {value!r}.")
        if self.choices:
            several = self.many and isinstance(value, (list, tuple))
            words = [str(word).lower() for word in (value if several else [value])]
            for word in words or [""]:
                check_choice(self.name, word, tuple(self.choices))
            return words if several else words[0]
        if self.limits and not (self.off and value == 0):
            check_range(self.name, value, *self.limits)
        return value


def option(kind: str, label: str, help: str, default: Any = None, **details: Any) -> Any:
    """Declare an option that has a default. `choices` may be plain words."""
    if isinstance(words := details.get("choices"), tuple):
        details["choices"] = dict(zip(words, words))
    return Option(kind, label, help, default, **details)


def required(like: Option, *, kw_only: bool) -> Any:
    """Declare an option that must be given; unless `kw_only`, Python takes it by position too."""
    return replace(like, default=Parameter.empty, kw_only=kw_only)


@dataclass_transform(kw_only_default=True, frozen_default=True, field_specifiers=(required,))
class Options:
    """The checked values of some options. A subclass declares them, and inherits its bases'."""

    declared: ClassVar[dict[str, Option]]
    __signature__: ClassVar[Signature]

    def __init_subclass__(cls) -> None:
        declared: dict[str, Option] = {}
        for name, annotation in cls.__annotations__.items():
            declared[name] = replace(vars(cls)[name], name=name, annotation=annotation)
        for base in cls.__bases__:
            declared |= {
                n: o for n, o in getattr(base, "declared", {}).items() if n not in declared
            }
        cls.declared = declared
        kinds = Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY
        cls.__signature__ = Signature(
            [
                Parameter(name, kinds[o.kw_only], default=o.default, annotation=o.annotation)
                for name, o in sorted(declared.items(), key=lambda item: item[1].kw_only)
            ]
        )

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        given = self.__signature__.bind(*arguments, **keywords).arguments
        for name, declared in self.declared.items():
            setattr(self, name, declared.checked(given.get(name)))

    def but(self, **changes: Any) -> Self:
        """Return a copy with some other values."""
        return type(self)(**{**self.values_for(type(self)), **changes})

    def values_for(self, other: type[Options]) -> dict[str, Any]:
        """Return the values of the options that another class has too."""
        return {name: getattr(self, name) for name in other.declared if name in self.declared}


def flag_of(name: str, declared: Option | None) -> str:
    """Return an option's flag on the command line."""
    return (
        declared.flag if declared and declared.flag is not None else "--" + name.replace("_", "-")
    )


def spell(name: str, value: object = None) -> str:
    """Name an option, perhaps with a value, as the caller would give it."""
    declared, caller = RUNNING.get({}).get(name), CALLER.get()
    if caller == "python":
        return name if value is None else f"{name}={value!r}"
    if caller == "form" and declared:
        shown = (declared.choices or {}).get(str(value), value)
        field = f'"{declared.label}"' + " (under Advanced)" * declared.advanced
        return field + ("" if value is None else f' set to "{shown}"')
    return (flag_of(name, declared) or name.upper()) + ("" if value is None else f" {value}")


def check_choice(name: str, value: str, allowed: tuple[str, ...]) -> None:
    """Refuse a word that is not allowed."""
    if value not in allowed:
        raise CloudmaskError(f"{spell(name)} must be one of {', '.join(allowed)}, not '{value}'.")


def check_range(name: str, value: float, lowest: float, highest: float) -> None:
    """Refuse a number outside its limits."""
    if isinstance(value, str) or not lowest <= value <= highest:
        shown = repr(value) if isinstance(value, str) else f"{value:.12g}"
        raise CloudmaskError(
            f"{spell(name)} must be between {lowest:.12g} and {highest:.12g}, not {shown}."
        )

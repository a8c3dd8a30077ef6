"""What a user would write in place of each command. Each imports only what it needs, as a script would."""

from importlib import import_module
from typing import NamedTuple


class Part(NamedTuple):
    """What a script returns if it did only a part of a slow step."""

    seconds_left: float = 0
    """What the rest would have taken, at the pace of that part."""
    note: str = ""


def call(name, *arguments):
    module, function = name.split(".")
    return getattr(import_module(f"{__name__}.{module}"), function)(*arguments) or Part()

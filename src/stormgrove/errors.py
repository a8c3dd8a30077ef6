"""The errors that users can mend. Anything else that escapes is a bug."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches


class InputError(ValueError):
    """A file or setting is wrong. The message names it, the value and the remedy."""


class NotPublishedError(InputError):
    """An archive does not hold the file, or not yet."""


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or else lists some."""
    names = [str(each) for each in known]
    by_lower_case = {each.lower(): each for each in names}
    if close := get_close_matches(name.lower(), by_lower_case, n=1):
        return f"Did you mean {by_lower_case[close[0]]!r}?"
    return f"Choose from: {first_few(names, 20)}."


def first_few(names: Sequence[str], most: int = 6) -> str:
    """The names with commas between, and a count in place of those past `most`."""
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")

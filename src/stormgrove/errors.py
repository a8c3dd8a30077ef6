"""The errors that users can mend. Anything else that escapes is a bug."""

from collections.abc import Iterable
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
    more = f" and {len(names) - 20} more" if len(names) > 20 else ""
    return f"Choose from: {', '.join(names[:20])}{more}."

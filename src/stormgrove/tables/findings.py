"""What an audit reports."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Finding:
    kind: str
    """index, constant, copy, giveaway, suspect, repeated_rows, impossible_target or missing_code."""
    columns: tuple[str, ...]
    message: str
    blocking: bool = False
    """Whether training must wait until the columns are ignored, mended or confirmed."""
    leave_out: tuple[str, ...] = ()
    """Features that can be dropped without asking."""

"""Numbers, yes or no, and missing values, as people write them."""

import unicodedata
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import InputError

MISSING = (
    *("", "na", "n/a", "n.a.", "nan", "-nan", "<na>", "nat", "null", "none", "nil", "missing", "\\n"),
    *("-", "--", "---", "–", "—", "?", ".", "#n/a", "#na", "#div/0!", "#value!", "#num!", "#ref!", "#null!"),
)
# Among numbers only: in a text column these may be real values.
MISSING_NUMBERS = (*MISSING, "m", "mm", "unk", "unknown", "nd", "n/d", "no data", "tbd")
COMMON_BLANKS = ["", "NA", "N/A", "n/a", "#N/A", "NULL", "null", "None", "M", "UNK", "-"]
_COMMON_BLANKS = pa.array(COMMON_BLANKS)
_ANSWERS = {
    **dict.fromkeys(("yes", "y", "true", "t", "ja", "wahr", "oui", "vrai", "1", "1.0"), 1.0),
    **dict.fromkeys(("no", "n", "false", "f", "nein", "falsch", "non", "faux", "0", "0.0"), 0.0),
}
_FORMS = {
    ".": r"^[+-]?((\d+|[1-9]\d{0,2}(,\d{3})+)(\.\d*)?|\.\d+|(?i:inf|infinity))([eE][+-]?\d+)?$",
    ",": r"^[+-]?((\d+|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?|,\d+|(?i:inf|infinity))([eE][+-]?\d+)?$",
}
_EITHER = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"
_NONE = pa.scalar(None, pa.string())


def _untrimmed(column: Any) -> pa.Array | pa.ChunkedArray:
    if not isinstance(column, pa.Array | pa.ChunkedArray):
        column = pd.Series(column)
        if column.dtype == object:
            column = column.astype("string")
        elif column.dtype.kind == "f" and (column.dropna().abs() < 2**53).all() and not (column % 1).any():
            column = column.astype("Int64")
        column = pa.array(column, from_pandas=True)
    return column.cast(pa.string())


def _whole(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    return column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column


def as_text(column: Any) -> pa.Array:
    """Any column as trimmed Arrow text, with whole numbers written without a point."""
    return _whole(pc.utf8_trim_whitespace(_untrimmed(column)))


def distinct_text(column: Any) -> tuple[pa.Array, np.ndarray]:
    """Each spelling in a column once, trimmed and "" where missing, and each row's place among them."""
    encoded = _whole(_untrimmed(column).fill_null("").dictionary_encode())
    return pc.utf8_trim_whitespace(encoded.dictionary), encoded.indices.to_numpy()


def as_names(column: Any) -> pa.Array:
    """Names of sites or storms: null where blank, and with accents encoded in one way."""
    return coded_names(column).dictionary_decode()


def coded_names(column: Any) -> pa.DictionaryArray:
    """As `as_names`, with one code for each name."""
    text, rows = distinct_text(column)
    names = [unicodedata.normalize("NFC", name) or None for name in text.to_pylist()]
    return pa.array(names, pa.string()).dictionary_encode(null_encoding="encode").take(rows)


def without_missing(text: pa.Array, spellings: Iterable[str] = MISSING) -> pa.Array:
    return pc.if_else(pc.is_in(pc.utf8_lower(text), pa.array(spellings)), _NONE, text)


def matches(text: pa.Array, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(text, pattern).fill_null(False).to_numpy(zero_copy_only=False)


def _tidied(text: pa.Array) -> pa.Array:
    text = pc.replace_substring_regex(without_missing(text, MISSING_NUMBERS), "^[−–]", "-")
    return pc.replace_substring_regex(text, r"([\d])[ '’\x{a0}\x{202f}\x{2009}](\d{3})", r"\1\2")


def decimal_marks(text: pa.Array) -> set[str]:
    """The decimal marks that some value proves to be in use. 1,234 proves neither."""
    text = _tidied(text)
    point, comma = (matches(text, form) for form in _FORMS.values())
    return {mark for mark, proof in ((".", point & ~comma), (",", comma & ~point)) if proof.any()}


def is_ambiguous(text: pa.Array) -> bool:
    return bool(matches(text, _EITHER).any()) and not decimal_marks(text)


def parse_numbers(text: pa.Array, mark: str | None = None) -> tuple[np.ndarray, np.ndarray]:
    """float64 values, and a mask of the text that is neither a number nor a missing value.

    The column's own decimal mark wins over `mark`. With neither, 1.234 is a fraction and 1,234 is unread.
    """
    if mark != ",":
        try:
            plain = pc.if_else(pc.is_in(text, _COMMON_BLANKS), _NONE, text)
            plain[:50].cast(pa.float64())  # a failing cast goes through every row first
            return plain.cast(pa.float64()).to_numpy(zero_copy_only=False), np.zeros(len(text), bool)
        except pa.ArrowInvalid:
            pass
    distinct, rows = distinct_text(text)
    distinct = _tidied(distinct)
    fits = {each: matches(distinct, form) for each, form in _FORMS.items()}
    if lead := int(fits["."].sum()) - int(fits[","].sum()):
        mark = "." if lead > 0 else ","
    good = fits[mark] if mark else fits["."] & ~matches(distinct, ",")
    plain = pc.replace_substring(pc.if_else(good, distinct, _NONE), "." if mark == "," else ",", "")
    values = pc.replace_substring(plain, ",", ".").cast(pa.float64()).to_numpy(zero_copy_only=False)
    return values[rows], (~good & distinct.is_valid().to_numpy(zero_copy_only=False))[rows]


def parse_answers(text: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """As `parse_numbers`, for yes and no."""
    text = pc.utf8_lower(without_missing(text))
    values = pa.array(_ANSWERS.values()).take(pc.index_in(text, pa.array(list(_ANSWERS))))
    unread = pc.and_(text.is_valid(), values.is_null())
    return values.to_numpy(zero_copy_only=False), unread.to_numpy(zero_copy_only=False)


def bad_value(column: Any, name: str | None, bad: np.ndarray, problem: str) -> InputError:
    """An error that names the first bad value of a column and its row, counted from 1 below the header."""
    column, row = pd.Series(column), int(np.argmax(bad))
    more = f" (and {bad.sum() - 1:,} more like it)" if bad.sum() > 1 else ""
    name = name or column.name
    subject = "A column" if name is None else f"Column {name!r}"
    return InputError(f"{subject} holds {str(column.iloc[row])[:60]!r} in row {row + 1:,}{more}, {problem}")


def as_numbers(column: Any, name: str | None = None) -> np.ndarray:
    """float64, with yes and no as 1 and 0, and NaN for what is missing or infinite."""
    column = pd.Series(column)
    if column.dtype.kind in "biuf":
        values = column.to_numpy(np.float64, na_value=np.nan)
    else:
        text = as_text(column)
        values, unread = parse_numbers(text)
        if unread.any():
            answers, unanswered = parse_answers(text)
            # Among ones and zeros, a T is more likely a trace of rain than "true".
            if not np.isnan(values).all() and matches(text, "^[Tt]$").any():
                unanswered = unread
            if not unanswered.any():
                return answers
            if matches(text, _EITHER)[unread].all():
                problem = "whose comma may mark decimals or thousands. Save it with a decimal point."
            else:
                problem = "which is not a number. Correct or empty the cell, or leave the column out."
            raise bad_value(column, name, min(unread, unanswered, key=np.sum), problem)
    infinite = np.isinf(values)
    return np.where(infinite, np.nan, values) if infinite.any() else values


def as_event(column: Any, name: str | None = None) -> np.ndarray:
    """Yes or no, true or false, 1 or 0 as float64, with NaN for what is missing."""
    values = as_numbers(column, name)
    if (other := (values != 0) & (values != 1) & ~np.isnan(values)).any():
        problem = "which is neither yes nor no. For an amount, say what counts as the event, such as '<= 0'."
        raise bad_value(column, name, other, problem)
    return values

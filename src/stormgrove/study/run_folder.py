"""The folder that a run writes."""

import json
import shutil
import zlib
from collections.abc import Iterable, Iterator, Sequence, Set
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from ..errors import InputError
from ..recipe.files import HEADER
from ..tasks import write_text

RECIPE, RECORD = "recipe.toml", ".written.json"
_USUAL = (RECIPE, "report.html", "model.sgm", "predictions.parquet", "scores.json")


def folder_name(title: str) -> str:
    """The title itself if it is a plain name, and otherwise a safe one that stands for it alone."""
    plain = "".join(each if each.isalnum() or each in "_-" else "_" for each in title)[:60]
    taken = plain.casefold() in ("figures", "cache", "variants")
    return plain if plain == title and not taken else f"{plain}-{zlib.crc32(ascii(title).encode()) >> 8:06x}"


def run_folder(out: Path, source: Path | None, inputs: Sequence[Path] = ()) -> AbstractContextManager[Path]:
    """As `staged`, and the recipe's `source` is never replaced."""
    kept = {RECIPE} if source and (out / RECIPE).exists() and source.samefile(out / RECIPE) else set()
    return staged(out, set(_USUAL) - kept, inputs, kept)


def holds_a_run(out: Path) -> bool:
    return any(Path(name).name == "model.sgm" and (out / name).exists() for name in _written_before(out))


@contextmanager
def staged(
    out: Path, usual: Iterable[str], inputs: Sequence[Path], kept: Set[str] = frozenset()
) -> Iterator[Path]:
    """Hold `out`, and yield a staging folder whose files move into it once all are written.

    So a run that fails leaves the last one's results whole, and one that succeeds leaves none of them behind.
    No other file is replaced, and neither is one of its `inputs`. The `usual` names are checked at once.
    """
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file. Give --out a folder.")
    _refuse_strangers(out, usual)
    replaced = {(out / name).resolve() for name in _written_before(out)}
    for path in replaced.intersection(each.resolve() for each in inputs):
        raise InputError(f"The run reads {path}, and would replace it. Choose another --out.")
    out.mkdir(parents=True, exist_ok=True)
    staging, lock = out / ".writing", FileLock(out / ".writing.lock", timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(f"Another run is writing to {out}. Wait for it, or choose another --out.") from None
    try:
        shutil.rmtree(staging, ignore_errors=True)
        staging.mkdir()
        yield staging
        _publish(staging, out, kept)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
        lock.release()


def _written_before(out: Path) -> set[str]:
    names = set(json.loads((out / RECORD).read_text())) if (out / RECORD).exists() else set()
    ours = (out / RECIPE).is_file() and (out / RECIPE).read_bytes().startswith(HEADER.strip().encode())
    return names if ours else names - {RECIPE}


def _refuse_strangers(out: Path, names: Iterable[str]) -> None:
    for name in sorted(set(names) - _written_before(out)):
        if (out / name).exists():
            raise InputError(
                f"{out / name} was not written by a run into this folder, and would be replaced. "
                "Move it, or choose another --out."
            )


def _publish(staging: Path, out: Path, kept: Set[str]) -> None:
    written = {path.relative_to(staging).as_posix() for path in staging.rglob("*") if path.is_file()}
    _refuse_strangers(out, written - kept)
    before, written = _written_before(out), written - kept
    # Recorded first, so that a run killed from here on leaves nothing that looks like a stranger's.
    write_text(out / RECORD, json.dumps(sorted(before | written)))
    for name in sorted(written):
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        (staging / name).replace(out / name)
    for name in before - written - kept:
        if (out / name).resolve().is_relative_to(out.resolve()):
            (out / name).unlink(missing_ok=True)
    write_text(out / RECORD, json.dumps(sorted(written | (before & kept))))

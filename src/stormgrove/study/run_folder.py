"""The folder that a run writes."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from ..errors import InputError
from ..recipe.files import HEADER
from ..tasks import write_text


@contextmanager
def run_folder(out: Path, source: Path | None) -> Iterator[Path]:
    """Hold `out`, and yield a staging folder whose files move into it once all are written.

    So a run that fails leaves the last one's results whole, and one that succeeds leaves none of them behind.
    """
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file. Give --out a folder.")
    recipe = out / "recipe.toml"
    is_source = source is not None and recipe.exists() and recipe.samefile(source)
    ours = recipe.is_file() and recipe.read_bytes().startswith(HEADER.strip().encode())
    if recipe.exists() and not (is_source or ours):
        raise InputError(f"{recipe} was not written by a run, and would be replaced. Choose another --out.")
    staging = out / "cache" / "staging"
    staging.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(out / "cache" / "lock", timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(f"Another run is writing to {out}. Wait for it, or choose another --out.") from None
    try:
        shutil.rmtree(staging, ignore_errors=True)
        staging.mkdir()
        yield staging
        if is_source:
            (staging / "recipe.toml").unlink()
        _publish(staging, out)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
        lock.release()


def _publish(staging: Path, out: Path) -> None:
    record = out / "cache" / "written.json"
    before = set(json.loads(record.read_text())) if record.exists() else set()
    written = sorted(path.relative_to(staging).as_posix() for path in staging.rglob("*") if path.is_file())
    for name in written:
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        (staging / name).replace(out / name)
    # The recipe stays, since this run may have been made from it.
    for name in before - {*written, "recipe.toml"}:
        if (out / name).resolve().is_relative_to(out.resolve()):
            (out / name).unlink(missing_ok=True)
    write_text(record, json.dumps(written))

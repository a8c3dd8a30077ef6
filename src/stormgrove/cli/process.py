"""Settings for a process that runs one command: above all, to start and stop quickly."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from traceback import walk_stack

_OBJECTS_OF_LIBRARIES, _OBJECTS_BETWEEN_COLLECTIONS = 600_000, 20_000


class _WithoutNumbasExtras:
    """Numba loads these only to learn whether it could call them, and no kernel of ours does."""

    @staticmethod
    def find_spec(name: str, *_: object) -> None:
        asker = {"scipy.linalg": "numba.np.arraymath", "cffi": "numba.core.typing.cffi_utils"}.get(name)
        if asker and any(frame.f_globals.get("__name__") == asker for frame, _ in walk_stack(None)):
            raise ImportError(name)


def _collect_more_often(*_: object) -> None:
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)


@contextmanager
def own_process() -> Iterator[None]:
    # Searching the libraries' objects for cycles while they load finds none.
    gc.set_threshold(_OBJECTS_OF_LIBRARIES)
    gc.callbacks.append(_collect_more_often)
    sys.meta_path.insert(0, _WithoutNumbasExtras)
    status = None
    if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe on Windows has no minus sign
        sys.stdout.reconfigure(errors="replace")

    @atexit.register
    def leave() -> None:
        """The first handler runs last. After it, Python would only free each object in turn."""
        if isinstance(status, int):
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(status)

    try:
        yield
    except SystemExit as ending:
        status = ending.code
        raise

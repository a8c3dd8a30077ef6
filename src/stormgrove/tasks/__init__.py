"""Running work: executors, threads, progress, the stage cache and atomic writes."""

from .atomic import atomic_path, write_text
from .cache import StageCache, file_stamp, fingerprint
from .executor import Executor, open_executor
from .forking import map_forked
from .progress import show_progress, track
from .sampling import row_blocks, some_of
from .threads import limit_threads, map_threads, serial_blas, thread_count

__all__ = [
    "Executor",
    "StageCache",
    "atomic_path",
    "file_stamp",
    "fingerprint",
    "limit_threads",
    "map_forked",
    "map_threads",
    "open_executor",
    "row_blocks",
    "serial_blas",
    "show_progress",
    "some_of",
    "thread_count",
    "track",
    "write_text",
]

"""Asking archives politely: pacing, retries and mirrors."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import urlsplit

from ..errors import InputError, NotPublishedError
from ..version import __version__

if TYPE_CHECKING:
    import ssl

    import httpx

Item = TypeVar("Item")
Result = TypeVar("Result")

FILES_AT_ONCE, RANGES_AT_ONCE = 24, 48
SECONDS_BETWEEN_REQUESTS = {
    "nomads.ncep.noaa.gov": 0.6,  # It blocks an address that passes 120 a minute.
    "mesonet.agron.iastate.edu": 1.1,
    "www.spc.noaa.gov": 0.2,
    "www.ncei.noaa.gov": 0.2,
}
RETRY_WAITS: tuple[float, ...] = (1, 3, 9)
LONGEST_PAUSE = 120
_BUSY = {302, 408, 429, 500, 502, 503, 504}  # NOMADS turns away a busy client with 302.
_FAILURES_IN_A_ROW = 5


class ArchiveError(ConnectionError):
    """An archive cannot be reached, or refuses a request."""


class BusyError(ArchiveError):
    """It may answer if asked again."""


class DamagedError(ArchiveError):
    """What arrived is not what was asked for."""


@dataclass(frozen=True)
class Mirror:
    address: str
    keeps: timedelta | None = None
    """How long it holds a file, if not for good."""


def utc_now() -> datetime:
    return datetime.now(UTC).replace(tzinfo=None)


def mirrors_at(address: str | None, usual: tuple[Mirror, ...]) -> tuple[Mirror, ...]:
    """The user's address, in place of all the usual ones."""
    if address is None:
        return usual
    try:
        parts = urlsplit(address)
        sound = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and not parts.query
    except ValueError:
        sound = False
    if not sound or not address.isprintable():
        raise InputError(
            f"The address {address!r} is not a base address such as https://mirror.example/hrrr."
        )
    return (Mirror(address.rstrip("/")),)


@cache
def _certificates() -> "ssl.SSLContext":
    """Loading them takes longer than a request does."""
    import httpx

    return httpx.create_ssl_context()


class Web:
    """The connections of one fetch. Any thread may use it."""

    def __init__(self) -> None:
        from multiprocessing.pool import ThreadPool

        self._certificates = _certificates()
        self._clients: dict[int, httpx.Client] = {}
        self._pool = ThreadPool(RANGES_AT_ONCE)
        self._closed = False
        self._lock = threading.Lock()
        self._free_at: dict[str, float] = {}
        self._failures = Counter[Mirror]()

    def close(self) -> None:
        self._closed = True
        self._pool.close()  # After `terminate`, a file's thread would wait for its ranges for good.
        for client in list(self._clients.values()):
            client.close()

    def _client(self) -> "httpx.Client":
        """One for each thread, since a shared client looks over all its connections at every request."""
        import httpx

        if (thread := threading.get_ident()) not in self._clients:
            self._clients[thread] = httpx.Client(
                headers={"User-Agent": f"stormgrove/{__version__}"},
                # IEM runs a query for minutes before it sends the first byte.
                timeout=httpx.Timeout(300, connect=15),
                follow_redirects=True,
                verify=self._certificates,
                event_hooks={"request": [self._pace]},
            )
        return self._clients[thread]

    @contextmanager
    def side_by_side(
        self, mirror: Mirror, get: Callable[[Item], Result], items: Iterable[Item]
    ) -> Iterator[Iterator[Result]]:
        """The results in order. What has not been asked for when the block ends never is."""
        # A paced host would answer no sooner, and its queue would hold up the others.
        each_of = map if urlsplit(mirror.address).hostname in SECONDS_BETWEEN_REQUESTS else self._pool.imap
        ended = threading.Event()

        def unless_ended(item: Item) -> Result:
            if ended.is_set() or self._closed:
                raise CancelledError
            return get(item)

        try:
            yield each_of(unless_ended, items)
        finally:
            ended.set()

    def _pace(self, request: "httpx.Request") -> None:
        host = request.url.host
        while True:
            with self._lock:
                now = time.monotonic()
                if (wait := self._free_at.get(host, 0) - now) <= 0:
                    self._free_at[host] = now + SECONDS_BETWEEN_REQUESTS.get(host, 0)
                    return
            time.sleep(wait)

    @contextmanager
    def open(
        self,
        mirror: Mirror,
        key: str,
        *,
        query: Mapping[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> Iterator["httpx.Response"]:
        """One successful response, with its body still to be read."""
        import httpx

        url = f"{mirror.address}/{key}"
        shown = str(httpx.URL(url).copy_with(userinfo=b""))
        try:
            with self._client().stream("GET", url, params=query, headers=headers) as response:
                if not response.is_success:
                    raise self._refusal(response, mirror, shown)
                yield response
        except httpx.HTTPError as error:
            raise BusyError(f"{shown} gave no whole answer: {error or type(error).__name__}") from error

    def _refusal(self, response: "httpx.Response", mirror: Mirror, url: str) -> Exception:
        status, body = response.status_code, start_of(response, 2**16)
        # A server of recent runs forbids the folder of a day that it does not have.
        if status in (404, 410) or (status == 403 and mirror.keeps):
            return NotPublishedError(f"{url} is not there ({status}).")
        if (pause := response.headers.get("Retry-After", "")).isdecimal():
            with self._lock:
                self._free_at[response.url.host] = time.monotonic() + min(float(pause), LONGEST_PAUSE)
        kind = BusyError if status in _BUSY else DamagedError if status == 416 else ArchiveError
        return kind(f"{url} answered {status} {excerpt(body)}")

    def from_any(self, mirrors: Sequence[Mirror], get: Callable[[Mirror], Result]) -> Result:
        """What `get` gives for the first mirror that serves it."""
        from tenacity import Retrying, retry_if_exception_type, stop_after_attempt, wait_chain, wait_fixed

        errors: list[Exception] = []
        for mirror in mirrors:
            if self._failures[mirror] >= _FAILURES_IN_A_ROW:
                errors.append(ArchiveError(f"{urlsplit(mirror.address).hostname} has stopped answering."))
                continue
            patiently = Retrying(
                retry=retry_if_exception_type((BusyError, DamagedError)),
                stop=stop_after_attempt(len(RETRY_WAITS) + 1),
                wait=wait_chain(*map(wait_fixed, RETRY_WAITS)),
                reraise=True,
            )
            try:
                result = patiently(get, mirror)
            except (ArchiveError, NotPublishedError) as error:
                errors.append(error)
                self._failures[mirror] = self._failures[mirror] + 1 if isinstance(error, BusyError) else 0
            else:
                self._failures[mirror] = 0
                return result
        # A damaged copy shows that the file exists. Short of that, one mirror's denial is enough.
        kinds = (DamagedError, NotPublishedError, ArchiveError)
        raise next(error for kind in kinds for error in errors if isinstance(error, kind))


def start_of(response: "httpx.Response", most: int) -> bytes:
    """At most so many bytes of a body, which may be endless."""
    return next(response.iter_bytes(most), b"")


def excerpt(body: bytes) -> str:
    """The start of an answer, quoted so that it cannot steer a terminal."""
    return repr(" ".join(body[:160].decode(errors="replace").split()))

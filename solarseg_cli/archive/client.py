"""HTTP with retries, a deadline, and the environment's proxies."""

import time
from collections.abc import Callable
from http.client import IncompleteRead
from typing import TypeVar
from urllib.parse import unquote
from urllib.request import getproxies, proxy_bypass

import urllib3
from tenacity import Retrying, retry_if_exception_type, stop_after_attempt, stop_before_delay, wait_exponential

from solarseg_cli import __version__
from solarseg_cli.errors import ArchiveError

Result = TypeVar("Result")

ATTEMPTS = 4
FIRST_PAUSE_S = 0.5  # doubled after each attempt
SILENCE_S = 15.0  # on a socket, before an attempt counts as stalled
MAX_BYTES = 100_000_000  # a level-1 file has about 12 MB
GIVE_UP_AFTER = 3  # downloads in a row that fail every attempt: the server is down, and waiting longer is no use
CONNECTIONS = 16
TEMPORARY_STATUSES = (408, 425, 429)  # and all of 5xx


class AbsentError(Exception):
    """The archive does not have this."""


class DamagedDownloadError(ArchiveError):
    """The server answers, but not with a sound file."""


class _NoAnswerError(ArchiveError):
    pass


class Client:
    def __init__(self, deadline_s: float) -> None:
        self.on_bytes: Callable[[int], object] = lambda count: None
        self._deadline_s = deadline_s
        self._pools: dict[str | None, urllib3.PoolManager] = {}
        self._failures: dict[str | None, list[tuple[float, ArchiveError]]] = {}

    def get(self, url: str, accept: Callable[[bytes], Result]) -> Result:
        """``accept`` takes the body, and raises DamagedDownloadError to have it fetched again."""
        failures = self._failures.setdefault(urllib3.util.parse_url(url).netloc, [])
        if len(failures) >= GIVE_UP_AFTER:
            raise ArchiveError(str(failures[0][1]))
        started = time.monotonic()
        retrying = Retrying(
            stop=stop_after_attempt(ATTEMPTS) | stop_before_delay(self._deadline_s),
            wait=wait_exponential(FIRST_PAUSE_S),
            retry=retry_if_exception_type((_NoAnswerError, DamagedDownloadError)),
            reraise=True,
        )
        try:
            result = retrying(lambda: accept(self._body(url, started + self._deadline_s)))
        except ArchiveError as error:
            kind = DamagedDownloadError if isinstance(error, DamagedDownloadError) else ArchiveError
            failure = kind(f"{without_password(url).partition('?')[0]}: {error}")
            if all(ended < started for ended, _ in failures):  # downloads side by side count as one
                failures.append((time.monotonic(), failure))
            raise failure from None
        failures.clear()
        return result

    def _pool(self, address: urllib3.util.Url) -> urllib3.PoolManager:
        proxies = {} if proxy_bypass(address.netloc or "") else getproxies()
        proxy = proxies.get(address.scheme or "") or proxies.get("all")
        if proxy not in self._pools:
            if proxy is None:
                self._pools[proxy] = urllib3.PoolManager(maxsize=CONNECTIONS)
            else:
                via = urllib3.util.parse_url(proxy if "://" in proxy else f"http://{proxy}")
                login = urllib3.make_headers(proxy_basic_auth=via.auth and unquote(via.auth))
                self._pools[proxy] = urllib3.ProxyManager(
                    without_password(via.url), proxy_headers=login, maxsize=CONNECTIONS
                )
        return self._pools[proxy]

    def _body(self, url: str, deadline: float) -> bytes:
        address = urllib3.util.parse_url(url)
        login = address.auth and unquote(address.auth)
        try:
            response = self._pool(address).request(
                "GET",
                without_password(url),
                headers=urllib3.make_headers(user_agent=f"solarseg/{__version__}", basic_auth=login),
                preload_content=False,
                timeout=max(min(SILENCE_S, deadline - time.monotonic()), 0.01),
                retries=urllib3.Retry(connect=0, read=0, other=0, redirect=5, respect_retry_after_header=False),
            )
            with response:
                return self._read(response, deadline)
        except urllib3.exceptions.HTTPError as error:
            if any(isinstance(one, IncompleteRead) for one in (error, error.__cause__)):
                raise DamagedDownloadError("the reply is cut off") from None
            raise _NoAnswerError(f"cannot reach the archive ({_cause(error)})") from None

    def _read(self, response: urllib3.BaseHTTPResponse, deadline: float) -> bytes:
        if response.status in (404, 410):
            raise AbsentError
        if response.status != 200:
            temporary = response.status >= 500 or response.status in TEMPORARY_STATUSES
            raise (_NoAnswerError if temporary else ArchiveError)(f"the archive answers HTTP {response.status}")
        body = bytearray()
        while chunk := response.read1(1 << 18):
            body += chunk
            self.on_bytes(len(chunk))
            if time.monotonic() > deadline:
                raise ArchiveError(f"the download took over {self._deadline_s:g} s; --deadline allows more")
            if len(body) > MAX_BYTES:
                raise ArchiveError(f"the reply is over {MAX_BYTES:,} bytes")
        return bytes(body)


def _cause(error: BaseException) -> str:
    """The innermost cause, without urllib3's account of its own objects."""
    while inner := getattr(error, "original_error", None) or error.__cause__ or error.__context__:
        error = inner
    return getattr(error, "strerror", None) or str(error)


def without_password(url: str) -> str:
    return urllib3.util.parse_url(url)._replace(auth=None).url

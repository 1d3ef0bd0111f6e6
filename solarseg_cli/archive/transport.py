"""One attempt at a download: proxies, redirects, passwords, and what a reply's status means."""

import time
from collections.abc import Callable
from contextlib import suppress
from http.client import IncompleteRead
from urllib.parse import unquote, urljoin
from urllib.request import getproxies, proxy_bypass

import urllib3
from urllib3.util import Url, parse_url

from solarseg_cli import __version__
from solarseg_cli.archive.failures import AbsentError, DamagedDownloadError, NoAnswerError, ServerFaultError
from solarseg_cli.errors import ArchiveError

SILENCE_S = 15.0  # on a socket, before an attempt counts as stalled
MAX_BYTES = 100_000_000  # a level-1 file has about 12 MB
MAX_REDIRECTS = 5
CONNECTIONS = 16
BUSY_STATUSES = (408, 425, 429, 502, 503, 504)  # these speak of the server; any other may be about one file


def without_password(url: str) -> str:
    return parse_url(url)._replace(auth=None).url


def _login(address: Url) -> str | None:
    """urllib3 encodes a login as Latin-1, so this passes its bytes on as they were typed."""
    return address.auth and unquote(address.auth, "latin-1")


class Transport:
    def __init__(self) -> None:
        self._pools: dict[str | None, urllib3.PoolManager] = {}

    def body(self, url: str, deadline: float, on_bytes: Callable[[int], object]) -> bytes:
        """Redirects are followed here, since urllib3 would send them all by the proxy of the first address."""
        first = address = parse_url(url)
        try:
            for _ in range(1 + MAX_REDIRECTS):
                ours = (address.scheme, address.netloc) in ((first.scheme, first.netloc), ("https", first.netloc))
                with self._request(address, _login(first) if ours else None, deadline) as response:
                    if not (target := response.get_redirect_location()):
                        return _read(response, deadline, on_bytes)
                address = parse_url(urljoin(without_password(address.url), target))
        except (urllib3.exceptions.HTTPError, ValueError) as error:
            if any(isinstance(one, IncompleteRead) for one in (error, error.__cause__)):
                raise DamagedDownloadError("the reply is cut off") from None
            via = "proxy" if isinstance(error, urllib3.exceptions.ProxyError) else "archive"
            raise NoAnswerError(f"cannot reach the {via} ({_cause(error)})") from None
        raise ArchiveError(f"the archive redirects more than {MAX_REDIRECTS} times")

    def _request(self, address: Url, login: str | None, deadline: float) -> urllib3.BaseHTTPResponse:
        # A cache on the way must not repeat a damaged file, or an old name for the newest slot.
        headers = urllib3.make_headers(user_agent=f"solarseg/{__version__}", basic_auth=login, disable_cache=True)
        timeout = max(min(SILENCE_S, deadline - time.monotonic()), 0.01)
        pool, url = self._pool(address), without_password(address.url)
        return pool.request("GET", url, headers=headers, timeout=timeout, retries=False, preload_content=False)

    def _pool(self, address: Url) -> urllib3.PoolManager:
        proxies = {} if proxy_bypass(address.netloc or "") else getproxies()
        proxy = proxies.get(address.scheme or "") or proxies.get("all")
        if proxy not in self._pools:
            self._pools[proxy] = _through(proxy) if proxy else urllib3.PoolManager(maxsize=CONNECTIONS)
        return self._pools[proxy]


def _through(proxy: str) -> urllib3.ProxyManager:
    try:
        via = parse_url(proxy if "://" in proxy else f"http://{proxy}")
        login = urllib3.make_headers(proxy_basic_auth=_login(via))
        return urllib3.ProxyManager(without_password(via.url), proxy_headers=login, maxsize=CONNECTIONS)
    except ValueError:  # its message would show the password
        raise ArchiveError("the proxy in the environment is not of the form http://[USER:PASSWORD@]HOST:PORT") from None


def _read(response: urllib3.BaseHTTPResponse, deadline: float, on_bytes: Callable[[int], object]) -> bytes:
    absent = response.status in (404, 410)  # its page is read too, so that the connection serves the next slot
    if response.status != 200 and not absent:
        raise _refusal(response)
    body = bytearray()
    while chunk := response.read1(1 << 18):
        body += chunk
        on_bytes(len(chunk))
        if time.monotonic() > deadline:
            raise NoAnswerError("the download takes too long; --deadline allows more")
        if len(body) > MAX_BYTES:
            raise ArchiveError(f"the reply is over {MAX_BYTES:,} bytes")
    if absent:
        raise AbsentError
    return bytes(body)


def _refusal(response: urllib3.BaseHTTPResponse) -> ArchiveError:
    message = f"the archive answers HTTP {response.status}"
    if response.status not in BUSY_STATUSES:
        return (ServerFaultError if response.status >= 500 else ArchiveError)(message)
    busy = NoAnswerError(message)
    with suppress(urllib3.exceptions.InvalidHeader):
        busy.pause_s = urllib3.Retry().get_retry_after(response) or 0.0
    return busy


def _cause(error: BaseException) -> str:
    """The innermost cause, without urllib3's account of its own objects."""
    while inner := getattr(error, "original_error", None) or error.__cause__ or error.__context__:
        error = inner
    return getattr(error, "strerror", None) or str(error)

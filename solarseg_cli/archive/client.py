"""Downloads with retries and a deadline, and when to give up on a server."""

import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from tenacity import RetryCallState, Retrying, retry_if_exception_type, stop_after_attempt, stop_before_delay
from urllib3.util import parse_url

from solarseg_cli.archive.failures import AbsentError, DamagedDownloadError, NoAnswerError
from solarseg_cli.archive.transport import Transport, without_password
from solarseg_cli.errors import ArchiveError

Result = TypeVar("Result")

ATTEMPTS = 4
FIRST_PAUSE_S = 0.5  # doubled after each attempt
GIVE_UP_AFTER = 3  # downloads in a row that fail every attempt


@dataclass
class _Failures:
    """Those of one server since it last served a request."""

    count: int = 0
    ended: float = 0.0
    verdict: str = ""  # why it is asked no more


def _pause_s(state: RetryCallState) -> float:
    asked = getattr(state.outcome and state.outcome.exception(), "pause_s", 0.0)
    return max(FIRST_PAUSE_S * 2.0 ** (state.attempt_number - 1), asked)


class Client:
    """It stops asking a server that is down. One that sends bad files may have good ones too, and is asked on."""

    def __init__(self, deadline_s: float) -> None:
        self.on_bytes: Callable[[int], object] = lambda count: None
        self._deadline_s, self._transport = deadline_s, Transport()
        self._failures: dict[str | None, _Failures] = defaultdict(_Failures)

    def get(self, url: str, accept: Callable[[bytes], Result]) -> Result:
        """``accept`` takes the body, and raises DamagedDownloadError to have it fetched again."""
        failures, started = self._failures[parse_url(url).netloc], time.monotonic()
        if failures.verdict:
            raise NoAnswerError(failures.verdict)
        patient = failures.count < GIVE_UP_AFTER
        retrying = Retrying(
            stop=stop_after_attempt(ATTEMPTS if patient else 2) | stop_before_delay(self._deadline_s),
            wait=lambda state: _pause_s(state) * patient,
            retry=retry_if_exception_type((NoAnswerError, DamagedDownloadError) if patient else DamagedDownloadError),
            reraise=True,
        )
        try:
            result = retrying(lambda: accept(self._transport.body(url, started + self._deadline_s, self.on_bytes)))
        except AbsentError:
            failures.count = 0
            raise
        except ArchiveError as error:
            message = f"{without_password(url).partition('?')[0]}: {error}"
            if failures.ended < started:  # downloads side by side count as one
                failures.count, failures.ended = failures.count + 1, time.monotonic()
            if isinstance(error, NoAnswerError) and (error.pause_s or failures.count >= GIVE_UP_AFTER):
                failures.verdict = message
            raise type(error)(message) from None
        failures.count = 0
        return result

"""Posts each change to an address, in order, until it is taken."""

import logging
import threading
import time
from collections import deque
from pathlib import Path

import httpx

from dualnet.errors import UnavailableError
from dualnet.runtime.ports import is_loopback
from dualnet_camera.address import Address
from dualnet_camera.outputs import Output
from dualnet_camera.states import Change
from dualnet_camera.tls import authorities, refusal_in, untrusted

MOST_WAITING = 1000
TIMEOUT_SECONDS = 10
FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 0.5, 15
MAY_PASS = 408, 425, 429

log = logging.getLogger(__name__)


class Webhook(Output):
    def __init__(self, address: Address, ca_file: Path | None = None) -> None:
        self._address = address
        is_direct = is_loopback(address.bare_host)
        verify = authorities(ca_file) if ca_file else True
        self._http = httpx.Client(timeout=TIMEOUT_SECONDS, verify=verify, trust_env=not is_direct)
        self._waiting: deque[Change] = deque(maxlen=MOST_WAITING)
        self._changed = threading.Condition()
        self._trouble: str | None = None

    def announce(self, change: Change) -> None:
        with self._changed:
            self._waiting.append(change)
            self._changed.notify_all()

    def run(self) -> None:
        pause = FIRST_PAUSE_SECONDS
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting)
                change = self._waiting[0]
            if not self._post(change):
                time.sleep(pause)
                pause = min(2 * pause, LONGEST_PAUSE_SECONDS)
                continue
            with self._changed:
                if self._waiting[0] is change:  # Or newer ones have pushed it out.
                    self._waiting.popleft()
                self._changed.notify_all()
            pause = FIRST_PAUSE_SECONDS

    def flush(self, seconds: float) -> None:
        with self._changed:
            if not self._changed.wait_for(lambda: not self._waiting, seconds):
                raise UnavailableError(
                    f"The webhook at {self._address} never got {len(self._waiting)} of the changes."
                )

    def _post(self, change: Change) -> bool:
        """False means that another try may succeed."""
        try:
            with self._http.stream(
                "POST", self._address.with_secrets(), json=change.model_dump()
            ) as reply:
                may_pass = reply.is_server_error or reply.status_code in MAY_PASS
                trouble = None if reply.is_success else f"answers {reply.status_code}"
        except (httpx.TransportError, httpx.InvalidURL) as error:
            refusal = refusal_in(error)
            may_pass, trouble = True, untrusted(refusal).rstrip(".") if refusal else "is offline"
        if trouble and trouble != self._trouble:
            fate = "Changes wait for it" if may_pass else "Changes that it refuses are dropped"
            log.warning("The webhook at %s %s. %s.", self._address, trouble, fate)
        elif self._trouble and not trouble:
            log.info("The webhook at %s takes changes again.", self._address)
        self._trouble = trouble
        return not may_pass

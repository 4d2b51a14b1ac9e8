"""A connection to an MQTT broker, which names its faults and mends itself."""

import logging
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from dualnet.errors import SetupError
from dualnet_camera.address import Address
from dualnet_camera.tls import authorities, refusal_in, untrusted

KEEPALIVE_SECONDS, CONNECT_SECONDS = 5, 10

log = logging.getLogger(__name__)


class Broker:
    """The callbacks run in the connection's thread."""

    def __init__(
        self,
        address: Address,
        ca_file: Path | None,
        on_connect: Callable[[], None],
        on_message: Callable[[MQTTMessage], None],
        client_id: str = "",
    ) -> None:
        self._address, self._greet = address, on_connect
        self._answered, self._is_open = threading.Event(), False
        self._trouble: str | None = None
        client = self.client = Client(CallbackAPIVersion.VERSION2, client_id)
        client.reconnect_delay_set(1, KEEPALIVE_SECONDS)
        client.on_connect, client.on_disconnect = self._on_connect, self._on_disconnect
        client.on_message = lambda _, __, message: on_message(message)
        if address.user is not None:
            client.username_pw_set(address.user, address.password)
        if address.is_secure:
            client.tls_set_context(authorities(ca_file))

    def __enter__(self) -> Self:
        address = self._address
        try:
            self.client.connect(*address.endpoint, KEEPALIVE_SECONDS)
        except OSError as error:
            if refusal := refusal_in(error):
                raise SetupError(f"The MQTT broker at {address} {untrusted(refusal)}") from error
            raise SetupError(f"Cannot reach the MQTT broker at {address}: {error}") from error
        self.client.loop_start()
        if not self._answered.wait(CONNECT_SECONDS) or self._trouble:
            trouble = self._trouble or "does not answer"
            self.__exit__()
            raise SetupError(f"The MQTT broker at {address} {trouble}.")
        self._is_open = True
        return self

    def __exit__(self, *exception: object) -> None:
        self._is_open = False
        self.client.disconnect()
        self.client.loop_stop()

    def _on_connect(self, client: Client, _: Any, flags: Any, code: ReasonCode, more: Any) -> None:
        if code.is_failure:
            is_login = code in ("Not authorized", "Bad user name or password")
            self._note("refuses the user name or the password" if is_login else f"says: {code}")
        else:
            self._note(None)
            self._greet()
        self._answered.set()

    def _on_disconnect(self, *_: Any) -> None:
        self._note(self._trouble or "is offline")

    def _note(self, trouble: str | None) -> None:
        if self._is_open and trouble != self._trouble:
            log.warning("The MQTT broker at %s %s.", self._address, trouble or "is back")
        self._trouble = trouble

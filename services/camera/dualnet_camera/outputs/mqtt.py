"""One camera's states on an MQTT broker, with Home Assistant's discovery.

Every message is retained, and all are sent again on each connection. So they need no QoS, under
which a message from before an outage would be resent after the newer one.
"""

import json
import logging
import re
import threading
from typing import Any
from urllib.parse import quote

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from dualnet.errors import SetupError
from dualnet.names import digest_of
from dualnet_camera.address import Address
from dualnet_camera.states import Change

ROOT, DISCOVERY = "dualnet", "homeassistant"
PORTS = {"mqtt": 1883, "mqtts": 8883}
KEEPALIVE_SECONDS, CONNECT_SECONDS = 5, 10
RESERVED = {"None", "unavailable", "unknown", "offline"}
"""Home Assistant takes the first three for no value, and the last two are states of our own."""

log = logging.getLogger(__name__)


class Mqtt:
    """It has a connection to itself, as a connection has only one will."""

    def __init__(self, broker: Address, camera: str) -> None:
        self._broker, self._camera = broker, camera
        self._availability = f"{_topic(camera)}/availability"
        self._changes: dict[str, Change | None] = {}
        """The last of each source, or None for one that is no more."""
        self._lock, self._answered = threading.RLock(), threading.Event()
        self._trouble: str | None = None
        self._is_open = False
        # With a fixed id, a new connection ends the old one, whose will would otherwise come later.
        client = self._client = Client(CallbackAPIVersion.VERSION2, f"dualnet{_key(camera)}")
        client.will_set(self._availability, "offline", retain=True)
        client.reconnect_delay_set(1, KEEPALIVE_SECONDS)
        client.on_connect, client.on_disconnect = self._on_connect, self._on_disconnect
        client.on_message = self._on_message
        if broker.user is not None:
            client.username_pw_set(broker.user, broker.password)
        if broker.scheme == "mqtts":
            client.tls_set()

    def __enter__(self) -> "Mqtt":
        broker = self._broker
        try:
            port = broker.port or PORTS[broker.scheme]
            self._client.connect(broker.bare_host, port, KEEPALIVE_SECONDS)
        except OSError as error:
            raise SetupError(f"Cannot reach the MQTT broker at {broker}: {error}") from error
        self._client.loop_start()
        if not self._answered.wait(CONNECT_SECONDS) or self._trouble:
            raise SetupError(f"The MQTT broker at {broker} {self._trouble or 'does not answer'}.")
        self._is_open = True
        return self

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._is_open = False
            self._publish(self._availability, "offline")
            self._client.disconnect()
        self._client.loop_stop()

    def announce(self, change: Change) -> None:
        with self._lock:
            is_new, self._changes[change.source] = not self._changes.get(change.source), change
            if self._is_open:
                self._send(change.source, with_discovery=is_new)
                self._send_availability()

    def withdraw(self, source: str) -> None:
        with self._lock:
            self._changes[source] = None
            self._send(source, with_discovery=True)

    def _send_all(self) -> None:
        with self._lock:
            if self._is_open:
                for source in self._changes:
                    self._send(source, with_discovery=True)
                self._send_availability()

    def _send(self, source: str, with_discovery: bool) -> None:
        """An empty message clears its topic."""
        change, topic = self._changes[source], _topic(source)
        if with_discovery:
            sensor = json.dumps(self._sensor(change)) if change else ""
            self._publish(f"{DISCOVERY}/sensor/{ROOT}/{_key(source)}/config", sensor)
        self._publish(f"{topic}/change", change.model_dump_json() if change else "")
        self._publish(f"{topic}/state", _payload(change) if change else "")

    def _send_availability(self) -> None:
        is_online = any(each and each.kind != "offline" for each in self._changes.values())
        self._publish(self._availability, "online" if is_online else "offline")

    def _sensor(self, change: Change) -> dict[str, Any]:
        """It has no template, so no label or name is ever evaluated."""
        return {
            "name": change.region or None,
            "unique_id": f"{ROOT}_{_key(change.source)}",
            "state_topic": f"{_topic(change.source)}/state",
            "json_attributes_topic": f"{_topic(change.source)}/change",
            "availability_topic": self._availability,
            "device": {"identifiers": [f"{ROOT}_{_key(self._camera)}"], "name": self._camera},
            "origin": {"name": ROOT},
        }

    def _publish(self, topic: str, payload: str) -> None:
        if self._client.is_connected():
            self._client.publish(topic, payload, retain=True)

    def _on_connect(self, client: Client, _: Any, flags: Any, code: ReasonCode, more: Any) -> None:
        if code.is_failure:
            is_login = code in ("Not authorized", "Bad user name or password")
            self._note("refuses the user name or the password" if is_login else f"says: {code}")
        else:
            self._note(None)
            client.subscribe(f"{DISCOVERY}/status")
            self._send_all()
        self._answered.set()

    def _on_disconnect(self, *_: Any) -> None:
        self._note(self._trouble or "is offline")

    def _on_message(self, client: Client, _: Any, message: MQTTMessage) -> None:
        if message.payload == b"online" and not message.retain:  # Home Assistant has started.
            self._send_all()

    def _note(self, trouble: str | None) -> None:
        if self._is_open and trouble != self._trouble:
            log.warning(
                "%s: the MQTT broker at %s %s.", self._camera, self._broker, trouble or "is back"
            )
        self._trouble = trouble


def _topic(source: str) -> str:
    """A wildcard or a character that brokers refuse is percent-encoded."""
    return f"{ROOT}/" + re.sub(r"[^\w /.-]", lambda found: quote(found[0]), source)


def _key(name: str) -> str:
    """Ids allow few characters, and two names must not share one."""
    return digest_of(name.encode())[:16]


def _payload(change: Change) -> str:
    is_reserved = change.kind == "class" and change.label in RESERVED
    return f"{change.label} (class)" if is_reserved else change.label

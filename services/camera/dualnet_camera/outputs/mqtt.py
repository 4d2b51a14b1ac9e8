"""One camera's states and counts on an MQTT broker.

Every message is retained, and all are sent again on each connection. So they need no QoS, under
which a message from before an outage would be resent after the newer one.
"""

import json
import threading
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Self

from paho.mqtt.client import MQTTMessage

from dualnet_camera.address import Address
from dualnet_camera.broker import Broker
from dualnet_camera.counts import Tally
from dualnet_camera.outputs import Output
from dualnet_camera.outputs.sensors import ALL_SENSORS, DISCOVERY, Sensor, availability_of, key_of
from dualnet_camera.states import Change

NO_VALUE = "None"
RESERVED = {NO_VALUE, "unavailable", "unknown", "offline"}
"""Home Assistant takes the first three for no value, and the last two are states of our own."""


class Mqtt(Output):
    """It has a connection to itself, as a connection has only one will."""

    def __init__(self, broker: Address, camera: str, ca_file: Path | None = None) -> None:
        self._camera, self._availability = camera, availability_of(camera)
        self._lock = threading.RLock()
        self._retained: dict[str, str] = {}
        """What the broker should hold for the sensors, by topic."""
        self._sensors: dict[str, Sensor] = {}
        """Those that the broker holds, of this run or an earlier one, by their config's topic."""
        self._is_online: dict[str, bool] = {}
        self._said: str | None = None
        self._summed_up: object = None
        # With a fixed id, a new connection ends the old one, whose will would otherwise come later.
        self._broker = Broker(broker, ca_file, self._greet, self._hear, f"dualnet{key_of(camera)}")
        self._broker.client.will_set(self._availability, "offline", retain=True)

    def __enter__(self) -> Self:
        self._broker.__enter__()
        return self

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._publish(self._availability, "offline")
            self._broker.client.disconnect()
        self._broker.__exit__()

    def announce(self, change: Change) -> None:
        label = _unreserved(change.label) if change.kind in ("class", "tags") else change.label
        with self._lock:
            self._is_online[change.source] = change.kind != "offline"
            self._set(
                Sensor.of_region(self._camera, change.source), change.model_dump_json(), label
            )

    def sum_up(self, sources: Collection[str], tallies: Mapping[str, Tally]) -> None:
        """The camera comes online last, so that no state of an earlier time looks live."""
        with self._lock:
            if self._summed_up != (now := (list(sources), dict(tallies))):
                self._summed_up = now
                wanted = [Sensor.of_region(self._camera, each) for each in sources]
                wanted += [it for each in tallies.items() for it in self._count(*each)]
                self._sweep({each.config_topic for each in wanted})
            said = "online" if any(map(self._is_online.get, sources)) else "offline"
            if self._is_online and said != self._said:
                self._said = said
                self._publish(self._availability, said)

    def _count(self, project: str, tally: Tally) -> list[Sensor]:
        values = {_unreserved(it): tally.counts and tally.counts[it] for it in tally.classes}
        sensors = []
        for label, value in (values | {"unknown": tally.unknown}).items():
            sensors.append(sensor := Sensor.of_count(self._camera, project, label))
            self._set(sensor, NO_VALUE if value is None else str(value))
        return sensors

    def _set(self, sensor: Sensor, *payloads: str) -> None:
        self._sensors[sensor.config_topic] = sensor
        topics, config = [sensor.config_topic, *sensor.topics], json.dumps(sensor.config)
        for topic, payload in zip(topics, [config, *payloads], strict=True):
            if self._retained.get(topic) != payload:
                self._retained[topic] = payload
                self._publish(topic, payload)

    def _sweep(self, wanted: Collection[str]) -> None:
        """Clear each sensor that is no more, and each state that is left from an earlier run."""
        for key, sensor in list(self._sensors.items()):
            if key not in wanted or key not in self._retained:
                for topic in sensor.topics if key in wanted else [key, *sensor.topics]:
                    self._retained.pop(topic, None)
                    self._publish(topic, "")
                del self._sensors[key]

    def _send_all(self) -> None:
        with self._lock:
            for topic, payload in self._retained.items():
                self._publish(topic, payload)
            self._publish(self._availability, self._said or "offline")

    def _publish(self, topic: str, payload: str) -> None:
        """An empty payload clears its topic."""
        if self._broker.client.is_connected():
            self._broker.client.publish(topic, payload, retain=True)

    def _greet(self) -> None:
        self._broker.client.subscribe([(f"{DISCOVERY}/status", 0), (ALL_SENSORS, 0)])
        self._send_all()

    def _hear(self, message: MQTTMessage) -> None:
        if message.payload == b"online" and not message.retain:  # Home Assistant has started.
            self._send_all()
        elif message.retain and (it := Sensor.found(self._camera, message)):
            with self._lock:
                self._sensors.setdefault(it.config_topic, it)
                self._summed_up = None


def _unreserved(label: str) -> str:
    return f"{label} (class)" if label in RESERVED else label

"""The topics of a camera's states and counts, and how Home Assistant discovers them."""

import json
import re
from typing import Any, NamedTuple, Self
from urllib.parse import quote

from paho.mqtt.client import MQTTMessage

from dualnet.names import digest_of

ROOT, DISCOVERY = "dualnet", "homeassistant"
ALL_SENSORS = f"{DISCOVERY}/sensor/{ROOT}/+/config"


class Sensor(NamedTuple):
    """It has no template, so no label or name is ever evaluated."""

    config_topic: str
    config: dict[str, Any]

    @classmethod
    def of_region(cls, camera: str, source: str) -> Self:
        fields = {"name": source.partition("/")[2] or None}
        topics = {"state_topic": "state", "json_attributes_topic": "change"}
        fields |= {key: f"{topic_of(source)}/{it}" for key, it in topics.items()}
        return cls._of(camera, key_of(source), fields)

    @classmethod
    def of_count(cls, camera: str, project: str, label: str) -> Self:
        """Its topic has one level more than any region's, so no name can make the two meet."""
        topic = f"{topic_of(camera)}/counts/{project}/{_escaped(label).replace('/', '%2F')}"
        fields = {"name": f"{label} count", "state_topic": topic, "state_class": "measurement"}
        return cls._of(camera, key_of(topic), fields)

    @classmethod
    def found(cls, camera: str, message: MQTTMessage) -> Self | None:
        """From a message that the broker has kept, if it is about a sensor of this camera."""
        try:
            sensor = cls(message.topic, json.loads(message.payload))
            is_ours = sensor.config["device"]["identifiers"] == [f"{ROOT}_{key_of(camera)}"]
            own = re.compile(re.escape(topic_of(camera)) + r"/[^+#]+")
            has_own_topics = sensor.topics and all(map(own.fullmatch, sensor.topics))
            return sensor if is_ours and has_own_topics else None
        except (ValueError, LookupError, TypeError):
            return None

    @classmethod
    def _of(cls, camera: str, key: str, fields: dict[str, Any]) -> Self:
        config = fields | {
            "unique_id": f"{ROOT}_{key}",
            "availability_topic": availability_of(camera),
            "device": {"identifiers": [f"{ROOT}_{key_of(camera)}"], "name": camera},
            "origin": {"name": ROOT},
        }
        return cls(ALL_SENSORS.replace("+", key), config)

    @property
    def topics(self) -> list[str]:
        """Its attributes' before its state's, which is the order in which they are sent."""
        keys = "json_attributes_topic", "state_topic"
        return [self.config[key] for key in keys if key in self.config]


def availability_of(camera: str) -> str:
    return f"{topic_of(camera)}/availability"


def topic_of(source: str) -> str:
    return f"{ROOT}/{_escaped(source)}"


def key_of(name: str) -> str:
    """Ids allow few characters, and two names must not share one."""
    return digest_of(name.encode())[:16]


def _escaped(name: str) -> str:
    """A wildcard or a character that brokers refuse is percent-encoded."""
    return re.sub(r"[^\w /.-]", lambda found: quote(found[0]), name)

"""Classifies each tracked object's best frame, and tells Frigate the class."""

import logging
import time
from collections import OrderedDict, defaultdict
from datetime import UTC, datetime
from typing import Annotated, NamedTuple

from pydantic import Field, PlainValidator

from dualnet.client import Client
from dualnet.errors import DualnetError, InputError, NotFoundError, ServiceError, SetupError
from dualnet.images import boxes, encode
from dualnet.images.frames import Thumbnail, cut
from dualnet.names import printable
from dualnet.schemas import Prediction
from dualnet_camera.address import Address
from dualnet_camera.broker import Broker
from dualnet_camera.budget import SURE, Budget, Look
from dualnet_camera.config import BrokerAddress, CaFile, Table
from dualnet_camera.frigate.api import SUB_LABEL_LENGTH, Frigate
from dualnet_camera.frigate.events import MOST_WAITING, Events, Snapshot, Tracked
from dualnet_camera.link import BAD_FRAME
from dualnet_camera.states import State
from dualnet_camera.tls import Trust

RETRY_SECONDS, LOGIN_RETRY_SECONDS = 1, 30
MOST_TRIES = 3
"""For a snapshot that is missing, as Frigate tells of an event's end before it has stored it."""

log = logging.getLogger(__name__)


class FrigateConfig(Table):
    frigate: Annotated[Address, PlainValidator(lambda it: Address.parse(it, ("http", "https")))]
    mqtt: BrokerAddress
    objects: list[str] = Field(min_length=1)
    cameras: list[str]
    topic_prefix: str = Field("frigate", pattern=r"^[^+#\x00]+$")
    budget: int = Field(120, ge=0)
    ca_file: CaFile | None = None


class Done(NamedTuple):
    frame_time: float | None = None
    sub_labels: frozenset[str] = frozenset()
    """All that this adapter has given the object."""
    last: str | None = None


class Adapter:
    def __init__(self, frigate: Frigate, client: Client, budget: int) -> None:
        self._frigate, self._client = frigate, client
        self._budgets: defaultdict[str, Budget] = defaultdict(lambda: Budget(budget))
        self._done: OrderedDict[str, Done] = OrderedDict()

    def handle(self, tracked: Tracked) -> None:
        """A sub-label from elsewhere, such as a person's name, is never replaced."""
        done, snapshot = self._done.get(tracked.id, Done()), tracked.snapshot
        present = tracked.sub_label[0] if tracked.sub_label else None
        if not snapshot or snapshot.frame_time == done.frame_time:
            return
        if present and present not in done.sub_labels:
            return
        look = self._look(tracked.id, snapshot)
        if (label := _sub_label(look.answer)) and label != done.last:
            self._frigate.set_sub_label(tracked.id, label, look.answer.confidence)
            print(
                printable(f"{tracked.camera}: {tracked.label} {tracked.id} is {label}"), flush=True
            )
            done = done._replace(sub_labels=done.sub_labels | {label}, last=label)
        self._done[tracked.id] = done._replace(frame_time=snapshot.frame_time)
        self._done.move_to_end(tracked.id)
        if len(self._done) > MOST_WAITING:
            self._done.popitem(last=False)
        if reason := self._budgets[tracked.camera].spend(look, time.monotonic(), is_change=False):
            self._client.history.keep(look.image, look.answer, look.time, tracked.camera, reason)

    def _look(self, event: str, snapshot: Snapshot) -> Look:
        file = self._frigate.snapshot(event, snapshot.frame_time)
        frame = boxes.whole(file, None).image
        box = boxes.checked(
            [it / side for it, side in zip(snapshot.box, frame.size * 2, strict=True)]
        )
        [answer] = self._client.predict_boxes(file, [box], top_k=1, heatmap=True).predictions
        crop = cut(frame, box)
        return Look(encode(crop), Thumbnail(crop), answer, datetime.now(UTC))


def _sub_label(answer: Prediction) -> str | None:
    is_sure = answer.confidence >= SURE if answer.accepted is None else answer.accepted
    state = State.of(answer)
    is_named = state.kind == "verdict" or (is_sure and answer.label and state.kind != "unknown")
    return state.text[:SUB_LABEL_LENGTH] if is_named else None


def run(config: FrigateConfig, client: Client) -> None:
    """Frigate, the broker and the service must answer at the start, and may come and go later."""
    client.status()
    (frigate := Frigate(config.frigate, Trust(config.ca_file))).check()
    adapter, events = (
        Adapter(frigate, client, config.budget),
        Events(config.objects, config.cameras),
    )
    topic = f"{config.topic_prefix}/events"

    def subscribe() -> None:
        broker.client.subscribe(topic)

    broker = Broker(
        config.mqtt, config.ca_file, subscribe, lambda it: events.hear(bytes(it.payload))
    )
    with broker:
        log.info("Following %s for %s", topic, ", ".join(config.objects))
        while True:
            _attempt(adapter, events, events.take())


def _attempt(adapter: Adapter, events: Events, tracked: Tracked) -> None:
    try:
        adapter.handle(tracked)
    except DualnetError as error:
        is_refused = isinstance(error, ServiceError) and error.status in BAD_FRAME
        is_own_fault = is_refused or isinstance(error, NotFoundError | InputError)
        tracked.tries += 1
        if is_own_fault and tracked.tries >= MOST_TRIES:
            log.warning("Passed over a frame of %s. %s", printable(tracked.id), error)
            return
        events.retry(tracked, RETRY_SECONDS)
        if not is_own_fault:
            if tracked.tries == 1:
                log.warning("%s Events wait.", error)
            time.sleep(LOGIN_RETRY_SECONDS if isinstance(error, SetupError) else RETRY_SECONDS)

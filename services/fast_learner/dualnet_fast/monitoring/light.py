"""Notices when the inputs are lit unlike the labelled samples of their classes.

A backbone is trained to overlook brightness, so dimmer images stay familiar to it long after a
person would have checked the lamp.
"""

import statistics
from collections import defaultdict, deque
from collections.abc import Mapping, Sequence

from dualnet.runtime.hardware import PixelLoader
from dualnet.schemas import Lighting
from dualnet.serving.labels import Labels
from dualnet.serving.model import brightness_of

WINDOW, FEWEST = 30, 20
RUN = 5
"""A camera sends only pictures that have changed, so a still scene fades in very few inputs."""
NEWEST_LABELS, SPREAD_LABELS = 10, 30
"""Of a class. Its newest labels all count, so that a few make a new light the usual one."""
TO_MEDIAN, TO_DARKEST = 0.7, 0.9
"""An image is darker than usual below both these shares, and brighter above their inverses."""
ON_A_LINE = 0.88
"""In place of `TO_MEDIAN` for an inspector, whose light is meant to be steady."""
LEAST_GAP = 0.03
"""Near black, a large ratio is only the sensor's noise."""

Range = tuple[float, float]


class Light:
    """Any thread may `see`, and one may `judge`."""

    def __init__(self) -> None:
        self.change: Lighting | None = None
        self._inputs: deque[tuple[str, float]] = deque(maxlen=WINDOW)
        self._labels: Labels | None = None
        self._ranges: dict[str, Range | None] = {}
        self._levels: dict[str, float] = {}

    def see(self, label: str | None, brightness: float) -> None:
        if label is not None:
            self._inputs.append((label, brightness))

    def judge(self, labels: Labels, load: PixelLoader, is_line: bool = False) -> None:
        """The light has changed if most of the inputs, or all the newest, are off the same way."""
        inputs = self._inputs.copy()
        classes = {label for label, _ in inputs}
        if labels is not self._labels or not classes <= self._ranges.keys():
            self._measure(labels, classes, load, ON_A_LINE if is_line else TO_MEDIAN)
        sides = [_side(level, it) for label, level in inputs if (it := self._ranges[label])]
        self.change = None
        for side in filter(None, set(sides)):
            if 2 * sides.count(side) > len(sides) >= FEWEST or sides[-RUN:] == [side] * RUN:
                self.change = side

    def _measure(self, labels: Labels, classes: set[str], load: PixelLoader, share: float) -> None:
        images, ids = defaultdict(list), {}
        for id, entry in labels.entries.items():
            ids[entry.image] = id
            images[entry.label].append(entry.image)
        # A few samples show too little of how their class varies, so the other classes help out.
        others = _some(list(ids))
        chosen = {label: _some(images[label]) for label in classes}
        chosen |= {it: [*some, *others] for it, some in chosen.items() if len(some) < NEWEST_LABELS}
        levels = {
            image: self._levels.get(image) or brightness_of(load([ids[image]]))[0]
            for some in chosen.values()
            for image in some
        }
        self._labels, self._levels = labels, levels
        self._ranges = {label: _usual(some, levels, share) for label, some in chosen.items()}


def _some(images: Sequence[str]) -> Sequence[str]:
    earlier = images[:-NEWEST_LABELS]
    return [*earlier[:: len(earlier) // SPREAD_LABELS + 1], *images[-NEWEST_LABELS:]]


def _usual(images: Sequence[str], levels: Mapping[str, float], share: float) -> Range | None:
    if not images:
        return None
    ordered = sorted(levels[image] for image in images)
    median, odd = statistics.median(ordered), int(len(ordered) > NEWEST_LABELS)
    darkest, brightest = ordered[odd], ordered[-1 - odd]
    return (
        min(median * share, darkest * TO_DARKEST, median - LEAST_GAP),
        max(median / share, brightest / TO_DARKEST, median + LEAST_GAP),
    )


def _side(level: float, usual: Range) -> Lighting | None:
    return "darker" if level < usual[0] else "brighter" if level > usual[1] else None

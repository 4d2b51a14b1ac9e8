"""Images and what is known about them, as the JSON of a request."""

import base64
import functools
import itertools
import json
from collections.abc import Iterable, Iterator, Sequence, Sized
from typing import Any

from dualnet.client.batches import Item, shares_image
from dualnet.client.inputs import Sample, name_of, to_bytes, to_label, to_tags
from dualnet.errors import InputError
from dualnet.images.boxes import checked

NONE_LEFT = object()


def with_labels(images: Iterable[Any], labels: Any) -> Iterator[tuple[Any, Any]]:
    """There may be one label for all. A list of them is checked before any image is sent."""
    labels = labels.tolist() if hasattr(labels, "tolist") else labels
    if isinstance(labels, str | bytes) or not isinstance(labels, Iterable):
        return zip(images, itertools.repeat(to_label(labels)))
    if isinstance(labels, Sized):
        labels = [to_label(each) if to_tags(each) is None else each for each in labels]
        if isinstance(images, Sized) and len(images) != len(labels):
            raise InputError(f"There are {len(images)} images and {len(labels)} labels.")
    return itertools.starmap(_pair, itertools.zip_longest(images, labels, fillvalue=NONE_LEFT))


def image_item(given: Any) -> Item:
    sample = given if isinstance(given, Sample) else Sample(given)
    if sample.box is None:
        return {"image": _text(to_bytes(sample.image))}
    return {"image": _shared_text(to_bytes(sample.image)), "box": list(map(float, sample.box))}


def without_repeats(items: Sequence[Item]) -> list[Item]:
    """A box leaves out the image that the sample before has too."""
    return [
        {key: it for key, it in item.items() if key != "image"}
        if shares_image(before, item)
        else item
        for before, item in itertools.pairwise([{}, *items])
    ]


def bodies_of(items: Sequence[Item]) -> Iterator[Item]:
    """For asking about them. One request takes whole images, or else the boxes of one image."""
    for image, some in itertools.groupby(items, lambda it: it["image"] if "box" in it else None):
        if image is None:
            yield {"images": [each["image"] for each in some]}
        else:
            yield {"image": image, "boxes": [checked(each["box"]) for each in some]}


def _text(file: bytes) -> str:
    return base64.b64encode(file).decode()


_shared_text = functools.lru_cache(1)(_text)


def sample_item(given: Any, **defaults: Any) -> Item:
    """A sample's own fields come before the call's."""
    sample = given if isinstance(given, Sample) else Sample(given)
    fields: Item = {"name": name_of(sample.image)}
    for source in (defaults, sample._replace(image=None)._asdict()):  # type: ignore[arg-type]
        fields |= {key: value for key, value in source.items() if value is not None}
    if (tags := to_tags(fields.get("label"))) is not None:
        fields |= {"label": None, "labels": tags}
    fields["label"] = to_label(fields.get("label"))
    if isinstance(sample.labels, set | frozenset):
        fields["labels"] = sorted(sample.labels, key=str)
    try:
        item: Item = json.loads(json.dumps(fields, default=_plain, allow_nan=False))
    except (TypeError, ValueError) as error:
        raise InputError(f"A sample's fields must be text or finite numbers: {error}") from error
    return {key: value for key, value in item.items() if value is not None} | image_item(sample)


def _pair(image: Any, label: Any) -> tuple[Any, Any]:
    if image is NONE_LEFT:
        raise InputError("There are more labels than images.")
    if label is NONE_LEFT:
        raise InputError("There are more images than labels.")
    return image, label


def _plain(value: Any) -> Any:
    if not hasattr(value, "tolist"):
        raise TypeError(f"{value!r:.100} is neither")
    return value.tolist()

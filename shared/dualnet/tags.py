"""An image's tags as one label, so that all that stores and learns labels serves tags too.

Each tag follows a mark that no name can hold. The mark alone says that no tag applies.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from dualnet.errors import InputError

MARK = "\x1f"


def joined(tags: Iterable[str]) -> str:
    return MARK + MARK.join(sorted(set(tags)))


def is_joined(label: str) -> bool:
    return label.startswith(MARK)


def tags_in(label: str) -> list[str]:
    """An ordinary label is its only tag."""
    return list(filter(None, label.split(MARK)))


def shown(label: str) -> str:
    return ", ".join(tags_in(label))


def as_label(label: str | None, tags: Sequence[str] | None, multi_label: bool) -> str | None:
    """What is stored for a request's `label` or `labels`."""
    if tags is None:
        return joined([label]) if label and multi_label else label
    if label:
        raise InputError("Give label or labels, not both.")
    if not multi_label and len(set(tags)) != 1:
        raise InputError(
            f"An image of this project has one label, and this one has {len(set(tags))}. "
            "For tags, make a project with multi_label = true."
        )
    return joined(tags) if multi_label else tags[0]


def replaced(label: str, old: str, new: str) -> str:
    """With one class under a new name. An empty one takes a tag away."""
    tags = [new if each == old else each for each in tags_in(label)]
    return joined(filter(None, tags)) if is_joined(label) else new


def counted(sizes: Mapping[str, int]) -> dict[str, int]:
    """From the samples of each label to those of each class."""
    counts: Counter[str] = Counter()
    for label, size in sizes.items():
        counts.update(dict.fromkeys(tags_in(label), size))
    return dict(sorted(counts.items()))

"""Tags from folders, where an image has a copy in the folder of each of its tags."""

import contextlib
from collections import Counter, defaultdict
from collections.abc import Mapping

from dualnet.names import digest_of
from dualnet.sources.files import Files
from dualnet.tags import joined


def tags_by_copies(files: Files, classes: Mapping[str, str | None]) -> dict[str, str | None]:
    """The first copy of each image, with the tags of all. Only files of one size are compared."""
    sizes = {}
    for name in classes:
        with contextlib.suppress(OSError):  # Sending it will say what is wrong.
            sizes[name] = files.size(name)
    counts, first, tags = (
        Counter(sizes.values()),
        dict[str, str](),
        defaultdict[str, list[str]](list),
    )
    for name, label in classes.items():
        original = name
        if name in sizes and counts[sizes[name]] > 1:
            with contextlib.suppress(OSError):
                original = first.setdefault(digest_of(files.read(name)), name)
        tags[original] += [label] if label else []
    return {name: joined(its) if its else None for name, its in tags.items()}

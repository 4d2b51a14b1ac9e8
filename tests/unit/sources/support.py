"""Lays out small sources. Each image holds its own path."""

import shutil

from dualnet.sources import Hints, open_source


def lay_out(root, images, texts=None):
    """`images` are paths with spaces between, and get the suffix .png unless they have one."""
    names = [each if "." in each else f"{each}.png" for each in images.split()]
    for name, text in ({name: name for name in names} | (texts or {})).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return root


def packed(root, kind):
    return root if kind == "folder" else shutil.make_archive(root, kind, root)


def labels_in(path, **hints):
    """By the path of the file that was really read, less its suffix."""
    source = open_source(path, Hints(**hints))
    found = [(each.read().decode().removesuffix(".png"), each.label) for each in source]
    assert source.labels == [label for _, label in found]
    assert len(dict(found)) == len(found)
    return dict(found)

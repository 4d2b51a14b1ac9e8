"""Samples with and without their files, and a store's copy as a backup holds it."""

import math

from hypothesis import strategies as st

from dualnet.names import digest_of
from dualnet.settings import Settings
from dualnet.stores.edits import Edits, Incoming
from dualnet.stores.images import ImageStore
from dualnet.stores.layout import Bounds
from dualnet.stores.moment import Moment
from dualnet.stores.records import Page


def incoming(id, label=None, **more):
    """Only the facts. No file has this name."""
    return Incoming(id, id, id, label, **more)


def any_change(ids, names):
    """Calls of `Edits`, each as a method's name and its arguments."""
    ids, names = st.sampled_from(ids), st.sampled_from(names)
    return st.one_of(
        st.builds(lambda id, name: ("add", [incoming(id, name)]), ids, names | st.none()),
        st.tuples(st.just("label"), ids, names | st.none()),
        st.tuples(st.just("delete"), ids),
        st.tuples(st.just("rename"), names, names),
        st.tuples(st.just("delete_class"), names, st.booleans()),
        st.tuples(st.just("take_back"), st.just(0), st.just(math.inf), st.booleans()),
    )


def copy_of(redis):
    moment = Moment(redis)
    return moment.meta, [Page.model_validate_json(it.model_dump_json()) for it in moment.pages()]


class Store:
    """A project's facts and files together."""

    def __init__(self, redis, folder, **settings):
        self.settings = Settings(data_dir=folder, **settings)
        self.images, self.last_event = ImageStore(redis, self.settings), 0
        self.edits = Edits(redis, Bounds(), note_event=lambda it: setattr(self, "last_event", it))

    def add(self, id, file, label=None):
        with self.images.adding({digest_of(file): file}, {}):
            return self.edits.add([self.incoming(id, file, label)]).outcomes[0]

    def incoming(self, id, file, label=None):
        return Incoming(id, digest_of(file), digest_of(file), label)

    def on_disk(self):
        return {each.read_bytes() for each in self.images.originals.folder.glob("??/*")}

"""Makes a store of any size as format 3 had it, so that an upgrade can be interrupted."""

import shutil

from dualnet.stores.layout import arrivals, read_fields


def to_format_3(redis, originals):
    """For a store with no test set, whose originals were all kept."""
    keys, after = redis.layout, 0
    while page := arrivals(redis, after):
        ids, after, writes = [id for id, _ in page], page[-1][1], redis.pipeline()
        for id, (digest,) in zip(ids, read_fields(redis, ids, "digest"), strict=True):
            writes.hset(keys.sample + id, "image", originals.read(digest.decode()))
        writes.execute()
    redis.delete(keys.files, keys.cleared, keys.garbage)
    redis.hset(keys.meta, "format", 3)
    shutil.rmtree(originals.folder)

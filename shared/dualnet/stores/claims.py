"""Which samples each person is looking at, so that people who label together get different ones."""

import json
import time
from collections.abc import Sequence
from typing import Any

from dualnet.errors import ConflictError
from dualnet.schemas import Claim
from dualnet.stores.layout import ProjectRedis

CLAIM_SECONDS = 20
MOST_HOLDERS, MOST_CLAIMED = 200, 50_000


class Claims:
    """They only advise: a claimed sample can still be changed by anyone."""

    def __init__(self, volatile: ProjectRedis) -> None:
        self._redis: Any = volatile
        self._key = volatile.layout.claims

    def claim(self, holder: str, ids: Sequence[str], limit: int) -> Claim:
        """The first of the ids that nobody else holds replace the holder's claim."""

        def attempt(redis: Any) -> Claim:
            now = time.time()
            claims = {
                name.decode(): json.loads(it) for name, it in redis.hgetall(self._key).items()
            }
            others = {name for name, (ends, _) in claims.items() if ends > now} - {holder}
            taken = {id for name in others for id in claims[name][1]}
            if ids and len(others) >= MOST_HOLDERS:
                raise ConflictError(f"A project has {MOST_HOLDERS} holders of claims at most.")
            free = [id for id in dict.fromkeys(ids) if id not in taken]
            free = free[: min(limit, MOST_CLAIMED - len(taken))]
            redis.multi()
            redis.hdel(self._key, holder, *claims.keys() - others)
            if free:
                redis.hset(self._key, holder, json.dumps([now + CLAIM_SECONDS, free]))
                redis.expire(self._key, CLAIM_SECONDS)
            return Claim(ids=free, others=len(taken))

        claim: Claim = self._redis.transaction(attempt, self._key, value_from_callable=True)
        return claim

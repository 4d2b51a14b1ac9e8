"""Things that go wrong. Each checks what must go on meanwhile, and returns once it is over."""

import contextlib
import re
import shutil
from functools import partial

import httpx
import psutil
from redis import RedisError

from tests.service.hosts import shell
from tests.service.support import family, survivors
from tests.support import eventually


def kill(*processes):
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
    eventually(lambda: not survivors(processes))


@contextlib.contextmanager
def frozen(process):
    process.suspend()
    eventually(lambda: process.status() == psutil.STATUS_STOPPED, pause=0)
    try:
        yield
    finally:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.resume()


def assert_predicts(victim):
    assert victim.post("/predict").json()["label"]


def assert_ingests(victim):
    assert victim.post("/stream").status_code == 202


def is_unavailable(reply):
    return reply.status_code == 503 and reply.headers["retry-after"].isdigit()


def at_any_time(victim, name, harm):
    harm()


def in_a_checkpoint(victim, name, harm):
    process, draft = victim.learner(name), victim.data / "model" / name / "draft"

    def caught():
        with frozen(process):
            if is_writing := draft.exists():
                harm()
        return is_writing

    eventually(lambda: not draft.exists())
    eventually(lambda: draft.exists() and caught(), pause=0.001)


def in_a_snapshot(victim, name, harm):
    """The command that would complete it is held back."""
    victim.volatile.execute_command("ACL SETUSER default -rename")
    eventually(lambda: victim.volatile.keys(f"*:{name}:draft"))
    harm()
    eventually(partial(_allow_all, victim.volatile))


def _allow_all(redis):
    with contextlib.suppress(RedisError):
        return redis.execute_command("ACL SETUSER default +rename")


def fast_learner_dies(victim, chance, moment):
    moment(victim, "fast", partial(kill, victim.learner("fast")))
    assert_ingests(victim)
    assert_predicts(victim)


def replica_dies(victim, chance):
    kill(psutil.Process(chance.choice(victim.client.status().predictors).pid))
    assert_predicts(victim)


def slow_learner_dies(victim, chance, moment):
    earlier = len(victim.service.log)
    moment(victim, "slow", partial(kill, victim.learner("slow")))
    steps = victim.checkpointed("slow")["learner"]["steps"]
    assert_ingests(victim)
    assert_predicts(victim)
    ready = re.compile(r"Slow learner ready .* at step (\d+)")
    assert int(eventually(lambda: ready.search(victim.service.log, earlier))[1]) == steps


def everything_dies(victim, chance, moment):
    processes = [*family(victim.service.process), victim.redis("volatile")]
    moment(victim, chance.choice(["fast", "slow"]), partial(kill, *processes))
    victim.stop()
    eventually(partial(_allow_all, victim.volatile))  # A Redis of one's own must be up first.
    victim.start()


def launcher_dies(victim, chance):
    processes = family(victim.service.process)
    kill(processes[0])
    victim.stop()
    victim.start()
    kill(*processes)  # Ray's agents take a minute to notice.


def gateway_dies(victim, chance):
    kill(psutil.Process(victim.client.status().gateway_pid))


def durable_redis_dies(victim, chance):
    kill(victim.redis("durable"))
    assert_predicts(victim)


def volatile_redis_dies(victim, chance, moment):
    moment(victim, chance.choice(["fast", "slow"]), partial(kill, victim.redis("volatile")))
    assert_ingests(victim)
    assert_predicts(victim)


def durable_redis_freezes(victim, chance):
    with frozen(victim.redis("durable")):
        assert is_unavailable(victim.post("/stream"))
        assert_predicts(victim)


def volatile_redis_freezes(victim, chance):
    with frozen(victim.redis("volatile")):
        assert is_unavailable(httpx.get(f"{victim.service.url}/readyz", timeout=60))
        assert_ingests(victim)
        assert_predicts(victim)


def link_is_cut(victim, chance, name):
    """Unlike a frozen server's, its packets are lost."""
    connections = victim.redis(name).net_connections("tcp")
    [port] = {each.laddr.port for each in connections}
    rules = [f"pref 1 ipproto tcp {end} {port} blackhole" for end in ("sport", "dport")]
    shell("; ".join(f"ip rule add {rule}" for rule in rules))
    try:
        assert is_unavailable(httpx.get(f"{victim.service.url}/readyz", timeout=60))
        assert_predicts(victim)
    finally:
        shell("; ".join(f"ip rule del {rule}" for rule in rules))


def disk_fills(victim, chance):
    filler, learner, earlier = victim.data / "filler", victim.learner("fast"), victim.service.log

    def is_noticed():
        with contextlib.suppress(OSError), filler.open("ab", buffering=0) as file:
            file.write(bytes(shutil.disk_usage(victim.data).free))
        said = victim.service.log.removeprefix(earlier)
        return "Cannot write a checkpoint" in said and is_unavailable(victim.post("/stream"))

    eventually(is_noticed)
    assert_predicts(victim)
    filler.unlink()
    assert survivors([learner])


def checkpoint_is_damaged(victim, chance, name):
    process = victim.learner(name)
    eventually(lambda: len(victim.checkpoints(name)) > 1)
    with frozen(process):
        newest = victim.checkpoints(name)[-1]
        file = chance.choice(sorted(newest.iterdir()))
        whole = file.read_bytes()
        cut = chance.randrange(len(whole) - 8)
        file.write_bytes(whole[:cut] + chance.choice([b"", b"damaged!" + whole[cut + 8 :]]))
        kill(process)
    eventually(lambda: f"Passed over the damaged checkpoint {newest}" in victim.service.log)
    eventually(lambda: f"{newest}.damaged" in str(victim.client.status().warnings))
    shutil.rmtree(f"{newest}.damaged")


SHORT = [
    partial(fast_learner_dies, moment=in_a_checkpoint),
    partial(slow_learner_dies, moment=in_a_snapshot),
    partial(everything_dies, moment=at_any_time),
    partial(volatile_redis_dies, moment=in_a_snapshot),
    partial(checkpoint_is_damaged, name="fast"),
    replica_dies,
    gateway_dies,
    durable_redis_dies,
    durable_redis_freezes,
    disk_fills,
]
OTHERS = [
    partial(fast_learner_dies, moment=at_any_time),
    partial(fast_learner_dies, moment=in_a_snapshot),
    partial(slow_learner_dies, moment=at_any_time),
    partial(slow_learner_dies, moment=in_a_checkpoint),
    partial(everything_dies, moment=in_a_checkpoint),
    partial(everything_dies, moment=in_a_snapshot),
    partial(volatile_redis_dies, moment=at_any_time),
    partial(checkpoint_is_damaged, name="slow"),
    launcher_dies,
    volatile_redis_freezes,
    partial(link_is_cut, name="durable"),
    partial(link_is_cut, name="volatile"),
]
CLOSE_THE_DOOR = everything_dies, launcher_dies, gateway_dies
"""Through all the others, no prediction may fail."""

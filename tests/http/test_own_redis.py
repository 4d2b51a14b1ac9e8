"""A user's Redis may lose writes, become a replica, or be set up to erase keys."""

import pytest
from redis import RedisError

from dualnet.errors import SetupError
from dualnet.runtime.ports import LOOPBACK, free_port
from dualnet.settings import Settings
from dualnet.stores import connect
from dualnet_cli.launch.redis_servers import VOLATILE, private_server, redis_servers
from tests.http.support import client_here
from tests.service.support import names
from tests.support import eventually, pictures


@pytest.fixture
def url(tmp_path):
    with private_server(tmp_path / "own", VOLATILE) as url:
        yield url


@pytest.fixture
def own(url):
    with connect(url) as redis:
        yield redis


def go_back_to(redis, dump):
    """As a failover to a replica that lags does."""
    writes = redis.pipeline().flushall()
    for key, value in dump.items():
        writes.restore(key, 0, value)
    writes.execute()


@pytest.mark.parametrize("is_running", [True, False])
def test_after_lost_writes_it_warns_and_agrees_with_the_store(
    tmp_path, url, own, redis, redis_url, is_running
):
    urls = {"redis_url": url, "volatile_redis_url": redis_url}
    with client_here(tmp_path / "data", **urls) as client:
        client.learn(pictures("red", 10))
        client.wait()
        dump = {key: own.dump(key) for key in own.scan_iter()}
        client.learn(pictures("green", 20))
        client.wait()
        if is_running:
            go_back_to(own, dump)
            assert_recovers(client)
    if not is_running:
        go_back_to(own, dump)
        with client_here(tmp_path / "data", **urls) as client:
            assert_recovers(client)


def assert_recovers(client):
    assert client.learn(pictures("blue", 25)).accepted == 25
    eventually(lambda: client.status().classes == {"blue": 25, "red": 10})
    client.wait()
    assert names(client, "red", "blue") == ("red", "blue")
    assert "Redis has lost writes" in str(client.status().warnings)


def test_a_connection_to_what_has_become_a_replica_is_made_anew(own):
    before = own.client_id()
    own.replicaof(LOOPBACK, free_port())
    with pytest.raises(RedisError, match="has become a replica"):
        own.set("key", 1)
    own.replicaof("no", "one")
    assert (own.set("key", 1), own.client_id() != before) == (True, True)


@pytest.mark.parametrize(
    ("command", "refusal"),
    [
        ("CONFIG SET maxmemory-policy allkeys-lru", "noeviction"),
        ("REPLICAOF 127.0.0.1 {port}", "Name its primary"),
    ],
)
def test_a_redis_that_would_lose_samples_is_refused(tmp_path, url, own, command, refusal):
    own.execute_command(*command.format(port=free_port()).split())
    with (
        pytest.raises(SetupError, match=refusal),
        redis_servers(Settings(data_dir=tmp_path, redis_url=url)),
    ):
        pass

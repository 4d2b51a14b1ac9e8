from dualnet.stores import connect
from dualnet.stores.sweep import rewrite_log
from dualnet_cli.launch.redis_servers import DURABLE, private_server
from tests.support import eventually


def test_what_was_deleted_leaves_the_append_only_file(tmp_path):
    def logged():
        return b"".join(each.read_bytes() for each in tmp_path.rglob("*.aof"))

    with private_server(tmp_path, DURABLE) as url, connect(url) as redis:
        redis.pipeline().set("kept", "a cat").set("gone", "a secret").delete("gone").execute()
        assert b"a secret" in logged()
        rewrite_log(redis)
        assert eventually(lambda: not redis.info("persistence")["aof_rewrite_in_progress"])
        assert eventually(lambda: len(list(tmp_path.rglob("*.aof"))) == 2)
        assert (b"a cat" in logged(), b"a secret" in logged()) == (True, False)

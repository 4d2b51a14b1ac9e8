import pytest

from dualnet.errors import SetupError
from dualnet.runtime.ports import free_port
from dualnet.settings import Settings
from dualnet_cli.launch.redis_servers import private_server, redis_servers


def test_a_redis_cluster_is_refused_at_the_start(tmp_path):
    with (
        private_server(tmp_path, f"cluster-enabled yes\ncluster-port {free_port()}") as url,
        pytest.raises(SetupError, match="Redis Cluster"),
        redis_servers(Settings(data_dir=tmp_path, redis_url=url)),
    ):
        pass

import pytest

from dualnet_cli.commands.demo import digits
from tests.bench.support import write, write_colours


@pytest.fixture(scope="session")
def root(tmp_path_factory):
    """Four colours and four handwritten digits, under the names of standard sets."""
    folder = tmp_path_factory.mktemp("sets")
    write_colours(folder / "cifar100-20" / "train", range(20))
    write_colours(folder / "cifar100-20" / "test", range(100, 105))
    for number, item in enumerate(digits().only("0123").at_most(40)):
        write(folder / "mnist" / item.label / f"{number}.png", item.read())
    return folder

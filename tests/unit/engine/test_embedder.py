import gc
import threading
from unittest.mock import Mock

import pytest
import torch

from dualnet.engine.embedder import CHUNK, Embedder
from dualnet.engine.engine import Engine
from dualnet.engine.feature_cache import FeatureCache
from dualnet.serving.encoder import Encoder
from tests.support import CPU
from tests.unit.support import load_digit_pixels, make


def images(numbers):
    return {str(each): f"image {each}" for each in numbers}


@pytest.fixture
def encoder():
    return make().model.encoder


def test_an_image_is_loaded_once_and_the_least_recently_used_is_dropped(encoder):
    embedder = Embedder(load := Mock(side_effect=load_digit_pixels), FeatureCache(3))
    for numbers in ([0, 1, 2], [0], [3], [0, 2, 3], [1]):
        embedder.features(encoder, images(numbers))
    assert [call.args[0] for call in load.call_args_list] == [["0", "1", "2"], ["3"], ["1"]]


@pytest.mark.parametrize("has_engine", [False, True])
def test_more_images_than_the_cache_holds_all_get_their_own_features(encoder, has_engine):
    embedder = Embedder(load_digit_pixels, FeatureCache(3), Engine(CPU) if has_engine else None)
    features = embedder.features(encoder, images(range(50)))
    expected = encoder.embed(load_digit_pixels(range(50)))
    torch.testing.assert_close(torch.stack(list(features.values())), expected)


def test_each_network_has_its_own_features_which_go_with_it(encoder):
    embedder = Embedder(load_digit_pixels, cache := FeatureCache(3))
    other = Encoder(encoder.network.copy(), 2, encoder.untrained)
    embedder.features(other, images([0]))
    assert list(embedder.missing(encoder, images([0]))) == ["0"]
    del other
    gc.collect()
    assert list(cache._by_network) == [encoder.network]


def test_the_next_images_load_while_the_engine_computes(encoder, monkeypatch):
    loaded, embed = threading.Semaphore(0), encoder.embed

    def load(ids):
        if "0" not in ids:
            loaded.release(100)
        return load_digit_pixels(ids)

    monkeypatch.setattr(encoder, "embed", lambda it: loaded.acquire(timeout=60) and embed(it))
    embedder = Embedder(load, FeatureCache(100), Engine(CPU, cores=2))
    assert len(embedder.features(encoder, images(range(2 * CHUNK)))) == 2 * CHUNK

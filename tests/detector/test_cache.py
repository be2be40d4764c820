from concurrent.futures import ThreadPoolExecutor

import numpy as np

from clofai_core import api
from clofai_core.detector.backbones import cache
from clofai_core.detector.backbones.traces import Traces

KEYS = [bytes([number]) * 16 for number in range(200)]
ROWS = np.random.default_rng(0).random((200, 1000), np.float32)


def test_two_writers_fill_it_and_another_backbone_finds_nothing():
    with ThreadPoolExecutor(2) as pool:
        list(
            pool.map(
                lambda n: cache.FeatureCache("a", 1000).write(KEYS[n : n + 20], ROWS[n : n + 20]), range(0, 190, 10)
            )
        )
    features, missing = cache.FeatureCache("a", 1000).read(KEYS)
    assert not len(missing) and np.array_equal(features, ROWS)
    assert len(cache.FeatureCache("b", 1000).read(KEYS)[1]) == 200


def test_past_its_limit_the_oldest_go(monkeypatch, home):
    monkeypatch.setattr(cache, "LIMIT", 500_000)
    store = cache.FeatureCache("a", 1000)
    for start in range(0, 200, 10):
        store.write(KEYS[start : start + 10], ROWS[start : start + 10])
    missing = store.read(KEYS)[1]
    assert missing.tolist() == list(range(len(missing))) and 75 <= len(missing) < 150
    assert (home / "features" / "features.sqlite").stat().st_size < 600_000


def test_a_damaged_cache_is_started_anew(home):
    store = cache.FeatureCache("a", 1000)
    store.write(KEYS, ROWS)
    (home / "features" / "features.sqlite").write_bytes(b"junk" * 5000)
    assert len(store.read(KEYS)[1]) == 200
    store.write(KEYS, ROWS)
    assert not len(store.read(KEYS)[1])


def test_a_second_strategy_computes_no_features_of_the_data(tiny, monkeypatch):
    settings, seen = {"data": tiny, "model": "traces", "device": "cpu", "tasks": "1"}, []
    api.train(**settings, strategy="slda")
    embed = Traces.embed
    monkeypatch.setattr(Traces, "embed", lambda self, pixels: seen.append(len(pixels)) or embed(self, pixels))
    api.train(**settings, strategy="naive")
    assert seen == [24] * 3  # only the reals that calibration edits in three ways

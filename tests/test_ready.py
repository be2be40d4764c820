"""The ready detector as it ships, and the script that builds it. None of it needs the backbone's weights."""

import subprocess

import msgspec
import numpy as np
import pandas as pd
import pytest
import torch

from clofai_core.data.images import encode
from clofai_core.detector.detector import Detector
from clofai_core.detector.weights import write_tensors
from clofai_core.errors import ClofaiError
from clofai_core.home import ASSETS
from scripts.ready.__main__ import HERE, build
from scripts.ready.fitting import RIDGE, STRETCH, fit_detector
from scripts.ready.sources import WEB, Source, read_sources, versions
from scripts.ready.table import read_table, stored_at

READY = ASSETS / "ready"
COUNT = 24


def source_of(number, label="real"):
    name = f"{label}{number}"
    return Source(name, label, f"{label} family", True, f"owner/{number}", name, "None", ["a.png"] * COUNT)


def stored_table(folder, shared_signature=None):
    """Eight repositories of reals and fakes, in three versions, which differ by their label in 40 features."""
    random = torch.Generator().manual_seed(0)
    sources = [source_of(number, label) for label in ("real", "fake") for number in range(8)]
    for source in sources:
        image = torch.arange(COUNT).repeat(3)
        features = torch.randn(COUNT, 7680, generator=random)
        features[:, :40] += 3 * (source.label == "fake")
        signature = torch.randint(2**62, (COUNT,), generator=random)
        signature[0] = shared_signature or signature[0]
        columns = {"features": features.half()[image], "signature": signature[image], "image": image}
        write_tensors(stored_at(source, folder), columns | {"version": torch.arange(3).repeat_interleave(COUNT)})
    return read_table(sources, folder, folder)


def test_the_shipped_detector_is_small_and_knows_its_sources():
    assert sum(path.stat().st_size for path in READY.iterdir()) <= 25 * 10**6
    detector = Detector.load(READY / "detector.safetensors")
    samples = detector.held_out
    right = (detector.network.logits_of_features(samples.features.float()) > 0) == samples.labels.bool()
    assert right.float().mean() > 0.85
    assert samples.source.bincount().min() >= 8
    card = (READY / "README.md").read_text(encoding="utf-8")
    sources = read_sources(HERE / "sources.json")
    assert set(detector.record.sources) == {source.family for source in sources}
    for source in sources:
        assert source.repository in card and source.terms in card


def test_each_version_gets_the_score_of_a_ridge_regression_without_its_repository(tmp_path):
    table = stored_table(tmp_path)
    table.features.add_(torch.randn(table.features.shape, generator=torch.Generator().manual_seed(1)).half() / 2)
    detector, table, logits = fit_detector(table.where(table.source % 8 < 3))
    head, first = detector.network.head, table.each("repository") == "owner/0"
    x, image = head.standardised(table.features.float()).double().numpy(), table.image.numpy()
    means = pd.DataFrame(x).groupby(image).transform("mean").to_numpy()
    weights = 1 / np.sqrt(np.bincount(table.source)[table.source])
    for kind in (table.fake, ~table.fake):
        weights[kind] *= len(set(image)) / 2 / weights[kind].sum()
    rows, labels, weights = (means + STRETCH * (x - means))[~first], 2.0 * table.fake[~first] - 1, weights[~first]
    weight = rows.T @ np.linalg.solve(rows @ rows.T + np.diag(RIDGE / weights), labels)
    assert logits[first] == pytest.approx(head.log_odds(torch.from_numpy(x[first] @ weight)).numpy(), abs=0.01)


def test_an_image_in_several_repositories_is_kept_in_the_first(tmp_path):
    table = stored_table(tmp_path, shared_signature=12345)
    assert set(table.each("name")[table.signature == 12345]) == {"real0"}


def test_the_build_reports_on_test_repositories_and_ships_no_fitted_image_as_held_out(tmp_path):
    table = stored_table(tmp_path)
    build(table, tmp_path / "out")
    detector = Detector.load(tmp_path / "out" / "detector.safetensors")
    tested = sum(source.for_testing for source in table.sources if source.label == "real")
    assert 0 < tested * COUNT == sum(detector.record.about["verdicts"]["reals"].values())
    fitted = fit_detector(table)[1].features[:, :64].float()
    assert torch.cdist(detector.held_out.features[:, :64].float(), fitted).min() > 1


def test_files_come_from_the_listed_commit(tmp_path):
    source, content = source_of(0), encode(np.random.default_rng(0).integers(256, size=(400, 600, 3), dtype=np.uint8))
    with pytest.raises(ClofaiError, match="git clone"):
        next(source.files(tmp_path))
    clone = tmp_path / source.repository
    clone.mkdir(parents=True)
    (clone / "a.png").write_bytes(content)
    for command in ("init", "add a.png", "-c user.name=a -c user.email=a@example.org commit -m a"):
        subprocess.run(["git", *command.split()], cwd=clone, check=True, capture_output=True)
    (clone / "a.png").write_bytes(b"changed")
    assert next(msgspec.structs.replace(source, commit="HEAD").files(tmp_path)) == content
    web = dict(versions(content))[WEB]
    assert web.format == "JPEG" and 240 <= web.height <= 360

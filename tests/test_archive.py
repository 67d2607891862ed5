"""The saved file: what it holds, and what happens when writing it or reading it goes wrong."""

import hashlib
import io
import json
import os
import pickle
import sys
import zipfile

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import kertile
from kertile import QuantileRegressor
from samples import GRID, LEVELS, wave

MODEL = QuantileRegressor(LEVELS).fit(*wave(30))


@pytest.fixture
def path(tmp_path):
    MODEL.save(tmp_path / "model.zip")
    return tmp_path / "model.zip"


def members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def rewrite(path, changes, *, sign=False, compression=zipfile.ZIP_STORED):
    """Change some members, or drop them for None. To `sign` is to bring the checksums in line."""
    contents = {name: part for name, part in (members(path) | changes).items() if part is not None}
    if sign:
        manifest = json.loads(contents.pop("manifest.json"))
        digests = {name: hashlib.sha256(part).hexdigest() for name, part in contents.items()}
        contents["manifest.json"] = json.dumps(manifest | {"sha256": digests})
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, part in contents.items():
            archive.writestr(name, part)


def npy(array, **options):
    np.save(buffer := io.BytesIO(), array, **options)
    return buffer.getvalue()


def assert_refused(path, cause):
    with pytest.raises(ValueError, match=f"model.zip is not a model.*{cause}"):
        kertile.load(path)


def test_the_file_can_be_read_with_json_and_numpy_alone(path):
    contents = members(path)
    assert json.loads(contents["manifest.json"])["format"] == 2
    model = json.loads(contents["model.json"])
    assert (model["estimator"], model["parameters"]["quantile"]) == ("QuantileRegressor", LEVELS)
    assert_array_equal(np.load(io.BytesIO(contents[model["fitted"]["levels"]["$array"]])), LEVELS)


def test_saving_again_gives_the_same_bytes(path):
    kertile.load(path).save(again := path.with_name("again.zip"))
    assert again.read_bytes() == path.read_bytes()


@pytest.mark.parametrize("error", [OSError("No space left on device"), KeyboardInterrupt()])
def test_a_failed_save_leaves_the_old_file_and_nothing_else(path, error, monkeypatch):
    def fail(*_):
        raise error

    before = path.read_bytes()
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(error)):
        QuantileRegressor().save(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has other links and permissions")
def test_saving_keeps_a_link_and_the_permissions(path):
    path.chmod(0o600)
    (link := path.with_name("latest.zip")).symlink_to(path)
    QuantileRegressor(0.3).save(str(link))
    assert link.is_symlink()
    assert path.stat().st_mode & 0o777 == 0o600
    assert kertile.load(path).quantile == 0.3


def test_a_missing_file_or_folder_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match="nothing"):
        kertile.load(tmp_path / "nothing")
    with pytest.raises(FileNotFoundError, match="nowhere"):
        MODEL.save(tmp_path / "nowhere" / "model.zip")


def test_a_cut_off_file_is_refused(path):
    whole = path.read_bytes()
    for size in np.linspace(0, len(whole) - 1, 200, dtype=int):
        path.write_bytes(whole[:size])
        assert_refused(path, "cut off")


def test_a_changed_byte_is_refused_or_changes_nothing(path):
    whole, random, expected = path.read_bytes(), np.random.default_rng(0), MODEL.predict(GRID)
    refused = 0
    for place in random.integers(0, len(whole), 600):
        damaged = bytearray(whole)
        damaged[place] ^= 1 << random.integers(8)
        path.write_bytes(damaged)
        try:
            loaded = kertile.load(path)
        except ValueError as error:
            refused += "is not a model" in str(error)
        else:
            assert_array_equal(loaded.predict(GRID), expected)
    assert refused > 400


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"arrays/0.npy": npy(np.array([0.2, 0.5, 0.8]))}, "checksum"),
        ({"model.json": b"{}"}, "checksum"),
        ({"arrays/0.npy": None}, "manifest"),
        ({"extra.txt": b""}, "manifest"),
        ({"manifest.json": None}, "no manifest"),
    ],
)
def test_an_edited_file_is_refused(path, changes, cause):
    rewrite(path, changes)
    assert_refused(path, cause)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (npy(np.array([print]), allow_pickle=True), "not numbers"),
        (npy(np.zeros(3)).replace(b"(3,), }" + 12 * b" ", b"(3000000000000,), }"), "reshape"),
        (npy(np.zeros(3, bool)), "levels is missing, or is not"),
    ],
    ids=["pickled", "vast", "wrong type"],
)
def test_a_wrong_array_is_refused_even_with_the_right_checksum(path, content, cause):
    name = json.loads(members(path)["model.json"])["fitted"]["levels"]["$array"]
    rewrite(path, {name: content}, sign=True)
    assert_refused(path, cause)


@pytest.mark.parametrize(
    "edit",
    [
        lambda text: text.replace(b'"QuantileRegressor"', b'"os.system"'),
        lambda text: text.replace(b'"cv": null', b'"cv": {"GridSearchCV": {}}'),
        lambda text: text.replace(b'"softening"', b'"hardening"'),
        lambda text: text.replace(b'"clip": [', b'"clop": ['),
        lambda text: text.replace(b"arrays/1.npy", b"arrays/0.npy"),
        lambda text: 100_000 * b"[",
    ],
)
def test_a_wrong_record_is_refused_even_with_the_right_checksum(path, edit):
    rewrite(path, {"model.json": edit(members(path)["model.json"])}, sign=True)
    assert_refused(path, "")


def test_a_file_that_would_unpack_to_more_than_its_size_is_refused(path):
    whole = path.read_bytes()
    rewrite(path, {"arrays/0.npy": bytes(10**7)}, sign=True, compression=zipfile.ZIP_DEFLATED)
    assert_refused(path, "any size")
    size = whole.index(b"PK\x01\x02") + 24  # Of the first member, in the zip's directory.
    path.write_bytes(whole[:size] + (2**31).to_bytes(4, "little") + whole[size + 4 :])
    assert_refused(path, "larger than the file")


def test_a_newer_file_says_to_upgrade(path):
    rewrite(path, {"manifest.json": b'{"format": 3}'})
    with pytest.raises(ValueError, match=r"^This model was saved in format 3.*Upgrade kertile"):
        kertile.load(path)


def test_a_pickle_is_not_read(path):
    path.write_bytes(pickle.dumps(MODEL))
    assert_refused(path, "load it with pickle")

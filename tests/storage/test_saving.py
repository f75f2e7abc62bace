import contextlib
import dataclasses
import datetime
import decimal
import io
import json
import os
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import clusterx as cx
from clusterx._base.result import Result
from clusterx.storage._layouts import LAYOUTS

from examples import EXAMPLES, example

KEPT = Path(__file__).parent / "format1"
PREDICTIONS = json.loads((KEPT / "predictions.json").read_text())


def assert_same(value, other):
    if isinstance(value, pd.DataFrame):
        assert_same((value.to_numpy(), tuple(value.columns)), tuple(other))
    elif isinstance(value, pd.Series | Exception):
        assert str(np.asarray(value).tolist()) == str(np.asarray(other).tolist())
    elif isinstance(value, Result | cx.Gower | cx.Mahalanobis | cx.batch.Batch):
        assert type(value) is type(other)
        for field in dataclasses.fields(value):
            if field.name != "_fields":
                assert_same(getattr(value, field.name), getattr(other, field.name))
    elif isinstance(value, tuple | list | dict):
        assert type(value) is type(other)
        pairs = [side.items() if isinstance(side, dict) else side for side in (value, other)]
        for part, other_part in zip(*pairs, strict=True):
            assert_same(part, other_part)
    elif isinstance(value, np.ndarray):
        np.testing.assert_array_equal(value, other, strict=True)
    else:
        assert value == other or (value != value and other != other)


def used(result, X):
    """What a program can get from a result."""
    if isinstance(result, cx.batch.Batch):
        return [repr(item) if isinstance(item, Exception) else used(item, X) for item in result]
    calls = [name for name in ("predict", "predict_proba", "transform") if hasattr(result, name)]
    if isinstance(result, cx.HDBSCANResult):
        result = result.reselect(3)
    return [repr(result), str(result.summary()), *(getattr(result, name)(X) for name in calls)]


def contents(path):
    with np.load(path, allow_pickle=False) as file:
        arrays = dict(file)
    return json.loads(arrays.pop("clusterx").tobytes()), arrays


def rewrite(path, manifest, arrays):
    np.savez(path, clusterx=np.frombuffer(json.dumps(manifest).encode(), np.uint8), **arrays)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "fit.npz"


@pytest.mark.parametrize("name", EXAMPLES)
def test_a_loaded_result_is_the_same(name, path):
    result, X = example(name)
    result.save(path)
    loaded = cx.load(path)
    assert_same(result, loaded)
    assert_same(used(result, X), used(loaded, X))
    assert_same(used(result, X), used(pickle.loads(pickle.dumps(loaded)), X))


@pytest.mark.parametrize("kept", sorted(KEPT.glob("*.npz")), ids=lambda kept: kept.stem)
def test_files_of_format_1_open_whole(kept, path):
    loaded, X = cx.load(kept), EXAMPLES[kept.stem][0]
    assert used(loaded, X)
    if hasattr(loaded, "predict"):
        assert loaded.predict(X).tolist() == PREDICTIONS[kept.stem]
    loaded.save(path)
    (before, arrays), (after, new_arrays) = contents(kept), contents(path)
    assert before["result"] == after["result"]
    assert_same(arrays, new_arrays)


def test_every_type_has_a_layout_and_a_kept_file():
    def descendants(kind):
        return [each for child in kind.__subclasses__() for each in (child, *descendants(child))]

    names = {kind.__name__ for kind in descendants(Result)} - {"GridClustering"}
    assert names <= {type(cx.load(kept)).__name__ for kept in KEPT.glob("*.npz")}
    for kind, fields, _ in LAYOUTS.values():
        own = getattr(kind, "_fields", None) or [field.name for field in dataclasses.fields(kind)]
        assert set(own) == set(fields), kind


def test_the_input_is_never_stored(path):
    X = np.random.default_rng(0).normal(size=(2000, 30))
    for fit in (cx.kmeans(X, 2), cx.gaussian_mixture(X, 1, "EII"), cx.kmedoids(X, 2)):
        fit.save(path)
        assert max(path.stat().st_size, len(pickle.dumps(fit))) < X.nbytes / 10


def test_names_keep_their_types(path):
    names = [
        *(1, "1", 1.5, float("inf"), None, True, b"\xff", ("a", 2), "\ud800 \N{SNOWMAN}\0", 2**70),
        *(decimal.Decimal("0.1"), datetime.date(2020, 1, 2), datetime.datetime(2020, 1, 2, 3)),
        *(np.datetime64("2020-01-02"), datetime.timedelta(1, 2, 3)),
        pd.Timestamp("2020-01-02 03:04:05.123456789"),
    ]
    cx.linkage(np.arange(len(names))[:, None], names=names).save(path)
    assert list(cx.load(path).names) == names


def test_a_failed_save_leaves_the_old_file(path, monkeypatch):
    example("kmeans")[0].save(path)
    before = path.read_bytes()
    with pytest.raises(TypeError, match=r"cannot save <object .* labels and names must be"):
        cx.linkage([[0], [1]], names=[object(), 1]).save(path)

    def full(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"No space left.*fit\.npz"):
        example("tree")[0].save(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.skipif(os.name != "posix", reason="permissions and links")
def test_saving_keeps_permissions_and_links(path):
    path.touch(0o600)
    (link := path.with_name("link")).symlink_to(path)
    example("kmeans")[0].save(link)
    assert link.is_symlink()
    assert (cx.load(path).k, path.stat().st_mode & 0o777) == (3, 0o600)


def test_foreign_and_newer_files_are_named_so(path):
    for data in (b"", b"a,b\n1,2\n", pickle.dumps(example("kmeans")[0])):
        path.write_bytes(data)
        with pytest.raises(ValueError, match=r"fit\.npz is not a saved clusterx result"):
            cx.load(path)
    np.savez(path, X=np.eye(2))
    with pytest.raises(ValueError, match="is not a saved clusterx result"):
        cx.load(path)
    rewrite(path, {"version": 2, "release": "9.1", "result": {"Future": {}}}, {})
    with pytest.raises(ValueError, match=r"is in format 2, from clusterx 9\.1.*upgrade"):
        cx.load(path)


def test_a_pickled_array_is_not_opened(path):
    manifest, arrays = contents(KEPT / "kmeans.npz")
    rewrite(path, manifest, arrays | {"0": np.array([print], object)})
    with pytest.raises(ValueError, match=r"is damaged.*allow_pickle"):
        cx.load(path)


def test_a_header_cannot_claim_more_than_there_is(path):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "u1", "fortran_order": False, "shape": (2**50,)}
    )
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("clusterx.npy", header.getvalue())
    with pytest.raises(ValueError, match="is damaged"):
        cx.load(path)


def test_other_byte_orders_and_layouts_open(path):
    manifest, arrays = contents(KEPT / "mixture.npz")
    swapped = {key: each.astype(each.dtype.newbyteorder(), "F") for key, each in arrays.items()}
    rewrite(path, manifest, swapped)
    assert_same(cx.load(path), cx.load(KEPT / "mixture.npz"))


def test_damaged_bytes_never_give_another_result(path):
    data, generator = (KEPT / "mixture.npz").read_bytes(), np.random.default_rng(0)
    intact, n_refused = cx.load(KEPT / "mixture.npz"), 0
    for trial, place in enumerate(generator.integers(len(data), size=600)):
        flipped = bytes([data[place] ^ 1 << trial % 8])
        path.write_bytes(data[:place] + (flipped + data[place + 1 :]) * (trial % 10 > 0))
        try:
            loaded = cx.load(path)
        except ValueError:
            n_refused += 1
        else:
            assert_same(intact, loaded)
    assert n_refused > 400


def changed_array(array, generator):
    match generator.integers(7):
        case 0:
            return array[:-1] if array.ndim else array[None]
        case 1:
            return array[..., :-1] if array.ndim else array[None]
        case 2:
            return array.T
        case 3:
            return np.zeros(
                array.shape, generator.choice(["f2", "f4", "f8", "i1", "i4", "i8", "?"])
            )
    changed = array.copy()
    if array.size and array.dtype.kind in "if":
        odd = [-2, -1, 0, 7, 2**30] + [np.nan, np.inf, 1e38, -1e38] * (array.dtype.kind == "f")
        changed.flat[generator.integers(array.size)] = generator.choice(odd)
    return changed


def change_a_node(node, generator):
    while True:
        keys = list(node) if isinstance(node, dict) else range(len(node))
        key = keys[generator.integers(len(keys))]
        if not (isinstance(node[key], dict | list) and node[key]) or generator.random() < 0.1:
            odd = [None, -1, 0, 1, 10**6, 10**30, 1e308, "VVV", "E", "cosine", True, {"array": "0"}]
            node[key] = odd[generator.integers(len(odd))]
            return
        node = node[key]


@pytest.mark.kernel
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", EXAMPLES)
def test_a_forged_file_is_refused_or_harmless(name, path):
    """Its checksums are right. Whatever opens may raise an error when used, but never crash."""
    generator, n_refused = np.random.default_rng(0), 0
    for trial in range(int(os.environ.get("FUZZ_TRIALS", 30))):
        manifest, arrays = contents(KEPT / f"{name}.npz")
        if trial % 2:
            change_a_node(manifest["result"], generator)
        else:
            key = generator.choice(list(arrays))
            arrays[key] = changed_array(arrays[key], generator)
        rewrite(path, manifest, arrays)
        try:
            loaded = cx.load(path)
        except ValueError:
            n_refused += 1
            continue
        with contextlib.suppress(
            ValueError, TypeError, LookupError, AttributeError, ArithmeticError
        ):
            used(loaded, EXAMPLES[name][0])
    assert n_refused


@pytest.mark.parametrize("method", ["sd", "rank"])
def test_a_scaled_result_takes_rows_in_their_own_units(method):
    fit, X = example(f"scaled-{method}")
    np.testing.assert_array_equal(fit.predict(X[X.columns[::-1]][:20]), fit.labels[:20])

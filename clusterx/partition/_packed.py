"""k-means on many dense tables that lie end to end, with no Python object for any of them."""

from typing import NamedTuple

import numpy as np

from clusterx import _kernels
from clusterx._base.job import Job
from clusterx._base.steps import Steps, calling, run
from clusterx._base.types import Array
from clusterx._kernels.runtime import Call
from clusterx.partition._source import MAX_ROWS, Source, scales_for
from clusterx.partition.kmeans import Settings

_ITEM = np.dtype(
    [
        *((name, np.int64) for name in ("first_row", "n_rows", "first_center", "k", "n_starts")),
        *((name, np.float64) for name in ("scale", "inertia")),
        *((name, np.int64) for name in ("n_iter", "converged", "n_distinct")),
    ]
)
_FIT_COST = 5000  # to set one up, in multiply-adds
_CALL_WORK = 1e6
_CHUNK_WORK = 2e9  # between two steps of the bar


class PackedFits(NamedTuple):
    labels: Array
    centers: Array
    inertia: Array
    n_iter: Array
    converged: Array
    is_fitted: Array  # the others are for a single call to fit, or to say what is wrong


class PackedTables:
    """`values` is C-contiguous float32 or float64, and no table is empty."""

    def __init__(self, values: Array, offsets: Array, ks: Array, settings: Settings) -> None:
        self._values, self._settings, width = values, settings, values.shape[1]
        largest = np.empty(len(ks))
        _kernels.load("rows", values.itemsize).largest_by_part(
            values.ravel(), offsets * width, largest
        )
        items = self._items = np.zeros(len(ks), _ITEM)
        items["first_row"], items["n_rows"] = offsets[:-1], np.diff(offsets)
        self.is_sound = (largest < np.inf) & (ks <= items["n_rows"]) & (items["n_rows"] <= MAX_ROWS)
        self.ks = items["k"] = np.where(self.is_sound, ks, 0)
        items["first_center"] = np.cumsum(self.ks) - self.ks
        items["scale"] = scales_for(np.where(self.is_sound, largest, 1))
        shapes, shape_of = np.unique(items["n_rows"] << 32 | self.ks, return_inverse=True)
        n_starts = [
            settings.count_starts(key >> 32, width, key & 0xFFFFFFFF) for key in shapes.tolist()
        ]
        items["n_starts"] = np.array(n_starts)[shape_of]

    def fit(self, job: Job) -> PackedFits:
        values, width = self._values, self._values.shape[1]
        centers, labels = np.zeros((self.ks.sum(), width)), np.full(len(values), -1, np.int32)
        sound = self._items[self.is_sound]
        work = self._settings.work(
            sound["n_rows"].astype(float), width, sound["k"], sound["n_starts"]
        )
        source, kernel = Source(values, len(values), width, 1.0, None), _kernels.load("kmeans", 4)
        calls: list[Call] = []
        n_done, chunk_work = 0, 0.0
        for part in _runs(work + _FIT_COST):
            call = kernel.FitsCall(source, self._settings, sound[part], centers, labels)
            calls += calling(call, work[part].sum() + _FIT_COST * (part.stop - part.start))
            chunk_work += call.work
            if chunk_work >= _CHUNK_WORK or part.stop == len(sound):
                with job.uncounted():
                    run(_running(calls), job)
                job.advance(part.stop - n_done)
                calls, n_done, chunk_work = [], part.stop, 0.0
        items = self._items
        items[self.is_sound] = sound
        centers /= np.repeat(items["scale"], self.ks)[:, None]
        with np.errstate(over="ignore", under="ignore"):
            inertia = items["inertia"] / items["scale"] / items["scale"]
        return PackedFits(
            labels,
            centers.astype(values.dtype, copy=False),
            inertia,
            items["n_iter"].copy(),
            items["converged"] != 0,
            self.is_sound & (items["n_distinct"] == 0),
        )


def _running(calls: list[Call]) -> Steps[None]:
    yield calls
    for call in calls:
        call.check()


def _runs(work: Array) -> list[slice]:
    """Small tables share a call, and a large one has its own, so that threads can share that."""
    stretch = np.cumsum(work) // _CALL_WORK
    is_first = (np.diff(stretch, prepend=-1) > 0) | (np.append([0], work[:-1]) >= _CALL_WORK)
    starts = np.flatnonzero(is_first[: len(work)]).tolist()
    return [slice(*ends) for ends in zip(starts, [*starts[1:], len(work)], strict=False)]

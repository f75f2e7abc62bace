"""Quick constructors must act as the classes' own do."""

import dataclasses
import pickle
from typing import NamedTuple

import numpy as np
import pytest

import clusterx as cx
from clusterx._kernels.records import quick


@quick
class Point(NamedTuple):
    x: int
    y: int = 2
    z: int = 3


def test_named_tuples_take_defaults_and_keywords():
    made = Point(1), Point(1, 2, 3), Point(1, z=3), Point(z=3, x=1), Point(**{"x": 1})
    assert {(type(point), point, hash(point)) for point in made} == {
        (Point, (1, 2, 3), hash((1, 2, 3)))
    }


@pytest.mark.parametrize(
    ("given", "named"), [((), {}), ((1, 2, 3, 4), {}), ((1,), {"x": 1}), ((1,), {"w": 1})]
)
@pytest.mark.parametrize("kind", [Point, cx.Neighbors])
def test_wrong_arguments_are_refused(kind, given, named):
    with pytest.raises(TypeError):
        kind(*given, **named)


def test_results_are_frozen_however_they_are_made():
    first = cx.Neighbors(np.zeros(1), distances=np.ones(1))
    turned = cx.Neighbors(distances=np.ones(1), indices=np.zeros(1))
    for result in (first, turned, pickle.loads(pickle.dumps(first))):
        assert (result.indices.tolist(), result.distances.tolist()) == ([0], [1])
        assert not result.distances.flags.writeable
        with pytest.raises(dataclasses.FrozenInstanceError):
            result.indices = None

"""Edges as the kernels lay them out."""

import numpy as np

EDGE = np.dtype([("length", np.float64), ("a", np.int32), ("b", np.int32)])

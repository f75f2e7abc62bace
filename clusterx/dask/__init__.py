"""Fits on Dask arrays and data frames, and batches spread over workers. See docs/dask.md."""

from clusterx._base.extras import require

require("dask.array", "dask", "clusterx.dask")

from clusterx.dask import batch  # noqa: E402
from clusterx.dask._kmeans import kmeans  # noqa: E402
from clusterx.dask._mixture import gaussian_mixture  # noqa: E402
from clusterx.dask._spread import predict  # noqa: E402

__all__ = ["batch", "gaussian_mixture", "kmeans", "predict"]

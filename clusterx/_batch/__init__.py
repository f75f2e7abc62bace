"""The parts of `clusterx.batch`."""

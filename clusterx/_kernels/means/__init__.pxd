# The k-means kernels, compiled into kmeans.pyx.
#
# One formula decides which centre is nearest: float64 direct differences (points.pxd), with ties
# to the lower index. Everything else only avoids evaluating it:
#
#   screen.pxd   loads tiles of rows
#   scoring.pxd  scores a tile in float32, int16 or int8, with a bound on the error
#   nearest.pxd  accepts a winner that the bound proves, and uses the formula for the rest
#   bounds.pxd   skips rows whose lead over the second centre exceeds the centres' movement
#   search.pxd   scores only the centres near enough to matter, or only those that moved
#   few_centers.pxd  sums it for several rows and centres at once, to predict
#
# So labels depend on neither the shortcuts taken nor the threads. Sums (sums.pxd) are updated
# for moved rows only, in row order within fixed stripes, and carry their rounding errors.
#
# lloyd.pxd, seeding.pxd and refining.pxd are the algorithms on top, and fit.pxd runs them,
# also on rows that lie on other machines (remote.pxd).
# Inside, all values are in scaled units: Python picks a power of two that keeps squares in the
# range of float32.

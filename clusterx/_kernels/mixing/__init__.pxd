# Gaussian mixtures by EM, compiled into mixture.pyx.
#
# One pass over the rows is an E-step and the sums for the next M-step. It takes a block of rows at
# a time, with rows across the lanes, so no posterior outlives its block:
#
#   medians    picks the central row
#   block      reads rows, as float64 about a central row and in units of a power of two
#   densities  log densities in the cheapest form that the model allows, then posteriors
#   moments    sums about the old means, which lose no digits however far apart those lie
#   long_rows  both of those for diagonal models on many columns, with columns across the lanes
#   passes     runs those over fixed stripes of rows, and merges the stripes in order
#
# `maximize` is the M-step, on the small routines of `matrices`. `em` iterates and accelerates,
# `support` tells a collapsed component from a tight one, and `fit` picks among starts.
# `survey` comes before all that, and `small` does both at once.

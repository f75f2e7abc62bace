# Linkage other than single. An order of merging meets a space that can find nearest clusters.
#
#   clusters  what the two share: the clusters, their known neighbours, and the merges so far
#   chains    an order: many nearest-neighbour chains at once, where no merge brings clusters closer
#   closest   an order: always the closest pair, for centroid and median
#   centers   a space: centres and sizes, searched by k-d tree or by tiles (`center_search`)
#   rows      a space: rows of distances, computed on demand (`row_loading`) and held up to a cap
#             (`row_store`), with the Lance-Williams update (`update`)
#   in_cache  both, for a few rows: the closest pair in their whole matrix, with the same update
#   rounds    what comes before that: many pairs at once
#   on_line   both, for one column: a pass over the sorted points, also for single linkage
#
# An order asks about clusters in batches, which fill the vectors and the threads. Batches depend
# on the input alone, and so does the result.

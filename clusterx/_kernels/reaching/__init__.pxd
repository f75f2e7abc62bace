# Rows near a row: the k nearest, those within a radius, and DBSCAN's clusters.
#
# Each search comes by tiles, for any source, and by a k-d tree, for dense rows whose distance rises
# with a sum of gaps. The tree prunes by those sums, with bounds that allow for every rounding, and
# then takes each distance from the source's own formula. So the two give the same answers.
#
#   index            the tree over a source's columns, and the bounds
#   tree_search      the k nearest, and those within a radius
#   leaf_search      the same few nearest for a whole leaf at once, where none tie
#   shortlist, pool  the nearest so far, when few or many are wanted
#   lists            those within a radius
#   pooled_tiles     many nearest by tiles
#   tile_search      within a radius by tiles (few nearest are in ../neighbors.pxd)
#   near_pairs       the same in one sweep, where the pairs are few
#   dbscan_by_tree   leaf against leaf
#   dbscan_by_tiles
#   dbscan_in_cache  for a few rows

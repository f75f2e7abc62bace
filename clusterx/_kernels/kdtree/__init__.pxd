# The k-d tree (Bentley 1975), laid out for vectors.
#
# Points are split at the powers of two along their widest column, so the tree needs no pointers.
# Level 0 holds the points, and each entry of the level above boxes PANEL entries. A group of
# PANEL siblings is stored column by column, and so is tested as fast as a panel of points is.
# Boxes are fitted to their contents: a poor split costs time, and never an answer.
#
# A user may keep a tag for each entry of each level, by which a search then filters.
#
#   layout  the arrays, and fitting boxes
#   build   the order of the points
#   walk    the leaves near a point, nearest first
#   across  the same for all rows of a leaf at once

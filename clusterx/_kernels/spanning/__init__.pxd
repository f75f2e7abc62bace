# The minimum spanning tree of rows.
#
#   forest    Borůvka's step, from what each row knows of its nearest row in another component
#   by_tree   few columns: a k-d tree supplies that knowledge
#   by_tiles  any source: lists of neighbours supply it while they last, and Prim's method ends
#   in_cache  a few rows: Prim's method on their whole matrix
#
# Equal edges are chosen among in an order that depends on the input alone.

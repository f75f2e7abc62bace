# The minimum spanning tree of rows, without their distance matrix.
#
#   forest    Borůvka's step, from what each row knows of its nearest row in another component
#   by_tree   few columns: a k-d tree supplies that knowledge
#   by_tiles  any source: lists of neighbours supply it while they last, and Prim's method ends
#
# Equal edges are chosen among in an order that depends on the input alone.

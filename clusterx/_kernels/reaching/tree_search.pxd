from libc.math cimport INFINITY
from libc.stdint cimport INT32_MAX, int32_t, uint64_t
from libc.string cimport memcmp

from clusterx._kernels cimport metrics
from clusterx._kernels.dense_source cimport Source
from clusterx._kernels.heap cimport Entry
from clusterx._kernels.kdtree.layout cimport fold_tags, read_point
from clusterx._kernels.kdtree.walk cimport (
    MOST_TREE_COLUMNS, Norm, Ranked, Walk, admit, gaps_to_points, leaf_near, next_leaf, start_walk,
)
from clusterx._kernels.metrics cimport finish_sums
from clusterx._kernels.neighbors cimport Neighbors, offer
from clusterx._kernels.reaching.index cimport Bounds, Index, bounds_of, open_index, redone
from clusterx._kernels.reaching.leaf_search cimport search_leaf, suits_leaves
from clusterx._kernels.reaching.lists cimport Lists, add_to_list, close_list, copy_list, is_hopeless
from clusterx._kernels.reaching.pool cimport (
    Dealer, Pool, cut_back, empty_pool, is_full, new_dealers, pour,
)
from clusterx._kernels.reaching.shortlist cimport MOST_LISTED, Shortlist, few_least, merge_leaf
from clusterx._kernels.runtime cimport Arena, Team, Worker, count_steps, run_tasks, should_stop
from clusterx._kernels.tile cimport (
    PANEL, PANEL_VECS, AbsoluteGap, LargestGap, SquaredGap, lanes_over,
)
from clusterx._kernels.vector cimport (
    LANES, ceil_div, count_lanes, lowest_bit, prefetch_to_write, real, vec,
)


cdef enum:
    TASK_QUERIES = 256

ctypedef struct Search:
    Index index
    bint are_rows  # the queries are the tree's own points, and are taken in its order
    Neighbors nearest  # or with k = 0,
    const Lists* lists
    Dealer* dealers  # by thread, if k is too large for a shortlist

ctypedef struct Query:
    Py_ssize_t row
    Py_ssize_t leaf
    uint64_t own_lane  # in that leaf, as a bit
    const real* point  # for the tree
    const real* cells  # all that the metric has of it


cdef inline uint64_t measure_leaf(
    const Index* index, Query* query, Py_ssize_t leaf, uint64_t admitted, vec* gaps
) noexcept nogil:
    """Turn the gaps into distances, and return the admitted lanes but for the query's own."""
    cdef uint64_t passed = admitted & ~query.own_lane, lanes = 0
    cdef const metrics.Metric* metric = &index.source.metric
    cdef real* distances = <real*>gaps
    cdef int lane
    query.own_lane = 0
    if not passed:
        return 0
    finish_sums(metric, gaps, PANEL_VECS)
    if metric.redo != metrics.NEVER:
        lanes = passed & (
            ~lanes_over(distances, metric.least_trusted)
            | lanes_over(distances, metric.most_trusted)
        )
    while lanes:
        lane, lanes = lowest_bit(lanes), lanes & (lanes - 1)
        distances[lane] = redone(
            index.source, distances[lane], query.cells, index.tree.order[leaf * PANEL + lane]
        )
    return passed


cdef inline int32_t twin_of(const Index* index, Query query, const real* gaps) noexcept nogil:
    """An equal row earlier in the leaf, or -1. It has the same neighbours, but for the two."""
    cdef Py_ssize_t width = index.source.metric.width
    cdef uint64_t earlier = (query.own_lane - 1) & ~lanes_over(gaps, 0)
    if not earlier:
        return -1
    cdef int32_t twin = index.tree.order[query.leaf * PANEL + lowest_bit(earlier)]
    return -1 if memcmp(query.cells, index.source.x + twin * width, width * sizeof(real)) else twin


cdef inline bint copy_from_twin(const Search* search, Query query, const real* gaps) noexcept nogil:
    cdef Py_ssize_t k = search.nearest.k, n_kept = 0, i
    cdef int32_t twin = twin_of(&search.index, query, gaps)
    cdef real last
    cdef Neighbors own = Neighbors(
        k, search.nearest.distances + query.row * k, search.nearest.indices + query.row * k, &last
    )
    if twin < 0:
        return False
    i = (twin + 1) * k - 1
    if search.nearest.distances[i] == 0 and query.row <= search.nearest.indices[i] < twin:
        return False  # the place that this row frees may be a third's
    own.distances[k - 1], own.indices[k - 1] = INFINITY, INT32_MAX
    for i in range(twin * k, (twin + 1) * k):
        if search.nearest.indices[i] != query.row:
            own.distances[n_kept] = search.nearest.distances[i]
            own.indices[n_kept] = search.nearest.indices[i]
            n_kept += 1
    offer(&own, 0, 0, twin)
    return True


cdef inline void rank_before(Ranked* ranked, const Index* index, Entry last) noexcept nogil:
    """A tag is the least row number inside, so that equal rows are not all visited."""
    cdef Bounds bounds = bounds_of(&index.source.metric, <real>last.key)
    ranked.tie, ranked.limit = bounds.tie, bounds.limit
    ranked.last = last.item * (1 + 3e-7 if sizeof(real) == 4 else 1)


cdef inline void find_few(Norm* norm, const Search* search, Query query) noexcept nogil:
    cdef const Index* index = &search.index
    cdef Py_ssize_t k = search.nearest.k, leaf = query.leaf, i
    cdef real* distances = search.nearest.distances + query.row * k
    cdef int32_t* indices = search.nearest.indices + query.row * k
    cdef Ranked ranked = Ranked(index.tags, INFINITY, INFINITY, INFINITY)
    cdef Shortlist[2] shortlists
    cdef vec[PANEL_VECS] gaps
    cdef const int32_t* columns
    cdef uint64_t passed
    cdef real last
    cdef Neighbors own = Neighbors(k, NULL, NULL, &last)
    cdef Walk walk
    cdef int lane, turn = 0
    own.distances, own.indices = shortlists[0].distances, shortlists[0].indices
    for i in range(k):
        own.distances[i], own.indices[i] = INFINITY, INT32_MAX
    start_walk(&walk, &index.tree, query.point, leaf)
    while leaf >= 0:
        gaps_to_points(norm, &index.tree, query.point, leaf, gaps)
        if query.own_lane and copy_from_twin(search, query, <real*>gaps):
            return
        passed = measure_leaf(index, &query, leaf, admit(&ranked, leaf * PANEL, gaps), gaps)
        if leaf == query.leaf and passed and 2 * k < LANES:  # all were admitted, and one is its own
            passed &= few_least(<real*>gaps, k + 1)
        if passed:
            columns = index.tree.order + leaf * PANEL
            if merge_leaf(
                &shortlists[turn], k, <real*>gaps, columns, passed, &shortlists[1 - turn]
            ):
                turn, passed = 1 - turn, 0
                own.distances, own.indices = shortlists[turn].distances, shortlists[turn].indices
            while passed:
                lane, passed = lowest_bit(passed), passed & (passed - 1)
                offer(&own, 0, (<real*>gaps)[lane], columns[lane])
            rank_before(&ranked, index, Entry(own.distances[k - 1], own.indices[k - 1]))
        leaf = next_leaf(norm, &ranked, &walk)
    for i in range(k):
        distances[i], indices[i] = own.distances[i], own.indices[i]


cdef inline void find_many(
    Norm* norm, const Search* search, Query query, const Dealer* dealer
) noexcept nogil:
    cdef const Index* index = &search.index
    cdef Py_ssize_t k = dealer.k, leaf = query.leaf
    cdef Ranked ranked = Ranked(index.tags, INFINITY, INFINITY, INFINITY)
    cdef Pool pool = dealer.pools[0]
    cdef vec[PANEL_VECS] gaps
    cdef uint64_t passed
    cdef Walk walk
    cdef int lane
    empty_pool(&pool)
    start_walk(&walk, &index.tree, query.point, leaf)
    while leaf >= 0:
        gaps_to_points(norm, &index.tree, query.point, leaf, gaps)
        if query.own_lane and copy_from_twin(search, query, <real*>gaps):
            return
        passed = measure_leaf(index, &query, leaf, admit(&ranked, leaf * PANEL, gaps), gaps)
        while passed:
            lane, passed = lowest_bit(passed), passed & (passed - 1)
            pool.distances[pool.n] = (<real*>gaps)[lane]
            pool.indices[pool.n] = index.tree.order[leaf * PANEL + lane]
            pool.n += (<real*>gaps)[lane] < INFINITY
        if is_full(&pool, k):
            cut_back(&pool, dealer, False)
            rank_before(&ranked, index, pool.last)
        leaf = next_leaf(norm, &ranked, &walk)
    pour(
        &pool, dealer, search.nearest.distances + query.row * k,
        search.nearest.indices + query.row * k,
    )


cdef inline void find_within(
    Norm* norm, const Search* search, Query query, int slot
) noexcept nogil:
    cdef const Index* index = &search.index
    cdef const Lists* lists = search.lists
    cdef real limit = bounds_of(&index.source.metric, lists.radius).limit
    cdef Ranked within = Ranked(index.tags, limit, limit, 0)
    cdef Py_ssize_t leaf = query.leaf, n_found = 0
    cdef vec[PANEL_VECS] gaps
    cdef uint64_t passed
    cdef const int32_t* columns
    cdef int32_t twin
    cdef Walk walk
    cdef int lane
    start_walk(&walk, &index.tree, query.point, leaf)
    while leaf >= 0:
        gaps_to_points(norm, &index.tree, query.point, leaf, gaps)
        if query.own_lane:
            twin = twin_of(index, query, <real*>gaps)
            if twin >= 0:
                copy_list(lists, twin, <int32_t>query.row, slot)
                return
        passed = measure_leaf(index, &query, leaf, admit(&within, leaf * PANEL, gaps), gaps)
        passed &= ~lanes_over(<real*>gaps, lists.radius)
        columns = index.tree.order + leaf * PANEL
        while passed and lists.indices != NULL:
            lane, passed = lowest_bit(passed), passed & (passed - 1)
            add_to_list(lists, query.row, n_found, (<real*>gaps)[lane], columns[lane])
            n_found += 1
        n_found += count_lanes(passed)
        leaf = next_leaf(norm, &within, &walk)
    close_list(lists, query.row, n_found, slot)


cdef inline void answer(Norm* norm, const Search* search, Query query, int slot) noexcept nogil:
    if search.dealers != NULL:
        find_many(norm, search, query, search.dealers + slot)
    elif search.lists == NULL:
        find_few(norm, search, query)
    elif not is_hopeless(search.lists, slot):
        find_within(norm, search, query, slot)


cdef inline void fetch_lists(const Search* search, Py_ssize_t place) noexcept nogil:
    cdef Py_ssize_t first = search.index.tree.order[place] * search.nearest.k
    prefetch_to_write(search.nearest.distances + first)
    prefetch_to_write(search.nearest.distances + first + search.nearest.k - 1)
    prefetch_to_write(search.nearest.indices + first)
    prefetch_to_write(search.nearest.indices + first + search.nearest.k - 1)


cdef inline void answer_task(
    Norm* norm, const Search* search, Py_ssize_t task, Worker* worker
) noexcept nogil:
    """Whole leaves search at once, until two in a row leave most of theirs to ties."""
    cdef const Source* source = search.index.source
    cdef Py_ssize_t first = task * TASK_QUERIES, place, i
    cdef Py_ssize_t end = min(first + TASK_QUERIES, source.pairs.n_rows)
    cdef real[MOST_TREE_COLUMNS] point
    cdef int n_chances = 2 * (search.are_rows and suits_leaves(&search.index, search.nearest.k))
    cdef uint64_t done = 0
    cdef Query query
    for i in range(first, end):
        if i & 15 == 15 and should_stop(&worker.alone):
            return
        done >>= 1
        if n_chances and i % PANEL == 0 and i + PANEL <= end:
            for place in range(i, i + PANEL):
                fetch_lists(search, place)
            done = search_leaf(norm, &search.index, i // PANEL, search.nearest)
            n_chances = 2 if 2 * count_lanes(done) > PANEL else n_chances - 1
        if done & 1:
            continue
        if search.are_rows:
            if search.lists == NULL:
                fetch_lists(search, min(i + 2, end - 1))
            read_point(&search.index.tree, i, point)
            query = Query(search.index.tree.order[i], i // PANEL, 1ULL << (i % PANEL), NULL, NULL)
            query.point = point
        else:
            query = Query(i, 0, 0, source.x + i * source.metric.width, NULL)
            query.leaf = leaf_near(&search.index.tree, query.point)
        query.cells = source.x + query.row * source.metric.width
        answer(norm, search, query, worker.slot)
    count_steps(
        &worker.alone, (end - first) * (search.lists == NULL or search.lists.indices != NULL)
    )


cdef inline void queries_task(void* context, Py_ssize_t task, Worker* worker) noexcept nogil:
    cdef const Search* search = <Search*>context
    if search.index.source.metric.sum == metrics.SQUARES:
        answer_task(<SquaredGap*>NULL, search, task, worker)
    elif search.index.source.metric.sum == metrics.GAPS:
        answer_task(<AbsoluteGap*>NULL, search, task, worker)
    else:
        answer_task(<LargestGap*>NULL, search, task, worker)


cdef inline bint open_tagged(
    Index* index, const Source* source, Team* team, Arena* arena
) noexcept nogil:
    """Return whether it is ready. Searches only read it."""
    cdef Py_ssize_t i
    if not open_index(index, source, team, arena):
        return False
    for i in range(index.tree.counts[0]):
        index.tags[i] = index.tree.order[i]
    fold_tags(&index.tree, index.tags, False)
    return True


cdef inline void search_tree(Search* search, Team* team, Arena* arena) noexcept nogil:
    search.dealers = NULL
    if search.lists == NULL and search.nearest.k > MOST_LISTED:
        search.dealers = new_dealers(team.n_threads, 1, search.nearest.k, PANEL, arena)
    if not arena.failed:
        run_tasks(
            team, queries_task, search, ceil_div(search.index.source.pairs.n_rows, TASK_QUERIES)
        )

# k-medoids, compiled into medoids.pyx. After Schubert and Rousseeuw (2021), Fast and eager
# k-medoids clustering.
#
#   state    the medoids, and each row's nearest two
#   offers   what a row would gain as a medoid in place of the best one to drop, from its distances
#   search   BUILD, drawn starts, and swapping: the best swap of all (PAM) or each good one at once
#   methods  PAM, FasterPAM, CLARA and CLARANS from those
#
# Threads weigh offers ahead of need. Those after an accepted one are weighed again, so the result
# is that of one thread.

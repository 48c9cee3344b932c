/* The number of threads in the OpenMP runtime that a user's library brought with it. */
#pragma once

/* Returns the previous number, or 0 if no such library is loaded. A count of 0 changes nothing. */
int openmp_set_threads(int count);

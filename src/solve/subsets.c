#include "solve/subsets.h"

enum { LONGEST_RUN = 8, FEWEST_RUNS = 4, FEWEST_VIEWS = 6, MOST_SUBSETS = 16 };

static int64_t common_divisor(int64_t a, int64_t b)
{
    while (b != 0) {
        int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

tl_subsets tl_make_subsets(int64_t views, int64_t count)
{
    const double golden_share = 0.382; /* keeps each subset far from the last few */
    tl_subsets subsets = {views, count, count == 1 ? views : LONGEST_RUN,
                          (int64_t)(golden_share * (double)count)};
    while (count > 1 && subsets.run > 1 && subsets.run * FEWEST_RUNS * count > views) subsets.run /= 2;
    while (common_divisor(subsets.stride, count) != 1) subsets.stride++;
    return subsets;
}

int64_t tl_usual_subsets(int64_t views) { return tl_clamp(views / FEWEST_VIEWS, 1, MOST_SUBSETS); }

int64_t tl_list_subset(const tl_subsets *subsets, int64_t turn, int64_t *views)
{
    int64_t listed = 0;
    for (int64_t first = turn * subsets->stride % subsets->count * subsets->run; first < subsets->views;
         first += subsets->count * subsets->run)
        for (int64_t view = first; view < tl_min(first + subsets->run, subsets->views); view++)
            views[listed++] = view;
    return listed;
}

#include "estimate/calibrate/normal.h"

#include "core/cholesky.h"

enum { OWN = TL_SHIFT_NUMBERS };

static bool is_own(const tl_normal *normal, int mode)
{
    return normal->freedom.shifts[mode] == TL_SHIFTS_EACH;
}

/* Replaces a view's first dots by the shifts that match them. */
static void solve_own(const tl_normal *normal, int64_t view, double own[OWN])
{
    double block[OWN * OWN] = {0};
    for (int i = 0; i < OWN; i++)
        for (int j = 0; j <= i; j++)
            if (is_own(normal, i) && is_own(normal, j))
                block[i * OWN + j] = normal->grams[view][i][j] + (i == j ? normal->prior.shifts[i] : 0);
    tl_cholesky_factor(block, OWN);
    tl_cholesky_solve(block, OWN, own);
}

/* What is left of some dots once the view has made the shifts that match `own`. */
static void eliminate(const tl_normal *normal, int64_t view, const tl_products dots, double own[OWN],
                      tl_products left)
{
    solve_own(normal, view, own);
    for (int mode = 0; mode < TL_MODES; mode++) {
        left[mode] = dots[mode];
        for (int i = 0; i < OWN; i++) left[mode] -= normal->grams[view][mode][i] * own[i];
    }
}

/* How far a unit of each shared unknown moves a view. */
static void shares_of_view(const tl_normal *normal, int64_t view, double shares[TL_MOST_SHARED])
{
    double terms[TL_DRIFT_TERMS];
    tl_drift_terms(view, normal->views, terms);
    for (int i = 0; i < normal->count; i++)
        shares[i] = normal->shared[i].term < 0 ? 1 : terms[normal->shared[i].term];
}

static void add_shared(tl_normal *normal, int mode, int term)
{
    normal->shared[normal->count].mode = mode;
    normal->shared[normal->count++].term = term;
}

void tl_normal_init(tl_normal *normal, const tl_gram *grams, int64_t views, const tl_freedom *freedom,
                    const tl_prior *prior)
{
    *normal = (tl_normal){.grams = grams, .views = views, .freedom = *freedom, .prior = *prior};
    for (int mode = 0; mode < TL_MODES; mode++)
        if (freedom->common[mode]) add_shared(normal, mode, -1);
    for (int mode = 0; mode < OWN; mode++)
        for (int term = freedom->common[mode]; term < TL_DRIFT_TERMS; term++)
            if (freedom->shifts[mode] == TL_SHIFTS_SMOOTH) add_shared(normal, mode, term);
    const int count = normal->count;
    for (int64_t view = 0; view < views; view++) {
        tl_gram left;
        for (int mode = 0; mode < TL_MODES; mode++) {
            const double *row = grams[view][mode];
            eliminate(normal, view, row, (double[]){row[0], row[1], row[2]}, left[mode]);
        }
        double shares[TL_MOST_SHARED];
        shares_of_view(normal, view, shares);
        for (int i = 0; i < count; i++) {
            const int mode = normal->shared[i].mode;
            for (int j = 0; j <= i; j++)
                normal->factors[i * count + j] += shares[i] * shares[j] * left[mode][normal->shared[j].mode];
            normal->factors[i * count + i] += normal->shared[i].term < 0
                                                  ? prior->common[mode] / (double)views
                                                  : prior->shifts[mode] * shares[i] * shares[i];
        }
    }
    tl_cholesky_factor(normal->factors, count);
}

static void pulled_dots(const tl_normal *normal, int64_t view, const tl_products dots, const tl_changes *from,
                        double own[OWN])
{
    for (int i = 0; i < OWN; i++)
        own[i] = dots[i] - (from ? normal->prior.shifts[i] * from->shifts[view][i] : 0);
}

static void solve_shared(const tl_normal *normal, const tl_products *dots, const tl_changes *from,
                         double solved[TL_MOST_SHARED])
{
    for (int64_t view = 0; view < normal->views; view++) {
        double shares[TL_MOST_SHARED], own[OWN];
        tl_products left;
        shares_of_view(normal, view, shares);
        pulled_dots(normal, view, dots[view], from, own);
        eliminate(normal, view, dots[view], own, left);
        for (int i = 0; i < normal->count; i++) {
            const int mode = normal->shared[i].mode;
            solved[i] += shares[i] * left[mode];
            if (from)
                solved[i] -= normal->shared[i].term < 0
                                 ? normal->prior.common[mode] * from->common[mode] / (double)normal->views
                                 : normal->prior.shifts[mode] * from->shifts[view][mode] * shares[i];
        }
    }
    tl_cholesky_solve(normal->factors, normal->count, solved);
}

void tl_normal_solve(const tl_normal *normal, const tl_products *dots, const tl_changes *from,
                     tl_changes *step)
{
    double solved[TL_MOST_SHARED] = {0};
    solve_shared(normal, dots, from, solved);
    tl_clear_changes(step, normal->views);
    for (int64_t view = 0; view < normal->views; view++) {
        double shares[TL_MOST_SHARED], own[OWN];
        shares_of_view(normal, view, shares);
        pulled_dots(normal, view, dots[view], from, own);
        for (int i = 0; i < normal->count; i++) {
            const int mode = normal->shared[i].mode;
            if (normal->shared[i].term < 0)
                step->common[mode] = solved[i];
            else
                step->shifts[view][mode] += shares[i] * solved[i];
            for (int j = 0; j < OWN; j++) own[j] -= normal->grams[view][j][mode] * shares[i] * solved[i];
        }
        solve_own(normal, view, own);
        for (int i = 0; i < OWN; i++) step->shifts[view][i] += own[i];
    }
}

#include "solve/cut.h"

#include "geometry/grid.h"
#include "geometry/part_of_scan.h"
#include "io/samples.h"
#include "stream/project_arrays.h"
#include "stream/tiler.h"

/* In slices: how far the penalty carries a slab's false end. */
enum { OVERLAP = 4 };
/* Slabs share rays and slices. Beyond this many times the work of the whole, vectors in files are quicker. */
static const double MOST_WORK = 4;

tl_slab tl_slab_at(const tl_grid *whole, tl_cut cut, int64_t index)
{
    const int64_t slices = whole->size[2], first = index * slices / cut.slabs,
                  end = (index + 1) * slices / cut.slabs, low = tl_max(first - cut.overlap, 0),
                  high = tl_min(end + cut.overlap, slices);
    tl_slab slab = {{first, end - first}, {low, high - low}, *whole};
    slab.grid.size[2] = high - low;
    slab.grid.centre[2] = tl_grid_position(whole, 2, (double)(low + high - 1) / 2);
    return slab;
}

/* For an object that fills the detector. */
static tl_status estimate_bytes(const tl_solving *whole, tl_grid grid, int64_t *bytes, tl_error *error)
{
    tl_scan_window window;
    tl_scan *scan = NULL;
    TL_TRY(tl_choose_window(&whole->plan, grid, &window, error));
    TL_TRY(tl_part_of_scan(whole->plan.scan, window, &scan, error));
    const int64_t columns = scan->options.columns, *size = whole->report.solved_grid.size;
    const tl_silhouette seen[] = {{0, {1, columns - 2}, {0, window.rows - 1}},
                                  {window.views - 1, {1, columns - 2}, {0, window.rows - 1}}};
    const tl_margins margins =
        tl_find_margins(scan, &(tl_orbit){scan, tl_affine_identity(), NULL}, &grid, seen, 2, false);
    tl_scan_free(scan);
    const int64_t voxels = size[0] * size[1] * tl_min(tl_grid_with_margins(&grid, &margins).size[2], size[2]),
                  pixels = window.rows * columns;
    *bytes = tl_vector_bytes(whole, voxels, window.views * pixels) +
             tl_plan_bytes(voxels, window.views, pixels) + tl_byte_count(grid.size, TL_FLOAT32);
    return TL_OK;
}

/* A cone's slabs are largest near its ends. */
static tl_status largest_slab(const tl_solving *whole, tl_cut cut, int64_t *most, tl_error *error)
{
    const int64_t tried[] = {0, 1, cut.slabs / 2, cut.slabs - 2, cut.slabs - 1};
    *most = 0;
    for (size_t i = 0; i < TL_COUNT_OF(tried); i++) {
        int64_t bytes = 0;
        TL_TRY(estimate_bytes(whole, tl_slab_at(&whole->grid, cut, tl_clamp(tried[i], 0, cut.slabs - 1)).grid,
                              &bytes, error));
        *most = tl_max(*most, bytes);
    }
    return TL_OK;
}

tl_status tl_choose_cut(const tl_solving *whole, int64_t workers, int64_t devices, tl_cut *cut,
                        tl_error *error)
{
    tl_context *context = whole->context;
    const int64_t slices = whole->grid.size[2], host = tl_solving_host_budget(context) / devices,
                  budget = context->device == TL_HOST
                               ? host
                               : tl_setting_of(context, devices).budget.gpu +
                                     (whole->space.device == TL_HOST ? 0 : whole->space.bytes);
    int64_t all = 0, bytes = 0;
    *cut = (tl_cut){1, OVERLAP};
    TL_TRY(largest_slab(whole, *cut, &all, error));
    for (tl_cut next = {tl_min(workers, slices), cut->overlap}; next.slabs <= slices;
         next.slabs += tl_round_up(next.slabs / 8 + 1, workers)) {
        TL_TRY(largest_slab(whole, next, &bytes, error));
        const bool shares_work = next.slabs <= workers && 10 * bytes < 9 * all;
        if (!shares_work && (double)next.slabs * (double)bytes > MOST_WORK * (double)all) break;
        /* Beside a GPU, vectors on the host will do until a slab fits on it. */
        const bool first_to_fit_host = bytes <= host && cut->slabs == 1 && all > host;
        if (shares_work || first_to_fit_host || (bytes <= budget && all > budget)) *cut = next;
        if (bytes <= budget) break;
    }
    return TL_OK;
}

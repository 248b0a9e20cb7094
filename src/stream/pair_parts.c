#include "stream/pair_parts.h"

#include "geometry/part_of_scan.h"
#include "geometry/scan.h"

typedef struct run {
    int64_t first, count;
} run;

/* One slice with one row would count as a problem in two dimensions, so the last piece has two. */
static run piece_of(run whole, int64_t step, int64_t index)
{
    const int64_t first = tl_clamp(index * step, 0, whole.count - 2), next = (index + 1) * step;
    const int64_t end = next >= whole.count ? whole.count : tl_min(next, whole.count - 2);
    return (run){whole.first + first, end - first};
}

static bool has_bands(const tl_pair_job *job) { return job->cut.band < job->scan->options.rows; }

static run all_layers(const tl_pair_job *job) { return (run){0, job->grid->size[job->cut.axis]}; }

static int64_t count_batches(const tl_pair_job *job) { return tl_ceil_div(job->rays.count, job->cut.views); }

static tl_scan_window batch_at(const tl_pair_job *job, int64_t index)
{
    const int64_t first = index * job->cut.views;
    return (tl_scan_window){first, tl_min(job->cut.views, job->rays.count - first), 0,
                            job->scan->options.rows};
}

static tl_scan_window shadow_of_slices(const tl_pair_job *job, run slices, tl_scan_window batch)
{
    const int64_t *size = job->grid->size;
    if (size[2] == 1) return batch;
    return tl_slab_footprint(job->scan, job->rays.maps, batch.first_view, batch.views, slices.first,
                             (const int64_t[]){size[0], size[1], slices.count});
}

static tl_scan_window shadow_of(const tl_pair_job *job, run layers, tl_scan_window batch)
{
    return shadow_of_slices(job, job->cut.axis == TL_SLICES ? layers : (run){0, job->grid->size[2]}, batch);
}

/* How many slices from one end of the volume lie out of a band's sight. */
static int64_t count_unseen(const tl_pair_job *job, tl_scan_window band, bool from_the_top)
{
    const int64_t slices = job->grid->size[2];
    int64_t unseen = 0;
    for (int64_t most = slices; unseen < most;) {
        const int64_t tried = (unseen + most + 1) / 2;
        const tl_scan_window shadow =
            shadow_of_slices(job, (run){from_the_top ? slices - tried : 0, tried}, band);
        if (shadow.first_row < band.first_row + band.rows && band.first_row < shadow.first_row + shadow.rows)
            most = tried - 1;
        else
            unseen = tried;
    }
    return unseen;
}

int64_t tl_count_pair_outputs(const tl_pair_job *job)
{
    if (!job->forward) return tl_count_pair_slabs(job);
    return tl_ceil_div(job->scan->options.rows, job->cut.band) * count_batches(job);
}

tl_pair_part tl_pair_output(const tl_pair_job *job, int64_t index)
{
    const int64_t rows = job->scan->options.rows, slices = job->grid->size[2];
    if (!job->forward) {
        const run slab = piece_of(all_layers(job), job->cut.layers, index);
        return (tl_pair_part){slab.first, slab.count, {0, job->rays.count, 0, rows}, 0, slices};
    }
    tl_scan_window rays = batch_at(job, index % count_batches(job));
    if (!has_bands(job)) return (tl_pair_part){0, all_layers(job).count, rays, 0, slices};
    const run band = piece_of((run){0, rows}, job->cut.band, index / count_batches(job));
    rays.first_row = band.first;
    rays.rows = band.count;
    const int64_t below = count_unseen(job, rays, false), above = count_unseen(job, rays, true);
    const int64_t seen = tl_max(slices - below - above, 0);
    if (job->cut.axis == TL_SLICES) return (tl_pair_part){below, seen, rays, 0, slices};
    return (tl_pair_part){0, seen ? all_layers(job).count : 0, rays, below, seen};
}

/* A band's walls are lower than the volume, and so much the thicker. */
static int64_t layers_in_a_term(const tl_pair_job *job, const tl_pair_part *output)
{
    if (job->cut.axis == TL_SLICES || !has_bands(job) || !output->layers) return job->cut.layers;
    const int64_t room = job->cut.layers * job->grid->size[2];
    const int64_t most = tl_max(room / tl_round_up(output->slices, TL_COPIED_TOGETHER), job->cut.layers);
    return tl_max(tl_ceil_div(output->layers, tl_ceil_div(output->layers, most)), job->cut.layers);
}

int64_t tl_count_pair_terms(const tl_pair_job *job, const tl_pair_part *output)
{
    return job->forward ? tl_ceil_div(output->layers, layers_in_a_term(job, output)) : count_batches(job);
}

tl_pair_part tl_pair_term(const tl_pair_job *job, const tl_pair_part *output, int64_t index)
{
    const run whole = {output->first, output->layers};
    const run slab = job->forward ? piece_of(whole, layers_in_a_term(job, output), index) : whole;
    tl_scan_window rays = job->forward ? output->rays : batch_at(job, index);
    if (!job->forward || (job->cut.axis == TL_SLICES && !has_bands(job))) rays = shadow_of(job, slab, rays);
    return (tl_pair_part){slab.first, slab.count, rays, output->first_slice, output->slices};
}

tl_scan_window tl_pair_voxels(const tl_pair_job *job, const tl_pair_part *part)
{
    if (job->cut.axis == TL_SLICES) return (tl_scan_window){part->first, part->layers, 0, job->grid->size[1]};
    return (tl_scan_window){part->first_slice, part->slices, part->first, part->layers};
}

int64_t tl_pair_slab_rows(const tl_pair_job *job, int64_t slab)
{
    const tl_scan_window all = {0, job->rays.count, 0, job->scan->options.rows};
    return shadow_of(job, piece_of(all_layers(job), job->cut.layers, slab), all).rows;
}

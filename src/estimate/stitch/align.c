/* Each piece is registered to the one before it in a stack, or else to the placed one that it overlaps most.
 */
#include "estimate/stitch/align.h"

#include "estimate/stitch/agreement.h"
#include "estimate/stitch/stack.h"
#include <tomolith/register.h>

#include <stdlib.h>

enum {
    THINNEST_OVERLAP = 4,
    FEWEST_BLOCKS = 24,    /* that binning leaves along an axis */
    BYTES_TO_A_BLOCK = 24, /* of two overlaps, and the pyramids of their registration */
    LEAST_BLOCKS = 1 << 17,
    MOST_BLOCKS = 1 << 26
};

typedef struct aligning {
    tl_context *context;
    tl_piece *pieces;
    int64_t count;
    const tl_stitch_options *options;
    tl_stitched_part *results;
} aligning;

static tl_affine *placement_of(tl_piece *piece) { return &piece->reader.info.placement; }

static tl_region overlap_of(tl_piece *piece, tl_piece *other, bool with_margin)
{
    const int64_t *shape = piece->reader.info.shape;
    const tl_affine to_index = tl_affine_inverse(placement_of(piece)),
                    map = tl_affine_after(&to_index, placement_of(other));
    tl_region box = tl_box_around(other->reader.info.shape, &map);
    for (int i = 0; i < 3 && with_margin; i++) {
        const int64_t margin = 8 + shape[i] / 32; /* for the stage's error */
        box.start[i] -= margin;
        box.shape[i] += 2 * margin;
    }
    return tl_common_region(box, tl_whole_region(shape));
}

static int64_t voxels_shared(tl_piece *piece, tl_piece *other)
{
    return tl_element_count(overlap_of(piece, other, false).shape);
}

static void choose_block(const aligning *self, const int64_t shape[3], int64_t block[3])
{
    const int64_t budget =
        tl_min(tl_context_host_budget(self->context), tl_context_device_budget(self->context));
    const int64_t most = tl_clamp(budget / BYTES_TO_A_BLOCK, LEAST_BLOCKS, MOST_BLOCKS);
    for (int64_t side = 1, blocks = INT64_MAX; blocks > most; side++) {
        blocks = 1;
        for (int i = 0; i < 3; i++) {
            block[i] = tl_clamp(shape[i] / FEWEST_BLOCKS, 1, side);
            blocks *= shape[i] / block[i];
        }
    }
}

/* The axis of `fixed` along which the other lies beside it. */
static int axis_of_joint(tl_piece *fixed, tl_piece *moving)
{
    const int64_t *whole = fixed->reader.info.shape;
    const tl_region shared = overlap_of(fixed, moving, false);
    int axis = 0;
    for (int i = 1; i < 3; i++)
        if (shared.shape[i] * whole[axis] < shared.shape[axis] * whole[i]) axis = i;
    return axis;
}

static tl_status read_overlap(const aligning *self, tl_piece *piece, tl_piece *other,
                              tl_progress_span progress, tl_block_means *binned, tl_error *error)
{
    const tl_region region = overlap_of(piece, other, true);
    if (tl_min(region.shape[0], tl_min(region.shape[1], region.shape[2])) < THINNEST_OVERLAP)
        return TL_FAIL(error, TL_ERROR_INPUT, "%s is too thin to be registered: it needs %d voxels each way",
                       piece->name, THINNEST_OVERLAP);
    int64_t block[3];
    choose_block(self, region.shape, block);
    return tl_survey_piece(piece, region, block, progress, binned, error);
}

static tl_status register_overlaps(const aligning *self, tl_block_means *fixed, const tl_block_means *moving,
                                   int axis, tl_progress_span progress, tl_registration *found,
                                   tl_error *error)
{
    const double least_agreement = 0.4;
    const tl_affine start = tl_affine_identity();
    tl_register_options options = tl_register_defaults();
    options.initial = &start;
    options.progress = tl_report_span;
    options.progress_user = &progress;
    TL_TRY(tl_register(self->context, &(tl_placed_volume){&moving->means, NULL, moving->placement},
                       &(tl_placed_volume){&fixed->means, NULL, fixed->placement}, &options, found, error));
    if (found->verdict != TL_VERDICT_REGISTERED) return TL_OK;
    double agreement = 0;
    TL_TRY(tl_compare_details(self->context, fixed, moving, &found->transform, axis, &agreement, error));
    if (agreement >= least_agreement) return TL_OK;
    found->verdict = TL_VERDICT_NO_MATCH;
    found->reason = "their outlines fit, but their details do not";
    return TL_OK;
}

/* The transform is between the two as they are placed. */
static tl_status register_pair(const aligning *self, tl_piece *fixed, tl_piece *moving,
                               tl_progress_span progress, tl_registration *found, tl_error *error)
{
    tl_block_means binned[2] = {0};
    *found = tl_registration_defaults();
    tl_status status =
        read_overlap(self, fixed, moving, tl_part_of_span(progress, 0, 1, 3), &binned[0], error);
    if (status == TL_OK)
        status = read_overlap(self, moving, fixed, tl_part_of_span(progress, 1, 2, 3), &binned[1], error);
    if (status == TL_OK)
        status = register_overlaps(self, &binned[0], &binned[1], axis_of_joint(fixed, moving),
                                   tl_part_of_span(progress, 2, 3, 3), found, error);
    free(binned[0].means.data);
    free(binned[1].means.data);
    return status;
}

/* Moves a piece with its neighbour, and then by what their registration found. */
static void join(const aligning *self, int64_t neighbour, int64_t index, const tl_registration *found)
{
    tl_stitched_part *result = &self->results[index];
    result->neighbour = neighbour;
    result->matches = found->verdict == TL_VERDICT_REGISTERED;
    result->correlation = found->similarity;
    const tl_affine undo = result->matches ? tl_affine_inverse(&found->transform) : tl_affine_identity(),
                    to_index = tl_affine_inverse(placement_of(&self->pieces[neighbour]));
    tl_affine map = tl_affine_after(&undo, placement_of(&self->pieces[index]));
    map = tl_affine_after(&to_index, &map);
    result->placement = tl_affine_after(&self->results[neighbour].placement, &map);
}

static tl_progress_span span_of(const aligning *self, int64_t step)
{
    const tl_progress_span all = {self->options->progress, self->options->progress_user, 0, 1};
    return tl_part_of_span(all, step, step + 1, self->count);
}

/* The pair that shares most, of a piece that is joined and one that is not. */
static tl_status choose_pair(const aligning *self, int64_t *neighbour, int64_t *next, tl_error *error)
{
    int64_t most = -1;
    for (int64_t i = 1; i < self->count; i++)
        for (int64_t j = 0; j < self->count && self->results[i].neighbour < 0; j++) {
            if (j > 0 && self->results[j].neighbour < 0) continue;
            const int64_t shared = voxels_shared(&self->pieces[i], &self->pieces[j]);
            if (shared > most) most = shared, *neighbour = j, *next = i;
        }
    if (most > 0 || self->options->keep_unmatched) return TL_OK;
    return TL_FAIL(
        error, TL_ERROR_INPUT,
        "%s does not overlap %s or any volume that is joined to that; say where it lies (--step), or "
        "leave all where they are (--no-registration)",
        self->pieces[*next].name, self->pieces->name);
}

static tl_status align_placed(const aligning *self, tl_error *error)
{
    for (int64_t step = 1; step < self->count; step++) {
        int64_t neighbour = 0, next = step;
        TL_TRY(choose_pair(self, &neighbour, &next, error));
        tl_piece *fixed = &self->pieces[neighbour], *moving = &self->pieces[next];
        tl_registration found = tl_registration_defaults();
        if (voxels_shared(moving, fixed) > 0)
            TL_TRY(register_pair(self, fixed, moving, span_of(self, step - 1), &found, error));
        if (found.verdict != TL_VERDICT_REGISTERED && !self->options->keep_unmatched)
            return TL_FAIL(error, TL_ERROR_INPUT,
                           "%s and %s do not match where they overlap: %s; they can be left where they are "
                           "(--no-registration)",
                           fixed->name, moving->name, found.reason);
        join(self, neighbour, next, &found);
    }
    return TL_OK;
}

/* Tries the likeliest shifts in turn. A profile's placement follows its piece's. */
static tl_status stack_pair(const aligning *self, int64_t index, tl_block_means profiles[2],
                            tl_progress_span progress, tl_error *error)
{
    tl_piece *fixed = &self->pieces[index - 1], *moving = &self->pieces[index];
    int64_t shifts[TL_MOST_STACKINGS];
    const int count = tl_find_stackings(&profiles[0], &profiles[1], shifts);
    for (int i = 0; i < count; i++) {
        const tl_vector to = tl_affine_point(&profiles[0].placement, (tl_vector){0, 0, (double)shifts[i]}),
                        move = tl_moved(to, -1, tl_affine_column(&profiles[1].placement, 3));
        tl_affine_set_column(&profiles[1].placement, 3, to);
        tl_affine_set_column(placement_of(moving), 3,
                             tl_moved(tl_affine_column(placement_of(moving), 3), 1, move));
        tl_registration found;
        TL_TRY(register_pair(self, fixed, moving, tl_part_of_span(progress, i, i + 1, count), &found, error));
        if (found.verdict != TL_VERDICT_REGISTERED) continue;
        join(self, index - 1, index, &found);
        return TL_OK;
    }
    return TL_FAIL(
        error, TL_ERROR_INPUT,
        "%s and %s do not match at any overlap along z; give the volumes in their order, or say how "
        "far apart they lie (--step)",
        fixed->name, moving->name);
}

static tl_status align_stack(const aligning *self, tl_error *error)
{
    tl_block_means profiles[2] = {0};
    tl_status status = TL_OK;
    for (int64_t i = 0; i < self->count && status == TL_OK; i++) {
        const tl_progress_span progress = span_of(self, i);
        free(profiles[0].means.data);
        profiles[0] = profiles[1];
        profiles[1] = (tl_block_means){0};
        status = tl_read_profile(self->pieces, self->count, i, tl_part_of_span(progress, 0, 1, 2),
                                 &profiles[1], error);
        if (status == TL_OK && i > 0)
            status = stack_pair(self, i, profiles, tl_part_of_span(progress, 1, 2, 2), error);
    }
    free(profiles[0].means.data);
    free(profiles[1].means.data);
    return status;
}

/* A blend must know the rims in the overlaps that no registration has read. */
static tl_status survey_the_rest(const aligning *self, tl_error *error)
{
    for (int64_t i = 0; i < self->count * self->count; i++) {
        const int64_t own = i / self->count, other = i % self->count;
        tl_piece *piece = &self->pieces[own];
        if (own == other || self->results[own].neighbour == other || self->results[other].neighbour == own ||
            voxels_shared(piece, &self->pieces[other]) == 0)
            continue;
        const tl_progress_span progress =
            tl_part_of_span(span_of(self, self->count - 1), i, i + 1, self->count * self->count);
        TL_TRY(tl_survey_piece(piece, overlap_of(piece, &self->pieces[other], true), NULL, progress, NULL,
                               error));
    }
    return TL_OK;
}

tl_status tl_align_pieces(tl_context *context, tl_piece *pieces, int64_t count, bool is_stack,
                          const tl_stitch_options *options, tl_stitched_part *results, tl_error *error)
{
    const aligning self = {context, pieces, count, options, results};
    for (int64_t i = 0; i < count; i++)
        results[i] = (tl_stitched_part){*placement_of(&pieces[i]), .neighbour = -1};
    if (options->registration) TL_TRY(is_stack ? align_stack(&self, error) : align_placed(&self, error));
    if (!options->registration || !is_stack) TL_TRY(survey_the_rest(&self, error));
    for (int64_t i = 0; i < count; i++) tl_trust_settle(&pieces[i].trust);
    return TL_OK;
}

/* From a resampling as people describe it, in millimetres, to a matrix between indices. */
#include "core/array.h"
#include "geometry/affine.h"

#include <inttypes.h>
#include <tomolith/sample.h>

static tl_vector centre_of(const tl_space *space)
{
    const int64_t *size = space->size;
    tl_vector last = {(double)size[0] - 1, (double)size[1] - 1, (double)size[2] - 1};
    return tl_affine_point(&space->placement, tl_scaled(last, 0.5));
}

static tl_status check_size(const int64_t size[3], const char *name, tl_error *error)
{
    return tl_check_shape((int64_t[]){size[2], size[1], size[0]}, name, error);
}

/* A tilted gantry's grid becomes one with right angles that covers it, and keeps the plane of its slices. */
static tl_status square_up(tl_space *space, tl_error *error)
{
    tl_affine square = {0}, from_square = tl_affine_identity();
    for (int axis = 0; axis < 3; axis++) {
        tl_vector edge = tl_affine_column(&space->placement, axis);
        for (int i = 0; i < axis; i++) {
            tl_vector earlier = tl_affine_column(&square, i);
            from_square.rows[i][axis] = tl_dot(edge, earlier) / tl_dot(earlier, earlier);
            edge = tl_moved(edge, -from_square.rows[i][axis], earlier);
        }
        tl_affine_set_column(&square, axis, edge);
    }
    const tl_vector centre = centre_of(space);
    for (int i = 0; i < 3; i++) {
        double more = 0;
        for (int j = i + 1; j < 3; j++) more += fabs(from_square.rows[i][j]) * (double)(space->size[j] - 1);
        space->size[i] += (int64_t)fmin(round(more), (double)TL_MAX_LENGTH);
    }
    space->placement = square;
    tl_affine_set_column(&space->placement, 3, tl_moved(centre, -1, centre_of(space)));
    return check_size(space->size, "the output", error);
}

/* Keeps the direction and the centre. A single slice stays one, unless more are asked for. */
static tl_status resize(const tl_regrid_options *options, tl_space *space, tl_error *error)
{
    tl_affine to_old = tl_affine_identity();
    for (int i = 0; i < 3; i++) {
        double voxel = options->voxel[i], old_count = (double)space->size[i],
               count = (double)options->counts[i];
        if (!(voxel >= 0 && isfinite(voxel)))
            return TL_FAIL(error, TL_ERROR_INPUT, "a voxel size of %g was asked for, but it must be positive",
                           voxel);
        double step = voxel / tl_length(tl_affine_column(&space->placement, i));
        if (count == 0) count = voxel > 0 && old_count > 1 ? fmax(round(old_count / step), 1) : old_count;
        if (!(count >= 1 && count <= (double)TL_MAX_LENGTH))
            return TL_FAIL(error, TL_ERROR_INPUT,
                           "the output would have %.0f voxels along %c, but the range is 1 to %" PRId64,
                           count, "xyz"[i], TL_MAX_LENGTH);
        to_old.rows[i][i] = voxel > 0 ? step : old_count / count;
        to_old.rows[i][3] = ((old_count - 1) - (count - 1) * to_old.rows[i][i]) / 2;
        space->size[i] = (int64_t)count;
    }
    space->placement = tl_affine_after(&space->placement, &to_old);
    return check_size(space->size, "the output", error);
}

/* From where the turned object's points are to where they were. */
static tl_affine undo_rotation(const tl_space *input, const double degrees[3])
{
    tl_affine undo = tl_affine_undo_turns(degrees);
    tl_vector centre = centre_of(input);
    tl_affine_set_column(&undo, 3, tl_moved(centre, -1, tl_affine_step(&undo, centre)));
    return undo;
}

/* The output's cell spans `step` input samples along an axis. scikit-image shrinks with the same Gaussian. An
 * output axis of one sample has no spacing to alias at. */
static double smoothing_along(const tl_regridding *regridding, int axis)
{
    double squares = 0;
    for (int j = 0; j < 3; j++)
        if (regridding->output.size[j] > 1) squares += pow(regridding->matrix.rows[axis][j], 2);
    double step = sqrt(squares);
    return step > 1 + 1e-6 ? (step - 1) / 2 : 0;
}

/* A rigid move of voxels that are no larger is not a shrinking, even where it crosses thin slices. */
static bool shrinks(const tl_space *input, const tl_affine *matrix)
{
    tl_affine seen = tl_affine_after(&input->placement, matrix);
    for (int axis = 0; axis < 3; axis++)
        if (tl_length(tl_affine_column(&seen, axis)) >
            1.1 * tl_length(tl_affine_column(&input->placement, axis)))
            return true;
    return false;
}

tl_status tl_regrid(const tl_space *input, const tl_regrid_options *options, tl_regridding *regridding,
                    tl_error *error)
{
    if (!input) return TL_FAIL(error, TL_ERROR_INPUT, "no space was given for the input");
    tl_regrid_options given = tl_regrid_defaults();
    TL_TRY(tl_import_sized(&given, options, error));
    tl_regridding result = tl_regridding_defaults();

    TL_TRY(check_size(input->size, "the input", error));
    TL_TRY(tl_check_affine(&input->placement, "the input's placement", error));
    result.output = given.like ? *given.like : *input;
    TL_TRY(check_size(result.output.size, "the output", error));
    TL_TRY(tl_check_affine(&result.output.placement, "the output's placement", error));
    if (given.voxel[0] > 0 && !given.between_indices && tl_affine_is_sheared(&result.output.placement))
        TL_TRY(square_up(&result.output, error));
    TL_TRY(resize(&given, &result.output, error));

    tl_affine to_index = tl_affine_inverse(&input->placement),
              undo = undo_rotation(input, given.rotate_degrees);
    TL_TRY(tl_check_affine(&undo, "the rotation", error));
    result.world_to_index = tl_affine_after(&to_index, &undo);
    if (given.transform) TL_TRY(tl_check_affine(given.transform, "the transform", error));
    if (given.transform && !given.between_indices)
        result.world_to_index = tl_affine_after(&result.world_to_index, given.transform);
    result.matrix = tl_affine_after(&result.world_to_index, &result.output.placement);
    if (given.between_indices) {
        tl_affine turn = tl_affine_after(&result.world_to_index, &input->placement);
        if (given.transform) result.matrix = tl_affine_after(&turn, given.transform);
        result.world_to_index = turn;
    }
    for (int axis = 0; axis < 3; axis++)
        if (input->size[axis] > 1 && shrinks(input, &result.matrix))
            result.smoothing[axis] = smoothing_along(&result, axis);
    tl_export_sized(regridding, &result);
    return TL_OK;
}

/* Shapes the boxes of affine_boxes.cu. */
#include "backend/cuda/sample/kernels.h"
#include "geometry/affine.h"

enum { SIDE = 16, WARP = 32, BANKS = 32, PIECE = 4, TRIALS = 4, STATIC_BYTES = 4096 };
/* Positions in a box have 8 whole bits. Beyond the farthest, an int would not hold its corner. */
static const double LONGEST_BOX = 240, FARTHEST = 0x1p30, SLACK = 0.01;

/* The cells that one warp reads, from a few starting points. Each has 10 bits of x, y and z. */
typedef struct warp_reads {
    int count;
    unsigned cells[WARP];
} warp_reads;

static warp_reads find_warp_reads(const tl_affine *matrix, uint64_t trial)
{
    unsigned cells[WARP] = {0};
    for (int i = 0; i < 3; i++) {
        const double start = LONGEST_BOX + tl_uniform(3 * trial + (uint64_t)i), *row = matrix->rows[i];
        for (int lane = 0; lane < WARP; lane++) {
            const int x = lane % SIDE, y = lane / SIDE;
            cells[lane] |= (unsigned)(int)(start + row[0] * x + row[1] * y) << 10 * i;
        }
    }
    unsigned repeats[WARP] = {0}; /* lanes that read one word do not conflict */
    for (int other = 0; other < WARP; other++)
        for (int lane = 0; lane < WARP; lane++)
            repeats[lane] |= (other < lane) & (cells[other] == cells[lane]);
    warp_reads reads = {0};
    for (int lane = 0; lane < WARP; lane++) {
        reads.cells[reads.count] = cells[lane];
        reads.count += !repeats[lane];
    }
    return reads;
}

/* The passes that the reads take. Among equals, fewer lanes in shared banks make a further pass less likely.
 * A call of the sampler waits for this, so it stops at `hopeless`. */
static int rate_conflicts(const warp_reads reads[TRIALS], unsigned pitch, unsigned plane, int hopeless)
{
    enum { PER_PASS = 64 };
    int rating = 0; /* what no pitch can avoid, and then each conflict as it is found */
    for (int trial = 0; trial < TRIALS; trial++) rating += reads[trial].count + PER_PASS;
    for (int trial = 0; trial < TRIALS && rating < hopeless; trial++) {
        uint8_t banks[WARP], in_bank[BANKS] = {0};
        for (int i = 0; i < WARP; i++) {
            const unsigned cell = reads[trial].cells[i];
            banks[i] = (uint8_t)(cell + (cell >> 10) * pitch + (cell >> 20) * plane) % BANKS;
        }
        int most = 0;
        for (int i = 0; i < reads[trial].count; i++) {
            const int others = in_bank[banks[i]]++;
            most = others > most ? others : most;
            rating += 2 * others; /* which makes each bank's square */
        }
        rating += PER_PASS * most;
    }
    return rating;
}

/* Whether a warp would read nearly the cells that it did. */
static bool is_alike(const tl_box_padding *known, const tl_affine *matrix, const int box[3])
{
    const double most_voxels = 0.125;
    for (int i = 0; i < 3; i++) {
        const double *now = matrix->rows[i], *then = known->matrix.rows[i];
        if (box[i] != known->box[i] || fabs(now[0] - then[0]) * SIDE + fabs(now[1] - then[1]) > most_voxels)
            return false;
    }
    return true;
}

/* Pads rows and planes so that a warp's reads meet in the fewest banks. */
static tl_box_padding find_padding(const tl_affine *matrix, const int box[3], int room)
{
    tl_box_padding found = {*matrix, {box[0], box[1], box[2]}, 0, 0};
    warp_reads reads[TRIALS];
    for (uint64_t trial = 0; trial < TRIALS; trial++) reads[trial] = find_warp_reads(matrix, trial);
    int best = INT32_MAX;
    for (int pitch = box[0]; pitch <= box[0] + PIECE; pitch += PIECE)
        for (int plane = pitch * box[1]; plane < pitch * box[1] + BANKS && plane * box[2] <= room;
             plane += PIECE) {
            int rating = rate_conflicts(reads, (unsigned)pitch, (unsigned)plane, best);
            if (rating < best) best = rating, found.pitch = pitch, found.plane = plane;
        }
    return found;
}

/* False if the box does not fit. */
static bool choose_pitches(const tl_affine *matrix, int room, tl_box_padding *last, tl_box_tiling *tiling)
{
    const int *box = tiling->box;
    if (box[0] * box[1] * box[2] > room) return false;
    if (!is_alike(last, matrix, box) || last->plane * box[2] > room) *last = find_padding(matrix, box, room);
    tiling->pitch = last->pitch;
    tiling->plane = last->plane;
    return true;
}

static bool measure_box(const tl_affine *matrix, int radius, tl_box_tiling *tiling)
{
    const int last[3] = {SIDE - 1, SIDE - 1, tiling->depth - 1};
    for (int i = 0; i < 3; i++) {
        double low = -SLACK, high = SLACK;
        for (int j = 0; j < 3; j++) *(matrix->rows[i][j] < 0 ? &low : &high) += matrix->rows[i][j] * last[j];
        if (high - low > LONGEST_BOX) return false;
        tiling->low[i] = low - (radius - 1);
        tiling->box[i] = (int)(high - low) + 1 + 2 * radius;
    }
    tiling->box[0] =
        (int)tl_round_up(tiling->box[0] + PIECE - 1, PIECE); /* its corner moves to a whole piece */
    return true;
}

static void set_reach(const tl_affine *matrix, int radius, tl_box_tiling *tiling)
{
    const double least = 1e-6, most = 1e3;
    const tl_affine inverse = tl_affine_inverse(matrix);
    for (int i = 0; i < 3; i++) {
        const double *row = inverse.rows[i], sum = fabs(row[0]) + fabs(row[1]) + fabs(row[2]);
        bool flattened = !(sum < most); /* then this axis rules nothing out */
        for (int j = 0; j < 3; j++)
            flattened |= fabs(row[0] * matrix->rows[0][j] + row[1] * matrix->rows[1][j] +
                              row[2] * matrix->rows[2][j] - (i == j)) > least;
        for (int j = 0; j < 3; j++) tiling->inverse[i][j] = flattened ? 0 : (float)row[j];
        if (fabsf(tiling->inverse[i][2]) < least) tiling->inverse[i][2] = (float)least; /* it is a divisor */
        double reach = ((i < 2 ? SIDE : tiling->depth) - 1) / 2. + sum * (radius + SLACK) +
                       fabs(row[0]) * (PIECE - 1) / 2;
        tiling->reach[i] = (float)(flattened ? most : reach + SLACK);
    }
}

bool tl_fit_boxes(const tl_cuda_device *gpu, const tl_cuda_sampling *job, tl_box_padding *last,
                  tl_box_tiling *tiling)
{
    const tl_affine *matrix = &job->positions.matrix;
    const int64_t *size = job->positions.size;
    const int radius = tl_tap_count(job->problem.interpolation) / 2;
    if (job->positions.vectors.data || job->positions.gpu_matrix.data || job->gradients.field.data ||
        job->problem.dimensions < 3 || radius == 0)
        return false;
    for (int i = 0; i < 3; i++) {
        double farthest = fabs(matrix->rows[i][3]);
        for (int j = 0; j < 3; j++) farthest += fabs(matrix->rows[i][j]) * (double)(size[j] + SIDE);
        if (farthest > FARTHEST || size[i] > TL_MAX_LENGTH) return false;
    }
    const tl_field *image = &job->image;
    tiling->aligned = image->type == TL_FLOAT32 && image->step[0] == 1 &&
                      (uintptr_t)image->data % (PIECE * sizeof(float)) == 0 &&
                      (image->step[1] | image->step[2] | image->channel_step) % PIECE == 0;
    /* While one block stages, others must have something to compute. Failing that, deeper tiles waste less.
     */
    for (int blocks = 3; blocks > 0; blocks--) {
        const int room =
            ((int)tl_min(gpu->shared_per_block, gpu->shared_per_multiprocessor / blocks) - STATIC_BYTES) /
            (int)sizeof(float);
        for (tiling->depth = SIDE; tiling->depth >= 4; tiling->depth /= 2)
            if (tiling->depth < 2 * size[2] && measure_box(matrix, radius, tiling) &&
                choose_pitches(matrix, room, last, tiling)) {
                set_reach(matrix, radius, tiling);
                return true;
            }
    }
    return false;
}

/* A linear read has few taps, so its box must not hold many voxels for each output: fewer still, if they
 * cannot be copied in whole pieces. */
bool tl_boxes_pay(const tl_cuda_sampling *job, const tl_box_tiling *tiling)
{
    const tl_affine *map = &job->positions.matrix;
    const double voxels =
        tl_dot(tl_cross(tl_affine_column(map, 0), tl_affine_column(map, 1)), tl_affine_column(map, 2));
    return job->problem.interpolation == TL_INTERPOLATION_CUBIC ||
           fabs(voxels) <= (tiling->aligned ? 4 : 0.5);
}

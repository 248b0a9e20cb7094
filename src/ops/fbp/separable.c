#include "ops/fbp/separable.h"

#include "core/memory.h"

#include <stdlib.h>

tl_status tl_matrix_init(tl_matrix *matrix, int64_t outputs, int64_t inputs, int64_t most_entries,
                         tl_error *error)
{
    if (tl_max(inputs, most_entries) > INT32_MAX)
        return TL_FAIL(error, TL_ERROR_INPUT, "the detector has too many rows or columns to be averaged");
    *matrix = (tl_matrix){outputs, inputs, 0, tl_allocate(outputs + 2, sizeof(int32_t), error),
                          tl_allocate(most_entries + 1, sizeof(tl_entry), error)};
    return matrix->starts && matrix->entries ? TL_OK : TL_ERROR_MEMORY;
}

void tl_matrix_add(tl_matrix *matrix, int64_t input, double weight)
{
    /* What is only rounding would cost a read, and leave a matrix of whole bins different from one slab to
     * the next. */
    if (fabs(weight) < 1e-7) return;
    int32_t *end = &matrix->starts[matrix->filled + 1];
    if (*end > end[-1] && matrix->entries[*end - 1].input == input)
        matrix->entries[*end - 1].weight += (float)weight;
    else
        matrix->entries[(*end)++] = (tl_entry){(int32_t)input, (float)weight};
}

void tl_matrix_end_output(tl_matrix *matrix)
{
    matrix->filled++;
    matrix->starts[matrix->filled + 1] = matrix->starts[matrix->filled];
}

tl_status tl_matrix_identity(tl_matrix *matrix, int64_t size, tl_error *error)
{
    TL_TRY(tl_matrix_init(matrix, size, size, size, error));
    for (int64_t i = 0; i < size; i++) {
        tl_matrix_add(matrix, i, 1);
        tl_matrix_end_output(matrix);
    }
    return TL_OK;
}

static tl_status transpose(const tl_matrix *from, tl_matrix *to, tl_error *error)
{
    const int32_t count = from->starts[from->outputs];
    TL_TRY(tl_matrix_init(to, from->inputs, from->outputs, count, error));
    /* Each output's start waits one place on, where filling it in moves it to its end. */
    for (int32_t i = 0; i < count; i++) to->starts[from->entries[i].input + 2]++;
    for (int64_t i = 2; i < to->outputs + 2; i++) to->starts[i] += to->starts[i - 1];
    for (int32_t output = 0; output < from->outputs; output++)
        for (int32_t i = from->starts[output]; i < from->starts[output + 1]; i++)
            to->entries[to->starts[from->entries[i].input + 1]++] =
                (tl_entry){output, from->entries[i].weight};
    return TL_OK;
}

tl_status tl_separable_transpose(const tl_separable *map, tl_separable *transposed, tl_error *error)
{
    TL_TRY(transpose(&map->rows, &transposed->rows, error));
    return transpose(&map->columns, &transposed->columns, error);
}

static tl_status stage_matrix(tl_context *context, const tl_matrix *matrix, tl_staging stages[2],
                              tl_sparse *staged, tl_error *error)
{
    const void *starts, *entries;
    stages[0].context = stages[1].context = context;
    TL_TRY(tl_stage_table(&stages[0], matrix->starts, (matrix->outputs + 1) * (int64_t)sizeof(int32_t),
                          &starts, error));
    TL_TRY(tl_stage_table(&stages[1], matrix->entries,
                          (matrix->starts[matrix->outputs] + 1) * (int64_t)sizeof(tl_entry), &entries,
                          error));
    *staged = (tl_sparse){matrix->outputs, matrix->inputs, starts, entries};
    return TL_OK;
}

tl_status tl_separable_stage(tl_separable *map, tl_context *context, tl_error *error)
{
    tl_combining *problem = &map->problem;
    if (!problem->rows.starts) TL_TRY(stage_matrix(context, &map->rows, map->tables, &problem->rows, error));
    if (problem->columns.starts) return TL_OK;
    return stage_matrix(context, &map->columns, map->tables + 2, &problem->columns, error);
}

tl_status tl_separable_run(tl_separable *map, tl_context *context, const float *from, float *to,
                           int64_t frames, bool add, tl_error *error)
{
    tl_combining *problem = &map->problem;
    TL_TRY(tl_separable_stage(map, context, error));
    problem->from = from;
    problem->to = to;
    problem->frames = frames;
    problem->add = add;
    return context->backend->rebin->combine(context, problem, error);
}

void tl_separable_free(tl_separable *map)
{
    for (size_t i = 0; i < TL_COUNT_OF(map->tables); i++)
        if (map->tables[i].context) tl_stage_free(&map->tables[i]);
    void *arrays[] = {map->rows.starts, map->rows.entries, map->columns.starts, map->columns.entries};
    for (size_t i = 0; i < TL_COUNT_OF(arrays); i++) free(arrays[i]);
}

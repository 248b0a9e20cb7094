/* Shares the lines of a remapping among threads, and gives each to the kernels in one piece. */
#include "backend/cpu/cpu.h"
#include "core/memory.h"

#include <stdlib.h>

enum { LINES = 16, ARRAYS = 5 + 8 }; /* of a task, which may share their cache lines; and of a worker */

typedef struct remapping {
    const tl_remapping *job;
    void (*kernel)(const tl_remapped_line *line);
    int64_t tasks, pitch; /* for an image; and from array to array */
    float *memory;
} remapping;

static void take(float *to, const float *from, int64_t step, int64_t count)
{
    if (step == 1) memcpy(to, from, (size_t)count * sizeof *to);
    for (int64_t i = 0; i < count && step != 1; i++) to[i] = from[i * step];
}

static void put(float *to, int64_t step, const float *from, int64_t count, bool add)
{
    if (step == 1 && !add)
        memcpy(to, from, (size_t)count * sizeof *to);
    else
        for (int64_t i = 0; i < count; i++) to[i * step] = from[i] + (add ? to[i * step] : 0);
}

static void remap_lines(void *argument, int64_t task, int worker)
{
    const remapping *self = argument;
    const tl_remapping *job = self->job;
    const int64_t image = task / self->tasks, first = task % self->tasks * LINES, pitch = self->pitch;
    const tl_line_maps *maps = &job->maps[job->views[image]];
    float *memory = self->memory + worker * pitch * ARRAYS + TL_REMAP_BORDER;
    tl_remapped_line line = {{0},
                             maps->cells,
                             maps->boxes,
                             memory,
                             memory + pitch,
                             (int32_t *)(memory + 2 * pitch),
                             memory + 3 * pitch,
                             memory + 4 * pitch,
                             memory + 5 * pitch};
    for (int64_t index = first; index < tl_min(first + LINES, maps->lines); index++) {
        float *cells =
                  job->cells + image * job->cell_stride + maps->of_cells.first + index * maps->of_cells.line,
              *boxes =
                  job->boxes + image * job->box_stride + maps->of_boxes.first + index * maps->of_boxes.line;
        line.map = tl_map_of_line(maps, (double)index);
        memset(memory - TL_REMAP_BORDER, 0, (size_t)(2 * pitch) * sizeof *memory);
        if (job->adjoint)
            take(line.boxes, boxes, maps->of_boxes.step, maps->boxes);
        else
            take(line.cells, cells, maps->of_cells.step, maps->cells);
        self->kernel(&line);
        if (job->adjoint)
            put(cells, maps->of_cells.step, line.cells, maps->cells, false);
        else
            put(boxes, maps->of_boxes.step, line.boxes, maps->boxes, job->add);
    }
}

tl_status tl_cpu_remap(tl_context *context, const tl_remapping *job, tl_error *error)
{
    const tl_cpu_kernels *kernels = tl_cpu_kernels_of(context);
    remapping self = {
        job, job->adjoint ? kernels->remap_to_cells : kernels->remap_to_boxes,
        tl_ceil_div(job->most_lines, LINES),
        tl_round_up(tl_max(job->most_cells, job->most_boxes), LINES) + 2 * (int64_t)TL_REMAP_BORDER, NULL};
    self.memory = tl_allocate(tl_pool_size(context->pool) * self.pitch * ARRAYS, sizeof(float), error);
    if (!self.memory) return TL_ERROR_MEMORY;
    tl_pool_run(context->pool, job->count * self.tasks, remap_lines, &self);
    free(self.memory);
    return TL_OK;
}

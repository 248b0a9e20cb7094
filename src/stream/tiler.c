#include "stream/tiler.h"

#include "core/memory.h"
#include "io/tasks.h"

#include <stdlib.h>

enum {
    MEBIBYTE = 1 << 20,
    BRICK = 64,      /* tiles of a multiple of this many slices have the very bricks of the whole */
    GRACE = 32 << 20 /* by which the smallest tile may pass a budget */
};

int64_t tl_count_devices(const tl_context *context)
{
    int64_t count = 0;
    for (; context; context = context->next) count++;
    return count;
}

tl_setting tl_setting_of(tl_context *context, int64_t devices)
{
    tl_budget found = {tl_context_host_budget(context), INT64_MAX / 8};
    tl_context *each = context;
    for (int64_t i = 0; i < devices; i++, each = each->next) {
        if (each->device == TL_HOST) continue;
        int64_t sharers = 0;
        for (const tl_context *other = context; other; other = other->next)
            sharers += other->device == each->device;
        found.gpu = tl_min(found.gpu, tl_context_device_budget(each) / tl_max(sharers, 1));
    }
    return (tl_setting){context, devices, .budget = found};
}

/* A tiling on trial. */
typedef struct trial {
    const tl_stage *stage;
    const tl_setting *setting;
    tl_tiling tiling;
    tl_tile *tiles;
    int64_t count;
} trial;

int64_t tl_count_tiles(const tl_stage *stage, const tl_tiling *tiling)
{
    return tl_ceil_div(stage->shape[0], tiling->frames) * tl_ceil_div(stage->shape[1], tiling->rows);
}

static tl_status describe_tile(void *argument, int64_t index, int worker, tl_error *error)
{
    (void)worker;
    const trial *self = argument;
    const tl_stage *stage = self->stage;
    const int64_t down = tl_ceil_div(stage->shape[0], self->tiling.frames);
    tl_region out = tl_whole_region(stage->shape);
    out = tl_region_part(out, 0, self->tiling.frames, index % down, tl_max(stage->frames.last, 1));
    out = tl_region_part(out, 1, self->tiling.rows, index / down, tl_max(stage->rows.last, 1));
    self->tiles[index] = (tl_tile){index, .out = out};
    return stage->needs(stage->self, out, &self->tiles[index].need, error);
}

static int64_t longest_need(const trial *self, int axis)
{
    int64_t longest = 1;
    for (int64_t i = 0; i < self->count; i++) longest = tl_max(longest, self->tiles[i].need.shape[axis]);
    return longest;
}

static int64_t longest_chunk(const trial *self)
{
    const tl_stage *stage = self->stage;
    return stage->in_one_chunk ? tl_max(stage->chunk.most, 1) : longest_need(self, stage->chunk_axis);
}

/* Chunks of rows are as much thicker as a need has fewer frames, which kernels copy in groups. */
static void cut_needs(trial *self, int64_t chunk)
{
    enum { GROUP = 32 };
    const int axis = self->stage->chunk_axis;
    const int64_t tallest = tl_round_up(longest_need(self, 0), GROUP);
    self->tiling.chunk = chunk;
    for (tl_tile *tile = self->tiles; tile < self->tiles + self->count; tile++) {
        const int64_t *shape = tile->need.shape;
        tile->chunk = axis == 1 && shape[0] ? chunk * tallest / tl_round_up(shape[0], GROUP) : chunk;
        tile->chunks = tl_element_count(shape) ? tl_ceil_div(shape[axis], tile->chunk) : 0;
        if (self->stage->in_one_chunk) tile->chunks = tl_min(tile->chunks, 1);
    }
}

static tl_status list(trial *self, tl_pool *pool, tl_error *error)
{
    free(self->tiles);
    self->count = tl_count_tiles(self->stage, &self->tiling);
    self->tiles = tl_allocate(self->count, sizeof *self->tiles, error);
    if (!self->tiles) return TL_ERROR_MEMORY;
    TL_TRY(tl_run_tasks(pool, self->count, describe_tile, self, error));
    cut_needs(self, self->tiling.chunk);
    return TL_OK;
}

tl_status tl_list_tiles(const tl_stage *stage, tl_pool *pool, const tl_tiling *tiling, tl_tile **tiles,
                        tl_error *error)
{
    trial self = {stage, .tiling = *tiling};
    const tl_status status = list(&self, pool, error);
    *tiles = self.tiles;
    return status;
}

static bool is_on_gpu(const trial *self, const tl_context *context)
{
    return context->device != TL_HOST && !self->stage->on_host;
}

static int64_t row_bytes(const tl_stage *stage)
{
    return stage->shape[2] * (int64_t)tl_type_size(stage->output_type);
}

static int64_t tile_bytes(const trial *self)
{
    return self->setting->in_place ? 0 : self->tiling.frames * self->tiling.rows * row_bytes(self->stage);
}

/* Sets how much moves at a time, and returns what that takes in pinned buffers for one GPU. */
static int64_t size_transfers(trial *self, int64_t input_frame)
{
    enum { READ_BYTES = 32 << 20, WRITE_BYTES = 128 << 20, IN_BUDGET = 8 };
    const tl_setting *setting = self->setting;
    tl_tiling *tiling = &self->tiling;
    const int64_t host = setting->budget.host / setting->devices;
    const int64_t frame = tiling->rows * row_bytes(self->stage), most_pinned = (int64_t)4 << 30;
    bool pins = false;
    for (const tl_context *each = setting->context; each; each = each->next) pins |= is_on_gpu(self, each);
    const int64_t most = pins ? host / IN_BUDGET : WRITE_BYTES;
    /* Pinning is slow, so a buffer is no larger than gives each of the writer's threads a frame. */
    const int64_t wanted = tl_clamp(tl_pool_size(setting->context->pool) * frame, READ_BYTES, WRITE_BYTES);
    tiling->read_bytes = self->stage->on_host ? WRITE_BYTES : tl_min(most, READ_BYTES);
    tiling->write_frames = tl_clamp(tl_min(most, wanted) / frame, 1, tiling->frames);
    /* A GPU's one tile moves whole to the host, and is written from there. */
    if (is_on_gpu(self, setting->context) && tiling->tile_buffers == 1 &&
        tiling->frames * frame <= tl_min(host / 3 * 2, most_pinned))
        tiling->write_frames = tl_ceil_div(tiling->frames, TL_PINNED_BUFFERS);
    return TL_PINNED_BUFFERS * (tl_max(tiling->read_bytes, input_frame) + tiling->write_frames * frame);
}

/* What the tiles take with chunks of this length. */
static tl_budget memory_with(trial *self, int64_t chunk)
{
    const tl_stage *stage = self->stage;
    const tl_setting *setting = self->setting;
    const tl_tiling *tiling = &self->tiling;
    int64_t input = 0, input_frame = 0, scratch = 0, beside = 0;
    cut_needs(self, chunk);
    for (const tl_tile *tile = self->tiles; tile < self->tiles + self->count; tile++) {
        scratch = tl_max(scratch, stage->scratch_bytes(stage->self, tile));
        if (stage->host_bytes) beside = tl_max(beside, stage->host_bytes(stage->self, tile));
        if (!tile->chunks || stage->lists_chunks) continue;
        const tl_region part = tl_part_of_need(stage, tile, 0);
        const int64_t bytes = tl_max(tl_region_bytes(part, stage->input_type),
                                     tl_region_bytes(tl_chunk_of(stage, tile, 0), stage->input_type));
        input = tl_max(input, bytes);
        input_frame = tl_max(input_frame, bytes / part.shape[0]);
    }
    const int64_t held = tl_min(tiling->tile_buffers, tl_ceil_div(self->count, setting->devices));
    const int64_t bytes = held * tile_bytes(self) + tiling->chunk_buffers * input + scratch;
    const int64_t pinned = size_transfers(self, input_frame);
    tl_budget need = {setting->narrows ? tiling->write_frames * tiling->rows * row_bytes(stage) / 2 : 0, 0};
    const tl_context *each = setting->context;
    for (int64_t i = 0; i < setting->devices; i++, each = each->next) {
        need.host += beside + (is_on_gpu(self, each) ? pinned : bytes);
        if (is_on_gpu(self, each)) need.gpu = bytes + beside / 2;
    }
    return need;
}

static bool is_within(tl_budget need, tl_budget allowed)
{
    return need.host <= allowed.host && need.gpu <= allowed.gpu;
}

static double bytes_read(const trial *self)
{
    const tl_stage *stage = self->stage;
    double bytes = 0;
    for (const tl_tile *tile = self->tiles; tile < self->tiles + (stage->shares_input ? 1 : self->count);
         tile++) {
        tl_region read = stage->reads ? stage->reads(stage->self, tile, tile->need) : tile->need;
        read.shape[1] = tl_max(read.shape[1], self->setting->rows_decoded);
        bytes += (double)tl_region_bytes(read, stage->input_type);
    }
    return bytes;
}

/* A tile that is thinner than the kernels' grain takes as long as one that fills it. */
static double cost_of(const trial *self)
{
    const tl_stage *stage = self->stage;
    const double written = (double)(stage->shape[0] * stage->shape[1] * row_bytes(stage));
    const double idle = fmax((double)stage->frames.grain / (double)self->tiling.frames, 1);
    const bool hidden = self->tiling.tile_buffers > 1 && self->count > self->setting->devices;
    return (bytes_read(self) + written) * idle - (hidden ? written : 0);
}

static int64_t most_of(tl_lengths rule, int64_t all) { return rule.most ? tl_min(rule.most, all) : all; }

static int64_t least_of(tl_lengths rule, int64_t all) { return tl_clamp(rule.least, 1, most_of(rule, all)); }

/* The longest that the rule allows, up to `length` if it can. */
static int64_t allowed_length(tl_lengths rule, int64_t all, int64_t length)
{
    if (length >= most_of(rule, all)) return most_of(rule, all);
    return tl_max(rule.grain && length > rule.grain ? length - length % rule.grain : length,
                  least_of(rule, all));
}

static int64_t shorter(tl_lengths rule, int64_t all, int64_t length)
{
    return allowed_length(rule, all, length > rule.grain ? tl_max(length * 7 / 8, rule.grain) : length / 2);
}

/* Gives the chunks what the tiles leave, and returns what all takes. A CPU shares its cores between reading
 * and computing, so there a second chunk gets only what is left. */
static tl_budget fit_chunks(trial *self, tl_lengths rule, tl_budget allowed)
{
    tl_tiling *tiling = &self->tiling;
    const int64_t all = longest_chunk(self), buffers = 2 - self->stage->shares_input;
    int64_t chunk = least_of(rule, all);
    tiling->chunk_buffers = is_on_gpu(self, self->setting->context) ? buffers : 1;
    if (tiling->tile_buffers == 1 && !is_within(memory_with(self, chunk), allowed)) tiling->chunk_buffers = 1;
    for (int64_t most = most_of(rule, all), tried = most; chunk < most; tried = (chunk + most + 1) / 2) {
        if (is_within(memory_with(self, tried), allowed))
            chunk = tried;
        else
            most = tried - 1;
    }
    chunk = allowed_length(rule, all, chunk);
    const int64_t needed = tiling->chunk_buffers;
    tiling->chunk_buffers = buffers;
    if (!is_within(memory_with(self, chunk), allowed)) tiling->chunk_buffers = needed;
    return memory_with(self, chunk);
}

/* Shrinks the tiles until they fit, and leave a third of the memory to chunks that can use it. If they
 * never fit, `need` is what the smallest take. */
static tl_status fit_tiles(trial *self, bool by_rows, tl_budget allowed, tl_budget *need, tl_error *error)
{
    const tl_stage *stage = self->stage;
    const tl_setting *setting = self->setting;
    tl_tiling *tiling = &self->tiling;
    const int64_t room = is_on_gpu(self, setting->context) ? allowed.gpu : allowed.host / setting->devices;
    const int64_t *shape = stage->shape, rows = room / tiling->tile_buffers / row_bytes(stage);
    if (by_rows) tiling->rows = allowed_length(stage->rows, shape[1], rows / tiling->frames);
    if (!setting->in_place && tiling->frames > rows / tiling->rows)
        tiling->frames = allowed_length(stage->frames, shape[0], rows / tiling->rows);
    for (;;) {
        TL_TRY(list(self, setting->context->pool, error));
        *need = fit_chunks(self, stage->chunk, allowed);
        const bool starved = tiling->chunk < most_of(stage->chunk, longest_chunk(self)) &&
                             tiling->tile_buffers * tile_bytes(self) > room / 3 * 2;
        if (is_within(*need, allowed) && !starved) return TL_OK;
        if (by_rows && tiling->rows > least_of(stage->rows, shape[1]))
            tiling->rows = shorter(stage->rows, shape[1], tiling->rows);
        else if (tiling->frames > least_of(stage->frames, shape[0]))
            tiling->frames = shorter(stage->frames, shape[0], tiling->frames);
        else
            return TL_OK;
    }
}

/* With memory to spare, thinner tiles hide more of the writing, but a cone's read the same rows again. */
static tl_status thickest_worth_making(trial *self, int64_t *frames, tl_error *error)
{
    const double most_rereading = 1.5;
    enum { LEAST_BYTES = 256 << 20, LEAST_FRAMES = 2 * BRICK };
    const tl_stage *stage = self->stage;
    const tl_setting *setting = self->setting;
    const int64_t all = stage->shape[0];
    int64_t count = setting->devices * tl_max(setting->ranks, 1);
    *frames = most_of(stage->frames, tl_min(tl_round_up(tl_ceil_div(all, count), BRICK), all));
    double least_read = 0;
    for (int64_t tried = *frames; !setting->in_place;) {
        const int64_t next = tl_round_up(tl_ceil_div(all, count *= 2), BRICK);
        const bool last =
            next >= tried || next < LEAST_FRAMES || next * stage->shape[1] * row_bytes(stage) < LEAST_BYTES;
        if (last && least_read == 0) break;
        self->tiling = (tl_tiling){tried, stage->shape[1], .chunk = 1};
        TL_TRY(list(self, setting->context->pool, error));
        const double read = bytes_read(self);
        if (least_read == 0) least_read = read;
        if (read > most_rereading * least_read) break;
        *frames = tried;
        if (last) break;
        tried = next;
    }
    return TL_OK;
}

/* Takes the cheapest tiling that fits. If none does, `need` is what the smallest takes. */
static tl_status choose(trial *self, int64_t frames, tl_budget allowed, tl_tiling *best, tl_budget *need,
                        tl_error *error)
{
    const tl_stage *stage = self->stage;
    double least = INFINITY;
    for (int64_t buffers = TL_MOST_BUFFERS; buffers > 0; buffers--)
        for (int by_rows = stage->cuts_rows; by_rows >= 0; by_rows--) {
            self->tiling =
                (tl_tiling){by_rows ? stage->shape[0] : frames, stage->shape[1], 1, .tile_buffers = buffers};
            tl_budget taken;
            TL_TRY(fit_tiles(self, by_rows, allowed, &taken, error));
            const double cost = is_within(taken, allowed) ? cost_of(self) : INFINITY;
            if (cost > least || (cost == least && least < INFINITY)) continue;
            least = cost;
            *best = self->tiling;
            *need = taken;
            if (least < INFINITY && !by_rows && best->frames == frames) return TL_OK;
        }
    return TL_OK;
}

/* A GPU's driver rounds each large buffer up to pages of 2 MiB. */
static tl_budget less_rounding(tl_budget stated)
{
    enum { PAGE = 2 * MEBIBYTE, BUFFERS = 8, IN_BUDGET = 64 };
    return (tl_budget){stated.host, stated.gpu - tl_min(stated.gpu / IN_BUDGET, (int64_t)BUFFERS * PAGE)};
}

static tl_status plan(trial *self, tl_tiling *tiling, tl_error *error)
{
    const tl_budget stated = self->setting->budget, most = {stated.host + GRACE, stated.gpu + GRACE};
    int64_t frames = 0;
    tl_budget need = {0};
    TL_TRY(thickest_worth_making(self, &frames, error));
    TL_TRY(choose(self, frames, less_rounding(stated), tiling, &need, error));
    if (is_within(need, stated)) return TL_OK;
    /* So small a budget is lost in the process's own needs, and the smallest tiles would only be slow. */
    const tl_budget eased = {tl_clamp(need.host + need.host / 4, stated.host, most.host),
                             tl_clamp(need.gpu + need.gpu / 4, stated.gpu, most.gpu)};
    if (is_within(need, most)) return choose(self, frames, eased, tiling, &need, error);
    const bool on_host = need.host > stated.host;
    return TL_FAIL(error, TL_ERROR_MEMORY, "even %s takes %.0f MiB of memory%s, but %s %.0f MiB",
                   self->stage->smallest, ceil((double)(on_host ? need.host : need.gpu) / MEBIBYTE),
                   on_host ? "" : " on the GPU",
                   self->setting->context->memory ? "the budget is" : "a safe share of what is free is",
                   (double)(on_host ? stated.host : stated.gpu) / MEBIBYTE);
}

tl_status tl_plan_tiles(const tl_stage *stage, const tl_setting *setting, tl_tiling *tiling, tl_error *error)
{
    trial self = {stage, .setting = setting};
    const tl_status status = plan(&self, tiling, error);
    free(self.tiles);
    return status;
}

tl_status tl_keep_tiles(const tl_stage *stage, const tl_setting *setting, tl_tiling *tiling, bool *fits,
                        tl_error *error)
{
    const tl_budget stated = setting->budget, most = {stated.host + GRACE, stated.gpu + GRACE};
    const tl_lengths same = {tiling->chunk, .most = tiling->chunk};
    trial self = {stage, setting, .tiling = *tiling};
    const tl_status status = list(&self, setting->context->pool, error);
    *fits = false;
    for (int64_t buffers = TL_MOST_BUFFERS; status == TL_OK && buffers > 0 && !*fits; buffers--) {
        self.tiling.tile_buffers = buffers;
        *fits = is_within(fit_chunks(&self, same, stated), buffers == 1 ? most : stated);
    }
    *tiling = self.tiling;
    free(self.tiles);
    return status;
}

/* Picks the instruction set. */
#include "backend/cpu/cpu.h"

#include <stdio.h>
#include <strings.h>

typedef struct instruction_set {
    const char *variant, *title;
    const tl_cpu_kernels *kernels;
    bool (*is_present)(void);
} instruction_set;

#ifdef __x86_64__
#include <cpuid.h>

#define ON_X86(kernels) (&(kernels))

static bool has_avx2(void) { return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"); }

static bool has_avx512(void)
{
    return has_avx2() && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
           __builtin_cpu_supports("avx512vl");
}

static void name_processor(char *name, size_t capacity)
{
    const unsigned first_brand_leaf = 0x80000002;
    unsigned words[13] = {0};
    for (size_t leaf = 0; leaf < 3; leaf++) {
        unsigned *part = words + 4 * leaf;
        __get_cpuid(first_brand_leaf + (unsigned)leaf, part, part + 1, part + 2, part + 3);
    }
    const char *brand = (const char *)words;
    brand += strspn(brand, " ");
    int length = (int)strlen(brand);
    while (length > 0 && brand[length - 1] == ' ') length--;
    if (length > 0) snprintf(name, capacity, "%.*s", length, brand);
}
#else
#include <sys/utsname.h>

#define ON_X86(kernels) NULL

static bool has_avx2(void) { return false; }
static bool has_avx512(void) { return false; }

static void name_processor(char *name, size_t capacity)
{
    struct utsname system;
    if (uname(&system) == 0) snprintf(name, capacity, "%.32s processor", system.machine);
}
#endif

static bool always(void) { return true; }

/* The best comes first. */
static const instruction_set instruction_sets[] = {
    {"avx512", "AVX-512", ON_X86(tl_avx512_kernels), has_avx512},
    {"avx2", "AVX2", ON_X86(tl_avx2_kernels), has_avx2},
    {"baseline", "baseline instructions", &tl_baseline_kernels, always}};

static tl_status open_cpu(tl_context *context, const char *variant, tl_error *error)
{
    char processor[64] = "unnamed processor";
    name_processor(processor, sizeof processor);
    for (size_t i = 0; i < TL_COUNT_OF(instruction_sets); i++) {
        const instruction_set *set = &instruction_sets[i];
        if (variant ? strcasecmp(variant, set->variant) != 0 : !set->is_present()) continue;
        if (!set->is_present())
            return TL_FAIL(error, TL_ERROR_DEVICE,
                           "this processor (%s) lacks %s: the device \"cpu\" picks the best that it has",
                           processor, set->title);
        context->state = (void *)set->kernels;
        snprintf(context->info.name, sizeof context->info.name, "cpu:%s", set->variant);
        snprintf(context->info.description, sizeof context->info.description, "%s, with %s", processor,
                 set->title);
        return TL_OK;
    }
    return TL_FAIL(error, TL_ERROR_INPUT,
                   "\"%s\" is not an instruction set: use cpu, cpu:baseline, cpu:avx2 or cpu:avx512",
                   variant);
}

enum { CLEARED_FLOATS = 1 << 19 }; /* by one task */

typedef struct clearing {
    float *data;
    int64_t count;
} clearing;

static void clear_part(void *argument, int64_t index, int worker)
{
    (void)worker;
    const clearing *all = argument;
    int64_t first = index * CLEARED_FLOATS;
    memset(all->data + first, 0, (size_t)tl_min(CLEARED_FLOATS, all->count - first) * sizeof(float));
}

void tl_cpu_clear(tl_pool *pool, float *values, int64_t count)
{
    clearing all = {.count = count};
    all.data = values;
    tl_pool_run(pool, tl_ceil_div(count, CLEARED_FLOATS), clear_part, &all);
}

const tl_backend tl_cpu_backend = {
    .name = "cpu",
    .open = open_cpu,
    .filter = &tl_cpu_filter,
    .matched_filter = &tl_cpu_matched_filter,
    .backprojector = &tl_cpu_backprojector,
    .projector = &tl_cpu_projector,
    .sampler = &tl_cpu_sampler,
    .correction = &tl_cpu_correction,
    .rebin = &tl_cpu_rebin,
    .compare = tl_cpu_compare,
    .remap = tl_cpu_remap,
    .gridding = tl_cpu_gridding,
};

#include "backend/backend.h"
#include "probes.h"

static tl_status measure_rate(tl_context *context, bench_ceiling ceiling, double *rate, tl_error *error)
{
#ifdef BENCH_CUDA
    if (context->device != TL_HOST) return bench_gpu_rate(context, ceiling, rate, error);
#endif
    return bench_cpu_rate(context, ceiling, rate, error);
}

tl_status bench_share_of(tl_context *context, bench_ceiling ceiling, double rate, bench_share *share,
                         tl_error *error)
{
    static const char *const names[] = {"memory",       "arithmetic",       "cache",
                                        "tensor cores", "bilinear fetches", "trilinear fetches"};
    double most = 0;
    TL_TRY(measure_rate(context, ceiling, &most, error));
    *share = (bench_share){names[ceiling], rate / most};
    return TL_OK;
}

static tl_status note_rate(tl_context *context, bench_ceiling ceiling, const char *name, const char *unit,
                           bench_findings *findings, tl_error *error)
{
    double rate = 0;
    TL_TRY(measure_rate(context, ceiling, &rate, error));
    bench_note(findings, name, unit, rate * 1e-9, 0);
    return TL_OK;
}

static tl_status probe_all(tl_context *context, bench_findings *findings, tl_error *error)
{
    const bool gpu = context->device != TL_HOST;
    TL_TRY(note_rate(context, BENCH_MEMORY, "memory", "GB/s", findings, error));
    TL_TRY(note_rate(context, BENCH_CACHE, gpu ? "shared-memory" : "first-cache", "GB/s", findings, error));
    TL_TRY(note_rate(context, BENCH_ARITHMETIC, "arithmetic", "G multiply-adds/s", findings, error));
#ifdef BENCH_CUDA
    if (gpu) {
        TL_TRY(note_rate(context, BENCH_TENSOR, "tensor-cores", "G multiply-adds/s", findings, error));
        TL_TRY(bench_probe_textures(context, findings, error));
        TL_TRY(bench_probe_link(context, findings, error));
    }
#endif
    return TL_OK;
}

tl_status bench_probe(tl_context *context, bench_findings *findings, tl_error *error)
{
    findings->count = 0;
    tl_context_enter(context);
    tl_status status = probe_all(context, findings, error);
    tl_context_leave(context);
    return status;
}

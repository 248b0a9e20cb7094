/* The two devices' sides of probe.h. Rates are for one second. */
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

#include "probe.h"

tl_status bench_cpu_rate(tl_context *context, bench_ceiling ceiling, double *rate, tl_error *error);
tl_status bench_gpu_rate(tl_context *context, bench_ceiling ceiling, double *rate, tl_error *error);
tl_status bench_probe_textures(tl_context *context, bench_findings *findings, tl_error *error);
tl_status bench_probe_link(tl_context *context, bench_findings *findings, tl_error *error);

static inline void bench_note(bench_findings *findings, const char *name, const char *unit, double value,
                              double limit)
{
    bench_finding finding = {name, unit, value, limit};
    findings->list[findings->count++] = finding;
}

#ifdef __cplusplus
}
#endif

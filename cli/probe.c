#include "commands.h"
#include "support/flags.h"
#include "support/report.h"

#include <probe.h>

static void report_finding(const cli_run *run, const bench_finding *finding, json_t *rows)
{
    json_t *row =
        json_pack("{s:s, s:f, s:s}", "name", finding->name, "value", finding->value, "unit", finding->unit);
    if (finding->limit > 0) json_object_set_new(row, "limit", json_real(finding->limit));
    json_array_append_new(rows, row);
    if (run->json) return;
    printf("%-22s %9.*f %s", finding->name, finding->value < 0.1 ? 5 : finding->value < 100, finding->value,
           finding->unit);
    if (finding->limit > 0)
        printf(", %.0f%% of the limit of %.0f", 100 * finding->value / finding->limit, finding->limit);
    putchar('\n');
}

tl_status run_probe(cli_run *run)
{
    const cli_usage usage = {
        .details =
            "Measures what the device can deliver: its memory and arithmetic and, on a GPU, the texture\n"
            "unit, the host link and managed memory. It takes a few seconds, and at most 2 GiB.",
        .example = "tomolith probe --device cuda",
        .shared = CLI_DEVICE | CLI_THREADS | CLI_JSON,
    };
    TRY(cli_parse(run, &usage));
    TRY(cli_open_context(run));
    if (!run->json)
        printf("%s: %s; host threads: %d\n", run->opened.name, run->opened.description,
               (int)run->opened.threads);
    bench_findings findings;
    TRY(bench_probe(run->context, &findings, &run->error));
    json_t *rows = json_array();
    for (int i = 0; i < findings.count; i++) report_finding(run, &findings.list[i], rows);
    return cli_print_json(run,
                          json_pack("{s:o, s:o}", "device", cli_device_json(&run->opened), "results", rows));
}

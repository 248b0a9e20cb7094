#include "commands.h"
#include "support/flags.h"
#include "support/report.h"

static tl_status describe(cli_run *run, const char *device, tl_device_info *info)
{
    tl_context_options options = tl_context_defaults();
    options.device = device;
    tl_context *context = NULL;
    *info = tl_device_info_defaults();
    TRY(tl_context_create(&options, &context, &run->error));
    tl_context_describe(context, info);
    for (const char *warning; (warning = tl_context_take_warning(context));) cli_warn("%s", warning);
    tl_context_free(context);
    return TL_OK;
}

static void list_device(cli_run *run, const char *device, json_t *list)
{
    tl_device_info info;
    if (describe(run, device, &info) != TL_OK) {
        cli_warn("%s cannot be used: %s", device, run->error.message);
        return;
    }
    json_array_append_new(list, cli_device_json(&info));
    if (!run->json)
        cli_row(stdout, info.name, "%s, %s", info.description, cli_bytes((double)info.memory).text);
}

tl_status run_devices(cli_run *run)
{
    const cli_usage usage = {.example = "tomolith devices --json", .shared = CLI_JSON};
    TRY(cli_parse(run, &usage));
    tl_device_info chosen;
    TRY(describe(run, "auto", &chosen));
    json_t *list = json_array();
    list_device(run, "cpu", list);
    for (int32_t gpu = 0; gpu < tl_gpu_count(); gpu++)
        list_device(run, cli_format("cuda:%d", gpu).text, list);
    if (!run->json) cli_row(stdout, "auto", "takes %s: %s", chosen.name, chosen.description);
    return cli_print_json(run, json_pack("{s:o, s:o}", "devices", list, "auto", cli_device_json(&chosen)));
}

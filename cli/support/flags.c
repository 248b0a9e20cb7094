#include "support/flags.h"

#include "support/text.h"
#include "support/values.h"

#include <assert.h>
#include <popt.h>
#include <stdlib.h>

const char *const *cli_type_names(void)
{
    static const char *names[TL_FLOAT16 + 2];
    for (tl_type type = 0; type <= TL_FLOAT16; type++) names[type] = tl_type_name(type);
    return names;
}

/* Owns the strings that the flags' targets point to. */
struct cli_arguments {
    cli_flag flags[CLI_MOST_FLAGS];
    size_t count;
    char *values[CLI_MOST_FLAGS];
    bool is_given[CLI_MOST_FLAGS];
    cli_text names[CLI_MOST_FLAGS]; /* of a job's options */
    struct poptOption table[CLI_MOST_FLAGS + 1];
    poptContext parser;
    int raw_type;
    int64_t raw_frame[2];
    bool help;
};

static void add_flag(struct cli_arguments *arguments, const cli_flag *flag)
{
    assert(arguments->count < CLI_MOST_FLAGS);
    size_t index = arguments->count++;
    arguments->flags[index] = *flag;
    arguments->table[index] = (struct poptOption){
        .longName = flag->name,
        .shortName = flag->letter,
        .argInfo = flag->set || (flag->job && !flag->value) ? POPT_ARG_NONE : POPT_ARG_STRING,
        .val = (int)index + 1,
        .descrip = flag->help,
        .argDescrip = flag->value,
    };
}

static void add_job_flags(struct cli_arguments *arguments, const cli_usage *usage)
{
    tl_option_info option;
    for (int32_t i = 0; tl_job_option(i, &option); i++) {
        if (!option.help || (usage->group && strcmp(option.group, usage->group) != 0)) continue;
        if (usage->without_group && strcmp(option.group, usage->without_group) == 0) continue;
        cli_text *name = &arguments->names[arguments->count];
        *name = cli_format("%s", option.name);
        for (char *at = name->text; (at = strchr(at, '_'));) *at = '-';
        add_flag(arguments, &(cli_flag){name->text, option.value, option.help, .job = usage->job});
    }
}

static void add_shared_flags(cli_run *run, unsigned groups)
{
    struct cli_arguments *arguments = run->arguments;
    const struct {
        unsigned group;
        cli_flag flag;
    } shared[] = {
        {CLI_RAW,
         {"raw-frame", "COLUMNS,ROWS", "The size of each frame of a raw file",
          .integers = arguments->raw_frame, .count = 2, .least = 1}},
        {CLI_RAW,
         {"raw-type", "TYPE", "The type in a raw file, such as uint16 (default float32)",
          .choice = &arguments->raw_type, .choices = cli_type_names()}},
        {CLI_OUTPUT, {"output", "OUT", "Where the result goes", .text = &run->output, .letter = 'o'}},
        {CLI_OUTPUT, {"force", NULL, "Replace an output that exists", .set = &run->force}},
        {CLI_DEVICE,
         {"device", "NAME", "auto (default), cpu, cuda, cuda:N or cuda:N,M", .text = &run->device}},
        {CLI_THREADS,
         {"threads", "N", "CPU threads (default: one for each core)", .integers = &run->threads, .least = 1}},
        {CLI_MEMORY,
         {"memory", "SIZE", "Work within this much memory, such as 2G (default: most of what is free)",
          .bytes = &run->memory}},
        {CLI_JSON, {"json", NULL, "Report as JSON on standard output", .set = &run->json}},
        {CLI_QUIET, {"quiet", NULL, "Show only warnings and errors", .set = &run->quiet}},
        {0, {"help", NULL, "Show this help", .set = &arguments->help, .letter = 'h'}},
    };
    for (size_t i = 0; i < COUNT_OF(shared); i++)
        if ((shared[i].group & groups) == shared[i].group) add_flag(arguments, &shared[i].flag);
}

static void print_help(const cli_run *run, const cli_usage *usage)
{
    printf("%s.\n\n", run->command->summary);
    if (usage->details) printf("%s\n\n", usage->details);
    cli_text operand = {""};
    if (usage->operand) operand = cli_format(usage->operand_is_optional ? " [%s]" : " %s", usage->operand);
    cli_text synopsis = cli_format("%s%s%s [FLAGS]", run->command->name, operand.text,
                                   usage->shared & CLI_OUTPUT ? " -o OUT" : "");
    const char *program[] = {"tomolith", NULL};
    poptContext printer = poptGetContext(NULL, 1, program, run->arguments->table, 0);
    poptSetOtherOptionHelp(printer, synopsis.text);
    poptPrintHelp(printer, stdout, 0);
    poptFreeContext(printer);
    printf("\nExample:\n  %s\n", usage->example);
}

static tl_status refuse_flag(cli_run *run, int code)
{
    const struct cli_arguments *arguments = run->arguments;
    const char *given = poptBadOption(arguments->parser, POPT_BADOPTION_NOALIAS),
               *command = run->command->name;
    if (code == POPT_ERROR_NOARG) return cli_refuse(run, "%s needs a value", given);
    if (code != POPT_ERROR_BADOPT) return cli_refuse(run, "%s: %s", given, poptStrerror(code));
    const char *names[CLI_MOST_FLAGS + 1] = {0}, *bare = given + strspn(given, "-");
    for (size_t i = 0; i < arguments->count; i++) names[i] = arguments->flags[i].name;
    const char *nearest = cli_nearest(cli_format("%.*s", (int)strcspn(bare, "="), bare).text, names);
    if (nearest) return cli_refuse(run, "%s has no flag %s: did you mean --%s?", command, given, nearest);
    return cli_refuse(run, "%s has no flag %s: \"tomolith %s --help\" lists them", command, given, command);
}

static tl_status read_flags(cli_run *run)
{
    struct cli_arguments *arguments = run->arguments;
    int code = 0;
    while (!arguments->help && (code = poptGetNextOpt(arguments->parser)) > 0) {
        arguments->is_given[code - 1] = true;
        free(arguments->values[code - 1]);
        arguments->values[code - 1] = poptGetOptArg(arguments->parser);
        TRY(cli_store_value(run, &arguments->flags[code - 1], arguments->values[code - 1]));
    }
    return code < -1 ? refuse_flag(run, code) : TL_OK;
}

static tl_status read_operand(cli_run *run, const cli_usage *usage)
{
    const char *command = run->command->name;
    if (usage->operand) run->operand = poptGetArg(run->arguments->parser);
    if (usage->operand && !usage->operand_is_optional && !run->operand)
        return cli_refuse(run, "%s needs its %s: \"tomolith %s --help\" has an example", command,
                          usage->operand, command);
    if (usage->many_operands) run->more_operands = poptGetArgs(run->arguments->parser);
    const char *extra = usage->many_operands ? NULL : poptGetArg(run->arguments->parser);
    if (!extra) return TL_OK;
    if (!usage->operand) return cli_refuse(run, "%s takes only flags, not \"%s\"", command, extra);
    return cli_refuse(run, "%s takes one %s, but \"%s\" is a second (a pattern with * goes in quotes)",
                      command, usage->operand, extra);
}

tl_status cli_parse(cli_run *run, const cli_usage *usage)
{
    struct cli_arguments *arguments = run->arguments = calloc(1, sizeof *arguments);
    if (arguments) {
        if (usage->job) add_job_flags(arguments, usage);
        for (size_t i = 0; i < usage->flag_count; i++) add_flag(arguments, &usage->flags[i]);
        add_shared_flags(run, usage->shared);
        arguments->parser = poptGetContext(NULL, run->argc, run->argv, arguments->table, 0);
    }
    if (!arguments || !arguments->parser) return cli_fail(run, TL_ERROR_MEMORY, "there is not enough memory");
    TRY(read_flags(run));
    if (arguments->help) {
        print_help(run, usage);
        exit(EXIT_SUCCESS);
    }
    TRY(read_operand(run, usage));
    if ((usage->shared & CLI_OUTPUT) && !run->output)
        return cli_refuse(run, "%s needs an output: name it with -o", run->command->name);
    run->raw = tl_reader_defaults();
    run->raw.threads = run->threads;
    run->raw.raw_type = (tl_type)arguments->raw_type;
    run->raw.raw_columns = arguments->raw_frame[0];
    run->raw.raw_rows = arguments->raw_frame[1];
    return TL_OK;
}

const cli_flag *cli_next_given_flag(const cli_run *run, size_t *place, const char **value)
{
    const struct cli_arguments *arguments = run->arguments;
    while (*place < arguments->count && !arguments->is_given[*place]) ++*place;
    if (*place == arguments->count) return NULL;
    *value = arguments->values[*place];
    return &arguments->flags[(*place)++];
}

void cli_free_arguments(struct cli_arguments *arguments)
{
    if (!arguments) return;
    for (size_t i = 0; i < arguments->count; i++) free(arguments->values[i]);
    poptFreeContext(arguments->parser);
    free(arguments);
}

#include "reconstruct_batch.h"

#include "placeholders.h"
#include "support/files.h"
#include "support/flags.h"
#include "support/progress.h"
#include "support/report.h"

#include <stdlib.h>
#include <unistd.h>

enum { VOLUME, PREVIEW, CONVERGENCE, OUTPUTS };
static const char *const OUTPUT_FLAGS[OUTPUTS] = {"output", "preview", "convergence"};

typedef enum outcome { UNFINISHED, DONE, KEPT, FAILED, OUTCOMES } outcome;
static const char *const OUTCOME_KEYS[OUTCOMES] = {"unfinished", "done", "kept", "failed"};

typedef struct item {
    const char *input;
    const char *outputs[OUTPUTS]; /* within `words`; or NULL */
    /* The command for this input alone, which its recipe records. It leaves out --resume, and
     * the flags that only say how to run. */
    char *words[CLI_MOST_FLAGS + 4];
    outcome outcome;
    tl_status status;
    tl_error error;
    json_t *summary;
} item;

typedef struct batch {
    cli_run *run;
    item *items;
    int count;
    bool resume;
    tl_inputs *written;
} batch;

bool is_batch(const cli_run *run) { return run->more_operands || has_placeholder(run->output); }

static tl_status lack_memory(cli_run *run)
{
    return cli_fail(run, TL_ERROR_MEMORY, "there is not enough memory");
}

static tl_status add_word(cli_run *run, item *each, const char *flag, const char *value, const char **kept)
{
    char **word = each->words;
    while (*word) word++;
    const char *dashes = flag ? "--" : "", *sign = flag && value ? "=" : "";
    flag = flag ? flag : "";
    value = value ? value : "";
    const size_t before = strlen(dashes) + strlen(flag) + strlen(sign), size = before + strlen(value) + 1;
    *word = malloc(size);
    if (!*word) return lack_memory(run);
    snprintf(*word, size, "%s%s%s%s", dashes, flag, sign, value);
    if (kept) *kept = *word + before;
    return TL_OK;
}

static tl_status take_flag(batch *self, item *each, const cli_flag *flag, const char *value)
{
    cli_run *run = self->run;
    cli_path filled;
    if (value && has_placeholder(value)) {
        TRY(fill_placeholders(run, value, each->input, &filled));
        value = filled.text;
    }
    for (int i = 0; i < OUTPUTS; i++)
        if (strcmp(flag->name, OUTPUT_FLAGS[i]) == 0)
            return add_word(run, each, flag->name, value, &each->outputs[i]);
    const bool is_resume = strcmp(flag->name, "resume") == 0;
    self->resume |= is_resume;
    return flag->job && !is_resume ? add_word(run, each, flag->name, value, NULL) : TL_OK;
}

static tl_status make_command(batch *self, item *each)
{
    cli_run *run = self->run;
    TRY(add_word(run, each, NULL, "tomolith", NULL));
    TRY(add_word(run, each, NULL, run->command->name, NULL));
    const cli_flag *flag = NULL;
    const char *value = NULL;
    for (size_t place = 0; (flag = cli_next_given_flag(run, &place, &value));)
        TRY(take_flag(self, each, flag, value));
    if (*each->input == '-') TRY(add_word(run, each, NULL, "--", NULL));
    return add_word(run, each, NULL, each->input, NULL);
}

/* Gives `run` a new job with the item's flags. */
static tl_status make_job(cli_run *run, const item *each)
{
    tl_job_free(run->job);
    TRY(tl_job_create(&run->job, &run->error));
    for (char *const *word = each->words + 2; word[1] && strcmp(*word, "--") != 0; word++) {
        const char *sign = strchr(*word, '=');
        const cli_text flag = cli_format("%.*s", (int)strcspn(*word, "="), *word);
        if (strcmp(flag.text, "--output") != 0)
            TRY(tl_job_set(run->job, flag.text, sign ? sign + 1 : NULL, &run->error));
    }
    return TL_OK;
}

/* A job guards only its own files. An input that does not open fails when its turn comes. */
static tl_status note_input(cli_run *run, const item *each)
{
    TRY(make_job(run, each));
    const tl_dataset_options *options = tl_job_dataset_options(run->job);
    tl_dataset *dataset = NULL;
    tl_status status = tl_dataset_open(each->input, options, &dataset, &run->error);
    if (status == TL_OK) status = tl_inputs_add_dataset(run->inputs, dataset, &run->error);
    tl_dataset_free(dataset);
    if (status == TL_ERROR_INPUT) status = tl_inputs_add_file(run->inputs, each->input, &run->error);
    return status == TL_ERROR_MEMORY ? status : TL_OK;
}

static tl_status check_names(const batch *self, const item *each)
{
    for (const item *other = self->items; other < each; other++)
        for (int i = 0; i < OUTPUTS * OUTPUTS; i++) {
            const char *ours = each->outputs[i / OUTPUTS], *theirs = other->outputs[i % OUTPUTS];
            if (ours && theirs && strcmp(ours, theirs) == 0)
                return cli_refuse(self->run,
                                  "%s and %s would both write %s: tell them apart by {name} or {folder} in "
                                  "--%s, or put the pattern of one scan's files in quotes",
                                  other->input, each->input, ours, OUTPUT_FLAGS[i / OUTPUTS]);
        }
    return TL_OK;
}

static json_t *command_json(const item *each)
{
    json_t *words = json_array();
    for (char *const *word = each->words; *word; word++) json_array_append_new(words, cli_string(*word));
    return words;
}

static bool has_draft(const char *output)
{
    const char *slash = strrchr(output, '/'), *name = slash ? slash + 1 : output;
    cli_path draft;
    snprintf(draft.text, sizeof draft.text, "%.*s.%s.part", (int)(name - output), output, name);
    return access(draft.text, F_OK) == 0;
}

/* The formats that do not open as a volume by their name alone. */
static bool has_no_reader(const char *output)
{
    return cli_ends_with(output, ".raw") || cli_ends_with(output, ".bin") || cli_ends_with(output, ".vgi") ||
           cli_ends_with(output, ".csv");
}

/* An output without a draft is whole. Some formats have no recipe to say what made it. */
static tl_status keep_if_finished(cli_run *run, item *each)
{
    const char *output = each->outputs[VOLUME];
    if (has_draft(output)) return TL_OK;
    tl_reader *reader = NULL;
    const tl_status status = tl_reader_open(output, NULL, &reader, &run->error);
    if (status == TL_ERROR_MEMORY) return status;
    if (!reader && !(has_no_reader(output) && access(output, F_OK) == 0)) return TL_OK;
    const char *text = reader ? cli_describe(reader).recipe : NULL;
    json_t *recipe = text ? json_loads(text, 0, NULL) : NULL, *command = command_json(each);
    const bool is_same = !text || json_equal(json_object_get(recipe, "command"), command);
    json_decref(recipe);
    json_decref(command);
    tl_reader_free(reader);
    if (!is_same)
        return cli_refuse(run, "%s was made by another command, so it cannot be kept: replace it (--force)",
                          output);
    each->outcome = KEPT;
    return TL_OK;
}

static tl_status check_outputs(const batch *self, item *each)
{
    cli_run *run = self->run;
    const bool may_exist = run->force || self->resume;
    TRY(tl_check_output(run->inputs, each->outputs[VOLUME], NULL, may_exist, &run->error));
    for (int i = PREVIEW; i < OUTPUTS; i++)
        if (each->outputs[i])
            TRY(tl_check_output(run->inputs, each->outputs[i], ".png", may_exist, &run->error));
    return self->resume && !run->force ? keep_if_finished(run, each) : TL_OK;
}

static tl_status prepare(batch *self)
{
    cli_run *run = self->run;
    TRY(tl_inputs_create(&self->written, &run->error));
    for (int i = 0; i < self->count; i++) {
        self->items[i].input = i ? run->more_operands[i - 1] : run->operand;
        TRY(make_command(self, &self->items[i]));
        TRY(check_names(self, &self->items[i]));
    }
    for (int i = 0; i < self->count && cli_may_go_on(); i++) TRY(note_input(run, &self->items[i]));
    for (int i = 0; i < self->count && cli_may_go_on(); i++) TRY(check_outputs(self, &self->items[i]));
    return cli_may_go_on() ? TL_OK : TL_CANCELLED;
}

/* Names that differ may yet meet: by a link, by their case, or as members of two series. */
static tl_status spare_earlier_outputs(const batch *self, const item *each, cli_run *alone)
{
    const tl_status status = tl_inputs_check_output(self->written, each->outputs[VOLUME], &alone->error);
    if (status != TL_ERROR_INPUT) return status;
    return cli_refuse(alone, "%s would replace the volume of an earlier input", each->outputs[VOLUME]);
}

static cli_path explain_failure(const item *each)
{
    cli_path line;
    const bool is_named = strncmp(each->error.message, each->input, strlen(each->input)) == 0;
    snprintf(line.text, sizeof line.text, "%.2000s%s%s", is_named ? "" : each->input, is_named ? "" : ": ",
             each->error.message);
    return line;
}

static void run_item(const batch *self, item *each, reconstruction *reconstruct)
{
    cli_run alone = *self->run;
    alone.subject = alone.operand = each->input;
    alone.more_operands = NULL;
    alone.output = each->outputs[VOLUME];
    alone.argv = (const char **)each->words + 1;
    alone.job = NULL;
    each->status = spare_earlier_outputs(self, each, &alone);
    if (each->status == TL_OK) each->status = make_job(&alone, each);
    if (each->status == TL_OK && self->resume)
        each->status = tl_job_set(alone.job, "--resume", NULL, &alone.error);
    if (each->status == TL_OK) each->status = reconstruct(&alone, &each->summary);
    cli_end_stage(&alone);
    cli_print_warnings(&alone);
    tl_job_free(alone.job);
    each->error = alone.error;
    each->outcome = each->status == TL_OK ? DONE : each->status == TL_CANCELLED ? UNFINISHED : FAILED;
    if (each->outcome == FAILED) cli_print(stderr, "tomolith: %s", explain_failure(each).text);
}

static tl_status run_items(const batch *self, reconstruction *reconstruct)
{
    cli_run *run = self->run;
    for (int i = 0; i < self->count; i++) {
        item *each = &self->items[i];
        if (!cli_may_go_on()) return TL_CANCELLED;
        if (i > 0) TRY(tl_inputs_add_file(self->written, each[-1].outputs[VOLUME], &run->error));
        if (each->outcome != KEPT) {
            if (cli_wants_summary(run))
                cli_row(stderr, "Input", "%s, %d of %d", each->input, i + 1, self->count);
            run_item(self, each, reconstruct);
            if (cli_wants_summary(run)) fputc('\n', stderr);
        }
        if (each->status == TL_CANCELLED) return TL_CANCELLED;
    }
    return TL_OK;
}

static void print_outcome(const item *each)
{
    static const char *const LABELS[OUTCOMES] = {"Unfinished", "Done", "Kept", "Failed"};
    if (each->outcome == FAILED)
        cli_row(stderr, LABELS[FAILED], "%s", explain_failure(each).text);
    else
        cli_row(stderr, LABELS[each->outcome], "%s: %s", each->input, each->outputs[VOLUME]);
}

static tl_status report(const batch *self)
{
    json_t *results = json_array();
    for (const item *each = self->items; each < self->items + self->count; each++) {
        if (cli_wants_summary(self->run)) print_outcome(each);
        json_array_append_new(
            results, json_pack("{s:o, s:o, s:s, s:o, s:O?}", "input", cli_string(each->input), "output",
                               cli_string(each->outputs[VOLUME]), "status", OUTCOME_KEYS[each->outcome],
                               "error", cli_string(each->outcome == FAILED ? each->error.message : NULL),
                               "report", each->summary));
    }
    return cli_print_json(self->run, json_pack("{s:o}", "results", results));
}

/* Bad input only if every failure was. */
static tl_status verdict(const batch *self)
{
    int failures = 0;
    tl_status status = TL_ERROR_INPUT;
    for (const item *each = self->items; each < self->items + self->count; each++) {
        if (each->outcome != FAILED) continue;
        failures++;
        if (each->status != TL_ERROR_INPUT) status = each->status;
    }
    return failures ? cli_fail(self->run, status, "%d of %d inputs failed", failures, self->count) : TL_OK;
}

static tl_status run_batch(batch *self, reconstruction *reconstruct)
{
    TRY(prepare(self));
    const tl_status status = run_items(self, reconstruct);
    TRY(report(self));
    return status == TL_OK ? verdict(self) : status;
}

tl_status reconstruct_batch(cli_run *run, reconstruction *reconstruct)
{
    if (run->mpi)
        return cli_refuse(run,
                          "ranks share the work of one INPUT, with an output that has no {name} or {folder}");
    batch self = {run, .count = 1};
    while (run->more_operands && run->more_operands[self.count - 1]) self.count++;
    self.items = calloc((size_t)self.count, sizeof *self.items);
    if (!self.items) return lack_memory(run);
    const tl_status status = run_batch(&self, reconstruct);
    for (item *each = self.items; each < self.items + self.count; each++) {
        for (char **word = each->words; *word; word++) free(*word);
        json_decref(each->summary);
    }
    free(self.items);
    tl_inputs_free(self.written);
    return status;
}

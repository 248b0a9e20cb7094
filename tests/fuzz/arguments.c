/* What is typed after the command: a flag's value, and names that stand for a series or a dataset. */
#include "harness.h"

#include "core/numbers.h"
#include "io/format.h"
#include "io/listing.h"
#include "support/text.h"
#include "support/values.h"

#include <math.h>
#include <unistd.h>

static void take_as_values(const char *text)
{
    static const char *const CHOICES[] = {"ramp", "hann", "shepp-logan", NULL};
    int choice = 0;
    int64_t one = 1, three[3], size = 1;
    double real = 0, reals[3];
    const cli_flag flags[] = {
        {.name = "flag", .choice = &choice, .choices = CHOICES},
        {.name = "flag", .integers = &one, .least = 1},
        {.name = "flag", .value = "X,Y,Z", .integers = three, .count = 3},
        {.name = "flag", .reals = &real},
        {.name = "flag", .value = "X,Y,Z", .reals = reals, .count = 3, .positive = true},
        {.name = "flag", .bytes = &size},
    };
    for (const cli_flag *flag = flags; flag < flags + TL_COUNT_OF(flags); flag++) {
        cli_run run = {0};
        const tl_status status = cli_store_value(&run, flag, text);
        fault = run.error;
        if (!accepted(status, "--flag")) continue;
        for (int i = 0; i < (flag->count ? flag->count : 1); i++) {
            REQUIRE(!flag->integers || flag->integers[i] >= flag->least);
            REQUIRE(!flag->reals || (isfinite(flag->reals[i]) && (!flag->positive || flag->reals[i] > 0)));
        }
        REQUIRE(size > 0);
    }
    tl_job *job = NULL;
    REQUIRE(tl_job_create(&job, NULL) == TL_OK);
    tl_option_info option;
    for (int32_t i = 0; tl_job_option(i, &option); i++) tl_job_set(job, option.name, text, NULL);
    const int64_t *range = tl_job_corrections(job)->crop_rows;
    if (accepted(tl_job_set(job, "--crop-rows", text, &fault), "--crop-rows"))
        REQUIRE(range[0] >= 0 && (range[1] == 0 || range[0] < range[1]));
    tl_job_free(job);
    cli_nearest(text, CHOICES);
    json_t *shown = cli_string(text);
    REQUIRE(shown);
    json_decref(shown);
}

/* `names` are those of the files in the folder, a line each. */
static void take_as_pattern(const char *pattern, char *names)
{
    enum { MOST_FILES = 4, LONGEST_NAME = 100 };
    const char *made[MOST_FILES];
    int count = 0;
    for (char *name = NULL; count < MOST_FILES && (name = strsep(&names, "\n"));)
        if (*name && strspn(name, ".") < strlen(name) && strlen(name) <= LONGEST_NAME) {
            put_file(name, (fuzz_bytes){(const uint8_t *)"0", 1});
            made[count++] = name;
        }
    tl_listing files;
    if (accepted(tl_list_files(pattern, 0, &files, &fault), ""))
        REQUIRE(files.count >= 1 && files.count <= count);
    tl_listing_free(&files);
    while (count > 0) unlink(made[--count]);
}

void fuzz_arguments(fuzz_bytes input)
{
    char *text = copy_as_text(take_part(&input)), *names = copy_as_text(input);
    take_as_values(text);
    const char *colon = tl_find_dataset_colon(text);
    REQUIRE(!colon || *colon == ':');
    if (*names && !strchr(text, '/') && !strchr(names, '/') && strcmp(text, "..") != 0)
        take_as_pattern(text, names);
    free(names);
    free(text);
}

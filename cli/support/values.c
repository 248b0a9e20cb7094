#include "support/values.h"

#include "support/text.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <strings.h>

tl_status cli_choose(cli_run *run, const char *subject, const char *text, const char *const *choices,
                     int *choice)
{
    cli_text list = {""};
    for (int i = 0; choices[i]; i++) {
        if (strcasecmp(text, choices[i]) == 0) {
            *choice = i;
            return TL_OK;
        }
        const char *separator = choices[i + 1] ? ", " : " or ";
        list = cli_format("%s%s%s", list.text, i ? separator : "", choices[i]);
    }
    return cli_refuse(run, "%s takes %s, not \"%s\"", subject, list.text, text);
}

/* These move `text` past the number. */
static bool read_integer(const char **text, int64_t least, int64_t *value)
{
    const char *start = *text;
    char *end = NULL;
    errno = 0;
    *value = strtoll(start, &end, 10);
    *text = end;
    return end != start && errno == 0 && *value >= least;
}

static bool read_real(const char **text, bool positive, double *value)
{
    const char *start = *text;
    char *end = NULL;
    *value = strtod(start, &end);
    *text = end;
    return end != start && fabs(*value) < TL_UNSET && (!positive || *value > 0);
}

static bool read_numbers(const cli_flag *flag, int count, const char *text)
{
    bool one_for_all = count == 3 && !strchr(text, ',');
    const char *at = text;
    for (int i = 0; i < count; i++) {
        if (one_for_all) at = text;
        if (!one_for_all && i > 0 && *at++ != ',') return false;
        if (flag->integers ? !read_integer(&at, flag->least, &flag->integers[i])
                           : !read_real(&at, flag->positive, &flag->reals[i]))
            return false;
    }
    return *at == '\0';
}

static tl_status store_numbers(cli_run *run, const cli_flag *flag, const char *text)
{
    int count = flag->count ? flag->count : 1;
    if (read_numbers(flag, count, text)) return TL_OK;
    const char *kind = flag->positive ? "positive" : "finite";
    if (flag->integers) kind = "whole";
    cli_text wanted =
        count == 1 ? cli_format("a %s number", kind) : cli_format("%s as %s numbers", flag->value, kind);
    if (flag->integers) wanted = cli_format("%s from %" PRId64 " up", wanted.text, flag->least);
    return cli_refuse(run, "--%s takes %s, not \"%s\"", flag->name, wanted.text, text);
}

/* A bare number is refused: it is megabytes to Slurm, and bytes to others. */
static bool read_size(const char *text, int64_t *bytes)
{
    static const char units[] = "KMGT";
    double number = 0;
    if (!read_real(&text, true, &number)) return false;
    text += strspn(text, " ");
    const char *unit = *text ? strchr(units, toupper((unsigned char)*text++)) : NULL;
    if (!unit || (*text && strcasecmp(text, "B") != 0 && strcasecmp(text, "iB") != 0)) return false;
    *bytes = (int64_t)fmin(ceil(ldexp(number, 10 * (int)(unit - units + 1))), 0x1p60);
    return true;
}

tl_status cli_store_value(cli_run *run, const cli_flag *flag, const char *text)
{
    if (flag->job) return tl_job_set(flag->job, cli_format("--%s", flag->name).text, text, &run->error);
    if (flag->set) {
        *flag->set = true;
        return TL_OK;
    }
    if (!text || !*text) return cli_refuse(run, "--%s needs a value", flag->name);
    if (flag->text) {
        *flag->text = text;
        return TL_OK;
    }
    if (flag->choice)
        return cli_choose(run, cli_format("--%s", flag->name).text, text, flag->choices, flag->choice);
    if (flag->bytes && read_size(text, flag->bytes)) return TL_OK;
    if (flag->bytes)
        return cli_refuse(run, "--%s takes a size with its unit, such as 512M or 1.5G, not \"%s\"",
                          flag->name, text);
    return store_numbers(run, flag, text);
}

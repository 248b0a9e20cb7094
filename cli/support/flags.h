/* A command's flags are one table, which gives both the parsing and --help. */
#pragma once

#include "support/run.h"

enum { CLI_MOST_FLAGS = 100 };

/* The first field that points somewhere decides what the flag takes. What is not given keeps its value. */
typedef struct cli_flag {
    const char *name;  /* without dashes */
    const char *value; /* its name in --help, such as "FILE" */
    const char *help;

    tl_job *job; /* whose option of this name it is */
    bool *set;
    const char **text;
    int *choice;       /* an index into `choices`, which ends with NULL */
    int64_t *integers; /* `count` of them between commas, each `least` or more */
    double *reals;     /* `count` of them between commas, finite, and above 0 if `positive` */
    int64_t *bytes;    /* a size such as 512M or 1.5G */

    const char *const *choices;
    int64_t least;
    int count; /* 0 means 1. Where it is 3, one number may stand for all */
    bool positive;
    char letter;
} cli_flag;

/* In the order of tl_type. */
const char *const *cli_type_names(void);

/* Flags that several commands take. Their values go into the cli_run. */
enum {
    CLI_OUTPUT = 1 << 0, /* -o, which is then required, and --force */
    CLI_RAW = 1 << 1,
    CLI_DEVICE = 1 << 2,
    CLI_THREADS = 1 << 3,
    CLI_JSON = 1 << 4,
    CLI_QUIET = 1 << 5,
    CLI_MEMORY = 1 << 6
};

typedef struct cli_usage {
    const char *operand; /* such as "INPUT"; or NULL if the command takes none */
    bool operand_is_optional, many_operands;
    const char *details; /* a paragraph for --help; or NULL */
    const char *example;
    const cli_flag *flags;
    size_t flag_count;
    unsigned shared;
    tl_job *job;               /* whose options are flags too; or NULL */
    const char *group;         /* of those options; or NULL for all */
    const char *without_group; /* or NULL */
} cli_usage;

/* For --help, this prints the help and ends the process. */
tl_status cli_parse(cli_run *run, const cli_usage *usage);

/* In the table's order, from a `place` of 0, and then NULL. `value` is the last text given, or NULL. */
const cli_flag *cli_next_given_flag(const cli_run *run, size_t *place, const char **value);

void cli_free_arguments(struct cli_arguments *arguments);

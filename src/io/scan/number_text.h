/* Numbers in text, as people and their spreadsheets save them. */
#pragma once

#include "core/status.h"

/* Spreadsheets put quotes around cells, and Python puts brackets around lists. */
#define TL_GAPS " \t;\"[]"
#define TL_SEPARATORS TL_GAPS ","

const char *tl_next_line(const char *line);
int tl_line_number(const char *text, const char *at);

/* As tl_word_is_among, for a short word within a line. */
bool tl_is_among(const char *word, size_t length, const char *words);

void tl_unify_line_ends(char *text);

/* Where the line's comment starts, or else where it ends. A spreadsheet's #N/A is a cell, and no comment. */
size_t tl_comment_offset(const char *line);

/* Reads a number, which may have a degree sign, and returns its end. */
const char *tl_read_word(const char *word, double *number);

typedef struct tl_word_counts {
    int64_t all, numbers;
    int64_t missing; /* such as n/a */
} tl_word_counts;

/* A word that starts with a number and a decimal comma counts once. */
tl_word_counts tl_count_line_words(const char *line, size_t length);

/* Leaves only the lines of numbers, each ended by \n and under its old number. */
void tl_blank_out_prose(char *text);

/* How the commas are used. A tight one has a digit on each side, so it may be a decimal mark. */
typedef struct tl_comma_use {
    const char *first_tight;
    int64_t fields, tight, loose;
    bool chained;     /* a field has several commas within it, as in 0,1,2 */
    bool indexed;     /* the numbers before them go up by one */
    bool equal_tails; /* the numbers after them are all the same */
} tl_comma_use;

tl_comma_use tl_classify_commas(const char *text);
void tl_commas_to_points(char *text);

/* Whether `number` is like 1,234. */
bool tl_may_mark_thousands(const char *number, const char *comma);

/* Turns the commas of "1,5","2,5" into points. */
tl_status tl_settle_quoted_commas(const char *path, char *text, tl_error *error);

/* Whether `text` is one finite number, with a decimal point or comma, and nothing else but white space. */
bool tl_parse_decimal(const char *text, double *number);

int64_t tl_count_words(const char *text);

/* Appends the numbers of one line of `text`. `wanted` ends the sentence "is not". */
tl_status tl_parse_line(const char *path, const char *text, const char *line, const char *wanted, bool finite,
                        double *numbers, int64_t *count, tl_error *error);

#include "io/scan/titles.h"

#include "core/numbers.h"
#include "io/text.h"

#include <stdio.h>

static bool is_in_word(char c)
{
    return tl_is_digit(c) || (tl_lower(c) >= 'a' && tl_lower(c) <= 'z') || c & 0x80;
}

static double angle_unit_of(const char *word)
{
    if (tl_word_is_among(word, "deg degree degrees \u00B0")) return 1;
    if (tl_word_is_among(word, "rad radian radians")) return tl_degrees(1);
    return tl_same_word(word, "mrad") ? tl_degrees(1e-3) : 0;
}

static double unit_of(const char *word)
{
    return tl_word_is_among(word, "px pixel pixels voxel voxels")
               ? 1
               : angle_unit_of(word) + tl_unit_in_millimetres(word);
}

tl_title tl_read_title(const char *text, size_t length)
{
    tl_title title = {0};
    for (size_t at = 0, used = 0; at < length; at++) {
        char word[sizeof title.name] = "";
        for (size_t i = 0; at < length && is_in_word(text[at]); at++)
            if (i + 1 < sizeof word) word[i++] = (char)tl_lower(text[at]);
        if (!*word || strcmp(word, "in") == 0) continue;
        const bool is_indexed = at + 1 < length && tl_is_digit(text[at + 1]); /* as m is in m_01 */
        const double unit = is_indexed ? 0 : unit_of(word);
        title.is_angular = title.is_angular || (unit > 0 && angle_unit_of(word) > 0);
        title.is_length = title.is_length || (unit > 0 && tl_unit_in_millimetres(word) > 0);
        if (unit > 0)
            title.unit = unit;
        else
            snprintf(title.name + used, sizeof title.name - used, "%s", word);
        used = strlen(title.name);
    }
    return title;
}

/* Its columns stand between bars, each with all its names. A minus turns the column's sign. */
typedef struct form {
    const char *columns;
    unsigned kinds;
    enum {
        ALONE,     /* another title may be of one more such column */
        AMONG_ANY, /* other columns are left out */
        WITH_ZEROS /* likewise; or if there are none, a column that is missing is 0 */
    } company;
} form;

#define TURN(a)                                                                                              \
    "r" a " rot" a " rotate" a " rotation" a " angle" a " theta" a " " a "rot " a "rotation " a "angle"
#define PLACE(a) a " p" a " pos" a " position" a " " a "pos " a "position " a "coord " a "coordinate " a "m"
#define SHIFT(a)                                                                                             \
    "t" a " d" a " trans" a " translate" a " translation" a " shift" a " " a "shift " a                      \
    "translation " PLACE(a)
#define COLUMN_AND_ROW "column col columnshift u du " SHIFT("x") "|row rowshift v dv " SHIFT("y")
#define ENTRY(i, j) "m" i j " a" i j " p" i j " r" i j " t" i j
#define ROW(i, a, b, c, d, shift) ENTRY(i, a) "|" ENTRY(i, b) "|" ENTRY(i, c) "|" ENTRY(i, d) " t" i " " shift
#define ROWS(a, b, c, d)                                                                                     \
    ROW(a, a, b, c, d, "tx x") "|" ROW(b, a, b, c, d, "ty y") "|" ROW(c, a, b, c, d, "tz z")

enum {
    ANGLES = 1 << TL_TABLE_ANGLES,
    POSES = 1 << TL_TABLE_POSES,
    MATRIX = 1 << TL_TABLE_MATRIX,
    POINTS = 1 << TL_TABLE_POINTS,
    SHIFTS = 1 << TL_TABLE_SHIFTS
};

static const form FORMS[] = {
    {"angle angles theta thetas rotationangle projectionangle", ANGLES, AMONG_ANY},
    {"rotation rot omega phi tilt tiltangle winkel", ANGLES, AMONG_ANY},
    {ROWS("0", "1", "2", "3"), POSES | MATRIX | POINTS, AMONG_ANY},
    {ROWS("1", "2", "3", "4"), POSES | MATRIX | POINTS, AMONG_ANY},
    {TURN("x") "|" TURN("y") "|" TURN("z") "|" SHIFT("x") "|" SHIFT("y") "|" SHIFT("z"), POSES, WITH_ZEROS},
    {"x|y|z|1 offset", POINTS, ALONE}, /* the rows of a map */
    {PLACE("x") " l|" PLACE("y") " p|" PLACE("z") " s", POINTS, AMONG_ANY},
    {"-r|-a|s", POINTS, AMONG_ANY},       /* 3D Slicer's RAS */
    {"axis2|axis1|axis0", POINTS, ALONE}, /* napari's */
    {"x column col i|y row j|slice frame plane k", POINTS, AMONG_ANY},
    {"axis1|axis0", POINTS, ALONE},
    {PLACE("x") " column col|" PLACE("y") " row", POINTS, ALONE},
    {"x weight weights", POINTS, ALONE},
    {COLUMN_AND_ROW "|turn roll rotation rot", SHIFTS, WITH_ZEROS},
    {COLUMN_AND_ROW, SHIFTS, AMONG_ANY},
};

static bool only_counts_rows(const tl_title *title)
{
    return !*title->name ||
           tl_word_is_among(
               title->name,
               "index idx id n no nr number name label point pose view image projection unnamed0");
}

static bool has_name(const char *column, const char *name)
{
    const size_t length = strlen(name);
    for (column += *column == '-'; *column && *column != '|'; column += *column == ' ') {
        const size_t own = strcspn(column, " |");
        if (own == length && strncmp(column, name, length) == 0) return true;
        column += own;
    }
    return false;
}

static tl_column_choice match(const form *shape, const tl_title *titles, int count)
{
    tl_column_choice choice = {.all_known = true};
    bool taken[TL_MAX_TITLES] = {false};
    for (const char *column = shape->columns; *column; choice.count++) {
        int *source = &choice.source[choice.count];
        *source = -1;
        for (int i = 0; i < count; i++) {
            if (!has_name(column, titles[i].name)) continue;
            if (*source >= 0) {
                choice.faulty = i;
                choice.fault = "names a column that the table has already";
            }
            *source = i;
            taken[i] = true;
        }
        choice.factor[choice.count] = *column == '-' ? -1 : 1;
        column += strcspn(column, "|");
        column += *column == '|';
    }
    for (int i = 0; i < count; i++)
        choice.all_known = choice.all_known && (taken[i] || only_counts_rows(&titles[i]));
    return choice;
}

static int count_found(const tl_column_choice *choice)
{
    int found = 0;
    for (int i = 0; i < choice->count; i++) found += choice->source[i] >= 0;
    return found;
}

/* Where no form fits, the columns are taken in their order, unless a title speaks against that. */
static tl_column_choice in_order(tl_table_kind kind, const tl_title *titles, int count)
{
    if (kind == TL_TABLE_ANGLES && count == 1 && tl_word_is_among(titles->name, "index idx id"))
        return (tl_column_choice){.fault = "is of the only column, which must hold the angles"};
    for (int i = 0; i < count && kind == TL_TABLE_POSES; i++)
        if (tl_word_is_among(titles[i].name, "yaw pitch roll qw qx"))
            return (tl_column_choice){
                .faulty = i,
                .fault = "does not say which axis it turns about, or in what order; use rx, ry and rz"};
    for (const form *shape = FORMS; shape < FORMS + TL_COUNT_OF(FORMS); shape++) {
        if (!(shape->kinds & 1U << kind) || *shape->columns == '-') continue; /* "a" alone is no RAS */
        const tl_column_choice choice = match(shape, titles, count);
        for (int i = 0; i < choice.count && choice.count == count; i++)
            if (choice.source[i] >= 0 && choice.source[i] != i)
                return (tl_column_choice){
                    .faulty = choice.source[i],
                    .fault = "is out of its usual place, and not all the other titles are known"};
    }
    /* Their units still count, and a unit of angle alone names a column of angles. */
    tl_column_choice choice = {0};
    for (int i = 0; i < count && kind == TL_TABLE_ANGLES; i++)
        if (titles[i].unit > 0 && (count == 1 || !*titles[i].name) && titles[i].is_angular &&
            choice.count++ == 0)
            choice.source[0] = i;
    if (kind == TL_TABLE_ANGLES)
        return (tl_column_choice){.count = choice.count == 1, .source = {choice.source[0]}, .factor = {1}};
    for (int i = 0; i < count && count <= TL_MAX_WANTED_COLUMNS; i++) {
        choice.source[i] = i;
        choice.factor[i] = 1;
        if (*titles[i].name && titles[i].unit > 0 && titles[i].unit != 1) choice.count = count;
    }
    return choice;
}

tl_column_choice tl_choose_columns(tl_table_kind kind, const tl_title *titles, int count)
{
    for (int i = 0; i < count && kind == TL_TABLE_SHIFTS; i++)
        if (titles[i].is_length)
            return (tl_column_choice){.faulty = i, .fault = "states a length, but shifts are in pixels"};
    for (const form *shape = FORMS; shape < FORMS + TL_COUNT_OF(FORMS); shape++) {
        if (!(shape->kinds & 1U << kind)) continue;
        const tl_column_choice choice = match(shape, titles, count);
        const int found = count_found(&choice);
        if (found == choice.count ? shape->company != ALONE || choice.all_known
                                  : found > 0 && shape->company == WITH_ZEROS && choice.all_known)
            return choice;
    }
    return in_order(kind, titles, count);
}

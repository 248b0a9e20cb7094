/* What one run leaves for the next. */
#include "harness.h"

#include "backend/tuning_cache.h"
#include "job/journal.h"

static void use_journal(tl_journal *journal)
{
    const tl_journal_header *header = &journal->header;
    REQUIRE(header->cut.slices >= 1 && header->cut.slices <= journal->size[2] && header->cut.batch >= 1);
    REQUIRE(!journal->recipe || (int64_t)strlen(journal->recipe) <= header->recipe_bytes);
    int64_t repaired = 0, outliers = 0;
    for (int64_t slice = 0; slice < journal->size[2]; slice++) {
        repaired += journal->records[slice].repaired_pixels;
        outliers += journal->records[slice].outliers;
    }
    REQUIRE(repaired >= 0 && outliers >= 0);
    tl_array planes[3] = {0};
    accepted(tl_journal_load_planes(journal, planes, &fault), journal->output);
    free(planes[0].data);
}

void fuzz_journal(fuzz_bytes input)
{
    char here[] = ".";
    const tl_draft draft = {.output = "a.npy", .folder = here};
    const tl_grid grid = {{2, 2, 1 + take_byte(&input) % 4}, {1, 1, 1}, {0, 0, 0}};
    put_file("journal", input);
    tl_journal journal = {0};
    bool found = false;
    REQUIRE(tl_journal_open(&journal, &draft, &grid, &fault) == TL_OK);
    if (accepted(tl_journal_load(&journal, &found, &fault), draft.output) && found &&
        accepted(tl_journal_load_records(&journal, &fault), draft.output))
        use_journal(&journal);
    tl_journal_free(&journal);
}

/* The key, and then the file. */
void fuzz_tuning_cache(fuzz_bytes input)
{
    static const char *const NAMES[] = {"linear", "tiles"};
    char *key = copy_as_text(take_part(&input));
    put_file("cache", input);
    int choice = -1;
    REQUIRE(accepted(tl_look_up_tuning("cache", key, NAMES, TL_COUNT_OF(NAMES), &choice, &fault), "cache"));
    REQUIRE(choice == -1 ||
            (choice < (int)TL_COUNT_OF(NAMES) && memmem(input.data, input.size, key, strlen(key))));
    free(key);
}

/* A long object looks much the same at any shift, so what is compared is its change from slice to slice. */
#include "estimate/stitch/stack.h"

enum { MOST_ACROSS = 32, MOST_ALONG = 256, NARROWEST_BLOCK = 4, FEWEST_LAYERS = 4 };

tl_status tl_read_profile(tl_piece *pieces, int64_t count, int64_t index, tl_progress_span progress,
                          tl_block_means *profile, tl_error *error)
{
    int64_t least[3] = {INT64_MAX, INT64_MAX, INT64_MAX}, longest = 1;
    for (const tl_piece *piece = pieces; piece < pieces + count; piece++) {
        for (int i = 0; i < 3; i++) least[i] = tl_min(least[i], piece->reader.info.shape[i]);
        longest = tl_max(longest, piece->reader.info.shape[0]);
    }
    int64_t block[3] = {tl_min(tl_ceil_div(longest, MOST_ALONG), least[0])};
    tl_region region = tl_whole_region(pieces[index].reader.info.shape);
    for (int i = 1; i < 3; i++) {
        /* A block is wide enough to hide a stage's sideways error. */
        block[i] = tl_min(tl_max(tl_ceil_div(least[i], MOST_ACROSS), NARROWEST_BLOCK), least[i]);
        region.start[i] = (region.shape[i] - least[i]) / 2;
        region.shape[i] = least[i];
    }
    return tl_survey_piece(&pieces[index], region, block, progress, profile, error);
}

/* The correlation, less what chance would give to so few blocks. */
static double score_of(const tl_array *first, const tl_array *second, int64_t shift)
{
    const double chance = 6;
    const int64_t area = first->strides[0], from = tl_max(shift, 0),
                  end = tl_min(first->shape[0], shift + second->shape[0]),
                  shorter = tl_min(first->shape[0], second->shape[0]);
    /* What the scanner adds, such as rings, matches where one lies on the other. */
    if (end - from < FEWEST_LAYERS || end - from > shorter - tl_max(shorter / 10, 1)) return -INFINITY;
    const float *a = (const float *)first->data + from * area,
                *b = (const float *)second->data + (from - shift) * area;
    double aa = 0, bb = 0, ab = 0, count = 0;
    for (int64_t i = 0; i < (end - from - 2) * area; i++) {
        const double of_a = a[i + 2 * area] - a[i], of_b = b[i + 2 * area] - b[i];
        if (isnan(of_a + of_b)) continue;
        aa += of_a * of_a;
        bb += of_b * of_b;
        ab += of_a * of_b;
        count++;
    }
    return aa > 0 && bb > 0 ? ab / sqrt(aa * bb) - chance / sqrt(count) : -INFINITY;
}

int tl_find_stackings(const tl_block_means *first, const tl_block_means *second,
                      int64_t shifts[TL_MOST_STACKINGS])
{
    double scores[TL_MOST_STACKINGS], before = -INFINITY, here = -INFINITY;
    int count = 0;
    for (int64_t shift = -second->means.shape[0]; shift < first->means.shape[0]; shift++) {
        const double after = score_of(&first->means, &second->means, shift + 1);
        if (here > 0 && here > before && here >= after) {
            int place = count;
            count += count < TL_MOST_STACKINGS;
            for (; place > 0 && scores[place - 1] < here; place--)
                if (place < count) scores[place] = scores[place - 1], shifts[place] = shifts[place - 1];
            if (place < count) scores[place] = here, shifts[place] = shift;
        }
        before = here;
        here = after;
    }
    while (count > 1 && scores[count - 1] < scores[0] / 2) count--;
    return count;
}

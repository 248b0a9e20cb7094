/* Previews, decoded by libpng. */
#include "support/scratch.h"

#ifdef TL_HAVE_PNG

#include <math.h>
#include <png.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* Where the first slice starts, and the gap to the next. */
enum { LEFT = 16, TOP = 38, GAP = 16 };

static png_image image;
static uint8_t pixels[2048 * 1024];

static void draw(const tl_array *volume, tl_preview_options options)
{
    options.overwrite = true;
    ASSERT_OK(tl_write_preview("a.png", volume, &options, &test_error));
    image = (png_image){.version = PNG_IMAGE_VERSION};
    assert_true(png_image_begin_read_from_file(&image, "a.png"));
    assert_true(image.format == PNG_FORMAT_GRAY && (size_t)image.width * image.height <= sizeof pixels);
    assert_true(png_image_finish_read(&image, NULL, pixels, 0, NULL));
}

static int grey(size_t x, size_t y) { return pixels[(TOP + y) * image.width + LEFT + x]; }

static void slices_have_true_proportions_with_y_and_z_up(void **state)
{
    (void)state;
    float values[2][4][4] = {0};
    values[1][3][0] = 1;    /* in the xy slice: left and top */
    values[0][2][3] = 0.2F; /* in the xz slice: right and bottom */
    values[0][0][2] = 0.6F; /* in the yz slice: left and bottom */
    tl_array volume = tl_host_array(values, TL_FLOAT32, 2, 4, 4);
    tl_preview_options options = tl_preview_defaults();
    options.grid = &(tl_grid){{4, 4, 2}, {1, 0.5, 1.5}, {0, 0, 0}};
    draw(&volume, options);
    assert_true(grey(0, 0) == 255 && grey(159, 79) == 255 && grey(160, 79) == 0 && grey(159, 80) == 0);
    assert_true(grey(640 + GAP + 480, 240) == 51 && grey(640 + GAP + 639, 479) == 51 &&
                grey(640 + GAP + 480, 239) == 0);
    assert_true(grey(1280 + 2 * GAP + 79, 479) == 153 && grey(1280 + 2 * GAP + 80, 479) == 0);
    options.through[2] = 0;
    options.window[0] = -1;
    options.window[1] = 0.2;
    draw(&volume, options);
    assert_true(grey(639, 80) == 255 && grey(0, 0) == 213);
}

static void the_window_ignores_outliers_and_nan_is_hatched(void **state)
{
    (void)state;
    float *values = new_floats(6400);
    for (int i = 0; i < 6400; i++) values[i] = (float)(i % 80);
    values[0] = NAN;
    values[100] = 1e30F;
    values[200] = -INFINITY;
    tl_array volume = tl_host_array(values, TL_FLOAT32, 1, 80, 80);
    draw(&volume, tl_preview_defaults());
    assert_int_equal(image.width, 640 + 2 * LEFT);
    assert_true(grey(0, 0) == 0 && grey(320, 0) == 129 && grey(639, 0) == 255);
    assert_int_equal(abs(grey(0, 639) - grey(3, 639)), 255);
    free(values);
}

static void tiny_thin_and_huge_volumes_give_a_picture(void **state)
{
    (void)state;
    static const int64_t SHAPES[][3] = {
        {1, 1, 1}, {9, 1, 1}, {1, 1, 900}, {2, 3000, 3000}, {30000, 20000, 20000}};
    float value = 3;
    for (size_t i = 0; i < TL_COUNT_OF(SHAPES); i++) {
        tl_array volume = {&value, TL_FLOAT32, TL_HOST, 3, {SHAPES[i][0], SHAPES[i][1], SHAPES[i][2]}, {0}};
        tl_preview_options options = tl_preview_defaults();
        options.window[0] = 0;
        draw(&volume, options);
        assert_int_equal(grey(5, 5), 255);
    }
}

static void only_the_three_slices_are_touched(void **state)
{
    (void)state;
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    char *pages = mmap(NULL, 27 * page, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (size_t i = 0; i < 27; i++)
        if (i / 9 != 1 && i / 3 % 3 != 1 && i % 3 != 1)
            assert_int_equal(mprotect(pages + i * page, page, PROT_NONE), 0);
    int64_t step = (int64_t)page;
    draw(&(tl_array){pages, TL_UINT8, TL_HOST, 3, {3, 3, 3}, {9 * step, 3 * step, step}},
         tl_preview_defaults());
    assert_int_equal(grey(0, 0), 0);
    munmap(pages, 27 * page);
}

static void bad_arguments_are_refused(void **state)
{
    (void)state;
    tl_array volume = tl_host_array(ramp(2, 2, 2), TL_UINT16, 2, 2, 2);
    tl_preview_options options = tl_preview_defaults();
    ASSERT_FAILS(tl_write_preview("a.jpg", &volume, NULL, &test_error), TL_ERROR_INPUT, "end in .png");
    options.window[0] = NAN;
    ASSERT_FAILS(tl_write_preview("a.png", &volume, &options, &test_error), TL_ERROR_INPUT, "window");
    options.through[1] = 2;
    ASSERT_FAILS(tl_write_preview("a.png", &volume, &options, &test_error), TL_ERROR_INPUT,
                 "no slice at y = 2");
    write_text("a.png", "old");
    ASSERT_FAILS(tl_write_preview("a.png", &volume, NULL, &test_error), TL_ERROR_INPUT, "already exists");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(slices_have_true_proportions_with_y_and_z_up),
        SCRATCH_TEST(the_window_ignores_outliers_and_nan_is_hatched),
        SCRATCH_TEST(tiny_thin_and_huge_volumes_give_a_picture),
        SCRATCH_TEST(only_the_three_slices_are_touched),
        SCRATCH_TEST(bad_arguments_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#else

static void the_format_is_refused_without_its_library(void **state)
{
    (void)state;
    tl_array volume = tl_host_array(ramp(2, 2, 2), TL_UINT16, 2, 2, 2);
    ASSERT_FAILS(tl_write_preview("a.png", &volume, NULL, &test_error), TL_ERROR_INPUT,
                 "without PNG support");
}

int main(void)
{
    const struct CMUnitTest tests[] = {SCRATCH_TEST(the_format_is_refused_without_its_library)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#endif

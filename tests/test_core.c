/* The thread pool, conversions between types, and structs that carry their size. */
#include "core/array.h"
#include "support/testing.h"

#include <math.h>
#include <sys/wait.h>
#include <unistd.h>

enum { TASKS = 1000 };

static void count_visit(void *visits, int64_t index, int worker)
{
    ((int *)visits)[index] += worker < 4 ? 1 : 100;
}

static bool runs_each_task_once(tl_pool *pool)
{
    int visits[TASKS] = {0};
    for (int64_t count = 1; count <= TASKS; count++) tl_pool_run(pool, count, count_visit, visits);
    for (int i = 0; i < TASKS; i++)
        if (visits[i] != TASKS - i) return false;
    return true;
}

static void the_pool_works_before_and_after_a_fork(void **state)
{
    (void)state;
    tl_pool *pool = NULL;
    ASSERT_OK(tl_pool_create(4, &pool, &test_error));
    assert_true(runs_each_task_once(pool));
    pid_t child = fork();
    if (child == 0) {
        alarm(60);
        bool worked = runs_each_task_once(pool);
        tl_pool_free(pool);
        _exit(!worked);
    }
    int status = -1;
    waitpid(child, &status, 0);
    assert_int_equal(status, 0);
    assert_true(runs_each_task_once(pool));
    tl_pool_free(pool);
}

static void integers_round_and_saturate(void **state)
{
    (void)state;
    float values[] = {-1e30F, -1.6F, 2.5F, 3.5F, 1e30F, NAN};
    int8_t bytes[6];
    uint64_t words[6];
    tl_array from = tl_host_array(values, TL_FLOAT32, 1, 1, 6),
             to_bytes = tl_host_array(bytes, TL_INT8, 1, 1, 6),
             to_words = tl_host_array(words, TL_UINT64, 1, 1, 6);
    tl_array_copy(NULL, &to_bytes, &from);
    tl_array_copy(NULL, &to_words, &from);
    assert_memory_equal(bytes, ((int8_t[]){-128, -2, 2, 4, 127, 0}), sizeof bytes);
    assert_true(words[0] == 0 && words[4] > UINT64_MAX - 4096);
}

static void a_struct_from_other_headers_is_refused(void **state)
{
    (void)state;
    tl_context_options options = {offsetof(tl_context_options, threads), "reference", 1, 0};
    tl_context *context = NULL;
    ASSERT_FAILS(tl_context_create(&options, &context, &test_error), TL_ERROR_INPUT, "own headers");
    options.size = sizeof options + 8;
    ASSERT_FAILS(tl_context_create(&options, &context, &test_error), TL_ERROR_INPUT, "own headers");
    options.size = sizeof options;
    ASSERT_OK(tl_context_create(&options, &context, &test_error));
    tl_device_info info = {.size = offsetof(tl_device_info, memory), .memory = -7};
    tl_context_describe(context, &info);
    assert_int_equal(info.memory, -7);
    tl_context_free(context);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_pool_works_before_and_after_a_fork),
        cmocka_unit_test(integers_round_and_saturate),
        cmocka_unit_test(a_struct_from_other_headers_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

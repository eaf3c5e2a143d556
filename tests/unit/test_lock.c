/* The recorder's lock excludes others while its favourite thread takes the shortcut, and afterwards. */
#include <pthread.h>

#include "recorder/lock.h"
#include "tests/unit/unit.h"

enum { VISITS = 200 };

static volatile int64_t counter;
static _Atomic bool is_over;

static void count_slowly(void)
{
    int64_t before = counter;
    for (volatile int i = 0; i < 50; i++)
        continue;
    counter = before + 1;
}

static void *visit(void *visits)
{
    for (int i = 0; i < 2 * VISITS; i++) {
        if (i >= VISITS)
            lock_take();
        else if (!lock_borrow(60000))
            continue;
        count_slowly();
        lock_release();
        ++*(int *)visits;
    }
    is_over = true;
    return NULL;
}

static void *borrow_briefly(void *got)
{
    if ((*(bool *)got = lock_borrow(1)))
        lock_release();
    return NULL;
}

static bool can_be_borrowed(void)
{
    pthread_t other;
    bool got;
    assert_int_equal(pthread_create(&other, NULL, borrow_briefly, &got), 0);
    pthread_join(other, NULL);
    return got;
}

TEST(no_count_is_lost)
{
    is_favourite_thread = true;
    lock_allow_shortcut();
    lock_take();
    assert_false(can_be_borrowed());
    lock_release();
    assert_true(can_be_borrowed());

    pthread_t other;
    int visits = 0;
    int64_t own = 0;
    assert_int_equal(pthread_create(&other, NULL, visit, &visits), 0);
    for (; !is_over; own++) {
        lock_take();
        count_slowly();
        lock_release();
    }
    pthread_join(other, NULL);
    assert_int_equal(visits, 2 * VISITS);
    assert_int_equal(counter, own + visits);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(no_count_is_lost)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Runs every libcheck suite. CK_RUN_SUITE=name picks one. */
#include "testing/suite.h"

static SRunner *runner;

void suite_register(const char *name, const TTest *const *tests, int count)
{
    Suite *suite = suite_create(name);
    TCase *group = tcase_create(name);
    tcase_set_timeout(group, 0); /* no test depends on a time */
    for (int i = 0; i < count; i++) tcase_add_test(group, tests[i]);
    suite_add_tcase(suite, group);
    if (!runner) runner = srunner_create(NULL);
    srunner_add_suite(runner, suite);
}

int main(void)
{
    srunner_run_all(runner, CK_ENV);
    bool passed = srunner_ntests_failed(runner) == 0 && srunner_ntests_run(runner) > 0;
    srunner_free(runner);
    return passed ? 0 : 1;
}

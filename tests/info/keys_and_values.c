// Info objects keep their keys in order, cut values to the room given, and work while MPI is not running.
// ranks: 1
#include "check.h"

static void order_and_copies(void) {
    MPI_Info info, copy;
    char key[MPI_MAX_INFO_KEY];
    int count;
    MPI_Info_create(&info);
    MPI_Info_set(info, "b", "1"), MPI_Info_set(info, "a", "2"), MPI_Info_set(info, "A", ""), MPI_Info_set(info, "b", "3");
    MPI_Info_dup(info, &copy);
    MPI_Info_delete(info, "b");
    CHECK(info_has(info, "b", NULL) && info_has(info, "a", "2") && info_has(info, "A", "") && info_has(copy, "b", "3"));
    CHECK(!MPI_Info_get_nkeys(copy, &count) && count == 3);
    for (int n = 0; n < 3; n++) CHECK(!MPI_Info_get_nthkey(copy, n, key) && key[0] == "baA"[n] && !key[1]);
    MPI_Info_free(&info), MPI_Info_free(&copy);
    CHECK(info == MPI_INFO_NULL);
}

static void short_buffers(void) {
    MPI_Info info;
    char value[8] = "-------";
    int len = 0, flag;
    MPI_Info_create(&info);
    MPI_Info_set(info, "key", "hello");
    CHECK(!MPI_Info_get_string(info, "key", &len, NULL, &flag) && flag && len == 6);
    len = 3;
    CHECK(!MPI_Info_get_string(info, "key", &len, value, &flag) && len == 6 && !memcmp(value, "he\0-", 4));
    CHECK(!MPI_Info_get_string(info, "absent", &len, value, &flag) && !flag && len == 6 && !strcmp(value, "he"));
    CHECK(!MPI_Info_get(info, "key", 4, value, &flag) && flag && !memcmp(value, "hell\0-", 6));
    CHECK(!MPI_Info_get_valuelen(info, "key", &len, &flag) && flag && len == 5);
    CHECK(!MPI_Info_get_valuelen(info, "absent", &len, &flag) && !flag && len == 5);
    MPI_Info_free(&info);
}

static void many_keys(void) {
    enum { KEYS = 30000 };
    MPI_Info info, copy;
    char key[MPI_MAX_INFO_KEY], twin[MPI_MAX_INFO_KEY];
    int count;
    MPI_Info_create(&info);
    for (int n = 0; n < 2 * KEYS; n++) sprintf(key, "%d", n % KEYS), MPI_Info_set(info, key, n < KEYS ? "old" : key);
    for (int n = 0; n < KEYS; n += 3) sprintf(key, "%d", n), MPI_Info_delete(info, key);
    MPI_Info_dup(info, &copy);
    for (int n = 0; n < KEYS; n++) {
        sprintf(key, "%d", n);
        CHECK(info_has(info, key, n % 3 ? key : NULL) && info_has(copy, key, n % 3 ? key : NULL));
    }
    CHECK(!MPI_Info_get_nkeys(info, &count) && count == KEYS / 3 * 2);
    while (count--) {
        CHECK(!MPI_Info_get_nthkey(info, count, key) && !MPI_Info_get_nthkey(copy, count, twin) && !strcmp(key, twin));
        CHECK(!MPI_Info_delete(info, key) && info_has(info, key, NULL));
    }
    MPI_Info_free(&info), MPI_Info_free(&copy);
}

static void refusals(void) {
    static char text[MPI_MAX_INFO_VAL + 2];
    MPI_Info info, environment = MPI_INFO_ENV;
    int number = -1;
    MPI_Info_create(&info);
    memset(text, 'x', MPI_MAX_INFO_KEY - 1);
    CHECK(!MPI_Info_set(info, text, "longest key") && info_has(info, text, "longest key"));
    memset(text, 'x', MPI_MAX_INFO_VAL + 1);
    CHECK(!MPI_Info_set(info, "longest value", text + 1) && info_has(info, "longest value", text + 1));
    CHECK_FAILS(MPI_ERR_INFO_VALUE, MPI_Info_set(info, "key", text));
    CHECK_FAILS(MPI_ERR_INFO_KEY, MPI_Info_set(info, text, "value"));
    CHECK_FAILS(MPI_ERR_INFO_KEY, MPI_Info_set(info, "", "value"));
    CHECK_FAILS(MPI_ERR_INFO_NOKEY, MPI_Info_delete(info, "absent"));
    CHECK_FAILS(MPI_ERR_ARG, MPI_Info_set(info, "key", NULL));
    CHECK_FAILS(MPI_ERR_ARG, MPI_Info_get_nthkey(info, 2, text));
    CHECK_FAILS(MPI_ERR_ARG, MPI_Info_get_nthkey(info, -1, text));
    CHECK_FAILS(MPI_ERR_ARG, MPI_Info_get_string(info, "key", &number, text, &number));
    CHECK_FAILS(MPI_ERR_INFO, MPI_Info_get_nkeys(MPI_INFO_NULL, &number));
    CHECK_FAILS(MPI_ERR_INFO, MPI_Info_free(&environment));
}

int main(void) {
    order_and_copies(), short_buffers();
    start(), return_errors();
    order_and_copies(), short_buffers(), many_keys(), refusals();
    MPI_Finalize();
    order_and_copies(), short_buffers();
    return 0;
}

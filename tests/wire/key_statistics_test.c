#include "tests/support/wire.h"

WIRE_TEST(key_statistics, expired_fields_are_counted)
{
    struct client *client = client_connect(server_start(NULL));

    expect(client, "HSET hash a 1 b 2 c 3", ":3");
    expect(client, "HPEXPIRE hash 1 FIELDS 2 a b", "[:1, :1]");
    WAIT_UNTIL(ask_number(client, "HLEN hash") == 1);
    cr_assert_eq(info_number(client, "expired_subkeys"), 2);
}

WIRE_TEST(key_statistics, taking_the_last_element_counts_as_one_change)
{
    struct client *client = client_connect(server_start(NULL));

    expect(client, "RPUSH list a", ":1");
    int64_t before = info_number(client, "rdb_changes_since_last_save");
    expect(client, "LPOP list", "\"a\"");
    cr_assert_eq(info_number(client, "rdb_changes_since_last_save"), before + 1);
}

#include "tests/support/wire.h"

enum { MEGABYTE = 1 << 20 };

/* A string of `size` letters, as JSON and quoted for a command. Valid until the next call. */
static const char *long_string(size_t size)
{
    static char text[MEGABYTE];

    stpcpy((char *)memset(stpcpy(text, "'\""), 'x', size) + size, "\"'");
    return text;
}

WIRE_TEST(json_limits, nothing_grows_past_proto_max_bulk_len)
{
    struct client *client = client_connect(server_start("--proto-max-bulk-len 1mb"));
    const char *most = long_string(MEGABYTE * 2 / 3);

    expect(client, "JSON.SET d $ '[\"\",\"\",[],[]]'", "+OK");
    tell(client, "JSON.SET d $[*] %s", most);
    expect_reply(client, "-ERR a copy for every match would exceed proto-max-bulk-len");
    tell(client, "JSON.ARRAPPEND d $[*] %s", most);
    expect_reply(client, "-ERR a copy for every match would exceed proto-max-bulk-len");

    tell(client, "JSON.STRAPPEND d $[1] %s", most);
    expect_reply(client, "[:699050]");
    tell(client, "JSON.STRAPPEND d $[1] %s", most);
    expect_reply(client, "-ERR string exceeds maximum allowed size (proto-max-bulk-len)");

    expect(client, "JSON.GET d $[1,1]", "-ERR the JSON text would exceed proto-max-bulk-len");
    expect(client, "JSON.GET d $[1] $[-3]", "-ERR the JSON text would exceed proto-max-bulk-len");
    tell(client, "JSON.GET d INDENT %s $[2:]", most);
    expect_reply(client, "-ERR the JSON text would exceed proto-max-bulk-len");
    expect(client, "JSON.GET d $[0,2,3]", "\"[\\\"\\\",[],[]]\"");
}

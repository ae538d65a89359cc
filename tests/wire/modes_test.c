/* The three values of cluster-enabled, on one node. */
#include <stdio.h>

#include "tests/support/wire.h"

WIRE_TEST(modes, by_default_a_node_describes_itself_as_the_owner_of_every_slot)
{
    struct server *server = server_start(NULL);
    struct client *client = client_connect(server);
    char id[41], wanted[400];

    cr_assert(sscanf(ask(client, "CLUSTER MYID"), "\"%40[0-9a-f]\"", id) == 1 && strlen(id) == 40);
    expect(client, "CLUSTER INFO", "\"cluster_state:ok\\r\\ncluster_slots_assigned:16384\\r\\n...");
    snprintf(wanted, sizeof wanted, "[[:0, :16383, [\"127.0.0.1\", :%d, \"%s\", []]]]", server->port, id);
    expect(client, "CLUSTER SLOTS", wanted);
    snprintf(wanted, sizeof wanted, "\"%s 127.0.0.1:%d@%d...", id, server->port, server->port + 10000);
    expect(client, "CLUSTER NODES", wanted);
    cr_assert_not_null(strstr(ask(client, "CLUSTER NODES"), " connected 0-16383\\n"));
    snprintf(wanted, sizeof wanted,
             "[[\"slots\", [:0, :16383], \"nodes\", [[\"id\", \"%s\", \"port\", :%d, \"ip\", \"127.0.0.1\", ...", id,
             server->port);
    expect(client, "CLUSTER SHARDS", wanted);
}

WIRE_TEST(modes, an_announced_address_replaces_the_one_that_the_client_used)
{
    struct client *client = client_connect(server_start("--cluster-announce-ip 127.0.0.7"));

    expect(client, "CLUSTER SLOTS", "[[:0, :16383, [\"127.0.0.7\", ...");
}

WIRE_TEST(modes, keys_go_together_by_slot_and_never_by_shard)
{
    struct client *client = client_connect(server_start("--threads 1"));

    expect(client, "MSET a 1 b 2", "-CROSSSLOT Keys in request don't hash to the same slot");
    expect(client, "MSET {a}1 1 {a}2 2 a 3", "+OK");
    expect(client, "CLUSTER KEYSLOT {a}1", ":15495");
    expect(client, "CLUSTER COUNTKEYSINSLOT 15495", ":3");
    expect(client, "DEL a {a}1", ":2");
    expect(client, "CLUSTER GETKEYSINSLOT 15495 10", "[\"{a}2\"]");
    expect(client, "CLUSTER GETKEYSINSLOT 15495 0", "[]");
    expect(client, "CLUSTER COUNTKEYSINSLOT 16384", "-ERR Invalid slot");
    expect(client, "SELECT 1", "-ERR SELECT is not allowed in cluster mode");
}

WIRE_TEST(modes, with_yes_a_node_serves_no_key_until_it_has_every_slot)
{
    struct client *client = client_connect(server_start("--cluster-enabled yes"));

    expect(client, "CLUSTER SLOTS", "[]");
    expect(client, "SET a 1", "-CLUSTERDOWN Hash slot not served");
    expect(client, "CLUSTER ADDSLOTSRANGE 1 16383", "+OK");
    expect(client, "SET a 1", "-CLUSTERDOWN The cluster is down");
    expect(client, "CLUSTER ADDSLOTS 0 1", "-ERR Slot 1 is already busy");
    expect(client, "CLUSTER ADDSLOTS 0 0", "-ERR Slot 0 specified multiple times");
    expect(client, "CLUSTER ADDSLOTS 16384", "-ERR Invalid or out of range slot");
    expect(client, "CLUSTER INFO", "\"cluster_state:fail\\r\\ncluster_slots_assigned:16383\\r\\n...");
    expect(client, "CLUSTER ADDSLOTS 0", "+OK");
    WAIT_UNTIL(strcmp(ask(client, "SET a 1"), "+OK") == 0);
}

WIRE_TEST(modes, a_transaction_does_not_run_in_a_slot_that_was_given_up_since_it_was_queued)
{
    struct server *server = server_start(NULL);
    struct client *client = client_connect(server), *operator= client_connect(server);

    expect(client, "MULTI", "+OK");
    expect(client, "SET a 1", "+QUEUED");
    expect(operator, "CLUSTER DELSLOTS 15495", "+OK");
    expect(client, "EXEC", "-CLUSTERDOWN Hash slot not served");
    expect(client, "EXEC", "-ERR EXEC without MULTI");
    expect(client, "DBSIZE", ":0");
}

WIRE_TEST(modes, with_no_any_keys_go_together_and_there_are_16_databases)
{
    struct client *client = client_connect(server_start("--cluster-enabled no"));

    expect(client, "MSET a 1 b 2", "+OK");
    expect(client, "SELECT 15", "+OK");
    expect(client, "EXISTS a b", ":0");
    expect(client, "SELECT 16", "-ERR DB index is out of range");
    expect(client, "CLUSTER SLOTS", "-ERR This instance has cluster support disabled");
    cr_assert_eq(info_number(client, "cluster_enabled"), 0);
}

#include "server/cluster/networks.h"

#include <arpa/inet.h>

#include "net/number.h"
#include "net/words.h"

struct network {
    uint8_t address[sizeof(struct in6_addr)];
    int64_t bits, address_bits;
};

static bool parse_network(struct bytes text, struct network *network)
{
    const char *slash = memchr(text.data, '/', text.size);
    size_t size = slash ? (size_t)(slash - text.data) : text.size;
    char ip[INET6_ADDRSTRLEN];

    if (size >= sizeof ip || memchr(text.data, '\0', size)) return false;
    *bytes_copy(ip, bytes_slice(text, 0, size)) = '\0';
    network->bits = network->address_bits = strchr(ip, ':') ? 128 : 32;
    if (inet_pton(network->bits == 128 ? AF_INET6 : AF_INET, ip, network->address) != 1) return false;
    return !slash || (bytes_to_i64(bytes_slice(text, size + 1, text.size), &network->bits) && network->bits >= 0 &&
                      network->bits <= network->address_bits);
}

const char *networks_check(struct bytes list, UNUSED int64_t *unused)
{
    for (struct bytes word; (word = take_word(&list)).size;)
        if (!parse_network(word, &(struct network){0}))
            return "argument must be addresses, or networks such as 10.0.0.0/8";
    return NULL;
}

static bool contains(const struct network *network, const struct network *host)
{
    size_t whole = (size_t)network->bits / 8, rest = (size_t)network->bits % 8;

    return network->address_bits == host->address_bits && memcmp(network->address, host->address, whole) == 0 &&
           (!rest || !((network->address[whole] ^ host->address[whole]) >> (8 - rest)));
}

static bool lists(struct bytes list, const struct network *host)
{
    struct network network;

    for (struct bytes word; (word = take_word(&list)).size;)
        if (parse_network(word, &network) && contains(&network, host)) return true;
    return false;
}

bool networks_allow(struct bytes list, const char *ip)
{
    struct network host;
    return parse_network(bytes_of(ip), &host) && (lists(BYTES("127.0.0.0/8 ::1"), &host) || lists(list, &host));
}

bool ip_is_valid(const char *ip) { return !strchr(ip, '/') && parse_network(bytes_of(ip), &(struct network){0}); }

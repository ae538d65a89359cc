/* networks.h: the value of cluster-bus-allow: addresses, or networks such as 10.0.0.0/8, with spaces between them.
 *
 * Thread: any. */
#pragma once

#include "net/bytes.h"

/* As a setting's `parse`. */
const char *networks_check(struct bytes list, int64_t *unused);

/* Loopback addresses are on every list. */
bool networks_allow(struct bytes list, const char *ip);

bool ip_is_valid(const char *ip);

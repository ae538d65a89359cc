/* nodes_text.h: a topology as the text of CLUSTER NODES and of nodes.conf. The file is Redis's, with rolls and pledges
 * as further `vars` lines, which Redis skips. */
#pragma once

#include "net/buffer.h"
#include "slots/topology.h"

/* One line of CLUSTER NODES, without its end. `ip` stands in for the member's own. */
void nodes_text_describe(const struct topology *topology, const struct member *member, const char *ip, bool over_tls,
                         struct buffer *text);

void nodes_text_save(const struct topology *topology, struct buffer *text);

/* Fills an empty topology from either text. Returns 0, or the number of the first line that makes no sense, and then
 * leaves the topology empty. A text without a `myself` line fails after its last. */
size_t nodes_text_load(struct topology *topology, struct bytes text);

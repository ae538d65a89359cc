/* cores.h: lets workers that share a core take turns on it.
 *
 * With more busy threads than cores, as when the clients run on the same machine, the kernel gives each worker a whole
 * tick while the other's connections wait, and so keeps moving the two about. A worker that yields after each turn
 * spares them both.
 *
 * Thread: the worker's, which also reads where the others last ran. */
#pragma once

struct worker;

/* For a worker that has found new requests waiting as soon as it had answered the last. */
void cores_give_way(struct worker *worker);

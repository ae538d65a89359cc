/* hash_slot.h: which of the 16384 slots a key belongs to. */
#pragma once

#include "net/bytes.h"

enum { SLOT_COUNT = 16384, NO_SLOT = -1 };

/* CRC-16/XMODEM. */
uint16_t crc16(struct bytes bytes);

/* Hashes the text between the first '{' and the next '}' if there is any, else the whole key. */
int key_slot(struct bytes key);

/* The one slot that holds every key that a glob pattern can match, or NO_SLOT. */
int pattern_slot(struct bytes pattern);

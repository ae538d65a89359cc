"""Data goes between slotd, Redis and Valkey unchanged, as DUMP payloads and as RDB files."""

"""What slotd makes of old, odd and damaged payloads and files. Those here have no checksum, which is allowed."""
import struct
import subprocess

import pytest

from formats.samples import DOCUMENT, FUTURE_MS, contents, keys_of
from harness.resp import PATIENCE_SECONDS, Aggregate
from harness.server import claimed_port, flags_of, slotd_binary

NO_CHECKSUM = bytes(8)
BAD_FORMAT = "-ERR Bad data format"


def string(data):
    return (bytes([len(data)]) if len(data) < 64 else struct.pack(">H", 0x4000 | len(data))) + data


def payload(value, version=10):
    return value + struct.pack("<H", version) + NO_CHECKSUM


def ziplist(*entries):
    body, previous = b"", b""
    for entry in entries:
        previous = (bytes([len(previous)]) if len(previous) < 254 else struct.pack("<BI", 254, len(previous))) + entry
        body += previous
    return string(struct.pack("<IIH", len(body) + 11, len(body) + 10 - len(previous), len(entries)) + body + b"\xff")


def listpack(*elements, count=None):
    encoded = [bytes([each]) if isinstance(each, int) else bytes([0x80 | len(each)]) + each for each in elements]
    body = b"".join(each + bytes([len(each)]) for each in encoded)
    return string(struct.pack("<IH", len(body) + 7, count or len(elements)) + body + b"\xff")


def stream(second_sequence=2, length=2, last_sequence=2, groups=b"\0"):
    """Of type 15, with the entries 1-1 and, by default, 1-2."""
    node = listpack(2, 0, 1, b"name", 0, 2, 0, 1, b"a", 4, 2, 0, second_sequence, b"b", 4)
    return b"\x0f\x01" + string(struct.pack(">QQ", 1, 0)) + node + bytes([length, 1, last_sequence]) + groups


def group(pending, *consumers):
    def ids(sequences, suffix=b""):
        return bytes([len(sequences)]) + b"".join(struct.pack(">QQ", 1, each) + suffix for each in sequences)
    return (b"\x01\x01g\x01\x02" + ids(pending, bytes(8) + b"\x01") + bytes([len(consumers)])
            + b"".join(string(name) + bytes(8) + ids(sequences) for name, sequences in consumers))


def json_value(text, version=3, rest=b""):
    return b"\x07\x81" + struct.pack(">Q", 0x45e25238df912c00 | version) + b"\x05" + string(text) + rest + b"\0"


def words(reply):
    return [word for item in reply.items for word in words(item)] if isinstance(reply, Aggregate) else [reply]


LIST, SCORES, FIELDS = ["LRANGE", "key", 0, -1], ["ZRANGE", "key", 0, -1, "WITHSCORES"], ["HGETALL", "key"]
ZIPLIST_INTEGERS = (b"\xf1", b"\xfd", b"\xfe\x80", b"\xc0\x00\x80", b"\xf0\xff\xff\x7f", b"\xd0\0\0\0\x80",
                    b"\xe0\0\0\0\0\x01\0\0\0")
OLD_FORMS = [
    (b"\x0a" + ziplist(*ZIPLIST_INTEGERS), LIST, b"0 12 -128 -32768 8388607 -2147483648 4294967296"),
    (b"\x0e\x02" + ziplist(string(b"x" * 300), b"\x01a") + ziplist(b"\x80\0\0\0\x01b"), LIST, b"x" * 300 + b" a b"),
    (b"\x12\x02\x01\x01a\x02" + listpack(b"b", 7, count=0xffff), LIST, b"a b 7"),
    (b"\x03\x03\x01b\x031.5\x01c\xfe\x01a\xff", SCORES, b"a -inf b 1.5 c inf"),
    (b"\x0c" + ziplist(b"\x01a", b"\xf2", b"\x01b", b"\x032.5"), SCORES, b"a 1 b 2.5"),
    (b"\x0d" + ziplist(b"\x01a", b"\xf2"), FIELDS, b"a 1"),
    (b"\x09" + string(b"\x02\x01a\x01\x02b??\x01c\x01\x00d\xff"), FIELDS, b"a b c d"),
    (stream(groups=group([1], (b"ann", [1]))), ["XREADGROUP", "GROUP", "g", "ann", "STREAMS", "key", 0],
     b"key 1-1 name a"),
    (json_value(b"[1]", version=2, rest=b"\x02\x00"), ["JSON.GET", "key"], b"[1]"),
]

DAMAGED = {
    "no content": b"",
    "a count beyond the input": b"\x02\x81" + b"\x7f" * 8 + b"\x01a",
    "a compressed string that would be huge": b"\x00\xc3\x02\x80\x7f\xff\xff\xff\x00a",
    "an empty list": b"\x01\x00",
    "an empty listpack": b"\x10" + listpack(),
    "a wrong count in a listpack": b"\x14" + listpack(b"a", count=2),
    "a member twice": b"\x02\x02\x015\xc0\x05",
    "a field twice": b"\x10" + listpack(b"a", 1, b"a", 2),
    "a field without a value": b"\x10" + listpack(b"a", 1, b"b"),
    "an intset out of order": b"\x0b" + string(struct.pack("<IIhh", 2, 2, 2, 1)),
    "a member with two scores": b"\x11" + listpack(b"a", 1, b"a", 2),
    "scores out of order": b"\x11" + listpack(b"a", 2, b"b", 1),
    "a binary NaN": b"\x05\x01\x01a" + struct.pack("<d", float("nan")),
    "a NaN as text": b"\x11" + listpack(b"a", b"nan"),
    "a deadline that overflows": b"\x18" + b"\xff" * 7 + b"\x7f\x01\x05\x01a\x01b",
    "an entry twice": stream(second_sequence=1),
    "a wrong length of a stream": stream(length=3),
    "an entry beyond the last ID": stream(last_sequence=1),
    "a delivery twice": stream(groups=group([1, 1], (b"ann", [1]))),
    "a delivery to nobody": stream(groups=group([1, 2], (b"ann", [1]))),
    "a delivery to two": stream(groups=group([1], (b"ann", [1]), (b"bob", [1]))),
    "a consumer twice": stream(groups=group([], (b"ann", []), (b"ann", []))),
    "bad JSON": json_value(b"[1,"),
}


@pytest.fixture
def ours(slotd):
    with slotd.connect() as connection:
        yield connection


def test_the_forms_of_old_versions_are_read(ours):
    for value, read, expected in OLD_FORMS:
        assert ours.ask("RESTORE", "key", 0, payload(value), "REPLACE") == "+OK", value
        assert words(ours.require(*read)) == expected.split()


def test_json_is_written_as_redisjson_writes_it(ours):
    ours.require("JSON.SET", "key", "$", DOCUMENT)
    assert ours.require("DUMP", "key")[:-8] == payload(json_value(DOCUMENT))[:-8]


def test_a_damaged_payload_changes_nothing(ours):
    ours.require("SET", "key", "kept")
    for damage, value in DAMAGED.items():
        assert ours.ask("RESTORE", "key", 0, payload(value), "REPLACE") == BAD_FORMAT, damage
    assert ours.ask("GET", "key") == b"kept"


def test_types_from_22_on_mean_what_the_version_says(ours):
    value = b"\x16\x01\x01a\x01b" + struct.pack("<q", FUTURE_MS)
    assert ours.ask("RESTORE", "key", 0, payload(value, 12)) == BAD_FORMAT + ": RDB type 22 is not supported"
    assert ours.ask("RESTORE", "key", 0, payload(value, 80)) == "+OK"
    assert words(ours.require("HPEXPIRETIME", "key", "FIELDS", 1, "a")) == [FUTURE_MS]


def test_a_restored_field_expires(ours):
    ours.require("RESTORE", "key", 0, payload(b"\x19" + bytes(8) + listpack(b"a", 1, 100, b"b", 2, 0), 12))
    assert words(ours.require(*FIELDS)) == [b"b", b"2"]


def test_a_value_whose_deadline_has_passed_is_not_restored(ours):
    for value in b"\x00" + string(b"text"), *(value for value, _, _ in OLD_FORMS):
        assert ours.ask("RESTORE", "key", 1, payload(value), "ABSTTL") == "+OK"
    assert ours.ask("EXISTS", "key") == 0


def test_restore_takes_its_options_as_redis_does(start_slotd, start_redis):
    value = payload(b"\x00\x01a")
    requests = [["RESTORE", "key", *request] for request in [
        [0, value], [-1, value], [-1, value, "REPLACE"], ["x", value, "REPLACE"], [0, b"short", "REPLACE"],
        [0, payload(b"\x00\x01a", 15), "REPLACE"], [0, value, "IDLETIME", -1], [0, value, "IDLETIME"],
        [0, value, "FREQ", 256], [0, value, "FREQ", 1, "IDLETIME", 1], [1, value, "ABSTTL", "REPLACE"],
        [FUTURE_MS, value, "ABSTTL", "FREQ", 100], [0, value, "REPLACE", "IDLETIME", 5]]]
    checks = [["PEXPIRETIME", "key"], ["OBJECT", "FREQ", "key"]]
    settings = {"cluster-enabled": "no", "maxmemory-policy": "allkeys-lfu", "lfu-decay-time": 0, "lfu-log-factor": 0}
    with start_slotd(settings).connect() as ours, start_redis(settings).connect() as theirs:
        for request in requests:
            for command in request, *checks:
                assert ours.ask(*command) == theirs.ask(*command), (request, command)


def rdb_file(records, magic=b"REDIS0010"):
    return magic + records + b"\xff" + NO_CHECKSUM


def test_a_file_may_mix_databases_and_hold_what_old_versions_wrote(start_slotd, tmp_path):
    (tmp_path / "dump.rdb").write_bytes(rdb_file(
        b"\xfe\x01\x00\x01a\x01x" b"\xfe\x00\xfd" + struct.pack("<i", (1 << 31) - 1) + b"\x00\xc0\x07\x01y"
        b"\xfe\x01\x00\x01b\x01z" b"\x02\x05empty\x00" b"\xfc" + struct.pack("<q", 1) + b"\x00\x07expired\x00"
        b"\xf7\x81" + bytes(8) + b"\x02\x01\x05\x01m\x00" b"\xf4\x7f\xff\x01\x00"))
    with start_slotd({"cluster-enabled": "no", "dir": tmp_path}).connect() as ours:
        assert contents(ours) == {b"7": ("+string", ((1 << 31) - 1) * 1000, b"y")}
        ours.require("SELECT", 1)
        assert sorted(keys_of(ours)) == [b"a", b"b"]


@pytest.mark.parametrize("content, mode, problem", [
    (rdb_file(b"\x00\x01a\x01x" * 2), "auto", 'offset 14, key "a": the key occurs twice'),
    (rdb_file(b"\x02\x02k\n\x02\x01a\x01a"), "auto", r'offset 9, key "k\n": a member or field occurs twice'),
    (rdb_file(b"\x1c\x01a"), "auto", 'key "a": RDB type 28 (array) is not supported'),
    (rdb_file(b"\xfe\x01\x00\x01a\x01x"), "auto", "start with --cluster-enabled no"),
    (rdb_file(b"\xfe\x10\x00\x01a\x01x"), "no", "raise the setting `databases`"),
    (rdb_file(b"\xf5\x03lua"), "auto", "a function library does not load"),
    (rdb_file(b"", b"REDIS0099"), "auto", "the format REDIS0099 is not supported"),
    (rdb_file(b"")[:-1] + b"\x01", "auto", "offset 10: the checksum is wrong"),
    (rdb_file(b"\x00\x01a\x01x")[:14], "auto", "offset 14: the file ends too soon"),
], ids=["duplicate", "damage", "type", "cluster", "databases", "function", "version", "checksum", "cut"])
def test_a_file_that_cannot_be_loaded_whole_stops_the_start(content, mode, problem, tmp_path):
    (tmp_path / "dump.rdb").write_bytes(content)
    with claimed_port() as port:
        result = subprocess.run([slotd_binary(), *flags_of({"port": port, "cluster-enabled": mode, "dir": tmp_path})],
                                capture_output=True, text=True, timeout=PATIENCE_SECONDS)
    assert result.returncode == 1 and problem in result.stdout + result.stderr
    assert (tmp_path / "dump.rdb").read_bytes() == content

"""What holds for every trace format, on generated traces."""

import bz2
import gzip
import io
import lzma
from collections import OrderedDict, defaultdict
from contextlib import suppress

import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st
from trace_writers import TEXT_WRITERS, WRITERS, Access, facts_of, lines_past_l1

from waylab.models import InputError
from waylab.traces.files import compression
from waylab.traces.files.conversion import save
from waylab.traces.files.reading import Hints, open_trace

# Few sets and many tags, so that L1 evicts.
CROWDED = st.integers(1, 24).map(lambda tag: tag * 4096)
ANYWHERE = st.integers(1, 2**62 - 1).map(lambda word: word * 4)
ACCESSES = st.lists(st.builds(Access, CROWDED | ANYWHERE, st.booleans()), min_size=1, max_size=40)
MANY = [Access((index * 7919 % 5003 + 1) * 192, index % 3 == 0) for index in range(6000)]
PACKERS = {
    "gz": gzip.compress,
    "xz": lambda data: lzma.compress(data, preset=0),
    "bz2": bz2.compress,
    "zst": zstandard.compress,
}
quick = settings(max_examples=15)


def through_l1(accesses):
    """32 KiB, 8 ways, LRU, write-back."""
    sets, out = defaultdict(OrderedDict), []
    for address, write in accesses:
        line = address // 64 * 64
        held = sets[line % 4096]
        out += [] if line in held else [line]
        held[line] = held.pop(line, False) or write
        if len(held) > 8:
            evicted, dirty = held.popitem(last=False)
            out += [evicted] * dirty
    return out


def as_held_by(form, accesses):
    return [Access(address) for address, _ in accesses] if form == "npy" else accesses


def native(file, form):
    stream = io.BytesIO()
    with open_trace([file], Hints(form)) as reading:
        save(reading, stream, small=False)
    return stream.getvalue()


@pytest.mark.parametrize("form", WRITERS)
@quick
@given(accesses=ACCESSES)
def test_a_reader_gives_back_what_was_written(scratch, form, accesses):
    file, accesses = scratch(WRITERS[form](accesses)), as_held_by(form, accesses)
    facts, stores = facts_of(file, form), sum(write for _, write in accesses)
    assert (facts["loads"], facts["stores"]) == (len(accesses) - stores, stores)
    assert facts["lines"] == len({address // 64 for address, _ in accesses})
    counts_instructions = form not in ("npy", "gem5", "pinatrace")
    assert facts["instructions"] == (len(accesses) if counts_instructions else None)
    assert lines_past_l1(file, form) == through_l1(accesses)


@pytest.mark.parametrize("form", WRITERS)
def test_records_may_straddle_blocks(scratch, monkeypatch, form):
    monkeypatch.setattr(compression, "BLOCK_BYTES", 1000)
    file = scratch(WRITERS[form](MANY))
    assert lines_past_l1(file, form) == through_l1(as_held_by(form, MANY))


@pytest.mark.parametrize("form", [*WRITERS, "waylab"])
@settings(max_examples=30)
@given(data=st.data())
def test_damage_gives_counts_or_an_error_that_names_the_file(scratch, form, data):
    content = WRITERS.get(form, WRITERS["din"])(MANY[:12])
    content = bytearray(native(scratch(content), "din") if form == "waylab" else content)
    start = data.draw(st.integers(0, len(content)))
    content[start : start + data.draw(st.integers(0, 9))] = data.draw(st.binary(max_size=9))
    file = scratch(bytes(content))
    try:
        facts = facts_of(file, form)
    except InputError as error:
        assert str(error).startswith(f"{file}: ")
    else:
        assert facts["loads"] + facts["stores"] + (facts["instructions"] or 0) > 0


@quick
@given(data=st.data())
def test_a_forged_native_block_cannot_index_outside_its_pages(scratch, data):
    """The checksums are made to match, so only the unpacker stands in the way."""
    whole = native(scratch(WRITERS["din"](MANY[:12])), "din")
    header, block = whole[:4096], bytearray(zstandard.decompress(whole[4100:]))
    block[data.draw(st.integers(0, len(block) - 1))] = data.draw(st.integers(0, 255))
    packed = zstandard.compress(block)
    file = scratch(header + len(packed).to_bytes(4, "little") + packed)
    with suppress(InputError), open_trace([file], Hints()) as reading:
        for chunk in reading.chunks:
            assert all(line // 64 < len(chunk.new_pages()) for line in chunk.lines())


@quick
@given(accesses=ACCESSES)
def test_the_native_format_keeps_everything(scratch, accesses):
    file = scratch(WRITERS["lackey"](accesses))
    facts = facts_of(file, "lackey") | {"format": "waylab"}
    file = scratch(native(file, "lackey"))
    assert facts_of(file) == facts
    assert lines_past_l1(file) == through_l1(accesses)


@pytest.mark.parametrize("packer", PACKERS)
def test_compressed_parts_are_read_as_one_trace(scratch, packer):
    parts = (PACKERS[packer](WRITERS["xdin"](part)) for part in (MANY[:100], MANY[100:2000]))
    assert lines_past_l1(scratch(b"".join(parts))) == through_l1(MANY[:2000])


@pytest.mark.parametrize("packer", PACKERS)
def test_a_truncated_download_is_refused(scratch, packer):
    file = scratch(PACKERS[packer](WRITERS["xdin"](MANY[:2000]))[:-20])
    with pytest.raises(InputError, match="the compressed data is cut short"):
        facts_of(file, "xdin")


@pytest.mark.parametrize("form", TEXT_WRITERS)
@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace(b"\n", b"\r\n"),
        lambda text: b"\xef\xbb\xbf" + text,
        lambda text: text.upper(),
        lambda text: b"\n# a remark\n" + text.replace(b"\n", b"\n\n"),
        lambda text: text.rstrip(),
    ],
    ids=["crlf", "bom", "upper-case", "blank-rows", "no-last-newline"],
)
def test_text_as_people_save_it_is_recognised_and_read_alike(scratch, form, saved):
    file = scratch(saved(TEXT_WRITERS[form](MANY[:200])))
    hint = form if form == "ramulator" else None  # with gaps below 6 it could be din
    assert facts_of(file, hint)["format"] == form
    assert lines_past_l1(file, hint) == through_l1(MANY[:200])

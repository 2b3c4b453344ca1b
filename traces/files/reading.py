"""One pass over a trace of any format, as chunks that have been through L1."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from itertools import chain, product
from pathlib import Path

from ...models import InputError, _native
from ...models._native import Chunk, L1Filter, TraceError
from .compression import read_blocks
from .detection import Format, choose_format
from .formats import Body, open_body
from .totals import Totals
from .wlt import NativeReader


@dataclass(frozen=True)
class Hints:
    """What the user says of a trace; None leaves it to the file."""

    format: Format | None = None
    physical: bool | None = None
    filtered: bool | None = None


@dataclass(frozen=True)
class TraceReading:
    format: str
    physical: bool
    threads: int | None  # None if it takes a pass to know
    chunks: Iterator[Chunk]
    totals: Callable[[], Totals]  # once the chunks have run out


@contextmanager
def open_trace(files: Sequence[Path], hints: Hints) -> Iterator[TraceReading]:
    """Several files are the threads of one program."""
    with ExitStack() as stack:
        bodies = []
        for file in files:
            blocks = stack.enter_context(closing(read_blocks(file)))
            with _blaming(file):
                head = next(blocks, b"")
                try:
                    form = choose_format(file.name, head, hints.format)
                except TraceError:
                    next(blocks, None)  # damage to the compression is the likelier cause
                    raise
                if form != "waylab":
                    bodies.append((file, open_body(form, head, blocks)))
                elif len(files) > 1:
                    raise TraceError("a waylab trace cannot be joined with others")
        yield (
            decode(form, bodies, hints, origin=f"{form}: {', '.join(each.name for each in files)}")
            if bodies
            else _open_native(file, chain([head], blocks), hints)
        )


def decode(
    form: str, bodies: Sequence[tuple[Path, Body]], hints: Hints, origin: str
) -> TraceReading:
    l1, first = L1Filter(), bodies[0][1]
    l1.bypassed = first.filtered if hints.filtered is None else hints.filtered
    physical = first.physical if hints.physical is None else hints.physical
    for (file, body), key in product(bodies, ("physical", "filtered")):
        if getattr(hints, key) is None and getattr(body, key) != getattr(first, key):
            raise InputError(
                f"only one of {bodies[0][0]} and {file} is {key}, so they are not one program"
            )

    def totals() -> Totals:
        tallies = zip(_native.TALLIES, l1.tallies, strict=True)
        return Totals(
            origin=origin.encode(errors="backslashreplace").decode(),
            instructions=l1.instructions or None,
            loads=l1.loads,
            stores=l1.stores,
            threads=l1.threads,
            code_lines=l1.code_lines or None,
            other_records={name: count for name, count in tallies if count},
            physical=physical,
            filtered=l1.bypassed,
            dependences=l1.has_dependences,
        )

    def chunks() -> Iterator[Chunk]:
        turns = deque(_decode_file(*each, l1, number) for number, each in enumerate(bodies))
        while turns:
            if chunk := next(turns[0], None):
                yield chunk
                turns.rotate(-1)
            else:
                turns.popleft()
        if not (l1.instructions or l1.loads or l1.stores):
            raise InputError(f"{bodies[0][0]}: it holds no instructions, loads or stores")

    threads = None if any(body.names_threads for _, body in bodies) else len(bodies)
    return TraceReading(form, physical, threads, chunks(), totals)


def _decode_file(file: Path, body: Body, l1: L1Filter, number: int) -> Iterator[Chunk]:
    decoder = body.make_decoder(l1, number)
    decoder.done = body.lines_above
    with _blaming(file, lambda: decoder.place):
        yield from map(decoder.feed, filter(None, body.blocks))
        yield decoder.feed(b"")


def _open_native(file: Path, blocks: Iterator[bytes], hints: Hints) -> TraceReading:
    with _blaming(file, lambda: "the header"):
        reader = NativeReader(blocks)
    physical = reader.totals.physical if hints.physical is None else hints.physical
    totals = reader.totals.model_copy(update={"physical": physical})

    def chunks() -> Iterator[Chunk]:
        with _blaming(file, lambda: reader.place):
            yield from reader.chunks()

    return TraceReading("waylab", physical, totals.threads, chunks(), lambda: totals)


@contextmanager
def _blaming(file: Path, place: Callable[[], str] | None = None) -> Iterator[None]:
    try:
        yield
    except TraceError as error:
        raise InputError(f"{file}: {f'{place()}: ' if place else ''}{error}") from None

"""Best-first search, within a number of runs."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence

from .goals import Score
from .moves import moves
from .space import Candidate, Space

Evaluate = Callable[[Sequence[Candidate]], Iterable[Score]]

_BATCH = 8  # fixed, so that the answer does not depend on the number of workers


def climb(
    space: Space, starts: Iterable[Candidate], evaluate: Evaluate, most_runs: int
) -> list[Candidate]:
    """All that it tried, the best first. If the runs suffice, that is every allocation.

    It steps from the best allocation that has steps left, trying first those that last helped.
    """
    scores: dict[Candidate, Score] = {}

    def run(batch: Sequence[Candidate]) -> None:
        scores.update(zip(batch, evaluate(batch), strict=True))

    if space.size <= most_runs:
        run(list(space.everything()))
    else:
        distinct = dict.fromkeys(map(space.sparing_secure, starts))
        run(list(filter(space.allows, distinct))[:most_runs])
    failures: Counter[Hashable] = Counter()
    exhausted: set[Candidate] = set()
    while len(exhausted) < len(scores) < most_runs < space.size:
        base = min((each for each in scores if each not in exhausted), key=scores.__getitem__)
        steps = ((space.sparing_secure(step), name) for name, step in moves(space, base))
        untried = {step: name for step, name in steps if step not in scores and space.allows(step)}
        ordered = sorted(untried, key=lambda step: failures[untried[step]])
        batch = ordered[: min(_BATCH, most_runs - len(scores))]
        run(batch)
        for step in batch:
            name = untried[step]
            failures[name] = -1 if scores[step] < scores[base] else max(failures[name], 0) + 1
        if len(batch) == len(untried):
            exhausted.add(base)
    return sorted(scores, key=lambda each: (scores[each], space.complexity(each)))

"""A state machine as a table, from which its diagram and its test coverage also come."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Generic, TypeVar

Facts = TypeVar("Facts")


@dataclass(frozen=True)
class Transition(Generic[Facts]):
    """With no `source` it applies in every state, and with no `target` it keeps the state."""

    label: str
    source: str | None
    target: str | None
    when: str  # `applies`, in words
    applies: Callable[[Facts], bool]

    def __str__(self) -> str:
        return f"{self.label}: {self.source or 'any state'} -> {self.target or 'the same'}"


class StateMachine(Generic[Facts]):
    """Transitions are tried in order. The current state is the policy's to keep."""

    def __init__(self, start: str, *transitions: Transition[Facts]) -> None:
        labels = [each.label for each in transitions]
        if repeated := {label for label in labels if labels.count(label) > 1}:
            raise ValueError(f"two transitions have the label {min(repeated)}")
        self.start = start
        self._transitions = transitions

    def __iter__(self) -> Iterator[Transition[Facts]]:
        return iter(self._transitions)

    def next(self, state: str, facts: Facts) -> Transition[Facts] | None:
        """The first transition that applies, or None to stay."""
        possible = (each for each in self if each.source in (state, None))
        return next((each for each in possible if each.applies(facts)), None)

    def diagram(self) -> str:
        """Mermaid source. Transitions that apply in every state are left out."""
        edges = [(e.source, e.target or e.source, e.label) for e in self if e.source is not None]
        states = dict.fromkeys([self.start, *(state for edge in edges for state in edge[:2])])
        ids = {state: f"s{index}" for index, state in enumerate(states)}
        lines = [
            *(f'state "{state}" as {ids[state]}' for state in states),
            f"[*] --> {ids[self.start]}",
            *(f"{ids[source]} --> {ids[target]}: {label}" for source, target, label in edges),
        ]
        return "\n    ".join(["stateDiagram-v2", *lines])

    def table(self) -> str:
        """Markdown, in the order of trial."""
        rows = [
            f"| {each.label} | {each.source or 'any'} | {each.target or 'the same'} | {each.when} |"
            for each in self
        ]
        return "\n".join(["| label | from | to | when |", "|---|---|---|---|", *rows])

"""What a run has cost so far, and what it would cost with fewer shortcuts.

Work is counted by the engine. A unit is one simulated access, request or packet.
"""

from dataclasses import dataclass

SPARE_WORK = 24_000_000
"""What a run may spend on its close calls. It takes a second or two."""
_LEAST_ACCESSES = 1_000_000  # that a run simulates, since with fewer the errors of chance show
_LEAST_WITH_A_RECORDING = 8_000_000  # whose hits may all be in a few sets
_SHORT_RUN_NS = 100_000_000  # its cold start counts, and every set costs little even at a high rate
_TRIAL_SHARE = 1 / 8  # of a run, which shows how much it can skip
_OVERRUN = 2  # times the budget, since the forecast comes from the start of the run


@dataclass
class Cost:
    one_set_in: int
    simulated_ns: int = 0
    accesses: float = 0
    work: int = 0
    has_skipped: bool = False

    def add(self, time_ns: int, accesses: float, work: int) -> None:
        self.simulated_ns += time_ns
        self.accesses += accesses
        self.work += work

    def has_overrun(self, budget: float) -> bool:
        return self.work > _OVERRUN * budget

    def sample_with_enough_accesses(self, left_ns: int, has_recording: bool) -> int:
        """For a run that is so short that more sets cost next to nothing."""
        busy_ns, sample = self.simulated_ns + left_ns, self.one_set_in
        least = _LEAST_WITH_A_RECORDING if has_recording else _LEAST_ACCESSES
        knows_rate = self.simulated_ns >= busy_ns / 8 or busy_ns <= _SHORT_RUN_NS
        if self.accesses and knows_rate and not self.has_skipped:
            while sample > 1 and self._accesses_in(busy_ns, sample) < least:
                sample //= 2
        return sample

    def budget(self, now_ns: int, run_ns: int, policy_steps: bool) -> float:
        """The work for a close call. If a policy's steps have left little of the start to skip,
        the run would pay for most of its time anyway."""
        hardly_skips = self.simulated_ns >= max(_TRIAL_SHARE * run_ns, now_ns / 2)
        if policy_steps and hardly_skips and now_ns <= run_ns / 2:
            return max(self._work_in(run_ns, self.one_set_in), SPARE_WORK)
        return SPARE_WORK

    def affordable_sample(self, run_ns: int, budget: float) -> int | None:
        """The finest with which all of the time can be simulated."""
        samples = (1 << bits for bits in range(self.one_set_in.bit_length()) if self.accesses)
        return next((each for each in samples if self._work_in(run_ns, each) <= budget), None)

    def _work_in(self, time_ns: int, one_set_in: int) -> float:
        other_work = (self.work - self.accesses) * time_ns / self.simulated_ns
        return other_work + self._accesses_in(time_ns, one_set_in)

    def _accesses_in(self, time_ns: int, one_set_in: int) -> float:
        return self.accesses * (self.one_set_in / one_set_in) * (time_ns / self.simulated_ns)

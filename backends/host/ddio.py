"""DDIO's mask, in an MSR that Intel does not document. Nothing is assumed of it."""

from collections.abc import Iterator
from dataclasses import replace

from ...models import RunError, WayMask
from .linux.kernel import Kernel, msr_device
from .linux.topology import Topology
from .restore.journal import Journal
from .restore.undo import Register

IIO_LLC_WAYS = 0xC8B
_OPT_IN = "`host: {untried_ddio: true}`"


def obstacle(kernel: Kernel, topology: Topology, ways: int, untried: bool) -> str | None:
    """Why the mask cannot be set, and the remedy. Reading says nothing about writing."""
    cpu = topology.domains[0].cpus[0]
    if problem := _unreadable(kernel, topology, ways, untried):
        return problem
    if "[none]" not in (kernel.read_if_there("/sys/kernel/security/lockdown") or "[none]"):
        return "kernel lockdown forbids MSR writes; turn Secure Boot off, or boot without lockdown="
    if kernel.read_if_there("/sys/module/msr/parameters/allow_writes") == "off":
        return "the msr module forbids writes; boot with msr.allow_writes=on"
    return None if kernel.may_write(msr_device(cpu)) else "MSR writes need root; use sudo"


def _unreadable(kernel: Kernel, topology: Topology, ways: int, untried: bool) -> str | None:
    if topology.vendor != "intel":
        return "only Intel's servers have DDIO, and resctrl shows no io_alloc"
    if not topology.is_model_0x55 and not untried:
        return f"MSR 0xC8B is known to work only on Skylake and Cascade Lake; {_OPT_IN} tries it"
    for domain in topology.domains:
        try:
            mask = WayMask(kernel.read_msr(domain.cpus[0], IIO_LLC_WAYS))
        except FileNotFoundError:
            return "the msr module is not loaded; run `modprobe msr`"
        except PermissionError:
            return "MSRs need root, with CAP_SYS_RAWIO; use sudo"
        except OSError as error:
            return f"the CPU refuses MSR 0xC8B ({error.strerror}); use a bare-metal Xeon"
        if not mask or mask.last >= ways:
            return f"MSR 0xC8B reads {mask}, which is no DDIO mask; a hypervisor may be hiding it"
        if not mask.contiguous:
            return f"MSR 0xC8B reads {mask}; waylab cannot hold a mask with a hole, and leaves it"
    return None


class DdioRegister:
    """One for each socket. Where it cannot be read, it is taken to hold `assumed`."""

    def __init__(
        self, kernel: Kernel, topology: Topology, ways: int, assumed: WayMask, untried: bool
    ) -> None:
        self._kernel, self._ways, self._assumed, self._untried = kernel, ways, assumed, untried
        self._cpus = [domain.cpus[0] for domain in topology.domains]
        self._found: dict[int, WayMask] = {}
        self._entries: dict[int, Register] = {}  # by socket, for the last write
        self.readable = _unreadable(kernel, topology, ways, untried) is None
        self.obstacle = obstacle(kernel, topology, ways, untried)

    def read(self, socket: int) -> WayMask:
        if not self.readable:
            return self._assumed
        return WayMask(self._kernel.read_msr(self._cpus[socket], IIO_LLC_WAYS))

    def refusal(self, socket: int, mask: WayMask) -> str | None:
        """The validator has seen to its width."""
        if mask in (self.read(socket), self._found.get(socket)):
            return None
        if self.obstacle:
            return f"DDIO's mask cannot be set to {mask}: {self.obstacle}"
        if mask.last != self._ways - 1 and not self._untried:
            return f"DDIO's mask {mask} lacks the top way, which is untried; {_OPT_IN} allows it"
        return None

    def write(self, socket: int, mask: WayMask, journal: Journal) -> None:
        if (before := self.read(socket)) == mask:
            return  # every write taints the kernel
        if problem := self.refusal(socket, mask):
            raise RunError(problem)
        self._write(socket, self._found.setdefault(socket, before), mask, journal)

    def put_back(self, journal: Journal) -> Iterator[str]:
        """Says where another program had changed it. Its value is then the one to restore."""
        for socket, entry in list(self._entries.items()):
            if (theirs := self.read(socket)) != (ours := WayMask(entry.wrote[0])):
                self._found[socket] = theirs
                self._write(socket, theirs, ours, journal)
                yield f"another program set DDIO's mask to {theirs}; waylab put {ours} back"

    def _write(self, socket: int, original: WayMask, mask: WayMask, journal: Journal) -> None:
        cpu, earlier = self._cpus[socket], self._entries.get(socket)
        journal.record(entry := Register(cpu, IIO_LLC_WAYS, original.bits, wrote=(mask.bits,)))
        self._kernel.write_msr(cpu, IIO_LLC_WAYS, mask.bits)
        self._entries[socket] = entry
        if (found := self.read(socket)) != mask:  # some of its bits may have taken
            journal.record(replace(entry, wrote=(found.bits,)))
            raise RunError(f"MSR 0xC8B of CPU {cpu} reads {found} after {mask} was written")
        if earlier and earlier != entry:
            journal.forget(earlier)

from ...models import Allocation, Group, Need, Observation, WayMask
from ..policy import Policy


class Equal(Policy):
    """Split each socket's ways evenly between its tenants, in file order.

    A declared group counts as one tenant, and the first ones get the ways left over. With more
    tenants than ways or classes, they take turns to join a partition. DDIO's ways are handed out
    like any others.
    """

    needs = (Need.MASKS,)

    def arrange(self, seen: Observation) -> Allocation:
        allocation = seen.allocation.unpartitioned(why="equal shares")
        limits = seen.limits
        for socket in range(limits.sockets):
            members: dict[str, list[str]] = {}
            for tenant in seen.tenants.values():
                if seen.allocation.socket_of(tenant.name) == socket:
                    members.setdefault(tenant.group or tenant.name, []).append(tenant.name)
            names = list(members)
            count = min(len(names), limits.ways // limits.least_ways, limits.classes - 1)
            first = 0
            for index in range(count):
                ways = limits.ways // count + (index < limits.ways % count)
                tenants = tuple(each for name in names[index::count] for each in members[name])
                group = Group(names[index], WayMask.span(first, ways), tenants)
                allocation = allocation.with_group(group, socket=socket)
                first += ways
        return allocation

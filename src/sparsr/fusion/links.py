"""Which stack each is registered to: the first, or one that bridges the way to it."""

from collections.abc import Iterator, Sequence
from itertools import product

from sparsr.fusion.members import Member

_AMPLE = 0.3  # an overlap that serves as well as any greater one


def links(members: Sequence[Member]) -> Iterator[tuple[Member, Member]]:
    """Each member but the first, and its anchor. A member is to be placed before the next is asked.

    It is Prim's algorithm on the headers' overlaps, in which earlier stacks win ties.
    """
    shares = {(a, b): min(a.stated_overlap(b), _AMPLE) for a, b in product(members, repeat=2)}
    anchors, waiting = list(members[:1]), list(members[1:])
    while waiting:
        member, anchor = max(product(waiting, anchors), key=shares.__getitem__)
        yield member, anchor
        waiting.remove(member)
        if not (member.left_out or member.is_doubtful):
            anchors.append(member)

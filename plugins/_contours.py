"""From edge pixels to nearly straight groups of them, and how likely two groups lie on one contour."""

from typing import NamedTuple

import numpy as np

from ._kernels import Doubles, Floats, Integers, kernel

_TURN_OF_A_GROUP = np.pi / 2
_LEAST_MASS = 0.5
_LEAST_AFFINITY = 0.05
_NEIGHBOURHOOD = 2
_MOST_NEIGHBOURS = 16


class Groups(NamedTuple):
    label: Integers
    """Each pixel's group, or −1."""
    mass: Floats
    anchor: Integers
    """One pixel of each group, as x and y."""
    starts: Integers
    """The links of group `g` run from `starts[g]` to `starts[g + 1]`. The first is to itself."""
    linked: Integers
    affinity: Floats
    """Of each link: the highest product of affinities along any path."""


def of_edges(strength: Floats, normal: Floats) -> Groups:
    """`normal` is the angle across each edge, from 0 to π."""
    label, count = _grow(strength, normal)
    ys, xs = np.nonzero(label >= 0)
    own, weight = label[ys, xs], strength[ys, xs]
    heavy = np.bincount(own, weight, count) >= _LEAST_MASS
    kept = heavy[own]
    label[ys, xs] = own = np.where(kept, np.cumsum(heavy)[own] - 1, -1)
    ys, xs, own, weight = ys[kept], xs[kept], own[kept], weight[kept]
    doubled = 2 * normal[ys, xs]
    mass, x, y, cosine, sine = (
        np.bincount(own, weight * each) for each in (1, xs, ys, np.cos(doubled), np.sin(doubled))
    )
    anchor = np.zeros((len(mass), 2), np.int32)
    anchor[own] = np.c_[xs, ys]
    neighbours, affinities = _affinities(label, x / mass, y / mass, np.arctan2(sine, cosine) / 2 + np.pi / 2)
    return Groups(label, mass.astype(np.float32), anchor, *_paths(neighbours, affinities))


@kernel
def _grow(strength: Floats, normal: Floats) -> tuple[Integers, int]:
    """A group takes the touching pixel that turns it least, until its turns add up to a right angle."""
    height, width = strength.shape
    label, count = np.full((height, width), -1, np.int32), 0
    offered = np.full((height, width), -1, np.int32)
    frontier, turns = np.empty(height * width, np.int64), np.empty(height * width, np.float32)
    for start in np.flatnonzero(strength):
        y, x = divmod(start, width)
        if label[y, x] >= 0:
            continue
        turned, waiting = 0.0, 0
        while turned < _TURN_OF_A_GROUP:
            label[y, x] = count
            for row in range(max(y - 1, 0), min(y + 2, height)):
                for column in range(max(x - 1, 0), min(x + 2, width)):
                    if strength[row, column] and label[row, column] < 0 and offered[row, column] != count:
                        turn = abs(normal[row, column] - normal[y, x])
                        offered[row, column], frontier[waiting] = count, row * width + column
                        turns[waiting], waiting = min(turn, np.pi - turn), waiting + 1
            if not waiting:
                break
            least = np.argmin(turns[:waiting])
            y, x = divmod(frontier[least], width)
            turned, waiting = turned + turns[least], waiting - 1
            frontier[least], turns[least] = frontier[waiting], turns[waiting]
        count += 1
    return label, count


@kernel
def _affinities(label: Integers, x: Doubles, y: Doubles, direction: Doubles) -> tuple[Integers, Floats]:
    """Groups within two pixels are alike where both point along the line between their centres."""
    height, width = label.shape
    neighbours = np.full((len(x), _MOST_NEIGHBOURS), -1, np.int32)
    affinities = np.zeros((len(x), _MOST_NEIGHBOURS), np.float32)
    for top in range(height):
        for left in range(width):
            own = label[top, left]
            if own < 0:
                continue
            for row in range(max(top - _NEIGHBOURHOOD, 0), min(top + _NEIGHBOURHOOD + 1, height)):
                for column in range(max(left - _NEIGHBOURHOOD, 0), min(left + _NEIGHBOURHOOD + 1, width)):
                    other = label[row, column]
                    for slot in range(_MOST_NEIGHBOURS if other >= 0 and other != own else 0):
                        if neighbours[own, slot] < 0:
                            between = np.arctan2(y[own] - y[other], x[own] - x[other])
                            alike = np.cos(direction[own] - between) * np.cos(direction[other] - between)
                            neighbours[own, slot], affinities[own, slot] = other, alike**2
                        if neighbours[own, slot] == other:
                            break
    return neighbours, affinities


@kernel
def _paths(neighbours: Integers, affinities: Floats) -> tuple[Integers, Integers, Floats]:
    """Found once for the image. The best path from a box's border to a group inside never needs to leave the box."""
    starts, best = np.zeros(len(neighbours) + 1, np.int32), np.zeros(len(neighbours), np.float32)
    linked, affinity = [np.int32(0) for _ in range(0)], [np.float32(0) for _ in range(0)]
    for source in range(len(neighbours)):
        linked.append(np.int32(source))
        best[source], waiting = 1, [np.int32(source)]
        while waiting:
            own = waiting.pop()
            for slot in range(_MOST_NEIGHBOURS):
                other, through = neighbours[own, slot], best[own] * affinities[own, slot]
                if other < 0:
                    break
                if through > max(best[other], _LEAST_AFFINITY):
                    if not best[other]:
                        linked.append(other)
                    best[other] = through
                    waiting.append(other)
        for link in range(starts[source], len(linked)):
            affinity.append(best[linked[link]])
            best[linked[link]] = 0
        starts[source + 1] = len(linked)
    return starts, np.array(linked), np.array(affinity)

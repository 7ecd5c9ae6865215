"""How sure each link of a track is, once a person has renumbered some of its poses."""

import numpy as np

_FIRST = -1  # in place of the previous row, for a track's first pose


def renumbered_links(links: np.ndarray, frame: np.ndarray, before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """The same as `relinked`, but it sorts only the tracks that the change involves."""
    changed, result = before != after, links.copy()
    own = np.isin(before, np.union1d(before[changed], after[changed])) & (before >= 0)
    result[own] = relinked(links[own], frame[own], before[own], after[own])
    return result


def relinked(links: np.ndarray, frame: np.ndarray, before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """(N,) the link confidences of one video's poses, whose tracks change from `before` to `after`.

    A link that the change makes is the person's own, and so certain. Negative tracks have no links.
    """
    previous = previous_rows(frame, after)
    changed = previous != previous_rows(frame, before)
    result = np.where(changed, np.where(previous == _FIRST, np.nan, 1.0), links)
    # Deleting poses vouches for nothing: what lies on either side is joined no more surely than it was through them.
    deleted = (after < 0) & (before >= 0)
    for row in np.flatnonzero(changed & (previous != _FIRST)) if deleted.any() else ():
        bridged = (before == before[row]) & (frame > frame[previous[row]]) & (frame <= frame[row])
        result[row] = np.fmin.reduce(links[bridged])
    return result


def previous_rows(frame: np.ndarray, track: np.ndarray) -> np.ndarray:
    """(N,) the row of the same track's previous pose, or -1."""
    order, previous = np.lexsort((frame, track)), np.full(len(frame), _FIRST)
    continues = (np.diff(track[order]) == 0) & (track[order][1:] >= 0)
    previous[order[1:][continues]] = order[:-1][continues]
    return previous

"""One model per key, in tables by size, run on all cores."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, cast

import numpy as np

from driftline._base.errors import InputError
from driftline._base.machine import cpu_count
from driftline._base.typing import Ints
from driftline.cores.nonlinear.learner import ROOMS, Replaying, room_for
from driftline.cores.view import Explainable, ModelView
from driftline.runtime.grouping import Grouping, extended
from driftline.runtime.keyed import Groups, Results, Rows, Series
from driftline.runtime.memory import check_memory
from driftline.runtime.size_class import SizeClass
from driftline.state import codec
from driftline.state.tree import mapped

THREAD_ROWS = 2048  # fewer are not worth handing to another thread
SPAN = 2**16  # more than any key's slots
NOW, EARLIER = (
    0,
    (1, 2),
)  # a size class's tables. A key's copy is in one of the two, its candidate in the other


class Capacity(NamedTuple):
    """The sizes that can grow in the middle of a stream."""

    slots: int = 0
    classes: int = 0
    room: int = 0  # for replay; each key has its own


class Size(NamedTuple):
    """What a key has of its own."""

    room: int = 0
    slots: int = 0  # beyond the table's


class Copies(NamedTuple):
    """Which states to keep for saving, as a batch runs."""

    at: Ints  # for each of its keys, the gathered row before which to copy the state; or -1
    promoted: Ints  # keys whose candidate becomes their copy
    set_aside: Ints  # keys whose state before the batch then becomes their candidate


class ModelTable:
    """A key moves to a larger size class as it needs more replay or slots, so the others stay small."""

    def __init__(
        self,
        build: Callable[[Capacity], Series],
        capacity: Capacity,
        max_memory: float | None,
        replays: bool = False,
    ) -> None:
        self.build, self.capacity, self.max_memory, self.replays = build, capacity, max_memory, replays
        self.classes: dict[Size, SizeClass] = {}
        self._class(Size())
        # For each key: its size, its row in that class, and the labels that it has been given.
        self.rooms, self.slots, self.rows, self.labels = np.zeros((4, 0), np.int64)
        self.copied = np.zeros(0, bool)  # otherwise the key is to be saved as it is
        self.copy_in = np.zeros(0, np.int64)  # which of the EARLIER tables

    def __len__(self) -> int:
        return len(self.rows)

    def _class(self, size: Size) -> SizeClass:
        if size not in self.classes:
            capacity = self.capacity._replace(room=size.room, slots=self.capacity.slots + size.slots)
            self.classes[size] = SizeClass(self.build(capacity))
        return self.classes[size]

    def _size(self, key: int) -> Size:
        return Size(int(self.rooms[key]), int(self.slots[key]))

    def most_slots(self) -> int:
        return self.capacity.slots + int(self.slots.max(initial=0))

    def _by_class(self, keys: Ints) -> Iterator[tuple[SizeClass, Ints]]:
        """Each class, and the places in `keys` of those that are in it."""
        for size, places in _by_size(self.rooms[keys], self.slots[keys]):
            yield self.classes[size], places

    def series(self, key: int) -> Series:
        """One key's state, as views that are good until the next batch, or until the models grow."""
        return self.classes[self._size(key)].series(self.rows[key])

    def reserve(self, keys: int) -> None:
        if keys > len(self):
            self._add(*np.zeros((2, keys - len(self)), np.int64))

    def reserve_slots(self, slots: Ints) -> None:
        """Have a key for each entry, with at least so many slots of its own."""
        slots = extended(slots, known := len(self))
        moving = np.flatnonzero(slots[:known] > self.slots)
        self._resize(moving, self.rooms[moving], slots[moving])
        if len(slots) > known:
            self._add(np.zeros_like(slots[known:]), slots[known:])

    def _add(self, rooms: Ints, slots: Ints) -> None:
        rows, size = np.empty_like(rooms), len(self) + len(rooms)
        for own, places in _by_size(rooms, slots):
            self._check_memory(self._class(own), len(places))
            rows[places] = self.classes[own].allot(len(places))
        self.slots = np.r_[self.slots, slots]
        self.rooms, self.rows = np.r_[self.rooms, rooms], np.r_[self.rows, rows]
        self.labels, self.copied = extended(self.labels, size), extended(self.copied, size, False)
        self.copy_in = extended(self.copy_in, size, EARLIER[0])

    def expect(self, grouping: Grouping, labelled: np.ndarray) -> None:
        """Make room for the labels of a batch."""
        if not self.replays:
            return
        keys = grouping.keys
        self.labels[keys] += np.add.reduceat(grouping.gather(labelled), grouping.starts, dtype=np.int64)
        needed = room_for(self.labels[keys])
        moving = needed > self.rooms[keys]
        self._resize(keys[moving], needed[moving], self.slots[keys[moving]])

    def _resize(self, keys: Ints, rooms: Ints, slots: Ints) -> None:
        for size, chosen in _by_size(rooms, slots):
            for old, places in self._by_class(moving := keys[chosen]):
                self._move(moving[places], old, self._class(size))
            self.rooms[moving], self.slots[moving] = size

    def _move(self, keys: Ints, old: SizeClass, new: SizeClass) -> None:
        self._check_memory(new, len(keys))
        self.rows[keys] = new.take_over(old, self.rows[keys])

    def grow(self, capacity: Capacity) -> None:
        olds = list(self._by_class(np.arange(len(self))))
        self.capacity, self.classes = capacity, {}
        self._class(Size())
        for old, keys in olds:
            self._move(keys, old, self._class(self._size(keys[0])))

    def _check_memory(self, growing: SizeClass, more_keys: int = 0, kept: int = 0) -> None:
        others = sum(size_class.nbytes() for size_class in self.classes.values() if size_class is not growing)
        what = f"{len(growing) + more_keys:,} keys of {growing.blank.nbytes / 1e3:,.0f} kB each"
        what += " (`linear=True` takes far less)" * any(
            size.room and own is growing for size, own in self.classes.items()
        )
        check_memory(others + growing.nbytes(more_keys, kept), self.max_memory, what)

    def forget(self, keys: Ints) -> None:
        self.labels[keys] = 0
        for size_class, places in self._by_class(keys):
            size_class.tables[0][self.rows[keys[places]]] = size_class.blank

    def groups(self, grouping: Grouping, copies: Copies | None) -> Groups:
        """A batch's work, with room for the copies that it will make."""
        keys, at = grouping.keys, np.full(len(grouping.keys), -1) if copies is None else copies.at.copy()
        to = self.copy_in[keys]
        if copies is not None:
            self.copied[keys[at >= 0]] = (at < grouping.ends)[at >= 0]
            self.copy_in[copies.promoted] = _other(self.copy_in[copies.promoted])
            to, aside = self.copy_in[keys], np.searchsorted(keys, copies.set_aside)
            at[aside], to[aside] = grouping.starts[aside], _other(to[aside])
            for which in EARLIER:
                for size_class, _ in self._by_class(keys[(at >= 0) & (at < grouping.ends) & (to == which)]):
                    self._check_memory(size_class, kept=which + 1)
                    size_class.table(which)
        return Groups(grouping.order, keys, grouping.starts.copy(), grouping.ends, np.zeros_like(at), at, to)

    def export(self, keep: np.ndarray) -> codec.Parts:
        """The state of some keys as of their copies. The models cannot run on after this."""
        for size_class, places in self._by_class(copied := np.flatnonzero(self.copied)):
            tables, keys = size_class.tables, copied[places]
            for row, which in zip(self.rows[keys].tolist(), self.copy_in[keys].tolist()):
                tables[NOW][row] = tables[which][row]
        for size_class in self.classes.values():
            del size_class.tables[NOW + 1 :]
        keys = np.flatnonzero(keep)
        parts: codec.Parts = {}
        sizes = {"rooms": self.rooms[keys], "slots": self.slots[keys]}
        for size, places in _by_size(**sizes):
            own = codec.export(self.classes[size].views(self.rows[keys[places]]))
            parts |= codec.in_role(_role(size), own) if any(size) else own
        return parts | {"size_classes": codec.SavedPart("size_classes", 1, sizes)}

    def restore(self, parts: codec.Parts, keys: int) -> None:
        """Fill a new table with so many keys."""
        found = parts.pop("size_classes", None)
        rooms, slots = (
            found.arrays[name] if found else np.zeros(keys, np.int64) for name in ("rooms", "slots")
        )
        possible = (
            np.isin(rooms, ROOMS if self.replays else 0).all() and ((slots >= 0) & (slots < SPAN)).all()
        )
        if not (rooms.shape == slots.shape == (keys,) and possible):
            raise InputError("its keys have sizes that none can have")
        self._add(rooms.astype(np.int64), slots.astype(np.int64))
        for size, places in _by_size(self.rooms, self.slots):
            series = self.classes[size].layout.views(self.classes[size].tables[0])
            codec.restore(series, codec.take_role(_role(size), parts) if any(size) else parts)
            if self.replays:
                waiting = (series.stream.weights > 0).sum(axis=1)
                self.labels[places] = cast(Replaying, series.stream.core).learner.labels() + waiting

    def view(self, key: int) -> ModelView:
        stream = self.series(key).stream
        return ModelView(cast(Explainable, stream.core), stream.counts)

    def change_points(self) -> dict[int, Ints]:
        """For each key that has any, its row numbers at which the data changed."""
        found = {}
        for size_class, keys in self._by_class(np.arange(len(self))):
            core = cast(Explainable, size_class.layout.views(size_class.tables[0]).stream.core)
            changes = core.restarts().changes
            for key in keys[changes.found[self.rows[keys], 0] > 0].tolist():
                row = self.rows[key]
                found[key] = changes._replace(
                    found=changes.found[row], rows=changes.rows[row]
                ).change_points()
        return found

    def results(self, rows: int) -> Results:
        queue = self._class(Size()).layout.tree.stream.queue
        value, baseline = np.empty((2, rows, queue.value.shape[1]))
        last, floor, reach = np.empty((3, rows))
        return Results(value, baseline, last, np.empty(rows, np.int64), floor, reach, np.empty((rows, 0)))

    def run(self, rows: Rows, groups: Groups, out: Results, pool: ThreadPoolExecutor | None) -> None:
        """Advance each group's cursor to its end, unless its key runs out of slots."""

        def run_some(size_class: SizeClass, places: Ints) -> None:
            some = Groups(groups.order, *(array[places] for array in groups[1:]))
            size_class.run(rows, some._replace(keys=self.rows[some.keys]), out)
            for array, done in zip(groups[1:], some[1:]):
                array[places] = done

        rows = mapped(_plain, rows)
        shared = pool and len(groups.keys) > 1
        tasks = [
            (size_class, some)
            for size_class, places in self._by_class(groups.keys)
            for some in (_shares(places, (groups.ends - groups.cursors)[places]) if shared else [places])
        ]
        list((pool.map if pool and len(tasks) > 1 else map)(run_some, *zip(*tasks)))


def _plain(array: np.ndarray) -> np.ndarray:
    """The kernel is kept, so the layout must always be the same; and read-only arrays would need another."""
    return array if array.flags.carray else np.require(array, requirements=["C", "W"])


def _other(tables: Ints) -> Ints:
    return sum(EARLIER) - tables


def _shares(groups: Ints, rows: Ints) -> list[Ints]:
    """The groups, in runs of about as many rows."""
    work = np.cumsum(rows)
    tasks = min(len(work), 4 * cpu_count(), work[-1] // THREAD_ROWS)
    cuts = np.searchsorted(work - rows / 2, work[-1] * np.arange(1, tasks) / max(tasks, 1))
    return [some for some in np.split(groups, cuts) if len(some)]


def _by_size(rooms: Ints, slots: Ints) -> list[tuple[Size, Ints]]:
    """Each size, and the places that have it."""
    sizes = rooms * SPAN + slots
    return [(Size(*divmod(size, SPAN)), np.flatnonzero(sizes == size)) for size in sorted({*sizes.tolist()})]


def rounded_up(slots: Ints) -> Ints:
    """To 4, 8, 12, 16, 24, 32, 48 and so on, so that keys seldom move."""
    step = np.maximum(2 ** np.frexp(slots)[1].astype(np.int64) // 4, 4)
    return -(-slots // step) * step


def _role(size: Size) -> str:
    return f"room_{size.room}" + f"_slots_{size.slots}" * bool(size.slots)

"""After any sequence of exports, a job is as one fresh run on the corrected history, or has refused."""

from collections import Counter
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from table_helpers import assert_same

from driftline import InputError, run_table
from driftline.io import formats

KINDS = ("new", "window", "whole", "corrected", "late", "doubled", "shuffled", "cut", "repeated", "stale")


class World:
    """The rows as their owner now has them, by key and step, and the exports made of them."""

    def __init__(self, seed):
        self.rng = rng = np.random.default_rng(seed)
        self.shops = ["a", "b", "c"][: 1 + 2 * (seed % 2)]
        self.zone, self.step = [(None, timedelta(days=1)), ("Europe/London", timedelta(hours=1))][
            seed // 2 % 2
        ]
        delay, classifies = int(rng.choice([0, 2])), seed % 5 == 4
        self.options = {
            "target": "y",
            "time": "when",
            "key": "shop" if seed % 2 else None,
            "features": "x,sky",
            "lags": [None, [3, 7]][rng.integers(2)],
            "delay": delay,
            **({"task": "classify", "categorical": "sky"} if classifies else {"interval": 0.8}),
        }
        self.rows, self.held, self.now, self.exports = {}, {}, 0, []
        self.advance(int(rng.choice([12, 100])))

    def row(self):
        x, sky, noise = self.rng.normal(), self.rng.choice(["sun", "rain", "fog"]), self.rng.normal()
        return (
            x,
            str(sky),
            float(round(1 + x + noise / 3) % 3 if "task" in self.options else 20 + 3 * x + noise),
        )

    def advance(self, steps):
        for step in range(self.now, self.now + steps):
            for shop in self.shops:
                (self.held if step > 5 and self.rng.random() < 0.08 else self.rows)[step, shop] = self.row()
        self.now += steps

    def export(self, kind):
        rng = self.rng
        if kind in ("repeated", "stale") and self.exports:
            return self.exports[-1 if kind == "repeated" else rng.integers(len(self.exports))]
        start, back = self.now, int(rng.choice([10, 55, 90, 1000]))
        self.advance(int(rng.integers(1, 25)))
        start = {"new": start, "whole": 0}.get(kind, start - back) if self.exports else 0
        recent = [place for place in (self.held if kind == "late" else self.rows) if place[0] >= start]
        for index in rng.permutation(len(recent))[: 2 * (kind in ("corrected", "late"))]:
            self.rows[recent[index]] = self.held.pop(recent[index], None) or self.row()
        rows = [(place, row) for place, row in sorted(self.rows.items()) if place[0] >= start]
        rows += self.to_come(self.now)
        if kind == "doubled":
            rows = sorted(rows * 2, key=lambda row: row[0]) if rng.random() < 0.5 else rows * 2
        if kind == "shuffled":
            rows = [rows[index] for index in rng.permutation(len(rows))]
        if kind == "cut" and self.exports:
            rows = rows[: rng.integers(1, len(rows))]
        self.exports.append(rows)
        return rows

    def to_come(self, start):
        return [((step, shop), (0.5, "sun", None)) for step in range(start, start + 4) for shop in self.shops]

    def frame(self, rows):
        first = datetime(2024, 3, 27, tzinfo=UTC if self.zone else None)
        cells = [(first + step * self.step, shop, *row) for (step, shop), row in rows]
        frame = pl.DataFrame(cells, ["when", "shop", "x", "sky", "y"], orient="row", infer_schema_length=None)
        when = pl.col("when").dt.convert_time_zone(self.zone) if self.zone else pl.col("when")
        return frame.with_columns(when, pl.col("y").cast(float))


@pytest.mark.parametrize("seed", range(12))
def test_any_sequence_of_exports(seed, tmp_path, monkeypatch):
    monkeypatch.setattr(formats, "CELLS", 400 if seed % 3 else formats.CELLS)
    world, history, outcomes = World(seed), {}, Counter()
    state, out = tmp_path / "job.dl", tmp_path / "out.parquet"
    for kind in ["whole", *world.rng.permutation(KINDS), "whole"]:
        rows, before = world.export(kind), [path.exists() and path.read_bytes() for path in (state, out)]
        try:
            summary = run_table(world.frame(rows), state=state, out=out, **world.options).summary
        except InputError as error:
            assert [state.read_bytes(), out.read_bytes()] == before
            assert "old export" in str(error) or ", row " in str(error)
            outcomes[kind] += 1
            continue

        last = {shop: max((step for step, own in history if own == shop), default=-1) for shop in world.shops}
        given = dict(rows)
        known = {place for place in given if place[0] <= last[place[1]]}
        late = {
            place
            for place in known
            if history.get(place, [None])[-1] is None and given[place][-1] is not None
        }
        corrected = {place for place in known - late if given[place] != history.get(place)}
        assert (summary.new, summary.copies) == (len(given) - len(known), len(rows) - len(given))
        assert (summary.late, summary.corrected) == (len(late), len(corrected))
        assert summary.unchanged == len(known - late - corrected)

        history |= given
        fresh = run_table(world.frame(sorted(history.items())), **world.options).predictions
        if not summary.repeated:
            written, by = pl.read_parquet(out), ["when", *["shop"] * (seed % 2)]
            # The first rows' probabilities depend on which classes the first export held.
            expected = written[by].join(fresh, by, maintain_order="left")[written.columns]
            assert len(written) >= summary.new + summary.late + summary.corrected - summary.copies
            settled = (
                pl.col("when") > fresh["when"][40 * len(world.shops)]
                if "task" in world.options and len(fresh) > 120
                else "task" not in world.options
            )
            assert_same(written.filter(settled), expected.filter(settled))
        last = {
            shop: max(step for (step, own), row in history.items() if own == shop and row[-1] is not None)
            for shop in world.shops
        }
        history = {place: row for place, row in history.items() if place[0] <= last[place[1]]}
    assert not outcomes["whole"] and not outcomes["new"] and outcomes.total() < 7


@pytest.mark.parametrize("seed", range(4))
def test_any_sequence_of_windows_on_events(seed, tmp_path, monkeypatch):
    """Several rows at each time, of which some recent ones are removed, added or corrected."""
    monkeypatch.setattr(formats, "CELLS", 80 if seed % 2 else formats.CELLS)
    rng, state, times = np.random.default_rng(seed), tmp_path / "job.dl", []
    options = {"target": "y", "time": "t", "lags": 1}

    def events(count):
        return rng.normal(size=(count, 2)).tolist()

    def frame(start):
        rows = [(t, *row) for t in range(start, len(times)) for row in times[t]]
        return pl.DataFrame(rows, ["t", "x", "y"], orient="row")

    for day in range(8):
        start = max(len(times) - int(rng.choice([2, 6, 12, 30, 1000])), 0)
        if day:
            t = rng.integers(max(start + 1, len(times) - 8), len(times))
            times[-1] += events(rng.integers(2))
            times[t] = times[t][: rng.integers(1, 6)] + events(rng.integers(2))
        times += [events(rng.integers(1, 7)) for _ in range(rng.integers(1, 9) if day else 40)]
        written = run_table(frame(start), state=state, **options).predictions
        assert len(written) >= len(times[-1])
        assert_same(written, run_table(frame(0), **options).predictions.tail(len(written)))

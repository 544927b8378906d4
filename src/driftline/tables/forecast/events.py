"""Transactions, and their sums or means by step. A state keeps them one by one, so exports may overlap."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from driftline._base.errors import InputError
from driftline._base.typing import Array, Ints
from driftline.features.calendar import Calendar
from driftline.features.zones import Times
from driftline.tables.forecast.history import NEVER, span_by_series
from driftline.tables.forecast.merging import Changes, row_hashes
from driftline.tables.forecast.rows import Places, Rows


@dataclass(frozen=True)
class Events:
    series: Ints
    instants: Ints
    wall: Ints
    y: Array
    covariates: Array

    @staticmethod
    def of(rows: Rows) -> "Events":
        return Events(rows.series.astype(np.int64), *rows.times, rows.y, rows.covariates)

    def take(self, rows: np.ndarray) -> "Events":
        return Events(*(array[rows] for array in vars(self).values()))

    def __add__(self, other: "Events") -> "Events":
        return Events(*map(np.concatenate, zip(vars(self).values(), vars(other).values())))

    def moments(self) -> pl.DataFrame:
        """For each event: its series and instant, and the count and digest of all that share those."""
        hashes = row_hashes(np.ones(len(self.y)), self.y, *self.covariates.T) >> np.uint64(24)
        frame = pl.DataFrame({"series": self.series, "instant": self.instants, "digest": hashes})
        return frame.with_columns(
            pl.len().over("series", "instant"), pl.sum("digest").over("series", "instant")
        )


def merge_events(old: Events | None, rows: Rows, count: int, replacing: bool) -> tuple[Events, Changes]:
    """The input's events replace earlier ones of the same series and instant."""
    labelled = rows.take(~np.isnan(rows.y))
    new, changes = Events.of(labelled), Changes(blank=len(rows) - len(labelled))
    if old is None or not len(labelled):
        changes.new = len(labelled)
        return old or new, changes
    recent = old.instants >= new.instants.min()
    on, before, now = ["series", "instant"], old.take(recent).moments(), new.moments()
    matched = now.join(before.unique(on), on, "left", maintain_order="left")
    had = matched["digest_right"].is_not_null().to_numpy()
    same = (matched["digest"] == matched["digest_right"]).fill_null(False).to_numpy()
    kept = ~recent
    kept[recent] = before.join(now.unique(on), on, "left", maintain_order="left")["digest_right"].is_null()
    corrected = had & ~same
    first, last = span_by_series(new.series, new.instants, count)
    last_known = span_by_series(old.series, old.instants, count)[1]
    changes.late = int((~had & (new.instants < last_known.max()) & (last_known[new.series] > NEVER)).sum())
    changes.new, changes.unchanged = int((~had).sum()) - changes.late, int(same.sum())
    changes.corrected = int(corrected.sum())
    changes.set_ends(new.series, had, last, last_known)
    if changes.unchanged:
        inside = (old.instants >= first[old.series]) & (old.instants <= last[old.series])
        changes.unlisted = int((kept & inside).sum())
    if corrected.any():
        # Only an overlap from an earlier time on shows that the input repeats a time's rows.
        opening = new.instants == new.instants.min() if new.instants.min() > old.instants.min() else False
        unsure = corrected & (opening | (not changes.unchanged))
        if unsure.any() and not replacing:
            raise InputError(
                f"{labelled.place(int(unsure.argmax()))}: the state has other rows of this key and time, and "
                "nothing shows whether the input adds to them or replaces them. Export all rows from an "
                "earlier time on. If the input replaces them, pass `allow_older=True`."
            )
    return old.take(kept) + new, changes


def aggregated(
    every: Events, unfinished: list[int], calendar: Calendar, how: str, categorical: list[bool]
) -> Rows:
    """One row for each series and step. A covariate is its mean, or a category that all the rows share."""
    steps = calendar.steps(Times(every.instants, every.wall))
    # Sorted by value too, so that sums do not depend on the order of the input.
    by = pl.DataFrame([every.series, steps, every.y, *every.covariates.T], orient="col")
    order = by.select(pl.arg_sort_by(by.columns)).to_series().to_numpy()
    every, steps = every.take(order), steps[order]
    opens = (np.diff(every.series, prepend=-1) != 0) | (np.diff(steps, prepend=NEVER) != 0)
    starts = np.flatnonzero(opens)
    values = np.column_stack([every.y, every.covariates])
    labelled, cut = ~np.isnan(every.y), np.isin(steps, unfinished)
    # A step's rows with a target win over those without, but for an unfinished step, which is still to come.
    values[np.where(cut, labelled, ~labelled & labelled[starts][np.cumsum(opens) - 1])] = np.nan
    counts = np.add.reduceat(~np.isnan(values), starts, dtype=np.int64)
    sums = np.where(counts > 0, np.add.reduceat(np.nan_to_num(values), starts), np.nan)
    low, high = np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)
    means = np.where(low == high, low, np.where([False, *categorical], np.nan, sums / np.maximum(counts, 1)))
    y = (sums if how == "sum" else means)[:, 0].copy()
    times = calendar.times(steps[starts])
    places = Places.unknown("sums")
    return Rows(every.series[starts], times, y, means[:, 1:], np.zeros(len(y), bool), places)


def unfinished_steps(events: Events, calendar: Calendar) -> list[int]:
    """The first and the last step, if their events stop further from its edge than those of the others."""
    moments = pl.DataFrame({"instant": events.instants, "wall": events.wall}).unique("instant")
    steps = calendar.steps(Times(moments["instant"].to_numpy(), moments["wall"].to_numpy()))
    instant = pl.col("instant")
    spans = moments.group_by(step=pl.Series(steps)).agg(first=instant.min(), last=instant.max()).sort("step")
    met = spans["step"].to_numpy()
    if len(met) < 2:
        return []
    edges, next_edges = calendar.openings(met), calendar.openings(met + 1)
    late, early = spans["first"].to_numpy() - edges, next_edges - spans["last"].to_numpy()
    if len(met) < 5:  # too few steps to compare, so go by the longest pause between events
        usual = [np.diff(moments["instant"].sort().to_numpy()).max()] * 2
    else:
        usual = [late[1:60].max(), early[-60:-1].max()]
    cut = np.array([late[0], early[-1]]) > np.add(usual, calendar.spacing.duration / 50)
    return met[[0, -1]][cut].tolist()

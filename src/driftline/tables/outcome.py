"""What a run has found, in sums that the partitions of a cluster can add up."""

from collections import Counter
from dataclasses import dataclass, replace

import polars as pl

from driftline._base.errors import InputError
from driftline._base.typing import Ints
from driftline.features.spec import Feature
from driftline.tables.columns.schema import Schema
from driftline.tables.history.ledger import Counts
from driftline.tables.history.plausibility import OuterTimes, Overlap
from driftline.tables.history.vetting import past_only
from driftline.tables.mode import Mode, Restart
from driftline.tables.results.hints import no_columns
from driftline.tables.results.summary import Summary, scores
from driftline.tables.timing import Timing


@dataclass
class Outcome:
    schema: Schema
    timing: Timing
    table: pl.DataFrame  # of `Tally`
    derived: list[Feature]
    missing: Counter[str]
    notes: list[str]
    counts: Counts
    first_row: int
    steps_ahead: int
    resumed: bool  # from a state
    overlap: Overlap
    outer_times: OuterTimes
    emptiness: Ints

    @staticmethod
    def merged(outcomes: list["Outcome"]) -> "Outcome":
        table = pl.concat([outcome.table for outcome in outcomes], how="diagonal").sort("key")
        total = replace(outcomes[0], table=table.with_columns(index=pl.int_range(pl.len())))
        for other in outcomes[1:]:
            total.schema.settled |= other.schema.settled
            total.missing += other.missing
            total.notes += other.notes
            total.counts = Counts(
                **{n: count + vars(other.counts)[n] for n, count in vars(total.counts).items()}
            )
            total.steps_ahead = max(total.steps_ahead, other.steps_ahead)
            total.resumed |= other.resumed
            total.overlap |= other.overlap
            total.outer_times.merge(other.outer_times)
            total.emptiness = total.emptiness + other.emptiness
        return total

    def vet(self, mode: Mode) -> None:
        """Refuse the input, or restart the run, for what only the whole of it shows."""
        clock = self.schema.clock
        if mode.learn and not mode.allow_older:
            self.overlap.refuse_stale()
        measured = clock and (clock.dated or len(self.schema.options.time) == 1)  # else it is only an order
        if clock and measured and mode.learn and not mode.allow_gap:
            self.outer_times.refuse_strays(clock.dated)
        if not (unknown := past_only(self.schema, self.emptiness)):
            return
        fault = f"The rows to come lack {', '.join(unknown)}, which the model has learned to rely on."
        if self.schema.options.features or self.timing.legacy or not mode.rereadable:
            self.notes.append(f"{fault} If it is known only afterwards, leave it out.")
        elif self.resumed:
            raise InputError(f"{fault} Fill it in or, if it is known only afterwards, start a new `state`.")
        else:
            raise Restart(replace(mode, past_only=mode.past_only + unknown))

    def summary(self, learn: bool, notes: list[str]) -> Summary:
        schema, counts, calendar = self.schema, vars(self.counts).copy(), self.timing.grid
        counts["learned"] *= learn
        return Summary(
            options=schema.options,
            skipped=counts.pop("passed_over") + counts["unchanged"],
            first_row=self.first_row,
            steps_ahead=self.steps_ahead,
            features={name: schema.kind(name) for name in schema.kinds},
            derived_specs=self.derived,
            left_out=schema.left_out,
            missing_cells=dict(self.missing),
            time_format=schema.clock.style if schema.clock else None,
            spacing=str(calendar.spacing) if calendar else None,
            notes=no_columns(schema) + notes + self.notes,
            **counts,
            **scores(schema.options, self.table),
        )

"""All that is known of a table: its columns, keys, calendar and history."""

from dataclasses import dataclass

from driftline._base.typing import Ints
from driftline.features.calendar import Calendar
from driftline.tables.columns.schema import Schema
from driftline.tables.columns.vocabulary import Keys
from driftline.tables.forecast.events import Events
from driftline.tables.forecast.history import History
from driftline.tables.forecast.settings import Settings
from driftline.tables.forecast.spelling import Spelling


@dataclass(frozen=True)
class Table:
    schema: Schema
    settings: Settings
    covariates: tuple[str, ...]  # the columns of `history.covariates`
    categories: dict[str, list[str]]  # the names of each column's codes
    keys: Keys  # sorted; key k has series k * len(settings.target) onwards
    ids: Ints  # of the series, as `series_ids` gives them
    spelling: Spelling
    calendar: Calendar | None
    history: History
    events: Events | None = None  # with `aggregate`
    inputs: tuple[int, ...] = ()  # digests of the latest inputs, oldest first

    @property
    def grid(self) -> Calendar:
        """The calendar of a table that has had rows."""
        assert self.calendar
        return self.calendar

    def series_name(self, series: int) -> str:
        key, target = divmod(series, len(self.settings.target))
        parts = [self.keys.name(key)] if self.keys.columns else []
        return ", ".join(
            parts + [self.settings.target[target]] * (len(self.settings.target) > 1 or not parts)
        )

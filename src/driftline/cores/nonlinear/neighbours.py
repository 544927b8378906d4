"""How near a row is to the recent rows of each class."""

from typing import NamedTuple

import numpy as np

from driftline._base.typing import Array
from driftline.cores.robust.outliers import limited
from driftline.cores.robust.scaler import CLIP, Scaler
from driftline.jit import part
from driftline.jit.lanes import WIDTH, before, clip, fma, largest, load, spread, store, total, where
from driftline.jit.matrices import Singles
from driftline.state.codec import State, fields, saved
from driftline.state.tree import scalars

FEW, MANY = 32, 128  # rows kept per class, on a short stream and on a long one
MOST_FEATURES = 512  # so that the rows take less memory than the filters
EASY, EASY_SHARE = 0.95, 0.25  # of the rows forecast as surely as that, a full class takes this share
MEAN_RATE, OVERALL_RATE, DEVIATION_RATE = 0.15, 0.04, 0.01
WIDEST = 3.0  # the most spreads that one feature counts for
LEAST_SPREAD = 0.05  # of a feature's overall deviation
NEAREST, FARTHEST = 0.05, 4.0  # distances are limited to these
TINY = 1e-9  # in standard units; less would decay to subnormal numbers, which are slow


class Nearness(NamedTuple):
    """Of one class to a row. With d the distances to its rows:"""

    nearest: float  # the largest 1 / d
    broad: float  # the sum of 1 / d^4
    narrow: float  # the sum of 1 / d^12
    mean: float  # 1 / the distance to its mean


@saved("neighbours")
@part
class Neighbours(NamedTuple):
    """Let a feature's mean absolute deviation be s within classes, its spread, and t overall.

    The distance between rows is the sum over features of t / s times min(|difference| / s, WIDEST), divided
    by the sum of t / s. So a feature counts as far as it tells the classes apart, and no wild value counts
    for much. Everything is kept in the scaler's standard units, and follows them when they move.
    """

    rows: Singles  # by class, block of WIDTH rows, feature, and row in the block
    means: Array  # by class and feature
    classes: np.ndarray
    features: np.ndarray
    sums: np.ndarray  # the labels' weights, and the features' t / s
    z: Array  # scratch: the row in hand

    @staticmethod
    def new(features: int, classes: int, room: int) -> "Neighbours":
        features = min(features, MOST_FEATURES)
        units = scalars(centre=0.0, scale=0.0, mean=0.0, within=0.0, overall=0.0, weight=0.0, limit=0.0)
        return Neighbours(
            np.zeros((classes, room // WIDTH, features, WIDTH), np.float32),
            np.zeros((classes, features)),
            scalars(count=0.0, owed=0.0, size=0, next=0).repeat(classes),
            units.repeat(features),
            scalars(count=0.0, relevance=0.0),
            np.zeros(features),
        )

    def take(self, x: Array, scaler: Scaler) -> None:
        """Make x the row in hand."""
        for j in range(len(self.z)):
            self.z[j] = limited(scaler.standard(j, x[j]), CLIP)

    def nearness(self, label: int) -> Nearness:
        size, usual = self.classes[label]["size"], self.sums[0]["relevance"] + TINY
        nearest, broad, narrow = spread(1 / FARTHEST), spread(0.0), spread(0.0)
        for block in range((size + WIDTH - 1) // WIDTH):
            rows, distances = self.rows[label, block], spread(NEAREST * usual)
            for j in range(len(self.z)):
                gaps, own = abs(load(rows, j) - self.z[j]), self.features[j]
                distances = fma(where(gaps < own["limit"], gaps, own["limit"]), own["weight"], distances)
            inverse = where(before(size - WIDTH * block), usual / distances, 0.0)
            fourth = (inverse * inverse) * (inverse * inverse)
            nearest = where(inverse > nearest, inverse, nearest)
            broad, narrow = broad + fourth, fma(fourth * fourth, fourth, narrow)
        distance = 2 * NEAREST * usual
        for j in range(len(self.z)):
            own = self.features[j]
            distance += min(abs(self.means[label, j] - self.z[j]), own["limit"]) * own["weight"]
        return Nearness(largest(nearest), total(broad), total(narrow), usual / distance)

    def learn(self, label: int, share: float, probability: float, room: int) -> None:
        """The row in hand had this label, and was forecast to with this probability."""
        own, sums = self.classes[label], self.sums[0]
        own["owed"] += share * (EASY_SHARE if own["size"] >= room and probability > EASY else 1.0)
        if own["owed"] >= 1:
            place = own["next"] if own["next"] < room else 0
            own["owed"], own["next"], own["size"] = own["owed"] - 1, place + 1, max(own["size"], place + 1)
            for j in range(len(self.z)):
                self.rows[label, place // WIDTH, j, place % WIDTH] = self.z[j]
        own["count"] += share
        sums["count"] += share
        class_rate, first = share * max(MEAN_RATE, 1 / max(own["count"], share)), share / sums["count"]
        overall_rate, rate = max(share * OVERALL_RATE, first), max(share * DEVIATION_RATE, first)
        relevance = 0.0
        for j in range(len(self.z)):
            feature = self.features[j]
            within, overall = self.z[j] - self.means[label, j], self.z[j] - feature["mean"]
            if abs(within) + abs(overall) + feature["overall"] > TINY:
                feature["within"] += rate * (abs(within) - feature["within"])
                feature["overall"] += rate * (abs(overall) - feature["overall"])
                feature["mean"] += overall_rate * overall
                deviation = feature["within"] + LEAST_SPREAD * feature["overall"] + 1e-4
                step = limited(within, 2 * deviation) if own["count"] > 3 else within
                self.means[label, j] += class_rate * step
                feature["weight"] = feature["overall"] / (deviation * deviation)
                feature["limit"] = WIDEST * deviation
                relevance += feature["weight"] * deviation
        sums["relevance"] = relevance

    def follow(self, scaler: Scaler) -> None:
        """Move to the scaler's present units."""
        for j in range(len(self.z)):
            feature, now = self.features[j], scaler.moments[j]
            if feature["centre"] == now["centre"] and feature["scale"] == now["scale"]:
                continue
            shift = (feature["centre"] - now["centre"]) * now["inverse"]
            ratio = feature["scale"] * now["inverse"]
            feature["centre"], feature["scale"] = now["centre"], now["scale"]
            feature["mean"] = limited(shift + ratio * feature["mean"], CLIP)
            feature["within"] = min(ratio * feature["within"], CLIP)
            feature["overall"] = min(ratio * feature["overall"], CLIP)
            for label in range(len(self.classes)):
                if self.classes[label]["count"] > 0:
                    self.means[label, j] = limited(shift + ratio * self.means[label, j], CLIP)
                for block in range((self.classes[label]["size"] + WIDTH - 1) // WIDTH):
                    rows = self.rows[label, block]
                    store(rows, j, clip(fma(load(rows, j), ratio, shift), -CLIP, CLIP))

    # Python only.

    def state(self) -> State:
        groups = {"class": self.classes, "feature": self.features, "all": self.sums}
        records = {
            f"{group}_{name}": array for group, own in groups.items() for name, array in fields(own).items()
        }
        return {"rows": self.rows, "means": self.means, **records}

    def is_sound(self) -> bool:
        size, place = self.classes["size"], self.classes["next"]
        return bool(((place >= 0) & (place <= size) & (size <= WIDTH * self.rows.shape[-3])).all())

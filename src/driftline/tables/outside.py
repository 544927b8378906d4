"""Outside experts in a job: each key has a pool of its own, which sees the features that its model does."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from driftline._base.typing import HUGE, Array
from driftline.cores.robust.weights import LIGHTEST
from driftline.models.experts.members import Example, Row, check_experts
from driftline.models.experts.pool import Pool
from driftline.models.experts.scoring import ClassScoring, NumberScoring
from driftline.runtime.grouping import Grouping
from driftline.runtime.keyed import Results
from driftline.tables.options import Options


class OutsideExperts:
    def __init__(self, experts: Sequence[Any], options: Options) -> None:
        self.experts, self.options = check_experts(experts, options.spec.classifies), options
        self.pools: dict[int, Pool] = {}

    def mix(self, grouping: Grouping, y: Array, weights: Array, out: Results) -> None:
        """Replace a batch's forecasts with the pools'."""
        options, classifies = self.options, self.options.spec.classifies
        y, weights = grouping.gather(y), grouping.gather(weights)
        for key, part in zip(grouping.keys.tolist(), map(slice, grouping.starts, grouping.ends)):
            if key not in self.pools:
                scoring = (
                    ClassScoring() if classifies else NumberScoring(options.level, options.loss == "poisson")
                )
                self.pools[key] = Pool(self.experts, scoring)
            rows: list[Row] = [
                {j: cell for j, cell in enumerate(cells) if abs(cell) < HUGE}
                for cells in out.features[part].tolist()
            ]
            examples = [
                Example(row, int(label) if classifies else label, weight)
                if abs(label) < HUGE and weight > LIGHTEST
                else None
                for row, label, weight in zip(rows, y[part].tolist(), weights[part].tolist())
            ]
            own = [dict(enumerate(value)) if classifies else value[0] for value in out.value[part].tolist()]
            mixed = [one.mixed for one in self.pools[key].run(rows, own, examples, options.delay)]
            out.value[part] = [list(odds.values()) for odds in mixed] if classifies else np.c_[mixed]

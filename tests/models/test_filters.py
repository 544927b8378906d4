"""The vector filters against the textbook's matrices, and compiled code against its own source."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import block_diag
from streams import linear

from driftline.cores import classification, regression
from driftline.cores.classification import Classification
from driftline.cores.combination import Combination
from driftline.cores.experts import covariance, filters
from driftline.cores.experts.softmax import FLATTEST, SURPRISE, SoftmaxBank
from driftline.cores.intervals import IntervalCore
from driftline.cores.likelihoods import Softmax
from driftline.cores.mixing.stacker import KalmanStacker
from driftline.cores.portfolio import PortfolioCore
from driftline.cores.protocols import Example
from driftline.cores.robust.scaler import Scaler
from driftline.jit import compiled, lanes
from driftline.runtime.stream import LEARN, Pass, Stream, run_rows
from driftline.state.tree import Packed


@pytest.mark.parametrize("features", [3, 131])
def test_each_lane_is_a_kalman_filter(features):
    X, y, _ = linear(6 if features > 128 else 60, features)
    bank, size = filters.KalmanFilters.new(features, 1, regression.FILTERS), features + 1
    weights = np.zeros((lanes.WIDTH, size))
    covariances = [np.diag([filters.LEVEL_PRIOR] + [lane.prior] * features) for lane in regression.FILTERS]
    kept = np.eye(size)
    kept[: covariance.CORRELATED, : covariance.CORRELATED] = 1
    for x in np.repeat([[1.0], [-1.0]] * 200, features, axis=1):  # settle the units first
        bank.take(x)
    for x, label in zip(X, y):
        bank.take(x)
        fitted, variance = bank.fit(0)
        precision = 1 / (1 + variance)
        bank.correct(0, (label - fitted) * precision, precision, 0)
        z = bank.z
        for w, P, lane in zip(weights, covariances, regression.FILTERS):
            gain = P @ z / (1 + z @ P @ z)
            w += gain * (label - w @ z)
            P -= np.outer(gain, P @ z) * kept
            P += np.diag([lane.drift + lane.level_drift] + [lane.drift] * features)
    assert_allclose(bank.weights[0].T, weights, atol=1e-7)


@pytest.mark.parametrize("size", [1, 2, 3, *range(covariance.TILE - 1, covariance.TILE + 3), 129])
def test_a_compiled_sweep_is_an_outer_and_a_matrix_product(size):
    rng, places = np.random.default_rng(size), np.vectorize(covariance.pair_at)(*np.indices((size, size)))
    triangle, (pending, gain) = rng.normal(size=(places.max() + 1, 16)), rng.normal(size=(2, size, 16))
    z = rng.normal(size=size)
    expected = triangle[places] - pending * pending[:, None] * (1 - np.eye(size))[..., None]
    arguments = triangle[None], pending[None], z, gain
    compiled(covariance.sweep_each, *arguments)(*arguments)
    assert_allclose(triangle[places], expected, atol=1e-12)
    assert_allclose(gain, np.einsum("ijk,j->ik", expected, z), atol=1e-12)


@pytest.mark.parametrize("fault", ["covariance", "weights"])
def test_a_broken_filter_starts_again_and_the_others_go_on(fault):
    X, y, _ = linear(40, 3)
    sound, broken = (filters.KalmanFilters.new(3, 1, regression.FILTERS) for _ in range(2))
    for t, (x, label) in enumerate(zip(X, y)):
        if t == 20:
            getattr(broken, fault)[0, 0, 0] = -1e7
        for bank in sound, broken:
            bank.take(x)
            fitted, variance = bank.fit(0, absurd=1e6)
            bank.correct(0, (label - fitted) / (1 + variance), 1 / (1 + variance), 0)
    assert_allclose(broken.weights[..., 1:], sound.weights[..., 1:], rtol=1e-12)
    assert_allclose(broken.weights[..., 0], sound.weights[..., 0], atol=0.4)


@pytest.mark.parametrize("ratio", [1.0, 1.3, 50.0])
def test_a_change_of_units_is_exact_but_for_the_prior(ratio):
    X, y, _ = linear(20, 3)
    bank = filters.KalmanFilters.new(3, 1, regression.FILTERS)
    for x, label in zip(X, y):
        bank.take(x)
        fitted, variance = bank.fit(0)
        precision = 1 / (1 + variance)
        bank.correct(0, (label - fitted) * precision, precision, 0)

    def belief(lane=3):
        bank.apply_pending(0)
        bank.pending[:] = 0
        entries = [[covariance.pair_at(i, j) for j in range(4)] for i in range(4)]
        return bank.weights[0, :, lane].copy(), bank.covariance[0, entries, lane]

    loosest = regression.FILTERS[3].loosest
    (w, P), change = belief(), np.diag([1, 1, ratio, 1])
    change[0, 2] = 0.7
    w, P = change @ w, change @ P @ change.T
    if P[2, 2] > loosest:
        gain = P[2] / (P[2, 2] + 1 / (1 / loosest - 1 / P[2, 2]))
        w, P = w - gain * w[2], P - np.outer(gain, P[2])
    bank.rebase(0, 2, 0.7, ratio)
    for actual, expected in zip(belief(), (w, P)):
        assert_allclose(actual, expected, atol=1e-9)


def test_the_scaler_keeps_the_mean_and_deviation():
    values = np.random.default_rng(0).uniform(5, 9, size=512)
    values[:2] = 5, 9
    scaler = Scaler.new(1)
    for value in values:
        scaler.observe(0, value)
    assert scaler.standard(0, 8.0) == pytest.approx((8 - values.mean()) / values.std(), abs=0.3)


def test_the_stack_is_ridge_regression():
    X, y, _ = linear(100, lanes.WIDTH)
    stack = KalmanStacker.new(prior=0.1)
    for x, label in zip(X, y):
        stack.learn(x, stack.correction(x) - label, 1.0, 0.0, lanes.WIDTH)
    assert_allclose(stack.weights, np.linalg.solve(X.T @ X + 10 * np.eye(lanes.WIDTH), X.T @ y), atol=1e-6)


def test_the_softmax_step_is_newtons():
    rng = np.random.default_rng(0)
    bank, softmax = SoftmaxBank.new(2, 4, classification.FILTERS), Softmax.new(4, declared=True)
    for label in rng.integers(4, size=30):
        bank.learn(softmax, Example(rng.normal(size=2), label, 1.0, 0, 0, True, False, label, 0.0, 0.0))
    bank.filters.take(rng.normal(size=2))
    p, lane, seen, weight = rng.dirichlet(np.ones(4)), 6, 2, 1.5
    softmax.lanes[:] = p[:, None]
    bank.variances[:] = [bank.filters.fit(label)[1] for label in range(4)]

    entries = [[covariance.pair_at(i, j) for j in range(3)] for i in range(3)]
    prior = block_diag(*bank.filters.covariance[:, entries, lane])
    error, rows = np.eye(4)[seen] - p, np.kron(np.eye(4), bank.filters.z)
    h = (p + FLATTEST + SURPRISE * error**2) * weight
    posterior = np.linalg.inv(np.linalg.inv(prior) + rows.T @ (np.diag(h) - np.outer(h, h) / h.sum()) @ rows)
    expected = bank.filters.weights[..., lane].ravel() + posterior @ rows.T @ error * weight
    bank.correct(softmax, seen, weight, delay=10**12)  # so late that nothing drifts
    assert_allclose(bank.filters.weights[..., lane].ravel(), expected, atol=1e-9)
    assert_allclose(bank.filters.covariance[:, np.diag(entries), lane].ravel(), np.diag(posterior), atol=1e-9)


def test_the_stackers_steps_on_each_class_are_one_newton_step(monkeypatch):
    monkeypatch.setattr(classification, "STACKER_SURPRISE", 0.0)
    monkeypatch.setattr(classification, "STACKER_DRIFT", 0.0)
    rng, core = np.random.default_rng(0), Classification.new(1, 4, declared=True)
    ticket, used, p = core.tickets(1).at(0), len(core.lane_names()), rng.dirichlet(np.ones(4) * 5)
    ticket.value[:] = core.softmax.lanes[:, classification.STACKED] = p
    signals = ticket.cache.signals[0, :, :used] = rng.normal(size=(4, used))
    core.restack(ticket, seen=1, pace=1.0)
    hessian = (
        signals.T @ (np.diag(p) - np.outer(p, p)) @ signals + np.eye(used) / classification.STACKER_PRIOR
    )
    expected = np.linalg.solve(hessian, signals.T @ (np.eye(4)[1] - p))
    assert_allclose(core.mixture.stacker.weights[:used], expected, atol=1e-7)


CORES = {
    "regression": lambda: regression.Regression.new(4),
    "classification": lambda: Classification.new(4, 3),
    "combination": lambda: Combination.new(4, 0.7),
    "intervals": lambda: IntervalCore.new(0.5),
    "portfolio": lambda: PortfolioCore.new(4, 0.01),
}


@pytest.mark.parametrize("name", CORES)
def test_compiled_equals_interpreted(name):
    X, y, _ = linear(60)
    results = []
    for compiling in False, True:
        stream = Packed(Stream.new(CORES[name](), delay=1)).tree
        out, rows = np.zeros((60, stream.queue.value.shape[1])), np.exp(X[:, : stream.queue.x.shape[1]] / 9)
        arguments = stream, Pass(rows, np.digitize(y, [0, 2]) * 1.0, np.ones(60), out, LEARN)
        with np.errstate(divide="ignore", invalid="ignore"):
            (compiled(run_rows, *arguments) if compiling else run_rows)(*arguments)
        results.append(out)
    assert_allclose(*results, atol=1e-7)

"""The classifier's last layer: nearest rows, recent labels, and the pool of forecasts."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize_scalar
from sklearn.neighbors import KNeighborsClassifier

import driftline as dl
from driftline.cores.mixing.soft_bayes import SoftBayes
from driftline.cores.nonlinear import neighbours
from driftline.cores.nonlinear.duty import FIRST_SHIFT, REST, SHIFT
from driftline.cores.nonlinear.refinement import START
from driftline.cores.robust.scaler import Scaler
from driftline.state import checkpoint, container


def losses(X, y, delay=0, **options):
    forecasts = dl.Classifier(classes=np.unique(y), **options).run(X, y, delay=delay)
    return -np.log(forecasts[np.arange(len(y)), y])


def clusters(rows, drift=0.0):
    """Three classes of four clusters each, and two columns of noise."""
    rng = np.random.default_rng(0)
    centres = 3 * rng.normal(size=(12, 3)) + drift * rng.normal(size=(rows, 12, 3)).cumsum(axis=0)
    cluster = rng.integers(12, size=rows)
    X = centres[np.arange(rows), cluster] + 0.4 * rng.normal(size=(rows, 3))
    return np.c_[X, rng.normal(size=(rows, 2))], cluster % 3


def test_clusters_are_learned_from_few_rows_as_well_as_by_nearest_neighbours():
    X, y = clusters(250)
    X /= X.std(axis=0)
    peer = KNeighborsClassifier(3).fit(X[:175], y[:175]).predict(X[175:])
    ours = dl.Classifier().fit(X[:175], y[:175]).predict(X[175:])
    assert np.mean(ours == y[175:]) >= np.mean(peer == y[175:]) > 0.7
    assert losses(X, y)[100:].mean() < losses(X, y, linear=True)[100:].mean() * 0.75


@pytest.mark.parametrize("delay", [0, 30])
def test_drifting_clusters_are_followed(delay):
    X, y = clusters(2000, drift=0.05)
    assert losses(X, y, delay)[200:].mean() < losses(X, y, delay, linear=True)[200:].mean() * 0.6


def test_classes_that_take_turns_are_forecast_nearly_as_well_as_can_be():
    rng = np.random.default_rng(0)
    y = np.concatenate([rng.permutation(4) for _ in range(500)])
    assert losses(rng.normal(size=(2000, 2)), y)[500:].mean() < 1.15 * np.log(24) / 4


def logistic(rows):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, 5))
    return X, (X.sum(axis=1) + rng.logistic(size=rows) > 0).astype(int)


def test_it_costs_little_on_linear_data_and_nothing_at_first():
    X, y = logistic(3000)
    default, plain = losses(X, y), losses(X, y, linear=True)
    assert_array_equal(default[:START], plain[:START])
    assert default.mean() < 1.01 * plain.mean()


def test_a_young_model_can_still_be_made_linear(tmp_path):
    X, y = clusters(200)
    dl.Classifier().fit(X[:100], y[:100]).save(tmp_path / "m.dl")
    model, plain = dl.load(tmp_path / "m.dl").set_params(linear=True), dl.Classifier(linear=True)
    assert_array_equal(model.run(X[100:], y[100:]), plain.run(X, y)[100:])


def test_it_rests_on_linear_data_and_comes_back_when_the_labels_take_turns():
    X, y = logistic(FIRST_SHIFT + 100)
    model = dl.Classifier().fit(X, y)
    duty = lambda: model._runner.core.refinement.duty  # noqa: E731
    assert duty().is_resting()
    rng = np.random.default_rng(1)
    y = np.concatenate([rng.permutation(2) for _ in range(REST // 2 + 2 * SHIFT)])
    model.run(rng.normal(size=(len(y), 5)), y)
    assert not duty().is_resting()


def test_nearness_is_that_of_the_raw_rows_after_the_units_have_moved():
    rng = np.random.default_rng(0)
    X, y = (
        rng.uniform(size=(51, 3)) * [1, 100, 0.01] + np.arange(51)[:, None] * [0.02, 0, 0],
        np.arange(50) % 2,
    )
    scaler, near = Scaler.new(3), neighbours.Neighbours.new(3, 2, neighbours.FEW)
    for x, label in zip(X, y):
        for j, value in enumerate(x):
            scaler.observe(j, value)
        near.follow(scaler)
        near.take(x, scaler)
        near.learn(label, 1.0, 0.0, neighbours.FEW)
    near.take(X[-1], scaler)
    own = near.features
    spreads = own["within"] + neighbours.LEAST_SPREAD * own["overall"]
    gaps = np.minimum(abs(X[:-1] - X[-1]) / own["scale"] / spreads, neighbours.WIDEST)
    distances = np.average(gaps, axis=1, weights=own["overall"] / spreads) + neighbours.NEAREST
    for label in 0, 1:
        inverse = 1 / distances[y == label]
        expected = inverse.max(), (inverse**4).sum(), (inverse**12).sum()
        assert_allclose(near.nearness(label)[:3], expected, rtol=5e-3)


def test_the_pool_comes_near_the_best_mean_of_two_forecasts():
    rng = np.random.default_rng(0)
    given = rng.choice([0.02, 0.9], size=(2000, 2), p=[0.3, 0.7])
    pool, ours = SoftBayes.new([0.99, 0.01]), 0.0
    for row in given[:, :, None]:
        ours -= np.log(pool.mix(row, 0))
        pool.learn(row, 0, 1.0)
    best = minimize_scalar(lambda w: -np.log(given @ [w, 1 - w]).sum(), bounds=(0, 1)).fun
    assert ours < 1.05 * best < -0.7 * np.log(given).sum(axis=0).max()


@pytest.mark.parametrize(("name", "value"), [("class_size", 33), ("class_next", -1), ("class_next", 33)])
def test_edited_neighbours_are_refused(name, value, tmp_path):
    dl.Classifier().fit(*clusters(100)).save(tmp_path / "m.dl")
    header, parts = checkpoint.read(tmp_path / "m.dl")
    arrays = parts["refinement.neighbours"].arrays
    arrays[name] = np.full_like(arrays[name], value)
    container.write(tmp_path / "m.dl", *checkpoint.stored(header, parts))
    with pytest.raises(dl.InputError, match="out of range"):
        dl.load(tmp_path / "m.dl")

"""The tests that Optuna ships for the authors of samplers."""

import pytest

from pgpeopt.integrations import PGPESampler

suite = pytest.importorskip("optuna.testing.pytest_samplers")


class TestPGPESampler(
    suite.BasicSamplerTestCase, suite.RelativeSamplerTestCase, suite.SingleOnlySamplerTestCase
):
    @pytest.fixture
    def sampler(self):
        return lambda: PGPESampler(seed=0)

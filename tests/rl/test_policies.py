"""The kinds of policy, and their files."""

import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
import torch
from torch import nn

from pgpeopt import PGPE, Integer, Real, load
from pgpeopt.rl import (
    Controller,
    LinearPolicy,
    MLPPolicy,
    RecurrentPolicy,
    Rollout,
    TorchPolicy,
    evaluate,
    load_policy,
)

OBSERVATIONS = np.random.default_rng(0).uniform(-1, 1, (6, 3))


def train(policy, **options):
    task = Rollout("Pendulum-v1", policy, max_episode_steps=10)
    return PGPE(max_evals=40, random_state=0, **options).fit(task)


def actions(policy):
    policy.reset()
    return [policy(observation).tolist() for observation in OBSERVATIONS]


@pytest.mark.parametrize(
    ("policy", "n_params"),
    [(LinearPolicy(), 21), (LinearPolicy(bias=False), 18), (MLPPolicy(), 323), (RecurrentPolicy(2), 27)],
)
def test_sizes(policy, n_params):
    assert Rollout("Acrobot-v1", policy).n_params == n_params


def test_a_module_acts_as_the_same_mlp_does_and_is_left_alone():
    module = torch.nn.Sequential(torch.nn.Linear(3, 4), torch.nn.Tanh(), torch.nn.Linear(4, 1)).double()
    before = torch.nn.utils.parameters_to_vector(module.parameters()).clone()
    params = np.random.default_rng(0).normal(0, 0.3, 21)
    ours, theirs = (
        actions(Rollout("Pendulum-v1", policy, normalize=False).make_policy(params))
        for policy in (MLPPolicy(4), TorchPolicy(module))
    )
    np.testing.assert_allclose(ours, theirs, rtol=1e-6)
    train(TorchPolicy(module))
    assert torch.equal(before, torch.nn.utils.parameters_to_vector(module.parameters()))
    assert module.training


class Doubling(nn.Sequential):
    def forward(self, inputs):
        return 2 * super().forward(inputs)


def hooked():
    module = nn.Linear(3, 1)
    module.register_forward_hook(lambda module, inputs, outputs: -outputs)
    return module


MODULES = {
    "nested": lambda: nn.Sequential(
        nn.Flatten(),
        nn.Sequential(nn.Linear(3, 5, False), nn.ReLU(), nn.Dropout()),
        nn.Linear(5, 1),
        nn.Sigmoid(),
    ),
    "unknown layer": lambda: nn.Sequential(nn.Linear(3, 4), nn.LayerNorm(4), nn.Linear(4, 1)),
    "frozen": lambda: nn.Sequential(nn.Linear(3, 4).requires_grad_(False), nn.Linear(4, 1)),
    "shared": lambda: nn.Sequential(*[nn.Linear(3, 3)] * 2, nn.Linear(3, 1)),
    "subclass": lambda: Doubling(nn.Linear(3, 1)),
    "hook": hooked,
}


@pytest.mark.parametrize("name", MODULES)
def test_a_policy_computes_what_its_module_does(name):
    module = MODULES[name]().double().eval()
    task = Rollout("Pendulum-v1", TorchPolicy(module), normalize=False)
    params = np.random.default_rng(0).normal(0, 0.3, task.n_params)
    ours = actions(task.make_policy(params))
    nn.utils.vector_to_parameters(torch.tensor(params), [p for p in module.parameters() if p.requires_grad])
    theirs = 2 * module(torch.tensor(OBSERVATIONS)).detach().clamp(-1, 1)
    np.testing.assert_allclose(ours, theirs, atol=1e-6)


def test_a_sequential_module_is_not_called_for_each_candidate(monkeypatch):
    task = Rollout("Pendulum-v1", TorchPolicy(MODULES["nested"]()), max_episode_steps=10)
    monkeypatch.setattr(nn.Linear, "forward", None)
    assert PGPE(max_evals=40, random_state=0).fit(task).n_evals_ == 40


def test_a_recurrent_policy_remembers(toy):
    def see(env):
        if not env.time:
            env.cue = env.np_random.choice([-1, 1])
        return np.float32([env.cue * (env.time == 0), 0])

    make = toy(see=see, reward=lambda env, action: env.time * env.cue * action[0], length=2)
    optimizer = PGPE(max_evals=600, random_state=0).fit(Rollout(make, RecurrentPolicy(2), n_episodes=3))
    assert evaluate(optimizer.best_policy_, make, random_state=0).mean() > 0.8


def test_bang_bang_climbs_the_mountain():
    controller = Controller(lambda params, observation: 2 * (observation[1] > params[0]), x0=[0.05])
    optimizer = PGPE(max_steps=20_000, random_state=0).fit(Rollout("MountainCar-v0", controller))
    assert optimizer.best_score_ > -160  # The start never arrives, and scores -200.


class Ramp:
    def __init__(self, params):
        self.params, self.time = params, 0

    def __call__(self, observation):
        self.time += 1
        return self.params["shape"](self.params["gain"]) * (self.time >= self.params["delay"])


RAMP = Controller(Ramp, space={"gain": Real(-1, 1), "delay": Integer(1, 5), "shape": [np.square, np.cos]})


def test_a_class_over_a_mixed_space_is_made_anew_for_each_episode(toy):
    task = Rollout(toy(reward=lambda env, action: -action[0] * (1 if env.time < 2 else -1)), RAMP)
    assert task({"gain": 0.0, "delay": 3, "shape": np.cos}) == task([0.0, 3.2, 1]) == 3
    optimizer = PGPE(max_evals=300, random_state=0).fit(task)
    assert optimizer.best_params_["delay"] == 3
    assert optimizer.best_score_ > 2.8


@pytest.mark.parametrize("policy", [LinearPolicy(), MLPPolicy(np.array([3, 2])), RecurrentPolicy(3)])
def test_a_checkpoint_and_a_file_keep_the_policy(policy, tmp_path):
    optimizer = train(policy, checkpoint=tmp_path / "run")
    optimizer.best_policy_.save(tmp_path / "policy.npz")
    for restored in (load_policy(tmp_path / "policy.npz"), load(tmp_path / "run").best_policy_):
        assert actions(restored) == actions(optimizer.best_policy_)


def test_a_file_loads_in_a_process_without_gymnasium(tmp_path):
    policy = train(MLPPolicy(3)).best_policy_
    policy.save(tmp_path / "policy.npz")
    script = (
        "import sys; sys.modules['gymnasium'] = None\n"
        "from pgpeopt.rl import load_policy\n"
        f"policy = load_policy(sys.argv[1]); print([policy(o).tolist() for o in {OBSERVATIONS.tolist()}])"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, tmp_path / "policy.npz"], text=True)
    assert printed.strip() == str(actions(policy))


@pytest.mark.parametrize(
    "policy", [RAMP, Controller(np.dot, x0=np.ones(3)), TorchPolicy(torch.nn.Linear(3, 1))]
)
def test_code_is_handed_in_again(policy, tmp_path):
    trained = train(policy).best_policy_
    trained.save(tmp_path / "policy.npz")
    assert actions(load_policy(tmp_path / "policy.npz", policy)) == actions(trained)
    with pytest.raises(ValueError, match=f"policy={type(policy).__name__}"):
        load_policy(tmp_path / "policy.npz")


def test_bad_files_are_named(tmp_path):
    path = tmp_path / "policy.npz"
    train(None).best_policy_.save(path)
    whole, arrays = path.read_bytes(), dict(np.load(path))
    for content in (b"", whole[: len(whole) // 2], b"text"):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="damaged"):
            load_policy(path)
    np.savez(path, **arrays | {"params": np.array([print], dtype=object)})
    with pytest.raises(ValueError, match="damaged"):
        load_policy(path)
    np.savez(path, **arrays | {"header": arrays["header"].item().replace(b'"version": 1', b'"version": 9')})
    with pytest.raises(ValueError, match="version 9"):
        load_policy(path)


def test_evaluate_takes_any_form_of_policy_and_environment():
    policy = train(RecurrentPolicy(2)).best_policy_

    class Foreign:
        reset = staticmethod(policy.reset)
        __call__ = staticmethod(policy)

    expected = evaluate(policy, "Pendulum-v1", 3, random_state=0)
    assert len(set(expected)) == 3
    for env in (gym.make("Pendulum-v1"), lambda: gym.make("Pendulum-v1"), Rollout("Pendulum-v1")):
        for each in (policy, Foreign()):
            np.testing.assert_array_equal(evaluate(each, env, 3, random_state=0), expected)


def test_saving_replaces_a_policy_and_no_other_file(tmp_path):
    optimizer = train(None, checkpoint=tmp_path / "run")
    with pytest.raises(FileExistsError, match="not a saved policy"):
        optimizer.best_policy_.save(tmp_path / "run")
    assert load(tmp_path / "run").n_evals_ == 40
    for policy in (optimizer.best_policy_, train(MLPPolicy(2)).best_policy_):
        policy.save(tmp_path / "policy.npz")
        assert actions(load_policy(tmp_path / "policy.npz")) == actions(policy)

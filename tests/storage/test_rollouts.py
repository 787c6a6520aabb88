"""What a rollout learns along a run is saved with it, and does not depend on who evaluates."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from pgpeopt import PGPE, REINFORCE, ActorCritic, ClassicPGPE, NaturalActorCritic, load
from pgpeopt.rl import Controller, Rollout, evaluate, load_policy

pytestmark = pytest.mark.filterwarnings("error:The run in")
OBSERVATIONS = np.random.default_rng(0).normal(0, 0.1, (30, 4))


def actions(policy):
    return [policy(observation) for observation in OBSERVATIONS]


@pytest.mark.parametrize("kind", [PGPE, ClassicPGPE, REINFORCE, ActorCritic, NaturalActorCritic])
def test_checkpoints_and_workers_leave_the_run_as_it_is(kind, tmp_path, assert_same_run):
    task, path, copies = Rollout("CartPole-v1", max_episode_steps=30), tmp_path / "run", []
    settings = {"max_steps": 1500, "batch_size": 6, "random_state": 0}
    whole = kind(**settings).fit(task)
    with ThreadPoolExecutor(3) as executor:
        optimizer = kind(**settings, checkpoint=path, n_jobs=3)
        optimizer.fit(task, executor=executor, callback=lambda _: copies.append(path.read_bytes()))
    assert_same_run(optimizer, whole)
    assert actions(load(path).best_policy_) == actions(whole.best_policy_)
    # Cut in the middle of a batch, as by a crash, unless that part has just been forced to the disk.
    middle = len(copies) // 2
    earlier, later = copies[middle : middle + 2]
    path.write_bytes(later[: (len(earlier) + len(later)) // 2] if later.startswith(earlier) else later)
    assert_same_run(load(path, n_jobs=None).fit(task), whole)


def test_a_controller_is_handed_in_again(tmp_path):
    controller = Controller(lambda params, observation: int(params @ observation > 0), x0=np.zeros(4))
    optimizer = PGPE(max_steps=500, random_state=0).fit(
        Rollout("CartPole-v1", controller, max_episode_steps=20)
    )
    optimizer.save(tmp_path / "run")
    with pytest.raises(ValueError, match=r"load\(path, policy="):
        actions(load(tmp_path / "run").best_policy_)
    assert actions(load(tmp_path / "run", policy=controller).best_policy_) == actions(optimizer.best_policy_)


def test_the_policy_of_the_first_release_still_balances_the_pole():
    """Never write this fixture again: it stands for the files that users hold."""
    policy = load_policy(Path(__file__).with_name("release-0.1-policy.npz"))
    assert evaluate(policy, "CartPole-v1", n_episodes=2, random_state=0).tolist() == [500, 500]

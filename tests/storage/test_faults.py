"""Killed processes, full disks, and files that are damaged, foreign or too new."""

import os
import pickle
import signal
import struct

import numpy as np
import pytest

from pgpeopt import PGPE, PGPESearchCV, load

pytestmark = pytest.mark.filterwarnings("error:The run in")
posix = pytest.mark.skipif(os.name != "posix", reason="needs fork, signals and resource limits")
X0 = np.array([0.8, -0.6, 0.4])

# Forks, so that a life costs no imports. The timer counts CPU time, so load does not change the test, and
# its signal ends the process on the spot, as SIGKILL does.
KILLER = """
    import os, random, signal, time, warnings
    import filelock, numpy as np
    from pgpeopt import PGPE, EvolutionStrategy
    from pgpeopt.storage import checkpoint

    warnings.simplefilter("error")
    checkpoint.LEAST_LATER_BYTES = 0  # So that many kills fall into a rewriting.
    random.seed(0)

    def plain(x):
        os.write(calls, b".")
        return -float(np.sum(np.abs(x) ** 1.5))

    def noisy(x, seed):
        return plain(x) + 0.01 * np.sin(seed)

    cases = [("a", PGPE, plain, 500), ("b", PGPE, noisy, 800), ("c", EvolutionStrategy, plain, 1500)]
    for name, kind, f, n in cases:
        calls = os.open(os.devnull, os.O_WRONLY)
        settings = dict(x0=[0.8, -0.6, 0.4], max_evals=n, random_state=0)
        kind(**settings).fit(f).save(name + "-whole")
        began = time.process_time()
        kind(**settings, checkpoint=name + "-timed").fit(f)
        life = (time.process_time() - began) / 6
        calls, n_kills = os.open(name + "-calls", os.O_WRONLY | os.O_CREAT | os.O_APPEND), 0
        while True:
            seconds = random.uniform(0.1, 1) * life * 1.03**n_kills
            if not (child := os.fork()):
                signal.setitimer(signal.ITIMER_PROF, seconds)
                kind(**settings, checkpoint=name, warm_start=True).fit(f)
                os._exit(0)
            code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
            if code != -signal.SIGPROF:
                break
            n_kills += 1
        print(name, code, n_kills, flush=True)
        if code:
            break
"""


@posix
def test_a_run_killed_at_many_random_moments_equals_an_unbroken_one(start_script, tmp_path, assert_same_run):
    out, errors = start_script(KILLER).communicate()
    assert (errors, len(out.splitlines())) == ("", 3)
    for name, code, n_kills in map(str.split, out.splitlines()):
        whole = load(tmp_path / f"{name}-whole")
        assert (code, int(n_kills) >= 3) == ("0", True)
        assert_same_run(load(tmp_path / name), whole)
        assert (tmp_path / f"{name}-calls").stat().st_size <= whole.n_evals_ + int(n_kills)


def test_a_record_that_was_being_written_is_dropped(tmp_path, monkeypatch):
    monkeypatch.setattr("pgpeopt.storage.file.SYNC_SECONDS", np.inf)
    optimizer = PGPE(x0=X0, checkpoint=tmp_path / "run")
    batch = optimizer.ask(2)
    before = len(optimizer.tell(batch[:1], [1.0]).checkpoint.read_bytes())
    after = optimizer.tell(batch[1:], [2.0]).checkpoint.read_bytes()
    for end in [*range(before, len(after), 61), len(after) - 1, len(after)]:
        (tmp_path / "cut").write_bytes(after[:end])
        loaded = load(tmp_path / "cut")
        assert (loaded.best_score_, len(loaded.pending_)) == ((2, 0) if end == len(after) else (1, 1))


@posix
def test_a_full_disk_is_reported_and_loses_nothing(tmp_path, sphere, assert_same_run):
    import resource

    optimizer = PGPE(x0=X0, max_evals=200, checkpoint=tmp_path / "run", warm_start=True, random_state=0)
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, limits[1]))
    try:
        with pytest.raises(OSError, match="intact as of its last writing"):
            optimizer.fit(sphere)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    loaded, whole = (
        load(tmp_path / "run", checkpoint=None),
        PGPE(x0=X0, max_evals=200, random_state=0).fit(sphere),
    )
    assert 0 < optimizer.n_evals_ - 1 <= loaded.n_evals_
    assert_same_run(loaded.fit(sphere), whole)
    calls, n_done = [], optimizer.n_evals_
    assert_same_run(optimizer.fit(lambda x: calls.append(x) or sphere(x)), whole)
    assert len(calls) == 200 - n_done


def flip(data, position):
    return data[:position] + bytes([data[position] ^ 1]) + data[position + 1 :]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda data: data[:-1], "damaged: it is cut short"),
        (lambda data: data[: len(data) // 2], "damaged: it is cut short"),
        (lambda data: data[:20], "damaged: it is cut short"),
        (lambda data: flip(data, 30), "damaged: a checksum"),
        (lambda data: flip(data, 46), "damaged: a checksum"),
        (lambda data: flip(data, len(data) - 50), "damaged: a checksum"),
        (lambda data: data[:8] + struct.pack("<I", 2) + data[12:], "newer pgpeopt"),
        (lambda data: b"a,b\n1,2\n", "not a run saved by pgpeopt"),
        (lambda data: pickle.dumps(PGPE()), "not a run saved by pgpeopt"),
    ],
)
def test_a_bad_file_is_named_and_left_untouched(tmp_path, sphere, spoil, message):
    path = tmp_path / "run"
    optimizer = PGPE(x0=X0, max_evals=10, checkpoint=path).fit(sphere)
    path.write_bytes(spoilt := spoil(path.read_bytes()))
    for call in (
        lambda: load(path),
        lambda: optimizer.save(path),
        lambda: PGPE(x0=X0, checkpoint=path).fit(sphere),
        lambda: PGPE(x0=X0, checkpoint=path, warm_start=True).ask(),
    ):
        with pytest.raises(ValueError, match=message):
            call()
        assert path.read_bytes() == spoilt


def test_an_empty_file_can_start_a_run_but_not_continue_one(tmp_path, sphere):
    (path := tmp_path / "run").touch()
    with pytest.raises(ValueError, match="damaged"):
        PGPE(x0=X0, checkpoint=path, warm_start=True).fit(sphere)
    assert PGPE(x0=X0, max_evals=5, checkpoint=path).fit(sphere).n_evals_ == 5


def test_a_class_that_is_not_defined_is_asked_for_and_not_imported(tmp_path, start_script):
    script = start_script("""
        import pgpeopt
        class Mine(pgpeopt.PGPE):
            __module__ = "this"
        optimizer = Mine(x0=[0.0], checkpoint="run")
        optimizer.ask()
        print("ready", flush=True)
        import time; time.sleep(600)
    """)
    assert script.stdout.readline() == "ready\n"
    with pytest.raises(ValueError, match=r"Mine, from this. Import or define"):
        load(tmp_path / "run")
    with pytest.raises(RuntimeError, match="in use by another run"):
        PGPE(x0=[0.0], checkpoint=tmp_path / "run", warm_start=True).ask()


def test_a_checkpoint_of_a_cross_validated_search_is_told_apart(tmp_path, sphere):
    from sklearn.linear_model import Ridge

    path = tmp_path / "search"
    PGPESearchCV(Ridge(), {"alpha": [1, 2]}, n_iter=2, cv=2, checkpoint=path).fit(np.eye(6), np.arange(6))
    for call in (load, PGPE(x0=X0, max_evals=2).fit(sphere).save):
        with pytest.raises(ValueError, match="checkpoint of PGPESearchCV"):
            call(path)

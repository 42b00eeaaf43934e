"""The package's own interface: runs, callbacks, rules, and the parts that stand alone."""

import os
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import games
import numpy as np
import pytest
from games import QUICK

import dqn

pytestmark = pytest.mark.in_python

CATCH = {"seed": 1, "warmup_steps": 200, "steps": 600, "log_every_steps": 200, "progress": False}


def test_it_trains_and_scores_as_the_command_does(command):
    run = dqn.train("Pong", out=Path("python"), hidden=(32,), **CATCH)
    same = command.json("train pong --seed 1 --warmup-steps 200 --steps 600 --hidden 32 --out cli")
    assert (run.weights_hash, run.steps, run.finished) == (same["weights_hash"], 600, True)
    result = dqn.evaluate(run.policy, "pong", episodes=2, max_game_frames=900)
    assert result.details == command.json("eval cli --episodes 2 --max-game-frames 900")
    assert dqn.evaluate("random", "catch", episodes=50).mean < 0


def test_bad_input_raises_an_error_that_names_it():
    with pytest.raises(ValueError, match="nearest: learning_rate"):
        dqn.train("catch", lerning_rate=1)
    with pytest.raises(dqn.InputError, match="nowhere"):
        dqn.load("nowhere")
    policy = dqn.train("catch", **CATCH).policy
    with pytest.raises(dqn.InputError, match=r"\[N, 4, 84, 84\], not \[4, 84, 84\]"):
        policy.q_values(np.zeros((4, 84, 84), np.uint8))
    with pytest.raises(dqn.InputError, match="float32"):
        policy.q_values(np.zeros((1, 4, 84, 84), np.float32))
    assert policy.q_values(np.zeros((0, 4, 84, 84), np.uint8)).shape == (0, 3)


def test_a_callback_sees_the_metrics_and_can_stop_the_run():
    rows = []
    run = dqn.train("catch", callback=[rows.append, lambda row: row["step"] < 400], **CATCH)
    assert ([row["step"] for row in rows], run.steps, run.finished) == ([200, 400], 400, False)
    assert rows[1]["loss"] > 0
    with pytest.raises(ZeroDivisionError):
        dqn.train("catch", callback=lambda _: 1 / 0, **{**CATCH, "steps": 1000})
    assert dqn.load(run.out).steps == 600


@pytest.mark.parametrize("env", ["catch", games.Quiz])
def test_ctrl_c_saves_the_run_while_other_threads_go_on(env):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    started = threading.Event()
    interrupter = threading.Thread(
        target=lambda: started.wait() and os.kill(os.getpid(), signal.SIGINT)
    )
    interrupter.start()
    with pytest.raises(KeyboardInterrupt):
        dqn.train(env, out="run", callback=lambda _: started.set(), **{**CATCH, "steps": 1e9})
    interrupter.join()
    more = {**CATCH, "steps": dqn.load("run").steps + 200}
    assert (
        dqn.train(env, out="run", **more).weights_hash
        == dqn.train(env, out="whole", **more).weights_hash
    )


def test_runs_in_threads_keep_apart():
    with ThreadPoolExecutor(3) as pool:
        runs = pool.map(
            lambda i: dqn.train(games.Quiz, out=f"run{i}", threads=2, **CATCH), range(3)
        )
    assert len({run.weights_hash for run in runs}) == 1


def test_progress_goes_to_pythons_own_stream(capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "ipykernel", None)
    dqn.train("catch", minutes=0.01)
    shown = capsys.readouterr().err
    assert "Training catch" in shown
    assert "\x1b" not in shown


def restated(batch):
    """What `scalar` does, with double Q."""
    rows = np.arange(len(batch.q))
    value = batch.next_target_q[rows, batch.next_q.argmax(1)]
    error = batch.q[rows, batch.actions] - (batch.rewards + batch.discounts * value)
    gradient = np.zeros_like(batch.q)
    gradient[rows, batch.actions] = batch.weights * error / len(rows)
    assert batch.target_q.shape == batch.q.shape
    return gradient, abs(error)


def test_a_loss_that_restates_a_built_in_one_gives_its_weights():
    options = {**CATCH, "prioritized": True, "target_sync_steps": 100}
    ours = dqn.train("catch", preset="scalar", target="double", **options).policy.tensors()
    for steps in (400, 600):
        run = dqn.train("catch", loss=restated, out="own", **{**options, "steps": steps})
    for name, weights in run.policy.tensors().items():
        assert weights == pytest.approx(ours[name], abs=1e-5)
    with pytest.raises(dqn.InputError, match="custom_loss is 'restated', but none"):
        dqn.train(out="own", steps=800)


def test_a_loss_sees_states_and_atoms():
    kept = []

    def look(batch):
        kept.append(batch)
        assert batch.q.shape == (16, 3, 5)
        assert batch.states.pixels.shape == (16, 4, 9, 12)
        assert set(batch.states.features[:, -1]) == {0, 50}
        assert batch.states.mask[range(16), batch.actions].all()
        for array in (batch.states.pixels, batch.states.features, batch.states.mask):
            with pytest.raises(ValueError, match="read-only"):
                array[:] = 0
        return np.zeros_like(batch.q)

    options = {**QUICK, "steps": 204, "progress": False}
    dqn.train(games.MaskedMixed, loss="quantile", quantiles=5, custom_loss=look, **options)
    with pytest.raises(dqn.Error, match="only while"):
        _ = kept[0].next_states


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (
            {"loss": lambda batch: batch.q[:, 0]},
            "the loss failed in update 1: its gradient has shape",
        ),
        ({"loss": lambda batch: batch.q * np.nan}, "NaN"),
        ({"explore": lambda choice: [3] * 8}, "exploration failed at step 201: it chose action 3"),
    ],
)
def test_a_faulty_rule_is_named_and_the_run_is_saved(rule, message):
    with pytest.raises(dqn.UserCodeError, match=message):
        dqn.train("catch", out="run", **rule, **CATCH)
    assert dqn.load("run").steps == 200


def test_an_exploration_rule_learns_and_resumes():
    def boltzmann(choice):
        noisy = choice.q / 0.2 + choice.rng.gumbel(size=choice.q.shape)
        return np.where(choice.mask, noisy, -np.inf).argmax(1)

    options = {**QUICK, "explore": boltzmann, "progress": False}
    dqn.train(games.Masked, out="run", **{**options, "steps": 500})
    run = dqn.train(games.Masked, out="run", **options)
    assert run.weights_hash == dqn.train(games.Masked, **options).weights_hash
    assert dqn.evaluate(run.policy, games.Masked).mean == 5


def test_the_replay_gives_back_what_the_atari_envs_showed():
    envs = dqn.AtariEnvs("breakout", 2, seed=1, max_game_frames=300)
    replay = dqn.Replay(1000, envs=2, gamma=0.5)
    rng, states, seen, scores = np.random.default_rng(0), envs.states, set(), []
    for _ in range(200):
        actions = rng.integers(len(envs.actions), size=2)
        step = envs.step(actions)
        replay.add(
            states, actions, step.rewards, step.terminated, step.truncated, step.final_frames
        )
        final_frames = iter(step.final_frames)
        for i in range(2):
            newest = next(final_frames) if step.truncated[i] else step.states[i, -1]
            outcome = None if step.terminated[i] else newest.tobytes()
            seen.add((states[i].tobytes(), actions[i], step.rewards[i], outcome))
        states, scores = step.states, scores + step.scores

    assert len(scores) == 4
    assert len(replay) > 400
    assert replay.nbytes < 400 * 84 * 84 / 5
    batch = replay.sample(500)
    assert set(batch.discounts) == {0, 0.5}
    for state, action, reward, discount, following in zip(*batch, strict=True):
        assert (
            state.tobytes(),
            action,
            reward,
            following[-1].tobytes() if discount else None,
        ) in seen
    with pytest.raises(dqn.InputError, match="final_frames"):
        replay.add(states, [0, 0], [0, 0], [False, False], [True, False])
    with pytest.raises(dqn.InputError, match="from 0 to 3"):
        envs.step([0, 4])

"""Q-values, losses, gradients and optimiser steps against PyTorch in float64."""

import functools
import subprocess
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pytest
import safetensors.torch
import torch
from programs import BUILD, Probe, simd_targets
from reference import (
    ACTIONS,
    Categorical,
    HlGauss,
    Huber,
    Net,
    Quantile,
    RMSProp,
    Squared,
    bootstrap,
)

BATCH, UPDATES, RATE = 8, 3, 2e-3
NATURE = [(32, 8, 4), (64, 4, 2), (64, 3, 1)]
SMALL = [(16, 8, 4), (32, 4, 2)]
ODD = [(7, 5, 3), (70, 2, 3), (17, 3, 1)]
DEEPMIND_RMSPROP = partial(RMSProp, decay=0.95, eps=0.01, centered=True)


def adam(eps):
    return partial(torch.optim.Adam, eps=eps)


@dataclass
class Case:
    """Our settings, and what they are meant to say."""

    settings: dict
    net: Net
    optimizer: object
    loss: object = field(default_factory=Huber)
    rule: str = "max"
    summed: bool = False
    background: bool = False
    target_network: bool = True
    max_norm: float = 0
    tau: float = 1
    rates: tuple = (RATE,) * UPDATES


def custom(net, settings=None, **meaning):
    shape = {
        "preset": "nature2015",
        "optimizer": "adam",
        "adam_epsilon": 1e-6,
        "conv_filters": [conv[0] for conv in net.convs],
        "conv_kernels": [conv[1] for conv in net.convs],
        "conv_strides": [conv[2] for conv in net.convs],
        "hidden": net.hidden,
        "frame_size": net.side,
        "stack_frames": net.frames,
    }
    return Case({**shape, **(settings or {})}, net, adam(1e-6), summed=True, **meaning)


RAINBOW_HEAD = {"atoms": 51, "dueling": True, "streams": True, "noisy": True}
CASES = {
    "nature2015": Case({"preset": "nature2015"}, Net(NATURE, [512]), DEEPMIND_RMSPROP, summed=True),
    "nips2013": Case(
        {"preset": "nips2013"},
        Net(SMALL, [256]),
        partial(RMSProp, decay=0.99, eps=1e-6, centered=False),
        Squared(),
        target_network=False,
    ),
    "fast": Case(
        {"learning_rate_decay_steps": 0},
        Net(SMALL, [256], atoms=51, dueling=True),
        adam(1e-5),
        HlGauss(),
        "munchausen",
        background=True,
    ),
    "odd": custom(Net(ODD, [100, 33], 61, 3), {"max_grad_norm": 0.05}, max_norm=0.05),
    "wide_stride": custom(Net([(32, 5, 5), (64, 5, 5)], [])),
    "dense": custom(Net([], [40], 30, 2)),
    "linear": custom(Net([], [], 84, 1)),
    "noisy_odd": custom(
        Net(ODD, [20, 33], 61, 3, noisy=True, same_padding=True),
        {
            "noisy": "true",
            "conv_padding": "same",
            "subtract_background": "true",
            "max_grad_norm": 0.05,
        },
        background=True,
        max_norm=0.05,
    ),
}
# These add rules to kernels that the cases above have tried on every instruction set.
FAMILY = {
    "double": Case(
        {"preset": "double"},
        Net(NATURE, [512], shared_bias=True),
        DEEPMIND_RMSPROP,
        rule="double",
        summed=True,
    ),
    "dueling": Case(
        {"preset": "dueling"},
        Net(NATURE, [512], dueling=True, streams=True, conv_gradient_scale=0.5**0.5),
        DEEPMIND_RMSPROP,
        rule="double",
        summed=True,
        max_norm=10,
    ),
    "c51": Case(
        {"preset": "c51"}, Net(NATURE, [512], atoms=51), adam(3.125e-4), Categorical(), max_norm=10
    ),
    "rainbow": Case(
        {"preset": "rainbow"},
        Net(NATURE, [512], **RAINBOW_HEAD),
        adam(1.5e-4),
        Categorical(),
        "double",
        max_norm=10,
    ),
    "der": Case(
        {"preset": "der"},
        Net([(32, 5, 5), (64, 5, 5)], [256], **RAINBOW_HEAD),
        adam(1.5e-4),
        Categorical(),
        "double",
        max_norm=10,
    ),
    "dopamine": Case(
        {"preset": "dopamine"}, Net(NATURE, [512], same_padding=True), adam(7.5e-5), Squared()
    ),
    "narrow_c51": custom(
        Net(SMALL, [32], atoms=7),
        {
            "loss": "categorical",
            "categorical_atoms": 7,
            "categorical_min": -1,
            "categorical_max": 2,
        },
        loss=Categorical(-1, 2, 7),
    ),
    "quantile": custom(
        Net(SMALL, [32], atoms=200, dueling=True),
        {"loss": "quantile", "dueling": "true", "target": "double"},
        loss=Quantile(),
        rule="double",
    ),
    "hl_gauss": custom(Net(SMALL, [32], atoms=51), {"loss": "hl_gauss"}, loss=HlGauss()),
    "munchausen": custom(Net(SMALL, [32]), {"target": "munchausen"}, rule="munchausen"),
    "munchausen_categorical": custom(
        Net(SMALL, [32], atoms=51),
        {"target": "munchausen", "loss": "categorical"},
        loss=Categorical(),
        rule="munchausen",
    ),
    "schedules": custom(
        Net(SMALL, [32]),
        {"target_tau": 0.3, "learning_rate_decay_steps": 2, "learning_rate_end": RATE / 2},
        tau=0.3,
        rates=(RATE, 0.75 * RATE, RATE / 2),
    ),
    "rate_never_rises": custom(
        Net(SMALL, [32]), {"learning_rate_decay_steps": 2, "learning_rate_end": 2 * RATE}
    ),
}


def assert_close(ours, exact, tolerance):
    assert (ours - exact).norm() <= tolerance * exact.norm()


@pytest.fixture(scope="module")
def real_frames(tmp_path_factory):
    probe = Probe(tmp_path_factory.mktemp("frames"))
    actions = np.random.default_rng(0).integers(18, size=300, dtype=np.int32)

    @functools.cache
    def play(side):
        played = probe("play", {"env": "seaquest", "frame_size": side}, actions=actions)
        return played["frames"].reshape(-1, side, side)

    return play


@pytest.mark.parametrize("source", ["real", "noise"])
@pytest.mark.parametrize(
    ("name", "simd"),
    [(name, simd) for name in CASES for simd in simd_targets()]
    + [(name, "auto") for name in FAMILY],
)
def test_updates(probe, real_frames, name, source, simd):
    check_updates(probe, real_frames, (CASES | FAMILY)[name], source, {"simd": simd})


@pytest.mark.parametrize("name", CASES | FAMILY)
def test_updates_on_cuda(probe, real_frames, name):
    check_updates(probe, real_frames, (CASES | FAMILY)[name], "real", {"device": "cuda"})


def test_tf32_on_cuda_is_close_and_no_closer(probe, real_frames):
    machine = {"device": "cuda", "tf32": "true"}
    check_updates(probe, real_frames, CASES["fast"], "real", machine, slack=500)
    with pytest.raises(AssertionError):
        check_updates(probe, real_frames, CASES["fast"], "real", machine)


def check_updates(probe, real_frames, case, source, machine, slack=1):
    rng = np.random.default_rng(1)
    frames = real_frames(case.net.side)
    if source == "noise":
        frames = rng.integers(256, size=frames.shape, dtype=np.uint8)
    picks = rng.integers(len(frames) - 5, size=(BATCH, 1)) + np.arange(case.net.frames)
    picks[1] = picks[0]
    columns = [
        rng.integers(ACTIONS, size=BATCH),
        rng.normal(0, 1.5, BATCH),
        rng.choice([0, 0.97], BATCH),
        rng.uniform(0.3, 1, BATCH),
    ]
    transitions = np.stack(columns, 1, dtype=np.float32)
    ours = probe(
        "learn",
        {"env": "pong", **machine, "batch_size": BATCH, "learning_rate": RATE, **case.settings},
        states=frames[picks],
        next_states=frames[picks + 1],
        transitions=transitions,
        background=frames[0] if case.background else np.zeros(0, np.uint8),
    )
    ours = {key: torch.tensor(value, dtype=torch.float64) for key, value in ours.items()}

    pixels = torch.tensor(frames, dtype=torch.float64)
    inputs = (2 * (pixels - pixels[0]) if case.background else pixels) / 255
    weights, frozen = ours["weights0"].clone().requires_grad_(), ours["weights0"]
    optimizer = case.optimizer([weights])
    for update in range(UPDATES):
        before = ours[f"weights{update}"]
        weights.data.copy_(before)
        weights.grad = None
        seen = {key.removeprefix(f"{update}."): value for key, value in ours.items()}
        check_gradient(
            case, seen, weights, frozen, inputs[picks], inputs[picks + 1], transitions, slack
        )

        if case.max_norm:
            torch.nn.utils.clip_grad_norm_(weights, case.max_norm)
        optimizer.param_groups[0]["lr"] = case.rates[update]
        optimizer.step()
        after = ours[f"weights{update + 1}"]
        assert_tensors_close(
            case.net, after - before, weights.data - before, min(1e-3 * slack, 0.1)
        )
        if update == 1:
            frozen = frozen.lerp(after, case.tau)


def assert_tensors_close(net, ours, exact, tolerance):
    for pair in zip(net.split(ours), net.split(exact), strict=True):
        assert_close(*pair, tolerance)


def check_gradient(case, ours, weights, frozen, states, next_states, transitions, slack):
    """Leaves the exact gradient in `weights`."""
    net, loss = case.net, case.loss
    actions, rewards, discounts, importance = torch.tensor(transitions, dtype=torch.float64).T
    actions = actions.long()

    def noise(network):
        return lambda layer: (ours[f"{network}_in{layer}"], ours[f"{network}_out{layer}"])

    online = partial(net, weights.detach(), noise=noise("online"))
    target = partial(net, frozen, noise=noise("target")) if case.target_network else online
    masks = [ours[f"activations{i}"] > 0 for i in range(len(net.convs) + len(net.hidden))]
    atoms = net(weights, states, noise("online"), masks, 1e-5 * slack)
    # A Q near 0 that is the mean of returns of +-10 is only as exact as they are.
    scale = loss.high if isinstance(loss, Categorical) else 0
    assert_close(ours["q"] + scale / 10, loss.q(atoms).flatten() + scale / 10, 1e-5 * slack)

    outputs = target(states), online(next_states), target(next_states)
    rewards, *following = bootstrap(case.rule, loss, actions, rewards, discounts, *outputs)
    losses = loss(atoms[range(BATCH), actions], rewards, discounts, *following)
    assert_close(ours["losses"], losses, 1e-5 * slack)
    ((importance * losses).sum() / (1 if case.summed else BATCH)).backward()
    assert_tensors_close(net, ours["gradient"], weights.grad, 1e-5 * slack)


class NatureNetwork(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.conv1 = torch.nn.Conv2d(4, 32, 8, 4)
        self.conv2 = torch.nn.Conv2d(32, 64, 4, 2)
        self.conv3 = torch.nn.Conv2d(64, 64, 3, 1)
        self.fc = torch.nn.Linear(3136, 512)
        self.head = torch.nn.Linear(512, ACTIONS)

    def forward(self, stacks):
        x = self.conv3(self.conv2(self.conv1(stacks / 255).relu()).relu()).relu()
        return self.head(self.fc(x.flatten(1)).relu())


def test_a_nature_policy_loads_in_pytorch(dqn, real_frames):
    dqn.run("train pong --preset nature2015 --warmup-steps 200 --steps 400 --seed 1 --out run")
    policy = dqn.folder / "run/policy.safetensors"
    network = NatureNetwork().double()
    network.load_state_dict(safetensors.torch.load_file(policy))

    states = real_frames(84)[:280].reshape(-1, 4, 84, 84)
    states.tofile(dqn.folder / "states")
    printed = subprocess.check_output([BUILD / "tests/q_values", policy, dqn.folder / "states"])
    ours = torch.tensor([float(value) for value in printed.split()])
    assert_close(ours, network(torch.tensor(states).double()).flatten(), 1e-5)


def test_running_a_policy_links_no_emulator():
    def has_ale(program):
        return b"ALEInterface" in (BUILD / program).read_bytes()

    assert has_ale("dqn")
    assert not has_ale("tests/q_values")

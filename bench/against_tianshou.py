"""Rainbow's steps per second beside Tianshou's, with the same settings and the same cores."""

import argparse
import time

import ale_py
import gymnasium
import tianshou
import torch
from common import dqn, gymnasium_id, print_heading, print_row
from tianshou.algorithm import RainbowDQN
from tianshou.algorithm.modelfree.c51 import C51Policy
from tianshou.algorithm.optim import AdamOptimizerFactory
from tianshou.data import Collector, PrioritizedVectorReplayBuffer
from tianshou.env import DummyVectorEnv
from tianshou.env.atari.atari_network import RainbowNet, ScaledObsInputActionReprNet
from tianshou.env.atari.atari_wrapper import frame_stack_buffer_options, wrap_deepmind
from tianshou.utils.torch_utils import policy_within_training_step

WARMUP_STEPS, CAPACITY = 1000, 20_000


def time_tianshou(game: str, untimed_steps: int, timed_steps: int) -> float:
    """As presets/rainbow.toml, but for the limit on the gradient, which Tianshou does not offer."""
    envs = DummyVectorEnv([lambda: wrap_deepmind(gymnasium.make(gymnasium_id(game)))])
    envs.seed(1)
    actions = envs.action_space[0]
    network = ScaledObsInputActionReprNet(RainbowNet(c=4, h=84, w=84, action_shape=[actions.n]))
    policy = C51Policy(model=network, action_space=actions)
    adam = AdamOptimizerFactory(lr=6.25e-5, eps=1.5e-4)
    rainbow = RainbowDQN(
        policy=policy, optim=adam, n_step_return_horizon=3, target_update_freq=2000
    )
    replay = PrioritizedVectorReplayBuffer(
        CAPACITY, 1, alpha=0.5, beta=0.4, **frame_stack_buffer_options(4)
    )
    collector = Collector(rainbow, envs, replay)
    collector.collect(n_step=WARMUP_STEPS, random=True, reset_before_collect=True)

    def learn(steps: int) -> None:
        with policy_within_training_step(policy):
            for _ in range(steps // 4):
                collector.collect(n_step=4)
                rainbow.update(replay, 32)

    learn(untimed_steps)
    start = time.perf_counter()
    learn(timed_steps)
    return timed_steps / (time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("games", nargs="*", default=["pong", "seaquest"])
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--untimed-steps", type=int, default=1000)
    parser.add_argument("--timed-steps", type=int, default=800)
    args = parser.parse_args()

    gymnasium.register_envs(ale_py)
    ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
    torch.set_flush_denormal(True)
    torch.set_num_threads(args.threads)

    print_heading("Game", "dqn, steps/s", "Tianshou, steps/s", "Ratio")
    for game in args.games:
        ours = dqn(
            *("bench", game, "--preset=rainbow", "--threads", args.threads),
            *("--warmup-steps", WARMUP_STEPS, "--replay-capacity", CAPACITY),
            *("--untimed-steps", args.untimed_steps, "--timed-steps", args.timed_steps),
        )["steps_per_second"]
        theirs = time_tianshou(game, args.untimed_steps, args.timed_steps)
        print_row(game, f"{ours:.0f}", f"{theirs:.0f}", f"{ours / theirs:.1f}")
    print(f"\nTianshou {tianshou.__version__}, PyTorch {torch.__version__}")


if __name__ == "__main__":
    main()

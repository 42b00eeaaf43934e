"""Steps per second beside Stable-Baselines3, on the same algorithm and the same cores."""

import argparse
import random
import statistics
import time
import tomllib

import ale_py
import gymnasium
import stable_baselines3
import torch
from common import ALGORITHM, GAMES_2013, dqn, gymnasium_id, print_heading, print_row
from stable_baselines3.common.env_util import make_atari_env
from stable_baselines3.common.vec_env import VecFrameStack


def dead_share(model: stable_baselines3.DQN) -> float:
    """As we count it: channels and hidden units that are 0 on each of 128 states."""
    live: list[torch.Tensor] = []
    for module in model.q_net.modules():
        if isinstance(module, torch.nn.ReLU):
            module.register_forward_hook(
                lambda _module, _input, out: live.append(out.transpose(0, 1).flatten(1).any(1))
            )
    model.q_net(model.replay_buffer.sample(128).observations)
    return float(1 - torch.cat(live).float().mean())


def time_sb3(game: str, untimed_steps: int, timed_steps: int) -> tuple[float, float]:
    """Returns steps per second, and the share of dead units."""
    settings = tomllib.loads(ALGORITHM.read_text())
    # The Nature network, the mean Huber loss and Adam with epsilon 1e-8 are its defaults.
    model = stable_baselines3.DQN(
        "CnnPolicy",
        VecFrameStack(make_atari_env(gymnasium_id(game), seed=settings["seed"]), 4),
        learning_rate=settings["learning_rate"],
        buffer_size=settings["replay_capacity"],
        learning_starts=settings["warmup_steps"],
        batch_size=settings["batch_size"],
        train_freq=settings["learn_every_steps"],
        target_update_interval=settings["target_sync_steps"],
        exploration_initial_eps=settings["epsilon_start"],
        exploration_final_eps=settings["epsilon_end"],
        max_grad_norm=settings["max_grad_norm"],
        seed=settings["seed"],
        device="cpu",
    )
    model.learn(settings["warmup_steps"] + untimed_steps)
    start = time.perf_counter()
    model.learn(timed_steps, reset_num_timesteps=False)
    return timed_steps / (time.perf_counter() - start), dead_share(model)


def other_games() -> list[str]:
    """Those that Stable-Baselines3 can make under the usual id."""
    return [
        game
        for game in ale_py.roms.get_all_rom_ids()
        if game not in GAMES_2013 and gymnasium_id(game) in gymnasium.registry
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("games", nargs="*", default=GAMES_2013)
    parser.add_argument("--other-games", type=int, help="draw this many from the rest of ALE's")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--untimed-steps", type=int, default=10_000)
    parser.add_argument("--timed-steps", type=int, default=3_000)
    args = parser.parse_args()

    if args.other_games:
        args.games = sorted(random.Random(0).sample(other_games(), args.other_games))

    gymnasium.register_envs(ale_py)
    ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
    torch.set_flush_denormal(True)  # We do so too, and it can only help.
    torch.set_num_threads(args.threads)

    print_heading("Game", "dqn, steps/s", "SB3, steps/s", "Ratio", "Dead units, dqn", "SB3")
    ratios = []
    for game in args.games:
        ours = dqn(
            *("bench", game, "--config", ALGORITHM, "--threads", args.threads),
            *("--untimed-steps", args.untimed_steps, "--timed-steps", args.timed_steps),
        )
        rate, dead = time_sb3(game, args.untimed_steps, args.timed_steps)
        ratios.append(ours["steps_per_second"] / rate)
        speeds = f"{ours['steps_per_second']:.0f}", f"{rate:.0f}", f"{ratios[-1]:.1f}"
        print_row(game, *speeds, f"{ours['dead_units']:.0%}", f"{dead:.0%}")
    print_row("geometric mean", "", "", f"{statistics.geometric_mean(ratios):.1f}", "", "")
    print(f"\n{ours['processor']}, {ours['simd']}, {args.threads} threads;", end=" ")
    print(f"Stable-Baselines3 {stable_baselines3.__version__}, PyTorch {torch.__version__}")


if __name__ == "__main__":
    main()

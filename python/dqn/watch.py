"""`dqn watch`: a film of a policy playing. The games and the saliency are C++."""

import itertools
import math
import os
from collections import deque
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from dqn import _core, _panels
from dqn._frames import Frames
from dqn._job import as_flags
from dqn._sources import Env, Sources
from dqn._video import write_video
from dqn.errors import InputError
from dqn.evaluation import PolicySource, resolve_policy
from dqn.policy import Policy, load
from dqn.training import Run

_TRACE_STEPS = 150
_MARGIN = 16
_MOST_POLICIES = 4


class _Player:
    """One policy's game, and what is shown of it."""

    def __init__(self, policy: Policy, game: _core.Playback, saliency: bool) -> None:
        self.policy, self.game = policy, game
        self.values: deque[float] = deque(maxlen=_TRACE_STEPS)
        self.rewarded: deque[bool] = deque(maxlen=_TRACE_STEPS)
        self.reach = self._strongest = 1e-9
        self._saliency = saliency

    def start_episode(self, index: int) -> None:
        self.game.start_episode(index)
        self.values.clear()
        self.rewarded.clear()
        self.score = 0.0
        self.done = False
        self.episode_label = f", episode {index + 1}" if self.game.episode_count > 1 else ""

    def advance(self) -> None:
        """Looks at the state, and then acts in it."""
        if self.done:
            return
        game = self.game
        self.screen = self._screen()
        self.q = game.q_values()
        self.values.append(float(self.q.max()))
        self.rewarded.append(game.score != self.score)
        self.score = game.score
        self.reach = max(0.99 * self.reach, float(abs(self.q - self.q.mean()).max()), 1e-9)
        self.done = game.over
        if not self.done:
            self.action = game.step()

    def _screen(self) -> Image.Image:
        picture, frame = self.game.render(), self.policy.core.frame
        if picture is None and frame.height:
            newest = Frames(self.game.state(), 1, frame).pixels[0, -frame.planes :]
            picture = newest.transpose(1, 2, 0) if frame.planes == 3 else newest[-1]
        if picture is None:
            screen = Image.new("RGB", (320, 420), _panels.RULE)
            _panels.write(screen, (_MARGIN, 200), 'This needs render_mode="rgb_array".')
            return screen
        screen = Image.fromarray(picture).convert("RGB")
        zoom = min(420 / screen.height, 540 / screen.width)
        size = (max(round(screen.width * zoom), 1), max(round(screen.height * zoom), 1))
        screen = screen.resize(
            size, Image.Resampling.NEAREST if zoom >= 2 else Image.Resampling.LANCZOS
        )
        if self._saliency:
            saliency = self.game.saliency()
            self._strongest = max(0.97 * self._strongest, float(saliency.max()), 1e-9)
            above, below = self.policy.settings["crop_top"], self.policy.settings["crop_bottom"]
            rows = above + frame.height + below
            _panels.glow(screen, saliency / self._strongest, (above / rows, 1 - below / rows))
        return screen


def _even(length: int) -> int:
    return length + length % 2


def _alone(player: _Player, width: int) -> Image.Image:
    page = Image.new("RGB", (_even(width + 340), 420), _panels.PAPER)
    page.paste(player.screen, (0, (page.height - player.screen.height) // 2))
    left, right = width + _MARGIN, page.width - _MARGIN
    name = player.policy.settings["env"].rpartition(":")[2][:22]
    _panels.write(page, (left, 8), name, 17)
    _panels.write(page, (right, 8), f"score {player.score:.6g}", 17, right=True)
    _panels.write(
        page,
        (left, 30),
        f"after {player.policy.steps:,} steps of training{player.episode_label}",
        colour=_panels.MUTED,
    )
    split = min(310, 86 + 26 * len(player.q))
    bars = (left, 54, right, split)
    _panels.action_values(page, bars, player.policy.actions, player.q, player.action, player.reach)
    _panels.value_trace(
        page, (left, split + 2, right, 414), player.values, player.rewarded, _TRACE_STEPS
    )
    return page


def _side_by_side(players: list[_Player], size: tuple[int, int]) -> Image.Image:
    width, height = max(size[0], 240), size[1]
    page = Image.new(
        "RGB",
        (_even(len(players) * (width + _MARGIN) + _MARGIN), _even(height + 150)),
        _panels.PAPER,
    )
    for place, player in enumerate(players):
        left = _MARGIN + place * (width + _MARGIN)
        _panels.write(page, (left, 8), f"{player.policy.steps:,} steps", 16)
        score = f"{'final ' if player.done else ''}score {player.score:.6g}"
        _panels.write(page, (left + width, 8), score, 16, right=True)
        page.paste(player.screen, (left, 34))
        trace = (left, height + 42, left + width, height + 144)
        _panels.value_trace(page, trace, player.values, player.rewarded, _TRACE_STEPS)
    return page


def _pages(players: list[_Player]) -> Iterator[Image.Image]:
    size = None
    for index in range(players[0].game.episode_count):
        for player in players:
            player.start_episode(index)
        while not all(player.done for player in players):
            for player in players:
                player.advance()
            size = size or players[0].screen.size
            yield _alone(players[0], size[0]) if len(players) == 1 else _side_by_side(players, size)


def _get_frame_rate(game: _core.Playback, sources: Sources) -> float:
    if game.is_atari:
        return 60 / game.frames_per_step
    if (render_fps := sources.get_render_fps(game.env_name)) and 0 < render_fps < math.inf:
        return render_fps
    game.start_episode(0)
    return 8 if game.render() is None else 25


def _through_training(run: object) -> list[Policy]:
    if isinstance(run, Run):
        run = run.out
    if not (isinstance(run, str | os.PathLike) and Path(run).is_dir()):
        raise InputError("progress needs a run's folder, which keeps its earlier policies")
    final = load(run)
    marks = {
        int(mark): path
        for path in Path(run).glob("policy-*.safetensors")
        if (mark := path.stem.removeprefix("policy-")).isdecimal() and int(mark) < 0.9 * final.steps
    }
    earlier = [marks[mark] for mark in sorted(marks)]
    picks = np.linspace(0, len(earlier) - 1, min(len(earlier), _MOST_POLICIES - 1))
    return [*(load(earlier[round(pick)]) for pick in picks), final]


def watch(
    policy: PolicySource,
    out: str | os.PathLike[str],
    env: Env | None = None,
    *,
    progress: bool = False,
    saliency: bool = False,
    seconds: float = math.inf,
    **options: object,
) -> None:
    """Records the first episode, or `episodes`, of `dqn.evaluate` with the same arguments."""
    with Sources(render=True) as sources:
        flags = as_flags({**options, "env": None if env is None else sources.name_of(env)})
        flags.setdefault("episodes", "1")
        policies = _through_training(policy) if progress else [resolve_policy(policy)]
        players = [_Player(p, _core.Playback(p.core, flags, sources), saliency) for p in policies]
        rate = _get_frame_rate(players[0].game, sources)
        max_frames = None if math.isinf(seconds) else max(1, round(seconds * rate))
        write_video(Path(out), itertools.islice(_pages(players), max_frames), rate)

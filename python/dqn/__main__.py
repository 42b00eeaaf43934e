"""The dqn command. C++ parses and runs it, and calls back for Gymnasium and for drawing."""

import os
import signal
import sys
from pathlib import Path

from dqn import _core, load
from dqn._interrupts import unwind_on_signal
from dqn._sources import Sources


@unwind_on_signal()
def _draw(command: str, paths: list[str], own: dict[str, str], play: dict[str, str]) -> None:
    """The imports are here because each takes a while."""
    out = Path(own["out"])
    if command == "report":
        from dqn.report import report

        report(paths, out, score=own["score"])
    elif command == "watch":
        from dqn.watch import watch

        progress, saliency = own["progress"] == "true", own["saliency"] == "true"
        seconds = float(own["seconds"])
        watch(paths[0], out, progress=progress, saliency=saliency, seconds=seconds, **play)
    elif command == "explain":
        from dqn.explain import explain

        explain(paths[0], out, **play)
    else:
        load(paths[0]).export(out)
    print(f"Wrote {out}", file=sys.stderr)


def main() -> int:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Python would wait for C++ to return.
    self = [sys.executable, "-P", "-m", "dqn"]
    sys.path.append("")  # For the module in an id such as my_envs:Maze-v0.
    os.environ.setdefault("SDL_NO_SIGNAL_HANDLERS", "1")  # pygame would swallow Ctrl-C.
    sys.stdout = sys.stderr  # What environments print must not get into --json.
    # A sweep's parent must not hold a simulator that its runs need.
    with Sources(keep_open=sys.argv[1:2] != ["sweep"]) as sources:
        return _core.main([os.fsencode(arg) for arg in sys.argv[1:]], self, sources, _draw)


if __name__ == "__main__":
    sys.exit(main())

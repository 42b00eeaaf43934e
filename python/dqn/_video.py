"""Frames in, a GIF or an MP4 out. They stream through ffmpeg, so memory stays flat."""

import contextlib
import itertools
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import imageio_ffmpeg
from PIL import Image

from dqn._files import staged
from dqn.errors import Error

_MP4 = ["-c:v", "libx264", "-preset", "veryfast", "-crf", "18", "-pix_fmt", "yuv420p"]
_MP4 += ["-movflags", "+faststart"]
_LOSSLESS = ["-c:v", "qtrle"]  # Stores only what changed.
_MAX_GIF_FPS = 50  # Browsers stretch a delay below 20 ms to 100 ms.


def _run_ffmpeg(directory: Path, args: list[str], frames: Iterable[Image.Image] = ()) -> None:
    """ffmpeg expands patterns and protocols in a path, so it gets fixed names in `directory`."""
    program = imageio_ffmpeg.get_ffmpeg_exe()
    command = [os.path.abspath(shutil.which(program) or program), "-loglevel", "error", "-y", *args]
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(command, cwd=directory, stdin=subprocess.PIPE, stderr=log)
        assert process.stdin is not None
        try:
            for frame in frames:
                try:
                    process.stdin.write(frame.tobytes())
                except BrokenPipeError:  # ffmpeg failed, and its log says why.
                    break
            process.communicate()
        finally:
            process.kill()
            process.wait()
            with contextlib.suppress(BrokenPipeError):
                process.stdin.close()
        if process.returncode != 0:
            log.seek(0)
            raise Error(f"ffmpeg failed: {log.read().decode(errors='replace').strip()}")


def write_video(out: Path, frames: Iterator[Image.Image], frames_per_second: float) -> None:
    """The frames are RGB, all of one size, with even sides."""
    with staged(out, ".gif", ".mp4") as path:
        first = next(frames)
        frames = itertools.chain([first], frames)
        raw = ["-f", "rawvideo", "-pix_fmt", "rgb24", "-s", f"{first.width}x{first.height}"]
        raw += ["-framerate", str(frames_per_second), "-i", "-"]
        if path.suffix == ".mp4":
            _run_ffmpeg(path.parent, [*raw, *_MP4, path.name], frames)
            return
        if frames_per_second > _MAX_GIF_FPS:
            raw += ["-vf", f"fps={_MAX_GIF_FPS}:eof_action=pass"]
        # One palette needs the whole video. In one pass, ffmpeg would keep it all in memory.
        video, palette = "video.mov", "palette.png"
        _run_ffmpeg(path.parent, [*raw, *_LOSSLESS, video], frames)
        _run_ffmpeg(path.parent, ["-i", video, "-vf", "palettegen", "-frames:v", "1", palette])
        use = "paletteuse=dither=none:diff_mode=rectangle"
        _run_ffmpeg(path.parent, ["-i", video, "-i", palette, "-lavfi", use, path.name])

"""Films an environment. Needs the `video` extra."""

import io
import logging
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from muzero_tf import files
from muzero_tf.envs.environment import Environment
from muzero_tf.errors import UserError, needing_extra
from muzero_tf.reporting.frames import frame_of

_BY_PILLOW, _BY_FFMPEG = (".gif", ".webp"), (".mp4", ".webm")
_MOST_FRAMES_PER_SECOND = 50  # Browsers slow a faster GIF down.

_log = logging.getLogger(__name__)


class Film:
    """Collects frames, compressed, and writes them in the format that the path's suffix names."""

    def __init__(self, path: Path) -> None:
        if (suffix := path.suffix.lower()) not in _BY_PILLOW + _BY_FFMPEG:
            raise UserError(f"--video={path} must end in {', '.join(_BY_PILLOW + _BY_FFMPEG)}.")
        if suffix in _BY_FFMPEG and not shutil.which("ffmpeg"):
            raise UserError(f"--video={path} needs the program ffmpeg. A .gif does not.")
        if path.is_dir():
            raise UserError(f"--video={path} is a folder. Name a file.")
        with needing_extra("video", "--video"):
            import PIL  # noqa: F401
        self._path, self._rate = path, 30.0
        self._frames: list[bytes] = []
        self._size, self._is_blank = (0, 0), True

    def __len__(self) -> int:
        return len(self._frames)

    def shoot(self, environment: Environment) -> None:
        """Adds what the environment draws: a picture, else text, else an image that it observes."""
        image, rate = frame_of(environment)
        self._is_blank &= image.getcolors(maxcolors=1) is not None
        image.save(buffer := io.BytesIO(), "png", compress_level=1)
        self._frames.append(buffer.getvalue())
        self._size = max(self._size[0], image.width), max(self._size[1], image.height)
        self._rate = min(rate, _MOST_FRAMES_PER_SECOND)

    def write(self) -> None:
        """The file takes its name only once it is whole."""
        if self._is_blank:
            _log.warning(
                "Every frame of %s is blank: render() gave pictures of one colour. See that the "
                "environment draws with render_mode='rgb_array', and that SDL_VIDEODRIVER is not "
                "dummy.",
                self._path,
            )
        self._path.parent.mkdir(parents=True, exist_ok=True)
        kind, frames = self._path.suffix.lower()[1:], map(self._padded, self._frames)
        with files.explaining("written", self._path), files.replacing(self._path) as draft:
            if f".{kind}" in _BY_PILLOW:
                timing = dict(duration=round(1000 / self._rate), loop=0)
                next(frames).save(draft, kind, save_all=True, append_images=frames, **timing)
                return
            with tempfile.TemporaryDirectory() as scratch:
                for number, frame in enumerate(frames):
                    frame.save(Path(scratch, f"{number}.png"), compress_level=1)
                options = f"-nostdin -v error -r {self._rate} -i %d.png -pix_fmt yuv420p -f {kind}"
                command = ["ffmpeg", *options.split(), str(draft.absolute())]
                done = subprocess.run(command, cwd=scratch, capture_output=True, text=True)
            if done.returncode:
                raise UserError(f"ffmpeg cannot write --video={self._path}: {done.stderr}")

    def _padded(self, frame: bytes) -> Any:
        """All frames get one size, with the even sides that video codecs need."""
        from PIL import Image

        width, height = (side + side % 2 for side in self._size)
        canvas = Image.new("RGB", (width, height), "white")
        canvas.paste(Image.open(io.BytesIO(frame)))
        return canvas

"""Blank figures, from the `plots` extra, and how they are saved."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING

from muzero_tf import files
from muzero_tf.errors import needing_extra

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_log = logging.getLogger(__name__)


def new_figure(width: float, height: float) -> "Figure":
    """Of so many inches. It needs no display."""
    with needing_extra("plots", "A plot"):
        from matplotlib.figure import Figure
    return Figure(figsize=(width, height), layout="constrained")


def save(figure: "Figure", path: Path) -> Path:
    """Writes a PNG, and makes its folder if need be."""
    with files.explaining("written", path):
        path.parent.mkdir(parents=True, exist_ok=True)
        _choose_fonts(figure)
        figure.savefig(path, dpi=100)
    return path


def _choose_fonts(figure: "Figure") -> None:
    """Matplotlib's own font lacks Chinese, Japanese and Korean, and would draw empty boxes."""
    from matplotlib import font_manager, ft2font, text

    def lacking(path: str, characters: set[str]) -> set[str]:
        font = ft2font.FT2Font(path)
        return {x for x in characters if not font.get_char_index(ord(x))}

    labels = [x for x in figure.findobj(text.Text) if not x.get_text().isascii()]
    wanted = {x for label in labels for x in label.get_text() if not x.isascii()}
    missing = lacking(font_manager.findfont(font_manager.FontProperties()), wanted)
    families: list[str] = []
    for font in font_manager.fontManager.ttflist if missing else ():
        # The Last Resort font has every character, and draws each as a box.
        if "Last Resort" not in font.name and (rest := lacking(font.fname, missing)) != missing:
            missing, families = rest, [*families, font.name]
    if missing:
        _log.warning(
            "No installed font has %s, so the plot spells such characters by number. Install one, "
            "such as Noto Sans CJK, and delete Matplotlib's font cache.",
            min(missing),
        )
    for label in labels:
        label.set_fontfamily([*label.get_fontfamily(), *families])
        label.set_text(
            "".join(f"<U+{ord(x):04X}>" if x in missing else x for x in label.get_text())
        )


def literal(text: str) -> str:
    """The user's text, safe from being read as a formula."""
    return text.replace("$", r"\$")

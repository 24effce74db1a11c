"""Builds HTML fragments. All text is escaped, so a user's text is never read as HTML."""

import base64
import html
from collections.abc import Iterable, Iterator

from experiments.output import terminal


def tag(name: str, text: object) -> str:
    return f"<{name}>{html.escape(str(text))}</{name}>"


def table(content: terminal.Table) -> str:
    head = "".join(tag("th", name) for name in content.columns)
    body = "".join(f"<tr>{''.join(tag('td', cell) for cell in row)}</tr>" for row in content.rows)
    caption = tag("caption", content.title)
    return f'<div class="wide"><table>{caption}<tr>{head}</tr>{body}</table></div>'


def image(name: str, png: bytes) -> str:
    data = base64.b64encode(png).decode()
    return f'<img alt="{html.escape(name)}" src="data:image/png;base64,{data}">'


def summary(parts: terminal.Summary) -> Iterator[str]:
    for part in parts:
        if isinstance(part, terminal.Table):
            yield table(part)
        elif part.strip():
            yield tag("pre", part) if "\n" in part.strip() else tag("p", part)


def stepper(frames: Iterable[str]) -> str:
    """Returns a viewer that shows one frame at a time, or all frames if JavaScript is off."""
    frames = [f'<div class="frame">{frame}</div>' for frame in frames]
    slider = f'<input type="range" aria-label="Move" value="0" min="0" max="{len(frames) - 1}">'
    controls = (
        f"<p hidden><button>Back</button> {slider} <button>Next</button> <output></output></p>"
    )
    return f'<div class="stepper">{controls}{"".join(frames)}</div>'


STEPPER_SCRIPT = """
for (const game of document.querySelectorAll(".stepper")) {
  const [back, slider, next, label] = game.firstChild.children;
  const frames = game.querySelectorAll(".frame");
  const show = (step) => {
    slider.value = slider.valueAsNumber + step;
    frames.forEach((frame, n) => (frame.hidden = n !== slider.valueAsNumber));
    label.value = `${slider.valueAsNumber + 1} of ${frames.length}`;
  };
  [back.onclick, slider.oninput, next.onclick] = [-1, 0, 1].map((step) => () => show(step));
  game.firstChild.hidden = false;
  show(0);
}
"""

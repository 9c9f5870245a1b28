"""What the pages that people share have in common: one file, no network, users' names as text, and filters."""

import base64
import hashlib
import io
from collections.abc import Iterable
from html import escape
from pathlib import Path

import numpy as np
from PIL import Image

from maizedet.core.files import Recogniser, atomic_write, starts_with

CARDS_AT_ONCE, PICTURE_QUALITY = 48, 60
STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; max-width: 1200px; margin: 1em auto; padding: 0 1em; color: #222 }
h1 { font-size: 1.5em } h1, li, p, figcaption { overflow-wrap: anywhere } [hidden] { display: none !important }
nav { position: sticky; top: 0; z-index: 2; display: flex; gap: 1em; padding: .5em 0; background: #fff }
nav label { flex: 0 1 18em; min-width: 0 } select { width: 100% } select, button { font: inherit; padding: .4em }
.wide { overflow: auto; max-height: 70vh; border: 1px solid #999 } table { border-collapse: collapse; width: 100% }
th, td { padding: .3em .6em; border-bottom: 1px solid #ccc; text-align: right; font-size: 14px }
th { position: sticky; top: 0; background: #fff }
:is(th, td):nth-child(-n+2) { text-align: left; max-width: 14em; overflow-wrap: break-word }
@media (max-width: 600px) { th, td { padding: .3em; font-size: 12px } :is(th, td):nth-child(-n+2) { max-width: 8em } }
#cards { display: grid; gap: 1em; grid-template-columns: repeat(auto-fill, minmax(min(100%, var(--card)), 1fr)) }
figure { margin: 0; font-size: 13px } figure img { width: 100%; display: block }
.key { display: inline-block; width: .9em; height: .9em; margin-right: .3em; border: 1px solid #555 }
"""
# Each select's value is a tag, and an element with `data-tags` shows while it has them all. No text of the user's is
# ever read or written here.
SCRIPT = f"""
const selects = [...document.querySelectorAll('nav select')], more = document.getElementById('more');
const tagged = [...document.querySelectorAll('[data-tags]')].map(item => [item, item.dataset.tags.split(' ')]);
let limit = {CARDS_AT_ONCE};
function show() {{
  const wanted = selects.map(select => select.value).filter(Boolean);
  let cards = 0;
  for (const [item, tags] of tagged) {{
    const fits = wanted.every(tag => tags.includes(tag));
    item.toggleAttribute('hidden', !fits || (item.tagName == 'FIGURE' && ++cards > limit));
  }}
  more.hidden = cards <= limit;
  document.getElementById('shown').textContent = `Showing ${{Math.min(cards, limit)}} of ${{cards}}.`;
}}
for (const select of selects) select.addEventListener('change', () => {{ limit = {CARDS_AT_ONCE}; show() }});
more.addEventListener('click', () => {{ limit += 2 * {CARDS_AT_ONCE}; show() }});
show();
"""


def _first_line(command: str) -> str:
    return f'<!doctype html><html lang="en"><meta charset="utf-8"><meta name="generator" content="maizedet {command}">'


def is_page_of(command: str) -> Recogniser:
    return starts_with(_first_line(command).encode())


def save_page(path: Path, command: str, title: str, parts: Iterable[str], style: str, script: str = '') -> None:
    """The page may run only our own script, and may fetch nothing."""
    script = SCRIPT + script
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = f"default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'sha256-{digest}'"
    head = (
        f'{_first_line(command)}\n<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">\n'
        f'<title>{escape(title)}</title><style>{STYLE}{style}</style><h1>{escape(title)}</h1>'
    )
    with atomic_write(path) as file:
        for part in (head, *parts, f'<script>{script}</script>'):
            file.write(f'{part}\n'.encode('utf-8', 'backslashreplace'))


def image_tag(content: bytes, description: str) -> str:
    kind = 'png' if content.startswith(b'\x89PNG') else 'jpeg'
    return f'<img alt="{escape(description)}" src="data:image/{kind};base64,{base64.b64encode(content).decode()}">'


def small_jpeg(pixels: np.ndarray) -> bytes:
    """With no EXIF tags."""
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, 'JPEG', quality=PICTURE_QUALITY, optimize=True)
    return buffer.getvalue()


def bullets(lines: Iterable[str]) -> str:
    return f'<ul>{"".join(f"<li>{escape(line)}</li>" for line in lines)}</ul>'


def colour_key(colour: tuple[int, ...], text: str) -> str:
    square = f'<span class="key" style="background: rgb{colour}"></span>'
    return f'<span style="display: inline-block">{square}{escape(text)}</span>'


def filter_bar(filters: dict[str, dict[str, str]]) -> str:
    """A select for each title, whose options are given as tag and text."""
    selects = [
        f'<label>{title}<select id="{title.lower()}"><option value="">all</option>'
        + ''.join(f'<option value="{tag}">{escape(text)}</option>' for tag, text in options.items())
        + '</select></label>'
        for title, options in filters.items()
    ]
    return f'<nav>{"".join(selects)}</nav>'


def gallery(cards: Iterable[tuple[list[str], str]]) -> list[str]:
    """Each card is its tags and its HTML. A viewer that runs no script shows the first ones."""
    figures = [
        f'<figure data-tags="{" ".join(tags)}"{" hidden" * (position >= CARDS_AT_ONCE)}>{content}</figure>'
        for position, (tags, content) in enumerate(cards)
    ]
    notice = '<noscript>Open this file in a browser to filter it and to see the rest.</noscript>'
    more = '<p><button id="more" hidden>Show more</button></p>'
    return [f'<p id="shown">{notice}</p><div id="cards">', *figures, f'</div>{more}']

"""Commands in messages, written so that the user can paste them."""

import platform
import re
import shlex
from pathlib import Path

PLAIN = re.compile(r'[\w./:=+-]+')
# What sh, cmd.exe or PowerShell would still read between double quotes.
SPECIAL = re.compile(r'[$`"!%\u201c-\u201e]|\\\\|\\$')


def command_line(*words: str | Path) -> str:
    """One line for every shell, or on Windows, where no quoting suits both, a line each for PowerShell and cmd.exe."""
    texts = [str(word) for word in words]
    if not any(map(SPECIAL.search, texts)):
        return ' '.join(text if PLAIN.fullmatch(text) else f'"{text}"' for text in texts)
    if platform.system() != 'Windows':
        return shlex.join(texts)
    powershell, cmd = (
        ' '.join(text if PLAIN.fullmatch(text) else quote(text) for text in texts)
        for quote in (_for_powershell, _for_cmd)
    )
    return f'in PowerShell: {powershell}\n  in cmd.exe: {cmd}'


def _for_powershell(text: str) -> str:
    return "'" + re.sub("['\u2018-\u201b]", r'\g<0>\g<0>', text) + "'"  # curly quotes end a string too


def _for_cmd(text: str) -> str:
    """Quotes inside ``%NAME%`` keep it from naming a variable. Backslashes before a quote are doubled."""
    return '%'.join('"' + re.sub(r'\\+$', r'\g<0>\g<0>', part) + '"' if part else '' for part in text.split('%'))

"""Material for tests of the format: text that is dense in all that means something in a chat file, and images."""

import io
import re

from hypothesis import strategies as st
from PIL import Image

PIECES = [
    *["\n", "\n", "\n", "\r\n", "\r", " ", "\t", "\\", "\ufeff", "\u2028", "\x0c", "#", "%%", "user", "word", "é👋"],
    *["\n# %% user\n", "\n#%% Assistant ", "# %% python", "\n# %% python\n", "\n# %% python_output\n", "\n# %% note\n"],
    *["\n# %% system\n", "\n# %% tool_execute\n", "\n# %% settings\n", "\n# %% assistant\n"],
    *["<!-- chatmd", '\n<!-- chatmd {"a": 1} -->\n', "\n<!-- chatmd thinking -->\n", "\n<!-- chatmd /thinking -->\n"],
    *["```", "\n```\n", "\n````python\n", "\n```stdout\n", "~~~", "[a](cmdassets/a.txt)", "![a](cmdassets/a.png)"],
    *["<tool_call>", "</tool_call>", "<tool_name>f</tool_name>", '<param name="a">', "</param>", "<![CDATA[", "]]>"],
    *["<tool_call>\n<tool_name>f</tool_name>\n</tool_call>", "<tool_result>", "</tool_result>", '"', "\n%%chat\n"],
    *["\n## %% thinking\n", "\n## %% text\n", "\n## %%% text\n", "\n## %% server_tool\n", "\n# %%% user\n"],
]
TEXTS = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=16).map("".join)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | TEXTS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=3,
)


def as_read(text):
    """What `Block.text` promises: LF line ends, and no blank lines around."""
    lines = re.split(r"\r\n|\r|\n", text)
    filled = [at for at, line in enumerate(lines) if line.strip(" \t")]
    return "\n".join(lines[filled[0] : filled[-1] + 1]) if filled else ""


def picture(kind="PNG", size=(8, 6), mode="RGB", **options):
    file = io.BytesIO()
    Image.new(mode, size).save(file, kind, **options)
    return file.getvalue()

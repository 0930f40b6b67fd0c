"""Fuzzes one of our readers with atheris. It is run by hand; keep what it finds as a test of that reader.

    pip install atheris
    python tests/fuzz/fuzz.py {format,parser,preserver,stream_json,damaged_log} [SECONDS] [libFuzzer's flags]

The corpus and any failing input are kept in .cache/fuzz/.
"""

import sys
from importlib import import_module
from pathlib import Path

import atheris

TESTS = Path(__file__).parents[1]


def main(name, seconds="60", *flags):
    sys.path.insert(0, str(TESTS))
    # markdown-it's block rules are the parser's reference, so their branches are worth reaching too.
    with atheris.instrument_imports(include=["chatmd_jupyter", "markdown_it.rules_block"]):
        target = import_module(f"{name}_target")
    folder = TESTS.parent / ".cache" / "fuzz" / name
    (corpus := folder / "corpus").mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(target.SEEDS):
        (corpus / f"seed-{number}").write_bytes(seed.encode())
    words = folder / "words"
    escaped = ("".join(f"\\x{byte:02x}" for byte in word.encode()) for word in target.WORDS)
    words.write_text("".join(f'"{word}"\n' for word in escaped))
    limits = [f"-max_total_time={seconds}", "-max_len=600", "-timeout=10", "-rss_limit_mb=1024"]
    atheris.Setup([name, str(corpus), f"-dict={words}", f"-artifact_prefix={folder}/", *limits, *flags], target.check)
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])

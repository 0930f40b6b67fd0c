"""`chatmd watch`: answer whenever a saved file newly ends in an empty assistant block."""

import argparse
import signal
import sys
import threading
from pathlib import Path

from chatmd_jupyter.cli.batch import Batch, Began, Done, name_of, report
from chatmd_jupyter.cli.listener import Listener, Ready, Saved, Triggered, Unreadable
from chatmd_jupyter.cli.turn_flags import add_turn_flags, options_from
from chatmd_jupyter.document.text import read
from chatmd_jupyter.engine.stopping import stop_on_interrupt
from chatmd_jupyter.errors import ChatError
from chatmd_jupyter.stores.file import FileStore
from chatmd_jupyter.terminal.showing import say

_REMEMBERED = 10


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths", nargs="*", type=Path, default=[Path()], metavar="PATH", help="folders or files (default: this folder)"
    )
    add_turn_flags(parser)


def run(args: argparse.Namespace) -> int:
    listener, batch = Listener(args.paths), Batch(options_from(args))
    listening = threading.Thread(target=_listen, args=(listener, batch), daemon=True)
    listening.start()
    signal.signal(signal.SIGTERM, lambda *_: batch.cancel())
    failure = None
    answered: dict[Path, list[Done]] = {}
    with stop_on_interrupt(batch):
        for news in batch.news(lambda: not batch.cancelled):
            match news:
                case Ready(files):
                    where = ", ".join(map(str, args.paths))
                    _say(f"Watching {where} ({files} {'chat' if files == 1 else 'chats'}). Ctrl+C stops.")
                    _say("End a file with a line `# %% assistant` and save it, and the reply streams into it.")
                case Triggered(path, trigger) if not batch.cancelled:
                    listener.answering.add(path)
                    batch.start(FileStore(path, trigger=trigger))
                case Saved(path) if answered.get(path):
                    answered[path] = _still_held(path, answered[path])
                case Unreadable(_, error):
                    _say(str(error))
                case Began(store, model):
                    _say(f"{name_of(store.path)}: asking {model}")
                case Done(store, reply):
                    if all(other.path != store.path for other in batch.running):
                        listener.answering.discard(store.path)
                    if reply and reply.text and not (store.gone or store.unsaved):
                        answered[store.path] = [*answered.get(store.path, ()), news][-_REMEMBERED:]
                    if reply or not batch.cancelled:
                        report(news, print_reply=False)
                case Exception():
                    failure = news
                    batch.cancel()
    listener.stop.set()
    listening.join()
    if failure:
        raise ChatError(f"Watching failed: {failure}. Name a smaller folder, or set WATCHFILES_FORCE_POLLING=1.")
    return 0


def _still_held(path: Path, answered: list[Done]) -> list[Done]:
    """A reply is mended if a save has cut it, and printed if a save has taken it away, as is a prompt that went too."""
    try:
        blocks = read(path).blocks
    except ChatError:  # In the middle of the next save, which will be news too.
        return answered
    name, held = name_of(path), []
    records = [block.record for block in blocks if block.role == "assistant"]
    for done in answered:
        assert done.reply is not None
        if next(block.record for block in reversed(done.reply.transcript) if block.role == "assistant") in records:
            held.append(done)
        elif done.store.mend():
            _say(f"{name}: an older buffer was saved over a reply, which is now whole again. Reload the file.")
            held.append(done)
        else:
            _say(f"{name}: a reply is no longer in the file. It was:")
            if done.prompt and not any(block.role == "user" and block.text == done.prompt for block in blocks):
                say(f"==> {name}, your prompt <==\n{done.prompt}\n", sys.stdout)
            say(f"==> {name} <==\n{done.reply.text.rstrip()}\n", sys.stdout)
    return held


def _listen(listener: Listener, batch: Batch) -> None:
    try:
        for news in listener:
            batch.post(news)
    except Exception as error:  # The main thread ends the running turns properly, and then reports it.
        batch.post(error)


def _say(text: str) -> None:
    say(text, sys.stderr)

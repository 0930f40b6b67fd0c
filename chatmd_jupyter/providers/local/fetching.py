"""Find the GGUF file that a local model's name stands for, downloading and converting it the first time.

A name is a path, `OWNER/REPO`, `OWNER/REPO:QUANTISATION` or `OWNER/REPO/FILE.gguf`.
"""

import io
import os
import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from chatmd_jupyter.errors import ProviderError
from chatmd_jupyter.providers.faults import quotable, root_cause

Report = Callable[[str, float | None], None]

_HUB_NAME = re.compile(r"(?P<repo>\w[\w.-]*/\w[\w.-]*)(?:[:/](?P<wanted>.+))?")
_SHARD = re.compile(r"-\d{5}(-of-\d{5}\.gguf)$")
_PREFERRED = ("q4_k_m", "q4_0", "q5_k_m", "q8_0")
_REPORT_SECONDS = 0.1


def gguf_file(name: str, report: Report) -> Path:
    path = Path(os.path.expanduser(name))
    if path.is_file():
        with path.open("rb") as file:
            if file.read(4) != b"GGUF":
                raise ProviderError(f"{name} is not a GGUF file. Name one, or a hub repository that holds one.")
        return path
    found = _HUB_NAME.fullmatch(name)
    if not found or found["repo"].endswith(".gguf") or path.is_dir():
        cure = "A local model is the path of a .gguf file, or a hub repository such as OWNER/REPO."
        raise ProviderError(f"There is no file {name}. {cure}", "not_found")
    return _from_hub(found["repo"], found["wanted"], report)


def _from_hub(repo: str, wanted: str | None, report: Report) -> Path:
    from filelock import FileLock, Timeout
    from huggingface_hub import constants

    folder = Path(constants.HF_HOME, "chatmd")
    stem = re.sub(r"[^\w.-]", "--", f"{repo}:{wanted}" if wanted else repo)
    converted, pointer = folder / f"{stem}.gguf", folder / f"{stem}.path"
    if ready := _cached(converted, pointer):
        return ready
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / f"{stem}.lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        report(f"Waiting for another program that is fetching {repo}", None)
        lock.acquire()
    try:
        return _cached(converted, pointer) or _fetch(repo, wanted, converted, pointer, report)
    finally:
        lock.release()


def _cached(converted: Path, pointer: Path) -> Path | None:
    """Asks the hub nothing, so a model that has been used once works with no network."""
    path = Path(pointer.read_text(encoding="utf-8")) if pointer.is_file() else converted
    return path if path.is_file() else None


def _fetch(repo: str, wanted: str | None, converted: Path, pointer: Path, report: Report) -> Path:
    from huggingface_hub import HfApi

    from chatmd_jupyter.providers.local import conversion

    report(f"Looking up {repo}", None)
    names = [file.rfilename for file in _ask_hub(repo, lambda: HfApi().model_info(repo)).siblings or ()]
    models = [name for name in names if name.endswith(".gguf") and "mmproj" not in name.lower()]
    if models or wanted:
        paths = [_download(repo, name, report) for name in _shards(repo, models, wanted)]
        pointer.write_text(str(paths[0]), encoding="utf-8")
        return paths[0]
    unfit = ProviderError(f"{repo} holds no GGUF file. Look on the hub for a repository such as {repo}-GGUF.")
    if not {*conversion.DESCRIPTIONS, conversion.WEIGHTS} <= set(names):
        raise unfit
    files = {name: _download(repo, name, report) for name in conversion.DESCRIPTIONS}
    if not conversion.can_convert(files):
        raise unfit
    files[conversion.WEIGHTS] = _download(repo, conversion.WEIGHTS, report)
    # One fixed name, written under the lock: what a kill leaves behind is overwritten by the next try.
    partial = converted.with_suffix(".partial")
    conversion.convert(files, partial, repo, lambda done: report(f"Converting {repo} (only this once)", done))
    os.replace(partial, converted)
    return converted


def _shards(repo: str, models: list[str], wanted: str | None) -> list[str]:
    """The files of the one model that is meant, first shard first."""
    models = sorted(models, key=lambda name: (len(name), name))
    tags = (wanted.lower(),) if wanted else (*_PREFERRED, "")
    chosen = next((name for tag in tags for name in models if tag in name.lower()), None)
    if chosen is None:
        raise ProviderError(
            f"{repo} has no GGUF file {wanted}. It has: {', '.join(models[:12]) or 'none'}.", "not_found"
        )
    return [name for name in models if _SHARD.sub(r"\1", name) == _SHARD.sub(r"\1", chosen)]


def _download(repo: str, name: str, report: Report) -> Path:
    from huggingface_hub import hf_hub_download
    from tqdm import tqdm

    class Progress(tqdm):  # type: ignore[misc]
        def __init__(self, *args: Any, **options: Any) -> None:
            self._reported = 0.0
            super().__init__(total=options.get("total"), initial=options.get("initial", 0), file=io.StringIO())

        def update(self, n: float | None = 1) -> None:
            self.n += n or 0
            if self.total and time.monotonic() - self._reported > _REPORT_SECONDS:
                self._reported = time.monotonic()
                report(f"Downloading {repo} ({self.total / 1e6:.0f} MB, only this once)", min(1, self.n / self.total))

    is_large = name.endswith((".gguf", ".safetensors"))
    return Path(_ask_hub(repo, lambda: hf_hub_download(repo, name, tqdm_class=Progress if is_large else None)))


def _ask_hub(repo: str, question: Callable[[], Any]) -> Any:
    import httpx2
    from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError, OfflineModeIsEnabled

    try:
        return question()
    except (HfHubHTTPError, httpx2.HTTPError, LocalEntryNotFoundError, OfflineModeIsEnabled) as error:
        if isinstance(error, HfHubHTTPError) and error.response.status_code in (401, 403, 404):
            cure = "Check its name; a gated or private one needs HF_TOKEN."
            raise ProviderError(
                f"{repo} is neither a file nor a model that the hub offers. {cure}", "not_found"
            ) from None
        why = quotable(root_cause(error), longest=160)
        cure = "Check the network and ask again, or run `chatmd setup` to choose another model."
        raise ProviderError(f"{repo} cannot be downloaded ({why}). {cure}", "unreachable") from None

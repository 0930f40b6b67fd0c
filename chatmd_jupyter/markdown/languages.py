"""Names a block's language from its fence, its path or its shebang. Pygments is loaded for the rarer ones only."""

import re
from collections.abc import Callable
from functools import cache

Detector = Callable[[str | None, str | None, str], str | None]
"""Gets the name on the fence, the path and the content; returns the language."""

# language: (display name, aliases, file endings or whole file names)
_COMMON = {
    "python": ("Python", "py py3 python3 ipython ipython3", ".py .pyi .pyw"),
    "javascript": ("JavaScript", "js node mjs cjs", ".js .mjs .cjs"),
    "typescript": ("TypeScript", "ts", ".ts .mts .cts"),
    "jsx": ("JSX", "", ".jsx"),
    "tsx": ("TSX", "", ".tsx"),
    "csharp": ("C#", "cs c#", ".cs"),
    "c": ("C", "", ".c .h"),
    "cpp": ("C++", "c++ cxx", ".cpp .cc .cxx .hpp"),
    "java": ("Java", "", ".java"),
    "go": ("Go", "golang", ".go"),
    "rust": ("Rust", "rs", ".rs"),
    "ruby": ("Ruby", "rb", ".rb gemfile"),
    "perl": ("Perl", "pl", ".pl .pm"),
    "php": ("PHP", "", ".php"),
    "r": ("R", "rscript", ".r"),
    "julia": ("Julia", "jl", ".jl"),
    "matlab": ("MATLAB", "", ".m"),
    "sql": ("SQL", "", ".sql"),
    "bash": ("Bash", "sh shell zsh ksh dash", ".sh .bash .zsh .bashrc .zshrc"),
    "console": ("Console", "shell-session terminal", ""),
    "powershell": ("PowerShell", "pwsh ps1", ".ps1"),
    "batch": ("Batch", "bat cmd", ".bat .cmd"),
    "html": ("HTML", "", ".html .htm"),
    "css": ("CSS", "", ".css"),
    "xml": ("XML", "", ".xml .svg"),
    "json": ("JSON", "jsonc", ".json"),
    "yaml": ("YAML", "yml", ".yaml .yml"),
    "toml": ("TOML", "", ".toml"),
    "ini": ("INI", "cfg", ".ini .cfg"),
    "dotenv": ("Dotenv", "env", ".env"),
    "dockerfile": ("Dockerfile", "docker", "dockerfile"),
    "makefile": ("Makefile", "make", ".mk makefile"),
    "markdown": ("Markdown", "md", ".md"),
    "latex": ("LaTeX", "tex", ".tex"),
    "csv": ("CSV", "", ".csv"),
    "diff": ("Diff", "patch udiff", ".diff .patch"),
    "text": ("Text", "txt plain plaintext", ".txt .gitignore"),
    "output": ("Output", "", ""),
}
_ALIASES = {alias: language for language, (_, aliases, _) in _COMMON.items() for alias in [language, *aliases.split()]}
_ENDINGS = {ending: language for language, (_, _, endings) in _COMMON.items() for ending in endings.split()}
_SHEBANG = re.compile(r"#! ?\S*/(?:env +(?:-\S+ +)*)?([A-Za-z]+)")


def detect_language(name: str | None, path: str | None, content: str) -> str | None:
    if name:
        return normalise(name)
    if path and (language := language_of_path(path)):
        return language
    shebang = _SHEBANG.match(content, 0, 200)
    return _known(shebang[1].lower()) if shebang else None


def normalise(name: str) -> str:
    """The one name of a language that has several. An unknown name is kept."""
    return _known(name.lower()) or name


def display_name(language: str | None) -> str:
    if language in _COMMON:
        return _COMMON[language][0]
    return _lexers()[0].get(language, ("", language))[1] if language else "Text"


def is_common(language: str) -> bool:
    return language in _COMMON


def language_of_path(path: str, *, common_only: bool = False) -> str | None:
    name = path.replace("\\", "/").rpartition("/")[2].lower()
    ending = name[max(name.rfind("."), 0) :]
    return _ENDINGS.get(ending) or (None if common_only else _lexers()[1].get(ending))


def _known(alias: str) -> str | None:
    return _ALIASES.get(alias) or _lexers()[0].get(alias, (None,))[0]


@cache
def _lexers() -> tuple[dict[str, tuple[str, str]], dict[str, str]]:
    """Pygments' (language, display name) by alias, and language by file ending. No lexer is imported for it."""
    from pygments.lexers import get_all_lexers

    names: dict[str, tuple[str, str]] = {}
    endings: dict[str, str] = {}
    for title, aliases, patterns, _ in get_all_lexers(plugins=False):
        if aliases:
            language = _ALIASES.get(aliases[0], aliases[0])
            names.update(dict.fromkeys(aliases, (language, title)))
            for pattern in patterns:
                endings.setdefault(pattern.removeprefix("*").lower(), language)
    return names, endings

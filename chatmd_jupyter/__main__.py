"""`python -m chatmd_jupyter` is the `chatmd` command."""

from chatmd_jupyter.cli import main

raise SystemExit(main())

"""`python -m cloudmask_core`."""

from cloudmask_core.cli import main

raise SystemExit(main())

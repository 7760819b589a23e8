"""`python -m motion_judge`."""

from motion_judge.cli import main

raise SystemExit(main())

import sys

from sparsom.cli import main

sys.exit(main())

#!/usr/bin/env python3
"""The same as `pragya-tok push`: python scripts/push_to_hub.py FOLDER REPO [--public] [--dry-run]"""

import sys

from pragya_tok.cli.main import main

if __name__ == "__main__":
    main(["push", *sys.argv[1:]])

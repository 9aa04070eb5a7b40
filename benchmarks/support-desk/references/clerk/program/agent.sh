#!/usr/bin/env bash
# $CONVERSATION names a JSON file with all turns so far, and $TOOLS_URL serves the shop's tools.
exec python3 "$(dirname "$0")/agent.py"

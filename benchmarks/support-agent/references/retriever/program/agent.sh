#!/usr/bin/env bash
# Prints the answer to the message in $1. $CONVERSATION names a JSON file with all turns so far.
exec python3 "$(dirname "$0")/agent.py" "$@"

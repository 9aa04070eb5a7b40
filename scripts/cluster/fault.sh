#!/usr/bin/env bash
# Breaks or mends a node of the test cluster. Usage: disconnect|connect|power-off|power-on NODE
set -euo pipefail
cd "$(dirname "$0")/../.."
source scripts/cluster/common.sh

link() { ip -netns $NAME-control link set "$1" "$2"; }

case $1 in
  disconnect) link "$2" down ;;
  connect) link "$2" up ;;
  power-off) link "$2" down && halt "$2" ;; # in this order, no peer is told that a connection ended
  power-on) link "$2" up && boot "$2" node.sh ;;
  *) say "there is no fault '$1'" && exit 2 ;;
esac

#!/bin/sh
# Runs the test with the given name, or all three.
set -eu

expect() {
  [ "$2" = "$3" ] || { echo "$1: expected \"$3\", got \"$2\""; exit 1; }
}

for name in ${1:-greeting total currency}; do
  case $name in
    greeting) expect "$name" "$(sh greet.sh Ada)" "Hello, Ada." ;;
    total) expect "$name" "$(sh receipt.sh 3 4 | cut -d ' ' -f 1)" 12 ;;
    currency) expect "$name" "$(sh receipt.sh 3 4 | cut -d ' ' -f 2)" EUR ;;
  esac
done
echo passed

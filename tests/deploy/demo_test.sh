#!/usr/bin/env bash
# ./dev demo where nothing has been built, for which it has a build of its own.
source "$(dirname "$0")/installed.sh"

demo() {  # LAST_WORDS [FLAG]
  quietly env BUILD_DIR="$OUT/build" timeout 900 "$checkout/dev" demo "${@:2}" && logged "$1"
}

scenario "the simulated demo names two faults" demo '^SIMULATED FAIL: .* 2 faults' --simulated
scenario "the lab's demo names the bad cable" demo 'named the bad cable, and nothing else'

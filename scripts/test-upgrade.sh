#!/usr/bin/env bash
# Runs the upgrade test against a release that is built from git, with the dependencies that it was released with.
set -euo pipefail
cd "$(dirname "$0")/.."

release=${1:?usage: scripts/test-upgrade.sh COMMIT, where test/released/COMMIT exists}
[ -d "test/released/$release" ] || { echo "There is no test/released/$release." >&2; exit 2; }
RELEASED_BUILD=$(mktemp -d)
export RELEASED_BUILD
trap 'rm -rf "$RELEASED_BUILD"' EXIT

git archive "$release" | tar -x -C "$RELEASED_BUILD"
(cd "$RELEASED_BUILD" && node scripts/setup.js)
node scripts/setup.js
npm run --silent jest -- test/sandbox/durability/upgrade.test.ts --testNamePattern "$release"

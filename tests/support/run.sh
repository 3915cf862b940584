#!/bin/sh
# Runs test programs and scripts, shows all but the passing lines, and ends with the totals.
# $RUNNER goes before each program (an emulator, say). With $CI set, a skip is a failure.
set -u
output=$(mktemp) || exit 1
trap 'rm -f "$output"' EXIT
passed=0 failed=0 skipped=0
limit=
command -v timeout >/dev/null && limit="timeout 600"

for test in "$@"; do
    start=$(date +%s)
    # shellcheck disable=SC2086 # $limit and $RUNNER are commands with arguments
    case $test in
    *.py)
        if command -v python3 >/dev/null; then
            PYTHONPATH=support $limit python3 -B "$test"
        else
            echo "skip $test: needs python3"
        fi
        ;;
    *) $limit ${RUNNER:-} "$test" ;;
    esac >"$output" 2>&1 </dev/null
    status=$?
    if [ "$status" -ne 0 ] && ! grep -aq '^FAIL ' "$output"; then
        echo "FAIL $test: ended with status $status" >>"$output"
    fi
    if [ "${test%.py}" = "$test" ] && ! grep -aq -e '^FAIL ' -e '^end[[:space:]]*$' "$output"; then
        echo "FAIL $test: it stopped before its end" >>"$output"
    fi
    good=$(grep -ac '^ok ' "$output")
    echo "$test: $good ok, $(($(date +%s) - start)) s"
    grep -av -e '^ok ' -e '^end[[:space:]]*$' "$output"
    passed=$((passed + good))
    failed=$((failed + $(grep -ac '^FAIL ' "$output")))
    skipped=$((skipped + $(grep -ac '^skip ' "$output")))
done

if [ "$skipped" -eq 0 ]; then
    echo "$passed passed, $failed failed"
else
    echo "$passed passed, $failed failed, $skipped skipped"
fi
[ "$failed" -eq 0 ] && [ "$passed" -gt 0 ] && { [ -z "${CI:-}" ] || [ "$skipped" -eq 0 ]; }

#!/usr/bin/env bash
# What the log tells the owner of a node about its flows.
# shellcheck source=test/common/lib.sh
. "$(dirname "$0")/../common/lib.sh"

# lacking REGEX...: prints those that no line of braid's matches
lacking() {
    local line
    grep 'exit status' "$log"
    for line; do
        grep -Eq "braid: $line" "$log" || echo "no line matches: $line"
    done
}

parse UCX_LOG_LEVEL=debug UCX_BRAID_RAILS=direct,relay one-way
launch
verdict "debug shows a flow's rails, those left out, and measured speeds" "$(lacking \
    'flow [0-9]+: exportable memory [0-9a-f:.]+ gets from exportable memory' \
    'flow [0-9]+: rail 0 is direct, main or spare, planned at [1-9][0-9.]* GB/s' \
    'flow [0-9]+: rail 3 is relay [0-9a-f:.]+, extra, planned at [1-9][0-9.]* GB/s' \
    'flow [0-9]+: host is left out of the striping: this kind of rail was not asked for' \
    'flow [0-9]+: rail 3 has taken [1-9][0-9]{5,} bytes, measures [1-9][0-9.]* GB/s')"

parse UCX_LOG_LEVEL=trace probe
launch
hop='flow [0-9]+: [0-9]+ bytes at [0-9]+, rail [0-9]+, hop 0'
if grep -q '^#define UCS_MAX_LOG_LEVEL' "$builddir/config.h"; then
    verdict "this build has no trace" "$(lacking 'flow 1: rail 0 is'; grep -E "braid: $hop" "$log")"
else
    verdict "trace shows each chunk" \
        "$(lacking "$hop" 'flow [0-9]+: [0-9]+ bytes on rail [0-9]+ after [0-9.]+ us: Success')"
fi
finish

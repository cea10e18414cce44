#!/usr/bin/env bash
# What UCT promises, and the ways of using UCP that Open MPI does not.
# shellcheck source=test/common/lib.sh
. "$(dirname "$0")/../common/lib.sh"
program=ucx

check "put, get, flush, fence, pending and completions" uses=direct,relay real=direct \
    promises promises-vmm
check "the same on one GPU" "$visible=0" uses=direct,bounce promises promises-vmm
for rail in relay host; do
    check "the same on the $rail rail alone" UCX_BRAID_RAILS=$rail only=$rail promises
done
check "more orders than a mailbox holds" uses=direct real=direct full-mailbox
check "a peer that is out of descriptors" real=same \
    warns='cannot accept a peer' no-descriptors
check "an invalidated key is refused" uses=direct real=direct invalidated
check "a wait of seconds says what it is for" UCX_BRAID_RAILS=direct \
    do='slow-link gpu0 gpu1 0.00004' warns='have waited 5 s for' one-put
check "an error comes after the peer's last write" UCX_BRAID_RAILS=direct uses=any,direct \
    node=v100-mesh4 do='slow-link gpu1 gpu0 0.0002' allows=. warns='no rail can carry' crossing
check "polling, peer error handling and several workers" uses=direct real=direct \
    polling error-mode workers
# UCP has no wakeup on ROCm, since rocm_copy has no events.
[ "$vendor" = rocm ] || check "wakeup" uses=direct real=direct wakeup
check "a program with puts and gets alone is striped" uses=direct,relay real=direct rma-only
for names in all ^tcp "self,sm,$vendor,\\braid"; do
    check "the same with UCX_TLS=$names" "UCX_TLS=$names" uses=direct,relay rma-only
done
# shellcheck disable=SC2016
for names in "self,sm,$vendor" ^braid; do
    check "with UCX_TLS=$names braid leaves the GPU alone" "UCX_TLS=$names" uses=none \
        do='fail *StreamCreate* 1 from=libuct_braid' \
        around='"$@" && [ "$(braid_emu --do failed)" = 0 ]' rma-only
done
finish

#!/bin/busybox sh
# shellcheck shell=dash
# The guest's first process. $IOMMU and $TENSOR come from the kernel's command line.
set -eu
# shellcheck disable=SC3040 # BusyBox has it.
set -o pipefail
/bin/busybox --install -s /bin
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
trap 'dmesg | grep -E "tenstorrent|DMAR: \[|WARNING:|BUG:|x86/PAT: .*req" || true; poweroff -f' EXIT
address=0000:00:04.0

step() {
  read -r seconds _ </proc/uptime
  echo "guest: [$seconds] $*"
}

# Runs a command that must fail with a message that holds the first argument.
refused() {
  wanted=$1
  shift
  if "$@" 2>/tmp/message; then return 1; fi
  cat /tmp/message
  grep -q "$wanted" /tmp/message
}

multiply() {
  rm -f /tmp/y.npy
  ft-matmul model "$TENSOR" -x /x.npy -o /tmp/y.npy --group 2x4 2>&1 | tee /tmp/message
  case $FTTT_DEVICE in card:*) if grep -q "no host memory" /tmp/message; then return 1; fi ;; esac
  cmp /tmp/y.npy /expected.npy
}

busy_cores() {
  ft-info | sed -n 's/.* \([0-9]*\) busy$/\1/p'
}

check_commands() {
  step "$FTTT_DEVICE: conformance"
  FTTT_TEST_DEVICE=$FTTT_DEVICE device-conformance --no-intro --no-colors
  step "$FTTT_DEVICE: ft-load --verify"
  ft-load /model.fttw --verify
  step "$FTTT_DEVICE: a 2x4 ft-matmul gives the fake's bits"
  multiply
  step "$FTTT_DEVICE: ft-info"
  ft-info | grep -v "^  bank"
  [ "$(busy_cores)" = 9 ]
}

check_kill() {
  step "$FTTT_DEVICE: kill -9 in mid-launch"
  ft-matmul model "$TENSOR" -x /x.npy -o /tmp/never.npy --group 2x4 --repeat 1000000 &
  victim=$!
  sleep "$1"
  refused "busy.* $victim" ft-matmul model "$TENSOR" -x /x.npy -o /tmp/y.npy
  kill -9 "$victim"
  wait "$victim" || [ $? = 137 ]
  # The driver's cleanup write has stopped the gateway, and nothing else.
  case $FTTT_DEVICE in card:*) [ "$(busy_cores)" = 8 ] ;; esac
  multiply
}

if [ "$IOMMU" = on ]; then
  # The card walks the IOMMU's tables itself, and takes their root in its configuration word 0xF4.
  root=$(devmem 0xfed90020 32)
  for shift in 0 8 16 24; do printf '%b' "\\0$(printf %03o $((root >> shift & 255)))"; done >/tmp/root
  dd if=/tmp/root of=/sys/bus/pci/devices/$address/config bs=4 seek=$((0xF4 / 4)) conv=notrunc status=none
fi

export FTTT_DEVICE=pci:$address
refused modprobe ft-info --device card:0
check_commands
check_kill 4
ft-load --unload model

step "loading tt-kmd"
insmod /tenstorrent.ko
refused "tenstorrent is bound" ft-info
export FTTT_DEVICE=card:0
check_commands
FTTT_DEVICE='' ft-info --json | grep -q "\"iommu\": *\"$IOMMU\""
for delay in 4 5 6; do check_kill "$delay"; done
rmmod tenstorrent

if dmesg | grep -qE 'WARNING:|BUG:|DMAR: \[|x86/PAT: .*req'; then exit 1; fi
echo "guest: passed"

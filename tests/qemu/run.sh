#!/bin/bash
# run.sh BUILD KERNEL MODULE TTSIM BUSYBOX: boots a guest that runs guest.sh, once with an IOMMU and once without.
set -euo pipefail

if [[ $# != 5 || ! -f $2 || ! -f $3 || ! -f $4 || ! -f $5 ]]; then
  echo "usage: make test-qemu KERNEL=VMLINUZ MODULE=tenstorrent.ko TTSIM=libttsim.so [BUSYBOX=STATIC_BUSYBOX]" >&2
  exit 2
fi
build=$1 kernel=$2 module=$3 simulator=$(realpath "$4") busybox=$(realpath "$5")
here=$(dirname "$0")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
root=$work/root

mkdir -p "$root"/{bin,dev,proc,sys,tmp}
install "$busybox" "$root/bin/busybox"
install "$here/guest.sh" "$root/init"
cp "$module" "$root/tenstorrent.ko"
for program in "$build"/bin/ft-{info,load,matmul} "$build/tests/device-conformance"; do
  install --strip "$program" "$root/bin"
  ldd "$program" | grep -o '/[^ ]*' | xargs cp --parents --dereference --target-directory "$root"
done

# The guest must reproduce the fake's bits.
tensor=blk.0.ffn_gate.weight
cp "$here/../data/fttw/valid/v2-wide.fttw" "$root/model.fttw"
cp "$here/../data/fttw/matmul/wide.x.npy" "$root/x.npy"
"$build/bin/ft-matmul" "$root/model.fttw" "$tensor" -x "$root/x.npy" -o "$root/expected.npy" --group 2x4 \
  --device fake >/dev/null
(cd "$root" && find . | "$busybox" cpio -o -H newc 2>/dev/null) >"$work/initrd"

for iommu in ${IOMMU:-on off}; do
  append="console=ttyS0 loglevel=1 panic=-1 mitigations=off cryptomgr.notests IOMMU=$iommu TENSOR=$tensor"
  machine=(-nodefaults -nic none -display none -serial stdio -no-reboot -accel tcg -cpu max -m 1G
    -object "memory-backend-memfd,id=ram,size=1G,share=on" -machine "q35,memory-backend=ram")
  if [[ $iommu == on ]]; then
    machine+=(-device "intel-iommu,intremap=off,caching-mode=on,aw-bits=48")
    append+=" intel_iommu=on iommu.passthrough=0 iommu.strict=1 iomem=relaxed"
  fi
  echo "== IOMMU $iommu"
  timeout 20m "$build/tests/qemu-card" "$simulator" qemu-system-x86_64 "${machine[@]}" \
    -kernel "$kernel" -initrd "$work/initrd" -append "$append" </dev/null | tee "$work/log"
  grep -q '^guest: passed' "$work/log"
done

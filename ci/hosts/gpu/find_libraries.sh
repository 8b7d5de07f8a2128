#!/usr/bin/env bash
# Prints each folder that holds a library of CUDA 13, cuBLAS, cuDNN 9 or the driver, best first. The
# loader searches few of these by itself.
set -uo pipefail
shopt -s nullglob

candidates() {
  local python site nvcc root
  # pip's wheels come first, since the installer has matched their versions to each other.
  for python in python3 python; do
    timeout 10 "$python" -c 'import sys; print("\n".join(sys.path))' 2>/dev/null |
      while IFS= read -r site; do printf '%s\n' "$site"/nvidia/*/lib; done
  done
  nvcc=$(command -v nvcc) && nvcc=$(realpath "$nvcc")
  for root in "${CUDA_HOME-}" "${CUDA_PATH-}" "${nvcc%/bin/nvcc}" /usr/local/{cuda,cuda-13*,nvidia}; do
    [[ -z $root ]] || printf '%s\n' "$root"/{lib64,lib}
  done
}

candidates | while IFS= read -r folder; do
  # A relative folder would depend on where a program runs. The system's own folder is searched anyway.
  [[ $folder == /* && ! -e $folder/libc.so.6 ]] || continue
  for library in libcudart.so.13 libcublas.so.13 libnvrtc.so.13 libcudnn.so.9 libcuda.so.1; do
    [[ ! -e $folder/$library ]] || realpath "$folder"
  done
done | awk '!seen[$0]++'

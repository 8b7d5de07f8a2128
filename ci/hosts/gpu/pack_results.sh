#!/usr/bin/env bash
# pack_results.sh FOLDER ARCHIVE packs a run's results into a .tar.gz below 16 MiB. The archive is
# replaced in one step. Whatever is cut or left out says so, in the log itself or in left_out.txt.
set -euo pipefail
folder=$1 archive=$2
log_end_bytes=$((256 << 10))
# Of the files before compression, so that even ones that do not compress fit.
room=$((15 << 20))
file_overhead=2048

staging=$(mktemp -d)
trap 'rm -rf "$staging" "$archive.partial"' EXIT
packed=$staging/temper-gpu-results
mkdir "$packed"
# The summary and the logs come first, and then the other files from the smallest up. A corpus is no result.
while IFS= read -r -d '' entry; do
  read -r _ bytes name <<<"$entry"
  is_long_log=0
  if [[ $name == *.log ]] && ((bytes > 2 * log_end_bytes)); then
    is_long_log=1 bytes=$((2 * log_end_bytes))
  fi
  if ((bytes + file_overhead > room)); then
    echo "$name" >>"$packed/left_out.txt"
    continue
  fi
  room=$((room - bytes - file_overhead))
  mkdir -p "$(dirname "$packed/$name")"
  if ((is_long_log)); then
    {
      head -c "$log_end_bytes" "$folder/$name"
      printf '\n[The middle of this log is left out.]\n'
      tail -c "$log_end_bytes" "$folder/$name"
    } >"$packed/$name"
  else
    cp "$folder/$name" "$packed/$name"
  fi
done < <(find "$folder" -name corpus -prune -o -type f -printf '%d %s %P\0' |
  sed -zE 's/^1 /0 /; t; s/^[0-9]+ /1 /' | sort -z -k1,1n -k2,2n)
tar -C "$staging" -czf "$archive.partial" temper-gpu-results
mv "$archive.partial" "$archive"

# shellcheck shell=bash
# Runs the parts of a CI script, and prints how long each took when the script exits.
part_times=()

# part COMMAND... runs one part and returns its exit status.
part() {
  local start=$SECONDS status=0 outcome=passed
  echo "== $*"
  "$@" || { status=$? outcome=FAILED; }
  part_times+=("$(printf '%6d s  %s  %s' $((SECONDS - start)) "$outcome" "$*")")
  return "$status"
}

print_times() {
  printf '%s\n' "== Times" "${part_times[@]}"
  printf '%6d s  in all\n' "$SECONDS"
}
trap print_times EXIT

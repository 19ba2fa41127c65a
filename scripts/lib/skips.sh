# shellcheck shell=bash
# Lists the tests that were skipped, and judges their reasons.

# The kinds of reason that CI allows, as patterns. Any other means that something is missing which
# the scripts should have installed, or which root should have been able to do.
allowed_skips=(
  '*no reference folder ../shared' # it is no part of the project
  'this machine has no *'          # hardware, or a part of the kernel
  'stock LDMS *'                   # Debian does not package it
  '*is for scripts/test --full'
  '*under a sanitizer*'
  'chDB has *' # the run on Debian's server covers these
)

is_allowed_skip() {
  local pattern
  for pattern in "${allowed_skips[@]}"; do
    # shellcheck disable=SC2053 # it is meant as a pattern
    if [[ $1 == $pattern ]]; then return 0; fi
  done
  return 1
}

# report_skips CTEST_LOG. With CI=true it fails for a reason that is not allowed.
report_skips() {
  local test reason refused=0 skips=()
  mapfile -t skips < <(awk '
    sub(/^[0-9]+\/[0-9]+ Test: /, "") { test = $0 }
    sub(/^SKIPPED: /, "") { print test "\t" $0 }' "$1" | sort)
  if ((${#skips[@]} == 0)); then
    echo "No test was skipped."
    return
  fi
  echo "Skipped, in whole or in part:"
  while IFS=$'\t' read -r test reason; do
    if [[ ${CI:-} == true ]] && ! is_allowed_skip "$reason"; then
      reason+=" (NOT ALLOWED IN CI)"
      refused=$((refused + 1))
    fi
    printf '  %s\n      %s\n' "$test" "$reason"
  done < <(printf '%s\n' "${skips[@]}")
  ((refused == 0)) && return
  echo "$refused of these reasons are of no kind that scripts/lib/skips.sh allows." >&2
  return 1
}

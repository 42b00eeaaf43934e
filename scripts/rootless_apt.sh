# shellcheck shell=bash
# Sourced: lets a script download Debian's packages and unpack them, without root. Sets $work.
# They are for $architecture, if that is set.
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$work"/{lists/partial,cache/archives/partial,debs}
apt=(-q -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work/cache"
  -o "APT::Sandbox::User=$(id -un)")
if [[ -n ${architecture:-} ]]; then
  apt+=(-o "APT::Architecture=$architecture" -o "APT::Architectures=$architecture"
    -o Dir::State::status=/dev/null)
fi

# An unrelated source that is out of reach must not stop us; a missing package fails later.
apt-get "${apt[@]}" update >"$work/update.log" 2>&1 || cat "$work/update.log" >&2

# to_install [APT OPTION...] PACKAGE...: lists them, and what they need that is not installed.
to_install() {
  apt-get "${apt[@]}" --simulate --no-install-recommends --reinstall install "$@" |
    awk '$1 == "Inst" { print $2 }'
}

# unpack FOLDER PACKAGE...
unpack() {
  (cd "$work/debs" && apt-get "${apt[@]}" download "${@:2}" >/dev/null)
  for package in "$work"/debs/*.deb; do dpkg -x "$package" "$1" && rm "$package"; done
}

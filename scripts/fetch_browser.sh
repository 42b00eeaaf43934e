#!/usr/bin/env bash
# Makes PREFIX/chromium, a headless browser for the report's test. Needs no root.
# fetch_browser.sh PREFIX PYTHON, where that Python has Playwright.
set -euo pipefail
prefix=$(mkdir -p "$1" && cd "$1" && pwd)

echo "Fetching a browser..."
if ! grep -qs '^ID=debian' /etc/os-release; then  # Only Debian packages the headless shell.
  exec "$2" -m playwright install --only-shell chromium
fi

source "$(dirname "$0")/rootless_apt.sh"
mapfile -t packages < <(to_install chromium-headless-shell fonts-dejavu-core)
unpack "$prefix" "${packages[@]}"

echo "<fontconfig><dir>$prefix/usr/share/fonts</dir><cachedir>$prefix/cache</cachedir></fontconfig>" \
  >"$prefix/fonts.conf"
cat >"$prefix/chromium" <<'END'
#!/bin/sh
here=$(dirname "$0")
libraries=lib/$(uname -m)-linux-gnu
export LD_LIBRARY_PATH="$here/usr/$libraries:$here/$libraries:$here/usr/$libraries/pulseaudio"
export FONTCONFIG_FILE="$here/fonts.conf"
exec "$here/usr/lib/chromium/chromium-headless-shell" "$@"
END
chmod +x "$prefix/chromium"

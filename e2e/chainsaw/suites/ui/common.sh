set -eu

# Waits until the page at $1 contains the text $2.
await_page() {
  python - "$1" "$2" <<'END'
import contextlib, sys, time, urllib.request

browser = urllib.request.build_opener(urllib.request.ProxyHandler({}))
while True:
    with contextlib.suppress(OSError):
        if sys.argv[2] in browser.open(sys.argv[1]).read().decode():
            break
    time.sleep(1)
END
}

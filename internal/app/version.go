package app

import (
	"runtime/debug"
	"strings"
)

// version is set in releases, with -ldflags "-X …/internal/app.version=1.2.3".
var version string

// Version names this build: the release, or else what Go stamped from the checkout.
func Version() string {
	if version != "" {
		return version
	}
	if build, ok := debug.ReadBuildInfo(); ok && strings.HasPrefix(build.Main.Version, "v") {
		return build.Main.Version[1:]
	}
	return "dev"
}

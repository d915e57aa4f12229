package testenv

import (
	"os"
	"path/filepath"
)

// Npm installs packages, each named with its version, without running their
// scripts. It returns the folder that holds their node_modules.
func Npm(t T, packages ...string) string {
	t.Helper()
	return cached(t, "npm", packages, func(dir string) error {
		return run(dir, "npm", append([]string{"install", "--prefix", ".", "--ignore-scripts", "--no-audit", "--no-fund"}, packages...)...)
	})
}

// Conda installs packages from conda-forge and returns the folder of their programs.
func Conda(t T, packages ...string) string {
	t.Helper()
	dir := cached(t, "conda", packages, func(dir string) error {
		return run(dir, "micromamba", append([]string{"create", "-y", "-p", filepath.Join(dir, "env"), "--override-channels", "-c", "conda-forge"}, packages...)...)
	})
	return filepath.Join(dir, "env", "bin")
}

// Node22 returns the path of a Node.js for packages that need 22 or newer.
func Node22(t T) string {
	t.Helper()
	return filepath.Join(Conda(t, "nodejs=22"), "node")
}

// LambdaEmulator returns the path of AWS's Runtime Interface Emulator, which is
// what `sam local` runs inside its containers.
func LambdaEmulator(t T) string {
	t.Helper()
	const program = "github.com/aws/aws-lambda-runtime-interface-emulator/cmd/aws-lambda-rie@v0.0.0-20261030222936-bef5c4ba774d"
	return filepath.Join(cached(t, "lambda-emulator", []string{program}, func(dir string) error {
		install := command(dir, "go", "install", program)
		install.Env = append(os.Environ(), "GOBIN="+dir)
		return finish(install)
	}), "aws-lambda-rie")
}

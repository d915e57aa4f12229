//go:build integration && unix

package samlocal_test

import (
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
)

func TestSAMLocalGetsFunctionsAndATemplateForThisProcessor(t *testing.T) {
	want := map[string]struct {
		machine      elf.Machine
		architecture string
	}{"amd64": {elf.EM_X86_64, "x86_64"}, "arm64": {elf.EM_AARCH64, "arm64"}}[runtime.GOARCH]
	dir := t.TempDir()
	if output, err := exec.CommandContext(t.Context(), "make", "-C", "../..", "sam-local-build", "SAM_LOCAL="+dir, "FUNCTIONS=mcp").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	template, err := os.ReadFile(filepath.Join(dir, "template.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(string(template), "Architectures: ["+want.architecture+"]") {
		t.Errorf("the template is not for %s", want.architecture)
	}
	program, err := elf.Open(filepath.Join(dir, regexp.MustCompile(`CodeUri: (\S+/mcp)`).FindStringSubmatch(string(template))[1], "bootstrap"))
	if err != nil {
		t.Fatal(err)
	}
	defer program.Close()
	if program.Machine != want.machine {
		t.Errorf("the function is built for %v, want %v", program.Machine, want.machine)
	}
}

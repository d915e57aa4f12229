package e2e_test

import (
	"flag"
	"testing"
)

// These tests mostly wait, so more of them run at once than there are cores.
// -parallel still overrides this.
func TestMain(m *testing.M) {
	if err := flag.Set("test.parallel", "6"); err != nil {
		panic(err)
	}
	m.Run()
}

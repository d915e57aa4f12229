package nwc_test

import (
	"strings"
	"testing"

	"github.com/satchel-mcp/satchel/internal/lightning/nwc"
)

func TestAReplyOfTinyObjectsIsNotRead(t *testing.T) {
	for count, readable := range map[int]bool{1000: true, 20_000: false} {
		if _, err := nwc.ParseReply([]byte(`{"result":{"transactions":[` + strings.Repeat("{},", count) + `{}]}}`)); (err == nil) != readable {
			t.Errorf("%d transactions: %v", count, err)
		}
	}
}
